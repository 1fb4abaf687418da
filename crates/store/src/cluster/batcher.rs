//! Gathers waiting requests into groups, and runs a few groups at once.
//!
//! A job whose partition a running group holds stays here, where the next group grows, and not in the database's queue.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::{TIMEOUT, timeout_error};
use crate::{Error, Partition};

const MAX_GROUP_MEMBERS: usize = 256;
/// With the lane's lock, PostgreSQL's default `max_locks_per_transaction`, so that no number of nodes can fill its lock
/// table.
const MAX_GROUP_LOCKS: usize = 63;

pub(super) trait Member: Send + 'static {
    /// What it has to lock, if anything.
    fn partition(&self) -> Option<Partition>;

    fn refuse(self, error: Error);
}

/// Advisory locks, and whether each is exclusive. Every node takes them in this order, so none can deadlock.
#[derive(Clone, Default)]
pub(super) struct Locks(pub(super) BTreeMap<i64, bool>);

impl Locks {
    pub(super) fn of_partition(partition: Partition) -> Self {
        let mut locks = Self::default();
        locks.add(&Some(partition));
        locks
    }

    fn of(partition: &Option<Partition>) -> impl Iterator<Item = (i64, bool)> {
        let path = partition.as_ref().map_or(&[][..], Partition::path);
        path.iter().enumerate().map(move |(level, id)| (id.cast_signed(), level + 1 == path.len()))
    }

    fn add(&mut self, partition: &Option<Partition>) {
        Self::of(partition).for_each(|(id, exclusive)| *self.0.entry(id).or_default() |= exclusive);
    }

    fn excludes(&self, partition: &Option<Partition>) -> bool {
        Self::of(partition).any(|(id, exclusive)| self.0.get(&id).is_some_and(|&held| held || exclusive))
    }

    fn has_room_for(&self, partition: &Option<Partition>) -> bool {
        let new_lock_count = Self::of(partition).filter(|(id, _)| !self.0.contains_key(id)).count();
        self.0.len() + new_lock_count <= MAX_GROUP_LOCKS
    }
}

/// What was submitted still runs after this is dropped.
pub(super) struct Batcher<T>(UnboundedSender<(Instant, T)>);

impl<T: Member> Batcher<T> {
    /// `run` receives a group, its locks, and the index of its lane.
    pub(super) fn start<F>(lanes: usize, run: impl Fn(Vec<T>, Locks, usize) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (sender, arrivals) = mpsc::unbounded_channel();
        tokio::spawn(dispatch(arrivals, lanes, run));
        Self(sender)
    }

    pub(super) fn submit(&self, member: T) {
        // If the runtime is stopping, dropping the member tells its owner.
        let _ = self.0.send((Instant::now(), member));
    }
}

async fn dispatch<T: Member, F>(
    mut arrivals: UnboundedReceiver<(Instant, T)>,
    lanes: usize,
    run: impl Fn(Vec<T>, Locks, usize) -> F,
) where
    F: Future<Output = ()> + Send + 'static,
{
    let (mut waiting, mut running) = (VecDeque::new(), FuturesUnordered::new());
    let mut held: Vec<Option<Locks>> = vec![None; lanes];
    loop {
        tokio::select! {
            Some(arrival) = arrivals.recv() => waiting.push_back(arrival),
            Some(lane) = running.next() => held[lane] = None,
            else => return,
        }
        // Lets the requests that are ready join this group.
        tokio::task::yield_now().await;
        waiting.extend(std::iter::from_fn(|| arrivals.try_recv().ok()));
        while let Some((_, stale)) = waiting.pop_front_if(|(since, _)| since.elapsed() > TIMEOUT) {
            stale.refuse(timeout_error());
        }
        while let Some(lane) = held.iter().position(Option::is_none)
            && let Some((group, locks)) = next_group(&mut waiting, &held)
        {
            held[lane] = Some(locks.clone());
            running.push(tokio::spawn(run(group, locks, lane)).map(move |_| lane));
        }
    }
}

/// Takes the members that can run now. None passes an earlier one that it is ordered with.
fn next_group<T: Member>(waiting: &mut VecDeque<(Instant, T)>, held: &[Option<Locks>]) -> Option<(Vec<T>, Locks)> {
    let (mut group, mut locks) = (Vec::new(), Locks::default());
    let (mut passed, mut awaited) = (Vec::new(), Locks::default());
    while let Some((since, member)) =
        waiting.pop_front_if(|(_, next)| group.len() < MAX_GROUP_MEMBERS && locks.has_room_for(&next.partition()))
    {
        let partition = member.partition();
        if held.iter().flatten().chain([&awaited]).any(|others| others.excludes(&partition)) {
            awaited.add(&partition);
            passed.push((since, member));
        } else {
            locks.add(&partition);
            group.push(member);
        }
    }
    passed.into_iter().rev().for_each(|member| waiting.push_front(member));
    (!group.is_empty()).then_some((group, locks))
}
