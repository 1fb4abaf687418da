//! The one record of each request. It feeds the access log, Prometheus, `$logs` and the `$Metrics` tables.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use http::{HeaderMap, Method, StatusCode, Uri};
use lazulite_wire::log::{LoggingChange, Outcome, redact};
use lazulite_wire::operation::Effect;
use lazulite_wire::{ErrorCode, Timestamp};
use uuid::Uuid;

use crate::error::Error;
use crate::net::console;
use crate::request::{Connection, Request};
use crate::response::Response;

/// The `tracing` target of the access log.
pub const ACCESS_LOG: &str = "access";

/// A request in progress. It is recorded when it is dropped, so one whose client went away is too.
pub struct Record {
    pub request: Arc<Request>,
    pub id: Uuid,
    pub start: Timestamp,
    began: Instant,
    is_closed: bool,
    /// The bytes of the bodies that came earlier on this connection.
    earlier_bytes: u64,
    /// The bytes of a streamed response body that have been handed over.
    sent_bytes: u64,
}

/// How a request ended.
pub struct Ending<'a> {
    /// `None` if the client went away first. With a [`Failure`], this is its status and not the response's.
    pub status: Option<StatusCode>,
    pub headers: &'a HeaderMap,
    pub body_bytes: u64,
    /// Until the response's head was ready.
    pub server_time: Duration,
    pub total_time: Duration,
    pub subjects: &'a Subjects,
}

/// What a request touched that its URL does not show.
#[derive(Default)]
pub struct Subjects {
    /// The keys of an inserted entity.
    pub entity: Option<(String, String)>,
    /// The further lines of a transaction or a copy: each one's operation and object key.
    pub parts: Vec<(&'static str, String)>,
    pub failure: Option<Failure>,
    /// Set by a successful Set Service Properties.
    pub logging_change: Option<LoggingChange>,
}

/// An error that the response's status does not show: one in the body of a batch's 202, or one that ends a stream.
#[derive(Clone, Copy)]
pub struct Failure {
    status: StatusCode,
    code: ErrorCode,
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        match error {
            Error::Refused(error) => Self { status: error.status(), code: error.code() },
            _ => Self { status: StatusCode::INTERNAL_SERVER_ERROR, code: ErrorCode::InternalError },
        }
    }
}

impl Subjects {
    /// Whether the request changed which requests are logged, while some were. It is then logged under any settings, so
    /// that a reader of the log can find the periods that it lacks.
    pub fn has_changed_logging(&self) -> bool {
        self.logging_change.is_some_and(|change| change.before != change.after && change.before.contains(&true))
    }
}

impl Record {
    pub fn new(request: Arc<Request>, id: Uuid, began: Instant) -> Self {
        let is_closed = request.operation.definition().effect == Effect::Read
            && console::is_unrecorded(&request.server, &request.head);
        let (start, earlier_bytes) = (Timestamp::now() - began.elapsed(), request.seat().pace.body_bytes());
        Self { request, id, start, began, is_closed, earlier_bytes, sent_bytes: 0 }
    }

    /// Records the request now or, if its body is a stream, as the last of that is handed over.
    pub fn close_with(mut self, mut response: Response) -> Response {
        let (status, server_time, length) = (Some(response.status), self.began.elapsed(), response.body_length());
        let mut subjects = std::mem::take(&mut response.subjects);
        if !response.is_stream() {
            self.close(status, &response.headers, length, server_time, &subjects);
            return response;
        }
        let headers = response.headers.clone();
        response.map_stream(|stream| {
            let watched = stream.inspect(move |piece| {
                match piece {
                    Ok(piece) => self.sent_bytes += piece.len() as u64,
                    Err(error) => subjects.failure = Some(error.into()),
                }
                if self.sent_bytes >= length || piece.is_err() {
                    self.close(status, &headers, self.sent_bytes, server_time, &subjects);
                }
            });
            watched.boxed()
        })
    }

    fn close(
        &mut self,
        status: Option<StatusCode>,
        headers: &HeaderMap,
        body_bytes: u64,
        server_time: Duration,
        subjects: &Subjects,
    ) {
        if std::mem::replace(&mut self.is_closed, true) {
            return;
        }
        let status = subjects.failure.map(|failure| failure.status).or(status);
        let ending = Ending { status, headers, body_bytes, server_time, total_time: self.began.elapsed(), subjects };
        let Request { server, connection, head, operation, .. } = &*self.request;
        log_access(connection, operation.name(), &head.method, &head.uri, &ending);
        server.gauges.count(self, &ending);
        server.analytics.note(self, &ending);
    }

    /// The bytes of the request's head, and of as much of its body as was read.
    pub fn request_bytes(&self) -> (u64, u64) {
        let head = &self.request.head;
        let line = head.method.as_str().len()
            + head.uri.path_and_query().map_or(0, |target| target.as_str().len())
            + " HTTP/1.1".len();
        (head_bytes(line + 1, &head.headers), self.request.seat().pace.body_bytes() - self.earlier_bytes)
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.close(None, &HeaderMap::new(), self.sent_bytes, self.began.elapsed(), &Subjects::default());
    }
}

impl Ending<'_> {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn error_code(&self) -> Option<&str> {
        if let Some(failure) = self.subjects.failure {
            return Some(failure.code.as_str());
        }
        self.status.filter(|status| !status.is_success()).and_then(|_| self.header("x-ms-error-code"))
    }

    pub fn outcome(&self) -> Outcome {
        Outcome::of(self.status.map(|status| status.as_u16()), self.error_code())
    }

    pub fn head_bytes(&self) -> u64 {
        // hyper adds the Date and the Content-Length.
        const ADDED: usize = 56;
        let line = |status: StatusCode| "HTTP/1.1 200 ".len() + status.canonical_reason().unwrap_or_default().len();
        self.status.map_or(0, |status| head_bytes(line(status) + ADDED, self.headers))
    }
}

fn head_bytes(first_line: usize, headers: &HeaderMap) -> u64 {
    let fields: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len() + ": \r\n".len()).sum();
    (first_line + fields + "\r\n\r\n".len()) as u64
}

/// A request that names no operation has no account to be recorded in, but still gets its line.
pub fn log_unrouted(connection: &Connection, method: &Method, uri: &Uri, response: &Response, began: Instant) {
    let (status, time, subjects) = (Some(response.status), began.elapsed(), &response.subjects);
    let ending =
        Ending { status, headers: &response.headers, body_bytes: 0, server_time: time, total_time: time, subjects };
    log_access(connection, "-", method, uri, &ending);
}

fn log_access(connection: &Connection, operation: &str, method: &Method, uri: &Uri, ending: &Ending) {
    tracing::info!(
        target: ACCESS_LOG,
        "{} {operation} {method} {:?} {} {} {:.1?}",
        connection.peer,
        redact(&uri.to_string()),
        ending.status.as_ref().map_or("-", StatusCode::as_str),
        ending.error_code().unwrap_or("-"),
        ending.total_time,
    );
}
