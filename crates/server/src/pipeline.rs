//! The way of every request: parse and route, authorize, handle, respond, record.

use std::sync::Arc;
use std::time::Instant;

use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, SERVER};
use http::{HeaderValue, Method, StatusCode};
use hyper::body::Incoming;
use lazulite_wire::ErrorCode::MissingContentLengthHeader;
use lazulite_wire::text::Text;
use lazulite_wire::{Operation, Service, Timestamp, Version};
use uuid::Uuid;

use crate::body::Body;
use crate::error::{Error, Result, ensure};
use crate::record::{self, Record};
use crate::request::{Connection, Request};
use crate::response::{HttpBody, Response};
use crate::{Server, analytics, auth, blob, cors, dispatch, service_version, unsupported};

pub async fn serve(
    server: Arc<Server>,
    connection: Connection,
    request: http::Request<Incoming>,
) -> http::Response<HttpBody> {
    let (head, body) = request.into_parts();
    let (mut body, mut reply) = (Body::new(body, &connection.seat), Reply::new(connection.service));
    reply.client_id = head.headers.get("x-ms-client-request-id").cloned();
    reply.is_head = head.method == Method::HEAD;
    let version = head.headers.get("x-ms-version").and_then(|value| Version::parse(value.to_str().ok()?));
    let (method, uri) = (head.method.clone(), head.uri.clone());

    let response = match Request::parse(server, connection.clone(), head) {
        Ok(request) => {
            let cors = cors::headers(&request).await;
            let mut response = reply.to(request, &mut body).await;
            cors.add_to(&mut response);
            response
        }
        Err(error) => {
            let response = reply.refuse(error).optional("x-ms-version", version);
            record::log_unrouted(&connection, &method, &uri, &response, reply.began);
            response
        }
    };
    response.into_http()
}

/// Decides what the request addresses, and then who sent it.
async fn resolve_and_authenticate(request: &mut Request) -> Result<()> {
    service_version::apply_default_version(request).await?;
    blob::resolve_name(request).await?;
    request.grant = auth::authenticate(request).await?;
    Ok(())
}

/// HTTP reads a missing `Content-Length` as an empty body, which would let a faulty client truncate a blob.
fn check_length_stated(request: &Request, body: &Body) -> Result<()> {
    let is_missing = || body.length() == Some(0) && !request.head.headers.contains_key(CONTENT_LENGTH);
    ensure(!(request.operation.definition().requires_length && is_missing()), MissingContentLengthHeader)
}

async fn handle(request: &Arc<Request>, body: &mut Body) -> Result<Response> {
    request.seat().admit(request.head.headers.len())?;
    auth::permit(request).await?;
    blob::check_name(request)?;
    unsupported::refuse(request)?;
    check_length_stated(request, body)?;
    request.server.simulator.admit(request).await?;
    analytics::flush_for(request).await?;
    let for_head = request.seat().held();
    loop {
        let bytes = match dispatch::handle(request, body).await.and_then(|response| keep(request, response)) {
            Err(Error::NoRoom(bytes)) => bytes,
            outcome => return outcome,
        };
        request.seat().keep_only(for_head);
        request.seat().reserve(bytes).await?;
    }
}

/// An answer stays in memory until its client has read it, and its size is known only once it is made. So where there
/// is no room for it, one that can be made again is dropped. The others have reserved room beforehand.
fn keep(request: &Request, response: Response) -> Result<Response> {
    if request.head.method.is_safe() && request.operation != Operation::GetMessages {
        request.seat().claim(response.memory_bytes())?;
    } else {
        request.seat().charge(response.memory_bytes());
    }
    Ok(response)
}

/// What every response to one request carries, however the request ends.
pub struct Reply {
    service: Service,
    id: Uuid,
    began: Instant,
    client_id: Option<HeaderValue>,
    /// An error must then have no Content-Type either, or the C++ SDK parses the body that is not there.
    is_head: bool,
}

impl Reply {
    pub fn new(service: Service) -> Self {
        Self { service, id: Uuid::new_v4(), began: Instant::now(), client_id: None, is_head: false }
    }

    pub async fn to(&self, mut request: Request, body: &mut Body) -> Response {
        // Table answers in JSON, but for the operations whose own bodies are XML.
        let json = self.service == Service::Table && request.operation.definition().comp.is_empty();
        let authenticated = resolve_and_authenticate(&mut request).await;
        let version = request.version;
        let record = Record::new(Arc::new(request), self.id, self.began);
        let outcome = match authenticated {
            Ok(()) => handle(&record.request, body).await,
            Err(error) => Err(error),
        };
        let mut response = self.finish(outcome.unwrap_or_else(|error| self.error(error, json)));
        if self.service == Service::Blob {
            service_version::adapt_blob_response(&mut response, version);
        }
        record.close_with(response.header("x-ms-version", version))
    }

    /// Answers a request that could not be routed, or a failed transaction.
    pub fn refuse(&self, error: Error) -> Response {
        self.finish(self.error(error, self.service == Service::Table))
    }

    fn error(&self, error: Error, json: bool) -> Response {
        let error = error.into_wire();
        let mut response = Response::new(error.status()).fixed("x-ms-error-code", error.code().as_str());
        error.headers().iter().for_each(|(name, value)| response.set(name, value));
        let trailer = ("\nRequestId:", self.id, "\nTime:", Timestamp::now().iso()).to_text();
        if self.is_head || error.status() == StatusCode::NOT_MODIFIED {
            response
        } else if json {
            response
                .fixed(CONTENT_TYPE, lazulite_wire::entity::Metadata::Minimal.content_type())
                .body(error.to_json(&trailer))
        } else {
            response.xml_text(error.to_xml(&trailer))
        }
    }

    fn finish(&self, mut response: Response) -> Response {
        if let Some(id) = &self.client_id {
            response.headers.insert("x-ms-client-request-id", id.clone());
        }
        let response = response.header("x-ms-request-id", self.id);
        let response = response.fixed(SERVER, concat!("Lazulite/", env!("CARGO_PKG_VERSION")));
        match self.service {
            Service::Blob => response,
            Service::Queue => response.fixed(CACHE_CONTROL, "no-cache"),
            Service::Table => response.fixed(CACHE_CONTROL, "no-cache").fixed("x-content-type-options", "nosniff"),
        }
    }
}
