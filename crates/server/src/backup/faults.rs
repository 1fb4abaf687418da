//! Damage, and what users call the things that it touches.
//!
//! Keys hold ids and hashes in place of names. So once damage is found, a second pass over the rows looks the names up.

use std::collections::HashMap;
use std::fmt::Display;

use lazulite_wire::{Service, order};

use crate::catalog::Entry;
use crate::keys::{self, Id, PREFIX_BYTES};
use crate::{blob, row};

/// Those past this many are only counted.
pub const LISTED: usize = 1000;

/// Where damage is, by the key of a row.
#[derive(Clone, Copy)]
pub enum Where {
    In,
    After,
}

#[derive(Default)]
pub struct Faults {
    listed: Vec<(Where, Vec<u8>, String)>,
    unlisted: u64,
    /// `account/name`, for the ids in the listed keys.
    parents: HashMap<[u8; 8], Option<String>>,
    /// The blobs' names, for the stashes in the listed keys.
    blobs: HashMap<Vec<u8>, Option<String>>,
}

impl Faults {
    pub fn add(&mut self, place: Where, key: &[u8], cause: impl Display) {
        if self.listed.len() == LISTED {
            self.unlisted += 1;
            return;
        }
        self.parents.extend(parent_id(key).map(|id| (id, None)));
        self.blobs.extend(blob::stash_of(key).map(|stash| (stash.to_vec(), None)));
        self.listed.push((place, key.to_vec(), cause.to_string()));
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// Learns any name that this row gives to a damaged one.
    pub fn observe(&mut self, key: &[u8], value: &[u8]) -> Option<()> {
        match *key.first()? {
            keys::CATALOG => {
                let (entry, (account, _)) = (row::decode::<Entry>(value).ok()?, name(key.get(2..)?)?);
                *self.parents.get_mut(&entry.id.0)? = Some(format!("{account}/{}", entry.name));
            }
            keys::SNAPSHOT..=keys::STAGING if !self.blobs.is_empty() => {
                let (blob, _) = name(key.get(PREFIX_BYTES..)?)?;
                let known = self.blobs.get_mut(&blob::stash_named(Id(parent_id(key)?), &blob))?;
                *known = Some(blob);
            }
            _ => {}
        }
        Some(())
    }

    /// One line for each.
    pub fn describe(&self) -> Vec<String> {
        let line = |(place, key, cause): &(Where, Vec<u8>, String)| match (place, self.subject(key)) {
            (Where::In, Some(subject)) => format!("{subject}: {cause}"),
            (Where::After, Some(subject)) => format!("what follows {subject}: {cause}"),
            (_, None) => cause.clone(),
        };
        self.listed.iter().map(line).chain((self.unlisted > 0).then(|| format!("and {} more", self.unlisted))).collect()
    }

    fn subject(&self, key: &[u8]) -> Option<String> {
        let kind = *key.first()?;
        if kind == keys::CATALOG {
            let ((account, rest), noun) = (name(key.get(2..)?)?, noun(*Service::ALL.get(usize::from(key[1]))?));
            return Some(format!("the {noun} {account}/{}", name(rest)?.0));
        }
        if kind == keys::ACCOUNT_SETTINGS {
            return Some(format!("the settings of the account {}", name(&key[1..])?.0));
        }
        let Some(parent) = self.parents.get(&parent_id(key)?)? else {
            return Some("a container, queue or table that is deleted or unreadable".into());
        };
        let rest = &key[PREFIX_BYTES..];
        Some(match kind {
            keys::MESSAGE..=keys::QUEUE_STATE => format!("a message in the queue {parent}"),
            keys::ENTITY => {
                let (partition_key, rest) = name(rest)?;
                format!("the entity ({partition_key:?}, {:?}) in the table {parent}", name(rest)?.0)
            }
            keys::SNAPSHOT..=keys::STAGING => format!("the blob {parent}/{}", name(rest)?.0),
            _ => match blob::stash_of(key).and_then(|stash| self.blobs.get(stash)?.as_ref()) {
                Some(blob) => format!("the blob {parent}/{blob}"),
                None => format!("a blob in the container {parent}"),
            },
        })
    }
}

fn parent_id(key: &[u8]) -> Option<[u8; 8]> {
    key.split_first().filter(|(kind, _)| **kind >= keys::MESSAGE)?.1.first_chunk().copied()
}

fn name(key: &[u8]) -> Option<(String, &[u8])> {
    order::read_name(key, &mut Vec::new()).map(|(name, rest)| (name.to_owned(), rest))
}

fn noun(service: Service) -> &'static str {
    if service == Service::Blob { "container" } else { service.name() }
}
