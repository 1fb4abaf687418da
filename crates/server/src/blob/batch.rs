//! Blob Batch: many deletes, or many changes of tier. Each is a request of its own, with its own credential and outcome.

use futures_util::future::join_all;
use lazulite_wire::ErrorCode::{ExceedsMaxBatchRequestCount, InvalidInput};
use lazulite_wire::multipart::{self, Part, Writer};
use lazulite_wire::{Level, Operation, Service, limits};
use uuid::Uuid;

use crate::body::Body;
use crate::error::{Result, ensure};
use crate::pipeline::Reply;
use crate::request::Request;
use crate::response::Response;

/// The memory of one part in progress.
const PART_BYTES: u64 = 8 << 10;

pub async fn blob_batch(request: &Request, body: &mut Body) -> Result<Response> {
    let boundary = request.required_with("content-type", multipart::boundary)?;
    request.seat().reserve(limits::BLOB_BATCH_REQUESTS as u64 * PART_BYTES).await?;
    let body = body.read(limits::BATCH_BYTES).await?;
    let mut answers = Writer::new(format!("batchresponse_{}", Uuid::new_v4()));
    let mut response = Response::accepted();
    match multipart::parts(&body, boundary).map_err(Into::into).and_then(|parts| route(request, parts)) {
        Err(error) => {
            response.subjects.failure = Some((&error).into());
            Reply::new(Service::Blob).refuse(error).push_part(&mut answers, None);
        }
        Ok(parts) => {
            // A part that cannot be routed has no record of its own, so the batch's record shows its error.
            response.subjects.failure = parts.iter().find_map(|(_, request)| request.as_ref().err()).map(Into::into);
            // Run together, the parts share a few syncs.
            for (content_id, response) in join_all(parts.into_iter().map(answer)).await {
                response.push_part(&mut answers, content_id);
            }
        }
    }
    Ok(response.multipart(answers))
}

type Routed<'a> = (Option<&'a str>, Result<Request>);

/// A batch that is wrong as a whole runs none of its parts.
fn route<'a>(outer: &Request, parts: Vec<Part<'a>>) -> Result<Vec<Routed<'a>>> {
    ensure(!parts.is_empty(), InvalidInput)?;
    ensure(parts.len() <= limits::BLOB_BATCH_REQUESTS, ExceedsMaxBatchRequestCount)?;
    let routed = parts.iter().map(|part| Ok((part.content_id, outer.part(part.request()?.into_parts().0))));
    let routed: Vec<Routed> = routed.collect::<Result<_>>()?;
    let requests = || routed.iter().filter_map(|(_, request)| request.as_ref().ok());
    let are_all = |operation| requests().all(|request| request.operation == operation);
    if !are_all(Operation::DeleteBlob) && !are_all(Operation::SetBlobTier) {
        return Err(InvalidInput.because("A batch must hold only Delete Blob, or only Set Blob Tier.").into());
    }
    if outer.resource.level == Level::Container
        && requests().any(|request| request.resource.container != outer.resource.container)
    {
        return Err(InvalidInput.because("A container's batch can reach only that container.").into());
    }
    Ok(routed)
}

async fn answer((content_id, request): Routed<'_>) -> (Option<&str>, Response) {
    let reply = Reply::new(Service::Blob);
    match request {
        Ok(request) => (content_id, reply.to(request, &mut Body::default()).await),
        Err(error) => (content_id, reply.refuse(error)),
    }
}
