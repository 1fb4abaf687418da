//! What a URL's path names, once the account is taken off it.

use percent_encoding::percent_decode_str;

use crate::ErrorCode::{InvalidInput, InvalidUri};
use crate::filter::take_string;
use crate::{Query, Result, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Service {
    Blob,
    Queue,
    Table,
}

impl Service {
    pub const ALL: [Self; 3] = [Self::Blob, Self::Queue, Self::Table];

    /// As in prose and connection strings.
    pub fn title(self) -> &'static str {
        ["Blob", "Queue", "Table"][self as usize]
    }

    /// As in a SAS's `ss` and `sks`.
    pub fn letter(self) -> &'static str {
        &self.name()[..1]
    }

    /// As in host names and signatures.
    pub fn name(self) -> &'static str {
        ["blob", "queue", "table"][self as usize]
    }
}

/// The shape of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// `/`
    Account,
    /// `/name`: a container, a queue, or a table's entities.
    Container,
    /// `/container/blob`
    Blob,
    /// `/queue/messages`
    Messages,
    /// `/queue/messages/id`
    Message,
    /// `/Tables`
    Tables,
    /// `/Tables('name')`
    TablesEntry,
    /// `/table(PartitionKey='a',RowKey='b')`
    Entity,
    /// `/$batch`
    Batch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub level: Level,
    /// The container, queue or table.
    pub container: String,
    /// The blob's name before [`names::classify_blob_name`], the message's id, or the PartitionKey.
    pub item: String,
    /// An entity's, unless the URL does not hold both keys.
    pub row_key: Option<String>,
}

impl Resource {
    /// `path` is still percent-encoded, and has no leading slash.
    pub fn parse(service: Service, path: &str, query: &Query) -> Result<Self> {
        let path = percent_decode_str(path).decode_utf8().map_err(|_| InvalidUri)?;
        let resource = match service {
            _ if path.is_empty() => Self::new(Level::Account, "", ""),
            Service::Blob => Self::blob(&path, query)?,
            Service::Queue => Self::queue(&path)?,
            Service::Table => Self::table(&path)?,
        };
        let is_metrics = service == Service::Table && names::is_metrics_table(&resource.container);
        if !is_metrics && !matches!(resource.level, Level::Account | Level::Tables | Level::Batch) {
            names::check(service, &resource.container)?;
        }
        Ok(resource)
    }

    pub fn new(level: Level, container: &str, item: &str) -> Self {
        Self { level, container: container.to_owned(), item: item.to_owned(), row_key: None }
    }

    /// An entity's PartitionKey and RowKey.
    pub fn entity_keys(&self) -> Result<(&str, &str)> {
        Ok((&self.item, self.row_key.as_deref().ok_or_else(|| InvalidInput.because(WRONG_KEYS))?))
    }

    fn blob(path: &str, query: &Query) -> Result<Self> {
        // Azure reads a backslash as a slash.
        let path = path.replace('\\', "/");
        let (container, blob) = match path.split_once('/').unwrap_or((&path, "")) {
            (container, "") if query.get("restype").is_some() => return Ok(Self::new(Level::Container, container, "")),
            (_, "") if path.ends_with('/') => return Err(InvalidUri.into()),
            (blob, "") => (names::ROOT_CONTAINER, blob),
            both => both,
        };
        names::check_blob(blob)?;
        Ok(Self::new(Level::Blob, container, blob))
    }

    fn queue(path: &str) -> Result<Self> {
        let mut segments = path.trim_end_matches('/').split('/');
        match [(); 4].map(|()| segments.next()) {
            [Some(queue), None, ..] => Ok(Self::new(Level::Container, queue, "")),
            [Some(queue), Some("messages"), None, _] => Ok(Self::new(Level::Messages, queue, "")),
            [Some(queue), Some("messages"), Some(id), None] => Ok(Self::new(Level::Message, queue, id)),
            _ => Err(InvalidUri.into()),
        }
    }

    fn table(path: &str) -> Result<Self> {
        let (name, keys) = match path.split_once('(') {
            Some((name, rest)) => (name, rest.trim_end_matches('/').strip_suffix(')').ok_or(InvalidUri)?.trim()),
            None => (path, ""),
        };
        // Azure takes the first segment for the table, and ignores any others.
        let name = name.split('/').next().unwrap_or_default();
        match (name, name.eq_ignore_ascii_case("tables"), keys) {
            ("$batch", _, "") => Ok(Self::new(Level::Batch, "", "")),
            (_, true, "") => Ok(Self::new(Level::Tables, "", "")),
            (_, true, _) => match take_string(keys) {
                Some((table, "")) => Ok(Self::new(Level::TablesEntry, &table, "")),
                _ => Err(InvalidUri.into()),
            },
            (_, _, "") => Ok(Self::new(Level::Container, name, "")),
            _ => {
                let (partition_key, row_key) = entity_keys(keys).unzip();
                Ok(Self {
                    level: Level::Entity,
                    container: name.to_owned(),
                    item: partition_key.unwrap_or_default(),
                    row_key,
                })
            }
        }
    }
}

const WRONG_KEYS: &str =
    "The number of keys specified in the URI does not match number of key properties for the resource.";

/// Reads `PartitionKey='a',RowKey='b'`, in either order.
fn entity_keys(text: &str) -> Option<(String, String)> {
    fn pair(text: &str) -> Option<(&str, String, &str)> {
        let (name, rest) = text.split_once('=')?;
        let (value, rest) = take_string(rest.trim_start())?;
        Some((name.trim(), value, rest.trim_start()))
    }
    let (first_name, first, rest) = pair(text)?;
    let (second_name, second, rest) = pair(rest.strip_prefix(',')?)?;
    match (first_name, second_name, rest) {
        ("PartitionKey", "RowKey", "") => Some((first, second)),
        ("RowKey", "PartitionKey", "") => Some((second, first)),
        _ => None,
    }
}
