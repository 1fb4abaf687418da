//! Recognises the layout of a file that is one JSON object.

use super::fields::is_annotation;
use super::scan::{self, Member, first_inside, members};
use crate::error::excerpt;
use crate::infer::is_date;
use crate::{Error, ReadOptions, Result};

/// How many objects may wrap a table.
const MAX_WRAPPER_DEPTH: usize = 3;
/// An object with more members is data, not a wrapper.
const MAX_WRAPPER_MEMBERS: usize = 100;
/// How many members decide the orientation of an object of objects.
const SAMPLE_MEMBERS: usize = 20;
const MAX_NOTES: usize = 10;

pub(super) enum Layout<'a> {
    ShortNames {
        version: &'a str,
        names: &'a str,
        rows: &'a str,
    },
    /// Arrays of names, of rows and perhaps of row keys.
    Split {
        names: &'a str,
        rows: &'a str,
        index: Option<&'a str>,
    },
    /// An array of rows.
    Rows(&'a str),
    /// Each member is a column: an array, or an object keyed by row.
    Columns(Vec<Member<'a>>),
    /// Each member is a row: an object or one value.
    KeyedRows(Vec<Member<'a>>),
    /// The object is the only row.
    Record(&'a str),
}

/// A table, and where it is in the file's object.
pub(super) struct Located<'a> {
    pub layout: Layout<'a>,
    /// The keys that lead to it, joined by points.
    pub path: Option<String>,
    pub notes: Vec<String>,
}

impl<'a> From<Layout<'a>> for Located<'a> {
    fn from(layout: Layout<'a>) -> Self {
        Self { layout, path: None, notes: Vec::new() }
    }
}

/// `is_json_lines` says that the file's name makes a flat object a row.
pub(super) fn find<'a>(json: &'a str, is_json_lines: bool, options: &ReadOptions) -> Result<Located<'a>> {
    let fields = members(json)?;
    if let (Some(version), Some(names), Some(rows)) =
        (get(&fields, "version"), get(&fields, "names"), get(&fields, "rows"))
        && names.starts_with('{')
    {
        return Ok(Layout::ShortNames { version, names, rows }.into());
    }
    if let Some(split) = find_split(&fields) {
        return Ok(split);
    }
    let are_all = |start: char| fields.iter().all(|(_, value)| value.starts_with(start));
    let are_objects = !fields.is_empty() && are_all('{');
    if !(are_objects && are_similar_records(&fields)?)
        && let Some(wrapped) = find_wrapped(&fields, options)?
    {
        return Ok(wrapped);
    }
    if are_all('[') {
        return Ok(Layout::Columns(fields).into());
    }
    if are_objects {
        return orient_objects(fields);
    }
    if is_json_lines {
        return Ok(Layout::Record(json).into());
    }
    if let Some(columns) = find_parallel_arrays(&fields)? {
        return Ok(columns);
    }
    let are_numbers = fields.iter().all(|(_, value)| matches!(get_type(value), None | Some(b'0')));
    if fields.len() > 1 && (are_numbers || are_row_keys(&fields)) {
        let notes = vec!["read each key as a row; to read the object as one row, enclose it in [ and ]".to_owned()];
        return Ok(Located { notes, ..Layout::KeyedRows(fields).into() });
    }
    Ok(Layout::Record(json).into())
}

fn get<'a>(fields: &[Member<'a>], name: &str) -> Option<&'a str> {
    fields.iter().find(|(key, _)| key == name).map(|&(_, value)| value)
}

/// Whether `json` is an array whose first item starts with `item_start`.
fn is_array_of(json: &str, item_start: u8) -> bool {
    json.starts_with('[') && first_inside(json) == Some(item_start)
}

/// Returns a byte that is the same for JSON values of one type, or `None` for null.
fn get_type(json: &str) -> Option<u8> {
    match json.bytes().next()? {
        b'n' => None,
        b'-' | b'0'..=b'9' => Some(b'0'),
        b'f' => Some(b't'),
        other => Some(other),
    }
}

fn describe_others(fields: &[Member], is_used: impl Fn(&Member) -> bool) -> Vec<String> {
    // A link to the next page shows that rows are missing.
    let is_noteworthy = |key: &str| !is_annotation(key) || key.ends_with("nextLink");
    let others = fields.iter().filter(|field| !is_used(field) && is_noteworthy(&field.0));
    others.take(MAX_NOTES).map(|(key, _)| format!("left out {:?}, beside the table", excerpt(key))).collect()
}

fn find_split<'a>(fields: &[Member<'a>]) -> Option<Located<'a>> {
    let names = get(fields, "columns").filter(|names| names.starts_with('['))?;
    let rows = get(fields, "data")
        .or(get(fields, "rows"))
        .filter(|rows| is_array_of(rows, b'[') || is_array_of(rows, b']'))?;
    let index = get(fields, "index").filter(|index| index.starts_with('['));
    let notes = describe_others(fields, |&(_, value)| {
        [Some(names), Some(rows), index].iter().flatten().any(|used| std::ptr::eq(*used, value))
    });
    Some(Located { notes, ..Layout::Split { names, rows, index }.into() })
}

/// Finds a split table that is the only item of the array `json`, as in a Log Analytics response.
fn find_enclosed_split(json: &str) -> Result<Option<Located<'_>>> {
    Ok(match scan::sample_members(json, 2)?[..] {
        [(_, item)] => find_split(&members(item)?),
        _ => None,
    })
}

fn is_time_series(fields: &[Member]) -> bool {
    fields.len() > 1 && fields.iter().take(SAMPLE_MEMBERS).all(|(key, _)| is_date(key))
}

/// Finds two or more arrays of one length, beside members that are not arrays.
fn find_parallel_arrays<'a>(fields: &[Member<'a>]) -> Result<Option<Located<'a>>> {
    let is_array = |field: &Member| field.1.starts_with('[');
    let arrays: Vec<_> = fields.iter().filter(|field| is_array(field)).cloned().collect();
    if arrays.len() < 2 {
        return Ok(None);
    }
    let lengths = arrays.iter().map(|(_, array)| scan::count_members(array)).collect::<Result<Vec<_>>>()?;
    let are_parallel = lengths.iter().all(|&length| length > 1 && length == lengths[0]);
    Ok(are_parallel.then(|| Located { notes: describe_others(fields, is_array), ..Layout::Columns(arrays).into() }))
}

/// A table inside a wrapper.
struct Candidate<'a> {
    located: Located<'a>,
    /// The lowest is chosen by default. An empty array has none.
    rank: Option<usize>,
}

fn find_wrapped<'a>(fields: &[Member<'a>], options: &ReadOptions) -> Result<Option<Located<'a>>> {
    let mut candidates = Vec::new();
    collect_candidates(fields, "", 1, options.table.is_some(), &mut candidates)?;
    let Some(best_rank) = candidates.iter().filter_map(|candidate| candidate.rank).min() else { return Ok(None) };
    let best: Vec<_> = (0..candidates.len()).filter(|&index| candidates[index].rank == Some(best_rank)).collect();
    let names: Vec<_> = candidates.iter().filter_map(|candidate| candidate.located.path.as_deref()).collect();
    let Some(index) = options.choose_table(&names, &best)? else { return Ok(None) };
    let mut located = candidates.swap_remove(index).located;
    if options.table.is_some() {
        located.notes.clear();
    }
    Ok(Some(located))
}

/// Appends the tables among `fields`, and unless one has rows or `finds_all` is false, those nested deeper.
fn collect_candidates<'a>(
    fields: &[Member<'a>],
    prefix: &str,
    depth: usize,
    finds_all: bool,
    candidates: &mut Vec<Candidate<'a>>,
) -> Result<()> {
    let has_rows = fields.iter().any(|(_, value)| is_array_of(value, b'{'));
    let descends = (finds_all || !has_rows) && depth < MAX_WRAPPER_DEPTH && fields.len() <= MAX_WRAPPER_MEMBERS;
    let array_count = fields.iter().filter(|(_, value)| value.starts_with('[')).count();
    for (index, (key, value)) in fields.iter().enumerate() {
        let path = format!("{prefix}{}", if depth == 1 { key } else { excerpt(key) });
        let start = candidates.len();
        let mut push = |located: Located<'a>, rank| {
            candidates.push(Candidate { located: Located { path: Some(path.clone()), ..located }, rank });
        };
        if is_array_of(value, b'{') {
            push(find_enclosed_split(value)?.unwrap_or_else(|| Layout::Rows(value).into()), Some(depth));
        } else if is_array_of(value, b']') {
            push(Layout::Rows(value).into(), None);
        } else if is_array_of(value, b'[') && array_count == 1 {
            push(Layout::Rows(value).into(), Some(MAX_WRAPPER_DEPTH + depth));
        } else if descends && value.starts_with('{') {
            let inner = members(value)?;
            if let Some(split) = find_split(&inner) {
                push(split, Some(depth));
            } else if (fields.len() > 1 || depth > 1) && is_time_series(&inner) {
                push(Layout::KeyedRows(inner).into(), Some(MAX_WRAPPER_DEPTH + depth));
            } else if !inner.iter().any(|(_, value)| is_array_of(value, b'{'))
                && let Some(columns) = find_parallel_arrays(&inner)?
            {
                push(columns, Some(MAX_WRAPPER_DEPTH + depth));
            } else {
                collect_candidates(&inner, &format!("{path}."), depth + 1, finds_all, candidates)?;
            }
        }
        if candidates.len() > MAX_WRAPPER_MEMBERS * MAX_WRAPPER_MEMBERS {
            return Err(Error::new(
                "the object has too many arrays to be a table; write the rows as one array of objects",
            ));
        }
        for candidate in &mut candidates[start..] {
            candidate.located.notes.extend(describe_others(fields, |field| std::ptr::eq(field, &fields[index])));
        }
    }
    Ok(())
}

/// Whether the first two objects in `fields` have the same keys and some plain values, as rows and columns do.
fn are_similar_records(fields: &[Member]) -> Result<bool> {
    let [(_, first), (_, second), ..] = fields else { return Ok(false) };
    let first = scan::sample_members(first, SAMPLE_MEMBERS)?;
    let second = scan::sample_members(second, SAMPLE_MEMBERS)?;
    Ok(have_same_keys(&first, &second) && first.iter().any(|(_, value)| !value.starts_with(['[', '{'])))
}

fn have_same_keys(first: &[Member], second: &[Member]) -> bool {
    first.iter().map(|(key, _)| key).eq(second.iter().map(|(key, _)| key))
}

/// Whether the keys of `fields` are integers or dates, which name rows more often than columns.
fn are_row_keys(fields: &[Member]) -> bool {
    fields.iter().take(SAMPLE_MEMBERS).all(|(key, _)| key.parse::<i64>().is_ok() || is_date(key))
}

/// Whether `values` that are not null differ in type.
fn have_mixed_types<'a>(values: impl Iterator<Item = &'a str>) -> bool {
    let mut types = values.filter_map(get_type);
    let first = types.next();
    types.any(|other| Some(other) != first)
}

/// Decides whether each object in `fields` is a column or a row.
fn orient_objects(fields: Vec<Member<'_>>) -> Result<Located<'_>> {
    let sample = fields.iter().take(SAMPLE_MEMBERS).map(|(_, value)| scan::sample_members(value, SAMPLE_MEMBERS));
    let objects = sample.collect::<Result<Vec<_>>>()?;
    let first = &objects[0];
    let is_inner_counted = first.first().is_none_or(|(key, _)| key == "0") && are_row_keys(first);
    let mut notes = Vec::new();
    let are_rows = match (are_row_keys(&fields), are_row_keys(first)) {
        (true, false) => true,
        (false, true) => false,
        _ if is_inner_counted => false,
        _ if objects.iter().any(|object| !have_same_keys(first, object)) => true,
        _ if objects.iter().any(|object| have_mixed_types(object.iter().map(|&(_, value)| value))) => true,
        _ if have_mixed_types(objects.iter().flatten().map(|&(_, value)| value)) => false,
        _ => {
            // A table is usually longer than it is wide.
            let are_rows = fields.len() > scan::count_members(fields[0].1)?;
            let role = if are_rows { "row" } else { "column" };
            let key = excerpt(&fields[0].0);
            notes
                .push(format!("read each outer key, such as {key:?}, as a {role}; an array of objects is unambiguous"));
            are_rows
        }
    };
    let layout = if are_rows { Layout::KeyedRows(fields) } else { Layout::Columns(fields) };
    Ok(Located { notes, ..layout.into() })
}
