//! Copy sources on other servers. Any client could make this one fetch any address, so each host must be allowed.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use http::header::{AUTHORIZATION, CONTENT_RANGE, RANGE};
use http::uri::Authority;
use http::{StatusCode, Uri};
use lazulite_wire::ErrorCode::CannotVerifyCopySource;
use lazulite_wire::limits;
use lazulite_wire::text::Text;
use reqwest::redirect::Policy;
use reqwest::{Client, Url};

use super::conditions::Conditions;
use super::download::Selection;
use super::head::{Head, Kind};
use super::place::Slot;
use super::settings::Settings;
use super::source::{AUTHORIZATION_HEADER, Source, source_error};
use crate::StartError;
use crate::error::{Error, Result};
use crate::metadata::Metadata;
use crate::request::Request;

const REDIRECTS: usize = 5;
const STALL: Duration = Duration::from_secs(60);

pub struct CopyHosts {
    allowed: Arc<[Authority]>,
    client: Option<Client>,
}

/// An entry with no port allows only the scheme's own.
fn allows(allowed: &[Authority], url: &Url) -> bool {
    let is_port = |entry: &Authority| {
        entry.port_u16().map_or(url.port().is_none(), |port| Some(port) == url.port_or_known_default())
    };
    allowed
        .iter()
        .any(|entry| url.host_str().is_some_and(|host| host.eq_ignore_ascii_case(entry.host())) && is_port(entry))
}

fn refused(why: &'static str) -> Error {
    CannotVerifyCopySource.because(why).with_status(StatusCode::FORBIDDEN).into()
}

/// The library's message would hold the URL, and with it the signature.
fn unreachable(error: reqwest::Error) -> Error {
    CannotVerifyCopySource.because(format!("The copy source could not be read: {}.", error.without_url())).into()
}

impl CopyHosts {
    pub fn new(hosts: &[String]) -> Result<Self, StartError> {
        let parse = |host: &String| host.parse().map_err(|_| StartError::CopyHost(host.clone()));
        let allowed: Arc<[Authority]> = hosts.iter().map(parse).collect::<Result<_, _>>()?;
        let followed = allowed.clone();
        let redirects =
            Policy::custom(move |hop| match allows(&followed, hop.url()) && hop.previous().len() <= REDIRECTS {
                true => hop.follow(),
                false => hop.error("it redirects to a host that is not allowed"),
            });
        let builder = Client::builder().redirect(redirects).referer(false).connect_timeout(STALL).read_timeout(STALL);
        let client = (!allowed.is_empty()).then(|| builder.build()).transpose();
        Ok(Self { allowed, client: client.map_err(|error| StartError::Tls(error.to_string()))? })
    }

    pub(super) fn allows(&self, url: &Uri) -> bool {
        self.parse_allowed_url(url).is_some()
    }

    fn parse_allowed_url(&self, url: &Uri) -> Option<Url> {
        Url::parse(&url.to_string()).ok().filter(|url| allows(&self.allowed, url))
    }

    pub(super) async fn open(&self, request: &Request, url: &Uri, selection: Selection) -> Result<Source> {
        let (url, client) = self.parse_allowed_url(url).zip(self.client.as_ref()).ok_or_else(|| {
            refused("The copy source is on another server. Start this one with --allow-copy-from HOST to allow that.")
        })?;
        let mut get = client.get(url).header("x-ms-version", request.version.to_text());
        for (name, value) in Conditions::forwarded(request)
            .chain(request.header(AUTHORIZATION_HEADER).map(|token| (AUTHORIZATION.as_str(), token)))
        {
            get = get.header(name, value);
        }
        let range = if let Selection::Bytes(range) = selection { range } else { None };
        if let Some(range) = &range {
            let last = if range.end == u64::MAX { String::new() } else { (range.end - 1).to_text() };
            get = get.header(RANGE, ("bytes=", range.start, "-", last).to_text());
        }
        let response = get.send().await.map_err(unreachable)?;
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        if !response.status().is_success() {
            let code = header("x-ms-error-code").unwrap_or_default();
            return Err(source_error(response.status(), code, "The copy source refused the request.").into());
        }
        let starts_right = |start: u64| {
            header(CONTENT_RANGE.as_str()).is_some_and(|sent| sent.starts_with(&format!("bytes {start}-")))
        };
        let size = response.content_length().filter(|_| range.is_none_or(|range| starts_right(range.start)));
        let size = size.ok_or_else(|| refused("The copy source must state its length, and honour ranges."))?;
        let kind = header("x-ms-blob-type")
            .and_then(Kind::parse)
            .filter(|kind| kind.sequence().is_none() || size % limits::PAGE_BYTES == 0);
        let (settings, metadata) =
            (Settings::from_standard(response.headers()), Metadata::from_response(response.headers()));
        let head = Head { kind: kind.unwrap_or_default(), size, settings, metadata, ..Head::default() };
        let stream = response.bytes_stream().map_err(unreachable).boxed();
        Ok(Source { url: String::new(), slot: Slot::Current, head, extents: None, size, stream })
    }
}
