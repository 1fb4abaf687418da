//! Charts over a continuous x: a time, a year or an axis.

use std::ptr;

use lazulite_dataset::Column;

use super::context::{Context, MAX_SERIES};
use super::density::{Period, Positions, Series};
use super::draft::{Dimension, Draft, build_calculate};
use super::name::capitalize;
use super::profile::{Additivity, Profile, Role};
use super::time::{TimeFormat, join_date_parts};
use super::{Hints, Style, keywords, scatter, series};
use crate::columns::Groups;
use crate::expression::Expression;
use crate::scale::calendar;
use crate::spec::{Aggregate, Axis, AxisFormat, Bin, Channel, FieldType, Shorthand};

/// Up to this many evenly spaced years each get a label.
const MAX_LABELLED_YEARS: usize = 24;
/// Totals are drawn as bars when fewer periods than this have a row, since a line would bridge the zeros.
const MIN_LINE_COVERAGE: f64 = 0.65;
/// A line of up to this many uneven points marks them, to show where it is only interpolated.
const MAX_MARKED_POINTS: usize = 30;

/// The rows of a chart, by their x.
struct Trend<'p> {
    x: &'p Profile<'p>,
    measures: Vec<&'p Profile<'p>>,
    /// The x of each row.
    numbers: Vec<f64>,
    positions: Positions,
    categories: Vec<&'p Profile<'p>>,
    /// The category that must split the rows, or that tells apart those at each x.
    key: Option<&'p Profile<'p>>,
    series: Series,
    /// Whether the first measure is a few large amounts among zeros, such as the costs of incidents.
    is_rare: bool,
    /// Whether the user chose a mark that can show each row.
    draws_each_row: bool,
}

pub fn build<'p>(context: &Context<'p>, x: &'p Profile<'p>) -> Draft<'p> {
    let measures = list_measures(context, x);
    let mut draft = Draft::new(context, context.hints.style.unwrap_or(Style::Line), measures.first().copied());
    let trend = Trend::new(context, &mut draft, x, measures);
    let period = trend.group_positions(context, &mut draft);
    let color = trend.choose_color(context, &draft, period);
    let drops_key = color.map(ptr::from_ref) != trend.key.map(ptr::from_ref);
    draft.is_aggregated |= drops_key && !trend.draws_each_row;
    let shows_first_only = trend.is_rare && draft.is_grouped() && context.hints.y.is_empty();
    series::set_series(
        context,
        &mut draft,
        if shows_first_only { &trend.measures[..1] } else { &trend.measures },
        color,
    );
    if trend.draws_each_row && draft.style == Style::Point {
        draft.is_aggregated = false;
    }
    trend.finish_marks(context, &mut draft, color, period);
    draft
}

fn list_measures<'p>(context: &Context<'p>, x: &Profile) -> Vec<&'p Profile<'p>> {
    let measures: Vec<_> = context.measures.iter().copied().filter(|measure| !ptr::eq(*measure, x)).collect();
    // A log of events that has only, say, each person's age is about how many events there were.
    let is_event_log = measures.iter().all(|measure| measure.name.is_only(keywords::AUXILIARY))
        && *context.hints == Hints::default()
        && context.profiles.len() > 3
        && !x.get_groups().is_unique();
    if is_event_log { Vec::new() } else { measures }
}

impl<'p> Trend<'p> {
    fn new(context: &Context<'p>, draft: &mut Draft, x: &'p Profile<'p>, measures: Vec<&'p Profile<'p>>) -> Self {
        let (numbers, mut used) = set_x(context, draft, x);
        used.push(x);
        let null_count = numbers.iter().filter(|number| number.is_nan()).count();
        if null_count > 0 {
            let (name, row_count) = (x.column_name(), numbers.len());
            draft
                .notes
                .push(format!("column {name:?} has no value in {null_count} of {row_count} rows; they are left out"));
        }
        let positions = Positions::new(&numbers);
        let categories = series::list_candidates(context, &used);
        let required_key = context.given_color.or_else(|| context.find_variable(&used));
        let key = required_key.or_else(|| series::find_series_key(draft, &positions.groups, &categories));

        let width = context.capacity.get_max_points();
        let is_noisy = |measure: &&Profile| positions.is_noisy(&measure.read_numbers(), width);
        let is_flow = measures.first().is_none_or(|measure| measure.additivity == Additivity::Flow);
        let summary = measures.first().map_or_default(|measure| measure.summary);
        let is_rare = is_flow && summary.zero_count * 5 > summary.count * 4;
        let series = Series {
            row_count: if is_rare { summary.count - summary.zero_count } else { numbers.len() },
            is_unique: key
                .map_or(positions.groups.is_unique(), |key| positions.groups.is_unique_with(key.get_groups())),
            is_flow,
            is_count: measures.is_empty(),
            is_noisy: positions.count() <= 2 * width && measures.iter().take(3).any(is_noisy),
            series_count: key.map_or(1, |key| key.count_categories().min(MAX_SERIES)),
        };
        let has_given_mark = context.hints.style.is_some() && context.hints.aggregate.is_none() && !series.is_count;
        let draws_each_row = has_given_mark && (series.is_unique || draft.style == Style::Point);
        Self { x, measures, numbers, positions, categories, key, series, is_rare, draws_each_row }
    }

    /// Gives x a time unit or bins if it needs them, and returns the period of the time unit.
    fn group_positions(&self, context: &Context, draft: &mut Draft) -> Option<Period> {
        if self.draws_each_row {
            return None;
        }
        let has_stock = self.measures.iter().any(|measure| measure.additivity == Additivity::Stock);
        // The sum of several stocks at one time is right, and their sum over a period is not.
        let sums_stocks =
            has_stock && !self.series.is_unique && self.positions.is_regular && context.hints.aggregate.is_none();
        let mut period = None;
        if draft.x.channel.kind != Some(FieldType::Temporal) {
            set_bins(context, draft, self.x, &self.positions, self.series);
        } else if !sums_stocks {
            period = self.positions.choose_period(self.series, context.capacity.get_max_points());
        }
        if let Some(period) = period {
            set_period(draft, self.x, period);
        }
        draft.averages_stocks = draft.is_grouped();
        draft.is_aggregated |= draft.is_grouped() || !self.series.is_unique;
        period
    }

    fn choose_color(&self, context: &Context, draft: &Draft, period: Option<Period>) -> Option<&'p Profile<'p>> {
        let may_split =
            draft.is_aggregated && !self.is_rare && !self.categories.is_empty() && draft.x.channel.bin.is_none();
        match self.key {
            Some(key) if context.given_color.is_none() && !key.is_variable() && key.count_categories() > MAX_SERIES => {
                series::choose_summary_color(draft, key, &self.categories)
            }
            None if may_split => {
                let group_times = |period: Period| {
                    let starts =
                        self.numbers.iter().map(|&time| if time.is_nan() { time } else { period.unit.apply(time) });
                    Groups::from_numbers(&Vec::from_iter(starts))
                };
                let periods = period.map(group_times);
                series::choose_color(
                    context,
                    draft,
                    periods.as_ref().unwrap_or(&self.positions.groups),
                    &self.categories,
                )
            }
            key => key,
        }
    }

    /// Replaces a line where it would show values that the data lacks.
    fn finish_marks(&self, context: &Context, draft: &mut Draft, color: Option<&Profile>, period: Option<Period>) {
        let Self { x, positions, series, .. } = self;
        let is_grouped = draft.is_grouped();
        let is_total = draft.is_aggregated
            && draft.measures.iter().all(|measure| draft.get_aggregate(context, measure) == Aggregate::Sum);
        if is_total {
            draft.subtitles.extend(period.and_then(|period| positions.describe_partial_periods(period)));
        }
        let has_holes = |color: &Profile| !color.is_variable() && positions.has_holes(color.get_groups());
        let has_sparse_series = series.is_flow && !is_grouped && color.is_some_and(has_holes);
        let has_empty_periods =
            is_total && (self.is_rare && is_grouped || positions.compute_coverage(period) < MIN_LINE_COVERAGE);
        let is_short_count =
            series.is_count && color.is_none() && positions.count() <= context.capacity.get_max_points() / 9;
        let has_one_measure_per_axis = draft.measures.len() <= 1 || draft.use_panels;
        let needs_bars = has_one_measure_per_axis && (has_sparse_series || has_empty_periods || is_short_count);
        if context.hints.style.is_none() {
            if needs_bars || positions.count() == 1 {
                draft.style = Style::Bar;
            } else if !is_grouped && positions.is_clustered() {
                draft.style = Style::Point;
            }
        }
        draft.marks_points = !is_grouped && positions.count() <= MAX_MARKED_POINTS && !positions.is_evenly_spaced();

        let is_year = x.role == Role::Time(TimeFormat::Year) && draft.x.channel.kind == Some(FieldType::Quantitative);
        let has_plain_labels = !x.is_text() && x.summary.is_whole && x.summary.count == self.numbers.len();
        let is_short_run = !is_grouped && positions.count() <= MAX_LABELLED_YEARS && positions.is_evenly_spaced();
        if is_year && has_plain_labels && is_short_run {
            let channel = std::mem::take(&mut draft.x.channel);
            draft.x.channel = Channel { kind: Some(FieldType::Ordinal), scale: None, axis: None, ..channel };
        }
    }
}

/// Sets the x channel, and returns its values, with the other columns that they are made from.
fn set_x<'p>(context: &Context<'p>, draft: &mut Draft, x: &'p Profile<'p>) -> (Vec<f64>, Vec<&'p Profile<'p>>) {
    let mut name = x.column_name().to_owned();
    let mut phrase = x.name.phrase.clone();
    let mut parts = Vec::new();
    let expression = match x.role {
        Role::Time(TimeFormat::Year) if context.given_x.is_none() && x.summary.is_whole => {
            join_date_parts(x, &Vec::from_iter(context.iter_unassigned())).map(|(expression, profiles)| {
                name = context.create_field_name("date");
                phrase = profiles[profiles.len() - 1].name.phrase.clone();
                parts = profiles;
                expression
            })
        }
        Role::Time(format) => format.format_expression(&name),
        _ => None,
    };
    let sources: Vec<&Column> = parts.iter().chain([&x]).map(|profile| &*profile.source).collect();
    let evaluate =
        |source: &String| Expression::parse(source).and_then(|parsed| parsed.evaluate(&sources, "")).ok()?.to_f64();
    let times = expression.as_ref().and_then(evaluate);
    if times.is_none() && x.role != Role::Time(TimeFormat::Native) {
        draft.x = build_number_dimension(x);
        return (x.read_numbers(), Vec::new());
    }
    draft.transforms.extend(expression.map(|expression| build_calculate(expression, &name)));
    let times = times.unwrap_or_else(|| x.read_numbers());
    if let Role::Time(format) = x.role
        && let Some(description) = format.describe()
        && let Some([first, _]) = crate::data::extent(times.iter().copied())
    {
        let (number, time) = (x.summary.min, calendar::label(first));
        draft
            .notes
            .push(format!("warning: the numbers in column {name:?} were read as {description}, so {number} is {time}"));
    }
    let field = Some(crate::spec::escape_field(&name));
    let channel = Channel { field, kind: Some(FieldType::Temporal), title: Some(None), ..Channel::default() };
    draft.x = Dimension { channel, phrase };
    (times, parts)
}

fn build_number_dimension(x: &Profile) -> Dimension {
    let mut dimension = scatter::build_axis(x);
    if x.role == Role::Time(TimeFormat::Year) {
        dimension.channel.axis = x.summary.is_whole.then_some(Axis { format: AxisFormat::Integer });
        dimension.channel.title = Some((!x.name.is_only(keywords::YEAR)).then(|| capitalize(&x.name.phrase)));
    }
    dimension
}

fn set_period(draft: &mut Draft, x: &Profile, period: Period) {
    draft.x.channel.time_unit = Some(period.unit);
    let is_generic = [keywords::DATE, keywords::INSTANT, keywords::YEAR].iter().any(|list| x.name.is_only(list));
    draft.x.phrase = if is_generic { period.name.to_owned() } else { format!("{} of {}", period.name, draft.x.phrase) };
}

fn set_bins(context: &Context, draft: &mut Draft, x: &Profile, positions: &Positions, series: Series) {
    let width = context.capacity.get_max_points();
    let count = positions.count();
    let is_scattered = !positions.is_regular && (series.is_noisy || !series.is_unique || series.is_count);
    let max_bins = match draft.style {
        _ if is_scattered && count > 60 && x.role != Role::Time(TimeFormat::Year) => 40,
        Style::Bar | Style::Histogram if count > width / 4 => width / 8,
        _ if count > 2 * width || count > width / 3 && series.is_noisy => width / 4,
        _ => return,
    };
    draft.x.channel.bin = Some(Shorthand::Full(Bin { maxbins: Some(max_bins as u32), ..Bin::default() }));
    draft.x.channel.scale = None;
    draft.bin_step = crate::scale::round_step(positions.span() / max_bins as f64);
}
