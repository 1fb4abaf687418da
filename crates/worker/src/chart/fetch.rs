//! Fetches as little of a blob as a chart needs: of Parquet, the footer and then only the chart's columns.
//!
//! Every read names the ETag that the job first saw, so a chart never mixes two versions of its data. Ranges are cached
//! under that ETag, and jobs that want the same range at once share one request.

use std::ops::Range;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use lazulite_chart::{Spec, select_columns};
use lazulite_client::{Blob, BlobName, BlobProperties};
use lazulite_dataset::{Error, Field, ParquetFooter, ReadOptions, Table, Tail, limits, read_bytes};
use quick_cache::{OptionsBuilder, Weighter};
use tokio::sync::OwnedSemaphorePermit;

use super::to_failure;
use crate::{Failure, Job};

/// About what a request and its response cost in headers. A shorter gap is cheaper to read than to skip.
const REQUEST_BYTES: u64 = 1200;
/// A blob this small is read in one request, whatever it holds.
const SMALL_BLOB_BYTES: u64 = 8 << 10;
const PARALLEL_RANGES: usize = 8;
const TYPICAL_RANGE_BYTES: u64 = 32 << 10;

type Key = (BlobName, String, Range<u64>);

#[derive(Clone)]
pub(super) struct ByBytes;

impl Weighter<Key, Bytes> for ByBytes {
    fn weight(&self, (name, ..): &Key, content: &Bytes) -> u64 {
        const ENTRY_BYTES: usize = 256;
        (ENTRY_BYTES + name.blob().len() + content.len()) as u64
    }
}

pub(super) struct Cache(quick_cache::sync::Cache<Key, Bytes, ByBytes>);

impl Cache {
    pub fn new(bytes: u64) -> Self {
        let items = (bytes / TYPICAL_RANGE_BYTES) as usize + 1;
        // No entry may outweigh a shard, so there is just one.
        let options = OptionsBuilder::new().shards(1).weight_capacity(bytes).estimated_items_capacity(items).build();
        let options = options.expect("both capacities are set");
        Self(quick_cache::sync::Cache::with_options(options, ByBytes, Default::default(), Default::default()))
    }
}

/// One version of a blob.
pub(super) struct Source<'a> {
    pub blob: Blob,
    pub properties: BlobProperties,
    pub cache: &'a Cache,
}

/// What was fetched, not yet decoded, and the memory that is reserved for it.
pub(super) struct Fetched {
    name: String,
    content: Content,
    memory: OwnedSemaphorePermit,
}

enum Content {
    Whole(Bytes),
    Columns { footer: Box<ParquetFooter>, columns: Vec<String>, parts: Vec<(u64, Bytes)> },
}

impl Source<'_> {
    pub async fn fetch(&self, job: &Job<'_>, spec: Option<&Spec>, options: &ReadOptions) -> Result<Fetched, Failure> {
        match self.footer(job).await? {
            Some(footer) => self.columns(job, footer, spec, options).await,
            None => self.whole(job).await,
        }
    }

    /// `None` unless the blob is Parquet, and worth reading in parts.
    async fn footer(&self, job: &Job<'_>) -> Result<Option<Box<ParquetFooter>>, Failure> {
        let (name, size) = (self.blob.name().to_string(), self.properties.size);
        // The readers know gzip and zstd by their first bytes.
        match self.properties.content_encoding.as_deref().map(str::to_ascii_lowercase).as_deref() {
            Some(encoding @ ("br" | "deflate" | "compress")) => {
                return Err(Failure::permanent(format!(
                    "{name}: its Content-Encoding is {encoding}, not gzip or zstd"
                )));
            }
            _ if size <= SMALL_BLOB_BYTES => return Ok(None),
            _ => {}
        }
        let tail = job.timed("download", self.read(size - ParquetFooter::TAIL_BYTES..size)).await?;
        if !tail.ends_with(b"PAR1") {
            return Ok(None);
        }
        let mut parsed = ParquetFooter::parse(&name, &tail, size);
        if let Ok(Tail::Need(bytes)) = parsed {
            let _memory = job.reserve(bytes).await;
            let tail = job.timed("download", self.read(size - bytes..size)).await?;
            parsed = job.compute("draw", move || ParquetFooter::parse(&name, &tail, size)).await;
        }
        // Other formats can end in these four letters. If this is damaged Parquet, reading it whole will say so.
        Ok(if let Ok(Tail::Footer(footer)) = parsed { Some(footer) } else { None })
    }

    async fn columns(
        &self,
        job: &Job<'_>,
        footer: Box<ParquetFooter>,
        spec: Option<&Spec>,
        options: &ReadOptions,
    ) -> Result<Fetched, Failure> {
        let name = self.blob.name().to_string();
        let schema =
            select_fields(footer.schema(), options).map_err(|cause| Failure::permanent(format!("{name}: {cause}")))?;
        let columns = select_columns(spec, &schema).map_err(|error| to_failure(&name, error))?;
        let ranges = footer.ranges(&columns, REQUEST_BYTES).map_err(Failure::permanent)?;
        let memory = job.reserve(ranges.iter().map(|range| range.end - range.start).sum()).await;
        let part = |range: Range<u64>| async move { Ok::<_, Failure>((range.start, self.read(range).await?)) };
        let parts = stream::iter(ranges).map(part).buffer_unordered(PARALLEL_RANGES).try_collect();
        let parts = job.timed("download", parts).await?;
        Ok(Fetched { name, content: Content::Columns { footer, columns, parts }, memory })
    }

    async fn whole(&self, job: &Job<'_>) -> Result<Fetched, Failure> {
        let (name, size) = (self.blob.name().to_string(), self.properties.size);
        if size > limits::MAX_BYTES as u64 {
            return Err(Failure::permanent(format!("{name} is over the limit of {} MiB", limits::MAX_BYTES >> 20)));
        }
        let memory = job.reserve(size).await;
        let bytes = job.timed("download", self.read(0..size)).await?;
        Ok(Fetched { name, content: Content::Whole(bytes), memory })
    }

    async fn read(&self, range: Range<u64>) -> lazulite_client::Result<Bytes> {
        let key = (self.blob.name().clone(), self.properties.etag.clone(), range.clone());
        self.cache.0.get_or_insert_async(&key, self.blob.read(range, &self.properties.etag)).await
    }
}

/// The fields that `options` leave to choose from. Fails if they name a column that `schema` lacks.
fn select_fields(schema: &[Field], options: &ReadOptions) -> Result<Vec<Field>, String> {
    let selected = options.columns.as_deref();
    for (key, names) in
        [("columns", selected.unwrap_or_default()), ("text", &options.text), ("number", &options.numbers)]
    {
        if let Some(name) = names.iter().find(|name| !schema.iter().any(|field| field.name == **name)) {
            return Err(format!(
                "data.{key}: {}",
                Error::unknown_column(name, schema.iter().map(|field| &*field.name))
            ));
        }
    }
    Ok(schema.iter().filter(|field| selected.is_none_or(|names| names.contains(&field.name))).cloned().collect())
}

impl Fetched {
    /// Takes CPU time, and gives the reserved memory back.
    pub fn decode(self, options: &ReadOptions) -> Result<Table, Failure> {
        let Self { name, content, memory: _memory } = self;
        let table = match content {
            Content::Whole(bytes) => read_bytes(&name, bytes, options),
            Content::Columns { footer, columns, parts } => {
                footer.decode(&columns, &parts).and_then(|table| table.apply_options(&name, options))
            }
        };
        table.map_err(Failure::permanent)
    }
}
