//! Packs a table, uploads it, and queues its job.
//!
//! The data's blob is named by a hash of its content, and the job by a hash of its message. So two files of one name
//! never overwrite each other, and the same job twice is one job.

use std::time::SystemTime;

use bytes::Bytes;
use lazulite_chart::Spec;
use lazulite_client::{Account, Blob, Result};
use lazulite_dataset::{Compression, Format, Table};

use super::job::{hex_digest, stem};
use super::{ChartJob, Output};
use crate::{Ledger, Names, Row, Sender, Status};

/// Above this, asking whether the blob is there already is worth a request.
const COSTLY_UPLOAD_BYTES: usize = 64 << 10;
const PARQUET_TYPE: &str = "application/vnd.apache.parquet";

/// A table as the smallest Parquet, and its name within the data container.
pub struct Packed {
    name: String,
    parquet: Bytes,
}

impl Packed {
    /// Takes CPU time.
    pub fn new(file_name: &str, table: &Table) -> lazulite_dataset::Result<Self> {
        let parquet = lazulite_dataset::write(table, Format::SmallestParquet, Compression::None)?;
        Ok(Self { name: format!("{}/{}.parquet", hex_digest(&parquet, 16), stem(file_name)), parquet: parquet.into() })
    }
}

/// A job's data and chart.
pub struct Submission {
    pub data: Packed,
    pub chart: Spec,
    /// How the chart's columns were chosen and read.
    pub notes: Vec<String>,
}

pub struct Submitter {
    account: Account,
    names: Names,
    sender: Sender,
    ledger: Ledger,
}

impl Submitter {
    /// Must be called within a Tokio runtime.
    pub fn new(account: &Account, names: &Names) -> Result<Self> {
        let (sender, ledger) = (Sender::new(account, names)?, Ledger::new(account, &names.table)?);
        Ok(Self { account: account.clone(), names: names.clone(), sender, ledger })
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Returns the job's row, which is done already if the same job was done before and its chart is still there.
    pub async fn submit(&self, submission: Submission, output: Output) -> Result<Row> {
        let Submission { data, chart, notes } = submission;
        let mut job =
            ChartJob::new(format!("{}/{}", self.names.data_container, data.name).parse()?, Some(chart), output);
        job.notes = notes;
        let digest = job.digest();
        let mut record = self.ledger.read(&digest).await?;
        // A worker would fail a job whose row it cannot parse, and another queue's row is another job, so the job takes
        // the next id.
        let mut suffix = 1;
        while record.get_parse_error().is_some() || record.row().is_some_and(|row| row.queue != self.names.queue) {
            suffix += 1;
            record = self.ledger.read(&format!("{digest}-{suffix}")).await?;
        }
        let id = record.id.clone();
        job.id = Some(id.clone());

        if let Some(row) = record.row().filter(|row| row.status == Status::Done) {
            match &row.output {
                Some(chart) if self.account.blob(&chart.parse()?)?.exists().await? => return Ok(row.clone()),
                _ => self.ledger.forget(&mut record).await?,
            }
        }
        store_data(&self.account.blob(&job.data.blob)?, data.parquet).await?;
        let queued = Row::queued(&id, &self.names.queue, Some(job.data.blob.to_string()), SystemTime::now());
        let is_pending = |row: &Row| !row.status.is_finished();
        self.ledger.update(&mut record, |row| (!row.is_some_and(is_pending)).then(|| queued.clone())).await?;
        // Sent even if the row was queued before, since that submission may have died before it got this far.
        self.sender.send(&job.to_json(), Some(&id)).await?;
        Ok(record.row().cloned().unwrap_or(queued))
    }
}

/// Returns only once `blob` holds `parquet`. Its name is the content's hash, so a blob of the right size is a copy.
async fn store_data(blob: &Blob, parquet: Bytes) -> Result<()> {
    let size = parquet.len();
    if size >= COSTLY_UPLOAD_BYTES && has_size(blob, size).await? {
        return Ok(());
    }
    match blob.create(parquet.clone(), PARQUET_TYPE, None).await {
        Err(error) if error.is_conflict() => {}
        result => return result,
    }
    if has_size(blob, size).await? { Ok(()) } else { blob.write(parquet, PARQUET_TYPE).await }
}

async fn has_size(blob: &Blob, size: usize) -> Result<bool> {
    match blob.properties().await {
        Err(error) if error.is_not_found() => Ok(false),
        result => Ok(result?.size == size as u64),
    }
}
