//! Requests signed with an account key.

use std::time::Duration;

use lazulite_wire::ErrorCode::InvalidAuthenticationInfo;
use lazulite_wire::shared_key::{Scheme, Signed, is_unambiguous};
use lazulite_wire::{Error, Service, Timestamp, limits};

use super::Grant;
use crate::error::Result;
use crate::request::Request;

/// `credential` is `account:signature`.
pub fn verify(request: &Request, scheme: Scheme, credential: &str) -> Result<Grant> {
    let (name, signature) = credential.trim().split_once(':').ok_or(InvalidAuthenticationInfo)?;
    let (account, head) = (request.account(), &request.head);
    if name != account.name {
        return Err(Error::unauthenticated("The Authorization header names another account than the URL.").into());
    }
    check_date(request)?;
    let signs_query = scheme == Scheme::SharedKey && request.service() != Service::Table;
    if signs_query && !is_unambiguous(&request.query) {
        let why = "The query cannot be signed: a parameter is repeated, or holds a separator of the string to sign.";
        return Err(Error::unauthenticated(why).into());
    }
    let to_sign = |path: &str| {
        let signed = Signed {
            service: request.service(),
            account: name,
            method: head.method.as_str(),
            path,
            query: &request.query,
        };
        signed.string_to_sign(scheme, head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())))
    };
    let is_signed = |text: &[u8]| account.keys.iter().any(|key| key.verify(text, signature));
    let text = to_sign(head.uri.path());
    // Some SDKs sign for the primary, and turn to the secondary afterwards.
    if is_signed(&text) || request.primary_path().as_deref().is_some_and(|path| is_signed(&to_sign(path))) {
        return Ok(Grant::Owner);
    }
    // The string is shown as Azure does, since it is how a hand-written signer gets fixed. Its secrets are not.
    let secret = |line: &&str| ["key", "authorization", "sig"].iter().any(|word| line.contains(word));
    let text = String::from_utf8_lossy(&text);
    let shown: Vec<_> =
        text.split('\n').map(|line| Some(line).filter(|line| !secret(line)).unwrap_or("(hidden)")).collect();
    let why = "The MAC signature in the request is not the same as any computed signature. Server used this string to sign: '";
    Err(Error::unauthenticated((why, shown.join("\n"), "'.")).into())
}

fn check_date(request: &Request) -> Result<()> {
    let (now, skew) = (Timestamp::now(), Duration::from_secs(limits::CLOCK_SKEW_SECONDS.into()));
    let why = match request.header("x-ms-date").or_else(|| request.header("date")).map(Timestamp::parse_http) {
        Some(Some(date)) if (now - skew..=now + skew).contains(&date) => return Ok(()),
        Some(Some(_)) => "The request's date is more than 15 minutes from the server's.",
        Some(None) => "The Date header in the request is incorrect.",
        None => "Request date header not specified.",
    };
    Err(Error::unauthenticated(why).into())
}
