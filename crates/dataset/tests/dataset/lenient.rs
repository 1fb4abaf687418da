//! Converting a text column to numbers or times on request.

use lazulite_dataset::{Column, DecimalMark, ReadOptions, Table, Unit, Values};

use crate::support::*;

fn create_table(cells: &str) -> Table {
    Table::new(vec![Column::new("x", Values::Text(cells.split('|').collect()))]).unwrap()
}

#[test]
fn parse_numbers_signs_become_unit() {
    let currency = |sign: &str| Some(Unit::Currency(sign.to_owned()));
    for (cells, expected, unit) in [
        ("$1,200.50|-$5|($5.00)|$ -|$(2)|$.50", "Float: 1200.5|-5.0|-5.0|null|-2.0|0.5", currency("$")),
        ("1.200,50 €|-3\u{a0}€|- €", "Float: 1200.5|-3.0|null", currency("€")),
        ("USD 12|13 USD|14", "Int: 12|13|14", currency("USD")),
        ("R$ 1,50", "Float: 1.5", currency("R$")),
        ("12 zł|1 200 zł", "Int: 12|1200", currency("zł")),
        ("kr. 50", "Int: 50", currency("kr.")),
        ("12%|-1.5 %|0", "Float: 12.0|-1.5|0.0", Some(Unit::Percent)),
        ("1|-|—|n/a|?|..|*|x|TBD|#N/A||2", "Int: 1|null|null|null|null|null|null|null|null|null|null|2", None),
        ("1.234|2", "Float: 1.234|2.0", None),
    ] {
        let column = create_table(cells).parse_numbers("x").unwrap().expect(cells).column;
        assert_eq!(show_column(&column), expected);
        assert_eq!(column.unit(), unit.as_ref(), "{cells}");
    }
}

#[test]
fn parse_numbers_text_or_codes_returns_none() {
    for cells in ["a|b|1", "007|12|13", "+15551234567|1|2", "1.2.3|1.2|1.3", "SKU 12|SKU 13", "-|-", "2024-01|2024-02"]
    {
        assert_eq!(create_table(cells).parse_numbers("x"), Ok(None), "{cells}");
    }
    let options = ReadOptions { text: vec!["x".into()], ..Default::default() };
    assert_eq!(read_with("a.csv", "x\n1\n", &options).parse_numbers("x"), Ok(None));
}

#[test]
fn parse_numbers_null_cells_are_noted() {
    let mut table = read("a.csv", "id,x\n1,1\n2,-\n3,<0.5\n4,-\n5,2\n6,3\n");
    let parsed = table.parse_numbers("x").unwrap().unwrap();
    let expected = [
        "column \"x\": \"-\" on line 3 is a placeholder and was read as null, as were 1 more",
        "column \"x\": \"<0.5\" on line 4 is not a number and was read as null",
    ];
    assert_eq!(parsed.notes, expected);
    table.replace_column(parsed.column);
    assert_eq!(show(&table)[1], "x Int: 1|null|null|null|2|3");
    assert!(table.notes().is_empty());
}

#[test]
fn parse_numbers_unsafe_column_fails() {
    for (cells, expected) in [
        ("$1|€2", "a.csv, line 3: \"€2\" in column \"x\" is not in $"),
        ("12%|0.15", "is not in %"),
        ("1|2|3|low|high", "line 5: \"low\" in column \"x\" is not a number (2 of 5"),
        ("1.200 €|3 €", "pass --decimal point or --decimal comma"),
        ("1,5|2.5|-", "differs from other values in its decimal mark"),
    ] {
        let rows: String = cells.split('|').map(|cell| format!("a;{cell}\n")).collect();
        let error = read("a.csv", format!("id;x\n{rows}")).parse_numbers("x").unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn parse_numbers_ambiguous_mark_uses_conventions_of_read() {
    let comma = ReadOptions { decimal_mark: Some(DecimalMark::Comma), ..Default::default() };
    for table in [
        read_with("a.csv", "x;y\n1.200 €;a\n", &comma),
        read("a.csv", "x;y\n1.200 €;0,5\n"),
        read("a.csv", "x;y\n1.200 €;0,5%\n"),
        read_with("a.csv", "x;y\n1.200 €;0,5\n", &only(&["x"])),
        read("a.tsv", "x\ty\n$1,200\ta\n"),
    ] {
        assert_eq!(show_column(&table.parse_numbers("x").unwrap().unwrap().column), "Int: 1200");
    }
}

#[test]
fn parse_times_period_gives_first_day() {
    let months = ["2024-04", "2024/04", "2024M04", "04/2024", "Apr 2024", "April 2024", "Apr-24", "2024-Apr"];
    let others = ["2024-Q2", "2024Q2", "2024 Q2", "Q2 2024", "2024-W14", "2024-04-01"];
    for text in months.into_iter().chain(others) {
        let parsed = create_table(&format!("{text}|n/a")).parse_times("x").unwrap().expect(text);
        assert_eq!(show_column(&parsed.column), "Date: 2024-04-01|null", "{text}");
    }
}

#[test]
fn parse_times_other_text_returns_none() {
    for cells in ["2010-11|2011-12|2012-13", "2009/10|2010/11", "Jan-01|Jan-02|Jan-03", "4711-01", "May|June", "202401"]
    {
        assert_eq!(create_table(cells).parse_times("x"), Ok(None), "{cells}");
    }
}

#[test]
fn parse_times_ambiguous_order_fails() {
    let error = create_table("01/02/2024|-").parse_times("x").unwrap_err().to_string();
    assert!(error.starts_with("\"01/02/2024\" in column \"x\", row 1, is ambiguous"), "{error}");
}
