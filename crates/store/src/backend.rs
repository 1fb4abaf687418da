//! What a back end provides. It stores keys and bytes, and knows no rule.

use async_trait::async_trait;

use crate::content::Objects;
use crate::job::{ReadJob, WriteJob};
use crate::{Ownership, Partition, Prefetch, Result};

/// Fills in a [`Prefetch`]. A local back end never calls it.
pub(crate) type Wanted<'a> = &'a (dyn Fn(&mut Prefetch) + Sync);

/// How many rows a rule may touch. It affects speed alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    /// Few, so it may run on the caller's thread.
    Short,
    /// Usually few. It is tried as a short one, and run again as a long one if it reads on.
    Unknown,
    /// Many, so it runs where it holds up no other request.
    Long,
}

/// `read` and `write` may return before their job has finished; its owner waits on the job itself.
#[async_trait]
pub(crate) trait Backend: Send + Sync + 'static {
    async fn read(&self, length: Length, wanted: Wanted<'_>, job: Box<dyn ReadJob>);

    /// Runs the job in a [`crate::txn::Group`], and finishes it only when the whole group is durable.
    async fn write(&self, partition: Partition, wanted: Wanted<'_>, job: Box<dyn WriteJob>);

    async fn freeze(&self) -> Result<Box<dyn Frozen>>;

    /// Fails unless rows can be written.
    async fn check(&self) -> Result<()>;

    /// Fails unless the store's `objects` can be written.
    async fn check_objects(&self, objects: &dyn Objects) -> Result<()> {
        objects.check().await
    }

    /// Returns whether the store's objects may be deleted. Only a cluster's can be shared with a copy of its rows.
    async fn renew_ownership(&self) -> Result<Ownership> {
        Ok(Ownership::Owner)
    }

    /// Makes the store's time durable, if the back end's commits do not.
    async fn persist_time(&self) -> Result<()> {
        Ok(())
    }
}

/// One state of the rows, which later writes do not change. Keeping it holds up no other job.
#[async_trait]
pub(crate) trait Frozen: Send + Sync {
    async fn read(&self, wanted: Wanted<'_>, job: Box<dyn ReadJob>);
}
