//! The default back end: two LSM trees, a journal and plain files, in one folder.
//!
//! ```text
//! format      the format version, as text; locked while the folder is in use
//! commit      the number of the last commit, and the store's time
//! unfinished  there only while `rows` is being created
//! rows/       the journals, and in keyspaces/ the trees
//! content/    one file for each piece of large content
//! ```

mod committer;
mod database;
mod engine;
mod folder;
mod journal;
mod maintenance;
mod recovery;
mod snapshot;
mod tables;
mod trees;

use std::path::Path;
use std::sync::Arc;
use std::thread::available_parallelism;

use async_trait::async_trait;
use tokio::sync::Semaphore;

use self::committer::Committer;
use self::engine::Engine;
use self::folder::Folder;
use self::snapshot::Published;
use crate::backend::{Backend, Frozen, Length, Wanted};
use crate::clock::MonotonicClock;
use crate::content::Files;
use crate::disk::Disk;
use crate::job::{self, ReadJob, WriteJob};
use crate::{Clock, Partition, Result, Store, Txn, brief};

impl Store {
    /// Opens the store in `path`, creating it if need be. It must be called within a tokio runtime.
    pub fn embedded(path: &Path, clock: Clock) -> Result<Self> {
        let folder = Folder::open(path)?;
        let disk = Arc::new(Disk::new(folder.path()));
        let files = Files::create(&folder.path().join("content"))?.with_reserved_space(disk.clone());
        let clock = MonotonicClock::new(clock);
        let published = Arc::new(Published::new(clock.clone()));
        let committer = Committer::start(Engine::open(folder, disk.clone(), published.clone())?)?;
        let scans = Arc::new(Semaphore::new(available_parallelism().map_or(1, usize::from) * SCANS_PER_CORE));
        Ok(Self::new(Embedded { published, committer, scans, disk }, Arc::new(files), clock))
    }
}

/// More than one, so that a short listing need not wait for a whole table scan.
const SCANS_PER_CORE: usize = 4;

struct Embedded {
    published: Arc<Published>,
    committer: Committer,
    scans: Arc<Semaphore>,
    disk: Arc<Disk>,
}

#[async_trait]
impl Backend for Embedded {
    async fn read(&self, length: Length, _: Wanted<'_>, mut job: Box<dyn ReadJob>) {
        let mut is_brief = || self.published.snapshot().is_ok_and(|snapshot| brief::try_run(&mut *job, &*snapshot));
        match length {
            Length::Short => return read(&self.published, job),
            Length::Unknown if is_brief() => return job.finish(Ok(())),
            Length::Unknown | Length::Long => {}
        }
        let (published, turn) = (self.published.clone(), self.scans.clone().acquire_owned().await);
        tokio::task::spawn_blocking(move || {
            read(&published, job);
            drop(turn);
        });
    }

    async fn write(&self, partition: Partition, _: Wanted<'_>, job: Box<dyn WriteJob>) {
        self.committer.submit(partition, job).await;
    }

    async fn freeze(&self) -> Result<Box<dyn Frozen>> {
        Ok(Box::new(self.published.snapshot()?))
    }

    /// An empty write passes through the committer, which reopens a failed engine if it can.
    async fn check(&self) -> Result<()> {
        let (job, outcome) = job::new(|_: &mut Txn| Result::<()>::Ok(()));
        self.committer.submit(Partition::new(""), Box::new(job)).await;
        outcome.wait().await?;
        // An empty commit needs no space, so it succeeds on a full disk.
        let disk = self.disk.clone();
        tokio::task::spawn_blocking(move || disk.check_free_space()).await?
    }
}

fn read(published: &Published, mut job: Box<dyn ReadJob>) {
    let verdict = published.snapshot().map(|snapshot| job.run(&*snapshot));
    job.finish(verdict);
}
