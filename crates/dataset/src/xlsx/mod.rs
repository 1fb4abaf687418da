//! Excel workbooks. A formula gives the value that was last saved with it.

mod archive;
mod merged_cells;
mod number_format;

use std::borrow::Cow;
use std::io::Cursor;
use std::iter::{self, Peekable};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use crate::error::excerpt;
use crate::grid::{self, Cell, Form, Row, Source};
use crate::sheet::Sheet;
use crate::{Error, ReadOptions, Result, TimeUnit, limits, value};
use merged_cells::MergedCells;
use number_format::{NumberFormat, NumberFormats};

/// How much of each worksheet is looked at to tell whether it holds a table.
const SAMPLE_CELLS: usize = 200;
const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;
/// A cell, and the index of its style.
type StyledCell<'a> = Result<(calamine::Cell<DataRef<'a>>, usize), XlsxError>;

pub(crate) fn read(bytes: &[u8], options: &ReadOptions) -> Result<Sheet<'static>> {
    let features = archive::scan(bytes)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(|_| create_corruption_error())?;
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let names: Vec<_> = sheets.iter().map(|sheet| sheet.name.as_str()).collect();
    let (mut filled, mut tables) = (Vec::new(), Vec::new());
    for (index, sheet) in sheets.iter().enumerate() {
        if options.table.is_some() || sheet.visible != SheetVisible::Visible {
            continue;
        }
        let first =
            read_cells(&mut workbook, &sheet.name)?.0.take(SAMPLE_CELLS).map(|cell| Ok(cell?.0.get_position().0));
        let rows = first.collect::<Result<Vec<_>, XlsxError>>().map_err(|_| create_corruption_error())?;
        filled.extend((!rows.is_empty()).then_some(index));
        // Notes and cover sheets seldom have two rows of several cells.
        let wide_rows = rows.chunk_by(|a, b| a == b).filter(|row| row.len() > 1).count();
        tables.extend((wide_rows > 1 || rows.len() == SAMPLE_CELLS).then_some(index));
    }
    let chosen = options.choose_table(&names, if tables.is_empty() { &filled } else { &tables })?;
    let name = names[chosen.ok_or_else(|| Error::new("the workbook is empty"))?];
    let merged_ranges = if features.has_merged_cells {
        workbook.merge_cells_by_sheet_name(name).map_err(|_| create_corruption_error())?
    } else {
        Vec::new()
    };
    let (cells, NumberFormats { formats, units }) = read_cells(&mut workbook, name)?;
    let rows = Rows { cells: cells.peekable(), line: 0, formats, merged_cells: MergedCells::new(merged_ranges) };
    let mut sheet = grid::read(rows, Sheet::default(), &units, options)?;
    if features.has_formulas
        && let Some(cells) = sheet.columns.iter().find(|cells| cells.len() == 0)
    {
        sheet.notes.push(format!(
            "column {:?} is empty; if it holds formulas, save the workbook in a spreadsheet program to store their results",
            excerpt(&cells.name)
        ));
    }
    sheet.name = Some(name.to_owned());
    sheet.note_tables(filled.into_iter().map(|index| names[index]).filter(|&other| other != name), options.syntax);
    Ok(sheet)
}

/// Returns a worksheet's cells that hold something, row by row, and the formats that their styles refer to.
fn read_cells<'a>(
    workbook: &'a mut Workbook,
    name: &str,
) -> Result<(impl Iterator<Item = StyledCell<'a>>, NumberFormats)> {
    let mut reader = workbook.worksheet_cells_reader(name).map_err(|_| create_corruption_error())?;
    let formats = NumberFormats::new(reader.styles());
    let cells = iter::from_fn(move || reader.next_cell_with_style_id().transpose()).fuse();
    Ok((cells.filter(|cell| !cell.as_ref().is_ok_and(|(cell, _)| *cell.get_value() == DataRef::Empty)), formats))
}

fn create_corruption_error() -> Error {
    Error::new(
        "the file is not a readable .xlsx workbook: it is corrupt, cut short or of another format; save it again as .xlsx",
    )
}

/// Groups a stream of cells into rows.
struct Rows<'a, I: Iterator> {
    cells: Peekable<I>,
    /// The number of the last row given out.
    line: u32,
    formats: Vec<NumberFormat>,
    merged_cells: MergedCells<'a>,
}

impl<'a, I: Iterator<Item = StyledCell<'a>>> Source<'a> for Rows<'a, I> {
    const SPARSE: bool = true;

    fn next(&mut self, row: &mut Row<'a>) -> Result<bool> {
        if self.cells.peek().is_none() {
            return Ok(false);
        }
        let index = self.line;
        self.line += 1;
        row.line = self.line;
        row.cells.clear();
        while let Some(cell) =
            self.cells.next_if(|cell| !cell.as_ref().is_ok_and(|(cell, _)| cell.get_position().0 > index))
        {
            let (cell, style_index) = cell.map_err(|_| create_corruption_error().at_line(row.line.into()))?;
            let (found, column) = (cell.get_position().0, cell.get_position().1 as usize);
            if found < index {
                return Err(Error::new("the rows of the worksheet are out of order; save it again as .xlsx")
                    .at_line(u64::from(found) + 1));
            }
            limits::check_shape(0, column + 1)?;
            row.cells.resize(row.cells.len().max(column + 1), Cell::default());
            row.cells[column] = convert(cell.get_value(), self.formats.get(style_index));
        }
        self.merged_cells.fill_row(index, row);
        // One empty row stands for any number of them.
        if row.cells.is_empty()
            && let Some(Ok((next, _))) = self.cells.peek()
        {
            self.line = next.get_position().0;
        }
        limits::check_shape(self.line as usize, 0).map(|()| true)
    }
}

fn convert<'a>(data: &DataRef<'a>, format: Option<&NumberFormat>) -> Cell<'a> {
    let unit_index = format.and_then(|format| format.unit_index);
    let convert_integer = |value: i64| {
        let text = format.and_then(|format| format.format_digits(value)).unwrap_or_else(|| value.to_string());
        Cell { unit_index, ..Cell::new(text, Form::Bare) }
    };
    let text: Cow<str> = match data {
        DataRef::Empty => "".into(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone().into(),
        DataRef::Bool(value) => value.to_string().into(),
        DataRef::Int(value) => return convert_integer(*value),
        DataRef::Float(value) if value.fract() == 0.0 && value.abs() < 1e15 => return convert_integer(*value as i64),
        DataRef::Float(value) => {
            return Cell { unit_index, ..Cell::new(ryu::Buffer::new().format(*value).to_owned(), Form::Number) };
        }
        DataRef::DateTime(time) => moment(time).into(),
        DataRef::Error(error) => error.to_string().into(),
    };
    Cell::new(text, Form::Bare)
}

fn moment(time: &ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        return value::clock((time.as_f64() * MILLISECONDS_PER_DAY).round() as i64, TimeUnit::Milli);
    }
    match time.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, milli) => {
            format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}")
        }
    }
}
