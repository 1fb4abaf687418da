//! What `backup`, `restore` and `verify` show of an archive.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use lazulite_server::backup::{self, Report};
use lazulite_wire::text::Text;
use lazulite_worker::printable;

use crate::progress::create_progress_bar;
use crate::units::{show_bytes, show_count};

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl ReportArgs {
    /// If there is damage that is not allowed, prints it, and fails.
    pub fn refuse_damage(&self, report: &Report, allows_damage: bool) -> anyhow::Result<()> {
        if report.damage.is_empty() || (allows_damage && report.has_all_rows) {
            return Ok(());
        }
        self.print(None, report)?;
        ensure!(!report.has_all_rows, "damage was found. `backup` and `restore` keep the rest with --allow-damage");
        bail!("damage was found")
    }

    /// Prints the damage, and then what was `done`.
    pub fn print(&self, done: Option<&str>, Report { taken, totals, damage, .. }: &Report) -> anyhow::Result<()> {
        let (mut out, taken) = (io::stdout().lock(), taken.whole_seconds().iso_trimmed().to_text());
        if self.json {
            let (rows, bytes) = (totals.rows, totals.content_bytes);
            writeln!(
                out,
                "{}",
                serde_json::json!({"taken": taken, "rows": rows, "contentBytes": bytes, "damage": damage})
            )?;
            return Ok(());
        }
        damage.iter().try_for_each(|line| writeln!(out, "Damaged: {}", printable(line)))?;
        if let Some(verb) = done {
            let (rows, content) = (show_count(totals.rows), show_bytes(totals.content_bytes as f64));
            writeln!(out, "{verb} {rows} rows and {content} of blob content, as of {taken}")?;
        }
        Ok(())
    }
}

pub fn check_file(path: &Path) -> anyhow::Result<(File, Report)> {
    let check = || {
        let file = File::open(path)?;
        let report = backup::check(create_progress_bar("Checking", Some(file.metadata()?.len())).wrap_read(&file))?;
        anyhow::Ok((file, report))
    };
    check().with_context(|| format!("cannot read {}", path.display()))
}
