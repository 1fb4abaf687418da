//! Key ranges, and the first bytes that the store keeps for itself.

use std::ops::Bound;

use bytes::Bytes;

/// Far above Azure's longest names, and below the 65,535 bytes at which the embedded trees panic.
pub const MAX_KEY_BYTES: usize = 16 * 1024;

/// Callers' keys start with this byte or a later one.
pub const FIRST_CALLER_BYTE: u8 = 0x10;

/// The number of the embedded back end's last commit.
pub(crate) const COMMIT: u8 = 0x00;
/// Content small enough to live in a row.
pub(crate) const INLINE: u8 = 0x01;
pub(crate) const GARBAGE: u8 = 0x02;
pub(crate) const PIN: u8 = 0x03;
/// Present while a restore is unfinished.
pub(crate) const RESTORE: u8 = 0x04;
/// The cluster's time.
pub(crate) const CLOCK: u8 = 0x05;
/// What tells a cluster's database from its copies.
pub(crate) const OWNERSHIP: u8 = 0x06;

/// The keys from `start` up to, and without, `end`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyRange {
    start: Bytes,
    end: Bytes,
}

impl KeyRange {
    pub fn new(start: impl Into<Bytes>, end: impl Into<Bytes>) -> Self {
        let (start, end) = (bounded(start.into()), bounded(end.into()));
        Self { end: end.max(start.clone()), start }
    }

    /// The keys that begin with `prefix`, whose first byte must be below 0xFF.
    pub fn prefix(prefix: impl Into<Bytes>) -> Self {
        let start = prefix.into();
        let last = start.iter().rposition(|&byte| byte < 0xFF).expect("a prefix has a byte below 0xFF");
        let mut end = start[..=last].to_vec();
        end[last] += 1;
        Self::new(start, end)
    }

    /// Every key but the store's own.
    pub fn callers() -> Self {
        Self::new(&[FIRST_CALLER_BYTE][..], &[0xFF][..])
    }

    /// The part of this range at or after `key`.
    #[must_use]
    pub fn from(self, key: impl Into<Bytes>) -> Self {
        Self::new(self.start.max(key.into()), self.end)
    }

    /// The part of this range before `key`.
    #[must_use]
    pub fn before(self, key: impl Into<Bytes>) -> Self {
        Self::new(self.start, self.end.min(key.into()))
    }

    pub fn start(&self) -> &Bytes {
        &self.start
    }

    pub fn end(&self) -> &Bytes {
        &self.end
    }

    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    pub(crate) fn bounds(&self) -> (Bound<&[u8]>, Bound<&[u8]>) {
        (Bound::Included(&self.start), Bound::Excluded(&self.end))
    }
}

/// The first key after `key`.
pub fn successor(key: &[u8]) -> Bytes {
    [key, &[0]].concat().into()
}

/// No key that can be stored tells a longer bound from its first `MAX_KEY_BYTES + 1` bytes.
fn bounded(mut bound: Bytes) -> Bytes {
    bound.truncate(MAX_KEY_BYTES + 1);
    bound
}
