//! Which category, if any, splits a chart over a continuous x into series.

use super::context::{Context, MAX_SERIES, MIN_EXPLAINED_VARIANCE};
use super::draft::Draft;
use super::measures::{Constraints, arrange_measures};
use super::order::find_natural_order;
use super::profile::{Additivity, Profile};
use super::{Style, keywords, scatter};
use crate::columns::Groups;

/// The categories that may name series. Times of day beside a date are a part of x instead.
pub fn list_candidates<'p>(context: &Context<'p>, used: &[&Profile]) -> Vec<&'p Profile<'p>> {
    let is_time_of_day = |category: &Profile| {
        let labels = [category.get_category_label(0)];
        labels[0].contains(':') && find_natural_order(&labels).is_some_and(|order| order.is_temporal)
    };
    context.list_categories(used).into_iter().filter(|category| !is_time_of_day(category)).collect()
}

/// The category that tells apart the rows at each x, as `city` does in `date,city,temperature`.
pub fn find_series_key<'p>(
    draft: &Draft,
    positions: &Groups,
    categories: &[&'p Profile<'p>],
) -> Option<&'p Profile<'p>> {
    let row_count = positions.codes.len();
    if positions.is_unique() {
        // Sensors that report in turn share no time, yet one line through them would zigzag.
        let alternates = |category: &&Profile| {
            let change_count = category.get_groups().codes.windows(2).filter(|pair| pair[0] != pair[1]).count();
            let is_sorted_by_key = change_count < category.count_categories();
            category.count_categories() <= MAX_SERIES.min(row_count / 3)
                && (change_count * 3 > row_count || is_sorted_by_key && category.is_text())
        };
        let alternating: Vec<_> = categories.iter().copied().filter(alternates).collect();
        let (category, share) = Context::find_most_explanatory(&alternating, draft.ranking_measure?)?;
        return (share > 0.7).then_some(category);
    }
    let is_key = |category: &&Profile| {
        let count = category.count_categories();
        let has_series =
            count * 3 <= row_count * 2 && (count <= MAX_SERIES || positions.count() * count <= row_count * 4);
        has_series && positions.is_unique_with(category.get_groups())
    };
    draft.ranking_measure.and(categories.iter().copied().filter(is_key).min_by_key(|category| !category.is_text()))
}

/// For a key of too many series: a coarser category, or else the key itself, whose largest series are drawn.
pub fn choose_summary_color<'p>(
    draft: &Draft,
    key: &'p Profile<'p>,
    categories: &[&'p Profile<'p>],
) -> Option<&'p Profile<'p>> {
    const MAX_RANKED_SERIES: usize = 20;
    let is_named = key.is_text() && !key.name.ends_with(keywords::IDENTIFIER);
    let is_coarser = |category: &&Profile| {
        category.count_categories() <= MAX_SERIES
            && (category.is_text() || !is_named)
            && key.get_groups().intersect(category.get_groups()).count() == key.count_categories()
    };
    let coarser =
        categories.iter().copied().find(is_coarser).filter(|_| !is_named || key.count_categories() > MAX_RANKED_SERIES);
    let is_additive = draft.ranking_measure.is_some_and(|measure| measure.additivity != Additivity::None);
    coarser.or((is_named || is_additive).then_some(key))
}

/// For rows that are aggregated anyway: a small category that has rows at nearly every position.
pub fn choose_color<'p>(
    context: &Context,
    draft: &Draft,
    positions: &Groups,
    categories: &[&'p Profile<'p>],
) -> Option<&'p Profile<'p>> {
    const MAX_UNASKED_SERIES: usize = 6;
    let is_filled = |category: &&Profile| {
        let count = category.count_categories();
        let has_blanks = category.source.nulls().is_some();
        count <= MAX_UNASKED_SERIES
            && !has_blanks
            && positions.intersect(category.get_groups()).count() * 10 >= positions.count() * count * 9
    };
    // A user who named x and y asked for that one series.
    if context.given_x.is_some() && !context.hints.y.is_empty() {
        return None;
    }
    let filled: Vec<_> = categories.iter().copied().filter(is_filled).collect();
    match draft.ranking_measure.filter(|_| !context.is_additive()) {
        None => filled.into_iter().min_by_key(|category| !category.is_text()),
        Some(measure) => Context::find_most_explanatory(&filled, measure)
            .filter(|(_, share)| *share >= MIN_EXPLAINED_VARIANCE)
            .map(|(category, _)| category),
    }
}

/// Sets the colour, and then the measures that it leaves room for.
pub fn set_series<'p>(
    context: &Context<'p>,
    draft: &mut Draft<'p>,
    measures: &[&'p Profile<'p>],
    color: Option<&'p Profile<'p>>,
) {
    let needs_colors = context.given_color.is_none() && context.hints.y.len() > context.capacity.get_max_panel_count();
    draft.is_aggregated |= needs_colors && color.is_some();
    let color = color.filter(|_| !needs_colors);
    let has_other = color.is_some_and(|color| scatter::add_series_color(context, draft, color));
    let constraints = Constraints {
        max_shared: if color.is_some() { 1 } else { MAX_SERIES },
        allows_panels: !has_other || !context.hints.y.is_empty(),
        starts_at_zero: matches!(draft.style, Style::Bar | Style::Area),
        is_aggregated: draft.is_aggregated,
    };
    draft.set_measures(arrange_measures(context, measures, constraints));
    // The rows of `date,variable,value` are in different units.
    draft.has_color_panels = color.is_some_and(|color| {
        let fits = color.count_categories() <= context.capacity.get_max_panel_count();
        color.is_variable() && fits && !has_other && !draft.use_panels
    });
}
