//! Where large content lives.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;

use crate::Result;

/// Write-once byte strings, named by random ids. They are never listed.
#[async_trait]
pub(crate) trait Objects: Send + Sync + 'static {
    /// Content of up to this many bytes goes in a row instead.
    fn inline_limit(&self) -> usize;

    /// How many bytes to move in one call.
    fn piece_size(&self) -> usize;

    /// The same, while there are many transfers.
    fn small_piece_size(&self) -> usize {
        256 << 10
    }

    /// Whether more bytes fit under a limit that only released content could make room under.
    fn has_room(&self, _bytes: usize) -> bool {
        true
    }

    async fn create(&self, id: [u8; 16]) -> Result<Box<dyn ObjectWriter>>;

    /// Exactly the bytes in `range`.
    async fn read(&self, id: [u8; 16], range: Range<u64>) -> Result<Bytes>;

    /// An object that does not exist counts as deleted.
    async fn delete(&self, id: [u8; 16]) -> Result<()>;

    async fn check(&self) -> Result<()>;
}

/// A blob store that several nodes use. Beside its objects it has a few small records, which are named and mutable.
#[async_trait]
pub(crate) trait SharedObjects: Objects {
    /// Replaces the record atomically and durably.
    async fn put_record(&self, name: &str, value: Bytes) -> Result<()>;

    async fn get_record(&self, name: &str) -> Result<Option<Bytes>>;
}

#[async_trait]
pub(crate) trait ObjectWriter: Send {
    async fn write(&mut self, piece: Bytes) -> Result<()>;

    /// Writes the last piece, and makes the object durable.
    async fn finish(self: Box<Self>, piece: Bytes) -> Result<()>;
}
