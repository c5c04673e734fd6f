//! Which batches of a sweep wait for their turn, and what came of the others.

use super::{
    batches::{self, Batch},
    examine::{examine, left_out},
    summary::{self, BatchTally},
};
use crate::{
    checks::ledger::Ledger,
    model::{Cell, Check, Run},
    plan::cell::Revisions,
};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Batches that wait for a GPU leave their cores to others, so without a limit they would pile up.
const LEAST_OPEN_FOR_GPUS: usize = 4;
/// One at work and one waiting keep a GPU busy, and leave a new program only a short wait for its first run.
const FOLLOW_UPS_AT_ONCE: usize = 2;

#[derive(Default)]
pub(crate) struct Progress {
    /// The most promising first.
    batches: Vec<Batch>,
    unopened: VecDeque<usize>,
    /// The batches that time or sanitize a program which has been built and run. They need no core, so they take
    /// whatever time the GPUs have left.
    follow_ups: BTreeSet<usize>,
    open_follow_ups: BTreeSet<usize>,
    open_for_gpus: BTreeSet<usize>,
    confirming: BTreeSet<usize>,
    cores: usize,
    gpus: usize,
    finished: BTreeMap<usize, BatchTally>,
}

impl Progress {
    pub fn new(run: &Run) -> Self {
        let Some(sweep) = &run.review.sweep else { return Self::default() };
        let batches = batches::of(run, sweep);
        let cores = run.fleet.build_slots as usize;
        let gpus = run.fleet.gpus.len().max(1);
        Self { unopened: (0..batches.len()).collect(), batches, cores, gpus, ..Self::default() }
    }

    pub fn unopened(&self) -> usize {
        self.unopened.len() + self.follow_ups.len()
    }

    /// How many jobs for cores a run may have before it opens no more batches. Each step of a batch waits in the queue
    /// anew, so that is kept short. While a suspect is examined, cores are kept free for it.
    pub fn most_jobs(&self) -> usize {
        1 + if self.confirming.is_empty() { self.cores + self.cores / 4 } else { self.cores / 2 }
    }

    /// The number of the batch whose turn on the cores it is.
    pub fn open_next(&mut self) -> Option<usize> {
        let gpus_have_room = self.open_for_gpus.len() < LEAST_OPEN_FOR_GPUS.max(self.cores / 2);
        let may_open = |&index: &usize| match self.batches[index].stage.check() {
            Check::Run => gpus_have_room,
            check => !check.needs_gpu(),
        };
        let index = self.unopened.remove(self.unopened.iter().position(may_open)?)?;
        if self.batches[index].stage.check().needs_gpu() {
            self.open_for_gpus.insert(index);
        }
        Some(index)
    }

    pub fn open_follow_up(&mut self) -> Option<usize> {
        if self.open_follow_ups.len() >= FOLLOW_UPS_AT_ONCE * self.gpus {
            return None;
        }
        let index = self.follow_ups.pop_first()?;
        self.open_follow_ups.insert(index);
        Some(index)
    }

    pub fn open_all(&mut self) -> VecDeque<usize> {
        let mut all = std::mem::take(&mut self.unopened);
        all.extend(std::mem::take(&mut self.follow_ups));
        all
    }

    pub fn leave_out_the_unopened(&mut self, run: &Run) {
        let Some(sweep) = &run.review.sweep else { return };
        for index in self.open_all() {
            self.finished.insert(index, left_out(run, sweep, &self.batches[index]));
        }
    }

    /// The result holds once the ledger wants no job.
    pub fn examine<'a>(
        &self,
        index: usize,
        run: &'a Run,
        revisions: Revisions<'a>,
        ledger: &mut Ledger<'a>,
    ) -> BatchTally {
        let sweep = run.review.sweep.as_ref().expect("only a sweep has batches");
        examine(run, sweep, &self.batches[index], revisions, ledger)
    }

    pub fn wait(&mut self, index: usize, so_far: &BatchTally) {
        if so_far.awaits_a_confirmation {
            self.confirming.insert(index);
        }
    }

    pub fn finish(&mut self, index: usize, tally: BatchTally) {
        self.confirming.remove(&index);
        self.open_follow_ups.remove(&index);
        if self.open_for_gpus.remove(&index) {
            let follows = |other: &usize| self.batches[*other].shares_its_program_with(&self.batches[index]);
            self.follow_ups.extend(self.unopened.iter().copied().filter(follows));
            self.unopened.retain(|other| !self.follow_ups.contains(other));
        }
        self.finished.insert(index, tally);
    }

    pub fn cells(&self) -> Vec<Cell> {
        summary::cells(self.finished.values())
    }
}
