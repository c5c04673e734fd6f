//! What the planner knows of a source of work.

use crate::{
    budget::Budget,
    ledger::{Known, Ledger},
    progress::Progress,
    sources::{bisect::result::BisectionResult, shrink::result::ShrinkResult},
};
use farm_model::{Cell, Job, Run, bug::TestedBug, derived::Reaching};

/// A number that a source gives to what it plans at a time, such as one case on one architecture.
pub(crate) type Part = usize;

pub(crate) trait WorkSource: Send + Sync {
    /// The parts that are to be planned now, however busy the cores are. `earlier` are the sources before this one.
    fn open_now(&mut self, now: &Situation, earlier: &[Box<dyn WorkSource>]) -> Vec<Opened>;

    /// The next of the parts that take turns on the cores with those of other sources.
    fn open_in_turn(&mut self) -> Option<Opened> {
        None
    }

    /// What it has yet to open.
    fn backlog(&self, _: &Situation) -> Backlog {
        Backlog::default()
    }

    /// Asks the ledger for every job that the part needs. The part is planned again when one of them has ended, and has
    /// finished once the ledger wants no more.
    fn plan<'a>(&mut self, part: Part, now: &Situation<'a>, ledger: &mut Ledger<'a>);

    fn is_finished(&self) -> bool;

    /// As far as it has come.
    fn evidence(&self) -> Gathered;

    fn manner(&self) -> Manner {
        Manner::default()
    }

    /// Whether it may come to do without a job that it has asked for.
    fn may_give_up(&self, _: &Job) -> bool {
        false
    }

    /// What the public names that it has tried reach of the change.
    fn reaching(&self) -> Option<&Reaching> {
        None
    }

    /// Whether its probes have come to every changed declaration.
    fn has_reached_all(&self) -> bool {
        false
    }

    fn progress(&self) -> Option<Progress> {
        None
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Situation<'a> {
    pub run: &'a Run,
    pub budget: &'a Budget,
    pub known: &'a Known,
    /// An earlier planner has asked for jobs that this one has not.
    pub is_resumed: bool,
    pub finished_jobs: usize,
}

pub(crate) struct Opened {
    pub part: Part,
    /// For the estimate of the run's length.
    pub expected_jobs: usize,
}

#[derive(Default)]
pub(crate) struct Backlog {
    pub expected_jobs: usize,
    /// No part of any source gets its turn while the run has this many jobs for cores.
    pub most_jobs: Option<usize>,
}

pub(crate) struct Manner {
    /// How many of its parts make one turn.
    pub parts_in_a_turn: usize,
    /// Its jobs are cheap, and go before those of others.
    pub goes_first: bool,
    pub leftovers: Leftovers,
}

/// What becomes of the jobs that a source has asked for, and no longer wants.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Leftovers {
    Awaited,
    /// Nobody waits for them once it has finished.
    Dropped,
    /// The same, and until then they give up their cores at once.
    Withdrawn,
}

/// What a source hands to the judge.
pub enum Gathered {
    Cells(Vec<Cell>),
    Bugs(Vec<TestedBug>),
    Bisection(Box<BisectionResult>),
    Shrinking(Box<ShrinkResult>),
}

impl Default for Manner {
    fn default() -> Self {
        Self { parts_in_a_turn: 1, goes_first: false, leftovers: Leftovers::Awaited }
    }
}

impl Gathered {
    pub fn into_cells(self) -> Vec<Cell> {
        if let Self::Cells(cells) = self { cells } else { Vec::new() }
    }
}
