//! Round numbers for ticks, and how to write them.

use super::Tick;
use crate::spec::AxisFormat;

/// Forgives the rounding in a quotient that should be whole.
const HAIR: f64 = 1e-9;

/// Parsing is exact and the same on every platform, which `powi` is not.
fn power_of_ten(exponent: i32) -> f64 {
    format!("1e{exponent}").parse().unwrap_or(f64::NAN)
}

/// The power of ten of a number's first digit.
fn exponent(value: f64) -> i32 {
    (value.log10() + HAIR).floor().clamp(-305.0, 305.0) as i32
}

/// The least of 1, 2 and 5 times a power of ten that is no less than `rough`.
pub fn round_step(rough: f64) -> f64 {
    let power = power_of_ten(exponent(rough));
    [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= rough * (1.0 - HAIR)).unwrap_or(10.0) * power
}

/// One way of writing all the numbers on an axis: `0.25`, `12,500`, `1.5M` or `3e−9`.
#[derive(Clone, Copy, Debug)]
pub struct Notation {
    form: Form,
    decimals: usize,
    /// Anything smaller is the rounding error of a zero.
    least: f64,
}

#[derive(Clone, Copy, Debug)]
enum Form {
    /// No separators, since these may be years.
    Bare,
    Grouped,
    Suffixed(f64, &'static str),
    Scientific,
}

impl Notation {
    /// For numbers from `min` to `max` that must be told apart when they differ by `step`.
    pub fn new(min: f64, max: f64, step: f64) -> Self {
        let (largest, finest) = (exponent(min.abs().max(max.abs())), exponent(step));
        let (form, unit) = match largest {
            15.. | ..-4 => (Form::Scientific, largest),
            6.. if largest - finest <= 3 => {
                let thousands = largest / 3;
                (Form::Suffixed(power_of_ten(thousands * 3), ["M", "B", "T"][thousands as usize - 2]), thousands * 3)
            }
            _ if min >= 1000.0 && max < 3000.0 => (Form::Bare, 0),
            _ => (Form::Grouped, 0),
        };
        Self { form, decimals: (unit - finest).clamp(0, 16) as usize, least: step / 2.0 }
    }

    pub fn format(&self, value: f64) -> String {
        let decimals = self.decimals;
        let size = value.abs();
        let text = match self.form {
            _ if size < self.least => return "0".into(),
            Form::Bare => trim(&format!("{size:.decimals$}")).into(),
            Form::Grouped => group(trim(&format!("{size:.decimals$}"))),
            Form::Suffixed(unit, suffix) => format!("{}{suffix}", trim(&format!("{:.decimals$}", size / unit))),
            Form::Scientific => {
                let text = format!("{size:.decimals$e}");
                let (digits, power) = text.split_once('e').unwrap_or((&text, ""));
                format!("{}e{}", trim(digits), power.replace('-', "−"))
            }
        };
        if value < 0.0 { format!("−{text}") } else { text }
    }
}

/// Drops the zeros that end a fraction.
fn trim(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

fn group(number: &str) -> String {
    let mut text = number.to_owned();
    let whole = number.find('.').unwrap_or(number.len());
    (1..whole).rev().filter(|index| (whole - index).is_multiple_of(3)).for_each(|index| text.insert(index, ','));
    text
}

/// A tick on each multiple of `step`.
pub fn linear_ticks([min, max]: [f64; 2], step: f64, nice: bool, format: Option<AxisFormat>) -> ([f64; 2], Vec<Tick>) {
    let (low, high) = (min / step, max / step);
    let (first, last) =
        if nice { ((low + HAIR).floor(), (high - HAIR).ceil()) } else { ((low - HAIR).ceil(), (high + HAIR).floor()) };
    let (factor, suffix) = if format == Some(AxisFormat::Percent) { (100.0, "%") } else { (1.0, "") };
    // A bin's step may have more digits than a round one: 0.25, say.
    let is_round = (round_step(step) / step - 1.0).abs() < HAIR;
    let mut notation = Notation::new(min * factor, max * factor, step * factor / if is_round { 1.0 } else { 1000.0 });
    if format == Some(AxisFormat::Integer) && !matches!(notation.form, Form::Scientific) {
        notation = Notation { form: Form::Bare, decimals: 0, ..notation };
    }
    let values = (first as i64..=last as i64).map(|index| index as f64 * step);
    let ticks = values.map(|value| Tick::new(value, notation.format(value * factor) + suffix)).collect();
    (if nice { [min.min(first * step), max.max(last * step)] } else { [min, max] }, ticks)
}

/// Ticks on powers of ten, with twos and fives where there is room.
pub fn log_ticks([min, max]: [f64; 2], count: usize, nice: bool) -> ([f64; 2], Vec<Tick>) {
    if max / min < 4.0 {
        let step = round_step((max - min) / count as f64);
        return linear_ticks([min, max], step, nice && step < min, None);
    }
    let (low, high) = (exponent(min), exponent(max * (1.0 - 1e-6)) + 1);
    let decades = (high - low) as usize;
    let factors: &[f64] = if decades * 3 <= count { &[1.0, 2.0, 5.0] } else { &[1.0] };
    let stride = decades.div_ceil(count).max(1);
    let range = if nice { [power_of_ten(low), power_of_ten(high).max(max)] } else { [min, max] };
    let powers = (low..=high).filter(|power| power % stride as i32 == 0).map(power_of_ten);
    let values = powers.flat_map(|power| factors.iter().map(move |factor| factor * power));
    let ticks = values
        .filter(|value| (range[0] * (1.0 - HAIR)..=range[1] * (1.0 + HAIR)).contains(value))
        .map(|value| Tick::new(value, Notation::new(0.0, value, value).format(value)));
    (range, ticks.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(ticks: ([f64; 2], Vec<Tick>)) -> String {
        ticks.1.into_iter().map(|tick| tick.label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn linear_labels_are_short_and_exact() {
        let axis = |min, max, step| labels(linear_ticks([min, max], step, true, None));
        assert_eq!(axis(-0.15, 0.3, 0.1), "−0.2 −0.1 0 0.1 0.2 0.3");
        assert_eq!(axis(0.0, 12_000.0, 5000.0), "0 5,000 10,000 15,000");
        assert_eq!(axis(1990.0, 2010.0, 10.0), "1990 2000 2010");
        assert_eq!(axis(0.0, 1.4e6, 5e5), "0 0.5M 1M 1.5M");
        assert_eq!(axis(5_000_001.0, 5_000_002.0, 1.0), "5,000,001 5,000,002");
        assert_eq!(axis(0.0, 4e-9, 2e-9), "0 2e−9 4e−9");
        assert_eq!(axis(0.0, 0.5, 0.25), "0 0.25 0.5");
        assert_eq!(labels(linear_ticks([0.0, 1.0], 0.5, true, Some(AxisFormat::Percent))), "0% 50% 100%");
    }

    #[test]
    fn log_ticks_thin_out_as_decades_grow() {
        assert_eq!(labels(log_ticks([1.5, 80.0], 8, true)), "1 2 5 10 20 50 100");
        assert_eq!(labels(log_ticks([0.01, 1e6], 4, true)), "0.01 1 100 10,000 1M");
    }
}
