//! Bytes to text, and offsets in text to line numbers.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

use crate::syntax::OptionName;
use crate::{Encoding, Error, ReadOptions, Result};

/// How much text the detector sees. It is many times slower than the readers.
const DETECTION_BYTES: usize = 2 << 10;
/// How much of the ASCII text before a non-ASCII byte the detector sees.
const CONTEXT_BYTES: usize = 8;

/// Decodes by the byte-order mark, `options.encoding`, `options.declared_encoding` or chardetng, in that order.
///
/// Returns the text, and a note if it was guessed not to be UTF-8.
pub(crate) fn decode<'a>(bytes: &'a [u8], options: &ReadOptions) -> Result<(Cow<'a, str>, Option<String>)> {
    let known =
        Encoding::for_bom(bytes).map(|(encoding, _)| encoding).or(options.encoding).or(options.declared_encoding);
    let (text, encoding, is_malformed) = known.unwrap_or_else(|| guess_encoding(bytes)).decode(bytes);
    let name = encoding.name();
    let option = options.syntax.format_name(OptionName::Encoding);
    if text.bytes().take(4).any(|byte| byte == 0) {
        return Err(create_binary_error(options));
    }
    if is_malformed {
        let example = options.syntax.format_setting(OptionName::Encoding, "windows-1252");
        let cause = format!("the text is not {name}; name its encoding, as in {example}");
        return Err(error_at(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0), Error::new(cause)));
    }
    let is_legacy_guess = known.is_none() && encoding != encoding_rs::UTF_8;
    let note = is_legacy_guess.then(|| format!("read the text as {name}; if letters look wrong, set {option}"));
    Ok((text, note))
}

pub(crate) fn create_binary_error(options: &ReadOptions) -> Error {
    let remedy = options.syntax.format_remedy(OptionName::Encoding, "utf-16le");
    Error::new(format!(
        "the file is not text, nor Parquet, Protobuf or .xlsx; if it is UTF-16 with no byte-order mark, {remedy}"
    ))
}

/// Runs chardetng on the first lines that are not ASCII.
fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let mut rest = bytes;
    let mut remaining_bytes = DETECTION_BYTES;
    while remaining_bytes > 0 && !rest.is_empty() {
        let ascii_length = Encoding::ascii_valid_up_to(rest);
        let start = ascii_length.saturating_sub(CONTEXT_BYTES);
        let line_end =
            memchr::memchr(b'\n', &rest[ascii_length..]).map_or(rest.len(), |index| ascii_length + index + 1);
        let end = line_end.min(start + remaining_bytes);
        detector.feed(&rest[start..end], end == rest.len());
        remaining_bytes -= end - start;
        rest = &rest[end..];
    }
    detector.guess(None, Utf8Detection::Allow)
}

/// Gives an error the line of `offset`.
pub(crate) fn error_at(text: &str, offset: usize, error: Error) -> Error {
    error.at_line(Lines::new(text).at(offset).into())
}

/// Counts lines up to offsets that only move forwards. A line ends with LF, CR or both.
#[derive(Clone)]
pub(crate) struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    line: u32,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), offset: 0, line: 1 }
    }

    pub fn at(&mut self, offset: usize) -> u32 {
        let offset = offset.clamp(self.offset, self.text.len());
        let ends = memchr::memchr2_iter(b'\n', b'\r', &self.text[self.offset..offset]);
        self.line += ends.filter(|end| !self.text[self.offset + end..].starts_with(b"\r\n")).count() as u32;
        self.offset = offset;
        self.line
    }
}
