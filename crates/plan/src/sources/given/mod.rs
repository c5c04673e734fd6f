//! The programs of `--probes`, which anybody may have written.

use crate::{
    cell::Revisions,
    ledger::Ledger,
    oracle::{self, Tally},
    work::{Backlog, Gathered, Opened, Part, Situation, WorkSource},
};
use farm_model::{Arch, Detail, Reason, Run, sweep::GIVEN};
use std::{collections::BTreeMap, ops::Range};

pub(super) fn sources(run: &Run) -> Vec<Box<dyn WorkSource>> {
    let count = run.review.programs.len();
    let given = Given { unopened: 0..count, count, arch: oracle::arch_of(run), tallies: BTreeMap::new() };
    Vec::from_iter((count > 0).then(|| Box::new(given) as _))
}

struct Given {
    unopened: Range<Part>,
    count: usize,
    arch: Arch,
    tallies: BTreeMap<Part, Tally>,
}

impl WorkSource for Given {
    fn open_now(&mut self, _: &Situation, _: &[Box<dyn WorkSource>]) -> Vec<Opened> {
        Vec::new()
    }

    fn open_in_turn(&mut self) -> Option<Opened> {
        Some(Opened { part: self.unopened.next()?, expected_jobs: 4 })
    }

    fn backlog(&self, now: &Situation) -> Backlog {
        let most_jobs = (!self.unopened.is_empty()).then_some(2 * now.run.fleet.build_slots.max(1) as usize);
        Backlog { expected_jobs: 4 * self.unopened.len(), most_jobs }
    }

    fn plan<'a>(&mut self, part: Part, now: &Situation<'a>, ledger: &mut Ledger<'a>) {
        let case = &now.run.review.programs[part].case;
        let arch = case.arches(&[self.arch]).first().copied().unwrap_or(self.arch);
        let mut tally = Tally::default();
        tally.add(oracle::compare(now.run, case.clone(), arch, Revisions::of(now.run), ledger));
        // The user has asked for each of them.
        tally.gaps.extend((tally.count.cut > 0 && tally.gaps.is_empty()).then(|| Reason::OverBudget.into()));
        tally.broken.iter_mut().for_each(|cell| cell.member = None);
        if !ledger.wants_more() {
            self.tallies.insert(part, tally);
        }
    }

    fn is_finished(&self) -> bool {
        self.tallies.len() == self.count
    }

    fn evidence(&self) -> Gathered {
        Gathered::Cells(Tally::cells(self.tallies.values(), GIVEN, self.arch, Detail::Probes))
    }
}
