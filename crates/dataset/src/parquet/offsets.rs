//! The UTC offsets of a timestamp column whose rows differ in offset, as a footer value.
//!
//! ```text
//! value = ("instants" | "rows") *(" " start ":" minutes)
//! ```
//!
//! Each offset applies from `start` to the next one. `start` is a row index, or nanoseconds since 1970 in UTC. Instants
//! suit one time zone in any row order, and rows suit data that is grouped by zone.

use crate::{Column, TimeUnit, Values};

/// Bounds the footer, which a reader fetches before any data.
const MAX_RUNS: usize = 1024;

pub(super) fn format_key(column_name: &str) -> String {
    format!("lazulite.utc_offsets.v1.{column_name}")
}

/// Returns `None` if `column` has no row offsets, or if they need more than [`MAX_RUNS`] runs.
pub(super) fn encode(column: &Column) -> Option<String> {
    let offsets = column.row_offsets()?;
    let Values::Timestamp { ticks, unit, .. } = column.values() else { return None };
    let rows = (0..column.len()).filter(|&row| !column.is_null(row));
    let to_instant = |row: usize| to_nanoseconds(ticks[row], *unit) - i128::from(offsets[row]) * 60_000_000_000;
    let mut by_instant: Vec<_> = rows.clone().map(|row| (to_instant(row), offsets[row])).collect();
    by_instant.sort_unstable();
    by_instant.dedup();
    let is_function_of_instant = by_instant.array_windows().all(|[first, second]| first.0 != second.0);
    if is_function_of_instant && let Some(value) = format_runs("instants", by_instant) {
        return Some(value);
    }
    format_runs("rows", rows.map(|row| (row as i128, offsets[row])).collect())
}

fn format_runs(kind: &str, mut runs: Vec<(i128, i16)>) -> Option<String> {
    runs.dedup_by_key(|(_, minutes)| *minutes);
    let entries = runs.iter().map(|(start, minutes)| format!(" {start}:{minutes}"));
    (runs.len() <= MAX_RUNS).then(|| kind.to_owned() + &entries.collect::<String>())
}

/// Returns the offset of each of `utc_ticks`, or `None` if `value` is malformed.
pub(super) fn decode(value: &str, utc_ticks: &[i64], unit: TimeUnit) -> Option<Vec<i16>> {
    let (kind, entries) = value.split_once(' ').filter(|(kind, _)| matches!(*kind, "instants" | "rows"))?;
    let parse_run = |entry: &str| {
        let (start, minutes) = entry.split_once(':')?;
        Some((start.parse().ok()?, minutes.parse().ok()?))
    };
    let runs: Vec<(i128, i16)> = entries.split(' ').map(parse_run).collect::<Option<_>>()?;
    let find_offset = |(row, &tick): (usize, &i64)| {
        let position = if kind == "rows" { row as i128 } else { to_nanoseconds(tick, unit) };
        runs[runs.partition_point(|&(start, _)| start <= position).saturating_sub(1)].1
    };
    Some(utc_ticks.iter().enumerate().map(find_offset).collect())
}

fn to_nanoseconds(ticks: i64, unit: TimeUnit) -> i128 {
    i128::from(ticks) * i128::from(unit.nanoseconds())
}
