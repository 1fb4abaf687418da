//! The rules that decide whether a database owns its prefix of the blob store. They do no I/O.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::GRACE;

/// The longest pause after the server process has changed.
const MAX_RESTART_PAUSE: Duration = Duration::from_mins(10);
/// Any other database that has a running node writes about this many heartbeats during a pause.
const HEARTBEATS_PER_PAUSE: u32 = 6;
/// A node that stalls between storing a heartbeat's id and writing the heartbeat may write an old one.
const MAX_HEARTBEAT_IDS: usize = 64;
const MAX_ADDRESSES: usize = 32;

pub(super) type Id = [u8; 16];

/// Whether a cluster's database may delete objects from its prefix of the blob store. It serves requests in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// It deletes the objects that it has released.
    Owner,
    /// It is the owner, unless another database writes a heartbeat within the remaining time.
    Unconfirmed { remaining: Duration },
    /// Another database has acted as the owner. Deletion resumes if it stays silent for the remaining time.
    Conflict { remaining: Duration },
    /// No database is known as the owner, as after an upgrade from format 1.
    Unclaimed,
    /// It was restored from a dump, created from a template, or filled by logical replication or `pg_upgrade`.
    LogicalCopy,
    /// It is a base backup, a snapshot or a branch at another address.
    PhysicalCopy,
    /// Another database has adopted the prefix.
    Superseded,
}

impl fmt::Display for Ownership {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let cause = match self {
            Self::Owner => return formatter.write_str("this database owns its blob store, and deletes unused objects"),
            Self::Unconfirmed { remaining } => {
                return write!(
                    formatter,
                    "PostgreSQL has restarted or failed over, so the deletion of unused objects resumes in {}",
                    format_remaining_time(*remaining)
                );
            }
            Self::Conflict { remaining } => {
                return write!(
                    formatter,
                    "another database has used the blob store as its own, so the deletion of unused objects resumes in \
                     {}. That is expected after a restore or a failover. If a copy is running, run `lazulite cluster \
                     detach` on the copy. `lazulite cluster adopt` on the original ends the pause",
                    format_remaining_time(*remaining)
                );
            }
            Self::Unclaimed => "no database is recorded as the owner of the blob store",
            Self::LogicalCopy => "this database is a logical copy of the one that owns the blob store",
            Self::PhysicalCopy => "this database is a physical copy of the one that owns the blob store, or has moved",
            Self::Superseded => "another database has adopted the blob store",
        };
        write!(
            formatter,
            "{cause}, so this one deletes no object. If it is the original or replaces it, run `lazulite cluster \
             adopt`. Otherwise run `lazulite cluster detach`, before the original deletes content that it needs"
        )
    }
}

fn format_remaining_time(remaining: Duration) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_mins(remaining.as_secs() / 60 + 1))
}

/// What no logical copy of a database keeps, and every physical one does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct DatabaseIdentity {
    pub(super) system_identifier: i64,
    pub(super) database_oid: u32,
    pub(super) table_oid: u32,
}

/// The database that a node is connected to.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Location {
    pub(super) database: DatabaseIdentity,
    pub(super) server_start_time: SystemTime,
    /// The hosts, ports and database name in the node's URL.
    pub(super) address: String,
}

/// The blob store's record of the latest database that acted as the owner.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Heartbeat {
    pub(super) id: Id,
    pub(super) time: SystemTime,
    pub(super) gc_delay: Duration,
}

fn get_restart_pause(gc_delay: Duration) -> Duration {
    gc_delay.clamp(GRACE, MAX_RESTART_PAUSE)
}

pub(super) fn get_heartbeat_interval(gc_delay: Duration) -> Duration {
    get_restart_pause(gc_delay) / HEARTBEATS_PER_PAUSE
}

/// What a node has read. The blob store is read first, so that its heartbeat is not newer than the database's record.
#[derive(Clone, Debug)]
pub(super) struct Observation {
    pub(super) owner_id: Option<Id>,
    pub(super) heartbeat: Option<Heartbeat>,
    pub(super) location: Location,
    pub(super) now: SystemTime,
}

/// The database's side of the protocol. A copy of the database has a copy of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct OwnerRecord {
    pub(super) owner_id: Id,
    database: DatabaseIdentity,
    server_start_time: SystemTime,
    /// The addresses at which nodes have reached that server process.
    addresses: Vec<String>,
    /// The latest heartbeats of this database, oldest first.
    heartbeat_ids: Vec<Id>,
    heartbeat_time: SystemTime,
    gc_delay: Duration,
    restart_pause_end: SystemTime,
    conflict_pause_end: SystemTime,
    /// The GC delay from before the server process changed. The original of a clone may be stopped for that long.
    inherited_delay: Duration,
    inherited_delay_end: SystemTime,
}

impl OwnerRecord {
    /// Returns the record of a new owner, and its first heartbeat.
    pub(super) fn new(owner_id: Id, location: Location) -> (Self, Heartbeat) {
        let heartbeat = Heartbeat { id: owner_id, time: UNIX_EPOCH, gc_delay: Duration::ZERO };
        let record = Self {
            owner_id,
            database: location.database,
            server_start_time: location.server_start_time,
            addresses: vec![location.address],
            heartbeat_ids: vec![heartbeat.id],
            heartbeat_time: heartbeat.time,
            gc_delay: heartbeat.gc_delay,
            restart_pause_end: UNIX_EPOCH,
            conflict_pause_end: UNIX_EPOCH,
            inherited_delay: Duration::ZERO,
            inherited_delay_end: UNIX_EPOCH,
        };
        (record, heartbeat)
    }

    /// The GC delay of the node that wrote the latest heartbeat.
    pub(super) fn gc_delay(&self) -> Duration {
        self.gc_delay
    }

    /// Returns the ownership for a node with `gc_delay`. Updates the record, unless the database is a copy.
    pub(super) fn apply_observation(&mut self, observation: &Observation, gc_delay: Duration) -> Ownership {
        let Observation { owner_id, heartbeat, location, now } = observation;
        let is_same_server = location.server_start_time == self.server_start_time;
        let is_known_address = self.addresses.contains(&location.address);
        match owner_id {
            None => return Ownership::Unclaimed,
            Some(owner_id) if *owner_id != self.owner_id => return Ownership::Superseded,
            Some(_) if location.database != self.database => return Ownership::LogicalCopy,
            // A failover that needs no manual step leaves the nodes' URL as it is.
            Some(_) if !is_same_server && !is_known_address => return Ownership::PhysicalCopy,
            Some(_) => {}
        }

        if !is_same_server {
            self.server_start_time = location.server_start_time;
            self.addresses = vec![location.address.clone()];
            self.restart_pause_end = *now + get_restart_pause(self.gc_delay);
            if self.gc_delay >= self.inherited_delay || *now >= self.inherited_delay_end {
                self.inherited_delay = self.gc_delay;
                self.inherited_delay_end = *now + self.gc_delay;
            }
        } else if !is_known_address {
            push_bounded(&mut self.addresses, location.address.clone(), MAX_ADDRESSES);
        }
        if let Some(foreign) = heartbeat.filter(|heartbeat| !self.heartbeat_ids.contains(&heartbeat.id)) {
            let pause = foreign.gc_delay.max(self.gc_delay).max(GRACE);
            self.conflict_pause_end = self.conflict_pause_end.max(*now + pause);
        }

        let unconfirmed_until = if gc_delay < self.inherited_delay {
            self.restart_pause_end.max(self.inherited_delay_end)
        } else {
            self.restart_pause_end
        };
        if let Ok(remaining) = self.conflict_pause_end.duration_since(*now) {
            Ownership::Conflict { remaining }
        } else if let Ok(remaining) = unconfirmed_until.duration_since(*now) {
            Ownership::Unconfirmed { remaining }
        } else {
            Ownership::Owner
        }
    }

    /// Records a heartbeat with `id` and returns it, unless another node has just done so.
    pub(super) fn issue_heartbeat(
        &mut self,
        id: Id,
        observation: &Observation,
        gc_delay: Duration,
    ) -> Option<Heartbeat> {
        if observation.now < self.heartbeat_time + get_heartbeat_interval(gc_delay) {
            return None;
        }
        // The stored heartbeat stays known, however often the write of its successor fails.
        let stored_id = observation.heartbeat.map(|heartbeat| heartbeat.id);
        if self.heartbeat_ids.first() == stored_id.as_ref() && self.heartbeat_ids.len() == MAX_HEARTBEAT_IDS {
            self.heartbeat_ids.swap(0, 1);
        }
        push_bounded(&mut self.heartbeat_ids, id, MAX_HEARTBEAT_IDS);
        self.heartbeat_time = observation.now;
        self.gc_delay = gc_delay;
        Some(Heartbeat { id, time: observation.now, gc_delay })
    }
}

fn push_bounded<T>(items: &mut Vec<T>, item: T, max_length: usize) {
    if items.len() == max_length {
        items.remove(0);
    }
    items.push(item);
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    const GC_DELAYS: [Duration; 3] = [Duration::ZERO, Duration::from_mins(3), Duration::from_hours(2)];

    /// One database with one node. All of them have the same address.
    struct Lineage {
        record: OwnerRecord,
        location: Location,
        gc_delay: Duration,
        next_check: SystemTime,
    }

    fn create_lineage(gc_delay: Duration) -> (Lineage, Heartbeat) {
        let database = DatabaseIdentity { system_identifier: 1, database_oid: 2, table_oid: 3 };
        let location = Location { database, server_start_time: UNIX_EPOCH, address: "db:5432/name".to_owned() };
        let (record, heartbeat) = OwnerRecord::new([0; 16], location.clone());
        (Lineage { record, location, gc_delay, next_check: UNIX_EPOCH + Duration::from_hours(1) }, heartbeat)
    }

    impl Lineage {
        fn renew(&mut self, stored: &mut Heartbeat, random: &mut fastrand::Rng) -> Ownership {
            let now = self.next_check;
            self.next_check += get_heartbeat_interval(self.gc_delay).mul_f64(1.0 + random.f64());
            let observation =
                Observation { owner_id: Some([0; 16]), heartbeat: Some(*stored), location: self.location.clone(), now };
            let ownership = self.record.apply_observation(&observation, self.gc_delay);
            let id = random.u128(1..).to_be_bytes();
            *stored = self.record.issue_heartbeat(id, &observation, self.gc_delay).unwrap_or(*stored);
            ownership
        }
    }

    #[test]
    fn clone_at_the_same_address_is_never_the_owner_until_the_original_stops() {
        for seed in 0..200 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (mut original, mut heartbeat) = create_lineage(GC_DELAYS[random.usize(..3)]);
            for _ in 0..random.usize(1..100) {
                assert_eq!(original.renew(&mut heartbeat, random), Ownership::Owner, "seed {seed}");
            }
            let mut clone = Lineage {
                record: original.record.clone(),
                location: Location { server_start_time: original.next_check, ..original.location.clone() },
                gc_delay: GC_DELAYS[random.usize(..3)],
                next_check: heartbeat.time + Duration::from_secs(random.u64(..300)),
            };
            let stop_time = clone.next_check + Duration::from_hours(3);
            while original.next_check < stop_time {
                if clone.next_check < original.next_check {
                    assert_ne!(clone.renew(&mut heartbeat, random), Ownership::Owner, "seed {seed}");
                } else {
                    original.renew(&mut heartbeat, random);
                }
            }
            let silent_since = original.record.heartbeat_time;
            while clone.renew(&mut heartbeat, random) != Ownership::Owner {
                assert!(clone.next_check < stop_time + Duration::from_hours(3), "seed {seed}");
            }
            assert!(clone.next_check >= silent_since + original.gc_delay, "seed {seed}");
        }
    }

    #[test]
    fn clone_of_a_stopped_original_deletes_nothing_within_the_delay_of_the_original() {
        let random = &mut fastrand::Rng::with_seed(0);
        let original_delay = Duration::from_hours(2);
        let (mut lineage, mut heartbeat) = create_lineage(original_delay);
        lineage.renew(&mut heartbeat, random);
        let clone_time = lineage.next_check;

        lineage.location.server_start_time = clone_time;
        while lineage.renew(&mut heartbeat, random) != Ownership::Owner {}
        assert!(lineage.next_check < clone_time + 2 * MAX_RESTART_PAUSE, "with the same delay, it is a failover");

        lineage.gc_delay = Duration::ZERO;
        while lineage.next_check < clone_time + original_delay {
            // Further restarts neither end the inherited delay nor extend it.
            assert_matches!(lineage.renew(&mut heartbeat, random), Ownership::Unconfirmed { .. });
            lineage.location.server_start_time = lineage.next_check;
        }
        while lineage.renew(&mut heartbeat, random) != Ownership::Owner {}
        assert!(lineage.next_check < clone_time + original_delay + MAX_RESTART_PAUSE);
    }

    #[test]
    fn heartbeats_that_fail_to_be_written_cause_no_conflict() {
        let random = &mut fastrand::Rng::with_seed(0);
        let (mut lineage, stored) = create_lineage(Duration::ZERO);
        for _ in 0..3 * MAX_HEARTBEAT_IDS {
            assert_eq!(lineage.renew(&mut { stored }, random), Ownership::Owner);
        }
    }
}
