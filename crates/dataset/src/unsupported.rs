//! Names the format of a file that no reader takes, so that it is not misread as text.

use file_format::{FileFormat, Kind};

use crate::{Encoding, Error, ReadOptions, Result, text};

pub(crate) const SAVE_AS_XLSX: &str = "save it as .xlsx or CSV";
const EXPORT: &str = "export the table as Parquet, CSV or JSON";
/// How much of a file decides whether it is text.
const SAMPLE_BYTES: usize = 1024;
/// Text has at most one control character in this many bytes.
const BYTES_PER_CONTROL_CHARACTER: usize = 50;

/// The leading bytes of data formats that `file_format` does not know.
const SIGNATURES: [(&[u8], &str); 16] = [
    (b"\xff\xff\xff\xff", "an Apache Arrow stream"),
    (b"FEA1", "a Feather file"),
    (b"ORC", "an Apache ORC file"),
    (b"\x89HDF", "an HDF5 file"),
    (b"\x80\x02", "a Python pickle"),
    (b"\x80\x03", "a Python pickle"),
    (b"\x80\x04", "a Python pickle"),
    (b"\x80\x05", "a Python pickle"),
    (b"\x93NUMPY", "a NumPy array"),
    (b"X\n\0\0\0", "an R data file (.rds)"),
    (b"RDX", "an R data file (.RData)"),
    (b"$FL", "an SPSS file"),
    (b"<stata_dta>", "a Stata file"),
    (b"\x72\x02\x01\0", "a Stata file"),
    (b"\0\0\0\0\0\0\0\0\0\0\0\0\xc2\xea\x81\x60", "a SAS file"),
    (b"HEADER RECORD*******", "a SAS transport file"),
];

pub(crate) fn create_error(description: &str, remedy: &str) -> Error {
    Error::new(format!("this is {description}, which is not a supported format; {remedy}"))
}

/// Fails if `bytes` are in a recognisable format that is not supported.
pub(crate) fn check_signature(bytes: &[u8]) -> Result<()> {
    // Short signatures also match ordinary headers, such as `BMI` and `ORCID`.
    let is_binary = count_control_bytes(bytes) > 0 && Encoding::for_bom(bytes).is_none();
    if !is_binary && !bytes.starts_with(b"%PDF-") && !bytes.starts_with(b"HEADER RECORD*") {
        return Ok(());
    }
    if let Some((_, description)) = SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature)) {
        return Err(create_error(description, EXPORT));
    }
    let format = FileFormat::from_bytes(bytes);
    let remedy = match (format, format.kind()) {
        (FileFormat::ArbitraryBinaryData | FileFormat::ApacheParquet | FileFormat::OfficeOpenXmlSpreadsheet, _) => {
            return Ok(());
        }
        (FileFormat::CompoundFileBinary, _) => {
            return Err(create_error("an .xls or a password-protected workbook", "save it as plain .xlsx"));
        }
        (FileFormat::ApacheArrowColumnar, _) => return Err(create_error("an Apache Arrow (Feather) file", EXPORT)),
        (_, Kind::Spreadsheet) => SAVE_AS_XLSX,
        (_, Kind::Archive) => "extract the data file from it",
        (_, Kind::Compressed) => "decompress it, or use gzip or zstd",
        _ => EXPORT,
    };
    Err(create_error(&format!("a file of type {} (.{})", format.name(), format.extension()), remedy))
}

/// Fails if the zip archive `bytes` is complete, and is something other than a workbook.
pub(crate) fn check_archive(bytes: &[u8]) -> Result<()> {
    match zip::ZipArchive::new(std::io::Cursor::new(bytes)) {
        Ok(archive) if archive.index_for_name("xl/workbook.xml").is_none() => check_signature(bytes),
        _ => Ok(()),
    }
}

/// Fails if `bytes` are binary data, which some legacy encoding would otherwise decode.
pub(crate) fn check_text(bytes: &[u8], options: &ReadOptions) -> Result<()> {
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    let has_known_encoding =
        options.encoding.or(options.declared_encoding).is_some() || Encoding::for_bom(bytes).is_some();
    let is_utf8 = str::from_utf8(sample).err().is_none_or(|error| error.error_len().is_none());
    if !has_known_encoding && !is_utf8 && count_control_bytes(bytes) * BYTES_PER_CONTROL_CHARACTER > sample.len() {
        return Err(text::create_binary_error(options));
    }
    Ok(())
}

/// Fails if `text` is markup that would parse as XML, but not as a DataTable.
pub(crate) fn check_markup(text: &str) -> Result<()> {
    let text = text.trim_start();
    if !text.starts_with('<') {
        return Ok(());
    }
    let start = text[..text.floor_char_boundary(SAMPLE_BYTES)].to_ascii_lowercase();
    let is_html_table = start.starts_with("<table")
        && ["<td", "<th>", "<thead"].iter().any(|tag| start.contains(tag))
        && start.contains("<tr");
    if start.contains("<!doctype html") || start.starts_with("<html") || is_html_table {
        return Err(create_error("an HTML page", "download the data file itself, or save the table as CSV"));
    }
    if start.contains("<workbook") && start.contains("urn:schemas-microsoft-com:office:spreadsheet") {
        return Err(create_error("an Excel 2003 XML spreadsheet", SAVE_AS_XLSX));
    }
    Ok(())
}

fn count_control_bytes(bytes: &[u8]) -> usize {
    bytes.iter().take(SAMPLE_BYTES).filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31)).count()
}
