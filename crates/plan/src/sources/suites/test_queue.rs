//! The tests of one program. Only some are open at a time, so an outcome costs the same however many there are.

use crate::ledger::{Ledger, Wait};
use farm_model::Checked;
use std::collections::BTreeMap;

/// Tests are known by their places.
#[derive(Default)]
pub(super) struct TestQueue {
    open: Vec<OpenTest>,
    ended: BTreeMap<usize, EndedTest>,
}

struct OpenTest {
    place: usize,
    wait: Wait,
}

pub(super) struct EndedTest {
    pub checks: Vec<Checked>,
    pub is_in_doubt: bool,
}

impl TestQueue {
    /// Examines the open tests that have news, and opens others in place of those that end. `examine` gives `None` for
    /// one that waits.
    pub fn advance(
        &mut self,
        count: usize,
        most_open: usize,
        ledger: &mut Ledger,
        mut examine: impl FnMut(usize, &mut Ledger) -> Option<EndedTest>,
    ) {
        let unopened = self.open.len() + self.ended.len()..count;
        let unopened = unopened.map(|place| OpenTest { place, wait: Wait::default() });
        for test in std::mem::take(&mut self.open).into_iter().chain(unopened) {
            let wanted_before = ledger.jobs_wanted();
            if ledger.goes_on_with(&test.wait) {
                self.open.push(test);
            } else if let Some(ended) = examine(test.place, ledger) {
                self.ended.insert(test.place, ended);
            } else {
                self.open.push(OpenTest { wait: ledger.wanted_since(wanted_before), ..test });
            }
            if self.open.len() == most_open {
                break;
            }
        }
    }

    /// In their order. `None` while one waits.
    pub fn ended(&self) -> Option<impl Iterator<Item = &EndedTest>> {
        self.open.is_empty().then(|| self.ended.values())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{Allowance, Known};

    #[test]
    fn every_test_ends_once_and_few_are_looked_at_each_time() {
        let mut queue = TestQueue::default();
        let mut looks = vec![0; 100];
        while looks[99] == 0 || queue.ended().is_none() {
            queue.advance(100, 8, &mut Ledger::new(&Known::default(), Allowance::Any), |place, _| {
                looks[place] += 1;
                (looks[place] > place % 3).then(|| EndedTest { checks: Vec::new(), is_in_doubt: place == 40 })
            });
            assert!(queue.open.len() <= 8);
        }
        assert_eq!(looks, Vec::from_iter((0..100).map(|place| place % 3 + 1)));
        assert_eq!(queue.ended().unwrap().position(|test| test.is_in_doubt), Some(40));
    }
}
