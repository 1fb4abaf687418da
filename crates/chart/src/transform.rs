//! Checks and applies a spec's transforms. A fold is only checked here: `data` applies it without copying rows.

use std::borrow::Cow;

use lazulite_dataset::{Column, Table};

use crate::columns::{Groups, apply_aggregate, build_number_column, build_time_column, find_column, take_rows};
use crate::error::refuse;
use crate::expression::Expression;
use crate::limits::{MAX_SERIES, MAX_TRANSFORM_OPERATIONS, MAX_TRANSFORMS};
use crate::scale::calendar;
use crate::spec::{Aggregate, AggregatedField, OutputNames, TimeUnit, Transform, resolve_field};
use crate::{Error, Result};

/// A transform whose keys belong together.
pub enum Step<'a> {
    Calculate { expression: Expression, name: &'a str },
    Filter(Expression),
    TimeUnit { unit: TimeUnit, field: &'a str, name: &'a str },
    Aggregate { outputs: &'a [AggregatedField], groupby: &'a [String] },
    Fold { fields: &'a [String], names: [&'a str; 2] },
}

pub fn get_fold_names(names: Option<&OutputNames>) -> [&str; 2] {
    match names {
        Some(OutputNames::Two([key, value])) => [key, value],
        _ => ["key", "value"],
    }
}

pub fn parse_steps(transforms: &[Transform]) -> Result<Vec<Step<'_>>> {
    if transforms.len() > MAX_TRANSFORMS {
        refuse!(Spec, "transform: {} steps are over the limit of {MAX_TRANSFORMS}", transforms.len());
    }
    let parse = |(index, transform)| {
        parse_step(transform, index + 1 == transforms.len()).map_err(|cause| format_step_error(index, &cause))
    };
    transforms.iter().enumerate().map(parse).collect()
}

fn format_step_error(index: usize, cause: &str) -> Error {
    Error::Spec(format!("transform[{index}]: {cause}"))
}

fn parse_step(transform: &Transform, is_last: bool) -> Result<Step<'_>, String> {
    let Transform { calculate, filter, time_unit, field, aggregate, groupby, fold, names } = transform;
    let kinds = [calculate.is_some(), filter.is_some(), time_unit.is_some(), aggregate.is_some(), fold.is_some()];
    let has_one_kind = kinds.into_iter().filter(|&is_present| is_present).count() == 1;
    let has_stray_key = (field.is_some() && time_unit.is_none()) || (groupby.is_some() && aggregate.is_none());
    let step = match names {
        _ if !has_one_kind || has_stray_key => None,
        Some(OutputNames::One(name)) => match (calculate, time_unit.zip(field.as_deref())) {
            (Some(source), _) => Some(Step::Calculate { expression: Expression::parse(source)?, name }),
            (None, time) => time.map(|(unit, field)| Step::TimeUnit { unit, field, name }),
        },
        None if let Some(source) = filter => Some(Step::Filter(Expression::parse(source)?)),
        None if let Some(outputs) = aggregate => {
            Some(Step::Aggregate { outputs, groupby: groupby.as_deref().unwrap_or_default() })
        }
        _ => fold.as_deref().map(|fields| Step::Fold { fields, names: get_fold_names(names.as_ref()) }),
    };
    match step {
        Some(Step::Fold { fields, .. }) if !is_last || !(1..=MAX_SERIES).contains(&fields.len()) => {
            Err(format!("a fold must be the last transform, and name 1 to {MAX_SERIES} columns"))
        }
        Some(Step::Aggregate { outputs: [], .. }) => Err("\"aggregate\" is empty; add an {op, field, as}".into()),
        Some(step) => Ok(step),
        None => {
            Err("expected {calculate, as}, {filter}, {timeUnit, field, as}, {aggregate, groupby} or {fold, as}".into())
        }
    }
}

/// Applies `steps` to the columns `names` of `table`. Returns `None` if they change nothing.
pub fn apply_steps(steps: &[Step], table: &Table, names: &[String]) -> Result<Option<Table>> {
    if matches!(steps, [] | [Step::Fold { .. }]) {
        return Ok(None);
    }
    let count_operations = |step: &Step| match step {
        Step::Calculate { expression, .. } | Step::Filter(expression) => expression.node_count() + names.len(),
        Step::Aggregate { outputs, groupby } => outputs.len() + groupby.len(),
        Step::TimeUnit { .. } | Step::Fold { .. } => 1,
    };
    let operation_count = steps.iter().map(count_operations).sum::<usize>().saturating_mul(table.rows());
    if operation_count > MAX_TRANSFORM_OPERATIONS {
        refuse!(Spec, "transform: {operation_count} operations are over the limit of {MAX_TRANSFORM_OPERATIONS}");
    }
    let mut columns = names.iter().map(|name| table.column(name).map(Cow::Borrowed)).collect::<Result<Vec<_>, _>>()?;
    for (index, step) in steps.iter().enumerate() {
        apply_step(step, &mut columns).map_err(|cause| format_step_error(index, &cause))?;
    }
    Ok(Some(Table::new(columns.into_iter().map(Cow::into_owned).collect())?))
}

fn apply_step(step: &Step, columns: &mut Vec<Cow<Column>>) -> Result<(), String> {
    let inputs: Vec<&Column> = columns.iter().map(Cow::as_ref).collect();
    let outputs = match *step {
        Step::Calculate { ref expression, name } => vec![expression.evaluate(&inputs, name)?],
        Step::Filter(ref expression) => {
            let rows = expression.select_rows(&inputs)?;
            inputs.iter().map(|column| take_rows(column, &rows)).collect()
        }
        Step::TimeUnit { unit, field, name } => {
            let mut times = read_numbers(&inputs, field)?;
            if times.iter().copied().any(calendar::out_of_range) {
                return Err(format!("field {field:?} has a date outside the years 0 to 9999"));
            }
            times.iter_mut().filter(|time| !time.is_nan()).for_each(|time| *time = unit.apply(*time));
            vec![build_time_column(name, &times)]
        }
        Step::Aggregate { outputs, groupby } => {
            let aggregated = aggregate_rows(&inputs, outputs, groupby)?;
            columns.clear();
            aggregated
        }
        Step::Fold { .. } => Vec::new(),
    };
    for output in outputs {
        columns.retain(|column| column.name() != output.name());
        columns.push(Cow::Owned(output));
    }
    Ok(())
}

fn find_field<'a>(columns: &[&'a Column], field: &str) -> Result<&'a Column, String> {
    let name = resolve_field(field, columns.iter().map(|column| column.name())).map_err(|error| error.to_string())?;
    find_column(columns, name)
}

fn read_numbers(columns: &[&Column], field: &str) -> Result<Vec<f64>, String> {
    find_field(columns, field)?.to_f64().ok_or_else(|| format!("field {field:?} is text; name another field"))
}

fn aggregate_rows(columns: &[&Column], outputs: &[AggregatedField], groupby: &[String]) -> Result<Vec<Column>, String> {
    let keys = groupby.iter().map(|field| find_field(columns, field)).collect::<Result<Vec<_>, _>>()?;
    let row_count = columns[0].len();
    let all_rows = Groups::from_keys(std::iter::repeat_n((), row_count));
    let groups = keys.iter().fold(all_rows, |groups, key| groups.intersect(&Groups::from_column(key)));
    let mut rows: Vec<usize> = (0..row_count).collect();
    rows.sort_by_key(|&row| groups.codes[row]);

    let mut results: Vec<Column> = keys.iter().map(|key| take_rows(key, &groups.first_rows)).collect();
    let mut group_values = Vec::new();
    for AggregatedField { op, field, name } in outputs {
        let values = match field {
            _ if *op == Aggregate::Count => vec![1.0; row_count],
            Some(field) => read_numbers(columns, field)?,
            None => return Err(format!("the aggregate {name:?} has no \"field\"; add it")),
        };
        let aggregate_group = |group: &[usize]| {
            group_values.clear();
            group_values.extend(group.iter().map(|&row| values[row]).filter(|value| value.is_finite()));
            apply_aggregate(*op, &mut group_values)
        };
        let aggregates = rows.chunk_by(|&a, &b| groups.codes[a] == groups.codes[b]).map(aggregate_group);
        results.push(build_number_column(name, aggregates.collect()));
    }
    Ok(results)
}
