//! The embedded back end frees the space of what is deleted, with no further writes, and loses nothing by doing so.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use lazulite_store::{Clock, Error, GRACE, Partition, Store, Txn};
use tempfile::TempDir;

use crate::content::{data, load, release, save};
use crate::support::{everything, key, rows};

const MEGABYTE: u64 = 1_000_000;
const TIMEOUT: Duration = Duration::from_secs(120);

type Model = BTreeMap<Bytes, Bytes>;

/// The size of the trees' files, without the journals.
fn measure_trees(directory: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(directory.join("rows/keyspaces")).into_iter();
    // A file may be deleted during the walk.
    entries.filter_map(|entry| entry.and_then(|entry| entry.metadata()).ok()).map(|metadata| metadata.len()).sum()
}

async fn wait_until_trees_fit(directory: &Path, max_bytes: u64) {
    let start = Instant::now();
    while measure_trees(directory) > max_bytes {
        assert!(start.elapsed() < TIMEOUT, "the trees have {} bytes, not {max_bytes}", measure_trees(directory));
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// Writes `changes` to the store and to the model, in commits of 20.
async fn apply_changes(store: &Store, model: &mut Model, changes: Vec<(Bytes, Option<Bytes>)>) {
    for chunk in changes.chunks(20).map(<[_]>::to_vec) {
        let write = move |txn: &mut Txn| {
            for (key, change) in chunk.clone() {
                match change {
                    Some(value) => txn.put(key, value),
                    None => txn.delete(key),
                }
            }
            Ok::<_, Error>(())
        };
        store.write(Partition::new("test"), |_| {}, write).await.unwrap();
    }
    for (key, change) in changes {
        match change {
            Some(value) => model.insert(key, value),
            None => model.remove(&key),
        };
    }
}

async fn assert_matches_model(store: &Store, model: &Model, key_count: u32) {
    assert!(rows(store, everything()).await.into_iter().eq(model.clone()), "a scan differs from the model");
    for key in (0..key_count).map(|index| key(index.to_be_bytes())) {
        let expected = model.get(&key).cloned();
        let value = store.read(|_| {}, move |view| view.get(&key)).await.unwrap();
        assert!(value == expected, "a point read differs from the model");
    }
}

#[tokio::test]
async fn rows_random_deletes_and_restarts_free_space_and_match_the_model() {
    const KEY_COUNT: u32 = 2000;
    let directory = TempDir::new().unwrap();
    let mut store = Store::embedded(directory.path(), Clock::default()).unwrap();
    let mut model = Model::new();
    let mut random = fastrand::Rng::with_seed(15);
    let source = Bytes::from(data(1_000_000));
    for round in 0..3 {
        let mut changes = Vec::new();
        for _ in 0..KEY_COUNT {
            let start = random.usize(..900_000);
            let value = source.slice(start..start + random.usize(..90_000));
            changes.push((key(random.u32(..KEY_COUNT).to_be_bytes()), Some(value)));
        }
        // One range entirely, and most of the rest.
        let range_start = random.u32(..KEY_COUNT / 2);
        for index in 0..KEY_COUNT {
            if (range_start..range_start + KEY_COUNT / 3).contains(&index) || random.u8(..4) > 0 {
                changes.push((key(index.to_be_bytes()), None));
            }
        }
        apply_changes(&store, &mut model, changes).await;
        if round == 1 {
            drop(store);
            store = Store::embedded(directory.path(), Clock::default()).unwrap();
        }
        let live_bytes: u64 = model.values().map(|value| value.len() as u64).sum();
        wait_until_trees_fit(directory.path(), live_bytes * 3 / 2 + 3 * MEGABYTE).await;
        assert_matches_model(&store, &model, KEY_COUNT).await;
    }
    drop(store);
    assert_matches_model(&Store::embedded(directory.path(), Clock::default()).unwrap(), &model, KEY_COUNT).await;
}

#[tokio::test]
async fn rows_deleted_under_a_snapshot_stay_readable_and_are_freed_after_it() {
    let directory = TempDir::new().unwrap();
    let store = Store::embedded(directory.path(), Clock::default()).unwrap();
    let value = Bytes::from(data(100_000));
    let keys: Vec<_> = (0..400_u32).map(|index| key(index.to_be_bytes())).collect();
    let mut model = Model::new();
    apply_changes(&store, &mut model, keys.iter().map(|key| (key.clone(), Some(value.clone()))).collect()).await;
    let snapshot = store.snapshot().await.unwrap();
    let expected = model.clone();

    apply_changes(&store, &mut model, keys.into_iter().map(|key| (key, None)).collect()).await;
    // A flush and a compaction of these leave versions of the tree that no snapshot reads.
    for _ in 0..20 {
        let filler_keys = (1000..1100_u32).map(|index| key(index.to_be_bytes()));
        apply_changes(&store, &mut model, filler_keys.map(|key| (key, Some(value.clone()))).collect()).await;
    }
    let deletes = model.keys().map(|key| (key.clone(), None)).collect();
    apply_changes(&store, &mut model, deletes).await;
    // Long enough for a reclaim pass to start.
    tokio::time::sleep(Duration::from_secs(6)).await;
    let scanned = snapshot.scan(|_| {}, |view| view.scan(everything()).collect::<Result<Model, Error>>()).await;
    assert!(scanned.unwrap() == expected);
    drop(snapshot);
    wait_until_trees_fit(directory.path(), MEGABYTE).await;
}

#[tokio::test]
async fn rows_reclaimed_from_compressible_tables_are_compressed() {
    // Too few flushes for a leveled compaction, which would apply the deletes first.
    const KEY_COUNT: u32 = 400;
    let directory = TempDir::new().unwrap();
    let store = Store::embedded(directory.path(), Clock::default()).unwrap();
    let value = Bytes::from("text ".repeat(20_000));
    let keys: Vec<_> = (0..KEY_COUNT).map(|index| key(index.to_be_bytes())).collect();
    let mut model = Model::new();
    apply_changes(&store, &mut model, keys.iter().map(|key| (key.clone(), Some(value.clone()))).collect()).await;
    apply_changes(&store, &mut model, keys.into_iter().step_by(2).map(|key| (key, None)).collect()).await;
    // The live values total 20 MB.
    wait_until_trees_fit(directory.path(), 10 * MEGABYTE).await;
    assert_matches_model(&store, &model, KEY_COUNT).await;
}

#[tokio::test]
async fn small_content_mostly_released_is_freed_and_the_rest_is_readable() {
    let directory = TempDir::new().unwrap();
    let clock = Clock::default();
    let store = Store::embedded(directory.path(), clock.clone()).unwrap();
    let data = data(100_000);
    let contents = try_join_all((0..600).map(|_| save(&store, &data))).await.unwrap();
    let kept: Vec<_> = contents.iter().copied().step_by(16).collect();
    assert!(measure_trees(directory.path()) > 10 * MEGABYTE);

    join_all(contents.into_iter().filter(|content| !kept.contains(content)).map(|content| release(&store, content)))
        .await;
    clock.advance(2 * GRACE);
    store.collect_garbage().await.unwrap();
    wait_until_trees_fit(directory.path(), 6 * MEGABYTE).await;
    drop(store);
    let store = Store::embedded(directory.path(), clock).unwrap();
    for content in kept {
        assert!(load(&store, content, 0..data.len()).await.unwrap() == data);
    }
}
