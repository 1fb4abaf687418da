//! Which blob a URL addresses: normalized names, invalid names, and those that format 1 stored as they were sent.
//!
//! `format-1-names.zip` is a data directory that a server of format 1 wrote. Each blob in it holds its own name.

use std::fs::File;

use lazulite_server::{Account, Config};
use lazulite_store::{Clock, Store};
use lazulite_wire::Service;
use lazulite_wire::text::{Percent, Text};
use tempfile::TempDir;
use zip::ZipArchive;

use crate::support::{Call, Rig, Setup, account, key};

/// The current blobs of the fixture's `box` whose names are not canonical. It also has the blob `a`.
const STORED_NAMES: [&str; 8] =
    ["\u{1}\u{5}scan.txt", "..", "./state.json", "a.", "dir./file", "line\nbreak", "x/../a", "\u{E000}"];

/// Escapes every slash, so that the HTTP client resolves no dot segment.
fn build_call<'a>(rig: &'a Rig, method: &str, path: &str, query: &str) -> Call<'a> {
    rig.blob(&format!("{method} {}{query}", Percent(path).to_text()))
}

fn put_blob<'a>(rig: &'a Rig, path: &str, content: &str) -> Call<'a> {
    build_call(rig, "PUT", path, "").header("x-ms-blob-type", "BlockBlob").body(content)
}

async fn read_blob(rig: &Rig, path: &str) -> String {
    build_call(rig, "GET", path, "").ok().await.text().to_owned()
}

async fn list_names(rig: &Rig, container: &str) -> Vec<String> {
    rig.blob(&format!("GET {container}?restype=container&comp=list")).ok().await.all("Name")
}

async fn delete_in_batch(rig: &Rig, path: &str) -> String {
    let part = build_call(rig, "DELETE", path, "").head(0);
    let body = format!("--b\r\nContent-Type: application/http\r\nContent-ID: 0\r\n\r\n{part}\r\n--b--\r\n");
    let batch = rig.blob("POST ?comp=batch").header("content-type", "multipart/mixed; boundary=b").body(body);
    batch.ok().await.parts()[0].outcome()
}

/// Signs a SAS for the blob `signed_path`, and uses it to read `path`.
async fn read_with_sas(rig: &Rig, fields: &str, signed_path: &str, path: &str) -> String {
    let mut call = build_call(rig, "GET", signed_path, "").sas(&format!("{fields}&sp=r&se=2999-01-01"), &key(1));
    call.url = call.url.replacen(&Percent(signed_path).to_text(), &Percent(path).to_text(), 1);
    let answer = call.send().await;
    if answer.status == 200 { answer.text().to_owned() } else { answer.outcome() }
}

async fn open_fixture() -> (Rig, TempDir) {
    let directory = TempDir::new().unwrap();
    let archive = File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1-names.zip")).unwrap();
    ZipArchive::new(archive).unwrap().extract(&directory).unwrap();
    let store = Store::embedded(directory.path(), Clock::default()).unwrap();
    // The fixture has a previous version, from which the first start would infer versioning.
    let config = Config { accounts: vec![Account { versioning: Some(false), ..account() }], bearer: None };
    (Rig::with(Setup { config, store: Some(store), ..Setup::default() }).await, directory)
}

#[tokio::test]
async fn equivalent_names_address_one_blob() {
    let rig = Rig::new().await;
    for path in ["box/dir/a.", "box/./dir/a", "box/dir./a...", "box/x/../dir/a", "box\\dir\\.\\a"] {
        put_blob(&rig, path, path).ok().await;
        assert_eq!(list_names(&rig, "box").await, ["dir/a"]);
        assert_eq!(read_blob(&rig, "box/dir/a").await, path);
        assert_eq!(read_blob(&rig, path).await, path);

        let source = build_call(&rig, "GET", path, "").url;
        rig.blob("PUT box/copy.").header("x-ms-copy-source", source).ok().await;
        assert_eq!(read_blob(&rig, "box/copy").await, path);
        rig.blob("DELETE box/copy").ok().await;
        assert_eq!(delete_in_batch(&rig, path).await, "202");
    }
}

#[tokio::test]
async fn invalid_name_is_rejected_wherever_it_appears() {
    let rig = Rig::new().await;
    rig.blob("PUT $root?restype=container").ok().await;
    for path in ["box/\u{1}a", "box/a\n", "box/\u{81}", "box/\u{E000}", "box/.", "box/../box/a", "$root/a/b", "a/"] {
        assert_eq!(put_blob(&rig, path, "1").outcome().await, "400 InvalidUri", "{path:?}");
        assert_eq!(build_call(&rig, "GET", path, "").outcome().await, "400 InvalidUri", "{path:?}");
        assert_eq!(delete_in_batch(&rig, path).await, "400 InvalidUri", "{path:?}");
        let copy = rig.blob("PUT box/copy").header("x-ms-copy-source", build_call(&rig, "GET", path, "").url);
        assert_eq!(copy.outcome().await, "400 CannotVerifyCopySource", "{path:?}");
    }
    put_blob(&rig, "logo.svg.", "1").ok().await;
    assert_eq!(list_names(&rig, "$root").await, ["logo.svg"]);
    assert!(list_names(&rig, "box").await.is_empty());
}

#[tokio::test]
async fn normalization_never_widens_a_sas_or_public_access() {
    let rig = Rig::new().await;
    rig.blob("PUT public?restype=container").header("x-ms-blob-public-access", "container").ok().await;
    for path in ["box/secret", "box/mine/file"] {
        put_blob(&rig, path, path).ok().await;
    }
    let rejected = "403 AuthenticationFailed";
    for path in ["box/mine/../secret", "box/secret."] {
        assert_eq!(read_with_sas(&rig, "sr=b", path, path).await, rejected);
    }
    let directory_sas = "sr=d&sdd=1";
    assert_eq!(read_with_sas(&rig, directory_sas, "box/mine/file", "box/mine/../secret").await, rejected);
    assert_eq!(read_with_sas(&rig, directory_sas, "box/mine/file", "box/mine/./file").await, "box/mine/file");
    assert_eq!(read_with_sas(&rig, "sr=b", "box/mine/file", "box/mine/file.").await, "box/mine/file");

    for path in ["public/../box/secret", "public\\..\\box\\secret"] {
        assert_eq!(read_with_sas(&rig, "sr=c", "public/a", path).await, "400 InvalidUri");
        assert_eq!(build_call(&rig, "GET", path, "").key(None).outcome().await, "400 InvalidUri");
    }
}

#[tokio::test]
async fn format_1_name_stays_listed_readable_and_deletable() {
    let (rig, _directory) = open_fixture().await;
    let listed = ["%01%05scan.txt", "..", "./state.json", "a", "a.", "dir./file", "line\nbreak", "x/../a", "\u{E000}"];
    assert_eq!(list_names(&rig, "box").await, listed);
    let snapshots = rig.blob("GET box?restype=container&comp=list&include=snapshots").ok().await.all("Snapshot");
    let snapshot_query = format!("?snapshot={}", snapshots[0]);
    assert_eq!(build_call(&rig, "GET", "box/a.", &snapshot_query).ok().await.text(), "a.");
    build_call(&rig, "DELETE", "box/a.", &snapshot_query).ok().await;

    for (index, name) in STORED_NAMES.into_iter().enumerate() {
        let path = format!("box/{name}");
        assert_eq!(read_blob(&rig, &path).await, name);
        assert_eq!(read_with_sas(&rig, "sr=c", &path, &path).await, name);
        rig.blob("PUT box/copy").header("x-ms-copy-source", build_call(&rig, "GET", &path, "").url).ok().await;
        assert_eq!(read_blob(&rig, "box/copy").await, name);
        put_blob(&rig, &path, "overwritten").ok().await;
        assert_eq!(read_blob(&rig, &path).await, "overwritten");
        if index % 2 == 0 {
            build_call(&rig, "DELETE", &path, "").ok().await;
        } else {
            assert_eq!(delete_in_batch(&rig, &path).await, "202");
        }
    }
    assert_eq!(list_names(&rig, "box").await, ["a", "copy"]);
    for path in ["box/a.", "box/x/../a"] {
        assert_eq!(build_call(&rig, "DELETE", path, "").outcome().await, "404 BlobNotFound");
        assert_eq!(delete_in_batch(&rig, path).await, "404 BlobNotFound");
    }
    put_blob(&rig, "box/a.", "again").ok().await;
    assert_eq!(read_blob(&rig, "box/a").await, "a");
    assert_eq!(read_blob(&rig, "box/a..").await, "a", "a name that was never stored is normalized");

    assert_eq!(list_names(&rig, "$root").await, ["assets/logo.svg"]);
    assert_eq!(read_blob(&rig, "$root/assets/logo.svg").await, "assets/logo.svg");
    rig.blob("DELETE $root/assets/logo.svg").ok().await;
    assert_eq!(put_blob(&rig, "$root/assets/logo.svg", "1").outcome().await, "400 InvalidUri");
}

#[tokio::test]
async fn format_1_name_without_current_blob_keeps_its_history() {
    let (rig, _directory) = open_fixture().await;
    let versions = rig.blob("GET box?restype=container&comp=list&include=versions").ok().await.all("VersionId");
    assert_eq!(rig.blob(&format!("GET box/version.?versionid={}", versions[0])).ok().await.text(), "version.");
    rig.blob("PUT box/deleted.?comp=undelete").ok().await;
    assert_eq!(read_blob(&rig, "box/deleted.").await, "deleted.");
    rig.blob("PUT box/staged.?comp=blocklist").body("<BlockList><Latest>MQ==</Latest></BlockList>").ok().await;
    assert_eq!(read_blob(&rig, "box/staged.").await, "staged.");
}

#[tokio::test]
async fn format_1_name_is_hidden_from_other_credentials() {
    let (rig, _directory) = open_fixture().await;
    assert_eq!(read_with_sas(&rig, "sr=b", "box/a.", "box/a.").await, "a.");
    assert_eq!(read_with_sas(&rig, "sr=b", "box/a", "box/a.").await, "403 AuthenticationFailed");
    assert_eq!(read_with_sas(&rig, "sr=b", "box/a.", "box/a").await, "403 AuthenticationFailed");
    for path in ["box/line\nbreak", "box/not\nstored"] {
        assert_eq!(build_call(&rig, "GET", path, "").key(None).outcome().await, "401 NoAuthenticationInformation");
    }
    let mut details = Vec::new();
    for path in ["box/a.", "box/b."] {
        let mut call = build_call(&rig, "GET", path, "").key(None);
        call.url = rig.url(Service::Blob, &format!("{path}?sv=2022-11-02&sr=b&sig=wrong"));
        details.push(call.send().await.all("AuthenticationErrorDetail"));
    }
    assert_eq!(details[0], details[1]);
}
