//! What happens to messages, as functions of the store and the time.
//!
//! A message's key is the time from which it is visible, so the visible ones are a prefix of the queue's rows. Hiding
//! one moves it. Its receipt holds its key, so no index by id is needed.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use lazulite_store::{KeyRange, Prefetch, Txn, View};
use lazulite_wire::ErrorCode::MessageNotFound;
use lazulite_wire::text::Text;
use lazulite_wire::{Error, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::agenda::{self, Action, Task};
use crate::catalog::Address;
use crate::error::Result;
use crate::keys::{self, Id, Key};
use crate::row;

/// An empty poll moves the head only when it is this far behind, since that costs a sync.
const HEAD_LAG: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub(super) visible: Timestamp,
    sequence: u64,
}

impl Position {
    fn key(self, queue: Id) -> Key {
        queue.key(keys::MESSAGE).time(self.visible).number(self.sequence)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Message {
    pub id: Uuid,
    pub expires: Timestamp,
    pub position: Position,
    /// Changes with each receipt.
    nonce: u32,
    pub inserted: Timestamp,
    pub dequeue_count: u32,
    pub text: String,
}

impl Message {
    pub fn receipt(&self) -> Receipt {
        Receipt { position: self.position, nonce: self.nonce }
    }
}

/// Spelled as 40 hexadecimal digits.
#[derive(Clone, Copy, PartialEq)]
pub struct Receipt {
    pub position: Position,
    nonce: u32,
}

impl Receipt {
    pub fn parse(text: &str) -> Option<Self> {
        let number = |range| u64::from_str_radix(text.get(range)?, 16).ok().filter(|_| text.len() == 40);
        let position = Position { visible: Timestamp::from_dotnet_ticks(number(0..16)?), sequence: number(16..32)? };
        Some(Self { position, nonce: number(32..40)? as u32 })
    }
}

impl Text for Receipt {
    fn push_to(&self, out: &mut String) {
        let Position { visible, sequence } = self.position;
        format!("{:016x}{sequence:016x}{:08x}", visible.dotnet_ticks(), self.nonce).push_to(out);
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// It includes expired messages that are not yet swept.
    pub count: u64,
    next_sequence: u64,
    /// No live message is before this. Starting there, a receive does not cross the tombstones of all earlier ones.
    head: Position,
}

impl State {
    pub fn get(view: &dyn View, queue: Id) -> Result<Self> {
        Ok(row::get(view, &queue.key(keys::QUEUE_STATE))?.unwrap_or_default())
    }

    pub fn prefetch(queue: Id, prefetch: &mut Prefetch) {
        prefetch.key(queue.key(keys::QUEUE_STATE));
    }

    /// The rows of the visible messages.
    fn visible(&self, queue: Id, now: Timestamp) -> KeyRange {
        let front = if self.count == 0 { now } else { self.head.visible.min(now) };
        front_hint(queue).store(front.dotnet_ticks(), Ordering::Relaxed);
        let end = if self.count == 0 { self.head } else { Position { visible: now, sequence: u64::MAX } };
        KeyRange::new(self.head.key(queue), end.key(queue))
    }
}

pub fn prefetch_message(queue: Id, position: Position, prefetch: &mut Prefetch) {
    State::prefetch(queue, prefetch);
    prefetch.key(position.key(queue));
}

/// Guesses at [`State::visible`], since a database too has to cross the dead rows on both sides of it. The bounds are
/// whole seconds, so that the receives of one group name the same range.
pub fn prefetch_front(queue: Id, count: usize, prefetch: &mut Prefetch) {
    let bound = |time: Timestamp| queue.key(keys::MESSAGE).time(time.whole_seconds());
    let front = Timestamp::from_dotnet_ticks(front_hint(queue).load(Ordering::Relaxed));
    let soon = Timestamp::now().max(front) + Duration::from_secs(2);
    State::prefetch(queue, prefetch);
    prefetch.range(KeyRange::new(bound(front), bound(soon)), count + 1);
}

/// The time at which this node last saw the queue's front, in ticks. A wrong one costs a round trip.
fn front_hint(queue: Id) -> &'static AtomicU64 {
    static HINTS: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; _];
    &HINTS[u64::from_ne_bytes(queue.0) as usize % HINTS.len()]
}

pub fn peek(view: &dyn View, queue: Id, count: usize) -> Result<Vec<Message>> {
    front(view, queue, &State::get(view, queue)?, count)
}

fn front(view: &dyn View, queue: Id, state: &State, count: usize) -> Result<Vec<Message>> {
    let now = view.now().into();
    let messages = view.scan(state.visible(queue, now)).map(|row| row::decode::<Message>(&row?.1));
    messages.filter(|message| !message.as_ref().is_ok_and(|message| message.expires <= now)).take(count).collect()
}

/// One job's changes to a queue.
pub struct Queue<'a, 't> {
    txn: &'a mut Txn<'t>,
    address: &'a Address,
    id: Id,
    now: Timestamp,
    state: State,
}

impl Queue<'_, '_> {
    pub fn edit<T>(
        txn: &mut Txn,
        address: &Address,
        id: Id,
        change: impl FnOnce(&mut Queue) -> Result<T>,
    ) -> Result<T> {
        let state = State::get(txn, id)?;
        let mut queue = Queue { now: txn.now().into(), txn, address, id, state };
        let outcome = change(&mut queue)?;
        if queue.state != state {
            queue.txn.put(id.key(keys::QUEUE_STATE), row::encode(&queue.state));
        }
        Ok(outcome)
    }

    /// With no `time_to_live` the message never expires.
    pub fn put(&mut self, text: String, hidden_for: Duration, time_to_live: Option<Duration>) -> Message {
        let mut message = Message {
            id: Uuid::new_v4(),
            expires: time_to_live.map_or(Timestamp::MAX, |life| self.now + life),
            position: Position { visible: self.now, sequence: self.state.next_sequence },
            nonce: 0,
            inserted: self.now,
            dequeue_count: 0,
            text,
        };
        self.state.next_sequence += 1;
        self.insert(&mut message, hidden_for);
        message
    }

    /// Hides and returns the first `count` visible messages. The head passes expired ones, and leaves them to the agenda.
    pub fn receive(&mut self, count: usize, hidden_for: Duration) -> Result<Vec<Message>> {
        let mut live = front(self.txn, self.id, &self.state, count)?;
        let lags = self.state.count > 0 && self.state.head.visible + HEAD_LAG < self.now;
        if let Some(last) = live.get(count - 1) {
            self.state.head = last.position;
        } else if lags || !live.is_empty() {
            self.state.head = Position { visible: self.now, sequence: 0 };
        }
        self.txn.frees_space();
        for message in &mut live {
            message.dequeue_count = message.dequeue_count.saturating_add(1);
            self.remove(message);
            self.insert(message, hidden_for);
        }
        Ok(live)
    }

    pub fn update(
        &mut self,
        id: Uuid,
        receipt: Receipt,
        hidden_for: Duration,
        text: Option<String>,
    ) -> Result<Message> {
        let mut message = self.find(id, receipt)?;
        if self.now + hidden_for > message.expires {
            let error = Error::invalid_query("visibilitytimeout", &hidden_for.as_secs().to_text());
            return Err(error.detail("Reason", "A message cannot be hidden past its expiry.").into());
        }
        if text.as_ref().is_none_or(|text| text.len() <= message.text.len()) {
            self.txn.frees_space();
        }
        self.remove(&message);
        message.text = text.unwrap_or(message.text);
        self.insert(&mut message, hidden_for);
        Ok(message)
    }

    pub fn delete(&mut self, id: Uuid, receipt: Receipt) -> Result<()> {
        self.find(id, receipt).map(|message| self.remove(&message))
    }

    fn find(&self, id: Uuid, receipt: Receipt) -> Result<Message> {
        let message = row::get::<Message>(self.txn, &receipt.position.key(self.id))?;
        let is_held =
            |message: &Message| message.id == id && message.receipt() == receipt && message.expires > self.now;
        Ok(message.filter(is_held).ok_or(MessageNotFound)?)
    }

    fn expire(&mut self, position: Position) -> Result<()> {
        if let Some(message) = row::get(self.txn, &position.key(self.id))? {
            self.remove(&message);
        }
        Ok(())
    }

    fn insert(&mut self, message: &mut Message, hidden_for: Duration) {
        message.position.visible = self.now + hidden_for;
        message.nonce = fastrand::u32(..);
        self.state.head = if self.state.count == 0 { message.position } else { self.state.head.min(message.position) };
        self.state.count += 1;
        self.txn.put(message.position.key(self.id), row::encode(message));
        if message.expires != Timestamp::MAX {
            let task = Task::new(self.address, self.id, None, Action::ExpireMessage(message.position));
            task.put(self.txn, agenda::key(message.expires, message.id.as_bytes()));
        }
    }

    fn remove(&mut self, message: &Message) {
        self.state.count = self.state.count.saturating_sub(1);
        self.txn.delete(message.position.key(self.id));
        cancel(self.txn, message.id, message.expires);
    }
}

pub fn expire_message(txn: &mut Txn, address: &Address, queue: Id, position: Position) -> Result<()> {
    Queue::edit(txn, address, queue, |queue| queue.expire(position))
}

/// Takes the expiry of a message that is being swept off the agenda.
pub fn cancel_expiry(txn: &mut Txn, message: &Bytes) -> Result<()> {
    row::decode(message).map(|(id, expires)| cancel(txn, id, expires))
}

fn cancel(txn: &mut Txn, id: Uuid, expires: Timestamp) {
    if expires != Timestamp::MAX {
        txn.delete(agenda::key(expires, id.as_bytes()));
    }
}
