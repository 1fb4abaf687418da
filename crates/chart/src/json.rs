//! Deserializes JSON that users write, such as specs and jobs, with errors in JSON's own terms.
//!
//! An error names the key, the value and what was expected. An integer may be written `800.0`, and a null key counts as
//! absent, except where Vega-Lite gives null a meaning.

use std::fmt::{self, Display};

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Expected, IntoDeserializer, Unexpected, Visitor};
use serde_json::Value;
use serde_path_to_error::{Path, Segment};

/// The keys for which null means "none" rather than "the default".
const NULLABLE_KEYS: [&str; 5] = ["title", "sort", "stack", "legend", "axis"];
const MAX_EXCERPT_BYTES: usize = 60;

/// Parses `json`, which may start with a byte-order mark. The error is one line.
pub fn from_slice<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    let json = json.trim_prefix("\u{feff}".as_bytes());
    let root: Value = serde_json::from_slice(json).map_err(|error| format_syntax_error(json, &error))?;
    from_value(&root)
}

/// The JSON Schema of what [`from_slice`] accepts as a `T`.
pub fn generate_schema<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::default().with_transform(RecursiveTransform(allow_null_defaults)).into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

/// A key that has a default may be null, as one that is an `Option` may.
fn allow_null_defaults(schema: &mut Schema) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    let has_default = |property: &&mut Value| property.get("default").is_some() || property["type"] == "array";
    for property in properties.values_mut().filter(has_default) {
        *property = serde_json::json!({"anyOf": [property.take(), {"type": "null"}]});
    }
}

pub(crate) fn from_value<T: DeserializeOwned>(root: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(Node(root)).map_err(|error| {
        let path = error.path();
        let cause = match (error.inner(), find_value(root, path)) {
            (Mismatch::Value(remedy), Some(value)) => format!("{} is not valid; {remedy}", excerpt(&value.to_string())),
            (mismatch, _) => mismatch.to_string(),
        };
        let is_root = path.iter().next().is_none();
        let message = if is_root { cause } else { format!("{}: {cause}", excerpt(&path.to_string())) };
        message.replace(char::is_control, " ")
    })
}

/// For `Shorthand`, which has taken a scalar from its deserializer and now passes it on.
pub(crate) fn from_scalar<T: DeserializeOwned, E: de::Error>(value: impl Into<Value>) -> Result<T, E> {
    T::deserialize(Node(&value.into())).map_err(E::custom)
}

fn format_syntax_error(json: &[u8], error: &serde_json::Error) -> String {
    let (line, column) = (error.line(), error.column());
    if json.trim_ascii().is_empty() {
        return "the JSON is empty; expected an object".into();
    }
    if error.is_eof() {
        return format!("line {line}: the JSON ends early; close every string, list and object");
    }
    let line_bytes = json.split(|&byte| byte == b'\n').nth(line.saturating_sub(1)).unwrap_or_default();
    let found = String::from_utf8_lossy(line_bytes.get(column.saturating_sub(1)..).unwrap_or_default());
    format!(
        "line {line}, column {column}: invalid JSON at {:?}; write one value, with double quotes around keys and text, \
         commas only between items, no comments, and under 128 levels of nesting",
        excerpt(found.trim_end())
    )
}

fn find_value<'a>(root: &'a Value, path: &Path) -> Option<&'a Value> {
    path.iter().try_fold(root, |value, segment| match segment {
        Segment::Seq { index } => value.get(index),
        Segment::Map { key } => value.get(key),
        Segment::Enum { .. } | Segment::Unknown => Some(value),
    })
}

fn excerpt(text: &str) -> String {
    let end = text.floor_char_boundary(MAX_EXCERPT_BYTES);
    if end < text.len() { format!("{}…", &text[..end]) } else { text.to_owned() }
}

fn format_names(names: &[&str]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("{name:?}"))).join(", ")
}

#[derive(Debug)]
enum Mismatch {
    /// The remedy for a wrong value.
    Value(String),
    /// The whole message for an unknown or missing key.
    Key(String),
}

impl Mismatch {
    fn expected<T>(description: impl Display) -> Result<T, Self> {
        Err(Self::Value(format!("expected {description}")))
    }
}

impl Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Value(text) | Self::Key(text)) = self;
        formatter.write_str(text)
    }
}

impl std::error::Error for Mismatch {}

impl de::Error for Mismatch {
    fn custom<T: Display>(message: T) -> Self {
        Self::Value(message.to_string())
    }

    // `Node` checks the type for every derived visitor, so `expected` is the text of a visitor of ours.
    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::Value(format!("expected {expected}"))
    }

    fn unknown_variant(_: &str, names: &'static [&'static str]) -> Self {
        Self::Value(format!("expected one of {}", format_names(names)))
    }

    fn unknown_field(_: &str, keys: &'static [&'static str]) -> Self {
        Self::Key(format!("unknown key; the keys here are {}", format_names(keys)))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::Key(format!("the key {key:?} is required; add it"))
    }
}

#[derive(Clone, Copy)]
struct Node<'a>(&'a Value);

impl<'de> IntoDeserializer<'de, Mismatch> for Node<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Node<'de> {
    fn visit_if<V: Visitor<'de>>(self, matches: bool, expected: &str, visitor: V) -> Result<V::Value, Mismatch> {
        if matches { de::Deserializer::deserialize_any(self, visitor) } else { Mismatch::expected(expected) }
    }
}

impl<'de> de::Deserializer<'de> for Node<'de> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(unsigned), _) => visitor.visit_u64(unsigned),
                (_, Some(signed)) => visitor.visit_i64(signed),
                _ => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
            },
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(items) => visitor.visit_seq(SeqDeserializer::new(items.iter().map(Node))),
            Value::Object(members) => {
                let present =
                    members.iter().filter(|(key, value)| !value.is_null() || NULLABLE_KEYS.contains(&&***key));
                visitor.visit_map(MapDeserializer::new(present.map(|(key, value)| (key.as_str(), Node(value)))))
            }
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        if !self.0.is_object() {
            return Mismatch::expected(format_args!("an object, whose keys may be {}", format_names(keys)));
        }
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        match self.0 {
            Value::String(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            _ => Err(de::Error::unknown_variant("", names)),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.0.as_f64().filter(|&number| f64::from(number as u32) == number) {
            Some(number) => visitor.visit_u32(number as u32),
            None => Mismatch::expected(format_args!("a whole number from 0 to {}", u32::MAX)),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.visit_if(self.0.is_number(), "a number", visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.visit_if(self.0.is_boolean(), "true or false", visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.visit_if(self.0.is_string(), "text in double quotes", visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.visit_if(self.0.is_array(), "a list in square brackets", visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Mismatch> {
        let matches = self.0.as_array().is_some_and(|items| items.len() == length);
        self.visit_if(matches, &format!("a list of {length} values"), visitor)
    }

    // Specs and jobs have none of these. A key of such a type needs a method above, or its error shows serde's wording.
    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u64 f32 char str bytes byte_buf unit unit_struct newtype_struct tuple_struct map identifier
        ignored_any
    }
}
