//! Entity group transactions: up to a hundred changes to one partition, all or none. A batch may hold one query instead.

use std::collections::HashSet;
use std::sync::Arc;

use lazulite_store::{Prefetch, Txn};
use lazulite_wire::ErrorCode::{
    CommandsInBatchActOnDifferentPartitions, InvalidDuplicateRow, InvalidInput, ServerBusy, TableNotFound,
};
use lazulite_wire::Operation::{GetEntity, InsertEntity, QueryEntities};
use lazulite_wire::multipart::{self, Part, Writer};
use lazulite_wire::operation::Effect;
use lazulite_wire::text::Text;
use lazulite_wire::{Level, Service, limits};
use uuid::Uuid;

use super::change::Change;
use crate::body::Body;
use crate::error::{Error, Result, ensure};
use crate::overload::limits::LARGEST_PAGE_BYTES;
use crate::pipeline::Reply;
use crate::record::Subjects;
use crate::request::Request;
use crate::response::Response;
use crate::{auth, dispatch};

pub async fn entity_group_transaction(request: &Request, body: &mut Body) -> Result<Response> {
    let boundary = request.required_with("content-type", multipart::boundary)?;
    let body = body.read(limits::BATCH_BYTES).await?;
    let [part] = &multipart::parts(&body, boundary)?[..] else {
        return Err(InvalidInput.because("A batch must hold one change set or one query.").into());
    };
    let mut batch = Writer::new(format!("batchresponse_{}", Uuid::new_v4()));
    let mut response = Response::accepted();
    if let Some(boundary) = multipart::boundary(part.content_type) {
        let mut change_set = Writer::new(format!("changesetresponse_{}", Uuid::new_v4()));
        match run_change_set(request, &multipart::parts(part.body, boundary)?, &mut change_set).await {
            Ok(subjects) => response.subjects = subjects,
            Err(error) => push(&mut change_set, refusal(error, &mut response.subjects)?),
        }
        batch.nested(change_set);
    } else {
        push(&mut batch, run_query(request, part).await.or_else(|error| refusal(error, &mut response.subjects))?);
    }
    Ok(response.multipart(batch))
}

/// A refusal is a part of the answer. Throttling, or a fault of the store, fails the whole request, so that SDKs try it again.
/// The response is still a 202, so the refusal is noted in `subjects` for logs and metrics.
fn refusal(error: Error, subjects: &mut Subjects) -> Result<Response> {
    subjects.failure = Some((&error).into());
    match error {
        Error::Refused(_) if !error.is(ServerBusy) => Ok(Reply::new(Service::Table).refuse(error)),
        _ => Err(error),
    }
}

fn push(parts: &mut Writer, response: Response) {
    response.fixed("dataserviceversion", "3.0;").push_part(parts, None);
}

/// Routes a part, and permits it under the credential of the whole.
async fn admit<'a>(outer: &Request, part: &Part<'a>) -> Result<(Request, &'a [u8])> {
    let (head, body) = part.request()?.into_parts();
    let request = Request { grant: outer.grant.clone(), ..outer.part(head)? };
    auth::permit(&request).await?;
    Ok((request, body))
}

async fn run_query(outer: &Request, part: &Part<'_>) -> Result<Response> {
    let (request, _) = admit(outer, part).await?;
    if !matches!(request.operation, GetEntity | QueryEntities) {
        return Err(InvalidInput.because("Outside a change set, a batch can hold only a query.").into());
    }
    // The batch's body has been read, so this query cannot be run again for lack of room.
    request.seat().reserve(LARGEST_PAGE_BYTES).await?;
    dispatch::handle(&Arc::new(request), &mut Body::default()).await
}

async fn parse_change(outer: &Request, part: &Part<'_>) -> Result<(Request, Change)> {
    let (request, body) = admit(outer, part).await?;
    let writes_entity =
        request.resource.level == Level::Entity && request.operation.definition().effect != Effect::Read;
    if !writes_entity && request.operation != InsertEntity {
        return Err(InvalidInput.because("A change set can only insert, update, merge and delete entities.").into());
    }
    Change::parse(&request, outer, body).map(|change| (request, change))
}

async fn run_change_set(outer: &Request, parts: &[Part<'_>], answers: &mut Writer) -> Result<Subjects> {
    let count = parts.len();
    // Azure leaves the index out when there is only one operation.
    let at = move |index| {
        move |error: Error| error.map_refusal(|error| if count > 1 { error.at_index(index) } else { error })
    };
    if !(1..=limits::TRANSACTION_OPERATIONS).contains(&count) {
        let error = InvalidInput.because("A change set must hold from 1 to 100 changes.");
        return Err(at(limits::TRANSACTION_OPERATIONS - 1)(error.into()));
    }
    let (mut requests, mut changes) = (Vec::with_capacity(count), Vec::with_capacity(count));
    for (index, part) in parts.iter().enumerate() {
        let (request, change) = parse_change(outer, part).await.map_err(at(index))?;
        requests.push(request);
        changes.push(change);
    }
    let (table, partition_key, mut rows) = (&requests[0].resource.container, &changes[0].partition_key, HashSet::new());
    for (index, (request, change)) in requests.iter().zip(&changes).enumerate() {
        let is_in_group =
            request.resource.container.eq_ignore_ascii_case(table) && change.partition_key == *partition_key;
        ensure(is_in_group, CommandsInBatchActOnDifferentPartitions).map_err(at(index))?;
        ensure(rows.insert(&change.row_key), InvalidDuplicateRow).map_err(at(index))?;
    }

    outer.server.simulator.admit_entities(&requests[0], partition_key, count)?;
    let changes: Arc<[Change]> = changes.into();
    let applied = changes.clone();
    let apply = move |txn: &mut Txn, id| {
        applied
            .iter()
            .enumerate()
            .map(|(index, change)| change.apply(txn, id).map_err(at(index)))
            .collect::<Result<Vec<_>>>()
    };
    let prefetch = |id, prefetch: &mut Prefetch| changes.iter().for_each(|change| change.prefetch(id, prefetch));
    let stamps = requests[0].parent().write(Some(&changes[0].partition_key), prefetch, apply).await;
    let stamps = stamps.map_err(|error| if error.is(TableNotFound) { at(0)(error) } else { error })?;
    for ((request, change), stamp) in requests.iter().zip(&*changes).zip(stamps) {
        push(answers, change.respond(request, stamp)?.optional("content-id", request.header("content-id")));
    }
    let part = |(request, change): (&Request, &Change)| {
        let table = ("/", &outer.account().name, "/", &request.resource.container);
        (request.operation.log_name(), (table, "/", &change.partition_key, "/", &change.row_key).to_text())
    };
    let parts = outer.server.analytics.is_on(outer).then(|| requests.iter().zip(&*changes).map(part).collect());
    Ok(Subjects { parts: parts.unwrap_or_default(), ..Subjects::default() })
}
