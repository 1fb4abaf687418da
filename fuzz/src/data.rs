//! Data files in every format, and the inference of their types.

use std::io::{Cursor, Write};

use lazulite_dataset::{
    Column, Compression, DateOrder, DecimalMark, Encoding, Format, ParquetFooter, ReadOptions, Table, Tail, Value,
    read_bytes, write,
};
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::{Target, sections, split_once};

pub const TARGET: Target = Target {
    name: "data",
    parsers: &[
        (b'c', |file| check("a.csv", file, ReadOptions::default())),
        (b'j', |file| check("a.json", file, ReadOptions::default())),
        (b'x', |file| check("a.xml", file, ReadOptions::default())),
        (b'p', |file| check("a.pb", file, ReadOptions::default())),
        (b'q', |file| check("a.parquet", file, ReadOptions::default())),
        (b'w', workbook),
        (b'o', with_options),
    ],
};

/// A few bytes of Parquet or of a workbook can rightly hold millions of cells, which would only be slow.
const MAX_CELLS: usize = 20_000;

/// A letter for each option on the first line, then a file whose name says nothing of its format.
fn with_options(input: &[u8]) -> bool {
    let ((letters, file), mut options) = (split_once(input, "\n"), ReadOptions::default());
    for &letter in letters {
        match letter {
            b'd' => options.date_order = Some(DateOrder::DayFirst),
            b'm' => options.date_order = Some(DateOrder::MonthFirst),
            b'.' => options.decimal_mark = Some(DecimalMark::Point),
            b',' => options.decimal_mark = Some(DecimalMark::Comma),
            b';' | b'|' | b' ' => options.delimiter = Some(letter),
            b'0'..=b'4' => options.header_line = Some((letter - b'0').into()),
            b'5'..=b'9' => options.data_line = Some((letter - b'4').into()),
            b'e' => options.encoding = Encoding::for_label(b"windows-1252"),
            b'n' => options.numbers.push("a".into()),
            b's' => options.text.push("a".into()),
            b't' => options.table = Some("a".into()),
            b'p' => options.pad_rows = true,
            _ => {}
        }
    }
    check("a", file, options)
}

/// Sections that each start with a path. They are zipped here, since a zip's checksums would refuse every mutation.
fn workbook(input: &[u8]) -> bool {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (path, content) in sections(input).map(|section| split_once(section, "\n")) {
        if zip.start_file(String::from_utf8_lossy(path), stored).is_ok() {
            zip.write_all(content).unwrap();
        }
    }
    check("a.xlsx", &zip.finish().unwrap().into_inner(), ReadOptions::default())
}

/// An error is one line that names the file. A table's column can be read alone, and it survives being written.
fn check(name: &str, file: &[u8], options: ReadOptions) -> bool {
    if let Ok(Tail::Footer(footer)) = ParquetFooter::parse(name, file, file.len() as u64)
        && (MAX_CELLS..=lazulite_dataset::limits::MAX_ROWS).contains(&footer.rows())
    {
        return false;
    }
    let table = match read_bytes(name, file.to_vec(), &options) {
        Ok(table) if table.rows() * table.columns().len() > MAX_CELLS => return true,
        Ok(table) => table,
        Err(error) => {
            let message = error.to_string();
            assert!(message.starts_with(name) && !message.contains(char::is_control), "{message:?}");
            return false;
        }
    };
    for column in table.columns() {
        for parsed in [table.parse_numbers(column.name()), table.parse_times(column.name())] {
            assert!(parsed.ok().flatten().is_none_or(|parsed| parsed.column.len() == column.len()));
        }
    }
    // The length picks one of these, as all would take several times longer than the reader under test.
    match file.len() % 6 {
        0 => read_alone(name, file, options, &table),
        1 => round_trip(&table, "b.pb", Format::Protobuf),
        2 => round_trip(&table, "b.parquet", Format::Parquet),
        3 => round_trip(&table, "b.parquet", Format::SmallestParquet),
        4 => round_trip(&table, "b.xml", Format::Xml),
        _ => {
            let json = write(&table, Format::Json, Compression::None).unwrap();
            let rows: Vec<&serde_json::value::RawValue> = serde_json::from_slice(&json).unwrap();
            assert_eq!(rows.len(), table.rows());
        }
    }
    true
}

fn read_alone(name: &str, file: &[u8], options: ReadOptions, table: &Table) {
    if let Some(column) = table.columns().last() {
        let options = ReadOptions { columns: Some(vec![column.name().to_owned()]), ..options };
        assert_eq!(show(&read_bytes(name, file.to_vec(), &options).unwrap().columns()[0]), show(column));
    }
}

/// A format may refuse a table that it cannot hold, but must not change one.
fn round_trip(table: &Table, name: &str, format: Format) {
    let Ok(file) = write(table, format, Compression::None) else { return };
    let back = read_bytes(name, file, &ReadOptions::default()).unwrap();
    assert_eq!(Vec::from_iter(back.columns().iter().map(show)), Vec::from_iter(table.columns().iter().map(show)));
}

/// The name and the values as text, in which equal numbers are equal whatever their type.
fn show(column: &Column) -> (&str, Vec<Option<String>>) {
    let text = |value: Value| match value {
        Value::Null => None,
        Value::Float(float) if float.is_finite() => Some((float + 0.0).to_string()),
        Value::Decimal { scale: 1.., .. } => {
            Some(value.to_string().trim_end_matches('0').trim_end_matches('.').to_owned())
        }
        _ => Some(value.to_string()),
    };
    (column.name(), column.iter().map(text).collect())
}
