//! Legends and tables beside the main one. Columns with neither a name nor values divide a sheet into blocks.

use std::collections::HashSet;

use super::body::ColumnInfo;
use super::profile::is_heading;
use crate::ReadOptions;
use crate::error::excerpt;
use crate::sheet::Sheet;
use crate::syntax::OptionName;

/// Adjacent columns.
struct Block {
    columns: Vec<usize>,
    /// The number of rows up to the last one with a value.
    row_count: usize,
}

/// Removes from `sheet` its empty unnamed columns, and the blocks that are not part of the table.
pub(super) fn remove(sheet: &mut Sheet, infos: &[ColumnInfo], options: &ReadOptions) {
    let blocks = find_blocks(sheet, infos);
    let is_in_table = find_table_blocks(&blocks, infos);
    let requested: HashSet<_> = options.columns.iter().flatten().filter_map(|name| sheet.find(name)).collect();
    let is_requested = |block: &Block| block.columns.iter().any(|index| requested.contains(index));
    let table_blocks =
        || blocks.iter().zip(&is_in_table).filter(|(_, is_in_table)| **is_in_table).map(|(block, _)| block);
    let reads_table = requested.is_empty() || table_blocks().any(is_requested);

    let mut is_kept = vec![false; infos.len()];
    for (block, &is_in_table) in blocks.iter().zip(&is_in_table) {
        let is_block_kept = is_in_table && reads_table || is_requested(block);
        block.columns.iter().for_each(|&index| is_kept[index] = is_block_kept);
    }
    if requested.is_empty() {
        let option = options.syntax.format_name(OptionName::Columns);
        let get_first_name = |block: &Block| excerpt(&sheet.columns[block.columns[0]].name);
        for block in table_blocks().skip(1).filter(|block| block.columns.len() > 1) {
            sheet.notes.push(format!(
                "kept the columns from {:?} on, which an empty column sets apart; if they are a second table, \
                 choose columns with {option}",
                get_first_name(block)
            ));
        }
        for block in blocks.iter().filter(|block| !is_kept[block.columns[0]]) {
            let name = get_first_name(block);
            sheet.notes.push(format!(
                "left out the columns from {name:?} on, beside the table; name them in {option} to read them"
            ));
        }
    }
    let mut is_kept = is_kept.into_iter();
    sheet.columns.retain(|_| is_kept.next() == Some(true));
    if is_in_table.contains(&false) {
        sheet.remove_empty_rows();
    }
}

/// Returns whether each of `blocks` is part of the table: the first with several columns, and those that continue it.
fn find_table_blocks(blocks: &[Block], infos: &[ColumnInfo]) -> Vec<bool> {
    let main = blocks.iter().find(|block| block.columns.len() > 1 && block.row_count > 0).or(blocks.first());
    let Some(main) = main else { return Vec::new() };
    let main_names: HashSet<_> = main.columns.iter().map(|&index| infos[index].header_name.as_str()).collect();
    blocks.iter().map(|block| std::ptr::eq(block, main) || is_continuation(block, main, &main_names, infos)).collect()
}

fn find_blocks(sheet: &Sheet, infos: &[ColumnInfo]) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut is_after_spacer = true;
    for (index, (cells, info)) in sheet.columns.iter().zip(infos).enumerate() {
        if info.header_name.is_empty() && cells.len() == 0 {
            is_after_spacer |= !info.is_under_merged_cell;
            continue;
        }
        match blocks.last_mut() {
            Some(block) if !is_after_spacer => {
                block.columns.push(index);
                block.row_count = block.row_count.max(cells.len());
            }
            _ => blocks.push(Block { columns: vec![index], row_count: cells.len() }),
        }
        is_after_spacer = false;
    }
    blocks
}

/// Whether `block` has more columns of the same rows as `main`, after a column that is empty only for layout.
fn is_continuation(block: &Block, main: &Block, main_names: &HashSet<&str>, infos: &[ColumnInfo]) -> bool {
    let first_name = infos[block.columns[0]].header_name.as_str();
    let has_same_rows = block.row_count == main.row_count;
    if first_name.is_empty() {
        let is_main_unnamed = main_names.iter().all(|name| name.is_empty());
        return has_same_rows && (is_main_unnamed || block.columns[0] < main.columns[0]);
    }
    // One column may end in nulls.
    let is_shorter_column = block.columns.len() == 1 && block.row_count < main.row_count;
    (has_same_rows || is_shorter_column) && !is_heading(first_name) && !main_names.contains(first_name)
}
