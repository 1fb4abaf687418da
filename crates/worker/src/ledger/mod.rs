//! The results table: one row for each job, found by its id, and an index that lists them.
//!
//! Every write names the ETag that it read, and none changes a row that is done. An index entry is stored before the
//! row that needs it, so a crash can leave an entry too many but never one too few.
//! A row that cannot be parsed is never changed.

mod index;
mod row;

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use lazulite_client::{Account, Backoff, Entity, Error, Result, Table};
use lazulite_wire::{DAY, Timestamp};
use serde_json::Value;

use crate::printable;
use index::{FAILED, Index, Pointer};
pub(crate) use row::check_id;
pub use row::{Row, Status};

const PARALLEL_READS: usize = 16;
/// After this, whoever waits for a job is told why.
const LONG_WAIT: Duration = Duration::from_secs(15);
const WATCH_BACKOFF: Backoff = Backoff { first: Duration::from_millis(20), longest: Duration::from_secs(2) };

#[derive(Clone)]
pub struct Ledger {
    rows: Table,
    index: Index,
}

/// A job's row as it was last read or written, if it has one.
pub(crate) struct Record {
    pub id: String,
    stored: Option<(Row, String)>,
    /// Set, in place of `stored`, if the entity exists and is not a row of this version.
    parse_error: Option<Error>,
}

/// Jobs, newest first.
#[derive(Debug, Default)]
pub struct Listing {
    pub rows: Vec<Row>,
    /// One for each row that was left out because it cannot be parsed.
    pub parse_errors: Vec<Error>,
}

impl Record {
    /// Stands for a row that may not exist. If it does, the first write finds out.
    pub fn unread(id: &str) -> Self {
        Self { id: id.to_owned(), stored: None, parse_error: None }
    }

    pub fn get_parse_error(&self) -> Option<&Error> {
        self.parse_error.as_ref()
    }

    pub fn row(&self) -> Option<&Row> {
        self.stored.as_ref().map(|(row, _)| row)
    }
}

impl Ledger {
    /// Must be called within a Tokio runtime.
    pub fn new(account: &Account, table: &str) -> Result<Self> {
        Ok(Self { rows: account.table(table)?, index: Index::new(account.table(&format!("{table}Index"))?) })
    }

    pub(crate) async fn create(&self) -> Result<()> {
        tokio::try_join!(self.rows.create(), self.index.table.create()).map(drop)
    }

    /// Fails with [`Error::is_unreadable_entity`] if the row cannot be parsed.
    pub async fn get(&self, id: &str) -> Result<Option<Row>> {
        if check_id(id).is_err() {
            return Ok(None);
        }
        let record = self.read(id).await?;
        match record.parse_error {
            Some(error) => Err(error),
            None => Ok(record.stored.map(|(row, _)| row)),
        }
    }

    pub(crate) async fn read(&self, id: &str) -> Result<Record> {
        let mut record = Record::unread(id);
        let Some((entity, etag)) = self.rows.get(id, "").await? else { return Ok(record) };
        match Row::from_entity(id, entity) {
            Ok(row) => record.stored = Some((row, etag)),
            Err(cause) => {
                let action = format!("parse the row of job {id:?}");
                record.parse_error = Some(Error::unreadable_entity(action, printable(&cause)));
            }
        }
        Ok(record)
    }

    /// Writes what `change` makes of the row, unless that is `None` or the job is done. If another writer comes first,
    /// `change` is asked again.
    pub(crate) async fn update(&self, record: &mut Record, change: impl Fn(Option<&Row>) -> Option<Row>) -> Result<()> {
        loop {
            if let Some(error) = &record.parse_error {
                tracing::warn!("{error}; it is left unchanged");
                return Ok(());
            }
            let old = record.row();
            let changed = change(old).filter(|new| old.is_none_or(|old| old.status != Status::Done && old != new));
            let Some(new) = changed else { return Ok(()) };
            for entry in missing_entries(&new, old) {
                self.index.add(entry).await?;
            }
            let entity = Entity { partition_key: record.id.clone(), row_key: String::new(), properties: new };
            let Some(etag) = self.rows.put(&entity, record.stored.as_ref().map(|(_, etag)| &**etag)).await? else {
                *record = self.read(&record.id).await?;
                continue;
            };
            let outdated = old.map_or(Vec::new(), |old| missing_entries(old, Some(&entity.properties)));
            record.stored = Some((entity.properties, etag));
            for entry in outdated {
                self.index.table.delete(&entry.partition_key, &entry.row_key).await?;
            }
            return Ok(());
        }
    }

    /// Deletes a job's row, so that the job can be done anew.
    pub(crate) async fn forget(&self, record: &mut Record) -> Result<()> {
        self.rows.delete(&record.id, "").await?;
        record.stored = None;
        Ok(())
    }

    /// The newest jobs that were submitted since the start of the day `days` ago, of one `queue` or of all.
    pub async fn recent(&self, queue: Option<&str>, limit: usize, days: u32) -> Result<Listing> {
        let now = Timestamp::now();
        let mut partitions = self.index.list_days_after(&index::day(now)).await?;
        partitions.extend((0..=days).map(|days| index::day(now - DAY * days)));
        let mut listing = Listing::default();
        for partition in partitions {
            let day = self.list(&partition, queue, limit - listing.rows.len()).await?;
            listing.rows.extend(day.rows);
            listing.parse_errors.extend(day.parse_errors);
        }
        Ok(listing)
    }

    /// The newest jobs whose messages are in a poison queue, of one `queue` or of all.
    pub async fn failed(&self, queue: Option<&str>, limit: usize) -> Result<Listing> {
        self.list(FAILED, queue, limit).await
    }

    /// Reads on past outdated entries and other queues' jobs, so that they do not count towards `limit`.
    async fn list(&self, partition: &str, queue: Option<&str>, limit: usize) -> Result<Listing> {
        let mut entry_limit = limit;
        loop {
            let entries = self.index.table.partition(partition, entry_limit).await?;
            let is_all = entries.len() < entry_limit;
            let mut listing = self.read_rows(entries).await?;
            listing.rows.retain(|row| queue.is_none_or(|queue| row.queue == queue));
            if is_all || listing.rows.len() >= limit {
                listing.rows.truncate(limit);
                return Ok(listing);
            }
            entry_limit = entry_limit.saturating_mul(2);
        }
    }

    async fn read_rows(&self, entries: Vec<Entity<Value>>) -> Result<Listing> {
        let reads = stream::iter(entries).map(|entry| async move {
            let row = self.get(entry.properties["Id"].as_str().unwrap_or_default()).await?;
            Ok::<_, Error>(row.filter(|row| index::entries(row).any(|own| key(&own) == key(&entry))))
        });
        let mut reads = reads.buffered(PARALLEL_READS);
        let mut listing = Listing::default();
        while let Some(result) = reads.next().await {
            match result {
                Err(error) if error.is_unreadable_entity() => listing.parse_errors.push(error),
                result => listing.rows.extend(result?),
            }
        }
        Ok(listing)
    }

    /// Waits until the job is done or has failed, through any outage. Returns `None` if it has no row.
    pub async fn finished(&self, id: &str) -> Result<Option<Row>> {
        let (mut polls, mut unexplained_since) = (0, Some(Instant::now()));
        loop {
            match self.get(id).await {
                Ok(Some(row)) if row.status == Status::Queued => {
                    if unexplained_since.take_if(|since| since.elapsed() > LONG_WAIT).is_some() {
                        tracing::info!("job {id} is still queued; it needs a worker on queue {:?}", row.queue);
                    }
                }
                Ok(Some(row)) if row.status == Status::Running => {}
                Err(error) if error.is_transient() => tracing::warn!("{error}"),
                result => return result,
            }
            tokio::time::sleep(WATCH_BACKOFF.pause(polls / 3)).await;
            polls += 1;
        }
    }
}

fn key<T>(entry: &Entity<T>) -> (&str, &str) {
    (&entry.partition_key, &entry.row_key)
}

/// The index entries of `row` that `other` lacks.
fn missing_entries(row: &Row, other: Option<&Row>) -> Vec<Entity<Pointer>> {
    let others: Vec<_> = other.into_iter().flat_map(index::entries).collect();
    index::entries(row).filter(|entry| !others.iter().any(|other| key(other) == key(entry))).collect()
}
