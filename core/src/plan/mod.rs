//! A run is a pure function of its request and the outcomes so far: it gives more jobs, or a report.
//!
//! Planners read as if every outcome were at hand. They ask the [`Ledger`] for each job; one that has
//! no outcome yet is noted as wanted, and whatever depends on it waits for the next pass.

mod bisect;
mod changes;
mod check;
mod expectations;
mod reproduce;
mod sides;
mod survey;

use crate::{
    Check, Digest, Report,
    job::{Build, Job, Outcome, Product},
    reads::Reads,
    report::{Cause, Cost, NotRun},
    request::{Run, Selected, Subject},
    text::one_line,
};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

/// What a run has learnt so far.
#[derive(Default)]
pub struct Known {
    /// By job key.
    pub outcomes: HashMap<Digest, Outcome>,
    /// What builds read, by blob. Only a bisection needs these.
    pub reads: HashMap<Digest, Arc<Reads>>,
}

#[derive(Debug)]
pub enum Step {
    /// Jobs without an outcome, the most urgent first, and how far the run has come. Some may be under way already.
    Jobs(Vec<(Digest, Job)>, String),
    Done(Box<Report>),
}

pub fn next(run: &Run, known: &Known) -> Step {
    let mut ledger =
        Ledger { known, asked: HashSet::new(), wanted: Vec::new(), cost: Cost::default(), progress: String::new() };
    let report = match &run.subject {
        Subject::Check { base, head } => check::report(run, base.as_ref(), head, &mut ledger),
        Subject::Survey(sources) => survey::report(run, sources, &mut ledger),
        Subject::Bisect(bisection) => bisect::report(run, bisection, &mut ledger),
    };
    if ledger.wanted.is_empty() {
        Step::Done(Box::new(Report { cost: ledger.cost, ..report }))
    } else {
        Step::Jobs(ledger.wanted, ledger.progress)
    }
}

/// The report of a run that the farm could not carry on.
pub fn failed(run: &Run, reason: &str) -> Report {
    let gap = |selected: &Selected| NotRun {
        case: selected.case.name.clone(),
        arch: String::new(),
        check: Check::Build,
        reason: one_line(reason, 400),
        cause: Cause::Farm,
    };
    let head = run.subject.sources().last().map(|source| (*source).into());
    Report {
        project: run.project.name.clone(),
        head,
        not_run: run.cases.iter().map(gap).collect(),
        ..Report::default()
    }
}

struct Ledger<'a> {
    known: &'a Known,
    asked: HashSet<Digest>,
    wanted: Vec<(Digest, Job)>,
    cost: Cost,
    progress: String,
}

/// Why a job has no product to go on with.
#[derive(Clone, Copy)]
enum Missing<'a> {
    Pending,
    Fault(&'a str),
    OverBudget,
}

/// Picks the product that belongs to a kind of job.
macro_rules! ask {
    ($ledger:expr, $job:ident($spec:expr) -> $product:ident) => {
        $ledger.ask($crate::job::Job::$job($spec)).and_then(|product| match product {
            $crate::job::Product::$product(product) => Ok(product),
            _ => Err($crate::plan::Missing::Fault("the agent answered with the outcome of another kind of job")),
        })
    };
}
use ask;

impl<'a> Ledger<'a> {
    fn outcome(&self, job: &Job) -> Option<&'a Outcome> {
        self.known.outcomes.get(&job.key())
    }

    /// How long a job took, if this run did it.
    fn seconds(&self, job: &Job) -> Option<f64> {
        self.outcome(job).filter(|outcome| !outcome.reused).map(|outcome| outcome.seconds)
    }

    fn was_compiled(&self, build: Build) -> bool {
        self.seconds(&Job::Build(build)).is_some()
    }

    fn reads(&self, blob: &Digest) -> Option<&'a Reads> {
        self.known.reads.get(blob).map(|reads| &**reads)
    }

    fn ask(&mut self, job: Job) -> Result<&'a Product, Missing<'a>> {
        let key = job.key();
        let first_time = self.asked.insert(key.clone());
        let Some(outcome) = self.known.outcomes.get(&key) else {
            self.wanted.extend(first_time.then_some((key, job)));
            return Err(Missing::Pending);
        };
        if first_time {
            self.cost.add(&job, outcome);
        }
        match &outcome.product {
            Product::Fault(reason) => Err(Missing::Fault(reason)),
            Product::OverBudget => Err(Missing::OverBudget),
            product => Ok(product),
        }
    }
}
