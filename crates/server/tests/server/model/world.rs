//! The servers that one history runs on, and the record of it that a failure prints.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::ops::Range;
use std::time::Duration;

use lazulite_server::{Account, Config};
use lazulite_store::{Clock, Error, Store};

use crate::blob::keep_deleted_blobs;
use crate::support::{Answer, Call, DAY, Rig, Setup, account};

/// The memory store's limit.
pub const CONTENT_BYTES: usize = 300_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Memory,
    Embedded,
    /// Two nodes.
    Postgres,
    /// Two nodes that wrongly have a store each.
    Split,
}

impl Backend {
    pub fn seeds(self) -> Range<u64> {
        let Ok(range) = std::env::var("MODEL_SEEDS") else {
            return match self {
                Self::Memory => 0..4,
                Self::Embedded => 4..6,
                _ => 6..7,
            };
        };
        let (first, end) = range.split_once("..").expect("MODEL_SEEDS is a range, such as 0..500");
        first.parse().unwrap()..end.parse().unwrap()
    }
}

pub struct World {
    pub backend: Backend,
    pub seed: u64,
    /// Any four seeds in a row have each pair of these.
    pub has_versions: bool,
    pub keeps_deleted: bool,
    nodes: Vec<Rig>,
    empty_rows: usize,
    random: RefCell<fastrand::Rng>,
    history: RefCell<Vec<String>>,
    clock_lag_seconds: Cell<i64>,
}

impl World {
    pub async fn new(backend: Backend, seed: u64) -> Self {
        let (has_versions, keeps_deleted, clock) = (seed & 1 != 0, seed & 2 != 0, Clock::default());
        let cluster = if backend == Backend::Postgres { Some(crate::database::empty_cluster().await) } else { None };
        let mut nodes = Vec::new();
        for _ in 0..if matches!(backend, Backend::Postgres | Backend::Split) { 2 } else { 1 } {
            let store = match &cluster {
                Some(cluster) => Some(Store::cluster(cluster, clock.clone()).await.unwrap()),
                None => None,
            };
            let config =
                Config { accounts: vec![Account { versioning: Some(has_versions), ..account() }], bearer: None };
            let (embedded, content_bytes) = (backend == Backend::Embedded, Some(CONTENT_BYTES as u64));
            let setup = Setup { config, embedded, content_bytes, store, clock: clock.clone(), ..Setup::default() };
            nodes.push(Rig::with(setup).await);
        }
        if keeps_deleted {
            keep_deleted_blobs(&nodes[0]).await;
        }
        let (empty_rows, random) = (nodes[0].rows().await, fastrand::Rng::with_seed(!seed).into());
        Self {
            backend,
            seed,
            has_versions,
            keeps_deleted,
            nodes,
            empty_rows,
            random,
            history: RefCell::default(),
            clock_lag_seconds: Cell::new(0),
        }
    }

    /// Any of them.
    pub fn node(&self) -> &Rig {
        self.random.borrow_mut().choice(&self.nodes).unwrap()
    }

    pub async fn send(&self, what: impl Debug, call: impl FnOnce(&Rig) -> Call<'_>) -> Answer {
        let answer = call(self.node()).send().await;
        self.history.borrow_mut().push(format!("{what:?} -> {} {}", answer.outcome(), answer.header("etag")));
        answer
    }

    /// Sets the wall clock back, until the next wait. No model is told, since no response may depend on it.
    pub fn step_clock_backward(&self) {
        let seconds = self.random.borrow_mut().choice([5, 120, 600, 86_400]).unwrap();
        self.history.borrow_mut().push(format!("the clock steps back by {seconds} s"));
        self.clock_lag_seconds.update(|lag| lag + seconds);
        self.nodes[0].clock.step_wall_clock(-seconds);
    }

    /// Steps the wall clock forward by its lag, and lets every node see that.
    async fn correct_clock(&self) {
        self.nodes[0].clock.step_wall_clock(self.clock_lag_seconds.take());
        for node in &self.nodes {
            node.store.read(|_| {}, |view| Ok::<_, Error>(view.now())).await.unwrap();
        }
    }

    /// Lets time pass, or steps the wall clock forward, which requests cannot tell apart. With `sweeps`, a node then does
    /// the background work that is due.
    pub async fn wait(&self, seconds: u64, sweeps: bool) {
        let is_step = self.random.borrow_mut().u8(..4) == 0;
        self.history.borrow_mut().push(format!("{seconds} s pass, as a step: {is_step}, sweeps: {sweeps}"));
        self.correct_clock().await;
        if is_step {
            self.nodes[0].clock.step_wall_clock(seconds as i64);
        } else {
            self.nodes[0].clock.advance(Duration::from_secs(seconds));
        }
        if sweeps {
            self.node().server.keep_up_once().await.unwrap();
        }
    }

    /// Once the container, the queue and the table are made anew, no row of the old ones outlives its time.
    pub async fn assert_nothing_is_left(&self) {
        let node = self.node();
        for (delete, create) in [
            (node.blob("DELETE box?restype=container"), node.blob("PUT box?restype=container")),
            (node.queue("DELETE box"), node.queue("PUT box")),
            (node.table("DELETE Tables('box')"), node.table("POST Tables").body(r#"{"TableName":"box"}"#)),
        ] {
            delete.send().await;
            create.ok().await;
        }
        self.assert_empty().await;
    }

    pub async fn assert_empty(&self) {
        self.correct_clock().await;
        self.node().pass(8 * DAY).await;
        assert_eq!(self.node().rows().await, self.empty_rows);
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (history, seed) = (self.history.borrow().join("\n"), self.seed);
            eprintln!("{history}\nTo run this again: MODEL_SEEDS={seed}..{}", seed + 1);
        }
    }
}
