//! Opens the rows after whatever happened last: nothing, a kill, a power cut, a failed sync, or corruption.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use lsm_tree::compaction::Factory;
use lsm_tree::{AbstractTree, AnyTree, SequenceNumberCounter};

use super::database::read_commit_marker;
use super::folder::{Folder, Note};
use super::journal::{Batch, CommitMarker, JournalWriter, VerifiedJournals, create_lost_commits_error};
use super::tables;
use super::trees::{PerTree, TreeKind, open_trees};
use crate::disk::sync_folder;
use crate::{Error, Result};

/// The parts of a database. All that they hold is durable.
pub(super) struct Recovered {
    pub(super) trees: PerTree<AnyTree>,
    pub(super) seqno: SequenceNumberCounter,
    pub(super) journal: JournalWriter,
    pub(super) last_marker: CommitMarker,
}

/// Fails, with the journals unmodified, if an acknowledged commit is missing. `get_filter` gives each tree's
/// compaction filter.
pub(super) fn recover(folder: &mut Folder, get_filter: impl Fn(TreeKind) -> Arc<dyn Factory>) -> Result<Recovered> {
    let note = folder.read_note();
    let root = folder.path();
    let directory = root.join("rows");
    let unfinished_marker = root.join("unfinished");
    let exists = |path: &Path| path.try_exists().map_err(Error::io(path));

    let mut recovered = if exists(&directory)? && !exists(&unfinished_marker)? {
        open_existing(&directory, note, get_filter)?
    } else if note.commit == 0 {
        create_new(&directory, &unfinished_marker, get_filter)?
    } else {
        return Err(create_lost_commits_error(&directory, 0, note.commit));
    };
    sync_folder(root).map_err(Error::io(root))?;
    folder.upgrade_format()?;
    // Were `is_last` to outlive a power cut, the next recovery would drop the commits that are about to follow.
    let renewed = folder.write_note(Note { is_last: false, ..note }).and_then(|()| folder.sync_note());
    renewed.map_err(Error::io(folder.path()))?;
    recovered.last_marker.time_micros = recovered.last_marker.time_micros.max(note.time_micros);
    Ok(recovered)
}

fn open_existing(directory: &Path, note: Note, get_filter: impl Fn(TreeKind) -> Arc<dyn Factory>) -> Result<Recovered> {
    tables::check_trees(directory)?;
    let journals = VerifiedJournals::verify(directory, note)?;
    tables::move_stray_files(directory)?;
    let seqno = SequenceNumberCounter::default();
    let trees = open_trees(directory, &seqno, get_filter)?;

    let flushed_commit = read_commit_marker(&trees)?.commit;
    let is_journal_missing = journals.first_commit().is_some_and(|first| first > flushed_commit + 1);
    if is_journal_missing && note.commit > 0 {
        return Err(create_lost_commits_error(directory, flushed_commit, note.commit));
    }
    let flushed_seqnos = PerTree::from_fn(|kind| trees[kind].get_highest_persisted_seqno());
    seqno.set(flushed_seqnos.iter().flatten().max().map_or(1, |highest| highest + 1));
    journals.replay(|batch: &Batch| {
        seqno.fetch_max(batch.seqno + 1);
        for (key, change) in batch.changes() {
            let kind = TreeKind::of_key(key);
            if flushed_seqnos[kind].is_none_or(|flushed| batch.seqno > flushed) {
                match change {
                    Some(value) => trees[kind].insert(key, value, batch.seqno),
                    None => trees[kind].remove(key, batch.seqno),
                };
            }
        }
    })?;

    let last_marker = read_commit_marker(&trees)?;
    if last_marker.commit < note.commit {
        return Err(create_lost_commits_error(directory, last_marker.commit, note.commit));
    }
    let journal = journals.into_writer(last_marker.commit)?;
    Ok(Recovered { trees, seqno, journal, last_marker })
}

/// While the file `unfinished_marker` exists, the next start discards `directory` and creates it again.
fn create_new(
    directory: &Path,
    unfinished_marker: &Path,
    get_filter: impl Fn(TreeKind) -> Arc<dyn Factory>,
) -> Result<Recovered> {
    let root = directory.with_file_name("");
    File::create(unfinished_marker).and_then(|_| sync_folder(&root)).map_err(Error::io(unfinished_marker))?;
    match fs::remove_dir_all(directory) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(Error::io(directory)(error)),
        _ => {}
    }
    let seqno = SequenceNumberCounter::new(1);
    let trees = open_trees(directory, &seqno, get_filter)?;
    let journal = JournalWriter::create(directory)?;
    for created in [&directory.join("keyspaces"), &root] {
        sync_folder(created).map_err(Error::io(created))?;
    }
    fs::remove_file(unfinished_marker).map_err(Error::io(unfinished_marker))?;
    Ok(Recovered { trees, seqno, journal, last_marker: CommitMarker::default() })
}
