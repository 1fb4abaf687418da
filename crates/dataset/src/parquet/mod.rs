//! Parquet.
//!
//! ```text
//! "PAR1"   a chunk for each column of each row group   footer   the footer's length (u32)   "PAR1"
//! ```
//!
//! Parquet stores zoned times as UTC. A column's offset, in minutes, is kept in the footer's key-value metadata
//! under `lazulite.utc_offset.v1.NAME`; other readers ignore it and see the same instants. For offsets that differ
//! between rows, see `offsets`.

mod codec;
mod decode;
mod footer;
mod nesting;
mod offsets;
mod pages;
mod parts;
mod write;

use bytes::Bytes;

use crate::syntax::OptionName;
use crate::{ReadOptions, Result, Table};
pub use footer::{ParquetFooter, Tail};
pub(crate) use write::{Goal, write};

fn offset_key(column: &str) -> String {
    format!("lazulite.utc_offset.v1.{column}")
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    prost::encoding::decode_varint(bytes).ok()
}

pub(crate) fn read(name: &str, file: Bytes, options: &ReadOptions) -> Result<Table> {
    match ParquetFooter::parse(name, &file, file.len() as u64)? {
        Tail::Footer(footer) => {
            let names: Vec<_> = footer.schema().iter().map(|field| field.name.as_str()).collect();
            options.check_column_names(&names)?;
            let list_remedy = format!("choose the others with {}", options.syntax.format_name(OptionName::Columns));
            footer.read(options.columns.as_deref(), &[(0, file)], &list_remedy)
        }
        Tail::Need(_) => unreachable!("a footer lies within its file"),
    }
}
