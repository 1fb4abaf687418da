//! A subset of Vega's expressions, with JavaScript's rules for values. An expression sees one row and nothing else.
//!
//! ```text
//! expression = binary ["?" expression ":" expression]
//! binary     = unary (operator unary)*        from loosest:  ||   &&   == != === !==   < <= > >=   + -   * / %
//! unary      = ("!" | "-") unary | primary
//! primary    = number | string | "true" | "false" | "null" | "(" expression ")"
//!            | "datum" ("." name | "[" string "]")
//!            | function "(" expression ("," expression)* ")"
//!            | "{" [string ":" literal ("," string ":" literal)*] "}" "[" expression "]"
//! function   = "isValid" | "floor" | "round" | "trim" | "datetime"
//! ```

mod evaluate;
mod parse;

use foldhash::HashMap;

pub(crate) use evaluate::format_key;

/// A parsed expression.
#[derive(Clone, Debug)]
pub(crate) struct Expression {
    root: Node,
    /// The fields that it reads, each once.
    fields: Vec<String>,
    node_count: usize,
}

impl Expression {
    pub fn fields(&self) -> &[String] {
        &self.fields
    }

    pub fn node_count(&self) -> usize {
        self.node_count
    }
}

#[derive(Clone, Debug)]
enum Node {
    Constant(Constant),
    /// An index into `Expression::fields`.
    Field(usize),
    Not(Box<Node>),
    Binary(Operator, Box<[Node; 2]>),
    Conditional(Box<[Node; 3]>),
    Call(Function, Vec<Node>),
    Lookup(HashMap<String, Constant>, Box<Node>),
}

#[derive(Clone, Debug)]
enum Constant {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Or,
    And,
    Equal { strict: bool },
    NotEqual { strict: bool },
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy, Debug)]
enum Function {
    IsValid,
    Floor,
    Round,
    Trim,
    DateTime,
}

/// The source text that reads the field `name`.
pub(crate) fn format_field(name: &str) -> String {
    format!("datum[{}]", serde_json::Value::from(name))
}

/// The source text that maps the result of `key` through `entries`, or to null.
pub(crate) fn format_lookup<K: Into<String>, V: Into<serde_json::Value>>(
    entries: impl IntoIterator<Item = (K, V)>,
    key: &str,
) -> String {
    let object: serde_json::Value = entries.into_iter().collect();
    format!("{object}[{key}]")
}
