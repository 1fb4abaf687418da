//! Charts of single rows and their distribution: points, maps and histograms.

use super::Style;
use super::context::{Context, MAX_SERIES, MIN_EXPLAINED_VARIANCE};
use super::draft::{Dimension, Draft};
use super::labels::add_color;
use super::measures::{Arrangement, Constraints, arrange_measures};
use super::name::capitalize;
use super::profile::{Profile, Role};
use super::statistics::compute_median;
use crate::scale::round_step;
use crate::spec::{Axis, AxisFormat, Bin, Channel, FieldType, Literal, Scale, ScaleType, Shorthand};

const MAX_HISTOGRAM_BINS: usize = 40;

/// A quantitative channel that spans the values of `profile`.
pub fn build_axis(profile: &Profile) -> Dimension {
    let mut channel = profile.build_channel(FieldType::Quantitative);
    channel.title = Some(Some(capitalize(&profile.format_label())));
    channel.scale = Some(Scale { zero: Some(false), ..Scale::default() });
    channel.axis = profile.is_fraction().then_some(Axis { format: AxisFormat::Percent });
    Dimension { channel, phrase: profile.name.phrase.clone() }
}

pub fn build_points<'p>(context: &Context<'p>, x: &'p Profile<'p>, measures: &[&'p Profile<'p>]) -> Draft<'p> {
    let measures = if context.hints.y.is_empty() { &measures[..1] } else { measures };
    let mut draft = Draft::new(context, Style::Point, Some(measures[0]));
    draft.x = build_axis(x);
    if needs_log_scale(x) {
        apply_log_scale(&mut draft.x.channel, x);
    }
    draft.has_log_y = matches!(measures, [y] if needs_log_scale(y));
    draft.is_scatter = true;
    let color = context.given_color.or_else(|| choose_color(context, [x, measures[0]]).filter(|_| measures.len() == 1));
    if let Some(color) = color {
        add_series_color(context, &mut draft, color);
    }
    let max_shared = if color.is_some() { 1 } else { MAX_SERIES };
    let constraints = Constraints { max_shared, allows_panels: true, starts_at_zero: false, is_aggregated: false };
    draft.set_measures(arrange_measures(context, measures, constraints));
    draft.is_aggregated = false;
    draft.used_columns.push(x);
    draft
}

/// Points at their coordinates, shaded by the first measure.
pub fn build_map<'p>(context: &Context<'p>, longitude: &'p Profile<'p>, latitude: &'p Profile<'p>) -> Draft<'p> {
    let mut draft = Draft::new(context, Style::Point, None);
    draft.x = build_axis(longitude);
    let shade = context.measures.first().copied().filter(|_| !context.capacity.is_compact);
    let color = context.given_color.or(shade).or_else(|| choose_color(context, [longitude, latitude]));
    if let Some(color) = color {
        add_series_color(context, &mut draft, color);
    }
    draft.title = Some(match color {
        Some(color) => format!("{} by location", color.name.phrase),
        None => "Locations".to_owned(),
    });
    draft.set_measures(Arrangement { measures: vec![latitude], use_panels: false });
    draft.is_aggregated = false;
    draft
}

pub fn build_histogram<'p>(context: &Context<'p>, x: &'p Profile<'p>) -> Draft<'p> {
    let mut draft = Draft::new(context, Style::Histogram, None);
    draft.x = build_axis(x);
    let by_size = context.capacity.get_max_points() / 8;
    let by_rows = (x.summary.count as f64).sqrt() as usize * 2;
    let max_bins = by_size.min(by_rows).clamp(10, MAX_HISTOGRAM_BINS);
    // Bins narrower than 1 would leave gaps between whole numbers.
    let has_few_integers = x.summary.is_whole && x.summary.max - x.summary.min < max_bins as f64;
    let bin = match has_few_integers {
        true => Bin {
            step: Some(1.0),
            extent: Some([x.summary.min, x.summary.max + 1.0]).filter(|[min, max]| min < max),
            ..Bin::default()
        },
        false => Bin { maxbins: Some(max_bins as u32), ..Bin::default() },
    };
    draft.x.channel.bin = Some(Shorthand::Full(bin));
    draft.x.channel.scale = None;
    if let Some(color) = context.given_color {
        add_series_color(context, &mut draft, color);
    }
    let color_phrase = draft.color.as_ref().map_or_default(|color| format!(" by {}", color.phrase));
    draft.title = Some(format!("Distribution of {}{color_phrase}", x.name.phrase));
    draft.used_columns.push(x);
    if context.given_x.is_some() && context.hints.y.is_empty() {
        draft.used_columns.extend(&context.measures);
    }
    draft
}

/// Colours by the categories of `profile`, or by ranges of a measure. Returns whether the colours end in "Other".
pub fn add_series_color<'p>(context: &Context, draft: &mut Draft<'p>, profile: &'p Profile<'p>) -> bool {
    draft.used_columns.push(profile);
    let is_continuous = matches!(profile.role, Role::Measure | Role::Coordinate | Role::Axis)
        && profile.summary.level_count.is_none_or(|count| count > MAX_SERIES);
    if !is_continuous {
        return add_color(context, draft, profile).has_other;
    }
    let mut color = build_axis(profile);
    color.channel.scale = None;
    color.channel.axis = None;
    draft.color = Some(color);
    draft.is_aggregated = true;
    false
}

/// The small category that best separates the points, or else the only one.
fn choose_color<'p>(context: &Context<'p>, axes: [&Profile; 2]) -> Option<&'p Profile<'p>> {
    let mut categories = context.list_categories(&[]);
    categories.retain(|category| category.count_categories() <= MAX_SERIES.min(context.row_count() / 2));
    categories.retain(|category| !is_lopsided(category));
    let best = axes.into_iter().filter_map(|axis| Context::find_most_explanatory(&categories, axis));
    let (category, share) = best.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    (share >= MIN_EXPLAINED_VARIANCE || categories.len() == 1).then_some(category)
}

/// Whether nearly every row is in one category, so that colours would all look the same.
fn is_lopsided(category: &Profile) -> bool {
    let groups = category.get_groups();
    let mut counts = vec![0; groups.count()];
    groups.codes.iter().for_each(|&code| counts[code as usize] += 1);
    counts.into_iter().any(|count| count * 100 > groups.codes.len() * 97)
}

/// Whether the values span orders of magnitude, so that most would crowd into a corner of a linear scale.
fn needs_log_scale(profile: &Profile) -> bool {
    let summary = &profile.summary;
    let is_wide = summary.min > 0.0 && summary.max >= summary.min * 100.0 && !profile.is_fraction();
    is_wide && profile.role == Role::Measure && compute_median(profile.read_numbers()) < summary.max * 0.12
}

pub fn apply_log_scale(channel: &mut Channel, profile: &Profile) {
    // Rounding outwards to powers of ten could leave half of the axis empty.
    let min = round_step(profile.summary.min / 2.5);
    let ends = [min.min(profile.summary.min), round_step(profile.summary.max).max(profile.summary.max)];
    let domain = ends.into_iter().map(|end| serde_json::Number::from_f64(end).map(Literal::Number)).collect();
    channel.scale = Some(Scale { kind: Some(ScaleType::Log), domain, ..Scale::default() });
    if let Some(Some(title)) = &mut channel.title {
        title.push_str(", log scale");
    }
}
