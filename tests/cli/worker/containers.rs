//! Which blobs a message can make the worker read, overwrite and delete, and what a forbidden one does to the worker.

use serde_json::{Value, json};

use super::rig::{Rig, csv, job};

const FORBIDDEN: &str = "403 Forbidden";
const FORBIDDEN_CODES: [&str; 3] = ["AuthorizationFailure", "AuthorizationPermissionMismatch", "AuthenticationFailed"];

fn build_job_with_output(id: &str, output: &str) -> Value {
    let mut message = job(id, "chart-data/x.csv");
    message["output"]["blob"] = json!(output);
    message
}

/// Variants of `payroll/NAME`, direct or relative to `chart-data`.
fn list_path_variants(name: &str) -> Vec<String> {
    let prefixes = [
        "payroll/",
        "chart-data/../payroll/",
        r"chart-data/..\payroll\",
        r"chart-data\..\payroll/",
        "chart-data/.. /payroll/",
        "chart-data/.\t./payroll/",
        "chart-data/%2e%2e/payroll/",
        "chart-data/..%2Fpayroll%2F",
        "chart-data/..%5Cpayroll%5C",
        "chart-data//payroll/",
    ];
    prefixes.map(|prefix| format!("{prefix}{name}")).into()
}

#[test]
fn output_blob_outside_allowed_containers_is_not_overwritten() {
    let rig = Rig::new();
    rig.upload("chart-data/x.csv", csv(1));
    rig.upload("payroll/scan.png", "original");
    for (index, output) in list_path_variants("scan.png").iter().enumerate() {
        rig.send(build_job_with_output(&index.to_string(), output));
    }
    rig.send(build_job_with_output("new-container", "other/a.png"));
    rig.run("work --drain");
    assert_eq!(rig.download("payroll/scan.png").unwrap().0, b"original");
    assert_eq!(rig.download("other/a.png"), None);
    assert!(rig.row("0")["Error"].as_str().unwrap().contains("--allow-container payroll"));

    rig.run("jobs 0 --retry");
    rig.run("work --drain --allow-container other --allow-container payroll");
    assert!(rig.download("payroll/scan.png").unwrap().0.starts_with(b"\x89PNG"));
}

#[test]
fn output_blob_in_named_containers_is_written() {
    let rig = Rig::new();
    rig.upload("chart-data/x.csv", csv(1));
    for container in ["pictures", "uploads", "charts"] {
        rig.send(build_job_with_output(container, &format!("{container}/a.png")));
    }
    rig.run("work --drain --chart-container pictures --data-container uploads");
    assert_eq!(["pictures", "uploads", "charts"].map(|id| rig.row(id)["Status"].clone()), ["done", "done", "failed"]);
}

#[cfg(unix)]
#[test]
fn long_message_outside_allowed_containers_is_neither_read_nor_deleted() {
    let rig = Rig::new();
    rig.upload("payroll/a.csv", "salary");
    let mut messages: Vec<_> = list_path_variants("a.csv").into_iter().map(|name| json!({"$blob": name})).collect();
    rig.upload("chart-data/nested", messages[0].to_string());
    messages.push(json!({"$blob": "chart-data/nested"}));
    messages.push(json!({"$text": messages[0].to_string()}));
    for message in &messages {
        rig.send(message);
    }
    assert_eq!(rig.run("work --drain --exec cat").stdout(), "");
    assert!(rig.download("payroll/a.csv").is_some());
    assert_eq!(rig.count("chart-jobs-poison"), messages.len() as u64);

    rig.send(&messages[0]);
    assert_eq!(rig.run("work --drain --allow-container payroll --exec cat").stdout(), "salary");
    assert_eq!(rig.download("payroll/a.csv"), None);
}

#[test]
fn default_output_of_another_job_is_not_overwritten() {
    let rig = Rig::new();
    rig.write("first.csv", csv(1));
    rig.write("second.csv", csv(2));
    // Both jobs have the default name charts/a-b-c.png.
    rig.upload("chart-data/a-b.csv", csv(1));
    rig.upload("chart-data/a.csv", csv(2));
    rig.send(job("c", "chart-data/a-b.csv"));
    rig.send(job("b-c", "chart-data/a.csv"));
    rig.run("work --drain");
    for (id, file) in [("c", "first.csv"), ("b-c", "second.csv")] {
        let (png, _) = rig.download(rig.row(id)["Output"].as_str().unwrap()).unwrap();
        assert!(rig.is_chart_of(&png, file), "{id}");
    }
}

#[test]
fn work_with_blob_service_rejecting_any_blob_stops_and_spends_no_try() {
    let rig = Rig::new();
    rig.upload("inputs/x.csv", csv(1));
    rig.upload("chart-data/x.csv", csv(1));
    rig.upload("chart-data/long", job("long", "inputs/x.csv").to_string());
    rig.send(job("elsewhere", "inputs/x.csv"));
    rig.send(build_job_with_output("named-output", "charts/a.png"));
    rig.send(json!({"$blob": "chart-data/long"}));
    let mut refusals = Vec::from(FORBIDDEN_CODES.map(|code| ("head /", FORBIDDEN, code)));
    refusals.extend([
        ("head /", FORBIDDEN, "AuthorizationServiceMismatch"),
        ("head /", "400 Bad Request", "InvalidUri"),
        ("head /", "404 Not Found", "ResourceNotFound"),
        ("put /devstoreaccount1/charts", FORBIDDEN, "AuthorizationPermissionMismatch"),
    ]);
    for refusal @ (_, _, code) in refusals {
        rig.relay.state().refused = Some(refusal);
        rig.start("work --drain --max-tries 1").fails_with(code);
        assert_eq!([rig.count("chart-jobs"), rig.count("chart-jobs-poison")], [3, 0], "{code}");
    }
    rig.relay.state().refused = None;
    assert!(rig.run("work --drain --max-tries 1").stderr().contains("3 done, 0 poisoned"));
    assert!(rig.rows().iter().all(|row| row["Tries"] == 1));
}

#[test]
fn work_with_one_forbidden_blob_fails_only_its_job() {
    let rig = Rig::new();
    rig.upload("chart-data/x.csv", csv(1));
    for (index, (request, message)) in [
        ("head /devstoreaccount1/payroll/", job("0", "payroll/x.csv")),
        ("head /devstoreaccount1/chart-data/private", job("1", "chart-data/private.csv")),
        ("put /devstoreaccount1/charts/private", build_job_with_output("2", "charts/private.png")),
    ]
    .into_iter()
    .enumerate()
    {
        rig.relay.state().refused = Some((request, FORBIDDEN, FORBIDDEN_CODES[index]));
        rig.send(message);
        rig.send(job(&format!("permitted-{index}"), "chart-data/x.csv"));
        assert!(rig.run("work --drain --max-tries 2 --retry-delay 0").stderr().contains("1 done, 1 poisoned"));
        assert!(rig.row(&index.to_string())["Error"].as_str().unwrap().contains(FORBIDDEN_CODES[index]));
    }
    let requests = rig.relay.state().requests.clone();
    let probe = requests.iter().find(|request| request.starts_with("put /devstoreaccount1/charts/lazulite-access"));
    let probe_name = probe.unwrap().split(' ').nth(1).unwrap().trim_prefix("/devstoreaccount1/");
    assert_eq!(rig.download(probe_name), None);
}

#[cfg(unix)]
#[test]
fn exec_without_blob_permission_defers_long_message_and_runs_others() {
    for code in ["AuthorizationServiceMismatch", "AuthorizationPermissionMismatch"] {
        let rig = Rig::new();
        rig.upload("chart-data/long", "long");
        rig.relay.state().refused = Some(("head /", FORBIDDEN, code));
        rig.send(json!({"$blob": "chart-data/long"}));
        let short_id = rig.send("short");
        rig.start("work --drain --concurrency 1 --max-tries 1 --exec cat").fails_with("left in the queue");
        assert_eq!(rig.row(&short_id)["Status"], "done", "{code}");
        assert_eq!(rig.rows().len(), 1);
        assert_eq!([rig.count("chart-jobs"), rig.count("chart-jobs-poison")], [1, 0]);
        assert_eq!(rig.take_all("chart-jobs"), [""; 0]);
    }
}
