//! Tallies by key, in bounded memory.

use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::limits::{EVIDENCE_LINES, GROUPS, LABEL_BYTES};
use crate::request::Request;
use crate::{Evidence, finding::Usage};

/// Stands for a key, so that looking one up copies no text.
pub(crate) fn fingerprint(key: impl Hash) -> u64 {
    FixedState::default().hash_one(key)
}

/// When it is full, it forgets the half of its groups that were seen least. So counts can be too low, never too high.
pub(crate) struct Groups<T> {
    groups: HashMap<u64, Group<T>>,
    pub has_evicted: bool,
}

pub(crate) struct Group<T> {
    /// The resource that it is a part of.
    pub resource: u64,
    pub label: String,
    seen: u64,
    pub tally: T,
}

impl<T> Default for Groups<T> {
    fn default() -> Self {
        Self { groups: HashMap::default(), has_evicted: false }
    }
}

impl<T: Default> Groups<T> {
    /// The tally of the request's container, queue or table.
    pub fn of(&mut self, request: &Request) -> &mut T {
        self.part(request.resource, (), || request.resource_name())
    }

    /// The tally of some part of a resource.
    pub fn part(&mut self, resource: u64, key: impl Hash, label: impl FnOnce() -> String) -> &mut T {
        if self.groups.len() >= GROUPS {
            let mut counts: Vec<_> = self.groups.values().map(|group| group.seen).collect();
            let median = *counts.select_nth_unstable(GROUPS / 2).1;
            self.groups.retain(|_, group| group.seen > median);
            self.has_evicted = true;
        }
        let group = self.groups.entry(fingerprint((resource, key))).or_insert_with(|| Group {
            resource,
            label: clipped(label()),
            seen: 0,
            tally: T::default(),
        });
        group.seen += 1;
        &mut group.tally
    }

    pub fn iter(&self) -> impl Iterator<Item = &Group<T>> {
        self.groups.values()
    }

    pub fn within(&self, resource: u64) -> impl Iterator<Item = &Group<T>> {
        self.iter().filter(move |group| group.resource == resource)
    }

    /// The parts of a resource with the most requests of some kind.
    pub fn evidence(&self, resource: u64, requests: impl Fn(&T) -> u64) -> Vec<Evidence> {
        let parts = self.within(resource).map(|group| (Reverse(requests(&group.tally)), &group.label));
        let mut parts: Vec<_> = parts.filter(|(requests, _)| requests.0 > 0).collect();
        parts.sort_unstable();
        parts.into_iter().take(EVIDENCE_LINES).map(|(requests, label)| Evidence::new(requests.0, label)).collect()
    }
}

fn clipped(label: String) -> String {
    if label.len() <= LABEL_BYTES { label } else { format!("{}...", &label[..label.floor_char_boundary(LABEL_BYTES)]) }
}

/// The requests that one rule objects to: their total for each resource, and their count for each kind.
#[derive(Default)]
pub(crate) struct Offences {
    totals: Groups<Usage>,
    kinds: Groups<u64>,
}

impl Offences {
    pub fn add(&mut self, request: &Request, kind: impl Hash, label: impl FnOnce() -> String) {
        self.totals.of(request).add(request);
        *self.kinds.part(request.resource, kind, label) += 1;
    }

    /// Each resource that has `least` or more, with the commonest kinds.
    pub fn at_least(&self, least: u64) -> impl Iterator<Item = (&Group<Usage>, Vec<Evidence>)> {
        let offenders = self.totals.iter().filter(move |group| group.tally.requests >= least);
        offenders.map(|group| (group, self.kinds.evidence(group.resource, |&requests| requests)))
    }
}
