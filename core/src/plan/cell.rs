//! Plans one cell: its builds, and then each of its checks.

use crate::{
    checks::{
        self,
        context::{Context, Side},
        ledger::{Ledger, Missing},
    },
    model::{
        Arch, Case, Cell, Check, Checked, Evidence, Policy, Reason, Run, Source, Status, timing::FALSE_ALARM_RATE,
    },
};
use std::{collections::HashMap, sync::Arc};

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
    let has_gpu = |cell: &PlannedCell| !cell.is_for_other_arches && run.fleet.gpu_for(cell.arch.capability()).is_some();
    let mut cells = Vec::new();
    for case in run.cases.iter().map(|selected| &selected.case) {
        let own = case.arches(&run.options.arches);
        let is_for_other_arches = own.is_empty();
        for &arch in if is_for_other_arches { &run.options.arches } else { &own } {
            cells.push(PlannedCell { case: case.clone(), arch, is_for_other_arches, alarm_rate: FALSE_ALARM_RATE });
        }
    }
    cells.sort_by_key(|cell| !has_gpu(cell));
    let timed =
        cells.iter().filter(|cell| has_gpu(cell) && cell.case.checks(Some(true)).contains(&Check::Time)).count();
    for cell in &mut cells {
        cell.alarm_rate /= timed.max(1) as f64;
    }
    cells
}

impl PlannedCell {
    /// `None` while a check waits for a job.
    pub fn examine<'a>(
        &self,
        run: &'a Run,
        base: Option<&'a Source>,
        head: &'a Source,
        ledger: &mut Ledger<'a>,
    ) -> Option<Cell> {
        let cell = |checks| Cell { case: self.case.name.clone(), arch: Some(self.arch), checks };
        if self.is_for_other_arches {
            return Some(cell(vec![Checked::inconclusive(Check::Build, Reason::OtherArchitecture)]));
        }
        if !run.options.no_skip && base.is_some_and(|base| base.tree == head.tree) {
            return Some(cell(vec![Checked::new(Check::Build, Ok(Evidence::SameTree(head.tree.clone())))]));
        }
        let context = match self.build(run, base, head, ledger) {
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
        reconcile(&mut checks);
        Some(cell(checks))
    }

    fn build<'a>(
        &self,
        run: &'a Run,
        base: Option<&'a Source>,
        head: &'a Source,
        ledger: &mut Ledger<'a>,
    ) -> Result<Context<'a>, Missing<'a>> {
        let target = run.target(&self.case, self.arch);
        let mut side = |source: &'a Source| Ok(Side { source, built: ledger.ask(run.build(&target, source))? });
        let base = base.map(&mut side).transpose();
        let head = side(head);
        let policy = Policy { threshold: run.options.threshold, alarm_rate: self.alarm_rate };
        Ok(Context { run, base: base?, head: head?, target, policy })
    }
}

/// `None` while the outcome may still come.
fn without_outcome(check: Check, missing: Missing) -> Option<Checked> {
    let reason = match missing {
        Missing::Pending => return None,
        Missing::Fault(reason) => Reason::FarmFault(reason.into()),
        Missing::OverBudget => Reason::OverBudget,
    };
    Some(Checked::inconclusive(check, reason))
}

/// Several checks may see one fault. If they disagree about it, it is neither new nor gone.
fn reconcile(checks: &mut [Checked]) {
    let mut agreed: HashMap<String, Status> = HashMap::new();
    for (status, finding) in checks.iter().flat_map(|checked| &checked.findings) {
        let known = agreed.entry(finding.signature.clone()).or_insert(*status);
        if known != status {
            *known = Status::Existing;
        }
    }
    for (status, finding) in checks.iter_mut().flat_map(|checked| &mut checked.findings) {
        *status = agreed[&finding.signature];
    }
}
