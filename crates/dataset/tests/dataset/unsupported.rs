//! Files in formats that are not read.

use crate::support::*;
use crate::xlsx::create_zip;

#[test]
fn unsupported_format_is_named() {
    for (content, expected) in [
        (&b"ARROW1\0\0\xff\xff\xff\xff"[..], "Apache Arrow"),
        (b"Obj\x01\x04\x14avro.codec", "Avro"),
        (b"ORC\n\x0b\0", "ORC"),
        (b"SQLite format 3\0\x10\0", "SQLite"),
        (b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        (b"\x80\x04\x95\x01\0", "pickle"),
        (b"%PDF-1.7\n", "Portable Document Format"),
        (b"\xfd7zXZ\0\0", "XZ"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", ".xls"),
        (b"<!DOCTYPE html><html></html>", "HTML"),
        (&create_zip(&[("a.csv", "a\n1\n")]), "extract the data file"),
        (&create_zip(&[("xl/workbook.bin", "")]), ".xlsb"),
        (b"\x91\x01\x02\xfe\x03\x04", "the file is not text"),
    ] {
        assert_refused("blob", content, expected);
    }
    assert_refused("a.parquet", b"ARROW1\0\0", "Apache Arrow");
    assert_refused("a.xlsx", "a,b\n1,2\n", "the file is text");
}

#[test]
fn header_like_signature_is_read_as_csv() {
    for name in ["BMI", "ORCID", "MZ", "ID3", "PAR1"] {
        assert_eq!(show(&read("blob", format!("{name},b\n1,2\n")))[0], format!("{name} Int: 1"));
    }
}
