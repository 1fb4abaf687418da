//! Job rows and data as `jobs`, `submit` and `work` find them: unreadable, damaged, or of several queues.

use lazulite_client::Entity;
use serde_json::{Value, json};

use super::rig::{Rig, SMALL, csv, job};

fn put_entity(rig: &Rig, table: &str, partition_key: &str, row_key: &str, properties: Value) {
    let entity = Entity { partition_key: partition_key.to_owned(), row_key: row_key.to_owned(), properties };
    rig.runtime.block_on(rig.account.table(table).unwrap().put_all(&[entity])).unwrap();
}

fn build_row(id: &str, submitted: &str) -> Value {
    json!({"Version": 1, "Id": id, "Status": "queued", "Queue": "chart-jobs", "Submitted": submitted, "Tries": 0})
}

fn list_ids(rig: &Rig, flags: &str) -> Vec<String> {
    rig.jobs(flags).as_array().unwrap().iter().map(|job| job["id"].as_str().unwrap().to_owned()).collect()
}

fn submit_file(rig: &Rig) -> Value {
    serde_json::from_str(&rig.run(&format!("submit x.csv --json {SMALL}")).stdout()).unwrap()
}

#[test]
fn work_with_unreadable_rows_poisons_only_their_jobs() {
    let rig = Rig::new();
    rig.upload("chart-data/x.csv", csv(1));
    let changes = [("Version", json!(2)), ("Status", json!(7)), ("Id", json!("a/b")), ("Tries", json!(i32::MAX))];
    let mut message_ids = Vec::new();
    for (property, value) in &changes {
        let mut row = build_row(property, "2026-01-01T00:00:00Z");
        row[property] = value.clone();
        put_entity(&rig, "ChartJobs", property, "", row);
        message_ids.push(rig.send(job(property, "chart-data/x.csv")));
    }
    let unnamed = rig.send(json!({"data": {"blob": "chart-data/x.csv"}}));
    put_entity(&rig, "ChartJobs", &unnamed, "", json!({"Status": "queued"}));
    let rows_before = rig.rows();
    rig.send(job("readable", "chart-data/x.csv"));

    assert!(rig.run("work --drain").stderr().contains("1 done, 5 poisoned"));
    assert!(rows_before.iter().all(|row| rig.rows().contains(row)));
    assert!(rig.row(&message_ids[0])["Error"].as_str().unwrap().contains("its version is 2"));

    rig.run("jobs --failed --retry");
    assert!(rig.run("work --drain").stderr().contains("4 done, 0 poisoned"));
}

#[test]
fn jobs_and_submit_with_unreadable_row_go_on() {
    let rig = Rig::new();
    rig.write("x.csv", csv(1));
    let first = submit_file(&rig);
    let first_id = first["id"].as_str().unwrap();
    put_entity(&rig, "ChartJobs", first_id, "", json!({"Status": "queued"}));
    put_entity(&rig, "ChartJobsIndex", &first["submitted"].as_str().unwrap()[..10], "stray", json!({"Id": 7}));

    let second = submit_file(&rig);
    assert_eq!(list_ids(&rig, ""), [second["id"].as_str().unwrap()]);
    assert!(rig.run("jobs").stderr().contains(&format!("cannot parse the row of job {first_id:?}")));
    rig.start(&format!("jobs {first_id}")).fails_with("missing field");
    assert!(rig.run("work --drain").stderr().contains("1 done"));
}

#[test]
fn jobs_with_queue_lists_and_retries_only_its_jobs() {
    let rig = Rig::new();
    let mail_id = rig.runtime.block_on(rig.account.queue("mail").unwrap().send("not a job")).unwrap();
    rig.run("work --drain --queue mail");
    let chart_ids = [(); 3].map(|()| rig.send("not a job"));
    rig.run("work --drain");

    for flags in ["--queue mail", "--queue mail --failed", "--queue mail --failed --limit 1"] {
        assert_eq!(list_ids(&rig, flags), [mail_id.as_str()]);
    }
    assert_eq!(list_ids(&rig, "--failed").len(), 4);
    rig.start(&format!("jobs {} --queue mail --retry", chart_ids[0])).fails_with("belongs to queue chart-jobs");
    assert_eq!(list_ids(&rig, "--queue mail --failed --retry"), [mail_id]);
    assert_eq!(["mail", "mail-poison", "chart-jobs", "chart-jobs-poison"].map(|queue| rig.count(queue)), [1, 0, 0, 3]);
}

#[test]
fn submit_with_conflict_succeeds_only_if_data_is_stored() {
    let rig = Rig::new();
    rig.write("x.csv", csv(1));
    for (status, code) in [("409 Conflict", "BlobImmutableDueToPolicy"), ("412 Failed", "LeaseIdMissing")] {
        rig.relay.state().refused = Some(("put /devstoreaccount1/chart-data/", status, code));
        rig.start("submit x.csv").fails_with(code);
    }
    rig.relay.state().refused = None;
    assert_eq!(rig.count("chart-jobs"), 0);

    let input = submit_file(&rig)["input"].as_str().unwrap().to_owned();
    let stored = rig.download(&input).unwrap();
    submit_file(&rig);
    assert_eq!(rig.download(&input).unwrap(), stored);

    rig.upload(&input, "truncated");
    submit_file(&rig);
    assert_eq!(rig.download(&input).unwrap().0, stored.0);
}

fn send_to_queue(rig: &Rig, queue: &str, message: impl ToString) -> String {
    rig.runtime.block_on(rig.account.queue(queue).unwrap().send(&message.to_string())).unwrap()
}

#[cfg(unix)]
#[test]
fn exec_with_done_id_skips_only_same_body_of_same_queue() {
    let rig = Rig::new();
    let run_message = |queue: &str, message: Value| {
        send_to_queue(&rig, queue, message);
        rig.run(&format!("work --drain --queue {queue} --exec cat")).stdout()
    };
    let first = json!({"$text": "first", "$id": "j1"});
    let long = json!({"$blob": "chart-data/long", "$id": "j1"});
    assert_eq!(run_message("mail", first.clone()), "first");
    let row = rig.row("j1");
    assert_eq!(run_message("mail", first.clone()), "");
    assert_eq!(run_message("other", first), "first");
    rig.upload("chart-data/long", "second");
    assert_eq!(run_message("mail", long.clone()), "second");
    assert_eq!(run_message("mail", long), "");
    assert_eq!(rig.count("mail-poison"), 0);
    assert_eq!(run_message("mail", json!({"$blob": "payroll/a", "$id": "j1"})), "");
    assert_eq!(rig.count("mail-poison"), 1);
    assert_eq!(rig.row("j1"), row);

    let mut without_fingerprint = build_row("old", "2026-01-01T00:00:00Z");
    without_fingerprint["Status"] = json!("done");
    put_entity(&rig, "ChartJobs", "old", "", without_fingerprint);
    assert_eq!(run_message("chart-jobs", json!({"$text": "any", "$id": "old"})), "");
}

#[test]
fn jobs_with_one_id_in_two_queues_keep_separate_rows() {
    let rig = Rig::new();
    let message_ids = ["fast", "slow"].map(|queue| {
        let message_id = send_to_queue(&rig, queue, job("daily", "chart-data/missing.csv"));
        rig.run(&format!("work --drain --queue {queue}"));
        message_id
    });
    assert_eq!(list_ids(&rig, "--queue fast --failed"), ["daily"]);
    assert_eq!(list_ids(&rig, "--queue slow --failed"), [message_ids[1].as_str()]);
    rig.run("jobs --failed --retry");
    assert_eq!(["fast", "slow", "fast-poison", "slow-poison"].map(|queue| rig.count(queue)), [1, 1, 0, 0]);

    rig.write("x.csv", csv(1));
    let [first, second, third] = ["one", "two", "two"].map(|queue| {
        rig.run(&format!("submit x.csv --queue {queue}"));
        list_ids(&rig, &format!("--queue {queue}")).concat()
    });
    assert_eq!([&second, &third], [&format!("{first}-2"); 2]);
}

#[cfg(unix)]
#[test]
fn retry_of_long_message_uses_data_container_of_worker() {
    let rig = Rig::new();
    let text = "y".repeat(65_530);
    rig.send(&text);
    rig.run("work --drain --data-container mine --max-tries 1 --exec false");
    rig.run("jobs --failed --retry");
    assert!(rig.run("work --drain --data-container mine --exec cat").stdout() == text);
}
