//! How a chart is output: its size, theme, fonts and compression.

use std::str::FromStr;

use lazulite_dataset::OptionSyntax;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::limits::{MAX_SCALE, MAX_SIDE_PIXELS, MIN_HEIGHT_PIXELS, MIN_WIDTH_PIXELS};
use crate::{Error, Fonts, Result, spec};

#[derive(Clone, Debug)]
pub struct Options {
    /// The whole picture's width in pixels, before scaling.
    pub width: u32,
    pub height: u32,
    /// 2 draws the same layout with twice the pixels each way.
    pub scale: u32,
    pub theme: Theme,
    pub fonts: Fonts,
    pub effort: Effort,
    /// How errors and notes name an option.
    pub syntax: OptionSyntax,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            width: 1200,
            height: 630,
            scale: 1,
            theme: Theme::Light,
            fonts: Fonts::default(),
            effort: Effort::Fast,
            syntax: OptionSyntax::Flags,
        }
    }
}

impl Options {
    /// Refuses a size past the limits. Rendering does too; call this to find out before fetching data.
    pub fn check(&self) -> Result<()> {
        let Self { width, height, scale, .. } = *self;
        let prefix = match self.syntax {
            OptionSyntax::Flags => "--",
            OptionSyntax::JobKeys => "output.",
        };
        if !(1..=MAX_SCALE).contains(&scale) {
            refuse!(Options, "{prefix}scale: {scale} is not valid; expected a whole number from 1 to {MAX_SCALE}");
        }
        let max = MAX_SIDE_PIXELS / scale;
        for (name, pixels, min) in [("width", width, MIN_WIDTH_PIXELS), ("height", height, MIN_HEIGHT_PIXELS)] {
            if pixels < min {
                refuse!(Options, "{prefix}{name}: {pixels} is below the smallest size; use at least {min}");
            } else if pixels > max {
                refuse!(
                    Options,
                    "{prefix}{name}: {pixels} at scale {scale} is over the limit of {MAX_SIDE_PIXELS} pixels; use at most {max}"
                );
            }
        }
        Ok(())
    }
}

/// Dark marks on white, or light marks on near-black.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Theme {
    #[default]
    Light,
    Dark,
}

/// How hard to compress the PNG. The pixels are the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    #[default]
    Fast,
    Smallest,
}

impl FromStr for Theme {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        spec::from_name(name)
    }
}

impl FromStr for Effort {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        spec::from_name(name)
    }
}
