//! Moves failed jobs from the poison queue back to their own.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use futures_util::{StreamExt, TryStreamExt, stream};
use lazulite_client::{Account, Message, Queue, Result};
use lazulite_wire::limits::MESSAGES_AT_ONCE;

use crate::{Ledger, Names, Row, Sender, message, poison_queue};

/// A queue cannot be searched, so the poisoned messages are hidden one by one until the right ones turn up.
const HIDDEN_WHILE_SEARCHING: Duration = Duration::from_secs(120);

/// Queues each of these `failed` jobs again, under its own id and with all its tries. Returns the ids of those whose
/// messages were found.
pub async fn retry(account: &Account, names: &Names, failed: &[Row]) -> Result<Vec<String>> {
    let ledger = Ledger::new(account, &names.table)?;
    let mut by_queue = BTreeMap::<_, Wanted>::new();
    for (row, message_id) in failed.iter().filter_map(|row| Some((row, row.poison_message_id.as_deref()?))) {
        by_queue.entry(&row.queue).or_default().insert(message_id, row);
    }
    let mut retried = Vec::new();
    for (queue, wanted) in by_queue {
        let search = Search { account, names, ledger: &ledger, poison: account.queue(&poison_queue(queue))? };
        let mut others = HashMap::new();
        let found = search.run(wanted, &mut others).await;
        search.show(others.into_values()).await?;
        retried.extend(found?);
    }
    Ok(retried)
}

/// Rows, by the ids of their poison messages.
type Wanted<'a> = HashMap<&'a str, &'a Row>;

struct Search<'a> {
    account: &'a Account,
    names: &'a Names,
    ledger: &'a Ledger,
    poison: Queue,
}

impl Search<'_> {
    /// Leaves the messages that it hid but did not want in `others`.
    async fn run(&self, mut wanted: Wanted<'_>, others: &mut HashMap<String, Message>) -> Result<Vec<String>> {
        let mut retried = Vec::new();
        while !wanted.is_empty() {
            let (seen, mut moves) = (others.len(), Vec::new());
            for mut message in self.poison.receive(MESSAGES_AT_ONCE, HIDDEN_WHILE_SEARCHING).await? {
                match wanted.remove(&*message.id) {
                    Some(row) => moves.push(self.move_back(message, row)),
                    None => {
                        // Only its receipt is needed, and there may be many.
                        message.text = String::new();
                        others.insert(message.id.clone(), message);
                    }
                }
            }
            if moves.is_empty() && others.len() == seen {
                break;
            }
            retried.extend(futures_util::future::try_join_all(moves).await?);
        }
        Ok(retried)
    }

    /// The new message goes first, so that a crash leaves the job queued twice rather than lost.
    async fn move_back(&self, poisoned: Message, row: &Row) -> Result<String> {
        let named_by_message = row.is_from(&row.id);
        let text = if named_by_message { &message::with_id(&poisoned.text, &row.id) } else { &poisoned.text };
        let data_container = row.data_container.as_ref().unwrap_or(&self.names.data_container).clone();
        let names = Names { queue: row.queue.clone(), data_container, ..self.names.clone() };
        Sender::new(self.account, &names)?.send(text, Some(&row.id)).await?;
        let queued = Row::queued(&row.id, &row.queue, row.input.clone(), SystemTime::now());
        let mut record = self.ledger.read(&row.id).await?;
        self.ledger.update(&mut record, |current| (current == Some(row)).then(|| queued.clone())).await?;
        self.poison.delete(&poisoned).await?;
        Ok(queued.id)
    }

    async fn show(&self, messages: impl Iterator<Item = Message>) -> Result<()> {
        let show = |mut message| async move { self.poison.hide(&mut message, Duration::ZERO).await.map(drop) };
        stream::iter(messages).map(show).buffer_unordered(MESSAGES_AT_ONCE).try_collect().await
    }
}
