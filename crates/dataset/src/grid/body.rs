//! Names the columns, and adds data rows to the sheet.

use super::{Form, Row, needs_quotes, side_tables};
use crate::error::excerpt;
use crate::infer::Spelling;
use crate::sheet::Sheet;
use crate::syntax::OptionName;
use crate::{Error, ReadOptions, Result, Unit};

/// What is known of a column besides its cells.
#[derive(Default)]
pub(super) struct ColumnInfo {
    /// The name in the header, which may be empty or repeated.
    pub header_name: String,
    /// Whether a merged header cell to its left extends over it.
    pub is_under_merged_cell: bool,
    /// The unit of the first cell that has one.
    unit_index: Option<u16>,
    unit_cell_count: usize,
    has_other_unit: bool,
}

pub(super) struct Body<'s, 'o> {
    options: &'o ReadOptions,
    pub sheet: Sheet<'s>,
    infos: Vec<ColumnInfo>,
    /// The fewest cells that a row may have.
    pub min_cell_count: usize,
    sparse: bool,
    pub quotes_all: bool,
    /// Whether the header shows that cells are padded with spaces.
    padded: bool,
}

impl<'s, 'o> Body<'s, 'o> {
    pub fn new(
        sheet: Sheet<'s>,
        header: Option<&Row>,
        data: &[Row],
        sparse: bool,
        options: &'o ReadOptions,
    ) -> Result<Self> {
        let names = header.map_or(&[][..], |header| &header.cells);
        let first = header.or(data.first());
        let later_names = names.get(1..header.map_or(0, Row::extent)).unwrap_or_default();
        let mut body = Self {
            options,
            sheet,
            infos: Vec::new(),
            min_cell_count: if sparse || options.pad_rows { 0 } else { first.map_or(0, Row::extent) },
            sparse,
            quotes_all: !sparse
                && names.iter().all(|cell| cell.form == Form::Quoted)
                && names.iter().skip(1).any(|cell| !needs_quotes(&cell.text)),
            padded: !sparse
                && !later_names.is_empty()
                && later_names.iter().all(|cell| cell.form == Form::Bare && cell.text.starts_with(' ')),
        };
        let mut merged_end = 0;
        for index in 0..first.map_or(0, |row| row.cells.len()) {
            let cell = names.get(index);
            let name = cell.map(|cell| if cell.form == Form::Quoted { &cell.text } else { cell.text.trim() });
            body.add_column(name.unwrap_or_default())?;
            body.infos[index].is_under_merged_cell = index < merged_end;
            merged_end = merged_end.max(index + usize::from(cell.map_or(0, |cell| cell.merged_width)));
        }
        Ok(body)
    }

    /// Adds a column under a name that no other has.
    fn add_column(&mut self, header_name: &str) -> Result<()> {
        let position = self.sheet.columns.len() + 1;
        let name = if header_name.is_empty() { &format!("column{position}") } else { header_name };
        self.infos.push(ColumnInfo { header_name: header_name.to_owned(), ..ColumnInfo::default() });
        self.sheet.add_column(&self.sheet.create_unique_name(name), Spelling::Free).map(drop)
    }

    #[inline]
    pub fn add_row(&mut self, row: &Row) -> Result<()> {
        self.add_cells(row).map_err(|error| error.at_line(row.line.into()))
    }

    #[inline]
    fn add_cells(&mut self, row: &Row) -> Result<()> {
        let width = self.sheet.columns.len();
        let is_too_wide = row.cells.len() > width && row.extent() > width;
        if row.cells.len() < self.min_cell_count || is_too_wide && !self.sparse {
            return Err(self.create_width_error(row));
        }
        if is_too_wide {
            (width..row.extent()).try_for_each(|_| self.add_column(""))?;
        }
        self.sheet.add_row(row.line)?;
        for (index, cell) in row.cells.iter().take(self.sheet.columns.len()).enumerate() {
            let text = if self.padded && cell.form == Form::Bare { cell.text.trim() } else { &cell.text };
            if cell.form == Form::Number {
                self.sheet.columns[index].spelling = Spelling::FreeWithPoint;
            }
            if let Some(unit_index) = cell.unit_index {
                let info = &mut self.infos[index];
                info.has_other_unit |= *info.unit_index.get_or_insert(unit_index) != unit_index;
                info.unit_cell_count += 1;
            }
            if !text.is_empty() || cell.form == Form::Quoted && !self.quotes_all {
                self.sheet.set(index, text)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn create_width_error(&self, row: &Row) -> Error {
        let syntax = self.options.syntax;
        let cell_count = row.cells.len();
        let width = self.sheet.columns.len();
        if cell_count < width {
            let last = excerpt(row.filled().last().unwrap_or_default());
            let remedy = syntax.format_remedy(OptionName::PadRows, true);
            return Error::new(format!(
                "the row has only {cell_count} of {width} fields, and ends at {last:?}; if the last are just empty, {remedy}"
            ));
        }
        let extra = excerpt(row.text(row.extent() - 1));
        let option = syntax.format_name(OptionName::Delimiter);
        Error::new(format!(
            "the row has {cell_count} fields, but the table has {width}, so {extra:?} has no column; quote a field that \
             holds the separator, add a missing name to the header, or name another separator with {option}"
        ))
    }

    /// Gives each column the one of `units` that most of its cells have, and removes what is beside the table.
    pub fn finish(mut self, units: &[Unit]) -> Sheet<'s> {
        for (cells, info) in self.sheet.columns.iter_mut().zip(&self.infos) {
            let Some(unit_index) = info.unit_index else { continue };
            if info.has_other_unit {
                let name = excerpt(&cells.name);
                self.sheet
                    .notes
                    .push(format!("column {name:?} mixes currency or percent formats; only its numbers were read"));
            } else if info.unit_cell_count * 2 > cells.count_values() {
                cells.unit = Some(units[usize::from(unit_index)].clone());
            }
        }
        side_tables::remove(&mut self.sheet, &self.infos, self.options);
        self.sheet
    }
}
