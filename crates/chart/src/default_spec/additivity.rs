//! Whether a measure's sum means anything, from its name and its values.

use lazulite_dataset::Unit;

use super::keywords::{COUNT, FLOW, HEADLINE, MEASURED, STATISTIC, STOCK, TOTAL, TRANSACTION};
use super::name::{Name, is_listed};
use super::order::is_period_name;
use super::profile::{Additivity, Profile, Role};
use super::statistics::is_constant_within;

pub fn assign_additivity(profiles: &mut [Profile]) {
    let has_time = profiles.iter().any(|profile| matches!(profile.role, Role::Time(_)));
    let has_sorted_time =
        profiles.iter().any(|profile| matches!(profile.role, Role::Time(_)) && profile.summary.is_mostly_sorted());
    let has_transactions =
        profiles.iter().any(|profile| profile.role != Role::Measure && profile.name.has_word(TRANSACTION));
    let infer = |profile: &Profile| match infer_from_name(profile) {
        // The balance after each transaction adds up over nothing.
        Some(Additivity::Stock) if has_time && profile.name.has_word("balance running") => Some(Additivity::None),
        Some(Additivity::Flow) if has_sorted_time && is_cumulative(profile) => Some(Additivity::Stock),
        None if has_transactions
            && (profile.name.ends_with("value wert valeur valor") || is_period_name(profile.column_name())) =>
        {
            Some(Additivity::Flow)
        }
        additivity => additivity,
    };
    let known: Vec<_> = profiles.iter().map(infer).collect();
    // Plurals such as `strikes` count things. Among singulars, one is more likely a name, such as `Dallas`.
    let mut unknown =
        profiles.iter().zip(&known).filter(|(profile, known)| profile.role == Role::Measure && known.is_none());
    let are_counts = unknown.all(|(profile, _)| is_plural_count(profile));
    for (profile, known) in profiles.iter_mut().zip(known) {
        let is_count = are_counts && profile.role == Role::Measure;
        profile.additivity = known.unwrap_or(if is_count { Additivity::Flow } else { Additivity::None });
    }
}

fn is_plural_count(profile: &Profile) -> bool {
    profile.name.is_plural() && profile.summary.is_whole && profile.summary.min >= 0.0
}

/// Whether the values only grow, as a meter's readings do.
fn is_cumulative(profile: &Profile) -> bool {
    const MIN_VALUE_COUNT: usize = 30;
    let summary = &profile.summary;
    let only_grows = match profile.name.has_word("total") {
        true => summary.is_mostly_sorted(),
        false => summary.descent_count == 0 && !summary.is_evenly_spaced,
    };
    summary.count >= MIN_VALUE_COUNT && only_grows && !summary.has_levels(usize::MAX, 4)
}

/// The last noun decides: `stock_price` is a price, and `employee_age` an age.
fn infer_from_name(profile: &Profile) -> Option<Additivity> {
    let name = &profile.name;
    let is_ratio = profile.unit().is_some_and(|unit| unit.contains(['%', '/'])) || name.phrase.contains('%');
    let is_unit_price = name.find_word("unit") == Some("unit") && name.has_word("price cost");
    if is_ratio || is_unit_price || name.has_word(STATISTIC) {
        return Some(Additivity::None);
    }
    if name.has_word("cumulative cum ytd meter odometer") {
        return Some(Additivity::Stock);
    }
    let is_total_of_money = name.has_word("total net") && name.ends_with("price income value");
    let is_count = name.starts_with(COUNT) && profile.summary.is_whole && !name.ends_with(STOCK);
    if is_total_of_money || is_count || name.is_only(COUNT) {
        return Some(Additivity::Flow);
    }
    let is_money = matches!(profile.typed_column().unit(), Some(Unit::Currency(_))) || name.has_word("usd eur gbp");
    let is_quote = name.has_word("open high low close bid ask");
    match find_head_noun(name) {
        Some(noun) if is_listed(noun, MEASURED) => Some(Additivity::None),
        Some(noun) if is_listed(noun, STOCK) => Some(Additivity::Stock),
        // A total of something unknown is a count, unless it is measured, as in `total_cholesterol`.
        Some("total" | "sum") if !name.is_only(TOTAL) && !is_money => {
            let is_known_flow = name.has_word(HEADLINE) || name.has_word(FLOW) || name.has_word(TRANSACTION);
            let is_count = profile.summary.is_whole && (name.is_plural() || name.ends_with(TOTAL));
            (is_known_flow || is_count).then_some(Additivity::Flow)
        }
        Some(_) => Some(Additivity::Flow),
        None => (is_money && !is_quote).then_some(Additivity::Flow),
    }
}

/// The last known noun. Before an unknown word a singular only qualifies it, as in `staff_satisfaction`, unless it
/// always names the quantity, as in `revenue_north`.
fn find_head_noun(name: &Name) -> Option<&str> {
    let words = name.words();
    let is_head = |&(index, word): &(usize, &String)| {
        let is_last = index + 1 == words.len();
        let names_quantity =
            [MEASURED, HEADLINE, TOTAL, "cost gross population pop"].iter().any(|list| is_listed(word, list));
        let is_countable = is_listed(word, FLOW) || is_listed(word, STOCK);
        names_quantity || is_countable && (is_last || word.ends_with('s'))
    };
    words.iter().enumerate().rfind(is_head).map(|(_, word)| word.as_str())
}

/// Whether a measure repeats one value for each category, as a state's population does in each of its rows.
/// Summing it would count that value many times.
pub fn is_repeated_attribute(measure: &Profile, profiles: &[Profile]) -> bool {
    const MIN_CATEGORIES: usize = 4;
    const MIN_ROWS_PER_CATEGORY: usize = 3;
    // Each sale of a product with a fixed price has the same revenue, and still counts.
    if measure.additivity == Additivity::Flow && !measure.name.ends_with("total") {
        return false;
    }
    let max_category_count = measure.source.len() / MIN_ROWS_PER_CATEGORY;
    let numbers = measure.read_numbers();
    let is_key = |profile: &&Profile| {
        profile.role == Role::Category && (MIN_CATEGORIES..=max_category_count).contains(&profile.count_categories())
    };
    let has_many_values = measure.summary.level_count.is_none_or(|count| count >= MIN_CATEGORIES);
    has_many_values && profiles.iter().filter(is_key).any(|key| is_constant_within(key.get_groups(), &numbers))
}
