//! One of everything that the server stores: how it is written, and what must be read back.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use lazulite_server::{Account, Config, Options};
use lazulite_store::{Clock, Error, KeyRange, Store, View};
use lazulite_wire::Timestamp;
use serde_json::{Value, json};

use crate::blob::{keep_deleted_blobs, put};
use crate::support::{Answer, DAY, Rig, Setup, account, list_row_kinds};

pub const TOKEN: &str = "the console's token";
const LEASE: &str = "11111111-1111-1111-1111-111111111111";
const POLICY: &str = "<SignedIdentifiers><SignedIdentifier><Id>readers</Id><AccessPolicy><Permission>r</Permission>\
                      </AccessPolicy></SignedIdentifier></SignedIdentifiers>";
const CORS: &str = "<StorageServiceProperties><Cors><CorsRule><AllowedOrigins>https://example.com</AllowedOrigins>\
                    <AllowedMethods>GET</AllowedMethods><AllowedHeaders/><ExposedHeaders/>\
                    <MaxAgeInSeconds>5</MaxAgeInSeconds></CorsRule></Cors></StorageServiceProperties>";
const LOG_DELETES: &str = "<StorageServiceProperties><Logging><Version>1.0</Version><Read>false</Read><Write>false</Write>\
                           <Delete>true</Delete><RetentionPolicy><Enabled>true</Enabled><Days>1</Days></RetentionPolicy>\
                           </Logging></StorageServiceProperties>";
const HOUR: Duration = Duration::from_secs(60 * 60);

/// Records expire, so they are written and read at one moment. A clock only goes forward, so it is far ahead.
pub fn clock() -> Clock {
    let (clock, moment) = (Clock::default(), Timestamp::parse_iso("2200-01-01T00:00:00Z").unwrap());
    clock.advance(moment.since(SystemTime::now().into()));
    clock
}

pub async fn node(store: &Store, clock: &Clock) -> Rig {
    node_with(store, clock, false).await
}

async fn node_with(store: &Store, clock: &Clock, versioning: bool) -> Rig {
    let rehydration_seconds = Some(DAY.as_secs() as u32);
    let versioning = Some(versioning);
    let accounts = vec![Account { versioning, container_retention_days: Some(7), rehydration_seconds, ..account() }];
    let options = Options { console_token: Some(TOKEN.into()), ..Options::default() };
    let config = Config { accounts, bearer: None };
    let mut rig = Rig::with(Setup { config, options, store: Some(store.clone()), ..Setup::default() }).await;
    rig.clock = clock.clone();
    rig
}

/// Too large for a row on any back end.
pub fn large() -> Vec<u8> {
    (0..300_000).map(|index| (index % 251) as u8).collect()
}

/// The first bytes of the keys in `store`, but for the commit number's.
pub async fn kinds(store: &Store) -> BTreeSet<u8> {
    let present = |view: &dyn View| {
        Ok::<_, Error>(
            list_row_kinds().filter(|&kind| view.scan(KeyRange::prefix(vec![kind])).next().is_some()).collect(),
        )
    };
    store.read(|_| {}, present).await.unwrap()
}

fn entity() -> Value {
    json!({
        "PartitionKey": "é", "RowKey": "😀", "Text": "text", "Small": 7, "Yes": true, "Real": 1.5,
        "Large": "9007199254740993", "Large@odata.type": "Edm.Int64",
        "Bytes": "AQID", "Bytes@odata.type": "Edm.Binary",
        "Time": "2020-02-29T12:00:00.1234567Z", "Time@odata.type": "Edm.DateTime",
        "Guid": LEASE, "Guid@odata.type": "Edm.Guid",
    })
}

pub async fn write_blobs(rig: &Rig) {
    let lease = |target: &str| {
        let acquire = rig.blob(&format!("PUT {target}comp=lease")).header("x-ms-lease-action", "acquire");
        acquire.header("x-ms-lease-duration", "-1").header("x-ms-proposed-lease-id", LEASE).ok()
    };
    rig.blob("PUT box?restype=container&comp=metadata").header("x-ms-meta-kind", "container").ok().await;
    rig.blob("PUT box?restype=container&comp=acl").header("x-ms-blob-public-access", "blob").body(POLICY).ok().await;
    lease("box?restype=container&").await;

    put(rig, "small", "overwritten").ok().await;
    let small = put(rig, "small", "small").header("x-ms-meta-kind", "blob").header("x-ms-tags", "colour=blue");
    small.header("x-ms-blob-content-type", "text/x-kept").header("x-ms-access-tier", "Cool").ok().await;
    lease("box/small?").await;
    put(rig, "empty", "").ok().await;
    put(rig, "large", large()).ok().await;
    rig.blob("PUT box/large?comp=snapshot").ok().await;
    rig.blob("PUT box/copy").header("x-ms-copy-source", rig.blob("GET box/small").url).ok().await;
    put(rig, "thawing", "thawing").header("x-ms-access-tier", "Archive").ok().await;
    rig.blob("PUT box/thawing?comp=tier").header("x-ms-access-tier", "Hot").ok().await;

    for (id, text) in [("MQ==", "one "), ("Mg==", "two ")] {
        rig.blob(&format!("PUT box/blocks?comp=block&blockid={id}")).body(text).ok().await;
    }
    let list = "<BlockList><Latest>MQ==</Latest><Latest>Mg==</Latest><Latest>MQ==</Latest></BlockList>";
    rig.blob("PUT box/blocks?comp=blocklist").body(list).ok().await;
    rig.blob("PUT box/staged?comp=block&blockid=MQ==").body("staged").ok().await;

    rig.blob("PUT box/append").header("x-ms-blob-type", "AppendBlob").ok().await;
    for text in ["first ", "second"] {
        rig.blob("PUT box/append?comp=appendblock").body(text).ok().await;
    }
    rig.blob("PUT box/append?comp=seal").ok().await;

    let pages = rig.blob("PUT box/pages").header("x-ms-blob-type", "PageBlob").header("x-ms-blob-sequence-number", "7");
    pages.header("x-ms-blob-content-length", "2048").ok().await;
    let page = |action, range| {
        rig.blob("PUT box/pages?comp=page").header("x-ms-page-write", action).header("x-ms-range", range)
    };
    page("update", "bytes=0-1535").body([1; 1536]).ok().await;
    let snapshot = rig.blob("PUT box/pages?comp=snapshot").ok().await;
    page("clear", "bytes=512-1023").ok().await;
    let source = rig.blob(&format!("GET box/pages?snapshot={}", snapshot.header("x-ms-snapshot"))).url;
    rig.blob("PUT box/incremental?comp=incrementalcopy").header("x-ms-copy-source", source).ok().await;

    let versioning = node_with(&rig.store, &rig.clock, true).await;
    for text in ["old", "new"] {
        put(&versioning, "versions", text).ok().await;
    }
    keep_deleted_blobs(rig).await;
    put(rig, "deleted", "deleted").ok().await;
    rig.blob("DELETE box/deleted").ok().await;
    for container in ["recalled", "purged"] {
        rig.blob(&format!("PUT {container}?restype=container")).ok().await;
        rig.blob(&format!("PUT {container}/a")).header("x-ms-blob-type", "BlockBlob").body("inside").ok().await;
        rig.blob(&format!("DELETE {container}?restype=container")).ok().await;
    }
}

pub async fn write_messages_and_entities(rig: &Rig) {
    rig.queue("PUT ?restype=service&comp=properties").body(CORS).ok().await;
    rig.queue("PUT box?comp=metadata").header("x-ms-meta-kind", "queue").ok().await;
    for (text, query) in [("taken", ""), ("lasting", "messagettl=-1"), ("delayed", "visibilitytimeout=7200")] {
        let message = format!("<QueueMessage><MessageText>{text}</MessageText></QueueMessage>");
        rig.queue(&format!("POST box/messages?{query}")).body(message).ok().await;
    }
    rig.queue("GET box/messages?visibilitytimeout=9000").ok().await;

    rig.table("PUT box?comp=acl").header("content-type", "application/xml").body(POLICY).ok().await;
    rig.table("POST box").body(entity().to_string()).ok().await;
    rig.table("POST Tables").body(r#"{"TableName": "Unswept"}"#).ok().await;
    rig.table("POST Unswept").body(entity().to_string()).ok().await;
    rig.table("PUT ?restype=service&comp=properties").body(LOG_DELETES).ok().await;
    rig.table("DELETE Tables('Unswept')").ok().await;
    rig.server.flush_analytics().await;
}

/// It uses the records up: the store is empty afterwards.
pub async fn read_back(rig: &Rig) {
    // However long the writing took, it is over.
    rig.clock.advance(HOUR);
    read_blobs(rig).await;
    read_blob_history(rig).await;
    read_messages_and_entities(rig).await;

    rig.blob("DELETE box?restype=container").header("x-ms-lease-id", LEASE).ok().await;
    rig.blob("DELETE recalled?restype=container").ok().await;
    rig.queue("DELETE box").ok().await;
    rig.table("DELETE Tables('box')").ok().await;
    rig.pass(8 * DAY).await;
    rig.pass(DAY).await;
    let left = kinds(&rig.store).await;
    assert_eq!(left.len(), 3, "only `$logs`, service properties and account settings should remain: {left:x?}");
}

#[track_caller]
fn has_headers(answer: &Answer, expected: &[(&str, &str)]) {
    assert_eq!(expected.iter().map(|&(name, _)| (name, answer.header(name))).collect::<Vec<_>>(), expected);
}

async fn read_blobs(rig: &Rig) {
    let get = async |target: &str| rig.blob(&format!("GET {target}")).ok().await;
    let names = get("box?restype=container&comp=list").await.all("Name").join(" ");
    assert_eq!(names, "append blocks copy empty incremental large pages small thawing versions");
    let container =
        [("x-ms-meta-kind", "container"), ("x-ms-lease-state", "leased"), ("x-ms-blob-public-access", "blob")];
    has_headers(&get("box?restype=container").await, &container);
    assert_eq!(get("box?restype=container&comp=acl").await.all("Id"), ["readers"]);
    assert!(get("?restype=service&comp=properties").await.all("Days").contains(&"1".into()));

    for (name, text, headers) in [
        (
            "small",
            "small",
            &[("x-ms-meta-kind", "blob"), ("content-type", "text/x-kept"), ("x-ms-access-tier", "Cool")][..],
        ),
        ("empty", "", &[]),
        ("copy", "small", &[("x-ms-copy-status", "success"), ("x-ms-copy-progress", "5/5")]),
        ("blocks", "one two one ", &[]),
        ("append", "first second", &[("x-ms-blob-sealed", "true"), ("x-ms-blob-committed-block-count", "2")]),
    ] {
        let blob = get(&format!("box/{name}")).await;
        assert_eq!(blob.text(), text);
        has_headers(&blob, headers);
    }
    assert!(get("box/large").await.body == large());
    assert_eq!(put(rig, "small", "").outcome().await, "412 LeaseIdMissing");
    rig.blob("HEAD box/small").header("x-ms-lease-id", LEASE).ok().await;
    assert_eq!(get("box/small?comp=tags").await.all("Value"), ["blue"]);
    assert_eq!(get("?comp=blobs&where=colour='blue'").await.all("Name"), ["small"]);
    has_headers(&rig.blob("HEAD box/thawing").ok().await, &[("x-ms-archive-status", "rehydrate-pending-to-hot")]);
    assert_eq!(get("box/blocks?comp=blocklist").await.all("Name"), ["MQ==", "Mg==", "MQ=="]);
    rig.blob("PUT box/staged?comp=blocklist").body("<BlockList><Latest>MQ==</Latest></BlockList>").ok().await;
    assert_eq!(get("box/staged").await.text(), "staged");

    let pages = get("box/pages").await;
    assert!(pages.body == [[1; 512], [0; 512]].concat().repeat(2));
    has_headers(&pages, &[("x-ms-blob-sequence-number", "7")]);
    assert_eq!(get("box/pages?comp=pagelist").await.all("Start"), ["0", "1024"]);
}

async fn read_blob_history(rig: &Rig) {
    let get = async |target: &str| rig.blob(&format!("GET {target}")).ok().await;
    let list = async |prefix: &str, include: &str| {
        get(&format!("box?restype=container&comp=list&prefix={prefix}&include={include}")).await
    };
    let pages = [&[1; 1536][..], &[0; 512]].concat();
    for (name, content) in [("large", large()), ("pages", pages.clone()), ("incremental", pages)] {
        let snapshot = list(name, "snapshots").await.all("Snapshot").remove(0);
        assert!(get(&format!("box/{name}?snapshot={snapshot}")).await.body == content, "{name}");
    }
    let versions = list("versions", "versions").await.all("VersionId");
    assert_eq!(versions.len(), 2);
    for (version, text) in versions.iter().zip(["old", "new"]) {
        assert_eq!(get(&format!("box/versions?versionid={version}")).await.text(), text);
    }
    rig.blob("PUT box/deleted?comp=undelete").ok().await;
    assert_eq!(get("box/deleted").await.text(), "deleted");

    let version = get("?comp=list&include=deleted&prefix=recalled").await.all("Version").remove(0);
    let recall =
        rig.blob("PUT recalled?restype=container&comp=undelete").header("x-ms-deleted-container-name", "recalled");
    recall.header("x-ms-deleted-container-version", version).ok().await;
    assert_eq!(get("recalled/a").await.text(), "inside");
}

async fn read_messages_and_entities(rig: &Rig) {
    let properties = rig.queue("GET ?restype=service&comp=properties").ok().await;
    assert_eq!(properties.all("AllowedOrigins"), ["https://example.com"]);
    let queue = rig.queue("GET box?comp=metadata").ok().await;
    has_headers(&queue, &[("x-ms-meta-kind", "queue"), ("x-ms-approximate-messages-count", "3")]);
    let peek = || rig.queue("GET box/messages?peekonly=true&numofmessages=32").ok();
    assert_eq!(peek().await.all("MessageText"), ["lasting"]);
    rig.clock.advance(3 * HOUR);
    let messages = peek().await;
    assert_eq!(messages.all("MessageText"), ["lasting", "delayed", "taken"]);
    assert_eq!(messages.all("DequeueCount"), ["0", "0", "1"]);

    assert_eq!(rig.table("GET box?comp=acl").ok().await.all("Id"), ["readers"]);
    assert_eq!(rig.table("GET Unswept()").outcome().await, "404 TableNotFound");
    let page = rig.table("GET box()").header("accept", "application/json;odata=minimalmetadata").ok().await;
    let page: Value = serde_json::from_slice(&page.body).unwrap();
    for (name, value) in entity().as_object().unwrap() {
        assert_eq!(&page["value"][0][name], value, "{name}");
    }
}
