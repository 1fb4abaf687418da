//! A job's row, in version 1: the PartitionKey is the job's id, the RowKey is empty, and the rest is [`Row`].

use std::fmt;
use std::time::SystemTime;

use lazulite_wire::text::Text;
use lazulite_wire::{Service, Timestamp, names};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
const MAX_ID_CHARS: usize = 128;
/// `Tries` is stored as an Edm.Int32, and a worker adds one to it.
const MAX_TRIES: u32 = i32::MAX as u32 - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Waiting for its first try, or its next.
    Queued,
    /// A worker has it. Short first tries go straight from `Queued` to their result, which saves a write.
    Running,
    Done,
    /// Its message is in the poison queue.
    Failed,
}

impl Status {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Failed)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["queued", "running", "done", "failed"][*self as usize])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Row {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    pub id: String,
    pub status: Status,
    pub queue: String,
    /// In ISO 8601, in UTC.
    pub submitted: String,
    /// Those that outages and shutdowns cut short are not counted.
    pub tries: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_bytes: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
    /// Why the last try failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The message that a worker last took for this job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    /// Its copy in the poison queue, while the job is `Failed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poison_message_id: Option<String>,
    /// The data container of the worker that poisoned it, where a retry stores a long message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_container: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
}

impl Row {
    /// Parses the entity whose PartitionKey is `id`. Rejects values that would make a later request invalid.
    pub(super) fn from_entity(id: &str, entity: serde_json::Value) -> Result<Self, String> {
        let row: Self = serde_json::from_value(entity).map_err(|error| error.to_string())?;
        if row.id != id {
            return Err("its Id differs from its PartitionKey".into());
        }
        if names::check(Service::Queue, &row.queue).is_err() {
            return Err("its Queue is not a valid queue name".into());
        }
        if row.data_container.as_deref().is_some_and(|name| names::check(Service::Blob, name).is_err()) {
            return Err("its DataContainer is not a valid container name".into());
        }
        if row.tries > MAX_TRIES {
            return Err(format!("its Tries is over {MAX_TRIES}"));
        }
        if row.poison_message_id.as_deref().is_some_and(|message_id| check_id(message_id).is_err()) {
            return Err("its PoisonMessageId is not a message's id".into());
        }
        Ok(row)
    }

    pub(crate) fn queued(id: &str, queue: &str, input: Option<String>, submitted: SystemTime) -> Self {
        Self {
            version: VERSION,
            id: id.to_owned(),
            status: Status::Queued,
            queue: queue.to_owned(),
            submitted: Timestamp::from(submitted).iso().to_text(),
            tries: 0,
            input,
            output: None,
            output_bytes: None,
            notes: None,
            error: None,
            message_id: None,
            poison_message_id: None,
            data_container: None,
            fingerprint: None,
        }
    }

    /// Whether this is the message that a worker last took for the job.
    pub(crate) fn is_from(&self, message_id: &str) -> bool {
        self.message_id.as_deref() == Some(message_id)
    }
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        VERSION => Ok(VERSION),
        other => Err(serde::de::Error::custom(format!("its version is {other}, and this program reads {VERSION}"))),
    }
}

/// An id must be fit for a table's key.
pub(crate) fn check_id(id: &str) -> Result<(), String> {
    let fits = (1..=MAX_ID_CHARS).contains(&id.chars().count());
    if fits && lazulite_wire::names::check_entity_key("PartitionKey", id).is_ok() {
        return Ok(());
    }
    Err(format!("a job's id has 1 to {MAX_ID_CHARS} characters, and no / \\ # ? or control character"))
}
