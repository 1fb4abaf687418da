//! From a file to a table: decompress, recognise the format, and call its reader.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;

use crate::limits::{self, MAX_BYTES};
use crate::{
    Error, Format, ReadOptions, Result, Table, compression, csv, json, parquet, protobuf, text, unsupported, xlsx, xml,
};

/// Reads a file in any format, or standard input if `path` is `-`. Errors name the path.
pub fn read_path(path: &Path, options: &ReadOptions) -> Result<Table> {
    let (name, bytes) = if path == Path::new("-") {
        ("standard input".into(), read_to_limit(io::stdin().lock(), 0))
    } else {
        (path.to_string_lossy(), load_file(path))
    };
    read_bytes(&name, bytes.map_err(|error| error.in_file(&name))?, options)
}

/// Reads a file's bytes, in any format. Errors carry `name`, and its ending tells the text formats apart.
pub fn read_bytes(name: &str, bytes: impl Into<Bytes>, options: &ReadOptions) -> Result<Table> {
    let table = read(name, bytes.into(), options).map_err(|error| error.in_file(name))?;
    Ok(table.with_file_name(name))
}

fn load_file(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(describe_io_error)?;
    let size = file.metadata().map_err(describe_io_error)?.len();
    limits::check_bytes(size)?;
    read_to_limit(file, size as usize)
}

/// Reads at most one byte more than [`MAX_BYTES`], since a pipe has no size to check beforehand.
fn read_to_limit(source: impl Read, expected_size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected_size);
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(describe_io_error)?;
    Ok(bytes)
}

fn describe_io_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::IsADirectory => Error::new("this is a directory; name one data file in it"),
        _ => Error::new(error),
    }
}

fn read(name: &str, bytes: Bytes, options: &ReadOptions) -> Result<Table> {
    limits::check_bytes(bytes.len() as u64)?;
    let bytes = compression::decompress(bytes)?;
    let named = Format::from_name(name).map(|(format, _)| format);
    let read_parquet = |bytes| parquet::read(name, bytes, options)?.apply_options(name, options);
    match &*bytes {
        [] => return Err(Error::new("the file is empty")),
        [b'P', b'A', b'R', b'1', .., b'P', b'A', b'R', b'1'] => return read_parquet(bytes),
        [b'P', b'K', 3, 4, ..] => {
            // Other formats are zip archives too.
            let sheet = xlsx::read(&bytes, options).or_else(|error| unsupported::check_archive(&bytes).and(Err(error)));
            return sheet?.into_table(options);
        }
        [protobuf::FIRST_BYTE, ..] => {}
        _ => unsupported::check_signature(&bytes)?,
    }
    match (&*bytes, named) {
        ([b'P', b'A', b'R', b'1', 0x15, ..], None) | (_, Some(Format::Parquet)) => read_parquet(bytes),
        ([protobuf::FIRST_BYTE, ..], _) | (_, Some(Format::Protobuf)) => {
            protobuf::read(bytes, options)?.apply_options(name, options)
        }
        _ => read_text(name, &bytes, named, options),
    }
}

fn read_text(name: &str, bytes: &[u8], named: Option<Format>, options: &ReadOptions) -> Result<Table> {
    unsupported::check_text(bytes, options)?;
    let (text, encoding_note) = text::decode(bytes, options)?;
    limits::check_bytes(text.len() as u64)?;
    unsupported::check_markup(&text)?;
    if name.to_ascii_lowercase().ends_with(".xlsx") {
        return Err(Error::new(
            "the file is text, not an .xlsx workbook; give it the extension of its format, such as .csv",
        ));
    }
    let json_text;
    let mut sheet = match (named, text.trim_start().as_bytes()) {
        (_, []) => return Err(Error::new("the file is empty")),
        (Some(Format::Xml), _) | (_, [b'<', b'?', b'x', b'm', b'l', ..]) | (None, [b'<', ..]) => {
            xml::read(&text, options)?
        }
        (Some(Format::Json | Format::ShortJson | Format::JsonLines), _) | (None, [b'[' | b'{', ..]) => {
            json_text = json::replace_non_finite(&text);
            limits::check_bytes(json_text.len() as u64)?;
            json::read(&json_text, named == Some(Format::JsonLines), options)?
        }
        _ => csv::read(&text, named == Some(Format::Tsv), options)?,
    };
    sheet.notes.extend(encoding_note);
    sheet.into_table(options)
}
