//! A log destination that never blocks its callers.
//!
//! Callers append lines to a bounded buffer, and one thread writes them. tracing-appender does not fit: it bounds its
//! queue by lines and not by bytes, and if the queue is full at exit it prints to stdout, which may be what is blocked.

use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;

/// A line that finds this much waiting is dropped. The writer thread holds as much again.
const BUFFER_BYTES: usize = 4 << 20;
/// `PIPE_BUF` on Linux. A write of this size is atomic, so lines stay whole when stdout and stderr share a pipe.
const CHUNK_BYTES: usize = 4096;
/// The writer thread's pause after a batch. Under load it is then never woken, and a line costs no system call.
const BATCH_INTERVAL: Duration = Duration::from_millis(2);
/// The pause before retrying a full destination that the parent process has made non-blocking.
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

pub struct Sink {
    name: &'static str,
    state: Mutex<State>,
    has_lines: Condvar,
    has_progress: Condvar,
    dropped_lines: Counter,
}

#[derive(Default)]
struct State {
    buffer: Vec<u8>,
    /// Whether the writer thread is waiting on `has_lines`.
    is_writer_idle: bool,
    /// Totals since the start. A line is finished once it has been written or its write has failed.
    accepted_bytes: u64,
    finished_bytes: u64,
    accepted_lines: u64,
    finished_lines: u64,
}

impl Sink {
    /// Starts the writer thread, which calls `open` for its destination, since opening can block too.
    pub fn spawn<W: Write>(
        name: &'static str,
        dropped_lines: Counter,
        open: impl FnOnce() -> Option<W> + Send + 'static,
    ) -> Arc<Self> {
        let sink = Arc::new(Self {
            name,
            state: Mutex::default(),
            has_lines: Condvar::new(),
            has_progress: Condvar::new(),
            dropped_lines,
        });
        let thread_sink = sink.clone();
        let run = move || {
            if let Some(destination) = open() {
                thread_sink.run_writer(destination);
            }
        };
        thread::Builder::new().name(format!("log-{name}")).spawn(run).expect("cannot start a log writer thread");
        sink
    }

    /// Queues `lines`, each of which ends in a newline, or drops them if the buffer is full.
    pub fn push_lines(&self, lines: &[u8]) {
        let line_count = count_lines(lines);
        let mut state = self.lock_state();
        if state.buffer.len() + lines.len() > BUFFER_BYTES {
            self.dropped_lines.inc_by(line_count);
            return;
        }
        state.buffer.extend_from_slice(lines);
        state.accepted_bytes += lines.len() as u64;
        state.accepted_lines += line_count;
        let must_wake_writer = std::mem::take(&mut state.is_writer_idle);
        drop(state);
        if must_wake_writer {
            self.has_lines.notify_one();
        }
    }

    /// Waits for the lines queued so far, until `deadline` or until the destination has taken nothing for
    /// `stall_timeout`. Returns how many are still unwritten.
    pub fn wait_until_written(&self, stall_timeout: Duration, deadline: Instant) -> u64 {
        let mut state = self.lock_state();
        let target_bytes = state.accepted_bytes;
        let target_lines = state.accepted_lines;
        while state.finished_bytes < target_bytes {
            let finished_bytes = state.finished_bytes;
            let timeout = stall_timeout.min(deadline.saturating_duration_since(Instant::now()));
            let wait =
                self.has_progress.wait_timeout_while(state, timeout, |state| state.finished_bytes == finished_bytes);
            let (new_state, result) = wait.unwrap_or_else(PoisonError::into_inner);
            state = new_state;
            if result.timed_out() {
                break;
            }
        }
        target_lines.saturating_sub(state.finished_lines)
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run_writer(&self, mut destination: impl Write) -> ! {
        let mut batch = Vec::new();
        let mut reported_line_count = 0;
        loop {
            self.take_batch(&mut batch);
            let mut remaining = &batch[..];
            while !remaining.is_empty() {
                let (chunk, rest) = remaining.split_at(find_chunk_end(remaining));
                remaining = rest;
                let line_count = count_lines(chunk);
                if write_chunk(&mut destination, chunk).is_err() {
                    self.dropped_lines.inc_by(line_count);
                } else if remaining.is_empty() {
                    // Before the chunk counts as finished, so that a flush at exit also sees the report.
                    self.report_dropped_lines(&mut reported_line_count);
                }
                let mut state = self.lock_state();
                state.finished_bytes += chunk.len() as u64;
                state.finished_lines += line_count;
                self.has_progress.notify_all();
            }
            thread::sleep(BATCH_INTERVAL);
        }
    }

    /// Waits for lines, and swaps them into `batch`.
    fn take_batch(&self, batch: &mut Vec<u8>) {
        batch.clear();
        let mut state = self.lock_state();
        while state.buffer.is_empty() {
            state.is_writer_idle = true;
            state = self.has_lines.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        std::mem::swap(&mut state.buffer, batch);
    }

    /// Called only after a successful write, so that the report on a closed stderr does not cause another.
    fn report_dropped_lines(&self, reported_line_count: &mut u64) {
        let dropped_line_count = self.dropped_lines.get();
        let new_line_count = dropped_line_count - std::mem::replace(reported_line_count, dropped_line_count);
        if new_line_count > 0 {
            tracing::warn!("dropped {new_line_count} log lines because {} did not accept them in time", self.name);
        }
    }
}

/// tracing-subscriber writes each event with one call.
impl Write for &Sink {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        self.push_lines(lines);
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn count_lines(lines: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', lines).count() as u64
}

/// The length of the whole lines that fit in `CHUNK_BYTES`, or of the first line if that is longer.
fn find_chunk_end(lines: &[u8]) -> usize {
    let last_newline = memchr::memrchr(b'\n', &lines[..lines.len().min(CHUNK_BYTES)]);
    last_newline.or_else(|| memchr::memchr(b'\n', lines)).map_or(lines.len(), |index| index + 1)
}

fn write_chunk(destination: &mut impl Write, mut chunk: &[u8]) -> io::Result<()> {
    while !chunk.is_empty() {
        match retry_while_busy(|| destination.write(chunk))? {
            0 => return Err(ErrorKind::WriteZero.into()),
            written_bytes => chunk = &chunk[written_bytes..],
        }
    }
    retry_while_busy(|| destination.flush())
}

fn retry_while_busy<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match operation() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(RETRY_INTERVAL),
            result => return result,
        }
    }
}
