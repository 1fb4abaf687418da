//! Operations on messages: their parameters and their XML.

use std::time::Duration;

use lazulite_store::{Length, Prefetch};
use lazulite_wire::ErrorCode::MessageNotFound;
use lazulite_wire::text::Text;
use lazulite_wire::xml::Element;
use lazulite_wire::{Error, Operation, Version, limits};
use uuid::Uuid;

use super::rules::{self, Message, Queue, Receipt, State};
use crate::body::Body;
use crate::error::Result;
use crate::keys::Id;
use crate::request::Request;
use crate::response::Response;

/// The longest message with every character escaped, and room for the tags.
const BODY_BYTES: u64 = 7 * limits::MESSAGE_BYTES as u64;

pub async fn put_message(request: &Request, body: &mut Body) -> Result<Response> {
    let (hidden_for, time_to_live) = (visibility(request, 0)?.unwrap_or_default(), time_to_live(request)?);
    if time_to_live.is_some_and(|life| hidden_for >= life) {
        let error = Error::invalid_query("visibilitytimeout", &hidden_for.as_secs().to_text());
        return Err(error.detail("Reason", "messagettl must be greater than visibilitytimeout").into());
    }
    let text = message_text(&body.read(BODY_BYTES).await?, request.version)?;
    let message =
        edit(request, State::prefetch, move |queue| Ok(queue.put(text.clone(), hidden_for, time_to_live))).await?;
    if request.version < Version::new(2016, 5, 31) {
        return Ok(Response::created());
    }
    Ok(list(Response::created(), request.operation, &[message]))
}

pub async fn get_messages(request: &Request) -> Result<Response> {
    let (count, default) = (count(request)?, Duration::from_secs(limits::DEFAULT_VISIBILITY_SECONDS.into()));
    let hidden_for = visibility(request, 1)?.unwrap_or(default);
    // A message that is not hidden can be delivered again while its first consumer is still at work.
    let hidden_for = if request.server.simulator.strikes() { Duration::ZERO } else { hidden_for };
    // Receiving cannot be undone if there is no room for the answer. One message needs no more than a socket holds.
    request.seat().reserve(((count - 1) * limits::MESSAGE_BYTES) as u64).await?;
    let prefetch = |id, prefetch: &mut Prefetch| rules::prefetch_front(id, count, prefetch);
    let messages = edit(request, prefetch, move |queue| queue.receive(count, hidden_for)).await?;
    Ok(list(Response::ok(), request.operation, &messages))
}

pub async fn peek_messages(request: &Request) -> Result<Response> {
    let count = count(request)?;
    let prefetch = |id, prefetch: &mut Prefetch| rules::prefetch_front(id, count, prefetch);
    let messages =
        request.parent().read_as(Length::Unknown, prefetch, move |view, id| rules::peek(view, id, count)).await?;
    Ok(list(Response::ok(), request.operation, &messages))
}

pub async fn update_message(request: &Request, body: &mut Body) -> Result<Response> {
    let (id, receipt) = held(request)?;
    let hidden_for = visibility(request, 0)?.ok_or_else(|| Error::missing_query("visibilitytimeout"))?;
    let body = body.read(BODY_BYTES).await?;
    let text = (!body.is_empty()).then(|| message_text(&body, request.version)).transpose()?;
    let prefetch = |queue, prefetch: &mut Prefetch| rules::prefetch_message(queue, receipt.position, prefetch);
    let message = edit(request, prefetch, move |queue| queue.update(id, receipt, hidden_for, text.clone())).await?;
    Ok(Response::no_content()
        .header("x-ms-popreceipt", message.receipt())
        .header("x-ms-time-next-visible", message.position.visible.http()))
}

pub async fn delete_message(request: &Request) -> Result<Response> {
    let (id, receipt) = held(request)?;
    let prefetch = |queue, prefetch: &mut Prefetch| rules::prefetch_message(queue, receipt.position, prefetch);
    edit(request, prefetch, move |queue| queue.delete(id, receipt)).await?;
    Ok(Response::no_content())
}

async fn edit<T: Send + 'static>(
    request: &Request,
    prefetch: impl Fn(Id, &mut Prefetch) + Sync,
    change: impl Fn(&mut Queue) -> Result<T> + Send + 'static,
) -> Result<T> {
    let parent = request.parent();
    let address = parent.address.clone();
    parent.write(None, prefetch, move |txn, id| Queue::edit(txn, &address, id, &change)).await
}

fn count(request: &Request) -> Result<usize> {
    Ok(request.query.bounded("numofmessages", 1..=limits::MESSAGES_AT_ONCE as u32)?.map_or(1, |count| count as usize))
}

fn visibility(request: &Request, least_seconds: u32) -> Result<Option<Duration>> {
    let seconds = request.query.bounded("visibilitytimeout", least_seconds..=limits::VISIBILITY_SECONDS)?;
    Ok(seconds.map(|seconds| Duration::from_secs(seconds.into())))
}

/// `None` is for ever.
fn time_to_live(request: &Request) -> Result<Option<Duration>> {
    let (default, is_unbounded) =
        (limits::DEFAULT_MESSAGE_TTL_SECONDS.into(), request.version >= Version::new(2017, 7, 29));
    let is_valid =
        |seconds: &i64| (1..=default).contains(seconds) || (is_unbounded && (*seconds == -1 || *seconds > 0));
    let seconds = request.query.parse_with("messagettl", |text| text.parse().ok().filter(is_valid))?;
    Ok(u64::try_from(seconds.unwrap_or(default)).ok().map(Duration::from_secs))
}

fn held(request: &Request) -> Result<(Uuid, Receipt)> {
    let receipt =
        request.query.parse_with("popreceipt", Receipt::parse)?.ok_or_else(|| Error::missing_query("popreceipt"))?;
    Ok((request.resource.item.parse().map_err(|_| MessageNotFound)?, receipt))
}

fn message_text(body: &[u8], version: Version) -> Result<String> {
    let message = Element::parse(body, "QueueMessage")?;
    let text = message.child("MessageText").filter(|text| text.children.is_empty());
    let text = &text.ok_or(lazulite_wire::ErrorCode::InvalidXmlDocument)?.text;
    let limit_bytes = limits::get_message_bytes(version);
    if text.len() > limit_bytes {
        return Err(Error::too_large(limit_bytes as u64).into());
    }
    Ok(text.clone().into_owned())
}

fn list(response: Response, operation: Operation, messages: &[Message]) -> Response {
    response.xml("QueueMessagesList", |xml| {
        for message in messages {
            xml.element("QueueMessage", |xml| {
                xml.leaf("MessageId", message.id);
                xml.leaf("InsertionTime", message.inserted.http());
                xml.leaf("ExpirationTime", message.expires.http());
                if operation != Operation::PeekMessages {
                    xml.leaf("PopReceipt", message.receipt());
                    xml.leaf("TimeNextVisible", message.position.visible.http());
                }
                if operation != Operation::PutMessage {
                    xml.leaf("DequeueCount", message.dequeue_count);
                    xml.leaf("MessageText", &message.text);
                }
            });
        }
    })
}
