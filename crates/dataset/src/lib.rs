//! A typed column table, with its readers and writers.
//!
//! ```
//! use lazulite_dataset::{Compression, Format, Kind, ReadOptions, read_bytes, write};
//!
//! let table = read_bytes("sales.csv", "day;total\n31.01.2024;1.234,5\n", &ReadOptions::default())?;
//! assert_eq!(table.column("day")?.kind(), Kind::Date);
//! assert_eq!(table.column("total")?.to_f64(), Some(vec![1234.5]));
//! let blob: Vec<u8> = write(&table, Format::SmallestParquet, Compression::None)?;
//! # Ok::<(), lazulite_dataset::Error>(())
//! ```
//!
//! Parquet and Protobuf hold typed columns. Every other reader gathers text into a `sheet`, and `infer` types it.
//! To read a few columns of a remote Parquet file, see [`ParquetFooter`].

mod column;
mod compression;
mod csv;
mod decimal;
mod error;
mod format;
mod grid;
mod infer;
mod json;
pub mod limits;
mod options;
mod parquet;
mod protobuf;
mod read;
mod sheet;
mod strings;
mod syntax;
mod table;
mod text;
mod unsupported;
mod value;
mod xlsx;
mod xml;

pub use column::{Column, Kind, Unit, Values};
pub use compression::Compression;
pub use error::{Error, Result};
pub use format::{Format, write};
pub use infer::lenient::ParsedColumn;
pub use options::{DateOrder, DecimalMark, Encoding, ReadOptions, parse_delimiter, parse_encoding};
pub use parquet::{ParquetFooter, Tail};
pub use read::{read_bytes, read_path};
pub use strings::Strings;
pub use syntax::OptionSyntax;
pub use table::{Field, Table};
pub use value::{TimeUnit, Value};
