//! Rules over request records, and a model of capacity and cost. It opens no file and no connection.
//!
//! ```
//! # fn example(log: std::fs::File) -> std::io::Result<()> {
//! use lazulite_advisor::{Advisor, Prices, Reader};
//!
//! let (mut reader, mut advisor) = (Reader::default(), Advisor::default());
//! reader.read(log, |record| {
//!     advisor.observe(record);
//!     Ok(())
//! })?;
//! for finding in advisor.findings(&Prices::default()) {
//!     println!("{}: {}", finding.resource, finding.summary);
//! }
//! # Ok(())
//! # }
//! ```

mod coverage;
mod finding;
mod groups;
mod limits;
pub mod plan;
mod prices;
mod read;
mod request;
mod rules;

pub use coverage::{LogInfo, Logging};
pub use finding::{Cost, Evidence, Finding, Rule};
pub use prices::{InvalidPrices, Prices, Vm};
pub use read::{Counts, Reader};
pub use rules::{Advisor, UncheckedRule};
