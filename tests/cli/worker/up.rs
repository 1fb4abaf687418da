//! `lazulite up`.

use std::fs;
use std::path::Path;

use super::rig::{Rig, csv, job};
use crate::support::{FREE_PORTS, Process, eventually, lazulite};

const WEATHER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/seattle-weather.csv");

fn up(folder: &Path, words: &str) -> Process {
    Process::start(&mut lazulite(folder, &format!("up {words} {FREE_PORTS}")))
}

fn charts(folder: &Path, up: &Process) -> Vec<Vec<u8>> {
    let pngs: Vec<_> = up.stdout().lines().map(|path| fs::read(folder.join(path)).unwrap()).collect();
    assert!(pngs.iter().all(|png| png.starts_with(b"\x89PNG")));
    pngs
}

#[test]
fn up_prints_the_charts_path_and_runs_on() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(WEATHER, folder.path().join("seattle-weather.csv")).unwrap();
    let mut up = up(folder.path(), "seattle-weather.csv");
    eventually("the chart is done", || up.stderr().contains("Waiting for more jobs") || up.has_exited());
    assert!(
        Path::new(&up.stdout()).starts_with("charts") && up.stdout().contains("seattle-weather-"),
        "{}",
        up.stderr()
    );
    assert_eq!(charts(folder.path(), &up).len(), 1);
    assert!(!up.has_exited());
    #[cfg(unix)]
    {
        up.signal("INT");
        up.succeeds();
    }
}

#[test]
fn up_once_saves_one_chart_a_file_and_again_from_storage() {
    let folder = tempfile::tempdir().unwrap();
    for (seed, name) in [(1, "a"), (2, "b")] {
        fs::create_dir(folder.path().join(name)).unwrap();
        fs::write(folder.path().join(name).join("x.csv"), csv(seed)).unwrap();
    }
    let first = charts(folder.path(), &up(folder.path(), "a/x.csv b/x.csv --once --out first").succeeds());
    assert_eq!(fs::read_dir(folder.path().join("first")).unwrap().count(), 2);
    assert_ne!(first[0], first[1]);
    assert_eq!(charts(folder.path(), &up(folder.path(), "a/x.csv b/x.csv --once --out again --tls").succeeds()), first);
}

#[test]
fn up_names_a_bad_file_charts_the_rest_and_fails() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("good.csv"), csv(1)).unwrap();
    fs::write(folder.path().join("bad.json"), "[{\"a\": 1},\n{\"a\": }]").unwrap();
    let up = up(folder.path(), "bad.json good.csv --once").fails_with("bad.json, line 2");
    assert_eq!(charts(folder.path(), &up).len(), 1);
}

#[test]
fn up_with_allow_container_writes_only_there() {
    let mut rig = Rig::new();
    rig.upload("chart-data/x.csv", csv(1));
    for container in ["reports", "payroll"] {
        let mut message = job(container, "chart-data/x.csv");
        message["output"]["blob"] = format!("{container}/a.png").into();
        rig.send(message);
    }
    rig.kill_server();
    let up = up(&rig.path(""), "--location storage --allow-container reports");
    eventually("the allowed chart is saved", || up.stdout().contains("a-"));
    eventually("the other job fails", || up.stderr().contains("--allow-container payroll"));
    assert_eq!(charts(&rig.path(""), &up).len(), 1);
}
