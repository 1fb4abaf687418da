//! The flags that say what to draw and how, shared by every command that makes a chart.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use lazulite_chart::spec::Aggregate;
use lazulite_chart::{Error, Fonts, Hints, Options, Plan, Spec, Style, Theme};
use lazulite_dataset::{Field, Table};

const HEADING: &str = "Chart";

#[derive(clap::Args, Clone, Debug)]
pub struct ChartArgs {
    /// A JSON file with the chart, in a subset of Vega-Lite
    #[arg(long, value_name = "FILE", conflicts_with_all = ["x", "y", "color", "mark", "aggregate"], help_heading = HEADING)]
    spec: Option<PathBuf>,

    /// The column of times, categories or numbers to draw against [default: a time, or else a category]
    #[arg(long, value_name = "COLUMN", help_heading = HEADING)]
    x: Option<String>,

    /// The columns to draw (repeatable, or with commas between) [default: the main measures]
    #[arg(long, value_name = "COLUMN", help_heading = HEADING)]
    y: Vec<String>,

    /// Draw one series for each value of this column
    #[arg(long, value_name = "COLUMN", help_heading = HEADING)]
    color: Option<String>,

    /// line, area, bar, point, histogram or pie [default: chosen from the columns]
    #[arg(long, help_heading = HEADING)]
    mark: Option<Style>,

    /// How to combine rows: sum, mean, median, min, max or count [default: sum what adds up, average the rest]
    #[arg(long, value_name = "OPERATION", help_heading = HEADING)]
    aggregate: Option<Aggregate>,

    /// The chart's title, in place of the spec's
    #[arg(long, value_name = "TEXT", help_heading = HEADING)]
    title: Option<String>,

    #[arg(long, value_name = "PIXELS", default_value_t = Options::default().width, help_heading = HEADING)]
    width: u32,

    #[arg(long, value_name = "PIXELS", default_value_t = Options::default().height, help_heading = HEADING)]
    height: u32,

    /// 2 doubles the pixels each way, for high-density screens
    #[arg(long, value_name = "N", default_value_t = Options::default().scale, help_heading = HEADING)]
    scale: u32,

    /// light or dark
    #[arg(long, default_value = "light", help_heading = HEADING)]
    theme: Theme,
}

impl ChartArgs {
    /// The size, scale and theme.
    pub fn options(&self) -> anyhow::Result<Options> {
        let Self { width, height, scale, theme, .. } = *self;
        let options = Options { width, height, scale, theme, ..Options::default() };
        options.check()?;
        Ok(options)
    }

    pub fn spec_path(&self) -> Option<&Path> {
        self.spec.as_deref()
    }

    /// The chart that the flags ask for, of the table from the file `name`.
    pub fn build_plan<'a>(&self, name: &str, table: &'a mut Table) -> anyhow::Result<Plan<'a>> {
        let options = self.options()?;
        let plan = match self.spec_file()? {
            Some(spec) => Plan::new(Some(&spec), table, &options),
            None => Plan::from_hints(&self.hints(&table.schema()), table, &options),
        };
        plan.map_err(|error| self.describe_error(name, error))
    }

    /// Names the data file `name` in `error`, and the spec's file where the fault is in it.
    pub fn describe_error(&self, name: &str, error: Error) -> anyhow::Error {
        match (error, &self.spec) {
            (Error::Column(error), _) => error.into(),
            (Error::Spec(cause), Some(spec)) => anyhow!("{name}: {}: {cause}", spec.display()),
            (error, _) => anyhow!("{name}: {error}"),
        }
    }

    fn spec_file(&self) -> anyhow::Result<Option<Spec>> {
        let Some(path) = &self.spec else { return Ok(None) };
        let read = || anyhow::Ok(Spec::from_json(&fs::read_to_string(path)?)?);
        let mut spec = read().with_context(|| path.display().to_string())?;
        if let Some(title) = &self.title {
            spec.set_title(title.clone());
        }
        Ok(Some(spec))
    }

    fn hints(&self, schema: &[Field]) -> Hints {
        // A comma separates names, unless it is part of one.
        let is_column = |name: &str| schema.iter().any(|field| field.name == name);
        let y = self.y.iter().flat_map(|name| if is_column(name) { vec![&**name] } else { name.split(',').collect() });
        let Self { mark, x, color, aggregate, title, .. } = self.clone();
        Hints { style: mark, x, y: y.map(str::to_owned).collect(), color, aggregate, title }
    }
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct FontArgs {
    /// A TrueType or OpenType file, for scripts beyond Latin, Greek and Cyrillic (repeatable)
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    font: Vec<PathBuf>,
}

impl FontArgs {
    pub fn fonts(&self) -> anyhow::Result<Fonts> {
        self.font.iter().try_fold(Fonts::default(), |fonts, path| {
            let add = || anyhow::Ok(fonts.with(fs::read(path)?)?);
            add().with_context(|| path.display().to_string())
        })
    }
}
