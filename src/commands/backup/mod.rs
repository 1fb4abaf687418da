//! `lazulite backup`, and with it `restore` and `verify`.

mod node;
mod report;
pub mod restore;
pub mod verify;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lazulite_server::backup;
use lazulite_server::private_files::create_partial_file;

use self::node::NodeArgs;
use self::report::ReportArgs;
use crate::progress::create_progress_bar;

/// Saves one consistent archive of all that a running server stores.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lazulite backup monday.lazulite --location ~/storage
  LAZULITE_CONSOLE_TOKEN=... lazulite backup all.lazulite --console https://node1:10003")]
pub struct Args {
    /// The archive to write
    #[arg(value_name = "FILE")]
    output: PathBuf,

    /// Replace FILE if it exists, once the new archive is whole
    #[arg(long)]
    overwrite: bool,

    /// Keep the archive even if some blobs' content is damaged on the server
    #[arg(long)]
    allow_damage: bool,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    node: NodeArgs,
}

pub fn run(Args { output, overwrite, allow_damage, report: report_args, node }: Args) -> anyhow::Result<()> {
    let unwritable = || format!("cannot write {}", output.display());
    ensure!(!output.is_dir(), "{} is a folder: name a file in it", output.display());
    // The rename would replace a device, a pipe or a link, and not write to it.
    ensure!(
        output.as_os_str() != "-" && output.symlink_metadata().ok().is_none_or(|found| found.is_file()),
        "an archive is saved only as a plain file, which {} is not",
        output.display()
    );
    ensure!(overwrite || !output.exists(), "{} exists. Choose another name, or pass --overwrite", output.display());
    let input = create_progress_bar("Saving", None).wrap_read(node.download()?);
    let folder = std::path::absolute(&output).with_context(unwritable)?.with_file_name("");
    let partial = create_partial_file(&output).with_context(unwritable)?;

    let report =
        backup::check_stream(Tee { input, copy: partial.as_file(), path: &output }).context("no backup was made")?;
    report_args.refuse_damage(&report, allow_damage).context("no backup was made")?;

    partial.as_file().sync_all().with_context(unwritable)?;
    if overwrite { partial.persist(&output) } else { partial.persist_noclobber(&output) }
        .map_err(|failure| failure.error)
        .and_then(|_| lazulite_store::sync_folder(&folder))
        .with_context(unwritable)?;
    report_args.print(Some("Saved"), &report)
}

/// Copies what is read, so that the bytes that are checked are the bytes that are kept.
struct Tee<'a, R> {
    input: R,
    copy: &'a File,
    path: &'a Path,
}

impl<R: Read> Read for Tee<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        let unwritable = |cause| io::Error::other(format!("cannot write {}: {cause}", self.path.display()));
        self.copy.write_all(&buffer[..length]).map_err(unwritable).map(|()| length)
    }
}
