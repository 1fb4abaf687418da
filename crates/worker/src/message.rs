//! From a queue message's text to a job's body, and back.
//!
//! ```text
//! text     = body | envelope                        each as it is, or in base64, as the encoding says
//! envelope = {"$blob": "container/name", "$id"?}    the blob holds a body or an envelope, as it is
//!          | {"$text": text, "$id"?}                a poisoned message, sent again under its job's id
//! ```
//!
//! An envelope is understood without base64 too, whatever the encoding: `{` is not a base64 character.

use std::str::FromStr;

use bytes::Bytes;
use lazulite_client::{Account, Blob, BlobName, Queue};
use lazulite_wire::text::without_bom;
use lazulite_wire::{limits, text};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use crate::containers::AllowedContainers;
use crate::resources::Budget;
use crate::{Failure, Names, ledger};

const MAX_BODY_BYTES: u64 = 256 << 20;
/// Escaping can make a 64 KiB text six times as long.
const MAX_ENVELOPE_BYTES: usize = 8 * limits::MESSAGE_BYTES;
/// A blob holds a text, which names a blob, which holds the body.
const MAX_ENVELOPES: usize = 3;

/// How senders spell a message's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// As it is. Today's Azure SDKs do this by default.
    Plain,
    /// As Azure Functions, Event Grid and older SDKs do.
    Base64,
    /// A JSON object, either way.
    Json,
}

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "plain" => Ok(Self::Plain),
            "base64" => Ok(Self::Base64),
            _ => Err("expected plain or base64"),
        }
    }
}

impl Encoding {
    /// The body that a message's text spells, or its envelope.
    pub fn decode(self, text: &str) -> Result<Bytes, Failure> {
        let refusal = match self {
            Self::Base64 if Envelope::parse(text.as_bytes()).is_none() => "the message is not base64",
            Self::Json if !is_object(text.as_bytes()) => "the message is not a JSON object, plain or in base64",
            _ => return Ok(Bytes::copy_from_slice(text.as_bytes())),
        };
        let body = text::from_base64(text.replace(|c: char| c.is_ascii_whitespace(), ""));
        let body = body.filter(|body| self == Self::Base64 || is_object(body));
        body.map(Bytes::from).ok_or_else(|| Failure::permanent(refusal))
    }
}

fn is_object(json: &[u8]) -> bool {
    without_bom(json).trim_ascii_start().starts_with(b"{")
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope {
    #[serde(rename = "$blob", skip_serializing_if = "Option::is_none")]
    blob: Option<String>,
    #[serde(rename = "$text", skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(rename = "$id", skip_serializing_if = "Option::is_none")]
    id: Option<String>,
}

impl Envelope {
    fn parse(json: &[u8]) -> Option<Self> {
        if json.len() > MAX_ENVELOPE_BYTES || !is_object(json) {
            return None;
        }
        let envelope: Self = serde_json::from_slice(without_bom(json)).ok()?;
        (envelope.blob.is_some() != envelope.text.is_some()).then_some(envelope)
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).expect("an envelope holds only strings")
    }
}

/// `text`, made to keep this job's `id` when it is sent as a new message.
pub(crate) fn with_id(text: &str, id: &str) -> String {
    Envelope { text: Some(text.to_owned()), id: Some(id.to_owned()), blob: None }.to_json()
}

/// What a message's envelopes held, beside its body.
#[derive(Default)]
pub(crate) struct Wrapping {
    pub id: Option<String>,
    /// To be deleted after the message, each with the ETag that was read: a sender may use a name again.
    pub blobs: Vec<(Blob, String)>,
    /// Whether a `$blob` does not exist, as is the case once its job is done.
    pub is_blob_missing: bool,
    memory: Option<OwnedSemaphorePermit>,
}

impl Wrapping {
    /// The body of a message. Its blobs must be in `containers`, since they reach the handler and are then deleted.
    pub async fn open(
        &mut self,
        text: &str,
        encoding: Encoding,
        account: &Account,
        containers: &AllowedContainers,
        memory: &Budget,
    ) -> Result<Bytes, Failure> {
        let mut body = encoding.decode(text)?;
        for _ in 0..=MAX_ENVELOPES {
            let Some(envelope) = Envelope::parse(&body) else { return Ok(body) };
            if let (None, Some(id)) = (&self.id, envelope.id) {
                ledger::check_id(&id).map_err(Failure::permanent)?;
                self.id = Some(id);
            }
            body = match envelope.blob {
                Some(name) => {
                    let name = name.parse().map_err(Failure::permanent)?;
                    containers.check_blob("$blob", &name)?;
                    self.download(account.blob(&name)?, memory).await?
                }
                None => encoding.decode(&envelope.text.unwrap_or_default())?,
            };
        }
        Err(Failure::permanent(format!("the message is wrapped more than {MAX_ENVELOPES} times")))
    }

    async fn download(&mut self, blob: Blob, memory: &Budget) -> Result<Bytes, Failure> {
        let properties = blob.properties().await.inspect_err(|error| self.is_blob_missing = error.is_not_found())?;
        if properties.size > MAX_BODY_BYTES {
            let (name, limit) = (blob.name(), MAX_BODY_BYTES >> 20);
            return Err(Failure::permanent(format!("{name} is over the limit of {limit} MiB for a message")));
        }
        self.free_memory();
        self.memory = Some(memory.reserve(properties.size).await);
        let body = blob.read(0..properties.size, &properties.etag).await?;
        self.blobs.push((blob, properties.etag));
        Ok(body)
    }

    pub fn free_memory(&mut self) {
        self.memory = None;
    }
}

/// Puts messages of any length on a queue.
pub struct Sender {
    account: Account,
    queue: Queue,
    container: String,
}

impl Sender {
    pub fn new(account: &Account, names: &Names) -> lazulite_client::Result<Self> {
        let queue = account.queue(&names.queue)?;
        Ok(Self { account: account.clone(), queue, container: names.data_container.clone() })
    }

    /// Sends `text` as it is, or over 64 KiB as a blob and a reference to it. Returns the message's id.
    ///
    /// With the job's `id`, a reference that reaches the queue twice is known for a repeat after its blob is deleted.
    pub async fn send(&self, text: &str, id: Option<&str>) -> lazulite_client::Result<String> {
        if text.len() <= limits::MESSAGE_BYTES {
            return self.queue.send(text).await;
        }
        let name: BlobName = format!("{}/messages/{}", self.container, uuid::Uuid::new_v4()).parse()?;
        self.account.blob(&name)?.write(Bytes::copy_from_slice(text.as_bytes()), "text/plain; charset=utf-8").await?;
        self.queue.send(&Envelope { blob: Some(name.to_string()), id: id.map(Into::into), text: None }.to_json()).await
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[test]
    fn the_encoding_is_never_guessed() {
        assert_eq!(Encoding::Plain.decode("dGVzdA==").unwrap(), "dGVzdA==");
        assert_eq!(Encoding::Base64.decode("dGVz\r\ndA==").unwrap(), "test");
        assert_matches!(Encoding::Base64.decode(r#"{"a": 1}"#), Err(Failure::Permanent(_)));
        assert_eq!(Encoding::Base64.decode(r#"{"$blob": "a/b"}"#).unwrap(), r#"{"$blob": "a/b"}"#);
    }

    #[test]
    fn json_is_plain_or_base64() {
        assert_eq!(Encoding::Json.decode(" {}").unwrap(), " {}");
        assert_eq!(Encoding::Json.decode("e30=").unwrap(), "{}");
        assert_eq!(without_bom(&Encoding::Json.decode("77u/e30=").unwrap()), b"{}");
        for text in ["", "dGVzdA==", "[1]"] {
            assert_matches!(Encoding::Json.decode(text), Err(Failure::Permanent(_)), "{text}");
        }
    }

    #[test]
    fn only_an_exact_envelope_is_opened() {
        assert!(Envelope::parse(with_id("x", "1").as_bytes()).is_some());
        for body in [r#"{"$blob": "a/b", "more": 1}"#, r#"{"$id": "1"}"#, "{}", r#"["a/b", null, null]"#] {
            assert!(Envelope::parse(body.as_bytes()).is_none(), "{body}");
        }
    }
}
