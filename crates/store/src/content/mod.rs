//! Blob content: immutable, checksummed, and durable before any row names it.
//!
//! Small content is a row, written in the commit that names it. Larger content is an object under a random id. Nothing
//! is deleted at once: a garbage row hands it to the collector, which waits for those who may still be reading.

mod buffers;
mod copy;
mod files;
mod frames;
mod garbage;
mod memory;
mod objects;
mod pins;
mod read;
mod restore;
mod s3;
mod upload;

use std::time::Duration;

use bytes::Bytes;

use self::garbage::{Garbage, State};
use crate::clock::to_micros;
use crate::{Txn, View, keys};

pub(crate) use self::files::Files;
pub(crate) use self::garbage::Collector;
pub(crate) use self::memory::MemoryObjects;
pub(crate) use self::objects::{Objects, SharedObjects};
pub use self::pins::Pin;
pub(crate) use self::pins::Pins;
pub use self::restore::{Refill, Restore};
pub(crate) use self::s3::S3;
pub use self::upload::{Staged, Upload};

/// How long released content stays readable with no [`Pin`]. Call [`crate::Store::renew_pins`] several times within it.
pub const GRACE: Duration = Duration::from_secs(30);

/// The name of one piece of content, to be kept in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Content {
    id: [u8; 16],
    size: u64,
    inline: bool,
}

impl Content {
    /// Ids rise with time, so that the engine appends small content and seldom has to merge it.
    fn new(inline: bool) -> Self {
        Self { id: uuid::Uuid::now_v7().into_bytes(), size: 0, inline }
    }

    pub fn id(&self) -> [u8; 16] {
        self.id
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Gives the space back, once no reader needs it. Call it in the job that drops the last reference.
    pub fn release(self, txn: &mut Txn) {
        let state = if self.inline { State::Row } else { State::Object };
        Garbage { since: to_micros(txn.now()), id: self.id, state, partition: txn.partition() }.put(txn);
    }
}

fn inline_key(id: [u8; 16]) -> Bytes {
    [&[keys::INLINE][..], &id].concat().into()
}
