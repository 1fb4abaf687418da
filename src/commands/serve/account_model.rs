//! Azurite's flags that turn blob versioning on or off. Each is a list of `account:model`, or one model alone.

use std::fs;

use anyhow::{Context, ensure};
use lazulite_server::Account;
use lazulite_wire::DEVELOPMENT_ACCOUNT;
use lazulite_wire::text::without_bom;
use serde::Deserialize;

#[derive(clap::Args)]
#[group(multiple = false)]
pub(super) struct AccountModels {
    #[arg(long = "accountConfigFilePath", hide = true)]
    account_files: Option<String>,
    #[arg(long = "accountConfigAsJson", hide = true)]
    account_json: Option<String>,
}

/// A misspelt field is refused, since it would leave blobs without the versions that were asked for.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct AccountModel {
    is_blob_versioning_enabled: Option<bool>,
    /// The account's name again, which Azurite ignores too.
    #[serde(rename = "key")]
    _key: String,
}

impl AccountModels {
    pub(super) fn apply(&self, accounts: &mut [Account]) -> anyhow::Result<()> {
        let models = match (&self.account_files, &self.account_json) {
            (Some(list), _) => from_files(list).context("--accountConfigFilePath")?,
            (_, Some(list)) if !list.is_empty() => from_json(list).context("--accountConfigAsJson")?,
            _ => return Ok(()),
        };
        for (index, (name, model)) in models.iter().enumerate() {
            let is_same = |other: &str| other.eq_ignore_ascii_case(name);
            ensure!(!models[..index].iter().any(|(other, _)| is_same(other)), "the account {name:?} has two configs");
            let account = accounts.iter_mut().find(|account| is_same(&account.name));
            let account = account.with_context(|| format!("the account {name:?} has a config, but no key"))?;
            account.versioning = model.is_blob_versioning_enabled.or(account.versioning);
        }
        Ok(())
    }
}

fn from_files(list: &str) -> anyhow::Result<Vec<(&str, AccountModel)>> {
    let read = |path: &str| anyhow::Ok(serde_json::from_slice(without_bom(&fs::read(path)?))?);
    let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(split_name);
    entries.map(|(name, path)| Ok((name, read(path).with_context(|| format!("cannot read {path:?}"))?))).collect()
}

fn from_json(mut list: &str) -> anyhow::Result<Vec<(&str, AccountModel)>> {
    let mut models = Vec::new();
    loop {
        let (name, json) = split_name(list);
        let mut values = serde_json::Deserializer::from_str(json).into_iter();
        models.push((name, values.next().with_context(|| format!("the account {name:?} has no JSON"))??));
        list = json[values.byte_offset()..].trim().trim_prefix(',');
        if list.is_empty() {
            return Ok(models);
        }
    }
}

/// The colons in JSON, and the one after a Windows drive, end no name.
fn split_name(entry: &str) -> (&str, &str) {
    match entry.split_once(':') {
        Some((name, rest)) if name.len() > 1 && !name.contains('{') => (name.trim(), rest.trim()),
        _ => (DEVELOPMENT_ACCOUNT, entry),
    }
}
