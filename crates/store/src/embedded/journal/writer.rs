//! Appends to the newest journal, and deletes the older ones once they are flushed.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::batch::{CommitMarker, write_batch};
use super::get_path;
use crate::disk::sync_folder;
use crate::txn::Changes;
use crate::{Error, Result};

/// A new journal has this length, as a hole, so that a sync need not record a new length.
const INITIAL_LENGTH: u64 = 32 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// A journal's number, and the size of its batches.
#[derive(Clone, Copy)]
pub(super) struct JournalFile {
    pub(super) number: u64,
    pub(super) size: u64,
}

pub(in crate::embedded) struct JournalWriter {
    directory: PathBuf,
    output: BufWriter<File>,
    active: JournalFile,
    /// Oldest first.
    sealed: VecDeque<JournalFile>,
    /// Recovery requires each journal to continue the previous one, so only one that ends with the last commit is sealed.
    has_last_commit: bool,
}

impl JournalWriter {
    pub(in crate::embedded) fn create(directory: &Path) -> Result<Self> {
        let output = create_file(directory, 0)?;
        let active = JournalFile { number: 0, size: 0 };
        Ok(Self { directory: directory.to_owned(), output, active, sealed: VecDeque::new(), has_last_commit: false })
    }

    /// Continues the last of `files`, each of which ends with a valid batch or is empty.
    pub(super) fn open(directory: &Path, mut files: VecDeque<JournalFile>, has_last_commit: bool) -> Result<Self> {
        let Some(active) = files.pop_back() else { return Self::create(directory) };
        let path = get_path(directory, active.number);
        let mut file = File::options().write(true).open(&path).map_err(Error::io(&path))?;
        file.seek(SeekFrom::Start(active.size)).and_then(|_| file.sync_all()).map_err(Error::io(&path))?;
        let output = BufWriter::with_capacity(BUFFER_BYTES, file);
        Ok(Self { directory: directory.to_owned(), output, active, sealed: files, has_last_commit })
    }

    /// Returns once the batch is durable. After an error, nothing more may be appended.
    pub(in crate::embedded) fn append(&mut self, changes: &Changes, marker: CommitMarker) -> Result<()> {
        let mut write_durably = || -> io::Result<u64> {
            let size = write_batch(&mut self.output, changes, marker)?;
            self.output.flush()?;
            self.output.get_ref().sync_data()?;
            Ok(size)
        };
        let size = write_durably().map_err(|error| Error::io(&get_path(&self.directory, self.active.number))(error))?;
        self.active.size += size;
        self.has_last_commit = true;
        Ok(())
    }

    /// Seals the active journal and starts the next, unless the active one is empty.
    pub(in crate::embedded) fn rotate_journal(&mut self) -> Result<()> {
        if self.has_last_commit {
            let next = JournalFile { number: self.active.number + 1, size: 0 };
            self.output = create_file(&self.directory, next.number)?;
            self.sealed.push_back(std::mem::replace(&mut self.active, next));
            self.has_last_commit = false;
        }
        Ok(())
    }

    /// Deletes the sealed journals whose numbers are below `number`, oldest first.
    pub(in crate::embedded) fn delete_journals_before(&mut self, number: u64) -> Result<()> {
        while let Some(file) = self.sealed.pop_front_if(|file| file.number < number) {
            let path = get_path(&self.directory, file.number);
            fs::remove_file(&path).map_err(Error::io(&path))?;
        }
        Ok(())
    }

    pub(in crate::embedded) fn active_number(&self) -> u64 {
        self.active.number
    }

    pub(in crate::embedded) fn oldest_number(&self) -> u64 {
        self.sealed.front().unwrap_or(&self.active).number
    }

    pub(in crate::embedded) fn sealed_bytes(&self) -> u64 {
        self.sealed.iter().map(|file| file.size).sum()
    }
}

fn create_file(directory: &Path, number: u64) -> Result<BufWriter<File>> {
    let path = get_path(directory, number);
    let file = File::create_new(&path).map_err(Error::io(&path))?;
    file.set_len(INITIAL_LENGTH).and_then(|()| file.sync_all()).map_err(Error::io(&path))?;
    sync_folder(directory).map_err(Error::io(directory))?;
    Ok(BufWriter::with_capacity(BUFFER_BYTES, file))
}
