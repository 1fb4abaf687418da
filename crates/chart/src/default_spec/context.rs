//! What every kind of chart is chosen from: the classified columns, the hints and the size of the picture.

use std::ptr;

use lazulite_dataset::OptionSyntax;

use super::classify::describe_unreadable;
use super::measures::get_priority;
use super::profile::{Additivity, Profile, Role};
use super::statistics::compute_explained_variance;
use super::{Hints, Style};
use crate::draw::{Capacity, Colors};
use crate::error::refuse;
use crate::spec::Aggregate;
use crate::{Options, Result};

/// The colours of a theme.
pub const MAX_SERIES: usize = 8;
/// Each category that is considered costs a pass over the rows.
const MAX_CONSIDERED_CATEGORIES: usize = 16;
/// A category that explains less of a measure's variance than this is not worth a colour.
pub const MIN_EXPLAINED_VARIANCE: f64 = 0.05;

pub struct Context<'p> {
    pub profiles: &'p [Profile<'p>],
    pub hints: &'p Hints,
    pub capacity: Capacity<'p>,
    pub colors: &'static Colors,
    pub syntax: OptionSyntax,
    pub given_x: Option<&'p Profile<'p>>,
    pub given_color: Option<&'p Profile<'p>>,
    /// Whether the user named a category as y and a measure as x, which asks for horizontal bars.
    pub is_transposed: bool,
    /// The measures that the user named, or else all, best first. With none, rows are counted.
    pub measures: Vec<&'p Profile<'p>>,
}

impl<'p> Context<'p> {
    pub fn new(profiles: &'p [Profile<'p>], hints: &'p Hints, options: &'p Options) -> Result<Self> {
        let find = |name: &String| profiles.iter().find(|profile| profile.column_name() == name);
        let mut context = Self {
            profiles,
            hints,
            capacity: Capacity::new(options),
            colors: Colors::of(options.theme),
            syntax: options.syntax,
            given_x: hints.x.as_ref().and_then(find),
            given_color: hints.color.as_ref().and_then(find),
            is_transposed: false,
            measures: Vec::new(),
        };
        for measure in hints.y.iter().filter_map(find) {
            if !context.measures.iter().any(|known| ptr::eq(*known, measure)) {
                context.measures.push(measure);
            }
        }
        if let (Some(x), [y]) = (context.given_x, &context.measures[..])
            && x.role == Role::Measure
            && y.role == Role::Category
            && !y.is_numeric()
        {
            context.given_x = Some(y);
            context.measures = vec![x];
            context.is_transposed = true;
        }
        if hints.aggregate == Some(Aggregate::Count) {
            context.measures.clear();
        } else if hints.y.is_empty() {
            context.measures = context.iter_unassigned().filter(|profile| profile.role == Role::Measure).collect();
            context.measures.sort_by_key(|measure| get_priority(measure));
        }
        context.check_hints()?;
        Ok(context)
    }

    fn check_hints(&self) -> Result<()> {
        if self.hints.style == Some(Style::Pie) && self.given_color.is_some() {
            refuse!(Options, "--color: a pie takes its colours from --x; remove --color, or use --mark bar");
        }
        let has_no_numbers = |measure: &&&Profile| !measure.is_numeric() || measure.summary.count == 0;
        let Some(measure) = self.measures.iter().find(has_no_numbers) else { return Ok(()) };
        let name = measure.column_name();
        match &measure.role {
            Role::Unreadable(cause) => refuse!(Data, "--y: {cause}"),
            Role::Empty => refuse!(Data, "nothing to draw: column {name:?} has no values; name another with --y"),
            _ => {
                let example = measure.source.iter().map(|cell| cell.to_string()).find(|text| !text.is_empty());
                refuse!(
                    Options,
                    "--y: {}, or name it with --x or --color",
                    describe_unreadable(name, &example.unwrap_or_default())
                )
            }
        }
    }

    /// The columns that no hint names.
    pub fn iter_unassigned(&self) -> impl Iterator<Item = &'p Profile<'p>> + use<'p> {
        let Hints { x, y, color, .. } = self.hints;
        self.profiles
            .iter()
            .filter(move |profile| !x.iter().chain(y).chain(color).any(|name| name == profile.column_name()))
    }

    /// The unassigned categories that have several values, except those in `used`.
    pub fn list_categories(&self, used: &[&Profile]) -> Vec<&'p Profile<'p>> {
        let is_category = |profile: &&Profile| {
            profile.role == Role::Category
                && !used.iter().any(|used| ptr::eq(*used, *profile))
                && profile.count_categories() > 1
        };
        let mut categories: Vec<_> =
            self.iter_unassigned().filter(is_category).take(MAX_CONSIDERED_CATEGORIES).collect();
        categories.sort_by_key(|profile| !profile.is_variable());
        categories
    }

    /// The one of `categories` that explains most of the variance of `measure`, with that share.
    pub fn find_most_explanatory(categories: &[&'p Profile<'p>], measure: &Profile) -> Option<(&'p Profile<'p>, f64)> {
        let numbers = measure.read_numbers();
        let shares =
            categories.iter().map(|&category| (category, compute_explained_variance(category.get_groups(), &numbers)));
        // A label is easier to read than a numeric code, and the first of equals is the likelier subject.
        let get_score = |(category, share): &(&Profile, f64)| if category.is_text() { *share } else { share / 2.0 };
        shares.rev().max_by(|a, b| get_score(a).total_cmp(&get_score(b)))
    }

    /// The category that says what each row's value measures, unless it is in `used`.
    pub fn find_variable(&self, used: &[&Profile]) -> Option<&'p Profile<'p>> {
        let variable = self.list_categories(used).first().copied();
        variable.filter(|category| category.is_variable() && !self.measures.is_empty())
    }

    pub fn get_index(&self, profile: &Profile) -> usize {
        self.profiles.iter().position(|other| ptr::eq(other, profile)).unwrap_or_default()
    }

    pub fn row_count(&self) -> usize {
        self.profiles[0].source.len()
    }

    pub fn get_aggregate(&self, measure: &Profile) -> Aggregate {
        self.hints.aggregate.unwrap_or(match measure.additivity {
            Additivity::Flow | Additivity::Stock => Aggregate::Sum,
            Additivity::None => Aggregate::Mean,
        })
    }

    /// Whether the first measure, or else the count of rows, adds up.
    pub fn is_additive(&self) -> bool {
        self.measures.first().is_none_or(|measure| self.get_aggregate(measure) == Aggregate::Sum)
    }

    /// A field name that starts as `name` and is no column's.
    pub fn create_field_name(&self, name: &str) -> String {
        let mut name = name.to_owned();
        while self.profiles.iter().any(|profile| profile.column_name() == name) {
            name.push('_');
        }
        name
    }

    /// `flags` on the command line, and the key of the spec in a job.
    pub fn format_remedy(&self, flags: &'static str) -> &'static str {
        match self.syntax {
            OptionSyntax::Flags => flags,
            OptionSyntax::JobKeys => "a spec in the job's \"chart\"",
        }
    }
}
