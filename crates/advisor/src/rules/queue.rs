//! Rules for queues: `empty-polling`, `single-message-reads`, `missed-delete`, `short-visibility`, `long-visibility`
//! and `large-message`.
//!
//! A log does not say which messages a request got, nor how many. The size of the response has to stand in.

use std::time::Duration;

use lazulite_wire::limits::{DEFAULT_VISIBILITY_SECONDS, MESSAGES_AT_ONCE};
use lazulite_wire::{Query, Timestamp};

use super::{Report, apart, is_back_to_back, is_most};
use crate::finding::Usage;
use crate::groups::{Group, Groups, Offences};
use crate::limits::{
    EMPTY_POLL_BYTES, HASTY_POLLING, LARGE_MESSAGE_BYTES, LONG_VISIBILITY, MESSAGE_ENVELOPE_BYTES, MESSAGE_LIST_BYTES,
    POLLING_PAUSE, STALE_RECEIPT_PERCENT, VISIBILITY_MARGIN,
};
use crate::request::Request;
use crate::{Evidence, Rule};

#[derive(Default)]
pub(super) struct Rules {
    queues: Groups<Queue>,
    /// For each client of each queue.
    empty_runs: Groups<EmptyRun>,
    hasty: Offences,
    large: Offences,
}

#[derive(Default)]
struct Queue {
    puts: Usage,
    received: Received,
    /// With a long visibility timeout.
    received_for_long: Received,
    /// The latest request that got messages, and its timeout.
    last_receipt: Option<(Timestamp, Duration)>,
    /// When a poll last got messages, unless an empty one has followed.
    backlog_at: Option<Timestamp>,
    single_reads: Usage,
    /// Those that followed another read of one, with no message in progress. A consumer that refills its free slots, or
    /// asks for the remainder of a batch, makes none.
    serial_reads: Usage,
    was_last_read_single: bool,
    /// An upper bound on the messages received and not deleted since a batch read last found the queue empty.
    in_progress_count: u64,
    /// An upper bound on the bytes that one of the messages put so far adds to a response.
    max_message_bytes: Option<u64>,
    /// The sum, over the responses, of the fewest messages that fill each.
    min_received_count: u64,
    /// Whether they succeeded or not.
    deletes: u64,
    updates: u64,
    stale: Usage,
    /// Deletes that came too soon after a receipt to justify a long timeout.
    quick_deletes: u64,
    /// The deletes that followed a read with a long timeout, and the quick ones among them.
    deletes_after_long: u64,
    quick_deletes_after_long: u64,
    shortest_timeout: Option<Duration>,
    longest_timeout: Duration,
}

/// Requests that got messages.
#[derive(Default)]
struct Received {
    usage: Usage,
    asked_for: u64,
}

impl Received {
    fn add(&mut self, request: &Request, asked_for: u64) {
        self.usage.add(request);
        self.asked_for += asked_for;
    }

    /// A low estimate, from the size of the messages that were put.
    fn messages(&self, puts: &Usage) -> u64 {
        let each =
            puts.request_bytes.checked_div(puts.requests).map(|text| text.saturating_add(MESSAGE_ENVELOPE_BYTES));
        each.map_or(0, |each| self.usage.response_bytes / each).min(self.asked_for).max(self.usage.requests)
    }
}

/// Empty polls in a row.
#[derive(Default)]
struct EmptyRun {
    polls: u64,
    first: Timestamp,
    last: Timestamp,
}

impl EmptyRun {
    /// Returns whether the client should have slowed down by now.
    fn add(&mut self, now: Timestamp) -> bool {
        if self.polls == 0 || apart(self.last, now) > POLLING_PAUSE {
            (self.polls, self.first) = (0, now);
        }
        (self.polls, self.last) = (self.polls + 1, now);
        let seconds = apart(self.first, now).as_secs_f64();
        HASTY_POLLING.iter().any(|&(polls, rate)| self.polls > polls && self.polls as f64 >= rate * seconds)
    }
}

impl Rules {
    pub fn observe(&mut self, request: &Request) {
        let record = request.record;
        match record.operation {
            "GetMessages" | "GetMessage" | "PeekMessages" | "PeekMessage" if request.succeeded() => self.poll(request),
            "PutMessage" if request.succeeded() => {
                self.queues.of(request).add_put(request);
                if record.request_body_bytes >= LARGE_MESSAGE_BYTES {
                    let steps = record.request_body_bytes / LARGE_MESSAGE_BYTES;
                    let label = || format!("messages from {} KiB", (steps * LARGE_MESSAGE_BYTES) >> 10);
                    self.large.add(request, steps, label);
                }
            }
            "DeleteMessage" | "UpdateMessage" => self.queues.of(request).settle(request),
            _ => {}
        }
    }

    fn poll(&mut self, request: &Request) {
        let (record, client) = (request.record, request.client());
        let run = self.empty_runs.part(request.resource, client, String::new);
        let is_empty = record.response_body_bytes <= EMPTY_POLL_BYTES;
        if !is_empty {
            run.polls = 0;
        } else if run.add(record.start) {
            self.hasty.add(request, (record.operation, client), || format!("{} from {client}", record.operation));
        }
        match (record.operation.starts_with("Get"), is_empty) {
            (true, true) => self.queues.of(request).add_empty_read(request),
            (true, false) => self.queues.of(request).receive(request),
            (false, _) => {}
        }
    }

    pub fn judge(&self, report: &mut Report) {
        for (queue, evidence) in self.hasty.at_least(report.get_threshold(Rule::EmptyPolling)) {
            let summary = format!("{} polls of an empty queue came with no back-off.", queue.tally.requests);
            report.add(Rule::EmptyPolling, &queue.label, &queue.tally, summary, evidence).caveat =
                Some("Many workers behind one address look like one that is hasty.");
        }
        for (queue, evidence) in self.large.at_least(report.get_threshold(Rule::LargeMessage)) {
            let (puts, kib) = (queue.tally.requests, LARGE_MESSAGE_BYTES >> 10);
            let summary = format!("{puts} messages were {kib} KiB or more. Azure refuses one over 64 KiB.");
            report.add(Rule::LargeMessage, &queue.label, &queue.tally, summary, evidence);
        }
        for queue in self.queues.iter() {
            judge_reads(queue, report);
            judge_visibility(queue, report);
        }
    }
}

fn parse_batch_size(query: &Query) -> u64 {
    query.get("numofmessages").and_then(|text| text.parse().ok()).unwrap_or(1).clamp(1, MESSAGES_AT_ONCE as u64)
}

impl Queue {
    fn add_put(&mut self, request: &Request) {
        self.puts.add(request);
        // Since version 2016-05-31 the response holds the message's id, times and receipt, as that of a read does.
        let record = request.record;
        let envelope_bytes = match record.response_body_bytes {
            ..=EMPTY_POLL_BYTES => MESSAGE_ENVELOPE_BYTES,
            response_bytes => response_bytes - MESSAGE_LIST_BYTES + 1,
        };
        self.max_message_bytes =
            self.max_message_bytes.max(Some(record.request_body_bytes.saturating_add(envelope_bytes)));
    }

    fn add_empty_read(&mut self, request: &Request) {
        self.backlog_at = None;
        if parse_batch_size(&request.query()) > 1 {
            self.in_progress_count = 0;
        }
    }

    /// A low estimate that is close enough to compare with the count of deletes. An earlier message may be larger than
    /// any in the log, so the count of puts caps it.
    fn count_received_messages(&self) -> u64 {
        self.min_received_count.min(self.puts.requests).max(self.received.usage.requests)
    }

    fn receive(&mut self, request: &Request) {
        let (now, query) = (request.record.start, request.query());
        let number = |name| query.get(name).and_then(|text| text.parse::<u32>().ok());
        let asked_for = parse_batch_size(&query);
        let timeout = Duration::from_secs(number("visibilitytimeout").unwrap_or(DEFAULT_VISIBILITY_SECONDS).into());
        self.received.add(request, asked_for);
        if timeout > LONG_VISIBILITY {
            self.received_for_long.add(request, asked_for);
        }
        if is_back_to_back(self.backlog_at.replace(now), now) && asked_for == 1 {
            self.single_reads.add(request);
            if self.was_last_read_single && self.in_progress_count == 0 {
                self.serial_reads.add(request);
            }
        }
        self.was_last_read_single = asked_for == 1;
        self.in_progress_count += asked_for;
        let list_bytes = request.record.response_body_bytes.saturating_sub(MESSAGE_LIST_BYTES);
        self.min_received_count += self.max_message_bytes.map_or(1, |bytes| list_bytes.div_ceil(bytes).min(asked_for));
        self.last_receipt = Some((now, timeout));
        self.shortest_timeout = Some(self.shortest_timeout.map_or(timeout, |shortest| shortest.min(timeout)));
        self.longest_timeout = self.longest_timeout.max(timeout);
    }

    fn settle(&mut self, request: &Request) {
        let record = request.record;
        if record.operation == "DeleteMessage" {
            self.deletes += 1;
            // Azure Monitor files reads and deletes apart, so either may be read first.
            let is_quick = |(received, timeout)| {
                received <= record.start && record.start.since(received) * VISIBILITY_MARGIN < timeout
            };
            let quick_count = u64::from(self.last_receipt.is_some_and(is_quick));
            self.quick_deletes += quick_count;
            if self.last_receipt.is_some_and(|(_, timeout)| timeout > LONG_VISIBILITY) {
                self.deletes_after_long += 1;
                self.quick_deletes_after_long += quick_count;
            }
            self.in_progress_count = self.in_progress_count.saturating_sub(1);
        } else {
            self.updates += 1;
        }
        // Before version 2017-04-17 the status does not give the error's code.
        let is_about_receipt =
            matches!(record.status, "MessageNotFound" | "PopReceiptMismatch") || record.status.ends_with("OtherError");
        if matches!(record.http_status, Some(400 | 404)) && is_about_receipt {
            self.stale.add(request);
        }
    }
}

fn judge_reads(Group { label, tally: queue, .. }: &Group<Queue>, report: &mut Report) {
    let reads = queue.received.usage.requests;
    let is_usual = is_most(queue.single_reads.requests, reads);
    let single_reads = if is_usual { &queue.single_reads } else { &queue.serial_reads };
    let singles = single_reads.requests;
    if singles >= report.get_threshold(Rule::SingleMessageReads)
        && (is_usual || report.counts_any_share(Rule::SingleMessageReads))
    {
        let summary = format!("{singles} requests took one message each while more were waiting.");
        let evidence =
            vec![Evidence::new(singles, "back-to-back reads of one"), Evidence::new(reads, "reads that got messages")];
        report.add(Rule::SingleMessageReads, label, single_reads, summary, evidence);
    }
    let (estimate, deletes) = (queue.received.messages(&queue.puts), queue.deletes);
    let min_messages = deletes.saturating_add(report.get_threshold(Rule::MissedDelete));
    let is_usual = estimate >= min_messages && estimate > 2 * deletes;
    let messages = if is_usual { estimate } else { queue.count_received_messages() };
    // An update may hand a message back on purpose.
    if is_usual || report.counts_any_share(Rule::MissedDelete) && messages >= min_messages.saturating_add(queue.updates)
    {
        let summary = format!("About {messages} messages were received and {deletes} deleted. The rest come back.");
        let evidence = vec![Evidence::new(reads, "reads that got messages"), Evidence::new(deletes, "DeleteMessage")];
        report.add(Rule::MissedDelete, label, &queue.received.usage, summary, evidence).caveat =
            Some("The messages may still be in work where the log ends, or deletes may not be logged.");
    }
}

fn judge_visibility(Group { label, tally: queue, .. }: &Group<Queue>, report: &mut Report) {
    let (stale, settled) = (queue.stale.requests, queue.deletes + queue.updates);
    let is_significant =
        report.counts_any_share(Rule::ShortVisibility) || stale * 100 >= settled * STALE_RECEIPT_PERCENT;
    if stale >= report.get_threshold(Rule::ShortVisibility) && is_significant {
        let timeout = queue.shortest_timeout.map(|timeout| format!(" The shortest timeout was {timeout:?}."));
        let summary = format!(
            "{stale} deletes and updates came after another worker had taken the message, so its work was done twice.{}",
            timeout.unwrap_or_default()
        );
        let evidence = vec![Evidence::new(stale, "stale receipts"), Evidence::new(settled, "deletes and updates")];
        report.add(Rule::ShortVisibility, label, &queue.stale, summary, evidence).caveat =
            Some("A message that expired, or was deleted twice, is refused in the same way.");
    }
    let long = &queue.received_for_long;
    let (quick_deletes, deletes) = if report.counts_any_share(Rule::LongVisibility) {
        (queue.quick_deletes_after_long, queue.deletes_after_long)
    } else {
        (queue.quick_deletes, queue.deletes)
    };
    let messages = long.messages(&queue.puts);
    if messages >= report.get_threshold(Rule::LongVisibility) && quick_deletes > 0 && is_most(quick_deletes, deletes) {
        let timeout = queue.longest_timeout;
        let summary =
            format!("About {messages} messages were hidden for up to {timeout:?}. A crash delays a job for that long.");
        let evidence = vec![
            Evidence::new(long.usage.requests, format!("reads with a timeout over {LONG_VISIBILITY:?}")),
            Evidence::new(quick_deletes, "deletes soon after a read"),
        ];
        report.add(Rule::LongVisibility, label, &long.usage, summary, evidence).caveat =
            Some("A log does not tie a delete to its read, so long jobs that overlap can look quick.");
    }
}
