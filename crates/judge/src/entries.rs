//! Lists what the cells have shown, the most important first.

use crate::judgement::Judgement;
use farm_model::{Attribution, Cell, Detail, KernelChange, Kind, Reported, RowVerdict, Timing};
use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

impl Judgement {
    pub(crate) fn add_entries(&mut self, cell: &Cell, algorithm: Option<String>) {
        let derived = if let Detail::Use(derived) = &cell.detail { Some(derived.clone()) } else { None };
        let about = Attribution { algorithm, derived, ..Attribution::default() };
        let mut listed = HashSet::new();
        for checked in &cell.checks {
            for (status, finding) in checked.findings.iter().filter(|(_, finding)| listed.insert(&finding.signature)) {
                self.findings.push(Reported {
                    case: cell.case.clone(),
                    arch: cell.arch,
                    check: cell.arch.map(|_| checked.check),
                    status: *status,
                    finding: finding.clone(),
                    about: about.clone(),
                    reproduce: None,
                });
            }
            for row in &checked.rows {
                self.timings.push(Timing {
                    case: cell.case.clone(),
                    arch: cell.arch,
                    gpu: checked.gpu.as_ref().map(|gpu| gpu.short_name()).unwrap_or_default(),
                    row: row.clone(),
                    about: about.clone(),
                    reproduce: None,
                });
            }
            self.changes.extend(checked.kernels.iter().cloned());
        }
    }

    pub(crate) fn sort(&mut self) {
        let rank =
            |found: &Reported| (found.status, found.finding.kind == Kind::Resources, found.case.clone(), found.arch);
        self.findings.sort_by_cached_key(rank);
        self.covered.sort_by_cached_key(|covered| (covered.case.clone(), covered.arch));
        self.sort_timings();
        self.sort_changes();
    }

    /// Changed rows first, the largest change on top. The others stay as they were measured.
    pub(crate) fn sort_timings(&mut self) {
        let size = |it: &Timing| if it.row.verdict <= RowVerdict::Faster { it.row.change.abs() } else { 0.0 };
        self.timings.sort_by(|a, b| a.row.verdict.cmp(&b.row.verdict).then(size(b).total_cmp(&size(a))));
    }

    /// Kernels that may explain a slowdown come first, and of those the most changed.
    pub(crate) fn sort_changes(&mut self) {
        let changed = self.timings.iter().filter(|timing| timing.row.verdict <= RowVerdict::Faster);
        let mut by_row = HashMap::new();
        let mut by_cell = HashMap::new();
        for (rank, timing) in changed.enumerate() {
            by_row.insert((timing.case.clone(), timing.arch, timing.row.name.clone()), rank);
            by_cell.entry((timing.case.clone(), timing.arch)).or_insert(rank);
        }
        self.changes.sort_by_cached_key(|change| {
            let rank = match &change.rows {
                Some(rows) => {
                    rows.iter().filter_map(|row| by_row.get(&(change.case.clone(), change.arch, row.clone()))).min()
                }
                None => by_cell.get(&(change.case.clone(), change.arch)),
            };
            (rank.copied().unwrap_or(usize::MAX), Reverse(size(change)))
        });
    }
}

fn size(change: &KernelChange) -> (u32, u32) {
    let instructions =
        change.sass.as_ref().map_or(0, |sass| sass.mix.iter().map(|(_, more)| more.unsigned_abs()).sum());
    (
        change.base.registers.abs_diff(change.head.registers)
            + change.base.spill_bytes.abs_diff(change.head.spill_bytes),
        instructions,
    )
}
