//! What a caller can tell a reader: which part of a file to read, and how to take what the file leaves open.

pub use encoding_rs::Encoding;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::excerpt;
use crate::syntax::OptionName;
use crate::{Error, OptionSyntax, Result};

/// The default reads every column of a file's only table, and fails where the file is ambiguous.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Read only these columns. They keep the file's order.
    pub columns: Option<Vec<String>>,
    /// The table or worksheet, in a file that has several.
    pub table: Option<String>,
    /// Columns to leave as text, whatever they look like.
    pub text: Vec<String>,
    /// Columns to read as numbers, even if they are strings or have currency or percent signs.
    pub numbers: Vec<String>,
    /// Settles dates such as `01/02/2024`.
    pub date_order: Option<DateOrder>,
    /// Settles numbers such as `1.234`.
    pub decimal_mark: Option<DecimalMark>,
    /// The encoding of text that has no byte-order mark.
    pub encoding: Option<&'static Encoding>,
    /// The encoding that the file's metadata declares, such as a blob's `charset`. `encoding` overrides it.
    pub declared_encoding: Option<&'static Encoding>,
    /// The ASCII character between CSV fields.
    pub delimiter: Option<u8>,
    /// The line or worksheet row of the column names, from 1, or 0 if there are none.
    pub header_line: Option<u32>,
    /// The line or worksheet row where the data starts. Every row from there on is data.
    pub data_line: Option<u32>,
    /// Fill CSV rows that end early with nulls.
    pub pad_rows: bool,
    /// How errors and notes name these options.
    pub syntax: OptionSyntax,
}

/// Parses a WHATWG encoding label, such as `windows-1252`.
pub fn parse_encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        let label = excerpt(label);
        Error::new(format!("{label:?} is not an encoding; expected a name such as windows-1252, utf-16le or shift_jis"))
    })
}

/// Parses a CSV delimiter: `tab`, or one ASCII character.
pub fn parse_delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err(Error::new(format!(
            "{:?} is not a delimiter; expected \"tab\", or one ASCII character other than a quote",
            excerpt(text)
        ))),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DateOrder {
    #[serde(rename = "dmy")]
    DayFirst,
    #[serde(rename = "mdy")]
    MonthFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
}

impl ReadOptions {
    /// Fails if `text` or `numbers` names a column that is not among `names`.
    pub(crate) fn check_column_names(&self, names: &[&str]) -> Result<()> {
        select(names, Some(&self.text))?;
        select(names, Some(&self.numbers))?;
        Ok(())
    }

    /// The index of the table to read. `candidates` are those that could be meant when none is named.
    pub(crate) fn choose_table(&self, names: &[&str], candidates: &[usize]) -> Result<Option<usize>> {
        match (&self.table, candidates) {
            (Some(wanted), _) => match names.iter().position(|name| name == wanted) {
                None => Err(Error::unknown("table", wanted, names.iter().copied())),
                found => Ok(found),
            },
            (None, [] | [_]) => Ok(candidates.first().copied()),
            (None, _) => {
                let listed: Vec<_> = candidates.iter().take(20).map(|&index| format!("{:?}", names[index])).collect();
                let (count, listed) = (candidates.len(), listed.join(", "));
                let option = self.syntax.format_name(OptionName::Table);
                Err(Error::new(format!("the file has {count} tables ({listed}); choose one with {option}")))
            }
        }
    }
}

/// For each of `names`, whether it is `wanted`. All are when nothing is asked for by name.
pub(crate) fn select(names: &[&str], wanted: Option<&[String]>) -> Result<Vec<bool>> {
    let mut selected = vec![wanted.is_none(); names.len()];
    for name in wanted.unwrap_or_default() {
        let index = names.iter().position(|other| other == name);
        selected[index.ok_or_else(|| Error::unknown_column(name, names.iter().copied()))?] = true;
    }
    Ok(selected)
}
