//! Walks JSON one level at a time. Every value is a slice of the file, which keeps numbers exact and gives its line.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserializer, MapAccess, SeqAccess};
use serde_json::value::RawValue;

use super::syntax_error;
use crate::{Error, Result, error::excerpt, limits};

/// A key, which is empty in an array, and the text of its value.
pub(super) type Member<'a> = (Cow<'a, str>, &'a str);

/// Calls `visit` for each member of the object or array that is `json`.
pub(super) fn each_member<'a>(json: &'a str, visit: impl FnMut(Member<'a>) -> Result<()>) -> Result<()> {
    let mut members = Members { visit, error: None };
    let mut parser = serde_json::Deserializer::from_str(json);
    let parsed = parser.deserialize_any(&mut members).and_then(|()| parser.end());
    members.error.map_or_else(|| parsed.map_err(|error| syntax_error::describe(json, &error)), Err)
}

pub(super) fn members(json: &str) -> Result<Vec<Member<'_>>> {
    let mut members = Vec::new();
    each_member(json, |member| {
        members.push(member);
        limits::check_shape(members.len(), 0)
    })?;
    Ok(members)
}

/// Returns at most the first `max_count` members of `json`.
pub(super) fn sample_members(json: &str, max_count: usize) -> Result<Vec<Member<'_>>> {
    let mut members = Vec::new();
    let result = each_member(json, |member| {
        members.push(member);
        // An error is the only way to stop the parser early.
        (members.len() < max_count).ok_or_else(|| Error::new("the sample is complete"))
    });
    if members.len() < max_count {
        result?;
    }
    Ok(members)
}

pub(super) fn count_members(json: &str) -> Result<usize> {
    let mut count = 0;
    each_member(json, |_| {
        count += 1;
        Ok(())
    })?;
    Ok(count)
}

/// The values that follow one another in `json`, as in JSON Lines.
pub(super) fn values(json: &str) -> impl Iterator<Item = Result<&str>> {
    let values = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>();
    values.map(|value| value.map(RawValue::get).map_err(|error| syntax_error::describe(json, &error)))
}

/// The text of a string, or `None` for any other value.
#[inline]
pub(super) fn string(json: &str) -> Result<Option<Cow<'_, str>>> {
    Ok(match json.strip_circumfix('"', '"') {
        Some(text) if text.contains('\\') => Some(
            serde_json::from_str::<String>(json)
                .map_err(|_| {
                    Error::new(format!(
                        "the string {} has half of a surrogate pair; remove or complete that \\u escape",
                        excerpt(json)
                    ))
                })?
                .into(),
        ),
        text => text.map(Cow::Borrowed),
    })
}

/// The first byte inside an array or object.
pub(super) fn first_inside(json: &str) -> Option<u8> {
    json.get(1..)?.trim_start().bytes().next()
}

pub(super) fn check_depth(json: &str) -> Result<()> {
    let (mut depth, mut in_string, mut bytes) = (0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
        limits::check_depth(depth)?;
    }
    Ok(())
}

struct Members<F> {
    visit: F,
    /// Serde's errors hold only a message, so ours waits here.
    error: Option<Error>,
}

impl<'a, F: FnMut(Member<'a>) -> Result<()>> Members<F> {
    #[inline]
    fn visit<E: de::Error>(&mut self, key: Cow<'a, str>, value: &'a RawValue) -> Result<(), E> {
        (self.visit)((key, value.get())).map_err(|error| E::custom(self.error.insert(error)))
    }
}

impl<'a, F: FnMut(Member<'a>) -> Result<()>> de::Visitor<'a> for &mut Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array or an object")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut array: A) -> Result<(), A::Error> {
        while let Some(value) = array.next_element()? {
            self.visit::<A::Error>("".into(), value)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some((Key(key), value)) = object.next_entry()? {
            self.visit::<A::Error>(key, value)?;
        }
        Ok(())
    }
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
