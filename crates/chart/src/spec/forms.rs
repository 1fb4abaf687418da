//! The small JSON forms that a spec is built from.

use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Result, json};

/// One word, or an object with the details.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Shorthand<S, F> {
    Short(S),
    Full(F),
}

impl<S: Clone + Into<F>, F: Clone> Shorthand<S, F> {
    pub fn full(&self) -> F {
        match self {
            Self::Short(short) => short.clone().into(),
            Self::Full(full) => full.clone(),
        }
    }
}

// A derived untagged enum would say only that no variant matched, and lose the name of an unknown key.
impl<'de, S: DeserializeOwned, F: Deserialize<'de>> Deserialize<'de> for Shorthand<S, F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<S, F>(PhantomData<(S, F)>);

        impl<'de, S: DeserializeOwned, F: Deserialize<'de>> Visitor<'de> for Either<S, F> {
            type Value = Shorthand<S, F>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text, true or false, or an object, as the key requires")
            }

            fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
                json::from_scalar(value).map(Shorthand::Short)
            }

            fn visit_str<E: de::Error>(self, value: &str) -> Result<Self::Value, E> {
                json::from_scalar(value).map(Shorthand::Short)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                F::deserialize(MapAccessDeserializer::new(map)).map(Shorthand::Full)
            }
        }

        deserializer.deserialize_any(Either(PhantomData))
    }
}

/// A value from the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, a string, true or false")]
pub enum Literal {
    Number(serde_json::Number),
    Text(String),
    Bool(bool),
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Bool(value) => value.fmt(f),
        }
    }
}

/// `#rrggbb` or `#rgb`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("pattern" = "^#([0-9a-fA-F]{3}){1,2}$"))]
pub struct Color(pub(crate) [u8; 3]);

impl Color {
    pub(crate) const fn hex(rgb: u32) -> Self {
        let [_, red, green, blue] = rgb.to_be_bytes();
        Self([red, green, blue])
    }

    /// The colour `share` of the way from this one to `other`.
    pub(crate) fn mix(self, other: Self, share: f64) -> Self {
        Self([0, 1, 2].map(|i| (f64::from(self.0[i]) * (1.0 - share) + f64::from(other.0[i]) * share + 0.5) as u8))
    }
}

impl TryFrom<String> for Color {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits: Option<Vec<u8>> =
            text.strip_prefix('#').and_then(|hex| hex.chars().map(|c| Some(c.to_digit(16)? as u8)).collect());
        match digits.as_deref() {
            Some(&[red, green, blue]) => Ok(Self([red * 17, green * 17, blue * 17])),
            Some(digits @ [_, _, _, _, _, _]) => Ok(Self([0, 2, 4].map(|i| digits[i] * 16 + digits[i + 1]))),
            _ => Err(r##"expected a colour such as "#2563eb""##.into()),
        }
    }
}

impl From<Color> for String {
    fn from(Color([red, green, blue]): Color) -> Self {
        format!("#{red:02x}{green:02x}{blue:02x}")
    }
}

/// Reads a key whose null means something other than its absence.
pub(super) fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Reads an enum from the name that it has in JSON.
pub(crate) fn from_name<T: DeserializeOwned>(name: &str) -> Result<T> {
    json::from_value(&name.into()).map_err(Error::Spec)
}
