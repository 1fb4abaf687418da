//! The layout of the store's keys. A key's first byte says what kind of row it is.
//!
//! ```text
//! CATALOG     service account name (deleted-at)?   a container, queue or table, and its id
//! PROPERTIES  service account                      service properties
//! AGENDA      due unique                           work for later
//! ACCOUNT_SETTINGS account                         since format 2
//!
//! MESSAGE     id visible-at sequence
//! QUEUE_STATE id
//! ENTITY      id PartitionKey RowKey
//! SNAPSHOT    id name time                         a blob's heads...
//! VERSION     id name time
//! CURRENT     id name
//! DELETED     id name
//! STAGING     id name                              its uncommitted blocks, in summary
//! EXTENT      id owner generation end              where its bytes are
//! BLOCK       id owner generation block-id         an uncommitted block
//! TAG         id key value name                    the index of Find Blobs by Tags
//! SHARES      id owner thing                       further references to content or to a generation
//! LOG_COUNTER id hour-prefix                       the next number of a log in `$logs`
//! PENDING     id name                              the rest of a write that takes several transactions
//! KEPT_NAME   id name                              a deleted name of format 1, which is still not normalized
//! ```
//!
//! Names are spelled by [`order`], and numbers are big-endian. Every container, queue and table has a fresh id, so
//! deleting or clearing one changes a single row, and leaves the rest to be swept.

use bytes::Bytes;
use lazulite_store::{FIRST_CALLER_BYTE, KeyRange};
use lazulite_wire::{Timestamp, order};
use serde::{Deserialize, Serialize};

pub const CATALOG: u8 = FIRST_CALLER_BYTE;
pub const PROPERTIES: u8 = 0x11;
pub const AGENDA: u8 = 0x12;
pub const ACCOUNT_SETTINGS: u8 = 0x13;
pub const MESSAGE: u8 = 0x20;
pub const QUEUE_STATE: u8 = 0x21;
pub const ENTITY: u8 = 0x30;
pub const SNAPSHOT: u8 = 0x40;
pub const VERSION: u8 = 0x41;
pub const CURRENT: u8 = 0x42;
pub const DELETED: u8 = 0x43;
pub const STAGING: u8 = 0x44;
pub const EXTENT: u8 = 0x45;
pub const BLOCK: u8 = 0x46;
pub const TAG: u8 = 0x47;
pub const SHARES: u8 = 0x48;
pub const LOG_COUNTER: u8 = 0x49;
pub const PENDING: u8 = 0x4A;
pub const KEPT_NAME: u8 = 0x4B;

/// The length of a kind and an id.
pub const PREFIX_BYTES: usize = 9;

/// A random number that names one life of a container, queue or table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Id(pub [u8; 8]);

impl Id {
    pub fn fresh() -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self((high ^ low).to_be_bytes())
    }

    pub fn key(self, kind: u8) -> Key {
        Key::new(kind).bytes(&self.0)
    }
}

/// A key under construction.
#[derive(Clone)]
pub struct Key(Vec<u8>);

impl Key {
    pub fn new(kind: u8) -> Self {
        Self(Vec::with_capacity(64)).bytes(&[kind])
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn number(self, number: u64) -> Self {
        self.bytes(&number.to_be_bytes())
    }

    pub fn time(self, time: Timestamp) -> Self {
        self.number(time.dotnet_ticks())
    }

    pub fn name(self, name: &str) -> Self {
        self.name_prefix(name).bytes(&[order::END])
    }

    pub fn name_prefix(mut self, prefix: &str) -> Self {
        order::push(&mut self.0, prefix);
        self
    }

    /// The keys that begin with this one.
    pub fn range(self) -> KeyRange {
        KeyRange::prefix(self)
    }
}

impl std::ops::Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Key> for Bytes {
    /// Drops the spare capacity, since the store may keep the key for long.
    fn from(key: Key) -> Self {
        key.0.into_boxed_slice().into()
    }
}
