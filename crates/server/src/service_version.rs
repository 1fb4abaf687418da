//! Which service version a Blob request runs under, and what older versions leave out of a response.

use http::HeaderValue;
use http::header::ETAG;
use lazulite_store::{Prefetch, View};
use lazulite_wire::{Service, Version};

use crate::error::{Error, Result};
use crate::properties::Properties;
use crate::request::Request;
use crate::response::Response;

/// The first version with quoted ETags and open-ended ranges.
pub const HTTP_CONFORMANCE: Version = Version::new(2011, 8, 18);

/// Blob response headers by the version that introduced them, newest first.
const INTRODUCED_HEADERS: [(Version, &[&str]); 7] = [
    (Version::new(2019, 12, 12), &["x-ms-tag-count", "x-ms-version-id"]),
    (Version::new(2017, 11, 9), &["x-ms-creation-time"]),
    (Version::new(2016, 5, 31), &["x-ms-blob-content-md5"]),
    (Version::new(2015, 12, 11), &["x-ms-server-encrypted", "x-ms-request-server-encrypted"]),
    (Version::new(2013, 8, 15), &["content-disposition"]),
    (
        Version::new(2012, 2, 12),
        &[
            "x-ms-lease-state",
            "x-ms-lease-duration",
            "x-ms-copy-id",
            "x-ms-copy-source",
            "x-ms-copy-status",
            "x-ms-copy-progress",
            "x-ms-copy-completion-time",
        ],
    ),
    (HTTP_CONFORMANCE, &["accept-ranges"]),
];

/// Runs a Blob request that names no version under the account's `DefaultServiceVersion`, if it has one.
///
/// Such requests are mostly anonymous, so the same store read fetches the container's public access level.
pub async fn apply_default_version(request: &mut Request) -> Result<()> {
    if request.has_explicit_version || request.service() != Service::Blob {
        return Ok(());
    }
    Box::pin(load_default_version(request)).await
}

async fn load_default_version(request: &mut Request) -> Result<()> {
    let properties_key = Properties::key(&request.account().name, Service::Blob);
    let address = request.parent().address;
    let prefetch = {
        let keys = [properties_key.clone().into(), address.key.clone()];
        move |prefetch: &mut Prefetch| keys.iter().for_each(|key: &bytes::Bytes| prefetch.key(key.clone()))
    };
    let read_settings = move |view: &dyn View| {
        let public_access = address.find(view)?.and_then(|entry| entry.public_access);
        Ok::<_, Error>((Properties::get(view, &properties_key)?.default_version, public_access))
    };
    let (default_version, public_access) = request.server.store.read(prefetch, read_settings).await?;
    request.known_public_access = Some(public_access);
    if let Some(version) = default_version.as_deref().and_then(Version::parse) {
        request.version = version;
    }
    Ok(())
}

/// Rewrites a Blob response into the form of `version`.
pub fn adapt_blob_response(response: &mut Response, version: Version) {
    for (_, names) in INTRODUCED_HEADERS.iter().take_while(|(first_version, _)| version < *first_version) {
        for name in *names {
            response.headers.remove(*name);
        }
    }
    if version < HTTP_CONFORMANCE
        && let Some(etag) = response.headers.get_mut(ETAG)
        && let Some(unquoted) = etag.as_bytes().strip_circumfix(b"\"", b"\"")
        && let Ok(unquoted) = HeaderValue::from_bytes(unquoted)
    {
        *etag = unquoted;
    }
}
