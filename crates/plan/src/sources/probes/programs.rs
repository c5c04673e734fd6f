//! Builds a batch into a program at base and head, and runs or times each once to find suspects.

use super::{
    confirm::{Answer, Answers, Confirmer, EXAMINED, Suspect},
    old_faults,
    reference::{self, Judgement},
    screen::Screen,
    summary::BatchTally,
};
use crate::{
    cell::{Revisions, build},
    checks::{
        context::{Context, Programs, Start},
        coverage,
        repeats::Tries,
    },
    ledger::{Ledger, Missing},
    runnable::Runnable,
};
use farm_diagnostics::program::ProbeFailure;
use farm_model::{
    CellReach, Check, Depth, Executed, Finding, Note, Program, Reason, Row, Status, Time, finding::difference_after,
    sweep::Trial, timing::FALSE_ALARM_RATE,
};
use farm_probes::{probe::Probe, probe_case};
use std::sync::Arc;

const OTHER_RESULT: &str = "gives another result than at base";
const PROCESSES_FOR_A_SIDE: u32 = 2;
/// So few processes differ by up to one threshold by chance.
const THRESHOLDS_OF_A_SUSPECT: f64 = 1.5;

pub(super) fn examine<'a>(
    head: Screen<'a>,
    confirmer: Confirmer<'a>,
    probes: &[Probe<'a>],
    ledger: &mut Ledger<'a>,
    tally: &mut BatchTally,
) {
    let Some(Building { on_both_sides, at_head_alone }) = those_that_build(head, confirmer, probes, ledger, tally)
    else {
        return;
    };
    try_together(head, confirmer, confirmer.revisions, on_both_sides.clone(), ledger, tally);
    if head.run.review.hunt.is_some() && tally.check != Check::Time && tally.cells.is_empty() && !ledger.wants_more() {
        // What lacks the time for this has still been held against base.
        old_faults::examine(head, &on_both_sides, ledger, tally).ok();
    }
    // What the change adds has no result or time to compare, and must still not fail.
    if tally.check != Check::Time {
        try_together(head, confirmer, Revisions { base: None, ..confirmer.revisions }, at_head_alone, ledger, tally);
    }
}

fn try_together<'a>(
    head: Screen<'a>,
    confirmer: Confirmer<'a>,
    revisions: Revisions<'a>,
    mut probes: Vec<Probe<'a>>,
    ledger: &mut Ledger<'a>,
    tally: &mut BatchTally,
) {
    if probes.is_empty() {
        return;
    }
    let run = head.run;
    let case = Arc::new(probe_case::of_batch(&run.project.name, &probes, Depth::Whole));
    probes.retain(|probe| tally.check != Check::Time || probe.trial() == Trial::Time);
    if probes.is_empty() {
        return;
    }
    let tried = build(run, &case, head.arch, revisions, FALSE_ALARM_RATE, ledger).and_then(|cell| {
        let Start::With(programs) = cell.start(tally.check) else {
            match cell.head.built.findings.first().filter(|_| cell.head.code().is_none()) {
                Some(error) => tally.gaps.push(Reason::OnlyInABatch(error.title.clone()).into()),
                None => tally.count.unaffected += probes.len(),
            }
            tally.reach.extend(reach_of(&cell, ledger));
            return Ok(());
        };
        let reach = reach_of(&cell, ledger);
        if matches!(tally.check, Check::Run | Check::HostRun) && probes[0].steered_to.is_none() {
            ledger.offer(Runnable::new(run, &cell.target, tally.check == Check::Run, &reach));
        }
        let trier = Trier { cell: &cell, programs: &programs, probes: &probes, confirmer };
        if tally.check == Check::Time {
            trier.time(ledger, tally)?
        } else {
            trier.execute(ledger, tally)?
        };
        tally.reach.extend(reach);
        tally.gpu = programs.gpu;
        Ok(())
    });
    if let Err(missing) = tried {
        tally.leave_open(missing, probes.len());
    }
}

/// A program that base cannot build reaches the change like any other.
fn reach_of(cell: &Context, ledger: &Ledger) -> Vec<CellReach> {
    let with_a_base = Context { base: cell.base.or(Some(cell.head)), target: cell.target.clone(), ..*cell };
    let mut reach = coverage::reach_of(&with_a_base, ledger);
    reach.iter_mut().filter(|_| cell.base.is_none()).for_each(|file| file.removed.clear());
    reach
}

struct Building<'a> {
    /// Or at head, if there is no base.
    on_both_sides: Vec<Probe<'a>>,
    at_head_alone: Vec<Probe<'a>>,
}

/// `None` if that is not known.
fn those_that_build<'a>(
    head: Screen<'a>,
    confirmer: Confirmer<'a>,
    probes: &[Probe<'a>],
    ledger: &mut Ledger<'a>,
    tally: &mut BatchTally,
) -> Option<Building<'a>> {
    let at_head = head.compile(probes, ledger);
    let at_base = confirmer.revisions.base.map(|source| Screen { source, ..head }.compile(probes, ledger));
    if let Some(&(missing, _)) = at_head.open.iter().chain(at_base.iter().flat_map(|base| &base.open)).next() {
        let is_cut = matches!(missing, Missing::OverBudget);
        let failed = if is_cut { at_head.failed } else { Vec::new() };
        tally.leave_open(missing, probes.len() - failed.iter().map(Vec::len).sum::<usize>());
        confirmer.compare_failures(head, failed, ledger, tally);
        return None;
    }
    let mut regressions = at_head.failed.concat();
    regressions.retain(|failure| at_base.as_ref().is_some_and(|base| base.has_passed(&failure.probe)));
    tally.count.unsupported += probes.len() - at_head.passed.len() - regressions.len();
    confirmer.build_failures(regressions, ledger, tally);
    let builds_at_base = |probe: &Probe| at_base.as_ref().is_none_or(|base| base.has_passed(probe));
    let (on_both_sides, at_head_alone) = at_head.passed.into_iter().partition(builds_at_base);
    Some(Building { on_both_sides, at_head_alone })
}

struct Trier<'a, 'b> {
    cell: &'b Context<'a>,
    programs: &'b Programs,
    probes: &'b [Probe<'a>],
    confirmer: Confirmer<'a>,
}

impl<'a> Trier<'a, '_> {
    fn execute(&self, ledger: &mut Ledger<'a>, tally: &mut BatchTally) -> Result<(), Missing<'a>> {
        let check = tally.check;
        let tries = match Tries::once(check, self.cell, self.programs, ledger) {
            Err(Missing::OverBudgetAfter(_)) => {
                ledger.go_on_to_confirm();
                Tries::once(check, self.cell, self.programs, ledger)?
            }
            tries => tries?,
        };
        let nothing = Executed::default();
        let head = tries.head[0];
        let base = tries.base.first().copied().unwrap_or(&nothing);
        let sorted = difference_after(tries.renames, &base.findings, &head.findings);
        let new: Vec<_> = sorted.iter().filter(|(status, _)| *status == Status::New).map(|(_, it)| it).collect();
        let mut answers = Answers::default();
        for probe in self.probes {
            let name = probe.name();
            let failure = new.iter().find(|finding| probe_of(finding) == Some(&name));
            let changes = if failure.is_none() { reference::changes(base, head, &name) } else { Vec::new() };
            let expected = match reference::judge(self.confirmer, probe, &changes, tally.arch, ledger) {
                Judgement::Unchanged => None,
                Judgement::Pending => continue,
                Judgement::Corrected => {
                    tally.notes.push(Note::Corrected { probe: name.clone(), scenario: changes[0].scenario.into() });
                    None
                }
                Judgement::Unexplained(change) => Some(format!("{}:{}", change.scenario, change.at_base)),
            };
            let Some(title) = failure.map(|it| it.title.as_str()).or(expected.is_some().then_some(OTHER_RESULT)) else {
                if head.results.contains_key(&name) {
                    tally.count.run += 1;
                } else if head.findings.iter().any(|finding| probe_of(finding) == Some(&name)) {
                    tally.count.unsupported += 1;
                } else {
                    // The program ended before its turn, or the machine had no room for its inputs.
                    tally.count.cut += 1;
                }
                continue;
            };
            let way = ProbeFailure::in_line(title).map_or(title.into(), |it| format!("{} {}", it.what, it.scenario));
            if answers.is_open(&way) {
                let suspect = Suspect { probe: probe.clone(), check, title: title.into(), expected };
                answers.0.insert(way.clone(), self.confirmer.insist_on(&suspect, ledger, tally));
            }
            let is_unsupported = answers.0.get(&way) == Some(&Answer::Unsupported);
            *(if is_unsupported { &mut tally.count.unsupported } else { &mut tally.count.failed }) += 1;
        }
        let is_explained = answers.0.values().any(|answer| *answer != Answer::Unsupported);
        if let Some(finding) = new.iter().find(|finding| probe_of(finding).is_none()).filter(|_| !is_explained) {
            self.find_the_probe_of(finding, ledger, tally);
        }
        Ok(())
    }

    /// A sanitizer names no probe. The usual one is likeliest, so the others wait for it.
    fn find_the_probe_of(&self, finding: &Finding, ledger: &mut Ledger<'a>, tally: &mut BatchTally) {
        let check = tally.check;
        let suspect =
            |probe: &Probe<'a>| Suspect { probe: probe.clone(), check, title: finding.title.clone(), expected: None };
        let known_before = tally.cells.len();
        for probes in self.probes.chunks(1).take(1).chain(self.probes.get(1..)) {
            let answers: Vec<_> = probes.iter().map(|it| self.confirmer.examine(&suspect(it), ledger, tally)).collect();
            if answers.contains(&Answer::Confirmed) {
                tally.cells.truncate(known_before + 1);
                tally.count.failed += 1;
                tally.count.run = tally.count.run.saturating_sub(1);
                return;
            } else if answers.contains(&Answer::Pending) {
                return;
            }
        }
        self.confirmer.insist_on(&suspect(&self.probes[0]), ledger, tally);
    }

    /// A rough timing, which only names a suspect. Deciding every row could hold the GPU for minutes.
    fn time(&self, ledger: &mut Ledger<'a>, tally: &mut BatchTally) -> Result<(), Missing<'a>> {
        let job = |program: &Program| Time {
            target: self.cell.target.clone(),
            base: None,
            head: program.clone(),
            gpu: self.programs.gpu.clone().expect("timing starts only with a GPU"),
            policy: self.cell.policy,
            budget: None,
            only: None,
            same_kernels: Vec::new(),
            is_urgent: false,
            quick: Some(PROCESSES_FOR_A_SIDE),
            round: 0,
        };
        let sides = ledger.ask_all(self.programs.base.iter().chain([&self.programs.head]).map(job))?;
        let (base, head) = (sides[0], sides[sides.len() - 1]);
        let mut slower = Vec::new();
        for probe in self.probes {
            let name = probe.name();
            let is_own = |row: &Row| row.name.split('/').next() == Some(&name);
            let own = head.rows.iter().filter(|row| is_own(row));
            let excess = |new: &Row| {
                let old = base.rows.iter().find(|old| old.name == new.name)?;
                Some((new.head_us - old.head_us) / self.cell.policy.threshold.at(old.head_us))
            };
            match own.filter_map(excess).reduce(f64::max) {
                // Running it tells why.
                None if base.rows.iter().any(is_own) => tally.count.cut += 1,
                None => tally.count.unsupported += 1,
                Some(thresholds) if thresholds > THRESHOLDS_OF_A_SUSPECT => slower.push((thresholds, probe)),
                Some(_) => tally.count.timed += 1,
            }
        }
        slower.sort_by(|(one, _), (other, _)| other.total_cmp(one));
        for (index, &(_, probe)) in slower.iter().enumerate() {
            let suspect = Suspect { probe: probe.clone(), check: Check::Time, title: "slower".into(), expected: None };
            let answer =
                if index < EXAMINED { self.confirmer.examine(&suspect, ledger, tally) } else { Answer::OverBudget };
            match answer {
                // Only a full timing of that very probe shows that it was chance.
                Answer::NotShown | Answer::Unsupported => {
                    tally.count.timed += 1;
                    continue;
                }
                Answer::Confirmed => tally.count.failed += slower.len() - index,
                Answer::Pending | Answer::OverBudget => tally.count.cut += slower.len() - index,
            }
            break;
        }
        Ok(())
    }
}

fn probe_of(finding: &Finding) -> Option<&str> {
    ProbeFailure::in_line(&finding.title).map(|failure| failure.probe)
}
