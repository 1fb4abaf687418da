//! Statistics of a column's numbers, in which NaN is null.

use foldhash::HashMap;

use crate::columns::{Groups, to_key_bits};

/// Distinct values are counted up to this.
pub const MAX_LEVELS: usize = 60;

#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// The number of finite values.
    pub count: usize,
    pub zero_count: usize,
    pub sum: f64,
    pub min: f64,
    pub max: f64,
    pub is_whole: bool,
    /// Whether each value is greater than the one before.
    pub is_increasing: bool,
    /// How many values are greater than the one before.
    pub ascent_count: usize,
    /// How many values are less than the one before.
    pub descent_count: usize,
    /// Whether the values rise in equal steps.
    pub is_evenly_spaced: bool,
    /// The number of distinct values, if it is at most [`MAX_LEVELS`].
    pub level_count: Option<usize>,
    /// Whether each distinct value occurs equally often, as the levels of a factor in an experiment do.
    pub is_balanced: bool,
}

impl Summary {
    pub fn new(numbers: &[f64]) -> Self {
        let mut summary = Self { min: f64::MAX, max: f64::MIN, is_whole: true, ..Self::default() };
        let (mut min_step, mut max_step) = (f64::MAX, f64::MIN);
        let mut previous: Option<f64> = None;
        let mut levels = HashMap::default();
        for &number in numbers.iter().filter(|number| number.is_finite()) {
            summary.count += 1;
            summary.zero_count += usize::from(number == 0.0);
            summary.sum += number;
            summary.min = summary.min.min(number);
            summary.max = summary.max.max(number);
            summary.is_whole &= number as i64 as f64 == number;
            if let Some(previous) = previous.replace(number) {
                summary.ascent_count += usize::from(number > previous);
                summary.descent_count += usize::from(number < previous);
                min_step = min_step.min(number - previous);
                max_step = max_step.max(number - previous);
            }
            if levels.len() <= MAX_LEVELS {
                *levels.entry(to_key_bits(number)).or_insert(0) += 1;
            }
        }
        summary.is_increasing = summary.count > 1 && min_step > 0.0;
        summary.is_evenly_spaced = summary.is_increasing && max_step <= min_step * 1.02;
        summary.level_count = Some(levels.len()).filter(|&count| count <= MAX_LEVELS);
        summary.is_balanced = summary.level_count.is_some() && levels.values().min() == levels.values().max();
        summary
    }

    pub fn is_within(&self, min: f64, max: f64) -> bool {
        self.count > 0 && min <= self.min && self.max <= max
    }

    /// Whether the values rise, but for a few new starts.
    pub fn is_mostly_sorted(&self) -> bool {
        self.descent_count * 20 <= self.ascent_count
    }

    /// Whether the values count up by one.
    pub fn is_consecutive(&self) -> bool {
        self.is_whole && self.is_increasing && self.max - self.min == (self.count - 1) as f64
    }

    /// Whether there are at most `max_count` distinct values, which occur `min_repeats` times each on average.
    pub fn has_levels(&self, max_count: usize, min_repeats: usize) -> bool {
        self.level_count.is_some_and(|count| count <= max_count && count * min_repeats <= self.count)
    }
}

/// The share of the variance that `groups` explain, less what so many groups would explain by chance. From 0 to 1.
pub fn compute_explained_variance(groups: &Groups, numbers: &[f64]) -> f64 {
    let sums = groups.sum_values(numbers);
    let count: usize = sums.iter().map(|(_, count)| count).sum();
    let group_count = sums.iter().filter(|(_, count)| *count > 0).count();
    if count <= group_count {
        return 0.0;
    }
    let mean = sums.iter().map(|(sum, _)| sum).sum::<f64>() / count as f64;
    let total: f64 = numbers.iter().filter(|number| number.is_finite()).map(|number| (number - mean).powi(2)).sum();
    let deviations = sums.iter().filter(|(_, count)| *count > 0);
    let between: f64 = deviations.map(|&(sum, count)| count as f64 * (sum / count as f64 - mean).powi(2)).sum();
    let unexplained = (total - between) / (count - group_count) as f64 / (total / (count - 1) as f64);
    // `max` also turns the NaN of a constant column into zero.
    (1.0 - unexplained).max(0.0)
}

/// Whether all the rows of each group have the same number.
pub fn is_constant_within(groups: &Groups, numbers: &[f64]) -> bool {
    let get_first = |code: u32| numbers[groups.first_rows[code as usize]];
    groups.codes.iter().zip(numbers).all(|(&code, number)| get_first(code).to_bits() == number.to_bits())
}

/// How far a line through `numbers` travels up and down, in multiples of its range.
pub fn compute_total_variation(numbers: &[f64]) -> f64 {
    let finite = || numbers.iter().copied().filter(|number| number.is_finite());
    let variation: f64 = finite().zip(finite().skip(1)).map(|(a, b)| (b - a).abs()).sum();
    crate::data::extent(finite()).filter(|[min, max]| min < max).map_or(0.0, |[min, max]| variation / (max - min))
}

/// The median of the finite numbers, or NaN.
pub fn compute_median(mut numbers: Vec<f64>) -> f64 {
    numbers.retain(|number| number.is_finite());
    crate::columns::apply_aggregate(crate::spec::Aggregate::Median, &mut numbers)
}
