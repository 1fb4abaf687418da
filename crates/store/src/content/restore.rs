//! Filling an empty store with another's rows and content.
//!
//! One row marks the store as unfinished from before the first write until after the last, so those need no order:
//!
//! ```text
//! key   = RESTORE
//! value = source:8 attempt:16
//! ```
//!
//! Each write can be repeated, so a restore that was cut off is finished by running it again from the same source.

use std::time::SystemTime;

use bytes::Bytes;
use tokio::task::JoinSet;

use super::frames::Framer;
use super::objects::ObjectWriter;
use super::{Content, inline_key};
use crate::{Error, KeyRange, Partition, Prefetch, Result, Row, Store, Txn, View, keys};

const MARK: &[u8] = &[keys::RESTORE];
const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 1 << 20;
/// How many batches and objects may be on their way to the disk.
const IN_FLIGHT: usize = 8;

impl Store {
    /// Starts to fill a store that is empty, or that holds part of the same `source`.
    pub async fn restore(&self, source: u64) -> Result<Restore> {
        // An archive keeps its content ids, so a copy would overwrite the objects of its original.
        let ownership = self.backend.renew_ownership().await?;
        if !ownership.acts_as_owner() {
            return Err(Error::misconfigured(ownership));
        }
        let source = source.to_be_bytes();
        let mark = Bytes::from([&source[..], uuid::Uuid::new_v4().as_bytes()].concat());
        let ours = mark.clone();
        let begin = move |txn: &mut Txn| {
            let is_resumed = match txn.get(MARK)? {
                Some(earlier) if earlier.starts_with(&source) => true,
                Some(_) => return Err(Error::HalfRestored),
                None if txn.scan(KeyRange::callers()).next().transpose()?.is_some() => return Err(Error::NotEmpty),
                None => false,
            };
            txn.put(MARK, ours.clone());
            Ok(is_resumed)
        };
        let is_resumed = self.write(Partition::new(MARK), want_mark, begin).await?;
        let (store, in_flight) = (self.clone(), JoinSet::new());
        Ok(Restore { store, mark, is_resumed, batch: Vec::new(), batch_bytes: 0, in_flight })
    }

    /// Fails if a restore has begun and has not finished.
    pub async fn check_whole(&self) -> Result<()> {
        self.read(want_mark, |view| view.get(MARK)?.map_or(Ok(()), |_| Err(Error::HalfRestored))).await
    }
}

fn want_mark(wanted: &mut Prefetch) {
    wanted.key(MARK);
}

fn check_mark(view: &dyn View, ours: &Bytes) -> Result<()> {
    (view.get(MARK)?.as_ref() == Some(ours)).ok_or_else(|| Error::unavailable("another restore took over"))
}

/// A restore in progress. If it is dropped, the store stays marked as unfinished.
pub struct Restore {
    store: Store,
    mark: Bytes,
    is_resumed: bool,
    batch: Vec<Row>,
    batch_bytes: usize,
    in_flight: JoinSet<Result<()>>,
}

/// Content that is being restored.
pub struct Refill {
    id: [u8; 16],
    framer: Framer,
    object: Option<Box<dyn ObjectWriter>>,
    piece_size: usize,
}

impl Restore {
    /// What `content` is called here. Back ends differ in how much they keep inline, and its name says where it is.
    pub fn local(&self, content: Content) -> Content {
        Content { inline: content.size <= self.store.objects.inline_limit() as u64, ..content }
    }

    pub async fn put(&mut self, key: Bytes, value: Bytes) -> Result<()> {
        self.batch_bytes += key.len() + value.len();
        self.batch.push((key, value));
        if self.batch.len() < BATCH_ROWS && self.batch_bytes < BATCH_BYTES { Ok(()) } else { self.send_batch().await }
    }

    pub async fn begin_content(&self, content: Content) -> Result<Refill> {
        let (id, objects, mut object) = (content.id, &self.store.objects, None);
        if !self.local(content).inline {
            if self.is_resumed {
                let mark = self.mark.clone();
                self.store.read(want_mark, move |view| check_mark(view, &mark)).await?;
                objects.delete(id).await?;
            }
            object = Some(objects.create(id).await?);
        }
        Ok(Refill { id, framer: Framer::new(id), object, piece_size: objects.piece_size() })
    }

    pub async fn end_content(&mut self, Refill { id, framer, object, .. }: Refill) -> Result<()> {
        match object {
            None => self.put(inline_key(id), framer.finish()).await,
            Some(writer) => self.start(writer.finish(framer.finish())).await,
        }
    }

    /// Keeps the store's time at or after `time`, the latest that the restored rows may hold.
    pub fn advance_time_to(&self, time: SystemTime) {
        self.store.clock.resume_from(time);
    }

    /// Waits until everything is durable, and only then lets servers use the store.
    pub async fn finish(mut self) -> Result<()> {
        self.send_batch().await?;
        self.wait_until_in_flight(0).await?;
        self.store.backend.persist_time().await?;
        let unmark = move |txn: &mut Txn| check_mark(txn, &self.mark).map(|()| txn.delete(MARK));
        self.store.write(Partition::new(MARK), want_mark, unmark).await
    }

    async fn send_batch(&mut self) -> Result<()> {
        let (store, mark, rows) = (self.store.clone(), self.mark.clone(), std::mem::take(&mut self.batch));
        self.batch_bytes = 0;
        let put_all = move |txn: &mut Txn| {
            check_mark(txn, &mark).map(|()| rows.iter().for_each(|(key, value)| txn.put(key.clone(), value.clone())))
        };
        self.start(async move { store.write(Partition::new(MARK), want_mark, put_all).await }).await
    }

    async fn start(&mut self, write: impl Future<Output = Result<()>> + Send + 'static) -> Result<()> {
        self.wait_until_in_flight(IN_FLIGHT - 1).await?;
        self.in_flight.spawn(write);
        Ok(())
    }

    async fn wait_until_in_flight(&mut self, writes: usize) -> Result<()> {
        while self.in_flight.len() > writes {
            self.in_flight.join_next().await.transpose()?.transpose()?;
        }
        Ok(())
    }
}

impl Refill {
    pub async fn write(&mut self, data: &[u8]) -> Result<()> {
        self.framer.push(data);
        match &mut self.object {
            Some(writer) if self.framer.buffered() >= self.piece_size => writer.write(self.framer.take()).await,
            _ => Ok(()),
        }
    }
}
