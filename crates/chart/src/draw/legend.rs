//! Which colour each series gets, and the legend that says so.

use super::painter::{Painter, Rect, Type};
use super::theme::Colors;
use crate::data::Data;
use crate::design::{Design, Encoded};
use crate::limits::MAX_COLORS;
use crate::spec::{Color, FieldType, MarkType};

pub const ROW_HEIGHT: f64 = 22.0;
/// From the left of a swatch to its label.
pub const SWATCH_ROOM: f64 = 24.0;
pub const ENTRY_GAP: f64 = 20.0;
pub const MAX_LABEL_WIDTH: f64 = 260.0;

pub struct Legend {
    pub title: Option<String>,
    pub entries: Vec<(String, Color)>,
    /// The entry for each colour code of the data.
    pub entry_of: Vec<usize>,
    pub visible: bool,
    /// The entry that the smallest series share, when there are more of them than colours.
    others: Option<usize>,
    mark: MarkType,
}

impl Legend {
    pub fn new(design: &Design, data: &Data, colors: &Colors, notes: &mut Vec<String>) -> Self {
        let count = data.colors.len();
        let encoded = design.color.as_ref();
        // An axis or the panels' headings may name the same things already.
        let named_elsewhere = |color: &Encoded| {
            let axis = design.dimension.iter().filter(|dimension| dimension.is_discrete() && color.is_discrete());
            axis.chain(&design.row).any(|other| other.same_field(color) && other.bin == color.bin)
        };
        let palette: Vec<Color> = match encoded {
            None => vec![design.mark.color.unwrap_or(colors.series[0])],
            Some(color) => match &color.scale.range {
                Some(range) => range.iter().copied().cycle().take(count.min(MAX_COLORS)).collect(),
                None if color.kind != FieldType::Nominal && count <= MAX_COLORS => {
                    (0..count).map(|index| colors.shade(index, count)).collect()
                }
                None if named_elsewhere(color) => colors.series.into_iter().cycle().take(count).collect(),
                None => colors.series.into(),
            },
        };
        let mut legend = Self {
            title: encoded.and_then(Encoded::title),
            entries: Vec::new(),
            entry_of: vec![palette.len(); count],
            visible: encoded.is_some_and(|color| color.channel.legend != Some(None) && !named_elsewhere(color)),
            others: None,
            mark: design.mark.kind,
        };
        for (code, &color) in largest(data, palette.len()).into_iter().zip(&palette) {
            legend.entry_of[code] = legend.entries.len();
            legend.entries.push((data.colors[code].label.clone(), color));
        }
        if let Some(rest @ 1..) = count.checked_sub(palette.len()) {
            let alone = legend.entry_of.iter().position(|&entry| entry == palette.len()).filter(|_| rest == 1);
            legend.others = Some(palette.len());
            legend
                .entries
                .push((alone.map_or(format!("{rest} others"), |code| data.colors[code].label.clone()), colors.other));
            notes.extend((rest > 1).then(|| format!("there are {count} series, so the smallest {rest} are all grey")));
        }
        legend
    }

    pub fn color(&self, code: usize) -> Color {
        self.entries[self.entry_of[code]].1
    }

    pub fn is_other(&self, code: usize) -> bool {
        self.others == Some(self.entry_of[code])
    }

    /// The width of the whole legend on one row.
    pub fn width(&self, painter: &Painter) -> f64 {
        self.items(painter, f64::MAX).iter().map(|item| item.width + ENTRY_GAP).sum::<f64>() - ENTRY_GAP
    }

    /// Draws the legend in rows from the top of `area`, and returns their height. It counts what does not fit.
    pub fn draw(&self, painter: &mut Painter, area: Rect, notes: &mut Vec<String>) -> f64 {
        const MORE_WIDTH: f64 = 80.0;
        let fits = self.width(painter) <= area.width() + 0.01;
        let items =
            self.items(painter, if fits { f64::MAX } else { area.width() - MORE_WIDTH - SWATCH_ROOM - ENTRY_GAP });
        let (mut x, mut top) = (area.left, area.top);
        for (index, item) in items.iter().enumerate() {
            let can_wrap = |top: f64| top + 2.0 * ROW_HEIGHT <= area.bottom;
            if x + item.width > area.right + 0.01 && can_wrap(top) {
                (x, top) = (area.left, top + ROW_HEIGHT);
            }
            let middle = top + ROW_HEIGHT / 2.0;
            let rest: f64 = items[index..].iter().map(|item| item.width + ENTRY_GAP).sum::<f64>() - ENTRY_GAP;
            let crowded = x + rest > area.right + 0.01 && x + item.width + ENTRY_GAP + MORE_WIDTH > area.right;
            if crowded && !can_wrap(top) {
                let hidden = items[index..].iter().filter(|item| item.color.is_some()).count();
                Self::draw_overflow(painter, hidden, [x, middle], notes);
                break;
            }
            match item.color {
                Some(color) => {
                    self.draw_swatch(painter, color, [x, middle]);
                    painter.text(&item.label, Type::LEGEND, x + SWATCH_ROOM, middle)
                }
                None => painter.text(&item.label, Type::CAPTION, x, middle),
            };
            x += item.width + ENTRY_GAP;
        }
        top + ROW_HEIGHT - area.top
    }

    pub fn draw_overflow(painter: &mut Painter, hidden: usize, [left, middle]: [f64; 2], notes: &mut Vec<String>) {
        painter.text(&format!("+{hidden} more"), Type::CAPTION, left, middle);
        notes.push(format!("the legend has no room for {hidden} of its entries; make the chart larger"));
    }

    pub fn draw_swatch(&self, painter: &mut Painter, color: Color, [left, middle]: [f64; 2]) {
        let (left, middle) = (left.round(), middle.round());
        match self.mark {
            MarkType::Line => {
                painter.fill(Rect { left, top: middle - 1.0, right: left + 18.0, bottom: middle + 2.0 }, color)
            }
            MarkType::Point | MarkType::Circle => {
                let ink = painter.canvas.ink(color, 1.0);
                let (dot, centre) = (painter.dot(11.0), painter.device([left + 11.0, middle]));
                painter.canvas.stamp(&dot, centre, ink);
            }
            _ => painter
                .fill(Rect { left: left + 5.0, top: middle - 6.0, right: left + 17.0, bottom: middle + 6.0 }, color),
        }
    }

    fn items(&self, painter: &Painter, label_room: f64) -> Vec<Item> {
        let title = self.title.iter().map(|title| (title, None));
        let item = |(label, color): (&String, Option<Color>)| {
            let label = painter.shorten(label, Type::LEGEND, label_room.min(MAX_LABEL_WIDTH));
            let width = painter.width(&label, Type::LEGEND) + if color.is_some() { SWATCH_ROOM } else { 0.0 };
            Item { label, color, width }
        };
        title.chain(self.entries.iter().map(|(label, color)| (label, Some(*color)))).map(item).collect()
    }
}

/// The title, which has no colour, or an entry.
struct Item {
    label: String,
    color: Option<Color>,
    width: f64,
}

/// The codes of the `count` colours with the largest totals, in their own order.
fn largest(data: &Data, count: usize) -> Vec<usize> {
    let mut totals = vec![0.0; data.colors.len()];
    data.series.iter().for_each(|series| totals[series.color] += series.total.abs());
    let mut codes: Vec<_> = (0..totals.len()).collect();
    codes.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
    codes.truncate(count);
    codes.sort_unstable();
    codes
}
