//! The source of a copy. One of this server's blobs is read from the store, and authorized as a request for it would be.

use std::net::IpAddr;
use std::sync::Arc;

use http::header::{AUTHORIZATION, HeaderName};
use http::uri::{Authority, Scheme};
use http::{StatusCode, Uri};
use lazulite_wire::ErrorCode::{CannotVerifyCopySource, ConditionNotMet, SourceConditionNotMet};
use lazulite_wire::log::redact;
use lazulite_wire::{Error, Operation};

use super::conditions::Conditions;
use super::download::{Lookup, Selection};
use super::extent::Extent;
use super::head::Head;
use super::name::{check_name, resolve_name};
use super::place::Slot;
use crate::auth::{self, Grant};
use crate::body::Body;
use crate::error::Result;

use crate::request::{Connection, Request};
use crate::response::ByteStream;
use crate::target::Target;
use crate::unsupported;

const HEADER: &str = "x-ms-copy-source";
pub const AUTHORIZATION_HEADER: &str = "x-ms-copy-source-authorization";
const CLOUD_HOST_SUFFIXES: [&str; 3] =
    [".blob.core.windows.net", ".blob.core.chinacloudapi.cn", ".blob.core.usgovcloudapi.net"];
const TAG_OPTION: &str = "x-ms-copy-source-tag-option";

pub fn is_named(request: &Request) -> bool {
    request.header(HEADER).is_some()
}

pub struct Source {
    /// Without its signature.
    pub url: String,
    pub slot: Slot,
    pub head: Head,
    /// The extents whose contents the stream holds. Those of another server's blob are not known.
    pub extents: Option<Vec<Extent>>,
    pub size: u64,
    pub stream: ByteStream,
}

impl Source {
    pub async fn open(request: &Arc<Request>, body: &Body, selection: Selection) -> Result<Self> {
        if body.length() != Some(0) {
            return Err(request.invalid_header("content-length"));
        }
        let text = request.required_with(HEADER, Some)?;
        let url = text.replace(' ', "%20").parse::<Uri>().ok().filter(|url| url.scheme().is_some());
        let url = url.ok_or_else(|| Error::invalid_header(HEADER, &redact(text)))?;
        let mut conditions = Conditions::of_source(request)?;
        let on_tags = conditions.split_off_tags();
        let opened = match find_local_source(request, &url) {
            Some(local) => open_ours(request, local, conditions, selection).await,
            None => request.server.copy_hosts.open(request, &url, selection).await,
        };
        let source = opened.map_err(|error| error.map_refusal(|error| unverified(request, &error)))?;
        // Azure reports this condition as the request's own. Another server has checked it already.
        if source.extents.is_some() {
            on_tags.check_tags(&source.head)?;
        }
        Ok(Self { url: redact(text).into(), ..source })
    }

    /// Gives `new` the source's metadata, unless it has its own, and its tags if the request asks for them.
    pub fn lend(&self, request: &Request, new: &mut Head) -> Result<()> {
        if new.metadata.is_empty() {
            new.metadata = self.head.metadata.clone();
        }
        if copies_tags(request)? {
            new.tags = if new.tags.count().is_none() {
                self.head.tags.clone()
            } else {
                return Err(request.invalid_header(TAG_OPTION));
            };
        }
        Ok(())
    }
}

fn copies_tags(request: &Request) -> Result<bool> {
    Ok(request.header_choice(TAG_OPTION, &[("COPY", true), ("REPLACE", false)])? == Some(true))
}

/// A source that is read from this server's store.
struct LocalSource {
    url: Uri,
    /// Whether it counts as read over HTTPS.
    secure: bool,
}

fn find_local_source(request: &Request, url: &Uri) -> Option<LocalSource> {
    let authority = url.authority()?;
    let is_https = url.scheme() == Some(&Scheme::HTTPS);
    if is_ours(request, authority) {
        return Some(LocalSource { url: url.clone(), secure: is_https && request.connection.secure });
    }
    // The Azure CLI builds a source URL from the account's cloud host, whatever endpoint it uses. An operator who has
    // allowed that host means the account of the same name in Azure.
    let host = authority.host().to_ascii_lowercase();
    let account = CLOUD_HOST_SUFFIXES.iter().find_map(|suffix| host.strip_suffix(suffix))?;
    let is_own_account = request.server.accounts.contains_key(account.trim_suffix("-secondary"));
    if !is_own_account || request.server.copy_hosts.allows(url) {
        return None;
    }
    let path_style_url = format!("/{account}{}", url.path_and_query()?).parse().ok()?;
    Some(LocalSource { url: path_style_url, secure: is_https })
}

/// Whether a URL's host is this server, as the client knows it. Getting that wrong is safe: the source is still authorized.
fn is_ours(request: &Request, source: &Authority) -> bool {
    let Ok(own) = request.host().parse::<Authority>() else { return false };
    let without_account = |authority: &Authority| match Target::from_host(&request.server, authority.host()) {
        Some(_) => authority.host().split_once('.').map_or("", |(_, rest)| rest).to_ascii_lowercase(),
        None => authority.host().to_ascii_lowercase(),
    };
    let host = without_account(source);
    let is_loopback = host.rsplit('.').next() == Some("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let port = |authority: &Authority| authority.port_u16().filter(|port| !matches!(port, 80 | 443));
    (host == without_account(&own) && port(source) == port(&own))
        || (is_loopback && port(source) == Some(request.connection.local_port))
}

async fn open_ours(
    request: &Arc<Request>,
    source: LocalSource,
    conditions: Conditions,
    selection: Selection,
) -> Result<Source> {
    let connection = Connection { secure: source.secure, ..request.connection.clone() };
    let (mut head, ()) = http::Request::new(()).into_parts();
    head.uri = source.url;
    let forwarded = [(AUTHORIZATION, AUTHORIZATION_HEADER), (HeaderName::from_static("x-ms-version"), "x-ms-version")];
    head.headers
        .extend(forwarded.into_iter().filter_map(|(name, ours)| Some((name, request.head.headers.get(ours)?.clone()))));
    let mut read = Request::parse(request.server.clone(), connection, head)?;
    if read.operation != Operation::GetBlob {
        return Err(lazulite_wire::ErrorCode::InvalidUri.into());
    }
    resolve_name(&mut read).await?;
    read.grant = match auth::authenticate(&read).await? {
        Grant::Anonymous if lends_credential(request, &read) => request.grant.clone(),
        own => own,
    };
    auth::permit(&read).await?;
    check_name(&read)?;
    unsupported::refuse(&read)?;
    if copies_tags(request)? || request.header("x-ms-source-if-tags").is_some() {
        read.operation = Operation::GetBlobTags;
        auth::permit(&read).await?;
    }

    let download = Lookup::with_conditions(&Arc::new(read), conditions)?.download(selection).await?;
    let (size, extents) = (download.size(), Some(download.extents.clone()));
    let (found, stream) = download.into_stream();
    Ok(Source { url: String::new(), slot: found.slot, head: found.head, extents, size, stream })
}

/// Within an account, Copy Blob reads its source with its own credential, if that covers the whole account.
fn lends_credential(request: &Request, read: &Request) -> bool {
    request.operation == Operation::CopyBlob
        && request.account().name == read.account().name
        && request.grant.spans_account()
}

/// How Azure reports what the source answered.
fn unverified(request: &Request, error: &Error) -> Error {
    if error.code() == CannotVerifyCopySource {
        return error.clone();
    }
    if error.code() == ConditionNotMet && request.operation == Operation::CopyBlob {
        return SourceConditionNotMet.into();
    }
    source_error(error.status(), error.code().as_str(), error.message())
}

pub fn source_error(status: StatusCode, code: &str, message: &str) -> Error {
    let error = CannotVerifyCopySource.because(message.to_owned()).with_status(status);
    let error = error.detail("CopySourceStatusCode", status.as_u16()).detail("CopySourceErrorCode", code);
    error
        .detail("CopySourceErrorMessage", message)
        .header(HeaderName::from_static("x-ms-copy-source-status-code"), status.as_u16())
        .header(HeaderName::from_static("x-ms-copy-source-error-code"), code)
}
