//! Checks, before the trees are opened, the parts of their files that they would trust. They check the rest as they read.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

use super::trees::TreeKind;
use crate::{Error, Result};

/// A file has about ten.
const MAX_SECTIONS: u32 = 1000;

/// Fails if a tree in `directory` is missing, or has a corrupt manifest or table of contents.
pub(super) fn check_trees(directory: &Path) -> Result<()> {
    let damaged = |path: &Path| Err(Error::damaged(format_args!("{} fails its check", path.display())));
    for tree_directory in TreeKind::ALL.map(|kind| kind.get_directory(directory)) {
        match has_sound_manifest(&tree_directory) {
            Ok(true) => {}
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(Error::io(&tree_directory)(error)),
            _ => return damaged(&tree_directory),
        }
        for file in list_data_files(&tree_directory)? {
            // A file with no count may be half written and unlisted. If it is listed, the tree rejects it.
            if count_sections(&file).is_ok_and(|count| count.is_some_and(|count| count > MAX_SECTIONS)) {
                return damaged(&file);
            }
        }
    }
    Ok(())
}

/// Moves what other programs have left among the tables and blob files, such as `desktop.ini`, up one directory. A
/// tree does not open while those are there, but for the files of macOS.
pub(super) fn move_stray_files(directory: &Path) -> Result<()> {
    for tree_directory in TreeKind::ALL.map(|kind| kind.get_directory(directory)) {
        for path in list_data_directories(&tree_directory)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_ignored_by_tree = name == ".DS_Store" || name.starts_with("._");
            if !is_data_file(&path) && !is_ignored_by_tree {
                let target = tree_directory.join(format!("stray-{}", Uuid::new_v4().simple()));
                fs::rename(&path, &target).map_err(Error::io(&path))?;
                tracing::warn!("moved {path:?}, which is not one of the store's files, to {target:?}");
            }
        }
    }
    Ok(())
}

/// The tables and blob files of one tree, whether or not its manifest lists them.
pub(super) fn list_data_files(tree_directory: &Path) -> Result<Vec<PathBuf>> {
    Ok(list_data_directories(tree_directory)?.into_iter().filter(|path| is_data_file(path)).collect())
}

fn list_data_directories(tree_directory: &Path) -> Result<Vec<PathBuf>> {
    Ok([entries(&tree_directory.join("tables"))?, entries(&tree_directory.join("blobs"))?].concat())
}

fn is_data_file(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str());
    name.is_some_and(|name| name.parse::<u64>().is_ok_and(|id| id.to_string() == name))
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    match fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.map_err(Error::io(folder)),
    }
}

/// A manifest lists a tree's files. The tree never checks its checksum, and deletes what is not listed.
///
/// The file `current` holds `number:8 checksum:16`, little-endian, and the manifest is the file `v{number}`.
fn has_sound_manifest(keyspace: &Path) -> io::Result<bool> {
    let current = fs::read(keyspace.join("current"))?;
    let Some((number, checksum)) = current.split_first_chunk() else { return Ok(false) };
    let manifest = fs::read(keyspace.join(format!("v{}", u64::from_le_bytes(*number))))?;
    Ok(checksum.starts_with(&xxh3_128(&manifest).to_le_bytes()))
}

/// A tree allocates for this many before it checks the number, and so would abort.
///
/// A file ends with `position:8 length:8` of its table of contents, which starts with `"TOC!" count:4`.
fn count_sections(path: &Path) -> io::Result<Option<u32>> {
    let (mut file, mut position, mut start) = (File::open(path)?, [0; 8], [[0; 4]; 2]);
    file.seek(SeekFrom::End(-16))?;
    file.read_exact(&mut position)?;
    file.seek(SeekFrom::Start(u64::from_le_bytes(position)))?;
    file.read_exact(start.as_flattened_mut())?;
    let [magic, count] = start;
    Ok((&magic == b"TOC!").then(|| u32::from_le_bytes(count)))
}
