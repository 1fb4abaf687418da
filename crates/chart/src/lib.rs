//! Draws a table as a small PNG, from a subset of Vega-Lite.
//!
//! A chart goes one way: a [`Spec`] is given, or written for the table (`default_spec`); its transforms are applied
//! (`transform`); it is checked against the columns (`design`); rows become series (`data`); series are laid out
//! (`scale`, `draw`); and shapes become palette indices and a PNG (`raster`).
//!
//! ```
//! use lazulite_chart::{Options, Plan, Spec, select_columns};
//! use lazulite_dataset::{Column, Table, Values};
//!
//! let mut table = Table::new(vec![
//!     Column::new("year", Values::Int(vec![2023, 2024, 2025])),
//!     Column::new("staff", Values::Int(vec![3, 4, 4])),
//!     Column::new("sales", Values::Int(vec![12, 30, 21])),
//! ])?;
//! let spec = Spec::from_json(r#"{"mark": "bar", "encoding": {"x": {"field": "year"}, "y": {"field": "sales"}}}"#)?;
//! assert_eq!(select_columns(Some(&spec), &table.schema())?, ["year", "sales"]);
//! let options = Options::default();
//! assert!(Plan::new(Some(&spec), &mut table, &options)?.render(&options)?.png.starts_with(b"\x89PNG"));
//! # Ok::<(), lazulite_chart::Error>(())
//! ```

mod columns;
mod data;
mod default_spec;
mod design;
mod draw;
mod error;
mod expression;
pub mod json;
pub mod limits;
mod options;
mod plan;
mod raster;
mod references;
mod scale;
pub mod spec;
mod transform;

pub use data::export::Marks;
pub use default_spec::{Hints, Style};
pub use error::{Error, Result};
pub use options::{Effort, Options, Theme};
pub use plan::{Chart, Plan, select_columns};
pub use raster::Fonts;
pub use spec::Spec;
