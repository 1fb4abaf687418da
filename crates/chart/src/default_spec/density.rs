//! Whether a series has too many positions to draw each, and the time unit that groups them.

use crate::columns::Groups;
use crate::scale::calendar::{self, DAY, HOUR, MINUTE, MONTH, SECOND, WEEK, YEAR};
use crate::spec::TimeUnit;

use super::statistics::{compute_median, compute_total_variation};

/// Fewer irregular positions than this are drawn as they are.
const MIN_EVENT_COUNT: usize = 30;

#[derive(Clone, Copy, PartialEq)]
pub struct Period {
    pub unit: TimeUnit,
    pub name: &'static str,
    /// In milliseconds, on average.
    length: f64,
}

const PERIODS: [Period; 8] = [
    Period { unit: TimeUnit::YearMonthDateHoursMinutesSeconds, name: "second", length: SECOND },
    Period { unit: TimeUnit::YearMonthDateHoursMinutes, name: "minute", length: MINUTE },
    Period { unit: TimeUnit::YearMonthDateHours, name: "hour", length: HOUR },
    Period { unit: TimeUnit::YearMonthDate, name: "day", length: DAY },
    Period { unit: TimeUnit::YearWeek, name: "week", length: WEEK },
    Period { unit: TimeUnit::YearMonth, name: "month", length: MONTH },
    Period { unit: TimeUnit::YearQuarter, name: "quarter", length: 3.0 * MONTH },
    Period { unit: TimeUnit::Year, name: "year", length: YEAR },
];

/// The distinct values of x.
pub struct Positions {
    pub groups: Groups,
    /// The codes of the groups that are not null, by rising value.
    order: Vec<u32>,
    /// Their values.
    values: Vec<f64>,
    /// The median distance between neighbours.
    step: f64,
    /// Whether most neighbours are one step apart.
    pub is_regular: bool,
}

/// What decides whether a series is grouped.
#[derive(Clone, Copy)]
pub struct Series {
    /// Whether each series has one row at each position.
    pub is_unique: bool,
    /// Whether the rows are counted, or hold amounts that add up over time.
    pub is_flow: bool,
    pub is_count: bool,
    pub is_noisy: bool,
    pub series_count: usize,
    /// The rows that add to the result, which for a total are those that are not zero.
    pub row_count: usize,
}

impl Positions {
    pub fn new(numbers: &[f64]) -> Self {
        let groups = Groups::from_numbers(numbers);
        let entries = groups.first_rows.iter().map(|&row| numbers[row]).zip(0_u32..);
        let mut entries: Vec<_> = entries.filter(|(value, _)| value.is_finite()).collect();
        entries.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (values, order): (Vec<f64>, Vec<u32>) = entries.into_iter().unzip();
        // Large series are judged by a sample of their gaps.
        let gaps = || values.windows(2).step_by(values.len() / 10_000 + 1).map(|pair| pair[1] - pair[0]);
        let step = compute_median(gaps().collect());
        let regular_count = gaps().filter(|gap| (gap - step).abs() <= step * 0.15).count();
        let is_regular = regular_count * 10 >= gaps().count() * 7;
        Self { groups, order, values, step, is_regular }
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    pub fn span(&self) -> f64 {
        self.values.last().zip(self.values.first()).map_or(0.0, |(last, first)| last - first)
    }

    /// Whether every neighbour is one step away.
    pub fn is_evenly_spaced(&self) -> bool {
        self.values.windows(2).all(|pair| (pair[1] - pair[0] - self.step).abs() <= self.step * 0.15)
    }

    /// Whether the positions are bursts so far apart that a line would be mostly the bridges between them.
    pub fn is_clustered(&self) -> bool {
        const MIN_POSITION_COUNT: usize = 12;
        let is_bridge = |gap: &f64| *gap > self.step * 20.0 && *gap > self.span() / 50.0;
        let bridged: f64 = self.values.windows(2).map(|pair| pair[1] - pair[0]).filter(is_bridge).sum();
        self.count() >= MIN_POSITION_COUNT && self.is_regular && bridged > self.span() * 0.7
    }

    /// Whether a line through `numbers` would fill a plot `width` pixels wide with zigzags.
    pub fn is_noisy(&self, numbers: &[f64], width: usize) -> bool {
        const PIXELS_PER_SWING: f64 = 25.0;
        let sums = self.groups.sum_values(numbers);
        let means: Vec<f64> =
            self.order.iter().map(|&code| sums[code as usize]).map(|(sum, count)| sum / count as f64).collect();
        let variation = compute_total_variation(&means);
        variation * PIXELS_PER_SWING > width as f64 || !self.is_regular && variation * 8.0 > self.count() as f64
    }

    /// The period to group these times by, if they need one, in a plot `width` pixels wide.
    pub fn choose_period(&self, series: Series, width: usize) -> Option<Period> {
        let count = self.count();
        let count_periods = |period: &Period| (self.span() / period.length) as usize + 1;
        let is_event_log = series.is_count && series.is_unique
            || !self.is_regular && (series.is_flow || series.is_noisy || !series.is_unique);
        let target = if is_event_log && count >= MIN_EVENT_COUNT {
            (width / 9).min(series.row_count / series.series_count / 4).max(12)
        } else if is_event_log && series.is_flow {
            let day = PERIODS.into_iter().find(|period| period.length == DAY)?;
            let fitting = PERIODS.into_iter().find(|period| count_periods(period) * 2 <= count);
            let has_several_a_day = (2..=count * 2 / 3).contains(&count_periods(&day));
            return if has_several_a_day {
                Some(day)
            } else {
                fitting.filter(|period| series.is_count && series.is_unique && count_periods(period) > 1)
            };
        } else if count > 2 * width || count > width / 3 && (series.is_noisy || !series.is_unique) {
            width / if series.series_count > 1 { 6 } else { 3 }
        } else {
            return None;
        };
        let index = PERIODS.iter().position(|period| count_periods(period) <= target).unwrap_or(PERIODS.len() - 1);
        // An hour is 60 minutes, so the first unit that is coarse enough may leave hardly any points.
        let is_too_coarse = count_periods(&PERIODS[index]) < (target / 12).max(4);
        let period = if is_too_coarse { PERIODS[index.checked_sub(1)?] } else { PERIODS[index] };
        let reduces_positions = count_periods(&period) * 3 <= count * 2 || !self.is_regular && count > target;
        reduces_positions.then_some(period)
    }

    /// Whether a series skips positions between its first and its last, which its line would bridge.
    pub fn has_holes(&self, series: &Groups) -> bool {
        const MIN_FILLED_SHARE: f64 = 0.85;
        let mut ranks = vec![None; self.groups.count()];
        self.order.iter().enumerate().for_each(|(rank, &code)| ranks[code as usize] = Some(rank));
        let mut spans = vec![(usize::MAX, 0, 0); series.count()];
        for row in self.groups.intersect(series).first_rows {
            let Some(rank) = ranks[self.groups.codes[row] as usize] else { continue };
            let (first, last, count) = &mut spans[series.codes[row] as usize];
            *first = rank.min(*first);
            *last = rank.max(*last);
            *count += 1;
        }
        let spanned: usize = spans.iter().map(|(first, last, _)| (last + 1).saturating_sub(*first)).sum();
        let filled: usize = spans.iter().map(|(.., count)| count).sum();
        (filled as f64) < spanned as f64 * MIN_FILLED_SHARE
    }

    /// The share of the periods, or else of the steps, from the first position to the last that have a row.
    pub fn compute_coverage(&self, period: Option<Period>) -> f64 {
        match period {
            None => self.count() as f64 / (self.span() / self.step + 1.0),
            Some(period) => {
                let mut starts: Vec<f64> = self
                    .values
                    .iter()
                    .step_by(self.count() / 100_000 + 1)
                    .map(|&time| period.unit.apply(time))
                    .collect();
                starts.dedup();
                starts.len() as f64 / (self.span() / period.length + 1.0)
            }
        }
    }

    /// Warns that totals are low where the data covers only part of its first or last period.
    pub fn describe_partial_periods(&self, period: Period) -> Option<String> {
        const MIN_COVERED_SHARE: f64 = 0.8;
        let (&first, &last) = self.values.first().zip(self.values.last())?;
        // Irregular rows start and end a gap or two inside a period that is complete.
        let gap_count = if self.is_regular { 0 } else { (self.count() - 1).min(3) };
        let start = 2.0 * first - self.values[gap_count];
        let end = 2.0 * last - self.values[self.count() - 1 - gap_count] + self.step;
        let first_share = 1.0 - (start - period.unit.apply(first)) / period.length;
        let last_share = (end - period.unit.apply(last)) / period.length;
        let name = period.name;
        let format_time =
            |time: f64| calendar::label(if period.length > DAY { TimeUnit::YearMonthDate.apply(time) } else { time });
        match [first_share, last_share].map(|share| share < MIN_COVERED_SHARE) {
            [false, false] => None,
            [true, false] => Some(format!("The first {name} is partial: the data starts on {}", format_time(first))),
            [false, true] => Some(format!("The last {name} is partial: the data ends on {}", format_time(last))),
            [true, true] => Some(format!("The first and last {name}s are partial")),
        }
    }
}
