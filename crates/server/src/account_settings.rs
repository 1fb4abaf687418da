//! The settings of an account that are kept in the store, so that restarts, restores and a cluster's nodes agree.
//!
//! A node applies its configuration to the stored record at start, and what the configuration omits stays. Requests
//! read the node's cached copy, which [`Server::refresh_account_settings`] renews.
//!
//! ```text
//! value = version:1 fields    version 1: the fields of `AccountSettings` in order, in postcard
//! ```

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use lazulite_store::{Partition, Store, Txn, View};
use lazulite_wire::{DAY, Service};
use serde::{Deserialize, Serialize};

use crate::catalog::{self, Entry};
use crate::error::{Error, Result};
use crate::keys::{self, Key};
use crate::{Account, Server, blob, row};

/// Postcard encodes fields by position, so a new field needs a new version, and an arm in `decode` for each older one.
const RECORD_VERSION: u8 = 1;
const DEFAULT_REHYDRATION_SECONDS: u32 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AccountSettings {
    pub versioning: bool,
    /// Whether page blobs have premium tiers.
    pub premium: bool,
    /// For how long a deleted container can be restored.
    pub container_retention_days: Option<u32>,
    /// How long a blob takes to leave the archive tier.
    pub rehydration_seconds: u32,
}

impl Default for AccountSettings {
    fn default() -> Self {
        Self {
            versioning: false,
            premium: false,
            container_retention_days: None,
            rehydration_seconds: DEFAULT_REHYDRATION_SECONDS,
        }
    }
}

impl AccountSettings {
    pub(crate) fn rehydration_time(self) -> Duration {
        Duration::from_secs(self.rehydration_seconds.into())
    }

    fn encode(self) -> Bytes {
        let fields = postcard::to_vec(&self).expect("booleans and integers can be serialized");
        [&[RECORD_VERSION][..], &fields].concat().into()
    }

    fn decode(value: &[u8]) -> Result<Self> {
        match value.split_first() {
            Some((&RECORD_VERSION, fields)) => postcard::from_bytes(fields).map_err(|_| row::damaged::<Self>()),
            _ => Err(row::damaged::<Self>()),
        }
    }

    fn read(view: &dyn View, account_name: &str) -> Result<Option<Self>> {
        view.get(&build_key(account_name))?.map(|value| Self::decode(&value)).transpose()
    }

    /// Replaces the settings that the configuration of `account` mentions.
    fn apply_configuration(self, account: &Account) -> Self {
        Self {
            versioning: account.versioning.unwrap_or(self.versioning),
            premium: account.premium.unwrap_or(self.premium),
            container_retention_days: match account.container_retention_days {
                None => self.container_retention_days,
                Some(0) => None,
                Some(days) => Some(days),
            },
            rehydration_seconds: account.rehydration_seconds.unwrap_or(self.rehydration_seconds),
        }
    }

    /// Each setting in the format of the configuration file.
    fn format_fields(self) -> [(&'static str, String); 4] {
        [
            ("versioning", self.versioning.to_string()),
            ("premium", self.premium.to_string()),
            ("container_retention_days", self.container_retention_days.unwrap_or(0).to_string()),
            ("rehydration_seconds", self.rehydration_seconds.to_string()),
        ]
    }
}

/// A node's copy of one account's record.
#[derive(Debug, Default)]
pub struct SettingsCache {
    settings: RwLock<AccountSettings>,
    /// Whether the store has yet to accept this node's configuration.
    is_write_pending: AtomicBool,
}

impl SettingsCache {
    fn replace(&self, settings: AccountSettings) -> AccountSettings {
        std::mem::replace(&mut self.settings.write().unwrap_or_else(PoisonError::into_inner), settings)
    }
}

impl Account {
    /// The settings in effect. It does not read the store.
    pub(crate) fn settings(&self) -> AccountSettings {
        *self.settings_cache.settings.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Server {
    /// The settings in effect on this node, or `None` if it does not serve `account_name`.
    pub fn get_account_settings(&self, account_name: &str) -> Option<AccountSettings> {
        self.accounts.get(account_name).map(|account| account.settings())
    }

    /// Applies the configuration to each account's record, and fills the caches.
    pub(crate) async fn initialize_account_settings(&self) -> Result<()> {
        try_join_all(self.accounts.values().map(|account| initialize_settings(&self.store, account))).await.map(drop)
    }

    /// Picks up the records that another node has changed, and retries the writes that failed at start.
    pub(crate) async fn refresh_account_settings(&self) -> Result<()> {
        let refreshes = self.accounts.values().map(|account| refresh_settings(&self.store, account));
        join_all(refreshes).await.into_iter().collect()
    }
}

fn build_key(account_name: &str) -> Key {
    Key::new(keys::ACCOUNT_SETTINGS).name(account_name)
}

async fn initialize_settings(store: &Store, account: &Arc<Account>) -> Result<()> {
    let stored = load_settings(store, &account.name).await?;
    let previous = match stored {
        Some(stored) => stored,
        None => infer_settings(store, &account.name).await?,
    };
    let settings = previous.apply_configuration(account);
    account.settings_cache.replace(settings);
    if stored == Some(settings) {
        return Ok(());
    }
    if stored.is_none() {
        let configured = AccountSettings::default().apply_configuration(account);
        log_changes(&account.name, configured, settings, "inferred from its stored data");
    }
    log_changes(&account.name, previous, settings, "set by the configuration");
    // A server must start on a full disk, so that its users can delete data.
    if let Err(error) = write_settings(store, account).await {
        tracing::warn!("cannot store the settings of account {}, will retry: {error}", account.name);
        account.settings_cache.is_write_pending.store(true, Relaxed);
    }
    Ok(())
}

async fn refresh_settings(store: &Store, account: &Arc<Account>) -> Result<()> {
    let cache = &account.settings_cache;
    if cache.is_write_pending.load(Relaxed) {
        write_settings(store, account).await?;
        cache.is_write_pending.store(false, Relaxed);
    } else if let Some(stored) = load_settings(store, &account.name).await? {
        let previous = cache.replace(stored);
        log_changes(&account.name, previous, stored, "set by another node");
    }
    Ok(())
}

async fn load_settings(store: &Store, account_name: &str) -> Result<Option<AccountSettings>> {
    let owned_name = account_name.to_owned();
    let read = move |view: &dyn View| AccountSettings::read(view, &owned_name);
    store.read(|prefetch| prefetch.key(build_key(account_name)), read).await
}

/// Applies the configuration of `account` to its record, or to its cached settings if it has no record. The record is
/// read again under the lock, since another node may be starting too.
async fn write_settings(store: &Store, account: &Arc<Account>) -> Result<()> {
    let key = build_key(&account.name);
    let owned_account = account.clone();
    let write = move |txn: &mut Txn| {
        let stored = AccountSettings::read(txn, &owned_account.name)?;
        let settings = stored.unwrap_or_else(|| owned_account.settings()).apply_configuration(&owned_account);
        txn.put(build_key(&owned_account.name), settings.encode());
        Ok::<_, Error>(settings)
    };
    let settings = store.write(Partition::new(&*key), |prefetch| prefetch.key(key.clone()), write).await?;
    account.settings_cache.replace(settings);
    Ok(())
}

/// Format 1 has no record, so this looks for data that only versioning or container retention leaves. A false positive
/// costs disk space, whereas the defaults would let the next overwrite or delete destroy data.
async fn infer_settings(store: &Store, account_name: &str) -> Result<AccountSettings> {
    let containers = catalog::prefix(Service::Blob, account_name).range();
    let infer = move |view: &dyn View| {
        let mut settings = AccountSettings::default();
        for container in view.scan(containers.clone()) {
            let entry: Entry = row::decode(&container?.1)?;
            let retention = entry.deleted.map(|deletion| deletion.until.since(deletion.at));
            let retention_days = retention.map(|retention| (retention.as_secs() / DAY.as_secs()) as u32);
            settings.container_retention_days = settings.container_retention_days.max(retention_days);
            settings.versioning = settings.versioning || blob::has_versions(view, entry.id)?;
        }
        Ok::<_, Error>(settings)
    };
    store.scan(|_| {}, infer).await
}

fn log_changes(account_name: &str, old: AccountSettings, new: AccountSettings, reason: &str) {
    for ((name, old_value), (_, new_value)) in old.format_fields().into_iter().zip(new.format_fields()) {
        if old_value != new_value {
            tracing::info!("account {account_name}: {name} changed from {old_value} to {new_value}, {reason}");
        }
    }
}
