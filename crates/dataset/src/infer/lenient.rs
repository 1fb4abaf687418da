//! Converts a text column to numbers or times on request, accepting signs, placeholders and periods.

use super::context::{Convention, ReadContext};
use super::{Cells, Inference, Offsets, Spelling, amount, codes, is_date, is_missing, is_number, period, time};
use crate::error::excerpt;
use crate::syntax::OptionName;
use crate::{Column, DateOrder, DecimalMark, Error, Result, Unit, Values};

/// How many values decide whether a column is worth parsing.
const SAMPLE_VALUES: usize = 64;
/// One unreadable cell in this many values may become null.
const VALUES_PER_UNREADABLE_CELL: usize = 20;
const PLACEHOLDERS: [&str; 17] = [
    "?",
    "??",
    "*",
    "x",
    ":",
    "…",
    "nan",
    "nat",
    "nil",
    "n.a.",
    "n.a",
    "n/d",
    "unknown",
    "missing",
    "tbd",
    "tba",
    "undefined",
];

/// A text column that was converted to numbers or times.
#[derive(Clone, Debug, PartialEq)]
pub struct ParsedColumn {
    pub column: Column,
    /// Which cells became null, and what was assumed. For the user.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    Numbers,
    Times,
}

impl Target {
    fn noun(self) -> &'static str {
        match self {
            Self::Numbers => "number",
            Self::Times => "date",
        }
    }

    pub(super) fn accepts(self, text: &str) -> bool {
        match self {
            Self::Numbers => is_number(&amount::split_sign(text).0),
            Self::Times => is_date(text) || period::format_first_day(text).is_some(),
        }
    }

    /// Whether most of the first `values` that are not placeholders are of this type.
    pub(super) fn matches_sample<'a>(self, values: impl Iterator<Item = &'a str>) -> bool {
        let sample: Vec<_> = values.map(str::trim).filter(|text| !is_placeholder(text)).take(SAMPLE_VALUES).collect();
        sample.iter().filter(|text| self.accepts(text)).count() * 2 > sample.len()
    }
}

/// Whether trimmed `text` stands for "no value": empty, dashes, dots, `n/a`, `$ -` and the like.
pub(crate) fn is_placeholder(text: &str) -> bool {
    if text.ends_with(|last: char| last.is_ascii_digit()) {
        return false;
    }
    let is_filler = |text: &str| text.chars().all(|c| matches!(c, '-' | '‐'..='―' | '−' | '.'));
    is_missing(text)
        || PLACEHOLDERS.iter().any(|placeholder| placeholder.eq_ignore_ascii_case(text))
        || is_filler(&amount::split_sign(text).0)
}

/// A set of rows, of which only the first is kept.
#[derive(Default)]
struct RowCount {
    count: usize,
    first: Option<usize>,
}

impl RowCount {
    fn insert(&mut self, row: usize) {
        self.count += 1;
        self.first.get_or_insert(row);
    }
}

/// A column's cells in the spellings that strict inference reads, and what was removed from them.
pub(super) struct Normalized {
    pub cells: Cells<'static>,
    value_count: usize,
    placeholders: RowCount,
    unreadable: RowCount,
    has_digit_code: bool,
    /// The first currency or percent sign.
    sign: Option<String>,
    /// The first row that has another sign.
    other_sign_row: Option<usize>,
    /// The first row such as `0.15` that has no sign. Beside percentages, it could mean 15% or 0.15%.
    bare_fraction_row: Option<usize>,
}

impl Normalized {
    pub fn new<'a>(name: &str, values: impl Iterator<Item = &'a str>, target: Target) -> Self {
        let mut normalized = Self {
            cells: Cells::new(name, Spelling::Free, ""),
            value_count: 0,
            placeholders: RowCount::default(),
            unreadable: RowCount::default(),
            has_digit_code: false,
            sign: None,
            other_sign_row: None,
            bare_fraction_row: None,
        };
        for (row, text) in values.map(str::trim).enumerate() {
            let is_value = match target {
                _ if text.is_empty() => false,
                Target::Numbers => normalized.push_number(row, text),
                Target::Times => normalized.push_time(text),
            };
            if is_value {
                normalized.value_count += 1;
                continue;
            }
            normalized.cells.pad(row + 1);
            if !is_placeholder(text) {
                normalized.unreadable.insert(row);
                normalized.has_digit_code |= target == Target::Numbers && codes::is_digit_code(text);
            } else if !text.is_empty() {
                normalized.placeholders.insert(row);
            }
        }
        normalized
    }

    fn push_number(&mut self, row: usize, text: &str) -> bool {
        let (number, sign) = amount::split_sign(text);
        if !is_number(&number) && !matches!(&*number, "Infinity" | "-Infinity" | "inf" | "-inf" | "Inf" | "-Inf") {
            return false;
        }
        match (sign, &self.sign) {
            (Some(sign), None) => self.sign = Some(sign.to_owned()),
            (Some(sign), Some(first)) if sign != first => drop(self.other_sign_row.get_or_insert(row)),
            (None, _) if number.trim_start_matches('-').starts_with(['0', '.']) && !is_zero(&number) => {
                self.bare_fraction_row.get_or_insert(row);
            }
            _ => {}
        }
        self.cells.push(&number);
        true
    }

    fn push_time(&mut self, text: &str) -> bool {
        if is_date(text) {
            self.cells.push(text);
            return true;
        }
        period::format_first_day(text).inspect(|day| self.cells.push(day)).is_some()
    }

    fn infer(&self, target: Target) -> Option<Inference> {
        match target {
            Target::Numbers => super::infer_numbers(&self.cells),
            Target::Times => super::infer_times(&self.cells, Offsets::Keep),
        }
    }

    /// The unit of the values, if all signs are the same.
    pub fn unit(&self) -> Option<Unit> {
        amount::parse_unit(self.sign.as_deref().filter(|_| self.other_sign_row.is_none())?)
    }

    /// Adjusts the file's `usual_marks` to the currency: `$1,200` is thousands in any file, and `1.200 €` may be.
    pub fn get_usual_marks(&self, usual_marks: &'static [char]) -> &'static [char] {
        match self.sign.as_deref() {
            None | Some("%" | "％") => usual_marks,
            Some("$" | "US$" | "USD" | "£" | "GBP" | "¥" | "₹") if usual_marks.contains(&'.') => &['.', ','],
            Some("$" | "US$" | "USD" | "£" | "GBP" | "¥" | "₹") => &[','],
            Some(_) if usual_marks.contains(&',') => &[','],
            Some(_) => &[],
        }
    }

    /// Checks a column that [`crate::ReadOptions::numbers`] names. Returns a note if it mixes units.
    pub fn check_forced<'a>(
        &self,
        get_text: impl Fn(usize) -> &'a str,
        context: &ReadContext,
    ) -> Result<Option<String>> {
        let name = &self.cells.name;
        if let Some(row) = self.unreadable.first {
            let option = context.syntax.format_name(OptionName::Number);
            let problem = format!("is not a number; correct or empty the cell, or remove the column from {option}");
            return Err(context.create_cell_error(name, row, get_text(row), &problem));
        }
        Ok(self.other_sign_row.zip(self.sign.as_ref()).map(|(row, sign)| {
            let value = excerpt(get_text(row));
            let position = context.format_position(row);
            format!("column {:?} mixes units, which were removed: {value:?} {position} is not in {sign}", excerpt(name))
        }))
    }

    /// Creates the error for values that parse one by one, but not as one column.
    pub fn create_conflict_error(&self, target: Target, context: &ReadContext) -> Error {
        let cells = &self.cells;
        let row = match target {
            Target::Numbers => cells.find(|text| !super::is_number_with(text, DecimalMark::Point)),
            Target::Times => {
                let has_offset = |text: &str| {
                    let moment = time::parse(text, DateOrder::DayFirst);
                    moment.map(|moment| moment.offset.is_some())
                };
                let expected = cells.values().flatten().find_map(has_offset);
                cells.find(|text| expected.is_none() || has_offset(text) != expected)
            }
        };
        let row = row.or_else(|| cells.find(|_| true)).unwrap_or(0);
        let difference = match target {
            Target::Numbers => "decimal mark or precision",
            Target::Times => "day order, time zone or precision",
        };
        let remedy = context.syntax.format_remedy(OptionName::Text, excerpt(&cells.name));
        let problem =
            format!("differs from other values in its {difference}; write them all the same way, or {remedy}");
        context.create_cell_error(&cells.name, row, cells.get(row), &problem)
    }
}

fn is_zero(number: &str) -> bool {
    !number.contains(|c: char| matches!(c, '1'..='9'))
}

/// Returns the convention that a text column with these `values` proves, if it is mostly of type `target`.
pub(super) fn find_convention<'a>(values: impl Iterator<Item = &'a str> + Clone, target: Target) -> Option<Convention> {
    if !target.matches_sample(values.clone()) {
        return None;
    }
    let normalized = Normalized::new("", values, target);
    let is_code = normalized.has_digit_code || codes::are_labels(&normalized.cells);
    normalized.infer(target).filter(|_| !is_code)?.convention()
}

/// Converts `column`, which is one of `all_columns`. See [`crate::Table::parse_numbers`].
pub(crate) fn parse_column(
    column: &Column,
    all_columns: &[Column],
    target: Target,
    context: &ReadContext,
) -> Result<Option<ParsedColumn>> {
    let name = column.name();
    let Values::Text(strings) = column.values() else { return Ok(None) };
    if context.text_columns.iter().any(|other| other == name) || !target.matches_sample(strings.iter()) {
        return Ok(None);
    }
    let normalized = Normalized::new(name, strings.iter(), target);
    let cells = &normalized.cells;
    let is_code = match target {
        Target::Numbers if normalized.sign.is_some() => false,
        Target::Numbers => normalized.has_digit_code || codes::are_labels(cells) || codes::find_code(cells).is_some(),
        Target::Times => period::are_false_months(strings.iter().map(str::trim).filter(|text| !is_placeholder(text))),
    };
    if is_code || normalized.unreadable.count >= normalized.value_count {
        return Ok(None);
    }
    check_readable(&normalized, |row| strings.get(row), target, context)?;

    let inference = normalized.infer(target).ok_or_else(|| normalized.create_conflict_error(target, context))?;
    let mut proven = context.proven.clone();
    if matches!(inference, Inference::Ambiguous(..)) {
        for other in all_columns.iter().filter(|other| other.name() != name) {
            if let Values::Text(other_strings) = other.values() {
                proven.extend(find_convention(other_strings.iter(), target));
            }
        }
    }
    let typed = context.resolve(cells, inference, &proven, normalized.get_usual_marks(context.usual_marks))?;

    let mut notes = Vec::new();
    let unreadable_reason = format!("not a {}", target.noun());
    for (rows, reason) in [(&normalized.placeholders, "a placeholder"), (&normalized.unreadable, &unreadable_reason)] {
        let Some(row) = rows.first else { continue };
        let first = format!("{:?} {}", excerpt(strings.get(row)), context.format_position(row));
        let others = if rows.count > 1 { format!(", as were {} more", rows.count - 1) } else { String::new() };
        notes.push(format!("column {:?}: {first} is {reason} and was read as null{others}", excerpt(name)));
    }
    let unit = normalized.unit();
    let column = normalized.cells.into_column(typed, &mut notes).with_unit(unit);
    Ok(Some(ParsedColumn { column, notes }))
}

/// Fails if too many cells are unreadable, or if the values have no common unit.
fn check_readable<'a>(
    normalized: &Normalized,
    get_text: impl Fn(usize) -> &'a str,
    target: Target,
    context: &ReadContext,
) -> Result<()> {
    let name = &normalized.cells.name;
    let unreadable_count = normalized.unreadable.count;
    let cell_count = normalized.value_count + unreadable_count;
    if let Some(row) = normalized.unreadable.first
        && unreadable_count > (cell_count / VALUES_PER_UNREADABLE_CELL).max(1)
    {
        let noun = target.noun();
        let remedy = context.syntax.format_remedy(OptionName::Text, excerpt(name));
        let problem = format!(
            "is not a {noun} ({unreadable_count} of {cell_count} values are not); correct or empty those cells, \
             or {remedy} to use the column as text"
        );
        return Err(context.create_cell_error(name, row, get_text(row), &problem));
    }
    let bare_fraction_row = normalized.bare_fraction_row.filter(|_| normalized.unit() == Some(Unit::Percent));
    if let Some(row) = normalized.other_sign_row.or(bare_fraction_row)
        && let Some(sign) = &normalized.sign
    {
        let remedy = context.syntax.format_remedy(OptionName::Number, excerpt(name));
        let problem =
            format!("is not in {sign}, as other values are; convert them to one unit, or {remedy} to ignore the signs");
        return Err(context.create_cell_error(name, row, get_text(row), &problem));
    }
    Ok(())
}

/// Converts a column of a typed format that [`crate::ReadOptions::numbers`] names.
pub(crate) fn force_numbers(column: &Column, context: &ReadContext, notes: &mut Vec<String>) -> Result<Column> {
    let text_column = column.to_text();
    let Values::Text(strings) = text_column.values() else { unreachable!("`to_text` returns text") };
    let normalized = Normalized::new(column.name(), strings.iter(), Target::Numbers);
    notes.extend(normalized.check_forced(|row| strings.get(row), context)?);
    let inference = normalized.infer(Target::Numbers);
    let inference = inference.ok_or_else(|| normalized.create_conflict_error(Target::Numbers, context))?;
    let usual_marks = normalized.get_usual_marks(context.usual_marks);
    let typed = context.resolve(&normalized.cells, inference, &context.proven, usual_marks)?;
    let unit = normalized.unit();
    Ok(normalized.cells.into_column(typed, notes).with_unit(unit))
}
