//! Recognises columns that identify or number things, and so are no amounts.

use super::keywords::{CATEGORY, ENTITY, IDENTIFIER, ROW_INDEX};
use super::name::{Name, is_listed};
use super::profile::Profile;

/// `order_id`, `id_cliente`, `orderid`, `Kundennummer`, `Order #` or `订单号`.
pub fn is_identifier_name(name: &Name) -> bool {
    // `num`, `total_no` and `number of keys` count things.
    let is_count = name.has_word("count total of") || name.is_only("num number");
    let last_word = name.words().last().map_or("", String::as_str);
    let is_compound_of = |suffix: &str| {
        last_word.strip_suffix(suffix).is_some_and(|stem| is_listed(stem, ENTITY) || is_listed(stem, CATEGORY))
    };
    let has_identifier_word = name.ends_with_singular(IDENTIFIER)
        || name.starts_with("id cod codigo código")
        || ["id", "no", "nr", "num", "number", "code", "key"].into_iter().any(is_compound_of)
        || ["nummer", "号", "號", "コード"].iter().any(|suffix| last_word.ends_with(suffix));
    has_identifier_word && !is_count || name.phrase.ends_with(['#', '№']) || name.phrase.starts_with("N°")
}

/// Whether the column is the index that pandas or R writes, or another row number.
pub fn is_row_index(profile: &Profile, is_first: bool, has_header: bool) -> bool {
    let Profile { name, summary, .. } = profile;
    let is_unnamed = has_header && profile.column_name() == "column1" || name.phrase.starts_with("index level");
    summary.is_whole && (is_unnamed || name.is_only(ROW_INDEX) && (is_first || summary.is_consecutive()))
}

/// Whether a column of numbers holds keys or codes.
pub fn has_identifiers(profile: &Profile, is_first: bool) -> bool {
    const MIN_PHONE_NUMBER: f64 = 1e6;
    let Profile { name, summary, .. } = profile;
    if !summary.is_whole || summary.min < 0.0 {
        return false;
    }
    // These also name amounts: visits from mobile devices, and nitric oxide.
    if name.ends_with("mobile phone fax") {
        return summary.min >= MIN_PHONE_NUMBER;
    } else if name.is_only("no") {
        return is_first || summary.is_increasing;
    }
    // A singular such as `Invoice` names the thing that each row is about, where a plural would count them.
    let is_entity = name.is_only(ENTITY) && (is_first || summary.is_increasing);
    is_identifier_name(name) || is_entity
}

/// Whether the values look like serial numbers: large, rising, and nearly without gaps.
pub fn has_serial_numbers(profile: &Profile) -> bool {
    let summary = &profile.summary;
    let is_dense = summary.max - summary.min < summary.count as f64 * 1.5;
    let is_long_run = summary.is_consecutive() && summary.count >= 10;
    is_long_run || summary.is_whole && summary.is_increasing && summary.count > 2 && summary.min >= 1000.0 && is_dense
}

/// Whether whole numbers label blocks of rows, as 1, 1, 1, 2, 2, 2 does the subjects of a panel study.
pub fn has_block_numbers(profile: &Profile) -> bool {
    const MIN_ROW_COUNT: usize = 12;
    let summary = &profile.summary;
    let has_blocks = summary.descent_count == 0 && (1..=summary.count / 3).contains(&summary.ascent_count);
    let is_dense = summary.max - summary.min <= summary.ascent_count as f64 * 2.0;
    summary.is_whole && summary.count >= MIN_ROW_COUNT && has_blocks && is_dense
}
