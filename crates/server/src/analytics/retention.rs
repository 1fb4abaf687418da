//! The hourly round of analytics: dropping what is past its retention, and measuring the day's capacity.

use std::collections::BTreeMap;

use lazulite_store::View;
use lazulite_wire::analytics::{CAPACITY_TABLE, partition_key};
use lazulite_wire::entity::{Properties, Value};
use lazulite_wire::{DAY, Service, Timestamp};

use super::counts::Grain;
use super::lines::folder;
use crate::error::{Error, Result};
use crate::{Server, blob, table};

impl Server {
    /// The retention that is set now applies, also to what was written under another.
    pub(crate) async fn trim_analytics(&self) -> Result<()> {
        let store = &self.store;
        let now = store.read(|_| {}, |view: &dyn View| Ok::<_, Error>(Timestamp::from(view.now()))).await?;
        for (account, service) in self.analytics.all() {
            let settings = self.analytics.channel(account, service).lock().settings.clone();
            if let Some(days) = settings.logging.retention {
                let cutoff = now - days * DAY;
                blob::trim_logs(store, account, service.name(), &folder(service, cutoff), cutoff).await?;
            }
            for grain in Grain::both(&settings) {
                let Some(days) = grain.settings.retention else { continue };
                for secondary in [false, true] {
                    table::trim_metrics(store, account, &grain.table(secondary, service), now - days * DAY).await?;
                }
            }
            if service == Service::Blob && settings.hour_metrics.enabled {
                self.measure_capacity(account, now, settings.hour_metrics.retention).await?;
            }
        }
        Ok(())
    }

    /// Whether the store has any logs or transaction metrics of `service`.
    pub(super) async fn has_stored_analytics(&self, account: &str, service: Service) -> Result<bool> {
        if blob::has_logs(&self.store, account, service.name()).await? {
            return Ok(true);
        }
        for grain in Grain::both(&Default::default()) {
            for secondary in [false, true] {
                if table::has_metrics(&self.store, account, &grain.table(secondary, service), "").await? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// It reads every blob's head, so it is done once a day, by whichever node comes first.
    async fn measure_capacity(&self, account: &str, now: Timestamp, retention: Option<u32>) -> Result<()> {
        let (store, today) = (&self.store, partition_key(now.floor(DAY)));
        if table::has_metrics(store, account, CAPACITY_TABLE, &today).await? {
            return Ok(());
        }
        let [data, logs] = blob::usage(store, account).await?;
        let rows = BTreeMap::from([("data".to_owned(), data), ("analytics".to_owned(), logs)]);
        let write = |usage: &blob::Usage, _: Option<lazulite_wire::entity::Entity>| {
            let mut row = Vec::new();
            for (name, count) in
                [("Capacity", usage.bytes), ("ContainerCount", usage.containers), ("ObjectCount", usage.blobs)]
            {
                Properties::push(&mut row, name, &Value::Int64(count as i64));
            }
            Ok(row)
        };
        table::revise_metrics(store, account, CAPACITY_TABLE.to_owned(), today, rows, write).await?;
        match retention {
            Some(days) => table::trim_metrics(store, account, CAPACITY_TABLE, now - days * DAY).await,
            None => Ok(()),
        }
    }
}
