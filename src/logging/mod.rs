//! Where the binary's log goes: progress and faults to stderr, and the server's access log to stdout.
//!
//! Every destination is behind a [`Sink`], so one that stops accepting lines blocks no request, job or shutdown.

mod sink;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock, mpsc};
use std::time::{Duration, Instant};

use anyhow::Context;
use lazulite_server::{ACCESS_LOG, DroppedLogLines};
use prometheus_client::metrics::counter::Counter;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::sink::Sink;

/// At exit, a destination is abandoned once it has accepted nothing for this long.
const EXIT_STALL_TIMEOUT: Duration = Duration::from_millis(500);
/// At exit, the longest wait for one destination that is slow but not stalled.
const EXIT_FLUSH_TIMEOUT: Duration = Duration::from_secs(3);
/// The longest wait for a destination while the process runs on.
const RUNTIME_FLUSH_TIMEOUT: Duration = Duration::from_millis(100);
/// Opening a FIFO blocks until it has a reader, so the start waits only this long for the result.
const DEBUG_OPEN_TIMEOUT: Duration = Duration::from_millis(500);

pub static DROPPED_LINES: LazyLock<DroppedLogLines> = LazyLock::new(DroppedLogLines::default);

static STDOUT: OnceLock<Arc<Sink>> = OnceLock::new();
static STDERR: OnceLock<Arc<Sink>> = OnceLock::new();
static DEBUG_FILE: OnceLock<Arc<Sink>> = OnceLock::new();

#[derive(Default)]
pub struct Log {
    /// Whether each request gets a line on stdout.
    pub access: bool,
    /// Gets everything, in detail.
    pub debug: Option<DebugFile>,
}

impl Log {
    /// The first call in a process decides.
    pub fn start(self) {
        let layer = |sink: &Arc<Sink>| {
            tracing_subscriber::fmt::layer().with_target(false).log_internal_errors(false).with_writer(sink.clone())
        };
        // Libraries are left out: their lines may hold signed URLs.
        let ours = |level| Targets::new().with_target("lazulite", level);
        let requests = |targets: Targets| targets.with_target(ACCESS_LOG, LevelFilter::INFO);
        let layers = [
            Some(layer(get_stderr_sink()).with_filter(ours(LevelFilter::INFO)).boxed()),
            self.access
                .then(|| layer(get_stdout_sink()).with_level(false).with_filter(requests(Targets::new())).boxed()),
            self.debug.map(|file| layer(file.sink).with_filter(requests(ours(LevelFilter::DEBUG))).boxed()),
        ];
        let _already_started =
            tracing_subscriber::registry().with(Vec::from_iter(layers.into_iter().flatten())).try_init();
        std::panic::set_hook(Box::new(log_panic));
    }
}

/// The destination of `--debug`.
pub struct DebugFile {
    sink: &'static Arc<Sink>,
}

impl DebugFile {
    /// Opens `path` for appending. A failure after `DEBUG_OPEN_TIMEOUT` is logged instead of returned.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let (error_sender, error_receiver) = mpsc::sync_channel(0);
        let path = path.to_owned();
        let open = move || {
            let file = File::options().create(true).append(true).open(&path);
            match file.with_context(|| format!("cannot write {path:?}")) {
                Ok(file) => Some(file),
                Err(error) => {
                    if let Err(mpsc::SendError(error)) = error_sender.send(error) {
                        tracing::error!("{error:#}");
                    }
                    None
                }
            }
        };
        let sink = DEBUG_FILE.get_or_init(|| Sink::spawn("debug", get_drop_counter("debug"), open));
        // A successful open drops the sender, which ends the wait.
        match error_receiver.recv_timeout(DEBUG_OPEN_TIMEOUT) {
            Ok(error) => Err(error),
            Err(_) => Ok(Self { sink }),
        }
    }
}

/// As `println!`, but it never blocks or panics.
pub fn print_to_stdout(line: impl Display) {
    get_stdout_sink().push_lines(format!("{line}\n").as_bytes());
}

/// As `eprintln!`, but it never blocks or panics.
pub fn print_to_stderr(line: impl Display) {
    get_stderr_sink().push_lines(format!("{line}\n").as_bytes());
}

/// Waits briefly for what is queued for stdout, so that it precedes what follows.
pub fn flush_stdout() {
    get_stdout_sink().wait_until_written(RUNTIME_FLUSH_TIMEOUT, Instant::now() + RUNTIME_FLUSH_TIMEOUT);
}

/// Waits briefly for what is queued for stderr, so that it precedes what follows.
pub fn flush_stderr() {
    get_stderr_sink().wait_until_written(RUNTIME_FLUSH_TIMEOUT, Instant::now() + RUNTIME_FLUSH_TIMEOUT);
}

/// Waits a bounded time for every queued line. stderr comes last, since it gets the reports on the others.
pub fn flush_at_exit() {
    for sink in [&STDOUT, &DEBUG_FILE, &STDERR].into_iter().filter_map(OnceLock::get) {
        let unwritten_line_count = sink.wait_until_written(EXIT_STALL_TIMEOUT, Instant::now() + EXIT_FLUSH_TIMEOUT);
        if unwritten_line_count > 0 {
            tracing::warn!(
                "dropped {unwritten_line_count} queued log lines because {} is blocked at exit",
                sink.name()
            );
        }
    }
}

fn get_stdout_sink() -> &'static Arc<Sink> {
    STDOUT.get_or_init(|| Sink::spawn("stdout", get_drop_counter("stdout"), || Some(io::stdout())))
}

fn get_stderr_sink() -> &'static Arc<Sink> {
    STDERR.get_or_init(|| Sink::spawn("stderr", get_drop_counter("stderr"), || Some(io::stderr())))
}

fn get_drop_counter(sink_name: &'static str) -> Counter {
    DROPPED_LINES.get_or_create(&[("sink", sink_name)]).clone()
}

/// The default hook writes to stderr directly, which could block a thread of the runtime for ever.
fn log_panic(info: &std::panic::PanicHookInfo) {
    print_to_stderr(format_args!("thread '{}' {info}", std::thread::current().name().unwrap_or("<unnamed>")));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        print_to_stderr(backtrace);
    }
    flush_stderr();
}
