//! A line of a Storage Analytics log.
//!
//! ```text
//! line   = field (";" field)*           30 fields in version 1.0 and 38 in 2.0, in the order of `Record`
//! field  = bare | '"' text '"' | ""     which fields are quoted is fixed, and their text is HTML-encoded
//! ```

mod logging_change;
mod parse;
mod status;
mod write;

use std::borrow::Cow;

pub use self::logging_change::LoggingChange;
pub use self::status::{Authentication, Outcome, status};
pub use self::write::redact;
use crate::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    V1,
    V2,
}

impl Format {
    pub fn parse(text: &str) -> Option<Self> {
        [Self::V1, Self::V2].into_iter().find(|format| format.name() == text)
    }

    pub fn name(self) -> &'static str {
        ["1.0", "2.0"][self as usize]
    }
}

/// One request, or one part of a batch or copy. Text is as the client sent it, and empty when there is none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record<'a> {
    pub format: Format,
    pub start: Timestamp,
    /// See [`crate::Operation::log_name`].
    pub operation: &'a str,
    /// See [`status`].
    pub status: &'a str,
    /// None if the client went away first.
    pub http_status: Option<u16>,
    pub end_to_end_ms: u64,
    pub server_ms: u64,
    pub authentication: Authentication,
    /// Empty for a SAS or an anonymous request.
    pub requester_account: &'a str,
    pub owner_account: &'a str,
    /// See [`crate::Service::name`]. Azure also logs `file`.
    pub service: &'a str,
    /// The whole URL, still percent-encoded. Its signature is left out when the line is written.
    pub url: Cow<'a, str>,
    /// `/account/container/blob`, `/account/queue` or `/account/table`. For an entity, `/PartitionKey/RowKey` may follow.
    pub object_key: Cow<'a, str>,
    pub request_id: &'a str,
    /// 0 for the request itself. The parts of a batch or copy count from 1, and repeat its sizes.
    pub operation_index: u32,
    /// An IP address, with or without a port.
    pub client_address: &'a str,
    pub api_version: &'a str,
    pub request_header_bytes: u64,
    pub request_body_bytes: u64,
    pub response_header_bytes: u64,
    pub response_body_bytes: u64,
    pub content_length: u64,
    pub request_md5: Cow<'a, str>,
    pub server_md5: Cow<'a, str>,
    pub etag: Cow<'a, str>,
    /// An HTTP date is respelled as the log's `Monday, 08-Sep-14 18:49:25 GMT` when the line is written.
    pub last_modified: &'a str,
    /// `If-Match=...`, joined by `;`, or a [`LoggingChange`].
    pub conditions: Cow<'a, str>,
    pub user_agent: Cow<'a, str>,
    pub referrer: Cow<'a, str>,
    pub client_request_id: Cow<'a, str>,
    /// Only in version 2.0.
    pub identity: Identity<'a>,
}

/// Whose bearer token a request carried.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity<'a> {
    pub object_id: Cow<'a, str>,
    pub tenant_id: Cow<'a, str>,
    pub application_id: Cow<'a, str>,
    pub audience: Cow<'a, str>,
    pub issuer: Cow<'a, str>,
    pub principal_name: &'a str,
    /// JSON that names the role assignments used.
    pub authorization: Cow<'a, str>,
}
