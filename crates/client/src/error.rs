//! Why a call failed, in words that are safe to log.

use std::fmt;

use azure_core::error::ErrorKind;

use crate::{BlobAccess, BlobName, Redactor};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Displays as `cannot ACTION: CAUSE`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct Error {
    action: String,
    cause: Cause,
    blob: Option<(BlobName, BlobAccess)>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Cause {
    /// The response's body is left out, since Azure quotes signatures in it.
    #[error("{status} {code}{}", advice(*.status))]
    Refused { status: u16, code: String },
    #[error("{0}")]
    Network(String),
    #[error("no token: {0}")]
    TokenUnavailable(String),
    #[error("the credential was rejected: {0}")]
    CredentialRejected(String),
    #[error("{0}")]
    UnreadableEntity(String),
    #[error("{0}")]
    Invalid(String),
}

fn advice(status: u16) -> &'static str {
    match status {
        401 | 403 => "; check the key, SAS or role, and this machine's clock",
        _ => "",
    }
}

impl Error {
    pub(crate) fn invalid(action: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { action: action.to_string(), cause: Cause::Invalid(cause.to_string()), blob: None }
    }

    /// For an entity that was received, but whose properties are not those that its reader expects.
    pub fn unreadable_entity(action: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { action: action.to_string(), cause: Cause::UnreadableEntity(cause.to_string()), blob: None }
    }

    pub(crate) fn with_blob(self, name: &BlobName, access: BlobAccess) -> Self {
        Self { blob: Some((name.clone(), access)), ..self }
    }

    /// The blob that could not be read or written.
    pub fn blob(&self) -> Option<(&BlobName, BlobAccess)> {
        self.blob.as_ref().map(|(name, access)| (name, *access))
    }

    pub fn is_unreadable_entity(&self) -> bool {
        matches!(self.cause, Cause::UnreadableEntity(_))
    }

    pub(crate) fn refused(action: impl fmt::Display, status: u16, code: &str) -> Self {
        Self {
            action: action.to_string(),
            cause: Cause::Refused { status, code: code.escape_debug().to_string() },
            blob: None,
        }
    }

    pub(crate) fn from_sdk(action: impl fmt::Display, error: &azure_core::Error) -> Self {
        let cause = match error.kind() {
            ErrorKind::HttpResponse { status, error_code, .. } => {
                // With no code header, the SDK repeats the status in its place.
                let code = error_code.as_deref().filter(|code| code.starts_with(char::is_alphabetic));
                return Self::refused(action, (*status).into(), code.unwrap_or(status.canonical_reason().as_ref()));
            }
            ErrorKind::Connection | ErrorKind::Io => Cause::Network(root_cause(error)),
            ErrorKind::Credential => classify_token_error(error),
            ErrorKind::DataConversion => Cause::Invalid("the response is not one that Azure Storage gives".into()),
            ErrorKind::Other => Cause::Invalid(root_cause(error)),
        };
        Self { action: action.to_string(), cause, blob: None }
    }

    /// The HTTP status, if the service answered.
    pub fn status(&self) -> Option<u16> {
        match self.cause {
            Cause::Refused { status, .. } => Some(status),
            _ => None,
        }
    }

    /// Azure's error code, if the service answered.
    pub fn code(&self) -> Option<&str> {
        match &self.cause {
            Cause::Refused { code, .. } => Some(code),
            _ => None,
        }
    }

    /// Whether the service or the way to it is at fault, so that the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        match &self.cause {
            Cause::Refused { status: 409, code } => code.ends_with("BeingDeleted"),
            Cause::Refused { status, .. } => matches!(status, 408 | 429 | 500 | 502..=504),
            Cause::Network(_) | Cause::TokenUnavailable(_) => true,
            Cause::CredentialRejected(_) | Cause::UnreadableEntity(_) | Cause::Invalid(_) => false,
        }
    }

    /// Whether the credential could not be had, or was not accepted.
    pub fn is_unauthorized(&self) -> bool {
        matches!(
            self.cause,
            Cause::TokenUnavailable(_) | Cause::CredentialRejected(_) | Cause::Refused { status: 401 | 403, .. }
        )
    }

    /// Whether this service would refuse the credential whatever it was asked.
    pub fn bars_the_service(&self) -> bool {
        const CODES: [&str; 4] = [
            "AccountIsDisabled",
            "AuthorizationProtocolMismatch",
            "AuthorizationServiceMismatch",
            "AuthorizationSourceIPMismatch",
        ];
        matches!(self.cause, Cause::CredentialRejected(_))
            || self.status() == Some(401)
            || self.code().is_some_and(|code| CODES.contains(&code))
    }

    pub fn is_not_found(&self) -> bool {
        self.status() == Some(404)
    }

    /// Whether the resource's state prevented the request. Another writer is one cause; a lease or a policy is another.
    pub fn is_conflict(&self) -> bool {
        // Committing a blob discards the blocks that others have staged for it.
        matches!(self.status(), Some(409 | 412)) && !self.is_transient() || self.code() == Some("InvalidBlockList")
    }
}

/// Tells a credential that will never get a token from an identity provider that is unavailable.
fn classify_token_error(error: &azure_core::Error) -> Cause {
    /// `az` exits with 1 whatever the cause, so only its message tells an outage from an expired login.
    const CLI_OUTAGE_MESSAGES: [&str; 5] =
        ["connection", "timed out", "temporarily", "too many requests", "service unavailable"];
    let mut parts: Vec<String> = Vec::new();
    for message in messages(error) {
        if !parts.iter().any(|part| part.contains(message.trim())) {
            parts.push(message);
        }
    }
    let message = Redactor::from_environment().redact(&parts.join(": ")).replace(char::is_control, " ");
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |&error| error.source());
    let mut kinds = chain.filter_map(|error| Some(error.downcast_ref::<azure_core::Error>()?.kind()));
    let is_permanent = match kinds.find(|kind| !matches!(kind, ErrorKind::Credential | ErrorKind::Other)) {
        // A managed identity's endpoint answers 404 and 410 while it is being updated.
        Some(ErrorKind::HttpResponse { status, .. }) => {
            status.is_client_error() && !matches!(u16::from(*status), 404 | 408 | 410 | 429)
        }
        Some(_) => false,
        None => !CLI_OUTAGE_MESSAGES.iter().any(|outage| message.to_ascii_lowercase().contains(outage)),
    };
    if is_permanent { Cause::CredentialRejected(message) } else { Cause::TokenUnavailable(message) }
}

/// The error and its causes, outermost first. reqwest's own text is passed over: it quotes the URL, and with it any SAS.
fn messages(error: &azure_core::Error) -> impl Iterator<Item = String> {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |&error| error.source());
    let is_about_retries = |message: &String| message.ends_with("be retried");
    chain
        .filter(|error| !error.is::<reqwest::Error>())
        .map(ToString::to_string)
        .filter(move |text| !is_about_retries(text))
}

fn root_cause(error: &azure_core::Error) -> String {
    messages(error).last().unwrap_or_default()
}

/// Names the action that an SDK call stands for.
pub(crate) trait Action<T> {
    fn action(self, action: impl FnOnce() -> String) -> Result<T>;
}

impl<T> Action<T> for azure_core::Result<T> {
    fn action(self, action: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|error| Error::from_sdk(action(), &error))
    }
}

/// Turns "not found" into `None`.
pub(crate) fn found<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|error| if error.is_not_found() { Ok(None) } else { Err(error) })
}

/// Turns "it exists already" into success.
pub(crate) fn exists<T>(created: Result<T>) -> Result<()> {
    match created {
        Err(error) if !error.code().is_some_and(|code| code.ends_with("AlreadyExists")) => Err(error),
        _ => Ok(()),
    }
}

/// Runs `write`. If its container, queue or table is missing, runs `create` and then `write` again.
///
/// Creating only on demand lets a credential that may not create anything use what exists.
pub(crate) async fn creating<T, F: Future<Output = Result<T>>>(
    create: impl Future<Output = Result<()>>,
    write: impl Fn() -> F,
) -> Result<T> {
    match write().await {
        Err(error) if error.is_not_found() => {
            create.await?;
            write().await
        }
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn token_error_is_transient_only_if_provider_is_unavailable() {
        let build_kind =
            |status: u16| ErrorKind::HttpResponse { status: status.into(), error_code: None, raw_response: None };
        for (kind, message, expected) in [
            (build_kind(400), "AADSTS700016: application not found", false),
            (build_kind(401), "AADSTS7000222: the client secret is expired", false),
            (build_kind(410), "updating", true),
            (build_kind(429), "throttled", true),
            (build_kind(503), "unavailable", true),
            (ErrorKind::Connection, "refused", true),
            (ErrorKind::Credential, "Please run 'az login' to setup account.", false),
            (ErrorKind::Credential, "HTTPSConnectionPool: Max retries exceeded", true),
        ] {
            let source = azure_core::Error::with_message(kind, message);
            let error =
                Error::from_sdk("read", &azure_core::Error::with_error(ErrorKind::Credential, source, "failed"));
            assert_eq!(error.is_transient(), expected, "{error}");
            assert_eq!(error.bars_the_service(), !expected, "{error}");
        }
    }

    #[test]
    fn exists_other_conflict_is_an_error() {
        assert!(exists::<()>(Err(Error::refused("create", 409, "ContainerAlreadyExists"))).is_ok());
        assert!(exists::<()>(Err(Error::refused("create", 409, "ContainerDisabled"))).is_err());
    }
}
