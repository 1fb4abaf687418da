//! `up`: the server, a worker and `submit`, in one process.

use std::cell::Cell;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use futures_util::FutureExt;
use lazulite_client::Account;
use lazulite_worker::chart::{Charts, Settings};
use lazulite_worker::output::{STDERR, STDOUT};
use lazulite_worker::{Consumer, Encoding, Names, Options, Row, Status};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::console::Console;
use super::work::shutdown;
use super::{serve, work};
use crate::batch::{Batch, Folder, JobArgs};
use crate::flags::{ContainerArgs, FontArgs};
use crate::logging;
use crate::runtime::{block_on, stop_signal};

const EXAMPLES: &str = "\
Examples:
  lazulite up examples/seattle-weather.csv
  lazulite up sales/*.xlsx --spec sales.json --once --out charts";
/// How long a stop waits for the thread that charts the files, which may be blocked on a full stdout or stderr.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

/// Run the server and a chart worker, and chart these files through them
///
/// Saves a copy of each chart and prints its path. It then runs on, and does the same for jobs that others queue.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[group(id = "up")]
pub struct Args {
    /// The data, in any format that `pack` reads, or - for standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The folder for the copies
    #[arg(long, value_name = "DIR", default_value = "charts")]
    out: PathBuf,

    /// Exit when these files' jobs are done
    #[arg(long, requires = "files")]
    once: bool,

    #[command(flatten)]
    containers: ContainerArgs,

    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    fonts: FontArgs,

    #[command(flatten, next_help_heading = "Server")]
    serve: serve::Args,
}

struct Pipeline {
    files: Vec<PathBuf>,
    job: JobArgs,
    once: bool,
    account: Account,
    folder: Folder,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args { files, out, once, containers, job, fonts, mut serve } = args;
    let settings = Settings { fonts: fonts.fonts()?, ..Settings::default() };
    // Standard output is for the charts' paths.
    serve.silent = true;
    serve.analytics = true;
    block_on(async {
        let was_signalled = Cell::new(false);
        let signal = stop_signal()?.inspect(|()| was_signalled.set(true));
        let server = serve::start(serve).await?;
        if !once {
            server.announce(logging::print_to_stderr);
        }
        let account = server.console.first_account()?;
        let pipeline = Pipeline { files, job, once, folder: Folder::create(&account, &out)?, account };
        let result = pipeline.run(settings, containers.allowed_containers, &server.console, signal).await;
        server.stop().await;
        shutdown::flush_output(async {}, was_signalled.get()).await?;
        result
    })
}

impl Pipeline {
    async fn run(
        self,
        settings: Settings,
        allowed_containers: Vec<String>,
        console: &Console,
        signal: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let (finished, rows) = mpsc::unbounded_channel();
        let options =
            Options { allowed_containers, encoding: Encoding::Json, finished: Some(finished), ..Options::default() };
        let consumer = Consumer::new(&self.account, Charts::new(&self.account, settings)?, options)?;
        console.adopt(&consumer);
        let once = self.once;
        let cancel = CancellationToken::new();
        // A batch prints with blocking writes. On its own thread, they delay neither the worker nor a signal.
        let mut charting = spawn_blocking({
            let consumer = consumer.clone();
            let cancel = cancel.clone();
            move || Handle::current().block_on(cancel.run_until_cancelled(self.chart(&consumer, rows)))
        });
        let mut worker = std::pin::pin!(work::until_signal(&consumer, signal));
        tokio::select! {
            charted = &mut charting => {
                consumer.stop();
                worker.await?;
                charted?.unwrap_or(Ok(()))
            }
            stopped = &mut worker => {
                cancel.cancel();
                _ = timeout(CANCEL_TIMEOUT, charting).await;
                stopped?;
                ensure!(!once, "stopped before every chart was done");
                Ok(())
            }
        }
    }

    /// Charts the files. Then, unless this is to be done `once`, saves each chart that the worker finishes.
    async fn chart(&self, consumer: &Consumer, mut finished: mpsc::UnboundedReceiver<Row>) -> anyhow::Result<()> {
        let mut batch = Batch::submit(&self.account, &Names::default(), &self.files, &self.job, |_, _| Ok(())).await?;
        consumer.wake();
        batch.wait(Some(&self.folder), |_, _, saved| self.print_path(saved)).await?;
        batch.end()?;
        if self.once {
            return Ok(());
        }
        STDERR.write("Waiting for more jobs, such as those of `lazulite submit FILE`. Ctrl-C stops.\n").await;
        while let Some(row) = finished.recv().await {
            if row.status == Status::Done && !batch.has_job(&row.id) {
                match self.folder.save(&row).await {
                    Ok(Some(path)) => STDOUT.write(format!("{}\n", path.display())).await,
                    Ok(None) => {}
                    Err(error) => tracing::warn!("{error:#}"),
                }
            }
        }
        Ok(())
    }

    /// With `--once` the paths are the command's result, so it waits for their reader. A server must not.
    fn print_path(&self, saved: Option<&Path>) -> anyhow::Result<()> {
        match saved {
            Some(path) if self.once => writeln!(stdout(), "{}", path.display())?,
            Some(path) => logging::print_to_stdout(path.display()),
            None => {}
        }
        Ok(())
    }
}
