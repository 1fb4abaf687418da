//! Chart jobs, from `submit` and from other senders, through `work` to `jobs`.

use std::io::{Read, Write};
use std::net::TcpStream;

use lazulite_wire::text::{Base64, Text};
use lazulite_worker::chart::ChartJob;
use serde_json::json;

use super::rig::{Rig, SMALL, csv, job};
use crate::support::{Process, eventually};

fn chart(rig: &Rig, id: &str) -> Vec<u8> {
    let row = rig.row(id);
    rig.download(row["Output"].as_str().unwrap_or_else(|| panic!("{id} has no chart: {row}"))).unwrap().0
}

fn submit(rig: &Rig, words: &str) -> Vec<String> {
    let submitted = rig.run(&format!("submit {words} {SMALL}")).stdout();
    submitted.lines().map(|line| line.split('\t').next().unwrap().to_owned()).collect()
}

#[test]
fn submitted_files_are_listed_drawn_and_never_drawn_twice() {
    let rig = Rig::new();
    rig.write("a/x.csv", csv(1));
    rig.write("b/x.csv", csv(2));
    let ids = submit(&rig, "a/x.csv b/x.csv --title Sales");
    assert_eq!(rig.jobs(&ids[0])["status"], "queued");

    assert!(rig.run("work --drain").stderr().contains("2 done, 0 poisoned"));
    assert!(rig.is_chart_of(&chart(&rig, &ids[0]), "a/x.csv --title Sales"));
    assert!(rig.is_chart_of(&chart(&rig, &ids[1]), "b/x.csv --title Sales"));

    assert_eq!(submit(&rig, "a/x.csv --title Sales --wait"), ids[..1]);
    assert_eq!(rig.count("chart-jobs"), 0);
    rig.write("a/x.csv", csv(3));
    let newest = submit(&rig, "a/x.csv --title Sales").remove(0);
    assert!(!ids.contains(&newest));

    rig.relay.state().requests.clear();
    let listed = rig.jobs("");
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["id"]), (3, &json!(newest)));
    let key_conditions = ["(partitionkey='", "filter=partitionkey+eq+", "filter=partitionkey+gt+"];
    let by_key = |request: &String| key_conditions.iter().any(|condition| request.contains(condition));
    assert!(rig.relay.state().requests.iter().all(by_key));
    rig.start("jobs no-such-job").fails_with("there is no job");
}

#[test]
fn submit_waits_saves_and_draws_a_deleted_chart_again() {
    let rig = Rig::new();
    rig.write("x.csv", csv(1));
    let _worker = rig.start("work --max-poll-pause 1");
    let id = submit(&rig, "x.csv --wait").remove(0);
    let blob = rig.account.blob(&format!("charts/x-{id}.png").parse().unwrap()).unwrap();
    rig.runtime.block_on(blob.delete()).unwrap();

    submit(&rig, "x.csv --wait --out copies");
    assert!(rig.is_chart_of(&std::fs::read(rig.path(&format!("copies/x-{id}.png"))).unwrap(), "x.csv"));
    rig.start("submit x.csv --y sale").fails_with("\"sales\"");
}

#[test]
fn any_sender_may_use_any_format_encoding_and_length() {
    let rig = Rig::new();
    rig.write("x.csv", csv(1));
    for name in ["x.xml.gz", "x.json", "x.parquet"] {
        rig.run(&format!("pack x.csv -o {name}"));
        rig.upload(&format!("inputs/a b+%/{name}"), std::fs::read(rig.path(name)).unwrap());
    }
    rig.send(job("o'brien & <co> 100%", "inputs/a b+%/x.xml.gz"));
    rig.send(Base64(job("base64", "inputs/a b+%/x.json").to_string()).to_text());
    rig.upload("chart-data/long", format!("{}{}", job("long", "inputs/a b+%/x.parquet"), " ".repeat(100_000)));
    rig.send(json!({"$blob": "chart-data/long"}));

    rig.run("work --drain");
    for id in ["o'brien & <co> 100%", "base64", "long"] {
        assert!(rig.is_chart_of(&chart(&rig, id), "x.csv"), "{id}");
    }
    assert_eq!(rig.download("chart-data/long"), None);
    assert_eq!(rig.jobs("").as_array().unwrap().len(), 3);
}

#[test]
fn job_takes_every_read_option_and_errors_name_its_keys() {
    let rig = Rig::new();
    let text = "export\nday~code~sales~spare\nd~c~s~x\n01/02/2024~7~1.234 €\n02/02/2024~8~2.000 €~1\n";
    rig.write("x.txt", text);
    rig.upload("inputs/x.txt", text);
    let mut complete = job("complete", "inputs/x.txt");
    complete["data"] = json!({"blob": "inputs/x.txt", "delimiter": "~", "headerLine": 2.0, "dataLine": 4, "padRows": true,
        "columns": ["day", "code", "sales"], "text": ["code"], "number": ["sales"], "dateOrder": "dmy", "decimal": "comma",
        "encoding": "utf-8", "table": null});
    complete["output"]["width"] = json!(320.0);
    complete["chart"] = json!(null);
    let mut ambiguous = complete.clone();
    ambiguous["id"] = json!("ambiguous");
    ambiguous["data"]["dateOrder"] = json!(null);
    let mut wide = job("wide", "inputs/x.txt");
    wide["output"]["width"] = json!(9000);
    [complete, ambiguous, wide].into_iter().for_each(|job| _ = rig.send(job));

    rig.run("work --drain");
    let flags = "--delimiter ~ --header-line 2 --data-line 4 --pad-rows --columns day,code,sales --text code \
        --number sales --date-order dmy --decimal comma";
    assert!(rig.is_chart_of(&chart(&rig, "complete"), &format!("x.txt {flags}")));
    for (id, cause) in [("ambiguous", r#""data.dateOrder": "dmy""#), ("wide", "output.width: 9000")] {
        let error = rig.row(id)["Error"].as_str().unwrap().to_owned();
        assert!(error.contains(cause) && !error.contains("--"), "{error}");
    }
}

#[test]
fn job_decodes_text_with_blob_charset() {
    let rig = Rig::new();
    // Detection takes these bytes for windows-1252.
    let text = b"city,sales\nZ\xfcrich,12\nM\xe1laga,7\n";
    rig.write("x.csv", text);
    let blob = rig.account.blob(&"inputs/x.csv".parse().unwrap()).unwrap();
    rig.runtime.block_on(blob.write(text[..].into(), "text/csv; charset=\"ISO-8859-7\"")).unwrap();
    rig.send(job("greek", "inputs/x.csv"));
    rig.run("work --drain");
    assert!(rig.is_chart_of(&chart(&rig, "greek"), "x.csv --encoding iso-8859-7"));
    assert!(!rig.is_chart_of(&chart(&rig, "greek"), "x.csv"));
}

#[test]
fn submit_prints_notes_once_and_stores_them_in_row() {
    let rig = Rig::new();
    rig.write("x.csv", "date,sales\n45292,$3\n45293,$5\n");
    let _worker = rig.start("work --max-poll-pause 1");
    let submitted = rig.run(&format!("submit x.csv --wait {SMALL}"));
    assert_eq!(submitted.stderr().matches("Excel serial dates").count(), 1, "{}", submitted.stderr());
    let id = submitted.stdout().split('\t').next().unwrap().to_owned();
    assert!(rig.row(&id)["Notes"].as_str().unwrap().contains("Excel serial dates"));
    assert!(rig.is_chart_of(&chart(&rig, &id), "x.csv"));
}

#[test]
fn only_the_charts_columns_are_fetched_and_only_once() {
    let rig = Rig::new();
    let mut random = fastrand::Rng::with_seed(1);
    let row = |x| format!("{x},{},{},{}\n", random.f64(), random.u8(..), random.f64());
    rig.write("wide.csv", format!("x,a,y,b\n{}", (0..10_000).map(row).collect::<String>()));
    rig.run("pack wide.csv -o wide.parquet");
    let parquet = std::fs::read(rig.path("wide.parquet")).unwrap();
    rig.upload("inputs/wide", parquet.clone());
    let spec = json!({"mark": "line", "encoding": {"x": {"field": "x"}, "y": {"field": "y"}}});
    rig.write("spec.json", spec.to_string());
    for id in ["one", "two", "three"] {
        let mut job = job(id, "inputs/wide");
        job["chart"] = spec.clone();
        rig.send(job);
    }

    rig.run("work --drain");
    assert!(rig.is_chart_of(&chart(&rig, "three"), "wide.csv --spec spec.json"));
    let relay = rig.relay.state();
    assert!(relay.blob_bytes_down < parquet.len() / 3, "{} of {}", relay.blob_bytes_down, parquet.len());
    let reads: Vec<_> =
        relay.requests.iter().filter(|request| request.starts_with("get /devstoreaccount1/inputs")).collect();
    assert_eq!(reads.len(), 3, "the footer and two columns: {reads:#?}");
    assert!(reads.iter().all(|read| read.contains("if-match: ")));
}

#[test]
fn a_repeat_changes_nothing_and_new_data_is_a_new_job() {
    let rig = Rig::new();
    let mut daily = job("daily", "inputs/x.csv");
    daily["output"]["blob"] = json!("charts/daily.png");
    let mut worker = rig.start("work --max-poll-pause 1");
    let mut run = || {
        let id = rig.send(&daily);
        eventually("the queue is empty", || rig.count("chart-jobs") == 0 || worker.has_exited());
        (id, rig.row("daily"), rig.download("charts/daily.png").unwrap())
    };
    rig.upload("inputs/x.csv", csv(1));
    let (_, row, png) = run();
    let (_, same_row, same_png) = run();
    assert_eq!((&same_row, &same_png, rig.rows().len()), (&row, &png, 1));

    rig.upload("inputs/x.csv", csv(2));
    rig.write("new.csv", csv(2));
    let (message_id, same_row, (new_png, _)) = run();
    assert!(rig.is_chart_of(&new_png, "new.csv"));
    assert_eq!((same_row, &rig.row(&message_id)["Status"]), (row, &json!("done")));
}

#[test]
fn hopeless_jobs_are_poisoned_at_once_and_can_be_retried() {
    let rig = Rig::new();
    rig.upload("inputs/x.csv", csv(1));
    let mut wrong_column = job("wrong-column", "inputs/x.csv");
    wrong_column["chart"] = json!({"mark": "line", "encoding": {"x": {"field": "day"}, "y": {"field": "sale"}}});
    rig.send(wrong_column);
    rig.send(json!({"id": "wrong-key", "data": {"url": "x"}}));
    let not_json = rig.send("hello");
    let early = rig.send(json!({"data": {"blob": "inputs/late.csv"}, "output": {"width": 320, "height": 200}}));

    assert!(rig.run("work --drain").stderr().contains("0 done, 4 poisoned"));
    for (id, cause) in [
        ("wrong-column", "\"sales\""),
        ("wrong-key", "data.url: unknown key"),
        (&not_json, "not a JSON"),
        (&early, "inputs/late.csv: 404"),
    ] {
        let job = rig.jobs(id);
        assert_eq!((&job["status"], &job["tries"]), (&json!("failed"), &json!(1)));
        assert!(job["error"].as_str().unwrap().contains(cause), "{job}");
    }

    rig.upload("inputs/late.csv", csv(2));
    rig.run(&format!("jobs {early} --retry"));
    assert_eq!(rig.jobs("--failed").as_array().unwrap().len(), 3);
    rig.run("jobs --failed --retry");
    assert_eq!((rig.count("chart-jobs"), rig.count("chart-jobs-poison")), (4, 0));
    assert!(rig.run("work --drain").stderr().contains("1 done, 3 poisoned"));
    assert_eq!((&rig.row(&early)["Status"], rig.rows().len()), (&json!("done"), 4));
    assert_eq!((rig.jobs("").as_array().unwrap().len(), rig.jobs("--failed").as_array().unwrap().len()), (4, 3));
    rig.start(&format!("jobs {early} --retry")).fails_with("only a failed job");
}

#[test]
fn outdated_index_entries_hide_no_job() {
    let rig = Rig::new();
    (0..4).for_each(|_| _ = rig.send("not a job"));
    rig.run("work --drain");
    let (failed, table) = (rig.jobs("--failed"), rig.account.table("ChartJobs").unwrap());
    for job in &failed.as_array().unwrap()[..2] {
        rig.runtime.block_on(table.delete(job["id"].as_str().unwrap(), "")).unwrap();
    }
    assert_eq!(rig.jobs("--failed --limit 1"), json!([failed[2]]));
    assert_eq!(rig.jobs("--limit 2").as_array().unwrap().len(), 2);
}

#[test]
fn an_upload_that_another_writer_spoils_is_tried_again() {
    let rig = Rig::new();
    rig.upload("inputs/x.csv", csv(1));
    rig.send(job("spoilt", "inputs/x.csv"));
    rig.relay.state().refused_once = Some(("put /devstoreaccount1/charts/", "400 Bad", "InvalidBlockList"));
    assert!(rig.run("work --drain --retry-delay 0").stderr().contains("1 done, 0 poisoned, 1 retried"));
}

#[test]
fn an_outage_of_blobs_costs_no_try() {
    let rig = Rig::new();
    rig.upload("inputs/x.csv", csv(1));
    rig.send(job("patient", "inputs/x.csv"));
    rig.relay.state().blocked = Some("head /devstoreaccount1/inputs");
    let worker = rig.start("work --drain --max-tries 1 --retry-delay 0");
    eventually("the job has been handed back twice", || worker.stderr().matches("will wait").count() >= 2);
    rig.relay.state().blocked = None;
    assert!(worker.succeeds().stderr().contains("1 done, 0 poisoned"));
    assert_eq!(rig.row("patient")["Tries"], 1);
}

#[test]
fn metrics_count_jobs_bytes_and_stages() {
    let rig = Rig::new();
    rig.upload("inputs/x.csv", csv(1));
    rig.send(job("one", "inputs/x.csv"));
    let worker = rig.start("work --metrics 127.0.0.1:0");
    eventually("the job is done", || worker.stdout().contains("one\tdone"));
    let log = worker.stderr();
    let address = log.split_once("http://").unwrap().1.split_once('/').unwrap().0;
    let value = |name: &str| {
        let (mut stream, mut page) = (TcpStream::connect(address).unwrap(), String::new());
        stream.write_all(b"GET /metrics HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        let value = page.lines().find_map(|line| line.strip_prefix(&format!("lazulite_worker_{name} ")));
        value.unwrap_or_else(|| panic!("{page}")).parse::<f64>().unwrap()
    };
    eventually("the job is counted", || value(r#"jobs_total{outcome="done"}"#) == 1.0);
    assert!(value(r#"bytes_total{direction="sent"}"#) > chart(&rig, "one").len() as f64);
    assert!(value(r#"stage_seconds_total{stage="draw"}"#) > 0.0);
    eventually("the worker is idle", || value(r#"bottleneck{limit="queue"}"#) == 1.0);
}

#[test]
fn a_wrong_key_or_sas_stops_a_command_and_is_not_shown() {
    let rig = Rig::new();
    let right = rig.connection_string();
    let key = format!("AccountKey={}", lazulite_wire::DEVELOPMENT_KEY);
    let run =
        |words, secret| Process::start(rig.command(words).args(["--connection-string", &right.replace(&key, secret)]));
    let refused = run("work", "AccountKey=c2VjcmV0").fails_with("403");
    rig.relay.state().targets = [0; 3];
    let unreached = run("jobs", "SharedAccessSignature=sv=2024-11-04&sig=c2VjcmV0").fails_with("cannot query table");
    assert!(!(refused.stderr() + &unreached.stderr()).contains("c2VjcmV0"));
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/job.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, format!("{:#}\n", ChartJob::json_schema())).unwrap();
    }
    let published: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(published == ChartJob::json_schema(), "run this test with UPDATE_SCHEMA=1");
}
