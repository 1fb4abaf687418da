//! User delegation keys. Each is derived, so no node stores it, and changing the account key revokes it.

use super::{SignedText, parse_field, require_field};
use crate::text::Text;
use crate::{AccountKey, Query, Result, Service, Timestamp, Version};

/// The fields that identify a user delegation key.
#[derive(Clone, Copy, Debug)]
pub struct DelegationKeyFields<'a> {
    /// `skoid`
    pub object_id: SignedText<'a>,
    /// `sktid`
    pub tenant_id: SignedText<'a>,
    /// `skt`
    pub start: Timestamp,
    /// `ske`
    pub expiry: Timestamp,
    /// `sks`
    pub service: Service,
    /// `skv`
    pub version: Version,
    /// `skdutid`
    pub delegated_tenant_id: Option<SignedText<'a>>,
}

impl<'a> DelegationKeyFields<'a> {
    pub(super) fn parse(query: &'a Query) -> Result<Self> {
        let parse_service = |text| Service::ALL.into_iter().find(|service| service.letter() == text);
        Ok(Self {
            object_id: require_field(query, "skoid", SignedText::parse)?,
            tenant_id: require_field(query, "sktid", SignedText::parse)?,
            start: require_field(query, "skt", Timestamp::parse_iso)?,
            expiry: require_field(query, "ske", Timestamp::parse_iso)?,
            service: require_field(query, "sks", parse_service)?,
            version: require_field(query, "skv", Version::parse)?,
            delegated_tenant_id: parse_field(query, "skdutid", SignedText::parse)?,
        })
    }

    /// Derives the key from the parsed values, since clients may format its times differently in a SAS.
    pub fn derive_key(&self, account_key: &AccountKey, account: &str) -> AccountKey {
        let mut purpose = String::with_capacity(256);
        ("\0user delegation key\n", account).push_to(&mut purpose);
        ("\n", self.object_id.as_str(), "\n", self.tenant_id.as_str()).push_to(&mut purpose);
        ("\n", self.start.iso_trimmed(), "\n", self.expiry.iso_trimmed()).push_to(&mut purpose);
        ("\n", self.service.letter(), "\n", self.version).push_to(&mut purpose);
        ("\n", self.delegated_tenant_id.unwrap_or_default().as_str()).push_to(&mut purpose);
        account_key.derive(purpose.as_bytes())
    }
}
