//! Planning a whole run at a time.

pub use crate::checks::ledger::Known;
pub use crate::render::results::report_of_failure as failed;

use crate::{
    model::{Digest, Job, Report, Run},
    plan::planner::Planner,
    render::results,
};
use std::sync::Arc;

#[derive(Debug)]
pub enum Step {
    /// Jobs without an outcome, the most urgent first, and how far the run has come. Some may be under way already.
    Jobs(Vec<(Digest, Job)>, String),
    Done(Box<Report>),
}

pub fn next(run: &Run, known: &Known) -> Step {
    let mut planner = Planner::new(Arc::new(run.clone()));
    for (blob, reads) in &known.reads {
        planner.record_reads(blob.clone(), reads.clone());
    }
    for (blob, lines) in &known.lines {
        planner.record_lines(blob.clone(), lines.clone());
    }
    let mut wanted = Vec::new();
    loop {
        let jobs = planner.new_jobs();
        if jobs.is_empty() {
            break;
        }
        for job in jobs {
            let key = job.key();
            match known.outcomes.get(&key) {
                Some(outcome) => planner.record(&job, outcome.clone()),
                None => wanted.push((key, job)),
            }
        }
    }
    match planner.results() {
        Some(results) => Step::Done(Box::new(results::report(run, results, planner.cost()))),
        None => Step::Jobs(wanted, planner.progress().into()),
    }
}
