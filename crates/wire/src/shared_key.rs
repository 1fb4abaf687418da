//! Shared Key and Shared Key Lite: the string that a client signs and a server checks.

use std::cmp::Ordering;

use crate::{AccountKey, Query, Service, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    SharedKey,
    SharedKeyLite,
}

/// The parts of a request that are signed, but for its headers.
#[derive(Clone, Copy)]
pub struct Signed<'a> {
    pub service: Service,
    pub account: &'a str,
    pub method: &'a str,
    /// As sent: still percent-encoded, with its leading slash.
    pub path: &'a str,
    pub query: &'a Query,
}

/// In signing order.
const STANDARD_HEADERS: [&str; 11] = [
    "content-encoding",
    "content-language",
    "content-length",
    "content-md5",
    "content-type",
    "date",
    "if-modified-since",
    "if-match",
    "if-none-match",
    "if-unmodified-since",
    "range",
];
const LENGTH: usize = 2;
const MD5: usize = 3;
const DATE: usize = 5;

impl Signed<'_> {
    /// The value of the `Authorization` header. Header names must be in lower case.
    pub fn authorization<'h>(&self, key: &AccountKey, headers: impl Iterator<Item = (&'h str, &'h [u8])>) -> String {
        format!("SharedKey {}:{}", self.account, key.sign(&self.string_to_sign(Scheme::SharedKey, headers)))
    }

    pub fn string_to_sign<'h>(&self, scheme: Scheme, headers: impl Iterator<Item = (&'h str, &'h [u8])>) -> Vec<u8> {
        let (mut standard, mut custom) = ([&b""[..]; STANDARD_HEADERS.len()], Vec::new());
        for (name, value) in headers {
            if name.starts_with("x-ms-") {
                custom.push((name, value));
            } else if let Some(index) = STANDARD_HEADERS.iter().position(|known| *known == name) {
                standard[index] = value;
            }
        }
        let find = |wanted| custom.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
        let version = find("x-ms-version").and_then(|text| Version::parse(str::from_utf8(text).ok()?));
        let version = version.unwrap_or(Version::CURRENT);
        if let Some(date) = find("x-ms-date") {
            standard[DATE] = if self.service == Service::Table { date } else { b"" };
        }
        if standard[LENGTH] == b"0" && version >= Version::new(2015, 2, 21) {
            standard[LENGTH] = b"";
        }

        let full = self.service != Service::Table && scheme == Scheme::SharedKey;
        let method = [self.method.as_bytes()];
        let (method, standard) = match (self.service, scheme) {
            _ if full => (&method[..], &standard[..]),
            (Service::Table, Scheme::SharedKeyLite) => (&[][..], &standard[DATE..=DATE]),
            _ => (&method[..], &standard[MD5..=DATE]),
        };
        let mut out = Vec::with_capacity(512);
        for line in method.iter().chain(standard) {
            push_all(&mut out, [line, b"\n"]);
        }
        if self.service != Service::Table {
            custom.retain(|(_, value)| !value.is_empty() || version >= Version::new(2016, 5, 31));
            push_custom_headers(&mut out, custom);
        }
        push_all(&mut out, [b"/", self.account.as_bytes(), self.path.as_bytes()]);
        if full {
            push_query(&mut out, self.query);
        } else if let Some(comp) = self.query.get("comp") {
            push_all(&mut out, [b"?comp=", comp.as_bytes()]);
        }
        out
    }
}

/// Whether no query with another meaning signs the same lines as `query`.
///
/// Each parameter is signed as the line `name:value`, with repeated values joined by commas. Without this check,
/// `a=1&snapshot=T` could be replayed as `a=1%0Asnapshot:T`, which addresses the base blob.
pub fn is_unambiguous(query: &Query) -> bool {
    let mut signed_values = query.iter().filter(|(name, _)| *name != "include");
    let splits_value = signed_values.any(|(name, value)| query.get(name) != Some(value));
    let is_parameter_line = |line: &str| line.split_once(':').is_some_and(|(name, _)| is_signable_name(name));
    !splits_value
        && query.iter().all(|(name, value)| is_signable_name(name) && !value.split('\n').skip(1).any(is_parameter_line))
}

/// Whether `name` may begin a signed line. Names are signed in lowercase. Quotes are excluded so that a line of a tag
/// expression, whose colons are quoted, is never a parameter.
fn is_signable_name(name: &str) -> bool {
    !name.contains(|c: char| matches!(c, ':' | '\n' | '\'' | '"' | 'A'..='Z'))
}

fn push_all<const N: usize>(out: &mut Vec<u8>, parts: [&[u8]; N]) {
    parts.into_iter().for_each(|part| out.extend_from_slice(part));
}

fn push_custom_headers(out: &mut Vec<u8>, mut headers: Vec<(&str, &[u8])>) {
    headers.sort_by(|(a, _), (b, _)| compare_header_names(&a["x-ms-".len()..], &b["x-ms-".len()..]));
    for repeats in headers.chunk_by(|a, b| a.0 == b.0) {
        push_field(out, repeats[0].0, repeats.iter().map(|(_, value)| *value));
        out.push(b'\n');
    }
}

fn push_query(out: &mut Vec<u8>, query: &Query) {
    let mut parameters: Vec<_> = query.iter().collect();
    parameters.sort_unstable();
    for repeats in parameters.chunk_by(|a, b| a.0 == b.0) {
        out.push(b'\n');
        push_field(out, repeats[0].0, repeats.iter().map(|(_, value)| value.as_bytes()));
    }
}

/// `name:one,two`
fn push_field<'a>(out: &mut Vec<u8>, name: &str, values: impl Iterator<Item = &'a [u8]>) {
    out.extend_from_slice(name.as_bytes());
    for (index, value) in values.enumerate() {
        push_all(out, [if index == 0 { b":" } else { b"," }, value]);
    }
}

/// Azure sorts by culture, not by byte: punctuation, then digits, then letters. Hyphens and apostrophes only break
/// ties, so `a_b < a1 < ab < a-b`.
pub fn compare_header_names(a: &str, b: &str) -> Ordering {
    fn weights(name: &str) -> impl Iterator<Item = u8> {
        const PUNCTUATION: &[u8] = b"!#$%&*.^_`|~+";
        name.bytes().filter(|byte| !matches!(byte, b'-' | b'\'')).map(|byte| match byte {
            b'a'..=b'z' | b'0'..=b'9' => byte,
            _ => PUNCTUATION.iter().position(|&known| known == byte).map_or(byte, |rank| rank as u8),
        })
    }
    fn ties(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().map(|byte| u8::from(byte == b'\'') + 2 * u8::from(byte == b'-'))
    }
    weights(a).cmp(weights(b)).then_with(|| ties(a).cmp(ties(b)))
}
