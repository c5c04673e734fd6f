//! Which batches of a sweep wait for their turn, and what came of the others.

use super::{
    batches::{self, Batch},
    examine::{examine, left_out},
    summary::{self, Swept},
};
use crate::{
    checks::ledger::Ledger,
    model::{Cell, Run},
    plan::cell::Revisions,
};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Batches that wait for a GPU leave their cores to others, so without a limit they would pile up.
const LEAST_OPEN_FOR_GPUS: usize = 4;

#[derive(Default)]
pub(crate) struct Progress {
    /// The most promising first.
    batches: Vec<Batch>,
    unopened: VecDeque<usize>,
    open_for_gpus: BTreeSet<usize>,
    confirming: BTreeSet<usize>,
    cores: usize,
    finished: BTreeMap<usize, Swept>,
}

impl Progress {
    pub fn new(run: &Run) -> Self {
        let Some(sweep) = &run.review.sweep else { return Self::default() };
        let batches = batches::of(run, sweep);
        let cores = run.fleet.build_slots as usize;
        Self { unopened: (0..batches.len()).collect(), batches, cores, ..Self::default() }
    }

    pub fn unopened(&self) -> usize {
        self.unopened.len()
    }

    /// How many jobs for cores a run may have before it opens no more batches. Each step of a batch waits in the queue
    /// anew, so that is kept short. While a suspect is examined, cores are kept free for it.
    pub fn most_jobs(&self) -> usize {
        1 + if self.confirming.is_empty() { self.cores + self.cores / 4 } else { self.cores / 2 }
    }

    /// The number of the batch whose turn it is.
    pub fn open_next(&mut self) -> Option<usize> {
        let needs_gpu = |index: usize| self.batches[index].stage.check().needs_gpu();
        let gpus_have_room = self.open_for_gpus.len() < LEAST_OPEN_FOR_GPUS.max(self.cores / 2);
        let place = self.unopened.iter().position(|&index| gpus_have_room || !needs_gpu(index))?;
        let index = self.unopened.remove(place)?;
        if needs_gpu(index) {
            self.open_for_gpus.insert(index);
        }
        Some(index)
    }

    pub fn open_all(&mut self) -> VecDeque<usize> {
        std::mem::take(&mut self.unopened)
    }

    pub fn leave_out_the_unopened(&mut self, run: &Run) {
        let Some(sweep) = &run.review.sweep else { return };
        for index in std::mem::take(&mut self.unopened) {
            self.finished.insert(index, left_out(run, sweep, &self.batches[index]));
        }
    }

    /// The result holds once the ledger wants no job.
    pub fn examine<'a>(&self, index: usize, run: &'a Run, revisions: Revisions<'a>, ledger: &mut Ledger<'a>) -> Swept {
        let sweep = run.review.sweep.as_ref().expect("only a sweep has batches");
        examine(run, sweep, &self.batches[index], revisions, ledger)
    }

    pub fn wait(&mut self, index: usize, so_far: &Swept) {
        if so_far.awaits_a_confirmation {
            self.confirming.insert(index);
        }
    }

    pub fn finish(&mut self, index: usize, swept: Swept) {
        self.confirming.remove(&index);
        self.open_for_gpus.remove(&index);
        self.finished.insert(index, swept);
    }

    pub fn cells(&self) -> Vec<Cell> {
        summary::cells(self.finished.values())
    }
}
