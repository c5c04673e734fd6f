//! Plans one cell: its builds, and then each of its checks.

use crate::{
    checks::{
        self,
        context::{Context, Side},
        coverage, harm,
        ledger::{Ledger, Missing},
    },
    model::{
        Arch, Case, Cell, Check, Checked, Equipment, Evidence, Policy, Reason, Run, Source, Target,
        timing::FALSE_ALARM_RATE,
    },
};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub(crate) struct Revisions<'a> {
    /// Absent when head is examined alone.
    pub base: Option<&'a Source>,
    pub head: &'a Source,
}

impl Revisions<'_> {
    pub fn are_the_same(self, run: &Run) -> bool {
        !run.options.no_skip && self.base.is_some_and(|base| base.tree == self.head.tree)
    }

    pub fn count(self) -> usize {
        1 + usize::from(self.base.is_some())
    }
}

/// One case on one architecture, before anything is known of it.
pub(super) struct PlannedCell {
    case: Arc<Case>,
    arch: Arch,
    /// The case is not for the architecture that was asked for.
    is_for_other_arches: bool,
    /// Its share of the run's false alarms.
    alarm_rate: f64,
}

/// Every case on every architecture. Those with a GPU come first, to keep it busy.
pub(super) fn cells_of(run: &Run) -> Vec<PlannedCell> {
    let has_gpu = |cell: &PlannedCell| !cell.is_for_other_arches && run.fleet.gpu_to_run(cell.arch).is_some();
    let mut cells = Vec::new();
    for case in run.cases.iter().map(|selected| &selected.case) {
        let own = case.arches(&run.options.arches);
        let is_for_other_arches = own.is_empty();
        for &arch in if is_for_other_arches { &run.options.arches } else { &own } {
            cells.push(PlannedCell { is_for_other_arches, ..PlannedCell::new(case.clone(), arch) });
        }
    }
    cells.sort_by_key(|cell| !has_gpu(cell));
    let is_timed = |cell: &&PlannedCell| has_gpu(cell) && cell.case.checks(Some(true)).contains(&Check::Time);
    let timed = cells.iter().filter(is_timed).count();
    for cell in &mut cells {
        cell.alarm_rate /= timed.max(1) as f64;
    }
    cells
}

impl PlannedCell {
    pub fn new(case: Arc<Case>, arch: Arch) -> Self {
        Self { case, arch, is_for_other_arches: false, alarm_rate: FALSE_ALARM_RATE }
    }

    /// Set if it stands for a suite that has to be configured, and is then not examined as one cell.
    pub fn as_suite(&self, run: &Run, revisions: Revisions) -> Option<Target> {
        let has_work = !self.is_for_other_arches && !revisions.are_the_same(run);
        (has_work && self.case.suite.is_some()).then(|| run.target(&self.case, self.arch))
    }

    /// `None` while a check waits for a job.
    pub fn examine<'a>(&self, run: &'a Run, revisions: Revisions<'a>, ledger: &mut Ledger<'a>) -> Option<Cell> {
        let cell = |checks| Cell::new(&self.case.name, Some(self.arch), checks);
        if self.is_for_other_arches {
            return Some(cell(vec![Checked::inconclusive(Check::Build, Reason::OtherArchitecture)]));
        }
        if revisions.are_the_same(run) {
            return Some(cell(vec![Checked::new(Check::Build, Ok(Evidence::SameTree(revisions.head.tree.clone())))]));
        }
        let context = match build(run, &self.case, self.arch, revisions, self.alarm_rate, ledger) {
            Ok(context) => context,
            Err(missing) => return Some(cell(vec![without_outcome(Check::Build, missing)?])),
        };
        // Every check asks for its jobs, whether or not an earlier one waits.
        let mut results = Vec::new();
        for check in [Check::Build].into_iter().chain(context.later_checks()) {
            results.push(match checks::examine(check, &context, ledger) {
                Ok(checked) => Some(checked),
                Err(missing) => without_outcome(check, missing),
            });
        }
        let mut checks: Vec<_> = results.into_iter().collect::<Option<_>>()?;
        // The controller keeps this for every cell of every run that is under way.
        checks.shrink_to_fit();
        harm::weigh(&mut checks, &run.review.rules, harm::Kernels::InUse);
        Some(Cell { reach: coverage::reach_of(&context, ledger), ..cell(checks) })
    }

    /// How many jobs it takes if its programs differ, and nothing has to be repeated.
    pub fn expected_jobs(&self, run: &Run, revisions: Revisions) -> usize {
        if self.is_for_other_arches || revisions.are_the_same(run) {
            return 0;
        }
        let has_gpu = run.fleet.gpu_to_run(self.arch).is_some();
        let jobs = |check: Check| match check.equipment() {
            Equipment::Core => revisions.count(),
            Equipment::Gpu if has_gpu => revisions.count(),
            Equipment::WholeGpu if has_gpu => 1,
            _ => 0,
        };
        revisions.count() + self.case.checks(Some(true)).into_iter().map(jobs).sum::<usize>()
    }
}

pub(super) fn build<'a>(
    run: &'a Run,
    case: &Arc<Case>,
    arch: Arch,
    revisions: Revisions<'a>,
    alarm_rate: f64,
    ledger: &mut Ledger<'a>,
) -> Result<Context<'a>, Missing<'a>> {
    let target = run.target(case, arch);
    let mut side = |source: &'a Source| Ok(Side { source, built: ledger.ask(run.build(&target, source))? });
    let base = revisions.base.map(&mut side).transpose();
    let head = side(revisions.head);
    let policy = Policy { threshold: run.options.threshold, alarm_rate };
    Ok(Context { run, base: base?, head: head?, target, policy })
}

/// `None` while the outcome may still come.
pub(super) fn without_outcome(check: Check, missing: Missing) -> Option<Checked> {
    Some(Checked::inconclusive(check, reason_for(missing)?))
}

/// `None` while the outcome may still come.
pub(super) fn reason_for(missing: Missing) -> Option<Reason> {
    Some(match missing {
        Missing::Pending => return None,
        Missing::Fault(reason) => Reason::FarmFault(reason.into()),
        Missing::NoToolchain(why) => Reason::NoToolchain(why.into()),
        Missing::OverBudget => Reason::OverBudget,
    })
}
