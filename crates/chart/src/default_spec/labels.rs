//! Turns a category into a channel: in order, with one spelling for each label, and the smallest joined as "Other".

use super::context::{Context, MAX_SERIES};
use super::draft::{Dimension, Draft, build_calculate};
use super::name::capitalize;
use super::order::find_natural_order;
use super::profile::{Profile, Role};
use crate::expression::{format_field, format_lookup};
use crate::spec::{Aggregate, FieldType, Literal, Scale, Sort, escape_field};

const OTHER: &str = "Other";
/// Beside "Other", more lines than this are hard to follow.
const MAX_SERIES_BESIDE_OTHER: usize = 6;

/// The categories of one column, as a chart shows them.
pub struct Labels {
    pub dimension: Dimension,
    /// In the order in which they are drawn, if that is known.
    pub labels: Vec<String>,
    pub has_other: bool,
    pub is_ordered: bool,
}

/// Whether a column's categories have an order that a reader expects to see.
pub fn is_ordered(profile: &Profile) -> bool {
    const MAX_ORDERED_LABELS: usize = 2_000;
    match profile.role {
        _ if !profile.is_text() => !matches!(profile.role, Role::Category | Role::Identifier),
        Role::Category => {
            profile.count_categories() <= MAX_ORDERED_LABELS
                && find_natural_order(&profile.list_category_labels()).is_some()
        }
        _ => false,
    }
}

/// Shows all the categories if `fits` accepts their labels, or else as many of the largest as it does, up to `max_count`.
pub fn build_labels(
    context: &Context,
    draft: &mut Draft,
    profile: &Profile,
    max_count: usize,
    fits: impl Fn(&[String]) -> bool,
) -> Labels {
    const MAX_LISTED_LABELS: usize = 2_000;
    let count = profile.count_categories();
    let mut channel = profile.build_channel(FieldType::Nominal);
    channel.title = Some(Some(capitalize(&profile.format_label())));
    let mut result = Labels {
        dimension: Dimension { channel, phrase: profile.name.phrase.clone() },
        labels: if count <= MAX_LISTED_LABELS { profile.list_category_labels() } else { Vec::new() },
        has_other: false,
        is_ordered: is_ordered(profile),
    };
    let aliases = &profile.get_categories().aliases;
    if let Some((alias, code)) = aliases.first() {
        let (name, label) = (profile.column_name(), profile.get_category_label(*code));
        draft.notes.push(format!(
            "column {name:?} has several spellings of one label, such as {label:?} and {alias:?}; they are drawn as one"
        ));
    }
    let key = profile.format_key_expression();
    if count <= 2 || count <= MAX_LISTED_LABELS && fits(&result.labels) {
        if !aliases.is_empty() {
            let lookup = format_lookup(aliases.iter().map(|(alias, code)| (alias, &*result.labels[*code])), &key);
            let field = format_field(profile.column_name());
            draft.transforms.push(build_calculate(format!("{lookup} || {field}"), profile.column_name()));
        }
        if let Some(order) = find_natural_order(&result.labels).filter(|_| profile.is_text() && result.is_ordered) {
            result.labels = order.indexes.into_iter().map(|index| result.labels[index].clone()).collect();
            result.dimension.channel.sort = build_sort(&result.labels);
        }
        return result;
    }

    let (mut largest, aggregate) = rank_categories(context, draft, profile, max_count.min(count - 2));
    let list_labels = |codes: &[usize]| {
        codes.iter().map(|&code| profile.get_category_label(code)).chain([OTHER.into()]).collect::<Vec<_>>()
    };
    while largest.len() > 1 && !fits(&list_labels(&largest)) {
        largest.pop();
    }
    result.labels = list_labels(&largest);
    let kept_aliases = aliases.iter().filter(|(_, code)| largest.contains(code)).cloned();
    let spellings = largest.iter().map(|&code| (profile.get_category_label(code), code)).chain(kept_aliases);
    let lookup = format_lookup(spellings.map(|(spelling, code)| (spelling, profile.get_category_label(code))), &key);
    // A column that is also drawn as it is must keep its values.
    let name = profile.column_name();
    let is_named = |names: &[String]| names.iter().any(|other| other == name);
    let is_used_twice = is_named(&context.hints.y)
        || is_named(context.hints.x.as_slice()) && is_named(context.hints.color.as_slice())
        || context.profiles.len() == 1;
    let name = if is_used_twice {
        context.create_field_name(&format!("{name} {}", draft.transforms.len() + 1))
    } else {
        name.to_owned()
    };
    draft.transforms.push(build_calculate(format!("{lookup} || {OTHER:?}"), &name));
    result.dimension.channel.field = Some(escape_field(&name));
    draft.is_aggregated = true;
    let rest = count - largest.len();
    draft.subtitles.push(match aggregate {
        Aggregate::Sum | Aggregate::Count => {
            format!("The largest {}; “Other” is the remaining {rest} together", largest.len())
        }
        _ => format!("The highest {}; “Other” combines the remaining {rest}", largest.len()),
    });
    result.dimension.channel.sort = build_sort(&result.labels);
    Labels { has_other: true, is_ordered: false, ..result }
}

fn build_sort(labels: &[String]) -> Option<Option<Sort>> {
    Some(Some(Sort::List(labels.iter().filter(|label| !label.is_empty()).cloned().map(Literal::Text).collect())))
}

/// The `count` categories with the largest totals or means, and the aggregate that combines the rest.
fn rank_categories(context: &Context, draft: &Draft, profile: &Profile, count: usize) -> (Vec<usize>, Aggregate) {
    let measure = draft.ranking_measure;
    let aggregate = measure.map_or(Aggregate::Count, |measure| draft.get_aggregate(context, measure));
    let numbers = measure.map_or_else(|| vec![1.0; context.row_count()], Profile::read_numbers);
    let sums = profile.get_groups().sum_values(&numbers);
    let get_size = |code: usize| match sums[code] {
        (_, 0) => f64::MIN,
        (sum, _) if matches!(aggregate, Aggregate::Sum | Aggregate::Count) => sum.abs(),
        (sum, count) => sum / count as f64,
    };
    let mut codes: Vec<usize> = (0..sums.len()).collect();
    codes.sort_by(|&a, &b| get_size(b).total_cmp(&get_size(a)));
    let is_named = |code: &usize| {
        let label = profile.get_category_label(*code);
        !label.is_empty() && !label.eq_ignore_ascii_case(OTHER)
    };
    (codes.into_iter().filter(is_named).take(count).collect(), aggregate)
}

/// Gives each category of `profile` a colour, and returns the labels.
pub fn add_color(context: &Context, draft: &mut Draft, profile: &Profile) -> Labels {
    let needs_title = !profile.is_text() && !context.capacity.is_compact;
    let title = needs_title.then(|| capitalize(&profile.format_label()));
    let has_ramp = is_ordered(profile) && (!profile.is_text() || profile.count_categories() > MAX_SERIES);
    let max_count = if has_ramp { crate::limits::MAX_COLORS } else { MAX_SERIES };
    let fits = |labels: &[String]| labels.len() <= max_count && context.capacity.fits_legend(title.as_deref(), labels);
    let mut labels = build_labels(context, draft, profile, MAX_SERIES_BESIDE_OTHER, fits);
    let channel = &mut labels.dimension.channel;
    channel.title = Some(title);
    if labels.has_other {
        channel.scale = Some(build_color_range(context, labels.labels.len()));
    } else if has_ramp && labels.labels.len() > 3 {
        channel.kind = Some(FieldType::Ordinal);
    }
    draft.color = Some(labels.dimension.clone());
    labels
}

/// The theme's colours for `count` categories, of which the last is "Other", and grey.
pub fn build_color_range(context: &Context, count: usize) -> Scale {
    let grey = context.colors.other.mix(context.colors.muted, 0.35);
    let range = context.colors.series.into_iter().take(count - 1).chain([grey]);
    Scale { range: Some(range.collect()), ..Scale::default() }
}
