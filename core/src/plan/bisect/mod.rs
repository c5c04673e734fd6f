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
    checks::ledger::Ledger,
    model::{Bisection, Run},
};
use ends::Regression;
use result::{BisectionResult, Record};

/// Goes as far as the outcomes allow, and leaves the jobs that it then waits for in the ledger.
pub(super) fn plan<'a>(run: &'a Run, bisection: &'a Bisection, ledger: &mut Ledger<'a>) -> BisectionResult {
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
