//! Gives each column of text the type that holds all its values exactly. With no such type, it stays text.
//!
//! A column that reads in two ways (`01/02/2024`, `1.234`) is settled by an option, or else by the file's other
//! columns, and otherwise is an error.

pub(crate) mod amount;
mod cells;
mod century;
mod codes;
mod context;
pub(crate) mod lenient;
mod number;
mod period;
mod time;
mod time_column;

use crate::error::excerpt;
use crate::options::select;
use crate::syntax::OptionName;
use crate::{Column, DateOrder, DecimalMark, ReadOptions, Result, Values};
pub(crate) use cells::Cells;
use context::Convention;
pub(crate) use context::ReadContext;
use lenient::{Normalized, Target};
use number::Style;
pub(crate) use time_column::Offsets;

/// What is known of how a column's values are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// As people and spreadsheets write: any type, in any usual spelling.
    Free,
    /// The same, but some cells are known to have a decimal point.
    FreeWithPoint,
    /// Untyped text that a program wrote: any type, with plain numbers.
    Plain,
    /// Numbers and booleans in a format that marks them as such, so none is an identifier.
    Literal,
    /// Strings in a format that has numbers and booleans of its own, so only dates are looked for.
    Quoted,
    Text,
    Bool,
    Int,
    Decimal,
    Float,
    Date,
    Timestamp(Offsets),
}

#[inline]
fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
        _ => text.trim(),
    }
}

/// Whether this is how a database, R, Python or a spreadsheet writes "no value".
#[inline]
fn is_missing(text: &str) -> bool {
    const MARKS: [&str; 11] =
        ["NA", "N/A", "NULL", "None", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"];
    text.starts_with(['N', 'n', '#', '\\']) && MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(text))
}

pub(crate) fn is_number(text: &str) -> bool {
    is_number_with(text, DecimalMark::Point) || is_number_with(text, DecimalMark::Comma)
}

fn is_number_with(text: &str, mark: DecimalMark) -> bool {
    number::parse(trim(text), Style::Free(mark)).is_some()
}

pub(crate) fn is_date(text: &str) -> bool {
    [DateOrder::DayFirst, DateOrder::MonthFirst].iter().any(|&order| time::parse(trim(text), order).is_some())
}

/// Whether a cell looks like data rather than a name.
pub(crate) fn is_value(text: &str) -> bool {
    is_number(text) || is_date(text) || is_missing(trim(text)) || boolean(trim(text)).is_some()
}

/// Whether a cell is a number with or without a unit, a date, a period or a boolean.
pub(crate) fn is_measurement(text: &str) -> bool {
    let text = trim(text);
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return boolean(text).is_some();
    }
    is_number(text) || Target::Times.accepts(text) || Target::Numbers.accepts(text)
}

/// Whether `total` is the sum of `cells`, of which there are at least two.
pub(crate) fn is_sum(cells: &Cells, total: &str) -> bool {
    const RELATIVE_TOLERANCE: f64 = 1e-6;
    let is_sum_with = |mark| {
        let parse = |text: &str| number::parse(&amount::split_sign(text).0, Style::Free(mark))?.to_float();
        let total = parse(total)?;
        let sum: f64 =
            cells.values().flatten().filter(|text| !lenient::is_placeholder(text)).map(parse).sum::<Option<_>>()?;
        Some(total != 0.0 && (sum - total).abs() <= total.abs() * RELATIVE_TOLERANCE)
    };
    cells.count_values() > 1
        && [DecimalMark::Point, DecimalMark::Comma].into_iter().any(|mark| is_sum_with(mark) == Some(true))
}

fn boolean(text: &str) -> Option<bool> {
    [("true", true), ("false", false)].iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|&(_, value)| value)
}

/// A column's values under one interpretation.
struct Typed {
    values: Values,
    /// Each row's UTC offset, if they differ.
    row_offsets: Option<Vec<i16>>,
    /// What was assumed, as a predicate of the column.
    note: Option<String>,
}

impl From<Values> for Typed {
    fn from(values: Values) -> Self {
        Self { values, row_offsets: None, note: None }
    }
}

enum Inference {
    /// One interpretation, and the convention that it proves.
    Certain(Typed, Option<Convention>),
    /// Two interpretations, which differ first at this row.
    Ambiguous(Box<[(Convention, Typed); 2]>, usize),
}

impl Inference {
    /// Parses under both `conventions`. `depends` tells whether a value reads differently under them.
    fn parse_with_both<C: Copy>(
        cells: &Cells,
        conventions: [C; 2],
        wrap: fn(C) -> Convention,
        parse: impl Fn(C) -> Option<Typed>,
        depends: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let [a, b] = conventions;
        let Some(first) = parse(a) else { return parse(b).map(|second| Self::Certain(second, Some(wrap(b)))) };
        let Some(row) = cells.find(depends) else { return Some(Self::Certain(first, None)) };
        Some(match parse(b) {
            Some(second) => Self::Ambiguous(Box::new([(wrap(a), first), (wrap(b), second)]), row),
            None => Self::Certain(first, Some(wrap(a))),
        })
    }

    fn convention(&self) -> Option<Convention> {
        match self {
            Self::Certain(_, convention) => *convention,
            Self::Ambiguous(..) => None,
        }
    }

    fn is_float(&self) -> bool {
        let typed = match self {
            Self::Certain(typed, _) => typed,
            Self::Ambiguous(candidates, _) => &candidates[0].1,
        };
        matches!(typed.values, Values::Float(_))
    }
}

fn infer_numbers(cells: &Cells) -> Option<Inference> {
    let parse = |mark| number::column(cells, Style::Free(mark)).map(Typed::from);
    if cells.spelling == Spelling::FreeWithPoint {
        let typed = parse(DecimalMark::Point)?;
        let convention = cells.find(|text| text.contains(',')).map(|_| Convention::Mark(DecimalMark::Point));
        return Some(Inference::Certain(typed, convention));
    }
    let has_mark = |text: &str| text.bytes().any(|byte| byte == b'.' || byte == b',');
    let marks = [DecimalMark::Point, DecimalMark::Comma];
    Inference::parse_with_both(cells, marks, Convention::Mark, parse, has_mark)
}

fn infer_times(cells: &Cells, offsets: Offsets) -> Option<Inference> {
    let parse = |order| time_column::parse_column(cells, order, offsets, false);
    let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
    Inference::parse_with_both(cells, orders, Convention::Order, parse, time::depends_on_order)
}

/// Returns `None` for a column that stays text.
fn infer_column(cells: &Cells) -> Option<Inference> {
    let certain = |values: Option<Values>| values.map(|values| Inference::Certain(values.into(), None));
    let infer_booleans = || certain(cells.parse(boolean).map(Values::Bool));
    let is_quantity = |inference: &Inference| !inference.is_float() || codes::find_code(cells).is_none();
    let parse_declared_times = |offsets, timestamps| {
        let typed = time_column::parse_column(cells, DateOrder::DayFirst, offsets, timestamps)?;
        Some(Inference::Certain(typed, None))
    };
    match cells.spelling {
        Spelling::Text => None,
        Spelling::Bool => certain(
            cells.parse(|text| boolean(text).or(Some(text == "1").filter(|&one| one || text == "0"))).map(Values::Bool),
        ),
        Spelling::Int => certain(number::integers(cells, Style::Declared)),
        Spelling::Decimal => certain(number::decimals(cells, Style::Declared)),
        Spelling::Float => certain(cells.parse(|text| text.parse().ok()).map(Values::Float)),
        Spelling::Date => parse_declared_times(Offsets::Drop, false),
        Spelling::Timestamp(offsets) => parse_declared_times(offsets, true),
        _ if cells.find(|_| true).is_none() => None,
        Spelling::Quoted => infer_times(cells, Offsets::Keep),
        Spelling::Literal => certain(number::column(cells, Style::Plain)).or_else(infer_booleans),
        Spelling::Plain => certain(number::column(cells, Style::Plain))
            .filter(is_quantity)
            .or_else(infer_booleans)
            .or_else(|| infer_times(cells, Offsets::Drop)),
        Spelling::FreeWithPoint => infer_numbers(cells).filter(is_quantity),
        Spelling::Free if codes::are_labels(cells) => None,
        Spelling::Free => infer_numbers(cells)
            .filter(is_quantity)
            .or_else(infer_booleans)
            .or_else(|| infer_times(cells, Offsets::Keep)),
    }
}

/// Types the columns that `options` select, and records in `context` the conventions that they prove.
pub(crate) fn infer_columns(
    all: Vec<Cells>,
    options: &ReadOptions,
    context: &mut ReadContext,
    notes: &mut Vec<String>,
) -> Result<Vec<Column>> {
    let names: Vec<_> = all.iter().map(|cells| cells.name.as_str()).collect();
    let selected = select(&names, options.columns.as_deref())?;
    let as_text = select(&names, Some(&options.text))?;
    let as_number = select(&names, Some(&options.numbers))?;
    let mut inferred = Vec::new();
    let mut unselected = Vec::new();
    let mut needs_conventions = false;
    for (index, mut cells) in all.into_iter().enumerate() {
        let mut usual_marks = context.usual_marks;
        if as_text[index] {
            cells.spelling = Spelling::Text;
            cells.unit = None;
        }
        if !selected[index] {
            unselected.push(cells);
            continue;
        }
        let mut inference = infer_column(&cells);
        if as_number[index] && !as_text[index] && !inference.as_ref().is_some_and(Inference::is_float) {
            let mut normalized = Normalized::new(&cells.name, cells.texts(), Target::Numbers);
            notes.extend(normalized.check_forced(|row| cells.get(row), context)?);
            if cells.spelling == Spelling::FreeWithPoint {
                normalized.cells.spelling = cells.spelling;
            }
            let numbers = infer_numbers(&normalized.cells);
            inference = Some(numbers.ok_or_else(|| normalized.create_conflict_error(Target::Numbers, context))?);
            usual_marks = normalized.get_usual_marks(usual_marks);
            normalized.cells.unit = normalized.unit().or(cells.unit);
            cells = normalized.cells;
        }
        match inference {
            Some(Inference::Certain(typed, convention)) => {
                context.proven.extend(convention);
                inferred.push(Pending::Done(cells.into_column(typed, notes)));
            }
            Some(ambiguous) => {
                needs_conventions = true;
                inferred.push(Pending::Ambiguous(cells, ambiguous, usual_marks));
            }
            None => {
                let note = explain_text(&cells, context);
                // A chart may convert this column later.
                needs_conventions |= note.is_some();
                notes.extend(note);
                inferred.push(Pending::Done(cells.into_text()));
            }
        }
    }
    if needs_conventions {
        context.proven.extend(unselected.iter().filter_map(|cells| infer_column(cells)?.convention()));
    }
    context.proven.dedup();
    let finish_column = |pending| match pending {
        Pending::Done(column) => Ok(column),
        Pending::Ambiguous(cells, inference, usual_marks) => {
            let typed = context.resolve(&cells, inference, &context.proven, usual_marks)?;
            Ok(cells.into_column(typed, notes))
        }
    };
    inferred.into_iter().map(finish_column).collect()
}

/// A column that is typed, or that waits for the conventions that the others prove.
enum Pending<'a> {
    Done(Column),
    Ambiguous(Cells<'a>, Inference, &'static [char]),
}

/// The start of the note that says why column `name` is text.
pub(crate) fn format_text_note_prefix(name: &str) -> String {
    format!("column {:?} stays text, since ", excerpt(name))
}

/// Explains a text column that a user would expect to hold numbers or dates.
fn explain_text(cells: &Cells, context: &ReadContext) -> Option<String> {
    const SAMPLE_VALUES: usize = 20;
    if cells.spelling == Spelling::Text {
        return None;
    }
    let sample: Vec<_> = cells.values().flatten().take(SAMPLE_VALUES).collect();
    let is_mostly = |test: fn(&str) -> bool| sample.iter().filter(|text| test(text)).count() * 2 >= sample.len();
    let (test, kind): (fn(&str) -> bool, _) = match sample.as_slice() {
        [] => return None,
        _ if is_mostly(is_date) => (is_date, "date"),
        _ if is_mostly(|text| is_number(&amount::split_sign(text).0)) => (is_number, "plain number"),
        _ => return None,
    };
    let prefix = format_text_note_prefix(&cells.name);
    let number_option = context.syntax.format_name(OptionName::Number);
    let describe_cell = |row| format!("{:?} {}", excerpt(cells.get(row)), context.format_position(row));
    if let Some(row) = cells.find(|text| !test(text)) {
        let has_sign = amount::split_sign(trim(cells.get(row))).1.is_some();
        let hint = if has_sign { format!("; {number_option} takes such signs off") } else { String::new() };
        return Some(format!("{prefix}{} is not a {kind}{hint}", describe_cell(row)));
    }
    if !is_number(sample[0]) {
        return Some(format!("{prefix}its dates differ in day order, time zone or precision"));
    }
    if cells.spelling == Spelling::Quoted {
        return Some(format!("{prefix}its numbers are strings; {number_option} reads them"));
    }
    let row = codes::find_code(cells)?;
    Some(format!("{prefix}{} looks like a version or a code; {number_option} reads it as a number", describe_cell(row)))
}
