//! A link to a blob or a container that needs no other credential.

use std::time::Duration;

use hyper::HeaderMap;
use lazulite_wire::sas::Sas;
use lazulite_wire::text::{Percent, Text};
use lazulite_wire::{Level, Query, Resource, Service, Timestamp};

use super::Tenant;
use super::reply::{self, Refusal, Reply, Request};

/// One that current SDKs and tools all read.
const VERSION: &str = "2022-11-02";
const MOST_SECONDS: u32 = 366 * 24 * 60 * 60;

pub fn link(tenant: &Tenant, query: &Query, request: &Request) -> Reply {
    let text = |name| query.get(name).unwrap_or_default();
    let seconds = text("seconds").parse::<u32>().ok().filter(|seconds| (1..=MOST_SECONDS).contains(seconds));
    let seconds = seconds.ok_or_else(|| Refusal::invalid("a link lasts from a second to a year"))?;
    let endpoint = tenant.url(Service::Blob, Some(request));
    let endpoint = endpoint.ok_or_else(|| Refusal::invalid("this server has no Blob service"))?;

    let (container, blob) = (text("container"), text("blob"));
    let (level, kind) = if blob.is_empty() { (Level::Container, "c") } else { (Level::Blob, "b") };
    let expiry = (Timestamp::now() + Duration::from_secs(seconds.into())).whole_seconds();
    let expiry = expiry.iso_trimmed().to_text();
    let fields = ("sv=", VERSION, "&sr=", kind, "&sp=", Percent(text("permissions"))).to_text();
    let fields = (fields, "&se=", Percent(&expiry)).to_text();
    let (parsed, resource) = (Query::parse(&fields), Resource::new(level, container, blob));
    let sas = Sas::parse(&parsed).map_err(|_| Refusal::invalid("permissions must be SAS permission letters"))?;
    let signed = sas
        .string_to_sign(Service::Blob, &tenant.name, &resource, &HeaderMap::new())
        .map_err(|_| Refusal::invalid("a SAS cannot sign a name that holds a control character"))?;
    let signature = Percent(&tenant.key.sign(signed.as_bytes())).to_text();
    reply::json(&format!("{endpoint}/{}?{fields}&sig={signature}", path(container, blob)))
}

/// Clients resolve `.` and `..` in a path, but not between escaped slashes.
fn path(container: &str, blob: &str) -> String {
    let segments = [container].into_iter().chain(blob.split('/').filter(|_| !blob.is_empty()));
    let segments: Vec<_> = segments.map(|segment| Percent(segment).to_text()).collect();
    segments.join(if segments.iter().any(|segment| segment == "." || segment == "..") { "%2F" } else { "/" })
}
