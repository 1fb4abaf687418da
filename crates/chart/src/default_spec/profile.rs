//! What is known of one column: its role, its numbers and its categories.

use std::borrow::Cow;
use std::cell::OnceCell;

use foldhash::HashMap;
use lazulite_dataset::{Column, Kind, Unit, Value};
use unicode_normalization::UnicodeNormalization;

use super::keywords;
use super::name::Name;
use super::statistics::Summary;
use super::time::TimeFormat;
use crate::columns::{Groups, Identity, take_rows};
use crate::expression::{format_field, format_key};
use crate::spec::{Channel, FieldType, escape_field};

/// Letter case is compared only among this many categories.
const MAX_CASE_FOLDED_CATEGORIES: usize = 1_000;
/// Shorter labels, such as `a` and `A`, may differ only in case.
const MIN_CASE_FOLDED_CHARS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Time(TimeFormat),
    /// Numbers that others are plotted against, such as a step, an hour or a dose.
    Axis,
    Measure,
    Category,
    /// Row numbers, keys and free text.
    Identifier,
    Coordinate,
    /// Meant to hold amounts or times, but not readable as such, for this reason.
    Unreadable(String),
    Empty,
}

/// What a measure's sum means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Additivity {
    /// It adds up over categories and over time, as sales do.
    Flow,
    /// It adds up over categories only, as a population does.
    Stock,
    /// Its sum means nothing, as with temperatures.
    None,
}

pub struct Profile<'a> {
    pub name: Name,
    /// The column as it was read.
    pub source: Cow<'a, Column>,
    /// The numbers or times of a text column that holds them.
    pub parsed: Option<Cow<'a, Column>>,
    pub summary: Summary,
    pub role: Role,
    pub additivity: Additivity,
    /// Whether it repeats one value for each category, and so describes that category rather than the row.
    pub is_attribute: bool,
    categories: OnceCell<Categories>,
}

pub struct Categories {
    pub groups: Groups,
    /// Other spellings of a category's label, each with that category.
    pub aliases: Vec<(String, usize)>,
}

impl<'a> Profile<'a> {
    /// A profile that has no role yet.
    pub fn new(source: &'a Column, parsed: Option<&'a Column>) -> Self {
        Self {
            name: Name::parse(source.name()),
            summary: parsed.unwrap_or(source).to_f64().map_or_default(|numbers| Summary::new(&numbers)),
            source: Cow::Borrowed(source),
            parsed: parsed.map(Cow::Borrowed),
            role: Role::Empty,
            additivity: Additivity::None,
            is_attribute: false,
            categories: OnceCell::new(),
        }
    }

    pub fn column_name(&self) -> &str {
        self.source.name()
    }

    pub fn typed_column(&self) -> &Column {
        self.parsed.as_ref().unwrap_or(&self.source)
    }

    pub fn is_numeric(&self) -> bool {
        self.typed_column().kind().is_numeric()
    }

    pub fn is_text(&self) -> bool {
        self.source.kind() == Kind::Text
    }

    /// Whether its labels name what another column measures, or in which unit, so that their values must not be combined.
    pub fn is_variable(&self) -> bool {
        self.is_text()
            && (self.name.has_word(keywords::VARIABLE)
                || self.name.is_only("measure measurement unit")
                || self.name.words() == ["series", "name"])
    }

    pub fn is_fraction(&self) -> bool {
        self.typed_column().unit() == Some(&Unit::Fraction)
    }

    /// The unit of its values, or else the one in its name.
    pub fn unit(&self) -> Option<&str> {
        match self.typed_column().unit() {
            Some(Unit::Currency(sign)) => Some(sign),
            Some(Unit::Percent | Unit::Fraction) => Some("%"),
            None => self.name.unit.as_deref(),
        }
    }

    /// Its name as words, with its unit.
    pub fn format_label(&self) -> String {
        let phrase = &self.name.phrase;
        match self.unit() {
            Some(unit) if !phrase.ends_with(&format!(" {unit}")) => format!("{phrase} ({unit})"),
            _ => phrase.clone(),
        }
    }

    /// Empty for text that holds no numbers.
    pub fn read_numbers(&self) -> Vec<f64> {
        self.typed_column().to_f64().unwrap_or_default()
    }

    pub fn build_channel(&self, kind: FieldType) -> Channel {
        Channel { field: Some(escape_field(self.column_name())), kind: Some(kind), ..Channel::default() }
    }

    pub fn get_categories(&self) -> &Categories {
        self.categories.get_or_init(|| Categories::new(&self.source))
    }

    pub fn get_groups(&self) -> &Groups {
        &self.get_categories().groups
    }

    pub fn count_categories(&self) -> usize {
        self.get_groups().count()
    }

    /// The label of the category `code`, which is empty for blank cells.
    pub fn get_category_label(&self, code: usize) -> String {
        format_label(self.source.get(self.get_groups().first_rows[code]))
    }

    pub fn list_category_labels(&self) -> Vec<String> {
        (0..self.count_categories()).map(|code| self.get_category_label(code)).collect()
    }

    /// The expression whose result is a row's category label.
    pub fn format_key_expression(&self) -> String {
        let field = format_field(self.column_name());
        if self.is_text() { format!("trim({field})") } else { field }
    }

    pub fn retain_rows(&mut self, rows: &[usize]) {
        self.source = Cow::Owned(take_rows(&self.source, rows));
        self.parsed = self.parsed.as_ref().map(|column| Cow::Owned(take_rows(column, rows)));
        self.summary = Summary::new(&self.read_numbers());
        self.categories.take();
    }
}

fn format_label(cell: Value) -> String {
    if Identity::of(cell) == Identity::Blank { String::new() } else { format_key(cell).trim().to_owned() }
}

/// The same for labels that differ only in case, Unicode form, spacing or a final period.
fn normalize_label(label: &str) -> String {
    let composed: String = label.nfkc().collect();
    let words = Vec::from_iter(composed.split_whitespace()).join(" ");
    if words.chars().count() < MIN_CASE_FOLDED_CHARS { words } else { words.trim_suffix('.').to_lowercase() }
}

impl Categories {
    fn new(column: &Column) -> Self {
        let groups = Groups::from_column(column);
        if column.kind() != Kind::Text || groups.count() > MAX_CASE_FOLDED_CATEGORIES {
            return Self { groups, aliases: Vec::new() };
        }
        let mut codes_by_key = HashMap::default();
        let mut new_codes = Vec::new();
        let mut aliases = Vec::new();
        for &row in &groups.first_rows {
            let label = format_label(column.get(row));
            let key = normalize_label(&label);
            let next_code = codes_by_key.len();
            let code = *codes_by_key.entry(key).or_insert(next_code);
            if code != next_code {
                aliases.push((label, code));
            }
            new_codes.push(code);
        }
        if aliases.is_empty() {
            return Self { groups, aliases };
        }
        Self { groups: Groups::from_keys(groups.codes.iter().map(|&code| new_codes[code as usize])), aliases }
    }
}
