//! Compiles the changed headers that no case or suite reads.

mod cell;
pub mod choice;

use crate::{
    cell::Revisions,
    ledger::Ledger,
    work::{Gathered, Manner, Opened, Part, Situation, WorkSource},
};
use farm_model::{Arch, Cell, Run};
use std::collections::{BTreeMap, HashSet};

pub(super) fn sources(run: &Run) -> Vec<Box<dyn WorkSource>> {
    let (first, later) = (0..run.review.headers.len()).partition(|&index| run.review.headers[index].goes_first);
    let headers = Headers { first, later, opened: Vec::new(), cells: BTreeMap::new() };
    Vec::from_iter((!run.review.headers.is_empty()).then(|| Box::new(headers) as _))
}

/// Headers are known by their places in the run's review.
struct Headers {
    first: Vec<usize>,
    /// They wait to see whether something else reads them.
    later: Vec<usize>,
    /// The header and the architecture of each part.
    opened: Vec<(usize, Arch)>,
    cells: BTreeMap<Part, Cell>,
}

impl Headers {
    fn take_unread(&mut self, run: &Run, earlier: &[Box<dyn WorkSource>]) -> Vec<usize> {
        let others = earlier.iter().flat_map(|source| source.evidence().into_cells());
        let cells = others.chain(self.cells.values().cloned());
        let read: HashSet<_> = cells.flat_map(|cell| cell.reach).map(|own| own.file).collect();
        self.later.drain(..).filter(|&index| !read.contains(&run.review.headers[index].path)).collect()
    }
}

impl WorkSource for Headers {
    fn open_now(&mut self, now: &Situation, earlier: &[Box<dyn WorkSource>]) -> Vec<Opened> {
        let mut due = std::mem::take(&mut self.first);
        let is_idle = due.is_empty() && self.cells.len() == self.opened.len();
        if is_idle && !self.later.is_empty() && earlier.iter().all(|source| source.is_finished()) {
            due = self.take_unread(now.run, earlier);
        }
        let first_new = self.opened.len();
        for header in due {
            self.opened.extend(now.run.review.headers[header].arches.iter().map(|&arch| (header, arch)));
        }
        (first_new..self.opened.len()).map(|part| Opened { part, expected_jobs: 2 }).collect()
    }

    fn plan<'a>(&mut self, part: Part, now: &Situation<'a>, ledger: &mut Ledger<'a>) {
        let (header, arch) = self.opened[part];
        let cell = cell::examine(now.run, &now.run.review.headers[header], arch, Revisions::of(now.run), ledger);
        self.cells.extend(cell.filter(|_| !ledger.wants_more()).map(|cell| (part, cell)));
    }

    fn is_finished(&self) -> bool {
        self.first.is_empty() && self.later.is_empty() && self.cells.len() == self.opened.len()
    }

    fn evidence(&self) -> Gathered {
        Gathered::Cells(self.cells.values().cloned().collect())
    }

    fn manner(&self) -> Manner {
        Manner { goes_first: true, ..Manner::default() }
    }
}
