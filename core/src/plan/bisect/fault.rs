//! Bisects a finding. Only its own signature is bad; a point that fails in another way is skipped.

use super::{
    answer,
    lab::Lab,
    search::{Costs, Next, Search, Seen},
};
use crate::{
    checks::ledger::{Ledger, Missing},
    model::{
        Answer, Built, Check, Digest, Execute, Executed, Finding, Job, Program, Report, Reported, Sighting, Status,
        kernel, text::counted,
    },
    render::reproduce,
};
use std::{collections::HashMap, ops::Range};

pub(super) struct Fault {
    pub check: Check,
    pub finding: Finding,
    /// What both ends have besides.
    pub background: Vec<Finding>,
    /// How often the good and the bad end have been run.
    pub tried: [u32; 2],
    /// It is a rise in resources over the good end.
    pub is_relative: bool,
}

fn job(lab: &Lab, index: usize, program: &Program, check: Check, round: u32) -> Execute {
    let gpu = lab.gpu().filter(|_| check.needs_gpu()).map(|gpu| gpu.kind.clone());
    Execute { target: lab.target(index), program: program.clone(), check, gpu, round }
}

/// Runs a program, if there is one, once for each round.
pub(super) fn execute<'a>(
    lab: &Lab<'a>,
    ledger: &mut Ledger<'a>,
    index: usize,
    program: Option<Program>,
    check: Check,
    rounds: Range<u32>,
) -> Result<Vec<&'a Executed>, Missing<'a>> {
    let jobs =
        program.iter().flat_map(|program| rounds.clone().map(move |round| job(lab, index, program, check, round)));
    ledger.ask_all(jobs)
}

impl Fault {
    /// What the findings of one build or run say of the fault: whether it is there, or `None` if they cannot.
    fn is_in(&self, findings: &[Finding]) -> Option<bool> {
        let hides_it = |other: &Finding| other.kind.cuts_short() || !other.is_in(&self.background);
        Some(self.finding.is_in(findings)).filter(|&shown| shown || !findings.iter().any(hides_it))
    }

    fn in_build(&self, lab: &Lab, built: &Built) -> Seen {
        let mut findings = lab.findings(built);
        if let (true, Some(good), Some(code)) =
            (self.is_relative, lab.built[&0].and_then(|good| good.code.as_ref()), &built.code)
        {
            let risen = kernel::regressions(
                &kernel::changed(&good.kernels, &code.kernels),
                lab.target(0).arch.capability(),
                &lab.selected.case.config.limits,
            );
            findings.extend(risen);
        }
        // A build that went through has shown all its faults, whatever else is wrong with it.
        let shown = self.finding.is_in(&findings);
        let is_known = self.is_in(&findings).is_some() && !self.is_relative || shown || built.code.is_some();
        if is_known { Seen::Tried { shown: shown.into(), tries: 1 } } else { Seen::Broken }
    }

    fn in_runs(&self, before: Seen, runs: &[&Executed]) -> Seen {
        let answers: Vec<_> =
            runs.iter().filter(|run| run.skipped.is_none()).filter_map(|run| self.is_in(&run.findings)).collect();
        let (shown, tries) = (answers.iter().filter(|shown| **shown).count() as u32, answers.len() as u32);
        match before {
            Seen::Tried { shown: shown_before, tries: tried } if tries > 0 || shown_before > 0 => {
                Seen::Tried { shown: shown_before + shown, tries: tried + tries }
            }
            _ if tries == 0 => Seen::Broken,
            _ => Seen::Tried { shown, tries },
        }
    }
}

struct Hunt<'h, 'a> {
    lab: &'h mut Lab<'a>,
    fault: &'h Fault,
    seen: Vec<Seen>,
    /// How many rounds each program has been run, and how they went.
    runs: HashMap<Digest, (u32, Seen)>,
}

impl<'a> Hunt<'_, 'a> {
    /// Builds points, and runs each so many more times.
    fn probe(&mut self, ledger: &mut Ledger<'a>, probes: &[(usize, u32)]) -> Result<(), Missing<'a>> {
        self.lab.build(ledger, &probes.iter().map(|(index, _)| *index).collect::<Vec<_>>())?;
        let mut waiting = Ok(());
        for &(index, tries) in probes {
            if self.fault.check == Check::Build {
                self.seen[index] =
                    self.lab.built[&index].map_or(Seen::Broken, |built| self.fault.in_build(self.lab, built));
                continue;
            }
            let Some(program) = self.lab.program(index) else {
                self.seen[index] = Seen::Broken;
                continue;
            };
            let (rounds, so_far) = self.runs.entry(program.fingerprint.clone()).or_default();
            if self.seen[index] == Seen::Unbuilt && *rounds > 0 {
                // Its twin has the tries, and counting them twice would overstate them.
                self.seen[index] =
                    if *so_far == Seen::Broken { Seen::Broken } else { Seen::Tried { shown: 0, tries: 0 } };
                continue;
            }
            *rounds += tries;
            match execute(self.lab, ledger, index, Some(program), self.fault.check, *rounds - tries..*rounds) {
                Ok(runs) => {
                    (self.seen[index], *so_far) =
                        (self.fault.in_runs(self.seen[index], &runs), self.fault.in_runs(*so_far, &runs))
                }
                Err(Missing::Fault(_)) if index != self.lab.last() => self.seen[index] = Seen::Broken,
                Err(missing) => waiting = Err(missing),
            }
        }
        waiting
    }

    /// What is known of a point's program, from all its twins.
    fn pooled(&self, index: usize) -> Seen {
        self.lab
            .program(index)
            .and_then(|program| self.runs.get(&program.fingerprint))
            .map_or(self.seen[index], |(_, seen)| *seen)
    }

    fn sighting(&self, index: usize) -> Option<Sighting> {
        match self.pooled(index) {
            Seen::Unbuilt => None,
            Seen::Broken => Some(Sighting::Skipped),
            Seen::Tried { shown, .. } => Some(if shown > 0 { Sighting::Bad } else { Sighting::Good }),
        }
    }

    fn evidence(&self, index: usize) -> String {
        let title = &self.fault.finding.title;
        match (self.fault.check, self.pooled(index)) {
            (Check::Build, Seen::Tried { shown: 0, .. }) => "it builds without the fault".into(),
            (Check::Build, Seen::Tried { .. }) => title.clone(),
            (check, Seen::Tried { shown: 0, tries }) => {
                format!("no sign of it in {} of {check}", counted(tries, "run"))
            }
            (check, Seen::Tried { shown, tries }) => {
                format!("{title}, in {shown} of {} of {check}", counted(tries, "run"))
            }
            _ => "it fails in another way".into(),
        }
    }

    fn costs(&self, ledger: &Ledger) -> Option<Costs> {
        let (lab, last) = (&*self.lab, self.lab.last());
        let run = job(lab, last, &lab.program(last).filter(|_| self.fault.check != Check::Build)?, self.fault.check, 0);
        let seconds = |job| ledger.outcome(&job).map_or(1.0, |outcome| outcome.seconds).max(0.05);
        Some(Costs {
            compile: seconds(Job::Build(lab.run.build(&lab.target(last), &lab.point(last).source))),
            run: seconds(Job::Execute(run)),
        })
    }
}

pub(super) fn bisect<'a>(
    lab: &mut Lab<'a>,
    ledger: &mut Ledger<'a>,
    fault: &Fault,
    report: &mut Report,
) -> Result<(), Missing<'a>> {
    let (last, name) = (lab.last(), lab.selected.case.name.clone());
    answer::bisected(report).looking_for = format!("{} ({name} on {})", fault.finding.title, lab.target(0).arch);
    let guesses = lab.built.keys().copied().filter(|index| (1..last).contains(index)).map(|index| (index, 1));
    let first_round: Vec<_> = [(last, fault.tried[1]), (0, fault.tried[0])].into_iter().chain(guesses).collect();
    let mut hunt = Hunt { lab, fault, seen: vec![Seen::Unbuilt; last + 1], runs: HashMap::new() };
    hunt.probe(ledger, &first_round)?;
    if hunt.seen[0] == Seen::Broken {
        report.notes.push(format!(
            "The good end {} fails in another way, so the fault may be older still.",
            hunt.lab.point(0).label()
        ));
    }
    let step = loop {
        // A twin of a point that has shown the fault is as bad as it is.
        let mut seen = hunt.seen.clone();
        let first_bad =
            hunt.lab.built.keys().copied().find(|&index| matches!(hunt.pooled(index), Seen::Tried { shown: 1.., .. }));
        if let Some(Seen::Tried { shown: shown @ 0, tries }) = first_bad.map(|index| &mut seen[index]) {
            (*shown, *tries) = (1, *tries + 1);
        }
        if first_bad == Some(0) {
            let bisected = answer::bisected(report);
            bisected.message = format!(
                "Both ends are bad: the program of {} shows the fault too, now and then.",
                hunt.lab.point(0).label()
            );
            (bisected.outcome, bisected.candidates) = (Answer::Invalid, Vec::new());
            return Ok(());
        }
        let search =
            Search { priors: &hunt.lab.priors(), seen: &seen, flaky: hunt.costs(ledger), slots: hunt.lab.slots() };
        let belief = search.belief();
        answer::probed(
            hunt.lab,
            hunt.lab.built.keys().filter_map(|&index| Some((index, hunt.sighting(index)?, None))),
            report,
        );
        answer::narrowed_to(hunt.lab, ledger, &[belief.range()], belief.confidence(), report);
        match search.next(&belief) {
            Next::Try { points, tries } => {
                if points.iter().all(|&index| seen[index] == Seen::Unbuilt) {
                    let symptom = [&*fault.finding.title, &fault.finding.function, &fault.finding.file].join(" ");
                    hunt.lab.confirm_early(ledger, belief.range(), &points, &symptom);
                }
                hunt.probe(ledger, &points.into_iter().map(|index| (index, tries)).collect::<Vec<_>>())?
            }
            Next::Found { step } => break step,
            Next::Stuck => {
                let (good, bad) = belief.range();
                let skipped = (good..=bad).filter(|&index| seen[index] == Seen::Broken).count();
                answer::bisected(report).message = match skipped {
                    0 => "The fault shows too seldom, or too much by chance, to tell them apart.".into(),
                    count => format!(
                        "They cannot be told apart: {count} of those tried failed in another way, and were skipped."
                    ),
                };
                return Ok(());
            }
        }
    };

    let evidence = [hunt.evidence(step - 1), hunt.evidence(step)];
    let tries = if let Seen::Tried { shown: shown @ 1.., tries } = hunt.pooled(step) {
        if shown == tries { 1 } else { 4 * tries / shown }
    } else {
        1
    };
    if !answer::confirmed(lab, ledger, &[step], fault.check != Check::Build, report)? {
        return Ok(());
    }
    let built = lab.built[&step].map(|built| lab.findings(built)).unwrap_or_default();
    let runs =
        execute(lab, ledger, step, lab.program(step).filter(|_| fault.check != Check::Build), fault.check, 0..1)?;
    let finding = built
        .iter()
        .chain(runs.iter().flat_map(|run| &run.findings))
        .find(|found| found.signature == fault.finding.signature);
    let (finding, target) = (finding.unwrap_or(&fault.finding).clone(), lab.target(step));
    let reproduce = Some(reproduce::at(lab.run, lab.selected, &target, fault.check, &lab.point(step).source));
    let (status, suspect) = (if lab.bisection.finds_fix { Status::Fixed } else { Status::New }, finding.file.clone());
    report.findings.push(Reported {
        case: name,
        arch: Some(target.arch),
        check: Some(fault.check),
        status,
        finding,
        reproduce,
    });
    answer::name(lab, ledger, step, evidence, None, report);
    answer::bisected(report).files = lab.narrow(ledger, step, &suspect, |lab, ledger, source, built| {
        let seen = match fault.check {
            Check::Build => fault.in_build(lab, built),
            check => {
                let program = lab.program_of(source, built);
                fault.in_runs(Seen::Unbuilt, &execute(lab, ledger, step, program, check, 0..tries)?)
            }
        };
        Ok(matches!(seen, Seen::Tried { shown, .. } if (shown > 0) != lab.bisection.finds_fix))
    })?;
    Ok(())
}
