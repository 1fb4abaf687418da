//! `chart`: draws one file as one PNG, with no storage, or prints the spec or the values that it would draw.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lazulite_chart::{Effort, Options, Plan};
use lazulite_dataset::read_path;

use crate::flags::{ChartArgs, FontArgs, ReadArgs, format_input_name, print_notes};
use crate::rows::unless_piped_away;

const EXAMPLES: &str = "\
Examples:
  lazulite chart examples/seattle-weather.csv -o weather.png
  lazulite chart examples/seattle-weather.csv -o wind.png --mark histogram --x wind --title \"Wind speed\"
  lazulite chart sales.xlsx --emit spec > sales.json
  lazulite chart sales.xlsx -o sales.png --spec sales.json --theme dark --scale 2
  cat sales.csv | lazulite chart - -o - > sales.png";

/// Draw a data file as a PNG chart, with no storage
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The data, in any format that `pack` reads, or - for standard input
    file: PathBuf,

    /// The PNG to write, or - for standard output
    #[arg(short, long, value_name = "OUT", required_unless_present = "emit")]
    output: Option<PathBuf>,

    /// Print what would be drawn, in place of the picture
    #[arg(long, value_name = "WHAT")]
    emit: Option<Emit>,

    /// How hard to compress the PNG: fast or smallest
    #[arg(long, default_value = "fast")]
    effort: Effort,

    #[command(flatten)]
    chart: ChartArgs,

    #[command(flatten)]
    fonts: FontArgs,

    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// The Vega-Lite spec
    Spec,
    /// A JSON line for each mark, or each point of a line
    Data,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let output = args.output.as_deref().filter(|path| *path != "-");
    output.map_or(Ok(()), |path| args.check_output(path))?;
    let options = Options { fonts: args.fonts.fonts()?, effort: args.effort, ..args.chart.options()? };
    let name = format_input_name(&args.file);
    let mut table = read_path(&args.file, &args.read.options())?;
    let plan = args.chart.build_plan(&name, &mut table);
    let notes = plan.and_then(|plan| args.write_chart(&name, &plan, &options, output));
    // The reader's notes may explain an error, and converting a column withdraws the one that calls it text.
    print_notes(&name, table.notes());
    print_notes(&name, &notes?);
    if let Some(path) = output {
        println!("{}", path.display());
    }
    Ok(())
}

impl Args {
    fn check_output(&self, path: &Path) -> anyhow::Result<()> {
        let (format, extensions): (_, &[_]) = match self.emit {
            None => ("a chart is a PNG", &["png"]),
            Some(Emit::Spec) => ("a spec is JSON", &["json"]),
            Some(Emit::Data) => ("the data is JSON Lines", &["jsonl", "ndjson"]),
        };
        let is_expected =
            |extension: &std::ffi::OsStr| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known));
        let name = path.display();
        ensure!(
            path.extension().is_none_or(is_expected),
            "{name}: {format}, so give -o a name that ends in .{}",
            extensions[0]
        );
        let mut inputs = [Some(&*self.file), self.chart.spec_path()].into_iter().flatten().flat_map(Path::canonicalize);
        let is_input = path.canonicalize().is_ok_and(|output| inputs.any(|input| input == output));
        ensure!(!is_input, "{name} is being read; give -o another name");
        Ok(())
    }

    /// Writes the picture, or what `--emit` asks for, and returns the notes.
    fn write_chart(
        &self,
        name: &str,
        plan: &Plan,
        options: &Options,
        output: Option<&Path>,
    ) -> anyhow::Result<Vec<String>> {
        let describe_error = |error| self.chart.describe_error(name, error);
        match self.emit {
            None => {
                let chart = plan.render(options).map_err(describe_error)?;
                write_output(output, |writer| writer.write_all(&chart.png))?;
                Ok(chart.notes)
            }
            Some(Emit::Spec) => {
                let json = serde_json::to_string_pretty(plan.spec())?;
                write_output(output, |writer| writeln!(writer, "{json}"))?;
                Ok(plan.notes().to_vec())
            }
            Some(Emit::Data) => {
                let marks = plan.compute_marks().map_err(describe_error)?;
                write_output(output, |writer| marks.write_json_lines(writer))?;
                Ok(marks.notes)
            }
        }
    }
}

/// Writes to the file at `path`, or else to standard output.
fn write_output(
    path: Option<&Path>,
    write: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> io::Result<()>,
) -> anyhow::Result<()> {
    let write_buffered = |sink: &mut dyn Write| {
        let mut writer = BufWriter::new(sink);
        write(&mut writer).and_then(|()| writer.flush())
    };
    match path {
        Some(path) => File::create(path)
            .and_then(|mut file| write_buffered(&mut file))
            .with_context(|| format!("cannot write {}", path.display())),
        None => unless_piped_away(write_buffered(&mut io::stdout().lock()).map_err(Into::into)),
    }
}
