//! The type and values that a column of text is given.

use lazulite_dataset::{DateOrder, DecimalMark, ReadOptions};

use crate::support::only;
use crate::support::*;

fn file(cells: &str) -> String {
    cells.split('|').fold("id;x\n".to_owned(), |file, cell| format!("{file}1;{cell}\n"))
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (cells, expected) in cases {
        assert_eq!(show_column(&read("a.csv", file(cells)).columns()[1]), *expected, "{cells}");
    }
}

#[test]
fn numbers_are_exact_in_any_spelling() {
    check(&[
        ("1|-2|+3| 4 ", "Int: 1|-2|3|4"),
        ("1.5|2|.25|1e3|-1.5E-2", "Float: 1.5|2.0|0.25|1000.0|-0.015"),
        ("1,5|1.234,5|1\u{a0}234,5", "Float: 1.5|1234.5|1234.5"),
        ("1,234.5|12,34,567|1'234", "Float: 1234.5|1234567.0|1234.0"),
        ("1.234.567|1.234", "Int: 1234567|1234"),
        ("0,125|1,234", "Float: 0.125|1.234"),
        ("5|(2.25)|3-|\u{2212}1", "Float: 5.0|-2.25|-3.0|-1.0"),
        ("1|NA|n/a||#DIV/0!", "Int: 1|null|null|null|null"),
        ("1|NaN|-inf", "Float: 1.0|NaN|-Infinity"),
        ("0.30000000000000004|5e-324", "Float: 0.30000000000000004|5e-324"),
        ("9007199254740993|1", "Int: 9007199254740993|1"),
        ("9007199254740993|0.5", "Decimal: 9007199254740993.0|0.5"),
        ("18446744073709551616|-1", "Decimal: 18446744073709551616|-1"),
        ("0.12345678901234567890123", "Decimal: 0.12345678901234567890123"),
        ("TRUE|false|", "Bool: true|false|null"),
    ]);
}

#[test]
fn what_fits_no_type_stays_exact_text() {
    let long = "1234567890123456789012345678901234567890|1";
    for cells in [
        "007|12",
        "+15551234567",
        "1|about 2",
        "1e999|1",
        "NA|DE",
        "12%|$3",
        "(1)|(2)",
        "192.168.100.200",
        "1.2.10",
        "1,5|2.5",
        "2024-02-30",
        "13/01/2024|01/13/2024",
        "2024-01-01T00:00Z|2024-01-01T00:00",
        "2024-01-01T00:00:00.1234567891",
        "0001-01-01T00:00:00.123456789",
        long,
    ] {
        check(&[(cells, &format!("Text: {cells}"))]);
    }
}

#[test]
fn dates_are_read_in_the_usual_spellings() {
    for day in [
        "2024-01-31",
        "2024/1/31",
        "2024.01.31",
        "31/01/2024",
        "1/31/2024",
        "1/31/24",
        "31.01.2024",
        "31-01-2024",
        "31 Jan 2024",
        "31-JAN-24",
        "January 31st, 2024",
        "Jan 31 2024",
        "Wed, 31 Jan 2024",
    ] {
        check(&[(day, "Date: 2024-01-31")]);
    }
    check(&[
        ("01/02/2024|13/02/2024", "Date: 2024-02-01|2024-02-13"),
        ("02/02/2024", "Date: 2024-02-02"),
        ("2024-01-31|2024-01-31 9:05", "Timestamp: 2024-01-31T00:00:00|2024-01-31T09:05:00"),
        ("1/31/2024 12:30:00 AM|1/31/2024 1:00 pm", "Timestamp: 2024-01-31T00:30:00|2024-01-31T13:00:00"),
        ("9999-12-31T23:59:59.9999999", "Timestamp: 9999-12-31T23:59:59.9999999"),
        ("1969-12-31T23:59:59.5Z", "Timestamp: 1969-12-31T23:59:59.5Z"),
        ("2024-01-31T00:00:00+05:30|", "Timestamp: 2024-01-31T00:00:00+05:30|null"),
        (
            "2024-01-01T00:00-05:00|2024-07-01T00:00-0400",
            "Timestamp: 2024-01-01T00:00:00-05:00|2024-07-01T00:00:00-04:00",
        ),
        ("/Date(86400000)/", "Timestamp: 1970-01-02T00:00:00Z"),
    ]);
}

#[test]
fn an_ambiguous_column_is_settled_by_an_option_or_a_neighbour_and_never_by_a_guess() {
    assert_refused(
        "a.csv",
        file("01/01/2024|01/02/2024"),
        "a.csv, line 3: \"01/02/2024\" in column \"x\" is ambiguous",
    );
    assert_refused("a.csv", file("1|1.234"), "line 3: \"1.234\" in column \"x\" is ambiguous");
    assert_refused("a.tsv", "id\tx\n1\t1,234\n", "--decimal");

    let options = ReadOptions {
        date_order: Some(DateOrder::MonthFirst),
        decimal_mark: Some(DecimalMark::Comma),
        ..Default::default()
    };
    assert_eq!(show(&read_with("a.csv", "d;n\n01/02/2024;1.234\n", &options)), ["d Date: 2024-01-02", "n Int: 1234"]);

    let neighbours = "d;n;e;m\n01/02/2024;1.234;31/01/2024;0,5\n";
    assert_eq!(show(&read_with("a.csv", neighbours, &only(&["d", "n"]))), ["d Date: 2024-02-01", "n Int: 1234"]);
    assert_eq!(show(&read("a.csv", "a,b\n1.234,\"1,234\"\n")), ["a Float: 1.234", "b Int: 1234"]);

    let as_text = ReadOptions { text: vec!["x".into()], ..Default::default() };
    assert_eq!(show(&read_with("a.csv", file("01/02/2024"), &as_text))[1], "x Text: 01/02/2024");
    assert_eq!(show(&read_with("a.csv", file("01/02/2024"), &only(&["id"]))), ["id Int: 1"]);
}

#[test]
fn a_stray_value_is_pointed_out() {
    let table = read("a.csv", file("1|about 2|3"));
    assert_eq!(table.notes(), ["column \"x\" stays text, since \"about 2\" on line 3 is not a plain number"]);
}

#[test]
fn signs_come_off_numbers_on_request() {
    let options = ReadOptions { numbers: vec!["x".into()], ..Default::default() };
    assert_eq!(show(&read_with("a.csv", file("$1,234.50|-$2|3 %"), &options))[1], "x Float: 1234.5|-2.0|3.0");
    assert_eq!(show(&read_with("a.csv", file("$1|$ -|—"), &options))[1], "x Int: 1|null|null");
    assert_eq!(show(&read_with("a.json", r#"{"x": ["1.5", 2]}"#, &options)), ["x Float: 1.5|2.0"]);
    let error = lazulite_dataset::read_bytes("a.csv", file("$1|2k"), &options).unwrap_err();
    assert!(error.to_string().starts_with("a.csv, line 3: \"2k\" in column \"x\" is not a number;"), "{error}");
}

#[test]
fn parquet_intervals_are_iso_durations() {
    use parquet::{data_type::FixedLenByteArrayType, file::writer::SerializedFileWriter, schema::parser};
    let schema = parser::parse_message_type("message m { required fixed_len_byte_array(12) x (INTERVAL); }").unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let value = [1, 2, 3050].map(u32::to_le_bytes).concat();
    column.typed::<FixedLenByteArrayType>().write_batch(&[value.into()], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    assert_eq!(show(&read("a.parquet", file.into_inner().unwrap())), ["x Text: P1M2DT3.050S"]);
}

#[test]
fn number_inference_versions_and_codes_stay_text() {
    for (name, cells) in [
        ("x", "1.9|1.10|1.1"),
        ("x", "2.2|2.20"),
        ("x", "1|1.1|1.10|2"),
        ("release", "1.9|1.10"),
        ("appVersion", "3.10|3.11"),
        ("icd_code", "250.0|250.00"),
        ("x", "12E3|45E2|7E10"),
        ("x", "12e3|1200"),
    ] {
        let table = read("a.csv", format!("{name}\n{}\n", cells.replace('|', "\n")));
        assert_eq!(show_column(&table.columns()[0]), format!("Text: {cells}"));
        assert!(table.notes()[0].contains("looks like a version or a code"), "{cells}");
        assert_eq!(table.parse_numbers(name), Ok(None), "{cells}");
    }
}

#[test]
fn number_inference_amounts_and_scientific_notation_are_numbers() {
    check(&[
        ("1.5|1.50|2", "Float: 1.5|1.5|2.0"),
        ("1.1|1.10|1.05", "Float: 1.1|1.1|1.05"),
        ("1.9|1.10", "Float: 1.9|1.1"),
        ("1.2E+03|1e-05", "Float: 1200.0|0.00001"),
        ("1e21|2e21", "Float: 1e21|2e21"),
    ]);
    assert_eq!(show(&read("a.csv", "unit price\n1.1\n1.10\n")), ["unit price Float: 1.1|1.1"]);
    assert_eq!(show(&read("a.json", r#"{"version": [1.10, 12E3]}"#)), ["version Float: 1.1|12000.0"]);
}
