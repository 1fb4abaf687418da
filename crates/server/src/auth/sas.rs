//! Shared access signatures of all three kinds: what one proves, and what it then allows.

use lazulite_wire::ErrorCode::{
    AuthorizationFailure, AuthorizationPermissionMismatch, AuthorizationProtocolMismatch,
    AuthorizationResourceTypeMismatch, AuthorizationServiceMismatch, AuthorizationSourceIPMismatch,
};
use lazulite_wire::filter::{Span, entity_key};
use lazulite_wire::sas::{KeyBound, Kind, LetterSet, Protocol, Sas};
use lazulite_wire::text::Text;
use lazulite_wire::{AccountKey, Error, HOUR, Level, Operation, Service, Timestamp, Version, order};

use super::bearer::Principal;
use super::{Grant, Role, delegation, reads_tags};
use crate::blob::NameResolution;
use crate::error::{self, Result, ensure};
use crate::request::Request;

pub struct SasGrant {
    pub(super) permissions: LetterSet,
    /// `sv`, which decides what a permission allows.
    version: Version,
    reach: Reach,
    /// That of the principal who delegated. A SAS made with an account key has no such bound.
    role: Role,
    pub(super) entity_keys: Option<Span>,
    pub(super) signs_overrides: bool,
}

enum Reach {
    Account {
        resource_types: LetterSet,
    },
    /// The container, queue or table that holds what was signed.
    Within(String),
}

/// The times and permissions, each from the SAS or from its stored policy.
struct Terms {
    start: Option<Timestamp>,
    expiry: Option<Timestamp>,
    permissions: Option<LetterSet>,
}

/// `caller` is the principal of a bearer token that came with the SAS.
pub async fn verify(request: &Request, caller: Option<&Principal>) -> Result<Grant> {
    let sas = Sas::parse(&request.query)?;
    let service = request.service();
    check_signature(request, &sas)?;

    let within =
        if service == Service::Table { sas.table_name.unwrap_or_default() } else { &request.resource.container };
    let terms = resolve_terms(request, &sas, within).await?;
    check_times(terms.start, terms.expiry)?;
    check_unversioned_lifetime(&sas)?;
    ensure(sas.protocol != Protocol::Https || request.connection.secure, AuthorizationProtocolMismatch)?;
    ensure(sas.ip_range.is_none_or(|range| range.contains(request.connection.peer)), AuthorizationSourceIPMismatch)?;
    let reach = match sas.kind {
        Kind::Account { services, resource_types } => {
            ensure(services.contains_any(service.letter()), AuthorizationServiceMismatch)?;
            Reach::Account { resource_types }
        }
        Kind::Service | Kind::UserDelegation(_) => Reach::Within(within.to_owned()),
    };
    let role = match &sas.kind {
        Kind::UserDelegation(key) => delegation::check(request, key, sas.delegated_user, caller)?,
        Kind::Account { .. } | Kind::Service => Role::Writer,
    };
    let has_key_range = service == Service::Table && matches!(reach, Reach::Within(_));
    let grant = SasGrant {
        permissions: terms.permissions.ok_or_else(|| refuse("Signed permissions must be specified."))?,
        version: sas.version,
        reach,
        role,
        entity_keys: has_key_range.then(|| entity_keys(&sas)),
        signs_overrides: sas.signs_overrides(),
    };
    Ok(Grant::Sas(grant.into()))
}

fn check_signature(request: &Request, sas: &Sas) -> Result<()> {
    let account = request.account();
    let text = sas.string_to_sign(request.service(), &account.name, &request.resource, &request.head.headers)?;
    let is_signed_by = |account_key: &AccountKey| match &sas.kind {
        Kind::UserDelegation(key) => key.derive_key(account_key, &account.name).verify(text.as_bytes(), sas.signature),
        Kind::Account { .. } | Kind::Service => account_key.verify(text.as_bytes(), sas.signature),
    };
    if account.keys.iter().any(is_signed_by) {
        return Ok(());
    }
    if request.name_resolution != NameResolution::Canonical {
        // The string to sign would show whether a blob is stored under the name as it was sent.
        return Err(refuse("Signature did not match. A SAS must sign the normalized blob name."));
    }
    Err(refuse(("Signature did not match. String to sign used was ", text)))
}

pub(super) fn refuse(why: impl Text) -> error::Error {
    Error::unauthenticated(why).into()
}

async fn resolve_terms(request: &Request, sas: &Sas<'_>, within: &str) -> Result<Terms> {
    let Some(id) = sas.policy_id else {
        return Ok(Terms { start: sas.start, expiry: sas.expiry, permissions: sas.permissions });
    };
    let policies = match request.parent_named(within).entry().await {
        Ok((entry, _)) if matches!(sas.kind, Kind::Service) => entry.policies,
        Ok(_) | Err(error::Error::Refused(_)) => Vec::new(),
        Err(fault) => return Err(fault),
    };
    let stored = policies.into_iter().find(|policy| policy.id == id);
    let stored = stored.ok_or_else(|| refuse("SAS identifier cannot be found for specified signed identifier."))?;
    fn either<T>(own: Option<T>, stored: Option<T>) -> Result<Option<T>> {
        if own.is_some() && stored.is_some() {
            return Err(refuse(
                "Access policy fields can be associated with signature or SAS identifier but not both.",
            ));
        }
        Ok(own.or(stored))
    }
    Ok(Terms {
        start: either(sas.start, stored.start)?,
        expiry: either(sas.expiry, stored.expiry)?,
        permissions: either(sas.permissions, stored.permissions.as_deref().map(LetterSet::from_letters))?,
    })
}

pub(super) fn check_times(start: Option<Timestamp>, expiry: Option<Timestamp>) -> Result<()> {
    let expiry =
        expiry.ok_or_else(|| refuse("Signed expiry time must be specified in signature or SAS identifier."))?;
    let (now, start) = (Timestamp::now(), start.unwrap_or_default());
    if (start..=expiry).contains(&now) {
        return Ok(());
    }
    let frame = ("Start [", start.http(), "] - Expiry [", expiry.http(), "] - Current [", now.http());
    Err(refuse(("Signature not valid in the specified time frame: ", frame, "]")))
}

/// Before version 2012-02-12, a SAS that names no stored policy lasts at most an hour.
fn check_unversioned_lifetime(sas: &Sas) -> Result<()> {
    if sas.version >= Version::new(2012, 2, 12) || sas.policy_id.is_some() {
        return Ok(());
    }
    let start = sas.start.unwrap_or_else(Timestamp::now);
    if sas.expiry.is_some_and(|expiry| expiry > start + HOUR) {
        return Err(refuse("A SAS without sv or si cannot last more than 1 hour."));
    }
    Ok(())
}

fn entity_keys(sas: &Sas) -> Span {
    let mut span = Span::all();
    if let Some(KeyBound { partition_key, row_key }) = sas.first_key {
        entity_key(&mut span.start, partition_key, row_key.unwrap_or_default());
    }
    if let Some(KeyBound { partition_key, row_key }) = sas.last_key {
        span.end.clear();
        match row_key {
            Some(row_key) => entity_key(&mut span.end, partition_key, row_key),
            None => order::push_name(&mut span.end, partition_key),
        }
        span.end.push(order::AFTER_ALL);
    }
    span
}

impl SasGrant {
    pub(super) fn is_account_sas(&self) -> bool {
        matches!(self.reach, Reach::Account { .. })
    }

    pub(super) fn permit(&self, request: &Request) -> Result<()> {
        let definition = request.operation.definition();
        ensure(!definition.permissions.is_empty(), AuthorizationFailure)?;
        match &self.reach {
            Reach::Account { resource_types } => {
                ensure(resource_types.contains_any(definition.resource_types), AuthorizationResourceTypeMismatch)?;
            }
            Reach::Within(name) => {
                let inside =
                    request.resource.level == Level::Batch || name.eq_ignore_ascii_case(&request.resource.container);
                ensure(definition.service_sas && inside, AuthorizationFailure)?;
            }
        }
        ensure(self.has_letters_for(request), AuthorizationPermissionMismatch)?;
        self.role.permit(request.operation)
    }

    /// The table's letters, and the cases in which a parameter changes them.
    fn has_letters_for(&self, request: &Request) -> bool {
        let has = |letter| self.permissions.contains(letter);
        let allowed = match request.operation {
            Operation::DeleteBlob if request.query.get("deletetype").is_some() => has('y'),
            Operation::DeleteBlob if request.query.non_empty("versionid").is_some() => has('x'),
            Operation::LeaseBlob | Operation::LeaseContainer
                if request.header("x-ms-lease-action") == Some("break") =>
            {
                has('w') || (has('d') && self.version >= Version::new(2017, 7, 29))
            }
            Operation::PutBlock | Operation::PutBlockFromUrl | Operation::PutBlockList
                if self.version < Version::new(2026, 4, 6) =>
            {
                has('w')
            }
            operation => operation.definition().is_permitted_by(self.permissions),
        };
        let copies_tags =
            request.header("x-ms-copy-source-tag-option").is_some_and(|option| option.eq_ignore_ascii_case("copy"));
        let touches_tags =
            copies_tags || reads_tags(request) || request.header("x-ms-tags").is_some_and(|tags| !tags.is_empty());
        allowed && (has('t') || !touches_tags)
    }
}
