//! The types of a SAS's fields.

use std::net::{IpAddr, Ipv4Addr};

/// Text without control characters, which is safe as one line of a string to sign.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SignedText<'a>(&'a str);

impl<'a> SignedText<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        (!text.contains(char::is_control)).then_some(Self(text))
    }

    pub fn as_str(self) -> &'a str {
        self.0
    }
}

/// A set of lower-case ASCII letters: permissions, services or resource types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LetterSet(u32);

impl LetterSet {
    /// Returns `None` if `text` has a character that is not in `alphabet`.
    pub fn parse(text: &str, alphabet: &str) -> Option<Self> {
        text.chars().all(|letter| alphabet.contains(letter)).then(|| Self::from_letters(text))
    }

    /// The lower-case letters of `text`.
    pub fn from_letters(text: &str) -> Self {
        Self(text.chars().map(Self::get_bit).fold(0, |bits, bit| bits | bit))
    }

    pub fn contains(self, letter: char) -> bool {
        self.0 & Self::get_bit(letter) != 0
    }

    pub fn contains_any(self, letters: &str) -> bool {
        letters.chars().any(|letter| self.contains(letter))
    }

    fn get_bit(letter: char) -> u32 {
        if letter.is_ascii_lowercase() { 1 << (letter as u8 - b'a') } else { 0 }
    }
}

/// `sip`: one IPv4 address, or an inclusive range as `first-last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IpRange {
    first: Ipv4Addr,
    last: Ipv4Addr,
}

impl IpRange {
    pub fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(Self { first: first.parse().ok()?, last: last.parse().ok()? })
    }

    pub fn contains(self, address: IpAddr) -> bool {
        matches!(address, IpAddr::V4(address) if (self.first..=self.last).contains(&address))
    }
}

/// `spr`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Https,
    HttpsOrHttp,
}

impl Protocol {
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "https" => Some(Self::Https),
            "https,http" | "http,https" => Some(Self::HttpsOrHttp),
            _ => None,
        }
    }
}

/// `sr`, in a Blob SAS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignedResource {
    Container,
    Directory,
    Blob,
    Snapshot,
    Version,
}

impl SignedResource {
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "c" => Some(Self::Container),
            "d" => Some(Self::Directory),
            "b" => Some(Self::Blob),
            "bs" => Some(Self::Snapshot),
            "bv" => Some(Self::Version),
            _ => None,
        }
    }
}
