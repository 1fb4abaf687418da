//! An account as its clients know it: a name, a key and endpoints.

use std::sync::{Arc, OnceLock};

use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};
use lazulite_client::Account;
use lazulite_server::Server;
use lazulite_server::net::Role;
use lazulite_server::net::console::UNRECORDED;
use lazulite_wire::{AccountKey, Service};
use lazulite_worker::Consumer;
use serde_json::{Map, Value, json};

use super::Endpoints;
use super::reply::Request;

/// What the console keeps of an account's configuration.
pub struct Login {
    name: String,
    key: AccountKey,
}

impl From<&lazulite_server::Account> for Login {
    fn from(account: &lazulite_server::Account) -> Self {
        Self { name: account.name.clone(), key: account.keys[0].clone() }
    }
}

pub struct Tenant {
    pub name: String,
    pub key: AccountKey,
    endpoints: Endpoints,
    unrecorded: HeaderMap,
    /// Connected at first use, so that a server whose console nobody opens starts no later.
    clients: [OnceLock<Account>; 2],
    pub worker: OnceLock<Consumer>,
    /// Held by the worker that a page has started.
    pub draining: Arc<tokio::sync::Mutex<()>>,
}

/// Whether a client's reads appear in logs and metrics. Its writes always do.
#[derive(Clone, Copy)]
pub enum Reads {
    Recorded,
    Unrecorded,
}

impl Tenant {
    pub fn new(Login { name, key }: Login, endpoints: Endpoints, token: HeaderValue) -> Self {
        let unrecorded = HeaderMap::from_iter([(HeaderName::from_static(UNRECORDED), token)]);
        let (clients, worker, draining) = Default::default();
        Self { name, key, endpoints, unrecorded, clients, worker, draining }
    }

    /// For this machine, or for the browser that sent `request`. It holds a key, so it must not be logged.
    fn connection_string(&self, request: Option<&Request>) -> String {
        let endpoint = |service: Service| Some(format!(";{}Endpoint={}", service.title(), self.url(service, request)?));
        let (Self { name, key, .. }, scheme) = (self, self.endpoints.scheme);
        let endpoints: String = Service::ALL.into_iter().filter_map(endpoint).collect();
        format!("DefaultEndpointsProtocol={scheme};AccountName={name};AccountKey={}{endpoints}", key.reveal())
    }

    pub fn url(&self, service: Service, request: Option<&Request>) -> Option<String> {
        Some(format!("{}://{}/{}", self.endpoints.scheme, self.host(service, request)?, self.name))
    }

    pub fn host(&self, service: Service, request: Option<&Request>) -> Option<String> {
        self.endpoints.host(Role::Service(service), request)
    }

    /// A client whose connections outlive one request.
    pub fn client(&self, reads: Reads) -> lazulite_client::Result<&Account> {
        let cell = &self.clients[reads as usize];
        cell.get().map_or_else(|| self.connect(reads).map(|client| cell.get_or_init(|| client)), Ok)
    }

    pub fn connect(&self, reads: Reads) -> lazulite_client::Result<Account> {
        let headers = match reads {
            Reads::Recorded => HeaderMap::new(),
            Reads::Unrecorded => self.unrecorded.clone(),
        };
        Account::connect_in_process(&self.connection_string(None), headers)
    }

    pub fn describe(&self, server: &Server, request: &Request) -> Value {
        let endpoint = |service: Service| Some((service.name().to_owned(), self.url(service, Some(request))?.into()));
        json!({
            "name": self.name,
            "key": self.key.reveal(),
            "connection_string": self.connection_string(Some(request)),
            "endpoints": Service::ALL.into_iter().filter_map(endpoint).collect::<Map<_, _>>(),
            "copy_source": self.url(Service::Blob, None),
            "versioning": server.get_account_settings(&self.name).is_some_and(|settings| settings.versioning),
            "has_worker": self.worker.get().is_some(),
        })
    }
}
