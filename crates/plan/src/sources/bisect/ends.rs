//! Compares the built ends, for every case and architecture, and picks the one thing to look for between them.

use super::{
    builds::Builds,
    in_build::{self, BuildFailure},
    in_run::{self, RunFailure},
    result::{Stop, Symptom, Untried},
    timing::{QuickTimes, Slowdown, verified_slowdowns},
    wanted::{Wanted, keywords},
};
use crate::ledger::{Ledger, Missing, side_by_side};
use farm_model::{Built, Check, Finding, Status, finding::difference};
use regex::Regex;

/// How often the bad end is run, in all, before it counts as good. A fault of one run in ten escapes once in 850.
const PATIENCE: u32 = 64;
/// The good end gets no more runs of a check than this, and the bad end's share of the patience is no less.
const FEW_RUNS: u32 = 4;

/// What the bad end has and the good end lacks.
pub(super) enum Regression {
    InBuild(BuildFailure),
    InRun(RunFailure),
    Slowdown(Slowdown),
}

impl Regression {
    pub fn symptom(&self) -> Symptom {
        match self {
            Self::InBuild(failure) => Symptom::Finding { title: failure.wanted().finding.title.clone() },
            Self::InRun(failure) => Symptom::Finding { title: failure.wanted.finding.title.clone() },
            Self::Slowdown(Slowdown { row, good_us, bad_us, .. }) => {
                Symptom::Slowdown { row: row.clone(), good_us: *good_us, bad_us: *bad_us }
            }
        }
    }
}

pub(super) struct Picked {
    pub cell: usize,
    pub regression: Regression,
}

pub(super) fn pick<'a>(cells: &[Builds<'a>], pattern: Regex, ledger: &mut Ledger<'a>) -> Result<Picked, Stop> {
    Ends::new(cells, pattern).pick(ledger)
}

/// For builds that have stopped early.
pub(super) fn build_error(builds: &Builds, pattern: Regex) -> Option<BuildFailure> {
    Ends::new(std::slice::from_ref(builds), pattern).error_in(builds)
}

/// A check that can be run at the ends of a cell.
#[derive(Clone, Copy)]
struct Runnable {
    cell: usize,
    check: Check,
}

struct Ends<'s, 'a> {
    cells: &'s [Builds<'a>],
    pattern: Regex,
    checks: Vec<Runnable>,
    /// The first of each kind that was passed over, to explain why nothing is picked. Findings go by their titles.
    unmatched: Option<String>,
    at_good_end_only: Option<String>,
    at_both_ends: Option<String>,
    untried: Option<Untried>,
}

impl<'s, 'a> Ends<'s, 'a> {
    fn new(cells: &'s [Builds<'a>], pattern: Regex) -> Self {
        let mut checks = Vec::new();
        let mut untried = None;
        for (cell, builds) in cells.iter().enumerate() {
            let code = at_end(builds, builds.bad_end()).code.as_ref();
            let Some(code) = code.filter(|code| code.program.is_some()) else { continue };
            let case = &builds.selected.case;
            let own = match &code.test {
                Some(test) => test.checks(case, code.uses_gpu),
                None if case.suite().is_some() => Vec::new(),
                None => case.checks(Some(code.uses_gpu)),
            };
            for check in own {
                let has_fit_gpu = builds.gpu().is_some_and(|gpu| check != Check::Time || !gpu.shared);
                if has_fit_gpu || !check.needs_gpu() {
                    checks.push(Runnable { cell, check });
                } else {
                    untried.get_or_insert(Untried::NoGpu { check, arch: builds.arch });
                }
            }
        }
        Self { cells, pattern, checks, unmatched: None, at_good_end_only: None, at_both_ends: None, untried }
    }

    /// Compile errors go before what a run shows, that before a slowdown, and that before a rise in resources.
    fn pick(mut self, ledger: &mut Ledger<'a>) -> Result<Picked, Stop> {
        if let Some(picked) = self.build_error() {
            return Ok(picked);
        }
        if let Some(picked) = self.run_failure(ledger, 1)? {
            return Ok(picked);
        }
        if let Some(picked) = self.slowdown(ledger)? {
            return Ok(picked);
        }
        // Ends that are swapped or both bad are not worth the search for a flaky fault.
        if self.at_both_ends.is_none() && self.at_good_end_only.is_none() {
            for runs in [FEW_RUNS, 16, PATIENCE] {
                if let Some(picked) = self.run_failure(ledger, runs)? {
                    return Ok(picked);
                }
            }
        }
        self.rise_in_resources().ok_or_else(|| self.why_nothing())
    }

    fn build_error(&mut self) -> Option<Picked> {
        for (cell, builds) in self.cells.iter().enumerate() {
            if let Some(error) = self.error_in(builds) {
                return Some(Picked { cell, regression: Regression::InBuild(error) });
            }
        }
        None
    }

    fn error_in(&mut self, builds: &Builds) -> Option<BuildFailure> {
        let good = builds.findings(at_end(builds, 0));
        let bad = builds.findings(at_end(builds, builds.bad_end()));
        self.new_finding(builds, &good, &bad).map(BuildFailure::Error)
    }

    /// Runs each check at the bad end so often, as far as its share of the patience goes.
    fn run_failure(&mut self, ledger: &mut Ledger<'a>, runs: u32) -> Result<Option<Picked>, Missing<'a>> {
        let checks: Vec<_> = self.checks.iter().copied().filter(|it| it.check != Check::Time).collect();
        let share = (PATIENCE / checks.len().max(1) as u32).max(FEW_RUNS);
        let runs_at_bad_end = runs.min(share);
        let runs_at_good_end = runs.min(FEW_RUNS);
        // All are asked for before any is waited for.
        let mut answers = Vec::new();
        for &Runnable { cell, check } in &checks {
            let builds = &self.cells[cell];
            let good = in_run::findings(builds, ledger, 0, check, runs_at_good_end);
            let bad = in_run::findings(builds, ledger, builds.bad_end(), check, runs_at_bad_end);
            answers.push([good, bad]);
        }
        for (Runnable { cell, check }, [good, bad]) in checks.into_iter().zip(answers) {
            if let Some(wanted) = self.new_finding(&self.cells[cell], &good?, &bad?) {
                let failure = RunFailure { check, wanted, runs_at_good_end, runs_at_bad_end };
                return Ok(Some(Picked { cell, regression: Regression::InRun(failure) }));
            }
        }
        Ok(None)
    }

    /// The matching row that is slowed the most.
    fn slowdown(&mut self, ledger: &mut Ledger<'a>) -> Result<Option<Picked>, Missing<'a>> {
        let mut timed = Vec::new();
        for &Runnable { cell, check } in &self.checks {
            let builds = &self.cells[cell];
            let good = builds.program(0);
            if check == Check::Time && good.is_some() && good != builds.program(builds.bad_end()) {
                timed.push(cell);
            }
        }

        let quick = side_by_side(timed.iter().map(|&cell| QuickTimes::of(&self.cells[cell], ledger)))?;
        let obvious = timed.iter().zip(&quick).map(|(&cell, times)| times.obvious_slowdowns(&self.cells[cell]));
        if let Some(picked) = self.slowest(&timed, obvious.collect()) {
            return Ok(Some(picked));
        }
        let rows: Vec<_> = quick.iter().flat_map(|times| times.bad).collect();
        if !rows.is_empty() && !rows.iter().any(|row| self.pattern.is_match(&row.name)) {
            self.untried.get_or_insert(Untried::NoRowMatches { example: rows[0].name.clone() });
            return Ok(None);
        }

        let verified = side_by_side(timed.iter().map(|&cell| verified_slowdowns(&self.cells[cell], ledger)))?;
        Ok(self.slowest(&timed, verified))
    }

    /// `slowdowns` has a list for each of `cells`.
    fn slowest(&self, cells: &[usize], slowdowns: Vec<Vec<Slowdown>>) -> Option<Picked> {
        let mut slowest = None;
        let mut highest_ratio = 0.0;
        for (&cell, slowdowns) in cells.iter().zip(slowdowns) {
            for slowdown in slowdowns {
                if self.pattern.is_match(&slowdown.row) && slowdown.ratio() > highest_ratio {
                    highest_ratio = slowdown.ratio();
                    slowest = Some(Picked { cell, regression: Regression::Slowdown(slowdown) });
                }
            }
        }
        slowest
    }

    fn rise_in_resources(&mut self) -> Option<Picked> {
        for (cell, builds) in self.cells.iter().enumerate() {
            let rises = in_build::rises(builds, at_end(builds, builds.bad_end()));
            let Some(wanted) = self.new_finding(builds, &[], &rises) else { continue };
            // Without being asked for, such a rise must not stand in for a fault that needs a missing GPU.
            if builds.bisection.pattern.is_some() || builds.selected.case.checks(Some(true)).is_empty() {
                return Some(Picked { cell, regression: Regression::InBuild(BuildFailure::RiseInResources(wanted)) });
            }
        }
        None
    }

    /// The first matching finding of the bad end that the good end lacks, preferring one that the case is known for.
    fn new_finding(&mut self, builds: &Builds, good: &[Finding], bad: &[Finding]) -> Option<Wanted> {
        let mut candidates = Vec::new();
        let mut background = Vec::new();
        for (status, finding) in difference(good, bad) {
            let matches = self.pattern.is_match(&keywords(&finding));
            match status {
                Status::New if matches => candidates.push(finding),
                Status::New => keep_first(&mut self.unmatched, &finding),
                Status::Fixed => keep_first(&mut self.at_good_end_only, &finding),
                Status::Existing | Status::Accepted | Status::Muted => {
                    if matches {
                        keep_first(&mut self.at_both_ends, &finding);
                    }
                    background.push(finding);
                }
            }
        }
        if let Some(expected) = &builds.selected.case.config.expected {
            candidates.sort_by_key(|finding| !expected.describes(finding));
        }
        Some(Wanted { finding: candidates.into_iter().next()?, background })
    }

    fn why_nothing(self) -> Stop {
        if let Some(title) = self.unmatched {
            return Stop::NothingMatches(title);
        }
        if let Some(title) = self.at_good_end_only {
            return Stop::OnlyGoodEndHas(title);
        }
        if let Some(title) = self.at_both_ends {
            return Stop::BothEndsHave(title);
        }
        match self.untried {
            Some(untried) if self.checks.is_empty() => Stop::NothingCouldRun(untried),
            untried => Stop::BothEndsGood(untried),
        }
    }
}

fn keep_first(title: &mut Option<String>, finding: &Finding) {
    title.get_or_insert_with(|| finding.title.clone());
}

fn at_end<'a>(builds: &Builds<'a>, end: usize) -> &'a Built {
    builds.built(end).expect("a fault of the farm at an end has stopped the bisection")
}
