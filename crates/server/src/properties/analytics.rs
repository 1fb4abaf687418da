//! The service properties that turn logs and metrics on.

use lazulite_wire::log::Format;
use lazulite_wire::operation::Effect;
use lazulite_wire::xml::{Element, Writer};
use serde::{Deserialize, Serialize};

use super::{flag, parse_retention, write_retention};
use crate::error::Result;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Analytics {
    pub logging: Logging,
    pub hour_metrics: Metrics,
    pub minute_metrics: Metrics,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Logging {
    version: Option<String>,
    read: bool,
    write: bool,
    delete: bool,
    pub retention: Option<u32>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Metrics {
    pub enabled: bool,
    pub include_apis: bool,
    pub retention: Option<u32>,
}

impl Analytics {
    pub fn is_on(&self) -> bool {
        self.logging.is_on() || self.hour_metrics.enabled || self.minute_metrics.enabled
    }

    /// Turns on whatever is off. A section keeps its retention, or gets `default_retention` days if it has none.
    pub fn enable(&mut self, default_retention: Option<u32>) {
        if !self.logging.is_on() {
            let retention = self.logging.retention.or(default_retention);
            self.logging = Logging { version: None, read: true, write: true, delete: true, retention };
        }
        for metrics in [&mut self.hour_metrics, &mut self.minute_metrics].into_iter().filter(|metrics| !metrics.enabled)
        {
            let retention = metrics.retention.or(default_retention);
            *metrics = Metrics { enabled: true, include_apis: true, retention };
        }
    }
}

impl Logging {
    fn is_on(&self) -> bool {
        self.read || self.write || self.delete
    }

    pub fn includes(&self, effect: Effect) -> bool {
        match effect {
            Effect::Read => self.read,
            Effect::Write => self.write,
            Effect::Delete => self.delete,
        }
    }

    pub fn format(&self) -> Format {
        self.version.as_deref().and_then(Format::parse).unwrap_or_default()
    }

    pub(super) fn parse(section: &Element) -> Result<Self> {
        let known = |version: &str| Format::parse(version).map(|_| version.to_owned());
        Ok(Self {
            version: Some(section.required("Version")?.parse_with(known)?),
            read: section.required("Read")?.parsed()?,
            write: section.required("Write")?.parsed()?,
            delete: section.required("Delete")?.parsed()?,
            retention: parse_retention(section.required("RetentionPolicy")?)?,
        })
    }

    pub(super) fn write(&self, xml: &mut Writer) {
        xml.leaf("Version", self.format().name());
        xml.leaf("Read", self.read);
        xml.leaf("Write", self.write);
        xml.leaf("Delete", self.delete);
        xml.element("RetentionPolicy", |xml| write_retention(xml, self.retention));
    }
}

impl Metrics {
    pub(super) fn parse(section: &Element) -> Result<Self> {
        let retention = section.child("RetentionPolicy").map(parse_retention).transpose()?.flatten();
        Ok(Self {
            enabled: section.required("Enabled")?.parsed()?,
            include_apis: flag(section, "IncludeAPIs")?,
            retention,
        })
    }

    pub(super) fn write(&self, xml: &mut Writer) {
        xml.leaf("Version", "1.0");
        xml.leaf("Enabled", self.enabled);
        xml.optional("IncludeAPIs", self.enabled.then_some(self.include_apis));
        xml.element("RetentionPolicy", |xml| write_retention(xml, self.retention));
    }
}
