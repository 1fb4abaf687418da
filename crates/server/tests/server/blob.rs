//! Blobs under bad input, under concurrent change, and through time.

use std::time::Duration;

use lazulite_server::{Account, Config, Options};
use lazulite_wire::Service;
use lazulite_wire::text::{Percent, Text};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{Call, DAY, Rig, Setup, account, key};

pub fn put<'a>(rig: &'a Rig, name: &str, content: impl Into<Vec<u8>>) -> Call<'a> {
    rig.blob(&format!("PUT box/{}", Percent(name).to_text())).header("x-ms-blob-type", "BlockBlob").body(content)
}

async fn with_account(account: Account) -> Rig {
    Rig::with(Setup { config: Config { accounts: vec![account], bearer: None }, ..Setup::default() }).await
}

pub async fn keep_deleted_blobs(rig: &Rig) {
    let policy = "<DeleteRetentionPolicy><Enabled>true</Enabled><Days>1</Days></DeleteRetentionPolicy>";
    rig.blob("PUT ?restype=service&comp=properties")
        .body(format!("<StorageServiceProperties>{policy}</StorageServiceProperties>"))
        .ok()
        .await;
}

#[tokio::test]
async fn a_cut_off_or_damaged_upload_leaves_the_old_blob_and_no_litter() {
    let rig = Rig::new().await;
    put(&rig, "a", "old").ok().await;
    let before = rig.rows().await;

    let headers = put(&rig, "a", "").signed_headers(3_000_000);
    let head: String = headers.iter().map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap())).collect();
    let mut socket = TcpStream::connect(rig.address(Service::Blob)).await.unwrap();
    socket
        .write_all(&[format!("PUT /test/box/a HTTP/1.1\r\n{head}\r\n").as_bytes(), &[7; 2_000_000]].concat())
        .await
        .unwrap();
    socket.shutdown().await.unwrap();
    socket.read_to_end(&mut Vec::new()).await.unwrap();
    let new = put(&rig, "a", vec![7; 2_000_000]);
    assert_eq!(new.clone().header("content-md5", "AAAAAAAAAAAAAAAAAAAAAA==").outcome().await, "400 Md5Mismatch");
    assert_eq!(new.clone().header("x-ms-content-crc64", "AAAAAAAAAAA=").outcome().await, "400 Crc64Mismatch");
    assert_eq!(new.header("if-none-match", "*").outcome().await, "409 BlobAlreadyExists");

    assert_eq!(rig.rows().await, before + 4, "each upload is on record");
    rig.pass(Duration::ZERO).await;
    assert_eq!((rig.blob("GET box/a").ok().await.text(), rig.rows().await), ("old", before));
}

#[tokio::test]
async fn a_reader_keeps_its_version_while_the_blob_is_overwritten_and_collected() {
    let rig = Rig::with(Setup { embedded: true, ..Setup::default() }).await;
    let old = vec![1; 24 << 20];
    rig.blob("PUT box/a?comp=block&blockid=MQ==").body(&*old).ok().await;
    rig.blob("PUT box/a?comp=blocklist").body("<BlockList><Latest>MQ==</Latest></BlockList>").ok().await;
    let slow_reader = rig.blob("GET box/a").start().await;
    put(&rig, "a", "new").ok().await;
    rig.pass(DAY).await;
    assert!(slow_reader.bytes().await.unwrap() == old);
}

#[tokio::test]
async fn pages_of_any_size_list_the_same() {
    let rig = with_account(Account { versioning: Some(true), ..account() }).await;
    for name in ["b", "a/2", "a/1", "a", "a", "A", "gone", "gone", "\u{FF21}", "😀", "c/d"] {
        put(&rig, name, "").ok().await;
    }
    rig.blob("PUT box/b?comp=snapshot").ok().await;
    rig.blob("DELETE box/gone").ok().await;
    rig.blob("PUT box/staged?comp=block&blockid=MQ==").body("x").ok().await;
    for (query, expected) in [
        ("", "A a a/1 a/2 b c/d 😀 \u{FF21}"),
        ("&delimiter=/", "A a a/ b c/ 😀 \u{FF21}"),
        ("&prefix=a&include=versions", "a a a/1 a/2"),
        ("&delimiter=/&include=snapshots,versions,uncommittedblobs", "A a a a/ b b b c/ gone gone staged 😀 \u{FF21}"),
        ("&prefix=g&include=deletedwithversions", "gone"),
    ] {
        for size in [1, 2, 3, 100] {
            let (mut names, mut marker) = (Vec::new(), None);
            while marker != Some(String::new()) {
                let target = format!(
                    "GET box?restype=container&comp=list&maxresults={size}&marker={}{query}",
                    marker.unwrap_or_default()
                );
                let page = rig.blob(&target).ok().await;
                assert!(page.all("Name").len() <= size);
                names.extend(page.all("Name"));
                marker = page.all("NextMarker").pop();
            }
            assert_eq!(names.join(" "), expected, "{query} by {size}");
        }
    }
}

#[tokio::test]
async fn a_lease_goes_through_its_states() {
    const OURS: &str = "11111111-1111-1111-1111-111111111111";
    const THEIRS: &str = "22222222-2222-2222-2222-222222222222";
    let rig = Rig::new().await;
    put(&rig, "a", "").ok().await;
    for (seconds, action, id, outcome, state) in [
        (0, "break", OURS, "409 LeaseNotPresentWithLeaseOperation", "available"),
        (0, "acquire", OURS, "201", "leased"),
        (0, "acquire", THEIRS, "409 LeaseAlreadyPresent", "leased"),
        (0, "write", THEIRS, "412 LeaseIdMismatchWithBlobOperation", "leased"),
        (0, "write", "", "412 LeaseIdMissing", "leased"),
        (61, "write", OURS, "412 LeaseLost", "expired"),
        (0, "renew", OURS, "200", "leased"),
        (0, "break", "", "202", "breaking"),
        (0, "write", OURS, "201", "breaking"),
        (0, "acquire", OURS, "409 LeaseIsBreakingAndCannotBeAcquired", "breaking"),
        (61, "renew", OURS, "409 LeaseIsBrokenAndCannotBeRenewed", "broken"),
        (0, "acquire", THEIRS, "201", "leased"),
        (61, "write", "", "201", "available"),
        (0, "renew", THEIRS, "409 LeaseIdMismatchWithLeaseOperation", "available"),
    ] {
        rig.clock.advance(Duration::from_secs(seconds));
        let lease =
            rig.blob("PUT box/a?comp=lease").header("x-ms-lease-action", action).header("x-ms-lease-duration", "60");
        let call = if action == "write" { put(&rig, "a", "") } else { lease.header("x-ms-proposed-lease-id", id) };
        let found = call.header("x-ms-lease-id", id).outcome().await;
        assert_eq!(
            (&*found, rig.blob("HEAD box/a").ok().await.header("x-ms-lease-state")),
            (outcome, state),
            "{action}"
        );
    }
}

#[tokio::test]
async fn what_is_kept_for_a_time_goes_when_it_is_over() {
    let rig = with_account(Account { container_retention_days: Some(2), ..account() }).await;
    keep_deleted_blobs(&rig).await;
    put(&rig, "cold", "x").header("x-ms-access-tier", "Archive").ok().await;
    assert_eq!(rig.blob("PUT box/cold?comp=tier").header("x-ms-access-tier", "Hot").outcome().await, "202");
    assert_eq!(rig.blob("GET box/cold").outcome().await, "409 BlobArchived");
    let before = rig.rows().await;
    rig.blob("PUT box/staged?comp=block&blockid=MQ==").body("x").ok().await;
    put(&rig, "deleted", "x").ok().await;
    rig.blob("DELETE box/deleted").ok().await;
    rig.pass(8 * DAY).await;
    assert_eq!((rig.blob("GET box/cold").ok().await.text(), rig.rows().await), ("x", before));

    for (wait, outcome) in [(DAY, "201"), (3 * DAY, "404 ContainerNotFound")] {
        assert_eq!(rig.blob("GET box/cold").ok().await.text(), "x");
        rig.blob("DELETE box?restype=container").ok().await;
        let version = rig.blob("GET ?comp=list&include=deleted").ok().await.all("Version").remove(0);
        rig.pass(wait).await;
        let restore = rig.blob("PUT box?restype=container&comp=undelete").header("x-ms-deleted-container-name", "box");
        assert_eq!(restore.header("x-ms-deleted-container-version", version).outcome().await, outcome);
    }
    assert_eq!(rig.rows().await, before - 2);
}

#[tokio::test]
async fn the_tag_index_follows_the_blobs() {
    let rig = Rig::new().await;
    for (name, tags) in [("a", "n=1&k=x"), ("b", "n=2&k=x"), ("c", "n=3&k=y"), ("d", "n=4&k=x"), ("b", "n=9&k=x")] {
        put(&rig, name, "").header("x-ms-tags", tags).ok().await;
    }
    rig.blob("DELETE box/d").ok().await;
    for (expression, expected) in
        [("k='x'", "a b"), ("n > '1' AND n < '9'", "c"), ("@container='box' and \"n\">='2' and k='x'", "b")]
    {
        let found = rig.blob(&format!("GET ?comp=blobs&where={}", Percent(expression).to_text())).ok().await;
        assert_eq!(found.all("Name").join(" "), expected, "{expression}");
    }
    assert_eq!(rig.blob("GET ?comp=blobs&where=k='x'+or+k='y'").outcome().await, "400 InvalidQueryParameterValue");
}

#[tokio::test]
async fn another_server_is_a_copy_source_only_when_allowed() {
    let other = Rig::new().await;
    put(&other, "a", "far").ok().await;
    let source = other.blob("GET box/a").sas("sr=b&sp=r&se=2999-01-01", &key(1)).url;
    for (copy_hosts, outcome) in
        [(vec![], "403 CannotVerifyCopySource"), (vec![other.address(Service::Blob).to_string()], "202")]
    {
        let rig = Rig::with(Setup { options: Options { copy_hosts, ..Options::default() }, ..Setup::default() }).await;
        assert_eq!(rig.blob("PUT box/b").header("x-ms-copy-source", &source).outcome().await, outcome);
        let copy = rig.blob("GET box/b").send().await;
        assert_eq!(copy.body == b"far" && copy.header("x-ms-copy-source").ends_with("sig=XXXXX"), outcome == "202");
    }
}

#[tokio::test]
async fn overwrite_keeps_the_tier_and_sets_headers() {
    let rig = Rig::new().await;
    let disposition = "attachment; filename*=UTF-8''%C3%A9.txt";
    put(&rig, "a", "x").header("x-ms-access-tier", "Cool").ok().await;
    put(&rig, "a", "y").header("x-ms-blob-content-disposition", disposition).ok().await;
    let blob = rig.blob("GET box/a").ok().await;
    assert_eq!([blob.header("x-ms-access-tier"), blob.header("content-disposition")], ["Cool", disposition]);
    rig.blob("PUT box/a?comp=tier").header("x-ms-access-tier", "Archive").ok().await;
    assert_eq!(put(&rig, "a", "z").outcome().await, "409 BlobArchived");
}

#[tokio::test]
async fn a_batch_is_understood_as_node_and_dotnet_spell_it() {
    let rig = Rig::new().await;
    put(&rig, "a", "").ok().await;
    let url = rig.blob("DELETE box/a").sas("sr=b&sp=d&se=2999-01-01", &key(1)).url;
    let part = format!("DELETE {} HTTP/1.1", &url[url.find("test/").unwrap()..]);
    let batch = rig.blob("POST ?restype=container&comp=batch").header("content-type", "multipart/mixed; boundary=b");
    batch.body(format!("--b\r\nContent-Type: application/http\r\n\r\n{part}\r\n\r\n--b--")).ok().await;
    assert_eq!(rig.blob("GET box/a").outcome().await, "404 BlobNotFound");
}

#[tokio::test]
async fn what_we_lack_is_refused_even_when_loose() {
    let rig = Rig::with(Setup { options: Options { loose: true, ..Options::default() }, ..Setup::default() }).await;
    for header in ["x-ms-encryption-key", "x-ms-encryption-scope", "x-ms-legal-hold", "x-ms-immutability-policy-mode"] {
        assert_eq!(put(&rig, "a", "x").header(header, "true").outcome().await, "400 UnsupportedHeader");
    }
    assert_eq!(
        rig.blob("PUT $logs/a").header("x-ms-blob-type", "BlockBlob").outcome().await,
        "403 AuthorizationFailure"
    );
    assert_eq!(put(&rig, "a", "x").header("x-ms-expiry-option", "NeverExpire").outcome().await, "201");
}
