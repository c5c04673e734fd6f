//! Gathers what the parts of a run have come to.

use super::{Part, Planner, Results, revisions_of};
use crate::{
    model::{Cell, Check, Checked, Evidence, Reason, Subject},
    plan::suite::progress::Progress as SuiteProgress,
};
use std::collections::HashSet;

impl Planner {
    /// `None` until every job has an outcome, and [`Self::new_jobs`] has given no more.
    pub fn results(&self) -> Option<Results> {
        let waits = self.waiting.values().any(|awaited| !awaited.by.is_empty());
        if waits || !self.stale.is_empty() || self.sweep.unopened() > 0 || !self.suites_are_finished() {
            return None;
        }
        let cells_at = |wanted| {
            let own = self
                .finished
                .iter()
                .filter(|(part, _)| matches!(part, Part::Cell { revision, .. } if *revision == wanted));
            own.map(|(_, cell)| cell.clone()).collect()
        };
        Some(match &self.run.subject {
            Subject::Check { .. } => {
                Results::Check { cells: self.cells_of_check(), read_outside: self.read_outside.clone() }
            }
            Subject::Survey(sources) => Results::Survey((0..sources.len()).map(cells_at).collect()),
            Subject::Bisect(_) => Results::Bisection(Box::new(self.bisected.clone()?)),
            Subject::Shrink(_) => Results::Shrunk(Box::new(self.shrinker.result.clone()?)),
        })
    }

    /// The cells of a check that are known to have failed, while others may still be under way.
    pub fn failed_so_far(&self) -> Vec<Cell> {
        if !matches!(self.run.subject, Subject::Check { .. }) {
            return Vec::new();
        }
        let has_failed = |cell: &Cell| cell.checks.iter().any(Checked::has_failed);
        let own = self.finished.values().chain(self.slower_so_far.values()).filter(|cell| has_failed(cell)).cloned();
        let others = self.suites.iter().flat_map(SuiteProgress::cells).chain(self.sweep.cells());
        own.chain(others.filter(has_failed)).collect()
    }

    fn cells_of_check(&self) -> Vec<Cell> {
        // Several headers may have been compiled through the same one.
        let mut seen = HashSet::new();
        let cells = self.finished.values().cloned().chain(self.suites.iter().flat_map(SuiteProgress::cells));
        let cells = cells.filter(|cell| seen.insert((cell.case.clone(), cell.arch)));
        let mut cells: Vec<_> = cells.chain(self.sweep.cells()).collect();
        if cells.is_empty() {
            let revisions = revisions_of(&self.run, 0);
            let is_same = revisions.are_the_same(&self.run);
            let proof = if let Some(why) = &self.run.review.obstacle {
                Err(Reason::SetUp(why.clone()).into())
            } else if is_same {
                Ok(Evidence::SameTree(revisions.head.tree.clone()))
            } else {
                Err(Reason::NothingToCheck.into())
            };
            cells.push(Cell::new("", None, vec![Checked::new(Check::Build, proof)]));
        }
        cells
    }
}
