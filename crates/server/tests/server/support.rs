//! A server in this process, and a client that can send it anything.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::HeaderMap;
use lazulite_server::net::{Listener, Role, Tls};
use lazulite_server::{Account, Config, Options, Server};
use lazulite_store::{Clock, GRACE, KeyRange, Store};
use lazulite_wire::sas::Sas;
use lazulite_wire::shared_key::Signed;
use lazulite_wire::text::{Percent, Text};
use lazulite_wire::xml::Element;
use lazulite_wire::{AccountKey, Query, Resource, Service, Timestamp};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

pub const VERSION: &str = "2026-10-06";
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub fn key(number: u8) -> AccountKey {
    AccountKey::new(&[number; 32])
}

/// The account `test`, with a container, a queue and a table that are all named `box`.
pub fn account() -> Account {
    let [containers, queues, tables] = [(); 3].map(|()| vec!["box".to_owned()]);
    Account { name: "test".into(), keys: vec![key(1), key(2)], containers, queues, tables, ..Account::default() }
}

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

pub struct Rig {
    pub server: Arc<Server>,
    pub store: Store,
    pub clock: Clock,
    addresses: Vec<SocketAddr>,
    scheme: &'static str,
    client: reqwest::Client,
    _folder: TempDir,
}

#[derive(Default)]
pub struct Setup {
    pub config: Config,
    pub options: Options,
    pub https: bool,
    /// Without it the store is in memory, where a rule on the wrong partition fails.
    pub embedded: bool,
    /// The memory store's limit.
    pub content_bytes: Option<u64>,
    /// Makes this a second node of another rig's store.
    pub store: Option<Store>,
    pub keep_alive: Option<Duration>,
    pub clock: Clock,
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(Setup::default()).await
    }

    pub async fn with(setup: Setup) -> Self {
        let Setup { mut config, options, https, embedded, content_bytes, store, keep_alive, clock } = setup;
        let folder = TempDir::new().unwrap();
        let store = store.unwrap_or_else(|| match embedded {
            true => Store::embedded(folder.path(), clock.clone()).unwrap(),
            false => Store::memory(content_bytes.unwrap_or(1 << 30), clock.clone()),
        });
        if config.accounts.is_empty() {
            config.accounts.push(account());
        }
        let server = Server::start(store.clone(), config, options).await.unwrap();
        let (tls, certificate) = Tls::generated(&folder.path().join("tls"), &["127.0.0.1".into()]).unwrap();
        let mut addresses = Vec::new();
        for role in Service::ALL.map(Role::Service).into_iter().chain([Role::Console]) {
            let listener =
                Listener::bind(role, ([127, 0, 0, 1], 0).into(), https.then(|| tls.clone()), keep_alive).unwrap();
            addresses.push(listener.address());
            tokio::spawn(listener.serve(server.clone(), CancellationToken::new()));
        }
        let scheme = if https { "https" } else { "http" };
        Self { server, store, clock, addresses, scheme, client: client(&certificate), _folder: folder }
    }

    pub fn address(&self, service: Service) -> SocketAddr {
        self.addresses[service as usize]
    }

    pub fn console(&self, path: &str) -> reqwest::RequestBuilder {
        self.client.get(format!("{}://{}{path}", self.scheme, self.addresses[3]))
    }

    pub fn url(&self, service: Service, target: &str) -> String {
        format!("{}://{}/test/{target}", self.scheme, self.address(service))
    }

    /// `line` is a method, and a path and query within the account.
    pub fn call(&self, service: Service, line: &str) -> Call<'_> {
        let (method, target) = line.split_once(' ').unwrap();
        let call = Call {
            rig: self,
            service,
            method: method.into(),
            url: self.url(service, target),
            headers: HeaderMap::new(),
            body: Vec::new(),
            key: Some(key(1)),
        };
        call.header("x-ms-version", VERSION).header("x-ms-date", now().http())
    }

    pub fn blob(&self, line: &str) -> Call<'_> {
        self.call(Service::Blob, line)
    }

    pub fn queue(&self, line: &str) -> Call<'_> {
        self.call(Service::Queue, line)
    }

    pub fn table(&self, line: &str) -> Call<'_> {
        self.call(Service::Table, line).header("content-type", "application/json")
    }

    /// Lets `time` pass, and does all the background work that is then due.
    pub async fn pass(&self, time: Duration) {
        for step in [time, 2 * GRACE, 2 * GRACE] {
            self.clock.advance(step);
            self.server.keep_up_once().await.unwrap();
        }
    }

    /// How many rows the store has, of any kind.
    pub async fn rows(&self) -> usize {
        let count = |view: &dyn lazulite_store::View| {
            Ok::<_, lazulite_store::Error>(
                list_row_kinds().map(|kind| view.scan(KeyRange::prefix(vec![kind])).count()).sum(),
            )
        };
        self.store.read(|_| {}, count).await.unwrap()
    }
}

/// The first bytes of keys, without those of the rows in which a back end records its last commit, time or owner.
pub fn list_row_kinds() -> impl Iterator<Item = u8> {
    (0..0xFF).filter(|kind| ![0x00, 0x05, 0x06].contains(kind))
}

fn client(certificate: &Path) -> reqwest::Client {
    let trusted = reqwest::Certificate::from_pem(&std::fs::read(certificate).unwrap()).unwrap();
    reqwest::Client::builder().no_proxy().tls_certs_only([trusted]).build().unwrap()
}

#[derive(Clone)]
pub struct Call<'a> {
    rig: &'a Rig,
    service: Service,
    method: String,
    pub url: String,
    headers: HeaderMap,
    body: Vec<u8>,
    key: Option<AccountKey>,
}

impl Call<'_> {
    pub fn header(mut self, name: &'static str, value: impl Text) -> Self {
        self.headers.insert(name, value.to_text().into_bytes().try_into().unwrap());
        self
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.headers.remove(name);
        self
    }

    pub fn optional(self, name: &'static str, value: Option<impl Text>) -> Self {
        value.into_iter().fold(self, |call, value| call.header(name, value))
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Signs with another key, or not at all.
    pub fn key(self, key: Option<AccountKey>) -> Self {
        Self { key, ..self }
    }

    /// Adds a SAS with these fields, signed with `key` for the URL as it now is.
    pub fn sas(mut self, fields: &str, key: &AccountKey) -> Self {
        self.url += &format!("{}sv={VERSION}&{fields}", if self.url.contains('?') { '&' } else { '?' });
        let (path, query) = self.url.split_once("/test/").unwrap().1.split_once('?').unwrap();
        let query = Query::parse(query);
        let resource = Resource::parse(self.service, path, &query).unwrap();
        let text = Sas::parse(&query).unwrap().string_to_sign(self.service, "test", &resource, &self.headers).unwrap();
        self.url += &("&sig=", Percent(&key.sign(text.as_bytes()))).to_text();
        self.key(None)
    }

    /// The headers as they will be sent, for a test that writes to the socket itself.
    pub fn signed_headers(&self, length: usize) -> HeaderMap {
        let (url, mut headers) = (reqwest::Url::parse(&self.url).unwrap(), self.headers.clone());
        headers.insert("content-length", length.into());
        if let Some(key) = &self.key {
            let query = Query::parse(url.query().unwrap_or_default());
            let signed = Signed {
                service: self.service,
                account: "test",
                method: &self.method,
                path: url.path(),
                query: &query,
            };
            let authorization =
                signed.authorization(key, headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())));
            headers.insert("authorization", authorization.try_into().unwrap());
        }
        headers
    }

    /// The request's head, for a body of `length` bytes.
    pub fn head(&self, length: usize) -> String {
        let (target, headers) = (&self.url[self.url.find("/test/").unwrap()..], self.signed_headers(length));
        let fields = headers.iter().map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap()));
        format!("{} {target} HTTP/1.1\r\nhost: localhost\r\n{}\r\n", self.method, fields.collect::<String>())
    }

    pub async fn start(self) -> reqwest::Response {
        let request = self.rig.client.request(self.method.parse().unwrap(), &self.url);
        request.headers(self.signed_headers(self.body.len())).body(self.body).send().await.unwrap()
    }

    pub async fn send(self) -> Answer {
        let response = self.start().await;
        Answer {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().await.unwrap().into(),
        }
    }

    /// Sends a request that must succeed.
    pub async fn ok(self) -> Answer {
        let (url, answer) = (self.url.clone(), self.send().await);
        assert!(answer.status < 300, "{url}: {} {}", answer.status, answer.text());
        answer
    }

    pub async fn outcome(self) -> String {
        self.send().await.outcome()
    }
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| str::from_utf8(value.as_bytes()).unwrap())
    }

    /// The status and the error code, as in `404 BlobNotFound`.
    pub fn outcome(&self) -> String {
        format!("{} {}", self.status, self.header("x-ms-error-code")).trim_end().to_owned()
    }

    /// The answers within that of a batch.
    pub fn parts(&self) -> Vec<Answer> {
        let part = |text: &str| {
            let (head, body) = text.split_once("\r\n\r\n").unwrap();
            let fields = head.lines().skip(1).map(|line| line.split_once(": ").unwrap());
            let headers = fields.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            Answer { status: head[..3].parse().unwrap(), headers, body: body.lines().next().unwrap().into() }
        };
        self.text().split("\r\nHTTP/1.1 ").skip(1).map(part).collect()
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    /// The text of every XML element of this name, in order.
    pub fn all(&self, name: &str) -> Vec<String> {
        fn collect(element: &Element, name: &str, found: &mut Vec<String>) {
            found.extend((element.name == name).then(|| element.text.to_string()));
            element.children.iter().for_each(|child| collect(child, name, found));
        }
        let root = self.text().split('<').nth(2).unwrap().split([' ', '>']).next().unwrap();
        let mut found = Vec::new();
        collect(&Element::parse(&self.body, root).unwrap(), name, &mut found);
        found
    }
}
