//! `submit`: packs files, uploads them, and queues a chart job for each.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use lazulite_worker::{Row, printable};

use super::jobs;
use crate::batch::{Batch, Folder, JobArgs};
use crate::flags::{ConnectionArgs, NameArgs};
use crate::logging::Log;
use crate::runtime::block_on;

const EXAMPLES: &str = "\
Examples:
  lazulite submit examples/seattle-weather.csv
  lazulite submit sales/*.xlsx --spec sales.json --wait
  lazulite submit examples/seattle-weather.csv --y wind --title Wind --wait --out charts";

/// Upload data files and queue a chart job for each
///
/// Prints each job's id and file. With --wait it adds the chart's blob, or with --out its saved copy.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The data, in any format that `pack` reads, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Wait until a worker has finished every job, and fail if any failed
    #[arg(long)]
    wait: bool,

    /// Save a copy of each chart in this folder
    #[arg(long, value_name = "DIR", requires = "wait")]
    out: Option<PathBuf>,

    /// Print a JSON object for each job, one a line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    connection: ConnectionArgs,

    #[command(flatten)]
    names: NameArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    Log::default().start();
    block_on(async {
        let account = args.connection.connect()?;
        let folder = args.out.as_deref().map(|path| Folder::create(&account, path)).transpose()?;
        let queued = |file: &Path, row: &Row| if args.wait { Ok(()) } else { args.print(file, row, None) };
        let mut batch = Batch::submit(&account, &args.names.names(), &args.files, &args.job, queued).await?;
        if args.wait {
            batch.wait(folder.as_ref(), |file, row, saved| args.print(file, row, saved)).await?;
        }
        batch.end()
    })
}

impl Args {
    fn print(&self, file: &Path, row: &Row, saved: Option<&Path>) -> anyhow::Result<()> {
        let (file, saved) = (file.to_string_lossy(), saved.map(Path::to_string_lossy));
        let line = if self.json {
            let mut job = jobs::to_json(row);
            (job["file"], job["saved"]) = (file.into(), saved.into());
            job.to_string()
        } else {
            let fields = [Some(&*row.id), Some(&file), saved.as_deref().or(row.output.as_deref())];
            fields.into_iter().flatten().map(printable).collect::<Vec<_>>().join("\t")
        };
        Ok(writeln!(stdout(), "{line}")?)
    }
}
