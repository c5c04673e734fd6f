//! Has CTest itself run what the farm cannot: first the tests that a change affects, and then the whole suite if one
//! fails that did not pass at base.

use super::steps::{Sides, Steps};
use crate::{
    checks::{
        ctest,
        repeats::{ROUNDS, Tries},
    },
    ledger::{Ledger, Missing},
};
use farm_model::{
    Check, Checked, CtestMember, CtestRun, CtestWork, Executed, GpuKind, Needs, Objects, Reason, Run, Selection,
    Status, Target, finding::difference_after,
};
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct CtestPlan<'p> {
    pub run: &'p Run,
    pub suite: &'p Target,
    pub sides: &'p Sides<Steps>,
}

pub(super) enum Tested {
    /// By member.
    Members(BTreeMap<String, Checked>),
    /// The real build fails anew, as in a command after a link.
    BrokenBuild(Box<Checked>),
}

/// The runs of one piece of work. Each side has one for each round.
struct Rounds<'a> {
    work: CtestWork,
    base: Vec<&'a CtestRun>,
    head: Vec<&'a CtestRun>,
}

impl CtestPlan<'_> {
    pub fn examine<'a>(&self, members: &[CtestMember], ledger: &mut Ledger<'a>) -> Result<Tested, Missing<'a>> {
        let needs = members.iter().map(|member| member.needs.clone()).fold(Needs::nothing(), Needs::and);
        let names = members.iter().map(|member| member.name.clone()).collect();
        let mut rounds = self.first_round(needs, Selection::Members(names), ledger)?;
        let mut wanted: BTreeSet<_> = rounds.head[0].members.keys().collect();
        if let Some(broken) = self.broken_build(&rounds) {
            return Ok(broken);
        }
        let seen = wanted.iter().find_map(|name| rounds.head[0].members[*name].findings.first());
        if wanted.iter().any(|name| self.tries(&rounds, name).is_some_and(|tries| ctest::is_in_doubt(&tries))) {
            rounds = self.first_round(Needs::Everything, Selection::All, ledger).map_err(|it| it.after_seeing(seen))?;
            wanted.retain(|name| rounds.head[0].members.contains_key(*name));
        }
        if wanted.iter().any(|name| self.tries(&rounds, name).is_some_and(|tries| tries.differ())) {
            rounds = self.ask(rounds.work, ROUNDS, ledger).map_err(|it| it.after_seeing(seen))?;
        }
        let check = if rounds.work.gpu.is_some() { Check::Run } else { Check::HostRun };
        let no_gpu = self.run.fleet.why_no_gpu(self.suite.arch.capability());
        let mut checks = BTreeMap::new();
        for name in wanted {
            let Some(tries) = self.tries(&rounds, name) else { continue };
            let mut checked = Checked { gpu: rounds.work.gpu.clone(), ..ctest::checked(check, tries, &no_gpu) };
            if rounds.fails_under_an_old_name(name) {
                checked.findings.iter_mut().for_each(|(status, _)| *status = Status::Existing);
            }
            // A test of CTest's own is named by the suite.
            checked.notes.retain(|_| self.sides.target(name).head.is_some());
            checks.insert(name.clone(), checked);
        }
        Ok(Tested::Members(checks))
    }

    /// On a core, and again on a GPU if a test asks for one.
    fn first_round<'a>(
        &self,
        needs: Needs,
        selection: Selection,
        ledger: &mut Ledger<'a>,
    ) -> Result<Rounds<'a>, Missing<'a>> {
        let on_a_core = self.ask(CtestWork { needs, selection, gpu: None, round: 0 }, 1, ledger)?;
        let asks = on_a_core.base.iter().chain(&on_a_core.head).any(|run| run.asked_for_a_gpu);
        match self.gpu().filter(|_| asks) {
            Some(gpu) => self.ask(CtestWork { gpu: Some(gpu), ..on_a_core.work }, 1, ledger),
            None => Ok(on_a_core),
        }
    }

    fn gpu(&self) -> Option<GpuKind> {
        self.run.fleet.gpu_to_run(self.suite.arch).map(|gpu| gpu.kind.clone())
    }

    fn ask<'a>(&self, work: CtestWork, rounds: u32, ledger: &mut Ledger<'a>) -> Result<Rounds<'a>, Missing<'a>> {
        let mut ask = |steps: &Option<Steps>| {
            let Some(steps) = steps else { return Ok(Vec::new()) };
            let objects = objects(steps, &work.needs, ledger)?;
            let job = |round| steps.ctest(CtestWork { round, ..work.clone() }, objects.clone());
            ledger.ask_all((0..rounds).map(job))
        };
        let base = ask(&self.sides.base);
        let head = ask(&self.sides.head)?;
        let seen = head[0].members.values().find_map(|member| member.findings.first());
        Ok(Rounds { base: base.map_err(|missing| missing.after_seeing(seen))?, head, work })
    }

    fn broken_build(&self, rounds: &Rounds) -> Option<Tested> {
        let at_base = rounds.base.first().map_or(&[][..], |run| &run.build_errors);
        let mut checked = Checked::inconclusive(Check::Build, Reason::DoesNotBuild);
        checked.findings = difference_after(&self.run.review.renames, at_base, &rounds.head[0].build_errors);
        checked.has_failed().then(|| Tested::BrokenBuild(checked.into()))
    }

    /// `None` if head did not have the member in every round.
    fn tries<'r>(&'r self, rounds: &Rounds<'r>, name: &str) -> Option<Tries<'r>> {
        let of = |runs: &[&'r CtestRun]| runs.iter().map(|run| run.members.get(name)).collect::<Option<Vec<_>>>();
        let base = of(&rounds.base).unwrap_or_default();
        Some(Tries { base, head: of(&rounds.head)?, renames: &self.run.review.renames })
    }
}

impl Rounds<'_> {
    /// Whether base lacks the test, and has one that head lacks which fails with the same words.
    fn fails_under_an_old_name(&self, name: &str) -> bool {
        let Some(base) = self.base.first().filter(|base| !base.members.contains_key(name)) else { return false };
        let head = self.head[0];
        let words = |test: &Executed| Vec::from_iter(test.findings.iter().map(|finding| finding.excerpt.clone()));
        let mut removed = base.members.iter().filter(|(name, _)| !head.members.contains_key(*name));
        removed.any(|(_, old)| words(old) == words(&head.members[name]))
    }
}

/// Other jobs compile them side by side, or have done so already. What one of those fails at is left to `make`.
fn objects<'a>(steps: &Steps, needs: &Needs, ledger: &mut Ledger<'a>) -> Result<Objects, Missing<'a>> {
    let all = &steps.configured.targets;
    let is_needed = |name: &String| match needs {
        Needs::Everything => true,
        Needs::Targets(names) => {
            names.contains(name)
                || names.iter().any(|it| steps.target(it).is_some_and(|it| it.target.needs.contains(name)))
        }
    };
    let targets = all.iter().filter(|target| is_needed(&target.name)).filter_map(|target| steps.target(&target.name));
    let units: Vec<_> = targets.flat_map(|steps| steps.target.units.iter().map(move |unit| (steps, unit))).collect();
    let built = ledger.ask_all(units.iter().map(|(steps, unit)| steps.compile(unit)))?;
    let archives = built.into_iter().map(|built| built.code.as_ref().and_then(|code| code.program.clone()));
    Ok(units.iter().zip(archives).filter_map(|((_, unit), archive)| Some((unit.object.clone(), archive?))).collect())
}
