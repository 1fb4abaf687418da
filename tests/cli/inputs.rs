//! Files as users save them, in `inputs/`, through `chart` and `pack` with no flags.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{ROOT, lazulite};

/// Stdout and stderr of a command that succeeds.
fn run_command(arguments: &str) -> (Vec<u8>, String) {
    let output = lazulite(&Path::new(ROOT).join("tests/cli/inputs"), arguments).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{arguments}: {stderr}");
    (output.stdout, stderr)
}

/// The values of `keys` in each JSON line that the command prints, as in `North 8, South 4`.
fn format_lines(arguments: &str, keys: &str) -> String {
    let format_value = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let format_line = |line: Value| Vec::from_iter(keys.split(' ').map(|key| format_value(&line[key]))).join(" ");
    let (stdout, _) = run_command(arguments);
    Vec::from_iter(serde_json::Deserializer::from_slice(&stdout).into_iter().map(|line| format_line(line.unwrap())))
        .join(", ")
}

#[test]
fn emit_data_gives_expected_marks() {
    let cases = [
        (
            "two-cities.csv",
            "row color y",
            "high Cairo 20, high Cairo 21, high Cairo 19, high Oslo -2, high Oslo -1, high Oslo 0, \
            low Cairo 10, low Cairo 11, low Cairo 9, low Oslo -8, low Oslo -7, low Oslo -5",
        ),
        ("orders.csv", "x y", "2024-01-01 120, 2024-01-02 95, 2024-01-03 100"),
        ("year-second.csv", "color x y", "A 2022 10, A 2023 12, B 2022 7, B 2023 9"),
        ("pandas-index.csv", "y", "3, 5, 4, 6"),
        ("measurements.csv", "x y", "Adelie 3700, Chinstrap 3700"),
        (
            "currency.csv",
            "row y",
            "revenue 1200.5, revenue 1900, revenue 800.25, orders 12, orders 15, orders 9, margin 12, margin 15, margin 9",
        ),
        ("percent.xlsx", "y", "0.12, 0.15, 0.095"),
        ("one-dash.csv", "y", "100, null, 300, 250"),
        ("na-string.json", "y", "1, null, 3"),
        ("month-gap.csv", "x y", "2024-01-01 100, 2024-02-01 200, 2024-03-01 300, 2024-12-01 400"),
        ("serial.csv", "x", "2024-01-01, 2024-01-02, 2024-01-03"),
        ("pandas-epoch.json", "x", "2024-01-01, 2024-01-02, 2024-01-03, 2024-01-04"),
        ("spaces.csv", "x y", "North 8, South 4"),
        ("merged.xlsx", "x y", "North 30, South 12"),
        ("azure-table.json", "x y", "2024-01-01 1000, 2024-01-02 2000, 2024-01-03 3000"),
        ("clock-change.xml", "x y", "2024-10-27T02:30:00 1, 2024-10-27T03:30:00 2"),
        ("mixed-offsets.csv", "x", "2024-01-31T23:30:00, 2024-07-31T12:00:00"),
    ];
    for (file, channels, expected) in cases {
        assert_eq!(format_lines(&format!("chart {file} --emit data"), channels), expected, "{file}");
    }
}

#[test]
fn gallery_sales_have_one_point_per_month_region_and_measure() {
    let points = format_lines("chart ../../../docs/gallery/sales.csv --emit data", "row color x");
    let points: Vec<_> = points.split(", ").collect();
    assert_eq!(points.len(), 24 * 4 * 2);
    assert_eq!(HashSet::<_>::from_iter(&points).len(), points.len());
}

#[test]
fn emit_spec_names_aggregate_unit_and_type() {
    let cases = [
        ("orders.csv", "/encoding/y/title", "Total amount"),
        ("measurements.csv", "/encoding/y/title", "Mean mass (g)"),
        ("currency.csv", "/encoding/row/header/labelExpr", r#""revenue":"Revenue ($)""#),
        ("currency.csv --y revenue", "/encoding/y/title", "Revenue ($)"),
        ("percent.xlsx", "/encoding/y/axis/format", "%"),
        ("month-gap.csv", "/encoding/x/type", "temporal"),
    ];
    for (arguments, pointer, expected) in cases {
        let spec: Value = serde_json::from_slice(&run_command(&format!("chart {arguments} --emit spec")).0).unwrap();
        assert!(spec.pointer(pointer).and_then(Value::as_str).is_some_and(|text| text.contains(expected)), "{spec}");
    }
}

#[test]
fn chart_of_numeric_dates_warns_how_they_were_read() {
    for (file, expected) in [("serial.csv", "Excel serial dates"), ("pandas-epoch.json", "milliseconds since 1970")] {
        let (_, stderr) = run_command(&format!("chart {file} -o -"));
        assert!(stderr.contains("warning") && stderr.contains(expected), "{stderr}");
    }
}

#[test]
fn pack_gives_expected_values() {
    let cases = [
        ("merged.xlsx", "region sales", "North 10, North 20, South 5, South 7"),
        ("versions.csv", "release sku", "1.9 12E3, 1.10 45E2, 1.1 7E10"),
        ("nested.json", "metrics.views", "10, 20, 30"),
        ("excel-1252.csv", "city", "Zürich, Málaga, Lyon"),
        ("python-nan.json", "v", "1.0, null, 3.0"),
        ("backslash-escaped-pairs.csv", "note", r#"marked "fragile", plain"#),
        ("row-names.tsv", "row control treated", "geneA 12 30, geneB 7 9, geneC 41 18"),
        ("mixed-offsets.csv", "time", "2024-01-31T23:30:00+01:00, 2024-07-31T12:00:00+02:00"),
        ("clock-change.xml", "time", "2024-10-27T02:30:00+02:00, 2024-10-27T02:30:00+01:00"),
        ("two-digit-years.csv", "born", "1968-01-31, 1970-01-31"),
    ];
    for (file, columns, expected) in cases {
        assert_eq!(format_lines(&format!("pack {file} -o - --format jsonl"), columns), expected, "{file}");
    }
    let (lines, _) = run_command("pack azure-table.json -o - --format jsonl");
    let expected = r#"{"PartitionKey":"a","RowKey":"1","Timestamp":"2027-01-08T10:00:00.1234567Z","Day":"2024-01-01T00:00:00Z","Bytes":1000}"#;
    assert_eq!(String::from_utf8(lines).unwrap().lines().next(), Some(expected));
}

#[test]
fn emitted_spec_draws_same_png_for_every_input() {
    let directory = tempfile::tempdir().unwrap();
    let spec_path = directory.path().join("spec.json");
    let entries = fs::read_dir(Path::new(ROOT).join("tests/cli/inputs")).unwrap();
    let files: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    assert!(files.len() > 20);
    for file in files.iter().filter(|file| !file.starts_with('.')) {
        fs::write(&spec_path, run_command(&format!("chart {file} --emit spec")).0).unwrap();
        let mut with_spec = lazulite(&Path::new(ROOT).join("tests/cli/inputs"), &format!("chart {file} -o - --spec"));
        assert!(
            with_spec.arg(&spec_path).output().unwrap().stdout == run_command(&format!("chart {file} -o -")).0,
            "{file}"
        );
    }
}
