//! The server's own parsers and rules, through validly signed requests to a new server in this process.
//!
//! ```text
//! script  = step ("\n====\n" step)*
//! step    = method " " target ("\n" header)* ("\n\n" body)?     the target is within the account
//!         | "wait " seconds                                     moves the clock, and does the work that is then due
//! ```
//!
//! `${name}` stands for the last header or XML element of that name in an answer, and `${sas}` for an account SAS. A
//! target with `sv=` and no `sig=` is signed as a SAS. One with neither gets a Shared Key, unless it has a credential.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST};
use http::{HeaderMap, Request, Response, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use lazulite_server::net::{Listener, Role};
use lazulite_server::{Account, Config, Options, Server};
use lazulite_store::{Clock, Store};
use lazulite_wire::sas::Sas;
use lazulite_wire::shared_key::Signed;
use lazulite_wire::text::{Percent, Text};
use lazulite_wire::xml::Element;
use lazulite_wire::{AccountKey, Query, Resource, Service, Timestamp, Version};
use tokio_util::sync::CancellationToken;

use crate::{Target, archive, block_on, headers, sections, split_once};

pub const TARGET: Target = Target {
    name: "server",
    parsers: &[
        (b'b', |script| run(Service::Blob, false, script)),
        (b'v', |script| run(Service::Blob, true, script)),
        (b'q', |script| run(Service::Queue, false, script)),
        (b't', |script| run(Service::Table, false, script)),
        (b'a', archive::framed),
        (b'w', archive::whole),
    ],
};

const MAX_STEPS: usize = 16;
/// For content, and for an answer: an empty page blob may be terabytes long.
const MAX_BYTES: usize = 1 << 20;
const ACCOUNT_SAS: &str = "sv=2026-10-06&ss=bqt&srt=sco&sp=rwdxylacuptf&se=9999-01-01";
/// These say how a message is carried, which is hyper's business.
const FRAMING: [&str; 5] = ["connection", "expect", "te", "transfer-encoding", "upgrade"];

/// Every request gets a whole, well-formed answer, which never says that the server is at fault.
fn run(service: Service, versioning: bool, script: &[u8]) -> bool {
    // Whatever the script has stored must be fit to list.
    let listing = match service {
        Service::Blob => "GET box?restype=container&comp=list&include=metadata,tags,copy,snapshots,versions,deleted",
        Service::Queue => "GET box/messages?peekonly=true&numofmessages=32",
        Service::Table => "GET box()",
    };
    let run = async {
        let (mut session, mut accepted) = (Session::start(service, versioning).await, true);
        for step in sections(script.trim_suffix(b"\n")).take(MAX_STEPS) {
            accepted &= session.step(step).await.is_some();
        }
        session.step(listing.as_bytes()).await;
        session.end().await;
        accepted
    };
    block_on(run)
}

struct Session {
    service: Service,
    key: AccountKey,
    server: Arc<Server>,
    clock: Clock,
    sender: http1::SendRequest<Full<Bytes>>,
    stop: CancellationToken,
    serving: tokio::task::JoinHandle<()>,
    variables: BTreeMap<String, Vec<u8>>,
}

impl Session {
    async fn start(service: Service, versioning: bool) -> Self {
        let (key, clock, stop) = (AccountKey::new(b"key"), Clock::default(), CancellationToken::new());
        let [containers, queues, tables] = [(); 3].map(|()| vec!["box".to_owned()]);
        let (name, keys, container_retention_days) = ("test".to_owned(), vec![key.clone()], Some(1));
        let account = Account {
            name,
            keys,
            versioning: Some(versioning),
            container_retention_days,
            containers,
            queues,
            tables,
            ..Account::default()
        };
        let config = Config { accounts: vec![account], ..Config::default() };
        // No copy host is allowed, so nothing in a script can make the server open a connection.
        let store = Store::memory(MAX_BYTES as u64, clock.clone());
        let server = Server::start(store, config, Options::default()).await.unwrap();

        let listener = Listener::bind(Role::Service(service), ([127, 0, 0, 1], 0).into(), None, None).unwrap();
        let stream = tokio::net::TcpStream::connect(listener.address()).await.unwrap();
        // A port that lingered after each input would soon leave none free.
        stream.set_zero_linger().unwrap();
        let serving = tokio::spawn(listener.serve(server.clone(), stop.clone()));
        let (sender, connection) =
            http1::Builder::new().max_headers(4096).handshake(TokioIo::new(stream)).await.unwrap();
        tokio::spawn(connection);

        let mut session = Self { service, key, server, clock, sender, stop, serving, variables: BTreeMap::new() };
        let signature = session.sas_signature("", &Query::parse(ACCOUNT_SAS), &HeaderMap::new()).unwrap();
        session.variables.insert("sas".into(), (ACCOUNT_SAS, signature).to_text().into());
        session
    }

    async fn end(self) {
        drop(self.sender);
        tokio::task::yield_now().await;
        self.stop.cancel();
        self.serving.await.unwrap();
    }

    /// Gives `None` unless the step succeeds.
    async fn step(&mut self, step: &[u8]) -> Option<()> {
        if let Some(seconds) = step.strip_prefix(b"wait ") {
            self.clock.advance(Duration::from_secs(str::from_utf8(seconds).ok()?.parse::<u32>().ok()?.into()));
            self.server.keep_up_once().await.unwrap();
            return Some(());
        }
        let request = self.request(&self.expand(step))?;
        self.sender.ready().await.ok()?;
        let (head, body) = self.sender.send_request(request).await.expect("an answer").into_parts();
        let body = match Limited::new(body, MAX_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<http_body_util::LengthLimitError>() => return None,
            Err(error) => panic!("the answer was cut off: {error}"),
        };
        self.inspect(&Response::from_parts(head, body)).then_some(())
    }

    fn expand(&self, step: &[u8]) -> Vec<u8> {
        let (mut expanded, mut rest) = (Vec::new(), step);
        while !rest.is_empty() {
            let (before, after) = split_once(rest, "${");
            let name;
            (name, rest) = split_once(after, "}");
            expanded.extend(before);
            expanded.extend(self.variables.get(&*String::from_utf8_lossy(name)).into_iter().flatten());
        }
        expanded
    }

    fn request(&self, step: &[u8]) -> Option<Request<Full<Bytes>>> {
        let (head, body) = split_once(step, "\n\n");
        let (line, fields) = split_once(head, "\n");
        let (method, target) = str::from_utf8(line).ok()?.split_once(' ').filter(|(method, _)| *method != "CONNECT")?;
        let mut uri: Uri = format!("/test/{}", target.replace(' ', "%20")).parse().ok()?;
        let (query, mut headers) = (Query::parse(uri.query().unwrap_or_default()), headers(fields));
        FRAMING.iter().for_each(|name| drop(headers.remove(*name)));
        headers.insert(CONTENT_LENGTH, body.len().into());
        let date = Timestamp::now().http().to_text();
        for (name, value) in [(HOST.as_str(), "localhost"), ("x-ms-date", &date)] {
            headers.entry(http::HeaderName::try_from(name).unwrap()).or_insert(value.parse().unwrap());
        }
        if query.get("sig").is_none() && query.get("sv").is_some() {
            uri = format!("{uri}{}", self.sas_signature(&uri.path()["/test/".len()..], &query, &headers)?)
                .parse()
                .ok()?;
        } else if query.get("sig").is_none() && !headers.contains_key(AUTHORIZATION) {
            headers.entry("x-ms-version").or_insert(Version::CURRENT.to_text().parse().unwrap());
            let signed = Signed { service: self.service, account: "test", method, path: uri.path(), query: &query };
            let fields = headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
            headers.insert(AUTHORIZATION, signed.authorization(&self.key, fields).parse().unwrap());
        }
        let mut request = Request::builder().method(method).uri(uri).body(Full::from(body.to_vec())).ok()?;
        *request.headers_mut() = headers;
        Some(request)
    }

    /// As the end of a query.
    fn sas_signature(&self, path: &str, query: &Query, headers: &HeaderMap) -> Option<String> {
        let resource = Resource::parse(self.service, path, query).ok()?;
        let text = Sas::parse(query).ok()?.string_to_sign(self.service, "test", &resource, headers).ok()?;
        Some(("&sig=", Percent(&self.key.sign(text.as_bytes()))).to_text())
    }

    /// Checks an answer, keeps its values, and says whether it is a success.
    fn inspect(&mut self, answer: &Response<Bytes>) -> bool {
        let (headers, body) = (answer.headers(), answer.body());
        let mut statuses = vec![answer.status().as_u16()];
        // Only a blob's content and its type are the client's own.
        let is_ours = !headers.contains_key("x-ms-blob-type") && !body.is_empty();
        let kind = headers.get(CONTENT_TYPE).filter(|_| is_ours).map_or("", |kind| kind.to_str().unwrap());
        if kind.starts_with("application/xml") {
            let root = str::from_utf8(body).unwrap().split('<').nth(2).unwrap().split([' ', '>']).next().unwrap();
            self.keep(&Element::parse(body, root).unwrap_or_else(|_| panic!("not XML: {answer:?}")));
        } else if kind.starts_with("application/json") {
            serde_json::from_slice::<serde_json::Value>(body).unwrap_or_else(|_| panic!("not JSON: {answer:?}"));
        } else if kind.starts_with("multipart/mixed") {
            let parts = str::from_utf8(body).unwrap().split("\r\nHTTP/1.1 ").skip(1);
            statuses.extend(parts.map(|part| part[..3].parse::<u16>().unwrap()));
        }
        assert!(statuses.iter().all(|&status| status < 500 || status == 501), "{answer:?}");
        self.variables.extend(headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())));
        statuses.iter().all(|&status| status < 400)
    }

    fn keep(&mut self, element: &Element) {
        self.variables.insert(element.name.clone(), element.text.as_bytes().to_vec());
        element.children.iter().for_each(|child| self.keep(child));
    }
}
