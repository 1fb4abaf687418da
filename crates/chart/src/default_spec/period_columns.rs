//! Charts of a table that has a column for each period, such as `country,2021,2022,2023`.

use super::Style;
use super::context::Context;
use super::draft::Draft;
use super::keywords::MONTH_NAMES;
use super::labels::add_color;
use super::order::{find_positions, is_period_name};
use super::profile::Role;

pub fn build<'p>(context: &Context<'p>) -> Option<Draft<'p>> {
    const MIN_PERIOD_COLUMNS: usize = 3;
    let style = context.hints.style.unwrap_or(Style::Line);
    if !context.hints.y.is_empty() || !matches!(style, Style::Line | Style::Area) || context.measures.is_empty() {
        return None;
    }
    let numeric = context.iter_unassigned().filter(|profile| profile.is_numeric() && profile.role != Role::Empty);
    let mut columns: Vec<_> = numeric.filter(|profile| is_period_name(profile.column_name())).collect();
    if columns.len() < MIN_PERIOD_COLUMNS || columns.len() * 2 < context.measures.len() {
        return None;
    }
    if columns.iter().all(|profile| profile.column_name().parse::<u16>().is_ok()) {
        columns.sort_by_key(|profile| profile.column_name());
    }
    let mut draft = Draft::new(context, style, columns.iter().copied().max_by_key(|profile| profile.summary.count));
    let categories = context.list_categories(&columns);
    let key = context
        .given_color
        .or(context.find_variable(&columns))
        .or(categories.iter().copied().min_by_key(|category| !category.get_groups().is_unique()));
    draft.is_aggregated |= key.map_or(context.row_count() > 1, |key| !key.get_groups().is_unique());
    if let Some(key) = key {
        add_color(context, &mut draft, key);
    }
    let phrase = match columns[0].column_name() {
        name if name.parse::<u16>().is_ok() => "year",
        name if MONTH_NAMES.iter().any(|list| find_positions(&[name.to_owned()], list).is_some()) => "month",
        _ => "period",
    };
    draft.set_columns_as_x(columns, phrase);
    Some(draft)
}
