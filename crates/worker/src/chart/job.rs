//! A chart job's message. These types are its grammar, and their comments the descriptions in its JSON Schema.

use std::fmt::Write;

use lazulite_chart::{Options, Spec, Theme, json};
use lazulite_client::BlobName;
use lazulite_dataset::{DateOrder, DecimalMark, OptionSyntax, ReadOptions, parse_delimiter, parse_encoding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::ledger;

const VERSION: u32 = 1;
/// A parsed spec is many times its text, and lies outside the memory budget.
const MAX_JSON_BYTES: usize = 16 << 20;
const MAX_STEM_CHARS: usize = 64;

/// A job for Lazulite's chart worker.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChartJob {
    /// Never fetched.
    #[serde(rename = "$schema", skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    /// The version of this format.
    #[serde(default = "version")]
    #[schemars(range(min = VERSION, max = VERSION))]
    version: u32,
    /// The key of the job's row. By default it is the id of the queue message.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128), pattern(r"^[^/\\#?\x00-\x1f\x7f-\x9f]*$"))]
    pub id: Option<String>,
    pub data: Data,
    #[serde(default)]
    pub output: Output,
    /// By default the worker picks a chart for the columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<Spec>,
    /// What the chart's reader should know, such as columns that the sender left out. They are copied to the job's row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

fn version() -> u32 {
    VERSION
}

/// The data to draw, and how to read what its format leaves open.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Data {
    /// `container/name`, in the worker's own account.
    #[schemars(with = "String")]
    pub blob: BlobName,
    /// The table or worksheet, in a file that has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    /// Whether 01/02/2024 has the day or the month first.
    #[serde(skip_serializing_if = "Option::is_none")]
    date_order: Option<DateOrder>,
    /// The decimal mark, which decides whether 1.234 is above a thousand.
    #[serde(skip_serializing_if = "Option::is_none")]
    decimal: Option<DecimalMark>,
    /// The encoding of text with no byte-order mark. By default it is the blob's charset, or else detected.
    #[serde(skip_serializing_if = "Option::is_none")]
    encoding: Option<String>,
    /// Read only these columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    columns: Option<Vec<String>>,
    /// Keep these columns as text, whatever they look like.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Vec<String>>,
    /// Read these columns as numbers, even if they are strings or have currency or percent signs.
    #[serde(skip_serializing_if = "Option::is_none")]
    number: Option<Vec<String>>,
    /// The character between CSV fields, or `tab`.
    #[serde(skip_serializing_if = "Option::is_none")]
    delimiter: Option<String>,
    /// The line of the column names, or 0 if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    header_line: Option<u32>,
    /// The line where the data starts. Every row from there on is kept, totals too.
    #[serde(skip_serializing_if = "Option::is_none")]
    data_line: Option<u32>,
    /// Fill CSV rows that end early with nulls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pad_rows: Option<bool>,
}

/// The PNG.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Output {
    /// `container/name`, in one of the worker's containers, with no extension but `.png`. By default it is `charts/DATA-ID.png`, from the data's name and the job's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub blob: Option<BlobName>,
    /// In pixels, before scaling.
    pub width: u32,
    pub height: u32,
    /// 2 draws the same layout with twice the pixels each way.
    pub scale: u32,
    pub theme: Theme,
}

impl Default for Output {
    fn default() -> Self {
        Self::from(&Options::default())
    }
}

impl From<&Options> for Output {
    fn from(&Options { width, height, scale, theme, .. }: &Options) -> Self {
        Self { blob: None, width, height, scale, theme }
    }
}

impl ChartJob {
    pub fn new(blob: BlobName, chart: Option<Spec>, output: Output) -> Self {
        let data = Data {
            blob,
            table: None,
            date_order: None,
            decimal: None,
            encoding: None,
            columns: None,
            text: None,
            number: None,
            delimiter: None,
            header_line: None,
            data_line: None,
            pad_rows: None,
        };
        Self { schema: None, version: VERSION, id: None, data, output, chart, notes: Vec::new() }
    }

    /// An error gives the path of the key at fault.
    pub fn from_json(json: &[u8]) -> Result<Self, String> {
        let invalid = |cause: &dyn std::fmt::Display| format!("the job is not valid: {cause}");
        if json.len() > MAX_JSON_BYTES {
            return Err(invalid(&format!("it is over the limit of {} MiB", MAX_JSON_BYTES >> 20)));
        }
        let job: Self = json::from_slice(json).map_err(|cause| invalid(&cause))?;
        job.id.as_deref().map_or(Ok(()), ledger::check_id).map_err(|cause| invalid(&format!("id: {cause}")))?;
        if job.version != VERSION {
            return Err(format!("the job's version is {}, and this worker reads {VERSION}", job.version));
        }
        if let Some(output) = &job.output.blob {
            let name = output.to_string();
            let stored_name = normalize_name(&name);
            if stored_name == normalize_name(&job.data.blob.to_string()) {
                return Err(invalid(&format!("output.blob: {name:?} would overwrite data.blob; choose another name")));
            }
            if get_extension(&stored_name).is_some_and(|extension| !extension.eq_ignore_ascii_case("png")) {
                return Err(invalid(&format!("output.blob: {name:?} would hold a PNG; end its name with .png")));
            }
        }
        Ok(job)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a job has only string keys")
    }

    pub fn json_schema() -> serde_json::Value {
        json::generate_schema::<Self>()
    }

    /// The same for jobs that ask for the same, however their JSON is spaced or ordered.
    pub(super) fn digest(&self) -> String {
        hex_digest(self.to_json().as_bytes(), 8)
    }

    pub(super) fn read_options(&self) -> Result<ReadOptions, String> {
        let Data {
            blob: _,
            table,
            date_order,
            decimal,
            encoding,
            columns,
            text,
            number,
            delimiter,
            header_line,
            data_line,
            pad_rows,
        } = self.data.clone();
        let encoding = encoding.as_deref().map(parse_encoding).transpose();
        let delimiter = delimiter.as_deref().map(parse_delimiter).transpose();
        // Every field is named, so that a new read option cannot be left out of jobs.
        Ok(ReadOptions {
            columns,
            table,
            text: text.unwrap_or_default(),
            numbers: number.unwrap_or_default(),
            date_order,
            decimal_mark: decimal,
            encoding: encoding.map_err(|error| format!("data.encoding: {error}"))?,
            declared_encoding: None,
            delimiter: delimiter.map_err(|error| format!("data.delimiter: {error}"))?,
            header_line,
            data_line,
            pad_rows: pad_rows.unwrap_or_default(),
            syntax: OptionSyntax::JobKeys,
        })
    }
}

/// The name under which the service stores a blob: backslashes are slashes, and trailing dots are dropped.
fn normalize_name(name: &str) -> String {
    name.split(['/', '\\']).map(|segment| segment.trim_end_matches('.')).collect::<Vec<_>>().join("/")
}

/// What follows the last dot of a path's last name, unless it starts with a digit, as in `report-1.2`.
fn get_extension(path: &str) -> Option<&str> {
    let (_, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    let is_word = extension.chars().all(|character| character.is_ascii_alphanumeric());
    (is_word && extension.starts_with(char::is_alphabetic)).then_some(extension)
}

/// The first `bytes` of the content's SHA-256.
pub fn hex_digest(content: &[u8], bytes: usize) -> String {
    Sha256::digest(content)[..bytes].iter().fold(String::new(), |mut hex, byte| {
        _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// A path's last name without its endings, in characters that are safe in a blob's name and in a file's.
pub(super) fn stem(path: &str) -> String {
    let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = [".gz", ".zst"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem).trim_matches('.');
    let safe = |c: char| if c.is_alphanumeric() || matches!(c, '-' | '.') { c } else { '_' };
    if stem.is_empty() { "data".into() } else { stem.chars().take(MAX_STEM_CHARS).map(safe).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_json_names_key_value_and_remedy() {
        for (json, cause) in [
            ("{}", r#"the key "data" is required"#),
            (r#"{"data": "abc/a"}"#, r#"data: "abc/a" is not valid; expected an object, whose keys may be "blob""#),
            (r#"{"data": {"url": "http://a"}}"#, r#"data.url: unknown key; the keys here are "blob""#),
            (r#"{"data": {"blob": "a.csv"}}"#, "container/name"),
            (r#"{"data": {"blob": "abc/a", "text": "a"}}"#, r#"data.text: "a" is not valid; expected a list"#),
            (r#"{"data": {"blob": "abc/a", "decimal": 1}}"#, r#"1 is not valid; expected one of "point", "comma""#),
            (r#"{"data": {"blob": "abc/a"}, "output": {"width": -1}}"#, "output.width: -1 is not valid"),
            (r#"{"data": {"blob": "abc/a"}, "output": {"width": 800.5}}"#, "expected a whole number"),
            (r#"{"data": {"blob": "abc/a"}, "output": {"blob": "abc/a"}}"#, "overwrite"),
            (r#"{"data": {"blob": "abc/a/b"}, "output": {"blob": "abc/a\\b."}}"#, "overwrite"),
            (r#"{"data": {"blob": "abc/a"}, "output": {"blob": "abc/b.csv."}}"#, "end its name with .png"),
            (r#"{"data": {"blob": "abc/a"}, "output": {"blob": "abc/b.svg"}}"#, "end its name with .png"),
            (r#"{"data": {"blob": "abc/a"}, "chart": {"mark": "line", "layer": []}}"#, "chart.layer: unknown key"),
            (r#"{"data": {"blob": "abc/a"}, "id": "a/b"}"#, "a job's id"),
            (r#"{"data": {"blob": "abc/a"}, "version": 2}"#, "version is 2"),
            (r#"{"data": {"blob": "abc/a"}} {}"#, r#"line 1, column 29: invalid JSON at "{}""#),
        ] {
            let error = ChartJob::from_json(json.as_bytes()).unwrap_err();
            assert!(error.contains(cause), "{json}: {error}");
        }
        assert!(ChartJob::from_json(&vec![b' '; MAX_JSON_BYTES + 1]).unwrap_err().contains("limit of 16 MiB"));
    }

    #[test]
    fn the_digest_ignores_spelling() {
        let digest = |json: &str| ChartJob::from_json(json.as_bytes()).unwrap().digest();
        let plain = digest(r#"{"data":{"blob":"abc/a"}}"#);
        assert_eq!(plain, digest(r#"{ "output": {"width": 1200}, "data": {"blob": "abc/a"} }"#));
        assert_eq!(plain, digest(r#"{"data": {"blob": "abc/a", "text": null}, "output": null, "version": null}"#));
        assert_eq!(plain, digest(r#"{"data": {"blob": "abc/a"}, "output": {"width": 1200.0, "theme": null}}"#));
        assert_ne!(plain, digest(r#"{"data":{"blob":"abc/a"},"output":{"width":1201}}"#));
    }

    #[test]
    fn stems_are_safe_names() {
        for (path, expected) in
            [("a/b/sales.2024.csv.gz", "sales.2024"), ("Été 1?.xlsx", "Été_1_"), ("...csv", "data"), ("x", "x")]
        {
            assert_eq!(stem(path), expected);
        }
    }
}
