//! The handler that gives each message to a command, on its standard input.

mod stderr;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::{Either, join, maybe_done, select};
use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use crate::chart::hex_digest;
use crate::{Done, Failure, Handler, Job, Row};
use stderr::StderrRelay;

/// `EX_DATAERR` in sysexits.h.
const EXIT_BAD_JOB: i32 = 65;
/// `EX_TEMPFAIL` in sysexits.h.
const EXIT_UNAVAILABLE: i32 = 75;
/// How long to go on reading stderr after the command ends. A process that left its group could hold it open for ever.
const LAST_WORDS: Duration = Duration::from_secs(1);
const FINGERPRINT_BYTES: usize = 16;

/// Runs a program, with no shell. Its exit status decides the job: 0 is done, 65 can never succeed, 75 asks for a later
/// try that is not counted, and any other is a failed try.
pub struct Exec {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub time_limit: Duration,
}

#[async_trait]
impl Handler for Exec {
    async fn handle(&self, job: &Job<'_>) -> Result<Done, Failure> {
        let program = self.program.display();
        let mut child = self.spawn(job).map_err(|error| {
            let cause = format!("cannot run {program}: {error}");
            let is_for_now = matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::OutOfMemory);
            if is_for_now { Failure::Unavailable(cause) } else { Failure::Fatal(cause) }
        })?;
        let mut stderr = StderrRelay::new(job.redactor);
        let ended = job.timed("command", child.run(&job.body, self.time_limit, &mut stderr)).await;
        let stderr_tail = stderr.finish().await;
        let cause = |what: String| if stderr_tail.is_empty() { what } else { format!("{what}: {stderr_tail}") };
        let status = match ended {
            Some(Ok(status)) => status,
            Some(Err(error)) => return Err(Failure::Retry(format!("cannot wait for {program}: {error}"))),
            None => return Err(Failure::Retry(cause(format!("{program} ran past its {:?} limit", self.time_limit)))),
        };
        let cause = cause(format!("{program} ended with {status}"));
        match status.code() {
            Some(0) => Ok(Done { fingerprint: Some(compute_fingerprint(&job.body)), ..Done::default() }),
            Some(EXIT_BAD_JOB) => Err(Failure::Permanent(cause)),
            Some(EXIT_UNAVAILABLE) => Err(Failure::Unavailable(cause)),
            _ => Err(Failure::Retry(cause)),
        }
    }

    /// A row that an earlier release wrote has no fingerprint, so only its id can be compared.
    async fn is_repeat(&self, body: &[u8], finished: &Row) -> Result<bool, Failure> {
        Ok(finished.fingerprint.as_ref().is_none_or(|fingerprint| *fingerprint == compute_fingerprint(body)))
    }
}

fn compute_fingerprint(body: &[u8]) -> String {
    hex_digest(body, FINGERPRINT_BYTES)
}

impl Exec {
    fn spawn(&self, job: &Job<'_>) -> io::Result<Child> {
        let mut command = CommandWrap::with_new(&self.program, |command| {
            command.args(&self.arguments).stdin(Stdio::piped()).stderr(Stdio::piped());
            command.env("LAZULITE_JOB_ID", job.id).env("LAZULITE_TRY", job.try_number.to_string());
        });
        command.wrap(KillOnDrop);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(target_os = "linux")]
        command.wrap(process_wrap::tokio::PropagateThreadDeath::default());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        command.spawn().map(Child)
    }
}

/// A command and all that it started, which are killed when this is dropped.
struct Child(Box<dyn ChildWrapper>);

impl Child {
    /// Returns `None` if the command runs past the `limit`.
    async fn run(
        &mut self,
        input: &[u8],
        limit: Duration,
        relay: &mut StderrRelay<'_>,
    ) -> Option<io::Result<ExitStatus>> {
        let (stdin, stderr) = (self.0.stdin().take(), self.0.stderr().take());
        let feed = async {
            // A command is free to leave its input unread.
            if let Some(mut stdin) = stdin {
                _ = stdin.write_all(input).await;
            }
        };
        let copy_stderr = async {
            if let Some(stderr) = stderr {
                relay.copy_from(stderr).await;
            }
        };
        let mut pipes = pin!(maybe_done(join(feed, copy_stderr)));
        // The wrapper's own wait is for the whole group, wherever the worker adopts orphans, as in a container.
        let status = match select(pin!(timeout(limit, self.0.inner_mut().wait())), pipes.as_mut()).await {
            Either::Left((status, _)) => status,
            Either::Right(((), exit)) => exit.await,
        };
        _ = self.0.start_kill();
        _ = timeout(LAST_WORDS, join(pipes, self.0.wait())).await;
        status.ok()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.0.start_kill();
    }
}
