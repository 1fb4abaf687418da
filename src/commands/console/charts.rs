//! The Charts page's routes: what `submit`, `jobs` and `work --drain` do.

use futures_util::future::join_all;
use http_body_util::{BodyExt, Limited};
use hyper::StatusCode;
use hyper::body::{Body, Bytes};
use lazulite_dataset::limits::MAX_BYTES;
use lazulite_dataset::{Column, Table, read_bytes};
use lazulite_wire::Query;
use lazulite_worker::chart::{Charts, Output, Settings, Submitter};
use lazulite_worker::{Consumer, Encoding, Ledger, Names, Options, Row, Status};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::account::{Reads, Tenant};
use super::flags;
use super::reply::{self, Refusal, Reply, Request};
use crate::batch::pack;
use crate::commands::jobs::to_json;
use crate::flags::{ChartArgs, ReadArgs};

const READ_FLAGS: [&str; 6] = ["table", "date-order", "decimal", "encoding", "delimiter", "header-line"];
const CHART_FLAGS: [&str; 10] = ["x", "y", "color", "mark", "aggregate", "title", "width", "height", "scale", "theme"];
const SAMPLE_ROWS: usize = 5;
const SAMPLE_BYTES: usize = 200;
const MOST_JOBS: usize = 1000;
const DAYS_BACK: u32 = 7;

/// The columns of the data file in the body, with their first values.
pub async fn columns(query: &Query, request: Request) -> Reply {
    let table = read(query, request).await?;
    let describe = |column: &Column| {
        let cut = |text: String| text[..text.floor_char_boundary(SAMPLE_BYTES)].to_owned();
        let sample: Vec<_> = column.iter().take(SAMPLE_ROWS).map(|value| cut(value.to_string())).collect();
        let kind = column.kind();
        json!({ "name": column.name(), "kind": format!("{kind:?}"), "is_numeric": kind.is_numeric(), "sample": sample })
    };
    let columns: Vec<_> = table.columns().iter().map(describe).collect();
    reply::json(&json!({ "rows": table.rows(), "columns": columns, "notes": table.notes() }))
}

/// Queues a job for the data file in the body.
pub async fn submit(tenant: &Tenant, query: &Query, request: Request) -> Reply {
    let chart: ChartArgs = flags::parse(query, &CHART_FLAGS)?;
    let output = Output::from(&chart.options().map_err(Refusal::invalid)?);
    let (name, mut table) = (file_name(query), read(query, request).await?);
    let submission = spawn_blocking(move || pack(&name, &mut table, &chart)).await?.map_err(Refusal::invalid)?;
    let row = Submitter::new(tenant.client(Reads::Recorded)?, &Names::default())?.submit(submission, output).await?;
    tenant.worker.get().into_iter().for_each(Consumer::wake);
    reply::json(&describe(&row))
}

/// The jobs with these ids, or else the failed ones, or else the newest.
pub async fn jobs(tenant: &Tenant, query: &Query) -> Reply {
    let ledger = ledger(tenant)?;
    let limit = query.get("limit").and_then(|limit| limit.parse().ok()).unwrap_or(MOST_JOBS).min(MOST_JOBS);
    let rows = match (query.get("id"), query.get("failed")) {
        (Some(_), _) => named(&ledger, query).await?,
        (None, Some(_)) => ledger.failed(None, limit).await?.rows,
        (None, None) => ledger.recent(None, limit, DAYS_BACK).await?.rows,
    };
    reply::json(&Value::from_iter(rows.iter().map(describe)))
}

/// Queues the failed jobs with these ids again, and names those that it could.
pub async fn retry(tenant: &Tenant, query: &Query) -> Reply {
    let mut rows = named(&ledger(tenant)?, query).await?;
    rows.retain(|row| row.status == Status::Failed);
    let retried = lazulite_worker::retry(tenant.client(Reads::Recorded)?, &Names::default(), &rows).await?;
    tenant.worker.get().into_iter().for_each(Consumer::wake);
    reply::json(&retried)
}

/// Runs a chart worker in this process, and answers when the queue is empty.
pub async fn drain(tenant: &Tenant) -> Reply {
    let (turn, account) = (tenant.draining.clone().lock_owned().await, tenant.client(Reads::Recorded)?);
    let options = Options { encoding: Encoding::Json, drain: true, ..Options::default() };
    let worker = Consumer::new(account, Charts::new(account, Settings::default())?, options)?;
    // A task of its own, so that closing the page cuts no job short.
    tokio::spawn(async move { worker.run().await.map(|_| drop(turn)) }).await??;
    reply::json(&())
}

fn ledger(tenant: &Tenant) -> lazulite_client::Result<Ledger> {
    Ledger::new(tenant.client(Reads::Unrecorded)?, &Names::default().table)
}

async fn named(ledger: &Ledger, query: &Query) -> lazulite_client::Result<Vec<Row>> {
    let reads: Vec<_> = query.iter().filter(|(name, _)| *name == "id").map(|(_, id)| ledger.get(id)).collect();
    let mut results = join_all(reads).await;
    results.retain(|result| !result.as_ref().is_err_and(lazulite_client::Error::is_unreadable_entity));
    results.into_iter().filter_map(Result::transpose).collect()
}

fn describe(row: &Row) -> Value {
    let mut job = to_json(row);
    job["poison_message_id"] = json!(row.poison_message_id);
    job
}

fn file_name(query: &Query) -> String {
    query.non_empty("name").unwrap_or("data").to_owned()
}

async fn read(query: &Query, request: Request) -> Result<Table, Refusal> {
    let (name, options) = (file_name(query), flags::parse::<ReadArgs>(query, &READ_FLAGS)?.options());
    let bytes = body(request).await?;
    spawn_blocking(move || read_bytes(&name, bytes, &options)).await?.map_err(Refusal::invalid)
}

async fn body(request: Request) -> Result<Bytes, Refusal> {
    if request.body().size_hint().lower() > MAX_BYTES as u64 {
        let limit = format!("the file is over the limit of {} MiB", MAX_BYTES >> 20);
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, limit));
    }
    Ok(Limited::new(request.into_body(), MAX_BYTES).collect().await.map_err(Refusal::invalid)?.to_bytes())
}
