//! Shared access signatures: their fields, parsed into types, and the string that each kind signs in each version.
//!
//! The string to sign joins fields with line feeds. A field that held one could move text into its neighbours, and the
//! same signature would then grant something else. So no signed value may hold a control character.
//!
//! Whether a SAS allows a request is the server's to decide.

mod delegation;
mod fields;
mod string_to_sign;

pub use self::delegation::DelegationKeyFields;
pub use self::fields::{IpRange, LetterSet, Protocol, SignedResource, SignedText};
use crate::{Error, Query, Result, Timestamp, Version};

/// The overrides of Get Blob's response, in signing order.
pub const RESPONSE_FIELDS: [&str; 5] = ["rscc", "rscd", "rsce", "rscl", "rsct"];

const PERMISSION_LETTERS: &str = "racwdxyltfmeopiu";
const SERVICE_LETTERS: &str = "bqtf";
const RESOURCE_TYPE_LETTERS: &str = "sco";

/// The fields that only one kind of SAS has.
#[derive(Clone, Copy, Debug)]
pub enum Kind<'a> {
    Account { services: LetterSet, resource_types: LetterSet },
    Service,
    UserDelegation(DelegationKeyFields<'a>),
}

/// One end of a table SAS's key range. It is inclusive.
#[derive(Clone, Copy, Debug)]
pub struct KeyBound<'a> {
    pub partition_key: &'a str,
    pub row_key: Option<&'a str>,
}

/// The SAS in a request's query. An empty field counts as absent, since both sign the same string.
#[derive(Clone, Copy)]
pub struct Sas<'a> {
    pub kind: Kind<'a>,
    /// `sv`. Signatures from before 2012 have none, and count as the earliest version.
    pub version: Version,
    /// `sp`
    pub permissions: Option<LetterSet>,
    /// `st`
    pub start: Option<Timestamp>,
    /// `se`
    pub expiry: Option<Timestamp>,
    /// `si`
    pub policy_id: Option<&'a str>,
    /// `sip`
    pub ip_range: Option<IpRange>,
    /// `spr`
    pub protocol: Protocol,
    /// `tn`
    pub table_name: Option<&'a str>,
    /// `spk` and `srk`
    pub first_key: Option<KeyBound<'a>>,
    /// `epk` and `erk`
    pub last_key: Option<KeyBound<'a>>,
    /// `sduoid`
    pub delegated_user: Option<&'a str>,
    /// `sig`
    pub signature: &'a str,
    query: &'a Query,
}

impl<'a> Sas<'a> {
    /// Fails with `AuthenticationFailed` if a field is malformed, is repeated or holds a control character.
    pub fn parse(query: &'a Query) -> Result<Self> {
        check_parameters(query)?;
        let version = match query.get("sv") {
            Some(text) => Version::parse(text).ok_or_else(|| build_malformed_field_error("sv"))?,
            None => Version::EARLIEST,
        };
        Ok(Self {
            kind: parse_kind(query, version)?,
            version,
            permissions: parse_field(query, "sp", |text| LetterSet::parse(text, PERMISSION_LETTERS))?,
            start: parse_field(query, "st", Timestamp::parse_iso)?,
            expiry: parse_field(query, "se", Timestamp::parse_iso)?,
            policy_id: query.non_empty("si"),
            ip_range: parse_field(query, "sip", IpRange::parse)?,
            protocol: parse_field(query, "spr", Protocol::parse)?.unwrap_or(Protocol::HttpsOrHttp),
            table_name: query.non_empty("tn"),
            first_key: parse_first_key(query),
            last_key: parse_last_key(query)?,
            delegated_user: query.non_empty("sduoid"),
            signature: query.get("sig").unwrap_or_default(),
            query,
        })
    }

    /// Whether this SAS signs the fields that override Get Blob's response headers.
    pub fn signs_overrides(&self) -> bool {
        !matches!(self.kind, Kind::Account { .. }) && self.version >= Version::new(2013, 8, 15)
    }
}

/// Whether a query parameter is a part of a SAS, or can be signed by one.
fn is_sas_parameter(name: &str) -> bool {
    let is_common = matches!(name, "sv" | "sig" | "sp" | "st" | "se" | "si" | "sip" | "spr" | "ses" | "ss" | "srt");
    let is_resource = matches!(name, "sr" | "sdd" | "snapshot" | "versionid" | "tn" | "spk" | "srk" | "epk" | "erk");
    let is_delegation_key = matches!(name, "skoid" | "sktid" | "skt" | "ske" | "sks" | "skv" | "skdutid");
    let is_delegation = matches!(name, "saoid" | "suoid" | "scid" | "sduoid" | "srh" | "srq");
    is_common || is_resource || is_delegation_key || is_delegation || RESPONSE_FIELDS.contains(&name)
}

/// Only the first value of a parameter is verified, so a proxy or a log reader must find no other.
fn check_parameters(query: &Query) -> Result<()> {
    if query.iter().filter(|(name, _)| *name == "sig").count() > 1 {
        return Err(build_malformed_field_error("sig"));
    }
    for (name, value) in query.iter().filter(|(name, _)| is_sas_parameter(name)) {
        let has_other_value = query.get(name) != Some(value);
        if has_other_value || SignedText::parse(value).is_none() {
            return Err(build_malformed_field_error(name));
        }
    }
    Ok(())
}

fn parse_kind(query: &Query, version: Version) -> Result<Kind<'_>> {
    let is_account_sas = query.get("ss").is_some() || query.get("srt").is_some();
    let (kind, first_version) = if is_account_sas {
        let services = require_field(query, "ss", |text| LetterSet::parse(text, SERVICE_LETTERS))?;
        let resource_types = require_field(query, "srt", |text| LetterSet::parse(text, RESOURCE_TYPE_LETTERS))?;
        (Kind::Account { services, resource_types }, Version::new(2015, 4, 5))
    } else if query.get("skoid").is_some() {
        (Kind::UserDelegation(DelegationKeyFields::parse(query)?), Version::new(2018, 11, 9))
    } else {
        (Kind::Service, Version::EARLIEST)
    };
    if version < first_version { Err(build_malformed_field_error("sv")) } else { Ok(kind) }
}

/// SDKs omit an empty `spk`, so a lone `srk` is a bound in the partition whose key is empty.
fn parse_first_key(query: &Query) -> Option<KeyBound<'_>> {
    let (partition_key, row_key) = (query.non_empty("spk"), query.non_empty("srk"));
    partition_key.or(row_key).map(|_| KeyBound { partition_key: partition_key.unwrap_or_default(), row_key })
}

/// A lone `erk` is rejected, since ignoring it would grant more than the signer meant.
fn parse_last_key(query: &Query) -> Result<Option<KeyBound<'_>>> {
    let row_key = query.non_empty("erk");
    match query.non_empty("epk") {
        Some(partition_key) => Ok(Some(KeyBound { partition_key, row_key })),
        None if row_key.is_some() => Err(build_malformed_field_error("epk")),
        None => Ok(None),
    }
}

fn parse_field<'a, T>(query: &'a Query, name: &str, parse: impl FnOnce(&'a str) -> Option<T>) -> Result<Option<T>> {
    query.non_empty(name).map(|text| parse(text).ok_or_else(|| build_malformed_field_error(name))).transpose()
}

fn require_field<'a, T>(query: &'a Query, name: &str, parse: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
    parse_field(query, name, parse)?.ok_or_else(|| build_malformed_field_error(name))
}

fn build_malformed_field_error(name: &str) -> Error {
    Error::unauthenticated(("Signature fields not well formed. Check ", name, "."))
}
