//! Sockets: listening, TLS, and HTTP connections.

pub mod console;
mod conversation;
pub(crate) mod header_case;
mod health;
mod listener;
mod tls;
mod watched;

pub use self::listener::{Listener, Role};
pub use self::tls::Tls;
