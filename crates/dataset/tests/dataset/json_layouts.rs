//! JSON as Python, pandas, jq and web services write it.

use crate::support::*;

#[track_caller]
fn assert_columns(json: &str, expected: &[&str]) {
    assert_eq!(show(&read("a.json", json)), expected, "{json}");
}

#[test]
fn nested_object_is_flattened() {
    assert_columns(
        r#"[{"m": null}, {"m": {"views": 10, "by": {"day": "2024-01-01"}, "tags": [1]}}, {"m": {}}]"#,
        &["m.views Int: null|10|null", "m.by.day Date: null|2024-01-01|null", "m.tags Text: null|[1]|null"],
    );
}

#[test]
fn flattened_name_collision_keeps_both_columns() {
    assert_columns(r#"[{"a.b": 1}, {"a": {"b": 2}}]"#, &["a.b Int: 1|null", "a.b_2 Int: null|2"]);
}

#[test]
fn nested_map_with_many_keys_stays_text() {
    let rows: String = (0..2000).map(|index| format!("{{\"m\": {{\"k{index}\": 1}}}}\n")).collect();
    let table = read("a.jsonl", rows);
    assert_eq!(table.columns().len(), 1);
    assert!(table.notes()[0].contains("too many keys"));
}

#[test]
fn odata_annotations_give_types() {
    let json = r#"{"odata.metadata": "x", "value": [
        {"odata.etag": "1", "Day@odata.type": "Edm.DateTime", "Day": "2024-01-01T00:00:00Z",
         "Bytes@odata.type": "Edm.Int64", "Bytes": "9007199254740993", "Mean": 1.5},
        {"Bytes": "2", "Bytes@odata.type": "Edm.Int64", "Mean@odata.type": "Edm.Double", "Mean": "NaN"}]}"#;
    assert_columns(
        json,
        &["Day Timestamp: 2024-01-01T00:00:00Z|null", "Bytes Int: 9007199254740993|2", "Mean Float: 1.5|NaN"],
    );
    assert!(read("a.json", json).notes().is_empty());
}

#[test]
fn bare_nan_is_null() {
    assert_columns(
        r#"{"v": [1.0, NaN, Infinity, -Infinity], "t": ["\\", "\" NaN", "a", NaN]}"#,
        &["v Float: 1.0|null|Infinity|-Infinity", r#"t Text: \|" NaN|a|null"#],
    );
}

#[test]
fn row_keys_become_index_column() {
    for json in [
        r#"{"Rome": {"n": 1, "t": "a"}, "Oslo": {"n": 2, "t": "b"}}"#,
        r#"{"n": {"Rome": 1, "Oslo": 2}, "t": {"Rome": "a", "Oslo": "b"}}"#,
        r#"{"columns": ["n", "t"], "index": ["Rome", "Oslo"], "data": [[1, "a"], [2, "b"]]}"#,
    ] {
        assert_columns(json, &["index Text: Rome|Oslo", "n Int: 1|2", "t Text: a|b"]);
    }
    for json in [
        r#"{"2024-01-01": 1, "2024-01-02": 2}"#,
        r#"{"base": "EUR", "rates": {"2024-01-01": {"value": 1}, "2024-01-02": {"value": 2}}}"#,
    ] {
        assert_columns(json, &["index Date: 2024-01-01|2024-01-02", "value Int: 1|2"]);
    }
    assert_columns(r#"{"0": {"n": 1}, "1": {"n": 2}}"#, &["n Int: 1|2"]);
    assert_eq!(show(&read("a.jsonl", r#"{"x": 1, "y": 2}"#)), ["x Int: 1", "y Int: 2"]);
}

#[test]
fn wrapped_or_concatenated_table_is_found() {
    for json in [
        r#"{"ok": true, "data": {"result": {"items": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]}}}"#,
        r#"{"schema": {"fields": [{"name": "x"}]}, "data": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]}"#,
        r#"{"latitude": 1, "hourly": {"x": [1, 3], "y": [2, 4]}}"#,
        r#"{"range": "A1:B3", "values": [["x", "y"], [1, 2], [3, 4]]}"#,
        r#"{"tables": [{"columns": [{"name": "x"}, {"name": "y"}], "rows": [[1, 2], [3, 4]]}]}"#,
        "[{\"x\": 1, \"y\": 2}]\n[{\"x\": 3, \"y\": 4}]",
        "[\"x\", \"y\"]\n[1, 2]\n[3, 4]",
    ] {
        assert_columns(json, &["x Int: 1|3", "y Int: 2|4"]);
    }
    assert_columns(r#"[["a", 1], ["b", 2]]"#, &["column1 Text: a|b", "column2 Int: 1|2"]);
}

#[test]
fn syntax_error_quotes_text_and_remedy() {
    for (json, expected) in [
        ("[{'a': 1}]", "column 3: unexpected `'a': 1}]`; put keys and strings in straight double quotes"),
        (r#"[{"a": None}]"#, "unexpected `None}]`; put text in double quotes"),
        (r#"[{"a": 1},]"#, "unexpected `]`; remove a comma"),
        (r#"[{"a": "C:\dir"}]"#, "write a backslash"),
        (r#"[{"a": 1}"#, "may be cut short"),
        ("12", "a table is an array or an object"),
    ] {
        assert_refused("a.json", json, expected);
    }
}
