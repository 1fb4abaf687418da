//! `work`: the worker, which draws charts or runs a command for each message.

mod metrics;
pub mod shutdown;

use std::cell::Cell;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use clap::value_parser;
use futures_util::FutureExt;
use futures_util::future::FusedFuture;
use lazulite_client::Account;
use lazulite_wire::DAY;
use lazulite_worker::chart::{Charts, Settings};
use lazulite_worker::output::{STDERR, STDOUT};
use lazulite_worker::{Consumer, Encoding, Exec, Options, Report, Row, printable};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::jobs;
use crate::flags::{ConnectionArgs, ContainerArgs, FontArgs, NameArgs};
use crate::logging::Log;
use crate::runtime::{block_on, stop_signal};

const EXAMPLES: &str = "\
Examples:
  lazulite work
  lazulite work --drain --metrics 127.0.0.1:9464
  lazulite work --queue thumbnails --message-encoding base64 --exec python3 thumbnail.py";
const COMMANDS: &str = "Commands";
const WEEK_SECONDS: u64 = 7 * DAY.as_secs();

/// Take jobs from a queue, and draw their charts or give them to a command
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Exit as soon as the queue holds no message, visible or not
    #[arg(long)]
    drain: bool,

    /// The most jobs to run at once [default: 32 charts, or a command for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    concurrency: Option<u16>,

    /// The most downloaded data to hold, of which a quarter is a cache
    #[arg(long, value_name = "MIB", default_value_t = 512, value_parser = value_parser!(u32).range(1..))]
    memory: u32,

    /// How many tries a job gets before it is poisoned
    #[arg(long, value_name = "N", default_value_t = Options::default().max_tries, value_parser = value_parser!(u32).range(1..=1000))]
    max_tries: u32,

    /// The pause before a job's second try. It doubles with each
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    retry_delay: Duration,

    /// How soon the jobs of a killed worker return to the queue
    #[arg(long, value_name = "SECONDS", default_value_t = Options::default().visibility.as_secs(), value_parser = value_parser!(u64).range(2..=WEEK_SECONDS))]
    visibility: u64,

    /// The longest pause between polls of an empty queue
    #[arg(long, value_name = "SECONDS", default_value_t = Options::default().longest_poll_pause.as_secs(), value_parser = value_parser!(u64).range(1..=3600))]
    max_poll_pause: u64,

    /// How long jobs may run on after SIGTERM or Ctrl-C, before they are handed back
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    grace: Duration,

    /// Serve Prometheus metrics at http://ADDRESS/metrics
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<SocketAddr>,

    /// The container for charts whose jobs name no blob
    #[arg(long, value_name = "NAME", default_value_t = Settings::default().chart_container, conflicts_with = "exec", help_heading = "Chart")]
    chart_container: String,

    #[command(flatten)]
    fonts: FontArgs,

    /// Run this for each message, with the message on its standard input. It must be the last flag
    #[arg(long, value_name = "CMD", num_args = 1.., allow_hyphen_values = true, help_heading = COMMANDS)]
    exec: Vec<OsString>,

    /// How the messages are spelled: plain, or base64 as Azure Functions and Event Grid send them
    #[arg(long, value_name = "NAME", default_value = "plain", requires = "exec", help_heading = COMMANDS)]
    message_encoding: Encoding,

    /// How long a command may run before it is killed, which counts as a failed try
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = time_limit, requires = "exec", help_heading = COMMANDS)]
    time_limit: Duration,

    #[command(flatten)]
    connection: ConnectionArgs,

    #[command(flatten)]
    names: NameArgs,

    #[command(flatten)]
    containers: ContainerArgs,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=WEEK_SECONDS as f64).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds, from 0 to a week's")
}

fn time_limit(text: &str) -> Result<Duration, &'static str> {
    Some(seconds(text)?).filter(|limit| !limit.is_zero()).ok_or("a limit of 0 would fail every job")
}

pub fn run(args: Args) -> anyhow::Result<()> {
    Log::default().start();
    block_on(async {
        let was_signalled = Cell::new(false);
        let signal = stop_signal()?.inspect(|()| was_signalled.set(true));
        let account = args.connection.connect()?;
        let (finished, mut rows) = mpsc::unbounded_channel();
        // A command has standard output to itself.
        let consumer = if args.exec.is_empty() { args.charts(&account, finished)? } else { args.commands(&account)? };
        if let Some(address) = args.metrics {
            metrics::start(address, consumer.clone()).await?;
        }
        tracing::info!("taking jobs from queue {}", args.names.names().queue);
        let is_stopped = CancellationToken::new();
        let mut print_rows = std::pin::pin!(
            async {
                while let Some(Some(row)) = is_stopped.run_until_cancelled(rows.recv()).await {
                    print_row(&row).await;
                }
                while let Ok(row) = rows.try_recv() {
                    print_row(&row).await;
                }
            }
            .fuse()
        );
        let mut worker = std::pin::pin!(until_signal(&consumer, signal));
        let result = tokio::select! {
            result = &mut worker => result,
            () = &mut print_rows => worker.await,
        };
        is_stopped.cancel();
        let print_rest = async {
            if !print_rows.is_terminated() {
                print_rows.await;
            }
            if let Ok(report) = &result {
                STDERR.write(format!("{report}\n")).await;
            }
        };
        shutdown::flush_output(print_rest, was_signalled.get()).await?;
        result.map(drop)
    })
}

async fn print_row(row: &Row) {
    STDOUT.write(format!("{}\t{}\t{}\n", printable(&row.id), row.status, jobs::result(row))).await;
}

/// Runs the worker. The `signal` stops it gently, and a second one ends the grace period.
pub async fn until_signal(consumer: &Consumer, signal: impl Future<Output = ()>) -> anyhow::Result<Report> {
    let stop = async {
        signal.await;
        let again = stop_signal()?;
        consumer.stop();
        tracing::info!("stopping; a second signal hands the jobs back at once");
        again.await;
        consumer.stop();
        std::future::pending().await
    };
    tokio::select! {
        report = consumer.run() => Ok(report?),
        error = stop => error,
    }
}

impl Args {
    fn options(&self) -> Options {
        Options {
            names: self.names.names(),
            allowed_containers: self.containers.allowed_containers.clone(),
            memory_bytes: u64::from(self.memory) << 20,
            visibility: Duration::from_secs(self.visibility),
            max_tries: self.max_tries,
            retry_delay: self.retry_delay,
            longest_poll_pause: Duration::from_secs(self.max_poll_pause),
            grace: self.grace,
            drain: self.drain,
            ..Options::default()
        }
    }

    fn charts(&self, account: &Account, finished: mpsc::UnboundedSender<Row>) -> anyhow::Result<Consumer> {
        let mut options = Options { encoding: Encoding::Json, finished: Some(finished), ..self.options() };
        if let Some(most) = self.concurrency.map(usize::from) {
            options.concurrency = most.min(*options.concurrency.start())..=most;
        }
        let settings = Settings {
            chart_container: self.chart_container.clone(),
            data_container: options.names.data_container.clone(),
            cache_bytes: options.memory_bytes / 4,
            fonts: self.fonts.fonts()?,
        };
        options.memory_bytes -= settings.cache_bytes;
        Ok(Consumer::new(account, Charts::new(account, settings)?, options)?)
    }

    fn commands(&self, account: &Account) -> anyhow::Result<Consumer> {
        let mut words = self.exec.iter().skip_while(|word| *word == "--").cloned();
        let program = words.next().context("--exec needs a command")?;
        let exec = Exec { program, arguments: words.collect(), time_limit: self.time_limit };
        let options = self.options();
        let count = self.concurrency.map_or(options.cores, usize::from);
        let options = Options { encoding: self.message_encoding, concurrency: count..=count, ..options };
        Ok(Consumer::new(account, exec, options)?)
    }
}
