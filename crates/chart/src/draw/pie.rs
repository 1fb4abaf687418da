//! A pie or a doughnut, with a table of its shares beside it.

use std::f64::consts::TAU;

use zeno::{Command, Fill, PathBuilder, Stroke};

use super::legend::{Legend, ROW_HEIGHT, SWATCH_ROOM};
use super::painter::{Painter, Rect, Type};
use super::too_small;
use crate::Result;
use crate::data::Data;
use crate::design::Design;
use crate::error::refuse;
use crate::raster::Stamp;

/// Room for "100.0%".
const SHARE_WIDTH: f64 = 62.0;
const MIN_RADIUS: f64 = 16.0;

pub fn draw(
    painter: &mut Painter,
    design: &Design,
    data: &Data,
    legend: &Legend,
    area: Rect,
    notes: &mut Vec<String>,
) -> Result<()> {
    let shares = shares(design, data, legend)?;
    let labels = legend.title.iter().chain(legend.entries.iter().map(|(label, _)| label));
    let widest = labels.map(|label| painter.width(label, Type::LEGEND)).fold(0.0, f64::max);
    let table = (SWATCH_ROOM + widest + 1.0 + SHARE_WIDTH).min(area.width() * 0.6);
    let (table, gap) = if legend.visible { (table, area.width() / 18.0) } else { (0.0, 0.0) };
    let radius = ((area.width() - table - gap).min(area.height() * 0.94) / 2.0).floor();
    if radius < MIN_RADIUS {
        return Err(too_small(painter));
    }
    let left = area.left + (area.width() - 2.0 * radius - gap - table) / 2.0;
    if legend.visible {
        let left = left + 2.0 * radius + gap;
        draw_table(painter, legend, &shares, Rect { left, right: left + table, ..area }, notes);
    }

    let centre = painter.device([left + radius, area.top + area.height() / 2.0]);
    let [outer, inner] =
        [radius, design.mark.inner_radius.unwrap_or(0.0).min(radius * 0.85)].map(|r| r * painter.scale);
    let (mut start, mut seams) = (0.0, Vec::<Command>::new());
    for (&share, (_, color)) in shares.iter().zip(&legend.entries).filter(|(share, _)| **share > 0.0) {
        let ink = painter.canvas.ink(*color, design.mark.opacity.unwrap_or(1.0));
        painter.canvas.stamp(&Stamp::new(&slice(start, share, inner, outer), Fill::NonZero, None), centre, ink);
        if share < 1.0 {
            seams.move_to(polar(start, inner)).line_to(polar(start, outer + 1.0));
        }
        start += share;
    }
    let ink = painter.canvas.ink(painter.colors.background, 1.0);
    painter.canvas.stamp(&Stamp::new(&seams, Stroke::new(1.5 * painter.scale as f32), None), centre, ink);
    Ok(())
}

/// The share of the whole that each entry of the legend has.
fn shares(design: &Design, data: &Data, legend: &Legend) -> Result<Vec<f64>> {
    let field = design.measure.label();
    let mut amounts = vec![0.0; legend.entries.len()];
    for series in &data.series {
        if series.total < 0.0 {
            refuse!(
                Data,
                "a pie cannot show the negative {field:?} of {:?}; use bars",
                data.colors[series.color].label
            );
        }
        amounts[legend.entry_of[series.color]] += series.total;
    }
    let whole: f64 = amounts.iter().sum();
    if whole == 0.0 {
        refuse!(Data, "nothing to draw: {field:?} is zero throughout");
    }
    Ok(amounts.into_iter().map(|amount| amount / whole).collect())
}

/// The point `turns` clockwise from the top.
fn polar(turns: f64, radius: f64) -> [f32; 2] {
    let (sin, cos) = (turns * TAU).sin_cos();
    [(radius * sin) as f32, (-radius * cos) as f32]
}

fn slice(start: f64, share: f64, inner: f64, outer: f64) -> Vec<Command> {
    let steps = (share * 720.0).ceil() as usize;
    let arc = |radius| (0..=steps).map(move |step| polar(start + share * step as f64 / steps as f64, radius));
    let mut path: Vec<Command> = Vec::new();
    path.move_to(polar(start, inner));
    for point in arc(outer).chain(arc(inner).rev()) {
        path.line_to(point);
    }
    path.close();
    path
}

fn draw_table(painter: &mut Painter, legend: &Legend, shares: &[f64], area: Rect, notes: &mut Vec<String>) {
    let room = (area.height() / ROW_HEIGHT) as usize;
    let title = legend.title.as_ref().filter(|_| room > shares.len());
    let rows = (shares.len() + usize::from(title.is_some())).min(room);
    let pitch = (area.height() / rows as f64).min(30.0).floor();
    let mut middle = area.top + (area.height() - pitch * (rows as f64 - 1.0)) / 2.0;
    if let Some(title) = title {
        painter.text(
            &painter.shorten(title, Type::CAPTION, area.width() - 5.0),
            Type::CAPTION,
            area.left + 5.0,
            middle,
        );
        middle += pitch;
    }
    let shown = if shares.len() > room { room.saturating_sub(1) } else { shares.len() };
    for ((label, color), share) in legend.entries.iter().zip(shares).take(shown) {
        legend.draw_swatch(painter, *color, [area.left, middle]);
        let label = painter.shorten(label, Type::LEGEND, area.width() - SWATCH_ROOM - SHARE_WIDTH);
        painter.text(&label, Type::LEGEND, area.left + SWATCH_ROOM, middle);
        let share = if *share > 0.0 && *share < 0.0005 { "<0.1%".into() } else { format!("{:.1}%", share * 100.0) };
        painter.text_before(&share, Type::CAPTION, area.right, middle);
        middle += pitch;
    }
    if shown < shares.len() {
        Legend::draw_overflow(painter, shares.len() - shown, [area.left + 5.0, middle], notes);
    }
}
