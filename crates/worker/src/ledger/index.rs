//! The table that lists jobs, newest first. An entry only points to a row, which has the last word.
//!
//! ```text
//! PartitionKey   RowKey                                  Properties
//! YYYY-MM-DD     countdown "-" job's id                  Id     every job, by the day it was submitted
//! failed         countdown "-" poison message's id       Id     failed jobs
//! ```
//!
//! `countdown` is the 19 digits of the ticks from the job's submission to the end of time.

use std::collections::BTreeMap;
use std::time::Duration;

use lazulite_client::{Entity, Result, Table};
use lazulite_wire::text::Text;
use lazulite_wire::{Timestamp, limits};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::Row;

pub(super) const FAILED: &str = "failed";
/// A day's entries share a partition. Writing them in groups, this far apart, keeps it from growing hot.
const GROUP_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Pointer {
    pub id: String,
}

type Entry = Entity<Pointer>;
type Waiting = (Entry, oneshot::Sender<Result<()>>);

pub(super) fn day(time: Timestamp) -> String {
    time.iso().to_text()[.."YYYY-MM-DD".len()].to_owned()
}

/// The entries that a row must have: one for its day, and one while it is failed.
pub(super) fn entries(row: &Row) -> impl Iterator<Item = Entry> {
    let submitted = Timestamp::parse_iso(&row.submitted).unwrap_or_default();
    let countdown = Timestamp::MAX.ticks() - submitted.ticks();
    let failed = row.poison_message_id.as_ref().map(|message| (FAILED.to_owned(), message));
    [(day(submitted), &row.id)].into_iter().chain(failed).map(move |(partition_key, suffix)| Entity {
        partition_key,
        row_key: format!("{countdown:019}-{suffix}"),
        properties: Pointer { id: row.id.clone() },
    })
}

#[derive(Clone)]
pub(super) struct Index {
    pub table: Table,
    writer: mpsc::Sender<Waiting>,
}

impl Index {
    pub fn new(table: Table) -> Self {
        let (writer, waiting) = mpsc::channel(limits::TRANSACTION_OPERATIONS);
        tokio::spawn(write_groups(table.clone(), waiting));
        Self { table, writer }
    }

    /// The days after `day` that have entries, newest first. They exist after a backward step of the clock, or if a
    /// sender's clock is ahead.
    pub async fn list_days_after(&self, day: &str) -> Result<Vec<String>> {
        let mut days: Vec<String> = Vec::new();
        loop {
            let previous = days.first().map_or(day, String::as_str).replace('\'', "''");
            // Days start with a digit, and `:` follows `9`.
            let filter = format!("PartitionKey gt '{previous}' and PartitionKey lt ':'");
            let Some(entry) = self.table.query::<Entity<Value>>(&filter, 1).await?.pop() else { return Ok(days) };
            days.insert(0, entry.partition_key);
        }
    }

    /// Returns once the entry is stored.
    pub async fn add(&self, entry: Entry) -> Result<()> {
        let (reply, stored) = oneshot::channel();
        _ = self.writer.send((entry, reply)).await;
        match stored.await {
            Ok(result) => result,
            // The writer ends only with the runtime, which is about to drop this future too.
            Err(_) => std::future::pending().await,
        }
    }
}

async fn write_groups(table: Table, mut waiting: mpsc::Receiver<Waiting>) {
    let mut group = Vec::new();
    while waiting.recv_many(&mut group, limits::TRANSACTION_OPERATIONS).await > 0 {
        let next_group = tokio::time::sleep(GROUP_INTERVAL);
        let (entries, replies): (Vec<_>, Vec<_>) = group.drain(..).unzip();
        let result = write_group(&table, entries).await;
        replies.into_iter().for_each(|reply| _ = reply.send(result.clone()));
        if waiting.len() < limits::TRANSACTION_OPERATIONS {
            next_group.await;
        }
    }
}

/// A transaction takes one partition, and each row once.
async fn write_group(table: &Table, entries: Vec<Entry>) -> Result<()> {
    let by_key = entries.into_iter().map(|entry| ((entry.partition_key.clone(), entry.row_key.clone()), entry));
    let distinct: Vec<_> = by_key.collect::<BTreeMap<_, _>>().into_values().collect();
    for partition in distinct.chunk_by(|a, b| a.partition_key == b.partition_key) {
        table.put_all(partition).await?;
    }
    Ok(())
}
