//! Account keys, and the HMAC that every signature is made with.

use std::fmt;
use std::str::FromStr;

use base64::engine::{GeneralPurpose, general_purpose};
use base64::{Engine, alphabet};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::text::{Base64, Text, from_base64};

pub const DEVELOPMENT_ACCOUNT: &str = "devstoreaccount1";
/// Microsoft publishes this key, and every emulator accepts it. It protects nothing.
pub const DEVELOPMENT_KEY: &str =
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

/// A signing key. It parses from base64, and never prints itself.
#[derive(Clone)]
pub struct AccountKey {
    bytes: Box<[u8]>,
    mac: Hmac<Sha256>,
}

impl AccountKey {
    pub fn new(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), mac: Hmac::new_from_slice(bytes).expect("HMAC takes a key of any length") }
    }

    /// Decodes `text` as Node's `Buffer.from(text, "base64")` does, which Azurite and the JavaScript SDK use: it stops
    /// at the first `=`, accepts the URL-safe alphabet, skips other characters, and discards trailing bits.
    pub fn parse_lenient(text: &str) -> Result<Self, InvalidKey> {
        const DECODER: GeneralPurpose =
            GeneralPurpose::new(&alphabet::STANDARD, general_purpose::NO_PAD.with_decode_allow_trailing_bits(true));
        let to_standard_symbol = |byte: u8| match byte {
            b'+' | b'-' => Some(b'+'),
            b'/' | b'_' => Some(b'/'),
            _ => byte.is_ascii_alphanumeric().then_some(byte),
        };
        let mut symbols: Vec<u8> =
            text.bytes().take_while(|&byte| byte != b'=').filter_map(to_standard_symbol).collect();
        // One symbol after the last group of four holds less than a byte.
        if symbols.len() % 4 == 1 {
            symbols.pop();
        }
        DECODER.decode(symbols).ok().filter(|bytes| !bytes.is_empty()).map(|bytes| Self::new(&bytes)).ok_or(InvalidKey)
    }

    pub fn development() -> Self {
        DEVELOPMENT_KEY.parse().expect("the development key is base64")
    }

    pub fn is_development(&self) -> bool {
        self.bytes == Self::development().bytes
    }

    /// The key itself, in base64.
    pub fn reveal(&self) -> String {
        Base64(&self.bytes).to_text()
    }

    /// The signature of `message`, in base64.
    pub fn sign(&self, message: &[u8]) -> String {
        Base64(self.mac.clone().chain_update(message).finalize().into_bytes()).to_text()
    }

    /// Checks a base64 signature, in constant time.
    pub fn verify(&self, message: &[u8], signature: &str) -> bool {
        from_base64(signature).is_some_and(|tag| self.mac.clone().chain_update(message).verify_slice(&tag).is_ok())
    }

    /// A key that only the holder of this one can make again from `purpose`.
    #[must_use]
    pub fn derive(&self, purpose: &[u8]) -> Self {
        Self::new(&self.mac.clone().chain_update(purpose).finalize().into_bytes())
    }
}

impl FromStr for AccountKey {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        from_base64(text).filter(|bytes| !bytes.is_empty()).map(|bytes| Self::new(&bytes)).ok_or(InvalidKey)
    }
}

impl fmt::Debug for AccountKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AccountKey(..)")
    }
}

#[derive(Debug, thiserror::Error)]
#[error("an account key must be base64, and not empty")]
pub struct InvalidKey;

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are those of `Buffer.from(text, "base64")` in Node 26.
    #[test]
    fn parse_lenient_with_invalid_base64_matches_node() {
        let cases: [(&str, &[u8]); 7] = [
            ("password1", b"\xa5\xab\x2c\xc2\x8a\xdd"),
            ("key1", b"\x91\xec\xb5"),
            ("a-b_c", b"\x6b\xe6\xff"),
            ("ab cd!e", b"\x69\xb7\x1d"),
            ("YQ==YQ==", b"a"),
            ("pass=word", b"\xa5\xab\x2c"),
            ("pässword", b"\xa6\xcb\x30\xa2\xb7"),
        ];
        for (text, expected) in cases {
            assert_eq!(&*AccountKey::parse_lenient(text).unwrap().bytes, expected, "{text}");
        }
    }

    #[test]
    fn parse_lenient_with_no_whole_byte_fails() {
        for text in ["", "a", "=abcd", "a=bcd", "!!"] {
            assert!(AccountKey::parse_lenient(text).is_err(), "{text}");
        }
    }
}
