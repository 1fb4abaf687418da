//! What any format stored, every later version must read.
//!
//! `format-N.zip` has a data directory and an archive, and `format-N-cluster.zip` a database and its blob store. Once a
//! format is released its fixtures never change. The next format gets its own, from:
//!
//! ```sh
//! cargo test --workspace --test server make_the_fixture -- --ignored
//! scripts/with-cluster cargo test --workspace --test server make_the_cluster_fixture -- --ignored
//! ```

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use lazulite_server::{AccountSettings, backup};
use lazulite_store::{Clock, Cluster, Error, FORMAT_VERSION, GRACE, KeyRange, Ownership, Partition, Store, Txn, View};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio_postgres::NoTls;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::account_settings::{get_settings, start_node};
use crate::backup::download;
use crate::database::{empty_cluster, execute};
use crate::records::{self, clock, kinds, large, node, read_back};
use crate::support::{DAY, Rig, account};

/// The fixtures up to this format are never rewritten.
const LAST_RELEASED_FORMAT: u32 = 1;

const INSERTS: &str = "
    SELECT format('INSERT INTO lazulite.cluster VALUES (%s, %L);', format, id) FROM lazulite.cluster
    UNION ALL SELECT format('INSERT INTO lazulite.rows VALUES (%L, %L, %L, %L);', key, value, key_suffix, key_digest)
    FROM lazulite.rows";

fn fixture(name: impl Display) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/format-{name}.zip"))
}

fn unpack(name: impl Display) -> TempDir {
    let folder = TempDir::new().unwrap();
    ZipArchive::new(File::open(fixture(name)).unwrap()).unwrap().extract(&folder).unwrap();
    folder
}

async fn cluster_in(folder: &TempDir) -> Cluster {
    Cluster { blob_store: format!("file://{}/blobs", folder.path().display()), ..empty_cluster().await }
}

/// Checks the account settings that a start without any finds in a fixture of `format`, and then every record.
async fn check_store(store: &Store, clock: &Clock, format: u32) {
    let expected = match format {
        // It has no settings record, but it has a previous version and containers that were deleted with retention.
        1 => AccountSettings { versioning: true, container_retention_days: Some(7), ..AccountSettings::default() },
        _ => AccountSettings {
            container_retention_days: Some(7),
            rehydration_seconds: DAY.as_secs() as u32,
            ..AccountSettings::default()
        },
    };
    assert_eq!(get_settings(&start_node(store, account()).await), expected, "format {format}");
    read_back(&node(store, clock).await).await;
}

#[tokio::test]
async fn data_directory_of_every_format_is_read() {
    for format in 1..=FORMAT_VERSION {
        let directory = unpack(format);
        let clock = clock();
        check_store(&Store::embedded(&directory.path().join("data"), clock.clone()).unwrap(), &clock, format).await;
        let content = walkdir::WalkDir::new(directory.path().join("data/content")).into_iter().map(Result::unwrap);
        assert_eq!(content.filter(|entry| entry.file_type().is_file()).count(), 0, "all is collected in the end");
    }
}

#[tokio::test]
async fn the_fixture_of_this_format_has_every_kind_of_row() {
    let folder = unpack(FORMAT_VERSION);
    assert_eq!(kinds(&Store::embedded(&folder.path().join("data"), clock()).unwrap()).await, declared_kinds());
}

#[tokio::test]
async fn archive_of_every_format_is_restored() {
    for format in 1..=FORMAT_VERSION {
        let directory = unpack(format);
        let clock = clock();
        let store = Store::embedded(&directory.path().join("restored"), clock.clone()).unwrap();
        backup::restore(File::open(directory.path().join("archive.lazulite")).unwrap(), &store).await.unwrap();
        check_store(&store, &clock, format).await;
    }
}

/// The cluster needs the returned directory for its blobs.
async fn load_cluster_fixture(format: u32) -> (Cluster, TempDir) {
    let directory = unpack(format_args!("{format}-cluster"));
    let cluster = cluster_in(&directory).await;
    execute(&cluster.database, &fs::read_to_string(directory.path().join("database.sql")).unwrap()).await;
    (cluster, directory)
}

async fn open_cluster_fixture(format: u32, clock: &Clock) -> (Store, TempDir) {
    let (cluster, directory) = load_cluster_fixture(format).await;
    cluster.adopt_blob_store(true).await.unwrap();
    (Store::cluster(&cluster, clock.clone()).await.unwrap(), directory)
}

#[tokio::test]
#[ignore = "needs scripts/with-cluster"]
async fn migration_from_format_1_under_a_publication_keeps_long_keys() {
    let (cluster, _directory) = load_cluster_fixture(1).await;
    let insert_rows = r"
        INSERT INTO lazulite.rows SELECT '\xFE' || decode(repeat('61', length - 2), 'hex') || last_byte, int4send(length)
        FROM unnest('{2599, 2600, 2601, 2602, 9000}'::int[]) AS length, unnest('{a, b}'::bytea[]) AS last_byte;
        CREATE PUBLICATION everything FOR ALL TABLES";
    execute(&cluster.database, insert_rows).await;
    let build_row = |length: usize, last_byte: u8| {
        let key = [&[0xFE][..], &vec![b'a'; length - 2], &[last_byte]].concat();
        (Bytes::from(key), Bytes::from((length as u32).to_be_bytes().to_vec()))
    };
    let lengths = [2599, 2600, 2601, 2602, 9000].into_iter();
    let mut expected: Vec<_> = lengths.flat_map(|length| [build_row(length, b'a'), build_row(length, b'b')]).collect();
    expected.sort();

    // Nodes that start together migrate once.
    let (store, _) = tokio::try_join!(Store::cluster(&cluster, clock()), Store::cluster(&cluster, clock())).unwrap();
    let scan_rows = |view: &dyn View| view.scan(KeyRange::prefix(vec![0xFE])).collect::<Result<Vec<_>, Error>>();
    assert_eq!(store.scan(|_| {}, scan_rows).await.unwrap(), expected);
    for (key, value) in expected {
        let take_row = move |txn: &mut Txn| txn.get(&key).inspect(|_| txn.delete(key.clone()));
        assert_eq!(store.write(Partition::new("long"), |_| {}, take_row).await.unwrap(), Some(value));
    }
    assert_eq!(store.scan(|_| {}, scan_rows).await.unwrap(), []);
}

#[tokio::test]
#[ignore = "needs scripts/with-cluster"]
async fn cluster_from_format_1_deletes_objects_only_after_adoption() {
    let (cluster, directory) = load_cluster_fixture(1).await;
    let count_objects = || walkdir::WalkDir::new(directory.path().join("blobs")).min_depth(3).into_iter().count();
    let object_count = count_objects();
    // Neither attempt upgrades the database.
    for _ in 0..2 {
        assert!(cluster.adopt_blob_store(false).await.unwrap_err().to_string().contains("has format 1"));
    }
    let clock = clock();
    let store = Store::cluster(&cluster, clock.clone()).await.unwrap();
    clock.advance(DAY);
    // The first pass removes the fixture's expired pin.
    let collect_twice = async || {
        store.collect_garbage().await.unwrap();
        store.collect_garbage().await.unwrap();
    };

    collect_twice().await;
    assert_eq!(cluster.get_status().await.unwrap().ownership, Ownership::Unclaimed);
    assert_eq!(count_objects(), object_count);
    assert!(cluster.adopt_blob_store(false).await.unwrap_err().to_string().contains("pass --force"));
    cluster.adopt_blob_store(true).await.unwrap();
    collect_twice().await;
    assert_eq!(count_objects(), object_count - 2);
}

#[tokio::test]
#[ignore = "needs scripts/with-cluster"]
async fn cluster_of_every_format_is_read() {
    for format in 1..=FORMAT_VERSION {
        let clock = clock();
        let (store, _directory) = open_cluster_fixture(format, &clock).await;
        check_store(&store, &clock, format).await;
    }
}

#[tokio::test]
#[ignore = "needs scripts/with-cluster"]
async fn cluster_fixture_of_this_format_has_every_kind_of_row() {
    let (store, _directory) = open_cluster_fixture(FORMAT_VERSION, &clock()).await;
    assert_eq!(kinds(&store).await, declared_kinds());
}

#[test]
#[ignore = "rewrites the fixture"]
fn make_the_fixture() {
    let folder = TempDir::new().unwrap();
    let data = folder.path().join("data");
    // Some rows are to be in the engine's tables, and some in its journal alone.
    with_server(&data, async |rig| {
        records::write_blobs(rig).await;
        flush_memtables(&rig.store, &data).await;
        write_rare_rows(&rig.store).await;
    });
    with_server(&data, async |rig| {
        records::write_messages_and_entities(rig).await;
        fs::write(folder.path().join("archive.lazulite"), download(rig).await).unwrap();
        leave_work_for_the_collector(&rig.store).await;
    });
    // Opening it cuts off the empty end of the journal.
    with_server(&data, async |_| {});
    pack(folder.path(), FORMAT_VERSION, "");
}

#[tokio::test]
#[ignore = "rewrites the fixture"]
async fn make_the_cluster_fixture() {
    let (source, folder) = (unpack(FORMAT_VERSION), TempDir::new().unwrap());
    let cluster = cluster_in(&folder).await;
    let store = Store::cluster(&cluster, clock()).await.unwrap();
    backup::restore(File::open(source.path().join("archive.lazulite")).unwrap(), &store).await.unwrap();
    leave_work_for_the_collector(&store).await;

    let (client, connection) = tokio_postgres::connect(&cluster.database, NoTls).await.unwrap();
    tokio::spawn(connection);
    let mut dump = vec!["CREATE SCHEMA lazulite;".to_owned()];
    let migrations = Path::new(env!("CARGO_MANIFEST_DIR")).join("../store/src/cluster/migrations");
    dump.extend(
        (1..=FORMAT_VERSION).map(|format| fs::read_to_string(migrations.join(format!("{format}.sql"))).unwrap()),
    );
    dump.extend(client.query(INSERTS, &[]).await.unwrap().iter().map(|row| row.get::<_, String>(0)));
    fs::write(folder.path().join("database.sql"), dump.join("\n")).unwrap();
    pack(folder.path(), FORMAT_VERSION, "-cluster");
}

fn pack(folder: &Path, format: u32, suffix: &str) {
    assert!(format > LAST_RELEASED_FORMAT, "format {format} is released: raise FORMAT_VERSION first");
    let mut zip = ZipWriter::new(File::create(fixture(format_args!("{format}{suffix}"))).unwrap());
    for entry in walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().map(Result::unwrap) {
        let (name, options) = (entry.path().strip_prefix(folder).unwrap(), SimpleFileOptions::default());
        if entry.file_type().is_dir() {
            zip.add_directory_from_path(name, options).unwrap();
        } else {
            zip.start_file_from_path(name, options).unwrap();
            io::copy(&mut File::open(entry.path()).unwrap(), &mut zip).unwrap();
        }
    }
    zip.finish().unwrap().flush().unwrap();
}

/// A released file, an abandoned upload, and the pin of a node that has gone.
async fn leave_work_for_the_collector(store: &Store) {
    let partition = Partition::new("collector");
    let [mut released, mut abandoned] = [(); 2].map(|()| store.upload(partition));
    for upload in [&mut released, &mut abandoned] {
        upload.write(&large()).await.unwrap();
    }
    let (released, _abandoned) = (released.finish().await.unwrap(), abandoned.finish().await.unwrap());
    store.write(partition, |_| {}, move |txn| released.commit(txn).map(|content| content.release(txn))).await.unwrap();
    // Only a pin that has lasted gets a row.
    tokio::time::sleep(GRACE / 10).await;
    store.renew_pins().await.unwrap();
}

/// The server ends with its runtime, and so lets the folder go.
fn with_server(data: &Path, work: impl AsyncFnOnce(&Rig)) {
    let clock = clock();
    let serve = async { work(&node(&Store::embedded(data, clock.clone()).unwrap(), &clock).await).await };
    Runtime::new().unwrap().block_on(serve);
}

/// Fills a memtable with one row, and deletes it. Reclaiming its space flushes all other rows.
async fn flush_memtables(store: &Store, directory: &Path) {
    const FILLER_KEY: &[u8] = &[0xFE];
    let partition = Partition::new("filler");
    let put = |txn: &mut Txn| {
        txn.put(FILLER_KEY, vec![0; 16 << 20]);
        Ok::<_, Error>(())
    };
    store.write(partition, |_| {}, put).await.unwrap();
    let delete = |txn: &mut Txn| {
        txn.delete(FILLER_KEY);
        Ok::<_, Error>(())
    };
    store.write(partition, |_| {}, delete).await.unwrap();
    let measure_trees = || -> u64 {
        let entries = walkdir::WalkDir::new(directory.join("rows/keyspaces")).into_iter();
        entries.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum()
    };
    while directory.join("rows/0.jnl").exists() || measure_trees() > 1 << 20 {
        tokio::time::sleep(GRACE / 10).await;
    }
}

/// Writes two rows that requests cannot leave on demand: an Undelete Blob that stopped between two batches, and the
/// deleted name of a blob from format 1.
async fn write_rare_rows(store: &Store) {
    let put = |txn: &mut Txn| {
        let (current_key, _) = txn.scan(KeyRange::prefix(vec![0x42])).next().unwrap()?;
        txn.put([&[0x4A][..], &current_key[1..9], b"pending\0"].concat(), vec![1, 1, 0]);
        txn.put([&[0x4B][..], &current_key[1..9], b"kept.\0"].concat(), vec![1]);
        Ok::<_, Error>(())
    };
    store.write(Partition::new("pending"), |_| {}, put).await.unwrap();
}

/// Read from the source, so that no new kind of row can be left out. No server opens a store with a RESTORE row.
fn declared_kinds() -> BTreeSet<u8> {
    let sources = [include_str!("../../src/keys.rs"), include_str!("../../../store/src/keys.rs")];
    let constants = sources.into_iter().flat_map(str::lines).filter_map(|line| line.split_once(": u8 = 0x"));
    let kinds = constants
        .filter(|(name, _)| ![" COMMIT", " RESTORE", " CLOCK", " OWNERSHIP"].iter().any(|own| name.ends_with(own)));
    kinds.map(|(_, value)| u8::from_str_radix(&value[..2], 16).unwrap()).collect()
}
