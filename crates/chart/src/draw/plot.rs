//! A plot with axes: divides its room between labels and panels, then draws the grid, the marks and the labels.

use super::labels::{BottomLabels, GAP, SideLabels};
use super::legend::{Legend, ROW_HEIGHT};
use super::marks::{self, Frame};
use super::painter::{Painter, Rect, Type};
use super::too_small;
use crate::Result;
use crate::data::{Data, Domain, Series};
use crate::design::Design;
use crate::scale::{Axis, Scale};
use crate::spec::MarkType;

const MIN_PANEL_PIXELS: f64 = 16.0;
const TICK_LENGTH: f64 = 5.0;

struct Panel<'a> {
    series: &'a [Series],
    y: Axis<'a>,
}

/// Where everything goes.
struct Layout {
    plots: Vec<Rect>,
    sides: Vec<SideLabels>,
    bottom: BottomLabels,
}

pub fn draw(painter: &mut Painter, design: &Design, data: &Data, legend: &Legend, mut area: Rect) -> Result<()> {
    let axis = |is_measure: bool, series| {
        if is_measure { Axis::measure(design, data, series) } else { Axis::dimension(design, data, series) }
    };
    let (x, shared_y) = (axis(design.horizontal, &data.series)?, axis(!design.horizontal, &data.series)?);
    let panel = |series| {
        Ok(Panel { series, y: if design.independent_panels { axis(!design.horizontal, series)? } else { shared_y } })
    };
    let panels: Vec<_> = data.series.chunk_by(|a, b| a.panel == b.panel).map(panel).collect::<Result<_>>()?;

    let level = if design.horizontal { Some(&design.measure) } else { design.dimension.as_ref() };
    let x_title = level.and_then(|encoded| encoded.title()).filter(|_| area.height() > 120.0);
    area.bottom -= if x_title.is_some() { ROW_HEIGHT + 2.0 } else { 0.0 };
    // Each axis's labels take room from the other's. A first pass finds how tall the bottom ones want to be.
    let heading = if design.row.is_some() { ROW_HEIGHT + 12.0 } else { 0.0 };
    let tallest = (area.height() / 3.0).floor().clamp(GAP + Type::LABEL.leading(), 140.0);
    let wanted = Layout::new(painter, &panels, &x, area, heading, GAP, tallest).bottom.height;
    let layout = Layout::new(painter, &panels, &x, area, heading, wanted, wanted);
    let last = layout.plots[panels.len() - 1];
    if last.width().min(last.height()) < MIN_PANEL_PIXELS {
        return Err(too_small(painter));
    }

    layout.bottom.draw(painter, last.bottom);
    if let Some(title) = x_title {
        let title = painter.shorten(&title, Type::CAPTION, last.width());
        let left = last.left + (last.width() - painter.width(&title, Type::CAPTION)) / 2.0;
        painter.text(&title, Type::CAPTION, left, area.bottom + 2.0 + ROW_HEIGHT / 2.0);
    }
    let mut frames = Vec::new();
    for ((panel, &plot), side) in panels.iter().zip(&layout.plots).zip(&layout.sides) {
        // Rules are centred on half pixels. Categories and horizontal charts read downwards.
        let ends = [plot.bottom + 0.5, plot.top + 0.5];
        let downwards = (design.horizontal && !design.is_scatter()) || matches!(panel.y.domain, Domain::Categories(_));
        let y = Scale::new(side.range, panel.y.log, if downwards { [ends[1], ends[0]] } else { ends });
        side.draw(painter, &y, plot);
        if design.row.is_some() {
            let name = painter.shorten(&data.panels[panel.series[0].panel].label, Type::HEADING, area.width());
            painter.text(&name, Type::HEADING, area.left, plot.top - ROW_HEIGHT + 2.0);
        }
        let frame = match design.horizontal {
            true => Frame { plot, along: y, across: layout.bottom.scale, slot: panel.y.slot, horizontal: true },
            false => Frame { plot, along: layout.bottom.scale, across: y, slot: x.slot, horizontal: false },
        };
        grid(painter, design, &frame, side, &layout.bottom);
        frames.push(frame);
    }
    if !design.horizontal {
        painter.rule([last.left, last.right + 1.0], last.bottom + 0.5, painter.colors.muted);
        for tick in layout.bottom.ticks.iter().filter(|_| !matches!(x.domain, Domain::Categories(_))) {
            let reach = [last.bottom, last.bottom + 1.0 + TICK_LENGTH];
            painter.post(layout.bottom.scale.pixel(tick.value), reach, painter.colors.muted);
        }
    }
    for (panel, frame) in panels.iter().zip(&frames) {
        marks::draw(painter, design, data, legend, frame, panel.series);
    }
    Ok(())
}

impl Layout {
    /// Sets `reserved` aside below the panels, for bottom labels that may be `tallest`.
    fn new(
        painter: &Painter,
        panels: &[Panel],
        x: &Axis,
        area: Rect,
        heading: f64,
        reserved: f64,
        tallest: f64,
    ) -> Self {
        let above = heading + if painter.is_compact() || heading > 0.0 { 12.0 } else { 18.0 };
        let pitch = ((area.height() - reserved) / panels.len() as f64).floor();
        let side = |panel: &Panel| SideLabels::new(painter, &panel.y, (pitch - above).max(0.0), area.width() * 0.3);
        let sides: Vec<_> = panels.iter().map(side).collect();
        let left = (area.left + sides.iter().map(|side| side.width).fold(0.0, f64::max) + GAP).ceil();
        let plot = |index: usize| {
            let top = (area.top + index as f64 * pitch).floor();
            Rect { left, top: top + above, right: area.right, bottom: top + pitch }
        };
        let bottom = BottomLabels::new(painter, x, [left + 0.5, area.right.max(left + 1.0) + 0.5], tallest);
        Self { plots: (0..panels.len()).map(plot).collect(), sides, bottom }
    }
}

/// Lines across the plot at each tick of the measure, and of the dimension too in a scatter plot.
fn grid(painter: &mut Painter, design: &Design, frame: &Frame, side: &SideLabels, bottom: &BottomLabels) {
    let Frame { plot, horizontal, .. } = *frame;
    let scatter = design.is_scatter();
    let (x, y) = if horizontal { (frame.across, frame.along) } else { (frame.along, frame.across) };
    let (wide, tall, colors) = ([plot.left, plot.right + 1.0], [plot.top, plot.bottom + 1.0], painter.colors);
    if scatter || !horizontal {
        side.ticks.iter().for_each(|tick| painter.rule(wide, y.pixel(tick.value), colors.grid));
    }
    if scatter || horizontal {
        bottom.ticks.iter().for_each(|tick| painter.post(x.pixel(tick.value), tall, colors.grid));
    }
    if matches!(design.mark.kind, MarkType::Bar | MarkType::Area) {
        let zero = frame.across.clamped(0.0);
        if horizontal { painter.post(zero, tall, colors.muted) } else { painter.rule(wide, zero, colors.muted) }
    }
}
