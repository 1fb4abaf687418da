//! The server's ports: their addresses and certificate, and the lines that announce them.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, bail};
use lazulite_server::net::{Listener, Role, Tls};
use lazulite_wire::Service;

use super::args::{Args, Persona};

const CONSOLE_PORT: u16 = 10003;
/// Longer than SDKs keep an idle connection, so that they never send on one that we are closing.
const KEEP_ALIVE_SECONDS: u32 = 120;
const AZURITE_KEEP_ALIVE_SECONDS: u32 = 5;

/// Where the server will listen. Harnesses take an open port for a ready server, so binding comes last.
pub struct Ports {
    services: Vec<(Service, SocketAddr, Option<Duration>)>,
    console: SocketAddr,
    console_may_move: bool,
}

impl Ports {
    pub fn resolve(args: &Args) -> anyhow::Result<Self> {
        let usual = if args.persona == Persona::Lazulite { KEEP_ALIVE_SECONDS } else { AZURITE_KEEP_ALIVE_SECONDS };
        let service = |service| {
            let (host, port, seconds) = args.addresses.of(service);
            let keep_alive = Some(seconds.unwrap_or(usual)).filter(|&seconds| seconds > 0);
            Ok((service, resolve(host, port)?, keep_alive.map(|seconds| Duration::from_secs(seconds.into()))))
        };
        Ok(Self {
            services: args.services().map(service).collect::<anyhow::Result<_>>()?,
            console: resolve(&args.addresses.console_host, args.addresses.console_port.unwrap_or(CONSOLE_PORT))?,
            console_may_move: args.addresses.console_port.is_none(),
        })
    }

    /// An address at which other machines can reach a service.
    pub fn exposed(&self) -> Option<SocketAddr> {
        self.services.iter().map(|(_, address, _)| *address).find(|address| !address.ip().to_canonical().is_loopback())
    }

    pub fn bind(self, tls: Option<&Tls>) -> anyhow::Result<Vec<Listener>> {
        let mut listeners = Vec::new();
        for (service, address, keep_alive) in self.services {
            let bound = Listener::bind(Role::Service(service), address, tls.cloned(), keep_alive);
            listeners.push(explain(bound, service.name(), address)?);
        }
        let keep_alive = Some(Duration::from_secs(KEEP_ALIVE_SECONDS.into()));
        let console = |address| Listener::bind(Role::Console, address, tls.cloned(), keep_alive);
        let bound = match console(self.console) {
            Err(_) if self.console_may_move => console(SocketAddr::new(self.console.ip(), 0)),
            bound => bound,
        };
        listeners.push(explain(bound, "console", self.console)?);
        Ok(listeners)
    }
}

/// Prefers IPv4, which is what the SDKs' development connection string uses.
fn resolve(host: &str, port: u16) -> anyhow::Result<SocketAddr> {
    let found = (host, port).to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.with_context(|| format!("`{host}` is not an address, or the name of one"))
}

fn explain(bound: io::Result<Listener>, name: &str, address: SocketAddr) -> anyhow::Result<Listener> {
    match bound {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
            bail!("the {name} port, {address}, is in use. Stop what holds it, or choose another with --{name}-port")
        }
        bound => bound.with_context(|| format!("cannot listen on {address}, the {name} port")),
    }
}

pub fn certificate(args: &Args) -> anyhow::Result<Option<Tls>> {
    let security = &args.security;
    Ok(match (&security.cert, &security.key) {
        (Some(certificate), Some(key)) => Some(Tls::from_pem(certificate, key)?),
        (Some(pfx), None) => Some(Tls::from_pfx(pfx, security.pwd.as_deref().unwrap_or_default())?),
        (None, _) if security.tls => {
            let hosts = Service::ALL.map(|service| args.addresses.of(service).0);
            let names = ["localhost", "127.0.0.1", "::1"]
                .into_iter()
                .chain(hosts)
                .filter(|name| !matches!(*name, "0.0.0.0" | "::"));
            let mut names: Vec<_> = names.map(str::to_owned).chain(security.tls_name.iter().cloned()).collect();
            names.sort_unstable();
            names.dedup();
            args.backend.prepare_data_directory()?;
            let (tls, path) = Tls::generated(&std::path::absolute(args.backend.folder().join("tls"))?, &names)?;
            tracing::info!(
                "Clients must trust the certificate {}\n  Set REQUESTS_CA_BUNDLE (Python), NODE_EXTRA_CA_CERTS (Node) or \
                 SSL_CERT_FILE (Go, Rust, .NET on Linux) to that path, or add it to the system's trusted certificates",
                path.display()
            );
            Some(tls)
        }
        (None, _) => None,
    })
}

/// Test harnesses wait for Azurite's exact words.
pub fn announcement(persona: Persona, role: Role, scheme: &str, address: SocketAddr) -> String {
    let Role::Service(service) = role else { return format!("Lazulite console is listening at {scheme}://{address}") };
    let (name, url) = (format!("{} service", service.title()), format!("{scheme}://{address}"));
    match persona {
        Persona::Lazulite => format!("Lazulite {name} is successfully listening at {url}"),
        Persona::Azurite => format!("Azurite {name} is successfully listening at {url}"),
        Persona::AzuriteOnly(Service::Table) => format!("Azurite {name} successfully started on {address}"),
        Persona::AzuriteOnly(_) => format!("Azurite {name} successfully listens on {url}"),
    }
}
