//! Who may do what, for all three services.
//!
//! [`authenticate`] turns a request's credential into a [`Grant`], and [`permit`] holds that against the operation's row
//! in the table. They are apart because the parts of a transaction are permitted under the grant of the whole.
//!
//! Credentials are checked by this node's clock: they are made by clients' clocks, and order nothing in the store.

mod bearer;
mod delegation;
mod jwks;
mod sas;
mod shared_key;

use std::sync::Arc;

use http::Method;
use lazulite_wire::ErrorCode::{
    AuthorizationFailure, AuthorizationPermissionMismatch, InsufficientAccountPermissions, InvalidAuthenticationInfo,
    NoAuthenticationInformation, ResourceNotFound,
};
use lazulite_wire::filter::Span;
use lazulite_wire::operation::Effect;
use lazulite_wire::shared_key::Scheme;
use lazulite_wire::{Operation, Service, Version, names};

use self::bearer::Principal;
pub use self::bearer::Tokens;
pub use self::delegation::get_user_delegation_key;
use self::sas::SasGrant;
use crate::error::{Error, Result, ensure};
use crate::request::Request;

#[derive(Clone)]
pub enum Grant {
    Anonymous,
    /// Signed with an account key.
    Owner,
    Bearer(Arc<Principal>),
    Sas(Arc<SasGrant>),
}

/// What a principal may do in an account.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    None,
    Reader,
    Writer,
}

impl Role {
    fn permit(self, operation: Operation) -> Result<()> {
        // Each part of a transaction is permitted by itself, and one may be a query.
        let reads = operation.definition().effect == Effect::Read || operation == Operation::EntityGroupTransaction;
        ensure(self >= if reads { Self::Reader } else { Self::Writer }, AuthorizationPermissionMismatch)
    }
}

impl Grant {
    /// Whether a blob that exists may be replaced. A SAS can allow creating one without that.
    pub fn may_overwrite(&self) -> bool {
        !matches!(self, Self::Sas(sas) if !sas.permissions.contains('w'))
    }

    /// Whether it holds for every container of the account, and not only for what one SAS signed.
    pub fn spans_account(&self) -> bool {
        !matches!(self, Self::Sas(sas) if !sas.is_account_sas())
    }

    /// The entity keys that may be touched, if that is not all of them.
    pub fn entity_keys(&self) -> Option<&Span> {
        if let Self::Sas(sas) = self { sas.entity_keys.as_ref() } else { None }
    }

    /// Whether the query's `rscc` and its like are signed, and so may set the response's headers.
    pub fn signs_overrides(&self) -> bool {
        matches!(self, Self::Sas(sas) if sas.signs_overrides)
    }
}

pub async fn authenticate(request: &Request) -> Result<Grant> {
    if request.head.method == Method::OPTIONS {
        return Ok(Grant::Anonymous);
    }
    let header = request.header("authorization").filter(|header| !header.is_empty());
    let has_sas = request.query.get("sig").is_some();
    match header.map(|header| header.split_once(' ').unwrap_or((header, ""))) {
        Some(("SharedKey", credential)) => shared_key::verify(request, Scheme::SharedKey, credential),
        Some(("SharedKeyLite", credential)) => shared_key::verify(request, Scheme::SharedKeyLite, credential),
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            let principal = Box::pin(request.server.tokens.verify(request, token)).await?;
            if has_sas {
                Box::pin(sas::verify(request, Some(&principal))).await
            } else {
                Ok(Grant::Bearer(principal.into()))
            }
        }
        Some(_) => Err(InvalidAuthenticationInfo.into()),
        None if has_sas => Box::pin(sas::verify(request, None)).await,
        None => Ok(Grant::Anonymous),
    }
}

pub async fn permit(request: &Request) -> Result<()> {
    let (operation, definition) = (request.operation, request.operation.definition());
    match &request.grant {
        Grant::Anonymous if request.head.method == Method::OPTIONS => {}
        Grant::Anonymous => Box::pin(permit_anonymous(request)).await?,
        Grant::Owner => {}
        Grant::Sas(sas) => sas.permit(request)?,
        Grant::Bearer(principal) => {
            ensure(!definition.owner_only || request.version >= Version::new(2024, 11, 4), AuthorizationFailure)?;
            ensure(!definition.owner_only || principal.role == Role::Writer, AuthorizationPermissionMismatch)?;
            principal.role.permit(operation)?;
        }
    }
    let changes = definition.effect != Effect::Read;
    let is_query_batch = operation == Operation::EntityGroupTransaction;
    ensure(!(changes && request.target.secondary) || is_query_batch, InsufficientAccountPermissions)?;
    // Only the server writes logs and metrics. Users may read them, and delete them one by one.
    let is_analytics =
        request.resource.container == names::LOGS_CONTAINER || names::is_metrics_table(&request.resource.container);
    let deletes_some =
        matches!(operation, Operation::DeleteBlob | Operation::ContainerBlobBatch | Operation::DeleteEntity);
    ensure(!changes || !is_analytics || deletes_some, AuthorizationFailure)
}

async fn permit_anonymous(request: &Request) -> Result<()> {
    let Some(needed) = request.operation.definition().public.filter(|_| !asks_for_private_data(request)) else {
        return Err(no_credential(request));
    };
    let public_access = match request.known_public_access {
        Some(public_access) => public_access,
        None => match request.parent().entry().await {
            Ok((entry, _)) => entry.public_access,
            // A private container and a missing one get the same answer.
            Err(Error::Refused(_)) => None,
            Err(fault) => return Err(fault),
        },
    };
    if public_access >= Some(needed) { Ok(()) } else { Err(no_credential(request)) }
}

/// A public container does not show its tags or its uncommitted blocks.
fn asks_for_private_data(request: &Request) -> bool {
    reads_tags(request)
        || request.query.get("blocklisttype").is_some_and(|kind| !kind.eq_ignore_ascii_case("committed"))
}

/// Whether a request would learn of tags, other than through the operations that are for that.
fn reads_tags(request: &Request) -> bool {
    let lists_tags = |(name, value): (&str, &str)| name == "include" && value.to_ascii_lowercase().contains("tags");
    request.header("x-ms-if-tags").is_some() || request.query.iter().any(lists_tags)
}

fn no_credential(request: &Request) -> Error {
    if takes_challenges(request) {
        request.server.tokens.challenge(NoAuthenticationInformation.into()).into()
    } else {
        ResourceNotFound.into()
    }
}

/// Whether the client's version is one that Azure answers with 401 and a bearer challenge.
fn takes_challenges(request: &Request) -> bool {
    let since =
        if request.service() == Service::Table { Version::new(2020, 12, 6) } else { Version::new(2019, 12, 12) };
    request.header("x-ms-version").is_some() && request.version >= since
}
