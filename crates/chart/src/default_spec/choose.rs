//! Chooses the x column, and with it the kind of chart.

use super::classify::{describe_unreadable, find_unreadable_quantity};
use super::context::{Context, MAX_SERIES, MIN_EXPLAINED_VARIANCE};
use super::draft::Draft;
use super::measures::{Priority, get_priority};
use super::profile::{Profile, Role};
use super::time::{TimeFormat, join_date_parts};
use super::{Style, category, keywords, period_columns, scatter, trend};
use crate::Result;
use crate::error::refuse;
use crate::spec::Aggregate;

/// Fewer rows than this show no relation as points, and no distribution as a histogram.
const MIN_DISTRIBUTION_ROWS: usize = 20;

pub fn choose_chart<'p>(context: &Context<'p>) -> Result<Draft<'p>> {
    if context.hints.style == Some(Style::Histogram) {
        let candidates = context.given_x.into_iter().chain(context.measures.iter().copied());
        if let Some(x) =
            candidates.take(1).find(|profile| profile.is_numeric() && !matches!(profile.role, Role::Time(_)))
        {
            return Ok(scatter::build_histogram(context, x));
        }
    }
    let is_counting = context.measures.is_empty() && context.hints.aggregate != Some(Aggregate::Count);
    let has_measure_on_x = context.given_x.is_some_and(|x| x.role == Role::Measure);
    if is_counting && !has_measure_on_x && context.hints.style != Some(Style::Histogram) {
        reject_unreadable_measure(context)?;
    }
    match context.given_x {
        Some(x) => build_for_x(context, x),
        None => choose_x(context),
    }
}

/// Counting rows would hide that the column which the table is about could not be read.
fn reject_unreadable_measure(context: &Context) -> Result<()> {
    let remedy = context.format_remedy("--aggregate count");
    let first = &context.profiles[0];
    let has_label = first.role == Role::Category && first.get_groups().is_unique();
    for profile in context.iter_unassigned() {
        let name = profile.column_name();
        let is_amount = [keywords::HEADLINE, keywords::TOTAL, "value"].iter().any(|list| profile.name.has_word(list));
        match &profile.role {
            Role::Unreadable(cause) => refuse!(Data, "{cause}. To count the rows instead, use {remedy}"),
            Role::Empty if is_amount || context.profiles.len() <= 2 => {
                refuse!(Data, "nothing to draw: column {name:?} has no values. To count the rows instead, use {remedy}")
            }
            _ if context.get_index(profile) > 0
                && let Some(example) = find_unreadable_quantity(profile, has_label) =>
            {
                refuse!(Data, "{}. To count the rows instead, use {remedy}", describe_unreadable(name, &example))
            }
            _ => {}
        }
    }
    Ok(())
}

fn build_for_x<'p>(context: &Context<'p>, x: &'p Profile<'p>) -> Result<Draft<'p>> {
    let style = context.hints.style;
    let is_free = context.hints.aggregate.is_none();
    let has_few_values = x.summary.has_levels(12, 3);
    let is_sequence = style.map_or(x.summary.is_increasing && context.row_count() > 12, |style| style != Style::Bar);
    Ok(match &x.role {
        Role::Empty => {
            refuse!(Data, "nothing to draw: column {:?} has no values; name another with --x", x.column_name())
        }
        _ if style == Some(Style::Pie) => category::build(context, x),
        Role::Time(_) | Role::Axis => trend::build(context, x),
        Role::Identifier if x.is_numeric() && is_sequence => trend::build(context, x),
        Role::Measure | Role::Coordinate => match (style, context.measures.is_empty()) {
            (None, true) if !has_few_values => scatter::build_histogram(context, x),
            (None | Some(Style::Bar), _) if has_few_values => category::build(context, x),
            (None, false) if is_free && !x.summary.is_increasing => {
                scatter::build_points(context, x, &context.measures)
            }
            (Some(Style::Point), false) if is_free => scatter::build_points(context, x, &context.measures),
            _ => trend::build(context, x),
        },
        Role::Category | Role::Identifier | Role::Unreadable(_) => category::build(context, x),
    })
}

fn choose_x<'p>(context: &Context<'p>) -> Result<Draft<'p>> {
    let style = context.hints.style;
    let categories = context.list_categories(&[]);
    let category = choose_category(context, &categories);
    if matches!(style, Some(Style::Bar | Style::Pie))
        && let Some(category) = category.filter(|category| !category.is_numeric())
    {
        return Ok(category::build(context, category));
    }
    if let Some(x) = choose_sequence(context, &categories) {
        return build_for_x(context, x);
    }
    if let Some(draft) = period_columns::build(context) {
        return Ok(draft);
    }
    if let Some(draft) = choose_scatter(context, category) {
        return Ok(draft);
    }
    let measure = context.measures.first().copied();
    let explains_measure = |category: &'p Profile<'p>| {
        let is_explanatory = |measure| {
            Context::find_most_explanatory(&[category], measure)
                .is_some_and(|(_, share)| share >= MIN_EXPLAINED_VARIANCE)
        };
        let is_legible = category.count_categories() <= context.capacity.get_max_horizontal_bars();
        is_legible || context.is_additive() || category.get_groups().is_unique() || measure.is_some_and(is_explanatory)
    };
    if let Some(category) = category.filter(|category| explains_measure(category)) {
        return Ok(category::build(context, category));
    }
    // What is left has no order and no category: single rows, identifiers or bare numbers.
    let has_many_rows = context.row_count() >= MIN_DISTRIBUTION_ROWS;
    let is_label = |profile: &&Profile| !matches!(profile.role, Role::Measure | Role::Coordinate | Role::Empty);
    let label = context.iter_unassigned().filter(is_label).min_by_key(|profile| profile.is_numeric());
    match (measure, label) {
        (Some(measure), _) if style.is_none() && has_many_rows && context.hints.aggregate.is_none() => {
            Ok(scatter::build_histogram(context, measure))
        }
        (_, Some(label)) => build_for_x(context, label),
        (Some(_), None) if context.measures.len() > 1 => Ok(category::build_from_columns(context)),
        (Some(measure), None) => Ok(scatter::build_histogram(context, measure)),
        (None, None) => match context.profiles.iter().find(|profile| profile.role != Role::Empty) {
            Some(profile) => build_for_x(context, profile),
            None => refuse!(Data, "nothing to draw: no column has a value"),
        },
    }
}

/// The time or axis that the rows are a series over, if they are one.
fn choose_sequence<'p>(context: &Context<'p>, categories: &[&'p Profile<'p>]) -> Option<&'p Profile<'p>> {
    let others = Vec::from_iter(context.iter_unassigned());
    let has_date_parts = |profile: &Profile| {
        profile.role == Role::Time(TimeFormat::Year)
            && join_date_parts(profile, &others)
                .is_some_and(|(_, parts)| parts.iter().any(|part| part.count_categories() > 1))
    };
    let varies = |profile: &&Profile| profile.summary.min < profile.summary.max || has_date_parts(profile);
    let get_rank = |profile: &Profile| {
        let is_secondary = profile.name.has_word(keywords::SECONDARY_TIME);
        let is_sparse = profile.summary.count * 2 < context.row_count();
        match profile.role {
            Role::Time(_) if is_sparse => Some(5),
            Role::Time(TimeFormat::Year) if is_secondary => Some(3),
            Role::Time(TimeFormat::Year) => Some(2),
            Role::Time(_) => Some(u8::from(is_secondary)),
            Role::Axis => Some(4),
            _ => None,
        }
    };
    let ranked = context.iter_unassigned().filter(varies).filter_map(|profile| Some((get_rank(profile)?, profile)));
    let (_, x) = ranked.min_by_key(|(rank, _)| *rank)?;
    if context.hints.style.is_some_and(|style| style != Style::Bar) || context.measures.is_empty() {
        return Some(x);
    }
    // One row for each named thing, such as a company with its founding year, is no series.
    let is_subject = |label: &&&Profile| {
        let is_first = context.get_index(label) < context.get_index(x);
        let is_counter = x.role == Role::Axis && !x.name.ends_with(keywords::AXIS);
        let is_small = context.row_count() <= context.capacity.get_max_horizontal_bars().max(30);
        let is_incidental = x.name.has_word(keywords::SECONDARY_TIME) || is_small && !x.summary.is_evenly_spaced;
        label.is_text()
            && label.get_groups().is_unique()
            && (is_counter || is_first && is_incidental && context.row_count() > 2)
    };
    // Two times are a comparison, which grouped bars show better, unless each category is a line from one to the other.
    let is_comparison = x.summary.level_count == Some(2)
        && !has_date_parts(x)
        && categories.iter().any(|category| category.count_categories() > 3)
        && !categories.iter().any(|category| {
            category.count_categories() <= MAX_SERIES && x.get_groups().is_unique_with(category.get_groups())
        });
    (!is_comparison && !categories.iter().any(|label| is_subject(&label))).then_some(x)
}

/// The category for the x of bars.
fn choose_category<'p>(context: &Context<'p>, categories: &[&'p Profile<'p>]) -> Option<&'p Profile<'p>> {
    // The same at every size, so that a small picture shows the largest of the same categories.
    const MAX_BARS: usize = 30;
    let is_mostly_filled = |category: &&Profile| {
        category.source.nulls().is_none_or(|nulls| nulls.iter().filter(|&&is_null| is_null).count() * 2 < nulls.len())
    };
    let is_subject = |category: &&Profile| !category.is_variable() || categories.len() == 1;
    let categories: Vec<_> = categories.iter().copied().filter(is_mostly_filled).filter(is_subject).collect();
    let (labels, repeated): (Vec<&Profile>, Vec<&Profile>) =
        categories.iter().partition(|category| category.get_groups().is_unique());
    let label = labels.first().copied().filter(|_| !context.measures.is_empty());
    if context.row_count() <= MAX_BARS && label.is_some() {
        return label;
    }
    let mut legible: Vec<_> =
        repeated.iter().copied().filter(|category| category.count_categories() <= MAX_BARS).collect();
    if let (false, Some(measure)) = (context.is_additive(), context.measures.first()) {
        let best = Context::find_most_explanatory(if legible.is_empty() { &repeated } else { &legible }, measure);
        return best
            .filter(|(_, share)| label.is_none() || *share >= MIN_EXPLAINED_VARIANCE)
            .map(|(category, _)| category)
            .or(label);
    }
    legible.sort_by_key(|category| !category.is_text());
    let has_several_bars =
        |category: &&Profile| category.count_categories() > 2 && category.is_text() && context.row_count() > MAX_BARS;
    let first = legible.iter().copied().find(has_several_bars).or(legible.first().copied());
    let smallest = repeated.iter().copied().min_by_key(|category| category.count_categories());
    first.or(label).or(smallest).or(labels.first().copied())
}

/// Points, for a map or for pairs of measures that bars would not summarise.
fn choose_scatter<'p>(context: &Context<'p>, category: Option<&'p Profile<'p>>) -> Option<Draft<'p>> {
    let Context { hints, measures, .. } = context;
    if hints.aggregate.is_some() || hints.style.is_some_and(|style| style == Style::Pie) {
        return None;
    }
    let find_coordinate = |words| {
        context.iter_unassigned().find(|profile| profile.role == Role::Coordinate && profile.name.has_word(words))
    };
    let has_many_rows = context.row_count() >= MIN_DISTRIBUTION_ROWS;
    let is_headline = measures.first().is_some_and(|measure| get_priority(measure) == Priority::Headline);
    let prefers_bars = category.is_some_and(|category| {
        let is_unique = category.get_groups().is_unique();
        let is_legible = category.count_categories() <= context.capacity.get_max_horizontal_bars().max(26);
        is_headline
            || !has_many_rows
            || is_unique && is_legible
            || !is_unique && !measures.is_empty() && context.is_additive()
    });
    let is_forced = hints.style == Some(Style::Point);
    if let (Some(x), Some(y)) = (find_coordinate(keywords::LONGITUDE), find_coordinate(keywords::LATITUDE))
        && hints.y.is_empty()
        && (is_forced || hints.style.is_none() && !prefers_bars)
    {
        return Some(scatter::build_map(context, x, y));
    }
    if !is_forced && (prefers_bars || category.is_some() && (!hints.y.is_empty() || hints.style.is_some())) {
        return None;
    }
    let (x, ys) = if hints.y.is_empty() {
        let is_minor = |measure: &Profile| get_priority(measure) == Priority::Low && !measure.name.has_word("age");
        // Points of a few distinct values pile up in stripes.
        let is_discrete = |measure: &Profile| measure.summary.has_levels(20, 3);
        let mut measures = measures.clone();
        measures.sort_by_key(|measure| is_minor(measure) || is_discrete(measure));
        let [x, y, ..] = measures[..] else { return None };
        if get_priority(y) == Priority::Low && category.is_some() && !is_forced {
            return None;
        }
        if y.summary.has_levels(12, 3) && hints.style.is_none() {
            return category.is_none().then(|| category::build(context, y));
        }
        let is_outcome = |measure: &Profile| measure.name.has_word(keywords::OUTCOME) || measure.name.is_only("y");
        let outcome =
            measures[1..].iter().copied().find(|measure| is_outcome(measure) && get_priority(measure) != Priority::Low);
        let mut pair = [x, outcome.unwrap_or(y)];
        pair.sort_by_key(|measure| (is_outcome(measure), context.get_index(measure)));
        (pair[0], vec![pair[1]])
    } else {
        let others = context.iter_unassigned().filter(|profile| profile.role == Role::Measure);
        (others.min_by_key(|measure| get_priority(measure))?, measures.clone())
    };
    match hints.style {
        None | Some(Style::Point) if context.row_count() > 1 || is_forced => {
            Some(scatter::build_points(context, x, &ys))
        }
        Some(Style::Line | Style::Area | Style::Bar) => Some(trend::build(context, x)),
        _ => None,
    }
}
