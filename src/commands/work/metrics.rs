//! Serves a worker's totals at `/metrics`, for Prometheus.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use lazulite_worker::Consumer;
use lazulite_worker::output::{STDERR, STDOUT};
use prometheus_client::encoding::text::encode_registry;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use crate::logging::DROPPED_LINES;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const SCRAPE_TIME_LIMIT: Duration = Duration::from_secs(10);
/// Accepting fails while the process is out of file descriptors.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub async fn start(address: SocketAddr, consumer: Consumer) -> anyhow::Result<()> {
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot serve metrics on {address}"))?;
    tracing::info!("metrics are at http://{}/metrics", listener.local_addr()?);
    tokio::spawn(async move {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            };
            let consumer = consumer.clone();
            let service =
                service_fn(move |request| std::future::ready(Ok::<_, !>(respond(request.uri().path(), &consumer))));
            let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
            tokio::spawn(timeout(SCRAPE_TIME_LIMIT, connection));
        }
    });
    Ok(())
}

fn respond(path: &str, consumer: &Consumer) -> Response<String> {
    let mut response = Response::new(String::new());
    if path == "/metrics" {
        *response.body_mut() = render_page(consumer);
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(OPEN_METRICS));
    } else {
        *response.status_mut() = StatusCode::NOT_FOUND;
    }
    response
}

/// The worker's own page comes last, since it ends with `# EOF`.
fn render_page(consumer: &Consumer) -> String {
    for (sink, stream) in [("stdout", &STDOUT), ("stderr", &STDERR)] {
        DROPPED_LINES.get_or_create(&[("sink", sink)]).inc_by(stream.take_new_drop_count());
    }
    let mut registry = Registry::with_prefix("lazulite_worker");
    registry.register("log_lines_dropped", "Log lines that their sink did not accept", DROPPED_LINES.clone());
    let mut page = String::new();
    encode_registry(&mut page, &registry).expect("writing to a String cannot fail");
    page + &consumer.report().to_prometheus()
}
