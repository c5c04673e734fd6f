//! Plans one cell: its builds, and then each of its checks.

use crate::{
    checks::{
        self,
        context::{Context, Side},
        coverage, harm,
        on_host::{self, OnHost},
    },
    ledger::{Ledger, Missing},
    offering, own_units,
    shared_host::{self, Joined},
};
use farm_model::{
    Arch, Case, Cell, Check, Checked, Equipment, Evidence, Form, Policy, Reason, Run, Source, Subject, Target,
    timing::FALSE_ALARM_RATE,
};
use std::{collections::BTreeSet, sync::Arc};

#[derive(Clone, Copy)]
pub(crate) struct Revisions<'a> {
    /// Absent when head is examined alone.
    pub base: Option<&'a Source>,
    pub head: &'a Source,
}

impl<'a> Revisions<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self::numbered(run, 0)
    }

    /// Of a check, or of one revision of a survey.
    pub fn numbered(run: &'a Run, revision: usize) -> Self {
        match &run.subject {
            Subject::Check { base, head } => Self { base: base.as_ref(), head },
            subject => Self { base: None, head: subject.sources()[revision] },
        }
    }

    pub fn are_the_same(self, run: &Run) -> bool {
        !run.options.no_skip && self.base.is_some_and(|base| base.tree == self.head.tree)
    }

    pub fn count(self) -> usize {
        1 + usize::from(self.base.is_some())
    }
}

/// One case on one architecture, before anything is known of it.
pub(crate) struct PlannedCell {
    case: Arc<Case>,
    arch: Arch,
    /// The case is not for the architecture that was asked for.
    is_for_other_arches: bool,
    /// Its share of the run's false alarms.
    alarm_rate: f64,
    /// The architecture whose host half it may share.
    lead: Option<Arch>,
    /// The same architecture with its PTX, if the case is built for that too.
    stand_in: Option<Arch>,
}

/// A cell, as far as its checks have ended.
pub(crate) enum Examined {
    Finished(Cell),
    /// It has the slowdown that pairs of processes have shown. No check that still waits can take that back.
    Slower(Cell),
    Waiting,
}

impl Examined {
    pub fn finished(self) -> Option<Cell> {
        if let Self::Finished(cell) = self { Some(cell) } else { None }
    }
}

/// Every case on every architecture. Those with their own GPU come first, since only they are timed. Then comes PTX for
/// a later GPU, and those that share a host half are last.
pub(crate) fn cells_of(run: &Run) -> Vec<PlannedCell> {
    let has_gpu = |cell: &PlannedCell| cell.has_gpu(run);
    let mut cells = Vec::new();
    for case in run.cases.iter().map(|selected| &selected.case) {
        let own = case.arches(&run.options.arches);
        let is_for_other_arches = own.is_empty();
        let stand_ins = stand_ins(run, case, &own);
        for &arch in if is_for_other_arches { &run.options.arches } else { &own } {
            let lead = shared_host::lead_for(run, case, arch, &own);
            let stand_in = run.fleet.stand_in_for(arch).filter(|ptx| stand_ins.contains(ptx));
            cells.push(PlannedCell { is_for_other_arches, lead, stand_in, ..PlannedCell::new(case.clone(), arch) });
        }
        cells.extend(stand_ins.into_iter().map(|arch| PlannedCell::new(untimed(case), arch)));
    }
    let has_its_own_gpu = |cell: &PlannedCell| has_gpu(cell) && run.fleet.gpu_for(cell.arch.capability()).is_some();
    cells.sort_by_key(|cell| (!has_its_own_gpu(cell), !has_gpu(cell), cell.lead.is_some()));
    let is_timed = |cell: &&PlannedCell| has_gpu(cell) && cell.case.checks(Some(true)).contains(&Check::Time);
    let timed = cells.iter().filter(is_timed).count();
    for cell in &mut cells {
        cell.alarm_rate /= timed.max(1) as f64;
    }
    cells
}

/// Unless the user names architectures, the PTX of each that lacks its GPU runs on a later one.
fn stand_ins(run: &Run, case: &Case, own: &[Arch]) -> BTreeSet<Arch> {
    let is_fit =
        case.config.form() == Form::Source && !case.config.host_only && case.checks(Some(true)).contains(&Check::Run);
    if !is_fit || !run.options.arches.is_empty() || !matches!(run.subject, Subject::Check { base: Some(_), .. }) {
        return BTreeSet::new();
    }
    let named = run.review.sweep.iter().flat_map(|sweep| &sweep.chips_in_the_change).filter_map(|&it| Arch::of_gpu(it));
    let arches = own.iter().copied().chain(named.flat_map(|arch| case.arches(&[arch])));
    arches.filter_map(|arch| run.fleet.stand_in_for(arch)).filter(|ptx| !own.contains(ptx)).collect()
}

/// Times on another GPU say nothing.
fn untimed(case: &Arc<Case>) -> Arc<Case> {
    let mut case = (**case).clone();
    case.measures = false;
    case.config.checks.iter_mut().for_each(|checks| checks.retain(|check| *check != Check::Time));
    case.into()
}

impl PlannedCell {
    pub fn new(case: Arc<Case>, arch: Arch) -> Self {
        Self { case, arch, is_for_other_arches: false, alarm_rate: FALSE_ALARM_RATE, lead: None, stand_in: None }
    }

    pub fn has_gpu(&self, run: &Run) -> bool {
        !self.is_for_other_arches && run.fleet.gpu_to_run(self.arch).is_some()
    }

    /// Set if it stands for a suite that has to be configured, and is then not examined as one cell.
    pub fn as_suite(&self, run: &Run, revisions: Revisions) -> Option<Target> {
        let has_work = !self.is_for_other_arches && !revisions.are_the_same(run);
        (has_work && self.case.suite().is_some()).then(|| run.target(&self.case, self.arch))
    }

    pub fn examine<'a>(&self, run: &'a Run, revisions: Revisions<'a>, ledger: &mut Ledger<'a>) -> Examined {
        let settled = |checked| Examined::Finished(self.cell(vec![checked]));
        if self.is_for_other_arches {
            return settled(Checked::inconclusive(Check::Build, Reason::OtherArchitecture));
        }
        if revisions.are_the_same(run) {
            return settled(Checked::new(Check::Build, Ok(Evidence::SameTree(revisions.head.tree.clone()))));
        }
        let examined = self.examine_builds(run, revisions, ledger);
        examined.unwrap_or_else(|missing| without_outcome(Check::Build, missing).map_or(Examined::Waiting, settled))
    }

    fn cell(&self, checks: Vec<Checked>) -> Cell {
        Cell::new(&self.case.name, Some(self.arch), checks)
    }

    fn examine_builds<'a>(
        &self,
        run: &'a Run,
        revisions: Revisions<'a>,
        ledger: &mut Ledger<'a>,
    ) -> Result<Examined, Missing<'a>> {
        if own_units::is_unaffected(run, &run.target(&self.case, self.arch), revisions.base, ledger)? {
            let same = Checked::new(Check::Build, Ok(Evidence::SameTree(revisions.head.tree.clone())));
            return Ok(Examined::Finished(self.cell(vec![same])));
        }
        if let Some(at_base) = revisions.base
            && let Some(Joined { base, head }) = &self.shared_builds(run, [at_base, revisions.head], ledger)?
        {
            let base = Side { source: at_base, built: base };
            let head = Side { source: revisions.head, built: head };
            let context = context_of(run, run.target(&self.case, self.arch), Some(base), head, self.alarm_rate);
            match on_host::examine(&context, ledger) {
                Ok(OnHost::NeedsItsGpu) => return Ok(self.examine_checks(&context, OnHost::NeedsItsGpu, ledger)),
                Err(Missing::Pending) => return Ok(Examined::Waiting),
                // The lead's program does without a GPU, so this architecture's own must run.
                _ => {}
            }
        }
        let context = build(run, &self.case, self.arch, revisions, self.alarm_rate, ledger)?;
        let on_host = match on_host::examine(&context, ledger) {
            Ok(on_host) => on_host,
            Err(missing) if let Some(gap) = without_outcome(Check::HostRun, missing) => OnHost::Also(gap),
            Err(_) => return Ok(Examined::Waiting),
        };
        Ok(self.examine_checks(&context, on_host, ledger))
    }

    /// `None` if it needs whole builds of its own.
    fn shared_builds<'a>(
        &self,
        run: &Run,
        sources: [&Source; 2],
        ledger: &mut Ledger<'a>,
    ) -> Result<Option<Joined>, Missing<'a>> {
        match (self.lead, self.stand_in) {
            (None, _) => Ok(None),
            (Some(_), Some(ptx)) => {
                shared_host::from_stand_in(run, &run.target(&untimed(&self.case), ptx), sources, ledger)
            }
            (Some(lead), None) => shared_host::build(run, &self.case, self.arch, lead, sources, ledger),
        }
    }

    fn examine_checks(&self, context: &Context, on_host: OnHost, ledger: &mut Ledger) -> Examined {
        let mut all: Vec<_> = [Check::Build].into_iter().chain(context.later_checks()).collect();
        if let OnHost::Instead(_) = on_host {
            all.truncate(1);
        }
        // Every check asks for its jobs, whether or not an earlier one waits. The sanitizers take longest, and ask last.
        let mut in_turn = all.clone();
        in_turn.sort_by_key(|check| check.is_sanitizer());
        let mut checks = Vec::new();
        for check in in_turn {
            checks.extend(match checks::examine(check, context, ledger) {
                Ok(checked) => Some(checked),
                Err(missing) => without_outcome(check, missing),
            });
        }
        let has_ended = checks.len() == all.len();
        if !has_ended {
            checks.retain(|checked| matches!(checked.check, Check::Build | Check::Time));
            checks.iter_mut().for_each(|checked| checked.findings.clear());
            if !checks.iter().any(Checked::has_failed) {
                return Examined::Waiting;
            }
        }
        checks.sort_by_key(|checked| all.iter().position(|check| *check == checked.check));
        own_units::amend(&mut checks[0], context);
        if let OnHost::Instead(checked) | OnHost::Also(checked) = on_host {
            checks.insert(1, checked);
        }
        // The controller keeps this for every cell of every run that is under way.
        checks.shrink_to_fit();
        harm::weigh(&mut checks, &context.run.review.rules, harm::Kernels::InUse);
        let cell = Cell { reach: coverage::reach_of(context, ledger), ..self.cell(checks) };
        // A probe by itself only confirms what its batch has shown.
        if has_ended && offering::has_run(&cell) && self.case.generated().is_none_or(|it| it.tests.is_some()) {
            offering::offer(context, &cell.reach, ledger);
        }
        if has_ended { Examined::Finished(cell) } else { Examined::Slower(cell) }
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

pub(crate) fn build<'a>(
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
    let seen = head.ok().and_then(|head| head.built.findings.first());
    let base = base.map_err(|missing: Missing| missing.after_seeing(seen));
    Ok(context_of(run, target, base?, head?, alarm_rate))
}

fn context_of<'a>(
    run: &'a Run,
    target: Target,
    base: Option<Side<'a>>,
    head: Side<'a>,
    alarm_rate: f64,
) -> Context<'a> {
    Context { run, target, base, head, policy: Policy { threshold: run.options.threshold, alarm_rate } }
}

/// `None` while the outcome may still come.
pub(crate) fn without_outcome(check: Check, missing: Missing) -> Option<Checked> {
    Some(Checked::inconclusive(check, reason_for(missing)?))
}

/// `None` while the outcome may still come.
pub(crate) fn reason_for(missing: Missing) -> Option<Reason> {
    Some(match missing {
        Missing::Pending => return None,
        Missing::Fault(reason) => Reason::FarmFault(reason.into()),
        Missing::NoToolchain(why) => Reason::NoToolchain(why.into()),
        Missing::OverBudget => Reason::OverBudget,
        Missing::OverBudgetAfter(finding) => Reason::SeenAtHead(finding.title.clone()),
    })
}
