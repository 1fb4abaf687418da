//! Where `advise` and `logs` get their records: from files, or from an account's `$logs`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lazulite_advisor::{Counts, Logging, Reader};
use lazulite_wire::log::Record;
use walkdir::WalkDir;

use super::{ConnectionArgs, Selection};
use crate::log_download::{Download, read_logging};
use crate::runtime::block_on;
use crate::units::show_count;

#[derive(clap::Args)]
pub struct LogSource {
    /// Files or folders of Storage Analytics or Azure Monitor logs, plain or .gz, or - for standard input [default: the
    /// account's $logs]
    #[arg(value_name = "LOG")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    pub selection: Selection,

    #[command(flatten)]
    pub connection: ConnectionArgs,
}

impl LogSource {
    /// The logging of each service, which is unknown for files.
    pub fn read_logging(&self) -> anyhow::Result<[Logging; 3]> {
        let account = self.files.is_empty().then(|| self.connection.connect()).transpose()?;
        block_on(async { Ok(read_logging(account.as_ref(), &self.selection).await) })
    }

    /// Passes on each selected record. The result's `records` counts only those. It says on stderr what was left out.
    pub fn read(&self, mut each: impl FnMut(&Record) -> io::Result<()>) -> anyhow::Result<Counts> {
        let (mut reader, mut selected) = (Reader::default(), 0);
        let mut select = |record: &Record| {
            if !self.selection.holds(record) {
                return Ok(());
            }
            selected += 1;
            each(record)
        };
        if self.files.is_empty() {
            reader.read(Download::start(self.connection.connect()?, &self.selection)?, &mut select)?;
        }
        for root in &self.files {
            for path in files_in(root)? {
                let read = open(&path).and_then(|file| reader.read(file, &mut select));
                read.with_context(|| format!("cannot read {}", path.display()))?;
            }
        }
        let Counts { records, duplicates, unreadable_lines } = reader.counts;
        ensure!(
            records > 0 || unreadable_lines == 0,
            "no line is a Storage Analytics record (1.0 or 2.0) or an Azure Monitor storage record in JSON"
        );
        for (count, what) in [(unreadable_lines, "unreadable lines"), (duplicates, "duplicate records")] {
            if count > 0 {
                eprintln!("Skipped {what}: {}.", show_count(count));
            }
        }
        if selected == 0 && self.files.is_empty() {
            eprintln!("No request was found. `lazulite logs --enable` turns logging on; Azure's may lag by an hour.");
        }
        Ok(Counts { records: selected, ..reader.counts })
    }
}

fn files_in(root: &Path) -> Result<Vec<PathBuf>, walkdir::Error> {
    if !root.is_dir() {
        return Ok(vec![root.to_owned()]);
    }
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let files = entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
    files.map(|entry| Ok(entry?.into_path())).collect()
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(match path.extension() {
        _ if path == "-" => Box::new(io::stdin()),
        Some(ending) if ending.eq_ignore_ascii_case("gz") => {
            Box::new(flate2::read::MultiGzDecoder::new(File::open(path)?))
        }
        _ => Box::new(File::open(path)?),
    })
}
