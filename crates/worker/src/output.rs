//! Standard output and standard error, buffered so that a stalled reader does not block the worker.
//!
//! A thread does the blocking writes. A slow reader applies backpressure to writers. If no write completes within
//! [`STALL_TIMEOUT`] and the buffer is full, lines are dropped and counted until a write completes.

use std::io::{self, ErrorKind, Write};
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

const BUFFER_BYTES: u32 = 4 << 20;
const STALL_TIMEOUT: Duration = Duration::from_secs(3);
/// A pipe frees space a page at a time, so each write of this size shows progress.
const WRITE_BYTES: usize = 4 << 10;
/// The pause before writing again to a full pipe that the parent process has made non-blocking.
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

pub static STDOUT: LazyLock<OutputStream> = LazyLock::new(|| OutputStream::new(io::stdout()));
pub static STDERR: LazyLock<OutputStream> = LazyLock::new(|| OutputStream::new(io::stderr()));

/// A stream whose writers block no thread, and never wait long for a reader that has stopped.
pub struct OutputStream {
    sender: mpsc::Sender<(Vec<u8>, OwnedSemaphorePermit)>,
    free_bytes: Arc<Semaphore>,
    write_count: Arc<AtomicU64>,
    /// The `write_count` at which the reader was last found to have stopped.
    stalled_at: AtomicU64,
    dropped_lines: AtomicU64,
    /// The value of `dropped_lines` at the last [`Self::take_new_drop_count`].
    reported_drop_count: AtomicU64,
    pending_lines: Arc<AtomicU64>,
}

impl OutputStream {
    fn new(mut destination: impl Write + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        let stream = Self {
            sender,
            free_bytes: Arc::new(Semaphore::new(BUFFER_BYTES as usize)),
            write_count: Arc::default(),
            stalled_at: AtomicU64::new(u64::MAX),
            dropped_lines: AtomicU64::new(0),
            reported_drop_count: AtomicU64::new(0),
            pending_lines: Arc::default(),
        };
        let write_count = Arc::clone(&stream.write_count);
        let pending_lines = Arc::clone(&stream.pending_lines);
        std::thread::spawn(move || {
            for (text, _permit) in receiver {
                for chunk in text.chunks(WRITE_BYTES) {
                    // A reader that has closed the stream expects no more.
                    _ = write_chunk(&mut destination, chunk);
                    pending_lines.fetch_sub(count_lines(chunk), Relaxed);
                    write_count.fetch_add(1, Relaxed);
                }
            }
        });
        stream
    }

    /// Queues `text`, or drops it if the reader has stopped and the buffer is full.
    pub async fn write(&self, text: impl Into<Vec<u8>>) {
        let text = text.into();
        let line_count = count_lines(&text);
        match self.reserve_bytes(text.len().min(BUFFER_BYTES as usize) as u32).await {
            Some(permit) => {
                self.pending_lines.fetch_add(line_count, Relaxed);
                _ = self.sender.send((text, permit));
            }
            None => _ = self.dropped_lines.fetch_add(line_count, Relaxed),
        }
    }

    /// Waits until all queued text is written, or the reader has stopped.
    pub async fn flush(&self) {
        self.reserve_bytes(BUFFER_BYTES).await;
    }

    /// The lines that were dropped, and those still queued, which exiting now would drop.
    pub fn count_unwritten_lines(&self) -> u64 {
        self.dropped_lines.load(Relaxed) + self.pending_lines.load(Relaxed)
    }

    /// The lines that were dropped since the last call.
    pub fn take_new_drop_count(&self) -> u64 {
        let total = self.dropped_lines.load(Relaxed);
        total.saturating_sub(self.reported_drop_count.fetch_max(total, Relaxed))
    }

    /// Returns `None` if the buffer lacks `length` free bytes and the reader has stopped.
    async fn reserve_bytes(&self, length: u32) -> Option<OwnedSemaphorePermit> {
        let mut acquire = pin!(Arc::clone(&self.free_bytes).acquire_many_owned(length));
        loop {
            let write_count = self.write_count.load(Relaxed);
            if self.stalled_at.load(Relaxed) == write_count {
                return Arc::clone(&self.free_bytes).try_acquire_many_owned(length).ok();
            }
            if let Ok(permit) = timeout(STALL_TIMEOUT, &mut acquire).await {
                return permit.ok();
            }
            self.stalled_at.store(write_count, Relaxed);
        }
    }
}

fn write_chunk(destination: &mut impl Write, mut chunk: &[u8]) -> io::Result<()> {
    loop {
        let result = if chunk.is_empty() { destination.flush().map(|()| 0) } else { destination.write(chunk) };
        match result {
            Ok(0) => return Ok(()),
            Ok(length) => chunk = &chunk[length..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                std::thread::sleep(RETRY_INTERVAL);
            }
            Err(error) => return Err(error),
        }
    }
}

fn count_lines(text: &[u8]) -> u64 {
    text.iter().filter(|&&byte| byte == b'\n').count() as u64
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    const LINE_BYTES: usize = 1 << 10;
    const LINE_COUNT: usize = 2 * BUFFER_BYTES as usize / LINE_BYTES;

    async fn write_lines(stream: &OutputStream) {
        for _ in 0..LINE_COUNT {
            stream.write("x".repeat(LINE_BYTES - 1) + "\n").await;
        }
        stream.flush().await;
    }

    #[tokio::test]
    async fn write_with_reader_loses_nothing() {
        let (mut reader, writer) = io::pipe().unwrap();
        let reading = std::thread::spawn(move || reader.read_to_end(&mut Vec::new()).unwrap());
        let stream = OutputStream::new(writer);
        write_lines(&stream).await;
        assert_eq!(stream.count_unwritten_lines(), 0);
        drop(stream);
        assert_eq!(reading.join().unwrap(), LINE_COUNT * LINE_BYTES);
    }

    #[tokio::test]
    async fn write_with_stalled_reader_drops_and_counts_lines() {
        let (mut reader, writer) = io::pipe().unwrap();
        let stream = OutputStream::new(writer);
        write_lines(&stream).await;
        let dropped_lines = stream.take_new_drop_count() as usize;
        assert!(dropped_lines > 0);
        assert_eq!(stream.take_new_drop_count(), 0);
        drop(stream);
        assert_eq!(reader.read_to_end(&mut Vec::new()).unwrap(), (LINE_COUNT - dropped_lines) * LINE_BYTES);
    }
}
