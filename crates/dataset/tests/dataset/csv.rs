//! CSV as people save it.

use lazulite_dataset::{Encoding, ReadOptions, read_bytes};

use crate::support::only;
use crate::support::*;

const CLEAN: &str = "day,city,total\n2024-01-15,Québec,1234.5\n2024-02-03,\"Rome, IT\",\n";

#[test]
fn untidy_files_give_the_clean_table() {
    let expected = ["day Date: 2024-01-15|2024-02-03", "city Text: Québec|Rome, IT", "total Float: 1234.5|null"];
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(show(&read("a.csv", utf16)), expected);
    for text in [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n  \n"),
        CLEAN.replace('\n', ",\n"),
        format!("\u{feff}{CLEAN}"),
        format!("sep=,\n{CLEAN}"),
        format!("Sales\n{CLEAN}"),
        format!("Sales,,\n,,\n{CLEAN}"),
        format!("Report:,Sales\nExported:,2024-03-01\n\n{CLEAN}"),
        format!("# from the shop, by day, in euros\n{CLEAN}"),
        format!("{CLEAN}Total,,1234.5\n\nSource: the shop\n"),
        "day;city;total\n15.01.2024;Québec;1.234,5\n03.02.2024;Rome, IT;\n".to_owned(),
        "day\tcity\ttotal\n2024-01-15\tQuébec\t1,234.5\n2024-02-03\tRome, IT\t\n".to_owned(),
        "day, city, total\n2024-01-15, Québec, 1234.5\n2024-02-03, \"Rome, IT\", \n".to_owned(),
        "\"day\",\"city\",\"total\"\n\"2024-01-15\",\"Québec\",\"1234.5\"\n\"\",\"\",\"\"\n\"2024-02-03\",\"Rome, IT\",\"\"\n".to_owned(),
    ] {
        assert_eq!(show(&read("a.csv", &text)), expected, "{text}");
    }
}

#[test]
fn lines_that_are_left_out_are_reported() {
    let table = read("a.csv", format!("Sales\n{CLEAN}Total,,1234.5\n"));
    assert_eq!(
        table.notes(),
        ["left out line 1, above the table: \"Sales\"", "left out line 5, below the table: \"Total\""]
    );
    let options = ReadOptions { data_line: Some(2), ..Default::default() };
    assert_eq!(read_with("a.csv", format!("{CLEAN}Total,,1234.5\n"), &options).rows(), 3);
}

#[test]
fn data_is_never_taken_for_a_title_a_header_or_a_footer() {
    for (text, expected) in [
        ("1,2\n3,4\n", &["column1 Int: 1|3", "column2 Int: 2|4"][..]),
        ("2020,2021\n3,4\n", &["2020 Int: 3", "2021 Int: 4"]),
        (",a\nx,1\n", &["column1 Text: x", "a Int: 1"]),
        (",a,b\nx,p,q\ny,1,z\n", &["column1 Text: x|y", "a Text: p|1", "b Text: q|z"]),
        ("Sales,,\nBy,Bob,\n\nRegion,2022,2023\nN,1,2\n", &["Region Text: N", "2022 Int: 1", "2023 Int: 2"]),
        ("a,a\n1,2\n", &["a Int: 1", "a_2 Int: 2"]),
        ("x\n1,5\n2,5\n", &["x Float: 1.5|2.5"]),
        ("x\n1.234\n", &["x Float: 1.234"]),
        ("team,n\nRed,1\nTotal,2\n", &["team Text: Red|Total", "n Int: 1|2"]),
        ("a,b\n1,2\nTotal,3\n4,5\n", &["a Text: 1|Total|4", "b Int: 2|3|5"]),
        ("a,b\n\"\",\"x\"\"y\nz\"\n,\"Jaws\" (1975)\n", &["a Text: |null", "b Text: x\"y\nz|\"Jaws\" (1975)"]),
        ("a,b\n", &["a Text: ", "b Text: "]),
    ] {
        assert_eq!(show(&read("a.csv", text)), expected, "{text}");
    }
}

#[test]
fn faults_name_the_file_the_line_and_the_cause() {
    assert_refused("a.csv", "a,b\n1,\"x\ny\"\n1,2,3\n", "a.csv, line 4: the row has 3 fields, but the table has 2");
    assert_refused("a.csv", "a,b\r1,2\r3\r", "a.csv, line 3: the row has only 1 of 2 fields");
    assert_refused("a.csv", "a,b\n1,2\n3,\"x\n4,5\n", "a.csv, line 3: a quote opens a field here");
    assert_refused("a.csv", "a,b\nm,kg\n1,2\n", "a.csv, line 2: this row looks like units");
    assert_refused("a.csv", "\n\n", "a.csv: the file is empty");
    assert_refused("a.csv", "a,".repeat(20_000), "limit of 16384 columns");
    let error = read_bytes("a.csv", CLEAN, &only(&["Totl"])).unwrap_err();
    assert!(error.to_string().starts_with("a.csv: there is no column \"Totl\"; the nearest are \"total\""), "{error}");
}

#[test]
fn options_override_what_is_found() {
    let options = ReadOptions {
        encoding: Encoding::for_label(b"windows-1252"),
        delimiter: Some(b':'),
        header_line: Some(2),
        data_line: Some(4),
        pad_rows: true,
        ..Default::default()
    };
    let table = read_with("a.csv", b"x:y\ncity:mass\n-:kg\nQu\xe9bec:1\nRome\n", &options);
    assert_eq!(show(&table), ["city Text: Québec|Rome", "mass Int: 1|null"]);
}

#[test]
fn first_row_like_second_is_data_unless_its_numbers_are_names() {
    let cases = [
        ("North,120.5\nSouth,98.25\n", 2),
        ("a,2024-01-01,2024\nb,2024-01-02,7\n", 2),
        ("region,2024\nSouth,98\n", 1),
        ("drug,0.5,1,2\nA,9,7,4\n", 1),
        ("name,0\nA,9\n", 1),
    ];
    for (text, row_count) in cases {
        assert_eq!(read("a.csv", text).rows(), row_count, "{text}");
    }
}
