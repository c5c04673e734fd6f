//! Plans `bisect`: verifies the ends, searches between them, confirms what it finds and narrows that to its files.
//!
//! Points are numbered from the good end, which is 0, to the bad one. Step `k` leads from point `k - 1` to point `k`.
//!
//! Each pass replays all of this from the start, up to the first round with jobs outstanding. The same outcomes
//! therefore always lead to the same probes, after a restart and from the cache alike.

pub mod belief;
mod builds;
mod by_kernels;
mod culprit;
mod ends;
mod files;
mod first_round;
mod hints;
mod in_build;
mod in_run;
pub mod narrow;
pub mod result;
pub mod search;
mod slowdown;
pub mod strategy;
mod timing;
mod wanted;

use crate::{
    ledger::Ledger,
    progress::Progress,
    work::{Gathered, Leftovers, Manner, Opened, Part, Situation, WorkSource},
};
use ends::Regression;
use farm_model::{Bisection, Job, Run, Subject};
use result::{BisectionResult, Record, Stop};

pub(super) fn sources(run: &Run) -> Vec<Box<dyn WorkSource>> {
    let Subject::Bisect(_) = run.subject else { return Vec::new() };
    vec![Box::new(Bisector {
        result: BisectionResult { record: None, stop: Some(Stop::Waiting) },
        progress: None,
        is_finished: false,
    })]
}

/// The whole bisection is one part.
struct Bisector {
    result: BisectionResult,
    /// `None` until it has been planned.
    progress: Option<Progress>,
    is_finished: bool,
}

impl WorkSource for Bisector {
    fn open_now(&mut self, now: &Situation, _: &[Box<dyn WorkSource>]) -> Vec<Opened> {
        if self.progress.is_some() {
            return Vec::new();
        }
        // A build and a run of both ends, of a probe for each halving, and of the culprit and its parent.
        vec![Opened { part: 0, expected_jobs: 2 * (4 + now.run.subject.sources().len().ilog2() as usize) }]
    }

    fn plan<'a>(&mut self, _: Part, now: &Situation<'a>, ledger: &mut Ledger<'a>) {
        let Subject::Bisect(bisection) = &now.run.subject else { return };
        self.result = plan(now.run, bisection, ledger);
        self.progress = Some(self.result.progress(bisection));
        self.is_finished = !ledger.wants_more();
    }

    fn is_finished(&self) -> bool {
        self.is_finished
    }

    fn evidence(&self) -> Gathered {
        Gathered::Bisection(self.result.clone().into())
    }

    fn manner(&self) -> Manner {
        Manner { leftovers: Leftovers::Withdrawn, ..Manner::default() }
    }

    fn may_give_up(&self, _: &Job) -> bool {
        true
    }

    fn progress(&self) -> Option<Progress> {
        self.progress.clone()
    }
}

/// Goes as far as the outcomes allow, and leaves the jobs that it then waits for in the ledger.
fn plan<'a>(run: &'a Run, bisection: &'a Bisection, ledger: &mut Ledger<'a>) -> BisectionResult {
    let (mut builds, regression) = match first_round::verify_ends(run, bisection, ledger) {
        Ok(verified) => verified,
        Err(stop) => return BisectionResult { record: None, stop: Some(stop) },
    };
    let mut record = Record::new(builds.selected.clone(), builds.target(0), regression.symptom());
    let ended = match &regression {
        Regression::InBuild(failure) => in_build::bisect(failure, &mut builds, ledger, &mut record),
        Regression::InRun(failure) => in_run::bisect(failure, &mut builds, ledger, &mut record),
        Regression::Slowdown(slowdown) => slowdown::bisect(slowdown, &mut builds, ledger, &mut record),
    };
    record.points_built = builds.points().count();
    BisectionResult { record: Some(record), stop: ended.err() }
}
