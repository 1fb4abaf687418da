//! What a handler is given, and what it answers.

use std::fmt::Display;
use std::time::Instant;

use async_trait::async_trait;
use bytes::Bytes;
use lazulite_client::{BlobName, Redactor};
use tokio::sync::OwnedSemaphorePermit;

use crate::containers::AllowedContainers;
use crate::resources::Resources;
use crate::stats::Stats;
use crate::{Bottleneck, Row};

/// The work that a [`Consumer`](crate::Consumer) does for each message.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    /// Does one job.
    ///
    /// The future is dropped if the message's lease is lost or the worker stops, and a worker may die before it records
    /// a result. So doing a job twice must be harmless.
    async fn handle(&self, job: &Job<'_>) -> Result<Done, Failure>;

    /// Runs once, beside the first jobs.
    async fn prepare(&self) {}

    /// The containers that this handler was configured with, which messages may use beside those in the options.
    ///
    /// With none, the worker needs the Blob service only for long messages, and defers those if it is denied access.
    fn list_containers(&self) -> Vec<String> {
        Vec::new()
    }

    /// What a message says of its job. It must not fail or take long.
    fn label(&self, _body: &[u8]) -> Label {
        Label::default()
    }

    /// Whether a new message, which has the id of a `finished` job of its queue, asks for what that job did. If not, it becomes a
    /// job of its own, under its message's id.
    async fn is_repeat(&self, _body: &[u8], _finished: &Row) -> Result<bool, Failure> {
        Ok(true)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Label {
    /// Messages with one id are one job. With none, the job's id is its message's.
    pub id: Option<String>,
    /// What the job works on, for its row.
    pub input: Option<String>,
}

/// What a finished job's row records.
#[derive(Clone, Debug, Default)]
pub struct Done {
    pub output: Option<String>,
    pub output_bytes: Option<u32>,
    pub notes: Vec<String>,
    /// For [`Handler::is_repeat`] to read back.
    pub fingerprint: Option<String>,
}

/// Why a job did not finish, which decides what becomes of its message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The job can never succeed. It is poisoned at once.
    #[error("{0}")]
    Permanent(String),
    /// It may succeed another time. This counts as one of its tries.
    #[error("{0}")]
    Retry(String),
    /// Something that it needs is down. It comes back later, and no try is counted.
    #[error("{0}")]
    Unavailable(String),
    /// This worker can do no job at all. It hands back its messages and stops.
    #[error("{0}")]
    Fatal(String),
    /// The Blob service rejected a request. The consumer finds out whether it would for any blob, which is fatal.
    #[error("{0}")]
    Blob(Box<lazulite_client::Error>),
}

impl Failure {
    pub fn permanent(cause: impl Display) -> Self {
        Self::Permanent(cause.to_string())
    }

    /// For an `error` that is neither transient nor common to all jobs.
    pub(crate) fn for_one_job(error: &lazulite_client::Error) -> Self {
        let is_permanent = matches!(error.status(), Some(400 | 404)) && !error.is_conflict();
        if is_permanent { Self::permanent(error) } else { Self::Retry(error.to_string()) }
    }
}

impl From<lazulite_client::Error> for Failure {
    fn from(error: lazulite_client::Error) -> Self {
        let is_blob_specific =
            error.is_conflict() || matches!(error.code(), Some("BlobNotFound" | "ContainerNotFound"));
        if error.is_transient() {
            Self::Unavailable(error.to_string())
        } else if error.bars_the_service() {
            Self::Fatal(error.to_string())
        } else if error.blob().is_some() && !is_blob_specific {
            Self::Blob(Box::new(error))
        } else {
            Self::for_one_job(&error)
        }
    }
}

/// One try at a job, and its share of the worker.
pub struct Job<'a> {
    pub id: &'a str,
    /// The message, decoded, or the content of the blob that stood for it.
    pub body: Bytes,
    /// From 1.
    pub try_number: u32,
    pub(crate) resources: &'a Resources,
    pub(crate) stats: &'a Stats,
    pub(crate) containers: &'a AllowedContainers,
    pub(crate) redactor: &'a Redactor,
}

impl Job<'_> {
    /// Fails unless `blob` is in a container that the operator named. Call it before overwriting or deleting a blob
    /// that the message named. `key` is where in the message it did.
    pub fn check_blob(&self, key: &str, blob: &BlobName) -> Result<(), Failure> {
        self.containers.check_blob(key, blob)
    }

    /// Waits until the worker can hold this many more bytes, which are the job's until the permit is dropped.
    ///
    /// Hold one permit at a time: jobs that each wait for a second would wait for ever.
    pub async fn reserve(&self, bytes: u64) -> OwnedSemaphorePermit {
        self.timed("wait", self.resources.data.reserve(bytes)).await
    }

    /// Runs `work` on a thread of its own, once a core is free, and reports its time under `stage`.
    pub async fn compute<T: Send + 'static>(
        &self,
        stage: &'static str,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let core = self.timed("wait", self.resources.cores.reserve(1)).await;
        // The thread owns the core, since it runs on even if the job is cancelled.
        let thread = tokio::task::spawn_blocking(move || {
            let (_core, began) = (core, Instant::now());
            (work(), began.elapsed())
        });
        match thread.await.map_err(|error| error.try_into_panic()) {
            Ok((output, time)) => {
                self.stats.add_time(stage, time);
                output
            }
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this future too.
            Err(Err(_)) => std::future::pending().await,
        }
    }

    /// Awaits `work`, and reports its time under `stage`.
    pub async fn timed<T>(&self, stage: &'static str, work: impl Future<Output = T>) -> T {
        self.stats.timed(stage, work).await
    }

    /// What has limited the worker in the last few seconds.
    pub fn bottleneck(&self) -> Bottleneck {
        self.stats.recent_bottleneck()
    }
}
