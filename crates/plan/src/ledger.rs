//! Lets a check read as if every outcome were at hand. It asks for each job; one that has no outcome yet is noted
//! as wanted, and the check is planned again once it has.

use crate::runnable::Runnable;
use farm_model::{
    Arch, Build, Built, Ctest, CtestRun, Derive, Digest, Execute, Executed, Explain, Finding, Job, LineTable, Outcome,
    Product, Reads, SassChange, Time, Timed, coverage::LinesRun, derived::Derived,
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

/// What a run has learnt so far.
#[derive(Default)]
pub struct Known {
    /// By job key. Boxed, because up to half of a map's slots are empty.
    pub outcomes: HashMap<Digest, Box<Outcome>>,
    /// What builds read, by blob. A check keeps only the files that changed.
    pub reads: HashMap<Digest, Arc<Reads>>,
    /// The line tables of builds, by blob, for the files that changed.
    pub lines: HashMap<Digest, LineTable>,
    /// The changed sources outside the library that some build has read.
    pub read_outside: BTreeSet<String>,
    /// In the order in which they have run.
    pub(crate) programs: Vec<Runnable>,
    /// What the traces of each architecture have shown.
    pub(crate) lines_run: BTreeMap<Arch, LinesRun>,
    pub(crate) probes_traced: Vec<TracedProbe>,
}

pub(crate) struct TracedProbe {
    pub probe: String,
    pub arch: Arch,
    /// The marked files in which it has run.
    pub files: BTreeSet<String>,
}

impl Known {
    pub(crate) fn has_run(&self, arch: Arch, path: &str, line: u32) -> bool {
        self.lines_run.get(&arch).is_some_and(|lines| lines.first_to_run(path, line).is_some())
    }

    pub(crate) fn take_in_lines(&mut self, arch: Arch, product: &Product) {
        match product {
            Product::Derived(Derived::Tried(tried)) => {
                self.lines_run.entry(arch).or_default().merge(tried.lines_run.clone())
            }
            Product::Executed(executed) => {
                for (probe, table) in &executed.lines {
                    self.lines_run.entry(arch).or_default().add_run("", table);
                    let traced = TracedProbe { probe: probe.clone(), arch, files: table.keys().cloned().collect() };
                    self.probes_traced.extend((!probe.is_empty()).then_some(traced));
                }
            }
            _ => {}
        }
    }
}

/// Why a job has no product to go on with.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Missing<'a> {
    Pending,
    Fault(&'a str),
    NoToolchain(&'a str),
    OverBudget,
    /// The same, after head has shown this.
    OverBudgetAfter(&'a Finding),
}

impl<'a> Missing<'a> {
    /// What head has shown is never lost to the budget.
    pub fn after_seeing(self, at_head: Option<&'a Finding>) -> Self {
        match (self, at_head) {
            (Self::OverBudget, Some(finding)) => Self::OverBudgetAfter(finding),
            (other, _) => other,
        }
    }
}

/// Which jobs may still be wanted. Any other that has no outcome is over the budget.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Allowance {
    Any,
    /// Those that follow up what a batch of probes has shown.
    Confirmations,
    None,
}

pub(crate) struct Ledger<'a> {
    known: &'a Known,
    allowance: Allowance,
    wanted: Vec<(Digest, Job)>,
    wanted_keys: HashSet<Digest>,
    offered: Vec<Runnable>,
}

/// What a check waited for when it was last planned.
#[derive(Default)]
pub(crate) struct Wait {
    /// With their keys.
    jobs: Vec<(Digest, Job)>,
}

/// A kind of job, and the kind of product that answers it.
pub(crate) trait Question {
    type Product;

    fn into_job(self) -> Job;
    fn product(product: &Product) -> Option<&Self::Product>;
}

macro_rules! answered_by {
    ($job:ident, $variant:ident, $product:ty) => {
        impl Question for $job {
            type Product = $product;

            fn into_job(self) -> Job {
                Job::$job(self)
            }

            fn product(product: &Product) -> Option<&$product> {
                if let Product::$variant(product) = product { Some(product) } else { None }
            }
        }
    };
}
answered_by!(Build, Built, Built);
answered_by!(Execute, Executed, Executed);
answered_by!(Ctest, Tested, CtestRun);
answered_by!(Derive, Derived, Derived);
answered_by!(Time, Timed, Timed);
answered_by!(Explain, Explained, Vec<SassChange>);

impl<'a> Ledger<'a> {
    pub fn new(known: &'a Known, allowance: Allowance) -> Self {
        Self { known, allowance, wanted: Vec::new(), wanted_keys: HashSet::new(), offered: Vec::new() }
    }

    pub fn allow(&mut self, allowance: Allowance) {
        self.allowance = allowance;
    }

    /// The jobs that are asked for from here on are confirmations.
    pub fn go_on_to_confirm(&mut self) {
        if self.allowance == Allowance::Confirmations {
            self.allowance = Allowance::Any;
        }
    }

    pub fn ask<Q: Question>(&mut self, question: Q) -> Result<&'a Q::Product, Missing<'a>> {
        let job = question.into_job();
        let key = job.key();
        let Some(outcome) = self.known.outcomes.get(&key) else {
            if self.allowance != Allowance::Any {
                return Err(Missing::OverBudget);
            } else if self.wanted_keys.insert(key.clone()) {
                self.wanted.push((key, job));
            }
            return Err(Missing::Pending);
        };
        match &outcome.product {
            Product::Fault(reason) => Err(Missing::Fault(reason)),
            Product::Built(Built { lack: Some(why), .. }) => Err(Missing::NoToolchain(why)),
            Product::Derived(Derived::Lack(why)) => Err(Missing::NoToolchain(why)),
            Product::OverBudget => Err(Missing::OverBudget),
            product => {
                Q::product(product).ok_or(Missing::Fault("the agent answered with the outcome of another kind of job"))
            }
        }
    }

    pub fn ask_all<Q: Question>(
        &mut self,
        questions: impl IntoIterator<Item = Q>,
    ) -> Result<Vec<&'a Q::Product>, Missing<'a>> {
        side_by_side(questions.into_iter().map(|question| self.ask(question)))
    }

    /// The outcome of a job, without asking for it.
    pub fn outcome(&self, job: &Job) -> Option<&'a Outcome> {
        self.known.outcomes.get(&job.key()).map(Box::as_ref)
    }

    /// How long a job took, if this run did it.
    pub fn seconds(&self, job: &Job) -> Option<f64> {
        self.outcome(job).filter(|outcome| !outcome.reused).map(|outcome| outcome.seconds)
    }

    pub fn reads(&self, blob: &Digest) -> Option<&'a Reads> {
        self.known.reads.get(blob).map(|reads| &**reads)
    }

    pub fn lines(&self, blob: &Digest) -> Option<&'a LineTable> {
        self.known.lines.get(blob)
    }

    /// Lets the lines of a program be traced.
    pub fn offer(&mut self, programs: impl IntoIterator<Item = Runnable>) {
        self.offered.extend(programs);
    }

    pub fn take_offered(&mut self) -> Vec<Runnable> {
        std::mem::take(&mut self.offered)
    }

    pub fn jobs_wanted(&self) -> usize {
        self.wanted.len()
    }

    /// `count` is what [`Self::jobs_wanted`] gave earlier.
    pub fn wanted_since(&self, count: usize) -> Wait {
        Wait { jobs: self.wanted[count..].to_vec() }
    }

    /// Whether asking again would only lead to the same wait.
    pub fn goes_on_with(&mut self, wait: &Wait) -> bool {
        let Some((key, job)) = wait.jobs.first() else { return false };
        let has_news = wait.jobs.iter().any(|(key, _)| self.known.outcomes.contains_key(key));
        if has_news || self.allowance != Allowance::Any {
            return false;
        }
        // The planner remembers what a part waits for, so one job is enough to show that it still does.
        if !self.wants_more() {
            self.wanted_keys.insert(key.clone());
            self.wanted.push((key.clone(), job.clone()));
        }
        true
    }

    pub fn wants_more(&self) -> bool {
        !self.wanted.is_empty()
    }

    /// The jobs that were asked for and have no outcome, with their keys, the most urgent first.
    pub fn into_wanted(self) -> Vec<(Digest, Job)> {
        self.wanted
    }
}

/// Asks for every answer before it gives up on any, so that their jobs run side by side.
pub(crate) fn side_by_side<T, E>(answers: impl IntoIterator<Item = Result<T, E>>) -> Result<Vec<T>, E> {
    let answers: Vec<_> = answers.into_iter().collect();
    answers.into_iter().collect()
}
