//! `logs`: shows and exports an account's requests, and turns logging on.

use std::collections::BTreeMap;

use anyhow::ensure;
use lazulite_client::Analytics;
use lazulite_wire::log::{Record, redact};
use lazulite_wire::text::Text;
use serde_json::Value;

use crate::flags::LogSource;
use crate::rows::{Column, Format, unless_piped_away};
use crate::runtime::block_on;

const EXAMPLES: &str = "\
Examples:
  lazulite logs --enable
  lazulite logs --last 20
  lazulite logs --since 1h --service table --operation QueryEntities
  lazulite logs --since 2026-03-02 --until 2026-03-03 --csv > requests.csv";

pub const COLUMNS: [Column; 20] = [
    ("time", Some(("TIME", 28))),
    ("account", None),
    ("service", None),
    ("operation", Some(("OPERATION", 24))),
    ("http_status", Some(("HTTP", 4))),
    ("status", None),
    ("end_to_end_ms", Some(("MS", 5))),
    ("server_ms", None),
    ("request_bytes", Some(("IN", 8))),
    ("response_bytes", Some(("OUT", 8))),
    ("url", Some(("URL", 0))),
    ("object_key", None),
    ("authentication", None),
    ("client_address", None),
    ("api_version", None),
    ("conditions", None),
    ("user_agent", None),
    ("request_id", None),
    ("operation_index", None),
    ("client_request_id", None),
];

/// Show or export the requests in an account's logs, or turn logging on
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Turn logs and metrics on, for Blob, Queue and Table
    #[arg(long, conflicts_with_all = ["files", "since", "until", "operation", "failed", "last", "json", "csv"])]
    enable: bool,

    /// With --enable: how long they are kept [default: as long as now, or 7 where they were off and none exist]
    #[arg(long, value_name = "DAYS", requires = "enable", value_parser = clap::value_parser!(u32).range(1..=365))]
    retention_days: Option<u32>,

    /// Only these operations, such as GetBlob
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = "Selection")]
    operation: Vec<String>,

    /// Only requests with a status from 400 up, or with none
    #[arg(long, help_heading = "Selection")]
    failed: bool,

    /// Only the newest N, in order of time
    #[arg(long, value_name = "N", help_heading = "Selection")]
    last: Option<usize>,

    #[command(flatten)]
    source: LogSource,

    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    if args.enable { block_on(args.enable()) } else { unless_piped_away(args.show()) }
}

impl Args {
    fn show(&self) -> anyhow::Result<()> {
        let (mut rows, mut newest, mut number) = (self.format.start(&COLUMNS), BTreeMap::new(), 0_u64);
        self.source.read(|record| {
            if !self.holds(record) {
                return Ok(());
            }
            let Some(last) = self.last else { return rows.add(&cells(record)) };
            number += 1;
            newest.insert((record.start, number), cells(record));
            if newest.len() > last {
                newest.pop_first();
            }
            Ok(())
        })?;
        newest.values().try_for_each(|cells| rows.add(cells))?;
        Ok(rows.finish()?)
    }

    fn holds(&self, record: &Record) -> bool {
        let is_named = |name: &String| name.eq_ignore_ascii_case(record.operation);
        (self.operation.is_empty() || self.operation.iter().any(is_named))
            && (!self.failed || record.http_status.is_none_or(|status| status >= 400))
    }

    async fn enable(&self) -> anyhow::Result<()> {
        let (account, selection, mut failures) = (self.source.connection.connect()?, &self.source.selection, 0);
        for service in selection.services().filter(|&service| account.has(service) || selection.names(service)) {
            for section in [Analytics::Logging, Analytics::HourMetrics, Analytics::MinuteMetrics] {
                match account.enable(service, section, self.retention_days).await {
                    Ok(days) => {
                        let kept = days.map_or("for ever".into(), |days| format!("for {days} days"));
                        println!("{} {}: on, kept {kept}", service.title(), section.name());
                    }
                    // Azure retired these metrics in January 2024, and may refuse them.
                    Err(error) if section != Analytics::Logging && error.status() == Some(400) => eprintln!("{error}"),
                    Err(error) if error.status().is_none() => return Err(error.into()),
                    Err(error) => {
                        eprintln!("{error}");
                        failures += 1;
                        break;
                    }
                }
            }
        }
        ensure!(failures == 0, "not every service could be changed");
        Ok(())
    }
}

pub fn cells(record: &Record) -> [Value; COLUMNS.len()] {
    [
        record.start.iso().to_text().into(),
        record.owner_account.into(),
        record.service.into(),
        record.operation.into(),
        record.http_status.into(),
        record.status.into(),
        record.end_to_end_ms.into(),
        record.server_ms.into(),
        record.request_body_bytes.into(),
        record.response_body_bytes.into(),
        redact(&record.url).into(),
        redact(&record.object_key).into(),
        record.authentication.name().into(),
        record.client_address.into(),
        record.api_version.into(),
        (*record.conditions).into(),
        (*record.user_agent).into(),
        record.request_id.into(),
        record.operation_index.into(),
        (*record.client_request_id).into(),
    ]
}
