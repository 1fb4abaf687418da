//! Reads an account's `$logs` as if it were one file.

use std::io::{self, Cursor, Read};
use std::time::Duration;

use futures_util::stream::{self, LocalBoxStream, StreamExt};
use lazulite_advisor::Logging;
use lazulite_client::{Account, BlobName, LoggedOperations};
use lazulite_wire::analytics::log_hour;
use lazulite_wire::{Service, Timestamp};
use tokio::runtime::Runtime;

use crate::flags::Selection;

const PART_BYTES: u64 = 4 << 20;
const PARALLEL_PARTS: usize = 8;
/// A request is filed under the hour in which it ended.
const LONGEST_REQUEST: Duration = Duration::from_hours(1);

/// The logging of each service, in the order of [`Service::ALL`]. Without an `account`, the log is in files.
///
/// A credential may read `$logs` and not a service's properties, so an error only leaves that service's unknown.
pub async fn read_logging(account: Option<&Account>, selection: &Selection) -> [Logging; 3] {
    let mut logging = [Logging::Excluded; Service::ALL.len()];
    for service in selection.services() {
        logging[service as usize] = Logging::Unknown;
        if let Some(account) = account
            && let Ok(LoggedOperations { read, write, delete }) = account.get_logged_operations(service).await
        {
            logging[service as usize] = Logging::Settings { read, write, delete };
        }
    }
    logging
}

/// The blobs of `$logs` as one text, hour by hour.
pub struct Download {
    parts: LocalBoxStream<'static, lazulite_client::Result<Vec<u8>>>,
    part: Cursor<Vec<u8>>,
    runtime: Runtime,
}

impl Download {
    pub fn start(account: Account, selection: &Selection) -> anyhow::Result<Self> {
        let (runtime, mut blobs) = (crate::runtime::new()?, Vec::new());
        for service in selection.services() {
            blobs.extend(runtime.block_on(account.log_blobs(&format!("{}/", service.name())))?);
        }
        let first = log_hour(selection.since.unwrap_or_default());
        let last = log_hour(selection.until.unwrap_or(Timestamp::MAX) + LONGEST_REQUEST);
        blobs.retain(|(name, _)| (&*first..=&*last).contains(&hour_of(name)));
        blobs.sort_by(|(a, _), (b, _)| hour_of(a).cmp(hour_of(b)));
        let parts = blobs.into_iter().flat_map(|(name, size)| {
            (0..size).step_by(PART_BYTES as usize).map(move |start| (name.clone(), start, size))
        });
        let parts = stream::iter(parts).map(move |(name, start, size)| read_part(account.clone(), name, start, size));
        Ok(Self { parts: parts.buffered(PARALLEL_PARTS).fuse().boxed_local(), part: Cursor::default(), runtime })
    }
}

async fn read_part(account: Account, name: BlobName, start: u64, size: u64) -> lazulite_client::Result<Vec<u8>> {
    let end = size.min(start + PART_BYTES);
    // A log only grows, so any version will do. Its retention may have ended since it was listed.
    let mut part = match account.blob(&name)?.read(start..end, "*").await {
        Err(error) if error.is_not_found() || error.status() == Some(412) => return Ok(vec![b'\n']),
        part => Vec::from(part?),
    };
    part.extend((end == size).then_some(b'\n'));
    Ok(part)
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.part.position() == self.part.get_ref().len() as u64
            && let Some(part) = self.runtime.block_on(self.parts.next())
        {
            self.part = Cursor::new(part.map_err(io::Error::other)?);
        }
        self.part.read(buffer)
    }
}

/// What stands between a log's service and its counter.
fn hour_of(name: &BlobName) -> &str {
    name.blob().split_once('/').and_then(|(_, rest)| rest.rsplit_once('/')).unwrap_or_default().0
}
