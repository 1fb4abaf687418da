//! The web console: its pages, a relay to the three services, and the commands' work as JSON.
//!
//! The pages are in `web/`. They speak Azure's REST API through the relay, so no storage rule is here or there. The
//! server has checked the Host, the Origin and the token before a request arrives.

mod account;
mod assets;
mod charts;
mod endpoints;
mod flags;
mod insight;
mod relay;
mod reply;
mod sas;
mod ticket;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use lazulite_server::net::console::{Answer, Routes, Visitor};
use lazulite_wire::Query;
use lazulite_wire::text::{Percent, Text};
use lazulite_worker::Consumer;
use serde_json::json;

pub use self::account::Login;
use self::account::{Reads, Tenant};
pub use self::endpoints::Endpoints;
use self::reply::{Refusal, Reply, Request, Response};
use self::ticket::Tickets;

/// For all that is not a page: whatever it holds, it loads nothing and runs nothing.
const INERT: &str = "sandbox; default-src 'none'; frame-ancestors 'none'";
/// Tells a page that lacks the token where to find it.
const SIGN_IN: &str = "/sign-in.json";

pub struct Console {
    /// The first is the one that `up` works in.
    tenants: Vec<Tenant>,
    tickets: Tickets,
    link: String,
    token_file: Option<String>,
}

impl Routes for Console {
    fn is_open(&self, head: &Parts) -> bool {
        let path = head.uri.path();
        matches!(head.method, Method::GET | Method::HEAD)
            && (assets::is_asset(path) || path == SIGN_IN || self.tickets.admit(&head.uri))
    }

    fn answer(self: Arc<Self>, visitor: Visitor, request: Request) -> Answer {
        Box::pin(async move { guarded(self.route(visitor, request).await.unwrap_or_else(Refusal::into_response)) })
    }
}

impl Console {
    pub fn new(logins: Vec<Login>, endpoints: Endpoints, token: &str, file: Option<PathBuf>) -> anyhow::Result<Self> {
        let unrecorded = HeaderValue::try_from(token).context("the console's token cannot be sent in a header")?;
        let tenant = |login| Tenant::new(login, endpoints.clone(), unrecorded.clone());
        let token_file = file.map(|file| token_hint(&file, endpoints.is_console_local())).transpose()?;
        let link = (endpoints.console_url(), "/#token=", Percent(token)).to_text();
        Ok(Self { tenants: logins.into_iter().map(tenant).collect(), tickets: Tickets::new(token), link, token_file })
    }

    /// Signs a browser in. The token is in the fragment, which is never sent.
    pub fn link(&self) -> &str {
        &self.link
    }

    pub fn first_account(&self) -> lazulite_client::Result<lazulite_client::Account> {
        self.tenants[0].connect(Reads::Recorded)
    }

    /// Tells the console of a chart worker in this process, on the first account.
    pub fn adopt(&self, worker: &Consumer) {
        _ = self.tenants[0].worker.set(worker.clone());
    }

    async fn route(&self, visitor: Visitor, mut request: Request) -> Reply {
        *request.uri_mut() = ticket::without_ticket(request.uri())?;
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let query = Query::parse(uri.query().unwrap_or_default());
        let tenant = || self.tenant(query.get("account").unwrap_or_default());
        match (method.as_str(), uri.path()) {
            ("GET" | "HEAD", path) if assets::is_asset(path) => assets::serve(path, request.headers()),
            ("GET", SIGN_IN) => reply::json(&json!({ "file": self.token_file })),
            ("GET", "/api/session") => self.session(&visitor, &request),
            ("POST", "/api/ticket") => self.tickets.issue(&query),
            ("POST", "/api/sas") => sas::link(tenant()?, &query, &request),
            ("POST", "/api/columns") => charts::columns(&query, request).await,
            ("POST", "/api/jobs") => charts::submit(tenant()?, &query, request).await,
            ("GET", "/api/jobs") => charts::jobs(tenant()?, &query).await,
            ("POST", "/api/retry") => charts::retry(tenant()?, &query).await,
            ("POST", "/api/drain") => charts::drain(tenant()?).await,
            ("GET", "/api/findings") => insight::findings(tenant()?, &query).await,
            ("GET", "/api/log") => insight::newest(tenant()?, &query).await,
            ("GET", "/api/log.csv") => insight::export(tenant()?, &query).await,
            (_, path) => match relay::parse(path) {
                Some((service, account)) => relay::forward(self.tenant(account)?, service, visitor, request).await,
                None => Err(Refusal::new(StatusCode::NOT_FOUND, "the console has no such page")),
            },
        }
    }

    fn tenant(&self, name: &str) -> Result<&Tenant, Refusal> {
        let found = self.tenants.iter().find(|tenant| tenant.name == name);
        found.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, format_args!("this server has no account {name:?}")))
    }

    fn session(&self, visitor: &Visitor, request: &Request) -> Reply {
        let accounts: Vec<_> = self.tenants.iter().map(|tenant| tenant.describe(&visitor.server, request)).collect();
        reply::json(&json!({ "version": env!("CARGO_PKG_VERSION"), "accounts": accounts }))
    }
}

/// Other machines are told only the end of the file's path.
fn token_hint(file: &Path, is_local: bool) -> io::Result<String> {
    let path = std::path::absolute(file)?;
    let hidden = if is_local { 0 } else { path.iter().count().saturating_sub(2) };
    let shown: PathBuf = path.iter().skip(hidden).collect();
    Ok(format!("{}{}", if is_local { "" } else { "…/" }, shown.display()))
}

/// Adds the headers that keep users' content from running, and from being kept or shown elsewhere.
fn guarded(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, INERT),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
