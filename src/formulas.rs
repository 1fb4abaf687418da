//! Text that a spreadsheet would run as a formula, unless an apostrophe comes first.

use lazulite_dataset::{self as dataset, Column, Table, Value, Values};

pub fn starts_like_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// Users' data is changed as little as can be: a lone sign or a number is harmless.
fn is_formula(text: &str) -> bool {
    let is_harmless = || text.trim().chars().count() < 2 || text.trim().parse::<f64>().is_ok();
    (starts_like_formula(text) || text.starts_with(['\t', '\r'])) && !is_harmless()
}

pub fn has_formula(column: &Column) -> bool {
    is_formula(column.name()) || matches!(column.values(), Values::Text(strings) if strings.iter().any(is_formula))
}

pub fn escape_formulas(table: Table) -> dataset::Result<Table> {
    let escape = |text: &str| if is_formula(text) { format!("'{text}") } else { text.to_owned() };
    let escaped = |column: &Column| {
        let values = match column.values() {
            Values::Text(strings) => Values::Text(strings.iter().map(escape).collect()),
            _ => return column.clone().with_name(escape(column.name())),
        };
        Column::new(escape(column.name()), values).with_nulls(column.iter().map(|value| value == Value::Null).collect())
    };
    Ok(Table::new(table.columns().iter().map(escaped).collect())?.with_name(table.name().map(str::to_owned)))
}
