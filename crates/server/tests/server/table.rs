//! Queries, their paging, and transactions.

use futures_util::future::join_all;
use lazulite_wire::text::{Percent, Text};
use serde_json::{Value, json};

use crate::support::{Answer, Call, Rig, Setup, key};

async fn insert(rig: &Rig, partition_key: &str, row_key: &str) {
    rig.table("POST box").body(json!({"PartitionKey": partition_key, "RowKey": row_key}).to_string()).ok().await;
}

/// The parameters that ask for the next page.
pub fn continuation(answer: &Answer) -> Option<String> {
    let [partition, row] = ["partitionkey", "rowkey"].map(|key| answer.header(&format!("x-ms-continuation-next{key}")));
    (!partition.is_empty()).then(|| format!("&NextPartitionKey={partition}&NextRowKey={row}"))
}

/// Follows continuations to the end, and returns each entity's two keys joined.
async fn query<'a>(call: impl Fn(&str) -> Call<'a>) -> Vec<String> {
    let (mut keys, mut next) = (Vec::new(), String::new());
    loop {
        let answer = call(&next).ok().await;
        let page: Value = serde_json::from_slice(&answer.body).unwrap();
        let key =
            |entity: &Value| [&entity["PartitionKey"], &entity["RowKey"]].map(|key| key.as_str().unwrap()).concat();
        keys.extend(page["value"].as_array().unwrap().iter().map(key));
        let Some(more) = continuation(&answer) else { return keys };
        next = more;
    }
}

#[tokio::test]
async fn pages_of_any_size_give_every_match_in_utf16_order() {
    let rig = Rig::new().await;
    for (partition_key, row_key) in
        [("\u{FF21}", "1"), ("😀", "1"), ("a", "2"), ("a", ""), ("", ""), ("ab", "1"), ("b", "1")]
    {
        insert(&rig, partition_key, row_key).await;
    }
    let filter = Percent("PartitionKey lt 'ab' or PartitionKey gt 'b'").to_text();
    for top in 1..7 {
        let keys = query(|next| rig.table(&format!("GET box()?$top={top}&$filter={filter}{next}"))).await;
        assert_eq!(keys, ["", "a", "a2", "😀1", "\u{FF21}1"], "$top={top}");
    }
}

#[tokio::test]
async fn a_sas_keeps_to_its_key_range() {
    let rig = Rig::new().await;
    for keys in ["a1", "b1", "b2", "c1", "c2", "d1"] {
        insert(&rig, &keys[..1], &keys[1..]).await;
    }
    let ranged = |line: &str| rig.table(line).sas("tn=box&sp=raud&se=2999-01-01&spk=b&srk=2&epk=c&erk=1", &key(1));
    assert_eq!(query(|next| ranged(&format!("GET box()?$top=1{next}"))).await, ["b2", "c1"]);
    insert(&rig, "", "1").await;
    insert(&rig, "", "2").await;
    let from_row = |line: &str| rig.table(line).sas("tn=box&sp=r&se=2999-01-01&srk=2&epk=a", &key(1));
    assert_eq!(query(|next| from_row(&format!("GET box()?$top=1{next}"))).await, ["2", "a1"]);
    assert_eq!(ranged("GET box(PartitionKey='c',RowKey='2')").outcome().await, "403 AuthorizationFailure");
    let outside = json!({"PartitionKey": "c", "RowKey": "3"});
    assert_eq!(ranged("POST box").body(outside.to_string()).outcome().await, "403 AuthorizationFailure");
    assert!(transact(ranged("POST $batch"), &[("POST /test/box", outside)]).await.text().contains("HTTP/1.1 403"));
}

async fn transact(call: Call<'_>, changes: &[(&str, Value)]) -> Answer {
    transact_call(call, changes).ok().await
}

pub fn transact_call<'a>(call: Call<'a>, changes: &[(&str, Value)]) -> Call<'a> {
    change_set(call, changes.iter().map(|(line, entity)| (line.to_string(), None, entity.clone())))
}

/// Each change is a request line, an `If-Match` and an entity.
pub fn change_set<'a, 'c>(call: Call<'a>, changes: impl Iterator<Item = (String, Option<&'c str>, Value)>) -> Call<'a> {
    let part = |(line, etag, entity): (String, Option<&str>, Value)| {
        let condition = etag.map_or_default(|etag| format!("If-Match: {etag}\r\n"));
        format!("--c\r\nContent-Type: application/http\r\n\r\n{line} HTTP/1.1\r\n{condition}\r\n{entity}\r\n")
    };
    let parts: String = changes.map(part).collect();
    let body = format!("--b\r\nContent-Type: multipart/mixed; boundary=c\r\n\r\n{parts}--c--\r\n--b--\r\n");
    call.header("content-type", "multipart/mixed; boundary=b").body(body)
}

#[tokio::test]
async fn a_failed_transaction_names_its_part_and_changes_nothing() {
    let rig = Rig::new().await;
    insert(&rig, "p", "taken").await;
    let add = |partition_key, row_key| ("POST /test/box", json!({"PartitionKey": partition_key, "RowKey": row_key}));
    for (last, status, code) in [
        (add("p", "taken"), 409, "EntityAlreadyExists"),
        (add("p", "1"), 400, "InvalidDuplicateRow"),
        (add("q", "3"), 400, "CommandsInBatchActOnDifferentPartitions"),
        (add("p", "a#b"), 400, "OutOfRangeInput"),
        (("DELETE /test/Tables('box')", json!({})), 400, "InvalidInput"),
    ] {
        let answer = transact(rig.table("POST $batch"), &[add("p", "1"), add("p", "2"), last]).await;
        let expected = [format!("HTTP/1.1 {status}"), format!(r#""code":"{code}""#), r#""value":"2:"#.to_owned()];
        assert!(expected.iter().all(|text| answer.text().contains(text)), "{}", answer.text());
    }
    assert_eq!(query(|_| rig.table("GET box()")).await, ["ptaken"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_of_many_conditional_updates_wins() {
    let rig = Rig::with(Setup { embedded: true, ..Setup::default() }).await;
    let put = || rig.table("PUT box(PartitionKey='p',RowKey='r')").body("{}");
    let etag = put().ok().await.header("etag").to_owned();
    let outcomes = join_all((0..32).map(|_| put().header("if-match", &etag).outcome())).await;
    assert_eq!(outcomes.iter().filter(|outcome| *outcome == "204").count(), 1);
    assert_eq!(outcomes.iter().filter(|outcome| *outcome == "412 UpdateConditionNotSatisfied").count(), 31);
}

#[tokio::test]
async fn a_merge_cannot_take_an_entity_past_its_limits() {
    let rig = Rig::new().await;
    let merge = |names: std::ops::Range<u32>| {
        let properties: Value = names.map(|number| (format!("P{number}"), number)).collect();
        rig.table("MERGE box(PartitionKey='p',RowKey='r')").body(properties.to_string()).outcome()
    };
    assert_eq!(
        [merge(0..200).await, merge(100..252).await, merge(252..253).await],
        ["204", "204", "400 TooManyProperties"]
    );
}

#[tokio::test]
async fn select_takes_255_names_and_no_more() {
    let rig = Rig::new().await;
    for (count, outcome) in [(255, "200"), (256, "400 InvalidInput")] {
        let names: Vec<_> = (0..count).map(|number| format!("p{number}")).collect();
        assert_eq!(rig.table(&format!("GET box()?$select={}", names.join(","))).outcome().await, outcome);
    }
}
