//! Drawing in layout pixels, before scaling: text that fits, crisp rules and dots.

use zeno::{Command, Fill, PathBuilder};

use super::theme::Colors;
use crate::limits::MAX_LABEL_CHARS;
use crate::raster::{Bounds, Canvas, Stamp};
use crate::spec::Color;
use crate::{Fonts, Options};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    pub fn grown(&self, by: f64) -> Self {
        Self { left: self.left - by, top: self.top - by, right: self.right + by, bottom: self.bottom + by }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Type {
    pub size: f64,
    pub bold: bool,
    pub muted: bool,
}

impl Type {
    pub const LABEL: Self = Self { size: 13.0, bold: false, muted: false };
    pub const CONTEXT: Self = Self { size: 13.0, bold: false, muted: true };
    pub const LEGEND: Self = Self { size: 14.0, bold: false, muted: false };
    pub const CAPTION: Self = Self { size: 14.0, bold: false, muted: true };
    pub const HEADING: Self = Self { size: 14.0, bold: true, muted: false };

    /// The distance from one line to the next.
    pub fn leading(self) -> f64 {
        (self.size * 1.3).round()
    }

    /// From the middle of a digit down to the baseline.
    fn drop(self) -> f64 {
        self.size * 0.36
    }
}

pub fn is_compact(width: f64, height: f64) -> bool {
    width < 480.0 || height < 320.0
}

pub struct Painter<'a> {
    pub canvas: Canvas,
    pub colors: &'static Colors,
    /// Device pixels to a layout pixel.
    pub scale: f64,
    pub page: Rect,
    /// A character that was drawn, but that no font has.
    pub missing: Option<char>,
    /// Where each upright text went.
    #[cfg(test)]
    pub texts: Vec<(String, Rect)>,
    fonts: &'a Fonts,
}

impl<'a> Painter<'a> {
    pub fn new(options: &'a Options) -> Self {
        let colors = Colors::of(options.theme);
        let [width, height] = [options.width, options.height].map(|side| (side * options.scale) as usize);
        Self {
            canvas: Canvas::new(width, height, colors.background),
            colors,
            scale: options.scale.into(),
            page: Rect { left: 0.0, top: 0.0, right: options.width.into(), bottom: options.height.into() },
            missing: None,
            #[cfg(test)]
            texts: Vec::new(),
            fonts: &options.fonts,
        }
    }

    /// Whether the picture is so small that margins and titles must give way.
    pub fn is_compact(&self) -> bool {
        is_compact(self.page.width(), self.page.height())
    }

    pub fn width(&self, text: &str, style: Type) -> f64 {
        f64::from(self.fonts.shape(text, style.bold).width) * style.size
    }

    /// As much of `text` as fits in `room`, with an ellipsis for the rest. A label keeps its end as well as its start,
    /// since names often differ only there.
    pub fn shorten(&self, text: &str, style: Type, room: f64) -> String {
        let counts: Vec<_> = (0..text.chars().take(MAX_LABEL_CHARS).count()).collect();
        if counts.len() < MAX_LABEL_CHARS && self.width(text, style) <= room {
            return text.into();
        }
        let keep = |count: usize| {
            let last = if style.bold || style.muted { 0 } else { count / 3 };
            let start: String = text.chars().take(count - last).collect();
            let end = text.char_indices().rev().take(last).last().map_or("", |(index, _)| &text[index..]);
            format!("{}…{}", start.trim_end(), end.trim_start())
        };
        let fitting = counts.partition_point(|&count| self.width(&keep(count), style) <= room);
        fitting.checked_sub(1).map_or_else(String::new, keep)
    }

    /// Breaks `text` between words into at most `most` lines. Whatever is left over stays on the last.
    pub fn wrap(&self, text: &str, style: Type, room: f64, most: usize) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split_whitespace().take(MAX_LABEL_CHARS) {
            let full = lines.len() == most;
            match lines.last_mut() {
                Some(line) if full || self.width(&format!("{line} {word}"), style) <= room => line.extend([" ", word]),
                _ => lines.push(word.into()),
            }
        }
        lines
    }

    /// Draws one line from `left`, centred on `middle`, and returns its width.
    pub fn text(&mut self, text: &str, style: Type, left: f64, middle: f64) -> f64 {
        let width = self.line(text, style, [left, middle + style.drop()].map(|at| (at * self.scale).round()), 0.0);
        #[cfg(test)]
        self.texts.push((
            text.into(),
            Rect { left, top: middle - style.size / 2.0, right: left + width, bottom: middle + style.size / 2.0 },
        ));
        width
    }

    /// Draws one line that ends at `right`.
    pub fn text_before(&mut self, text: &str, style: Type, right: f64, middle: f64) {
        self.text(text, style, right - self.width(text, style), middle);
    }

    /// Draws one line that rises at 45 degrees and ends at `[x, y]`.
    pub fn slanted_text(&mut self, text: &str, style: Type, [x, y]: [f64; 2]) {
        let [run, drop] =
            [self.width(text, style), style.drop()].map(|length| length * std::f64::consts::FRAC_1_SQRT_2);
        self.line(text, style, [x - run + drop, y + run + drop].map(|at| at * self.scale), -45.0);
    }

    fn line(&mut self, text: &str, style: Type, origin: [f64; 2], degrees: f32) -> f64 {
        let line = self.fonts.shape(text, style.bold);
        let ink = self.canvas.ink(if style.muted { self.colors.muted } else { self.colors.text }, 1.0);
        let size = (style.size * self.scale) as f32;
        self.fonts.paint(&mut self.canvas, &line, origin.map(|at| at as f32), size, degrees, ink);
        self.missing = self.missing.or(line.missing);
        f64::from(line.width) * style.size
    }

    /// The device pixels of a rectangle: at least one each way, so that nothing thin vanishes.
    pub fn snap(&self, rect: Rect) -> Bounds {
        [[rect.left, rect.right], [rect.top, rect.bottom]].map(|edges| {
            let [start, end] = edges.map(|edge| (edge * self.scale + 0.49) as usize);
            [start, end.max(start + 1)]
        })
    }

    pub fn fill(&mut self, rect: Rect, color: Color) {
        let ink = self.canvas.ink(color, 1.0);
        self.canvas.fill(self.snap(rect), ink);
    }

    /// A level line one pixel thick.
    pub fn rule(&mut self, [left, right]: [f64; 2], y: f64, color: Color) {
        self.fill(Rect { left, top: y - 0.5, right, bottom: y + 0.5 }, color);
    }

    /// An upright line one pixel thick.
    pub fn post(&mut self, x: f64, [top, bottom]: [f64; 2], color: Color) {
        self.fill(Rect { left: x - 0.5, top, right: x + 0.5, bottom }, color);
    }

    /// A disc, to be stamped on the device pixel that holds its centre.
    pub fn dot(&self, diameter: f64) -> Stamp {
        let mut path: Vec<Command> = Vec::new();
        path.add_circle([0.5, 0.5], (diameter * self.scale / 2.0).max(0.5) as f32);
        Stamp::new(&path, Fill::NonZero, None)
    }

    pub fn device(&self, point: [f64; 2]) -> [i32; 2] {
        point.map(|at| (at * self.scale) as i32)
    }
}
