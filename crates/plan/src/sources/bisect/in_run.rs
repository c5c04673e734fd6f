//! Bisects what a run of the program shows, which it may do only now and then.

use super::{
    belief::Observation,
    builds::Builds,
    culprit::{self, Same},
    files,
    result::{Difference, Probe, Record, Stop},
    search::{Interval, Predicate, Round, search},
    strategy::Costs,
    wanted::{Wanted, only_step},
};
use crate::{
    checks::context::Side,
    ledger::{Ledger, Missing, side_by_side},
};
use farm_model::{Check, Digest, Execute, Executed, Finding, Job, Program, Skipped};
use std::{collections::HashMap, ops::Range};

/// A mixture of files is run often enough to show a flaky fault this many times, on average.
const EXPECTED_SHOWINGS: u32 = 4;

pub(super) struct RunFailure {
    pub check: Check,
    pub wanted: Wanted,
    /// How often the ends were run to verify them.
    pub runs_at_good_end: u32,
    pub runs_at_bad_end: u32,
}

impl RunFailure {
    /// Adds what these runs say to what was seen before.
    fn observe(&self, before: Observation, runs: &[&Executed]) -> Observation {
        let mut shown = 0;
        let mut tries = 0;
        for run in runs.iter().filter(|run| run.skipped.is_none()) {
            let seen = self.wanted.observe(&run.findings);
            shown += u32::from(seen.is_bad());
            tries += seen.tries();
        }
        match before {
            _ if tries == 0 && !before.is_bad() => Observation::Broken,
            Observation::Tried { shown: shown_before, tries: tries_before } => {
                Observation::Tried { shown: shown_before + shown, tries: tries_before + tries }
            }
            Observation::Unbuilt | Observation::Broken => Observation::Tried { shown, tries },
        }
    }
}

/// The first run of a program, with the toolkit of `point`.
fn job(builds: &Builds, point: usize, program: Program, check: Check) -> Execute {
    let gpu = builds.gpu().filter(|_| check.needs_gpu()).map(|gpu| gpu.kind.clone());
    Execute { target: builds.target(point), program, check, gpu, round: 0 }
}

fn repeat<'a>(ledger: &mut Ledger<'a>, job: Execute, rounds: Range<u32>) -> Result<Vec<&'a Executed>, Missing<'a>> {
    ledger.ask_all(rounds.map(|round| Execute { round, ..job.clone() }))
}

/// All that the first runs of a point's program show. Nothing, if it has no program.
pub(super) fn findings<'a>(
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
    point: usize,
    check: Check,
    runs: u32,
) -> Result<Vec<Finding>, Missing<'a>> {
    let Some(program) = builds.program(point) else { return Ok(Vec::new()) };
    let runs = repeat(ledger, job(builds, point, program, check), 0..runs)?;
    Ok(runs.iter().flat_map(|run| run.findings.clone()).collect())
}

/// What a sanitizer shows in the point's very own program. The one that stands for it may have other line numbers.
fn with_its_own_lines<'a>(
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
    point: usize,
    check: Check,
) -> Result<Vec<Finding>, Missing<'a>> {
    let mut built = builds.built(point).filter(|_| check.is_sanitizer());
    if built.is_some_and(|built| built.skipped() != Skipped::Nothing) {
        built = builds.ask(ledger, point, builds.job(point).repeated())?;
    }
    let own = built.and_then(|built| Side { source: builds.source(point), built }.program());
    let Some(program) = own else { return Ok(Vec::new()) };
    Ok(ledger.ask(job(builds, point, program, check))?.findings.clone())
}

/// The runs of one program, at whichever points.
#[derive(Default)]
struct ProgramRuns {
    count: u32,
    seen: Observation,
}

struct ShowsInRun<'s, 'a> {
    failure: &'s RunFailure,
    builds: &'s mut Builds<'a>,
    ledger: &'s mut Ledger<'a>,
    /// By point. A run counts at one point only, though others may have the same program.
    seen: Vec<Observation>,
    /// By fingerprint.
    programs: HashMap<Digest, ProgramRuns>,
}

impl<'a> ShowsInRun<'_, 'a> {
    /// Takes over the runs that verified the ends, and runs once whatever was built beside them.
    fn start(&mut self) -> Result<(), Missing<'a>> {
        let bad_end = self.builds.bad_end();
        let between: Vec<_> = self.builds.points().filter(|point| (1..bad_end).contains(point)).collect();
        self.run(bad_end, self.failure.runs_at_bad_end)?;
        self.run(0, self.failure.runs_at_good_end)?;
        self.run_all(&between, 1)
    }

    fn run_all(&mut self, points: &[usize], tries: u32) -> Result<(), Missing<'a>> {
        side_by_side(points.iter().map(|&point| self.run(point, tries)))?;
        Ok(())
    }

    /// Runs a built point so many more times.
    fn run(&mut self, point: usize, tries: u32) -> Result<(), Missing<'a>> {
        let Some(program) = self.builds.program(point) else {
            self.seen[point] = Observation::Broken;
            return Ok(());
        };
        let so_far = self.programs.entry(program.fingerprint.clone()).or_default();
        if self.seen[point] == Observation::Unbuilt && so_far.count > 0 {
            // Another point has this program's runs, and counting them twice would overstate them.
            self.seen[point] = match so_far.seen {
                Observation::Broken => Observation::Broken,
                _ => Observation::Tried { shown: 0, tries: 0 },
            };
            return Ok(());
        }
        let rounds = so_far.count..so_far.count + tries;
        so_far.count = rounds.end;
        match repeat(self.ledger, job(self.builds, point, program, self.failure.check), rounds) {
            Ok(runs) => {
                self.seen[point] = self.failure.observe(self.seen[point], &runs);
                so_far.seen = self.failure.observe(so_far.seen, &runs);
            }
            // The search can do without any point but the bad end.
            Err(Missing::Fault(_)) if point != self.builds.bad_end() => self.seen[point] = Observation::Broken,
            Err(missing) => return Err(missing),
        }
        Ok(())
    }

    /// What is known of a point's program, from all the points that have it.
    fn pooled(&self, point: usize) -> Observation {
        let runs = self.builds.fingerprint(point).and_then(|fingerprint| self.programs.get(fingerprint));
        runs.map_or(self.seen[point], |runs| runs.seen)
    }
}

impl Predicate for ShowsInRun<'_, '_> {
    type Error = Stop;

    fn observe(&mut self) -> Result<Vec<Interval>, Stop> {
        let mut seen = self.seen.clone();
        if let Some(first_bad) = self.builds.points().find(|&point| self.pooled(point).is_bad()) {
            if first_bad == 0 {
                return Err(Stop::GoodEndIsFlaky);
            }
            // Its program has shown the fault, if only at another point.
            if let Observation::Tried { shown: 0, tries } = seen[first_bad] {
                seen[first_bad] = Observation::Tried { shown: 1, tries: tries + 1 };
            }
        }
        Ok(vec![Interval { start: 0, seen }])
    }

    fn test(&mut self, round: &Round) -> Result<(), Stop> {
        if round.points.iter().all(|&point| self.seen[point] == Observation::Unbuilt) {
            culprit::confirm_early(self.builds, self.ledger, round.spans[0], &round.points);
        }
        self.builds.build(self.ledger, &round.points)?;
        Ok(self.run_all(&round.points, round.tries)?)
    }

    fn builds(&self) -> &Builds<'_> {
        self.builds
    }

    /// As measured at the bad end.
    fn flakiness(&self) -> Option<Costs> {
        let bad_end = self.builds.bad_end();
        let run = job(self.builds, bad_end, self.builds.program(bad_end)?, self.failure.check);
        let seconds = |job| self.ledger.outcome(&job).map_or(1.0, |outcome| outcome.seconds).max(0.05);
        Some(Costs { compile: seconds(Job::Build(self.builds.job(bad_end))), run: seconds(Job::Execute(run)) })
    }
}

pub(super) fn bisect<'a>(
    failure: &RunFailure,
    builds: &mut Builds<'a>,
    ledger: &mut Ledger<'a>,
    record: &mut Record,
) -> Result<(), Stop> {
    let check = failure.check;
    builds.hints.add_finding(&failure.wanted.finding);
    let slots = builds.slots();
    let seen = vec![Observation::Unbuilt; builds.bad_end() + 1];
    let mut predicate = ShowsInRun { failure, builds, ledger, seen, programs: HashMap::new() };
    predicate.start()?;
    record.good_end_is_broken = predicate.seen[0] == Observation::Broken;
    let ending = search(&mut predicate, slots, &mut record.suspects);
    record.probes = predicate.builds.points().filter_map(|point| Probe::of(point, predicate.pooled(point))).collect();
    let step = only_step(ending?)?;
    let good = predicate.pooled(step - 1);
    let bad = predicate.pooled(step);

    culprit::confirm(builds, ledger, &[step], Same::FindingsAndProgram, record)?;
    let mut shown = with_its_own_lines(builds, ledger, step, check)?;
    shown.extend(findings(builds, ledger, step, check, 1)?);
    let finding = failure.wanted.as_among(&shown);
    let suspect = finding.file.clone();
    record.culprits.push(culprit::name(builds, ledger, step, Difference::InRun { check, finding, good, bad }));

    let tries = match bad {
        Observation::Tried { shown: shown @ 1.., tries } if shown < tries => EXPECTED_SHOWINGS * tries / shown,
        _ => 1,
    };
    files::narrow(builds, ledger, step, &suspect, record, |builds, ledger, mixture| {
        let Some(program) = builds.add_program(&mixture.source, mixture.built) else { return Ok(Observation::Broken) };
        let runs = repeat(ledger, job(builds, step, program, check), 0..tries)?;
        Ok(failure.observe(Observation::Unbuilt, &runs))
    })?;
    Ok(())
}
