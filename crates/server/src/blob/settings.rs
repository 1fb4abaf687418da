//! The HTTP headers that are stored with a blob and sent with its content.

use lazulite_wire::ErrorCode::InvalidMd5;
use lazulite_wire::sas::RESPONSE_FIELDS;
use lazulite_wire::text::{Base64, from_base64};
use lazulite_wire::xml::Writer;
use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::request::Request;
use crate::response::Response;

/// Each one's header, the header that sets it, and its element in a listing, in the order of [`RESPONSE_FIELDS`].
const NAMES: [(&str, &str, &str); 5] = [
    ("cache-control", "x-ms-blob-cache-control", "Cache-Control"),
    ("content-disposition", "x-ms-blob-content-disposition", "Content-Disposition"),
    ("content-encoding", "x-ms-blob-content-encoding", "Content-Encoding"),
    ("content-language", "x-ms-blob-content-language", "Content-Language"),
    ("content-type", "x-ms-blob-content-type", "Content-Type"),
];
const CONTENT_TYPE_INDEX: usize = 4;
const DEFAULTS: [Option<&str>; 5] = [None, None, None, None, Some("application/octet-stream")];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// `None` takes the default, and an empty value has been cleared.
    headers: [Option<String>; 5],
    /// As the client stated it. Set Blob Properties checks not even its length.
    pub md5: Option<Vec<u8>>,
}

impl Settings {
    /// From the `x-ms-blob-` headers.
    pub fn from_request(request: &Request) -> Result<Self> {
        let headers =
            NAMES.map(|(_, setter, _)| request.header(setter).filter(|value| !value.is_empty()).map(str::to_owned));
        Ok(Self { headers, md5: request.header_with("x-ms-blob-content-md5", from_base64).map_err(|_| InvalidMd5)? })
    }

    /// For Put Blob and Put Block List. The JavaScript SDK's tests show that Set Blob Properties stores any length.
    pub fn check_md5_length(&self) -> Result<()> {
        ensure(self.md5.as_ref().is_none_or(|md5| md5.len() == 16), InvalidMd5)
    }

    /// From the standard headers of a request or a response.
    pub fn from_standard(headers: &http::HeaderMap) -> Self {
        let value = |name| str::from_utf8(headers.get(name)?.as_bytes()).ok().filter(|value| !value.is_empty());
        Self { headers: NAMES.map(|(name, ..)| value(name).map(str::to_owned)), md5: None }
    }

    /// Set Blob Properties clears a Content-Type that it does not state, where a new blob gets the default.
    pub fn without_default_content_type(mut self) -> Self {
        self.headers[CONTENT_TYPE_INDEX].get_or_insert_default();
        self
    }

    /// Fills the gaps in these from `other`.
    pub fn or(mut self, other: Self) -> Self {
        for (ours, theirs) in self.headers.iter_mut().zip(other.headers) {
            *ours = ours.take().or(theirs);
        }
        Self { md5: self.md5.or(other.md5), ..self }
    }

    /// Adds all but the MD5, as any SAS of the request overrides them.
    pub fn add_to(&self, mut response: Response, request: &Request) -> Response {
        for (((name, ..), field), value) in NAMES.into_iter().zip(RESPONSE_FIELDS).zip(self.values()) {
            let signed = request.grant.signs_overrides().then(|| request.query.non_empty(field)).flatten();
            response = response.optional(name, signed.or(value));
        }
        response
    }

    pub fn write(&self, xml: &mut Writer) {
        NAMES
            .into_iter()
            .zip(self.values())
            .for_each(|((.., element), value)| xml.leaf(element, value.unwrap_or_default()));
        xml.element("Content-MD5", |xml| self.md5.iter().for_each(|md5| xml.text(Base64(md5))));
    }

    fn values(&self) -> impl Iterator<Item = Option<&str>> {
        let values = self.headers.iter().zip(DEFAULTS).map(|(value, default)| value.as_deref().or(default));
        values.map(|value| value.filter(|value| !value.is_empty()))
    }
}
