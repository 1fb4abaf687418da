//! What every back end promises when the wall clock steps.

use std::time::{Duration, SystemTime};

use lazulite_store::{Clock, Error, GRACE, Partition, Store, View};
use tempfile::TempDir;

use crate::content::{data, load, release, save};
use crate::support::{Fixture, key, put};

const HOUR: Duration = Duration::from_hours(1);

pub async fn read_time(store: &Store) -> SystemTime {
    store.read(|_| {}, |view| Ok::<_, Error>(view.now())).await.unwrap()
}

pub async fn time_after_a_backward_step_keeps_running_and_converges(fixture: Fixture) {
    let Fixture { store, clock, .. } = &fixture;
    let before_step = read_time(store).await;
    clock.step_wall_clock(-600);
    let after_step = read_time(store).await;
    assert!(after_step >= before_step);

    clock.advance(HOUR);
    let elapsed = read_time(store).await.duration_since(after_step).unwrap();
    assert!(elapsed >= HOUR.mul_f64(0.989) && elapsed < HOUR + GRACE, "{elapsed:?}");

    clock.advance(24 * HOUR);
    assert!(read_time(store).await < clock.now() + Duration::from_secs(1));
}

pub async fn snapshot_after_a_backward_step_keeps_its_content(fixture: Fixture) {
    let Fixture { store, clock, .. } = &fixture;
    let content = save(store, &data(300_000)).await.unwrap();
    let _snapshot = store.snapshot().await.unwrap();
    clock.step_wall_clock(-120);
    release(store, content).await;
    clock.advance(10 * GRACE);
    assert_eq!(store.collect_garbage().await.unwrap(), 0);
    assert!(load(store, content, 0..300_000).await.unwrap() == data(300_000));
}

pub async fn grace_period_after_a_forward_step_is_not_shortened(fixture: Fixture) {
    let Fixture { store, clock, .. } = &fixture;
    let content = save(store, &data(300_000)).await.unwrap();
    let release_time = release(store, content).await;
    clock.step_wall_clock(3600);
    assert!(read_time(store).await >= release_time + HOUR);
    assert_eq!(store.collect_garbage().await.unwrap(), 0);
    clock.advance(2 * GRACE);
    assert_eq!(store.collect_garbage().await.unwrap(), 1);
}

#[tokio::test]
async fn embedded_restart_with_an_earlier_clock_continues_from_the_last_time() {
    let directory = TempDir::new().unwrap();
    let clock = Clock::default();
    let store = Store::embedded(directory.path(), clock.clone()).unwrap();
    let write_time = store.write(Partition::new("test"), |_| {}, |txn| Ok::<_, Error>(txn.now())).await.unwrap();
    put(&store, key("a"), "1").await.unwrap();
    clock.advance(HOUR);
    let last_time = read_time(&store).await;
    drop(store);

    clock.step_wall_clock(-86_400);
    assert!(read_time(&Store::embedded(directory.path(), clock.clone()).unwrap()).await >= last_time);
    // A power cut may lose this file's content, which is not synced. The journal has the time of the last commit.
    std::fs::remove_file(directory.path().join("commit")).unwrap();
    assert!(read_time(&Store::embedded(directory.path(), clock).unwrap()).await >= write_time);
}
