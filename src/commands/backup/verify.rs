//! `lazulite verify`

use std::path::PathBuf;

use lazulite_server::backup;

use super::node::NodeArgs;
use super::report::{self, ReportArgs};
use crate::progress::create_progress_bar;

/// Checks every checksum of a running server's data, or of an archive, and names what is damaged.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lazulite verify --location ~/storage\n  lazulite verify monday.lazulite")]
pub struct Args {
    /// An archive to check, in place of a server
    #[arg(value_name = "FILE", conflicts_with_all = ["location", "console", "ca_cert"])]
    archive: Option<PathBuf>,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    node: NodeArgs,
}

pub fn run(Args { archive, report: report_args, node }: Args) -> anyhow::Result<()> {
    let report = match archive {
        Some(path) => report::check_file(&path)?.1,
        // A server checks all that it puts in an archive, so this is a backup that is not kept.
        None => backup::check_stream(create_progress_bar("Checking", None).wrap_read(node.download()?))?,
    };
    report_args.refuse_damage(&report, false)?;
    report_args.print(Some("Verified"), &report)
}
