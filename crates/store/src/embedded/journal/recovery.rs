//! Finds the valid part of the journals, replays it, and only then truncates what a crash left unfinished.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use super::batch::Batch;
use super::get_path;
use super::writer::{JournalFile, JournalWriter};
use crate::embedded::folder::Note;
use crate::{Error, Result};

const BUFFER_BYTES: usize = 256 << 10;

/// The journals of one directory, which nothing has modified yet.
pub(in crate::embedded) struct VerifiedJournals {
    directory: PathBuf,
    /// Oldest first. Each continues the previous one.
    valid: Vec<ValidPrefix>,
    /// The numbers of the journals after the first gap.
    unreachable: Vec<u64>,
}

impl VerifiedJournals {
    /// Fails if the valid batches end before the commit in `note`.
    pub(in crate::embedded) fn verify(directory: &Path, note: Note) -> Result<Self> {
        let mut numbers = list_numbers(directory).map_err(Error::io(directory))?;
        let mut valid: Vec<ValidPrefix> = Vec::new();
        for &number in &numbers {
            let path = get_path(directory, number);
            let is_after_failure = note.is_last && valid.last().and_then(ValidPrefix::last_commit) == Some(note.commit);
            let prefix = if is_after_failure {
                ValidPrefix::empty(number)
            } else {
                read_durable_prefix(&path, number, note).map_err(Error::io(&path))?
            };
            if valid.last().is_some_and(|previous| !prefix.continues(previous)) {
                break;
            }
            valid.push(prefix);
        }
        let unreachable = numbers.split_off(valid.len());
        // With no valid batch at all, only the tables can tell the last commit.
        let last_commit = valid.iter().rev().find_map(ValidPrefix::last_commit);
        let ends_early = last_commit.is_some_and(|commit| commit < note.commit);
        let has_gap = note.commit > 0 && !unreachable.is_empty();
        if ends_early || has_gap {
            return Err(create_lost_commits_error(directory, last_commit.unwrap_or(0), note.commit));
        }
        Ok(Self { directory: directory.to_owned(), valid, unreachable })
    }

    pub(in crate::embedded) fn first_commit(&self) -> Option<u64> {
        self.valid.first()?.commits.map(|(first, _)| first)
    }

    /// Calls `apply` with each valid batch, in order.
    pub(in crate::embedded) fn replay(&self, mut apply: impl FnMut(&Batch)) -> Result<()> {
        for prefix in &self.valid {
            let Some(last_commit) = prefix.last_commit() else { continue };
            let path = get_path(&self.directory, prefix.file.number);
            let replayed = read_prefix(&path, prefix.file.number, last_commit, &mut apply).map_err(Error::io(&path))?;
            if replayed.commits != prefix.commits {
                return Err(Error::unavailable(format_args!("{} changed during recovery", path.display())));
            }
        }
        Ok(())
    }

    /// Removes everything but the valid batches, and opens the newest journal for the commits after `last_commit`.
    pub(in crate::embedded) fn into_writer(self, last_commit: u64) -> Result<JournalWriter> {
        for &number in self.unreachable.iter().rev() {
            let path = get_path(&self.directory, number);
            fs::remove_file(&path).map_err(Error::io(&path))?;
        }
        for prefix in &self.valid {
            let path = get_path(&self.directory, prefix.file.number);
            truncate_file(&path, prefix.file.size).map_err(Error::io(&path))?;
        }
        let has_last_commit = self.valid.last().and_then(ValidPrefix::last_commit) == Some(last_commit);
        JournalWriter::open(&self.directory, self.valid.iter().map(|prefix| prefix.file).collect(), has_last_commit)
    }
}

pub(in crate::embedded) fn create_lost_commits_error(directory: &Path, last_commit: u64, acknowledged: u64) -> Error {
    Error::damaged(format_args!(
        "the journal in {} ends after commit {last_commit}, but commit {acknowledged} was acknowledged. Restore a \
         backup, or delete {} to accept the loss",
        directory.display(),
        directory.with_file_name("commit").display()
    ))
}

fn truncate_file(path: &Path, size: u64) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    if file.metadata()?.len() == size { Ok(()) } else { file.set_len(size).and_then(|()| file.sync_all()) }
}

/// In ascending order. Files with other names are ignored.
fn list_numbers(directory: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        let number = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        numbers.extend(number.filter(|&number| get_path(directory, number) == path));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

/// The part of a journal before its first invalid batch.
struct ValidPrefix {
    file: JournalFile,
    /// The first and the last.
    commits: Option<(u64, u64)>,
}

impl ValidPrefix {
    fn empty(number: u64) -> Self {
        Self { file: JournalFile { number, size: 0 }, commits: None }
    }

    fn last_commit(&self) -> Option<u64> {
        self.commits.map(|(_, last)| last)
    }

    /// An empty journal is never sealed.
    fn continues(&self, previous: &Self) -> bool {
        previous.last_commit().is_some_and(|last| self.commits.is_none_or(|(first, _)| first == last + 1))
    }
}

/// A batch after the commit in `note` may be one whose sync failed. Linux then keeps its pages, marked as written, so it
/// would appear valid until the next power cut, which would also lose all later batches.
///
/// If `note` records the failure, the batch is dropped unread. If the process died first, it is read from the disk.
fn read_durable_prefix(path: &Path, number: u64, note: Note) -> io::Result<ValidPrefix> {
    let max_commit = if note.is_last { note.commit } else { u64::MAX };
    let prefix = read_prefix(path, number, max_commit, |_| {})?;
    if prefix.last_commit().is_none_or(|commit| commit <= note.commit) {
        return Ok(prefix);
    }
    let file = File::options().write(true).open(path)?;
    file.sync_data()?;
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
    read_prefix(path, number, max_commit, |_| {})
}

fn read_prefix(path: &Path, number: u64, max_commit: u64, mut visit: impl FnMut(&Batch)) -> io::Result<ValidPrefix> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
    let mut prefix = ValidPrefix::empty(number);
    let mut batch = Batch::default();
    let mut next_seqno = 0;
    while prefix.last_commit() != Some(max_commit) {
        match batch.read_next(&mut input) {
            Ok(true) if batch.marker.min_seqno >= next_seqno && batch.marker.commit <= max_commit => {}
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error),
            _ => break,
        }
        let first_commit = prefix.commits.map_or(batch.marker.commit, |(first, _)| first);
        prefix.commits = Some((first_commit, batch.marker.commit));
        prefix.file.size += batch.size();
        next_seqno = batch.seqno + 1;
        visit(&batch);
    }
    Ok(prefix)
}
