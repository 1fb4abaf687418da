//! The log lines that wait to become blobs in `$logs`.

use std::borrow::Cow;

use lazulite_store::Store;
use lazulite_wire::analytics::log_hour;
use lazulite_wire::log::{self, Authentication, Format, Identity};
use lazulite_wire::names::LOGS_CONTAINER;
use lazulite_wire::operation::Effect;
use lazulite_wire::text::Text;
use lazulite_wire::{HOUR, Level, Service, Timestamp};
use uuid::Uuid;

use crate::auth::Grant;
use crate::blob;
use crate::error::Result;
use crate::metadata::Metadata;
use crate::properties::Logging;
use crate::record::{Ending, Record};
use crate::request::Request;

/// A log of this size is written without waiting for the minute.
const DUE_BYTES: usize = 4 << 20;
/// Lines past this are dropped, so that memory stays bounded while the store is away or behind.
const MOST_BYTES: usize = 8 * DUE_BYTES;
/// Text is kept in pieces that the allocator recycles. One growing string would be copied, and into fresh pages.
const PIECE_BYTES: usize = 64 << 10;
const USUAL_LINE_BYTES: usize = 2 << 10;
const CONDITIONS: [&str; 4] = ["If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since"];

#[derive(Default)]
pub struct Logs {
    logs: Vec<Log>,
    /// The lines that did not fit in `MOST_BYTES`.
    pub dropped_line_count: u64,
}

/// Lines of one hour and one format.
struct Log {
    hour: Timestamp,
    format: Format,
    pieces: Vec<String>,
    bytes: usize,
    first: Timestamp,
    last: Timestamp,
    /// Whether it has reads, writes and deletes.
    effects: [bool; 3],
}

/// The start of the names of a service's logs in the hour of `time`: `blob/2027/01/31/2300/`.
pub fn folder(service: Service, time: Timestamp) -> String {
    format!("{}/{}/", service.name(), log_hour(time))
}

impl Logs {
    /// Returns whether it is time to write.
    pub fn add(&mut self, logging: &Logging, record: &Record, ending: &Ending) -> bool {
        let effect = record.request.operation.definition().effect;
        let bytes: usize = self.logs.iter().map(|log| log.bytes).sum();
        if !logging.includes(effect) && !ending.subjects.has_changed_logging() {
            return false;
        }
        if bytes > MOST_BYTES {
            let line_count = 1 + ending.subjects.parts.len() as u64;
            self.dropped_line_count += line_count;
            record
                .request
                .server
                .options
                .dropped_log_lines
                .get_or_create(&[("sink", LOGS_CONTAINER)])
                .inc_by(line_count);
            return false;
        }
        let (hour, format) = ((record.start + ending.total_time).floor(HOUR), logging.format());
        let log = self.logs.pop_if(|log| log.hour == hour && log.format == format);
        let mut log = log.unwrap_or_else(|| Log {
            hour,
            format,
            pieces: Vec::new(),
            bytes: 0,
            first: record.start,
            last: record.start,
            effects: [false; 3],
        });
        (log.first, log.last) = (log.first.min(record.start), log.last.max(record.start));
        log.effects[effect as usize] = true;
        let piece = log.pieces.pop_if(|piece| piece.len() + USUAL_LINE_BYTES < PIECE_BYTES);
        let mut piece = piece.unwrap_or_else(|| String::with_capacity(PIECE_BYTES));
        let before = piece.len();
        push_lines(&mut piece, format, record, ending);
        let added = piece.len() - before;
        log.bytes += added;
        log.pieces.push(piece);
        self.logs.push(log);
        (bytes..bytes + added).contains(&DUE_BYTES)
    }

    /// Keeps the logs that could not be written.
    pub async fn write(&mut self, store: &Store, account: &str, service: Service) -> Result<()> {
        while let Some(&Log { hour, format, ref pieces, first, last, effects, .. }) = self.logs.first() {
            let kinds = [(Effect::Read, "read"), (Effect::Write, "write"), (Effect::Delete, "delete")];
            let kinds: Vec<_> =
                kinds.into_iter().filter(|(effect, _)| effects[*effect as usize]).map(|(_, name)| name).collect();
            let [start, end] = [first, last].map(|time| time.whole_seconds().iso_trimmed().to_text());
            let pairs = [
                ("LogType", kinds.join(",")),
                ("StartTime", start),
                ("EndTime", end),
                ("LogVersion", format.name().into()),
            ];
            blob::add_log(store, account, folder(service, hour), Metadata::new(pairs), pieces).await?;
            self.logs.remove(0);
        }
        Ok(())
    }
}

pub fn authentication(request: &Request) -> Authentication {
    match &request.grant {
        Grant::Owner => Authentication::SharedKey,
        Grant::Bearer(_) => Authentication::Bearer,
        Grant::Sas(_) => Authentication::Sas,
        // A credential that was refused still shows what was tried.
        Grant::Anonymous => match request.header("authorization") {
            Some(header) if header.starts_with("Bearer") => Authentication::Bearer,
            Some(_) => Authentication::SharedKey,
            None if request.query.get("sig").is_some() => Authentication::Sas,
            None => Authentication::Anonymous,
        },
    }
}

fn object_key(request: &Request, ending: &Ending) -> String {
    let resource = &request.resource;
    let entity = ending.subjects.entity.as_ref().map(|(partition_key, row_key)| [partition_key, row_key]);
    let entity = entity.or(resource.row_key.as_ref().map(|row_key| [&resource.item, row_key]));
    let blob = (resource.level == Level::Blob).then_some(&resource.item);
    let container = Some(&resource.container).filter(|name| !name.is_empty());
    let mut key = String::with_capacity(128);
    for segment in
        [&request.account().name].into_iter().chain(container).chain(blob).chain(entity.into_iter().flatten())
    {
        ("/", segment).push_to(&mut key);
    }
    key
}

fn push_lines(out: &mut String, format: Format, record: &Record, ending: &Ending) {
    let request = &*record.request;
    let (authentication, http_status) = (authentication(request), ending.status.map(|status| status.as_u16()));
    let ((request_header_bytes, request_body_bytes), account) = (record.request_bytes(), &*request.account().name);
    let (mut id, target) =
        (Uuid::encode_buffer(), request.head.uri.path_and_query().map_or("", |target| target.as_str()));
    let (sent, answered) = (
        |name| Cow::Borrowed(request.header(name).unwrap_or_default()),
        |name| ending.header(name).unwrap_or_default(),
    );
    let has_conditions = request.head.headers.keys().any(|name| name.as_str().starts_with("if-"));
    let conditions = CONDITIONS
        .iter()
        .filter(|_| has_conditions)
        .filter_map(|name| Some(format!("{name}={}", request.header(name)?)));
    let mut url = String::with_capacity(64 + target.len());
    (request.scheme(), request.host(), target).push_to(&mut url);
    let line = log::Record {
        format,
        start: record.start,
        operation: request.operation.log_name(),
        status: log::status(authentication, http_status, ending.error_code()),
        http_status,
        end_to_end_ms: ending.total_time.as_millis() as u64,
        server_ms: ending.server_time.as_millis() as u64,
        authentication,
        requester_account: if authentication == Authentication::SharedKey { account } else { "" },
        owner_account: account,
        service: request.service().name(),
        url: url.into(),
        object_key: object_key(request, ending).into(),
        request_id: record.id.hyphenated().encode_lower(&mut id),
        operation_index: 0,
        client_address: &request.connection.peer_text,
        api_version: request.header("x-ms-version").unwrap_or_default(),
        request_header_bytes,
        request_body_bytes,
        response_header_bytes: ending.head_bytes(),
        response_body_bytes: ending.body_bytes,
        content_length: request_body_bytes,
        request_md5: sent("content-md5"),
        server_md5: answered("content-md5").into(),
        etag: answered("etag").into(),
        last_modified: answered("last-modified"),
        conditions: match ending.subjects.logging_change {
            Some(change) => change.to_string().into(),
            None => conditions.collect::<Vec<_>>().join(";").into(),
        },
        user_agent: sent("user-agent"),
        referrer: sent("referer"),
        client_request_id: sent("x-ms-client-request-id"),
        identity: match &request.grant {
            Grant::Bearer(who) => {
                Identity { object_id: (&who.id).into(), tenant_id: (&who.tenant).into(), ..Identity::default() }
            }
            _ => Identity::default(),
        },
    };
    line.push_lines(out, ending.subjects.parts.iter().map(|(operation, key)| (*operation, key.as_str())));
}
