//! `lazulite restore`

use std::io::Seek;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use lazulite_server::backup;

use super::report::{self, ReportArgs};
use crate::commands::serve::Backend;
use crate::progress::create_progress_bar;

/// Fills a new data folder or an empty database from an archive.
#[derive(clap::Args)]
#[command(mut_arg("in_memory_persistence", |flag| flag.hide(true)), mut_arg("extent_memory_limit", |flag| flag.hide(true)))]
#[command(mut_arg("gc_delay", |flag| flag.hide(true)))]
#[command(after_help = "Examples:
  lazulite restore monday.lazulite --location ~/restored
  lazulite restore monday.lazulite --database postgres://me@db/new --blob-store s3://bucket")]
pub struct Args {
    /// An archive that `lazulite backup` wrote
    #[arg(value_name = "FILE")]
    archive: PathBuf,

    /// Take an archive that `backup --allow-damage` wrote. Reads of its damaged blobs still fail
    #[arg(long)]
    allow_damage: bool,

    #[command(flatten)]
    backend: Backend,

    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(Args { archive, allow_damage, backend, report: report_args }: Args) -> anyhow::Result<()> {
    ensure!(!backend.is_in_memory(), "a restore into memory would be lost at once: use --location or --database");
    ensure!(
        !backend.has_location_and_database(),
        "--location and --database name two places: give one, and for a folder unset LAZULITE_DATABASE and \
         LAZULITE_BLOB_STORE"
    );
    let (mut file, report) = report::check_file(&archive)?;
    report_args.refuse_damage(&report, allow_damage).context("nothing was restored")?;

    file.rewind()?;
    let input = create_progress_bar("Restoring", Some(file.metadata()?.len())).wrap_read(file);
    let restore = async {
        let store = backend.open().await?;
        let filled =
            if allow_damage { backup::salvage(input, &store).await } else { backup::restore(input, &store).await };
        filled.map_err(anyhow::Error::from)
    };
    let target = backend.data_folder().map_or("the database".into(), |folder| folder.display().to_string());
    crate::runtime::new()?.block_on(restore).with_context(|| format!("cannot restore into {target}"))?;
    report_args.print(Some("Restored"), &report)
}
