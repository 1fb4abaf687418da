//! What a Set Service Properties request did to logging. Azure does not log this. Lazulite writes it in the line's
//! `conditions-used` field, as `LoggingBefore=rwd;LoggingAfter=wd`.

use std::fmt;

const LETTERS: [char; 3] = ['r', 'w', 'd'];

/// Whether reads, writes and deletes were logged, in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoggingChange {
    pub before: [bool; 3],
    pub after: [bool; 3],
}

impl LoggingChange {
    pub fn parse(conditions: &str) -> Option<Self> {
        let (before, after) = conditions.strip_prefix("LoggingBefore=")?.split_once(";LoggingAfter=")?;
        let [before, after] = [before, after].map(|letters| LETTERS.map(|letter| letters.contains(letter)));
        Some(Self { before, after })
    }
}

impl fmt::Display for LoggingChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [before, after]: [String; 2] = [self.before, self.after].map(|flags| {
            LETTERS.into_iter().zip(flags).filter_map(|(letter, is_logged)| is_logged.then_some(letter)).collect()
        });
        write!(f, "LoggingBefore={before};LoggingAfter={after}")
    }
}
