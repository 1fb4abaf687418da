//! The steps of a spec's `transform`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Aggregate, TimeUnit};

/// One of `{calculate, as}`, `{filter}`, `{timeUnit, field, as}`, `{aggregate, groupby}` and, last, `{fold, as}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Transform {
    /// An expression, whose result for each row is the field named by `as`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calculate: Option<String>,
    /// An expression, which is true for the rows to keep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// Rounds the times in `field` down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_unit: Option<TimeUnit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Leaves one row for each combination of the `groupby` fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aggregate: Option<Vec<AggregatedField>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groupby: Option<Vec<String>>,
    /// Turns these columns into two fields: the column's name, and its value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fold: Option<Vec<String>>,
    /// The name of the new field. A fold takes two, which are `key` and `value` by default.
    #[serde(rename = "as", skip_serializing_if = "Option::is_none")]
    pub names: Option<OutputNames>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name, or for a fold a list of two names")]
pub enum OutputNames {
    One(String),
    Two([String; 2]),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AggregatedField {
    pub op: Aggregate,
    /// Only a `count` needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(rename = "as")]
    pub name: String,
}
