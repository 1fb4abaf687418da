//! Reading entities: one by its keys, or a page of those that a filter selects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::header::ETAG;
use lazulite_store::{KeyRange, Length, Prefetch, View};
use lazulite_wire::ErrorCode::ResourceNotFound;
use lazulite_wire::entity::{self, Entity, JsonWriter};
use lazulite_wire::filter::{Filter, Plan, Span, entity_key};
use lazulite_wire::{limits, order};

use super::{odata, rows};
use crate::error::{Result, ensure};
use crate::keys::{self, Id};
use crate::overload::Seat;
use crate::request::Request;
use crate::response::Response;
use crate::row;

/// How many rows past a full page are examined for another match, to spare the client an empty last page.
const LOOK_AHEAD_ROWS: usize = 1000;
const ROWS_BETWEEN_CLOCK_READS: usize = 1024;

pub async fn get_entity(request: &Request) -> Result<Response> {
    let (container, (partition_key, row_key)) = (&request.resource.container, request.resource.entity_keys()?);
    let (writer, filter) = (odata::writer(request, request.endpoint(), container)?, odata::filter(request)?);
    rows::check_granted(request, partition_key, row_key)?;
    request.server.simulator.admit_entities(request, partition_key, 1)?;
    let mut suffix = Vec::with_capacity(64);
    entity_key(&mut suffix, partition_key, row_key);
    let prefetch = |id, prefetch: &mut Prefetch| prefetch.key(rows::key(id, partition_key, row_key));
    let value =
        request.parent().read(prefetch, move |view, id| Ok(view.get(&id.key(keys::ENTITY).bytes(&suffix))?)).await?;

    let value = value.ok_or(ResourceNotFound)?;
    let entity = rows::decode(partition_key, row_key, &value)?;
    ensure(filter.matches(&|name| entity.get(name))?, ResourceNotFound)?;
    let body = writer.single(|out| writer.entity_members(out, &entity))?;
    Ok(odata::json(explained(Plan::Point, 1, 1), &writer, body).header(ETAG, entity::etag(entity.timestamp)))
}

pub async fn query_entities(request: &Request) -> Result<Response> {
    let query = Arc::new(Query::parse(request)?);
    // The spans share a page, so that an `or` of many keys does not fetch a page for each.
    let rows = query.size.div_ceil(query.spans.len().max(1)) + 1;
    let prefetch = |id, prefetch: &mut Prefetch| query.ranges(id).for_each(|range| prefetch.range(range, rows));
    let (run, plan) = (query.clone(), query.filter.plan());
    let length = if plan == Plan::TableScan { Length::Long } else { Length::Unknown };
    let Page { body, next, examined, returned } =
        request.parent().read_as(length, prefetch, move |view, id| run.page(view, id)).await?;
    let (partition_token, row_token) = next.unzip();
    Ok(odata::json(explained(plan, examined, returned), &query.writer, body)
        .optional("x-ms-continuation-nextpartitionkey", partition_token)
        .optional("x-ms-continuation-nextrowkey", row_token))
}

/// Says how Azure would run a query, and what it cost here.
fn explained(plan: Plan, examined: usize, returned: usize) -> Response {
    let response = Response::ok().fixed("x-lazulite-query-plan", plan.name());
    response.header("x-lazulite-rows-examined", examined).header("x-lazulite-rows-returned", returned)
}

struct Query {
    filter: Filter,
    /// The keys that the filter, the continuation and the SAS all allow.
    spans: Vec<Span>,
    size: usize,
    writer: JsonWriter,
    seat: Arc<Seat>,
}

struct Page {
    body: String,
    next: Option<(String, String)>,
    examined: usize,
    returned: usize,
}

impl Query {
    fn parse(request: &Request) -> Result<Self> {
        let (filter, mut rest) = (odata::filter(request)?, Span::all());
        if let Some(partition_key) = odata::read_token(request, "nextpartitionkey")? {
            entity_key(&mut rest.start, &partition_key, &odata::read_token(request, "nextrowkey")?.unwrap_or_default());
        }
        let allowed = request.grant.entity_keys().map_or(Some(rest.clone()), |granted| granted.intersect(&rest));
        let page_size = odata::page_size(request)?;
        // `$top=0` gets no continuation token, which a client would follow for ever.
        let allowed = allowed.filter(|_| page_size > 0);
        let spans = filter.key_spans().iter().filter_map(|span| allowed.as_ref()?.intersect(span)).collect();
        let writer = odata::writer(request, request.endpoint(), &request.resource.container)?;
        request.server.simulator.admit_query(request, &filter)?;
        let size = if request.server.simulator.strikes() { 0 } else { page_size };
        Ok(Self { filter, spans, size, writer, seat: request.connection.seat.clone() })
    }

    fn ranges(&self, table: Id) -> impl Iterator<Item = KeyRange> {
        let key = move |suffix: &[u8]| table.key(keys::ENTITY).bytes(suffix);
        self.spans.iter().map(move |span| KeyRange::new(key(&span.start), key(&span.end)))
    }

    fn page(&self, view: &dyn View, table: Id) -> Result<Page> {
        let deadline = Instant::now() + Duration::from_secs(limits::QUERY_PAGE_SECONDS);
        let mut page = Page { body: self.writer.begin_list(), next: None, examined: 0, returned: 0 };
        let (mut buffers, mut last_returned, mut is_full) = (Default::default(), 0, self.size == 0);
        let needs_keys = self.filter.mentions("PartitionKey") || self.filter.mentions("RowKey");
        for row in self.ranges(table).flat_map(|range| view.scan(range)) {
            let (key, value) = row?;
            // Most rows of a scan do not match, so their keys are not decoded unless the filter asks for them.
            let mut entity =
                if needs_keys { decode(&key, &value, &mut buffers)? } else { rows::decode("", "", &value)? };
            let matches = self.filter.matches(&|name| entity.get(name))?;
            let is_late = (page.examined + 1).is_multiple_of(ROWS_BETWEEN_CLOCK_READS) && Instant::now() > deadline;
            let ends = is_late || (is_full && (matches || page.examined > last_returned + LOOK_AHEAD_ROWS));
            if !needs_keys && (matches || ends) {
                entity = decode(&key, &value, &mut buffers)?;
            }
            if ends {
                page.next = Some((odata::token(entity.partition_key), odata::token(entity.row_key)));
                break;
            }
            page.examined += 1;
            if matches {
                JsonWriter::push_item(&mut page.body, |out| self.writer.entity_members(out, &entity))?;
                (page.returned, last_returned) = (page.returned + 1, page.examined);
                is_full = page.returned == self.size || !self.seat.page_may_grow(page.body.len())?;
            }
        }
        JsonWriter::end_list(&mut page.body);
        Ok(page)
    }
}

fn decode<'a>(key: &[u8], value: &'a [u8], [partition_key, row_key]: &'a mut [Vec<u8>; 2]) -> Result<Entity<'a>> {
    let (partition_key, rest) =
        order::read_name(&key[keys::PREFIX_BYTES..], partition_key).ok_or_else(row::damaged::<Entity>)?;
    let (row_key, _) = order::read_name(rest, row_key).ok_or_else(row::damaged::<Entity>)?;
    rows::decode(partition_key, row_key, value)
}
