//! A draft's title and subtitle, and its notes on what it leaves out.

use std::ptr;

use super::Style;
use super::context::Context;
use super::draft::Draft;
use super::name::{capitalize, format_list, to_common_noun};
use super::profile::{Profile, Role};
use crate::spec::{Aggregate, Title, unescape_field};

/// The most names that a title lists.
const MAX_LISTED_NAMES: usize = 4;

impl Draft<'_> {
    pub fn describe_omissions(&mut self, context: &Context, totals: Vec<String>) {
        let quote_all =
            |names: &[String]| format_list(&Vec::from_iter(names.iter().map(|name| format!("{name:?}"))), 9);
        if !totals.is_empty() {
            self.notes.push(format!("left out the rows of {}, which total the others", quote_all(&totals)));
        }
        let x_name = self.x.channel.field.as_deref().map(unescape_field);
        let is_shown = |measure: &Profile| {
            x_name.as_deref() == Some(measure.column_name())
                || self.measures.iter().chain(&self.used_columns).any(|shown| ptr::eq(*shown, measure))
        };
        let omitted: Vec<_> = context.measures.iter().filter(|measure| !is_shown(measure)).collect();
        if !omitted.is_empty() {
            let names: Vec<_> = omitted.iter().map(|measure| measure.column_name().to_owned()).collect();
            let remedy = match context.hints.y.is_empty() {
                true => format!("choose the columns with {}", context.format_remedy("--y or a spec")),
                false => "this chart cannot show them all: draw them one at a time, or raise --height".to_owned(),
            };
            self.notes.push(format!("left out {}; {remedy}", quote_all(&names)));
        }
        let mut hidden = totals;
        hidden.extend(omitted.iter().map(|measure| measure.name.phrase.clone()));
        if context.hints.y.is_empty() {
            for profile in context.iter_unassigned().filter(|profile| !is_shown(profile)) {
                if let Role::Unreadable(cause) = &profile.role {
                    self.notes.push(format!("left out {:?}: {cause}", profile.column_name()));
                }
            }
        }
        // Keys come first or in order. Other numbers under such a name may be amounts after all.
        let is_doubtful = |profile: &&Profile| {
            profile.role == Role::Identifier
                && profile.is_numeric()
                && !profile.summary.is_increasing
                && !is_shown(profile)
        };
        let identifiers: Vec<_> =
            context.profiles[1..].iter().filter(is_doubtful).map(|profile| profile.column_name().to_owned()).collect();
        if !identifiers.is_empty() && context.hints.y.is_empty() {
            let remedy = context.format_remedy("--y");
            self.notes.push(format!("left out {} as identifiers; to draw one, use {remedy}", quote_all(&identifiers)));
        }
        if !hidden.is_empty() {
            self.subtitles.push(format!("Not shown: {}", format_list(&hidden, MAX_LISTED_NAMES)));
        }
        let is_asked = context.hints.aggregate.is_some() || self.style == Style::Histogram;
        if context.measures.is_empty() && self.measures.is_empty() && !is_asked {
            self.notes.push(format!(
                "no column holds amounts, so the rows are counted; to draw a column, use {}",
                context.format_remedy("--y")
            ));
        }
    }

    /// `text`, which names `measure`, with its aggregate, as in "total sales".
    pub fn format_aggregated(&self, context: &Context, measure: &Profile, text: &str) -> String {
        let aggregate = self.get_aggregate(context, measure);
        match aggregate {
            _ if !self.is_aggregated => text.to_owned(),
            Aggregate::Sum if measure.name.has_word("total sum") => format!("sum of {text}"),
            _ if aggregate != Aggregate::Sum && measure.name.has_word("avg average mean median min max total") => {
                format!("{} of {text}", get_adjective(aggregate))
            }
            _ => format!("{} {text}", get_adjective(aggregate)),
        }
    }

    pub fn build_title(&mut self, context: &Context) -> Title {
        let has_common_aggregate = self.get_common_aggregate(context).is_some();
        let format_measure = |(index, measure): (usize, &&Profile)| match index > 0 && has_common_aggregate {
            true => measure.name.phrase.clone(),
            false => self.format_aggregated(context, measure, &measure.name.phrase),
        };
        let subject = match self.measures[..] {
            [] => "count".to_owned(),
            [first, ..] if self.has_columns_as_x => self.format_aggregated(context, first, "values"),
            _ => format_list(&Vec::from_iter(self.measures.iter().enumerate().map(format_measure)), MAX_LISTED_NAMES),
        };
        let x = if self.is_scatter { self.x.phrase.clone() } else { to_common_noun(&self.x.phrase) };
        let color = self.color.as_ref().map(|color| to_common_noun(&color.phrase));
        let text = self.title.take().unwrap_or_else(|| match (color, self.is_scatter) {
            (None, true) => format!("{subject} vs. {x}"),
            (Some(color), true) => format!("{subject} vs. {x}, by {color}"),
            (Some(color), false) if color != x => format!("{subject} by {x} and {color}"),
            _ => format!("{subject} by {x}"),
        });
        // A small picture needs the height for its plot. The notes say what the subtitle would.
        let has_subtitle = !self.subtitles.is_empty() && context.capacity.has_subtitle();
        if !has_subtitle {
            self.notes.extend(self.subtitles.iter().filter(|subtitle| !subtitle.starts_with("Not shown")).cloned());
        }
        Title {
            text: context.hints.title.clone().unwrap_or_else(|| capitalize(&text)),
            subtitle: has_subtitle.then(|| self.subtitles.join(". ")),
        }
    }
}

pub fn get_adjective(aggregate: Aggregate) -> &'static str {
    match aggregate {
        Aggregate::Count => "count",
        Aggregate::Sum => "total",
        Aggregate::Mean | Aggregate::Average => "mean",
        Aggregate::Median => "median",
        Aggregate::Min => "minimum",
        Aggregate::Max => "maximum",
    }
}
