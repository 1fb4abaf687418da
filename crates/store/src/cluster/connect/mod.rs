//! Opens connections to the primary among the hosts of a database URL.

mod certificate;
mod tls;
mod url;

use std::future::poll_fn;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, timeout_at};
use tokio_postgres::config::SslMode as Transport;
use tokio_postgres::{AsyncMessage, Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use self::url::{DatabaseUrl, Endpoint};
use crate::{Error, Result};

/// Covers all hosts. It is shorter than the caller's timeout, so that the error can give each host's cause.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(18);
/// Covers the handshake and [`CHECK_ROLE`] at one address, when there are other addresses to try.
const HOST_TIMEOUT: Duration = Duration::from_secs(5);
/// Keepalive closes an idle connection to a silent host after `IDLE + INTERVAL * RETRIES`, which is 20 s.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(5);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(3);
const KEEPALIVE_RETRIES: u32 = 5;
/// Linux only: how long sent data may stay unacknowledged. It also ends keepalive probing early.
const TCP_USER_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs as one unnamed statement, which a pooler in transaction mode supports.
const CHECK_ROLE: &str =
    "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool, pg_postmaster_start_time()";

pub(super) struct Connector {
    url: DatabaseUrl,
    tls: MakeRustlsConnect,
    last_writable: Mutex<Option<Target>>,
}

/// Dropping it closes the socket at once, which ends its transaction.
pub(super) struct Connection {
    pub(super) client: Client,
    pub(super) server_start_time: SystemTime,
    driver: Driver,
}

impl Connection {
    /// Whether a commit's wait for a synchronous standby was cancelled. PostgreSQL reports that commit as a success.
    pub(super) fn has_unreplicated_commit(&self) -> bool {
        self.driver.has_unreplicated_commit.load(Ordering::Acquire)
    }
}

/// The task that drives a connection's socket.
struct Driver {
    has_unreplicated_commit: Arc<AtomicBool>,
    _task: AbortOnDropHandle<()>,
}

impl Driver {
    fn spawn(
        mut connection: tokio_postgres::Connection<Socket, impl AsyncRead + AsyncWrite + Unpin + Send + 'static>,
    ) -> Self {
        let has_unreplicated_commit = Arc::new(AtomicBool::new(false));
        let flag = has_unreplicated_commit.clone();
        let task = tokio::spawn(async move {
            // A notice is handled before the client receives the response that follows it.
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                // The warning has no SQLSTATE of its own, and its text is localized.
                if matches!(message, AsyncMessage::Notice(notice) if notice.routine() == Some("SyncRepWaitForLSN")) {
                    flag.store(true, Ordering::Release);
                }
            }
        });
        Self { has_unreplicated_commit, _task: AbortOnDropHandle::new(task) }
    }
}

/// One address of one endpoint. A host name can resolve to a primary and to its standbys.
#[derive(Clone, Copy, PartialEq)]
struct Target {
    endpoint_index: usize,
    /// `None` for a Unix socket.
    ip: Option<IpAddr>,
}

enum Primary {
    Writable(Connection),
    ReadOnly(Connection),
}

impl Connector {
    /// Parses `url` and reads the TLS files that it names, without contacting any host. `password` applies if `url`
    /// has none.
    pub(super) fn new(url: &str, password: Option<&String>) -> Result<Self> {
        let mut url = DatabaseUrl::parse(url)?;
        if let (None, Some(password)) = (url.config.get_password(), password) {
            url.config.password(password);
        }
        url.config
            .connect_timeout(HOST_TIMEOUT)
            .tcp_user_timeout(TCP_USER_TIMEOUT)
            .keepalives_idle(KEEPALIVE_IDLE)
            .keepalives_interval(KEEPALIVE_INTERVAL)
            .keepalives_retries(KEEPALIVE_RETRIES)
            .application_name("lazulite");
        let tls = MakeRustlsConnect::new(url.tls.build_client_config()?);
        Ok(Self { url, tls, last_writable: Mutex::default() })
    }

    /// The URL's hosts and database in canonical form, without secrets: `a.example:5432,b.example(10.0.0.2):5432/name`.
    /// The database stores it, so the form must not change.
    pub(super) fn address(&self) -> &str {
        &self.url.address
    }

    /// Connects to the first writable primary, or else to a read-only primary that no other has replaced. The target
    /// that was last writable is tried first, and the others in the URL's order.
    pub(super) async fn connect(&self) -> Result<Connection> {
        let total_deadline = Instant::now() + TOTAL_TIMEOUT;
        let endpoint_count = self.url.endpoints.len();
        let host_timeout = HOST_TIMEOUT.min(TOTAL_TIMEOUT / endpoint_count as u32);
        let next_deadline = || total_deadline.min(Instant::now() + host_timeout);
        let last_writable = *self.last_writable.lock().unwrap_or_else(PoisonError::into_inner);
        let mut endpoints: Vec<_> = self.url.endpoints.iter().enumerate().collect();
        endpoints.sort_by_key(|(index, _)| last_writable.is_none_or(|target| target.endpoint_index != *index));

        let mut read_only = None;
        let mut failures = Vec::new();
        for (endpoint_index, endpoint) in endpoints {
            let deadline = if endpoint_count == 1 { total_deadline } else { next_deadline() };
            let mut ips = with_deadline(deadline, endpoint.resolve()).await.unwrap_or_else(|cause| {
                failures.push(format!("{endpoint}: cannot resolve the host name: {cause}"));
                Vec::new()
            });
            ips.sort_by_key(|&ip| last_writable != Some(Target { endpoint_index, ip }));
            for &ip in &ips {
                // A short timeout gains nothing without an alternative, and a suspended server is slow to resume.
                let is_only_target = endpoint_count == 1 && ips.len() == 1;
                let deadline = if is_only_target { total_deadline } else { next_deadline() };
                let target = Target { endpoint_index, ip };
                let target_name = Endpoint { hostaddr: ip, ..endpoint.clone() };
                match with_deadline(deadline, self.connect_to_primary(endpoint, ip)).await {
                    Ok(Primary::Writable(connection)) => {
                        *self.last_writable.lock().unwrap_or_else(PoisonError::into_inner) = Some(target);
                        return Ok(connection);
                    }
                    Ok(Primary::ReadOnly(_)) if last_writable.is_some_and(|last| last != target) => {
                        failures
                            .push(format!("{target_name}: the server is read-only, and lacks later writes to another"));
                    }
                    Ok(Primary::ReadOnly(connection)) => read_only = read_only.or(Some(connection)),
                    Err(cause) => failures.push(format!("{target_name}: {cause}")),
                }
            }
        }
        read_only.ok_or_else(|| Error::unavailable(format_args!("PostgreSQL: {}", failures.join("; "))))
    }

    /// Connects to `endpoint` at `ip` and checks its role. The error is the cause, as text.
    async fn connect_to_primary(&self, endpoint: &Endpoint, ip: Option<IpAddr>) -> Result<Primary, String> {
        let mut config = self.url.config.clone();
        config.host(&endpoint.host).port(endpoint.port);
        let transports = match ip {
            Some(ip) => {
                config.hostaddr(ip);
                self.url.tls.mode.transports()
            }
            None => &[Transport::Disable],
        };
        let (client, driver) = self.handshake(config, transports).await?;
        let read_role = async {
            let row = client.query_typed_one(CHECK_ROLE, &[]).await?;
            Ok((row.try_get(0)?, row.try_get(1)?, row.try_get(2)?))
        };
        let (is_standby, is_read_only, server_start_time) = read_role.await.map_err(|error| describe_error(&error))?;
        if is_standby {
            return Err("the server is a standby, which is not used because its reads may be stale".into());
        }
        let connection = Connection { client, server_start_time, driver };
        Ok(if is_read_only { Primary::ReadOnly(connection) } else { Primary::Writable(connection) })
    }

    /// Tries each of `transports` until the server accepts one. Returns the client and the task that drives its socket.
    async fn handshake(&self, mut config: Config, transports: &[Transport]) -> Result<(Client, Driver), String> {
        let mut causes = Vec::new();
        for &transport in transports {
            match config.ssl_mode(transport).connect(self.tls.clone()).await {
                Ok((client, connection)) => return Ok((client, Driver::spawn(connection))),
                Err(error) => causes.push(describe_error(&error)),
            }
        }
        causes.dedup();
        Err(causes.join(if transports[0] == Transport::Disable { ", then with TLS: " } else { ", then without TLS: " }))
    }
}

async fn with_deadline<T>(deadline: Instant, attempt: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let seconds = deadline.saturating_duration_since(Instant::now()).as_secs_f32();
    timeout_at(deadline, attempt).await.unwrap_or_else(|_| Err(format!("timed out after {seconds:.1} s")))
}

/// The database's details are left out, since they can quote rows.
fn describe_error(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(db_error), _) => db_error.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::unavailable(format_args!("PostgreSQL: {}", describe_error(&error)))
    }
}
