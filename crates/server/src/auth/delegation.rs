//! User delegation keys, with which a principal signs a SAS that allows no more than its own role.

use std::time::Duration;

use lazulite_wire::sas::{DelegationKeyFields, SignedText};
use lazulite_wire::xml::Element;
use lazulite_wire::{Timestamp, limits};

use super::bearer::Principal;
use super::sas::{check_times, refuse};
use super::{Grant, Role};
use crate::body::{Body, SETTINGS_BYTES};
use crate::error::Result;
use crate::request::Request;
use crate::response::Response;

pub async fn get_user_delegation_key(request: &Request, body: &mut Body) -> Result<Response> {
    let Grant::Bearer(principal) = &request.grant else {
        return Err(refuse("Only authentication scheme Bearer is supported."));
    };
    let body = body.read(SETTINGS_BYTES).await?;
    let info = Element::parse(&body, "KeyInfo")?;
    let (now, longest) = (Timestamp::now(), Duration::from_secs(limits::DELEGATION_KEY_SECONDS.into()));
    let time = |name, earliest: Timestamp| {
        let within = |text: &str| Timestamp::parse_iso(text).filter(|time| (earliest..=now + longest).contains(time));
        info.required(name)?.parse_with(within).map(Timestamp::whole_seconds)
    };
    let start = time("Start", now - longest)?;
    let expiry = time("Expiry", start)?;

    let parse_claim =
        |claim| SignedText::parse(claim).ok_or_else(|| refuse("The token's oid or tid holds a control character."));
    let delegated_tenant_id = match info.child("DelegatedUserTid").filter(|element| !element.text.trim().is_empty()) {
        Some(element) => Some(SignedText::parse(element.text.trim()).ok_or_else(|| element.invalid())?),
        None => None,
    };
    let fields = DelegationKeyFields {
        object_id: parse_claim(&principal.id)?,
        tenant_id: parse_claim(&principal.tenant)?,
        start,
        expiry,
        service: request.service(),
        version: request.version,
        delegated_tenant_id,
    };
    let key = fields.derive_key(&request.account().keys[0], &request.account().name);
    Ok(Response::ok().xml("UserDelegationKey", |xml| {
        xml.leaf("SignedOid", fields.object_id.as_str());
        xml.leaf("SignedTid", fields.tenant_id.as_str());
        xml.leaf("SignedStart", fields.start.iso_trimmed());
        xml.leaf("SignedExpiry", fields.expiry.iso_trimmed());
        xml.leaf("SignedService", fields.service.letter());
        xml.leaf("SignedVersion", fields.version);
        xml.optional("SignedDelegatedUserTid", fields.delegated_tenant_id.map(SignedText::as_str));
        xml.leaf("Value", key.reveal());
    }))
}

/// Checks the `key` of a SAS whose signature is valid. Returns the role that its principal has now.
///
/// A SAS that names a `delegated_user` is valid only if that user is the `caller`.
pub(super) fn check(
    request: &Request,
    key: &DelegationKeyFields,
    delegated_user: Option<&str>,
    caller: Option<&Principal>,
) -> Result<Role> {
    check_times(Some(key.start), Some(key.expiry))?;
    if key.service != request.service() {
        return Err(refuse("The user delegation key is for another service."));
    }
    if let Some(user) = delegated_user {
        let tenant = key.delegated_tenant_id.unwrap_or(key.tenant_id).as_str();
        if !caller.is_some_and(|caller| caller.id == user && caller.tenant == tenant) {
            return Err(refuse("This SAS needs a bearer token of the user that it names."));
        }
    }
    Ok(request.server.tokens.role(request.account(), key.object_id.as_str()))
}
