//! Builds a batch into a program at base and head, and runs or times each once to find suspects.

use super::{
    confirm::{Answer, Confirmer, EXAMINED, Suspect},
    reference::{self, Judgement},
    screen::Screen,
    summary::Swept,
};
use crate::{
    checks::{
        context::{Context, Programs, Start},
        coverage,
        ledger::{Ledger, Missing},
    },
    model::{
        Case, Check, Depth, Execute, Executed, Finding, Note, Probe, Program, Row, Status, Time, finding::difference,
        sweep::Trial, timing::FALSE_ALARM_RATE,
    },
    plan::cell::build,
};
use std::{collections::BTreeMap, sync::Arc};

const PROCESSES_FOR_A_SIDE: u32 = 2;
/// So few processes differ by up to one threshold by chance.
const THRESHOLDS_OF_A_SUSPECT: f64 = 1.5;

pub(super) fn examine<'a>(
    head: Screen<'a>,
    confirmer: Confirmer<'a>,
    probes: &[Probe<'a>],
    ledger: &mut Ledger<'a>,
    swept: &mut Swept,
) {
    let Some(mut probes) = those_that_build(head, confirmer, probes, ledger, swept) else { return };
    let run = head.run;
    let case = Arc::new(Case::for_batch(&run.project.name, &probes, Depth::Whole));
    probes.retain(|probe| swept.check != Check::Time || probe.trial() == Trial::Time);
    if probes.is_empty() {
        return;
    }
    let tried = build(run, &case, head.arch, confirmer.revisions, FALSE_ALARM_RATE, ledger).and_then(|cell| {
        let Start::With(programs) = cell.start(swept.check) else {
            let is_same = cell.same_program().is_some();
            *(if is_same { &mut swept.count.unaffected } else { &mut swept.count.unsupported }) += probes.len();
            swept.reach = coverage::reach_of(&cell, ledger);
            return Ok(());
        };
        let trier = Trier { cell: &cell, programs: &programs, probes: &probes, confirmer };
        if swept.check == Check::Time {
            trier.time(ledger, swept)?
        } else {
            trier.execute(ledger, swept)?
        };
        swept.reach = coverage::reach_of(&cell, ledger);
        swept.gpu = programs.gpu;
        Ok(())
    });
    if let Err(missing) = tried {
        swept.leave_open(missing, probes.len());
    }
}

/// On both sides. `None` if there are none, or if that is not known yet.
fn those_that_build<'a>(
    head: Screen<'a>,
    confirmer: Confirmer<'a>,
    probes: &[Probe<'a>],
    ledger: &mut Ledger<'a>,
    swept: &mut Swept,
) -> Option<Vec<Probe<'a>>> {
    let at_head = head.compile(probes, ledger);
    let at_base = confirmer.revisions.base.map(|source| Screen { source, ..head }.compile(probes, ledger));
    if let Some(&(missing, _)) = at_head.open.iter().chain(at_base.iter().flat_map(|base| &base.open)).next() {
        swept.leave_open(missing, probes.len());
        return None;
    }
    let mut regressions = at_head.failed.concat();
    regressions.retain(|failure| at_base.as_ref().is_some_and(|base| base.has_passed(&failure.probe)));
    let mut both = at_head.passed;
    both.retain(|probe| at_base.as_ref().is_none_or(|base| base.has_passed(probe)));
    swept.count.unsupported += probes.len() - both.len() - regressions.len();
    confirmer.build_failures(regressions, ledger, swept);
    (!both.is_empty()).then_some(both)
}

struct Trier<'a, 'b> {
    cell: &'b Context<'a>,
    programs: &'b Programs,
    probes: &'b [Probe<'a>],
    confirmer: Confirmer<'a>,
}

impl<'a> Trier<'a, '_> {
    fn execute(&self, ledger: &mut Ledger<'a>, swept: &mut Swept) -> Result<(), Missing<'a>> {
        let check = swept.check;
        let job = |program: &Program| Execute {
            target: self.cell.target.clone(),
            program: program.clone(),
            check,
            gpu: self.programs.gpu.clone(),
            round: 0,
        };
        let sides = ledger.ask_all(self.programs.base.iter().chain([&self.programs.head]).map(job))?;
        let nothing = Executed::default();
        let head = sides[sides.len() - 1];
        let base = if sides.len() > 1 { sides[0] } else { &nothing };
        let new = difference(&base.findings, &head.findings).into_iter().filter(|(status, _)| *status == Status::New);
        let new: Vec<_> = new.map(|(_, finding)| finding).collect();
        // Probes that go wrong in the same way are taken to have one cause, and the first stands for them.
        let mut answers: BTreeMap<String, Answer> = BTreeMap::new();
        for probe in self.probes {
            let name = probe.name();
            let failure = new.iter().find_map(|finding| what_went_wrong(finding, &name));
            let changes = if failure.is_none() { reference::changes(base, head, &name) } else { Vec::new() };
            let expected = match reference::judge(self.confirmer, probe, &changes, swept.arch, ledger) {
                Judgement::Unchanged => None,
                Judgement::Pending => continue,
                Judgement::Corrected => {
                    swept.notes.push(Note::Corrected { probe: name.clone(), scenario: changes[0].scenario.into() });
                    None
                }
                Judgement::Unexplained(change) => Some(format!("{}:{}", change.scenario, change.at_base)),
            };
            let Some(title) = failure.or(expected.is_some().then_some("gives another result than at base")) else {
                let has_run = head.results.contains_key(&name);
                *(if has_run { &mut swept.count.run } else { &mut swept.count.unsupported }) += 1;
                continue;
            };
            if answers.get(title).is_none_or(|&answer| answer == Answer::Unsupported) && answers.len() < EXAMINED {
                let suspect = Suspect { probe: probe.clone(), check, title: title.into(), expected };
                answers.insert(title.into(), self.confirmer.insist_on(&suspect, ledger, swept));
            }
            let is_unsupported = answers.get(title) == Some(&Answer::Unsupported);
            *(if is_unsupported { &mut swept.count.unsupported } else { &mut swept.count.failed }) += 1;
        }
        let is_nameless =
            |finding: &&Finding| self.probes.iter().all(|probe| what_went_wrong(finding, &probe.name()).is_none());
        if let Some(finding) = new.iter().find(is_nameless).filter(|_| answers.is_empty()) {
            self.find_the_probe_of(finding, ledger, swept);
        }
        Ok(())
    }

    /// A sanitizer names no probe. The usual one is likeliest, so the others wait for it.
    fn find_the_probe_of(&self, finding: &Finding, ledger: &mut Ledger<'a>, swept: &mut Swept) {
        let check = swept.check;
        let suspect =
            |probe: &Probe<'a>| Suspect { probe: probe.clone(), check, title: finding.title.clone(), expected: None };
        let known_before = swept.cells.len();
        for probes in self.probes.chunks(1).take(1).chain(self.probes.get(1..)) {
            let answers: Vec<_> = probes.iter().map(|it| self.confirmer.examine(&suspect(it), ledger, swept)).collect();
            if answers.contains(&Answer::Confirmed) {
                swept.cells.truncate(known_before + 1);
                swept.count.failed += 1;
                swept.count.run = swept.count.run.saturating_sub(1);
                return;
            } else if answers.contains(&Answer::Pending) {
                return;
            }
        }
        self.confirmer.insist_on(&suspect(&self.probes[0]), ledger, swept);
    }

    /// A rough timing, which only names a suspect. Deciding every row could hold the GPU for minutes.
    fn time(&self, ledger: &mut Ledger<'a>, swept: &mut Swept) -> Result<(), Missing<'a>> {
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
            let own = head.rows.iter().filter(|row| row.name.split('/').next() == Some(&name));
            let excess = |new: &Row| {
                let old = base.rows.iter().find(|old| old.name == new.name)?;
                Some((new.head_us - old.head_us) / self.cell.policy.threshold.at(old.head_us))
            };
            match own.filter_map(excess).reduce(f64::max) {
                None => swept.count.unsupported += 1,
                Some(thresholds) if thresholds > THRESHOLDS_OF_A_SUSPECT => slower.push((thresholds, probe)),
                Some(_) => swept.count.timed += 1,
            }
        }
        // A slowdown that a full timing of the probe does not show was chance.
        let worst = slower.iter().max_by(|(one, _), (other, _)| one.total_cmp(other));
        if let Some(&(_, probe)) = worst {
            let suspect = Suspect { probe: probe.clone(), check: Check::Time, title: "slower".into(), expected: None };
            match self.confirmer.examine(&suspect, ledger, swept) {
                Answer::Confirmed => swept.count.failed += slower.len(),
                _ => swept.count.cut += slower.len(),
            }
        }
        Ok(())
    }
}

/// A probe's own lines start with `FAIL: NAME`.
fn what_went_wrong<'a>(finding: &'a Finding, probe: &str) -> Option<&'a str> {
    finding.title.strip_prefix("FAIL: ")?.strip_prefix(probe)?.strip_prefix(' ')
}
