//! Writes a table as `DataTable.WriteXml` does with `XmlWriteMode.WriteSchema`.

use super::names;
use crate::{Column, Error, Result, Table, Value, Values};

pub(crate) fn write(table: &Table) -> Result<Vec<u8>> {
    if table.columns().iter().any(|column| column.name().is_empty()) {
        return Err(Error::new("XML cannot hold a column with no name"));
    }
    let row = names::escape(table.name().filter(|name| !name.is_empty()).unwrap_or("Table"));
    let root = if row == "NewDataSet" { "NewDataSet1" } else { "NewDataSet" };
    let names: Vec<_> = table.columns().iter().map(|column| names::escape(column.name())).collect();
    let mut out = head(root, &row, table.columns().iter().zip(&names));
    for index in 0..table.rows() {
        out.extend(["  <", &row, ">\n"]);
        for (column, name) in table.columns().iter().zip(&names).filter(|(column, _)| !column.is_null(index)) {
            let value = column.get(index);
            // Without this, .NET reads text that is all white space as the empty string.
            let blank = matches!(value, Value::Text(text) if !text.is_empty() && text.trim().is_empty());
            out.extend(["    <", name, if blank { " xml:space=\"preserve\">" } else { ">" }]);
            match value {
                Value::Text(text) => escape(&mut out, text),
                Value::Float(f64::INFINITY) => out.push_str("INF"),
                Value::Float(f64::NEG_INFINITY) => out.push_str("-INF"),
                value => value.append_to(&mut out),
            }
            out.extend(["</", name, ">\n"]);
        }
        out.extend(["  </", &row, ">\n"]);
    }
    out.extend(["</", root, ">\n"]);
    Ok(out.into_bytes())
}

fn head<'a>(root: &str, row: &str, columns: impl Iterator<Item = (&'a Column, &'a String)>) -> String {
    let declare = |(column, name)| {
        format!("                <xs:element name=\"{name}\" {} minOccurs=\"0\" />\n", column_type(column))
    };
    let columns: String = columns.map(declare).collect();
    format!(
        r#"<?xml version="1.0" standalone="yes"?>
<{root}>
  <xs:schema id="{root}" xmlns="" xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:msdata="urn:schemas-microsoft-com:xml-msdata">
    <xs:element name="{root}" msdata:IsDataSet="true" msdata:MainDataTable="{row}" msdata:UseCurrentLocale="true">
      <xs:complexType>
        <xs:choice minOccurs="0" maxOccurs="unbounded">
          <xs:element name="{row}">
            <xs:complexType>
              <xs:sequence>
{columns}              </xs:sequence>
            </xs:complexType>
          </xs:element>
        </xs:choice>
      </xs:complexType>
    </xs:element>
  </xs:schema>
"#
    )
}

fn column_type(column: &Column) -> &'static str {
    match column.values() {
        Values::Text(_) => r#"type="xs:string""#,
        Values::Bool(_) => r#"type="xs:boolean""#,
        Values::Int(_) => r#"type="xs:long""#,
        Values::Decimal { .. } | Values::WideDecimal { .. } => r#"type="xs:decimal""#,
        Values::Float(_) => r#"type="xs:double""#,
        Values::Date(_) => r#"type="xs:date""#,
        Values::Timestamp { offset: None, .. } if column.row_offsets().is_none() => {
            r#"msdata:DateTimeMode="Unspecified" type="xs:dateTime""#
        }
        Values::Timestamp { offset: Some(0), .. } => r#"msdata:DateTimeMode="Utc" type="xs:dateTime""#,
        Values::Timestamp { .. } => r#"msdata:DataType="System.DateTimeOffset" type="xs:anyType""#,
    }
}

fn escape(out: &mut String, text: &str) {
    for c in text.chars() {
        match c {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            '\t' | '\n' => out.push(c),
            // A bare CR would be read as LF. The rest are not XML 1.0, but .NET reads and writes them so.
            ..' ' | '\u{fffe}' | '\u{ffff}' => out.push_str(&format!("&#x{:X};", u32::from(c))),
            _ => out.push(c),
        }
    }
}
