//! Shares the cores among the sources whose parts wait.

use crate::work::{Opened, Part, WorkSource};
use std::collections::HashSet;

pub(super) struct Turns {
    /// Whose turn it is.
    source: usize,
    /// How many parts that source has opened in this turn.
    opened: usize,
    /// The open parts, by source, for which no agent has had to work.
    free_so_far: HashSet<(usize, Part)>,
}

impl Turns {
    /// The last source begins, since the earlier ones open their most urgent parts without waiting.
    pub fn among(sources: usize) -> Self {
        Self { source: sources.saturating_sub(1), opened: 0, free_so_far: HashSet::new() }
    }

    /// The part whose turn it is, and its source.
    pub fn next(&mut self, sources: &mut [Box<dyn WorkSource>]) -> Option<(usize, Opened)> {
        for _ in 0..=sources.len() {
            let source = sources.get_mut(self.source)?;
            if self.opened < source.manner().parts_in_a_turn
                && let Some(opened) = source.open_in_turn()
            {
                self.opened += 1;
                self.free_so_far.insert((self.source, opened.part));
                return Some((self.source, opened));
            }
            self.source = (self.source + 1) % sources.len();
            self.opened = 0;
        }
        None
    }

    pub fn charge(&mut self, source: usize, part: Part) {
        self.free_so_far.remove(&(source, part));
    }

    /// A part that the cache has answered gives its turn back.
    pub fn finish(&mut self, source: usize, part: Part) {
        if self.free_so_far.remove(&(source, part)) {
            self.opened = if self.source == source { self.opened.saturating_sub(1) } else { 0 };
            self.source = source;
        }
    }
}
