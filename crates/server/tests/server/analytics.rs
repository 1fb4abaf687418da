//! Logs, metrics tables, Prometheus and query plans.

use lazulite_server::{Account, Config, Options};
use lazulite_store::{Clock, Error, KeyRange, Partition, Store, Txn, View};
use lazulite_wire::Service;
use lazulite_wire::text::{Percent, Text};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::blob::{keep_deleted_blobs, put};
use crate::support::{DAY, Rig, Setup, account, key};
use crate::table::transact_call;

const TOKEN: &str = "the console's token";

async fn node(beside: Option<&Rig>) -> Rig {
    let options = Options { analytics: true, console_token: Some(TOKEN.into()), ..Options::default() };
    Rig::with(Setup { options, store: beside.map(|rig| rig.store.clone()), ..Setup::default() }).await
}

async fn log_names(rig: &Rig, service: &str) -> Vec<String> {
    rig.blob(&format!("GET $logs?restype=container&comp=list&prefix={service}/")).ok().await.all("Name")
}

async fn log_lines(rig: &Rig, service: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for name in log_names(rig, service).await {
        lines.extend(rig.blob(&format!("GET $logs/{name}")).ok().await.text().lines().map(str::to_owned));
    }
    lines
}

/// A column summed over all times, since a test may cross from one minute into the next.
async fn total(rig: &Rig, table: &str, row_key: &str, column: &str) -> u64 {
    let page = rig.table(&format!("GET {table}()?$filter=RowKey%20eq%20'{row_key}'")).ok().await;
    let page: Value = serde_json::from_slice(&page.body).unwrap();
    page["value"].as_array().unwrap().iter().map(|row| row[column].as_str().unwrap().parse::<u64>().unwrap()).sum()
}

#[tokio::test]
async fn a_read_of_the_logs_shows_every_request_answered() {
    let rig = node(None).await;
    put(&rig, "a", vec![7; 300_000]).header("user-agent", "a\";b").ok().await;
    rig.blob("GET box/a").sas("sr=b&sp=r&se=2999-01-01", &key(1)).ok().await;
    rig.blob("GET box/b").send().await;
    rig.blob("GET box/a").key(Some(key(9))).send().await;

    let lines = log_lines(&rig, "blob").await;
    let expected = [
        ";PutBlob;Success;201;",
        ";GetBlob;SASSuccess;200;",
        ";GetBlob;BlobNotFound;404;",
        ";GetBlob;AuthorizationError;403;",
    ];
    assert!(lines.len() == 4 && lines.iter().zip(expected).all(|(line, part)| line.contains(part)), "{lines:#?}");
    assert!(
        lines[0].contains("\"a&quot;;b\"")
            && lines[1].contains("sig=XXXXX\";\"/test/box/a\"")
            && lines[1].contains(";300000;")
    );
    let first = rig.blob(&format!("HEAD $logs/{}", log_names(&rig, "blob").await[0])).ok().await;
    assert_eq!(first.header("x-ms-meta-logtype"), "read,write");
}

#[tokio::test]
async fn nodes_merge_their_counts_and_never_share_a_log() {
    let one = node(None).await;
    let other = node(Some(&one)).await;
    for rig in [&one, &other, &one, &other, &one] {
        rig.queue("GET box/messages").ok().await;
        rig.queue("GET missing/messages").send().await;
        rig.server.flush_analytics().await;
    }
    assert_eq!((log_names(&one, "queue").await.len(), log_lines(&one, "queue").await.len()), (5, 10));
    assert!(log_names(&one, "queue").await[0].ends_with("00/000000.log"));
    for table in ["$MetricsHourPrimaryTransactionsQueue", "$MetricsMinutePrimaryTransactionsQueue"] {
        assert_eq!(total(&one, table, "user;All", "TotalRequests").await, 10);
        assert_eq!(total(&other, table, "user;GetMessages", "ClientOtherError").await, 5);
    }
    assert!(!one.table("GET Tables").ok().await.text().contains("Metrics"));
    assert_eq!(
        one.table("DELETE Tables('$MetricsHourPrimaryTransactionsQueue')").outcome().await,
        "403 AuthorizationFailure"
    );
}

#[tokio::test]
async fn a_log_that_cannot_be_written_waits_and_is_counted_once() {
    let options = Options { analytics: true, ..Options::default() };
    let rig = Rig::with(Setup { options, content_bytes: Some(300_100), ..Setup::default() }).await;
    put(&rig, "filler", vec![7; 300_000]).ok().await;
    rig.queue("GET box/messages").ok().await;
    assert_ne!(rig.blob("GET $logs?restype=container&comp=list").outcome().await, "200");

    rig.blob("DELETE box/filler").ok().await;
    assert_eq!(log_lines(&rig, "queue").await.len(), 1);
    assert_eq!(total(&rig, "$MetricsHourPrimaryTransactionsQueue", "user;All", "TotalRequests").await, 1);
}

#[tokio::test]
async fn requests_count_under_the_settings_of_their_time() {
    let (rig, table) = (node(None).await, "$MetricsHourPrimaryTransactionsQueue");
    assert_eq!(total(&rig, table, "user;All", "TotalRequests").await, 0);
    rig.queue("GET box/messages").ok().await;
    let off =
        "<StorageServiceProperties><HourMetrics><Enabled>false</Enabled></HourMetrics></StorageServiceProperties>";
    rig.queue("PUT ?restype=service&comp=properties").body(off).ok().await;
    rig.queue("GET box/messages").ok().await;
    assert_eq!(total(&rig, table, "user;GetMessages", "TotalRequests").await, 1);
}

#[tokio::test]
async fn a_listing_of_the_logs_ends_however_small_its_pages() {
    let rig = node(None).await;
    for _ in 0..3 {
        put(&rig, "a", "text").ok().await;
        rig.server.flush_analytics().await;
    }
    let mut marker = String::new();
    for _ in 0..3 {
        let page = rig.blob(&format!("GET $logs?restype=container&comp=list&maxresults=1&marker={marker}")).ok().await;
        marker = page.all("NextMarker").concat();
    }
    assert_eq!(marker, "");
}

#[tokio::test]
async fn logs_and_metrics_last_for_their_retention() {
    let rig = node(None).await;
    put(&rig, "a", "12345").ok().await;
    rig.queue("GET box/messages").ok().await;
    rig.server.flush_analytics().await;
    for (days, left) in [(6, 1), (2, 0)] {
        rig.pass(days * DAY).await;
        assert_eq!(log_lines(&rig, "queue").await.len(), left);
        assert_eq!(total(&rig, "$MetricsHourPrimaryTransactionsQueue", "user;All", "TotalRequests").await, left as u64);
    }
    let days = total(&rig, "$MetricsCapacityBlob", "data", "ObjectCount").await;
    assert!(days >= 2 && total(&rig, "$MetricsCapacityBlob", "data", "Capacity").await == 5 * days);
}

#[tokio::test]
async fn nothing_is_logged_unless_the_properties_say_so() {
    let rig = Rig::new().await;
    rig.queue("GET box?comp=metadata").ok().await;
    let logging = "<Version>2.0</Version><Read>false</Read><Write>false</Write><Delete>true</Delete><RetentionPolicy><Enabled>false</Enabled></RetentionPolicy>";
    rig.queue("PUT ?restype=service&comp=properties")
        .body(format!("<StorageServiceProperties><Logging>{logging}</Logging></StorageServiceProperties>"))
        .ok()
        .await;
    rig.queue("GET box?comp=metadata").ok().await;
    rig.queue("DELETE box").ok().await;
    assert!(
        matches!(&log_lines(&rig, "queue").await[..], [line] if line.starts_with("2.0;") && line.contains(";DeleteQueue;"))
    );
}

#[tokio::test]
async fn prometheus_needs_the_token_and_shows_requests_and_queues() {
    let rig = node(None).await;
    rig.queue("POST box/messages").body("<QueueMessage><MessageText /></QueueMessage>").ok().await;
    rig.queue("GET missing/messages").send().await;
    let status = async |request: reqwest::RequestBuilder| request.send().await.unwrap().status().as_u16();
    let scrape = || rig.console("/metrics").bearer_auth(TOKEN);
    assert_eq!(
        [status(rig.console("/healthz")).await, status(rig.console("/metrics").bearer_auth("other")).await],
        [200, 401]
    );
    assert_eq!(
        [
            status(scrape().header("host", "site.test")).await,
            status(scrape().header("origin", "http://site.test")).await
        ],
        [403, 403]
    );

    let page = String::from_utf8(scrape().send().await.unwrap().bytes().await.unwrap().into()).unwrap();
    for line in [
        r#"lazulite_requests_total{service="queue",operation="PutMessage"} 1"#,
        r#"lazulite_errors_total{service="queue",operation="GetMessages",outcome="ClientOtherError"} 1"#,
        r#"lazulite_queue_messages{account="test",queue="box"} 1"#,
        r#"lazulite_queue_oldest_age_seconds{account="test",queue="box"} 0."#,
    ] {
        assert!(page.contains(line), "{line} is not in {page}");
    }
}

#[tokio::test]
async fn a_query_tells_its_plan_and_examines_only_what_its_keys_allow() {
    let rig = Rig::new().await;
    for number in 0..20 {
        let entity = json!({"PartitionKey": (number / 5).to_string(), "RowKey": (number % 5).to_string(), "N": number});
        rig.table("POST box").body(entity.to_string()).ok().await;
    }
    for (filter, expected) in [
        ("PartitionKey eq '1' and RowKey eq '1'", ["point", "1", "1"]),
        ("PartitionKey eq '1' and RowKey ge '3'", ["row-range", "2", "2"]),
        ("PartitionKey eq '1' and N eq 7", ["partition-scan", "5", "1"]),
        ("N eq 7", ["table-scan", "20", "1"]),
    ] {
        let answer = rig.table(&format!("GET box()?$filter={}", Percent(filter).to_text())).ok().await;
        assert_eq!(
            ["query-plan", "rows-examined", "rows-returned"].map(|name| answer.header(&format!("x-lazulite-{name}"))),
            expected
        );
    }
}

async fn scrape_metrics(rig: &Rig) -> String {
    rig.console("/metrics").bearer_auth(TOKEN).send().await.unwrap().text().await.unwrap()
}

/// Sets the retention of the logs of `service`, and logs either all of its requests or none.
async fn set_logging(rig: &Rig, service: Service, is_enabled: bool, retention_days: Option<u32>) {
    let switches = ["Read", "Write", "Delete"].map(|name| format!("<{name}>{is_enabled}</{name}>")).concat();
    let days = retention_days.map_or_default(|days| format!("<Days>{days}</Days>"));
    let policy = format!("<RetentionPolicy><Enabled>{}</Enabled>{days}</RetentionPolicy>", retention_days.is_some());
    let logging = format!("<Logging><Version>1.0</Version>{switches}{policy}</Logging>");
    let body = format!("<StorageServiceProperties>{logging}</StorageServiceProperties>");
    rig.call(service, "PUT ?restype=service&comp=properties").body(body).ok().await;
}

/// Makes a queue request, and returns the name of the log that has it.
async fn write_queue_log(rig: &Rig) -> String {
    rig.queue("GET box/messages").ok().await;
    log_names(rig, "queue").await.pop().unwrap()
}

/// Leaves `$logs` as format 1 would have.
async fn delete_log_counters(store: &Store) {
    const CATALOG_KIND: u8 = 0x10;
    const LOG_COUNTER_KIND: u8 = 0x49;
    let list_keys = |kind: u8| {
        let scan = move |view: &dyn View| view.scan(KeyRange::prefix(vec![kind])).map(|row| Ok(row?.0)).collect();
        store.read::<Vec<_>, Error>(|_| {}, scan)
    };
    // `$logs` is the first entry of the catalog.
    let partition = Partition::new(&list_keys(CATALOG_KIND).await.unwrap()[0]);
    let counter_keys = list_keys(LOG_COUNTER_KIND).await.unwrap();
    let delete = move |txn: &mut Txn| {
        counter_keys.iter().for_each(|key| txn.delete(key.clone()));
        Ok::<_, Error>(())
    };
    store.write(partition, |_| {}, delete).await.unwrap();
}

#[tokio::test]
async fn log_name_after_delete_and_restart_is_not_reused() {
    let rig = node(None).await;
    let deleted_name = write_queue_log(&rig).await;
    rig.blob(&format!("DELETE $logs/{deleted_name}")).ok().await;
    assert!(write_queue_log(&node(Some(&rig)).await).await > deleted_name);
}

#[tokio::test]
async fn log_name_without_counter_follows_current_and_soft_deleted_logs() {
    let rig = node(None).await;
    keep_deleted_blobs(&rig).await;
    let mut previous_name = write_queue_log(&rig).await;
    for is_deleted in [false, true, true, false, false, true] {
        if is_deleted {
            rig.blob(&format!("DELETE $logs/{previous_name}")).ok().await;
        }
        delete_log_counters(&rig.store).await;
        let name = write_queue_log(&rig).await;
        assert!(name > previous_name, "{name} follows {previous_name}");
        previous_name = name;
    }
}

#[tokio::test]
async fn deleted_logs_after_retention_leave_no_content() {
    for versioning in [false, true] {
        let directory = TempDir::new().unwrap();
        let clock = Clock::default();
        let store = Store::embedded(directory.path(), clock.clone()).unwrap();
        let config = Config { accounts: vec![Account { versioning: Some(versioning), ..account() }], bearer: None };
        let rig = Rig::with(Setup { config, store: Some(store), clock, ..Setup::default() }).await;
        keep_deleted_blobs(&rig).await;
        set_logging(&rig, Service::Queue, false, Some(1)).await;
        let initial_row_count = rig.rows().await;

        set_logging(&rig, Service::Queue, true, Some(1)).await;
        for _ in 0..3 {
            rig.queue("GET missing/messages").send().await;
            rig.blob(&format!("DELETE $logs/{}", log_names(&rig, "queue").await[0])).ok().await;
        }
        rig.pass(2 * DAY).await;
        assert_eq!(rig.rows().await, initial_row_count, "versioning: {versioning}");
    }
}

#[tokio::test]
async fn retention_with_wall_clock_behind_store_time_counts_from_the_write() {
    let rig = node(None).await;
    rig.clock.advance(30 * DAY);
    write_queue_log(&rig).await;
    for (days, expected_count) in [(6, 1), (2, 0)] {
        rig.pass(days * DAY).await;
        assert_eq!(log_lines(&rig, "queue").await.len() as u64, expected_count);
        let request_count = total(&rig, "$MetricsHourPrimaryTransactionsQueue", "user;All", "TotalRequests").await;
        assert_eq!(request_count, expected_count);
    }
}

#[tokio::test]
async fn analytics_option_with_older_logs_keeps_their_retention() {
    for retention_days in [None, Some(365)] {
        let rig = Rig::new().await;
        set_logging(&rig, Service::Queue, true, retention_days).await;
        let log_name = write_queue_log(&rig).await;
        set_logging(&rig, Service::Queue, false, retention_days).await;

        let restarted = node(Some(&rig)).await;
        rig.clock.advance(30 * DAY);
        restarted.server.keep_up_once().await.unwrap();
        assert!(log_names(&restarted, "queue").await.contains(&log_name), "retention: {retention_days:?}");
    }
}

#[tokio::test]
async fn entity_group_transaction_with_failed_change_is_recorded_as_its_error() {
    let rig = node(None).await;
    let insert = [("POST /test/box", json!({"PartitionKey": "p", "RowKey": "r"}))];
    for expected_status in [201, 409] {
        let answer = transact_call(rig.table("POST $batch"), &insert).send().await;
        assert_eq!((answer.status, answer.parts()[0].status), (202, expected_status));
    }

    let lines = log_lines(&rig, "table").await;
    let outcomes: Vec<_> = lines.iter().map(|line| Vec::from_iter(line.split(';').skip(2).take(3)).join(" ")).collect();
    let expected = [
        "EntityGroupTransaction Success 202",
        "InsertEntity Success 202",
        "EntityGroupTransaction EntityAlreadyExists 409",
    ];
    assert_eq!(outcomes, expected);
    for column in ["Success", "ClientOtherError"] {
        assert_eq!(total(&rig, "$MetricsHourPrimaryTransactionsTable", "user;EntityGroupTransaction", column).await, 1);
    }
    let errors = r#"errors_total{service="table",operation="EntityGroupTransaction",outcome="ClientOtherError"} 1"#;
    assert!(scrape_metrics(&rig).await.contains(errors));
}

#[tokio::test]
async fn batch_with_failed_part_is_recorded_as_an_error() {
    let cases = [
        (Service::Table, "POST $batch", "GET /test/box(PartitionKey='p',RowKey='r')", ";ResourceNotFound;404;"),
        (Service::Blob, "POST ?comp=batch", "GET /test/box/a", ";InvalidInput;400;"),
        (Service::Blob, "POST ?comp=batch", "DELETE /test/box/a?comp=unknown", ";400;"),
    ];
    for (service, request_line, part_line, expected_outcome) in cases {
        let rig = node(None).await;
        let body = format!("--b\r\nContent-Type: application/http\r\n\r\n{part_line} HTTP/1.1\r\n\r\n\r\n--b--\r\n");
        rig.call(service, request_line).header("content-type", "multipart/mixed; boundary=b").body(body).ok().await;
        let lines = log_lines(&rig, service.name()).await;
        assert!(matches!(&lines[..], [line] if line.contains(expected_outcome)), "{part_line}: {lines:#?}");
    }
}

#[tokio::test]
async fn get_blob_with_corruption_in_mid_stream_is_recorded_as_a_server_error() {
    let directory = TempDir::new().unwrap();
    let store = Store::embedded(directory.path(), Clock::default()).unwrap();
    let options = Options { analytics: true, console_token: Some(TOKEN.into()), ..Options::default() };
    let rig = Rig::with(Setup { options, store: Some(store), ..Setup::default() }).await;
    put(&rig, "a", vec![7; 4 << 20]).ok().await;
    let mut entries = walkdir::WalkDir::new(directory.path().join("content")).into_iter().map(Result::unwrap);
    let content_path = entries.find(|entry| entry.file_type().is_file()).unwrap().into_path();
    let mut content = std::fs::read(&content_path).unwrap();
    content[3 << 20] ^= 1;
    std::fs::write(&content_path, content).unwrap();

    let response = rig.blob("GET box/a").start().await;
    assert_eq!(response.status(), 200);
    assert!(response.bytes().await.is_err());
    assert!(log_lines(&rig, "blob").await[1].contains(";GetBlob;ServerOtherError;500;"));
    assert!(scrape_metrics(&rig).await.contains(r#"operation="GetBlob",outcome="ServerOtherError"} 1"#));
}

#[tokio::test]
async fn log_lines_past_the_memory_limit_are_counted_as_dropped() {
    const REQUEST_COUNT: usize = 340;
    let rig = node(None).await;
    // Nothing flushes the lines meanwhile, and together they exceed 32 MiB.
    let user_agent = "x".repeat(100 << 10);
    for _ in 0..REQUEST_COUNT {
        rig.queue("GET box/messages").header("user-agent", &user_agent).ok().await;
    }
    let dropped_line_count = REQUEST_COUNT - log_lines(&rig, "queue").await.len();
    let expected = format!("lazulite_log_lines_dropped_total{{sink=\"$logs\"}} {dropped_line_count}\n");
    assert!(scrape_metrics(&rig).await.contains(&expected));
}
