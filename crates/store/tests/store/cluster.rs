//! What is particular to a cluster: several stores on one database. These tests run under `scripts/with-cluster`.

use std::assert_matches;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use lazulite_store::{Clock, Cluster, Error, GRACE, Partition, Store, Txn, View};
use tempfile::TempDir;

use crate::clock::read_time;
use crate::content::{data, load, release, save};
use crate::database::{empty_cluster, execute};
use crate::snapshot::refill;
use crate::support::{Fixture, key, number};

fn on_disk(cluster: Cluster, folder: &TempDir) -> Cluster {
    Cluster { blob_store: url::Url::from_file_path(folder.path()).unwrap().into(), ..cluster }
}

pub async fn with_s3() -> Fixture {
    let clock = Clock::default();
    Fixture { store: Store::cluster(&empty_cluster().await, clock.clone()).await.unwrap(), clock, folder: None }
}

pub async fn with_files() -> Fixture {
    let (clock, folder) = (Clock::default(), TempDir::new().unwrap());
    let store = Store::cluster(&on_disk(empty_cluster().await, &folder), clock.clone()).await.unwrap();
    Fixture { store, clock, folder: Some(folder) }
}

/// They start at the same moment, on an empty database.
async fn nodes(count: usize, clock: &Clock) -> Vec<Store> {
    let cluster = empty_cluster().await;
    try_join_all((0..count).map(|_| Store::cluster(&cluster, clock.clone()))).await.unwrap()
}

async fn refusal(cluster: &Cluster) -> Error {
    Store::cluster(cluster, Clock::default()).await.err().expect("a refusal")
}

/// Each job adds one to every counter below its partition, so any missing lock loses a count.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/with-cluster"]
async fn nodes_lose_no_update_and_never_deadlock() {
    const LEAVES: [&str; 6] = ["ax", "ay", "az", "bx", "by", "bz"];
    let stores = nodes(3, &Clock::default()).await;
    let client = |seed: usize| {
        let (store, mut random) = (stores[seed % 3].clone(), fastrand::Rng::with_seed(seed as u64));
        tokio::spawn(async move {
            let mut paths = Vec::new();
            for _ in 0..40 {
                let path = &LEAVES[random.usize(..6)][..[0, 1, 2, 2, 2, 2][random.usize(..6)]];
                let add = move |txn: &mut Txn| {
                    for leaf in LEAVES.iter().filter(|leaf| leaf.starts_with(path)) {
                        txn.put(key(leaf), (number(txn, leaf)? + 1).to_be_bytes().to_vec());
                    }
                    Ok::<_, Error>(())
                };
                let partition = path.bytes().fold(Partition::new("service"), |above, name| above.child([name]));
                store.write(partition, |wanted| wanted.key(key(path)), add).await.unwrap();
                paths.push(path);
            }
            paths
        })
    };
    let paths: Vec<_> = join_all((0..18).map(client)).await.into_iter().flat_map(Result::unwrap).collect();
    for leaf in LEAVES {
        let expected = paths.iter().filter(|path| leaf.starts_with(**path)).count() as u64;
        assert_eq!(stores[0].read(|_| {}, move |view| number(view, leaf)).await.unwrap(), expected, "{leaf}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/with-cluster"]
async fn a_pin_holds_on_other_nodes_until_its_node_dies() {
    let clock = Clock::default();
    let [reader, collector] = &nodes(2, &clock).await[..] else { unreachable!() };
    let content = save(reader, &data(300_000)).await.unwrap();
    let _pin = reader.pin(Partition::new("service"), release(collector, content).await);
    // Only pins that have lasted two seconds are stored.
    tokio::time::sleep(Duration::from_millis(2100)).await;
    reader.renew_pins().await.unwrap();
    clock.advance(2 * GRACE);
    assert_eq!(collector.collect_garbage().await.unwrap(), 0);
    assert!(load(reader, content, 0..300_000).await.unwrap() == data(300_000));
    clock.advance(4 * GRACE);
    assert_eq!(collector.collect_garbage().await.unwrap(), 0, "an expired pin holds for the pass that removes it");
    assert_eq!(collector.collect_garbage().await.unwrap(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/with-cluster"]
async fn new_node_after_a_backward_step_continues_from_the_last_time() {
    let cluster = empty_cluster().await;
    let clock = Clock::default();
    let first_node = Store::cluster(&cluster, clock.clone()).await.unwrap();
    // The time is stored every five seconds.
    tokio::time::sleep(Duration::from_secs(7)).await;
    let last_time = read_time(&first_node).await;
    drop(first_node);

    clock.step_wall_clock(-3600);
    let second_node = Store::cluster(&cluster, clock.clone()).await.unwrap();
    assert!(read_time(&second_node).await >= last_time);
    clock.advance(GRACE);
    let last_time = read_time(&second_node).await;
    tokio::time::sleep(Duration::from_secs(7)).await;
    assert!(read_time(&Store::cluster(&cluster, clock).await.unwrap()).await >= last_time);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/with-cluster"]
async fn a_snapshot_outlasts_the_idle_limit_and_holds_on_other_nodes() {
    let clock = Clock::default();
    let [reader, collector] = &nodes(2, &clock).await[..] else { unreachable!() };
    let content = save(reader, &data(300_000)).await.unwrap();
    let snapshot = reader.snapshot().await.unwrap();
    release(collector, content).await;
    tokio::time::sleep(Duration::from_secs(11)).await;
    reader.renew_pins().await.unwrap();
    clock.advance(2 * GRACE);
    assert_eq!(collector.collect_garbage().await.unwrap(), 0);
    snapshot.scan(|_| {}, |view| number(view, "any")).await.unwrap();
    drop(snapshot);
    reader.renew_pins().await.unwrap();
    assert_eq!(collector.collect_garbage().await.unwrap(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/with-cluster"]
async fn a_copy_in_the_same_bucket_collects_only_its_own_content() {
    let (original, copy, data) = (with_s3().await, with_s3().await, data(300_000));
    let content = save(&original.store, &data).await.unwrap();
    let mut restore = copy.store.restore(1).await.unwrap();
    refill(&mut restore, content, &data).await;
    restore.finish().await.unwrap();
    release(&copy.store, content).await;
    copy.clock.advance(2 * GRACE);
    assert_eq!(copy.store.collect_garbage().await.unwrap(), 1);
    assert!(load(&original.store, content, 0..data.len()).await.unwrap() == data);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/with-cluster"]
async fn gc_delay_keeps_released_and_abandoned_objects_but_no_inline_content() {
    let gc_delay = Duration::from_hours(7 * 24);
    let clock = Clock::default();
    let store = Store::cluster(&Cluster { gc_delay, ..empty_cluster().await }, clock.clone()).await.unwrap();
    let object = save(&store, &data(300_000)).await.unwrap();
    release(&store, object).await;
    release(&store, save(&store, &data(10)).await.unwrap()).await;
    let mut abandoned = store.upload(Partition::new("service"));
    abandoned.write(&data(300_000)).await.unwrap();
    drop(abandoned.finish().await.unwrap());

    clock.advance(2 * GRACE);
    assert_eq!(store.collect_garbage().await.unwrap(), 1);
    clock.advance(gc_delay - 4 * GRACE);
    assert_eq!(store.collect_garbage().await.unwrap(), 0);
    assert!(load(&store, object, 0..300_000).await.unwrap() == data(300_000));
    clock.advance(4 * GRACE);
    assert_eq!(store.collect_garbage().await.unwrap(), 2);
    assert_matches!(load(&store, object, 0..1).await, Err(Error::Damaged(_)));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/with-cluster"]
async fn restore_into_a_copy_of_a_database_is_rejected() {
    let original = empty_cluster().await;
    drop(Store::cluster(&original, Clock::default()).await.unwrap());
    // A logical copy differs from its original in the OID of this table.
    let recreate_table = "ALTER TABLE lazulite.rows RENAME TO old_rows;
        CREATE TABLE lazulite.rows (LIKE lazulite.old_rows INCLUDING ALL);
        INSERT INTO lazulite.rows TABLE lazulite.old_rows";
    execute(&original.database, recreate_table).await;
    let copy = Store::cluster(&original, Clock::default()).await.unwrap();
    assert!(copy.restore(1).await.err().unwrap().to_string().contains("logical copy"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/with-cluster"]
async fn running_node_after_the_format_rises_stops_writing() {
    let cluster = empty_cluster().await;
    let store = Store::cluster(&cluster, Clock::default()).await.unwrap();
    save(&store, &data(10)).await.unwrap();
    execute(&cluster.database, "UPDATE lazulite.cluster SET format = 99").await;
    assert!(save(&store, &data(10)).await.unwrap_err().to_string().contains("has format 99"));
    assert_matches!(store.check_rows().await, Err(Error::Unavailable(_)));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs scripts/with-cluster"]
async fn a_lost_connection_fails_a_job_that_ignores_errors() {
    let cluster = empty_cluster().await;
    let store = Store::cluster(&cluster, Clock::default()).await.unwrap();
    let careless = move |txn: &mut Txn| {
        let cut = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                   WHERE datname = current_database() AND application_name = 'lazulite'";
        tokio::runtime::Handle::current().block_on(execute(&cluster.database, cut));
        Ok::<_, Error>(txn.get(&key("a")).unwrap_or_default())
    };
    assert_matches!(store.write(Partition::new("test"), |_| {}, careless).await, Err(Error::Unavailable(_)));
    store.check_rows().await.unwrap();
}

#[tokio::test]
#[ignore = "needs scripts/with-cluster"]
async fn a_shared_disk_that_is_not_mounted_is_unavailable() {
    let (mount, away, large) = (TempDir::new().unwrap(), TempDir::new().unwrap(), data(300_000));
    let cluster = on_disk(empty_cluster().await, &mount);
    let store = Store::cluster(&cluster, Clock::default()).await.unwrap();
    let content = save(&store, &large).await.unwrap();

    std::fs::rename(&mount, &away).unwrap();
    std::fs::create_dir(&mount).unwrap();
    assert_matches!(save(&store, &large).await, Err(Error::Unavailable(_)));
    assert_matches!(load(&store, content, 0..1).await, Err(Error::Unavailable(_)));
    assert_matches!(store.check_objects().await, Err(Error::Unavailable(_)));
    store.check_rows().await.unwrap();
    assert_matches!(refusal(&cluster).await, Error::Unavailable(_));
    assert_eq!(mount.path().read_dir().unwrap().count(), 0);

    std::fs::rename(&away, &mount).unwrap();
    // A failure is cached for a second.
    tokio::time::sleep(Duration::from_secs(1)).await;
    store.check_objects().await.unwrap();
    assert!(load(&store, content, 0..large.len()).await.unwrap() == large);
}

#[tokio::test]
#[ignore = "needs scripts/with-cluster"]
async fn another_blob_store_and_a_newer_format_are_refused() {
    let (cluster, folder) = (empty_cluster().await, TempDir::new().unwrap());
    Store::cluster(&cluster, Clock::default()).await.unwrap();
    let elsewhere = Cluster { blob_store: format!("{}/other", cluster.blob_store), ..cluster.clone() };
    for wrong in [elsewhere, on_disk(cluster.clone(), &folder)] {
        assert!(refusal(&wrong).await.to_string().contains("another blob store"));
    }
    execute(&cluster.database, "UPDATE lazulite.cluster SET format = 99").await;
    assert_matches!(refusal(&cluster).await, Error::NewerFormat(99));
}

#[tokio::test]
async fn bad_settings_are_named_without_their_secrets() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let here = listener.local_addr().unwrap();
    let database = format!("postgres://user:hunter2@{here}/name");
    let variables = ["AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"].map(|name| (name.into(), format!("http://{here}")));
    for (database, blob_store, expected) in [
        (database.clone(), "s3://bucket", "no credential for S3"),
        (database.clone(), "s3://key:hunter2@bucket", "AWS_SECRET_ACCESS_KEY"),
        (database.clone(), "s3://bucket?secret=hunter2", "only parameter"),
        (database.clone(), "content", "file:///"),
        (database.replace("postgres", "mysql"), "s3://bucket", "postgres://"),
        (database.replace("hunter2", "a@localhost?hunter2=b"), "s3://bucket", "percent-encoded"),
        (database.replace("hunter2", "1/hunter2"), "s3://bucket", "percent-encoded"),
        (format!("{database}?sslmode=hunter2"), "s3://bucket", "sslmode must be"),
        (format!("{database}?sslmode=verify-ca&sslrootcert=system"), "s3://bucket", "requires sslmode=verify-full"),
        (format!("{database}?sslmode=prefer&sslnegotiation=direct"), "s3://bucket", "requires sslmode=require"),
        (format!("{database}?sslcert=client.pem"), "s3://bucket", "sslcert requires sslkey"),
        (format!("{database}?sslkey=hunter2"), "s3://bucket", "sslkey requires sslcert"),
        (format!("{database}?sslmode=require&sslcert=absent.pem&sslkey=hunter2"), "s3://bucket", "sslcert absent.pem"),
        (format!("{database}?sslpassword=a&hunter2=b"), "s3://bucket", "sslpassword is not supported"),
        (format!("{database}?sslcrl=revoked.pem"), "s3://bucket", "sslcrl is not supported"),
        (format!("{database}?hostaddr=127.0.0.1,127.0.0.1"), "s3://bucket", "one hostaddr for each host"),
        (format!("{database}?port=1,2"), "s3://bucket", "one port for each host"),
        ("postgres://user:hunter2@/name".into(), "s3://bucket", "no host"),
        (format!("{database}?sslrootcert=absent.pem"), "s3://bucket", "absent.pem"),
        (format!("{database}?colour=blue"), "s3://bucket", "colour"),
    ] {
        let cluster = Cluster {
            database,
            blob_store: blob_store.into(),
            variables: variables.clone().into(),
            gc_delay: GRACE,
            allow_fsync_off: false,
        };
        let message = refusal(&cluster).await.to_string();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
    assert!(listener.accept().is_err(), "nothing was contacted");
}
