//! `lazulite cluster`

use std::io::{self, Write};

use anyhow::{Context, ensure};
use lazulite_server::backup::find_content;
use lazulite_store::{Cluster, DetachOptions, Ownership};

use crate::flags::ClusterArgs;
use crate::progress::create_progress_bar;
use crate::units::{show_bytes, show_count};

/// Tells a cluster's database from its copies, and makes a copy independent or lets it replace the original.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lazulite cluster status --database postgres://me@db/production --blob-store s3://bucket
  lazulite cluster detach --database postgres://me@db/staging --blob-store s3://bucket --to s3://staging
  lazulite cluster adopt --force --database postgres://me@restored/production --blob-store s3://bucket")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Shows whether the database owns its blob store. Exits 1 if an operator has to act.
    #[command(mut_args(adapt_cluster_flag))]
    Status(ClusterArgs),

    /// Makes a copy of a database independent, by copying its large content to a prefix of its own.
    #[command(mut_args(adapt_cluster_flag))]
    Detach {
        #[command(flatten)]
        cluster: ClusterArgs,

        /// Copy the content to this blob store, which is then the --blob-store of the copy's nodes [default: the same]
        #[arg(long, value_name = "URL")]
        to: Option<String>,

        /// Detach even if some content is missing or corrupt. Reads of it fail, and `lazulite verify` names its blobs
        #[arg(long)]
        allow_damage: bool,

        /// Detach even a database that may be the original. Its nodes must then be restarted
        #[arg(long)]
        force: bool,
    },

    /// Makes a restored, moved or upgraded database the owner of the blob store, in place of any other.
    #[command(mut_args(adapt_cluster_flag))]
    Adopt {
        #[command(flatten)]
        cluster: ClusterArgs,

        /// Confirm that this database is the original or replaces it. Without this, nothing changes
        #[arg(long)]
        force: bool,
    },
}

fn adapt_cluster_flag(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "database" | "blob_store" => flag.required(true),
        "gc_delay" => flag.hide(true),
        _ => flag,
    }
}

pub fn run(Args { action }: Args) -> anyhow::Result<()> {
    let (Action::Status(flags) | Action::Detach { cluster: flags, .. } | Action::Adopt { cluster: flags, .. }) =
        &action;
    let cluster = flags.to_cluster()?.context("--database and --blob-store are required")?;
    let runtime = crate::runtime::new()?;
    match &action {
        Action::Status(_) => runtime.block_on(print_status(&cluster)),
        Action::Adopt { force, .. } => {
            runtime.block_on(cluster.adopt_blob_store(*force)).context("cannot adopt the blob store")?;
            runtime.block_on(print_status(&cluster))
        }
        Action::Detach { to, allow_damage, force, .. } => {
            let progress_bar = create_progress_bar("Copying", None);
            let options = DetachOptions {
                target_blob_store: to.as_deref(),
                force: *force,
                allow_damage: *allow_damage,
                find_content,
                report_progress: &|byte_count| progress_bar.inc(byte_count),
            };
            let report = runtime.block_on(cluster.detach(&options)).context("cannot detach the database")?;
            progress_bar.finish_and_clear();

            let mut output = io::stdout().lock();
            let object_count = show_count(report.object_count);
            let size = show_bytes(report.byte_count as f64);
            writeln!(output, "Detached as cluster {}. Objects copied: {object_count} ({size})", report.cluster_id)?;
            if report.damaged_count > 0 {
                writeln!(output, "Objects missing or corrupt: {}", show_count(report.damaged_count))?;
            }
            Ok(())
        }
    }
}

async fn print_status(cluster: &Cluster) -> anyhow::Result<()> {
    let status = cluster.get_status().await.context("cannot inspect the cluster")?;
    writeln!(io::stdout(), "Cluster {}: {}", status.cluster_id, status.ownership)?;
    let needs_no_action = matches!(status.ownership, Ownership::Owner | Ownership::Unconfirmed { .. });
    ensure!(needs_no_action, "the deletion of unused objects is stopped");
    Ok(())
}
