//! Service properties and stats, for all three services.

mod analytics;

use lazulite_store::{Partition, Store, Txn, View};
use lazulite_wire::ErrorCode::{InvalidQueryParameterValue, InvalidXmlDocument};
use lazulite_wire::log::LoggingChange;
use lazulite_wire::operation::Effect;
use lazulite_wire::xml::{Element, Writer};
use lazulite_wire::{Service, Timestamp, Version, limits};
use serde::{Deserialize, Serialize};

pub use self::analytics::{Analytics, Logging, Metrics};
use crate::analytics::create_tables;
use crate::body::{Body, SETTINGS_BYTES};
use crate::error::{Error, Result, ensure};
use crate::keys::{self, Key};
use crate::request::Request;
use crate::response::Response;
use crate::{Server, cors, row};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Properties {
    pub analytics: Analytics,
    pub cors: Vec<cors::Rule>,
    pub default_version: Option<String>,
    /// For how many days a deleted blob can be restored.
    pub delete_retention: Option<u32>,
    pub allow_permanent_delete: bool,
    /// The settings of the static website, if it is enabled, by their element names.
    website: Option<Vec<(String, String)>>,
}

impl Properties {
    pub fn key(account: &str, service: Service) -> Key {
        Key::new(keys::PROPERTIES).bytes(&[service as u8]).name(account)
    }

    pub fn get(view: &dyn View, key: &[u8]) -> Result<Self> {
        Ok(row::get(view, key)?.unwrap_or_default())
    }

    pub async fn load(store: &Store, account: &str, service: Service) -> Result<Self> {
        let key = Self::key(account, service);
        store.read(|prefetch| prefetch.key(Self::key(account, service)), move |view| Self::get(view, &key)).await
    }

    /// Those of the service and account that a request is for.
    pub async fn of(request: &Request) -> Result<Self> {
        Self::load(&request.server.store, &request.account().name, request.service()).await
    }

    pub async fn change(
        server: &Server,
        account: &str,
        service: Service,
        change: impl Fn(&mut Self) -> Result<()> + Send + 'static,
    ) -> Result<LoggingChange> {
        let list_flags =
            |logging: &Logging| [Effect::Read, Effect::Write, Effect::Delete].map(|effect| logging.includes(effect));
        let key = Self::key(account, service);
        let partition = Partition::new(&*key);
        let set = move |txn: &mut Txn| {
            let mut properties = Self::get(txn, &key)?;
            let before = row::encode(&properties);
            let old_flags = list_flags(&properties.analytics.logging);
            change(&mut properties)?;
            // `--analytics` comes here at every start, and a start on a full disk must not need to write.
            let after = row::encode(&properties);
            if after != before {
                txn.put(key.clone(), after);
            }
            Ok::<_, Error>((old_flags, properties))
        };
        let write = server.store.write(partition, |prefetch| prefetch.key(Self::key(account, service)), set);
        let mut before = [false; 3];
        let fetch = async {
            let (old_flags, properties) = write.await?;
            before = old_flags;
            Ok(properties)
        };
        let settings = server.configure_analytics(account, service, fetch).await?;
        create_tables(&server.store, account, service, &settings).await?;
        Ok(LoggingChange { before, after: list_flags(&settings.logging) })
    }

    /// Takes the sections that `document` has, and keeps the others.
    fn update(&mut self, service: Service, document: &Element) -> Result<()> {
        for section in &document.children {
            match (&*section.name, service) {
                ("Logging", _) => self.analytics.logging = Logging::parse(section)?,
                ("HourMetrics" | "Metrics", _) => self.analytics.hour_metrics = Metrics::parse(section)?,
                ("MinuteMetrics", _) => self.analytics.minute_metrics = Metrics::parse(section)?,
                ("Cors", _) => self.cors = cors::parse(section)?,
                ("DefaultServiceVersion", Service::Blob) => {
                    self.default_version =
                        Some(section.parse_with(|text| Version::parse(text).map(|_| text.to_owned()))?);
                }
                ("DeleteRetentionPolicy", Service::Blob) => {
                    self.delete_retention = parse_retention(section)?;
                    self.allow_permanent_delete = flag(section, "AllowPermanentDelete")?;
                }
                ("StaticWebsite", Service::Blob) => self.website = parse_website(section)?,
                _ => {
                    return Err(InvalidXmlDocument
                        .because(format!("<{}> is no service property.", section.name))
                        .into());
                }
            }
        }
        Ok(())
    }

    fn write(&self, service: Service, xml: &mut Writer) {
        xml.element("Logging", |xml| self.analytics.logging.write(xml));
        xml.element("HourMetrics", |xml| self.analytics.hour_metrics.write(xml));
        xml.element("MinuteMetrics", |xml| self.analytics.minute_metrics.write(xml));
        xml.element("Cors", |xml| self.cors.iter().for_each(|rule| rule.write(xml)));
        if service == Service::Blob {
            xml.optional("DefaultServiceVersion", self.default_version.as_ref());
            xml.element("DeleteRetentionPolicy", |xml| {
                write_retention(xml, self.delete_retention);
                xml.leaf("AllowPermanentDelete", self.allow_permanent_delete);
            });
            xml.element("StaticWebsite", |xml| {
                xml.leaf("Enabled", self.website.is_some());
                self.website.iter().flatten().for_each(|(name, value)| xml.leaf(name, value));
            });
        }
    }
}

fn flag(section: &Element, name: &str) -> Result<bool> {
    Ok(section.child(name).map(Element::parsed).transpose()?.unwrap_or(false))
}

fn parse_retention(policy: &Element) -> Result<Option<u32>> {
    if !policy.required("Enabled")?.parsed::<bool>()? {
        return Ok(None);
    }
    let days = policy
        .required("Days")?
        .parse_with(|text| text.parse().ok().filter(|days| limits::RETENTION_DAYS.contains(days)));
    Ok(Some(days?))
}

fn write_retention(xml: &mut Writer, days: Option<u32>) {
    xml.leaf("Enabled", days.is_some());
    xml.optional("Days", days);
}

fn parse_website(section: &Element) -> Result<Option<Vec<(String, String)>>> {
    let settings = ["IndexDocument", "ErrorDocument404Path", "DefaultIndexDocumentPath"];
    let given = settings.into_iter().filter_map(|name| Some((name.to_owned(), section.child_text(name)?.to_owned())));
    ensure(section.child_text(settings[0]).and(section.child_text(settings[2])).is_none(), InvalidXmlDocument)?;
    Ok(section.required("Enabled")?.parsed::<bool>()?.then(|| given.collect()))
}

pub async fn get_service_properties(request: &Request) -> Result<Response> {
    let properties = Properties::of(request).await?;
    Ok(Response::ok().xml("StorageServiceProperties", |xml| properties.write(request.service(), xml)))
}

pub async fn set_service_properties(request: &Request, body: &mut Body) -> Result<Response> {
    let (body, service) = (body.read(SETTINGS_BYTES).await?, request.service());
    let update = move |properties: &mut Properties| {
        properties.update(service, &Element::parse(&body, "StorageServiceProperties")?)
    };
    let logging_change = Properties::change(&request.server, &request.account().name, service, update).await?;
    let mut response = Response::accepted();
    response.subjects.logging_change = Some(logging_change);
    Ok(response)
}

/// The secondary reads the same store as the primary, so it is never behind.
pub async fn get_service_stats(request: &Request) -> Result<Response> {
    if !request.target.secondary {
        return Err(InvalidQueryParameterValue.because("Only the secondary endpoint has service stats.").into());
    }
    Ok(Response::ok().xml("StorageServiceStats", |xml| {
        xml.element("GeoReplication", |xml| {
            xml.leaf("Status", "live");
            xml.leaf("LastSyncTime", Timestamp::now().http());
        });
    }))
}
