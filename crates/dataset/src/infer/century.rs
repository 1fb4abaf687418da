//! Chooses the century of two-digit years from the column's values. The clock is not used, so a file always reads
//! the same.

/// The first year of the hundred that POSIX gives two-digit years.
pub(super) const DEFAULT_FIRST_YEAR: u32 = 1969;
/// Among windows with the same span, one that reaches this year is the last choice.
const FAR_FUTURE_YEAR: u32 = 2050;
/// A two-digit year read as this or later is as plausible a century earlier.
const DOUBTFUL_YEAR: u32 = 2040;
const MAX_CERTAIN_SPAN: u32 = 50;

/// Returns the year that ends in `short_year`, in the hundred years from `first_year`.
#[inline]
pub(super) fn expand_year(short_year: u32, first_year: u32) -> u32 {
    first_year + (short_year + 100 - first_year % 100) % 100
}

/// The years that a column contains.
#[derive(Default)]
pub(super) struct Years {
    /// Bit N is set if the two-digit year N occurs.
    short_years: u128,
    /// The minimum and maximum of the four-digit years.
    full_range: Option<(u32, u32)>,
}

impl Years {
    #[inline]
    pub fn insert(&mut self, year: u32, is_short: bool) {
        if is_short {
            self.short_years |= 1 << (year % 100);
        } else {
            self.full_range = Some(self.full_range.map_or((year, year), |(min, max)| (min.min(year), max.max(year))));
        }
    }

    /// Returns the first year of the window that gives the column its smallest span, or `None` if the default
    /// window gives the same years.
    pub fn choose_window(&self) -> Option<u32> {
        if self.short_years == 0 {
            return None;
        }
        let first_year = (1900..2000_u32).min_by_key(|&first_year| {
            let full_years = self.full_range.into_iter().flat_map(<[u32; 2]>::from);
            let (min, max) = get_range(self.expand(first_year).chain(full_years));
            (max - min, max >= FAR_FUTURE_YEAR, first_year.abs_diff(DEFAULT_FIRST_YEAR))
        })?;
        self.expand(first_year).ne(self.expand(DEFAULT_FIRST_YEAR)).then_some(first_year)
    }

    /// Says how the two-digit years were read, unless `window` is the default and the result is not in doubt.
    pub fn describe(&self, window: Option<u32>) -> Option<String> {
        if self.short_years == 0 {
            return None;
        }
        let (min, max) = get_range(self.expand(window.unwrap_or(DEFAULT_FIRST_YEAR)));
        let is_doubtful = window.is_some() || max >= DOUBTFUL_YEAR || max - min > MAX_CERTAIN_SPAN;
        let years = if min == max { min.to_string() } else { format!("{min} to {max}") };
        is_doubtful.then(|| {
            format!("has two-digit years, which were read as {years}; if the century is wrong, write four digits")
        })
    }

    fn expand(&self, first_year: u32) -> impl Iterator<Item = u32> {
        (0..100).filter(|year| self.short_years >> year & 1 == 1).map(move |year| expand_year(year, first_year))
    }
}

fn get_range(years: impl Iterator<Item = u32>) -> (u32, u32) {
    years.fold((u32::MAX, 0), |(min, max), year| (min.min(year), max.max(year)))
}
