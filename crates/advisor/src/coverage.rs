//! Checks that a log covers the request kinds that a rule needs. Without coverage, zero findings are inconclusive.
//!
//! The current logging settings and the logged Set Service Properties requests determine coverage. If the settings are
//! unknown, as for files, coverage requires a logged request of the kind that the rule counts.

use std::time::Duration;

use lazulite_wire::log::{LoggingChange, Record};
use lazulite_wire::text::Text;
use lazulite_wire::{Service, Timestamp};

use crate::Rule;

/// What is known about the logging of one service.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Logging {
    #[default]
    Unknown,
    /// The user left the service's records out.
    Excluded,
    /// The service's current settings.
    Settings { read: bool, write: bool, delete: bool },
}

/// What is known about a log, beside its records.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogInfo {
    /// In the order of [`Service::ALL`].
    pub logging: [Logging; 3],
    pub unreadable_lines: u64,
    /// Whether the user gave the period's start. Otherwise it starts where the log does.
    pub has_since: bool,
    /// Whether the user gave the period's end, after which the settings may have changed.
    pub has_until: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum RequestKind {
    Read,
    Write,
    Delete,
    /// Get Messages, which both reads and changes a queue. It is taken to need both settings.
    Receive,
}

impl RequestKind {
    fn from_operation(operation: &str) -> Self {
        let starts_with_any = |verbs: &[&str]| verbs.iter().any(|verb| operation.starts_with(verb));
        if operation.starts_with("GetMessage") {
            Self::Receive
        } else if starts_with_any(&["Get", "Query", "List", "Peek", "Find"]) {
            Self::Read
        } else if starts_with_any(&["Delete", "Clear"]) {
            Self::Delete
        } else {
            Self::Write
        }
    }

    /// The logging settings that this kind needs.
    fn list_settings(&self) -> &[Self] {
        if *self == Self::Receive { &[Self::Read, Self::Write] } else { std::slice::from_ref(self) }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Delete => "delete",
            Self::Receive => "Get Messages",
        }
    }
}

/// The service whose requests `rule` judges, or none for all, and their kinds. The first kind is the one it counts.
fn get_requirements(rule: Rule) -> (Option<Service>, &'static [RequestKind]) {
    use RequestKind::{Delete, Read, Receive, Write};
    use Service::{Blob, Queue, Table};
    match rule {
        Rule::TableScan | Rule::PartitionScan => (Some(Table), &[Read]),
        Rule::HotPartition => (Some(Table), &[Read, Write, Delete]),
        Rule::UnbatchedWrites => (Some(Table), &[Write, Delete]),
        Rule::EmptyPolling | Rule::SingleMessageReads => (Some(Queue), &[Receive]),
        Rule::MissedDelete | Rule::LongVisibility => (Some(Queue), &[Receive, Delete]),
        Rule::ShortVisibility => (Some(Queue), &[Delete, Write]),
        Rule::LargeMessage => (Some(Queue), &[Write]),
        Rule::UncompressedBlob => (Some(Blob), &[Read, Write]),
        Rule::RepeatedDownload => (Some(Blob), &[Read]),
        Rule::Throttled | Rule::OldApiVersion => (None, &[Read, Write, Delete]),
    }
}

/// The kinds of request that a log holds.
#[derive(Default)]
pub(crate) struct Coverage {
    /// By [`Service`], then by [`RequestKind`].
    has_request: [[bool; 4]; 3],
    /// By [`Service`], then for reads, writes and deletes.
    settings: [[SettingHistory; 3]; 3],
    /// By [`Service`], the latest Set Service Properties whose effect on logging is not recorded.
    unknown_change_at: [Option<Timestamp>; 3],
}

/// The latest changes of one logging setting.
#[derive(Default)]
struct SettingHistory {
    disabled_at: Option<Timestamp>,
    enabled_at: Option<Timestamp>,
    /// Whether it was turned on while another setting was on, which means that the log had already begun.
    was_enabled_late: bool,
}

impl Coverage {
    /// Takes a Set Service Properties request that was not rejected.
    pub fn observe_settings(&mut self, record: &Record) {
        let Some(service) = find_service(record) else { return };
        // Just after the request's end, so that `--since` with this time excludes it.
        let time = Some(record.start + Duration::from_millis(record.end_to_end_ms.saturating_add(1)));
        let Some(LoggingChange { before, after }) = LoggingChange::parse(&record.conditions) else {
            let changed_at = &mut self.unknown_change_at[service as usize];
            *changed_at = time.max(*changed_at);
            return;
        };
        for (index, history) in self.settings[service as usize].iter_mut().enumerate() {
            if !after[index] {
                history.disabled_at = time.max(history.disabled_at);
            } else if !before[index] {
                history.enabled_at = time.max(history.enabled_at);
                history.was_enabled_late |= before.contains(&true);
            }
        }
    }

    pub fn observe(&mut self, record: &Record) {
        if let Some(service) = find_service(record) {
            self.has_request[service as usize][RequestKind::from_operation(record.operation) as usize] = true;
        }
    }

    /// Whether `rule` is about a service that the user left out, or that has neither records nor known settings.
    pub fn is_irrelevant(&self, rule: Rule, info: &LogInfo) -> bool {
        get_requirements(rule).0.is_some_and(|service| match info.logging[service as usize] {
            Logging::Excluded => true,
            Logging::Unknown => !self.has_request[service as usize].contains(&true),
            Logging::Settings { .. } => false,
        })
    }

    /// Why the log may lack requests that `rule` would count. `first_request` is the time of the first that was judged.
    pub fn find_unlogged_reason(&self, rule: Rule, info: &LogInfo, first_request: Option<Timestamp>) -> Option<String> {
        let (rule_service, kinds) = get_requirements(rule);
        let services = Service::ALL.into_iter().filter(|&service| rule_service.is_none_or(|only| only == service));
        if let Some(reason) = services.clone().find_map(|service| find_disabled_setting(service, kinds, info)) {
            return Some(reason);
        }
        let interruptions = services.flat_map(|service| self.list_interruptions(service, kinds, info, first_request));
        if let Some((_, reason)) = interruptions.max_by_key(|(time, _)| *time) {
            return Some(reason);
        }
        let service = rule_service?;
        let title = service.title();
        let needs_evidence = match info.logging[service as usize] {
            Logging::Excluded => return Some(format!("--service leaves out the {title} service")),
            Logging::Unknown => true,
            Logging::Settings { .. } => info.has_until,
        };
        let has_evidence = self.has_request[service as usize][kinds[0] as usize];
        (needs_evidence && !has_evidence).then(|| {
            format!(
                "the log has no {} request to the {title} service, so those may not have been logged",
                kinds[0].name()
            )
        })
    }

    /// The changes within the period that left, or may have left, `kinds` unlogged, each with its time and description.
    fn list_interruptions(
        &self,
        service: Service,
        kinds: &[RequestKind],
        info: &LogInfo,
        first_request: Option<Timestamp>,
    ) -> Vec<(Timestamp, String)> {
        let title = service.title();
        let follows_first_request = |time: Timestamp| first_request.is_some_and(|first| first < time);
        let mut interruptions = Vec::new();
        for &kind in kinds.iter().flat_map(RequestKind::list_settings) {
            let SettingHistory { disabled_at, enabled_at, was_enabled_late } =
                self.settings[service as usize][kind as usize];
            let prefix = format!("{} logging was off for the {title} service", kind.name());
            if let Some(time) = disabled_at.filter(|_| disabled_at > enabled_at) {
                let text = time.iso().to_text();
                interruptions
                    .push((time, format!("{prefix} from {text} (pass a --since after it was turned on again)")));
            } else if let Some(time) = enabled_at
                && (disabled_at.is_some() || was_enabled_late || info.has_since || follows_first_request(time))
            {
                let text = time.iso().to_text();
                interruptions.push((time, format!("{prefix} until {text} (pass --since {text})")));
            }
        }
        if let Some(time) = self.unknown_change_at[service as usize].filter(|&time| follows_first_request(time)) {
            let text = time.iso().to_text();
            let reason = format!("the {title} service's logging may have changed at {text} (pass --since {text})");
            interruptions.push((time, reason));
        }
        interruptions
    }
}

fn find_disabled_setting(service: Service, kinds: &[RequestKind], info: &LogInfo) -> Option<String> {
    let Logging::Settings { read, write, delete } = info.logging[service as usize] else { return None };
    let disabled = kinds.iter().find_map(|kind| match kind {
        RequestKind::Read | RequestKind::Receive if !read => Some(RequestKind::Read),
        RequestKind::Write | RequestKind::Receive if !write => Some(RequestKind::Write),
        RequestKind::Delete if !delete => Some(RequestKind::Delete),
        _ => None,
    })?;
    Some(format!("{} logging is off for the {} service", disabled.name(), service.title()))
}

fn find_service(record: &Record) -> Option<Service> {
    Service::ALL.into_iter().find(|service| service.name() == record.service)
}
