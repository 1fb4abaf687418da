//! Table entities: their eight types, their stored form, and their JSON.

mod parse;
mod stored;
mod write;

use std::borrow::Cow;

use uuid::Uuid;

pub use self::parse::Submitted;
pub use self::stored::{Entity, Properties, Property};
pub use self::write::{JsonWriter, Metadata};
use crate::Timestamp;
use crate::text::{Percent, Text};

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Binary(Cow<'a, [u8]>),
    Boolean(bool),
    DateTime(Timestamp),
    Double(f64),
    Guid(Uuid),
    Int32(i32),
    Int64(i64),
    String(Cow<'a, str>),
}

/// The ETag of an entity with this Timestamp.
pub fn etag(timestamp: Timestamp) -> impl Text {
    ("W/\"datetime'", timestamp.iso_trimmed().escaped(), "'\"")
}

/// The Timestamp that an ETag stands for.
pub fn parse_etag(etag: &str) -> Option<Timestamp> {
    let time = etag.strip_circumfix("W/\"datetime'", "'\"")?;
    Timestamp::parse_iso(&percent_encoding::percent_decode_str(time).decode_utf8().ok()?)
}

/// Whether `text` has the syntax of a weak ETag, whatever it holds.
pub fn is_weak_etag(text: &str) -> bool {
    text.strip_circumfix("W/\"", "\"").is_some_and(|opaque| !opaque.contains('"'))
}

/// An entity's address, relative to its account.
pub fn address(table: &str, partition_key: &str, row_key: &str) -> String {
    let mut address = String::with_capacity(64);
    address.push_str(table);
    for (before, key) in [("(PartitionKey='", partition_key), ("',RowKey='", row_key)] {
        for (index, piece) in key.split('\'').enumerate() {
            (if index == 0 { before } else { "''" }, Percent(piece)).push_to(&mut address);
        }
    }
    address + "')"
}
