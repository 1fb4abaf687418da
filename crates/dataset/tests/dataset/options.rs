//! Read options: how messages name them, the choice of encoding, and their effect on typed formats.

use lazulite_dataset::*;

use crate::support::*;

#[test]
fn job_syntax_messages_name_keys() {
    let options = ReadOptions { syntax: OptionSyntax::JobKeys, ..Default::default() };
    for (content, expected) in [
        ("d\n01/02/2024\n", r#"set "data.dateOrder": "dmy" or "data.dateOrder": "mdy""#),
        ("a;b\n1.234;x\n", r#""data.decimal": "comma""#),
        ("a,b\n1,2\n3\n", r#""data.padRows": true"#),
        ("a,b\nm,kg\n1,2\n", r#""data.dataLine": 3"#),
        ("1,2\n3,4\n", r#""data.headerLine": 1"#),
        ("a\n$1\n", r#""data.number""#),
        ("a\0,\0b\0", r#""data.encoding": "utf-16le""#),
        (r#"{"a": [{"x": 1}], "b": [{"x": 1}]}"#, r#""data.table""#),
    ] {
        let result = read_bytes("blob", content, &options);
        let message = result.map_or_else(|error| error.to_string(), |table| table.notes().join("\n"));
        assert!(message.contains(expected) && !message.contains("--"), "{message}");
    }
}

#[test]
fn encoding_not_given_is_detected_and_noted() {
    let table = read("a.csv", b"city,sales\r\nZ\xfcrich,12\r\nM\xe1laga,7\r\nLyon,9\r\n");
    assert_eq!(show(&table)[0], "city Text: Zürich|Málaga|Lyon");
    assert!(table.notes()[0].contains("windows-1252"));
    assert!(read("a.csv", "city\nZürich\n").notes().is_empty());
}

#[test]
fn encoding_precedence_is_bom_option_declaration() {
    let declared = ReadOptions { declared_encoding: parse_encoding("windows-1251").ok(), ..Default::default() };
    let overridden = ReadOptions { encoding: parse_encoding("latin1").ok(), ..declared.clone() };
    assert_eq!(show(&read_with("a.csv", b"x\n\xe9\n", &declared)), ["x Text: й"]);
    assert_eq!(show(&read_with("a.csv", b"x\n\xe9\n", &overridden)), ["x Text: é"]);
    assert_eq!(show(&read_with("a.csv", "\u{feff}x\n東\n", &overridden)), ["x Text: 東"]);
}

#[test]
fn option_parsers_invalid_value_is_quoted() {
    assert_eq!(parse_delimiter("tab"), Ok(b'\t'));
    assert!(parse_delimiter("ab").unwrap_err().to_string().starts_with("\"ab\" is not a delimiter"));
    assert!(parse_encoding("ansi").unwrap_err().to_string().starts_with("\"ansi\" is not an encoding"));
}

#[test]
fn typed_formats_text_and_number_options_apply() {
    let table = read("a.csv", "id;price\n1;1.200 €\n2;-\n");
    let options = ReadOptions {
        text: vec!["id".into()],
        numbers: vec!["price".into()],
        decimal_mark: Some(DecimalMark::Comma),
        ..Default::default()
    };
    let unknown = ReadOptions { text: vec!["idd".into()], ..Default::default() };
    for format in [Format::Parquet, Format::Protobuf] {
        let bytes = write(&table, format, Compression::None).unwrap();
        let converted = read_with("blob", &bytes, &options);
        assert_eq!(show(&converted), ["id Text: 1|2", "price Int: 1200|null"]);
        assert_eq!(converted.columns()[1].unit(), Some(&Unit::Currency("€".into())));
        assert!(read_bytes("blob", bytes, &unknown).unwrap_err().to_string().contains("no column \"idd\""));
    }
    assert!(table.apply_options("blob", &unknown).is_ok());
}

#[test]
fn encoding_sparse_non_ascii_lines_are_detected() {
    let text = format!("city\n{0}Москва\n{0}Санкт-Петербург\n", "Oslo\n".repeat(2000));
    for label in ["utf-8", "windows-1251"] {
        let table = read("a.csv", parse_encoding(label).unwrap().encode(&text).0);
        assert_eq!(table.columns()[0].get(2000), Value::Text("Москва"), "{label}");
    }
}

#[test]
fn encoding_invalid_byte_after_sample_names_line() {
    let content = [format!("city\n{}", "Zürich\n".repeat(1000)).as_bytes(), b"M\xe1laga\n"].concat();
    assert_refused("a.csv", content, "a.csv, line 1002: the text is not UTF-8");
}
