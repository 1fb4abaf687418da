//! The Advisor page's routes: what `advise` and `logs` do. Their own reads are left out of the log.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http_body_util::{Either, StreamBody};
use hyper::StatusCode;
use hyper::body::{Bytes, Frame};
use lazulite_advisor::{Advisor, Counts, LogInfo, Prices, Reader};
use lazulite_client::{Account, BlobName};
use lazulite_wire::Query;
use lazulite_wire::log::Record;
use lazulite_wire::names::LOGS_CONTAINER;
use serde_json::json;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::account::{Reads, Tenant};
use super::flags;
use super::reply::{self, Refusal, Reply};
use crate::commands::logs::{COLUMNS, cells};
use crate::flags::Selection;
use crate::log_download::{Download, read_logging};
use crate::rows::Format;

const SELECTION_FLAGS: [&str; 2] = ["since", "service"];
const NEWEST_RECORDS: usize = 1000;
/// As much of a log's end as holds that many.
const TAIL_BYTES: u64 = 1 << 20;
const WAITING_PIECES: usize = 16;
/// A request waits on though its page has left, so those for a turn must not pile up.
const TURN_WAIT: Duration = Duration::from_secs(20);

/// A reader holds tens of MiB, and a blocking thread while it waits for requests that need such threads too.
static READERS: Semaphore = Semaphore::const_new(4);

pub async fn findings(tenant: &Tenant, query: &Query) -> Reply {
    let (source, abandoned) = (Source::new(tenant, query).await?, CancellationToken::new());
    let _until_the_server_stops = abandoned.clone().drop_guard();
    let logging = read_logging(Some(tenant.client(Reads::Unrecorded)?), &source.selection).await;
    let advise = move || {
        let (mut advisor, mut records) = (Advisor::default(), 0_u64);
        let Counts { unreadable_lines, .. } = source.read(|record| {
            advisor.observe(record);
            records += 1;
            if abandoned.is_cancelled() { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
        })?;
        let findings = advisor.findings(&Prices::default());
        anyhow::Ok(json!({
            "records": records,
            "findings": findings,
            "rare_rules": advisor.list_rules_below_threshold(&findings),
            "unchecked_rules": advisor.list_unchecked_rules(&LogInfo { logging, unreadable_lines, ..LogInfo::default() }),
        }))
    };
    reply::json(&spawn_blocking(advise).await??)
}

/// The newest requests in some blobs of `$logs`, newest first. A page follows the log by naming the blobs that are new.
pub async fn newest(tenant: &Tenant, query: &Query) -> Reply {
    let (account, mut newest) = (tenant.client(Reads::Unrecorded)?, BTreeMap::new());
    let names: Vec<_> = query.iter().filter(|(name, _)| *name == "blob").map(|(_, name)| name).collect();
    for name in names {
        let name: BlobName = format!("{LOGS_CONTAINER}/{name}").parse().map_err(Refusal::invalid)?;
        let blob = account.blob(&name)?;
        let properties = blob.properties().await?;
        // A first line that is cut short is no record, and is skipped.
        let tail = blob.read(properties.size.saturating_sub(TAIL_BYTES)..properties.size, &properties.etag).await?;
        Reader::default().read(&*tail, |record| {
            newest.insert((record.start, record.request_id.to_owned(), record.operation_index), cells(record));
            if newest.len() > NEWEST_RECORDS {
                newest.pop_first();
            }
            Ok(())
        })?;
    }
    let rows: Vec<_> = newest.values().rev().map(|cells| &cells[..]).collect();
    reply::json(&json!({ "columns": &COLUMNS.map(|(name, _)| name)[..], "rows": rows }))
}

/// Streams CSV. An error cuts the download off, so that it cannot pass for a whole one.
pub async fn export(tenant: &Tenant, query: &Query) -> Reply {
    let (source, (sender, mut pieces)) = (Source::new(tenant, query).await?, mpsc::channel(WAITING_PIECES));
    spawn_blocking(move || {
        let mut rows = Format::CSV.start_in(Pieces(&sender), &COLUMNS);
        if let Err(error) = source.read(|record| rows.add(&cells(record))).and_then(|_| Ok(rows.finish()?)) {
            _ = sender.blocking_send(Err(io::Error::other(error)));
        }
    });
    let frames = stream::poll_fn(move |context| pieces.poll_recv(context)).boxed();
    Ok(reply::typed("text/csv; charset=utf-8", Either::Right(StreamBody::new(frames))))
}

/// The selected records of an account's `$logs`.
struct Source {
    account: Account,
    selection: Selection,
    _turn: SemaphorePermit<'static>,
}

impl Source {
    async fn new(tenant: &Tenant, query: &Query) -> Result<Self, Refusal> {
        // Not the shared client: a download runs its own runtime, and its connections end with that.
        let (account, selection) = (tenant.connect(Reads::Unrecorded)?, flags::parse(query, &SELECTION_FLAGS)?);
        let busy = |_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "others are reading the log: try again shortly");
        Ok(Self { account, selection, _turn: timeout(TURN_WAIT, READERS.acquire()).await.map_err(busy)?? })
    }

    /// Blocks.
    fn read(self, mut each: impl FnMut(&Record) -> io::Result<()>) -> anyhow::Result<Counts> {
        let Self { account, selection, _turn } = self;
        let select = |record: &Record| if selection.holds(record) { each(record) } else { Ok(()) };
        let mut reader = Reader::default();
        reader.read(Download::start(account, &selection)?, select)?;
        Ok(reader.counts)
    }
}

/// Writes to a response, as fast as it is read.
struct Pieces<'a>(&'a mpsc::Sender<io::Result<Frame<Bytes>>>);

impl Write for Pieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Frame::data(Bytes::copy_from_slice(bytes))));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
