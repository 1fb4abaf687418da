//! JSON's layouts and faults.

use lazulite_dataset::ReadOptions;

use crate::support::*;

#[test]
fn every_layout_gives_the_same_table() {
    for text in [
        r#"[{"x": 1, "y": "é"}, {"y": null, "x": 2}]"#,
        "{\"x\": 1, \"y\": \"\\u00e9\"}\r\n\n{\"x\": 2}\n",
        r#"[["x", "y"], [1, "é"], [2, null]]"#,
        r#"{"x": [1, 2], "y": ["é", null]}"#,
        r#"{"x": {"0": 1, "1": 2}, "y": {"0": "é", "1": null}}"#,
        r#"{"columns": ["x", "y"], "index": [0, 1], "data": [[1, "é"], [2, null]]}"#,
        r#"{"count": 2, "errors": [], "value": [{"x": 1, "y": "é"}, {"x": 2}]}"#,
        r#"{"version": 1, "names": {"a": "x", "b": "y"}, "rows": [{"b": "é", "a": 1}, {"a": 2}]}"#,
    ] {
        assert_eq!(show(&read("blob", text)), ["x Int: 1|2", "y Text: é|null"], "{text}");
    }
}

#[test]
fn values_keep_their_types_and_digits() {
    let table = read(
        "a.json",
        r#"{"id": ["12", "7"], "big": [18446744073709551617, 1], "f": [1.5, "NaN"], "mixed": [1.50, "a"],
            "nested": [1, [{"a": 1}]], "day": ["2024-01-31", null]}"#,
    );
    let expected = [
        "id Text: 12|7",
        "big Decimal: 18446744073709551617|1",
        "f Float: 1.5|NaN",
        "mixed Text: 1.50|a",
        r#"nested Text: 1|[{"a": 1}]"#,
        "day Date: 2024-01-31|null",
    ];
    assert_eq!(show(&table), expected);
    assert!(table.notes()[0].starts_with("column \"id\" stays text, since its numbers are strings"));
}

#[test]
fn one_of_several_tables_must_be_named() {
    let text = r#"{"Orders": [{"x": 1}], "Lines": [{"y": 2}]}"#;
    assert_refused("a.json", text, r#"2 tables ("Orders", "Lines"); choose one with --table"#);
    assert_eq!(
        show(&read_with("a.json", text, &ReadOptions { table: Some("Lines".into()), ..Default::default() })),
        ["y Int: 2"]
    );
}

#[test]
fn faults_name_the_line_and_the_cause() {
    assert_refused("a.json", "[{\"x\": 1},\n{\"x\": }]", "a.json, line 2: invalid JSON");
    assert_refused("a.jsonl", "{\"x\": 1}\n{\"x\": 2}\n{\"x\": nan}", "line 3: invalid JSON");
    assert_refused("a.json", "[\n{\"x\": 1, \"x\": 2}]", "line 2: one row has two values for \"x\"");
    assert_refused(
        "a.json",
        "{\"x\": [1, 2],\n\"y\": [1]}",
        "line 2: columns \"x\" and \"y\" do not have the same rows",
    );
    assert_refused("a.json", r#"{"x": {"0": 1, "1": 2}, "y": {"1": 2, "0": 1}}"#, "do not have the same rows");
    assert_refused("a.json", r#"{"version": 2, "names": {}, "rows": []}"#, "version 2");
    assert_refused(
        "a.json",
        format!("[{{\"x\": {}{}}}]", "[".repeat(100_000), "]".repeat(100_000)),
        "levels of nesting",
    );
}
