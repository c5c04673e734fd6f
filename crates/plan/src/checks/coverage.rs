//! Finds which changed files and lines each cell reached.

use super::context::{Context, Side};
use crate::ledger::Ledger;
use farm_model::{Built, CellReach, ChangedFile, Edit, change::file_in};
use std::collections::BTreeSet;

/// A build that fails on both sides shows nothing of what it read.
pub(crate) fn reach_of(cell: &Context, ledger: &Ledger) -> Vec<CellReach> {
    let Some(base) = cell.base.or(cell.target.case.is_for_a_header().then_some(cell.head)) else { return Vec::new() };
    let is_telling = cell.head.code().is_some() || base.code().is_some() || cell.base.is_none();
    let change = &cell.run.review.change;
    let mut reach = Vec::new();
    let read_at_head = files_read(cell.head.built, change, ledger).filter(|_| is_telling);
    let removed =
        files_read(base.built, change, ledger).filter(|file| file.edit == Edit::Removed && base.code().is_some());
    for file in read_at_head.chain(removed) {
        // What a header gives by itself is in no program.
        let is_code = |side: Side, line: &u32| {
            let table = side.built.lines.as_ref().and_then(|blob| ledger.lines(blob)?.get(&file.path));
            !cell.target.case.is_for_a_header() && table.is_some_and(|table| table.contains(line))
        };
        let is_in_code =
            |line: &u32| [line].into_iter().chain(file.continuations.get(line)).any(|line| is_code(cell.head, line));
        reach.push(CellReach {
            file: file.path.clone(),
            added: file.added_lines().filter(is_in_code).collect(),
            removed: file.removed_lines().filter(|line| is_code(base, line)).collect(),
        });
    }
    reach
}

/// Adds what another part of the same program has reached.
pub(crate) fn merge(reach: &mut Vec<CellReach>, more: Vec<CellReach>) {
    for other in more {
        let Some(own) = reach.iter_mut().find(|own| own.file == other.file) else {
            reach.push(other);
            continue;
        };
        for (lines, more) in [(&mut own.added, other.added), (&mut own.removed, other.removed)] {
            lines.extend(more);
            lines.sort();
            lines.dedup();
        }
    }
}

/// `lines` are those of the file that became code at head.
pub(crate) fn at_head(file: &ChangedFile, lines: &BTreeSet<u32>) -> CellReach {
    let is_in_code =
        |line: &u32| [line].into_iter().chain(file.continuations.get(line)).any(|line| lines.contains(line));
    CellReach { file: file.path.clone(), added: file.added_lines().filter(is_in_code).collect(), removed: Vec::new() }
}

/// For a build that makes no program.
pub(crate) fn read_by(built: &Built, change: &[ChangedFile], ledger: &Ledger) -> Vec<CellReach> {
    let read = |file: &ChangedFile| CellReach { file: file.path.clone(), added: [].into(), removed: [].into() };
    files_read(built, change, ledger).map(read).collect()
}

fn files_read<'a>(
    built: &Built,
    change: &'a [ChangedFile],
    ledger: &Ledger<'a>,
) -> impl Iterator<Item = &'a ChangedFile> + use<'a> {
    let reads = built.reads.as_ref().and_then(|blob| ledger.reads(blob));
    reads.into_iter().flat_map(|reads| &reads.files).filter_map(|path| file_in(change, path))
}
