//! Authorizing requests: Shared Key, which the Azure crates lack, and Entra ID.

use std::env;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use azure_core::credentials::TokenCredential;
use azure_core::error::ErrorKind;
use azure_core::http::headers::{ERROR_CODE, HeaderName};
use azure_core::http::policies::auth::BearerTokenAuthorizationPolicy;
use azure_core::http::policies::{Policy, PolicyResult};
use azure_core::http::{AsyncRawResponse, ClientOptions, Context, Request, StatusCode};
use azure_identity::{
    AzureCliCredential, ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
    WorkloadIdentityCredentialOptions,
};
use lazulite_wire::shared_key::Signed;
use lazulite_wire::text::Text;
use lazulite_wire::{AccountKey, Query, Service, Timestamp};

const STORAGE_SCOPE: &str = "https://storage.azure.com/.default";
/// Azure rejects a request whose date is 15 minutes off. From this difference on, the date may be why it was rejected.
const SUSPECT_CLOCK_SKEW: Duration = Duration::from_mins(5);

/// Signs each try afresh, since a signature covers the date.
#[derive(Debug)]
pub(crate) struct SharedKey {
    service: Service,
    account: String,
    key: AccountKey,
    /// The service's time, and when it was received. Set once the local wall clock has proved wrong.
    service_time: Mutex<Option<(Timestamp, Instant)>>,
}

#[async_trait]
impl Policy for SharedKey {
    async fn send(&self, context: &Context, request: &mut Request, next: &[Arc<dyn Policy>]) -> PolicyResult {
        let service_time = *self.service_time.lock().unwrap_or_else(PoisonError::into_inner);
        let date = service_time.map_or_else(Timestamp::now, |(time, received)| time + received.elapsed());
        self.sign_request(request, date);
        let response = next[0].send(context, request, &next[1..]).await?;
        let Some(corrected_date) = find_corrected_date(&response, date) else { return Ok(response) };
        *self.service_time.lock().unwrap_or_else(PoisonError::into_inner) = Some((corrected_date, Instant::now()));
        request.body_mut().reset().await?;
        self.sign_request(request, corrected_date);
        next[0].send(context, request, &next[1..]).await
    }
}

/// The service's time, if it rejected a request whose `signed_date` is far from that.
fn find_corrected_date(response: &AsyncRawResponse, signed_date: Timestamp) -> Option<Timestamp> {
    if response.status() != StatusCode::Forbidden {
        return None;
    }
    let date = Timestamp::parse_http(response.headers().get_optional_str(&HeaderName::from_static("date"))?)?;
    let skew = date.max(signed_date).since(date.min(signed_date));
    (skew >= SUSPECT_CLOCK_SKEW).then_some(date)
}

impl SharedKey {
    pub fn new(service: Service, account: String, key: AccountKey) -> Self {
        Self { service, account, key, service_time: Mutex::default() }
    }

    fn sign_request(&self, request: &mut Request, date: Timestamp) {
        request.insert_header("x-ms-date", date.http().to_text());
        // The transport would add the length, but only after it was signed as absent.
        if let Some(length @ 1..) = request.body().len() {
            request.insert_header("content-length", length.to_string());
        }
        let (method, url) = (request.method(), request.url());
        let query = &Query::parse(url.query().unwrap_or_default());
        let signed =
            Signed { service: self.service, account: &self.account, method: method.as_ref(), path: url.path(), query };
        let headers = request.headers().iter().map(|(name, value)| (name.as_str(), value.as_str().as_bytes()));
        let authorization = signed.authorization(&self.key, headers);
        request.insert_header("authorization", authorization);
    }
}

/// Adds an Entra ID token to each request.
///
/// The SDK renews a token by the wall clock, so after a backward step it keeps an expired one. When the service rejects
/// a token, this replaces the SDK's credential, and with it the cache, and sends the request once more.
#[derive(Debug)]
pub(crate) struct BearerToken {
    identity: Identity,
    policy: Mutex<Arc<dyn Policy>>,
}

impl BearerToken {
    pub fn new(identity: Identity) -> azure_core::Result<Self> {
        Ok(Self { identity, policy: Mutex::new(identity.policy()?) })
    }

    /// Requests that were rejected together share one replacement.
    fn replace_policy(&self, rejected: &Arc<dyn Policy>) -> azure_core::Result<Arc<dyn Policy>> {
        let mut policy = self.policy.lock().unwrap_or_else(PoisonError::into_inner);
        if Arc::ptr_eq(&policy, rejected) {
            *policy = self.identity.policy()?;
        }
        Ok(Arc::clone(&policy))
    }
}

#[async_trait]
impl Policy for BearerToken {
    async fn send(&self, context: &Context, request: &mut Request, next: &[Arc<dyn Policy>]) -> PolicyResult {
        let policy = Arc::clone(&self.policy.lock().unwrap_or_else(PoisonError::into_inner));
        let response = policy.send(context, request, next).await?;
        // An expired token gets either 401, or 403 with this code.
        let is_token_rejected = response.status() == StatusCode::Unauthorized
            || response.headers().get_optional_str(&ERROR_CODE) == Some("AuthenticationFailed");
        if !is_token_rejected {
            return Ok(response);
        }
        request.body_mut().reset().await?;
        self.replace_policy(&policy)?.send(context, request, next).await
    }
}

/// Turns Entra ID's 4xx responses into errors that keep the status. The SDK reports a parse error in their place if
/// the description holds a JSON escape, and that could not be told from an outage.
#[derive(Debug)]
struct EntraErrors;

#[async_trait]
impl Policy for EntraErrors {
    async fn send(&self, context: &Context, request: &mut Request, next: &[Arc<dyn Policy>]) -> PolicyResult {
        let response = next[0].send(context, request, &next[1..]).await?;
        let status = response.status();
        if !status.is_client_error() {
            return Ok(response);
        }
        let body: serde_json::Value =
            serde_json::from_slice(&response.into_body().collect().await?).unwrap_or_default();
        let description = body["error_description"].as_str().unwrap_or("no description");
        let kind = ErrorKind::HttpResponse { status, error_code: None, raw_response: None };
        Err(azure_core::Error::with_message(kind, format!("Entra ID answered {status}: {description}")))
    }
}

/// Where Entra ID tokens come from. The user names one: a chain that tried each could act as the wrong identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    /// Whoever ran `az login`.
    AzureCli,
    /// A service principal, from `AZURE_TENANT_ID`, `AZURE_CLIENT_ID` and `AZURE_CLIENT_SECRET`.
    ClientSecret,
    /// The machine's own identity, or the user-assigned one in `AZURE_CLIENT_ID`.
    Managed,
    /// Kubernetes' federated token, from `AZURE_TENANT_ID`, `AZURE_CLIENT_ID` and `AZURE_FEDERATED_TOKEN_FILE`.
    Workload,
}

impl FromStr for Identity {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "azure-cli" => Ok(Self::AzureCli),
            "client-secret" => Ok(Self::ClientSecret),
            "managed-identity" => Ok(Self::Managed),
            "workload-identity" => Ok(Self::Workload),
            _ => Err("expected azure-cli, client-secret, managed-identity or workload-identity"),
        }
    }
}

impl Identity {
    /// A policy that adds a token to each request, and renews it before it expires.
    fn policy(self) -> azure_core::Result<Arc<dyn Policy>> {
        let client_options = ClientOptions { per_call_policies: vec![Arc::new(EntraErrors)], ..Default::default() };
        let credential: Arc<dyn TokenCredential> = match self {
            Self::AzureCli => AzureCliCredential::new(None)?,
            Self::ClientSecret => {
                let (tenant, client) = (variable("AZURE_TENANT_ID")?, variable("AZURE_CLIENT_ID")?);
                let options = ClientSecretCredentialOptions { client_options };
                ClientSecretCredential::new(&tenant, client, variable("AZURE_CLIENT_SECRET")?.into(), Some(options))?
            }
            Self::Managed => ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
                user_assigned_id: variable("AZURE_CLIENT_ID").ok().map(UserAssignedId::ClientId),
                ..Default::default()
            }))?,
            Self::Workload => WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
                credential_options: ClientAssertionCredentialOptions { client_options },
                ..Default::default()
            }))?,
        };
        Ok(Arc::new(BearerTokenAuthorizationPolicy::new(credential, [STORAGE_SCOPE])))
    }
}

fn variable(name: &str) -> azure_core::Result<String> {
    env::var(name).map_err(|_| azure_core::Error::with_message(ErrorKind::Credential, format!("{name} is not set")))
}
