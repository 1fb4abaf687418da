//! Charts through the public interface: CSV and JSON in, pixels or a message out.

mod default_spec;
mod input;
mod marks;
mod transforms;

use std::io::Cursor;

use lazulite_chart::{Chart, Options, Plan, Result, Spec};
use lazulite_dataset::{ReadOptions, Table};
use serde_json::Value;

fn table(csv: &str) -> Table {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.csv");
    std::fs::write(&path, csv).unwrap();
    lazulite_dataset::read_path(&path, &ReadOptions::default()).unwrap()
}

fn small() -> Options {
    Options { width: 500, height: 340, ..Options::default() }
}

fn render(spec: Option<&Spec>, table: &Table, options: &Options) -> Result<Chart> {
    Plan::new(spec, &mut table.clone(), options)?.render(options)
}

/// What `--emit data` prints.
fn list_marks(plan: &Plan) -> Result<Vec<Value>> {
    let mut lines = Vec::new();
    plan.compute_marks()?.write_json_lines(&mut lines).unwrap();
    Ok(serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap).collect())
}

/// The values of `channels` for each mark, as in `North 8, South 4`.
fn format_marks(marks: &[Value], channels: &[&str]) -> String {
    let format_value = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let format_mark = |mark: &Value| Vec::from_iter(channels.iter().map(|key| format_value(&mark[key]))).join(" ");
    Vec::from_iter(marks.iter().map(format_mark)).join(", ")
}

fn draw(table: &Table, spec: &Value) -> Result<Chart> {
    render(Some(&Spec::from_json(&spec.to_string())?), table, &small())
}

/// The width of a PNG, and its pixels.
fn decode(png: &[u8]) -> (usize, Vec<[u8; 3]>) {
    let mut decoder = png::Decoder::new(Cursor::new(png));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().unwrap();
    assert_eq!(reader.info().color_type, png::ColorType::Indexed);
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut bytes).unwrap().width;
    (width as usize, bytes.as_chunks().0.to_vec())
}
