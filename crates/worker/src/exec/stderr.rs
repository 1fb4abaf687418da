//! A command's standard error: redacted, copied to the worker's, and its end kept for the job's row.

use lazulite_client::Redactor;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::output::STDERR;

const READ_BYTES: usize = 8 << 10;
const TAIL_BYTES: usize = 1000;
/// A longer line is redacted in parts.
const MAX_LINE_BYTES: usize = 64 << 10;
/// More than any key, signature or token has.
const MAX_SECRET_BYTES: usize = 16 << 10;

/// Redacts whole lines, before any truncation, since a read may end within a secret.
pub(super) struct StderrRelay<'a> {
    redactor: &'a Redactor,
    /// Not yet redacted.
    pending: Vec<u8>,
    /// The end of what was redacted.
    tail: Vec<u8>,
}

impl<'a> StderrRelay<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        Self { redactor, pending: Vec::new(), tail: Vec::new() }
    }

    /// Reads until the end of `stderr`. If this is cancelled, [`Self::finish`] still gives what was read.
    pub async fn copy_from(&mut self, mut stderr: impl AsyncRead + Unpin) {
        let mut chunk = vec![0; READ_BYTES];
        while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
            self.pending.extend_from_slice(&chunk[..length]);
            self.write_pending(find_split_index(&self.pending)).await;
        }
    }

    /// Writes any unterminated line, and returns the end of the redacted output.
    pub async fn finish(mut self) -> String {
        self.write_pending(self.pending.len()).await;
        String::from_utf8_lossy(self.tail.trim_ascii()).into_owned()
    }

    async fn write_pending(&mut self, length: usize) {
        if length == 0 {
            return;
        }
        let redacted = self.redactor.redact_bytes(&self.pending[..length]);
        self.pending.drain(..length);
        self.tail.extend_from_slice(&redacted);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        STDERR.write(redacted).await;
    }
}

/// How much of `pending` can be redacted without the text that follows: its whole lines, or most of a long line.
fn find_split_index(pending: &[u8]) -> usize {
    if let Some(line_end) = pending.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')) {
        return line_end + 1;
    }
    if pending.len() < MAX_LINE_BYTES {
        return 0;
    }
    // No secret holds one of these. A space will not do, since one follows `Bearer`.
    let last_part = pending.len() - MAX_SECRET_BYTES;
    let separator = pending[last_part..].iter().rposition(|byte| b"\"';&,".contains(byte));
    let space = || pending[last_part..].iter().position(u8::is_ascii_whitespace);
    last_part + separator.or_else(space).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn finish_secret_across_reads_is_redacted() {
        let redactor = Redactor::default();
        let mut relay = StderrRelay::new(&redactor);
        relay.copy_from(b"AccountKey=c2Vj".chain(&b"cmV0c2VjcmV0;end"[..])).await;
        assert_eq!(relay.finish().await, "AccountKey=XXXXX;end");
    }

    #[test]
    fn find_split_index_long_line_keeps_last_secret_whole() {
        for separator in [";", " ", ""] {
            let line = format!("{}{separator}AccountKey=c2Vj", "x".repeat(MAX_LINE_BYTES));
            let index = find_split_index(line.as_bytes());
            assert!((1..=MAX_LINE_BYTES).contains(&index), "{index}");
        }
    }
}
