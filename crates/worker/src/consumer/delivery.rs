//! One message, from its arrival to its deletion, return or poisoning.
//!
//! The order is always the work, then the row, then the message, so a crash at any point only repeats a step.
//!
//! Tries are counted in the row. The queue's dequeue count will not do, since outages and shutdowns raise it too. A
//! redelivered job's try is written down before it starts, so that a job which kills its worker runs out of tries as
//! well, and is taken back if the try is cut short through no fault of the job's.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::FutureExt;
use lazulite_client::Message;
use tokio::time::{Instant, sleep};

use super::Shared;
use super::deferred::DEFERRAL_DELAY;
use super::lease::Lease;
use super::outage::{pause_after, persist};
use super::window::Slot;
use crate::ledger::{self, Record};
use crate::message::Wrapping;
use crate::{Done, Error, Failure, Job, Label, Outcome, Row, Status};

/// A first try that lasts this long is shown as running.
const LONG_TRY: Duration = Duration::from_secs(10);
/// How long a worker that lost a lease has to take its try back. After an outage it may be in its longest pause.
const TIME_TO_TAKE_BACK: Duration = Duration::from_secs(10);
const ROW_POLL_PAUSE: Duration = Duration::from_secs(1);

/// How a delivery's work ended.
enum Verdict {
    Done(Done),
    Failed(Failure),
    /// The job is done, or this very message was poisoned, already.
    Repeat,
    /// The worker is stopping, or another message has finished the job meanwhile.
    Abandoned,
    /// The credential cannot read the message's blob, nor any other, and the handler itself needs none.
    Deferred(String),
}

pub(super) async fn deliver(shared: &Shared, message: Message, since: Instant, slot: &mut Slot) -> Result<(), Error> {
    let mut delivery = Delivery::new(shared, &message);
    let mut lease = Lease::new(&shared.queue, message, shared.options.visibility, since);
    let verdict = lease.hold(shared.abandon.run_until_cancelled(delivery.attempt())).await;
    delivery.wrapping.free_memory();
    slot.stop_running();
    let outcome = match verdict.map(|verdict| verdict.unwrap_or(Ok(Verdict::Abandoned))) {
        Some(Ok(verdict)) => shared.stats.timed("record", delivery.settle(verdict, lease)).await?,
        Some(Err(error)) => {
            // The first error is the one to report. If this fails too, the lease runs out.
            shared.stop.cancel();
            _ = lease.release(Duration::ZERO).await;
            return Err(error);
        }
        None => delivery.lose().await?,
    };
    shared.stats.count(outcome);
    Ok(())
}

struct Delivery<'a> {
    shared: &'a Shared,
    message_id: String,
    text: String,
    dequeue_count: u32,
    inserted: SystemTime,
    wrapping: Wrapping,
    input: Option<String>,
    record: Record,
    try_number: u32,
    /// Whether the row may count this try already.
    counted: bool,
}

impl<'a> Delivery<'a> {
    fn new(shared: &'a Shared, message: &Message) -> Self {
        Self {
            shared,
            message_id: message.id.clone(),
            text: message.text.clone(),
            dequeue_count: message.dequeue_count,
            inserted: message.inserted,
            wrapping: Wrapping::default(),
            input: None,
            record: Record::unread(&message.id),
            try_number: 1,
            counted: false,
        }
    }

    /// Never gives [`Failure::Blob`].
    async fn attempt(&mut self) -> Result<Verdict, Error> {
        let Shared { account, containers, .. } = self.shared;
        Ok(match self.open_and_run().await? {
            Verdict::Failed(Failure::Blob(error)) => Verdict::Failed(containers.classify_error(account, &error).await),
            verdict => verdict,
        })
    }

    async fn open_and_run(&mut self) -> Result<Verdict, Error> {
        let Shared { account, containers, handler, options, resources, stats, .. } = self.shared;
        let checked = stats.timed("check", async {
            let body = self.wrapping.open(&self.text, options.encoding, account, containers, &resources.messages).await;
            let body = match body {
                Err(Failure::Blob(error)) => Err(containers.classify_error(account, &error).await),
                body => body,
            };
            match body {
                Err(Failure::Fatal(cause)) if handler.list_containers().is_empty() => Ok(Err(Verdict::Deferred(cause))),
                body => self.identify(body).await,
            }
        });
        let body = match checked.await? {
            Ok(body) => body,
            Err(verdict) => return Ok(verdict),
        };
        // To a new message, a running job is only a twin's.
        let was_cut_short =
            self.dequeue_count > 1 && self.record.row().is_some_and(|row| row.status == Status::Running);
        if self.try_number > options.max_tries && was_cut_short {
            self.try_number -= 1;
            let cause = format!("its worker was killed, or hung, on the last of {} tries", self.try_number);
            return Ok(Verdict::Failed(Failure::Permanent(cause)));
        }
        // Jobs that arrive together die together. Running a suspect's last try alone finds out which is the killer.
        let _company = match was_cut_short && self.try_number == options.max_tries {
            true => (Some(self.shared.company.write().await), None),
            false => (None, Some(self.shared.company.read().await)),
        };
        self.run(body).await
    }

    /// Finds the job's row. Gives back the body if there is work to do, and otherwise the verdict.
    async fn identify(&mut self, body: Result<Bytes, Failure>) -> Result<Result<Bytes, Verdict>, Error> {
        let handler = &self.shared.handler;
        let label =
            body.as_ref().ok().and_then(|body| std::panic::catch_unwind(AssertUnwindSafe(|| handler.label(body))).ok());
        let Label { id, input } = label.unwrap_or_default();
        self.input = input.map(|input| self.shared.sanitize_text(&input));
        let id = self.wrapping.id.clone().or(id.filter(|id| ledger::check_id(id).is_ok()));
        self.read_row(id.unwrap_or_else(|| self.message_id.clone())).await?;
        if self.is_row_of_another_queue() {
            self.read_row(self.message_id.clone()).await?;
        }
        if let Some(failure) = self.switch_to_message_row().await? {
            return Ok(Err(if self.is_settled(self.record.row()) {
                Verdict::Repeat
            } else {
                Verdict::Failed(failure)
            }));
        }

        if let Some(finished) = self.done_by_another() {
            let repeat = match &body {
                Ok(body) => guarded(handler.is_repeat(body, finished)).await,
                // The blob was deleted with the first copy of this message.
                Err(Failure::Permanent(_)) if self.wrapping.is_blob_missing => Ok(true),
                Err(failure) => Err(failure.clone()),
            };
            if repeat != Ok(true) {
                self.read_row(self.message_id.clone()).await?;
            }
            if let Some(failure) = self.switch_to_message_row().await? {
                return Ok(Err(Verdict::Failed(failure)));
            }
            if let (Err(failure), false) = (repeat, self.is_settled(self.record.row())) {
                return Ok(Err(Verdict::Failed(failure)));
            }
        }
        Ok(if self.is_settled(self.record.row()) { Err(Verdict::Repeat) } else { body.map_err(Verdict::Failed) })
    }

    /// If the job's row is unreadable, fails the job, and switches to the row of the message's id to record that. The
    /// unreadable row may be a newer version's, and may say that the job is done, so it is neither replaced nor ignored.
    async fn switch_to_message_row(&mut self) -> Result<Option<Failure>, Error> {
        let Some(failure) = self.record.get_parse_error().map(Failure::permanent) else { return Ok(None) };
        self.read_row(self.message_id.clone()).await?;
        Ok(Some(failure))
    }

    async fn read_row(&mut self, id: String) -> Result<(), Error> {
        // A worker that an outage cut off looks the same as a dead one, until it takes its try back.
        let deadline = Instant::now() + TIME_TO_TAKE_BACK.min(self.shared.options.visibility / 2);
        let is_unsure = |row: &Row| row.status == Status::Running && row.is_from(&self.message_id);
        self.record = persist(|| self.shared.ledger.read(&id)).await?;
        while self.record.row().is_some_and(is_unsure) && Instant::now() < deadline {
            sleep(ROW_POLL_PAUSE).await;
            self.record = persist(|| self.shared.ledger.read(&id)).await?;
        }
        // A failed job that is sent again starts afresh.
        self.try_number = self.record.row().filter(|row| !row.status.is_finished()).map_or(0, |row| row.tries) + 1;
        Ok(())
    }

    fn is_settled(&self, row: Option<&Row>) -> bool {
        is_settled(row, &self.message_id)
    }

    /// The row, if another message finished this job. Only [`Self::identify`] can tell whether that one asked for the
    /// same, so a message that finds this out later is handed back, and never deleted.
    fn done_by_another(&self) -> Option<&Row> {
        self.record.row().filter(|row| row.status == Status::Done && !row.is_from(&self.message_id))
    }

    /// Whether a job of another queue has this job's id. As with [`Self::done_by_another`], a message that finds this out
    /// after [`Self::identify`] is handed back.
    fn is_row_of_another_queue(&self) -> bool {
        self.record.row().is_some_and(|row| belongs_to_another_queue(row, self.shared.queue.name(), &self.message_id))
    }

    async fn run(&mut self, body: Bytes) -> Result<Verdict, Error> {
        let Shared { account, containers, handler, resources, stats, .. } = self.shared;
        if self.dequeue_count > 1 {
            self.mark_running().await?;
            if self.is_row_of_another_queue() {
                return Ok(Verdict::Abandoned);
            }
            if self.is_settled(self.record.row()) {
                return Ok(if self.done_by_another().is_some() { Verdict::Abandoned } else { Verdict::Repeat });
            }
        }
        let id = self.record.id.clone();
        let job = Job {
            id: &id,
            body,
            try_number: self.try_number,
            resources,
            stats,
            containers,
            redactor: account.redactor(),
        };
        let show_if_long = async {
            if !self.counted {
                sleep(LONG_TRY).await;
                self.mark_running().await?;
            }
            std::future::pending().await
        };
        tokio::select! {
            result = guarded(handler.handle(&job)) => Ok(result.map_or_else(Verdict::Failed, Verdict::Done)),
            error = show_if_long => error,
        }
    }

    async fn mark_running(&mut self) -> Result<(), Error> {
        self.counted = true;
        self.write(Status::Running, |_| {}).await
    }

    async fn settle(&mut self, verdict: Verdict, mut lease: Lease<'_>) -> Result<Outcome, Error> {
        let (id, options) = (self.record.id.clone(), &self.shared.options);
        match verdict {
            Verdict::Done(done) => {
                {
                    // Finished work is recorded even without the lease, so that it is not done again.
                    let mut recording = pin!(self.finish(done));
                    match lease.hold(&mut recording).await {
                        Some(recorded) => recorded?,
                        None => recording.await?,
                    }
                }
                self.conclude(lease, Outcome::Done).await
            }
            Verdict::Repeat => self.delete(lease).await.map(|()| Outcome::Repeated),
            // A service manager signals the worker's commands along with it.
            Verdict::Failed(Failure::Retry(_)) if self.shared.stop.is_cancelled() => {
                self.give_back(lease, Duration::ZERO).await
            }
            Verdict::Failed(Failure::Retry(cause)) if self.try_number < options.max_tries => {
                let cause = self.shared.sanitize_text(&cause);
                tracing::warn!("job {id} failed on try {} of {}: {cause}", self.try_number, options.max_tries);
                lease.hold(self.write(Status::Queued, |row| row.error = Some(cause.clone()))).await.transpose()?;
                lease.release(options.retry_backoff().pause(self.try_number - 1)).await?;
                Ok(Outcome::Retried)
            }
            Verdict::Failed(Failure::Retry(cause) | Failure::Permanent(cause)) => {
                let cause = self.shared.sanitize_text(&cause);
                let Some(poisoned) = lease.hold(self.poison(cause)).await else { return self.lose().await };
                poisoned?;
                self.conclude(lease, Outcome::Poisoned).await
            }
            Verdict::Failed(Failure::Unavailable(cause)) => {
                tracing::warn!("job {id} will wait: {}", self.shared.sanitize_text(&cause));
                self.give_back(lease, options.retry_backoff().pause(self.dequeue_count.saturating_sub(1))).await
            }
            Verdict::Failed(Failure::Fatal(cause)) => {
                self.shared.stop.cancel();
                self.give_back(lease, Duration::ZERO).await?;
                Err(Error::Handler(self.shared.sanitize_text(&cause)))
            }
            Verdict::Failed(Failure::Blob(_)) => unreachable!("`attempt` classifies errors of the Blob service"),
            Verdict::Abandoned => self.give_back(lease, Duration::ZERO).await,
            Verdict::Deferred(cause) => {
                let cause = self.shared.sanitize_text(&cause);
                tracing::warn!("message {} is deferred for {DEFERRAL_DELAY:?}: {cause}", self.message_id);
                if options.drain {
                    self.shared.deferred.add(&self.message_id, cause);
                }
                self.give_back(lease, DEFERRAL_DELAY).await
            }
        }
    }

    async fn finish(&mut self, done: Done) -> Result<(), Error> {
        let notes = (!done.notes.is_empty()).then(|| self.shared.sanitize_text(&done.notes.join("; ")));
        let output = done.output.as_deref().map(|output| self.shared.sanitize_text(output));
        let describe = |row: &mut Row| {
            (row.output, row.output_bytes, row.error) = (output.clone(), done.output_bytes, None);
            (row.notes, row.fingerprint) = (notes.clone(), done.fingerprint.clone());
        };
        self.write(Status::Done, describe).await
    }

    /// The poison queue gets the message's text as it came, so any blob that it names is kept.
    async fn poison(&mut self, cause: String) -> Result<(), Error> {
        let copy = persist(|| self.shared.poison.send(&self.text)).await?;
        tracing::error!("job {} is poisoned: {cause}", self.record.id);
        let data_container = &self.shared.options.names.data_container;
        let describe = |row: &mut Row| {
            row.error = Some(cause.clone());
            row.poison_message_id = Some(copy.clone());
            row.data_container = Some(data_container.clone());
        };
        self.write(Status::Failed, describe).await
    }

    /// Ends the delivery of a message whose result has been written.
    async fn conclude(&mut self, lease: Lease<'_>, outcome: Outcome) -> Result<Outcome, Error> {
        if self.done_by_another().is_some() || self.is_row_of_another_queue() {
            return self.give_back(lease, Duration::ZERO).await;
        }
        if let (Some(listener), Some(row)) = (&self.shared.options.finished, self.record.row()) {
            _ = listener.send(row.clone());
        }
        self.delete(lease).await.map(|()| outcome)
    }

    async fn delete(&self, lease: Lease<'_>) -> Result<(), Error> {
        let is_done = self.record.row().is_some_and(|row| row.status == Status::Done);
        if lease.delete().await? && is_done {
            for (blob, etag) in &self.wrapping.blobs {
                persist(|| blob.delete_unless_changed(etag)).await.unwrap_or_else(|error| tracing::warn!("{error}"));
            }
        }
        Ok(())
    }

    async fn give_back(&mut self, lease: Lease<'_>, delay: Duration) -> Result<Outcome, Error> {
        self.take_back_try().await?;
        lease.release(delay).await?;
        Ok(Outcome::Released)
    }

    async fn lose(&mut self) -> Result<Outcome, Error> {
        tracing::warn!("job {} is cancelled: its lease was lost", self.record.id);
        self.take_back_try().await?;
        Ok(Outcome::Lost)
    }

    async fn take_back_try(&mut self) -> Result<(), Error> {
        if !self.counted {
            return Ok(());
        }
        let (tries, queue) = (self.try_number, self.shared.queue.name());
        self.record = persist(|| self.shared.ledger.read(&self.record.id)).await?;
        self.update(|row| {
            let ours = row.filter(|row| row.status == Status::Running && row.tries == tries && row.queue == queue)?;
            let mut row = ours.clone();
            (row.status, row.tries) = (Status::Queued, tries - 1);
            Some(row)
        })
        .await
    }

    /// Gives the row this try's number, the `status`, and whatever `describe` adds.
    async fn write(&mut self, status: Status, describe: impl Fn(&mut Row)) -> Result<(), Error> {
        let fresh = Row::queued(&self.record.id, self.shared.queue.name(), self.input.clone(), self.inserted);
        let (message_id, tries) = (self.message_id.clone(), self.try_number);
        self.update(|old| {
            if old.is_some_and(|row| belongs_to_another_queue(row, &fresh.queue, &message_id)) {
                return None;
            }
            let mut row = old.filter(|row| !row.status.is_finished()).unwrap_or(&fresh).clone();
            (row.status, row.tries, row.message_id) = (status, tries, Some(message_id.clone()));
            row.queue.clone_from(&fresh.queue);
            describe(&mut row);
            (!is_settled(old, &message_id)).then_some(row)
        })
        .await
    }

    async fn update(&mut self, change: impl Fn(Option<&Row>) -> Option<Row>) -> Result<(), Error> {
        let mut failures = 0;
        loop {
            match self.shared.ledger.update(&mut self.record, &change).await {
                Err(error) if error.is_transient() => pause_after(&error, &mut failures).await,
                result => return Ok(result?),
            }
        }
    }
}

/// The row under a message's own id is that message's, whichever queue it names, since there is no other id to use.
fn belongs_to_another_queue(row: &Row, queue: &str, message_id: &str) -> bool {
    row.queue != queue && row.id != message_id
}

/// Whether the row leaves this message nothing to do.
fn is_settled(row: Option<&Row>, message_id: &str) -> bool {
    row.is_some_and(|row| match row.status {
        Status::Done => true,
        Status::Failed => row.is_from(message_id),
        Status::Queued | Status::Running => false,
    })
}

/// Makes a panic this job's failure, and no other's.
async fn guarded<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let failure = |panic: Box<dyn Any + Send>| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Failure::Retry(format!("the handler panicked: {}", text.unwrap_or("no message"))))
    };
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(failure)
}
