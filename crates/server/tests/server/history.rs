//! Writes over more snapshots, versions or pages than one transaction takes.

use std::time::Duration;

use futures_util::future::join_all;

use crate::blob::{keep_deleted_blobs, put};
use crate::support::{DAY, Rig};

/// More than two batches.
const ROW_COUNT: usize = 1100;
const PAGE_BYTES: usize = 512;

async fn create_snapshots(server: &Rig) {
    put(server, "a", "content").ok().await;
    for _ in 0..ROW_COUNT / 50 {
        join_all((0..50).map(|_| server.blob("PUT box/a?comp=snapshot").ok())).await;
    }
}

async fn count_listed(server: &Rig, include: &str) -> usize {
    server.blob(&format!("GET box?restype=container&comp=list&include={include}")).ok().await.all("Name").len()
}

#[tokio::test]
async fn delete_and_undelete_with_many_snapshots_cover_them_all() {
    let server = Rig::new().await;
    keep_deleted_blobs(&server).await;
    let empty_row_count = server.rows().await;
    create_snapshots(&server).await;
    let delete = server.blob("DELETE box/a").header("x-ms-delete-snapshots", "include");

    delete.clone().ok().await;
    assert_eq!(count_listed(&server, "snapshots").await, 0);
    assert_eq!(count_listed(&server, "snapshots,deleted").await, ROW_COUNT + 1);
    server.blob("PUT box/a?comp=undelete").ok().await;
    assert_eq!(count_listed(&server, "snapshots").await, ROW_COUNT + 1);

    delete.ok().await;
    server.pass(2 * DAY).await;
    assert_eq!(server.rows().await, empty_row_count);
}

#[tokio::test]
async fn delete_with_many_snapshots_is_ordered_with_concurrent_writes() {
    let server = Rig::new().await;
    create_snapshots(&server).await;
    let delete = server.blob("DELETE box/a").header("x-ms-delete-snapshots", "include").ok();
    let recreate = async {
        while put(&server, "a", "new").header("if-none-match", "*").send().await.status != 201 {}
        server.blob("PUT box/a?comp=snapshot").ok().await;
    };
    tokio::join!(delete, recreate);
    assert_eq!(count_listed(&server, "snapshots").await, 2, "the new blob and its own snapshot");
}

#[tokio::test]
async fn put_page_with_many_shared_extents_leaves_the_snapshot_unchanged() {
    let server = Rig::new().await;
    let empty_row_count = server.rows().await;
    let size = 2 * ROW_COUNT * PAGE_BYTES;
    put(&server, "a", "").header("x-ms-blob-type", "PageBlob").header("x-ms-blob-content-length", size).ok().await;
    let put_pages = |action: &'static str, start: usize, end: usize| {
        let range = format!("bytes={}-{}", start * PAGE_BYTES, end * PAGE_BYTES - 1);
        server.blob("PUT box/a?comp=page").header("x-ms-page-write", action).header("x-ms-range", &*range)
    };
    let mut expected = Vec::new();
    for index in 0..ROW_COUNT {
        let content = vec![index as u8 | 1; 2 * PAGE_BYTES];
        expected.extend(&content);
        put_pages("update", 2 * index, 2 * index + 2).body(content).ok().await;
    }
    let snapshot = server.blob("PUT box/a?comp=snapshot").ok().await;
    let read_snapshot = server.blob(&format!("GET box/a?snapshot={}", snapshot.header("x-ms-snapshot")));
    let original = expected.clone();

    // Both ends split an extent.
    let clear = put_pages("clear", 3, 2 * ROW_COUNT - 1).ok();
    let update = put_pages("update", 0, 1).body(vec![2; PAGE_BYTES]).ok();
    tokio::join!(clear, update);
    expected[3 * PAGE_BYTES..size - PAGE_BYTES].fill(0);
    expected[..PAGE_BYTES].fill(2);
    server.pass(Duration::ZERO).await;
    assert!(server.blob("GET box/a").ok().await.body == expected);
    assert!(read_snapshot.ok().await.body == original);

    server.blob("DELETE box/a").header("x-ms-delete-snapshots", "include").ok().await;
    server.pass(Duration::ZERO).await;
    assert_eq!(server.rows().await, empty_row_count);
}
