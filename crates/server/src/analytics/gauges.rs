//! This node's metrics for Prometheus. They are always counted, whatever the service properties say.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use lazulite_wire::Operation;
use lazulite_wire::log::{Authentication, Outcome};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

use crate::error::Result;
use crate::record::{Ending, Record};
use crate::{Server, queue};

type Labels = [(&'static str, &'static str); 2];

/// The log lines that were dropped, by the label `sink`.
pub type DroppedLogLines = Family<[(&'static str, &'static str); 1], Counter>;

pub struct Gauges {
    requests: Family<Labels, Counter>,
    ingress: Family<Labels, Counter>,
    egress: Family<Labels, Counter>,
    throttled: Family<Labels, Counter>,
    errors: Family<[(&'static str, &'static str); 3], Counter>,
    latency: Family<Labels, Histogram, fn() -> Histogram>,
    /// Each operation's members of the families, found once.
    members: Vec<OnceLock<([Counter; 3], Histogram)>>,
}

impl Default for Gauges {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            ingress: Family::default(),
            egress: Family::default(),
            throttled: Family::default(),
            errors: Family::default(),
            latency: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.0001, 4.0, 10))),
            members: Operation::ALL.iter().map(|_| OnceLock::new()).collect(),
        }
    }
}

impl Gauges {
    pub fn count(&self, record: &Record, ending: &Ending) {
        let operation = record.request.operation;
        let labels = [("service", record.request.service().name()), ("operation", operation.name())];
        let ([requests, ingress, egress], latency) = self.members[operation as usize].get_or_init(|| {
            let counters =
                [&self.requests, &self.ingress, &self.egress].map(|family| family.get_or_create(&labels).clone());
            (counters, self.latency.get_or_create(&labels).clone())
        });
        let (head_bytes, body_bytes) = record.request_bytes();
        requests.inc();
        ingress.inc_by(head_bytes + body_bytes);
        egress.inc_by(ending.head_bytes() + ending.body_bytes);
        latency.observe(ending.total_time.as_secs_f64());
        match ending.outcome() {
            Outcome::Success => {}
            Outcome::ThrottlingError => drop(self.throttled.get_or_create(&labels).inc()),
            other => drop(
                self.errors
                    .get_or_create(&[labels[0], labels[1], ("outcome", other.name(Authentication::SharedKey))])
                    .inc(),
            ),
        }
    }
}

impl Server {
    /// The page that Prometheus scrapes. Queues are measured now, in the store, so every node reports the same.
    pub(crate) async fn prometheus_page(&self) -> Result<String> {
        type ByQueue = Family<[(&'static str, String); 2], Gauge<f64, AtomicU64>>;
        let (depth, age, gauges) = (ByQueue::default(), ByQueue::default(), &self.gauges);
        for account in self.accounts.keys() {
            // The counts of errors matter most while the store is away.
            let backlogs = queue::backlogs(&self.store, account).await;
            for backlog in
                backlogs.inspect_err(|error| tracing::warn!("cannot measure the queues: {error}")).unwrap_or_default()
            {
                let labels = [("account", account.clone()), ("queue", backlog.queue)];
                depth.get_or_create(&labels).set(backlog.messages as f64);
                age.get_or_create(&labels).set(backlog.oldest.as_secs_f64());
            }
        }
        let mut registry = Registry::with_prefix("lazulite");
        registry.register("requests", "Requests", gauges.requests.clone());
        registry.register("errors", "Requests that failed, but not by throttling", gauges.errors.clone());
        registry.register("throttled", "Requests answered with ServerBusy", gauges.throttled.clone());
        registry.register_with_unit(
            "request_duration",
            "Time to the end of the response",
            Unit::Seconds,
            gauges.latency.clone(),
        );
        registry.register_with_unit("ingress", "Size of requests", Unit::Bytes, gauges.ingress.clone());
        registry.register_with_unit("egress", "Size of responses", Unit::Bytes, gauges.egress.clone());
        registry.register(
            "log_lines_dropped",
            "Log lines that their sink did not accept",
            self.options.dropped_log_lines.clone(),
        );
        registry.register("queue_messages", "Messages in the queue, visible or not", depth);
        registry.register_with_unit("queue_oldest_age", "Age of the next message to be received", Unit::Seconds, age);
        let mut page = String::new();
        prometheus_client::encoding::text::encode(&mut page, &registry).expect("a string takes any text");
        Ok(page)
    }
}
