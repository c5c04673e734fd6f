//! The fault that is to stay, and whether a smaller version still has it.

use super::result::NoSymptom;
use crate::{
    checks::{build, context::Side},
    ledger::{Ledger, Missing},
};
use farm_diagnostics::sanitizer::NEAR_AN_ALLOCATION;
use farm_model::{
    Case, Check, Depth, Draft, Execute, Finding, GpuKind, Job, Kind, Run, Shrinking, Source, Target, text::pattern,
};
use std::sync::Arc;

/// A version that has lost a loop's end may take this many times as long as the case did, and at least so many seconds.
const SLOWER: f64 = 3.0;
const LEAST_SECONDS: u32 = 3;

pub(super) struct Symptom {
    pub target: Target,
    pub check: Check,
    pub finding: Finding,
    pub depth: Depth,
    /// What the case shows besides. A smaller version may show no more.
    background: Vec<Finding>,
    gpu: Option<GpuKind>,
    run_seconds: u32,
}

/// What one check of one revision gave.
struct Seen {
    findings: Vec<Finding>,
    /// It built, and ran if it was to.
    is_whole: bool,
    seconds: f64,
}

impl From<Missing<'_>> for NoSymptom {
    fn from(missing: Missing) -> Self {
        match missing {
            Missing::Pending => Self::Waiting,
            Missing::OverBudget | Missing::OverBudgetAfter(_) => Self::OverBudget,
            Missing::Fault(why) | Missing::NoToolchain(why) => Self::CutShort(why.into()),
        }
    }
}

fn look<'a>(
    run: &Run,
    target: &Target,
    source: &Source,
    check: Check,
    gpu: Option<&GpuKind>,
    ledger: &mut Ledger<'a>,
) -> Result<Seen, Missing<'a>> {
    let built = ledger.ask(run.build(target, source))?;
    let Some(program) = Side { source, built }.program().filter(|_| check != Check::Build) else {
        let findings = build::findings(built, &target.case.config.limits);
        return Ok(Seen { findings, is_whole: check == Check::Build && built.code.is_some(), seconds: 0.0 });
    };
    let job = Execute { target: target.clone(), program, check, gpu: gpu.cloned(), round: 0 };
    let executed = ledger.ask(job.clone())?;
    let seconds = ledger.outcome(&Job::Execute(job)).map_or(0.0, |outcome| outcome.seconds);
    Ok(Seen { findings: executed.findings.clone(), is_whole: executed.skipped.is_none(), seconds })
}

impl Symptom {
    /// A compile error goes before what a run shows, and a sanitizer's finding before the wrong result that it causes.
    pub fn find(run: &Run, shrinking: &Shrinking, ledger: &mut Ledger) -> Result<Self, NoSymptom> {
        let case = &run.cases[0].case;
        let gpu_for = |target: &Target| run.fleet.gpu_to_run(target.arch).map(|gpu| gpu.kind.clone());
        let mut targets: Vec<_> =
            case.arches(&run.options.arches).into_iter().map(|arch| run.target(case, arch)).collect();
        targets.sort_by_key(|target| gpu_for(target).is_none());
        let builds = ledger.ask_all(targets.iter().map(|target| run.build(target, &shrinking.source)))?;

        let mut places: Vec<_> = targets.iter().map(|target| (target, Check::Build)).collect();
        let mut lacks_gpu = false;
        for (target, built) in targets.iter().zip(builds) {
            let uses_gpu = built.code.as_ref().filter(|code| code.program.is_some()).map(|code| code.uses_gpu);
            let mut checks = case.checks(uses_gpu);
            checks.retain(|&check| check != Check::Time && uses_gpu.is_some());
            checks.sort_by_key(|check| !check.is_sanitizer());
            lacks_gpu |= checks.iter().any(|check| check.needs_gpu()) && gpu_for(&targets[0]).is_none();
            places.extend(
                checks
                    .into_iter()
                    .filter(|check| !check.needs_gpu() || gpu_for(target).is_some())
                    .map(|check| (target, check)),
            );
        }
        let wanted = pattern(shrinking.pattern.as_deref()).map_err(|error| NoSymptom::CutShort(error.to_string()))?;
        let mut unmatched = None;
        for (target, check) in places {
            let gpu = gpu_for(target).filter(|_| check.needs_gpu());
            let seen = look(run, target, &shrinking.source, check, gpu.as_ref(), ledger)?;
            let matches = |it: &&Finding| wanted.is_match(&format!("{} {} {}", it.title, it.function, it.file));
            let Some(finding) = seen.findings.iter().find(matches).cloned() else {
                unmatched = unmatched.or(seen.findings.first().map(|finding| finding.title.clone()));
                continue;
            };
            let run_seconds = ((SLOWER * seen.seconds) as u32).max(LEAST_SECONDS);
            let symptom = Self {
                target: target.clone(),
                check,
                finding,
                depth: Depth::Whole,
                background: seen.findings,
                gpu,
                run_seconds,
            };
            return symptom.verified(run, shrinking, ledger);
        }
        Err(unmatched.map_or(NoSymptom::NoFinding { lacks_gpu }, NoSymptom::NothingMatches))
    }

    fn verified(self, run: &Run, shrinking: &Shrinking, ledger: &mut Ledger) -> Result<Self, NoSymptom> {
        let Some(good) = &shrinking.good else {
            let is_the_programs_word = self.finding.kind == Kind::Failure
                || self.finding.signature.contains("assertion") && self.finding.file == self.target.case.config.source;
            return if is_the_programs_word { Err(NoSymptom::NeedsGoodRevision(self.finding.title)) } else { Ok(self) };
        };
        let seen = look(run, &self.target, good, self.check, self.gpu.as_ref(), ledger)?;
        if self.passes(&seen) {
            return Ok(self);
        }
        Err(NoSymptom::GoodRevisionFails(seen.findings.first().map_or("it skips itself".into(), |it| it.title.clone())))
    }

    fn passes(&self, seen: &Seen) -> bool {
        seen.is_whole
            && !self.finding.is_in(&seen.findings)
            && seen.findings.iter().all(|it| it.is_in(&self.background))
    }

    /// How many versions are tried at once.
    pub fn width(&self, run: &Run, shrinking: &Shrinking) -> usize {
        (run.fleet.build_slots as usize / (1 + usize::from(shrinking.good.is_some()))).max(2)
    }

    /// The finding as that version has it, if it does, and if the good revision still passes.
    pub fn shown_by<'a>(
        &self,
        case: &Arc<Case>,
        run: &Run,
        shrinking: &Shrinking,
        ledger: &mut Ledger<'a>,
    ) -> Result<Option<Finding>, Missing<'a>> {
        let mut look_at = |source: &Source, depth: Option<Depth>| {
            let draft = case.draft().cloned().expect("a smaller version is a draft");
            let mut case = case.with_draft(Draft { depth: depth.unwrap_or(draft.depth), ..draft });
            case.config.limits.run_seconds = case.config.limits.run_seconds.min(self.run_seconds);
            look(
                run,
                &Target { case: case.into(), ..self.target.clone() },
                source,
                self.check,
                self.gpu.as_ref(),
                ledger,
            )
        };
        let seen = look_at(&shrinking.source, None)?;
        // Without its allocation, any access is out of bounds.
        let is_as_near = |it: &&Finding| {
            it.excerpt.contains(NEAR_AN_ALLOCATION) || !self.finding.excerpt.contains(NEAR_AN_ALLOCATION)
        };
        let finding = seen.findings.iter().find(|it| it.signature == self.finding.signature).filter(is_as_near);
        let Some(finding) = finding.filter(|_| seen.findings.iter().all(|it| it.is_in(&self.background))) else {
            return Ok(None);
        };
        let at_good = shrinking.good.as_ref().map(|good| look_at(good, Some(Depth::Whole))).transpose()?;
        Ok(at_good.is_none_or(|seen| self.passes(&seen)).then(|| finding.clone()))
    }
}
