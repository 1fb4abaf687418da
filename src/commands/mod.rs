//! One module for each command: its flags, and the function that runs it.

mod advise;
mod backup;
mod chart;
mod cluster;
mod completions;
mod console;
mod jobs;
mod key;
mod logs;
mod metrics;
mod pack;
mod plan;
mod serve;
mod submit;
mod up;
mod work;

#[derive(clap::Subcommand)]
pub enum Command {
    Up(Box<up::Args>),
    Serve(serve::Args),
    Submit(submit::Args),
    Work(work::Args),
    Jobs(jobs::Args),
    Chart(chart::Args),
    Pack(pack::Args),
    Plan(plan::Args),
    Advise(advise::Args),
    Logs(logs::Args),
    Metrics(metrics::Args),
    Backup(backup::Args),
    Restore(backup::restore::Args),
    Verify(backup::verify::Args),
    Cluster(cluster::Args),
    Key(key::Args),
    Completions(completions::Args),
}

impl Command {
    /// `serve`, if the binary was started under one of Azurite's names.
    pub fn from_azurite_link() -> Option<Self> {
        serve::Args::from_azurite_link().map(Self::Serve)
    }

    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Up(args) => up::run(*args),
            Self::Serve(args) => serve::run(args),
            Self::Submit(args) => submit::run(args),
            Self::Work(args) => work::run(args),
            Self::Jobs(args) => jobs::run(args),
            Self::Chart(args) => chart::run(args),
            Self::Pack(args) => pack::run(args),
            Self::Plan(args) => plan::run(args),
            Self::Advise(args) => advise::run(args),
            Self::Logs(args) => logs::run(args),
            Self::Metrics(args) => metrics::run(args),
            Self::Backup(args) => backup::run(args),
            Self::Restore(args) => backup::restore::run(args),
            Self::Verify(args) => backup::verify::run(args),
            Self::Cluster(args) => cluster::run(args),
            Self::Key(args) => key::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
