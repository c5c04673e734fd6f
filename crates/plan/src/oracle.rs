//! Examines a program that counts only if it works at base.

use crate::{
    cell::{PlannedCell, Revisions},
    checks::coverage,
    ledger::Ledger,
};
use farm_model::{
    Arch, Case, Cell, CellReach, Check, Checked, Detail, Evidence, Gap, Kind, Note, ProbeCount, Reason, Run, Status,
    hunt::Question,
};
use std::{num::NonZeroUsize, sync::Arc};

pub(crate) enum Compared {
    Pending,
    /// It does not work at base.
    Unsupported,
    /// With the cell, for what it has reached.
    Same(Cell),
    /// With only its first finding.
    Broken(Cell),
    /// The farm, or the budget, has stood in the way.
    Unfinished(Gap),
}

pub(crate) fn compare<'a>(
    run: &'a Run,
    case: Arc<Case>,
    arch: Arch,
    revisions: Revisions<'a>,
    ledger: &mut Ledger<'a>,
) -> Compared {
    let examined = PlannedCell::new(case.clone(), arch).examine(run, revisions, ledger).finished();
    let Some(mut cell) = examined.filter(|_| !ledger.wants_more()).map(|cell| Cell { member: Some(case), ..cell })
    else {
        return Compared::Pending;
    };
    for checked in &mut cell.checks {
        // Nobody has tuned its kernels.
        checked.findings.retain(|(_, finding)| finding.kind != Kind::Resources);
        checked.notes.clear();
        checked.kernels.clear();
    }
    let mut findings = cell.checks.iter().flat_map(|checked| &checked.findings);
    if findings.any(|(status, _)| *status != Status::New) {
        return Compared::Unsupported;
    }
    if cell.checks.iter().any(Checked::has_failed) {
        cell.checks.iter_mut().for_each(|checked| checked.findings.truncate(1));
        return Compared::Broken(cell);
    }
    let stands_in_the_way =
        |gap: &&Gap| matches!(gap.reason, Reason::FarmFault(_) | Reason::OverBudget | Reason::SeenAtHead(_));
    let gap = cell.checks.iter().flat_map(Checked::gaps).find(stands_in_the_way).cloned();
    gap.map_or(Compared::Same(cell), Compared::Unfinished)
}

/// For a program that checks its own result. It counts only if it builds.
pub(crate) fn run_alone<'a>(run: &'a Run, case: Arc<Case>, arch: Arch, ledger: &mut Ledger<'a>) -> Compared {
    match compare(run, case, arch, Revisions { base: None, ..Revisions::of(run) }, ledger) {
        Compared::Broken(cell) if cell.checks[0].has_failed() => Compared::Unsupported,
        other => other,
    }
}

/// What the programs of one source have come to.
#[derive(Default)]
pub(crate) struct Tally {
    pub count: ProbeCount,
    pub broken: Vec<Cell>,
    pub gaps: Vec<Gap>,
    pub notes: Vec<Note>,
    pub reach: Vec<CellReach>,
    /// Only a hunt has any.
    pub questions: Vec<Question>,
}

impl Tally {
    pub fn add(&mut self, compared: Compared) {
        match compared {
            Compared::Pending => {}
            Compared::Unsupported => self.count.unsupported += 1,
            Compared::Same(cell) => {
                let has_run =
                    cell.checks.iter().any(|it| matches!(it.proof, Ok(Evidence::RanToEnd | Evidence::TestsPassed(_))));
                *(if has_run { &mut self.count.run } else { &mut self.count.compiled }) += 1;
                coverage::merge(&mut self.reach, cell.reach);
            }
            Compared::Broken(cell) => {
                self.count.failed += 1;
                self.broken.push(cell);
            }
            Compared::Unfinished(gap) => {
                self.count.cut += 1;
                self.gaps.extend((gap.reason != Reason::OverBudget).then_some(gap));
            }
        }
    }

    /// The broken programs of all, and one cell of that name for the rest.
    pub fn cells<'t>(
        all: impl Iterator<Item = &'t Self>,
        name: &str,
        arch: Arch,
        detail: impl FnOnce(ProbeCount) -> Detail,
    ) -> Vec<Cell> {
        let mut sum = Self::default();
        for tally in all {
            sum.count += tally.count;
            sum.broken.extend(tally.broken.iter().cloned());
            sum.notes.extend(tally.notes.iter().cloned());
            sum.gaps.extend(tally.gaps.iter().filter(|gap| !sum.gaps.contains(gap)).cloned().collect::<Vec<_>>());
            coverage::merge(&mut sum.reach, tally.reach.clone());
        }
        let passed = NonZeroUsize::new(sum.count.compiled + sum.count.run).map(Evidence::ProbesPassed);
        let proof = match passed {
            Some(evidence) => Some(Ok(evidence)),
            None if !sum.gaps.is_empty() => Some(Err(sum.gaps.remove(0))),
            None => (!sum.notes.is_empty()).then(|| Err(Reason::Refused.into())),
        };
        let checks =
            proof.map(|proof| Checked { left_out: sum.gaps, notes: sum.notes, ..Checked::new(Check::Build, proof) });
        sum.broken.push(Cell {
            reach: sum.reach,
            detail: detail(sum.count),
            ..Cell::new(name, Some(arch), Vec::from_iter(checks))
        });
        sum.broken
    }
}

/// The one architecture for which such programs are built.
pub(crate) fn arch_of(run: &Run) -> Arch {
    let wanted = if run.options.arches.is_empty() {
        [run.fleet.arches(), Arch::DEFAULT.into()].concat()
    } else {
        run.options.arches.clone()
    };
    run.lead_among(&wanted).unwrap_or(Arch::DEFAULT[1])
}
