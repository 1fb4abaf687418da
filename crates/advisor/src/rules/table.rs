//! Rules for tables: `table-scan`, `partition-scan`, `hot-partition` and `unbatched-writes`.

use lazulite_wire::Timestamp;
use lazulite_wire::filter::Filter;

use super::{Report, is_back_to_back, is_most, query};
use crate::finding::Usage;
use crate::groups::{Group, Groups, Offences, fingerprint};
use crate::limits::{HOT_REQUESTS, HOT_REQUESTS_PER_SECOND, PARTITION_TARGET_PER_SECOND, SAMPLE_ROWS};
use crate::request::Request;
use crate::{Evidence, Rule};

const NO_ROW_COUNT: &str = "A log does not count rows. A scan of a few is cheap, and slows as they grow.";

#[derive(Default)]
pub(super) struct Rules {
    tables: Groups<Table>,
    partitions: Groups<Partition>,
    table_scans: Offences,
    partition_scans: Offences,
    unbatched: Offences,
    /// Whether the service accepted a filter that cannot be judged.
    pub has_unparsed_filter: bool,
}

#[derive(Default)]
struct Table {
    requests: u64,
    single_writes: u64,
    /// Whether the last unfiltered query was a first page with a small `$top`.
    has_started_paging: bool,
    /// Back-to-back inserts whose partitions the log does not name.
    blind_inserts: Usage,
    last_blind_insert: Option<Timestamp>,
}

#[derive(Default)]
struct Partition {
    usage: Usage,
    requests: Peak,
    /// With those in transactions.
    entities: Peak,
    last_write: Option<Timestamp>,
    last_row: u64,
}

/// The most events in one second.
#[derive(Default)]
struct Peak {
    /// An even and an odd second, each with its count, since lines are not quite in order.
    recent: [(u64, u64); 2],
    most: u64,
}

impl Peak {
    fn add(&mut self, time: Timestamp) {
        let second = time.since(Timestamp::default()).as_secs();
        let (counted, count) = &mut self.recent[second as usize % 2];
        *count = if std::mem::replace(counted, second) == second { *count + 1 } else { 1 };
        self.most = self.most.max(*count);
    }
}

impl Rules {
    pub fn observe(&mut self, request: &Request) {
        match request.record.operation {
            "QueryEntities" => self.query(request),
            "QueryEntity" => self.entity(request, false),
            operation if operation.ends_with("Entity") => self.entity(request, request.succeeded()),
            _ => {}
        }
    }

    fn query(&mut self, request: &Request) {
        let parameters = request.query();
        if request.path.ends_with(')') && !request.path.ends_with("()") && request.entity_keys().is_some() {
            return self.entity(request, false);
        }
        let Ok(filter) = Filter::parse(parameters.get("$filter").unwrap_or_default()) else {
            self.has_unparsed_filter |= request.succeeded();
            return;
        };
        let table = self.tables.of(request);
        table.requests += 1;
        let mut rule = query::broken_rule(&filter, &parameters);
        // With a small `$top`, one page is cheap. A request for the second shows a listing, which counts once.
        if filter == Filter::Constant(true) && parameters.get("$top").is_some() && request.succeeded() {
            let is_first_page = parameters.get("nextpartitionkey").is_none();
            let is_large =
                parameters.get("$top").and_then(|top| top.parse().ok()).is_some_and(|top: u64| top > SAMPLE_ROWS);
            let follows_first_page = std::mem::replace(&mut table.has_started_paging, is_first_page && !is_large);
            rule = if is_first_page { is_large } else { follows_first_page }.then_some(Rule::TableScan);
        }
        if let Some(partition_key) = filter.key("PartitionKey") {
            self.partition(request, partition_key);
        }
        let offences = match rule.filter(|_| request.succeeded()) {
            Some(Rule::TableScan) => &mut self.table_scans,
            Some(_) => &mut self.partition_scans,
            None => return,
        };
        let shape = query::shape(&filter);
        offences.add(request, fingerprint(&shape), || shape);
    }

    fn entity(&mut self, request: &Request, is_write: bool) {
        let (now, is_alone) = (request.record.start, request.record.operation_index == 0);
        let (table, is_single_write) = (self.tables.of(request), is_write && is_alone);
        table.requests += u64::from(is_alone);
        table.single_writes += u64::from(is_single_write);
        let Some((partition_key, row_key)) = request.entity_keys() else {
            if is_single_write && is_back_to_back(table.last_blind_insert.replace(now), now) {
                table.blind_inserts.add(request);
            }
            return;
        };
        let partition = self.partition(request, &partition_key);
        if is_single_write {
            // A transaction may hold each row only once.
            let row = fingerprint(row_key);
            let is_other_row = std::mem::replace(&mut partition.last_row, row) != row;
            if is_back_to_back(partition.last_write.replace(now), now) && is_other_row {
                let operation = request.record.operation;
                let label = || format!("{operation} in partition {partition_key:?}");
                self.unbatched.add(request, (operation, &partition_key), label);
            }
        }
    }

    /// Counts the request against a partition.
    fn partition(&mut self, request: &Request, key: &str) -> &mut Partition {
        let partition = self.partitions.part(request.resource, key, || key.to_owned());
        partition.usage.add(request);
        partition.entities.add(request.record.start);
        if request.record.operation_index == 0 {
            partition.requests.add(request.record.start);
        }
        partition
    }

    pub fn judge(&self, report: &mut Report) {
        for (rule, offences, what) in [
            (Rule::TableScan, &self.table_scans, "the whole table"),
            (Rule::PartitionScan, &self.partition_scans, "whole partitions to find some of their rows"),
        ] {
            for (table, evidence) in offences.at_least(report.get_threshold(rule)) {
                let summary = format!("{} queries made Azure read {what}.", table.tally.requests);
                report.add(rule, &table.label, &table.tally, summary, evidence).caveat = Some(NO_ROW_COUNT);
            }
        }
        for (table, evidence) in self.unbatched.at_least(report.get_threshold(Rule::UnbatchedWrites)) {
            let writes = table.tally.requests;
            let summary = format!("{writes} single writes came within a second of another to the same partition.");
            report.add(Rule::UnbatchedWrites, &table.label, &table.tally, summary, evidence);
        }
        let is_busy = |partition: &&Group<Partition>| partition.tally.entities.most >= HOT_REQUESTS_PER_SECOND;
        let mut busy: Vec<_> = self.partitions.iter().filter(is_busy).collect();
        busy.sort_by_key(|partition| (std::cmp::Reverse(partition.tally.entities.most), &partition.label));
        for table in self.tables.iter() {
            judge_blind_inserts(table, report);
            judge_heat(table, &busy, report);
        }
    }
}

fn judge_blind_inserts(table: &Group<Table>, report: &mut Report) {
    let inserts = &table.tally.blind_inserts;
    if inserts.requests >= report.get_threshold(Rule::UnbatchedWrites)
        && (report.counts_any_share(Rule::UnbatchedWrites) || is_most(inserts.requests, table.tally.single_writes))
    {
        let summary = format!("{} single inserts came within a second of another.", inserts.requests);
        let evidence = vec![Evidence::new(inserts.requests, "InsertEntity")];
        report.add(Rule::UnbatchedWrites, &table.label, inserts, summary, evidence).caveat =
            Some("This log does not name an insert's partition, and a transaction cannot span partitions.");
    }
}

fn judge_heat(table: &Group<Table>, busiest_first: &[&Group<Partition>], report: &mut Report) {
    let is_at_target = |partition: &Partition| partition.entities.most >= PARTITION_TARGET_PER_SECOND;
    let takes_most = |partition: &Partition| {
        let requests = partition.usage.requests;
        requests >= HOT_REQUESTS
            && partition.requests.most >= HOT_REQUESTS_PER_SECOND
            && is_most(requests, table.tally.requests)
    };
    let threshold = report.get_threshold(Rule::HotPartition);
    let has_enough_requests =
        |partition: &Partition| partition.usage.requests.max(partition.entities.most) >= threshold;
    let mut own = busiest_first
        .iter()
        .filter(|partition| partition.resource == table.resource && has_enough_requests(&partition.tally));
    let Some(Group { label, tally: hot, .. }) = own.find(|own| is_at_target(&own.tally) || takes_most(&own.tally))
    else {
        return;
    };
    let summary = format!(
        "Partition {label:?} took up to {} operations a second. Azure's target for one is {PARTITION_TARGET_PER_SECOND}.",
        hot.entities.most
    );
    let evidence = vec![
        Evidence::new(hot.usage.requests, "single requests to this partition"),
        Evidence::new(table.tally.requests, "single requests to the table"),
    ];
    report.add(Rule::HotPartition, &table.label, &hot.usage, summary, evidence).caveat =
        (!is_at_target(hot)).then_some("It is below the target in this log, and is a limit only if the load grows.");
}
