//! How many panels, series, bars and points a picture of a given size shows legibly.

use super::legend::{ENTRY_GAP, MAX_LABEL_WIDTH, ROW_HEIGHT, SWATCH_ROOM};
use super::painter::{Type, is_compact};
use crate::limits::MAX_PANELS;
use crate::{Fonts, Options};

/// A longer label is shortened, so the rest of it need not be measured.
const MAX_MEASURED_CHARS: usize = 60;

pub struct Capacity<'a> {
    /// The picture's width, less its margins.
    width: f64,
    /// The picture's height, less its margins, titles and bottom labels.
    height: f64,
    pub is_compact: bool,
    fonts: &'a Fonts,
}

impl<'a> Capacity<'a> {
    pub fn new(options: &'a Options) -> Self {
        let [width, height] = [options.width, options.height].map(f64::from);
        let is_compact = is_compact(width, height);
        let [margin_width, margin_height] = if is_compact { [20.0, 100.0] } else { [52.0, 175.0] };
        Self { width: width - margin_width, height: height - margin_height, is_compact, fonts: &options.fonts }
    }

    pub fn has_subtitle(&self) -> bool {
        self.height >= 120.0
    }

    /// The points of a line that each get a pixel column.
    pub fn get_max_points(&self) -> usize {
        self.width as usize
    }

    /// The panels that are tall enough to read values from.
    pub fn get_legible_panel_count(&self) -> usize {
        ((self.height / 140.0) as usize).clamp(1, MAX_PANELS)
    }

    /// The panels that fit at all.
    pub fn get_max_panel_count(&self) -> usize {
        (((self.height - 60.0) / 75.0) as usize).clamp(1, MAX_PANELS)
    }

    /// The horizontal bars that each get a label.
    pub fn get_max_horizontal_bars(&self) -> usize {
        ((self.height / 17.0) as usize).max(2)
    }

    /// Whether these labels fit side by side under vertical bars, unwrapped.
    pub fn fits_bottom_labels(&self, labels: &[String]) -> bool {
        let pitch = (self.width - 60.0) / labels.len() as f64;
        labels.iter().all(|label| self.measure_text(label, Type::LABEL) + 11.0 <= pitch)
    }

    /// Whether a legend of these labels, after `title`, needs no "+N more".
    pub fn fits_legend(&self, title: Option<&str>, labels: &[String]) -> bool {
        let row_count = ((self.height + 40.0) / 4.0 / ROW_HEIGHT).clamp(1.0, 3.0) as usize;
        let measure_entry = |label: &str| self.measure_text(label, Type::LEGEND).min(MAX_LABEL_WIDTH) + ENTRY_GAP;
        let mut used_width = title.map_or(0.0, measure_entry);
        let mut used_rows = 1;
        for label in labels {
            let width = SWATCH_ROOM + measure_entry(label);
            if used_width + width > self.width + ENTRY_GAP {
                used_rows += 1;
                used_width = 0.0;
            }
            used_width += width;
        }
        used_rows <= row_count
    }

    /// The rows of the table beside a pie.
    pub fn get_max_slices(&self) -> usize {
        (((self.height + 40.0) / ROW_HEIGHT) as usize).max(2)
    }

    fn measure_text(&self, text: &str, style: Type) -> f64 {
        let text: String = text.chars().take(MAX_MEASURED_CHARS).collect();
        f64::from(self.fonts.shape(&text, style.bold).width) * style.size
    }
}
