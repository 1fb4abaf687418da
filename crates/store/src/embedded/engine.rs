//! The database as its one writer sees it. After any failure it takes no commit until it has been recovered from disk.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::database::Database;
use super::folder::{Folder, Note};
use super::maintenance::{CompactionControl, Maintenance};
use super::recovery::recover;
use super::snapshot::Published;
use super::trees::{PerTree, TreeKind};
use crate::clock::{from_micros, to_micros};
use crate::disk::Disk;
use crate::txn::{Changes, Group};
use crate::{Error, Result};

const REOPEN_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Engine {
    state: State,
    published: Arc<Published>,
    disk: Arc<Disk>,
    folder: Folder,
}

enum State {
    Open(OpenDatabase),
    /// Readers go on with a detached snapshot.
    Failed {
        cause: Error,
        since: Instant,
        /// Here until the last reader of an earlier snapshot has finished.
        unclosed: Option<Arc<Database>>,
    },
}

struct OpenDatabase {
    database: Arc<Database>,
    maintenance: Maintenance,
    last_commit: u64,
}

impl Engine {
    pub(super) fn open(mut folder: Folder, disk: Arc<Disk>, published: Arc<Published>) -> Result<Self> {
        let state = State::Open(OpenDatabase::recover(&mut folder, &disk, &published)?);
        Ok(Self { state, published, disk, folder })
    }

    /// Lets `run` fill a group with jobs, and makes their changes durable, and then visible.
    pub(super) fn commit(&mut self, run: impl FnOnce(&mut Group)) -> Result<()> {
        self.reopen_if_due();
        let limit = self.attempt(|open| open.maintenance.wait_until_writable())?;
        let durable = self.published.snapshot()?;
        let mut group = Group::new(&*durable).with_space_limit(limit);
        run(&mut group);
        let changes = group.into_changes();
        drop(durable);
        if changes.is_empty() { Ok(()) } else { self.write(changes) }
    }

    /// Does what must not wait for the next write: it detects a failure, recovers from one, and records the time.
    pub(super) fn run_idle_tasks(&mut self) {
        self.reopen_if_due();
        if self.attempt(|open| open.maintenance.check_failure()).is_ok() {
            self.record_last_commit(false);
        }
    }

    fn write(&mut self, changes: Changes) -> Result<()> {
        let time_micros = to_micros(self.published.clock().now());
        self.attempt(|open| {
            open.database.commit(open.last_commit + 1, time_micros, changes)?;
            open.last_commit += 1;
            Ok(())
        })?;
        self.record_last_commit(false);
        Ok(())
    }

    /// Runs `step` on the open database, and closes the database if that fails.
    fn attempt<T>(&mut self, step: impl FnOnce(&mut OpenDatabase) -> Result<T>) -> Result<T> {
        let cause = match &mut self.state {
            State::Failed { cause, .. } => return Err(cause.clone()),
            State::Open(open) => match step(open) {
                Ok(value) => return Ok(value),
                Err(cause) => cause,
            },
        };
        self.record_last_commit(true);
        tracing::error!("writes are refused until the store has recovered: {cause}");
        if let State::Open(open) = &mut self.state {
            open.maintenance.stop();
            open.database.detach_readers();
            let unclosed = Some(open.database.clone());
            self.state = State::Failed { cause: cause.clone(), since: Instant::now(), unclosed };
        }
        self.state.close_if_no_readers();
        Err(cause)
    }

    fn reopen_if_due(&mut self) {
        self.state.close_if_no_readers();
        if !matches!(self.state, State::Failed { since, unclosed: None, .. } if since.elapsed() >= REOPEN_INTERVAL) {
            return;
        }
        self.state = match OpenDatabase::recover(&mut self.folder, &self.disk, &self.published) {
            Ok(open) => State::Open(open),
            Err(cause) => State::Failed { cause, since: Instant::now(), unclosed: None },
        };
        // Opening writes next to nothing, so only a commit shows that the disk works.
        if self.write(Changes::new()).is_ok() {
            tracing::info!("the store has recovered");
        }
    }

    /// Recovery is safe with an older note, or with none.
    fn record_last_commit(&mut self, is_last: bool) {
        let State::Open(open) = &self.state else { return };
        let time_micros = to_micros(self.published.clock().now());
        if let Err(error) = self.folder.write_note(Note { commit: open.last_commit, is_last, time_micros }) {
            tracing::warn!("could not note the last commit: {error}");
        }
    }
}

impl OpenDatabase {
    fn recover(folder: &mut Folder, disk: &Arc<Disk>, published: &Arc<Published>) -> Result<Self> {
        let controls = PerTree::from_fn(|_| CompactionControl::new(disk.clone()));
        let recovered = recover(folder, |kind| Arc::new(controls[kind].clone()))?;
        published.clock().resume_from(from_micros(recovered.last_marker.time_micros));
        let database = Arc::new(Database::new(recovered.trees, recovered.seqno, recovered.journal, published.clone()));
        let maintenance = Maintenance::start(database.clone(), disk.clone(), controls)?;
        Ok(Self { database, maintenance, last_commit: recovered.last_marker.commit })
    }
}

impl State {
    /// A tree deletes the files of its old versions by name. That must happen before the next database can use those
    /// names again.
    fn close_if_no_readers(&mut self) {
        if let Self::Failed { since, unclosed, .. } = self
            && let Some(database) = unclosed.take_if(|database| !database.has_attached_readers())
        {
            for kind in TreeKind::ALL {
                if let Err(error) = database.drop_old_versions(kind) {
                    tracing::warn!("could not remove old tables: {error}");
                }
            }
            *since = Instant::now();
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if let State::Open(open) = &mut self.state {
            open.maintenance.stop();
        }
        self.record_last_commit(false);
        self.published.close();
    }
}
