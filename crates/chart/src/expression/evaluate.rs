//! Evaluates an expression for each row of some columns, of which there is at least one.

use std::borrow::Cow;
use std::cmp::Ordering;

use lazulite_dataset::{Column, Strings, TimeUnit, Value, Values};

use super::{Constant, Expression, Function, Node, Operator};
use crate::columns::{build_number_column, build_time_column, find_column, format_number};
use crate::limits::MAX_CALCULATED_TEXT_BYTES;
use crate::scale::calendar;

impl Expression {
    /// The results as a column: of text if any result is text, or else of booleans, times or numbers.
    pub fn evaluate(&self, columns: &[&Column], name: &str) -> Result<Column, String> {
        let row_count = columns[0].len();
        let columns = self.bind_columns(columns)?;
        let results = || (0..row_count).map(|row| self.root.evaluate(&columns, row));
        let mut numbers = Vec::with_capacity(row_count);
        let mut has_only_booleans = true;
        let mut has_only_times = true;
        for result in results() {
            match result {
                Value::Text(_) => return collect_text(name, results()),
                Value::Null => numbers.push(f64::NAN),
                value => {
                    has_only_booleans &= matches!(value, Value::Bool(_));
                    has_only_times &= matches!(value, Value::Date(_) | Value::Timestamp { .. });
                    numbers.push(to_number(value));
                }
            }
        }
        Ok(match (has_only_booleans, has_only_times) {
            (true, false) => {
                let values = Values::Bool(numbers.iter().map(|&number| number == 1.0).collect());
                Column::new(name, values).with_nulls(numbers.iter().map(|number| number.is_nan()).collect())
            }
            (false, true) => build_time_column(name, &numbers),
            _ => build_number_column(name, numbers),
        })
    }

    /// The indexes of the rows for which the result is truthy.
    pub fn select_rows(&self, columns: &[&Column]) -> Result<Vec<usize>, String> {
        let row_count = columns[0].len();
        let columns = self.bind_columns(columns)?;
        Ok((0..row_count).filter(|&row| is_truthy(self.root.evaluate(&columns, row))).collect())
    }

    fn bind_columns<'a>(&self, columns: &[&'a Column]) -> Result<Vec<&'a Column>, String> {
        let columns = self.fields.iter().map(|name| find_column(columns, name));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        self.root.reject_text_addition(&columns)?;
        Ok(columns)
    }
}

fn collect_text<'a>(name: &str, results: impl Iterator<Item = Value<'a>>) -> Result<Column, String> {
    let mut strings = Strings::default();
    let mut nulls = Vec::new();
    let mut byte_count = 0;
    for result in results {
        let text = if result == Value::Null { Cow::Borrowed("") } else { format_key(result) };
        byte_count += text.len();
        if byte_count > MAX_CALCULATED_TEXT_BYTES {
            return Err(format!("the results are over the limit of {} MiB", MAX_CALCULATED_TEXT_BYTES >> 20));
        }
        strings.push(&text);
        nulls.push(result == Value::Null);
    }
    Ok(Column::new(name, Values::Text(strings)).with_nulls(nulls))
}

impl Constant {
    fn to_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Number(number) => Value::Float(*number),
            Self::Text(text) => Value::Text(text),
        }
    }
}

impl Node {
    fn evaluate<'a>(&'a self, columns: &[&'a Column], row: usize) -> Value<'a> {
        let evaluate = |node: &'a Self| node.evaluate(columns, row);
        match self {
            Self::Constant(constant) => constant.to_value(),
            Self::Field(index) => columns[*index].get(row),
            Self::Not(operand) => Value::Bool(!is_truthy(evaluate(operand))),
            Self::Binary(operator, operands) => operator.apply(evaluate(&operands[0]), || evaluate(&operands[1])),
            Self::Conditional(parts) => evaluate(&parts[if is_truthy(evaluate(&parts[0])) { 1 } else { 2 }]),
            Self::Call(function, arguments) => function.apply(arguments.iter().map(evaluate)),
            Self::Lookup(entries, key) => {
                entries.get(&*format_key(evaluate(key))).map_or(Value::Null, Constant::to_value)
            }
        }
    }

    /// Returns whether the result may be text. JavaScript's `+` joins text, which is not implemented.
    fn reject_text_addition(&self, columns: &[&Column]) -> Result<bool, String> {
        let check_all = |nodes: &[Self]| {
            nodes.iter().try_fold(false, |found, node| Ok::<_, String>(node.reject_text_addition(columns)? || found))
        };
        Ok(match self {
            Self::Constant(constant) => matches!(constant, Constant::Text(_)),
            Self::Field(index) => matches!(columns[*index].values(), Values::Text(_)),
            Self::Not(operand) => operand.reject_text_addition(columns).map(|_| false)?,
            Self::Binary(operator, operands) => match (operator, check_all(&operands[..])?) {
                (Operator::Add, true) => return Err("\"+\" on text is not supported; add numbers only".into()),
                (operator, has_text) => has_text && matches!(operator, Operator::Or | Operator::And),
            },
            Self::Conditional(parts) => check_all(&parts[..1]).and_then(|_| check_all(&parts[1..]))?,
            Self::Call(function, arguments) => check_all(arguments).map(|_| matches!(function, Function::Trim))?,
            Self::Lookup(entries, key) => {
                key.reject_text_addition(columns)?;
                entries.values().any(|constant| matches!(constant, Constant::Text(_)))
            }
        })
    }
}

impl Operator {
    fn apply<'a>(self, left: Value<'a>, right: impl FnOnce() -> Value<'a>) -> Value<'a> {
        let is_ordered = |right: Value, test: fn(Ordering) -> bool| Value::Bool(compare(left, right).is_some_and(test));
        match self {
            Self::Or if is_truthy(left) => left,
            Self::And if !is_truthy(left) => left,
            Self::Or | Self::And => right(),
            Self::Equal { strict } => Value::Bool(are_equal(left, right(), strict)),
            Self::NotEqual { strict } => Value::Bool(!are_equal(left, right(), strict)),
            Self::Less => is_ordered(right(), Ordering::is_lt),
            Self::LessOrEqual => is_ordered(right(), Ordering::is_le),
            Self::Greater => is_ordered(right(), Ordering::is_gt),
            Self::GreaterOrEqual => is_ordered(right(), Ordering::is_ge),
            Self::Add => Value::Float(to_number(left) + to_number(right())),
            Self::Subtract => Value::Float(to_number(left) - to_number(right())),
            Self::Multiply => Value::Float(to_number(left) * to_number(right())),
            Self::Divide => Value::Float(to_number(left) / to_number(right())),
            Self::Remainder => Value::Float(to_number(left) % to_number(right())),
        }
    }
}

impl Function {
    fn apply<'a>(self, mut arguments: impl Iterator<Item = Value<'a>>) -> Value<'a> {
        let first = arguments.next().unwrap_or(Value::Null);
        match (self, first) {
            (Self::IsValid, Value::Float(number)) => Value::Bool(!number.is_nan()),
            (Self::IsValid, value) => Value::Bool(value != Value::Null),
            (Self::Floor, value) => Value::Float(to_number(value).floor()),
            (Self::Round, value) => Value::Float((to_number(value) + 0.5).floor()),
            (Self::Trim, Value::Text(text)) => Value::Text(text.trim()),
            (Self::Trim, value) => value,
            (Self::DateTime, year) => {
                let mut parts = [to_number(year), 0.0, 1.0, 0.0, 0.0, 0.0];
                parts[1..].iter_mut().zip(arguments).for_each(|(part, value)| *part = to_number(value));
                let to_value = |time| Value::Timestamp { ticks: time as i64, unit: TimeUnit::Milli, offset: None };
                calendar::from_parts(parts).map_or(Value::Null, to_value)
            }
        }
    }
}

/// The text that JavaScript uses for `value` as an object's key, except that dates are in ISO 8601.
pub(crate) fn format_key(value: Value<'_>) -> Cow<'_, str> {
    match value {
        Value::Null => "null".into(),
        Value::Text(text) => text.into(),
        Value::Float(number) => format_number(number).into(),
        Value::Decimal { scale: 1.., .. } => format_number(to_number(value)).into(),
        _ => value.to_string().into(),
    }
}

fn to_number(value: Value) -> f64 {
    match value {
        Value::Null => 0.0,
        Value::Text(text) if text.trim().is_empty() => 0.0,
        Value::Text(text) => text.trim().parse().unwrap_or(f64::NAN),
        Value::Bool(value) => value.into(),
        Value::Int(value) => value as f64,
        Value::Decimal { units, scale } => units as f64 / 10_f64.powi(scale.into()),
        Value::Float(number) => number,
        Value::Date(days) => f64::from(days) * calendar::DAY,
        Value::Timestamp { ticks, unit, .. } => ticks as f64 / (unit.per_second() / 1000) as f64,
    }
}

fn is_truthy(value: Value) -> bool {
    match value {
        Value::Text(text) => !text.is_empty(),
        Value::Date(_) | Value::Timestamp { .. } => true,
        _ => to_number(value).abs() > 0.0,
    }
}

fn compare(left: Value, right: Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        // A date column is text in the file, and Vega-Lite's users compare it with text.
        (Value::Date(_) | Value::Timestamp { .. }, Value::Text(text)) => {
            to_number(left).partial_cmp(&calendar::parse(text)?)
        }
        (Value::Text(_), Value::Date(_) | Value::Timestamp { .. }) => compare(right, left).map(Ordering::reverse),
        _ => to_number(left).partial_cmp(&to_number(right)),
    }
}

fn are_equal(left: Value, right: Value, strict: bool) -> bool {
    let get_type = |value| match value {
        Value::Text(_) | Value::Date(_) | Value::Timestamp { .. } => "string",
        Value::Bool(_) => "boolean",
        _ => "number",
    };
    match (left, right) {
        (Value::Null, _) | (_, Value::Null) => left == right,
        _ if strict && get_type(left) != get_type(right) => false,
        _ => compare(left, right) == Some(Ordering::Equal),
    }
}
