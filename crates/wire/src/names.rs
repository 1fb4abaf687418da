//! What Azure accepts as a name.

use crate::ErrorCode::{InvalidResourceName, InvalidUri, OutOfRangeInput};
use crate::text::utf16_len;
use crate::{Error, Result, Service, limits};

/// Holds the blobs whose URLs name no container.
pub const ROOT_CONTAINER: &str = "$root";
pub const LOGS_CONTAINER: &str = "$logs";
const SPECIAL_CONTAINERS: [&str; 3] = [ROOT_CONTAINER, LOGS_CONTAINER, "$web"];

/// Checks the name of a container, queue or table.
pub fn check(service: Service, name: &str) -> Result<()> {
    if service == Service::Blob && SPECIAL_CONTAINERS.contains(&name) {
        return Ok(());
    }
    if !limits::NAME_CHARS.contains(&name.chars().count()) {
        return Err(bad_length());
    }
    let valid = if service == Service::Table {
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        is_word && name.as_bytes()[0].is_ascii_alphabetic() && !name.eq_ignore_ascii_case("tables")
    } else {
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
        name.split('-').all(is_word)
    };
    valid.ok_or_else(|| InvalidResourceName.into())
}

/// Whether it is one of the tables that analytics write. They can be read, but not created or listed.
pub fn is_metrics_table(name: &str) -> bool {
    let rest = name.split_at_checked("$Metrics".len()).filter(|(start, _)| start.eq_ignore_ascii_case("$Metrics"));
    rest.is_some_and(|(_, rest)| rest.len() < 50 && rest.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

pub fn check_blob(name: &str) -> Result<()> {
    if !(1..=limits::BLOB_NAME_CHARS).contains(&utf16_len(name)) {
        Err(bad_length())
    } else if name.split('/').count() > limits::BLOB_NAME_SEGMENTS || name.contains('\0') {
        Err(InvalidUri.into())
    } else {
        Ok(())
    }
}

/// What Azure makes of a blob name in a URL.
#[derive(Debug, PartialEq, Eq)]
pub enum BlobNameForm {
    Canonical,
    Normalized(String),
    Invalid,
}

/// Resolves `.` and `..` segments, trims the dots that end a segment, and checks the characters. `name` is decoded,
/// and its backslashes are already slashes. A canonical name causes no allocation.
pub fn classify_blob_name(container: &str, name: &str) -> BlobNameForm {
    if has_invalid_character(name) {
        return BlobNameForm::Invalid;
    }
    let is_valid = |name: &str| !name.is_empty() && !(container == ROOT_CONTAINER && name.contains('/'));
    let has_trailing_dot = name.ends_with('.') || name.contains("./");
    if !has_trailing_dot {
        return if is_valid(name) { BlobNameForm::Canonical } else { BlobNameForm::Invalid };
    }
    remove_dots(name).filter(|name| is_valid(name)).map_or(BlobNameForm::Invalid, BlobNameForm::Normalized)
}

/// Returns `None` if a `..` segment leads out of the container.
fn remove_dots(name: &str) -> Option<String> {
    let mut segments = Vec::new();
    for segment in name.split('/') {
        match segment {
            "." => {}
            ".." => _ = segments.pop()?,
            _ => segments.push(segment.trim_end_matches('.')),
        }
    }
    // As in RFC 3986, a final dot segment leaves its slash.
    if name.ends_with("/.") || name.ends_with("/..") {
        segments.push("");
    }
    Some(segments.join("/"))
}

/// Azure's naming page forbids control and private-use characters.
///
/// It also lists noncharacters and specials that may fail in combination. Which combinations is inferred: that list
/// omits the characters whose UTF-8 has a byte that Windows-1252 lacks, and a reported failure has such a byte.
fn has_invalid_character(name: &str) -> bool {
    if name.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return false;
    }
    let is_forbidden = |c: char| c.is_control() || matches!(c, '\u{E000}'..='\u{F8FF}');
    let is_discouraged =
        |c: char| matches!(c, '\u{FDD0}'..='\u{FDEF}' | '\u{FFF0}'..='\u{FFFF}') || u32::from(c) & 0xFFFE == 0xFFFE;
    let has_unmapped_byte = name.bytes().any(|byte| matches!(byte, 0x81 | 0x8D | 0x8F | 0x90 | 0x9D));
    name.contains(is_forbidden) || (has_unmapped_byte && name.contains(is_discouraged))
}

/// Checks a PartitionKey or a RowKey.
pub fn check_entity_key(which: &str, key: &str) -> Result<()> {
    let forbidden = |c: char| matches!(c, '/' | '\\' | '#' | '?') || c.is_control();
    if utf16_len(key) > limits::ENTITY_KEY_CHARS {
        Err(OutOfRangeInput.because(format!("The '{which}' parameter is longer than 1024 characters.")))
    } else if key.contains(forbidden) {
        Err(OutOfRangeInput.because(format!("The '{which}' parameter of value '{key}' is out of range.")))
    } else {
        Ok(())
    }
}

/// Names of metadata and of entities' properties are C# identifiers.
pub fn is_identifier(name: &str) -> bool {
    let allowed = |c: char| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => true,
        _ => !c.is_ascii() && !c.is_whitespace() && !c.is_control(),
    };
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(allowed)
}

fn bad_length() -> Error {
    OutOfRangeInput.because("The specified resource name length is not within the permissible limits.")
}
