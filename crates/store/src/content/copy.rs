//! Copying an object to another blob store, checked and in bounded memory.

use std::ops::Range;

use bytes::Bytes;

use super::frames::{DATA_BYTES, stored_range, unframe};
use super::{Content, Objects};
use crate::{Error, Result, Store};

impl Store {
    /// Copies the object of `content` to `target`, unless its last frame is there already.
    pub(crate) async fn copy_object(&self, content: Content, target: &dyn Objects) -> Result<()> {
        match read_frames(target, content, content.size.saturating_sub(1)..content.size).await {
            Err(Error::Damaged(_)) => target.delete(content.id).await?,
            result => return result.map(drop),
        }
        let chunk_size = self.objects.piece_size().next_multiple_of(DATA_BYTES) as u64;
        let mut writer = target.create(content.id).await?;
        let mut start = 0;
        loop {
            let end = content.size.min(start + chunk_size);
            let frames = read_frames(&*self.objects, content, start..end).await?;
            if end == content.size {
                return writer.finish(frames).await;
            }
            writer.write(frames).await?;
            start = end;
        }
    }
}

/// Returns the stored form of `range`, after checking its checksums.
async fn read_frames(objects: &dyn Objects, content: Content, range: Range<u64>) -> Result<Bytes> {
    let frames = objects.read(content.id, stored_range(content, &range)).await?;
    unframe(content, &range, frames.clone())?;
    Ok(frames)
}
