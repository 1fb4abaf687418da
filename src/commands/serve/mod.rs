//! `lazulite serve`, and the binary under Azurite's names.

mod account_model;
mod args;
mod backend;
mod ports;
mod simulate;
pub mod token;

use std::fs::File;
use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use lazulite_server::{Account, Config, Limits, Options, Server};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::args::Args;
use self::args::Persona;
pub use self::backend::{Backend, data_folder_in};
use self::ports::Ports;
use super::console::{Console, Endpoints, Login};
use crate::logging::{self, DebugFile, Log};
use crate::runtime::stop_signal;

pub fn run(args: Args) -> anyhow::Result<()> {
    crate::runtime::new()?.block_on(async {
        let stop = stop_signal()?;
        let running = start(args).await?;
        running.announce(logging::print_to_stdout);
        stop.await;
        running.stop().await;
        Ok(())
    })
}

/// A server in this process.
pub struct Running {
    announcement: String,
    pub console: Arc<Console>,
    stop: CancellationToken,
    tasks: JoinSet<()>,
    server: Arc<Server>,
    _console_url: Option<File>,
}

/// Starts the log and the server. It is ready when this returns.
pub async fn start(args: Args) -> anyhow::Result<Running> {
    Log { access: !args.silent, debug: args.debug.as_deref().map(DebugFile::open).transpose()? }.start();
    let (config, ports) = (configuration(&args)?, Ports::resolve(&args)?);
    check_exposure(&args, &config, &ports)?;
    let logins = config.accounts.iter().map(Login::from).collect();

    let (store, tls) = (args.backend.open().await?, ports::certificate(&args)?);
    let folder = args.backend.data_folder();
    let (token, token_file) = (token::console_token(folder.as_deref())?, token::file(folder.as_deref()));
    let options = Options {
        oauth_basic: args.security.oauth.is_some(),
        loose: args.loose,
        path_style_only: args.disable_product_style_url,
        copy_hosts: args.security.allow_copy_from.clone(),
        analytics: args.analytics,
        console_token: Some(token.clone()),
        simulation: args.simulate.settings(),
        limits: Limits::for_this_process(&store, args.request_memory.map(|mebibytes| u64::from(mebibytes) << 20))
            .context("cannot raise the limit on open files")?,
        dropped_log_lines: logging::DROPPED_LINES.clone(),
    };
    let server = Server::start(store, config, options).await?;

    let (scheme, listeners) = (if tls.is_some() { "https" } else { "http" }, ports.bind(tls.as_ref())?);
    let endpoints = Endpoints::of(scheme, &listeners);
    let console_url = folder.and_then(|folder| token::publish_url(&folder, &endpoints.console_url()));
    let console = Arc::new(Console::new(logins, endpoints, &token, token_file)?);
    let (stop, mut tasks, mut lines) = (CancellationToken::new(), JoinSet::new(), Vec::new());
    for mut listener in listeners {
        lines.push(ports::announcement(args.persona, listener.role(), scheme, listener.address()));
        listener.route(console.clone());
        tasks.spawn(listener.serve(server.clone(), stop.clone()));
    }
    let (stopped, kept_up) = (stop.clone(), server.clone());
    tasks.spawn(async move { stopped.run_until_cancelled(kept_up.keep_up()).await.unwrap_or_default() });
    Ok(Running { announcement: lines.join("\n"), console, stop, tasks, server, _console_url: console_url })
}

impl Running {
    /// Passes the start-up lines to `print`. The console's link holds its token, so only a terminal is shown that.
    pub fn announce(&self, print: fn(String)) {
        // Flush stderr first, so that earlier warnings precede the start-up lines.
        logging::flush_stderr();
        print(self.announcement.clone());
        if io::stderr().is_terminal() {
            logging::flush_stdout();
            logging::print_to_stderr(format_args!("\nOpen the console: {}\n", self.console.link()));
        }
    }

    /// Stops listening, and waits for the requests in progress.
    pub async fn stop(self) {
        self.stop.cancel();
        self.tasks.join_all().await;
        self.server.flush_analytics().await;
    }
}

/// The accounts of the file and of `AZURITE_ACCOUNTS`, or with neither the development account.
fn configuration(args: &Args) -> anyhow::Result<Config> {
    let mut config = args.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
    let azurite_list = std::env::var_os("AZURITE_ACCOUNTS");
    let azurite_accounts = azurite_list.map(|list| Account::from_azurite(&list.to_string_lossy())).transpose()?;
    for account in azurite_accounts.unwrap_or_default() {
        ensure!(
            config.accounts.iter().all(|known| known.name != account.name),
            "the account {} is given twice",
            account.name
        );
        config.accounts.push(account);
    }
    if config.accounts.is_empty() {
        if let Some(path) = &args.config {
            bail!(
                "{} declares no account, and AZURITE_ACCOUNTS is not set. Add an [accounts.NAME] table, or omit --config \
                 to serve the development account",
                path.display()
            );
        }
        config.accounts.push(Account::development());
    }
    args.account_models.apply(&mut config.accounts)?;
    if config.bearer.is_some() && args.security.oauth.is_some() {
        bail!("--oauth basic would accept tokens that the configuration's [bearer] refuses. Give only one of them");
    }
    Ok(config)
}

/// Whoever starts `azurite` on another address expects the development account there.
fn check_exposure(args: &Args, config: &Config, ports: &Ports) -> anyhow::Result<()> {
    let is_allowed = args.security.allow_dev_auth || args.persona != Persona::Lazulite;
    let Some(address) = ports.exposed().filter(|_| !is_allowed) else { return Ok(()) };
    if let Some(account) = config.accounts.iter().find(|account| account.keys.iter().any(|key| key.is_development())) {
        bail!(
            "the account {} has the public development key, so anyone who reaches {address} could use it. Give it a key \
             from `lazulite key` in --config or AZURITE_ACCOUNTS, or pass --allow-dev-auth",
            account.name
        );
    }
    ensure!(
        args.security.oauth.is_none(),
        "--oauth basic checks no signature, so anyone who reaches {address} could get in. Configure [bearer], or pass \
         --allow-dev-auth"
    );
    Ok(())
}
