//! Azure's answers to unusual requests, from its documentation and its users' reports.

use lazulite_server::{Account, Config, Options};
use lazulite_wire::Service;
use lazulite_wire::text::{Base64, Percent, Text};
use md5::{Digest, Md5};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::blob::put;
use crate::support::{Rig, Setup, account, key};

const CONTENT: &str = "0123456789";
const WRONG_MD5: &str = "AAAAAAAAAAAAAAAAAAAAAA==";
const WRONG_CRC64: &str = "AAAAAAAAAAA=";
const STRUCTURED_FORMAT: &str = "XSM/1.0; properties=crc64";

fn compute_md5(content: &str) -> String {
    Base64(Md5::digest(content)).to_text()
}

fn compute_crc64(content: &str) -> String {
    Base64(crc_fast::crc64_nvme(content.as_bytes()).to_le_bytes()).to_text()
}

/// Writes `bytes` to a new connection, leaves it open, and returns the status of the response.
async fn send_raw(rig: &Rig, service: Service, bytes: &[u8]) -> u16 {
    let mut socket = BufReader::new(TcpStream::connect(rig.address(service)).await.unwrap());
    socket.write_all(bytes).await.unwrap();
    let mut status_line = String::new();
    socket.read_line(&mut status_line).await.unwrap();
    status_line.split(' ').nth(1).unwrap().parse().unwrap()
}

async fn start_with_public_blob() -> Rig {
    let rig = Rig::new().await;
    rig.blob("PUT box?restype=container&comp=acl").header("x-ms-blob-public-access", "blob").ok().await;
    put(&rig, "a", CONTENT).header("x-ms-blob-content-disposition", "attachment").ok().await;
    rig
}

#[tokio::test]
async fn etag_before_2011_08_18_is_unquoted() {
    let rig = start_with_public_blob().await;
    for (version, prefix) in [("2009-09-19", "0x"), ("2011-08-18", "\"0x")] {
        let call = |line| rig.blob(line).header("x-ms-version", version);
        for line in ["HEAD box/a", "PUT box/a?comp=metadata", "GET box?restype=container"] {
            assert!(call(line).ok().await.header("etag").starts_with(prefix), "{line} in {version}");
        }
        assert!(call("GET ?comp=list").ok().await.all("Etag")[0].starts_with(prefix));
        let etag = call("HEAD box/a").ok().await.header("etag").to_owned();
        let not_modified = call("GET box/a").header("if-none-match", &etag).send().await;
        assert_eq!((not_modified.status, not_modified.header("etag")), (304, &*etag));
    }
}

#[tokio::test]
async fn get_blob_in_older_version_lacks_newer_features() {
    let rig = start_with_public_blob().await;
    let get = |version| rig.blob("GET box/a").header("x-ms-version", version);
    for (header, earlier_version, first_version) in [
        ("accept-ranges", "2009-09-19", "2011-08-18"),
        ("x-ms-lease-state", "2011-08-18", "2012-02-12"),
        ("content-disposition", "2012-02-12", "2013-08-15"),
        ("x-ms-creation-time", "2017-07-29", "2017-11-09"),
    ] {
        assert_eq!(get(earlier_version).ok().await.header(header), "");
        assert_ne!(get(first_version).ok().await.header(header), "");
    }
    assert_eq!(get("2009-09-19").header("range", "bytes=8-").ok().await.text(), CONTENT);
    assert_eq!(get("2009-09-19").header("range", "bytes=8-9").ok().await.text(), "89");
    assert_eq!(get("2011-08-18").header("range", "bytes=8-").ok().await.text(), "89");
}

#[tokio::test]
async fn put_blob_before_2012_02_12_generates_no_md5() {
    let rig = Rig::new().await;
    for (version, expected) in [("2011-08-18", String::new()), ("2012-02-12", compute_md5(CONTENT))] {
        put(&rig, "a", CONTENT).header("x-ms-version", version).ok().await;
        assert_eq!(rig.blob("HEAD box/a").ok().await.header("content-md5"), expected);
    }
}

#[tokio::test]
async fn request_without_version_uses_default_service_version() {
    let rig = start_with_public_blob().await;
    let get = || rig.blob("GET box/a").key(None).without_header("x-ms-version");
    assert!(get().ok().await.header("etag").starts_with('"'));

    let setting = "<DefaultServiceVersion>2009-09-19</DefaultServiceVersion>";
    let properties = format!("<StorageServiceProperties>{setting}</StorageServiceProperties>");
    rig.blob("PUT ?restype=service&comp=properties").body(properties).ok().await;
    let answer = get().ok().await;
    assert_eq!(answer.header("x-ms-version"), "2009-09-19");
    assert!(answer.header("etag").starts_with("0x"));
    assert_eq!(get().header("x-ms-version", "2020-12-06").ok().await.header("x-ms-version"), "2020-12-06");

    rig.blob("PUT box?restype=container&comp=acl").ok().await;
    assert_eq!(get().outcome().await, "404 ResourceNotFound");
}

#[tokio::test]
async fn put_message_in_older_version_has_that_versions_limit_and_response() {
    let rig = Rig::new().await;
    let send = |version, length| {
        let body = format!("<QueueMessage><MessageText>{}</MessageText></QueueMessage>", "m".repeat(length));
        rig.queue("POST box/messages").header("x-ms-version", version).body(body)
    };
    assert_eq!(send("2009-09-19", 8193).outcome().await, "413 RequestBodyTooLarge");
    assert_eq!(send("2011-08-18", 8193).ok().await.text(), "");
    assert_eq!(send("2016-05-31", 1).ok().await.all("PopReceipt").len(), 1);
}

#[tokio::test]
async fn write_without_content_length_is_411() {
    let rig = Rig::new().await;
    put(&rig, "a", CONTENT).ok().await;
    for (service, line) in [
        (Service::Blob, "PUT box/a"),
        (Service::Blob, "PUT box/a?comp=block&blockid=MQ=="),
        (Service::Blob, "PUT box/a?comp=blocklist"),
        (Service::Blob, "PUT box/a?comp=appendblock"),
        (Service::Blob, "PUT box/a?comp=page"),
        (Service::Blob, "PUT box/a?comp=tags"),
        (Service::Blob, "POST ?comp=batch"),
        (Service::Queue, "POST box/messages"),
        (Service::Table, "POST box"),
    ] {
        let head = rig.call(service, line).header("x-ms-blob-type", "BlockBlob").head(0);
        let head = head.replace("content-length: 0\r\n", "");
        assert_eq!(send_raw(&rig, service, head.as_bytes()).await, 411, "{line}");
    }
    assert_eq!(rig.blob("GET box/a").ok().await.text(), CONTENT);
    assert_eq!(rig.blob("PUT box/a?comp=block&blockid=MQ==").outcome().await, "400 InvalidHeaderValue");
}

#[tokio::test]
async fn header_that_is_not_ascii_or_is_repeated_is_rejected() {
    let rig = Rig::new().await;
    for (header, outcome) in [
        ("x-ms-blob-content-disposition", "400 InvalidHeaderValue"),
        ("content-language", "400 InvalidHeaderValue"),
        ("x-ms-meta-name", "400 InvalidMetadata"),
    ] {
        assert_eq!(put(&rig, "a", "").header(header, "ñ").outcome().await, outcome);
    }
    let head = put(&rig, "a", "").header("x-ms-tags", "a=1,b").head(0);
    let head = head.replace("a=1,b", "a=1\r\nx-ms-tags: b");
    assert_eq!(send_raw(&rig, Service::Blob, head.as_bytes()).await, 400);
}

#[tokio::test]
async fn get_blob_with_stale_if_range_returns_whole_blob() {
    let rig = Rig::new().await;
    let written = put(&rig, "a", CONTENT).ok().await;
    let resume = |validator| rig.blob("GET box/a").header("range", "bytes=8-").header("if-range", validator);
    for validator in [written.header("etag"), written.header("last-modified")] {
        let answer = resume(validator).send().await;
        assert_eq!((answer.status, answer.text()), (206, "89"));
    }
    put(&rig, "a", "new").ok().await;
    for validator in [written.header("etag"), "Sun, 06 Nov 1994 08:49:37 GMT"] {
        let answer = resume(validator).send().await;
        assert_eq!((answer.status, answer.text(), answer.header("content-range")), (200, "new", ""));
    }
}

#[tokio::test]
async fn set_blob_properties_without_content_type_clears_it() {
    let rig = Rig::new().await;
    put(&rig, "a", CONTENT).ok().await;
    assert_eq!(rig.blob("HEAD box/a").ok().await.header("content-type"), "application/octet-stream");
    rig.blob("PUT box/a?comp=properties").ok().await;
    for line in ["HEAD box/a", "GET box/a"] {
        assert!(!rig.blob(line).ok().await.headers.contains_key("content-type"));
    }
    assert_eq!(rig.blob("GET box?restype=container&comp=list").ok().await.all("Content-Type"), [""]);
}

#[tokio::test]
async fn put_blob_checks_blob_md5_in_place_of_content_md5() {
    let rig = Rig::new().await;
    let md5 = compute_md5(CONTENT);
    for (blob_md5, content_md5, outcome) in [
        (&*md5, WRONG_MD5, "201"),
        (WRONG_MD5, &*md5, "400 Md5Mismatch"),
        ("AAAAAA==", &*md5, "400 InvalidMd5"),
        (&*md5, "AAAAAA==", "400 InvalidMd5"),
    ] {
        let call = put(&rig, "a", CONTENT).header("x-ms-blob-content-md5", blob_md5).header("content-md5", content_md5);
        assert_eq!(call.outcome().await, outcome, "{blob_md5} and {content_md5}");
    }
}

#[tokio::test]
async fn short_blob_md5_is_rejected_by_put_block_list_and_stored_by_set_properties() {
    let rig = Rig::new().await;
    put(&rig, "a", CONTENT).ok().await;
    let commit = rig.blob("PUT box/a?comp=blocklist").header("x-ms-blob-content-md5", "AQIDBA==").body("<BlockList/>");
    assert_eq!(commit.outcome().await, "400 InvalidMd5");
    assert_eq!(
        rig.blob("PUT box/a?comp=properties").header("x-ms-blob-content-md5", "AQIDBA==").outcome().await,
        "200"
    );
}

#[tokio::test]
async fn write_with_md5_and_crc64_is_rejected() {
    let rig = Rig::new().await;
    let source = rig.blob("GET box/a").sas("sr=b&sp=r&se=2999-01-01", &key(1)).url;
    put(&rig, "a", CONTENT).ok().await;
    for line in ["PUT box/b", "PUT box/b?comp=block&blockid=MQ==", "PUT box/b?comp=blocklist"] {
        let call = rig.blob(line).header("x-ms-blob-type", "BlockBlob").body(CONTENT);
        let call =
            call.header("content-md5", compute_md5(CONTENT)).header("x-ms-content-crc64", compute_crc64(CONTENT));
        assert_eq!(call.outcome().await, "400 BothCrc64AndMd5HeaderPresent", "{line}");
    }
    let from_url = rig.blob("PUT box/b?comp=block&blockid=MQ==").header("x-ms-copy-source", source);
    let from_url =
        from_url.header("x-ms-source-content-md5", WRONG_MD5).header("x-ms-source-content-crc64", WRONG_CRC64);
    assert_eq!(from_url.outcome().await, "400 BothCrc64AndMd5HeaderPresent");
}

#[tokio::test]
async fn put_blob_from_url_with_wrong_checksum_is_rejected() {
    let rig = start_with_public_blob().await;
    let copy = || put(&rig, "b", "").header("x-ms-copy-source", rig.url(Service::Blob, "box/a"));
    assert_eq!(copy().header("content-md5", WRONG_MD5).outcome().await, "400 Md5Mismatch");
    assert_eq!(copy().header("x-ms-content-crc64", WRONG_CRC64).outcome().await, "400 Crc64Mismatch");
    assert_eq!(rig.blob("GET box/b").outcome().await, "404 BlobNotFound");
    assert_eq!(copy().header("content-md5", compute_md5(CONTENT)).outcome().await, "201");
    assert_eq!(copy().header("x-ms-content-crc64", compute_crc64(CONTENT)).outcome().await, "201");
}

/// The head of a structured message and of its first segment.
fn build_structured_head(message_length: u64, segment_size: u64) -> Vec<u8> {
    [&[1][..], &message_length.to_le_bytes(), &[1, 0, 1, 0, 1, 0], &segment_size.to_le_bytes()].concat()
}

/// No content is ever sent, so a server that waited to store it would answer only with a timeout.
#[tokio::test]
async fn structured_body_longer_than_declared_is_rejected_before_its_content() {
    const FRAMING_BYTES: u64 = 39;
    let rig = Rig::new().await;
    for line in ["PUT box/a", "PUT box/a?comp=block&blockid=MQ==", "PUT box/a?comp=appendblock", "PUT box/a?comp=page"]
    {
        let call = rig.blob(line).header("x-ms-blob-type", "BlockBlob").header("x-ms-page-write", "update");
        let call = call.header("x-ms-range", "bytes=0-511").header("x-ms-structured-body", STRUCTURED_FORMAT);
        let call = call.header("x-ms-structured-content-length", "512");
        for (message_length, segment_size, status) in [
            ((1 << 20) + FRAMING_BYTES, 1 << 20, 400),
            (512 + FRAMING_BYTES, 513, 400),
            ((6 << 30) + FRAMING_BYTES, 6 << 30, 413),
        ] {
            let head = call.head(message_length as usize).into_bytes();
            let bytes = [head, build_structured_head(message_length, segment_size)].concat();
            assert_eq!(send_raw(&rig, Service::Blob, &bytes).await, status, "{line}: {message_length} bytes");
        }
    }
}

#[tokio::test]
async fn snapshot_with_versionid_is_mutually_exclusive() {
    let rig = Rig::new().await;
    for method in ["GET", "HEAD", "DELETE"] {
        let call = rig.blob(&format!("{method} box/a?snapshot=2020-01-01&versionid=2020-01-01"));
        assert_eq!(call.outcome().await, "400 MutuallyExclusiveQueryParameters");
    }
}

#[tokio::test]
async fn name_with_previous_versions_keeps_its_blob_type() {
    let accounts = vec![Account { versioning: Some(true), ..account() }];
    let rig = Rig::with(Setup { config: Config { accounts, bearer: None }, ..Setup::default() }).await;
    let create = |blob_type| rig.blob("PUT box/a").header("x-ms-blob-type", blob_type);
    let create_page_blob = || create("PageBlob").header("x-ms-blob-content-length", "512");
    let versions = [create_page_blob().ok().await, create_page_blob().ok().await];
    rig.blob("DELETE box/a").ok().await;
    put(&rig, "source", CONTENT).ok().await;
    for call in [
        create("AppendBlob"),
        create("BlockBlob"),
        rig.blob("PUT box/a?comp=blocklist").body("<BlockList/>"),
        rig.blob("PUT box/a").header("x-ms-copy-source", rig.url(Service::Blob, "box/source")),
    ] {
        assert_eq!(call.outcome().await, "409 InvalidBlobType");
    }
    let recreated = create_page_blob().ok().await;
    rig.blob("DELETE box/a").ok().await;
    for version in versions.iter().chain([&recreated]) {
        rig.blob(&format!("DELETE box/a?versionid={}", version.header("x-ms-version-id"))).ok().await;
    }
    assert_eq!(create("AppendBlob").outcome().await, "201");
}

#[tokio::test]
async fn find_blobs_by_tags_beyond_tag_limits_is_rejected() {
    let rig = Rig::new().await;
    let join_tags = |count| (0..count).map(|index| format!("k{index}='v'")).collect::<Vec<_>>().join(" AND ");
    let rejected = "400 InvalidQueryParameterValue";
    for (expression, outcome) in [
        (format!("{}='{}'", "k".repeat(128), "v".repeat(256)), "200"),
        (format!("{} AND k0<'w' AND @container='box'", join_tags(10)), "200"),
        (format!("{}='v'", "k".repeat(129)), rejected),
        (format!("k='{}'", "v".repeat(257)), rejected),
        (join_tags(11), rejected),
        ("k>='ab' AND k<'ab~'".to_owned(), "200"),
        ("k>='a'\nAND time>'12:00'".to_owned(), "200"),
    ] {
        let call = rig.blob(&format!("GET ?comp=blobs&where={}", Percent(&expression).to_text()));
        assert_eq!(call.outcome().await, outcome, "{expression}");
    }
}

/// No host is on the allow list, so none of these copies can open a connection.
#[tokio::test]
async fn copy_source_on_own_cloud_host_is_local_and_authorized() {
    for path_style_only in [false, true] {
        let rig = Rig::with(Setup { options: Options { path_style_only, ..Options::default() }, ..Setup::default() });
        let rig = rig.await;
        put(&rig, "a", CONTENT).ok().await;
        let copy = |source: &str| rig.blob("PUT box/b").header("x-ms-copy-source", source);
        let source = "https://test.blob.core.windows.net/box/a";
        assert_eq!(copy(source).outcome().await, "202");
        assert_eq!(rig.blob("GET box/b").ok().await.text(), CONTENT);

        let copy_from_url = |source: &str| copy(source).header("x-ms-requires-sync", "true").outcome();
        assert_eq!(copy_from_url(source).await, "401 CannotVerifyCopySource");
        let signed_url = rig.blob("GET box/a").sas("sr=b&sp=r&spr=https&se=2999-01-01", &key(1)).url;
        assert_eq!(copy_from_url(&format!("{source}?{}", signed_url.split_once('?').unwrap().1)).await, "202");

        for other in ["https://other.blob.core.windows.net/box/a", "https://test.blob.core.windows.net.invalid/box/a"] {
            assert_eq!(copy(other).outcome().await, "403 CannotVerifyCopySource");
        }
    }
}

async fn start_with_entity() -> Rig {
    let rig = Rig::new().await;
    rig.table("POST box").body(r#"{"PartitionKey":"p","RowKey":"r","Seen":true}"#).ok().await;
    rig
}

#[tokio::test]
async fn entity_write_with_unknown_weak_etag_fails_the_precondition() {
    let rig = start_with_entity().await;
    for method in ["PUT", "MERGE", "DELETE"] {
        let write = |row_key, etag| {
            let call = rig.table(&format!("{method} box(PartitionKey='p',RowKey='{row_key}')"));
            call.header("if-match", etag).body("{}").outcome()
        };
        assert_eq!(write("r", "W/\"stale\"").await, "412 UpdateConditionNotSatisfied");
        assert_eq!(write("r", "W/\"datetime'never'\"").await, "412 UpdateConditionNotSatisfied");
        assert_eq!(write("missing", "W/\"stale\"").await, "404 ResourceNotFound");
        assert_eq!(write("r", "stale").await, "400 InvalidInput");
    }
}

#[tokio::test]
async fn filter_with_capitalized_boolean_matches() {
    let rig = start_with_entity().await;
    for (literal, row_count) in [("True", "1"), ("False", "0")] {
        let answer = rig.table(&format!("GET box()?$filter=Seen%20eq%20{literal}")).ok().await;
        assert_eq!(answer.header("x-lazulite-rows-returned"), row_count);
    }
}

#[tokio::test]
async fn query_with_top_0_returns_no_rows_and_no_continuation() {
    let rig = start_with_entity().await;
    for line in ["GET box()?$top=0", "GET Tables?$top=0"] {
        let answer = rig.table(line).ok().await;
        let page: serde_json::Value = serde_json::from_slice(&answer.body).unwrap();
        assert_eq!(page["value"], serde_json::json!([]));
        assert!(answer.headers.keys().all(|name| !name.as_str().starts_with("x-ms-continuation")), "{line}");
    }
    assert_eq!(rig.table("GET missing()?$top=0").outcome().await, "404 TableNotFound");
    assert_eq!(rig.table("GET box()?$top=-1").outcome().await, "400 InvalidInput");
}
