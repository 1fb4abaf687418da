//! A blob's index tags.

use lazulite_wire::ErrorCode::{InvalidTag, TagsTooLarge};
use lazulite_wire::entity::Value;
use lazulite_wire::filter::Filter;
use lazulite_wire::limits;
use lazulite_wire::xml::{Element, Writer};
use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::request::Request;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tags(Vec<(String, String)>);

fn has_valid_characters(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" +-./:=_".contains(&byte))
}

pub fn is_within_length_limits(key: &str, value: &str) -> bool {
    key.len() <= limits::TAG_KEY_CHARS && value.len() <= limits::TAG_VALUE_CHARS
}

impl Tags {
    /// From `x-ms-tags`, which is spelled like a query.
    pub fn from_request(request: &Request) -> Result<Self> {
        let pairs = form_urlencoded::parse(request.header("x-ms-tags").unwrap_or_default().as_bytes());
        Self::checked(pairs.into_owned().collect())
    }

    pub fn from_xml(body: &[u8]) -> Result<Self> {
        let document = Element::parse(body, "Tags")?;
        let pair = |tag: &Element| Ok((tag.required("Key")?.text.to_string(), tag.required("Value")?.text.to_string()));
        Self::checked(document.children.iter().flat_map(|set| &set.children).map(pair).collect::<Result<_>>()?)
    }

    fn checked(pairs: Vec<(String, String)>) -> Result<Self> {
        ensure(pairs.len() <= limits::TAGS, TagsTooLarge)?;
        for (index, (key, value)) in pairs.iter().enumerate() {
            ensure(key.len() <= limits::TAG_KEY_CHARS && value.len() <= limits::TAG_VALUE_CHARS, TagsTooLarge)?;
            let is_new = pairs[..index].iter().all(|(earlier, _)| earlier != key);
            ensure(is_new && !key.is_empty() && has_valid_characters(key) && has_valid_characters(value), InvalidTag)?;
        }
        Ok(Self(pairs))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Their number, if there are any.
    pub fn count(&self) -> Option<usize> {
        Some(self.0.len()).filter(|&count| count > 0)
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|(key, _)| keep(key));
    }

    pub fn satisfy(&self, condition: &Filter) -> bool {
        let get =
            |name: &str| Ok(self.iter().find(|(key, _)| *key == name).map(|(_, value)| Value::String(value.into())));
        condition.matches(&get).unwrap_or(false)
    }

    /// The content of a `Tags` element.
    pub fn write(&self, xml: &mut Writer) {
        xml.element("TagSet", |xml| {
            for (key, value) in self.iter() {
                xml.element("Tag", |xml| {
                    xml.leaf("Key", key);
                    xml.leaf("Value", value);
                });
            }
        });
    }
}
