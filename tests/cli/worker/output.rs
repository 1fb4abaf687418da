//! The worker's stdout and stderr: what they must not hold, and what happens when nobody reads them.

use lazulite_wire::DEVELOPMENT_KEY;

use super::rig::Rig;
use crate::support::{Process, eventually};

/// Writes more to stderr than the worker buffers.
const FLOOD_STDERR: &str = "yes $(printf %0999d 0) | head -n 6000 >&2";

#[test]
fn exec_stderr_with_secrets_reaches_row_and_log_redacted() {
    let rig = Rig::new();
    let client_secret = "Qx8~not.a-real_client~secret";
    let ids = [
        "set -x; connection=$AZURE_STORAGE_CONNECTION_STRING",
        r#"printf %.20s "$key" >&2; sleep 0.1; echo "${key#????????????????????}" >&2"#,
        r#"printf '%s %0950d' "$key" 0 >&2"#,
        r#"echo "$AZURE_CLIENT_SECRET https://a.example/b?sv=1&sig=c2lnbmF0dXJl%3D&sp=r" >&2"#,
    ]
    .map(|script| rig.send(script));
    let script = r#"key=${AZURE_STORAGE_CONNECTION_STRING#*AccountKey=}; key=${key%%;*}; eval "$(cat)"; exit 65"#;
    let mut command = rig.command("work --drain --exec sh -c");
    let worker = Process::start(command.arg(script).env("AZURE_CLIENT_SECRET", client_secret)).succeeds();

    let errors = ids.map(|id| rig.row(&id)["Error"].as_str().unwrap().to_owned());
    assert!(errors.iter().all(|error| error.contains("XXXXX")), "{errors:?}");
    let text = errors.concat() + &worker.stderr();
    for secret in [DEVELOPMENT_KEY, client_secret, "c2lnbmF0dXJl"] {
        assert!((0..secret.len() - 8).all(|start| !text.contains(&secret[start..start + 8])), "{text}");
    }
    assert!(worker.stderr().contains("+ connection="));
}

#[test]
fn exec_stderr_with_reader_is_copied_whole() {
    let rig = Rig::new();
    rig.send("x");
    let worker = Process::start(rig.command("work --drain --exec sh -c").arg(FLOOD_STDERR)).succeeds();
    assert_eq!(worker.stderr().matches(&"0".repeat(999)).count(), 6000);
}

#[test]
fn exec_with_unread_pipes_renews_lease_and_stops_on_sigterm() {
    let rig = Rig::new();
    rig.send("x");
    let script = format!("{FLOOD_STDERR}; echo flooded > log; yes");
    let worker = Process::start_unread(rig.command("work --visibility 3 --grace 0 --exec sh -c").arg(script));
    eventually("the command has written all its stderr", || !rig.read("log").is_empty());
    rig.relay.state().requests.clear();
    let count_renewals = || rig.relay.state().requests.iter().filter(|request| request.contains("popreceipt")).count();
    eventually("the lease is renewed", || count_renewals() >= 2);
    worker.signal("TERM");
    worker.succeeds();
    assert_eq!(rig.take_all("chart-jobs"), ["x"]);
}

#[test]
fn work_with_unread_pipes_drains_queue_and_exits() {
    let rig = Rig::new();
    // Each failure prints a line of over 1,000 bytes, and a pipe holds 64 KiB.
    for _ in 0..100 {
        rig.send(format!(r#"{{"data": {{"blob": "chart-data/{}"}}}}"#, "x".repeat(1000)));
    }
    Process::start_unread(&mut rig.command("work --drain")).succeeds();
    assert_eq!([rig.count("chart-jobs"), rig.count("chart-jobs-poison")], [0, 100]);
}
