//! Specs, defaults and awkward data: each gives a sensible chart or a clear message.

use lazulite_chart::{Fonts, Hints, Options, Plan, Spec, select_columns};
use lazulite_dataset::{Column, Table, Values};
use serde_json::json;

use crate::{decode, draw, render, small, table};

const SALES: &str = "region,date,revenue,cost\nNorth,2025-01-01,5,3\nSouth,2025-02-01,7,-4\n";

#[test]
fn a_bad_spec_is_refused_by_name() {
    let cases = [
        ("/data", json!({"url": "sales.csv"}), "data: unknown key; the keys here are"),
        ("/mark", json!("boxplot"), r#"mark: "boxplot" is not valid; expected one of "line""#),
        ("/mark", json!({"type": "bar", "tooltip": true}), "mark.tooltip: unknown key"),
        ("/mark", json!({"type": "bar", "innerRadius": 5}), "`innerRadius` does not apply"),
        ("/mark", json!({"type": "bar", "color": "teal"}), r#"mark.color: "teal" is not valid; expected a colour"#),
        ("/transform", json!([{"calculate": "1"}]), "transform[0]: expected {calculate, as}"),
        ("/encoding/size", json!({"field": "cost"}), "encoding.size: unknown key"),
        ("/encoding/theta", json!({"field": "cost"}), "`theta` does not apply"),
        ("/encoding/xOffset", json!({"field": "region"}), "same field"),
        ("/encoding/x", json!({"field": "cost", "bin": {"base": 2}}), "encoding.x.bin.base: unknown key"),
        ("/encoding/x", json!({"field": "cost", "bin": {"step": 1e-9}}), "over 10000 bins"),
        ("/encoding/x", json!({"field": "date", "sort": "descending"}), "only a nominal or ordinal axis"),
        ("/encoding/y/field", json!("Revenu"), r#"no column "Revenu"; the nearest are "revenue""#),
        ("/encoding/y/field", json!("region"), r#"needs numbers, but column "region" is text, such as "North""#),
        ("/encoding/y/axis", json!(null), "encoding.y.axis: null is not valid"),
        ("/encoding/y/bin", json!("yes"), r#"encoding.y.bin: "yes" is not valid; expected true or false"#),
        ("/encoding/y/scale", json!({"domain": [5, 1]}), "the lower first"),
    ];
    for (pointer, value, message) in cases {
        let y = json!({"field": "revenue", "type": "quantitative"});
        let mut spec = json!({"mark": "bar", "encoding": {"x": {"field": "region"}, "y": y}});
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        spec.pointer_mut(parent).unwrap()[key] = value;
        let error = draw(&table(SALES), &spec).unwrap_err().to_string();
        assert!(error.contains(message), "{pointer}: {error}");
    }
}

#[test]
fn a_spec_keeps_its_nulls_through_json() {
    let y = json!({"field": "v", "stack": null, "title": null});
    let color = json!({"field": "c", "legend": null, "sort": null, "scale": {"range": ["#0a0b0c"]}});
    let spec = json!({"title": "T", "mark": {"type": "bar"}, "encoding": {"y": y, "color": color}});
    assert_eq!(serde_json::to_value(Spec::from_json(&spec.to_string()).unwrap()).unwrap(), spec);
}

#[test]
fn select_columns_without_spec_skips_free_text() {
    let data = table("date,comment,sales\n2025-01-01,a,2\n2025-01-02,b,3\n");
    let names = select_columns(None, &data.schema()).unwrap();
    assert_eq!(names, ["date", "sales"]);
    let used = Table::new(names.iter().map(|name| data.column(name).unwrap().clone()).collect()).unwrap();
    assert!(render(None, &used, &small()).unwrap().png == render(None, &data, &small()).unwrap().png);
}

#[test]
fn from_json_with_any_wrong_type_hides_rust_and_serde_terms() {
    let channel = json!({"field": "a", "type": "nominal", "title": "t", "aggregate": "sum", "timeUnit": "year",
        "bin": {"maxbins": 5, "step": 1, "extent": [0, 1]}, "sort": ["a"], "stack": true, "axis": {"format": "%"},
        "scale": {"type": "log", "domain": [1], "zero": true, "range": ["#fff"]}, "legend": {"labelExpr": "1"}});
    let spec = json!({"title": {"text": "t"}, "mark": {"type": "bar", "size": 1}, "encoding": {"x": channel},
        "transform": [{"fold": ["a"], "as": ["k", "v"], "aggregate": [{"op": "sum", "as": "s"}]}],
        "resolve": {"scale": {"y": "shared"}}});
    Spec::from_json(&spec.to_string()).unwrap();
    let mut pointers = vec![String::new()];
    let mut error_count = 0;
    while let Some(pointer) = pointers.pop() {
        let node = spec.pointer(&pointer).unwrap();
        pointers.extend(node.as_object().into_iter().flatten().map(|(key, _)| format!("{pointer}/{key}")));
        pointers.extend(node.as_array().map(|_| format!("{pointer}/0")));
        for wrong in [json!(null), json!(true), json!(-1.5), json!("?"), json!([]), json!([[]]), json!({"?": 1})] {
            let mut changed = spec.clone();
            *changed.pointer_mut(&pointer).unwrap() = wrong;
            let Err(error) = Spec::from_json(&changed.to_string()) else { continue };
            error_count += 1;
            for term in ["struct", "enum", "variant", "u32", "f64", "sequence", "boolean", "unit value", "invalid", "`"]
            {
                assert!(!error.to_string().contains(term), "{pointer}: {error}");
            }
        }
    }
    assert!(error_count > 200, "{error_count}");
}

#[test]
fn every_style_draws_one_row_and_constants() {
    for csv in ["d,v\n2025-01-01,5\n", "d,v\n2025-01-01,5\n2025-01-02,5\n", "d,v\n1,5\n1,5\n", "d,v\na,5\n", "v\n5\n"] {
        for style in ["line", "area", "bar", "point", "histogram", "pie"] {
            let hints = Hints { style: Some(style.parse().unwrap()), ..Hints::default() };
            let chart = Plan::from_hints(&hints, &mut table(csv), &small()).and_then(|plan| plan.render(&small()));
            let (_, pixels) = decode(&chart.unwrap().png);
            let is_blue = |[red, _, blue]: &&[u8; 3]| i32::from(*blue) > i32::from(*red) + 100;
            assert!(pixels.iter().filter(is_blue).count() > 10, "{style} of {csv:?}");
        }
    }
}

#[test]
fn data_with_nothing_to_draw_says_so() {
    for values in [vec![], vec![f64::NAN; 2], vec![f64::INFINITY, f64::NEG_INFINITY]] {
        let x = Column::new("x", Values::Int((0..values.len() as i64).collect()));
        let data = Table::new(vec![x, Column::new("y", Values::Float(values))]).unwrap();
        assert!(render(None, &data, &small()).unwrap_err().to_string().starts_with("nothing to draw"));
    }
    let pie = json!({"mark": "arc", "encoding": {"theta": {"field": "cost"}, "color": {"field": "region"}}});
    assert!(draw(&table(SALES), &pie).unwrap_err().to_string().contains(r#"negative "cost" of "South""#));
}

#[test]
fn limits_refuse() {
    for (width, height, scale) in [(u32::MAX, 630, 4), (5000, 630, 2), (1200, 0, 1), (1200, 630, 0)] {
        assert!(render(None, &table(SALES), &Options { width, height, scale, ..small() }).is_err());
    }
    let data = Table::new(vec![Column::new("n", Values::Int((0..60_000).collect()))]).unwrap();
    let mut spec =
        json!({"mark": "point", "encoding": {"x": {"field": "n"}, "color": {"field": "n", "type": "nominal"}}});
    assert!(draw(&data, &spec).unwrap_err().to_string().contains("over 1000 distinct values"));
    spec["transform"] = json!([{"fold": vec!["n"; 1000]}]);
    assert!(draw(&data, &spec).unwrap_err().to_string().contains("60000000 points"));
}

#[test]
fn only_characters_that_no_font_has_are_reported() {
    let notes = |csv| render(None, &table(csv), &small()).unwrap().notes;
    assert_eq!(notes("city,n\nŁódź,1\nΑθήνα,2\nКиїв,3\nHuế,4\n"), [""; 0]);
    assert!(notes("city,n\n東京,1\n")[0].contains("'東'"));
    assert!(Fonts::default().with(b"not a font".to_vec()).is_err());
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/chart-spec.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, format!("{:#}\n", Spec::json_schema())).unwrap();
    }
    let published: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(published == Spec::json_schema(), "run this test with UPDATE_SCHEMA=1");
}
