//! Gathers the rows of every table in a document, and picks one table.
//!
//! As in .NET, an element with attributes or children is a row of the table of its name, and one with only text is
//! a column of the row around it. A schema overrides that.

use std::borrow::Cow;
use std::collections::HashMap;

use quick_xml::events::BytesStart;

use super::events::{Events, attributes, invalid, local};
use super::{names, schema};
use crate::infer::Spelling;
use crate::sheet::Sheet;
use crate::{Error, ReadOptions, Result, error::excerpt, limits};

const MAX_TABLES: usize = 1024;

pub(crate) fn read<'a>(text: &'a str, options: &ReadOptions) -> Result<Sheet<'a>> {
    let mut reader =
        Reader { events: Events::new(text), tables: Vec::new(), indexes: HashMap::new(), main_table: None, cells: 0 };
    reader.document().map_err(|error| error.at_line(reader.events.line().into()))?;

    let Reader { mut tables, main_table, .. } = reader;
    // Elements that only wrap others have no columns.
    tables.retain(|table| table.declared || !table.sheet.columns.is_empty());
    let those =
        |test: &dyn Fn(&Gathered) -> bool| Vec::from_iter((0..tables.len()).filter(|&index| test(&tables[index])));
    let main = those(&|table| Some(&table.name) == main_table.as_ref());
    let choices = [
        main,
        those(&|table| table.declared && table.sheet.rows() > 0),
        those(&|table| table.declared),
        those(&|_| true),
    ];
    let candidates = choices.iter().find(|candidates| !candidates.is_empty()).map_or(&[][..], Vec::as_slice);
    let names: Vec<_> = tables.iter().map(|table| names::unescape(&table.name)).collect();
    if names.is_empty() {
        return Ok(Sheet::default());
    }
    let chosen = options.choose_table(&Vec::from_iter(names.iter().map(String::as_str)), candidates)?;
    let chosen = chosen.expect("any table is a candidate when no better one is");
    let others =
        (0..tables.len()).filter(|&index| options.table.is_none() && index != chosen && tables[index].sheet.rows() > 0);
    let others: Vec<_> = others.map(|index| names[index].as_str()).collect();
    let mut sheet = tables.swap_remove(chosen).finish();
    sheet.note_tables(others, options.syntax);
    Ok(sheet)
}

/// A table whose names are still escaped.
#[derive(Default)]
struct Gathered<'a> {
    name: String,
    sheet: Sheet<'a>,
    declared: bool,
    /// The column that holds the text of a row's own element.
    content: Option<usize>,
    /// Column indexes in document order. With no schema, one that is null at first turns up late.
    order: Vec<usize>,
}

impl<'a> Gathered<'a> {
    /// Finds a column, or adds it after the `previous` one in its row.
    #[inline]
    fn column(&mut self, name: &str, previous: Option<usize>) -> Result<usize> {
        if let Some(index) = self.sheet.find_near(name, previous.map_or(0, |previous| previous + 1)) {
            return Ok(index);
        }
        let index = self.sheet.add_column(name, Spelling::Plain)?;
        let after = self.order.iter().rposition(|&other| Some(other) == previous);
        self.order.insert(after.map_or(0, |position| position + 1), index);
        Ok(index)
    }

    fn finish(mut self) -> Sheet<'a> {
        let mut columns: Vec<_> = std::mem::take(&mut self.sheet.columns).into_iter().map(Some).collect();
        self.sheet.columns = self.order.iter().filter_map(|&index| columns[index].take()).collect();
        self.sheet.columns.iter_mut().for_each(|cells| cells.name = names::unescape(&cells.name));
        self.sheet.name = Some(names::unescape(&self.name));
        self.sheet
    }
}

/// An element that has been entered, and read up to its first child or its end.
struct Element<'a> {
    start: BytesStart<'a>,
    text: Cow<'a, str>,
    first_child: Option<BytesStart<'a>>,
}

/// Where a row's next value goes.
struct Place {
    table: usize,
    row: usize,
    previous: Option<usize>,
}

struct Reader<'a> {
    events: Events<'a>,
    tables: Vec<Gathered<'a>>,
    indexes: HashMap<String, usize>,
    main_table: Option<String>,
    /// Cells in all the tables, nulls included.
    cells: usize,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Result<()> {
        let mut text = Cow::Borrowed("");
        let root = self.events.child(&mut text)?.filter(|_| text.trim().is_empty());
        let root = root.ok_or_else(|| {
            invalid("the file does not start with an element; if it is not XML, give it the extension of its format")
        })?;
        if !self.special(&root)? {
            self.container()?;
        }
        match self.events.child(&mut text)? {
            None if text.trim().is_empty() => Ok(()),
            _ => Err(invalid("there is more after the root element; enclose all rows in one element")),
        }
    }

    /// Reads the rest of an element whose children are all rows.
    fn container(&mut self) -> Result<()> {
        let mut last = None;
        while let Some(start) = self.events.next_child()? {
            if !self.special(&start)? {
                let line = self.events.line();
                let element = self.enter(start)?;
                last = Some(self.row(element, line, last)?);
            }
        }
        Ok(())
    }

    /// Reads the element if it is a schema or a diffgram.
    #[inline]
    fn special(&mut self, start: &BytesStart) -> Result<bool> {
        match local(start.name().0) {
            "schema" if start.name().prefix().is_some() || start.contains("/XMLSchema") => self.schema(start)?,
            "diffgram" if start.name().prefix().is_some() => {
                while let Some(part) = self.events.next_child()? {
                    let history = part.name().prefix().is_some() && matches!(local(part.name().0), "before" | "errors");
                    if history { self.events.skip()? } else { self.container()? }
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn schema(&mut self, start: &BytesStart) -> Result<()> {
        let schema = schema::read(&mut self.events, start)?;
        self.main_table = schema.main_table;
        for declared in schema.tables {
            let index = self.table(&declared.name)?;
            let (table, mut previous) = (&mut self.tables[index], None);
            table.declared = true;
            for column in declared.columns {
                let index = table.column(&column.name, previous)?;
                table.sheet.columns[index].spelling = column.spelling;
                table.content = table.content.or(column.is_content.then_some(index));
                previous = Some(index);
            }
        }
        Ok(())
    }

    fn table(&mut self, name: &str) -> Result<usize> {
        if let Some(&index) = self.indexes.get(name) {
            return Ok(index);
        }
        if self.tables.len() == MAX_TABLES {
            return Err(Error::new(format!("the data is over the limit of {MAX_TABLES} tables")));
        }
        self.indexes.insert(name.to_owned(), self.tables.len());
        self.tables.push(Gathered {
            name: name.to_owned(),
            sheet: Sheet::new(self.events.text),
            ..Gathered::default()
        });
        Ok(self.tables.len() - 1)
    }

    #[inline]
    fn enter(&mut self, start: BytesStart<'a>) -> Result<Element<'a>> {
        let mut text = Cow::Borrowed("");
        let first_child = self.events.child(&mut text)?;
        Ok(Element { start, text, first_child })
    }

    /// Reads the rest of a row, and returns its table, which is probably the `last` one.
    fn row(&mut self, element: Element<'a>, line: u32, last: Option<usize>) -> Result<usize> {
        let name = local(element.start.name().0);
        let table = last.filter(|&last| self.tables[last].name == name).map_or_else(|| self.table(name), Ok)?;
        let mut place = Place { table, row: self.tables[table].sheet.rows(), previous: None };
        self.tables[table].sheet.add_row(line)?;
        self.cells += self.tables[table].sheet.columns.len();
        limits::check_cells(self.cells)?;
        let mut nil = false;
        for attribute in attributes(&element.start) {
            let (name, value) = attribute?;
            nil |= is_nil(name, &value);
            if is_data(name) {
                self.set(&mut place, local(name), &value)?;
            }
        }
        let mut next = element.first_child;
        if next.is_none() && !nil {
            self.content(&mut place, &element.text)?;
        }
        while let Some(start) = next {
            self.member(&mut place, start)?;
            next = self.events.next_child()?;
        }
        Ok(table)
    }

    /// Takes the text of a row that has no children.
    fn content(&mut self, place: &mut Place, text: &str) -> Result<()> {
        let table = &self.tables[place.table];
        let name = match table.content {
            Some(column) => table.sheet.columns[column].name.clone(),
            None if text.trim().is_empty() => return Ok(()),
            None => schema::content_column(&table.name),
        };
        self.set(place, &name, text)
    }

    /// Reads a child of a row: a column, or a row of a nested table.
    #[inline]
    fn member(&mut self, place: &mut Place, start: BytesStart<'a>) -> Result<()> {
        if self.special(&start)? {
            return Ok(());
        }
        let (mut nil, mut has_data, inside) = (false, false, self.events.offset());
        if !start.attributes_raw().is_empty() {
            for attribute in attributes(&start) {
                let (name, value) = attribute?;
                (nil, has_data) = (nil || is_nil(name, &value), has_data || is_data(name));
            }
        }
        let mut element = self.enter(start)?;
        let (table, name) = (&self.tables[place.table], local(element.start.name().0));
        let known = table.sheet.find_near(name, place.previous.map_or(0, |previous| previous + 1)).is_some();
        let structured = has_data || element.first_child.is_some();
        let empty_row =
            || !known && element.text.trim().is_empty() && name != table.name && self.indexes.contains_key(name);
        if !(known && table.declared) && structured || empty_row() {
            let line = self.events.line();
            return self.row(element, line, None).map(drop);
        }
        if element.first_child.is_some() {
            // An `Object` column can hold any serialized type.
            self.events.skip()?;
            element.text = self.events.skip_from(inside)?.into();
        }
        if nil {
            place.previous = Some(self.tables[place.table].column(name, place.previous)?);
            return Ok(());
        }
        self.set(place, name, &element.text)
    }

    #[inline]
    fn set(&mut self, place: &mut Place, name: &str, value: &str) -> Result<()> {
        let table = &mut self.tables[place.table];
        if table.sheet.rows() != place.row + 1 {
            return Err(Error::new(format!("column {:?} comes after a nested row of its own table", excerpt(name))));
        }
        let column = table.column(name, place.previous)?;
        place.previous = Some(column);
        table.sheet.set(column, value)
    }
}

fn is_nil(name: &str, value: &str) -> bool {
    name.ends_with(":nil") && matches!(value, "true" | "1")
}

/// Whether an attribute is a column, rather than the business of XML or ADO.NET.
fn is_data(name: &str) -> bool {
    match name.split_once(':') {
        Some((prefix, name)) => {
            !matches!(prefix, "xml" | "xmlns" | "xs" | "xsi" | "msdata" | "diffgr") && !matches!(name, "nil" | "type")
        }
        None => name != "xmlns",
    }
}
