//! `lazulite pack`.

use std::fs;
use std::path::Path;

use crate::support::{folder_with, lazulite, outcome};

const WEATHER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/seattle-weather.csv");

fn pack(folder: &Path, args: &[&str]) -> Result<String, String> {
    outcome(lazulite(folder, "pack").args(args))
}

#[test]
fn a_file_passes_through_every_format_unchanged() {
    let csv = "day,id,total\n2024-01-31,007,1.5\n2024-02-01,\"a,b\",\n";
    let folder = folder_with(&[("in.csv", csv)]);
    let chain = ["in.csv", "a.xml.gz", "a.json", "a.short.json.zst", "a.jsonl", "a.pb", "a.tsv", "a.PARQUET"];
    for pair in chain.windows(2) {
        assert!(pack(folder.path(), &[pair[0], "-o", pair[1]]).unwrap().contains("2 rows, 3 columns"));
    }
    assert_eq!(pack(folder.path(), &["a.PARQUET", "-o", "-", "--format", "csv"]).unwrap(), csv);
    assert!(fs::read(folder.path().join("a.xml.gz")).unwrap().starts_with(&[0x1f, 0x8b]));
}

#[test]
fn smallest_parquet_is_a_twentieth_of_the_example() {
    let folder = tempfile::tempdir().unwrap();
    pack(folder.path(), &[WEATHER, "-o", "a.parquet", "--smallest"]).unwrap();
    let size = |path: &Path| fs::metadata(path).unwrap().len();
    assert!(size(&folder.path().join("a.parquet")) * 20 < size(Path::new(WEATHER)));
    let back = pack(folder.path(), &["a.parquet", "-o", "-", "--format", "csv"]).unwrap();
    assert!(back.lines().eq(fs::read_to_string(WEATHER).unwrap().lines()));
}

#[test]
fn a_failure_names_its_cause_and_loses_nothing() {
    let folder = folder_with(&[("in.csv", "day;n\n01/02/2024;1\n")]);
    fs::write(folder.path().join("out.csv"), "kept").unwrap();
    for (args, cause) in [
        (&["in.csv", "-o", "out.csv"][..], "in.csv, line 2: \"01/02/2024\" in column \"day\" is ambiguous"),
        (&["missing.csv", "-o", "out.csv"], "missing.csv: "),
        (&["in.csv", "-o", "out.doc"], "names no format"),
        (&["in.csv", "-o", "out.csv", "--smallest"], "--smallest is for Parquet"),
        (&["out.csv", "-o", "./out.csv"], "is the file being read"),
    ] {
        let error = pack(folder.path(), args).unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs::read_to_string(folder.path().join("out.csv")).unwrap(), "kept");
    }
    pack(folder.path(), &["in.csv", "-o", "out.csv", "--date-order", "dmy"]).unwrap();
    assert_eq!(fs::read_to_string(folder.path().join("out.csv")).unwrap(), "day,n\n2024-02-01,1\n");
}

#[test]
fn formulas_are_escaped_on_request() {
    let folder = folder_with(&[("in.csv", "a,b\n=1+1,-2\n＝1+1,3\n\" =1+1\",4\n-,5\n")]);
    assert_eq!(
        pack(folder.path(), &["in.csv", "-o", "-", "--format", "csv", "--escape-formulas"]).unwrap(),
        "a,b\n'=1+1,-2\n'＝1+1,3\n' =1+1,4\n-,5\n"
    );
}

#[test]
fn compare_reports_the_sizes_that_pack_writes() {
    let folder = folder_with(&[("in.csv", "x,y\n1,a\n2,b\n")]);
    let report =
        pack(folder.path(), &["in.csv", "--compare", "--json", "--bandwidth", "8kbit", "--chart-size", "1kB"]).unwrap();
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let xml = &report["formats"][0];
    pack(folder.path(), &["in.csv", "-o", "a.xml.gz"]).unwrap();
    assert_eq!(xml["gzip"]["bytes"], fs::metadata(folder.path().join("a.xml.gz")).unwrap().len());
    assert_eq!(report["bandwidth_bytes_per_second"], 1000.0);
    assert!(xml["gzip"]["jobs_per_hour"].as_u64() > xml["raw"]["jobs_per_hour"].as_u64());
    assert!(pack(folder.path(), &["in.csv", "--compare"]).unwrap().contains("DataTable XML"));
}

#[test]
fn pack_dash_reads_standard_input() {
    let directory = folder_with(&[("in", "[{\"a\": {\"b\": 1}}]"), ("empty", "")]);
    let pack_input = |name: &str| {
        let input = fs::File::open(directory.path().join(name)).unwrap();
        outcome(lazulite(directory.path(), "pack").args(["-", "-o", "-", "--format", "csv"]).stdin(input))
    };
    assert_eq!(pack_input("in").unwrap(), "a.b\n1\n");
    assert!(pack_input("empty").unwrap_err().contains("standard input: the file is empty"));
}

#[test]
fn escape_formulas_mixed_offsets_are_kept() {
    let csv = "time\n2024-01-31T23:30:00+01:00\n2024-07-31T12:00:00+02:00\n";
    let directory = folder_with(&[("in.csv", csv)]);
    assert_eq!(pack(directory.path(), &["in.csv", "-o", "-", "--format", "csv", "--escape-formulas"]).unwrap(), csv);
}
