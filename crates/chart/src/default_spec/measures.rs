//! Which measures to draw, and whether they share an axis.

use super::additivity::is_repeated_attribute;
use super::context::Context;
use super::profile::{Additivity, Profile, Role};
use super::totals::find_totals;
use super::{Hints, keywords};
use crate::expression::format_lookup;

/// A series that spans less than this share of the common axis would look flat.
const FLAT_SHARE: f64 = 0.1;
/// Only this many measures are checked for repeated values, since each check reads every category.
const MAX_CHECKED_MEASURES: usize = 8;

/// Rows that the chart leaves out.
#[derive(Default)]
pub struct Exclusions {
    /// Expressions that are true for the other rows.
    pub filters: Vec<String>,
    pub labels: Vec<String>,
}

/// Removes rows of totals from every profile, and corrects the additivity of measures by what their values show.
pub fn remove_totals(profiles: &mut [Profile], hints: &Hints) -> Exclusions {
    let is_drawable = |profile: &Profile| match hints.y.is_empty() {
        true => profile.role == Role::Measure,
        false => profile.is_numeric() && hints.y.iter().any(|name| name == profile.column_name()),
    };
    let measures: Vec<_> = (0..profiles.len()).filter(|&index| is_drawable(&profiles[index])).collect();
    for &index in measures.iter().take(MAX_CHECKED_MEASURES) {
        if is_repeated_attribute(&profiles[index], profiles) {
            profiles[index].is_attribute = true;
            profiles[index].additivity = Additivity::None;
        }
    }
    let mut exclusions = Exclusions::default();
    let additive = measures.iter().find(|&&index| profiles[index].additivity != Additivity::None);
    let Some(&measure) = additive.or(measures.first()) else { return exclusions };
    for index in 0..profiles.len() {
        let profile = &profiles[index];
        let totals = find_totals(profile, &profiles[measure]);
        if totals.is_empty() {
            continue;
        }
        let mut labels: Vec<_> = totals.iter().map(|&code| profile.get_category_label(code)).collect();
        exclusions
            .labels
            .extend(labels.iter().filter(|label| !exclusions.labels.contains(label)).cloned().collect::<Vec<_>>());
        let aliases = profile.get_categories().aliases.iter().filter(|(_, code)| totals.contains(code));
        labels.extend(aliases.map(|(alias, _)| alias.clone()));
        let lookup = format_lookup(labels.into_iter().map(|label| (label, true)), &profile.format_key_expression());
        exclusions.filters.push(format!("!{lookup}"));

        let codes = &profile.get_groups().codes;
        let rows: Vec<_> =
            (0..codes.len()).filter(|&row| totals.binary_search(&(codes[row] as usize)).is_err()).collect();
        profiles.iter_mut().for_each(|profile| profile.retain_rows(&rows));
        // The file itself adds this measure up.
        if profiles[measure].additivity == Additivity::None {
            profiles[measure].additivity = Additivity::Flow;
        }
    }
    exclusions
}

/// How likely a measure is to be what its table is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Headline,
    Normal,
    /// Mostly empty, constant, of a few small values, or auxiliary by name.
    Low,
}

pub fn get_priority(measure: &Profile) -> Priority {
    let Profile { name, summary, .. } = measure;
    let row_count = measure.source.len();
    let is_headline =
        (name.has_word(keywords::HEADLINE) || name.has_word("total")) && measure.additivity != Additivity::None;
    let is_sparse = summary.count * 2 < row_count;
    let is_constant = summary.min == summary.max && row_count > 1;
    let is_discrete = summary.is_whole && summary.has_levels(10, 8) && measure.additivity == Additivity::None;
    if is_sparse || is_constant || is_discrete || measure.is_attribute || name.has_word(keywords::AUXILIARY) {
        Priority::Low
    } else if is_headline {
        Priority::Headline
    } else {
        Priority::Normal
    }
}

/// The measures of a chart.
pub struct Arrangement<'p> {
    pub measures: Vec<&'p Profile<'p>>,
    /// Whether each has a panel of its own. Otherwise they share an axis.
    pub use_panels: bool,
}

/// What the rest of a chart leaves for its measures.
#[derive(Clone, Copy)]
pub struct Constraints {
    /// The most measures on one axis. It is 1 when a category takes the colours.
    pub max_shared: usize,
    pub allows_panels: bool,
    pub starts_at_zero: bool,
    pub is_aggregated: bool,
}

/// Arranges the measures that the user named, or else as many of the best as stay legible.
pub fn arrange_measures<'p>(
    context: &Context<'p>,
    candidates: &[&'p Profile<'p>],
    constraints: Constraints,
) -> Arrangement<'p> {
    let Constraints { max_shared, allows_panels, .. } = constraints;
    let is_given = !context.hints.y.is_empty();
    let has_better = candidates.first().is_some_and(|best| get_priority(best) != Priority::Low);
    let is_eligible = |measure: &&Profile| {
        is_given || !has_better || get_priority(measure) != Priority::Low || is_reference_line(measure)
    };
    let candidates: Vec<_> = candidates.iter().copied().filter(is_eligible).collect();

    let mut shared: Vec<&Profile> = Vec::new();
    for &candidate in &candidates {
        shared.push(candidate);
        let labels: Vec<_> = shared.iter().map(|measure| measure.name.phrase.clone()).collect();
        let fits =
            is_given && max_shared > 1 || shared.len() <= max_shared && context.capacity.fits_legend(None, &labels);
        if shared.len() > 1 && !(fits && can_share_axis(context, &shared, constraints)) {
            shared.pop();
        }
    }
    let panel_count = match (allows_panels, is_given) {
        (false, _) => 1,
        (true, true) => context.capacity.get_max_panel_count(),
        (true, false) => context.capacity.get_legible_panel_count(),
    };
    let (mut measures, use_panels) = if shared.len() == candidates.len() {
        (shared, false)
    } else if is_given && candidates.len() > panel_count && max_shared > 1 {
        (candidates, false)
    } else if !is_given && (shared.len() >= 3 && shared.len() >= panel_count || panel_count == 1) {
        (shared, false)
    } else {
        let varying = candidates.into_iter().filter(|measure| is_given || !has_better || !is_reference_line(measure));
        let measures: Vec<_> = varying.take(panel_count).collect();
        let use_panels = measures.len() > 1;
        (measures, use_panels)
    };
    if !is_given && !use_panels {
        measures.sort_by_key(|measure| context.get_index(measure));
    }
    Arrangement { measures, use_panels }
}

/// A constant, such as a target, is meant to be seen beside the others.
fn is_reference_line(measure: &Profile) -> bool {
    measure.summary.min == measure.summary.max && measure.name.has_word("target goal limit threshold budget plan")
}

fn can_share_axis(context: &Context, measures: &[&Profile], constraints: Constraints) -> bool {
    let first = measures[0];
    let mut quantities = measures.iter().filter_map(|measure| measure.name.find_word(keywords::MEASURED));
    let has_one_quantity = quantities.next().is_none_or(|first| quantities.all(|other| other == first));
    let has_one_unit =
        measures.iter().all(|measure| measure.unit() == first.unit() && measure.is_fraction() == first.is_fraction());
    let has_one_aggregate =
        measures.iter().all(|measure| context.get_aggregate(measure) == context.get_aggregate(first));

    let get_extent = |measure: &&Profile| match constraints.starts_at_zero {
        true => [measure.summary.min.min(0.0), measure.summary.max.max(0.0)],
        false => [measure.summary.min, measure.summary.max],
    };
    let [min, max] = crate::data::extent(measures.iter().flat_map(get_extent)).unwrap_or_default();
    let is_visible = |[low, high]: [f64; 2]| low == high || high - low >= (max - min) * FLAT_SHARE;
    // Aggregation removes the outliers that give a small measure a wide range.
    let magnitudes = measures.iter().map(|measure| (measure.summary.sum / measure.summary.count as f64).abs());
    let has_similar_means = crate::data::extent(magnitudes).is_none_or(|[low, high]| low >= high * FLAT_SHARE);
    let none_is_flat =
        measures.iter().map(get_extent).all(is_visible) && (has_similar_means || !constraints.is_aggregated);
    // A change around zero is another quantity than the levels far above it.
    let is_signed_apart = |signed: &&Profile| {
        let crosses_zero = signed.summary.min < 0.0 && signed.summary.max > 0.0;
        crosses_zero && measures.iter().any(|other| other.summary.min > signed.summary.max) && signed.summary.count > 20
    };
    !measures.iter().any(is_signed_apart)
        && has_one_quantity
        && has_one_unit
        && none_is_flat
        && (has_one_aggregate || !constraints.is_aggregated)
}
