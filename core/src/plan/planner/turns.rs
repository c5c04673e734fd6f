//! Decides when a part is first planned, so that cases, a sweep's batches and a suite's targets share the cores.

use super::{Part, Planner, revisions_of};
use crate::{
    checks::ledger::{Allowance, Ledger},
    plan::{
        budget::Phase,
        suite::progress::{Piece, Progress as SuiteProgress},
    },
};
use std::collections::HashSet;

/// A cell takes about as much compiling as this many batches, so the cases and the sweep get equal shares.
const BATCHES_FOR_A_CELL: usize = 2;
const JOBS_FOR_A_CORE: usize = 2;

impl Planner {
    pub(super) fn open_in_its_turn(&mut self, part: Part) {
        let waits = match part {
            Part::Cell { index, .. } => self.sweep.unopened() > 0 && !self.is_of_the_first_wave(index),
            Part::Suite { piece, .. } => matches!(piece, Piece::Build(_)),
            _ => false,
        };
        if waits {
            self.later_cells.push_back(part);
        } else {
            self.stale.insert(part);
        }
    }

    /// The likeliest cells take every core once before the sweep has any, so that the GPU has work early.
    fn is_of_the_first_wave(&self, cell: usize) -> bool {
        cell < self.run.fleet.build_slots as usize && self.cells[cell].has_gpu(&self.run)
    }

    /// A cell that the cache has answered does not use up the cases' turn.
    pub(super) fn end_its_turn(&mut self, part: Part) {
        if !self.paid_for.remove(&part) {
            self.batches_since_a_cell = BATCHES_FOR_A_CELL;
        }
    }

    /// Gives parts that waited their turn. False if it is nobody's.
    pub(super) fn open_more(&mut self) -> bool {
        if self.unfinished_cells == 0 && self.suites_are_finished() && !self.later_headers.is_empty() {
            self.add_unread_headers();
            return true;
        }
        if self.budget.phase() > Phase::Starting {
            self.end_the_sweep();
        }
        let has_room = self.jobs_for_cores < self.sweep.most_jobs();
        if let Some(index) = self.sweep.open_follow_up() {
            self.stale.insert(Part::Batch(index));
        } else if self.sweep.unopened() == 0 {
            self.open_later_cells();
        } else if has_room {
            let is_a_batchs_turn = self.batches_since_a_cell < BATCHES_FOR_A_CELL || self.later_cells.is_empty();
            let batch = if is_a_batchs_turn { self.sweep.open_next() } else { None };
            self.batches_since_a_cell = if batch.is_some() { self.batches_since_a_cell + 1 } else { 0 };
            self.stale.extend(batch.map(Part::Batch).or_else(|| self.later_cells.pop_front()));
        }
        !self.stale.is_empty()
    }

    /// A suite's targets come a few at a time, so that the first are linked and run before the last are compiled.
    fn open_later_cells(&mut self) {
        let has_room = self.jobs_for_cores < JOBS_FOR_A_CORE * self.run.fleet.build_slots.max(1) as usize;
        let is_over = self.budget.for_cases() == Allowance::None;
        while let Some(&part) = self.later_cells.front() {
            let is_of_a_suite = matches!(part, Part::Suite { .. });
            if is_of_a_suite && !is_over && !(has_room && self.stale.is_empty()) {
                break;
            }
            self.stale.insert(part);
            self.later_cells.pop_front();
        }
    }

    fn end_the_sweep(&mut self) {
        if !self.is_resumed {
            return self.sweep.leave_out_the_unopened(&self.run);
        }
        // Any of them may have been opened before the restart.
        for index in self.sweep.open_all() {
            let mut ledger = Ledger::new(&self.known).allowing(Allowance::None);
            let tally = self.sweep.examine(index, &self.run, revisions_of(&self.run, 0), &mut ledger);
            self.sweep.finish(index, tally);
        }
    }

    fn add_unread_headers(&mut self) {
        let of_suites: Vec<_> = self.suites.iter().flat_map(SuiteProgress::cells).collect();
        let reach = self.finished.values().chain(&of_suites).flat_map(|cell| &cell.reach);
        let read: HashSet<_> = reach.map(|own| own.file.clone()).collect();
        for index in std::mem::take(&mut self.later_headers) {
            if !read.contains(&self.run.review.headers[index].path) {
                self.add_header(index);
            }
        }
    }
}
