//! `lazulite advise` and `lazulite logs`, on files. tests/sdk/test_advisor.py gives them real traffic.

use std::fs;
use std::io::Write;
use std::time::Duration;

use lazulite_wire::Timestamp;
use lazulite_wire::log::Record;
use serde_json::Value;

use crate::support::{Process, folder_with, lazulite, outcome, run};

/// One table scan for each of these seconds after 08:00.
fn scans(seconds: std::ops::Range<u64>, user_agent: &str) -> String {
    let mut log = String::new();
    for second in seconds {
        let record = Record {
            start: Timestamp::parse_iso("2026-03-02T08:00").unwrap() + Duration::from_secs(second),
            operation: "QueryEntities",
            http_status: Some(200),
            owner_account: "shop",
            service: "table",
            url: format!("https://shop.table.core.windows.net/Orders()?$filter=Total gt {second}&x=SECRET").into(),
            request_id: &second.to_string(),
            user_agent: user_agent.into(),
            ..Record::default()
        };
        record.push_lines(&mut log, []);
    }
    log.replace("x=SECRET", "sig=SECRET")
}

#[test]
fn advise_reads_folders_and_fails_only_on_the_rules_named() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("inner")).unwrap();
    fs::write(folder.path().join("inner/0.log"), scans(0..100, "")).unwrap();
    let file = fs::File::create(folder.path().join("1.log.GZ")).unwrap();
    flate2::write::GzEncoder::new(file, Default::default()).write_all(scans(90..200, "").as_bytes()).unwrap();
    let advise = |args: &str| run(["advise", folder.path().to_str().unwrap()].into_iter().chain(args.split(' ')));

    let findings: Value = serde_json::from_str(&advise("--json --fail-on throttled").unwrap()).unwrap();
    assert_eq!((&findings[0]["rule"], &findings[0]["cost"]["requests"]), (&"table-scan".into(), &200.into()));
    assert!(advise("--service table").unwrap().contains("200  Total gt ?"));
    assert!(advise("--fail-on throttled,table-scan").unwrap_err().ends_with("error: found table-scan\n"));
    assert!(advise("--fail-on any --until 2026-03-02T08:00:10").unwrap_err().ends_with("error: found table-scan\n"));
    assert!(advise("--fail-on any --service blob").unwrap_err().contains("no request to judge"));
    assert!(advise("--fail-on table-scans").unwrap_err().contains("possible values"));
}

fn advise_on_log(log: &str, flags: &str) -> Result<String, String> {
    let directory = folder_with(&[("0.log", log)]);
    outcome(&mut lazulite(directory.path(), &format!("advise 0.log {flags}")))
}

#[test]
fn fail_on_named_rule_fails_from_one_occurrence_or_min_count() {
    for (scan_count, flags, is_failure) in [
        (1, "--fail-on table-scan", true),
        (1, "--fail-on partition-scan", false),
        (20, "--fail-on table-scan --min-count 20", true),
        (20, "--fail-on table-scan --min-count 21", false),
        (60, "--fail-on table-scan --min-count 61", false),
    ] {
        let result = advise_on_log(&scans(0..scan_count, ""), flags);
        assert_eq!(result.is_err(), is_failure, "{flags}: {result:?}");
        assert!(result.err().is_none_or(|stderr| stderr.ends_with("error: found table-scan\n")));
    }
}

#[test]
fn advise_below_default_threshold_names_rule() {
    let directory = folder_with(&[("0.log", &scans(0..20, ""))]);
    let report = Process::start(&mut lazulite(directory.path(), "advise 0.log")).succeeds();
    assert_eq!(report.stdout(), "");
    assert!(report.stderr().contains("Too rare for a finding: table-scan."));
    assert!(advise_on_log(&scans(0..20, ""), "--min-count 1").unwrap().contains("20  Total gt ?"));
}

#[test]
fn fail_on_with_log_that_cannot_show_rule_fails() {
    let reads = scans(0..5, "");
    let writes = reads.replace("QueryEntities", "InsertEntity");
    for (log, flags, reason) in [
        (&writes, "--fail-on table-scan", "no read request to the Table service"),
        (&reads, "--fail-on missed-delete", "no Get Messages request to the Queue service"),
        (&reads, "--fail-on large-message --service table", "--service leaves out the Queue service"),
        (&format!("{reads}1.0;damaged\n"), "--fail-on partition-scan", "unreadable lines"),
        (&reads.replace("Total gt", "Total like"), "--fail-on table-scan", "filter cannot be parsed"),
    ] {
        let stderr = advise_on_log(log, flags).unwrap_err();
        assert!(stderr.contains(reason) && stderr.contains("--fail-on cannot check"), "{flags}: {stderr}");
    }
}

#[test]
fn a_file_that_is_no_log_is_refused() {
    assert!(run(["advise", "Cargo.toml"]).unwrap_err().contains("no line is a Storage Analytics record"));
    assert!(run(["advise", "missing.log"]).unwrap_err().contains("cannot read missing.log"));
}

#[test]
fn logs_are_filtered_and_exported_with_no_formula_and_no_signature() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, scans(5..9, "\t=cmd(\"a\",1);@b") + &scans(0..5, "plain")).unwrap();
    let logs = |args: &str| {
        let output = run(["logs", file.path().to_str().unwrap()].into_iter().chain(args.split(' '))).unwrap();
        assert!(!output.contains("SECRET"));
        output
    };
    let ids = |args: &str| {
        let rows: Vec<Value> = serde_json::from_str(&logs(&format!("--json {args}"))).unwrap();
        rows.iter().map(|row| row["request_id"].as_str().unwrap()).collect::<String>()
    };
    assert_eq!(ids("--since 2026-03-02T09:00:01+01:00 --until 2026-03-02T08:00:03"), "12");
    assert_eq!(ids("--last 5 --operation getblob,queryentities"), "45678");
    assert_eq!([ids("--failed"), ids("--operation GetBlob"), ids("--since 1h --until 2026-03-02")], ["", "", ""]);
    assert_eq!(logs("--last 2").lines().count(), 3);

    assert!(logs("--csv --last 1").contains(r#","' =cmd(""a"",1);'@b","8",0,"#));
}
