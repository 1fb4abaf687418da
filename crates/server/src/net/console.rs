//! The console's port: `/healthz`, `/metrics`, and the program's own [`Routes`], behind one set of checks.

use std::net::IpAddr;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE};
use http::request::Parts;
use http::uri::Authority;
use http::{Method, StatusCode};
use hyper::body::Incoming;
use lazulite_wire::{AccountKey, Service};

use super::health;
use crate::overload::Seat;
use crate::request::Connection;
use crate::response::{HttpBody, Response};
use crate::{Server, backup, pipeline};

/// A read that has the console's token in this header is left out of logs and metrics. The console polls with it.
pub const UNRECORDED: &str = "x-lazulite-unrecorded";

/// What else the console's port serves. It sees only requests whose Host, Origin and token have been checked.
pub trait Routes: Send + Sync {
    /// Whether this request may go without the token.
    fn is_open(&self, head: &Parts) -> bool;

    fn answer(self: Arc<Self>, visitor: Visitor, request: http::Request<Incoming>) -> Answer;
}

pub type Answer = BoxFuture<'static, http::Response<HttpBody>>;

/// A client of the console's port.
pub struct Visitor {
    pub server: Arc<Server>,
    pub(super) peer: IpAddr,
    pub(super) peer_text: Arc<str>,
    pub(super) local_port: u16,
    pub(super) secure: bool,
    pub(super) seat: Arc<Seat>,
}

impl Visitor {
    /// Answers `request` as if this client had sent it to the port of `service`. It needs a credential like any other.
    pub async fn ask(self, service: Service, request: http::Request<Incoming>) -> http::Response<HttpBody> {
        let Self { server, peer, peer_text, local_port, secure, seat } = self;
        pipeline::serve(server, Connection { service, peer, peer_text, local_port, secure, seat }, request).await
    }
}

pub(super) async fn serve(
    visitor: Visitor,
    routes: Option<Arc<dyn Routes>>,
    is_loopback: bool,
    request: http::Request<Incoming>,
) -> http::Response<HttpBody> {
    let (server, (head, body)) = (&visitor.server, request.into_parts());
    let is_open = || routes.as_ref().is_some_and(|routes| routes.is_open(&head));
    let health_scope = health::Scope::from_path(head.uri.path());
    let is_read = matches!(head.method, Method::GET | Method::HEAD);
    let response = match head.uri.path() {
        path if !is_read && (health_scope.is_some() || path == "/metrics") => {
            text(StatusCode::METHOD_NOT_ALLOWED, "use GET\n")
        }
        _ if let Some(scope) = health_scope => health::report_health(&server.store, scope).await,
        _ if !is_first_party(&head, is_loopback) => {
            text(StatusCode::FORBIDDEN, "the Host or the Origin is not this server's\n")
        }
        _ if !has_token(server, &head) && !is_open() => {
            text(StatusCode::UNAUTHORIZED, "send the console's token as `Authorization: Bearer TOKEN`\n")
                .fixed(WWW_AUTHENTICATE, "Bearer")
        }
        backup::ROUTE => return backup::answer(&server.store).await,
        "/metrics" => server.prometheus_page().await.map_or_else(unavailable, |page| {
            Response::ok().fixed(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8").body(page)
        }),
        _ => match routes {
            Some(routes) => return routes.answer(visitor, http::Request::from_parts(head, body)).await,
            None => text(StatusCode::NOT_FOUND, "this port serves /healthz and /metrics\n"),
        },
    };
    response.into_http()
}

fn text(status: StatusCode, text: &'static str) -> Response {
    Response::new(status).fixed(CONTENT_TYPE, "text/plain").body(text)
}

fn unavailable(error: impl std::fmt::Display) -> Response {
    tracing::warn!("the console cannot reach the store: {error}");
    text(StatusCode::SERVICE_UNAVAILABLE, "storage is unavailable\n")
}

/// Refuses another site's page, also one whose name was pointed at a console on loopback.
fn is_first_party(head: &Parts, is_loopback: bool) -> bool {
    let header = |name| head.headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let Some(authority) = header(HOST).and_then(|host| host.parse::<Authority>().ok()) else { return false };
    let is_local =
        authority.host() == "localhost" || authority.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, host)| host == authority);
    (is_local || !is_loopback) && header(ORIGIN).is_none_or(is_own)
}

fn has_token(server: &Server, head: &Parts) -> bool {
    let given = head.headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    given.is_some_and(|given| is_token(server, given))
}

/// Whether a request asks to be [`UNRECORDED`], and has the token for that.
pub(crate) fn is_unrecorded(server: &Server, head: &Parts) -> bool {
    head.headers.get(UNRECORDED).is_some_and(|given| is_token(server, given.as_bytes()))
}

/// Tokens are compared by their signatures, which takes constant time.
fn is_token(server: &Server, given: &[u8]) -> bool {
    let key = AccountKey::new(b"console");
    server.options.console_token.as_ref().is_some_and(|ours| key.verify(given, &key.sign(ours.as_bytes())))
}
