//! Transforms and their expressions.

use lazulite_chart::{Plan, Result, Spec, select_columns};
use serde_json::{Value, json};

use crate::{format_marks, list_marks, small, table};

const ROWS: &str = "day,city,n,spare\n2024-01-31,Oslo,7,0\n2024-02-01, Rome,,0\n2024-02-02,Oslo,-2.5,0\n";

fn build_spec(transform: Value) -> Result<Spec> {
    let encoding = json!({"x": {"field": "day", "type": "ordinal"}, "y": {"field": "result", "type": "nominal"}});
    Spec::from_json(&json!({"mark": "point", "transform": transform, "encoding": encoding}).to_string())
}

/// The field `result` of each row.
fn apply_transform(transform: Value) -> Result<String> {
    let marks = list_marks(&Plan::new(Some(&build_spec(transform)?), &mut table(ROWS), &small())?)?;
    Ok(format_marks(&marks, &["y"]))
}

#[test]
fn calculate_follows_javascript() {
    let cases = [
        ("1 + 2 * 3 - 8 / 4 % 3 - -1e1", "15, 15, 15"),
        ("datum.n * 2", "14, 0, -5"),
        ("isValid(datum['n']) ? round(datum.n) : null", "7, null, -2"),
        ("floor(datum.n) >= 0 && !(datum.n === null)", "true, false, false"),
        ("datum.n == '7' && datum.n !== '7'", "true, false, false"),
        (r#"{"Rome": 'it\'s "R"'}[trim(datum.city)] || 'Other'"#, r#"Other, it's "R", Other"#),
        ("{'7': 1, '-2.5': 2, 'null': 3}[datum.n]", "1, 3, 2"),
        ("datetime(2024, 12, datum.n)", "2025-01-07, 2024-12-31, 2024-12-29"),
        ("datum.day < '2024-02-01'", "true, false, false"),
    ];
    for (expression, expected) in cases {
        assert_eq!(
            apply_transform(json!([{"calculate": expression, "as": "result"}])).unwrap(),
            expected,
            "{expression}"
        );
    }
}

#[test]
fn transforms_apply_in_order_and_select_only_source_columns() {
    let transform = json!([
        {"filter": "datum.city == 'Oslo' || datum.n == null"},
        {"timeUnit": "yearmonth", "field": "day", "as": "day"},
        {"aggregate": [{"op": "mean", "field": "n", "as": "mean"}, {"op": "count", "as": "rows"}], "groupby": ["day"]},
        {"calculate": "datum.mean * 10 + datum.rows", "as": "result"},
    ]);
    let spec = build_spec(transform.clone()).unwrap();
    assert_eq!(select_columns(Some(&spec), &table(ROWS).schema()).unwrap(), ["city", "n", "day"]);
    assert_eq!(apply_transform(transform).unwrap(), "71, -23");
}

#[test]
fn calculate_rejects_unsupported_or_oversized_expressions() {
    let cases = [
        ("datum.cty", r#"transform[0]: there is no column "cty"; the nearest are "city""#),
        ("upper(datum.city)", r#"not supported at "upper(datum.city)""#),
        ("datum.city + 's'", r#""+" on text is not supported"#),
        ("floor(1, 2)", "floor() has 2 arguments"),
        ("'open", "text in quotes"),
        ("1 +", "ends early"),
        (&"(".repeat(100_000), "over the limit of 200 terms"),
        (&"1+".repeat(100_000), "over the limit of 200 terms"),
    ];
    for (expression, expected) in cases {
        let error = apply_transform(json!([{"calculate": expression, "as": "result"}])).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let error = apply_transform(json!([{"fold": ["n"]}, {"filter": "true"}])).unwrap_err();
    assert!(error.to_string().contains("a fold must be the last transform"), "{error}");
}

#[test]
fn channel_type_converts_text_and_other_types_keep_it() {
    let list = |x: Value| {
        let spec = json!({"mark": "bar", "encoding": {"x": x, "y": {"field": "fee", "type": "quantitative"}}});
        let mut table = table("month,fee\n2024-02,$5\n2024-01,$7.50\n");
        let plan = Plan::new(Some(&Spec::from_json(&spec.to_string()).unwrap()), &mut table, &small()).unwrap();
        format_marks(&list_marks(&plan).unwrap(), &["x", "y"])
    };
    assert_eq!(list(json!({"field": "month", "type": "temporal"})), "2024-01-01 7.5, 2024-02-01 5");
    assert_eq!(list(json!({"field": "month"})), "2024-01 7.5, 2024-02 5");
}
