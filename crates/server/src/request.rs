//! A request, parsed and routed.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

use http::request::Parts;
use lazulite_wire::operation::PublicAccess;
use lazulite_wire::text::Text;
use lazulite_wire::{Error, ErrorCode, Operation, Query, Resource, Service, Timestamp, Version, limits};

use crate::auth::Grant;
use crate::blob::NameResolution;
use crate::catalog::{Address, Parent};
use crate::error::Result;
use crate::overload::Seat;
use crate::target::{Target, host};
use crate::{Account, Server};

/// SDKs run ahead of any server, so we accept versions up to this far past the clock.
const FUTURE_VERSION_YEARS: u16 = 5;

/// What is known of a request from its socket.
#[derive(Clone)]
pub struct Connection {
    pub service: Service,
    pub peer: IpAddr,
    /// With its port, as the logs spell it.
    pub peer_text: Arc<str>,
    pub local_port: u16,
    pub secure: bool,
    pub seat: Arc<Seat>,
}

pub struct Request {
    pub server: Arc<Server>,
    pub connection: Connection,
    pub head: Parts,
    pub query: Query,
    pub version: Version,
    /// Whether the client chose `version`.
    pub has_explicit_version: bool,
    pub target: Target,
    pub resource: Resource,
    pub name_resolution: NameResolution,
    /// The container's public access level, if an earlier stage has read it.
    pub known_public_access: Option<Option<PublicAccess>>,
    pub operation: Operation,
    /// Anonymous until the request is authorized.
    pub grant: Grant,
}

impl Request {
    pub fn parse(server: Arc<Server>, connection: Connection, head: Parts) -> Result<Self> {
        let (target, path) = Target::find(&server, connection.service, &head)?;
        let path_start = head.uri.path().len() - path.len();
        Self::route(server, connection, head, target, path_start, None)
    }

    /// A part of this batch. It is in the same account, which its path may or may not name.
    pub fn part(&self, head: Parts) -> Result<Self> {
        let path = head.uri.path().strip_prefix('/').ok_or(ErrorCode::InvalidUri)?;
        let path = if self.target.path_style { self.target.strip(path) } else { path };
        let path_start = head.uri.path().len() - path.len();
        Self::route(
            self.server.clone(),
            self.connection.clone(),
            head,
            self.target.clone(),
            path_start,
            Some(self.version),
        )
    }

    fn route(
        server: Arc<Server>,
        connection: Connection,
        head: Parts,
        target: Target,
        path_start: usize,
        version: Option<Version>,
    ) -> Result<Self> {
        check_headers(&head)?;
        let query = Query::parse(head.uri.query().unwrap_or_default());
        let named_version = if version.is_some() { version } else { requested_version(&head, &query)? };
        let resource = Resource::parse(connection.service, &head.uri.path()[path_start..], &query)?;
        let operation = Operation::route(connection.service, resource.level, &head.method, &query, &head.headers)?;
        query.bounded("timeout", 0..=u32::MAX)?;
        Ok(Self {
            server,
            connection,
            head,
            query,
            version: named_version.unwrap_or(Version::CURRENT),
            has_explicit_version: named_version.is_some(),
            target,
            resource,
            name_resolution: NameResolution::Canonical,
            known_public_access: None,
            operation,
            grant: Grant::Anonymous,
        })
    }

    pub fn service(&self) -> Service {
        self.connection.service
    }

    pub fn seat(&self) -> &Seat {
        &self.connection.seat
    }

    pub fn account(&self) -> &Account {
        &self.target.account
    }

    pub fn scheme(&self) -> &'static str {
        if self.connection.secure { "https://" } else { "http://" }
    }

    pub fn host(&self) -> &str {
        host(&self.head)
    }

    /// The account's URL as this client spells it, with no final slash.
    pub fn endpoint(&self) -> String {
        let (slash, name) = if self.target.path_style { ("/", &*self.account().name) } else { ("", "") };
        (self.scheme(), self.host(), slash, name).to_text()
    }

    /// For a path that names the secondary, the same path on the primary.
    pub fn primary_path(&self) -> Option<String> {
        let (_, rest) = self
            .head
            .uri
            .path()
            .split_once("-secondary")
            .filter(|_| self.target.secondary && self.target.path_style)?;
        let rest = rest.trim_prefix('/');
        let rest = if self.service() == Service::Table { self.target.strip(rest) } else { rest };
        Some(format!("/{}/{rest}", self.account().name))
    }

    /// The container, queue or table that the URL names.
    pub fn parent(&self) -> Parent<'_> {
        self.parent_named(&self.resource.container)
    }

    pub fn parent_named(&self, name: &str) -> Parent<'_> {
        Parent { store: &self.server.store, address: Address::new(self.service(), &self.account().name, name) }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.head.headers.get(name)?.as_bytes()).ok()
    }

    /// A header's value through `parse`, whose `None` becomes Azure's error. An empty header counts as absent.
    pub fn header_with<'a, T>(&'a self, name: &str, parse: impl FnOnce(&'a str) -> Option<T>) -> Result<Option<T>> {
        let value = self.header(name).filter(|value| !value.is_empty());
        value.map(|value| parse(value).ok_or_else(|| Error::invalid_header(name, value).into())).transpose()
    }

    pub fn required_with<'a, T>(&'a self, name: &str, parse: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        self.header_with(name, parse)?.ok_or_else(|| Error::missing_header(name).into())
    }

    /// A number, a boolean or a GUID.
    pub fn parsed_header<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.header_with(name, |value| value.to_ascii_lowercase().parse().ok())
    }

    /// The choice that a header names, in any letter case.
    pub fn header_choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.header_with(name, |value| {
            choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)).map(|found| found.1)
        })
    }

    /// The error for a header that is well formed, but wrong here.
    pub fn invalid_header(&self, name: &str) -> crate::error::Error {
        Error::invalid_header(name, self.header(name).unwrap_or_default()).into()
    }
}

/// A header that is not text, or is the second of its name, must not go unnoticed: it may be a condition.
fn check_headers(head: &Parts) -> Result<()> {
    let has_repeats = head.headers.len() > head.headers.keys_len();
    for (name, value) in &head.headers {
        let starts_with = |starts: &[&str]| starts.iter().any(|start| name.as_str().starts_with(start));
        let is_standard = || starts_with(&["if-", "content-", "cache-", "range"]);
        let is_garbled = str::from_utf8(value.as_bytes()).is_err() && (is_standard() || starts_with(&["x-ms-"]));
        let is_blob_setting = || starts_with(&["x-ms-blob-", "content-", "cache-"]);
        let is_non_ascii_setting = !value.as_bytes().is_ascii() && is_blob_setting();
        // Shared Key signs repeats joined by commas, so they could split a signed value. Metadata has its own error.
        let must_be_unique = || is_standard() || (starts_with(&["x-ms-"]) && !starts_with(&["x-ms-meta-"]));
        let is_repeated =
            has_repeats && must_be_unique() && head.headers.get_all(name).iter().any(|other| other != value);
        let is_too_long = (value.len() > limits::CLIENT_REQUEST_ID_BYTES && name == "x-ms-client-request-id")
            || (value.len() > limits::BLOB_SETTING_BYTES && is_blob_setting());
        if is_garbled || is_non_ascii_setting || is_repeated || is_too_long {
            return Err(Error::invalid_header(name.as_str(), "").into());
        }
    }
    Ok(())
}

fn requested_version(head: &Parts, query: &Query) -> Result<Option<Version>> {
    let Some(header) = head.headers.get("x-ms-version") else {
        return Ok(query.get("api-version").or(query.get("sv")).and_then(Version::parse));
    };
    let text = header.to_str().unwrap_or_default();
    let is_near = |version: Version| version.year() <= Timestamp::now().year() + FUTURE_VERSION_YEARS;
    let known = |&version: &Version| version >= Version::EARLIEST && (version <= Version::CURRENT || is_near(version));
    Version::parse(text).filter(known).map(Some).ok_or_else(|| Error::invalid_header("x-ms-version", text).into())
}
