//! Parses an expression by precedence climbing.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::{Constant, Expression, Function, Node, Operator};
use crate::limits::MAX_EXPRESSION_NODES;

/// Each token with its precedence. A token comes before those that it starts with.
const OPERATORS: [(&str, u8, Operator); 15] = [
    ("||", 1, Operator::Or),
    ("&&", 2, Operator::And),
    ("===", 3, Operator::Equal { strict: true }),
    ("!==", 3, Operator::NotEqual { strict: true }),
    ("==", 3, Operator::Equal { strict: false }),
    ("!=", 3, Operator::NotEqual { strict: false }),
    ("<=", 4, Operator::LessOrEqual),
    (">=", 4, Operator::GreaterOrEqual),
    ("<", 4, Operator::Less),
    (">", 4, Operator::Greater),
    ("+", 5, Operator::Add),
    ("-", 5, Operator::Subtract),
    ("*", 6, Operator::Multiply),
    ("/", 6, Operator::Divide),
    ("%", 6, Operator::Remainder),
];

/// Each name with the number of arguments that it takes.
const FUNCTIONS: [(&str, RangeInclusive<usize>, Function); 5] = [
    ("isValid", 1..=1, Function::IsValid),
    ("floor", 1..=1, Function::Floor),
    ("round", 1..=1, Function::Round),
    ("trim", 1..=1, Function::Trim),
    ("datetime", 2..=6, Function::DateTime),
];

const MAX_EXCERPT_BYTES: usize = 30;

impl Expression {
    pub fn parse(source: &str) -> Result<Self, String> {
        let mut parser = Parser { rest: source.trim_start(), fields: Vec::new(), node_count: 0 };
        let root = parser.parse_expression()?;
        if !parser.rest.is_empty() {
            return Err(parser.format_error("an operator or the end"));
        }
        Ok(Self { root, fields: parser.fields, node_count: parser.node_count })
    }
}

struct Parser<'a> {
    /// The unread source, with no leading whitespace.
    rest: &'a str,
    fields: Vec<String>,
    node_count: usize,
}

impl<'a> Parser<'a> {
    fn format_error(&self, expected: &str) -> String {
        match &self.rest[..self.rest.floor_char_boundary(MAX_EXCERPT_BYTES)] {
            "" => format!("the expression ends early; expected {expected}"),
            found => format!("the expression is not supported at {found:?}; expected {expected}"),
        }
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        token
    }

    fn accept(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.accept(token) { Ok(()) } else { Err(self.format_error(&format!("{token:?}"))) }
    }

    fn peek_name(&self) -> &'a str {
        let is_name_character = |character: char| character.is_alphanumeric() || matches!(character, '_' | '$');
        self.rest.split(|character| !is_name_character(character)).next().unwrap_or_default()
    }

    fn parse_expression(&mut self) -> Result<Node, String> {
        let condition = self.parse_binary(0)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let consequent = self.parse_expression()?;
        self.expect(":")?;
        Ok(Node::Conditional(Box::new([condition, consequent, self.parse_expression()?])))
    }

    fn parse_binary(&mut self, min_precedence: u8) -> Result<Node, String> {
        let mut left = self.parse_unary()?;
        while let Some(&(token, precedence, operator)) = OPERATORS.iter().find(|entry| self.rest.starts_with(entry.0))
            && precedence >= min_precedence
        {
            self.advance(token.len());
            left = Node::Binary(operator, Box::new([left, self.parse_binary(precedence + 1)?]));
        }
        Ok(left)
    }

    /// Every recursion passes through here, so the limit on nodes bounds the depth too.
    fn parse_unary(&mut self) -> Result<Node, String> {
        self.node_count += 1;
        if self.node_count > MAX_EXPRESSION_NODES {
            return Err(format!("the expression is over the limit of {MAX_EXPRESSION_NODES} terms; split it"));
        }
        if self.accept("!") {
            return Ok(Node::Not(Box::new(self.parse_unary()?)));
        }
        if self.accept("-") {
            let operands = [Node::Constant(Constant::Number(-1.0)), self.parse_unary()?];
            return Ok(Node::Binary(Operator::Multiply, Box::new(operands)));
        }
        if self.accept("(") {
            let inner = self.parse_expression()?;
            return self.expect(")").map(|()| inner);
        }
        if self.accept("{") {
            return self.parse_lookup();
        }
        let name = self.peek_name();
        if name == "datum" {
            self.advance(name.len());
            return self.parse_field();
        }
        match FUNCTIONS.iter().find(|(known, ..)| *known == name) {
            Some((_, arity, function)) => self.parse_call(arity, *function),
            None => self.parse_constant().map(Node::Constant),
        }
    }

    fn parse_field(&mut self) -> Result<Node, String> {
        let name = if self.accept(".") {
            self.advance(self.peek_name().len()).to_owned()
        } else {
            self.expect("[")?;
            let name = self.parse_string()?;
            self.expect("]")?;
            name
        };
        let index = self.fields.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.fields.push(name);
            self.fields.len() - 1
        });
        Ok(Node::Field(index))
    }

    fn parse_call(&mut self, arity: &RangeInclusive<usize>, function: Function) -> Result<Node, String> {
        let name = self.advance(self.peek_name().len());
        self.expect("(")?;
        let mut arguments = vec![self.parse_expression()?];
        while self.accept(",") {
            arguments.push(self.parse_expression()?);
        }
        self.expect(")")?;
        if !arity.contains(&arguments.len()) {
            let (count, min, max) = (arguments.len(), arity.start(), arity.end());
            return Err(format!("{name}() has {count} arguments; expected at least {min} and at most {max}"));
        }
        Ok(Node::Call(function, arguments))
    }

    fn parse_lookup(&mut self) -> Result<Node, String> {
        let mut entries = HashMap::default();
        while !self.accept("}") {
            if !entries.is_empty() {
                self.expect(",")?;
            }
            let key = self.parse_string()?;
            self.expect(":")?;
            entries.insert(key, self.parse_constant()?);
        }
        self.expect("[")?;
        let key = self.parse_expression()?;
        self.expect("]")?;
        Ok(Node::Lookup(entries, Box::new(key)))
    }

    fn parse_constant(&mut self) -> Result<Constant, String> {
        if self.rest.starts_with(['"', '\'']) {
            return self.parse_string().map(Constant::Text);
        }
        let (length, constant) = match self.peek_name() {
            "null" => (4, Constant::Null),
            "true" => (4, Constant::Bool(true)),
            "false" => (5, Constant::Bool(false)),
            _ => self.peek_number().ok_or_else(|| {
                let functions = FUNCTIONS.map(|(name, ..)| name).join(", ");
                self.format_error(&format!("a value, datum.NAME, or one of the functions {functions}"))
            })?,
        };
        self.advance(length);
        Ok(constant)
    }

    fn peek_number(&self) -> Option<(usize, Constant)> {
        let bytes = self.rest.as_bytes();
        let is_part = |index: &usize| match bytes[*index] {
            b'+' | b'-' => *index == 0 || matches!(bytes[index - 1], b'e' | b'E'),
            byte => matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E'),
        };
        let length = (0..bytes.len()).take_while(is_part).count();
        Some((length, Constant::Number(self.rest[..length].parse().ok()?)))
    }

    /// Escapes are JSON's, and `\'`.
    fn parse_string(&mut self) -> Result<String, String> {
        let mut characters = self.rest.chars();
        let quote = characters.next().filter(|quote| matches!(quote, '"' | '\''));
        let mut json = String::from('"');
        while quote.is_some() {
            match characters.next() {
                None => break,
                character if character == quote => {
                    json.push('"');
                    let Ok(text) = serde_json::from_str(&json) else { break };
                    self.advance(self.rest.len() - characters.as_str().len());
                    return Ok(text);
                }
                Some('"') => json.push_str("\\\""),
                Some('\\') => match characters.next() {
                    Some('\'') | None => json.push('\''),
                    Some(escaped) => json.extend(['\\', escaped]),
                },
                Some(character) => json.push(character),
            }
        }
        Err(self.format_error("text in quotes, with JSON's escapes"))
    }
}
