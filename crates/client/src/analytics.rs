//! Storage Analytics: turning it on, and finding its logs.

use azure_core::http::{Context, Method, RawResponse, Request};
use azure_storage_blob::models::BlobContainerClientListBlobsOptions;
use futures_util::TryStreamExt;
use lazulite_wire::Service;
use lazulite_wire::analytics::transactions_table;
use lazulite_wire::names::LOGS_CONTAINER;
use lazulite_wire::xml::{Element, Writer};
use serde::de::IgnoredAny;

use crate::error::{Action, found};
use crate::{Account, BlobName, Error, Result, table};

const ROOT: &str = "StorageServiceProperties";
const DEFAULT_RETENTION_DAYS: u32 = 7;

/// A section of a service's properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Analytics {
    Logging,
    HourMetrics,
    MinuteMetrics,
}

impl Analytics {
    pub fn name(self) -> &'static str {
        ["Logging", "HourMetrics", "MinuteMetrics"][self as usize]
    }

    fn switches(self) -> &'static [&'static str] {
        if self == Self::Logging { &["Delete", "Read", "Write"] } else { &["Enabled", "IncludeAPIs"] }
    }

    fn is_enabled(self, properties: &Element) -> bool {
        let section = properties.child(self.name());
        self.switches().iter().any(|name| section.and_then(|section| section.child_text(name)) == Some("true"))
    }

    fn get_retention_days(self, properties: &Element) -> Option<u32> {
        properties.child(self.name())?.child("RetentionPolicy")?.child_text("Days")?.parse().ok()
    }
}

/// The kinds of request that a service logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoggedOperations {
    pub read: bool,
    pub write: bool,
    pub delete: bool,
}

impl Account {
    pub async fn get_logged_operations(&self, service: Service) -> Result<LoggedOperations> {
        let action = format!("read the properties of the {} service at {}", service.title(), self.origin(service)?);
        let response = self.service_properties(service, None, &action).await?;
        let properties = parse_properties(&response, &action)?;
        let logging = properties.child(Analytics::Logging.name());
        let is_on = |name| logging.and_then(|logging| logging.child_text(name)) == Some("true");
        Ok(LoggedOperations { read: is_on("Read"), write: is_on("Write"), delete: is_on("Delete") })
    }

    /// Turns one section on, and leaves the others alone. Returns the days that its data is kept, or none for ever.
    pub async fn enable(&self, service: Service, section: Analytics, days: Option<u32>) -> Result<Option<u32>> {
        let action =
            format!("turn on {} for the {} service at {}", section.name(), service.title(), self.origin(service)?);
        let current = self.service_properties(service, None, &action).await?;
        let current = parse_properties(&current, &action)?;
        let mut days = days.or_else(|| section.get_retention_days(&current));
        // A new retention policy would delete the existing data, so only a section known to have none gets one.
        if days.is_none() && !section.is_enabled(&current) && matches!(self.has_data(service, section).await, Ok(false))
        {
            days = Some(DEFAULT_RETENTION_DAYS);
        }
        let has_version_2 = section == Analytics::Logging && service != Service::Table;
        let document = Writer::document(ROOT, &[], |xml| {
            xml.element(section.name(), |xml| {
                xml.leaf("Version", if has_version_2 { "2.0" } else { "1.0" });
                section.switches().iter().for_each(|name| xml.leaf(name, true));
                xml.element("RetentionPolicy", |xml| {
                    xml.leaf("Enabled", days.is_some());
                    xml.optional("Days", days);
                });
            });
        });
        self.service_properties(service, Some(document), &action).await.map(|_| days)
    }

    /// Whether the account holds logs or metrics that the retention policy of `section` applies to.
    async fn has_data(&self, service: Service, section: Analytics) -> Result<bool> {
        let period = match section {
            Analytics::Logging => return Ok(!self.log_blobs(&format!("{}/", service.name())).await?.is_empty()),
            Analytics::HourMetrics => "Hour",
            Analytics::MinuteMetrics => "Minute",
        };
        let table = self.table(&transactions_table(period, false, service))?;
        Ok(!table.query::<IgnoredAny>("PartitionKey ge ''", 1).await?.is_empty())
    }

    async fn service_properties(&self, service: Service, new: Option<String>, action: &str) -> Result<RawResponse> {
        let (endpoint, pipeline) = self.pipeline(service)?;
        let mut url = endpoint.clone();
        url.set_path(&format!("{}/", endpoint.path().trim_end_matches('/')));
        url.query_pairs_mut().append_pair("restype", "service").append_pair("comp", "properties");
        let mut request = Request::new(url, if new.is_some() { Method::Put } else { Method::Get });
        request.insert_header("x-ms-version", table::VERSION);
        if let Some(document) = new {
            request.insert_header("content-type", "application/xml");
            request.set_body(document);
        }
        pipeline.send(&Context::new(), &mut request, None).await.action(|| action.to_owned())
    }

    /// A service's address, without any SAS.
    fn origin(&self, service: Service) -> Result<String> {
        Ok(self.pipeline(service)?.0.origin().ascii_serialization())
    }

    /// The names and sizes of the blobs in `$logs` that start with `prefix`. An account that never logged has none.
    pub async fn log_blobs(&self, prefix: &str) -> Result<Vec<(BlobName, u64)>> {
        let container = self.blob_service()?.blob_container_client(LOGS_CONTAINER);
        let list = async {
            let options = BlobContainerClientListBlobsOptions { prefix: Some(prefix.into()), ..Default::default() };
            let (mut listing, mut blobs) = (container.list_blobs(Some(options))?, Vec::new());
            while let Some(blob) = listing.try_next().await? {
                blobs.extend(blob.name.zip(blob.properties.and_then(|properties| properties.content_length)));
            }
            Ok(blobs)
        };
        let origin = self.origin(Service::Blob)?;
        let blobs = found(list.await.action(|| format!("list {LOGS_CONTAINER} at {origin}")))?.unwrap_or_default();
        blobs.into_iter().map(|(name, size)| Ok((format!("{LOGS_CONTAINER}/{name}").parse()?, size))).collect()
    }
}

fn parse_properties<'a>(response: &'a RawResponse, action: &str) -> Result<Element<'a>> {
    Element::parse(response.body(), ROOT)
        .map_err(|_| Error::invalid(action, "its properties are not Azure Storage's XML"))
}
