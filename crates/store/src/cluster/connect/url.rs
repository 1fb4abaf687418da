//! Parses a database URL into endpoints, TLS options, and the settings that all endpoints share.
//!
//! ```text
//! postgres[ql]://[USER[:PASSWORD]@][HOST[:PORT][,HOST[:PORT]...]][/NAME][?PARAMETER=VALUE[&PARAMETER=VALUE...]]
//! ```

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslNegotiation};

use super::tls::{SslMode, TlsOptions};
use crate::error::root_cause;
use crate::{Error, Result};

const DEFAULT_PORT: u16 = 5432;

pub(super) struct DatabaseUrl {
    /// Has no host or port.
    pub(super) config: Config,
    /// In the URL's order, and never empty.
    pub(super) endpoints: Vec<Endpoint>,
    pub(super) tls: TlsOptions,
    pub(super) address: String,
}

#[derive(Clone)]
pub(super) struct Endpoint {
    /// A lower-case host name, an IP address, or the directory of a Unix socket.
    pub(super) host: String,
    /// The address to connect to in place of resolving `host`.
    pub(super) hostaddr: Option<IpAddr>,
    pub(super) port: u16,
}

impl DatabaseUrl {
    pub(super) fn parse(url: &str) -> Result<Self> {
        // Part of a password with a bare @, / or ? would be taken for a host or an option, and could be shown.
        let is_encoded = |rest: &str| !rest.rsplit_once('@').is_some_and(|(user, _)| user.contains(['@', '/', '?']));
        if !matches!(url.split_once("://"), Some(("postgres" | "postgresql", rest)) if is_encoded(rest)) {
            return Err(Error::misconfigured(
                "a database URL is postgres://USER:PASSWORD@HOST:PORT/NAME, with any other @, and any / or ? in the password, percent-encoded",
            ));
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let mut parameters: Vec<_> = query.split('&').collect();
        for (name, advice) in [
            ("sslpassword", "decrypt the sslkey file with `openssl pkey`"),
            ("sslcrl", "certificate revocation is not checked"),
            ("sslcrldir", "certificate revocation is not checked"),
        ] {
            if take_parameter(&mut parameters, name).is_some() {
                return Err(invalid_url(format_args!("{name} is not supported: {advice}")));
            }
        }
        // The connector replaces these, and tokio-postgres rejects some of libpq's spellings.
        for name in ["target_session_attrs", "keepalives_count"] {
            take_parameter(&mut parameters, name);
        }
        let mode = take_parameter(&mut parameters, "sslmode");
        let root_file = take_parameter(&mut parameters, "sslrootcert");
        let certificate_file = take_parameter(&mut parameters, "sslcert");
        let key_file = take_parameter(&mut parameters, "sslkey");
        let parsed: Config =
            format!("{base}?{}", parameters.join("&")).parse().map_err(|error| invalid_url(root_cause(&error)))?;
        let endpoints = list_endpoints(&parsed)?;

        let has_tls_file = root_file.is_some() || certificate_file.is_some();
        let mode = match mode {
            Some(mode) => mode.parse().map_err(invalid_url)?,
            None if !has_tls_file && endpoints.iter().all(Endpoint::is_local) => SslMode::Disable,
            None => SslMode::VerifyFull,
        };
        let uses_system_roots = root_file.as_deref() == Some("system");
        if uses_system_roots && mode != SslMode::VerifyFull {
            return Err(invalid_url("sslrootcert=system requires sslmode=verify-full"));
        }
        if parsed.get_ssl_negotiation() == SslNegotiation::Direct && mode < SslMode::Require {
            return Err(invalid_url("sslnegotiation=direct requires sslmode=require, verify-ca or verify-full"));
        }
        let client_files = match (certificate_file, key_file) {
            (Some(_), None) => return Err(invalid_url("sslcert requires sslkey")),
            (None, Some(_)) => return Err(invalid_url("sslkey requires sslcert")),
            (certificate_file, key_file) => certificate_file.zip(key_file),
        };
        let tls = TlsOptions {
            mode: if endpoints.iter().all(Endpoint::is_unix_socket) { SslMode::Disable } else { mode },
            root_file: root_file.filter(|_| !uses_system_roots),
            client_files,
        };

        let user = match parsed.get_user() {
            Some(user) if !user.is_empty() => user.to_owned(),
            _ => whoami::username().map_err(|error| invalid_url(format_args!("no user is given: {error}")))?,
        };
        let dbname = parsed.get_dbname().filter(|dbname| !dbname.is_empty()).unwrap_or(&user);
        let sorted_endpoints: BTreeSet<_> = endpoints.iter().map(Endpoint::to_string).collect();
        let address = format!("{}/{dbname}", Vec::from_iter(sorted_endpoints).join(","));

        // `Config` cannot remove a host, so the shared settings are copied to a new one.
        let mut config = Config::new();
        config
            .user(&user)
            .dbname(dbname)
            .channel_binding(parsed.get_channel_binding())
            .ssl_negotiation(parsed.get_ssl_negotiation());
        if let Some(password) = parsed.get_password() {
            config.password(password);
        }
        if let Some(options) = parsed.get_options() {
            config.options(options);
        }
        Ok(Self { config, endpoints, tls, address })
    }
}

impl Endpoint {
    /// Returns the IP addresses to try, or one `None` for a Unix socket.
    pub(super) async fn resolve(&self) -> Result<Vec<Option<IpAddr>>, String> {
        if self.hostaddr.is_some() || self.is_unix_socket() {
            return Ok(vec![self.hostaddr]);
        }
        let addresses = tokio::net::lookup_host((&*self.host, self.port)).await.map_err(|error| error.to_string())?;
        Ok(addresses.map(|address| Some(address.ip())).collect())
    }

    fn is_unix_socket(&self) -> bool {
        cfg!(unix) && self.host.starts_with('/') && self.hostaddr.is_none()
    }

    fn is_local(&self) -> bool {
        let is_loopback = self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        self.is_unix_socket() || (is_loopback && self.hostaddr.is_none_or(|ip| ip.is_loopback()))
    }
}

/// `HOST:PORT`, or `HOST(HOSTADDR):PORT` if the two differ.
impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host_ip = self.host.parse().ok();
        match host_ip {
            Some(IpAddr::V6(ip)) => write!(formatter, "[{ip}]")?,
            _ => formatter.write_str(&self.host)?,
        }
        if let Some(hostaddr) = self.hostaddr.filter(|&hostaddr| Some(hostaddr) != host_ip) {
            write!(formatter, "({hostaddr})")?;
        }
        write!(formatter, ":{}", self.port)
    }
}

fn list_endpoints(config: &Config) -> Result<Vec<Endpoint>> {
    let hosts = config.get_hosts();
    let hostaddrs = config.get_hostaddrs();
    let count = hosts.len().max(hostaddrs.len());
    // tokio-postgres appends a `port` parameter to the hosts' own ports, which in libpq it replaces.
    let ports = config.get_ports();
    let ports = if ports.len() > count { &ports[count..] } else { ports };
    if count == 0 {
        return Err(invalid_url("no host is given"));
    }
    if !hosts.is_empty() && !hostaddrs.is_empty() && hosts.len() != hostaddrs.len() {
        return Err(invalid_url("expected one hostaddr for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(invalid_url("expected one port for each host"));
    }
    let build_endpoint = |index| {
        let hostaddr: Option<&IpAddr> = hostaddrs.get(index);
        let host = match (hosts.get(index), hostaddr) {
            (Some(Host::Tcp(name)), _) if !name.is_empty() => name.to_ascii_lowercase(),
            (_, Some(hostaddr)) => hostaddr.to_string(),
            #[cfg(unix)]
            (Some(Host::Unix(directory)), None) => directory.to_string_lossy().into_owned(),
            _ => return Err(invalid_url("a host is empty")),
        };
        let port = ports.get(index).or(ports.first()).copied().unwrap_or(DEFAULT_PORT);
        Ok(Endpoint { host, hostaddr: hostaddr.copied(), port })
    };
    (0..count).map(build_endpoint).collect()
}

/// Removes `name`, which tokio-postgres does not fully support, from `parameters`. Returns its last value, decoded,
/// unless that is empty.
fn take_parameter(parameters: &mut Vec<&str>, name: &str) -> Option<String> {
    let prefix = format!("{name}=");
    let parameter = parameters.extract_if(.., |parameter| parameter.starts_with(&prefix)).last()?;
    let value = percent_decode_str(&parameter[prefix.len()..]).decode_utf8_lossy();
    (!value.is_empty()).then(|| value.into_owned())
}

fn invalid_url(cause: impl fmt::Display) -> Error {
    Error::misconfigured(format_args!("the database URL: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_any_spelling_returns_canonical_address() {
        for (url, expected) in [
            ("postgres://user:secret@DB.example/name?sslmode=require", "db.example:5432/name"),
            ("postgres://b,a/name?port=6432&target_session_attrs=primary&keepalives_count=3", "a:6432,b:6432/name"),
            ("postgresql://user@b.example:6432,a.example", "a.example:5432,b.example:6432/user"),
            ("postgres://user@[0:0::1]/?dbname=name", "[::1]:5432/name"),
            ("postgres://user@db.example/name?hostaddr=127.0.0.1", "db.example(127.0.0.1):5432/name"),
            ("postgres://user@/name?hostaddr=127.0.0.1&port=1", "127.0.0.1:1/name"),
            #[cfg(unix)]
            ("postgres://user@%2FRun/name", "/Run:5432/name"),
        ] {
            assert_eq!(DatabaseUrl::parse(url).unwrap().address, expected);
        }
    }

    #[test]
    fn parse_without_sslmode_verifies_all_but_local_hosts() {
        for (url, expected) in [
            ("postgres://user@localhost,127.0.0.1,[::1]", SslMode::Disable),
            ("postgres://user@localhost,db.example", SslMode::VerifyFull),
            ("postgres://user@localhost?hostaddr=192.0.2.1", SslMode::VerifyFull),
            ("postgres://user@localhost?sslrootcert=system", SslMode::VerifyFull),
            ("postgres://user@localhost?sslcert=client.crt&sslkey=client.key", SslMode::VerifyFull),
        ] {
            assert_eq!(DatabaseUrl::parse(url).unwrap().tls.mode, expected, "{url}");
        }
    }
}
