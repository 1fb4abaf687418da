//! The groups of flags that several commands share.

mod account;
mod chart;
mod cluster;
mod log_source;
mod prices;
mod reading;
mod selection;

pub use self::account::{ConnectionArgs, ContainerArgs, NameArgs};
pub use self::chart::{ChartArgs, FontArgs};
pub use self::cluster::ClusterArgs;
pub use self::log_source::LogSource;
pub use self::prices::PriceArgs;
pub use self::reading::{ReadArgs, format_input_name, print_notes};
pub use self::selection::Selection;
