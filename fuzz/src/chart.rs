//! Chart specs and job messages, each drawn with data of its own. An input is two sections: the request, then CSV.

use lazulite_chart::{Hints, Options, Plan, Spec, select_columns};
use lazulite_dataset::{ReadOptions, Table, read_bytes};
use lazulite_worker::chart::{ChartJob, Output};

use crate::{Target, split_once};

pub const TARGET: Target = Target {
    name: "chart",
    parsers: &[(b's', |input| run(input, spec)), (b'h', |input| run(input, hints)), (b'j', |input| run(input, job))],
};

/// Larger pictures would only be slower.
const MAX_PIXELS: u32 = 300_000;

fn run(input: &[u8], check: fn(&str, &[u8]) -> Option<()>) -> bool {
    let (request, csv) = split_once(input, "\n====\n");
    str::from_utf8(request).ok().and_then(|request| check(request, csv)).is_some()
}

fn small() -> Options {
    Options { width: 400, height: 280, ..Options::default() }
}

/// A spec means the same once written out, as it is when it goes into a job.
fn spec(json: &str, csv: &[u8]) -> Option<()> {
    let spec = Spec::from_json(json).ok()?;
    assert_eq!(Spec::from_json(&serde_json::to_string(&spec).unwrap()).unwrap(), spec);
    draw(csv, &small(), Some(&spec))
}

/// A style, an x, a colour and any number of y columns, with commas between. Each may be empty.
/// The spec that they come to draws the same picture.
fn hints(text: &str, csv: &[u8]) -> Option<()> {
    let mut words = text.split(',').map(|word| Some(word.to_owned()).filter(|word| !word.is_empty()));
    let [style, x, color] = [(); 3].map(|()| words.next().flatten());
    let style = style.map(|style| style.parse()).transpose().ok()?;
    let hints = Hints { style, x, color, y: words.flatten().collect(), ..Hints::default() };
    let png = Plan::from_hints(&hints, &mut read_csv(csv)?, &small())
        .and_then(|plan| Ok((plan.render(&small())?.png, plan.spec().clone())));
    let (png, spec) = png.ok()?;
    let emitted = Spec::from_json(&serde_json::to_string(&spec).unwrap()).unwrap();
    assert!(render(&mut read_csv(csv)?, Some(&emitted), &small()).unwrap() == png);
    Some(())
}

fn job(json: &str, csv: &[u8]) -> Option<()> {
    let job = ChartJob::from_json(json.as_bytes()).ok()?;
    assert_eq!(ChartJob::from_json(job.to_json().as_bytes()).unwrap().to_json(), job.to_json());
    assert_eq!(format!("{}/{}", job.data.blob.container(), job.data.blob.blob()), job.data.blob.to_string());
    let Output { width, height, scale, theme, .. } = job.output;
    let options = Options { width, height, scale, theme, ..Options::default() };
    options.check().ok().filter(|()| width * height * scale * scale <= MAX_PIXELS)?;
    draw(csv, &options, job.chart.as_ref())
}

/// The picture has the size that was asked for, and needs only the columns that the plan names.
fn draw(csv: &[u8], options: &Options, spec: Option<&Spec>) -> Option<()> {
    let mut table = read_csv(csv)?;
    let png = render(&mut table, spec, options).ok()?;
    let size = [options.width, options.height].map(|side| (side * options.scale).to_be_bytes());
    assert!(png.starts_with(b"\x89PNG") && png[16..24] == size.concat());
    let names = select_columns(spec, &table.schema()).unwrap();
    if names.len() < table.columns().len() && spec.is_some() {
        let mut used = Table::new(names.iter().map(|name| table.column(name).unwrap().clone()).collect()).unwrap();
        assert!(render(&mut used, spec, options).unwrap() == png);
    }
    Some(())
}

fn read_csv(csv: &[u8]) -> Option<Table> {
    read_bytes("a.csv", csv.to_vec(), &ReadOptions::default()).ok()
}

fn render(table: &mut Table, spec: Option<&Spec>, options: &Options) -> lazulite_chart::Result<Vec<u8>> {
    Ok(Plan::new(spec, table, options)?.render(options)?.png)
}
