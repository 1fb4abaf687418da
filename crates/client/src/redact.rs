//! Removes keys, signatures and tokens from text that is about to be logged or stored.
//!
//! A secret is found in two ways. A known one is found by any [`FRAGMENT_BYTES`] consecutive bytes of it, so that a
//! truncated, wrapped or percent-encoded copy is found too. An unknown one is found by its syntax: the value after one
//! of [`SECRET_PREFIXES`], or a JSON Web Token.

use std::collections::HashSet;
use std::ops::Range;
use std::{env, fmt};

use memchr::memmem;
use percent_encoding::percent_decode;

/// What Azure's logs show for a signature.
const PLACEHOLDER: &[u8] = b"XXXXX";
/// Also the length of the shortest secret. Shorter fragments occur in ordinary text.
const FRAGMENT_BYTES: usize = 8;
/// In lower case.
const SECRET_PREFIXES: [&str; 9] = [
    "accountkey=",
    "sharedaccesskey=",
    "sig=",
    "sig%3d",
    "client_secret=",
    "client_assertion=",
    "access_token=",
    "refresh_token=",
    "authorization: bearer ",
];
/// Environment variables whose whole value is a secret.
const SECRET_VARIABLES: [&str; 8] = [
    "AZURE_CLIENT_CERTIFICATE_PASSWORD",
    "AZURE_CLIENT_SECRET",
    "AZURE_STORAGE_ACCESS_KEY",
    "AZURE_STORAGE_ACCOUNT_KEY",
    "AZURE_STORAGE_KEY",
    "IDENTITY_HEADER",
    "LAZULITE_CONSOLE_TOKEN",
    "MSI_SECRET",
];

/// Replaces each secret in a text with `XXXXX`.
#[derive(Clone, Default)]
pub struct Redactor {
    fragments: HashSet<[u8; FRAGMENT_BYTES]>,
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl Redactor {
    /// Knows the secrets in this process's environment, which child processes inherit.
    pub(crate) fn from_environment() -> Self {
        let mut redactor = Self::default();
        for (name, value) in env::vars_os() {
            if SECRET_VARIABLES.iter().any(|variable| name == *variable) {
                redactor.add_secret(value.as_encoded_bytes());
            } else {
                redactor.add_secrets_in(value.as_encoded_bytes());
            }
        }
        redactor
    }

    pub(crate) fn add_secret(&mut self, secret: &[u8]) {
        let decoded: Vec<u8> = percent_decode(secret).collect();
        self.fragments.extend(secret.array_windows().chain(decoded.array_windows()));
    }

    /// Adds the keys and signatures in `text`, such as a connection string or a URL.
    pub(crate) fn add_secrets_in(&mut self, text: &[u8]) {
        for range in find_prefixed_values(text) {
            self.add_secret(&text[range]);
        }
    }

    pub fn redact(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact_bytes(text.as_bytes())).into_owned()
    }

    pub fn redact_bytes(&self, text: &[u8]) -> Vec<u8> {
        let mut secrets = find_prefixed_values(text);
        secrets.extend(find_web_tokens(text));
        secrets.extend(self.find_known_secrets(text));
        secrets.sort_unstable_by_key(|secret| secret.start);
        let mut redacted = Vec::with_capacity(text.len());
        let mut position = 0;
        for secret in secrets {
            let continues_previous = position > 0 && secret.start <= position;
            if !continues_previous {
                redacted.extend_from_slice(&text[position..secret.start]);
                redacted.extend_from_slice(PLACEHOLDER);
            }
            position = position.max(secret.end);
        }
        redacted.extend_from_slice(&text[position..]);
        redacted
    }

    /// Extends each match over the adjacent base64, since escaping can split a secret into parts too short to match.
    fn find_known_secrets(&self, text: &[u8]) -> Vec<Range<usize>> {
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/%\\".contains(byte);
        let mut secrets: Vec<Range<usize>> = Vec::new();
        for (index, window) in text.array_windows().enumerate() {
            let previous_end = secrets.last().map_or(0, |secret| secret.end);
            let window_end = index + FRAGMENT_BYTES;
            if window_end > previous_end && self.fragments.contains(window) {
                let before = &text[previous_end.min(index)..index];
                let start = index - before.iter().rev().take_while(|byte| is_base64(byte)).count();
                secrets.push(start..find_end(text, window_end, is_base64));
            }
        }
        secrets
    }
}

/// The index of the first byte from `start` on that `is_part` rejects.
fn find_end(text: &[u8], start: usize, is_part: impl Fn(&u8) -> bool) -> usize {
    start + text[start..].iter().take_while(|byte| is_part(byte)).count()
}

fn find_prefixed_values(text: &[u8]) -> Vec<Range<usize>> {
    let lower_case = text.to_ascii_lowercase();
    let is_value = |byte: &u8| byte.is_ascii_graphic() && !b"\"'`;&,<>()".contains(byte);
    let mut values = Vec::new();
    for prefix in SECRET_PREFIXES {
        let mut end = 0;
        for start in memmem::find_iter(&lower_case, prefix).map(|index| index + prefix.len()) {
            if start > end {
                end = find_end(text, start, is_value);
                values.push(start..end);
            }
        }
    }
    values.retain(|value| value.len() >= FRAGMENT_BYTES);
    values
}

/// A JSON Web Token is three base64url parts joined by dots, and its first part encodes `{"`.
fn find_web_tokens(text: &[u8]) -> Vec<Range<usize>> {
    let is_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let mut tokens = Vec::new();
    let mut end = 0;
    for start in memmem::find_iter(text, "eyJ") {
        if start >= end {
            end = find_end(text, start, is_token);
            tokens.push(start..end);
        }
    }
    tokens.retain(|token| memmem::find(&text[token.clone()], b".eyJ").is_some());
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redact_known_secret_removes_every_encoding() {
        let mut redactor = Redactor::default();
        redactor.add_secrets_in(b"BlobEndpoint=http://a;SharedAccessSignature=sv=1&sig=ab%2FcdefGHIJklmn%2BopQRSTuvwx");
        for encoded_secret in [
            "ab/cdefGHIJklmn+opQRSTuvwx",
            "ab%2fcdefGHIJklmn%2bopQRSTuvwx",
            r"ab\/cdefGHIJklmn\u002BopQRSTuvwx",
            "ab/cdefGHI",
            "opQRSTuvwx",
        ] {
            assert_eq!(redactor.redact(&format!("é '{encoded_secret}' failed")), "é 'XXXXX' failed");
        }
    }

    #[test]
    fn redact_unknown_secret_finds_it_by_syntax() {
        for (text, expected) in [
            ("AccountName=a;accountKey=c2VjcmV0cw==;x=1", "AccountName=a;accountKey=XXXXX;x=1"),
            ("GET /a?sv=1&sig=c2VjcmV0%3D&sp=r", "GET /a?sv=1&sig=XXXXX&sp=r"),
            ("client_secret=a~b.c_d-e&scope=x", "client_secret=XXXXX&scope=x"),
            ("Authorization: Bearer opaque-token\n", "Authorization: Bearer XXXXX\n"),
            (r#"{"accessToken": "eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln"}"#, r#"{"accessToken": "XXXXX"}"#),
        ] {
            assert_eq!(Redactor::default().redact(text), expected);
        }
    }

    #[test]
    fn redact_bytes_without_secret_changes_nothing() {
        let text = b"killed with sig=15 \xff\xfe while reading eyJhIjoxfQ.json; AccountKey=";
        assert_eq!(Redactor::default().redact_bytes(text), text);
    }
}
