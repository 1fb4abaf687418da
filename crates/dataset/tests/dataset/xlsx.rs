//! Workbooks: merged cells, number formats and date systems.

use std::io::{Cursor, Write};

use lazulite_dataset::{Table, Unit};
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::support::*;

pub fn create_zip(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in parts {
        zip.start_file(*path, SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored)).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[derive(Default)]
struct Workbook<'a> {
    /// Cells are separated by `|`. `=A1` is a formula with no saved result.
    rows: &'a [&'a str],
    merged_ranges: &'a [&'a str],
    /// The number format of each column.
    formats: &'a [&'a str],
    is_1904: bool,
}

impl Workbook<'_> {
    fn format_sheet(&self) -> String {
        let mut cells = String::new();
        for (number, row) in (1..).zip(self.rows) {
            cells += &format!("<row r=\"{number}\">");
            for (index, (letter, text)) in ('A'..).zip(row.split('|')).enumerate() {
                let style = if index < self.formats.len() { index + 1 } else { 0 };
                let content = match text {
                    "" => continue,
                    _ if text.parse::<f64>().is_ok() => format!("s=\"{style}\"><v>{text}</v>"),
                    _ if text.starts_with('=') => format!("><f>{}</f><v/>", &text[1..]),
                    _ => format!("t=\"inlineStr\"><is><t>{text}</t></is>"),
                };
                cells += &format!("<c r=\"{letter}{number}\" {content}</c>");
            }
            cells += "</row>";
        }
        let ranges: String = self.merged_ranges.iter().map(|range| format!("<mergeCell ref=\"{range}\"/>")).collect();
        format!("<worksheet><sheetData>{cells}</sheetData><mergeCells>{ranges}</mergeCells></worksheet>")
    }

    fn format_styles(&self) -> String {
        let mut formats = String::new();
        let mut styles = String::new();
        for (id, code) in (164..).zip(self.formats) {
            formats += &format!("<numFmt numFmtId=\"{id}\" formatCode=\"{}\"/>", code.replace('"', "&quot;"));
            styles += &format!("<xf numFmtId=\"{id}\"/>");
        }
        format!("<styleSheet><numFmts>{formats}</numFmts><cellXfs><xf numFmtId=\"0\"/>{styles}</cellXfs></styleSheet>")
    }

    fn read_table(&self) -> Table {
        const TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
        let format_relationship = |kind: &str, target: &str| {
            format!(
                r#"<Relationships><Relationship Id="rId1" Type="{TYPES}/{kind}" Target="{target}"/></Relationships>"#
            )
        };
        let workbook = format!(
            r#"<workbook xmlns:r="{TYPES}"><workbookPr date1904="{}"/>
               <sheets><sheet name="Data" sheetId="1" r:id="rId1"/></sheets></workbook>"#,
            self.is_1904
        );
        let parts = [
            ("_rels/.rels", &*format_relationship("officeDocument", "xl/workbook.xml")),
            ("xl/workbook.xml", &workbook),
            ("xl/_rels/workbook.xml.rels", &format_relationship("worksheet", "worksheets/sheet1.xml")),
            ("xl/styles.xml", &self.format_styles()),
            ("xl/worksheets/sheet1.xml", &self.format_sheet()),
        ];
        read("a.xlsx", create_zip(&parts))
    }
}

#[test]
fn merged_cell_fills_its_rows() {
    let workbook = Workbook {
        rows: &["Sales", "", "region|sales", "North|10", "|20", "South|5", "|7", "|1"],
        merged_ranges: &["A6:A7", "A1:B2", "A4:A5"],
        ..Default::default()
    };
    let table = workbook.read_table();
    assert_eq!(show(&table), ["region Text: North|North|South|South|null", "sales Int: 10|20|5|7|1"]);
    assert_eq!(table.notes(), ["left out line 1, above the table: \"Sales\""]);
}

#[test]
fn merged_group_header_gives_combined_names() {
    let expected = ["region Text: N", "2023 Q1 Int: 1", "2023 Q2 Int: 2", "2024 Q1 Int: 3", "2024 Q2 Int: 4"];
    let titled = Workbook {
        rows: &["Sales", "region|2023||2024", "|Q1|Q2|Q1|Q2", "N|1|2|3|4"],
        merged_ranges: &["A1:E1", "A2:A3", "B2:C2", "D2:E2"],
        ..Default::default()
    };
    let from_pandas = Workbook {
        rows: &["|2023||2024", "|Q1|Q2|Q1|Q2", "region", "N|1|2|3|4"],
        merged_ranges: &["B1:C1", "D1:E1"],
        ..Default::default()
    };
    assert_eq!(show(&titled.read_table()), expected);
    assert_eq!(show(&from_pandas.read_table()), expected);
}

#[test]
fn number_format_gives_unit() {
    let currency = |sign: &str| Some(Unit::Currency(sign.to_owned()));
    for (format, expected) in [
        ("0.0%", Some(Unit::Fraction)),
        (r#"0"%""#, Some(Unit::Percent)),
        (r##""$"#,##0.00"##, currency("$")),
        (r#"_($* #,##0_);_($* (#,##0);_($* "-"_)"#, currency("$")),
        (r"#,##0\ [$€-407]", currency("€")),
        (r#"#,##0\ "zł""#, currency("zł")),
        ("[$-409]0.00", None),
        ("0.00_€", None),
        ("0.00E+00", None),
    ] {
        let table = Workbook { rows: &["x", "0.12", "1"], formats: &[format], ..Default::default() }.read_table();
        assert_eq!(show(&table), ["x Float: 0.12|1.0"]);
        assert_eq!(table.columns()[0].unit(), expected.as_ref(), "{format}");
    }
}

#[test]
fn zero_padded_format_keeps_leading_zeros() {
    let rows = &["zip|id", "2134|1234", "98101|5"];
    let table = Workbook { rows, formats: &["00000", r"000\-000"], ..Default::default() }.read_table();
    assert_eq!(show(&table), ["zip Text: 02134|98101", "id Text: 001-234|000-005"]);
}

#[test]
fn date_system_1904_gives_same_day() {
    for (serial, is_1904) in [("45292", false), ("43830", true)] {
        let workbook = Workbook { rows: &["day", serial], formats: &["yyyy-mm-dd"], is_1904, ..Default::default() };
        assert_eq!(show(&workbook.read_table()), ["day Date: 2024-01-01"]);
    }
}

#[test]
fn legend_beside_and_table_below_are_left_out() {
    let rows = &["region|sales||Legend", "N|1||N|North", "S|2", "", "", "product|units", "Tea|3"];
    let table = Workbook { rows, ..Default::default() }.read_table();
    assert_eq!(show(&table), ["region Text: N|S", "sales Int: 1|2"]);
    assert_eq!(table.notes().len(), 2);
}

#[test]
fn formula_without_result_is_noted() {
    let table = Workbook { rows: &["a|b", "1|=A2*2"], ..Default::default() }.read_table();
    assert!(table.notes()[0].starts_with("column \"b\" is empty; if it holds formulas"));
}

#[test]
fn merged_amount_counts_once() {
    let rows = ["team|year|budget|item", "A|2024|100|x", "|||y", "B|2025|150|z"];
    let workbook = Workbook { rows: &rows, merged_ranges: &["A2:A3", "B2:B3", "C2:C3"], ..Workbook::default() };
    assert_eq!(
        show(&workbook.read_table())[..3],
        ["team Text: A|A|B", "year Int: 2024|2024|2025", "budget Int: 100|null|150"]
    );
}
