//! Files on their way to charts, for `submit` and `up`: packed in parallel, queued, awaited and saved.

mod folder;

use std::io::{Write, stderr};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use lazulite_client::Account;
use lazulite_dataset::{Table, read_path};
use lazulite_worker::chart::{Output, Packed, Submission, Submitter};
use lazulite_worker::{Names, Row, Status, printable};

pub use self::folder::Folder;
use crate::flags::{ChartArgs, ReadArgs, format_input_name, print_notes};

const PARALLEL_UPLOADS: usize = 8;

#[derive(clap::Args, Clone)]
pub struct JobArgs {
    #[command(flatten)]
    chart: ChartArgs,

    #[command(flatten)]
    read: ReadArgs,
}

impl JobArgs {
    fn pack(&self, file: &Path) -> anyhow::Result<Submission> {
        let name = format_input_name(file);
        let mut table = read_path(file, &self.read.options())?;
        let submission = pack(&name, &mut table, &self.chart);
        print_notes(&name, table.notes());
        submission.inspect(|submission| print_notes(&name, &submission.notes))
    }
}

/// The job for the table from the file `name`. Takes CPU time.
///
/// The spec is chosen here, where all the columns are at hand, so that the worker fetches only those that it names.
pub fn pack(name: &str, table: &mut Table, args: &ChartArgs) -> anyhow::Result<Submission> {
    let plan = args.build_plan(name, table)?;
    let chart = plan.spec().clone();
    let notes = plan.notes().to_vec();
    Ok(Submission { data: Packed::new(name, table).with_context(|| name.to_owned())?, chart, notes })
}

struct QueuedJob {
    file: PathBuf,
    id: String,
    /// The start of its row's notes, which was printed when the file was read.
    printed_notes: String,
}

/// A file that cannot be read, or whose job fails, is reported at once. The others go on, and [`Batch::end`] fails.
pub struct Batch {
    submitter: Submitter,
    progress: ProgressBar,
    queued: Vec<QueuedJob>,
    files: usize,
    failures: usize,
}

impl Batch {
    /// Queues a job for each file, and shows each to `each`, in the files' order.
    pub async fn submit(
        account: &Account,
        names: &Names,
        files: &[PathBuf],
        args: &JobArgs,
        mut each: impl FnMut(&Path, &Row) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let stdin_count = files.iter().filter(|file| *file == "-").count();
        ensure!(stdin_count <= 1, "standard input can be read only once, but - is given {stdin_count} times");
        let (submitter, output) = (Submitter::new(account, names)?, Output::from(&args.chart.options()?));
        let (progress, args) = (progress_bar("Submitting", files.len()), Arc::new(args.clone()));
        let pack = |file: PathBuf| {
            let args = Arc::clone(&args);
            tokio::task::spawn_blocking(move || args.pack(&file).map(|packed| (file, packed)))
        };
        let submit = async |packed: anyhow::Result<(PathBuf, Submission)>| match packed {
            Ok((file, submission)) => {
                let printed_notes = printable(&submission.notes.join("; "));
                let row = submitter.submit(submission, output.clone()).await?;
                anyhow::Ok(Ok((QueuedJob { file, id: row.id.clone(), printed_notes }, row)))
            }
            Err(unreadable) => Ok(Err(unreadable)),
        };
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let packed = stream::iter(files.to_vec()).map(pack).buffered(cores + 1).err_into();
        let mut queued = Vec::new();
        let submitted = packed.map_ok(submit).try_buffered(PARALLEL_UPLOADS).try_for_each(|submitted| {
            progress.inc(1);
            std::future::ready(progress.suspend(|| match submitted {
                Ok((job, row)) => each(&job.file, &row).map(|()| queued.push(job)),
                Err(unreadable) => Ok(writeln!(stderr(), "error: {unreadable:#}")?),
            }))
        });
        submitted.await?;
        Ok(Self { submitter, progress, files: files.len(), failures: files.len() - queued.len(), queued })
    }

    pub fn has_job(&self, id: &str) -> bool {
        self.queued.iter().any(|job| job.id == id)
    }

    /// Waits for each job in turn, saves its chart if there is a `folder`, and shows both to `each`.
    pub async fn wait(
        &mut self,
        folder: Option<&Folder>,
        mut each: impl FnMut(&Path, &Row, Option<&Path>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.progress.finish_and_clear();
        self.progress = progress_bar("Drawing", self.queued.len());
        for QueuedJob { file, id, printed_notes } in &self.queued {
            let row = self.submitter.ledger().finished(id).await?;
            let row = row.with_context(|| format!("the row of job {id} was deleted"))?;
            let saved = match folder {
                Some(folder) if row.status == Status::Done => folder.save(&row).await?,
                _ => None,
            };
            self.failures += usize::from(row.status == Status::Failed);
            self.progress.inc(1);
            self.progress.suspend(|| {
                let name = format_input_name(file);
                let notes = row.notes.as_deref().unwrap_or_default().trim_prefix(printed_notes).trim_prefix("; ");
                if !notes.is_empty() {
                    eprintln!("{name}: {}", printable(notes));
                }
                if let Some(error) = &row.error {
                    eprintln!("error: {name}: {}", printable(error));
                }
                each(file, &row, saved.as_deref())
            })?;
        }
        Ok(())
    }

    pub fn end(&self) -> anyhow::Result<()> {
        self.progress.finish_and_clear();
        ensure!(self.failures == 0, "{} of {} files got no chart", self.failures, self.files);
        Ok(())
    }
}

/// It shows only on a terminal.
fn progress_bar(verb: &'static str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").expect("the template is valid");
    ProgressBar::new(length as u64).with_style(style).with_message(verb)
}
