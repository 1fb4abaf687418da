//! `submit`, `work`, `jobs` and `up`, against the binary's own server.

mod chaos;
mod charts;
mod containers;
#[cfg(unix)]
mod exec;
mod handler;
mod ledger;
#[cfg(unix)]
mod output;
mod relay;
mod rig;
mod up;
