//! Charts over a category: bars and pies, and lines over labels such as months.

use std::ptr;

use super::context::{Context, MAX_SERIES, MIN_EXPLAINED_VARIANCE};
use super::draft::Draft;
use super::labels::{build_color_range, build_labels, is_ordered};
use super::measures::{Arrangement, Constraints, arrange_measures};
use super::order::find_natural_order;
use super::profile::{Profile, Role};
use super::{Style, scatter};
use crate::spec::{FieldType, Order, Sort};

/// The most categories that are named beside "Other".
const MAX_RANKED_BARS: usize = 20;
/// A summary of up to this many rows keeps their order, which is usually meant: sizes, or the steps of a process.
const MAX_UNSORTED_BARS: usize = 12;
/// The most bars side by side for one category.
const MAX_GROUPED_BARS: usize = 4;
const MAX_VERTICAL_BARS: usize = 60;

pub fn build<'p>(context: &Context<'p>, x: &'p Profile<'p>) -> Draft<'p> {
    let Context { hints, capacity, .. } = context;
    let measures: Vec<_> = context.measures.iter().copied().filter(|measure| !ptr::eq(*measure, x)).collect();
    let mut draft = Draft::new(context, hints.style.unwrap_or(Style::Bar), measures.first().copied());
    let choose_color = || context.find_variable(&[x]).or_else(|| choose_color(context, x, &measures));
    let color = context.given_color.or_else(choose_color).filter(|_| draft.style != Style::Pie);
    let is_combined_time = |profile: &Profile| {
        let is_shown = [Some(x), color].into_iter().flatten().any(|shown| ptr::eq(shown, profile));
        matches!(profile.role, Role::Time(_)) && profile.summary.min < profile.summary.max && !is_shown
    };
    draft.averages_stocks = context.profiles.iter().any(is_combined_time);
    if draft.style == Style::Pie {
        return build_pie(context, draft, x);
    }
    let is_ordered = is_ordered(x);
    let is_temporal =
        is_ordered && find_natural_order(&x.list_category_labels()).is_some_and(|order| order.is_temporal);
    let has_several_series = color.is_some() || measures.len() > 2;
    let is_long = x.count_categories() > MAX_UNSORTED_BARS;
    if hints.style.is_none() && is_temporal && x.count_categories() > 4 && (has_several_series || is_long) {
        draft.style = Style::Line;
    }
    let is_bar = matches!(draft.style, Style::Bar | Style::Histogram);
    let groups = x.get_groups();
    let is_unique = color.map_or(groups.is_unique(), |color| groups.is_unique_with(color.get_groups()));
    let draws_each_row = draft.style == Style::Point && !measures.is_empty();
    draft.is_aggregated |= !is_unique && !draws_each_row;

    let max_rows = capacity.get_max_horizontal_bars();
    let fits_vertically = |labels: &[String]| labels.len() <= MAX_VERTICAL_BARS && capacity.fits_bottom_labels(labels);
    // An ordered axis may skip labels, and a line through "Other" would mean nothing.
    let fits = |labels: &[String]| is_ordered || !is_bar || labels.len() <= max_rows || fits_vertically(labels);
    let mut labels = build_labels(context, &mut draft, x, MAX_RANKED_BARS, fits);
    draft.is_horizontal =
        context.is_transposed || is_bar && !fits_vertically(&labels.labels) && labels.labels.len() <= max_rows;
    if let Some(color) = color {
        scatter::add_series_color(context, &mut draft, color);
    }
    let bars_per_label =
        if draft.is_horizontal { max_rows * 2 } else { capacity.get_max_points() / 12 } / labels.labels.len();
    let has_named_measures = hints.y.len() > 1;
    let constraints = Constraints {
        max_shared: match draft.style {
            _ if color.is_some() || labels.has_other && !has_named_measures => 1,
            Style::Bar => bars_per_label.clamp(if has_named_measures { 2 } else { 1 }, MAX_GROUPED_BARS + 2),
            _ => MAX_SERIES,
        },
        allows_panels: has_named_measures || !draft.is_horizontal && !labels.has_other,
        starts_at_zero: is_bar,
        is_aggregated: draft.is_aggregated,
    };
    draft.set_measures(arrange_measures(context, &measures, constraints));
    draft.is_horizontal &= !draft.use_panels;
    draft.stacks_colors = color.is_some_and(|color| {
        !color.is_variable() && (!is_bar || color.count_categories() > MAX_GROUPED_BARS.min(bars_per_label))
    });

    let channel = &mut labels.dimension.channel;
    if labels.is_ordered {
        channel.kind = Some(FieldType::Ordinal);
    } else if !labels.has_other && (x.is_text() || is_long && is_bar) {
        let keeps_file_order = !is_bar || is_unique && !is_long && !measures.is_empty() || draft.use_panels;
        let by_value = if draft.is_horizontal { Order::MinusX } else { Order::MinusY };
        channel.sort = Some((!keeps_file_order).then_some(Sort::Order(by_value)));
    }
    // The title names the category, and its labels explain themselves unless they are numbers.
    if x.is_text() && !labels.is_ordered || is_temporal || capacity.is_compact {
        channel.title = Some(None);
    }
    draft.x = labels.dimension;
    draft
}

/// A second category, if nearly every combination with `x` has rows.
fn choose_color<'p>(context: &Context<'p>, x: &Profile, measures: &[&Profile]) -> Option<&'p Profile<'p>> {
    let groups = x.get_groups();
    if groups.is_unique() {
        return None;
    }
    let is_pair_of_times = |profile: &&Profile| {
        matches!(profile.role, Role::Time(_)) && profile.summary.level_count == Some(2) && !ptr::eq(*profile, x)
    };
    let mut categories = context.list_categories(&[x]);
    let is_line = matches!(context.hints.style, Some(Style::Line | Style::Area));
    let is_named = context.given_x.is_some() && !context.hints.y.is_empty();
    if !is_line && (is_named || groups.count() < 3 || context.capacity.is_compact) {
        return None;
    }
    categories.splice(..0, context.iter_unassigned().filter(is_pair_of_times));
    let max_count = if context.is_additive() || is_line || is_ordered(x) { MAX_SERIES } else { MAX_GROUPED_BARS };
    let is_crossed = |category: &&Profile| {
        let count = category.count_categories();
        let fits = groups.count() * count <= 100 && count <= max_count && category.source.nulls().is_none();
        fits && groups.intersect(category.get_groups()).count() * 10 >= groups.count() * count * 9
    };
    let crossed: Vec<_> = categories.into_iter().filter(is_crossed).collect();
    let key = crossed
        .iter()
        .copied()
        .find(|category| is_pair_of_times(category) || groups.is_unique_with(category.get_groups()));
    let explanatory = || {
        Context::find_most_explanatory(&crossed, measures.first()?)
            .filter(|(_, share)| *share >= MIN_EXPLAINED_VARIANCE)
    };
    key.filter(|_| !measures.is_empty()).or_else(|| Some(explanatory().filter(|_| !context.is_additive())?.0))
}

fn build_pie<'p>(context: &Context<'p>, mut draft: Draft<'p>, x: &Profile) -> Draft<'p> {
    let max_slices = context.capacity.get_max_slices().min(MAX_SERIES);
    draft.is_aggregated |= !x.get_groups().is_unique();
    let mut labels = build_labels(context, &mut draft, x, MAX_SERIES - 1, |labels| labels.len() <= max_slices);
    if labels.has_other {
        labels.dimension.channel.scale = Some(build_color_range(context, labels.labels.len()));
    } else {
        labels.dimension.channel.sort = Some(Some(Sort::Order(Order::MinusTheta)));
    }
    draft.x = labels.dimension;
    draft.set_measures(Arrangement { measures: Vec::from_iter(draft.ranking_measure), use_panels: false });
    draft
}

/// A bar for each measure, for a table that has nothing else.
pub fn build_from_columns<'p>(context: &Context<'p>) -> Draft<'p> {
    let mut draft = Draft::new(context, context.hints.style.unwrap_or(Style::Bar), context.measures.first().copied());
    draft.is_aggregated |= context.row_count() > 1;
    let mut columns = context.measures.clone();
    columns.truncate(context.capacity.get_max_horizontal_bars());
    columns.sort_by_key(|measure| context.get_index(measure));
    let labels: Vec<_> = columns.iter().map(|measure| measure.column_name().to_owned()).collect();
    draft.is_horizontal = draft.style == Style::Bar && !context.capacity.fits_bottom_labels(&labels);
    draft.set_columns_as_x(columns, "column");
    draft
}
