//! `jobs`: shows jobs from the results table, and retries failed ones.

use std::io::{Write, stdout};

use anyhow::{Context, ensure};
use lazulite_client::Account;
use lazulite_worker::{Ledger, Listing, Row, Status, printable};
use serde_json::{Value, json};

use crate::flags::{ConnectionArgs, NameArgs};
use crate::runtime::block_on;

const EXAMPLES: &str = "\
Examples:
  lazulite jobs
  lazulite jobs 3f9c1a7be2d04c58 --json
  lazulite jobs --failed
  lazulite jobs --failed --retry
  lazulite jobs --queue mail --failed --retry";
const DEFAULT_LIMIT: usize = 50;

/// Show one job or the newest ones, or retry failed ones
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("which").args(["id", "failed"]))]
#[command(mut_arg("queue", |queue| queue.help("Only this queue's jobs [default: those of every queue]")))]
pub struct Args {
    /// The job to show
    id: Option<String>,

    /// Only the jobs in a poison queue, of any age
    #[arg(long, visible_alias = "poisoned")]
    failed: bool,

    /// Queue the job, or all failed jobs, again
    #[arg(long, requires = "which")]
    retry: bool,

    /// The most jobs to list or retry [default: 50, or all with --retry]
    #[arg(long, value_name = "N", conflicts_with = "id")]
    limit: Option<usize>,

    /// How many days back to look
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u32).range(..=3660), conflicts_with = "which")]
    days: u32,

    /// Print JSON: an object for one job, and otherwise a list
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    connection: ConnectionArgs,

    #[command(flatten)]
    names: NameArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    block_on(async {
        let account = args.connection.connect()?;
        let ledger = Ledger::new(&account, &args.names.names().table)?;
        let limit = args.limit.unwrap_or(if args.retry { usize::MAX } else { DEFAULT_LIMIT });
        let queue = args.names.queue.as_deref();
        let Listing { rows, parse_errors } = match &args.id {
            Some(id) => Listing { rows: vec![get_job(&ledger, id, queue).await?], ..Listing::default() },
            None if args.failed => ledger.failed(queue, limit).await?,
            None => ledger.recent(queue, limit, args.days).await?,
        };
        for error in parse_errors {
            eprintln!("Skipped a job: {}", account.redactor().redact(&error.to_string()));
        }
        if args.retry {
            return args.retry(&account, &rows).await;
        }
        let text = match (&args.id, args.json) {
            (Some(_), true) => format!("{:#}\n", to_json(&rows[0])),
            (Some(_), false) => details(&rows[0]),
            (None, true) => format!("{:#}\n", Value::from_iter(rows.iter().map(to_json))),
            (None, false) => list(&rows),
        };
        stdout().write_all(text.as_bytes())?;
        if rows.len() == limit && args.id.is_none() {
            eprintln!("These are the newest {limit}. --limit shows more.");
        }
        Ok(())
    })
}

async fn get_job(ledger: &Ledger, id: &str, queue: Option<&str>) -> anyhow::Result<Row> {
    let row = ledger.get(id).await?.with_context(|| {
        format!("there is no job {id:?}; one that `submit` did not send appears once a worker has taken it")
    })?;
    if let Some(queue) = queue {
        ensure!(row.queue == queue, "job {id:?} belongs to queue {}, not to --queue {queue}", row.queue);
    }
    Ok(row)
}

impl Args {
    async fn retry(&self, account: &Account, rows: &[Row]) -> anyhow::Result<()> {
        for Row { id, status, .. } in rows {
            ensure!(*status == Status::Failed, "job {id:?} is {status}, and only a failed job can be retried");
        }
        let retried = lazulite_worker::retry(account, &self.names.names(), rows).await?;
        if self.json {
            writeln!(stdout(), "{:#}", Value::from_iter(retried.iter().map(|id| json!({ "id": id }))))?;
        } else {
            retried.iter().try_for_each(|id| writeln!(stdout(), "{}", printable(id)))?;
        }
        eprintln!("Queued {} again.", retried.len());
        let missing = rows.len() - retried.len();
        ensure!(missing == 0, "the messages of {missing} more are gone from the poison queue, or in another's hands");
        Ok(())
    }
}

pub fn to_json(row: &Row) -> Value {
    Value::Object(fields(row).into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

fn fields(row: &Row) -> [(&'static str, Value); 10] {
    [
        ("id", json!(row.id)),
        ("status", json!(row.status)),
        ("queue", json!(row.queue)),
        ("submitted", json!(row.submitted)),
        ("tries", json!(row.tries)),
        ("input", json!(row.input)),
        ("output", json!(row.output)),
        ("output_bytes", json!(row.output_bytes)),
        ("notes", json!(row.notes)),
        ("error", json!(row.error)),
    ]
}

fn details(row: &Row) -> String {
    let line = |(name, value): (&str, Value)| match value {
        Value::Null => String::new(),
        Value::String(text) => format!("{name:<13} {}\n", printable(&text)),
        other => format!("{name:<13} {other}\n"),
    };
    fields(row).into_iter().map(line).collect()
}

/// A job's output, or why it has none, or else what it works on.
pub fn result(row: &Row) -> String {
    printable([&row.output, &row.error, &row.input].into_iter().flatten().next().map_or("", String::as_str))
}

fn list(rows: &[Row]) -> String {
    let Some(width) = rows.iter().map(|row| row.id.chars().count().max("ID".len())).max() else {
        return "No jobs.\n".into();
    };
    let line = |id: &str, status: &str, submitted: &str, tries: &str, result: &str| {
        format!("{id:<width$}  {status:<7}  {submitted:<19.19}  {tries:>5}  {result}\n")
    };
    let lines = rows.iter().map(|row| {
        let (status, submitted) = (row.status.to_string(), printable(&row.submitted).replace('T', " "));
        line(&printable(&row.id), &status, &submitted, &row.tries.to_string(), &result(row))
    });
    line("ID", "STATUS", "SUBMITTED (UTC)", "TRIES", "RESULT") + &lines.collect::<String>()
}
