//! Writing content, in bounded memory.

use bytes::Bytes;

use super::frames::Framer;
use super::garbage::{Garbage, State};
use super::objects::ObjectWriter;
use super::{Content, Pin, inline_key};
use crate::clock::to_micros;
use crate::{Error, Partition, Prefetch, Result, Store, Txn, View};

impl Store {
    /// Starts content that a job on `partition` will commit.
    pub fn upload(&self, partition: Partition) -> Upload {
        let content = Content::new(true);
        Upload { store: self.clone(), partition, content, framer: Framer::new(content.id), object: None }
    }
}

/// Content that is arriving. If it is dropped, the collector removes what was written.
pub struct Upload {
    store: Store,
    partition: Partition,
    content: Content,
    framer: Framer,
    object: Option<(Box<dyn ObjectWriter>, Intent)>,
}

/// The garbage row that stands for an object until a commit names it, and the pin that keeps the collector off.
struct Intent {
    row: Garbage,
    _pin: Pin,
}

impl Upload {
    pub async fn write(&mut self, data: &[u8]) -> Result<()> {
        self.framer.push(data);
        self.content.size += data.len() as u64;
        if self.object.is_none() && self.content.size > self.store.objects.inline_limit() as u64 {
            // Boxed, so that small uploads do not carry this future's size.
            Box::pin(self.create_object()).await?;
        }
        if let Some((writer, _)) = &mut self.object
            && self.framer.buffered() >= self.store.piece_size()
        {
            self.store.make_room(self.framer.buffered()).await?;
            writer.write(self.framer.take()).await?;
        }
        Ok(())
    }

    pub async fn finish(self) -> Result<Staged> {
        let rest = self.framer.finish();
        self.store.make_room(rest.len()).await?;
        let place = match self.object {
            None => Place::Inline(rest),
            Some((writer, intent)) => writer.finish(rest).await.map(|()| Place::Object(intent))?,
        };
        Ok(Staged { content: self.content, place })
    }

    async fn create_object(&mut self) -> Result<()> {
        let (id, partition, pins) = (self.content.id, self.partition, self.store.pins.clone());
        let declare = move |txn: &mut Txn| {
            let row = Garbage { since: to_micros(txn.now()), id, state: State::Intent, partition };
            row.put(txn);
            Ok::<_, Error>(Intent { row, _pin: pins.hold(partition, txn.now(), true) })
        };
        let intent = self.store.write(partition, |_| {}, declare).await?;

        self.content.inline = false;
        self.object = Some((self.store.objects.create(id).await?, intent));
        Ok(())
    }
}

/// Content that has arrived whole, and waits for the job that names it.
pub struct Staged {
    content: Content,
    place: Place,
}

enum Place {
    Inline(Bytes),
    Object(Intent),
}

impl Staged {
    pub fn size(&self) -> u64 {
        self.content.size
    }

    pub fn prefetch(&self, prefetch: &mut Prefetch) {
        if let Place::Object(intent) = &self.place {
            prefetch.key(intent.row.key());
        }
    }

    /// Keeps the content until it is released. The job must be on the partition that the upload named.
    pub fn commit(&self, txn: &mut Txn) -> Result<Content> {
        match &self.place {
            Place::Inline(frames) => txn.put(inline_key(self.content.id), frames.clone()),
            Place::Object(Intent { row, .. }) if row.is_stored(txn)? => txn.delete(row.key()),
            Place::Object(_) => return Err(Error::unavailable("the upload stalled, and was collected")),
        }
        Ok(self.content)
    }
}
