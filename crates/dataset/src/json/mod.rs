//! JSON, in the layouts that programs write tables in.
//!
//! ```text
//! rows         [{"x": 1, "y": 2}, ...]
//! lines        {"x": 1, "y": 2} on each line
//! arrays       [["x", "y"], [1, 2], ...]
//! columns      {"x": [1, ...], "y": [2, ...]}  or  {"x": {"0": 1, ...}, "y": {"0": 2, ...}}
//! keyed rows   {"a": {"x": 1, "y": 2}, ...}  or  {"a": 1, "b": 2, ...}
//! split        {"columns": ["x", "y"], "data": [[1, 2], ...]}
//! wrapped      {"Orders": [{"x": 1}, ...], "Customers": [...], "count": 7}
//! short names  {"version": 1, "names": {"a": "x", "b": "y"}, "rows": [{"a": 1, "b": 2}, ...]}
//! ```
//!
//! Numbers are read from their text, so none is rounded. NaN and the infinities are written as strings.

mod fields;
mod layout;
mod non_finite;
mod read;
mod scan;
mod syntax_error;
mod write;

pub(crate) use non_finite::replace_non_finite;
pub(crate) use read::read;
pub(crate) use write::{write_lines, write_rows, write_short};

const SHORT_NAMES_VERSION: &str = "1";
