//! The flags that say how to read a data file, shared by every command that reads one.

use std::path::Path;

use clap::ValueEnum;
use lazulite_dataset::{self as dataset, Encoding, ReadOptions};
use lazulite_worker::printable;

const HEADING: &str = "Reading";

#[derive(clap::Args, Clone, Debug, Default)]
pub struct ReadArgs {
    /// The table or worksheet to read, in a file that has several
    #[arg(long, visible_alias = "sheet", value_name = "NAME", help_heading = HEADING)]
    table: Option<String>,

    /// Read only these columns
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = HEADING)]
    columns: Option<Vec<String>>,

    /// Keep this column as text, whatever it looks like (repeatable)
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    text: Vec<String>,

    /// Read this column as numbers, even if they are strings or have $, € or % signs (repeatable)
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    number: Vec<String>,

    /// Whether 01/02/2024 has the day or the month first
    #[arg(long, value_name = "ORDER", help_heading = HEADING)]
    date_order: Option<DateOrder>,

    /// The decimal mark, which decides whether 1.234 is above a thousand
    #[arg(long, value_name = "MARK", help_heading = HEADING)]
    decimal: Option<DecimalMark>,

    /// The encoding of text with no byte-order mark, such as windows-1252 [default: detected]
    #[arg(long, value_name = "NAME", value_parser = dataset::parse_encoding, help_heading = HEADING)]
    encoding: Option<&'static Encoding>,

    /// The character between CSV fields, or "tab" [default: found from the file]
    #[arg(long, value_name = "CHAR", value_parser = dataset::parse_delimiter, help_heading = HEADING)]
    delimiter: Option<u8>,

    /// The line of the column names, or 0 if there are none [default: found from the file]
    #[arg(long, value_name = "N", help_heading = HEADING)]
    header_line: Option<u32>,

    /// The line where the data starts; every row from there on is kept, totals too
    #[arg(long, value_name = "N", help_heading = HEADING)]
    data_line: Option<u32>,

    /// Fill CSV rows that end early with nulls
    #[arg(long, help_heading = HEADING)]
    pad_rows: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum DateOrder {
    Dmy,
    Mdy,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum DecimalMark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

impl ReadArgs {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            columns: self.columns.clone(),
            table: self.table.clone(),
            text: self.text.clone(),
            numbers: self.number.clone(),
            date_order: self.date_order.map(|order| match order {
                DateOrder::Dmy => dataset::DateOrder::DayFirst,
                DateOrder::Mdy => dataset::DateOrder::MonthFirst,
            }),
            decimal_mark: self.decimal.map(|mark| match mark {
                DecimalMark::Point => dataset::DecimalMark::Point,
                DecimalMark::Comma => dataset::DecimalMark::Comma,
            }),
            encoding: self.encoding,
            delimiter: self.delimiter,
            header_line: self.header_line,
            data_line: self.data_line,
            pad_rows: self.pad_rows,
            ..ReadOptions::default()
        }
    }

    /// Reads a file, and says on stderr what was left out or left as text.
    pub fn read(&self, path: &Path) -> dataset::Result<dataset::Table> {
        let table = dataset::read_path(path, &self.options())?;
        print_notes(&format_input_name(path), table.notes());
        Ok(table)
    }
}

/// What messages call the file at `path`.
pub fn format_input_name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

/// Prints `notes` about the file `name` on stderr.
pub fn print_notes(name: &str, notes: &[String]) {
    for note in notes {
        eprintln!("{name}: {}", printable(note));
    }
}
