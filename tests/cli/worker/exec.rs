//! `work --exec`, and through it the consumer's leases, retries and shutdown.

use std::time::Duration;

use lazulite_wire::text::{Base64, Text};
use serde_json::json;

use super::rig::Rig;
use crate::support::{Process, eventually};

/// Notes its start, waits for the file `go`, and notes its end from a process of its own.
const WAITS: &str = "echo start >> log; (until [ -e go ]; do sleep 0.05; done; echo end >> log) & wait";

fn work(rig: &Rig, words: &str, script: &str) -> Process {
    Process::start(rig.command(&format!("work {words} --exec sh -c")).arg(script))
}

/// Lets any command that is still alive run to its end.
fn log_after_go(rig: &Rig) -> String {
    rig.write("go", "");
    std::thread::sleep(Duration::from_millis(500));
    rig.read("log")
}

#[test]
fn a_message_reaches_the_command_exactly_as_it_was_sent() {
    let rig = Rig::new();
    let texts =
        ["$(touch hacked); `x` <&> \"é\"", "  spaces and\nlines\t\n", "a\r\nb\r", "dGVzdA==", "", " ", r#"{"id": 1}"#];
    let ids = texts.map(|text| rig.send(text));
    work(&rig, "--drain", r#"cat > "$LAZULITE_JOB_ID""#).succeeds();
    assert_eq!(ids.map(|id| std::fs::read_to_string(rig.path(&id)).unwrap()), texts);
    let refused = rig.runtime.block_on(rig.account.queue("chart-jobs").unwrap().send("\0"));
    assert!(refused.unwrap_err().to_string().contains("XML forbids"));
}

#[test]
fn base64_is_decoded_only_when_stated_and_long_messages_come_from_blobs() {
    let rig = Rig::new();
    let (binary, long) = ([0, 159, 255, 10], vec![7; 300_000]);
    rig.upload("chart-data/long", long.clone());
    let ids =
        [rig.send(Base64(binary).to_text()), rig.send(json!({"$blob": "chart-data/long"})), rig.send("not base64!")];
    work(&rig, "--drain --message-encoding base64", r#"cat > "$LAZULITE_JOB_ID""#).succeeds();
    assert_eq!(std::fs::read(rig.path(&ids[0])).unwrap(), binary);
    assert!(std::fs::read(rig.path(&ids[1])).unwrap() == long);
    assert_eq!(rig.download("chart-data/long"), None);
    assert_eq!(rig.take_all("chart-jobs-poison"), ["not base64!"]);
}

#[test]
fn the_exit_status_decides_the_tries() {
    let rig = Rig::new();
    let ids = ["exit 1", "exit 65", "[ $LAZULITE_TRY = 3 ]", "[ -e seen ] || { touch seen; exit 75; }"]
        .map(|text| rig.send(text));
    let worker =
        work(&rig, "--drain --retry-delay 0", r#"echo "$LAZULITE_JOB_ID" >> log; echo why >&2; eval "$(cat)""#);
    assert!(worker.succeeds().stderr().contains("2 done, 2 poisoned"));
    for (id, (status, tries, runs)) in
        ids.iter().zip([("failed", 5, 5), ("failed", 1, 1), ("done", 3, 3), ("done", 1, 2)])
    {
        let row = rig.row(id);
        assert_eq!((&row["Status"], &row["Tries"]), (&json!(status), &json!(tries)));
        assert_eq!(rig.read("log").matches(id).count(), runs);
        assert_eq!(row["Error"].as_str().is_some_and(|error| error.ends_with(": why")), status == "failed");
    }
}

#[test]
fn the_longest_message_can_be_retried_under_its_id() {
    let rig = Rig::new();
    let text = "\"".repeat(64 << 10);
    let id = rig.send(&text);
    for _ in 0..2 {
        work(&rig, "--drain", "exit 65").succeeds();
        rig.run("jobs --failed --retry");
    }
    work(&rig, "--drain", "cat > got").succeeds();
    assert!(rig.read("got") == text);
    assert_eq!((&rig.row(&id)["Status"], rig.rows().len()), (&json!("done"), 1));
}

#[test]
fn the_time_limit_kills_all_that_the_command_started() {
    let rig = Rig::new();
    let id = rig.send("x");
    work(&rig, "--drain --max-tries 1 --time-limit 1", WAITS).succeeds();
    assert!(rig.row(&id)["Error"].as_str().unwrap().contains("ran past its 1s limit"));
    assert_eq!(log_after_go(&rig), "start\n");

    let refused = rig.command("work --drain --time-limit 0 --exec true").output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("would fail every job"));
}

#[test]
fn a_missing_command_stops_the_worker_and_poisons_nothing() {
    let rig = Rig::new();
    rig.send("x");
    rig.start("work --exec ./no-such-program").fails_with("cannot run ./no-such-program");
    assert_eq!(rig.take_all("chart-jobs"), ["x"]);
}

#[test]
fn a_long_job_keeps_its_lease_and_the_rest_are_left_for_others() {
    let rig = Rig::new();
    rig.send("first");
    rig.send("second");
    let worker = work(&rig, "--concurrency 1 --visibility 4", WAITS);
    let renewals = || rig.relay.state().requests.iter().filter(|request| request.contains("popreceipt")).count();
    eventually("the first lease would have run out", || renewals() >= 4);
    assert_eq!(rig.take_all("chart-jobs"), ["second"]);
    rig.write("go", "");
    eventually("the first message is deleted", || rig.count("chart-jobs") == 1);
    assert_eq!(rig.read("log"), "start\nend\n", "{}", worker.stderr());
}

#[test]
fn a_lost_lease_cancels_the_job() {
    let rig = Rig::new();
    rig.send("x");
    let worker = work(&rig, "--visibility 2", WAITS);
    eventually("the job starts", || !rig.read("log").is_empty());
    worker.signal("STOP");
    eventually("another takes the message", || !rig.take_all("chart-jobs").is_empty());
    worker.signal("CONT");
    eventually("the worker notices", || worker.stderr().contains("its lease was lost"));
    assert_eq!(log_after_go(&rig), "start\n");
}

#[test]
fn a_try_that_a_lost_lease_cut_short_is_not_counted_by_the_next_worker() {
    let rig = Rig::new();
    let id = rig.send("x");
    rig.redeliver();
    let first = work(&rig, "--visibility 2 --max-tries 1 --concurrency 1", WAITS);
    eventually("the job starts", || !rig.read("log").is_empty());
    first.signal("STOP");
    rig.relay.state().requests.clear();
    let second = work(&rig, "--drain --max-tries 1", "true");
    let reads_the_row = |request: &String| request.starts_with("get") && request.contains(&id);
    eventually("the second worker finds it running", || rig.relay.state().requests.iter().any(reads_the_row));
    first.signal("CONT");
    second.succeeds();
    assert_eq!((&rig.row(&id)["Status"], &rig.row(&id)["Tries"]), (&json!("done"), &json!(1)));
}

#[test]
fn a_twin_of_a_running_job_is_not_taken_for_its_killer() {
    let rig = Rig::new();
    let message = json!({"$text": "x", "$id": "twin"});
    rig.send(&message);
    rig.redeliver();
    let worker = work(&rig, "--drain --concurrency 2 --max-tries 1", WAITS);
    eventually("the job starts", || !rig.read("log").is_empty());
    rig.send(&message);
    eventually("its twin is taken", || rig.read("log").lines().count() == 2 || rig.count("chart-jobs-poison") > 0);
    rig.write("go", "");
    assert!(worker.succeeds().stderr().contains("1 done, 0 poisoned"));
}

#[test]
fn a_long_messages_blob_is_kept_if_it_holds_another_by_now() {
    let rig = Rig::new();
    rig.upload("chart-data/next", "first");
    rig.send(json!({"$blob": "chart-data/next"}));
    let worker = work(&rig, "--drain", WAITS);
    eventually("the job starts", || !rig.read("log").is_empty());
    rig.upload("chart-data/next", "second");
    rig.write("go", "");
    worker.succeeds();
    assert_eq!(rig.download("chart-data/next").unwrap().0, b"second");
}

#[test]
fn a_command_that_is_stopped_along_with_its_worker_uses_no_try() {
    let rig = Rig::new();
    rig.send("x");
    let script = "kill -TERM $PPID; until [ -e go ]; do sleep 0.05; done; kill -TERM $$";
    let worker = work(&rig, "--max-tries 1 --grace 100", script);
    eventually("the worker is stopping", || worker.stderr().contains("stopping"));
    rig.write("go", "");
    assert!(worker.succeeds().stderr().contains("0 done, 0 poisoned, 1 released"));
    assert_eq!(rig.take_all("chart-jobs"), ["x"]);
}

#[test]
fn sigterm_finishes_what_it_can_and_hands_back_the_rest() {
    let rig = Rig::new();
    let (quick, _endless) = (rig.send("go"), rig.send("never"));
    let script = r#"file=$(cat); echo start >> log; until [ -e "$file" ]; do sleep 0.05; done"#;
    let worker = work(&rig, "--concurrency 2 --grace 3", script);
    eventually("both jobs start", || rig.read("log").lines().count() == 2);
    worker.signal("TERM");
    rig.write("go", "");
    assert!(worker.succeeds().stderr().contains("1 done, 0 poisoned, 1 released"));
    assert_eq!(rig.row(&quick)["Status"], "done");
    assert_eq!(rig.take_all("chart-jobs"), ["never"]);
}

#[test]
fn a_job_that_kills_its_workers_is_poisoned_and_its_neighbour_is_not() {
    let rig = Rig::new();
    let (killer, neighbour) = (rig.send("sleep 0.5; kill -KILL $PPID"), rig.send("sleep 1.5"));
    eventually("a worker drains the queue", || {
        let mut worker = work(&rig, "--drain --concurrency 2 --visibility 2 --max-tries 2", r#"eval "$(cat)""#);
        eventually("the worker ends", || worker.has_exited());
        rig.count("chart-jobs") == 0
    });
    assert!(rig.row(&killer)["Error"].as_str().unwrap().contains("killed"));
    assert_eq!(rig.row(&neighbour)["Status"], "done");
}

#[test]
fn release_with_delay_past_expiry_does_not_stop_worker() {
    let rig = Rig::new();
    let id = rig.send("x");
    let refusal = ("put /devstoreaccount1/chart-jobs/messages", "400 Bad Request", "InvalidQueryParameterValue");
    rig.relay.state().refused = Some(refusal);
    work(&rig, "--drain --visibility 6", "[ -e seen ] || { touch seen; exit 75; }").succeeds();
    assert_eq!(rig.row(&id)["Status"], "done");
}
