//! The cases of a run, each on each of its architectures.

pub mod order;

use crate::{
    cell::{Examined, PlannedCell, Revisions, cells_of},
    ledger::Ledger,
    work::{Backlog, Gathered, Opened, Part, Situation, WorkSource},
};
use farm_model::{Cell, Run, Subject};
use std::collections::{BTreeMap, HashSet, VecDeque};

/// A survey has one source for each revision.
pub(super) fn sources(run: &Run) -> Vec<Box<dyn WorkSource>> {
    let revisions = match &run.subject {
        Subject::Check { .. } => 1,
        Subject::Survey(sources) => sources.len(),
        Subject::Bisect(_) | Subject::Shrink(_) => 0,
    };
    (0..revisions).map(|revision| Box::new(Cases::new(run, revision)) as _).collect()
}

struct Cases {
    revision: usize,
    planned: Vec<PlannedCell>,
    /// The likeliest cells take every core once before anything else does, so that the GPU has work early.
    first_wave: Vec<Opened>,
    unopened: VecDeque<Opened>,
    jobs_of_the_unopened: usize,
    unfinished: HashSet<Part>,
    /// Those that have finished, or have shown a slowdown.
    cells: BTreeMap<Part, Cell>,
}

impl Cases {
    fn new(run: &Run, revision: usize) -> Self {
        let revisions = Revisions::numbered(run, revision);
        let planned = cells_of(run);
        let own = planned.iter().enumerate().filter(|(_, cell)| cell.as_suite(run, revisions).is_none());
        let all: Vec<_> =
            own.map(|(part, cell)| Opened { part, expected_jobs: cell.expected_jobs(run, revisions) }).collect();
        let unfinished = all.iter().map(|opened| opened.part).collect();
        let is_early = |it: &Opened| it.part < run.fleet.build_slots as usize && planned[it.part].has_gpu(run);
        let (first_wave, unopened): (Vec<_>, Vec<_>) = all.into_iter().partition(is_early);
        let jobs_of_the_unopened = unopened.iter().map(|opened| opened.expected_jobs).sum();
        Self {
            revision,
            planned,
            first_wave,
            unopened: unopened.into(),
            jobs_of_the_unopened,
            unfinished,
            cells: BTreeMap::new(),
        }
    }
}

impl WorkSource for Cases {
    fn open_now(&mut self, _: &Situation, _: &[Box<dyn WorkSource>]) -> Vec<Opened> {
        std::mem::take(&mut self.first_wave)
    }

    fn open_in_turn(&mut self) -> Option<Opened> {
        self.unopened.pop_front().inspect(|opened| self.jobs_of_the_unopened -= opened.expected_jobs)
    }

    fn backlog(&self, _: &Situation) -> Backlog {
        let of_the_first_wave: usize = self.first_wave.iter().map(|opened| opened.expected_jobs).sum();
        Backlog { expected_jobs: of_the_first_wave + self.jobs_of_the_unopened, most_jobs: None }
    }

    fn plan<'a>(&mut self, part: Part, now: &Situation<'a>, ledger: &mut Ledger<'a>) {
        let examined = self.planned[part].examine(now.run, Revisions::numbered(now.run, self.revision), ledger);
        match examined {
            Examined::Finished(cell) if !ledger.wants_more() => {
                self.unfinished.remove(&part);
                self.cells.insert(part, cell);
            }
            Examined::Slower(cell) => drop(self.cells.insert(part, cell)),
            Examined::Finished(_) | Examined::Waiting => {}
        }
    }

    fn is_finished(&self) -> bool {
        self.unfinished.is_empty()
    }

    fn evidence(&self) -> Gathered {
        Gathered::Cells(self.cells.values().cloned().collect())
    }
}
