//! Group commit: one thread runs all the waiting jobs, and syncs once for them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use super::engine::Engine;
use crate::job::WriteJob;
use crate::{Error, Partition, Result};

/// Bounds how long the first job of a group waits for the last.
const MAX_GROUP_JOBS: usize = 512;
const IDLE_TASK_INTERVAL: Duration = Duration::from_secs(5);

type Waiting = (Partition, Box<dyn WriteJob>);

/// Dropping it commits what is waiting, and closes the engine.
pub(super) struct Committer {
    /// Declared first, so that the thread finds it closed.
    jobs: Sender<Waiting>,
    /// Set while some task has taken on waking the thread.
    wake_pending: AtomicBool,
    thread: Joined,
}

impl Committer {
    pub(super) fn start(engine: Engine) -> Result<Self> {
        let (jobs, waiting) = mpsc::channel();
        let runtime = Handle::current();
        let thread = thread::Builder::new().name("committer".into()).spawn(move || run(engine, &waiting, &runtime));
        let handle = thread.map_err(Error::unavailable)?;
        let thread = Joined { thread: handle.thread().clone(), handle: Some(handle) };
        Ok(Self { jobs, wake_pending: AtomicBool::new(false), thread })
    }

    pub(super) async fn submit(&self, partition: Partition, job: Box<dyn WriteJob>) {
        // If the thread has died, dropping the job tells its owner.
        if self.jobs.send((partition, job)).is_ok() && !self.wake_pending.swap(true, Ordering::AcqRel) {
            // On a shared core, waking at once makes groups of one. tokio resumes a task that yields when it has run
            // out of other work, or after a bounded number of polls, so the ready requests join this group.
            let _wake = WakeOnDrop(self);
            tokio::task::yield_now().await;
        }
    }
}

/// Wakes the thread even if the request is cancelled.
struct WakeOnDrop<'a>(&'a Committer);

impl Drop for WakeOnDrop<'_> {
    fn drop(&mut self) {
        self.0.wake_pending.swap(false, Ordering::AcqRel);
        self.0.thread.thread.unpark();
    }
}

struct Joined {
    thread: Thread,
    handle: Option<JoinHandle<()>>,
}

impl Drop for Joined {
    fn drop(&mut self) {
        self.thread.unpark();
        if let Some(handle) = self.handle.take()
            && handle.thread().id() != thread::current().id()
            && handle.join().is_err()
        {
            tracing::error!("the committer panicked");
        }
    }
}

fn run(mut engine: Engine, waiting: &Receiver<Waiting>, runtime: &Handle) {
    let mut last_idle_run = Instant::now();
    loop {
        let mut jobs = match waiting.try_recv() {
            Ok(first) => vec![first],
            Err(TryRecvError::Disconnected) => return,
            Err(TryRecvError::Empty) => {
                if last_idle_run.elapsed() >= IDLE_TASK_INTERVAL {
                    engine.run_idle_tasks();
                    last_idle_run = Instant::now();
                }
                thread::park_timeout(IDLE_TASK_INTERVAL);
                continue;
            }
        };
        let verdict = engine.commit(|group| {
            while let Some((partition, job)) = jobs.last_mut() {
                group.run(*partition, &mut **job);
                let has_capacity = jobs.len() < MAX_GROUP_JOBS && !group.is_full();
                let Some(next) = has_capacity.then(|| waiting.try_recv().ok()).flatten() else { break };
                jobs.push(next);
            }
        });
        // One wake-up for the group: from here, each job would cost a switch of threads.
        runtime.spawn(async move { jobs.into_iter().for_each(|(_, job)| job.finish(verdict.clone())) });
    }
}
