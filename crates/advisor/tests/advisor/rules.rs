//! Rules, on traffic that takes too long to send or that only Azure logs.

use std::time::Duration;

use lazulite_advisor::{Advisor, Finding, LogInfo, Logging, Prices, Rule};
use lazulite_wire::Timestamp;
use lazulite_wire::log::Record;

#[derive(Default)]
struct Log {
    advisor: Advisor,
    now: Timestamp,
}

impl Log {
    /// Adds a request, `seconds` after the last.
    fn add(&mut self, seconds: f64, service: &str, operation: &str, path: &str, change: impl FnOnce(&mut Record)) {
        self.now = self.now + Duration::from_secs_f64(seconds);
        let mut record = Record {
            start: self.now,
            operation,
            http_status: Some(200),
            end_to_end_ms: 10,
            owner_account: "shop",
            service,
            url: format!("https://shop.{service}.core.windows.net/{path}").into(),
            ..Record::default()
        };
        change(&mut record);
        self.advisor.observe(&record);
    }

    fn findings(&self) -> Vec<Finding> {
        self.advisor.findings(&Prices::default())
    }

    fn rules(&self) -> Vec<&'static str> {
        self.findings().iter().map(|finding| finding.rule.name()).collect()
    }
}

#[test]
fn scans_are_grouped_by_shape_and_priced() {
    let mut log = Log::default();
    for n in 0..=7200 {
        let filter = match n % 3 {
            0 => vec!["PartitionKey%20eq%20'a'"; 2 + n % 5].join("+or+"),
            _ => format!("(Email eq 'user{n}') and (Age gt {n})"),
        };
        log.add(1.0, "table", "QueryEntities", &format!("shop()?%24filter={filter}"), |_| {});
    }
    let [finding] = &log.findings()[..] else { panic!("{:?}", log.rules()) };
    let evidence: Vec<_> = finding.evidence.iter().map(|line| (line.count, &*line.what)).collect();
    assert_eq!(evidence, [(4800, "Email eq ? and Age gt ?"), (2401, "PartitionKey eq ? or ...")]);
    assert_eq!((&*finding.resource, finding.cost.seconds), ("shop/shop", 72.01));
    let month = 7201.0 / 10_000.0 * 0.00036 * 360.0;
    assert!((finding.cost.usd_per_month.unwrap() - month).abs() < 1e-9);
}

#[test]
fn one_export_and_reading_the_analytics_are_no_finding() {
    let mut log = Log::default();
    for n in 0..500 {
        log.add(0.01, "table", "QueryEntities", &format!("Orders()?NextPartitionKey={n}"), |_| {});
        log.add(0.01, "table", "QueryEntities", "%24MetricsCapacityBlob()", |_| {});
        log.add(0.01, "blob", "GetBlob", "$logs/blob/0.log", |record| record.response_body_bytes = 1 << 20);
    }
    assert_eq!(log.rules(), [""; 0]);
}

#[test]
fn a_hot_partition_is_found_among_more_partitions_than_are_remembered() {
    let mut log = Log::default();
    for n in 0..100_000 {
        let key = if n % 4 == 0 { "hot".into() } else { n.to_string() };
        log.add(0.0001, "table", "QueryEntity", &format!("Orders(PartitionKey='{key}',RowKey='a')"), |_| {});
    }
    let [finding] = &log.findings()[..] else { panic!("{:?}", log.rules()) };
    assert!(finding.summary.starts_with("Partition \"hot\" took up to 2500 "), "{}", finding.summary);
    assert_eq!(finding.caveat, None);
}

#[test]
fn inserts_whose_partition_is_not_logged_are_only_suggested() {
    let mut log = Log::default();
    (0..200).for_each(|_| log.add(0.1, "table", "InsertEntity", "Orders", |_| {}));
    assert_eq!(log.rules(), ["unbatched-writes"]);
    assert!(log.findings()[0].caveat.is_some());
}

#[test]
fn polling_each_second_for_hours_is_a_finding_and_backing_off_is_not() {
    for (longest_pause, expected) in [(1.0, &["empty-polling"][..]), (3.0, &[])] {
        let mut log = Log::default();
        for n in 0..8000 {
            let pause = (0.05 * 2f64.powi(n.min(10))).min(longest_pause);
            log.add(pause, "queue", "GetMessages", "jobs/messages", |record| record.response_body_bytes = 62);
        }
        assert_eq!(log.rules(), expected);
    }
}

#[test]
fn long_jobs_justify_a_long_timeout_and_single_reads() {
    for (job_seconds, expected) in [(0.2, &["single-message-reads", "long-visibility"][..]), (1800.0, &[])] {
        let mut log = Log::default();
        for _ in 0..200 {
            let path = "jobs/messages?visibilitytimeout=3600";
            log.add(0.1, "queue", "GetMessages", path, |record| record.response_body_bytes = 500);
            log.add(job_seconds, "queue", "DeleteMessage", "jobs/messages/id", |_| {});
        }
        assert!(expected.iter().all(|rule| log.rules().contains(rule)) && log.rules().len() == expected.len());
    }
}

#[test]
fn deletes_that_are_filed_apart_from_their_reads_are_not_taken_for_quick() {
    let reads = ("GetMessages", "jobs/messages?visibilitytimeout=3600", 0.0);
    let deletes = ("DeleteMessage", "jobs/messages/id", 1800.0);
    for files in [[reads, deletes], [deletes, reads]] {
        let mut log = Log::default();
        for (operation, path, start) in files {
            log.now = Timestamp::default() + Duration::from_secs_f64(start);
            (0..200).for_each(|_| log.add(1801.0, "queue", operation, path, |record| record.response_body_bytes = 500));
        }
        assert_eq!(log.rules(), [""; 0]);
    }
}

#[test]
fn only_what_azure_bills_has_a_price() {
    for (http_status, status, is_billed) in [
        (503, "ThrottlingError", false),
        (500, "SASServerTimeoutError", false),
        (500, "SASClientTimeoutError", true),
        (403, "AuthorizationError", true),
        (403, "AnonymousAuthorizationError", false),
    ] {
        let mut log = Log::default();
        for _ in 0..100 {
            log.add(1.0, "blob", "GetBlob", "in/a", |record| {
                (record.http_status, record.status, record.api_version) = (Some(http_status), status, "2015-04-05");
            });
        }
        assert_eq!(log.findings()[0].cost.usd > 0.0, is_billed, "{status}");
    }
}

fn list_occurrences(log: &Log) -> Vec<(&'static str, u64)> {
    let findings = log.advisor.findings_with_min_count(&Prices::default(), |_| Some(1));
    findings.iter().map(|finding| (finding.rule.name(), finding.cost.requests)).collect()
}

#[test]
fn table_scan_paged_with_top_counts_once_from_second_page() {
    let mut log = Log::default();
    log.add(1.0, "table", "QueryEntities", "Orders()?$top=10", |_| {});
    assert_eq!(list_occurrences(&log), []);
    for page in 0..5 {
        log.add(1.0, "table", "QueryEntities", &format!("Orders()?$top=10&NextPartitionKey={page}"), |_| {});
    }
    assert_eq!(list_occurrences(&log), [("table-scan", 1)]);
}

#[test]
fn short_visibility_with_min_count_finds_one_stale_receipt_among_many() {
    let mut log = Log::default();
    for _ in 0..1000 {
        log.add(1.0, "queue", "DeleteMessage", "jobs/messages/id", |_| {});
    }
    log.add(1.0, "queue", "DeleteMessage", "jobs/messages/id", |record| {
        record.http_status = Some(400);
        record.status = "PopReceiptMismatch";
    });
    assert_eq!(log.rules(), [""; 0]);
    assert_eq!(list_occurrences(&log), [("short-visibility", 1)]);
}

#[test]
fn check_coverage_with_unknown_settings_change_after_first_request_names_time() {
    let info =
        LogInfo { logging: [Logging::Settings { read: true, write: true, delete: true }; 3], ..LogInfo::default() };
    let mut log = Log::default();
    log.add(1.0, "table", "SetTableServiceProperties", "", |_| {});
    log.add(1.0, "table", "InsertEntity", "Orders", |_| {});
    assert_eq!(log.advisor.list_unchecked_rules(&info), []);
    log.add(1.0, "table", "SetTableServiceProperties", "", |_| {});
    log.add(1.0, "table", "QueryEntity", "Orders(PartitionKey='a',RowKey='a')", |_| {});
    let reason = log.advisor.check_coverage(Rule::TableScan, &info).unwrap().reason;
    assert!(reason.contains("--since 1970-01-01T00:00:03.011"), "{reason}");
}

#[test]
fn check_coverage_with_evicted_downloads_reports_repeated_download() {
    let mut log = Log::default();
    for index in 0..=20_000 {
        assert_eq!(log.advisor.check_coverage(Rule::RepeatedDownload, &LogInfo::default()).is_some(), index == 0);
        log.add(1.0, "blob", "GetBlob", &format!("in/{index}"), |record| record.response_body_bytes = 2048);
    }
    let unchecked = log.advisor.check_coverage(Rule::RepeatedDownload, &LogInfo::default()).unwrap();
    assert!(unchecked.reason.contains("different downloads"));
}

#[test]
fn check_coverage_with_recorded_changes_fails_only_for_unlogged_period() {
    let logging = [Logging::Settings { read: true, write: true, delete: true }; 3];
    for (changes, has_since, is_covered) in [
        (&[("rwd", "rwd")][..], true, true),
        (&[("rwd", "r"), ("r", "rwd")], false, true),
        (&[("", "rwd")], false, true),
        (&[("", "rwd")], true, false),
        (&[("wd", "rwd")], false, false),
        (&[("rwd", "")], false, false),
        (&[("rwd", ""), ("", "rwd")], false, false),
    ] {
        let mut log = Log::default();
        for (before, after) in changes {
            log.add(1.0, "table", "SetTableServiceProperties", "", |record| {
                record.conditions = format!("LoggingBefore={before};LoggingAfter={after}").into();
            });
        }
        log.add(1.0, "table", "QueryEntity", "Orders(PartitionKey='a',RowKey='a')", |_| {});
        let unchecked =
            log.advisor.check_coverage(Rule::TableScan, &LogInfo { logging, has_since, ..LogInfo::default() });
        assert_eq!(unchecked.is_none(), is_covered, "{changes:?}: {unchecked:?}");
    }
}

#[test]
fn table_scan_with_large_top_counts_once_from_first_page() {
    let mut log = Log::default();
    log.add(1.0, "table", "QueryEntities", "Orders()?$top=1000", |_| {});
    assert_eq!(list_occurrences(&log), [("table-scan", 1)]);
    log.add(1.0, "table", "QueryEntities", "Orders()?$top=1000&NextPartitionKey=a", |_| {});
    assert_eq!(list_occurrences(&log), [("table-scan", 1)]);
}

fn receive_and_delete(log: &mut Log, query: &str, delete_count: usize, job_seconds: f64) {
    log.add(0.01, "queue", "GetMessages", &format!("jobs/messages?{query}"), |record| record.response_body_bytes = 500);
    for _ in 0..delete_count {
        log.add(job_seconds, "queue", "DeleteMessage", "jobs/messages/id", |_| {});
    }
}

#[test]
fn single_message_reads_with_min_count_finds_serial_reads_and_not_refills() {
    let mut log = Log::default();
    for _ in 0..10 {
        receive_and_delete(&mut log, "numofmessages=4", 1, 0.01);
        receive_and_delete(&mut log, "numofmessages=1", 1, 0.01);
        receive_and_delete(&mut log, "numofmessages=1", 4, 0.01);
    }
    receive_and_delete(&mut log, "numofmessages=4", 4, 0.01);
    receive_and_delete(&mut log, "numofmessages=1", 1, 0.01);
    assert_eq!(list_occurrences(&log), []);
    receive_and_delete(&mut log, "numofmessages=1", 1, 0.01);
    assert_eq!(list_occurrences(&log), [("single-message-reads", 1)]);
}

#[test]
fn long_visibility_with_min_count_finds_one_read_among_many() {
    let mut log = Log::default();
    (0..20).for_each(|_| receive_and_delete(&mut log, "visibilitytimeout=30", 1, 10.0));
    receive_and_delete(&mut log, "visibilitytimeout=3600", 1, 1.0);
    assert_eq!(list_occurrences(&log), [("long-visibility", 1)]);
}

#[test]
fn unbatched_writes_with_min_count_finds_one_insert_among_many() {
    let mut log = Log::default();
    (0..20).for_each(|_| log.add(5.0, "table", "InsertEntity", "Orders", |_| {}));
    assert_eq!(list_occurrences(&log), []);
    log.add(0.1, "table", "InsertEntity", "Orders", |_| {});
    assert_eq!(list_occurrences(&log), [("unbatched-writes", 1)]);
}
