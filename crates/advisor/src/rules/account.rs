//! Rules for every service: `throttled` and `old-api-version`.

use lazulite_wire::Version;
use lazulite_wire::log::Authentication;

use super::Report;
use crate::Rule;
use crate::groups::{Offences, fingerprint};
use crate::limits::OLDEST_CURRENT_VERSION;
use crate::request::Request;

#[derive(Default)]
pub(super) struct Rules {
    throttled: Offences,
    old: Offences,
}

impl Rules {
    pub fn observe(&mut self, request: &Request) {
        let record = request.record;
        let timed_out = || record.status.ends_with("ServerTimeoutError") || record.status == "OperationTimedOut";
        if record.http_status == Some(503) || record.http_status == Some(500) && timed_out() {
            let kind = (record.operation, &request.container, record.status);
            let label = || format!("{} on {}: {}", record.operation, request.container, record.status);
            self.throttled.add(&whole_account(request), kind, label);
        }
        // A browser names no version, and is logged with the earliest.
        if record.authentication != Authentication::Anonymous
            && record.api_version < OLDEST_CURRENT_VERSION
            && Version::parse(record.api_version).is_some()
        {
            let agent = if record.user_agent.is_empty() { "a client with no User-Agent" } else { &record.user_agent };
            let label = || format!("{} from {agent}", record.api_version);
            self.old.add(&whole_account(request), (record.api_version, agent), label);
        }
    }

    pub fn judge(&self, report: &mut Report) {
        for (account, evidence) in self.throttled.at_least(report.get_threshold(Rule::Throttled)) {
            let summary = format!("{} requests met a busy server, or timed out in it.", account.tally.requests);
            report.add(Rule::Throttled, &account.label, &account.tally, summary, evidence).caveat =
                Some("The time leaves out the pauses before retries, which a log does not show.");
        }
        for (account, evidence) in self.old.at_least(report.get_threshold(Rule::OldApiVersion)) {
            let (requests, current) = (account.tally.requests, OLDEST_CURRENT_VERSION);
            let summary = format!("{requests} requests used a version before {current}, as retired SDKs do.");
            report.add(Rule::OldApiVersion, &account.label, &account.tally, summary, evidence);
        }
    }
}

/// The request, with its account for its resource.
fn whole_account<'a>(request: &Request<'a>) -> Request<'a> {
    let mut request = request.clone();
    (request.container, request.resource) = ("".into(), fingerprint(request.record.owner_account));
    request
}
