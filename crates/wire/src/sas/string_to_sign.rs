//! The string that a SAS signs. Fields appear in it as the client formatted them, not as they were parsed.

use http::{HeaderMap, HeaderName};

use super::{Kind, RESPONSE_FIELDS, Sas, SignedResource, SignedText, build_malformed_field_error, require_field};
use crate::text::Text;
use crate::{Error, Resource, Result, Service, Timestamp, Version};

impl Sas<'_> {
    /// The string that this SAS must have signed, if it is for `resource`.
    pub fn string_to_sign(
        &self,
        service: Service,
        account: &str,
        resource: &Resource,
        headers: &HeaderMap,
    ) -> Result<String> {
        let mut lines = Lines { sas: self, text: String::with_capacity(256) };
        if let Kind::Account { .. } = self.kind {
            lines.push_line("the account name", account)?;
            lines.push_fields(&["sp", "ss", "srt", "st", "se", "sip", "spr", "sv"])?;
            lines.push_fields_since(Version::new(2020, 12, 6), &["ses"])?;
            return Ok(lines.text);
        }
        // Without `sv`, the string for a queue would equal that for a container of the same name.
        if service != Service::Blob && self.version < Version::new(2012, 2, 12) {
            return Err(build_malformed_field_error("sv"));
        }
        lines.push_fields(&["sp", "st", "se"])?;
        lines.push_line("the resource name", &self.get_canonical_resource(service, account, resource)?)?;
        if let Kind::UserDelegation(_) = self.kind {
            lines.push_fields(&["skoid", "sktid", "skt", "ske", "sks", "skv"])?;
            if service == Service::Blob {
                lines.push_fields_since(Version::new(2020, 2, 10), &["saoid", "suoid", "scid"])?;
            }
            lines.push_fields_since(Version::new(2025, 7, 5), &["skdutid", "sduoid"])?;
        } else {
            lines.push_fields(&["si"])?;
        }
        lines.push_fields_since(Version::new(2015, 4, 5), &["sip", "spr"])?;
        lines.push_fields_since(Version::new(2012, 2, 12), &["sv"])?;
        match service {
            Service::Blob => self.push_blob_fields(&mut lines, headers)?,
            Service::Queue => {}
            Service::Table => lines.push_fields(&["spk", "srk", "epk", "erk"])?,
        }
        lines.text.pop();
        Ok(lines.text)
    }

    fn get_signed_resource(&self) -> Result<SignedResource> {
        require_field(self.query, "sr", SignedResource::parse)
    }

    fn get_canonical_resource(&self, service: Service, account: &str, resource: &Resource) -> Result<String> {
        let mut path = String::with_capacity(128);
        if self.version >= Version::new(2015, 2, 21) {
            ("/", service.name()).push_to(&mut path);
        }
        ("/", account, "/").push_to(&mut path);
        match service {
            Service::Blob => self.push_blob_path(&mut path, resource)?,
            Service::Queue => path.push_str(&resource.container),
            Service::Table => {
                let table_name = self.table_name.ok_or_else(|| build_malformed_field_error("tn"))?;
                path.extend(table_name.chars().map(|letter| letter.to_ascii_lowercase()));
            }
        }
        Ok(path)
    }

    fn push_blob_path(&self, path: &mut String, resource: &Resource) -> Result<()> {
        let names_blob = !resource.item.is_empty();
        let signs_snapshots = self.version >= Version::new(2018, 11, 9);
        path.push_str(&resource.container);
        match self.get_signed_resource()? {
            SignedResource::Container => {}
            SignedResource::Blob if names_blob => ("/", &resource.item).push_to(path),
            SignedResource::Snapshot | SignedResource::Version if names_blob && signs_snapshots => {
                ("/", &resource.item).push_to(path);
            }
            SignedResource::Directory if self.version >= Version::new(2020, 2, 10) => {
                let depth: usize = require_field(self.query, "sdd", |text| text.parse().ok())?;
                for segment in resource.item.split('/').take(if names_blob { depth } else { 0 }) {
                    ("/", segment).push_to(path);
                }
            }
            _ => return Err(Error::unauthenticated("The signed resource does not fit this request.")),
        }
        Ok(())
    }

    fn push_blob_fields(&self, lines: &mut Lines, headers: &HeaderMap) -> Result<()> {
        if self.version >= Version::new(2018, 11, 9) {
            lines.push_fields(&["sr"])?;
            match self.get_signed_resource()? {
                SignedResource::Snapshot => lines.push_required_time("snapshot")?,
                SignedResource::Version => lines.push_required_time("versionid")?,
                SignedResource::Container | SignedResource::Directory | SignedResource::Blob => lines.end_line(),
            }
        }
        lines.push_fields_since(Version::new(2020, 12, 6), &["ses"])?;
        if matches!(self.kind, Kind::UserDelegation(_)) && self.version >= Version::new(2026, 4, 6) {
            self.push_signed_headers(lines, headers)?;
            self.push_signed_parameters(lines)?;
        }
        if self.signs_overrides() {
            lines.push_fields(&RESPONSE_FIELDS)?;
        }
        Ok(())
    }

    /// `name:value` and a line feed for each header that `srh` lists.
    fn push_signed_headers(&self, lines: &mut Lines, headers: &HeaderMap) -> Result<()> {
        for name in self.split_names("srh") {
            let header_name = HeaderName::try_from(name).map_err(|_| build_malformed_field_error("srh"))?;
            (name, ":").push_to(&mut lines.text);
            for (index, value) in headers.get_all(header_name).iter().enumerate() {
                if index > 0 {
                    lines.text.push(',');
                }
                lines.push_text(
                    "srh",
                    str::from_utf8(value.as_bytes()).map_err(|_| build_malformed_field_error("srh"))?,
                )?;
            }
            lines.end_line();
        }
        lines.end_line();
        Ok(())
    }

    /// A line feed and `name:value` for each query parameter that `srq` lists.
    fn push_signed_parameters(&self, lines: &mut Lines) -> Result<()> {
        for name in self.split_names("srq") {
            let mut values = self.query.iter().filter(|(found, _)| found.eq_ignore_ascii_case(name));
            let value = values.next().map_or("", |(_, value)| value);
            if name.contains(':') || values.next().is_some() {
                return Err(build_malformed_field_error("srq"));
            }
            ("\n", name, ":").push_to(&mut lines.text);
            lines.push_text("srq", value)?;
        }
        lines.end_line();
        Ok(())
    }

    fn split_names(&self, field: &str) -> impl Iterator<Item = &str> {
        self.query.get(field).unwrap_or_default().split(',').filter(|name| !name.is_empty())
    }
}

struct Lines<'a> {
    sas: &'a Sas<'a>,
    text: String,
}

impl Lines<'_> {
    /// `label` names the value in the error for a control character.
    fn push_text(&mut self, label: &str, value: &str) -> Result<()> {
        let value = SignedText::parse(value).ok_or_else(|| build_malformed_field_error(label))?;
        self.text.push_str(value.as_str());
        Ok(())
    }

    fn end_line(&mut self) {
        self.text.push('\n');
    }

    fn push_line(&mut self, label: &str, value: &str) -> Result<()> {
        self.push_text(label, value)?;
        self.end_line();
        Ok(())
    }

    fn push_fields(&mut self, names: &[&str]) -> Result<()> {
        names.iter().try_for_each(|name| self.push_line(name, self.sas.query.get(name).unwrap_or_default()))
    }

    fn push_fields_since(&mut self, first_version: Version, names: &[&str]) -> Result<()> {
        if self.sas.version >= first_version { self.push_fields(names) } else { Ok(()) }
    }

    fn push_required_time(&mut self, name: &str) -> Result<()> {
        require_field(self.sas.query, name, Timestamp::parse_iso)?;
        self.push_fields(&[name])
    }
}
