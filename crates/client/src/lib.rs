//! One connection to an Azure Storage account, through the official Azure crates.
//!
//! ```no_run
//! # async fn example() -> lazulite_client::Result<()> {
//! let account = lazulite_client::Account::connect("UseDevelopmentStorage=true", None)?;
//! account.queue("orders")?.send("one coffee").await?;
//! # Ok(())
//! # }
//! ```
//!
//! A request is tried again for a few seconds while the service is busy or out of reach. A write creates its
//! container, queue or table if that is missing. No error holds a key, a token or a signature.

mod account;
mod analytics;
mod auth;
mod backoff;
mod blob;
mod connection_string;
mod error;
mod queue;
mod redact;
mod table;
mod traffic;

pub use account::Account;
pub use analytics::{Analytics, LoggedOperations};
pub use auth::Identity;
pub use backoff::Backoff;
pub use blob::{Blob, BlobAccess, BlobName, BlobProperties};
pub use error::{Error, Result};
pub use queue::{Message, Queue};
pub use redact::Redactor;
pub use table::{Entity, Table};
pub use traffic::{Timing, Traffic};
