//! Lays a chart out from the top down: the title, the legend, then the plot in whatever room is left.

mod capacity;
mod labels;
mod legend;
mod marks;
mod painter;
mod pie;
mod plot;
#[cfg(test)]
mod tests;
mod theme;

pub use capacity::Capacity;
use legend::{Legend, ROW_HEIGHT};
use painter::{Painter, Rect, Type};
pub use theme::Colors;

use crate::data::Data;
use crate::design::Design;
use crate::raster::{Canvas, LEVELS};
use crate::spec::{MarkType, Title};
use crate::{Error, Options, Result};

/// The steps of coverage for dense lines. They have no long shallow edges to show the steps, and save a sixth of the PNG.
const DENSE_LEVELS: usize = 4;

pub fn chart(design: &Design, data: &Data, options: &Options, notes: &mut Vec<String>) -> Result<Canvas> {
    let mut painter = Painter::new(options);
    paint(&mut painter, design, data, notes)?;
    if let Some(missing) = painter.missing {
        notes.push(format!("no font has the character {missing:?}; add one that does with --font"));
    }
    Ok(painter.canvas)
}

fn paint(painter: &mut Painter, design: &Design, data: &Data, notes: &mut Vec<String>) -> Result<()> {
    let legend = Legend::new(design, data, painter.colors, notes);
    // Blends may fill the palette, so the colours that must be exact go in first.
    let is_dense = design.mark.kind == MarkType::Line && marks::is_dense(&data.series, painter.page.width());
    for (_, color) in &legend.entries {
        painter.canvas.ramp(*color, if is_dense { DENSE_LEVELS } else { LEVELS });
    }
    painter.canvas.ramp(painter.colors.text, LEVELS);
    let mut area = if painter.is_compact() {
        painter.page.grown(-10.0)
    } else {
        Rect { left: 24.0, top: 20.0, right: painter.page.right - 28.0, bottom: painter.page.bottom - 14.0 }
    };
    area.top += title(painter, &design.title, area);
    if design.mark.kind == MarkType::Arc {
        return pie::draw(painter, design, data, &legend, area, notes);
    }
    let upright = if design.horizontal { design.dimension.as_ref() } else { Some(&design.measure) };
    area.top += caption(painter, upright.and_then(|encoded| encoded.title()), &legend, area, notes);
    plot::draw(painter, design, data, &legend, area)
}

/// Draws the title and subtitle, and returns their height.
fn title(painter: &mut Painter, title: &Title, area: Rect) -> f64 {
    let (size, most) = if painter.is_compact() { (16.0, 1) } else { (22.0, 2) };
    let subtitle = title.subtitle.as_deref().unwrap_or_default();
    let mut height = 0.0;
    for (text, style) in [(title.text.as_str(), Type { size, ..Type::HEADING }), (subtitle, Type::CAPTION)] {
        for line in painter.wrap(text, style, area.width(), most) {
            let line = painter.shorten(&line, style, area.width());
            painter.text(&line, style, area.left, area.top + height + style.leading() / 2.0);
            height += style.leading();
        }
    }
    if height > 0.0 && !painter.is_compact() { height + 7.0 } else { height }
}

/// Draws the y axis's title with the legend beside it, or above it if that is too tight, and returns their height.
fn caption(painter: &mut Painter, title: Option<String>, legend: &Legend, area: Rect, notes: &mut Vec<String>) -> f64 {
    let title = painter.shorten(&title.unwrap_or_default(), Type::CAPTION, area.width());
    let (mut above, mut beside) = (0.0, !title.is_empty());
    if legend.visible {
        let left = area.right - legend.width(painter);
        if left >= area.left + painter.width(&title, Type::CAPTION) + 32.0 {
            legend.draw(painter, Rect { left, bottom: area.top, ..area }, notes);
            beside = true;
        } else {
            above = legend.draw(painter, Rect { bottom: area.top + area.height() / 4.0, ..area }, notes);
        }
    }
    painter.text(&title, Type::CAPTION, area.left, area.top + above + ROW_HEIGHT / 2.0);
    above + if beside { ROW_HEIGHT } else { 0.0 }
}

fn too_small(painter: &Painter) -> Error {
    let (width, height) = (painter.page.width(), painter.page.height());
    Error::Options(format!("{width}x{height} leaves no room for the plot beside its labels; make the chart larger"))
}
