//! The configuration file: accounts, what to create in them, and who issues bearer tokens.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lazulite_wire::{AccountKey, DEVELOPMENT_ACCOUNT, Service, limits, names};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::SettingsCache;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "accounts")]
    pub accounts: Vec<Account>,
    pub bearer: Option<BearerConfig>,
}

/// A setting that is `None` keeps its stored value. See [`crate::AccountSettings`].
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    #[serde(skip)]
    pub name: String,
    /// One or two. Either signs.
    #[serde(deserialize_with = "keys")]
    pub keys: Vec<AccountKey>,
    pub versioning: Option<bool>,
    /// Whether page blobs have premium tiers.
    pub premium: Option<bool>,
    /// For how long a deleted container can be restored. 0 turns that off.
    #[serde(default, deserialize_with = "retention")]
    pub container_retention_days: Option<u32>,
    /// How long a blob takes to leave the archive tier.
    pub rehydration_seconds: Option<u32>,
    #[serde(default, deserialize_with = "names::<_, { Service::Blob as usize }>")]
    pub containers: Vec<String>,
    #[serde(default, deserialize_with = "names::<_, { Service::Queue as usize }>")]
    pub queues: Vec<String>,
    #[serde(default, deserialize_with = "names::<_, { Service::Table as usize }>")]
    pub tables: Vec<String>,
    /// The `oid` claims, or else the `sub` claims, of the tokens that may read.
    #[serde(default, deserialize_with = "deserialize_principals")]
    pub readers: Vec<String>,
    #[serde(default, deserialize_with = "deserialize_principals")]
    pub writers: Vec<String>,
    /// Filled by the server.
    #[serde(skip)]
    pub settings_cache: SettingsCache,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BearerConfig {
    #[serde(deserialize_with = "deserialize_non_blank")]
    pub issuer: String,
    #[serde(deserialize_with = "deserialize_non_blank")]
    pub audience: String,
    /// An `https` URL, or a path from the configuration file's folder.
    #[serde(deserialize_with = "deserialize_non_blank")]
    pub jwks: String,
}

/// No message holds the text of a key.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, std::io::Error),
    #[error("{path}, line {line}, at `{key}`: {message}")]
    Invalid { path: PathBuf, line: usize, key: String, message: String },
    #[error("entry {0} of AZURITE_ACCOUNTS, which should be name:key or name:key1:key2: {1}")]
    AzuriteAccounts(usize, String),
    #[error("AZURITE_ACCOUNTS is set but names no account. Set it to name:key, or unset it")]
    EmptyAzuriteAccounts,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let text = std::fs::read_to_string(path).map_err(|error| ConfigError::Unreadable(path.to_owned(), error))?;
        let mut config: Self = toml::from_str(&text).map_err(|error| locate(path, &text, &error))?;
        if let Some(bearer) = config.bearer.as_mut().filter(|bearer| !bearer.jwks.contains("://")) {
            bearer.jwks = path.with_file_name("").join(&bearer.jwks).to_string_lossy().into_owned();
        }
        Ok(config)
    }
}

/// Names the line and its key. The library's own message would quote the whole line, which may hold a secret.
fn locate(path: &Path, text: &str, error: &toml::de::Error) -> ConfigError {
    let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count();
    // Text before a `=` may also be a secret with its padding, but that would have capitals or digits.
    let is_bare = |key: &&str| key.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-.".contains(&byte));
    let key_of = |line: &str| match line.trim() {
        header if header.starts_with('[') && header.len() < 80 && !header.contains(['=', '"']) => {
            Some(header.to_owned())
        }
        line => line.split_once('=').map(|(key, _)| key.trim()).filter(is_bare).map(str::to_owned),
    };
    let key = text.lines().take(line + 1).filter_map(key_of).last().unwrap_or_default();
    ConfigError::Invalid { path: path.to_owned(), line: line + 1, key, message: error.message().to_owned() }
}

impl Account {
    pub fn development() -> Self {
        Self { name: DEVELOPMENT_ACCOUNT.to_owned(), keys: vec![AccountKey::development()], ..Self::default() }
    }

    /// Reads `name:key1[:key2];name2:key1`. An empty `list` is an error, since it usually comes from an unset variable
    /// in a Compose file, and the fallback would be the public development key.
    pub fn from_azurite(list: &str) -> Result<Vec<Self>, ConfigError> {
        let entries = list.split(';').filter(|entry| !entry.trim().is_empty()).zip(1..);
        let parse =
            |(entry, number)| parse_azurite_entry(entry).map_err(|why| ConfigError::AzuriteAccounts(number, why));
        let accounts: Vec<_> = entries.map(parse).collect::<Result<_, _>>()?;
        if accounts.is_empty() { Err(ConfigError::EmptyAzuriteAccounts) } else { Ok(accounts) }
    }
}

/// As in Azurite, keys are decoded leniently, and an empty second key counts as absent.
fn parse_azurite_entry(entry: &str) -> Result<Account, String> {
    let (name, key_list) = entry.split_once(':').unwrap_or((entry, ""));
    let Name(name) = name.trim().to_owned().try_into()?;
    let key_texts: Vec<_> = key_list.trim().trim_suffix(':').split(':').map(str::trim).collect();
    let keys = check_keys(key_texts.iter().map(|text| AccountKey::parse_lenient(text).ok()).collect())?;
    if key_texts.iter().any(|text| text.parse::<AccountKey>().is_err()) {
        tracing::warn!(
            "a key of account {name} in AZURITE_ACCOUNTS is not valid base64. It is decoded as Azurite does, but some \
             SDKs reject it. `lazulite key` generates a valid one"
        );
    }
    Ok(Account { name, keys, ..Account::default() })
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    /// Looser than Azure's rule, since Azurite has none.
    fn try_from(name: String) -> Result<Self, String> {
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
        if is_word && (1..=63).contains(&name.len()) && !name.ends_with("-secondary") {
            Ok(Self(name))
        } else {
            Err("an account's name is 1 to 63 letters, digits, hyphens and underscores".to_owned())
        }
    }
}

fn accounts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Account>, D::Error> {
    let by_name = BTreeMap::<Name, Account>::deserialize(deserializer)?;
    Ok(by_name.into_iter().map(|(Name(name), account)| Account { name, ..account }).collect())
}

/// Goes through `toml::Value`, since serde's message for a wrong type quotes the value.
fn keys<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<AccountKey>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let keys = value.as_array().into_iter().flatten().map(|key| key.as_str()?.parse().ok());
    check_keys(keys.collect()).map_err(D::Error::custom)
}

/// `keys` is `None` if one of them could not be decoded.
fn check_keys(keys: Option<Vec<AccountKey>>) -> Result<Vec<AccountKey>, String> {
    keys.filter(|keys| matches!(keys.len(), 1 | 2))
        .ok_or_else(|| "expected a list of one or two keys in base64; `lazulite key` makes one".to_owned())
}

fn retention<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    let days = u32::deserialize(deserializer)?;
    if days == 0 || limits::RETENTION_DAYS.contains(&days) {
        Ok(Some(days))
    } else {
        Err(D::Error::custom("expected 1 to 365 days, or 0 to turn retention off"))
    }
}

fn names<'de, D: Deserializer<'de>, const SERVICE: usize>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let names = Vec::<String>::deserialize(deserializer)?;
    for name in &names {
        let checked = names::check(Service::ALL[SERVICE], name);
        checked.map_err(|error| D::Error::custom(format_args!("`{name}`: {}", error.message())))?;
    }
    Ok(names)
}

fn deserialize_non_blank<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    if text.trim().is_empty() { Err(D::Error::custom("expected a value that is not blank")) } else { Ok(text) }
}

fn deserialize_principals<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let principals = Vec::<String>::deserialize(deserializer)?;
    if principals.iter().any(|principal| principal.trim().is_empty()) {
        return Err(D::Error::custom("expected principals that are not blank"));
    }
    Ok(principals)
}
