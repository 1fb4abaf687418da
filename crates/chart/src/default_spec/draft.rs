//! The decisions that make up a chart, and the spec that they come to.

use super::Style;
use super::context::Context;
use super::measures::{Arrangement, Exclusions};
use super::profile::{Additivity, Profile};
use crate::Spec;
use crate::spec::{
    Aggregate, Channel, Mark, MarkType, OutputNames, Resolve, ResolveScale, Sharing, Shorthand, Transform,
};

const VEGA_LITE_SCHEMA: &str = "https://vega.github.io/schema/vega-lite/v6.json";

/// A channel, and what a title calls it.
#[derive(Clone, Default)]
pub struct Dimension {
    pub channel: Channel,
    pub phrase: String,
}

pub struct Draft<'p> {
    pub style: Style,
    pub x: Dimension,
    /// The width of the bins of x, if it has any.
    pub bin_step: f64,
    pub color: Option<Dimension>,
    /// With none, rows are counted.
    pub measures: Vec<&'p Profile<'p>>,
    /// The measure by which categories are ranked.
    pub ranking_measure: Option<&'p Profile<'p>>,
    /// Measures that are shown, but not on y.
    pub used_columns: Vec<&'p Profile<'p>>,
    /// Whether x is the names of the measures.
    pub has_columns_as_x: bool,
    /// Whether each measure has a panel.
    pub use_panels: bool,
    /// Whether each colour has a panel.
    pub has_color_panels: bool,
    pub is_aggregated: bool,
    /// Whether rows of different times are combined, so that a stock must not be summed.
    pub averages_stocks: bool,
    pub is_horizontal: bool,
    pub is_scatter: bool,
    pub has_log_y: bool,
    /// Whether colours are stacked where they add up. Otherwise bars stand side by side.
    pub stacks_colors: bool,
    pub marks_points: bool,
    pub transforms: Vec<Transform>,
    /// In place of one that is made from the names.
    pub title: Option<String>,
    pub subtitles: Vec<String>,
    pub notes: Vec<String>,
}

pub fn build_calculate(expression: String, name: &str) -> Transform {
    Transform { calculate: Some(expression), names: Some(OutputNames::One(name.into())), ..Transform::default() }
}

impl<'p> Draft<'p> {
    pub fn new(context: &Context, style: Style, ranking_measure: Option<&'p Profile<'p>>) -> Self {
        Self {
            style,
            x: Dimension::default(),
            bin_step: 0.0,
            color: None,
            measures: Vec::new(),
            ranking_measure,
            used_columns: Vec::new(),
            has_columns_as_x: false,
            use_panels: false,
            has_color_panels: false,
            is_aggregated: context.hints.aggregate.is_some(),
            averages_stocks: false,
            is_horizontal: false,
            is_scatter: false,
            has_log_y: false,
            stacks_colors: true,
            marks_points: false,
            transforms: Vec::new(),
            title: None,
            subtitles: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Whether x has a time unit or bins.
    pub fn is_grouped(&self) -> bool {
        self.x.channel.time_unit.is_some() || self.x.channel.bin.is_some()
    }

    pub fn set_measures(&mut self, arrangement: Arrangement<'p>) {
        self.measures = arrangement.measures;
        self.use_panels = arrangement.use_panels;
    }

    pub fn set_columns_as_x(&mut self, columns: Vec<&'p Profile<'p>>, phrase: &str) {
        self.measures = columns;
        self.has_columns_as_x = true;
        self.x.phrase = phrase.to_owned();
    }

    pub fn get_aggregate(&self, context: &Context, measure: &Profile) -> Aggregate {
        match self.ranking_measure {
            Some(representative) if self.has_columns_as_x => context.get_aggregate(representative),
            _ if self.averages_stocks && measure.additivity == Additivity::Stock => {
                context.hints.aggregate.unwrap_or(Aggregate::Mean)
            }
            _ => context.get_aggregate(measure),
        }
    }

    /// The spec, and the notes for its user.
    pub fn into_spec(mut self, context: &Context, exclusions: Exclusions) -> (Spec, Vec<String>) {
        let filters =
            exclusions.filters.into_iter().map(|filter| Transform { filter: Some(filter), ..Transform::default() });
        self.transforms.splice(..0, filters);
        self.describe_omissions(context, exclusions.labels);
        let title = self.build_title(context);
        let encoding = self.build_encoding(context);
        let kind = match self.style {
            Style::Line => MarkType::Line,
            Style::Area => MarkType::Area,
            Style::Bar | Style::Histogram => MarkType::Bar,
            Style::Point => MarkType::Point,
            Style::Pie => MarkType::Arc,
        };
        let marks_points = self.marks_points && kind == MarkType::Line;
        let spec = Spec {
            schema: Some(VEGA_LITE_SCHEMA.into()),
            description: None,
            title: Some(Shorthand::Full(title)),
            mark: if marks_points {
                Shorthand::Full(Mark { point: Some(true), ..kind.into() })
            } else {
                Shorthand::Short(kind)
            },
            transform: self.transforms,
            resolve: encoding.row.is_some().then_some(Resolve { scale: ResolveScale { y: Sharing::Independent } }),
            encoding,
        };
        (spec, self.notes)
    }

    /// The aggregate that all the measures have, if they have one.
    pub fn get_common_aggregate(&self, context: &Context) -> Option<Aggregate> {
        let first = self.get_aggregate(context, self.measures.first()?);
        (self.is_aggregated && self.measures.iter().all(|measure| self.get_aggregate(context, measure) == first))
            .then_some(first)
    }
}
