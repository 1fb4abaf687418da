//! `$filter`: its grammar, its typing, and its key ranges.

use lazulite_wire::entity::{Entity, Properties, Submitted};
use lazulite_wire::filter::{Filter, entity_key};
use lazulite_wire::{ErrorCode, Timestamp};

use crate::text::random_name;

fn selects(filter: &Filter, partition_key: &str, row_key: &str) -> bool {
    let json =
        br#"{"I":5,"D":5.0,"L":"5","L@odata.type":"Edm.Int64","On":true,"X":"AP8=","X@odata.type":"Edm.Binary"}"#;
    let properties = Submitted::parse(json).unwrap().properties;
    let entity =
        Entity { partition_key, row_key, timestamp: Timestamp::default(), properties: Properties(&properties) };
    filter.matches(&|name| entity.get(name)).unwrap()
}

fn reads(filter: &Filter, partition_key: &str, row_key: &str) -> bool {
    let mut key = Vec::new();
    entity_key(&mut key, partition_key, row_key);
    filter.key_spans().iter().any(|span| span.start <= key && key < span.end)
}

#[test]
fn filters_follow_azures_rules() {
    for (text, expected) in [
        ("I eq 5 and L eq 5 and D eq 5", true),
        ("I eq 5L or D eq 5L or I eq 5.0 or I eq '5'", false),
        ("Missing ne 1", false),
        ("On eq True and False ne On and On eq TRUE and True", true),
        ("On eq False or False or True eq 1", false),
        ("D lt INF and D gt -INF and not (D eq NaN)", true),
        ("D lt 1600000000000 and 3000000000 gt L", true),
        ("4 lt I and (D) le 5e0 and X eq X'00ff'", true),
        ("true or false and false", true),
        ("not On or not(I eq 5)", false),
        ("RowKey eq 'it''s' and Timestamp lt datetime'2000-01-01T00:00:00Z'", true),
    ] {
        assert_eq!(selects(&Filter::parse(text).unwrap(), "p", "it's"), expected, "{text}");
    }
}

#[test]
fn bad_filters_are_refused() {
    let deep = "(".repeat(60_000);
    for text in ["a b c", "A eq null", "A eq 'x", "(A eq 1", "A eq", "5", "A eq guid'1'", "A eq 1 and", &deep] {
        assert_eq!(Filter::parse(text).unwrap_err().code(), ErrorCode::InvalidInput, "{text:.20}");
    }
    assert_eq!(Filter::parse("startswith(A, 'x')").unwrap_err().code(), ErrorCode::NotImplemented);
}

#[test]
fn key_spans_leave_out_what_the_filter_does() {
    let text = "(PartitionKey eq 'a' and (RowKey eq '1' or RowKey gt '7')) or not (PartitionKey lt 'x') and I eq 5";
    let filter = Filter::parse(text).unwrap();
    let keys = [("a", "1"), ("a", "10"), ("a", "7"), ("a", "70"), ("aa", "1"), ("w", "9"), ("x", "")];
    assert_eq!(keys.map(|(p, r)| reads(&filter, p, r)), [true, false, false, true, false, false, true]);
    assert_eq!(Filter::parse("false").unwrap().key_spans(), []);
}

#[test]
fn a_filter_that_multiplies_its_ranges_still_gives_few() {
    let text =
        format!("PartitionKey eq '{}'{}", "k".repeat(8000), " and (RowKey ge 'a' or RowKey ge 'b')".repeat(1000));
    let filter = Filter::parse(&text).unwrap();
    assert!(filter.key_spans().len() == 1 && reads(&filter, &"k".repeat(8000), "a"));
}

fn random_filter(random: &mut fastrand::Rng, depth: u8) -> String {
    let part = |random: &mut fastrand::Rng| random_filter(random, depth - 1);
    match random.u8(..if depth == 0 { 1 } else { 4 }) {
        0 => {
            let name = ["PartitionKey", "PartitionKey", "RowKey", "I"][random.usize(..4)];
            let comparison = ["eq", "eq", "ne", "gt", "ge", "lt", "le"][random.usize(..7)];
            format!("{name} {comparison} '{}'", random_name(random).replace('\'', "''"))
        }
        1 => format!("not ({})", part(random)),
        2 => format!("({}) and ({})", part(random), part(random)),
        _ => format!("({}) or ({})", part(random), part(random)),
    }
}

#[test]
fn key_spans_cover_all_that_a_filter_selects() {
    for seed in 0..500 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let filter = Filter::parse(&random_filter(random, 3)).unwrap();
        assert!(filter.key_spans().is_sorted_by(|a, b| a.end < b.start), "seed {seed}");
        for _ in 0..30 {
            let (partition_key, row_key) = (random_name(random), random_name(random));
            assert!(
                reads(&filter, &partition_key, &row_key) || !selects(&filter, &partition_key, &row_key),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn plans_follow_azures_design_guide() {
    for (filter, plan) in [
        ("(PartitionKey eq 'a') and (RowKey eq 'b')", "point"),
        ("RowKey eq 'b' and (Age gt 3 and 'a' eq PartitionKey)", "point"),
        ("PartitionKey eq 'a' and RowKey ge 'S' and RowKey lt 'T'", "row-range"),
        ("PartitionKey eq 'a'", "partition-scan"),
        ("PartitionKey eq 'a' and Name eq 'b'", "partition-scan"),
        ("PartitionKey eq 'a' and RowKey ne 'b'", "partition-scan"),
        ("PartitionKey eq 'a' and (RowKey eq '1' or RowKey eq '2')", "partition-scan"),
        ("PartitionKey ge 'a' and PartitionKey lt 'c' and RowKey eq 'b'", "partition-scan"),
        ("PartitionKey eq 'a' or PartitionKey eq 'b'", "table-scan"),
        ("PartitionKey ne 'a'", "table-scan"),
        ("PartitionKey ge ''", "table-scan"),
        ("RowKey eq 'b'", "table-scan"),
        ("", "table-scan"),
    ] {
        assert_eq!(Filter::parse(filter).unwrap().plan().name(), plan, "{filter}");
    }
}
