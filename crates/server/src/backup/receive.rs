//! The commands' side: checking an archive, and restoring one. Both hold one frame at a time.

use std::io::{Read, Seek};
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use lazulite_store::{Content, FIRST_CALLER_BYTE, Store};
use lazulite_wire::Timestamp;

use super::archive::{Reader, Record, Totals};
use super::faults::{Faults, LISTED, Where};
use super::{Error, Result};
use crate::blob;

const BAD_ROW: Error = Error::Malformed("a blob's row cannot be read");

/// What an archive holds.
pub struct Report {
    pub taken: Timestamp,
    pub totals: Totals,
    /// One line for each damaged thing. It can hold any text of users'.
    pub damage: Vec<String>,
    /// Every row is there, so [`salvage`] can restore it.
    pub has_all_rows: bool,
}

/// Reads an archive as it comes from a server. The report has the damage that the server found in its own data.
pub fn check_stream(input: impl Read) -> Result<Report> {
    let (mut reader, mut checker) = (Reader::open(input)?, Checker::default());
    while !checker.has_ended {
        checker.accept(&reader.next()?)?;
    }
    Ok(Report {
        taken: reader.taken,
        totals: checker.totals,
        has_all_rows: checker.has_all_rows(),
        damage: checker.damage,
    })
}

/// Reads a stored archive to its end, past any damaged frames, and names what they held.
pub fn check(mut input: impl Read + Seek) -> Result<Report> {
    let (mut reader, mut checker, mut faults) = (Reader::open(&mut input)?, Checker::default(), Faults::default());
    while !checker.has_ended {
        let Err(cause) = reader.next().and_then(|record| checker.accept(&record)) else { continue };
        let place = if checker.awaited_bytes > 0 { Where::In } else { Where::After };
        match cause {
            Error::BadFrame(..) => faults.add(place, &checker.last_key, cause),
            // The end may have been in a frame that is reported already.
            Error::CutOff if checker.is_in_gap => break,
            Error::CutOff | Error::Malformed(_) => {
                faults.add(place, &checker.last_key, cause);
                break;
            }
            _ => return Err(cause),
        }
        (checker.is_in_gap, checker.has_gaps) = (true, true);
    }
    let (taken, has_all_rows) = (reader.taken, faults.is_empty() && checker.has_all_rows());
    if !faults.is_empty() {
        input.rewind()?;
        look_up_names(Reader::open(input)?, &mut faults);
    }
    Ok(Report { taken, totals: checker.totals, damage: [checker.damage, faults.describe()].concat(), has_all_rows })
}

fn look_up_names(mut reader: Reader<impl Read>, faults: &mut Faults) {
    loop {
        match reader.next() {
            Ok(Record::Row { key, value, .. }) => _ = faults.observe(key, value),
            Ok(_) | Err(Error::BadFrame(..)) => {}
            Err(_) => return,
        }
    }
}

/// Fills an empty store. Call [`check`] first: a failure midway leaves a store that only the same archive can finish.
pub async fn restore(input: impl Read, store: &Store) -> Result<()> {
    fill(input, store, false).await
}

/// As [`restore`], but content that was damaged on the server stays missing, and is reported when it is read.
pub async fn salvage(input: impl Read, store: &Store) -> Result<()> {
    fill(input, store, true).await
}

async fn fill(input: impl Read, store: &Store, allows_damage: bool) -> Result<()> {
    let (mut reader, mut checker) = (Reader::open(input)?, Checker::default());
    let (mut restore, mut refill) = (store.restore(reader.id).await?, None);
    restore.advance_time_to(UNIX_EPOCH + reader.taken.since(Timestamp::default()));
    while !checker.has_ended {
        let record = reader.next()?;
        let content = checker.accept(&record)?;
        match record {
            Record::Row { key, value, has_content } => {
                let value = match content.map(|content| restore.local(content)) {
                    Some(local) if Some(local) != content => blob::with_content(key, value, local).or(Err(BAD_ROW))?,
                    _ => Bytes::copy_from_slice(value),
                };
                restore.put(Bytes::copy_from_slice(key), value).await?;
                if let Some(content) = content.filter(|_| has_content) {
                    refill = Some(restore.begin_content(content).await?);
                }
            }
            Record::Data(data) => refill.as_mut().expect("the checker awaited data").write(data).await?,
            Record::Lost if allows_damage => refill = None,
            Record::Damage(_) if allows_damage => {}
            Record::End(_) if checker.has_all_rows() => {}
            _ => return Err(Error::Malformed("it was taken of damaged data")),
        }
        if let Some(whole) = refill.take_if(|_| checker.awaited_bytes == 0) {
            restore.end_content(whole).await?;
        }
    }
    Ok(restore.finish().await?)
}

/// Checks that records make sense together, which checksums alone do not show.
#[derive(Default)]
struct Checker {
    last_key: Vec<u8>,
    /// How much of the last row's content is still to come.
    awaited_bytes: u64,
    totals: Totals,
    damage: Vec<String>,
    lost_contents: usize,
    /// Whether a frame was skipped since the last row, and whether any was.
    is_in_gap: bool,
    has_gaps: bool,
    has_ended: bool,
}

impl Checker {
    /// Each lost content has one line of damage, so any other line is about rows. Without all of those a blob could
    /// read as zeros, or lose content that it shares.
    fn has_all_rows(&self) -> bool {
        self.damage.len() == self.lost_contents && self.lost_contents <= LISTED
    }

    /// Returns the content that a row names.
    fn accept(&mut self, record: &Record) -> Result<Option<Content>> {
        self.totals.count(record);
        match *record {
            Record::Row { key, value, has_content } => return self.accept_row(key, value, has_content),
            Record::Data(data) if self.is_in_gap => {
                self.awaited_bytes = self.awaited_bytes.saturating_sub(data.len() as u64);
            }
            Record::Data(data) => {
                ensure((1..=self.awaited_bytes).contains(&(data.len() as u64)), "it has content that no row names")?;
                self.awaited_bytes -= data.len() as u64;
            }
            Record::End(totals) => {
                ensure(self.has_gaps || (totals == self.totals && self.awaited_bytes == 0), "its totals are wrong")?;
                self.has_ended = true;
            }
            Record::Lost => (self.awaited_bytes, self.lost_contents) = (0, self.lost_contents + 1),
            Record::Damage(text) => self.damage.push(text.to_owned()),
            Record::Abandoned(cause) => return Err(Error::Abandoned(cause.to_owned())),
        }
        Ok(None)
    }

    fn accept_row(&mut self, key: &[u8], value: &[u8], has_content: bool) -> Result<Option<Content>> {
        ensure(self.awaited_bytes == 0 || self.is_in_gap, "some content is too short")?;
        ensure(key > &self.last_key[..] && matches!(key[0], FIRST_CALLER_BYTE..=0xFE), "a row is out of place")?;
        key.clone_into(&mut self.last_key);
        // A row that the server could not read has no content here, and is in the server's list of damage.
        let content = blob::content_of(key, value).unwrap_or_default();
        self.awaited_bytes = if has_content { content.ok_or(BAD_ROW)?.size() } else { 0 };
        self.is_in_gap = false;
        Ok(content)
    }
}

fn ensure(condition: bool, otherwise: &'static str) -> Result<()> {
    condition.ok_or(Error::Malformed(otherwise))
}
