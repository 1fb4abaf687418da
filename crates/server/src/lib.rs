//! Lazulite's Blob, Queue and Table services.
//!
//! [`pipeline`] shows the way of a request. The rules of each service are written once, against [`Store`], and do not
//! know which back end it has or how many nodes share it.

mod account_settings;
mod agenda;
mod analytics;
mod auth;
pub mod backup;
mod blob;
mod body;
mod catalog;
mod config;
mod cors;
mod dispatch;
mod error;
mod keys;
mod listing;
mod metadata;
pub mod net;
mod overload;
mod pipeline;
mod policy;
pub mod private_files;
mod properties;
mod queue;
mod record;
mod request;
mod response;
mod row;
mod row_batch;
mod service_version;
mod simulation;
mod table;
mod target;
mod unsupported;
mod upkeep;

use std::collections::HashMap;
use std::sync::Arc;

use lazulite_store::Store;

pub use crate::account_settings::{AccountSettings, SettingsCache};
pub use crate::analytics::DroppedLogLines;
pub use crate::config::{Account, BearerConfig, Config, ConfigError};
pub use crate::error::StartError;
pub use crate::overload::Limits;
pub use crate::record::ACCESS_LOG;
pub use crate::response::HttpBody;
pub use crate::simulation::Simulation;

/// The three services of some accounts, on one store.
pub struct Server {
    store: Store,
    accounts: HashMap<String, Arc<Account>>,
    tokens: auth::Tokens,
    copy_hosts: blob::CopyHosts,
    analytics: analytics::Analytics,
    gauges: analytics::Gauges,
    simulator: simulation::Simulator,
    capacity: Arc<overload::Capacity>,
    options: Options,
}

/// What the command line, and not the configuration file, decides.
#[derive(Clone, Default)]
pub struct Options {
    /// Accept a bearer token by its claims alone. Anyone can forge one.
    pub oauth_basic: bool,
    /// Ignore the headers that ask for something we lack, unless that is protection.
    pub loose: bool,
    /// Never take the account from the host name.
    pub path_style_only: bool,
    /// Other servers that a copy may read from, as `host` or `host:port`.
    pub copy_hosts: Vec<String>,
    /// Turn on logging and metrics in every account, where they are off.
    pub analytics: bool,
    /// Opens the console's port. Without one, that serves only `/healthz`.
    pub console_token: Option<String>,
    pub simulation: Simulation,
    pub limits: Limits,
    /// The counters of the program's log sinks, which `/metrics` reports.
    pub dropped_log_lines: DroppedLogLines,
}

impl Server {
    /// Creates what `config` declares, where it does not exist yet.
    pub async fn start(store: Store, config: Config, options: Options) -> Result<Arc<Self>, StartError> {
        store.check_whole().await?;
        let tokens = auth::Tokens::new(config.bearer, options.oauth_basic).await?;
        let copy_hosts = blob::CopyHosts::new(&options.copy_hosts)?;
        let accounts: HashMap<_, _> =
            config.accounts.into_iter().map(|account| (account.name.clone(), Arc::new(account))).collect();
        let (analytics, simulator) =
            (analytics::Analytics::new(accounts.keys()), simulation::Simulator::new(options.simulation));
        let (gauges, capacity) = (Default::default(), overload::Capacity::new(options.limits));
        let server = Self { store, accounts, tokens, copy_hosts, analytics, gauges, simulator, capacity, options };
        server.prepare().await.map_err(|error| StartError::Accounts(error.to_string()))?;
        Ok(Arc::new(server))
    }

    async fn prepare(&self) -> error::Result<()> {
        tokio::try_join!(self.initialize_account_settings(), catalog::create_declared(self))?;
        if self.options.analytics { self.enable_analytics().await } else { self.reload_analytics().await }
    }
}
