//! `plan`: the throughput and monthly cost of a workload, and the ways to reach a target.

mod text;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clap::value_parser;
use lazulite_advisor::plan::{
    Bottleneck, Choice, Fleet, MonthlyCost, QUEUE_JOBS_PER_HOUR, Worker, Workload, serialize_rate,
};
use lazulite_advisor::{Prices, Vm};
use lazulite_dataset::{Compression, Format};
use serde::Serialize;

use crate::flags::{PriceArgs, ReadArgs};
use crate::units::{duration, show_count, size};

const EXAMPLES: &str = "\
Examples:
  lazulite plan --vm extra-small --input 3MiB --output 100KiB
  lazulite plan --input 3MiB --target 8544
  lazulite plan --sample examples/seattle-weather.csv --target 50000 --json
  lazulite plan --print-prices > prices.toml";
const DEFAULT_OUTPUT_BYTES: f64 = 100.0 * 1024.0;

/// Work out a workload's jobs an hour, its bottleneck and its monthly cost
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("job").args(["input", "sample", "print_prices"]).required(true))]
pub struct Args {
    /// What a job downloads, such as 3MiB
    #[arg(long, value_name = "SIZE", value_parser = size_or_zero)]
    input: Option<f64>,

    /// A data file to chart here, which gives the input, the output and the CPU time
    #[arg(long, value_name = "FILE")]
    sample: Option<PathBuf>,

    /// What a job uploads [default: the sample's chart, or 100KiB]
    #[arg(long, value_name = "SIZE", value_parser = size_or_zero)]
    output: Option<f64>,

    /// A job's time on one core, such as 0.1s [default: the sample's, or 0]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    cpu: Option<Duration>,

    /// What else a job moves. Headers, its message and its row come to about 5kB
    #[arg(long, value_name = "SIZE", default_value = "0", value_parser = size_or_zero)]
    overhead: f64,

    /// The jobs in a batch
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = value_parser!(u32).range(1..=32))]
    batch: u32,

    /// The size of VM
    #[arg(long, value_name = "NAME", default_value = "extra-small")]
    vm: String,

    /// What it can move in a second, such as 640kB or 100Mbit [default: that size's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    bandwidth: Option<f64>,

    /// How many VMs there are
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..))]
    instances: u64,

    /// Compare the ways to do this many jobs an hour
    #[arg(long, value_name = "JOBS", value_parser = value_parser!(u64).range(1..))]
    target: Option<u64>,

    /// How long inputs and outputs are stored
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    keep_days: u32,

    /// How often each output is downloaded over the internet
    #[arg(long, value_name = "N", default_value_t = 1)]
    downloads: u32,

    #[command(flatten)]
    prices: PriceArgs,

    /// Print the built-in VM sizes and prices
    #[arg(long, exclusive = true)]
    print_prices: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reading: ReadArgs,
}

fn size_or_zero(text: &str) -> Result<f64, &'static str> {
    if text == "0" { Ok(0.0) } else { size(text) }
}

#[derive(Serialize)]
struct Report<'a> {
    vm: &'a Vm,
    instances: u64,
    #[serde(flatten)]
    workload: Workload,
    /// The sample as the smallest Parquet.
    packed_bytes: Option<f64>,
    #[serde(serialize_with = "serialize_rate")]
    batched_per_hour: f64,
    #[serde(serialize_with = "serialize_rate")]
    pipelined_per_hour: f64,
    bottleneck: Bottleneck,
    batched_monthly_cost: MonthlyCost,
    pipelined_monthly_cost: MonthlyCost,
    target_per_hour: Option<u64>,
    choices: Vec<Choice>,
    prices_dated: &'a str,
}

/// What one job takes.
struct Job {
    input_bytes: f64,
    output_bytes: f64,
    cpu: Duration,
    packed_bytes: Option<f64>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    if args.print_prices {
        return Ok(out.write_all(Prices::BUILT_IN.as_bytes())?);
    }
    ensure!(
        args.target.is_none_or(|target| target <= QUEUE_JOBS_PER_HOUR),
        "one queue delivers at most {} jobs an hour; plan each queue by itself",
        show_count(QUEUE_JOBS_PER_HOUR)
    );
    let prices = args.prices.load()?;
    let vm = args.vm(&prices)?;
    let job = match &args.sample {
        Some(path) => measure(path, &args.reading)?,
        None => Job {
            input_bytes: args.input.unwrap_or_default(),
            output_bytes: DEFAULT_OUTPUT_BYTES,
            cpu: Duration::ZERO,
            packed_bytes: None,
        },
    };
    let report = args.report(&job, &vm, &prices);
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?;
    } else {
        text::print(&mut out, &report)?;
    }
    Ok(())
}

impl Args {
    fn vm(&self, prices: &Prices) -> anyhow::Result<Vm> {
        let vm = prices.vms.iter().find(|vm| vm.name.eq_ignore_ascii_case(&self.vm)).with_context(|| {
            let names: Vec<_> = prices.vms.iter().map(|vm| &*vm.name).collect();
            format!("there is no VM size {:?}; choose from {}, or pass --prices", self.vm, names.join(", "))
        })?;
        Ok(Vm { bytes_per_second: self.bandwidth.unwrap_or(vm.bytes_per_second), ..vm.clone() })
    }

    fn report<'a>(&self, job: &Job, vm: &'a Vm, prices: &'a Prices) -> Report<'a> {
        let workload = Workload {
            input_bytes: job.input_bytes,
            output_bytes: self.output.unwrap_or(job.output_bytes),
            overhead_bytes: self.overhead,
            cpu_seconds: self.cpu.unwrap_or(job.cpu).as_secs_f64(),
            batch_jobs: self.batch,
            keep_days: self.keep_days.into(),
            downloads: self.downloads.into(),
        };
        let (fleet, workers) =
            (Fleet { workload, vm, instances: self.instances }, [Worker::Batched, Worker::Pipelined]);
        let [batched_per_hour, pipelined_per_hour] = workers.map(|worker| fleet.per_hour(worker));
        let choices = |target| workers.map(|worker| fleet.choices(worker, target, job.packed_bytes, prices)).concat();
        Report {
            vm,
            instances: self.instances,
            workload,
            packed_bytes: job.packed_bytes,
            batched_per_hour,
            pipelined_per_hour,
            bottleneck: fleet.bottleneck(),
            batched_monthly_cost: fleet.monthly_cost(batched_per_hour, prices),
            pipelined_monthly_cost: fleet.monthly_cost(pipelined_per_hour, prices),
            target_per_hour: self.target,
            choices: self.target.map_or_default(choices),
            prices_dated: &prices.dated,
        }
    }
}

fn measure(path: &Path, reading: &ReadArgs) -> anyhow::Result<Job> {
    let began = Instant::now();
    let mut table = reading.read(path)?;
    let decoding = began.elapsed();
    let options = lazulite_chart::Options::default();
    let mut draw = || {
        let chart = lazulite_chart::Plan::new(None, &mut table, &options).and_then(|plan| plan.render(&options));
        chart.with_context(|| format!("cannot chart {}", path.display()))
    };
    // The first chart loads the fonts, which a worker does only once.
    let (chart, began) = (draw()?, Instant::now());
    let cpu = draw().map(|_| decoding + began.elapsed())?;
    Ok(Job {
        input_bytes: fs::metadata(path)?.len() as f64,
        output_bytes: chart.png.len() as f64,
        cpu,
        packed_bytes: Some(lazulite_dataset::write(&table, Format::SmallestParquet, Compression::None)?.len() as f64),
    })
}
