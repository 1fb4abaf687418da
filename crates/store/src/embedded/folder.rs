//! The data folder: its lock, its format version, and the note of its last commit.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use crate::disk::sync_folder;
use crate::{Error, FORMAT_VERSION, Result};

const NOTE_BYTES: u64 = 32;

pub(super) struct Folder {
    path: PathBuf,
    commit: File,
    /// Holds the lock.
    format: File,
    is_format_outdated: bool,
}

impl Folder {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(Error::io(path))?;
        let existing = path.ancestors().position(Path::exists).unwrap_or(0);
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&path).map_err(Error::io(&path))?;

        let (format, version) = lock_and_stamp(&path)?;
        let commit = open_file(&path.join("commit"))?;
        for folder in path.ancestors().take(existing + 1) {
            sync_folder(folder).map_err(Error::io(folder))?;
        }
        Ok(Self { path, commit, format, is_format_outdated: version < FORMAT_VERSION })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Records the current format, which older versions reject. Call it before the first commit.
    pub(super) fn upgrade_format(&mut self) -> Result<()> {
        if self.is_format_outdated {
            write_stamp(&mut self.format).map_err(Error::io(&self.path.join("format")))?;
            self.is_format_outdated = false;
        }
        Ok(())
    }

    pub(super) fn read_note(&mut self) -> Note {
        let mut bytes = Vec::new();
        if self.commit.rewind().and_then(|()| (&self.commit).take(NOTE_BYTES).read_to_end(&mut bytes)).is_err() {
            return Note::default();
        }
        // Format 1 has only the first two words.
        let mut words = bytes.as_chunks().0.iter().copied().map(u64::from_be_bytes);
        let [commit, check, time_micros, time_check] = std::array::from_fn(|_| words.next().unwrap_or(0));
        let time_micros = if time_check == !time_micros { time_micros } else { 0 };
        let mut notes = [false, true].into_iter().map(|is_last| Note { commit, is_last, time_micros });
        notes.find(|note| note.check() == check).unwrap_or_default()
    }

    pub(super) fn write_note(&mut self, note: Note) -> io::Result<()> {
        let words = [note.commit, note.check(), note.time_micros, !note.time_micros];
        self.commit.rewind()?;
        self.commit.write_all(words.map(u64::to_be_bytes).as_flattened())
    }

    pub(super) fn sync_note(&self) -> io::Result<()> {
        self.commit.sync_data()
    }
}

/// A commit that is known to have been durable. Commits do not sync the note, so it may be behind, or absent.
#[derive(Clone, Copy, Default)]
pub(super) struct Note {
    pub(super) commit: u64,
    /// The database failed after this commit, so no later one was acknowledged.
    pub(super) is_last: bool,
    /// The store's time when the note was written, which is also done while there is no commit.
    pub(super) time_micros: u64,
}

impl Note {
    fn check(self) -> u64 {
        self.commit ^ if self.is_last { u64::from_be_bytes(*b"lastlast") } else { u64::MAX }
    }
}

fn open_file(path: &Path) -> Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path).map_err(Error::io(path))
}

fn write_stamp(file: &mut File) -> io::Result<()> {
    file.rewind()?;
    file.write_all(format!("{FORMAT_VERSION}\n").as_bytes())?;
    file.sync_all()
}

/// Returns the locked file `format`, and the version in it.
fn lock_and_stamp(folder: &Path) -> Result<(File, u32)> {
    let path = folder.join("format");
    let mut file = open_file(&path)?;
    file.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => Error::InUse(folder.to_owned()),
        TryLockError::Error(error) => Error::io(&path)(error),
    })?;
    let stamp = io::read_to_string(&file).map_err(Error::io(&path))?;
    if stamp.is_empty() {
        write_stamp(&mut file).map_err(Error::io(&path))?;
        return Ok((file, FORMAT_VERSION));
    }
    match stamp.trim().parse() {
        Ok(version @ 1..=FORMAT_VERSION) => Ok((file, version)),
        Ok(newer) if newer > FORMAT_VERSION => Err(Error::NewerFormat(newer)),
        _ => Err(Error::damaged(format_args!("{} holds no format version", path.display()))),
    }
}
