//! The `$filter` parser.
//!
//! ```text
//! or         = and ("or" and)*
//! and        = not ("and" not)*
//! not        = "not" not | comparison
//! comparison = operand (("eq" | "ne" | "gt" | "ge" | "lt" | "le") operand)?
//! operand    = "(" or ")" | property | literal
//! literal    = string | "true" | "false" | number ("L" | "d" | "f" | "m")?
//!            | ("datetime" | "guid" | "binary" | "X") string
//! string     = "'" (character | "''")* "'"
//! ```
//!
//! A comparison is between one property and one literal. A property alone means that it is `true`.
//!
//! `True` and `False`, in any letter case, `INF` and `NaN` are valid property names too. They are literals wherever
//! one is required.

use super::{Comparison, Filter};
use crate::ErrorCode::{InvalidInput, NotImplemented};
use crate::entity::Value;
use crate::{Error, Result, Timestamp, limits, names};

impl Filter {
    /// An empty filter selects everything.
    pub fn parse(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Ok(Self::Constant(true));
        }
        let mut parser = Parser { text, rest: text.trim_start(), depth: 0 };
        let term = parser.or()?;
        if parser.rest.is_empty() { parser.condition(term) } else { Err(parser.error("'and', 'or' or the end")) }
    }
}

/// Reads the quoted string at the start of `text`, and returns it with what follows.
pub(crate) fn take_string(text: &str) -> Option<(String, &str)> {
    let (mut value, mut rest) = (String::new(), text.strip_prefix('\'')?);
    loop {
        let (piece, after) = rest.split_once('\'')?;
        value.push_str(piece);
        let Some(more) = after.strip_prefix('\'') else { return Some((value, after)) };
        value.push('\'');
        rest = more;
    }
}

enum Term {
    Property(String),
    Literal(Value<'static>),
    /// An integer with no `L` that Int32 cannot hold. Python's SDK means an Int64 by it, and Node's a Double.
    Wide(i64),
    Condition(Filter),
}

struct Parser<'a> {
    text: &'a str,
    /// Never starts with white space.
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn or(&mut self) -> Result<Term> {
        self.joined("or", Self::and, Filter::Or)
    }

    fn and(&mut self) -> Result<Term> {
        self.joined("and", Self::not, Filter::And)
    }

    fn joined(
        &mut self,
        word: &str,
        part: fn(&mut Self) -> Result<Term>,
        join: fn(Vec<Filter>) -> Filter,
    ) -> Result<Term> {
        let first = part(self)?;
        if self.word() != word {
            return Ok(first);
        }
        let mut conditions = vec![self.condition(first)?];
        while self.eat_word(word) {
            let next = part(self)?;
            conditions.push(self.condition(next)?);
        }
        Ok(Term::Condition(join(conditions)))
    }

    fn not(&mut self) -> Result<Term> {
        if !self.eat_word("not") {
            return self.comparison();
        }
        let inner = self.nested(Self::not)?;
        Ok(Term::Condition(Filter::Not(Box::new(self.condition(inner)?))))
    }

    fn comparison(&mut self) -> Result<Term> {
        use Comparison::{Eq, Ge, Gt, Le, Lt, Ne};
        let left = self.operand()?;
        let (comparison, mirrored) = match self.word() {
            "eq" => (Eq, Eq),
            "ne" => (Ne, Ne),
            "gt" => (Gt, Lt),
            "ge" => (Ge, Le),
            "lt" => (Lt, Gt),
            "le" => (Le, Ge),
            _ => return Ok(left),
        };
        self.advance(2);
        Ok(Term::Condition(match (left, self.operand()?) {
            (Term::Property(name), Term::Literal(value)) => Filter::Compare(name, comparison, value),
            (Term::Literal(value), Term::Property(name)) => Filter::Compare(name, mirrored, value),
            (Term::Property(name), Term::Wide(number)) => wide(&name, comparison, number),
            (Term::Wide(number), Term::Property(name)) => wide(&name, mirrored, number),
            (Term::Property(name), Term::Property(word)) if let Some(value) = parse_word_literal(&word) => {
                Filter::Compare(name, comparison, value)
            }
            (Term::Property(word), Term::Property(name)) if let Some(value) = parse_word_literal(&word) => {
                Filter::Compare(name, mirrored, value)
            }
            _ => return Err(NotImplemented.because("A comparison must be between a property and a constant.")),
        }))
    }

    fn operand(&mut self) -> Result<Term> {
        if self.rest.starts_with('(') {
            self.advance(1);
            let inner = self.nested(Self::or)?;
            if !self.rest.starts_with(')') {
                return Err(self.error("')'"));
            }
            self.advance(1);
            return Ok(inner);
        }
        let word = self.word();
        let after = &self.rest[word.len()..];
        let (term, rest) = match word {
            _ if after.starts_with('\'') => {
                let literal = take_string(after).and_then(|(text, rest)| Some((quoted(word, text)?, rest)));
                literal
                    .map(|(value, rest)| (Term::Literal(value), rest))
                    .ok_or_else(|| self.error("a valid constant"))?
            }
            "true" | "false" => (Term::Literal(Value::Boolean(word == "true")), after),
            "null" | "and" | "or" => return Err(self.error("a property or a constant other than null")),
            _ if names::is_identifier(word) && after.starts_with('(') => {
                return Err(NotImplemented.because(format!("A filter cannot call a function such as '{word}'.")));
            }
            _ if names::is_identifier(word) => (Term::Property(word.to_owned()), after),
            _ => (number(word).ok_or_else(|| self.error("a property or a constant"))?, after),
        };
        self.rest = rest.trim_start();
        Ok(term)
    }

    fn nested(&mut self, part: fn(&mut Self) -> Result<Term>) -> Result<Term> {
        if self.depth == limits::FILTER_DEPTH {
            return Err(InvalidInput.because(format!("The filter nests more than {} deep.", limits::FILTER_DEPTH)));
        }
        self.depth += 1;
        let term = part(self);
        self.depth -= 1;
        term
    }

    fn condition(&self, term: Term) -> Result<Filter> {
        match term {
            Term::Condition(filter) => Ok(filter),
            Term::Literal(Value::Boolean(value)) => Ok(Filter::Constant(value)),
            Term::Property(word) if let Some(Value::Boolean(value)) = parse_word_literal(&word) => {
                Ok(Filter::Constant(value))
            }
            Term::Property(name) => Ok(Filter::Compare(name, Comparison::Eq, Value::Boolean(true))),
            Term::Literal(_) | Term::Wide(_) => Err(self.error("a comparison")),
        }
    }

    fn word(&self) -> &'a str {
        let end = self.rest.find(|c: char| c.is_whitespace() || matches!(c, '(' | ')' | '\''));
        &self.rest[..end.unwrap_or(self.rest.len())]
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.word() == word;
        if found {
            self.advance(word.len());
        }
        found
    }

    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    fn error(&self, expected: &str) -> Error {
        let position = self.text[..self.text.len() - self.rest.len()].chars().count();
        InvalidInput.because(format!("Syntax error at position {position} in the filter: expected {expected}."))
    }
}

/// The value of a literal that has the form of a property name.
fn parse_word_literal(word: &str) -> Option<Value<'static>> {
    match word {
        "INF" => Some(Value::Double(f64::INFINITY)),
        "NaN" => Some(Value::Double(f64::NAN)),
        _ => word.to_ascii_lowercase().parse().ok().map(Value::Boolean),
    }
}

fn quoted(prefix: &str, text: String) -> Option<Value<'static>> {
    match &*prefix.to_ascii_lowercase() {
        "" => Some(Value::String(text.into())),
        "datetime" => Timestamp::parse_iso(&text).map(Value::DateTime),
        "guid" => text.parse().ok().map(Value::Guid),
        "x" | "binary" => {
            let (pairs, []) = text.as_bytes().as_chunks::<2>() else { return None };
            let digit = |byte: u8| char::from(byte).to_digit(16);
            let bytes = pairs.iter().map(|&[high, low]| Some((digit(high)? * 16 + digit(low)?) as u8));
            bytes.collect::<Option<Vec<_>>>().map(|bytes| Value::Binary(bytes.into()))
        }
        _ => None,
    }
}

fn number(word: &str) -> Option<Term> {
    if let Some(digits) = word.strip_suffix(['L', 'l']) {
        return digits.parse().ok().map(Value::Int64).map(Term::Literal);
    }
    let integer = word.parse().map(Value::Int32).map(Term::Literal).or_else(|_| word.parse().map(Term::Wide));
    let digits = if word == "-INF" { word } else { word.trim_suffix(['d', 'D', 'f', 'F', 'm', 'M']) };
    integer.ok().or_else(|| digits.parse().ok().map(Value::Double).map(Term::Literal))
}

fn wide(name: &str, comparison: Comparison, number: i64) -> Filter {
    let compare = |value| Filter::Compare(name.to_owned(), comparison, value);
    Filter::Or(vec![compare(Value::Int64(number)), compare(Value::Double(number as f64))])
}
