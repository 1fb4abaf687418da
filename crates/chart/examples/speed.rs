//! Times one chart, from decoded columns to PNG bytes, at each effort.
//!
//! `cargo run --release -p lazulite-chart --example speed -- DATA [SPEC]`

use std::error::Error;
use std::time::{Duration, Instant};

use lazulite_chart::{Effort, Options, Plan, Spec};
use lazulite_dataset::{ReadOptions, read_path};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let mut table = read_path(args.next().ok_or("usage: speed DATA [SPEC]")?.as_ref(), &ReadOptions::default())?;
    let spec = args.next().map(std::fs::read_to_string).transpose()?.map(|json| Spec::from_json(&json)).transpose()?;
    for effort in [Effort::Fast, Effort::Smallest] {
        let options = Options { effort, ..Options::default() };
        let (began, mut times, mut bytes) = (Instant::now(), Vec::new(), 0);
        while began.elapsed() < Duration::from_secs(1) {
            let start = Instant::now();
            bytes = Plan::new(spec.as_ref(), &mut table, &options)?.render(&options)?.png.len();
            times.push(start.elapsed());
        }
        let first = times[0];
        times.sort();
        println!("{effort:?}: median {:.2?}, first {first:.2?}, {bytes} bytes", times[times.len() / 2]);
    }
    Ok(())
}
