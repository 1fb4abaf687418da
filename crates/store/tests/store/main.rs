//! The store's tests: one contract for every back end, then what is particular to each.

mod clock;
mod cluster;
mod content;
mod contract;
mod database;
mod embedded;
mod memory;
mod reclaim;
mod snapshot;
mod support;

/// Runs the contract on the back end that `$open`, an async function, makes a [`support::Fixture`] of.
macro_rules! contract {
    ($backend:ident, $open:path) => {
        contract!(#[cfg(test)] $backend, $open);
    };
    (#[$mark:meta] $backend:ident, $open:path) => {
        contract!(#[$mark] $backend, $open,
            contract::random_histories_match_a_model,
            contract::a_failed_job_drops_its_own_writes_alone,
            contract::jobs_on_one_partition_are_serial,
            contract::a_parent_excludes_its_children,
            contract::readers_never_see_half_a_job,
            contract::long_reads_return_every_row,
            contract::long_keys_keep_their_order,
            contract::oversized_keys_and_bounds_are_harmless,
            clock::time_after_a_backward_step_keeps_running_and_converges,
            clock::snapshot_after_a_backward_step_keeps_its_content,
            clock::grace_period_after_a_forward_step_is_not_shortened,
            snapshot::a_snapshot_outlasts_writes_and_collection,
            snapshot::a_restore_is_marked_until_it_is_whole,
            content::any_range_reads_back,
            content::released_content_is_collected_after_the_grace,
            content::a_pin_holds_released_content,
            content::an_abandoned_upload_is_collected
        );
    };
    (#[$mark:meta] $backend:ident, $open:path, $($module:ident::$test:ident),*) => {
        mod $backend {
            $(
                #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
                #[$mark]
                async fn $test() {
                    crate::$module::$test($open().await).await;
                }
            )*
        }
    };
}

contract!(on_memory, crate::support::memory);
contract!(on_embedded, crate::support::embedded);
contract!(
    #[ignore = "needs scripts/with-cluster"]
    on_postgres_and_s3,
    crate::cluster::with_s3
);
contract!(
    #[ignore = "needs scripts/with-cluster"]
    on_postgres_and_files,
    crate::cluster::with_files
);
