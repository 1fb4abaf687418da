//! The flags of `serve`. Ours are kebab-case, and Azurite's spellings are aliases.

use std::path::{Path, PathBuf};

use clap::{CommandFactory, FromArgMatches, Parser};
use lazulite_wire::Service;

use super::account_model::AccountModels;
use super::backend::Backend;
use super::simulate::Simulate;

/// Serves Blob, Queue and Table.
#[derive(Parser)]
#[command(args_override_self = true, after_help = "Example:\n  lazulite serve --location ~/storage --silent")]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    pub(super) backend: Backend,

    /// Accounts, their keys and settings, and what to create in them (TOML)
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,

    /// Turn on logs and metrics in every account, with a default retention of 7 days
    #[arg(long)]
    pub analytics: bool,

    /// Hide the access log
    #[arg(short, long)]
    pub silent: bool,

    /// Write a detailed log to this file
    #[arg(short, long, value_name = "PATH")]
    pub(super) debug: Option<PathBuf>,

    /// Ignore headers that ask for a missing feature, unless it is one that protects data
    #[arg(short = 'L', long)]
    pub(super) loose: bool,

    /// Take the account from the path, even if the host name starts with one
    #[arg(long, alias = "disableProductStyleUrl")]
    pub(super) disable_product_style_url: bool,

    /// The memory that large requests share, which bounds how many run at once [default: 80, or 485 with S3]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) request_memory: Option<u32>,

    #[command(flatten, next_help_heading = "Addresses")]
    pub(super) addresses: Addresses,

    #[command(flatten, next_help_heading = "Security")]
    pub(super) security: Security,

    #[command(flatten, next_help_heading = "Simulation")]
    pub(super) simulate: Simulate,

    #[command(flatten)]
    pub(super) account_models: AccountModels,

    /// Every version is accepted anyway
    #[arg(long = "skipApiVersionCheck", alias = "skip-api-version-check", hide = true)]
    _skip_api_version_check: bool,

    /// There is none anyway
    #[arg(long = "disableTelemetry", alias = "disable-telemetry", hide = true)]
    _disable_telemetry: bool,

    #[arg(skip)]
    pub(super) persona: Persona,
}

/// The name that the binary was started under.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Persona {
    #[default]
    Lazulite,
    Azurite,
    AzuriteOnly(Service),
}

const LOOPBACK: &str = "127.0.0.1";

#[derive(clap::Args)]
pub(super) struct Addresses {
    #[arg(long, alias = "blobHost", value_name = "HOST", default_value = LOOPBACK)]
    blob_host: String,
    /// 0 picks a free port, here and below
    #[arg(long, alias = "blobPort", value_name = "PORT", default_value_t = 10000)]
    blob_port: u16,
    #[arg(long, alias = "queueHost", value_name = "HOST", default_value = LOOPBACK)]
    queue_host: String,
    #[arg(long, alias = "queuePort", value_name = "PORT", default_value_t = 10001)]
    queue_port: u16,
    #[arg(long, alias = "tableHost", value_name = "HOST", default_value = LOOPBACK)]
    table_host: String,
    #[arg(long, alias = "tablePort", value_name = "PORT", default_value_t = 10002)]
    table_port: u16,
    #[arg(long, value_name = "HOST", default_value = LOOPBACK)]
    pub(super) console_host: String,
    /// For the web console, /healthz and /metrics [default: 10003, or any free port if that is taken]
    #[arg(long, value_name = "PORT")]
    pub(super) console_port: Option<u16>,

    /// When to close an idle connection; 0 is never [default: 120, or 5 under Azurite's names]
    #[arg(long, alias = "blobKeepAliveTimeout", value_name = "SECONDS")]
    blob_keep_alive_timeout: Option<u32>,
    #[arg(long, alias = "queueKeepAliveTimeout", value_name = "SECONDS")]
    queue_keep_alive_timeout: Option<u32>,
    #[arg(long, alias = "tableKeepAliveTimeout", value_name = "SECONDS")]
    table_keep_alive_timeout: Option<u32>,
}

impl Addresses {
    /// A service's host, port and keep-alive seconds.
    pub(super) fn of(&self, service: Service) -> (&str, u16, Option<u32>) {
        match service {
            Service::Blob => (&self.blob_host, self.blob_port, self.blob_keep_alive_timeout),
            Service::Queue => (&self.queue_host, self.queue_port, self.queue_keep_alive_timeout),
            Service::Table => (&self.table_host, self.table_port, self.table_keep_alive_timeout),
        }
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("https").args(["tls", "cert"]))]
#[command(group = clap::ArgGroup::new("secret").args(["key", "pwd"]).multiple(true))]
pub(super) struct Security {
    /// Serve HTTPS with a generated certificate
    #[arg(long)]
    pub(super) tls: bool,
    /// Another host name or address for the generated certificate
    #[arg(long, value_name = "NAME", requires = "tls")]
    pub(super) tls_name: Vec<String>,
    /// Serve HTTPS with this certificate: PEM with --key, or PFX with --pwd
    #[arg(long, value_name = "FILE", requires = "secret")]
    pub(super) cert: Option<PathBuf>,
    /// The PEM certificate's private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    pub(super) key: Option<PathBuf>,
    /// The PFX file's password
    #[arg(long, value_name = "PASSWORD", env = "LAZULITE_PFX_PASSWORD", hide_env_values = true)]
    pub(super) pwd: Option<String>,
    /// For development: accept bearer tokens without checking their signature. Needs HTTPS
    #[arg(long, value_name = "LEVEL", value_parser = ["basic"], ignore_case = true, requires = "https")]
    pub(super) oauth: Option<String>,
    /// Allow the public development key, and --oauth basic, on addresses other than loopback
    #[arg(long)]
    pub(super) allow_dev_auth: bool,
    /// Let copies read from this other server
    #[arg(long, value_name = "HOST[:PORT]")]
    pub(super) allow_copy_from: Vec<String>,
}

impl Args {
    /// The command line, if the binary was started through a link with one of Azurite's names.
    pub fn from_azurite_link() -> Option<Self> {
        let persona = match Path::new(&std::env::args_os().next()?).file_stem()?.to_str()? {
            "azurite" => Persona::Azurite,
            "azurite-blob" => Persona::AzuriteOnly(Service::Blob),
            "azurite-queue" => Persona::AzuriteOnly(Service::Queue),
            "azurite-table" => Persona::AzuriteOnly(Service::Table),
            _ => return None,
        };
        let version = clap::Arg::new("version").short('v').long("version").action(clap::ArgAction::Version);
        let command = Self::command().version(env!("CARGO_PKG_VERSION")).disable_version_flag(true).arg(version);
        let mut args = Self::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit());
        if let Persona::AzuriteOnly(service) = persona {
            args.backend.only = Some(service);
        }
        Some(Self { persona, ..args })
    }

    pub(super) fn services(&self) -> impl Iterator<Item = Service> {
        Service::ALL
            .into_iter()
            .filter(|&service| !matches!(self.persona, Persona::AzuriteOnly(only) if only != service))
    }
}
