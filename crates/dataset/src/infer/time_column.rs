//! A column of dates or times: its unit, the century of its two-digit years, and its UTC offsets.

use super::century::{DEFAULT_FIRST_YEAR, Years};
use super::time::{self, Moment};
use super::{Cells, Typed};
use crate::value::SECONDS_PER_DAY;
use crate::{DateOrder, TimeUnit, Values};

/// What becomes of the UTC offsets that times are written with. Wall-clock times are always kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Offsets {
    /// Each row keeps its offset.
    Keep,
    /// Offsets are dropped, unless all are `Z` or dropping them would merge or reorder instants.
    Drop,
}

/// Returns dates if no value has a time and `timestamps` is false, and otherwise timestamps in the coarsest exact unit.
pub(super) fn parse_column(cells: &Cells, order: DateOrder, offsets: Offsets, timestamps: bool) -> Option<Typed> {
    let mut parser = ColumnParser { cells, order, offsets, first_year: DEFAULT_FIRST_YEAR, years: Years::default() };
    let mut typed = parser.parse_values(timestamps)?;
    let window = parser.years.choose_window();
    if let Some(first_year) = window {
        parser.first_year = first_year;
        typed = parser.parse_values(timestamps)?;
    }
    typed.note = parser.years.describe(window);
    Some(typed)
}

struct ColumnParser<'c> {
    cells: &'c Cells<'c>,
    order: DateOrder,
    offsets: Offsets,
    first_year: u32,
    years: Years,
}

impl ColumnParser<'_> {
    #[inline]
    fn parse_moment(&mut self, text: &str) -> Option<Moment> {
        let moment = time::parse_in_window(text, self.order, self.first_year)?;
        self.years.insert(moment.year.into(), moment.has_short_year);
        Some(moment)
    }

    fn parse_values(&mut self, timestamps: bool) -> Option<Typed> {
        let cells = self.cells;
        let parse_day = |text: &str| {
            let moment = self.parse_moment(text).filter(|moment| !moment.has_time)?;
            Some((moment.seconds / SECONDS_PER_DAY) as i32)
        };
        if !timestamps && let Some(days) = cells.parse(parse_day) {
            return Some(Values::Date(days).into());
        }
        TimeUnit::ALL.into_iter().find_map(|unit| self.parse_timestamps(unit))
    }

    fn parse_timestamps(&mut self, unit: TimeUnit) -> Option<Typed> {
        let cells = self.cells;
        let nanoseconds_per_tick = unit.nanoseconds() as u32;
        // One entry for each row that is not null, with consecutive equal offsets counted.
        let mut runs: Vec<(Option<i16>, u32)> = Vec::new();
        let ticks = cells.parse(|text| {
            let Moment { seconds, nanoseconds, offset, .. } = self.parse_moment(text)?;
            match runs.last_mut() {
                Some((last, count)) if *last == offset => *count += 1,
                _ => runs.push((offset, 1)),
            }
            let fraction = i128::from(nanoseconds / nanoseconds_per_tick);
            let ticks = i128::from(seconds) * i128::from(unit.per_second()) + fraction;
            i64::try_from(ticks).ok().filter(|_| nanoseconds.is_multiple_of(nanoseconds_per_tick))
        })?;
        if runs.len() < 2 {
            let is_kept = || self.offsets == Offsets::Keep || cells.find(|text| !text.ends_with('Z')).is_none();
            let offset = runs.first().and_then(|&(offset, _)| offset).filter(|_| is_kept());
            return Some(Values::Timestamp { ticks, unit, offset }.into());
        }
        let mut offsets = runs.iter().flat_map(|&(offset, count)| std::iter::repeat_n(offset, count as usize));
        let row_offsets: Vec<_> = cells.values().map(|value| value.and_then(|_| offsets.next()?)).collect();
        if self.offsets == Offsets::Drop && is_order_preserved(&ticks, &row_offsets, unit) {
            return Some(Values::Timestamp { ticks, unit, offset: None }.into());
        }
        // Times with and without a zone have no common clock.
        if runs.iter().any(|(offset, _)| offset.is_none()) {
            return None;
        }
        let row_offsets = row_offsets.into_iter().map(Option::unwrap_or_default).collect();
        Some(Typed { row_offsets: Some(row_offsets), ..Values::Timestamp { ticks, unit, offset: None }.into() })
    }
}

/// Whether the wall-clock `ticks` alone keep different instants apart and in order.
fn is_order_preserved(ticks: &[i64], offsets: &[Option<i16>], unit: TimeUnit) -> bool {
    let mut times: Vec<_> = ticks.iter().zip(offsets).filter_map(|(&tick, &offset)| Some((tick, offset?))).collect();
    times.sort_unstable();
    let to_instant =
        |(tick, offset): (i64, i16)| i128::from(tick) - i128::from(offset) * i128::from(60 * unit.per_second());
    times.array_windows().all(|&[earlier, later]| {
        if earlier.0 == later.0 { earlier.1 == later.1 } else { to_instant(earlier) <= to_instant(later) }
    })
}
