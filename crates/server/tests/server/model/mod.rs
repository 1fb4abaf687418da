//! Seeded random histories over HTTP, against simple models, on every back end.
//!
//! Each service has one [`Model`]. A lone client's answers must follow it in order, while time passes and the
//! clock steps in both directions. Those of several clients at once must follow it in some order that keeps to real time.
//!
//! `MODEL_SEEDS=0..500` runs those seeds. A failure prints its own, and the requests that led to it.

mod blob;
mod content;
mod lease;
mod linearizability;
mod queue;
mod table;
mod world;

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::hash::Hash;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_util::future::join_all;

use self::linearizability::{Event, is_linearizable};
use self::world::{Backend, World};
use crate::support::{Answer, Call, Rig};

const STEPS: usize = 150;
const CLIENTS: usize = 4;
/// Real time passes too, and the models know nothing of it. Their deadlines are at least this far from any request.
const SLACK: Duration = Duration::from_secs(19);

/// Why an answer cannot be right.
type Verdict<T = ()> = Result<T, String>;

/// What a service should hold. It learns ETags, ids and receipts from the answers, and predicts all else.
trait Model: Clone + Debug + Eq + Hash {
    type Client: Client;

    fn new(world: &World) -> Self;
    fn apply(&mut self, request: &<Self::Client as Client>::Request, answer: &Answer) -> Verdict;
    fn wait(&mut self, _seconds: u64) {}
    /// The server has done the background work that is due.
    fn sweep(&mut self) {}
}

/// Makes up requests from what earlier answers said, which is often out of date.
trait Client: Default {
    type Request: Debug;
    /// The steps by which the clock moves, in seconds.
    const WAITS: &[u64];

    /// Without `is_alone`, only requests that take effect at one instant, and set no deadline that could pass.
    fn choose(&mut self, random: &mut Rng, is_alone: bool) -> Self::Request;
    fn call<'a>(request: &Self::Request, node: &'a Rig) -> Call<'a>;
    fn remember(&mut self, request: &Self::Request, answer: &Answer);
}

async fn alone<M: Model>(world: World) {
    let (mut model, mut client, mut random) = (M::new(&world), M::Client::default(), Rng::with_seed(world.seed));
    let (began, mut successes) = (Instant::now(), 0);
    for _ in 0..STEPS {
        if random.u8(..10) == 0 {
            let (seconds, sweeps) = (*random.choice(M::Client::WAITS).unwrap(), random.bool());
            world.wait(seconds, sweeps).await;
            model.wait(seconds);
            if sweeps {
                model.sweep();
            }
        }
        if random.u8(..20) == 0 {
            world.step_clock_backward();
        }
        let request = client.choose(&mut random, true);
        let answer = world.send(&request, |node| M::Client::call(&request, node)).await;
        if began.elapsed() > SLACK {
            return eprintln!("seed {} was cut short, as the machine is too slow for its time-outs", world.seed);
        }
        model.apply(&request, &answer).unwrap_or_else(|why| panic!("{why}\n{}\n{model:#?}", answer.text()));
        client.remember(&request, &answer);
        successes += usize::from(answer.status < 300);
    }
    assert!(successes > STEPS / 5, "a history of refusals shows little");
    world.assert_nothing_is_left().await;
}

async fn together<M: Model>(world: World) {
    assert!(race::<M>(&world).await, "no order of these requests explains their answers");
    world.assert_nothing_is_left().await;
}

/// Whether the history of several clients is linearizable.
async fn race<M: Model>(world: &World) -> bool {
    let (client, ticks) = (&RefCell::new(M::Client::default()), &Cell::new(0));
    let run = async |number| {
        let (mut random, mut events) = (Rng::with_seed(world.seed * CLIENTS as u64 + number as u64), Vec::new());
        for _ in 0..STEPS / CLIENTS {
            if random.u8(..40) == 0 {
                world.step_clock_backward();
            }
            let (request, began) = (client.borrow_mut().choose(&mut random, false), ticks.replace(ticks.get() + 1));
            let answer = world.send((number, began, &request), |node| M::Client::call(&request, node)).await;
            client.borrow_mut().remember(&request, &answer);
            events.push(Event { during: began..ticks.replace(ticks.get() + 1), what: (request, answer) });
        }
        events
    };
    let clients = join_all((0..CLIENTS).map(run)).await;
    is_linearizable(M::new(world), &clients, |model, (request, answer)| model.apply(request, answer).is_ok())
}

/// Whether a request succeeded. It must if none of the `refusals` holds, and must fail with one of them otherwise.
fn succeeded(answer: &Answer, refusals: &[(bool, &str)]) -> Verdict<bool> {
    let (outcome, due) = (answer.outcome(), Vec::from_iter(refusals.iter().filter(|(holds, _)| *holds)));
    match due.is_empty() {
        true if answer.status < 300 => Ok(true),
        false if due.iter().any(|(_, refusal)| outcome.starts_with(refusal)) => Ok(false),
        _ => Err(format!("the answer is {outcome}, and the refusals that are due are {due:?}")),
    }
}

fn same<T: Debug + PartialEq>(answered: T, modelled: T) -> Verdict {
    require(answered == modelled, || format!("answered {answered:#?}, but the model has {modelled:#?}"))
}

fn require(holds: bool, why_not: impl FnOnce() -> String) -> Verdict {
    holds.ok_or_else(why_not)
}

/// One of the last few, and most often the very last.
fn recent<T: Clone>(seen: &[T], random: &mut Rng) -> Option<T> {
    seen.iter().rev().take(*random.choice(&[1, 1, 3, 8]).unwrap()).cycle().nth(random.usize(..8)).cloned()
}

macro_rules! models {
    ($(#[$mark:meta])? $module:ident, $backend:expr) => {
        mod $module {
            use super::*;

            models!(@test [$(#[$mark])?] $backend, messages_match_the_model, alone::<queue::Queue>);
            models!(@test [$(#[$mark])?] $backend, entities_match_the_model, alone::<table::Table>);
            models!(@test [$(#[$mark])?] $backend, blobs_match_the_model, alone::<blob::Container>);
            models!(@test [$(#[$mark])?] $backend, content_matches_the_model, content::run);
            models!(@test [$(#[$mark])?] $backend, messages_are_linearizable, together::<queue::Queue>);
            models!(@test [$(#[$mark])?] $backend, entities_are_linearizable, together::<table::Table>);
            models!(@test [$(#[$mark])?] $backend, blobs_are_linearizable, together::<blob::Container>);
        }
    };
    (@test [$(#[$mark:meta])?] $backend:expr, $name:ident, $run:expr) => {
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        $(#[$mark])?
        async fn $name() {
            for seed in $backend.seeds() {
                $run(World::new($backend, seed).await).await;
            }
        }
    };
}

models!(on_memory, Backend::Memory);
models!(on_embedded, Backend::Embedded);
models!(
    #[ignore = "needs scripts/with-cluster"]
    on_postgres_and_s3,
    Backend::Postgres
);

/// The control. Each node is right by itself, so only the check of the whole history can tell.
#[tokio::test]
async fn nodes_that_share_nothing_are_not_linearizable() {
    assert!(!race::<queue::Queue>(&World::new(Backend::Split, 0).await).await);
    assert!(!race::<table::Table>(&World::new(Backend::Split, 0).await).await);
    assert!(!race::<blob::Container>(&World::new(Backend::Split, 0).await).await);
}
