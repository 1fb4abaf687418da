//! What is particular to the embedded back end: its folder.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use futures_util::future::{join_all, try_join_all};
use lazulite_store::{Clock, Error, GRACE, Result, Store};
use tempfile::TempDir;

use crate::content::{data, load, release, save};
use crate::support::{everything, key, put, rows};

fn open(folder: &TempDir) -> Result<Store> {
    Store::embedded(folder.path(), Clock::default())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

#[tokio::test]
async fn rows_and_content_outlive_the_process() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder).unwrap();
    put(&store, key("a"), "1").await.unwrap();
    let (small, large) = (save(&store, &data(10)).await.unwrap(), save(&store, &data(300_000)).await.unwrap());
    drop(store);

    let store = open(&folder).unwrap();
    assert_eq!(rows(&store, everything()).await, [(key("a"), "1".into())]);
    assert_eq!(load(&store, small, 0..10).await.unwrap(), data(10));
    assert!(load(&store, large, 0..300_000).await.unwrap() == data(300_000));
}

#[tokio::test]
async fn a_folder_in_use_is_refused_by_name() {
    let folder = TempDir::new().unwrap();
    let _first = open(&folder).unwrap();
    assert!(matches!(open(&folder), Err(Error::InUse(path)) if path == folder.path()));
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("format"), "99\n").unwrap();
    assert!(matches!(open(&folder), Err(Error::NewerFormat(99))));
    assert_eq!(entries(folder.path()).count(), 1);
}

fn journal(folder: &TempDir) -> PathBuf {
    folder.path().join("rows/0.jnl")
}

/// A closed store in which one key was written three times, and the bytes of its journal.
async fn three_commits() -> (TempDir, Vec<u8>) {
    let folder = TempDir::new().unwrap();
    let store = open(&folder).unwrap();
    for value in ["old", "mid", "new"] {
        put(&store, key("a"), value).await.unwrap();
    }
    drop(store);
    // Recovery cuts off the zeros at the journal's end.
    drop(open(&folder).unwrap());
    let bytes = fs::read(journal(&folder)).unwrap();
    (folder, bytes)
}

async fn assert_refused_or_whole(folder: &TempDir, at: usize) {
    match open(folder) {
        Ok(store) => assert_eq!(rows(&store, everything()).await, [(key("a"), "new".into())], "byte {at}"),
        Err(error) => assert!(matches!(error, Error::Damaged(_)), "byte {at}: {error}"),
    }
}

#[tokio::test]
async fn any_flipped_byte_in_the_journal_stops_the_start_or_is_harmless() {
    let (folder, sound) = three_commits().await;
    for (at, bit) in (0..sound.len()).flat_map(|at| [(at, 1), (at, 0x80)]) {
        let mut bytes = sound.clone();
        bytes[at] ^= bit;
        fs::write(journal(&folder), &bytes).unwrap();
        assert_refused_or_whole(&folder, at).await;
        assert!(fs::read(journal(&folder)).unwrap() == bytes, "byte {at}: recovery modified the journal");
    }
}

#[tokio::test]
async fn a_batch_with_a_hole_is_dropped_unless_it_was_acknowledged() {
    let (folder, mut bytes) = three_commits().await;
    let at = bytes.windows(3).position(|window| window == b"new").unwrap();
    bytes[at..at + 3].fill(0);
    fs::write(journal(&folder), &bytes).unwrap();
    assert!(matches!(open(&folder), Err(Error::Damaged(_))));
    assert_eq!(fs::read(journal(&folder)).unwrap(), bytes);

    // As after a power cut in mid-write, when the note has not got that far.
    fs::remove_file(folder.path().join("commit")).unwrap();
    assert_eq!(rows(&open(&folder).unwrap(), everything()).await, [(key("a"), "mid".into())]);
}

#[tokio::test]
async fn a_gap_between_journals_stops_the_start() {
    let (folder, bytes) = three_commits().await;
    let batches: Vec<_> = bytes.chunks(bytes.len() / 3).collect();
    fs::write(folder.path().join("rows/1.jnl"), batches[2]).unwrap();
    for sealed in [&[], batches[0], &bytes[..2 * batches[0].len() - 1]] {
        fs::write(journal(&folder), sealed).unwrap();
        assert!(matches!(open(&folder), Err(Error::Damaged(_))));
    }
    fs::write(journal(&folder), batches[..2].concat()).unwrap();
    assert_eq!(rows(&open(&folder).unwrap(), everything()).await, [(key("a"), "new".into())]);
}

#[tokio::test]
async fn any_flipped_byte_in_a_manifest_stops_the_start() {
    let (folder, _) = three_commits().await;
    let keyspaces = entries(&folder.path().join("rows/keyspaces")).flat_map(|keyspace| entries(&keyspace));
    let manifests: Vec<_> = keyspaces.filter(|path| path.is_file() && !path.ends_with("current")).collect();
    assert_eq!(manifests.len(), 2);
    for manifest in manifests {
        let sound = fs::read(&manifest).unwrap();
        for at in 0..sound.len() {
            fs::write(&manifest, [&sound[..at], &[!sound[at]], &sound[at + 1..]].concat()).unwrap();
            assert!(matches!(open(&folder), Err(Error::Damaged(_))), "byte {at} of {}", manifest.display());
        }
        fs::write(&manifest, sound).unwrap();
    }
}

#[tokio::test]
async fn any_flipped_byte_at_the_end_of_a_table_stops_the_start_or_is_harmless() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder).unwrap();
    // The commit after one that fills the memtable starts a flush, which ends by deleting the first journal.
    put(&store, key("a"), vec![0; 16 << 20]).await.unwrap();
    put(&store, key("a"), "new").await.unwrap();
    while journal(&folder).exists() {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    drop(store);
    let table = entries(&folder.path().join("rows/keyspaces/1/tables")).next().unwrap();
    let sound = fs::read(&table).unwrap();
    let contents_offset = sound.windows(4).rposition(|window| window == b"TOC!").unwrap();
    for (at, &original) in sound.iter().enumerate().skip(contents_offset) {
        let write_byte = |byte: u8| {
            let mut file = fs::File::options().write(true).open(&table).unwrap();
            file.seek(SeekFrom::Start(at as u64)).and_then(|_| file.write_all(&[byte])).unwrap();
        };
        write_byte(!original);
        assert_refused_or_whole(&folder, at).await;
        write_byte(original);
    }
}

#[tokio::test]
async fn a_first_start_that_was_cut_short_is_begun_again() {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("rows")).unwrap();
    for empty in [folder.path().join("unfinished"), journal(&folder)] {
        fs::write(empty, "").unwrap();
    }
    put(&open(&folder).unwrap(), key("a"), "1").await.unwrap();
    assert_eq!(rows(&open(&folder).unwrap(), everything()).await, [(key("a"), "1".into())]);
}

#[tokio::test]
async fn a_flipped_byte_in_content_is_reported() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder).unwrap();
    let content = save(&store, &data(300_000)).await.unwrap();
    let file = entries(&folder.path().join("content")).flat_map(|shard| entries(&shard)).next().unwrap();
    let mut bytes = fs::read(&file).unwrap();
    bytes[200_000] ^= 1;
    fs::write(&file, bytes).unwrap();

    assert_eq!(load(&store, content, 0..1000).await.unwrap(), data(300_000)[..1000]);
    assert!(matches!(load(&store, content, 0..300_000).await, Err(Error::Damaged(_))));
}

#[tokio::test]
async fn garbage_collection_with_an_undeletable_object_collects_the_others_and_retries() {
    let directory = TempDir::new().unwrap();
    let clock = Clock::default();
    let store = Store::embedded(directory.path(), clock.clone()).unwrap();
    let list_files =
        || entries(&directory.path().join("content")).flat_map(|shard| entries(&shard)).collect::<Vec<_>>();
    let data = data(140_000);
    release(&store, save(&store, &data).await.unwrap()).await;
    let undeletable = list_files().remove(0);
    fs::remove_file(&undeletable).and_then(|()| fs::create_dir(&undeletable)).unwrap();
    // More than are deleted concurrently.
    let contents = try_join_all((0..100).map(|_| save(&store, &data))).await.unwrap();
    join_all(contents.into_iter().map(|content| release(&store, content))).await;

    clock.advance(10 * GRACE);
    let error = store.collect_garbage().await.unwrap_err();
    assert!(error.to_string().contains(undeletable.to_str().unwrap()), "{error}");
    assert_eq!(list_files(), std::slice::from_ref(&undeletable));
    fs::remove_dir(&undeletable).unwrap();
    assert_eq!(store.collect_garbage().await.unwrap(), 1);
}

#[tokio::test]
async fn open_with_stray_files_in_every_directory_reads_all_rows() {
    let (directory, _) = three_commits().await;
    let subdirectories = walkdir::WalkDir::new(directory.path()).into_iter().map(|entry| entry.unwrap().into_path());
    for subdirectory in subdirectories.filter(|path| path.is_dir()).collect::<Vec<_>>() {
        for name in ["desktop.ini", "Thumbs.db", ".DS_Store", "._0.jnl", "0 (1).jnl", "00.jnl", "+1"] {
            fs::write(subdirectory.join(name), "x".repeat(64)).unwrap();
        }
        fs::create_dir(subdirectory.join("@eaDir")).unwrap();
    }
    assert_eq!(rows(&open(&directory).unwrap(), everything()).await, [(key("a"), "new".into())]);
}
