//! The write-ahead log: the files `N.jnl`, which hold every commit that is not yet in the trees' tables.
//!
//! ```text
//! journal = batch* 0*
//! batch   = 1 items:4 seqno:8 item* 3 checksum:8 "FJL" 3     little-endian; the checksum is XXH3 of the items
//! item    = 2 deleted:1 0 tree:8 key_length:2 length:4 length:4 key value
//! ```
//!
//! The last item of a batch is its [`CommitMarker`].

mod batch;
mod recovery;
mod writer;

use std::path::{Path, PathBuf};

pub(super) use self::batch::{Batch, CommitMarker};
pub(super) use self::recovery::{VerifiedJournals, create_lost_commits_error};
pub(super) use self::writer::JournalWriter;

fn get_path(directory: &Path, number: u64) -> PathBuf {
    directory.join(format!("{number}.jnl"))
}
