//! The rules. Each sees every record once, keeps a bounded tally, and judges at the end.

mod account;
mod blob;
mod query;
mod queue;
mod table;

use std::time::Duration;

use lazulite_wire::Timestamp;
use lazulite_wire::log::Record;
use serde::Serialize;

use crate::coverage::Coverage;
use crate::finding::Usage;
use crate::limits::{
    BACK_TO_BACK, GROUPS, HOURS_PER_MONTH, MOST_PERCENT, SHORTEST_PROJECTED, THROTTLED_REQUESTS, WASTEFUL_REQUESTS,
};
use crate::prices::GIB;
use crate::request::Request;
use crate::{Cost, Evidence, Finding, LogInfo, Prices, Rule};

/// Finds waste in records, which should come roughly in order of time for each service.
#[derive(Default)]
pub struct Advisor {
    /// The earliest and the latest request.
    span: Option<(Timestamp, Timestamp)>,
    judged: u64,
    coverage: Coverage,
    account: account::Rules,
    blob: blob::Rules,
    queue: queue::Rules,
    table: table::Rules,
}

/// A rule whose lack of findings proves nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UncheckedRule {
    pub rule: Rule,
    pub reason: String,
}

impl Advisor {
    pub fn observe(&mut self, record: &Record) {
        let request = Request::new(record);
        if request.is_about_analytics() {
            let sets_properties =
                record.operation.starts_with("Set") && record.operation.ends_with("ServiceProperties");
            if sets_properties && !matches!(record.http_status, Some(400..500)) {
                self.coverage.observe_settings(record);
            }
            return;
        }
        self.coverage.observe(record);
        self.judged += 1;
        let (first, last) = self.span.unwrap_or((record.start, record.start));
        self.span = Some((first.min(record.start), last.max(record.start)));
        match (record.service, record.operation_index) {
            ("table", _) => self.table.observe(&request),
            ("queue", 0) => self.queue.observe(&request),
            ("blob", 0) => self.blob.observe(&request),
            _ => {}
        }
        if record.operation_index == 0 {
            self.account.observe(&request);
        }
    }

    /// How many records the rules have seen. Those about logs and metrics themselves are left out.
    pub fn judged(&self) -> u64 {
        self.judged
    }

    /// Returns `rule` and the reason, if the log may lack what it looks for.
    pub fn check_coverage(&self, rule: Rule, info: &LogInfo) -> Option<UncheckedRule> {
        let first_request = self.span.map(|(first, _)| first);
        let reason = if let Some(reason) = self.coverage.find_unlogged_reason(rule, info, first_request) {
            reason
        } else if info.unreadable_lines > 0 {
            "the log has unreadable lines".to_owned()
        } else if matches!(rule, Rule::TableScan | Rule::PartitionScan) && self.table.has_unparsed_filter {
            "the log has a query whose filter cannot be parsed".to_owned()
        } else if rule == Rule::RepeatedDownload && self.blob.has_evicted_downloads() {
            format!("the log has over {GROUPS} different downloads; narrow it with --since and --until")
        } else {
            return None;
        };
        Some(UncheckedRule { rule, reason })
    }

    /// [`Self::check_coverage`] for every rule, except those of services that were left out or seem unused.
    pub fn list_unchecked_rules(&self, info: &LogInfo) -> Vec<UncheckedRule> {
        let relevant = Rule::ALL.iter().filter(|rule| !self.coverage.is_irrelevant(**rule, info));
        relevant.filter_map(|rule| self.check_coverage(*rule, info)).collect()
    }

    /// The rules that have occurrences, but too few for one of `findings`.
    pub fn list_rules_below_threshold(&self, findings: &[Finding]) -> Vec<Rule> {
        let occurrences = self.findings_with_min_count(&Prices::default(), |_| Some(1));
        let has_rule = |findings: &[Finding], rule: Rule| findings.iter().any(|finding| finding.rule == rule);
        Rule::ALL.iter().copied().filter(|&rule| has_rule(&occurrences, rule) && !has_rule(findings, rule)).collect()
    }

    /// With each rule's default threshold. Those that took the most time come first.
    pub fn findings(&self, prices: &Prices) -> Vec<Finding> {
        self.findings_with_min_count(prices, |_| None)
    }

    /// `min_count` gives the occurrences on one resource that make a finding of a rule, or `None` for its default.
    pub fn findings_with_min_count(&self, prices: &Prices, min_count: impl Fn(Rule) -> Option<u64>) -> Vec<Finding> {
        let span = self.span.map_or_default(|(first, last)| last.since(first));
        let mut report = Report { prices, span, min_count: &min_count, findings: Vec::new() };
        self.table.judge(&mut report);
        self.queue.judge(&mut report);
        self.blob.judge(&mut report);
        self.account.judge(&mut report);
        report.findings.sort_by(|a, b| {
            b.cost.seconds.total_cmp(&a.cost.seconds).then_with(|| (a.rule, &a.resource).cmp(&(b.rule, &b.resource)))
        });
        report.findings
    }
}

struct Report<'a> {
    prices: &'a Prices,
    span: Duration,
    min_count: &'a dyn Fn(Rule) -> Option<u64>,
    findings: Vec<Finding>,
}

impl Report<'_> {
    /// The occurrences on one resource that make a finding of `rule`.
    fn get_threshold(&self, rule: Rule) -> u64 {
        let default = match rule {
            Rule::Throttled => THROTTLED_REQUESTS,
            // Its own limits say what is hot.
            Rule::HotPartition => 1,
            _ => WASTEFUL_REQUESTS,
        };
        (self.min_count)(rule).unwrap_or(default).max(1)
    }

    /// Whether occurrences of `rule` count at any share of the traffic. Shares only keep the default report short.
    fn counts_any_share(&self, rule: Rule) -> bool {
        (self.min_count)(rule).is_some()
    }

    fn add(
        &mut self,
        rule: Rule,
        resource: &str,
        usage: &Usage,
        summary: String,
        evidence: Vec<Evidence>,
    ) -> &mut Finding {
        let usd = self.prices.of(usage.transactions);
        let months = self.span.as_secs_f64() / 3600.0 / HOURS_PER_MONTH;
        let cost = Cost {
            requests: usage.requests,
            seconds: usage.milliseconds as f64 / 1000.0,
            bytes: usage.request_bytes.saturating_add(usage.response_bytes),
            usd,
            usd_per_month: (self.span >= SHORTEST_PROJECTED).then(|| usd / months),
            egress_usd: usage.response_bytes as f64 / GIB * self.prices.storage.egress_gib,
        };
        let resource = resource.to_owned();
        self.findings.push_mut(Finding { rule, resource, summary, evidence, cost, fix: rule.fix(), caveat: None })
    }
}

fn is_most(part: u64, whole: u64) -> bool {
    part * 100 >= whole * MOST_PERCENT
}

/// Requests are logged as they end, so the later line may have begun first.
fn apart(a: Timestamp, b: Timestamp) -> Duration {
    a.max(b).since(a.min(b))
}

fn is_back_to_back(previous: Option<Timestamp>, now: Timestamp) -> bool {
    previous.is_some_and(|previous| apart(previous, now) <= BACK_TO_BACK)
}
