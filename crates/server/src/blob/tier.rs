//! Access tiers. They change what is allowed, as in Azure, and not where the bytes are.

use lazulite_wire::ErrorCode::{
    BlobArchived, BlobBeingRehydrated, BlobTierInadequateForContentLength, CannotChangeToLowerTier, InvalidBlobTier,
};
use lazulite_wire::Timestamp;
use lazulite_wire::text::Text;
use serde::{Deserialize, Serialize};

use super::head::{Head, Kind};
use crate::Account;
use crate::error::{Result, ensure};
use crate::request::Request;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Tier {
    Hot,
    Cool,
    Cold,
    Smart,
    Archive,
    /// P4 to P80, for page blobs in a premium account.
    Premium(u16),
}

const STANDARD: [(&str, Tier); 5] = [
    ("Hot", Tier::Hot),
    ("Cool", Tier::Cool),
    ("Cold", Tier::Cold),
    ("Smart", Tier::Smart),
    ("Archive", Tier::Archive),
];
/// The first holds 32 GiB, and each of the others twice as much as the one before.
const PREMIUM: [u16; 11] = [4, 6, 10, 15, 20, 30, 40, 50, 60, 70, 80];

impl Tier {
    pub fn from_request(request: &Request) -> Result<Option<Self>> {
        request.header_with("x-ms-access-tier", |text| {
            let mut all = STANDARD.into_iter().map(|(_, tier)| tier).chain(PREMIUM.map(Self::Premium));
            all.find(|tier| tier.to_text().eq_ignore_ascii_case(text))
        })
    }

    /// The least premium tier that holds `size` bytes.
    fn least_premium(size: u64) -> u16 {
        let fits = PREMIUM.into_iter().zip(0..).find(|(_, doublings)| size <= 32 << 30 << doublings);
        fits.map_or(80, |(number, _)| number)
    }
}

impl Text for Tier {
    fn push_to(&self, out: &mut String) {
        match self {
            Self::Premium(number) => ("P", number).push_to(out),
            _ => out.extend(STANDARD.into_iter().find(|(_, tier)| tier == self).map(|(name, _)| name)),
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tiering {
    /// The tier that was asked for, and when.
    pub set: Option<(Tier, Timestamp)>,
    pub rehydration: Option<Rehydration>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Rehydration {
    to: Tier,
    urgent: bool,
    done: Timestamp,
}

impl Rehydration {
    pub fn status(self) -> impl Text {
        ("rehydrate-pending-to-", self.to.to_text().to_ascii_lowercase())
    }

    pub fn priority(self) -> &'static str {
        if self.urgent { "High" } else { "Standard" }
    }
}

impl Tiering {
    /// Completes a rehydration whose time has come. Every head passes through this as it is read.
    pub fn settle(&mut self, now: Timestamp) {
        if let Some(Rehydration { to, done, .. }) = self.rehydration.take_if(|rehydration| rehydration.done <= now) {
            self.set = Some((to, done));
        }
    }

    pub fn is_archived(&self) -> bool {
        matches!(self.set, Some((Tier::Archive, _)))
    }

    pub fn check_online(&self) -> Result<()> {
        ensure(!self.is_archived(), BlobArchived)
    }
}

impl Head {
    /// The tier, if this kind of blob has one, and whether it is only inferred.
    pub fn tier(&self, account: &Account) -> Option<(Tier, bool)> {
        match (self.tiering.set, self.kind) {
            (Some((tier, _)), _) => Some((tier, false)),
            (None, Kind::Block) => Some((Tier::Hot, true)),
            (None, Kind::Page { .. }) if account.settings().premium => {
                Some((Tier::Premium(Tier::least_premium(self.size).max(10)), true))
            }
            (None, _) => None,
        }
    }

    /// The tier that a smart blob is in. Nothing here ever cools one.
    pub fn smart_tier(&self) -> Option<Tier> {
        matches!(self.tiering.set, Some((Tier::Smart, _))).then_some(Tier::Hot)
    }

    pub fn set_tier(&mut self, tier: Tier, request: &Request, now: Timestamp) -> Result<()> {
        let urgent =
            request.header_choice("x-ms-rehydrate-priority", &[("High", true), ("Standard", false)])? == Some(true);
        match (tier, self.kind) {
            (Tier::Premium(number), Kind::Page { .. }) if request.account().settings().premium => {
                ensure(number >= Tier::least_premium(self.size), BlobTierInadequateForContentLength)?;
                ensure(
                    !matches!(self.tiering.set, Some((Tier::Premium(set), _)) if set > number),
                    CannotChangeToLowerTier,
                )?;
            }
            (Tier::Premium(_), _) | (_, Kind::Page { .. } | Kind::Append { .. }) => return Err(InvalidBlobTier.into()),
            (_, Kind::Block) => {}
        }
        let leaves_archive = self.tiering.is_archived() && tier != Tier::Archive;
        match &mut self.tiering.rehydration {
            Some(pending) => {
                ensure(pending.to == tier, BlobBeingRehydrated)?;
                pending.urgent |= urgent;
            }
            None if leaves_archive => {
                self.tiering.rehydration =
                    Some(Rehydration { to: tier, urgent, done: now + request.account().settings().rehydration_time() });
            }
            None => self.tiering.set = Some((tier, now)),
        }
        Ok(())
    }
}
