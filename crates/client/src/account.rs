//! An account: its endpoints, its credential, and the connection pool that all three services share.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use azure_core::http::policies::Policy;
use azure_core::http::{ClientOptions, Pipeline, RetryOptions, Transport, Url};
use azure_storage_blob::{BlobServiceClient, BlobServiceClientOptions};
use azure_storage_queue::{QueueServiceClient, QueueServiceClientOptions};
use lazulite_wire::{Service, names};
use reqwest::header::HeaderMap;

use crate::auth::{BearerToken, SharedKey};
use crate::backoff::Retries;
use crate::connection_string::{ConnectionString, Secret};
use crate::error::{Action, exists};
use crate::traffic::Meter;
use crate::{Blob, BlobName, Error, Identity, Queue, Redactor, Result, Table, Traffic};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a connection may be silent.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// A connection to a storage account. Clones share it.
#[derive(Clone)]
pub struct Account(Arc<Services>);

/// A service is absent if the connection string leaves out its endpoint.
struct Services {
    blob: Option<BlobServiceClient>,
    queue: Option<QueueServiceClient>,
    /// For each service, for the calls that no SDK makes.
    pipelines: [Option<(Url, Pipeline)>; 3],
    meter: Meter,
    redactor: Redactor,
}

impl Account {
    /// Sends nothing yet. With an `identity`, the connection string must hold no key and no SAS.
    pub fn connect(connection_string: &str, identity: Option<Identity>) -> Result<Self> {
        Self::new(connection_string, identity, Trust::System, HeaderMap::new())
    }

    /// For a server in this very process. Its certificate is not checked, since no one else can be on its ports.
    /// Every request carries `headers`.
    pub fn connect_in_process(connection_string: &str, headers: HeaderMap) -> Result<Self> {
        Self::new(connection_string, None, Trust::OwnServer, headers)
    }

    fn new(connection_string: &str, identity: Option<Identity>, trust: Trust, headers: HeaderMap) -> Result<Self> {
        let invalid = |cause: &str| Error::invalid("use the connection string", cause);
        let ConnectionString { endpoints, secret } =
            ConnectionString::parse(connection_string).map_err(|cause| invalid(&cause))?;
        let urls: Vec<_> = endpoints.iter().flatten().collect();
        match (identity, &secret) {
            (None, None) => return Err(invalid("it holds no AccountKey or SAS, and no credential is named")),
            (Some(_), Some(_)) => return Err(invalid("it holds a key or a SAS, and a credential is named too")),
            (Some(_), None) if urls.iter().any(|url| url.scheme() != "https") => {
                return Err(invalid("tokens are sent only to https endpoints"));
            }
            _ => {}
        }
        let (transport, meter) = (transport(&urls, trust, headers)?, Meter::default());
        let bearer = identity.map(BearerToken::new).transpose().action(|| "use the credential".into())?;
        let bearer = bearer.map(|policy| Arc::new(policy) as Arc<dyn Policy>);
        let mut redactor = Redactor::from_environment();
        redactor.add_secrets_in(connection_string.as_bytes());
        if let Some(Secret::Key { key, .. }) = &secret {
            redactor.add_secret(key.reveal().as_bytes());
        }
        let options = |service| {
            let signer = match &secret {
                Some(Secret::Key { account, key }) => {
                    Some(Arc::new(SharedKey::new(service, account.clone(), key.clone())) as Arc<dyn Policy>)
                }
                _ => bearer.clone(),
            };
            ClientOptions {
                per_try_policies: signer.into_iter().chain([Arc::new(meter.clone()) as _]).collect(),
                retry: RetryOptions::custom(Arc::new(Retries::default())),
                transport: Some(transport.clone()),
                ..Default::default()
            }
        };
        Services::new(endpoints, options, meter.clone(), redactor).map(Arc::new).map(Self).action(|| "connect".into())
    }

    pub fn blob(&self, name: &BlobName) -> Result<Blob> {
        Ok(Blob::new(self.clone(), self.blob_service()?.blob_client(name.container(), name.blob()), name.clone()))
    }

    /// Succeeds too if the container exists.
    pub async fn create_container(&self, name: &str) -> Result<()> {
        check_name(Service::Blob, name)?;
        let created = self.blob_service()?.blob_container_client(name).create(None).await;
        exists(created.action(|| format!("create container {name}")))
    }

    pub fn queue(&self, name: &str) -> Result<Queue> {
        check_name(Service::Queue, name)?;
        let client = self.queue_service()?.queue_client(name).action(|| format!("use queue {name}"))?;
        Ok(Queue::new(client, name))
    }

    pub fn table(&self, name: &str) -> Result<Table> {
        // Azure's own tables of metrics have names that no user may choose.
        check_name(Service::Table, name.trim_prefix('$'))?;
        let (endpoint, pipeline) = self.pipeline(Service::Table)?.clone();
        Ok(Table::new(endpoint, pipeline, name))
    }

    /// The SDK's own client, for the calls that [`Blob`] lacks. Its errors may quote a SAS.
    pub fn blob_service(&self) -> Result<&BlobServiceClient> {
        self.0.blob.as_ref().ok_or_else(|| no_endpoint(Service::Blob))
    }

    fn queue_service(&self) -> Result<&QueueServiceClient> {
        self.0.queue.as_ref().ok_or_else(|| no_endpoint(Service::Queue))
    }

    /// Whether the connection string has an endpoint for `service`.
    pub fn has(&self, service: Service) -> bool {
        self.pipeline(service).is_ok()
    }

    pub(crate) fn pipeline(&self, service: Service) -> Result<&(Url, Pipeline)> {
        self.0.pipelines[service as usize].as_ref().ok_or_else(|| no_endpoint(service))
    }

    /// Knows this account's key or SAS, and the secrets that were in the environment when it was connected.
    pub fn redactor(&self) -> &Redactor {
        &self.0.redactor
    }

    pub fn traffic(&self) -> Traffic {
        self.0.meter.with(|traffic| *traffic)
    }
}

impl Services {
    fn new(
        endpoints: [Option<Url>; 3],
        options: impl Fn(Service) -> ClientOptions,
        meter: Meter,
        redactor: Redactor,
    ) -> azure_core::Result<Self> {
        let blob_options = BlobServiceClientOptions { client_options: options(Service::Blob), ..Default::default() };
        let queue_options = QueueServiceClientOptions { client_options: options(Service::Queue), ..Default::default() };
        let (name, version) = (Some(env!("CARGO_PKG_NAME")), Some(env!("CARGO_PKG_VERSION")));
        let pipeline = |service| Pipeline::new(name, version, options(service), vec![], vec![], None);
        let pipelines = Service::ALL.map(|service| Some((endpoints[service as usize].clone()?, pipeline(service))));
        let [blob, queue, _] = endpoints;
        Ok(Self {
            blob: blob.map(|url| BlobServiceClient::new(url, None, Some(blob_options))).transpose()?,
            queue: queue.map(|url| QueueServiceClient::new(url, None, Some(queue_options))).transpose()?,
            pipelines,
            meter,
            redactor,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Trust {
    System,
    OwnServer,
}

fn transport(endpoints: &[&Url], trust: Trust, headers: HeaderMap) -> Result<Transport> {
    let mut client = reqwest::Client::builder()
        .default_headers(headers)
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        .tls_danger_accept_invalid_certs(trust == Trust::OwnServer)
        .redirect(reqwest::redirect::Policy::none());
    // Reading the system's certificates is slow, and fails in an image that has none.
    if endpoints.iter().all(|url| url.scheme() == "http") {
        client = client.tls_certs_only([]);
    }
    if trust == Trust::OwnServer || endpoints.iter().copied().all(is_loopback) {
        client = client.no_proxy();
    }
    let client = client
        .build()
        .map_err(|error| Error::invalid("set up TLS", std::error::Error::source(&error).unwrap_or(&error)))?;
    Ok(Transport::new(Arc::new(client)))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn no_endpoint(service: Service) -> Error {
    let title = service.title();
    Error::invalid(format!("use the {title} service"), format!("the connection string has no {title}Endpoint"))
}

pub(crate) fn check_name(service: Service, name: &str) -> Result<()> {
    let rule = match service {
        Service::Blob => "a container's name is 3 to 63 lower-case letters, digits and single inner hyphens",
        Service::Queue => "a queue's name is 3 to 63 lower-case letters, digits and single inner hyphens",
        Service::Table => "a table's name is 3 to 63 letters and digits, the first a letter",
    };
    names::check(service, name).map_err(|_| Error::invalid(format!("use the name {name:?}"), rule))
}
