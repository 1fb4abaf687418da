//! The services over real sockets, with a clock that the tests move. Microsoft's own suites cover the rest.

mod access;
mod account_settings;
mod analytics;
mod backup;
mod blob;
mod blob_names;
#[path = "../../../store/tests/store/database.rs"]
mod database;
mod formats;
mod history;
mod model;
mod overload;
mod parity;
mod permissions;
mod queue;
mod records;
mod simulation;
mod support;
mod table;
