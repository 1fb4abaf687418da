//! The `lazulite` command.

mod batch;
mod commands;
mod flags;
mod formulas;
mod log_download;
mod logging;
mod progress;
mod rows;
mod runtime;
mod units;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Azure Storage that runs anywhere.
#[derive(Parser)]
#[command(version, after_help = "Example:\n  lazulite up data.csv")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let result = commands::Command::from_azurite_link().unwrap_or_else(|| Cli::parse().command).run();
    if let Err(error) = &result {
        logging::print_to_stderr(format_args!("error: {error:#}"));
    }
    logging::flush_at_exit();
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
