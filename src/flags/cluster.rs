//! The flags that name a cluster.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::ensure;
use clap::builder::BoolishValueParser;
use lazulite_store::{Cluster, GRACE};

use crate::units;

const DEFAULT_GC_DELAY: Duration = Duration::from_hours(7 * 24);
const MAX_GC_DELAY: Duration = Duration::from_hours(3650 * 24);

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The PostgreSQL database of a cluster, which several nodes may share: postgres://USER@HOST/NAME. The password may
    /// be in PGPASSWORD
    #[arg(long, value_name = "URL", env = "LAZULITE_DATABASE", hide_env_values = true, requires = "blob_store")]
    database: Option<String>,

    /// Where a cluster's large blobs go: s3://BUCKET/PREFIX, set up by the AWS_ variables, or file:///PATH
    #[arg(long, value_name = "URL", env = "LAZULITE_BLOB_STORE", hide_env_values = true, requires = "database")]
    blob_store: Option<String>,

    /// How long a cluster keeps large content after its last use, and so how far back its database can be restored:
    /// such as 14d or 12h, and at least 30s [default: 7d]
    #[arg(long, value_name = "TIME", env = "LAZULITE_GC_DELAY", requires = "database", value_parser = parse_gc_delay)]
    gc_delay: Option<Duration>,

    /// Accept a PostgreSQL service that reports fsync=off and makes commits durable by other means, such as Neon
    #[arg(long, env = "LAZULITE_ALLOW_FSYNC_OFF", value_parser = BoolishValueParser::new())]
    allow_fsync_off: bool,
}

fn parse_gc_delay(text: &str) -> Result<Duration, &'static str> {
    let delay = units::duration(text)?;
    if delay <= MAX_GC_DELAY { Ok(delay) } else { Err("expected at most 3650d") }
}

impl ClusterArgs {
    pub fn has_database(&self) -> bool {
        self.database.is_some()
    }

    /// Returns `None` if no database is named.
    pub fn to_cluster(&self) -> anyhow::Result<Option<Cluster>> {
        let Some((database, blob_store)) = self.database.clone().zip(self.blob_store.clone()) else { return Ok(None) };
        ensure!(!database.trim().is_empty(), "--database or LAZULITE_DATABASE is empty. Set it to a URL, or unset it");
        ensure!(!blob_store.trim().is_empty(), "--blob-store or LAZULITE_BLOB_STORE is empty. Set it to a URL");
        if let Some(delay) = self.gc_delay.filter(|delay| *delay < Duration::from_hours(1)) {
            let seconds = delay.max(GRACE).as_secs();
            tracing::warn!(
                "--gc-delay is {seconds} seconds: a database that is restored further back will lack content"
            );
        }
        Ok(Some(Cluster {
            database,
            blob_store,
            variables: read_environment(),
            gc_delay: self.gc_delay.unwrap_or(DEFAULT_GC_DELAY),
            allow_fsync_off: self.allow_fsync_off,
        }))
    }
}

fn read_environment() -> HashMap<String, String> {
    std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
}
