//! `pack`: converts a data file to another format, or compares all the formats on it.

mod compare;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use lazulite_dataset::{self as dataset, Compression, Format};

use crate::flags::ReadArgs;
use crate::formulas::{escape_formulas, has_formula};

const ENDINGS: &str = "parquet, csv, tsv, json, short.json, jsonl, xml or pb, with .gz or .zst after it to compress";

const EXAMPLES: &str = "\
Examples:
  lazulite pack orders.xml -o orders.parquet
  lazulite pack sales.xlsx --table March -o march.csv.gz
  lazulite pack orders.parquet -o - --format jsonl
  lazulite pack orders.xml --compare --bandwidth 5Mbit";

/// Convert a data file to another format, or compare all the formats on it
///
/// Reads DataTable XML, JSON, Protobuf, Parquet, CSV, TSV and xlsx, each plain, gzip or zstd.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to read, or - for stdin
    file: PathBuf,

    /// The file to write, or - for stdout. Its ending names the format
    #[arg(short, long, value_name = "OUT", required_unless_present = "compare", conflicts_with = "compare")]
    output: Option<PathBuf>,

    #[arg(long, value_name = "ENDING", conflicts_with = "compare")]
    #[arg(help = format!("The format, in place of OUT's ending: {ENDINGS}"))]
    format: Option<String>,

    /// Parquet: use any standard encoding. fastparquet misreads some of them
    #[arg(long, conflicts_with = "compare")]
    smallest: bool,

    /// JSON: use one-letter keys, as the ending .short.json does
    #[arg(long, conflicts_with_all = ["compare", "smallest"])]
    short_names: bool,

    /// Put ' before text that a spreadsheet would run as a formula
    #[arg(long, conflicts_with = "compare")]
    escape_formulas: bool,

    /// Print each format's size, decoding time and jobs an hour
    #[arg(long)]
    compare: bool,

    #[command(flatten)]
    scenario: compare::Args,

    #[command(flatten)]
    read: ReadArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Some(output) = &args.output else { return compare::run(&args.read.read(&args.file)?, &args.scenario) };
    let (format, compression) = args.format(output)?;
    if output.canonicalize().is_ok_and(|output| args.file.canonicalize().is_ok_and(|input| input == output)) {
        bail!("{} is the file being read; choose another name to write", output.display());
    }
    let mut table = args.read.read(&args.file)?;
    if args.escape_formulas {
        table = escape_formulas(table)?;
    } else if matches!(format, Format::Csv | Format::Tsv)
        && let Some(column) = table.columns().iter().find(|column| has_formula(column))
    {
        eprintln!(
            "column {:?} has text that a spreadsheet would run as a formula; --escape-formulas prevents that",
            column.name()
        );
    }
    let bytes = dataset::write(&table, format, compression)?;
    if output == Path::new("-") {
        return Ok(std::io::stdout().write_all(&bytes)?);
    }
    save(output, &bytes).with_context(|| format!("cannot write {}", output.display()))?;
    println!("{}: {} rows, {} columns, {} bytes", output.display(), table.rows(), table.columns().len(), bytes.len());
    Ok(())
}

impl Args {
    fn format(&self, output: &Path) -> anyhow::Result<(Format, Compression)> {
        let name = self.format.as_ref().map_or_else(|| output.to_string_lossy(), |ending| format!(".{ending}").into());
        let (format, compression) = Format::from_name(&name)
            .with_context(|| format!("{name:?} names no format; end OUT with, or pass --format, {ENDINGS}"))?;
        let format = match format {
            Format::Parquet if self.smallest => Format::SmallestParquet,
            Format::Json | Format::ShortJson if self.short_names => Format::ShortJson,
            _ if self.smallest => bail!("--smallest is for Parquet"),
            _ if self.short_names => bail!("--short-names is for JSON"),
            format => format,
        };
        Ok((format, compression))
    }
}

/// Replaces a file whole or not at all. Links, pipes and devices are written through.
fn save(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let existing = path.symlink_metadata().ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return std::fs::write(path, bytes);
    }
    let folder = path.parent().unwrap_or(Path::new("."));
    // Made with `File::create_new`, it gets the usual permissions rather than a temporary file's.
    let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
