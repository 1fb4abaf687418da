//! The tables and column types in a DataSet's inline XML Schema.

use quick_xml::events::BytesStart;

use super::events::{Events, attributes, local};
use crate::infer::{Offsets, Spelling};
use crate::{Error, Result};

/// The most elements in a schema, which is held in memory whole.
const MAX_ELEMENTS: usize = 500_000;

/// Names are as the XML has them, still escaped.
#[derive(Default)]
pub(super) struct Schema {
    pub tables: Vec<TableSchema>,
    /// The table that was written, where the others came along as its relations.
    pub main_table: Option<String>,
}

pub(super) struct TableSchema {
    pub name: String,
    pub columns: Vec<ColumnSchema>,
}

pub(super) struct ColumnSchema {
    pub name: String,
    pub spelling: Spelling,
    /// Whether this is the text of the row's own element.
    pub is_content: bool,
    ordinal: Option<usize>,
}

/// Reads the rest of an `xs:schema` element.
pub(super) fn read(events: &mut Events, start: &BytesStart) -> Result<Schema> {
    let mut schema = Schema::default();
    schema.find_tables(&Node::read(events, start, &mut 0)?);
    Ok(schema)
}

impl Schema {
    fn find_tables(&mut self, node: &Node) {
        if node.get("IsDataSet") == Some("true") {
            self.main_table = node.get("MainDataTable").map(str::to_owned);
        } else if let ("element", Some(name), Some(content)) =
            (&*node.name, node.get("name"), node.child("complexType"))
        {
            let mut columns = Vec::new();
            find_columns(content, name, &mut columns);
            self.tables.push(TableSchema { name: name.to_owned(), columns: in_order(columns) });
        }
        node.children.iter().for_each(|child| self.find_tables(child));
    }
}

fn find_columns(node: &Node, table: &str, columns: &mut Vec<ColumnSchema>) {
    for child in &node.children {
        let (name, is_content) = match &*child.name {
            // Nested tables, and the hidden keys that tie them to their parents.
            "element" | "attribute"
                if child.child("complexType").is_some() || child.get("use") == Some("prohibited") =>
            {
                continue;
            }
            "element" | "attribute" => (child.get("name").map(str::to_owned), false),
            "simpleContent" => {
                (Some(child.get("ColumnName").map_or_else(|| content_column(table), str::to_owned)), true)
            }
            _ => (None, false),
        };
        let ordinal = child.get("Ordinal").and_then(|ordinal| ordinal.parse().ok());
        columns.extend(name.map(|name| ColumnSchema { name, spelling: spelling(child), is_content, ordinal }));
        find_columns(child, table, columns);
    }
}

/// The name that .NET gives a row's own text when no schema names it.
pub(super) fn content_column(table: &str) -> String {
    format!("{table}_Text")
}

/// Columns with an ordinal take that place, and the others fill the rest.
fn in_order(columns: Vec<ColumnSchema>) -> Vec<ColumnSchema> {
    let (mut placed, others): (Vec<_>, Vec<_>) = columns.into_iter().partition(|column| column.ordinal.is_some());
    placed.sort_by_key(|column| column.ordinal);
    let (mut ordered, mut others) = (Vec::new(), others.into_iter());
    for column in placed {
        ordered.extend(others.by_ref().take(column.ordinal.unwrap_or(0).saturating_sub(ordered.len())));
        ordered.push(column);
    }
    ordered.extend(others);
    ordered
}

fn spelling(column: &Node) -> Spelling {
    let derived = column.child("simpleType").unwrap_or(column);
    let base = derived.child("restriction").or(derived.child("extension")).and_then(|node| node.get("base"));
    match (local(column.get("type").or(base).unwrap_or("string")), column.get("DataType").unwrap_or_default()) {
        (_, dotnet) if dotnet.starts_with("System.DateTimeOffset") => Spelling::Timestamp(Offsets::Keep),
        (_, dotnet) if dotnet.starts_with("System.DateOnly") => Spelling::Date,
        (_, dotnet) if dotnet.starts_with("System.Numerics.BigInteger") => Spelling::Int,
        ("boolean", _) => Spelling::Bool,
        ("byte" | "short" | "int" | "long", _) => Spelling::Int,
        (name, _) if name.starts_with("unsigned") || name.ends_with("nteger") => Spelling::Int,
        ("decimal", _) => Spelling::Decimal,
        ("float" | "double", _) => Spelling::Float,
        ("date", _) => Spelling::Date,
        ("dateTime", _) => Spelling::Timestamp(Offsets::Drop),
        _ => Spelling::Text,
    }
}

/// An element, with no prefixes on its names.
struct Node {
    name: String,
    attributes: Vec<(String, String)>,
    children: Vec<Node>,
}

impl Node {
    fn read(events: &mut Events, start: &BytesStart, count: &mut usize) -> Result<Self> {
        *count += 1;
        if *count > MAX_ELEMENTS {
            return Err(Error::new(format!("the schema is over the limit of {MAX_ELEMENTS} elements")));
        }
        let attributes =
            attributes(start).map(|pair| pair.map(|(name, value)| (local(name).to_owned(), value.into_owned())));
        let mut node = Self {
            name: local(start.name().0).to_owned(),
            attributes: attributes.collect::<Result<_>>()?,
            children: Vec::new(),
        };
        while let Some(child) = events.next_child()? {
            node.children.push(Self::read(events, &child, count)?);
        }
        Ok(node)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }
}
