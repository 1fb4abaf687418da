//! Finds rows that total the others. Drawn beside their parts, or summed with them, they would mislead.

use super::profile::{Additivity, Profile, Role};

/// Parts that were rounded miss their total by a little.
const TOLERANCE: f64 = 0.01;
/// Subtotals and a grand total each add the parts once more.
const MAX_TOTAL_LEVELS: f64 = 3.0;
/// A total is at least this share of the sum of its parts, however they were rounded or revised.
const MIN_TOTAL_SHARE: f64 = 0.95;
const MAX_CATEGORIES: usize = 10_000;

/// The categories of `profile` that are totals of the measure.
pub fn find_totals(profile: &Profile, measure: &Profile) -> Vec<usize> {
    if profile.role != Role::Category || !profile.is_text() || profile.count_categories() > MAX_CATEGORIES {
        return Vec::new();
    }
    let labels: Vec<_> = profile.list_category_labels().iter().map(|label| label.to_lowercase()).collect();
    let (totals, parts): (Vec<usize>, Vec<usize>) = (0..labels.len()).partition(|&code| is_total_label(&labels[code]));
    if totals.is_empty() || parts.len() < 2 {
        return Vec::new();
    }
    let sums = profile.get_groups().sum_values(&measure.read_numbers());
    let add_up = |codes: &[usize]| codes.iter().map(|&code| sums[code].0).sum::<f64>();
    let level_count = add_up(&totals) / add_up(&parts);
    let max_level_count = MAX_TOTAL_LEVELS.min(totals.len() as f64);
    if (1.0..=max_level_count).contains(&level_count.round()) && (level_count - level_count.round()).abs() < TOLERANCE {
        return totals;
    }
    // A total of parts that are not all listed is still no less than their sum. The world has regions that overlap.
    let part_sum = add_up(&parts);
    let has_several_rows = sums.iter().any(|(_, count)| *count > 1);
    let is_total = |code: &usize| {
        let share = sums[*code].0 / part_sum;
        match labels[*code].as_str() {
            "world" => share >= MIN_TOTAL_SHARE || parts.len() > 20 && share > 0.1,
            "total" => share >= MIN_TOTAL_SHARE && (has_several_rows || parts.len() > 3),
            "grand total" | "overall" | "all" => share >= MIN_TOTAL_SHARE,
            _ => (MIN_TOTAL_SHARE..1.05).contains(&share),
        }
    };
    if measure.additivity == Additivity::None { Vec::new() } else { totals.into_iter().filter(is_total).collect() }
}

fn is_total_label(label: &str) -> bool {
    const WORDS: &str = "total totals subtotal sum summe gesamt insgesamt totale totaal overall";
    let mut words = label.split(|character: char| !character.is_alphanumeric());
    let is_whole = matches!(label, "all" | "both" | "both sexes" | "world" | "global" | "worldwide");
    is_whole
        || label.starts_with("all ") && !label.contains("other")
        || words.any(|word| WORDS.split(' ').any(|total| total == word))
}
