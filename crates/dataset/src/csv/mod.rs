//! CSV and TSV: RFC 4180 with any line ends, and the separators and escapes that `dialect` finds.
//!
//! An empty field is null, and a quoted empty field is the empty string.

mod dialect;
mod rows;

use crate::grid;
use crate::sheet::Sheet;
use crate::syntax::OptionName;
use crate::{Kind, ReadOptions, Result, Table, Value, infer};
use dialect::Detector;
use rows::{Dialect, Rows};

pub(crate) fn read<'a>(text: &'a str, prefers_tabs: bool, options: &ReadOptions) -> Result<Sheet<'a>> {
    // Excel takes the separator from a first line such as `sep=;`.
    let (declared, start) = match text.as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, b'\r' | b'\n', ..] => (Some(*delimiter), 5),
        _ => (None, 0),
    };
    let detector = Detector::new(text);
    let (dialect, may_have_spaces) = match options.delimiter.or(declared) {
        Some(delimiter) => (detector.detect_escapes(Dialect::new(delimiter)), false),
        None => detector.detect(prefers_tabs),
    };
    let mut sheet = grid::read(Rows::new(text, start, dialect), Sheet::new(text), &[], options)?;
    sheet.usual_marks = match dialect.delimiter {
        b',' => &['.', ','],
        // Semicolons are common both with decimal commas and without.
        b';' => &[],
        _ => &['.'],
    };
    if dialect.min_space_run > 0 {
        let remedy = options.syntax.format_remedy(OptionName::Delimiter, "tab");
        sheet.notes.push(format!("split the lines at spaces; if they are one column, {remedy}"));
    } else if may_have_spaces {
        let remedy = options.syntax.format_remedy(OptionName::Delimiter, " ");
        sheet.notes.push(format!(
            "read each line as one column; if single spaces separate its fields, {remedy}, or else save it with commas or tabs"
        ));
    }
    Ok(sheet)
}

pub(crate) fn write(table: &Table, delimiter: char) -> Vec<u8> {
    let (mut out, columns) = (String::new(), table.columns());
    let end = |index: usize| if index + 1 == columns.len() { '\n' } else { delimiter };
    for (index, column) in columns.iter().enumerate() {
        // A bare number or date would make the header look like data.
        write_text(&mut out, column.name(), index == 0 && infer::is_value(column.name()));
        out.push(end(index));
    }
    // A row of nulls would be an empty row, which readers skip. Outside a text column, `""` is null too.
    let keeper = columns.iter().position(|column| column.kind() != Kind::Text).unwrap_or(0);
    for row in 0..table.rows() {
        for (index, column) in columns.iter().enumerate() {
            match column.get(row) {
                Value::Text(text) => write_text(&mut out, text, false),
                Value::Null if index == keeper && columns.iter().all(|column| column.is_null(row)) => {
                    out.push_str("\"\"")
                }
                value => value.append_to(&mut out),
            }
            out.push(end(index));
        }
    }
    out.into_bytes()
}

fn write_text(out: &mut String, text: &str, quote: bool) {
    if quote || grid::needs_quotes(text) {
        out.extend(["\"", &text.replace('"', "\"\""), "\""]);
    } else {
        out.push_str(text);
    }
}
