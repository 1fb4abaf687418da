//! `lazulite chart`.

use std::fs;
use std::path::Path;

use crate::support::{ROOT, folder_with, lazulite, outcome};

const SALES: &str = "day,\"net, $\",cost\n2025-01-01,5,3\n2025-01-02,,4\n2025-01-03,7,6\n";

/// The PNG if the command succeeds, and stderr if it fails.
fn chart(folder: &Path, args: &[&str]) -> Result<Vec<u8>, String> {
    let path = outcome(lazulite(folder, "chart").args(args))?;
    Ok(fs::read(folder.join(path.trim_end())).unwrap())
}

fn size(png: &[u8]) -> [u32; 2] {
    [16, 20].map(|at| u32::from_be_bytes(png[at..at + 4].try_into().unwrap()))
}

#[test]
fn the_example_needs_no_flags_and_always_gives_the_same_small_png() {
    let folder = folder_with(&[]);
    let draw = || chart(folder.path(), &[&format!("{ROOT}/examples/seattle-weather.csv"), "-o", "a.png"]).unwrap();
    let png = draw();
    assert_eq!(size(&png), [1200, 630]);
    assert!(png.len() < 40_000 && png == draw(), "{} bytes", png.len());
}

#[test]
fn flags_draw_what_the_same_spec_does() {
    let spec = r#"{"title": "Old", "mark": "area", "encoding": {"x": {"field": "day"}, "y": {"field": "net, $", "title": "Net, $"}}}"#;
    let folder = folder_with(&[("in.csv", SALES), ("spec.json", spec)]);
    let common = ["in.csv", "-o", "a.png", "--title", "Net", "--width", "400", "--height", "300", "--scale", "2"];
    let draw = |args: &[&str]| chart(folder.path(), &[&common, args].concat()).unwrap();
    let png = draw(&["--spec", "spec.json"]);
    assert_eq!(size(&png), [800, 600]);
    assert!(png == draw(&["--mark", "area", "--x", "day", "--y", "net, $"]));
    assert!(png != draw(&["--spec", "spec.json", "--theme", "dark"]));
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let spec = r#"{"mark": "line", "encoding": {"x": {"feild": "day"}}}"#;
    let folder = folder_with(&[("in.csv", SALES), ("spec.json", spec)]);
    let cases = [
        (["--y", "cots"], r#"in.csv: --y: there is no column "cots"; the nearest are "cost""#),
        (["--spec", "spec.json"], "spec.json: encoding.x.feild: unknown key"),
        (["--font", "in.csv"], "in.csv: not a TrueType or OpenType font"),
        (["--width", "100000"], "over the limit of 8192"),
    ];
    for ([flag, value], message) in cases {
        let error = chart(folder.path(), &["in.csv", "-o", "a.png", flag, value]).unwrap_err();
        assert!(error.contains(message) && !folder.path().join("a.png").exists(), "{error}");
    }
    assert!(chart(folder.path(), &["in.csv", "-o", "./in.csv"]).unwrap_err().contains("ends in .png"));
    assert_eq!(fs::read_to_string(folder.path().join("in.csv")).unwrap(), SALES);
}

#[test]
fn chart_with_dashes_reads_stdin_and_writes_stdout() {
    let directory = folder_with(&[("in.csv", SALES)]);
    let mut command = lazulite(directory.path(), "chart - -o -");
    let output = command.stdin(fs::File::open(directory.path().join("in.csv")).unwrap()).output().unwrap();
    assert!(output.stdout == chart(directory.path(), &["in.csv", "-o", "a.png"]).unwrap());
    let error = outcome(&mut lazulite(directory.path(), "chart - -o -")).unwrap_err();
    assert!(error.contains("standard input: the file is empty"), "{error}");
}

#[test]
fn emit_writes_only_files_of_its_format() {
    let directory = folder_with(&[("in.json", r#"[{"city": "Oslo", "rain": 3}]"#)]);
    let run = |arguments| outcome(&mut lazulite(directory.path(), &format!("chart in.json {arguments}")));
    assert_eq!(run("--emit data").unwrap(), "{\"x\":\"Oslo\",\"y\":3,\"layer\":0}\n");
    run("--emit spec -o spec.json").unwrap();
    assert_eq!(fs::read_to_string(directory.path().join("spec.json")).unwrap(), run("--emit spec").unwrap());
    assert!(run("--emit spec -o a.png").unwrap_err().contains("ends in .json"));
    assert!(run("--emit data -o a.csv").unwrap_err().contains("ends in .jsonl"));
    assert!(run("--emit spec -o ./in.json").unwrap_err().contains("is being read"));
}

#[test]
fn every_spec_in_the_gallery_draws() {
    let folder = folder_with(&[]);
    let page = fs::read_to_string(format!("{ROOT}/docs/gallery.md")).unwrap();
    let specs: Vec<_> = page.split(['(', ')']).filter(|link| link.ends_with(".json")).collect();
    assert!(specs.len() > 10);
    for spec in specs {
        let data = if spec.contains("weather") { "examples/seattle-weather.csv" } else { "docs/gallery/sales.csv" };
        let (data, spec) = (format!("{ROOT}/{data}"), format!("{ROOT}/docs/{spec}"));
        chart(folder.path(), &[&data, "-o", "a.png", "--spec", &spec, "--width", "480", "--height", "320"]).unwrap();
    }
}
