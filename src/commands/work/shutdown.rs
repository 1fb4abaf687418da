//! Writes a worker's last output before it exits, whether or not its stdout and stderr are being read.

use std::time::Duration;

use lazulite_worker::output::{STDERR, STDOUT};
use tokio::time::sleep;

use crate::runtime::stop_signal;

/// How long queued output may delay the exit after a signal.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Awaits `last_writes`, writes the queued output, and reports lines that could not be written.
pub async fn flush_output(last_writes: impl Future<Output = ()>, was_signalled: bool) -> std::io::Result<()> {
    let signal = stop_signal()?;
    let deadline = async {
        if !was_signalled {
            signal.await;
        }
        sleep(FLUSH_TIMEOUT).await;
    };
    let flush = async {
        last_writes.await;
        tokio::join!(STDOUT.flush(), STDERR.flush());
    };
    tokio::select! {
        () = flush => {}
        () = deadline => {}
    }
    for (name, stream) in [("stdout", &STDOUT), ("stderr", &STDERR)] {
        if let line_count @ 1.. = stream.count_unwritten_lines() {
            tracing::warn!("dropped {line_count} lines of {name}, which was not being read");
        }
    }
    Ok(())
}
