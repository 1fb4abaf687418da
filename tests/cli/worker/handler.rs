//! The consumer as a library, with handlers of the test's own.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use lazulite_worker::{Consumer, Done, Failure, Handler, Job, Label, Options, Outcome, Report, Row, async_trait};
use tokio::sync::{Barrier, Semaphore};

use super::rig::Rig;

fn drain(rig: &Rig, handler: impl Handler, options: Options) -> Report {
    let options = Options { drain: true, retry_delay: Duration::ZERO, ..options };
    let run = async {
        tokio::time::timeout(Duration::from_secs(120), Consumer::new(&rig.account, handler, options)?.run())
            .await
            .unwrap()
    };
    rig.runtime.block_on(run).unwrap()
}

#[test]
fn a_panic_harms_no_other_job() {
    struct Panics;
    #[async_trait]
    impl Handler for Panics {
        async fn handle(&self, job: &Job<'_>) -> Result<Done, Failure> {
            let body = job.body.clone();
            assert!(body != "in the task", "in the task");
            job.compute("work", move || assert!(body != "on a thread", "on a thread")).await;
            Ok(Done::default())
        }
    }
    let rig = Rig::new();
    let ids = ["in the task", "fine", "on a thread", "fine"].map(|text| rig.send(text));
    let report = drain(&rig, Panics, Options { cores: 1, ..Options::default() });
    assert_eq!([Outcome::Done, Outcome::Retried, Outcome::Poisoned].map(|outcome| report.count(outcome)), [2, 8, 2]);
    assert_eq!(rig.row(&ids[2])["Error"], "the handler panicked: on a thread");
}

#[test]
fn one_slow_job_is_no_barrier_to_later_ones() {
    const LATER: u32 = 40;
    struct FirstWaitsForTheRest(Semaphore);
    #[async_trait]
    impl Handler for FirstWaitsForTheRest {
        async fn handle(&self, job: &Job<'_>) -> Result<Done, Failure> {
            if job.body == "first" {
                drop(self.0.acquire_many(LATER).await)
            } else {
                self.0.add_permits(1)
            }
            Ok(Done::default())
        }
    }
    let rig = Rig::new();
    rig.send("first");
    (0..LATER).for_each(|_| _ = rig.send("later"));
    let report =
        drain(&rig, FirstWaitsForTheRest(Semaphore::new(0)), Options { concurrency: 8..=8, ..Options::default() });
    assert_eq!(report.count(Outcome::Done), u64::from(LATER) + 1);
}

#[test]
fn reserved_bytes_never_pass_the_budget() {
    static HOLDING: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    struct HoldsOneMebibyte;
    #[async_trait]
    impl Handler for HoldsOneMebibyte {
        async fn handle(&self, job: &Job<'_>) -> Result<Done, Failure> {
            let _memory = job.reserve(1 << 20).await;
            MOST.fetch_max(HOLDING.fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::time::sleep(Duration::from_millis(200)).await;
            HOLDING.fetch_sub(1, SeqCst);
            Ok(Done::default())
        }
    }
    let rig = Rig::new();
    (0..8).for_each(|_| _ = rig.send("x"));
    // A quarter is kept for long messages.
    drain(&rig, HoldsOneMebibyte, Options { memory_bytes: 4 << 20, ..Options::default() });
    assert_eq!(MOST.load(SeqCst), 3);
}

#[test]
fn two_jobs_that_run_at_once_under_one_id_each_get_a_row() {
    struct OneId(Barrier, AtomicUsize);
    #[async_trait]
    impl Handler for OneId {
        async fn handle(&self, job: &Job<'_>) -> Result<Done, Failure> {
            if self.1.fetch_add(1, SeqCst) < 2 {
                self.0.wait().await;
            }
            Ok(Done { output: String::from_utf8(job.body.to_vec()).ok(), ..Done::default() })
        }

        fn label(&self, _: &[u8]) -> Label {
            Label { id: Some("daily".into()), input: None }
        }

        async fn is_repeat(&self, body: &[u8], finished: &Row) -> Result<bool, Failure> {
            Ok(finished.output.as_ref().unwrap().as_bytes() == body)
        }
    }
    let rig = Rig::new();
    rig.send("new");
    rig.send("old");
    let report = drain(&rig, OneId(Barrier::new(2), AtomicUsize::new(0)), Options::default());
    let mut outputs: Vec<_> = rig.rows().iter().map(|row| row["Output"].as_str().unwrap().to_owned()).collect();
    outputs.sort();
    assert_eq!((outputs, report.count(Outcome::Done)), (vec!["new".into(), "old".into()], 2));
}

#[test]
fn an_output_too_long_for_a_row_does_not_stop_the_worker() {
    struct Verbose;
    #[async_trait]
    impl Handler for Verbose {
        async fn handle(&self, _: &Job<'_>) -> Result<Done, Failure> {
            Ok(Done { output: Some("x".repeat(100_000)), ..Done::default() })
        }
    }
    let rig = Rig::new();
    rig.send("x");
    assert_eq!(drain(&rig, Verbose, Options::default()).count(Outcome::Done), 1);
}

#[test]
fn consumer_with_default_options_confines_blobs_and_redacts_rows() {
    struct EchoHandler;
    #[async_trait]
    impl Handler for EchoHandler {
        async fn handle(&self, job: &Job<'_>) -> Result<Done, Failure> {
            let text = String::from_utf8(job.body.to_vec()).unwrap();
            Ok(Done { output: Some(text.clone()), notes: vec![text], ..Done::default() })
        }
    }
    let rig = Rig::new();
    rig.upload("payroll/a.csv", "salary");
    let outside_id = rig.send(r#"{"$blob": "payroll/a.csv"}"#);
    let secret_id = rig.send(format!("key {}", lazulite_wire::DEVELOPMENT_KEY.trim_end_matches('=')));
    drain(&rig, EchoHandler, Options::default());
    assert_eq!(rig.row(&outside_id)["Status"], "failed");
    assert!(rig.download("payroll/a.csv").is_some());
    assert_eq!([&rig.row(&secret_id)["Output"], &rig.row(&secret_id)["Notes"]], ["key XXXXX"; 2]);
}
