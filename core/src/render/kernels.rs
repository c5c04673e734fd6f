//! The part of a report that says what changed in each kernel.

use super::escape::{block, code, plain};
use crate::model::{Arch, KernelChange, Report, RowVerdict, Timing, text::counted};
use std::{cmp::Reverse, collections::HashMap};

/// How many kernels a terminal shows.
const SHOWN: usize = 6;
/// Stands above a kernel's diff.
pub const EXCERPT: &str = "Its SASS, from the start of the largest difference (- base, + head):";

impl KernelChange {
    /// "56 → 64 registers, 1200 → 1350 instructions (LDG.E +12, BAR -2)".
    pub fn summary(&self) -> String {
        let (base, head) = (self.base, self.head);
        let instructions = self.sass.as_ref().map_or([0, 0], |sass| sass.instructions);
        let counts = [
            ([base.registers, head.registers], "registers"),
            ([base.spill_bytes, head.spill_bytes], "bytes of spills"),
            ([base.stack_bytes, head.stack_bytes], "bytes of stack"),
            ([base.shared_bytes, head.shared_bytes], "bytes of shared memory"),
            (instructions, "instructions"),
        ];
        let parts = counts.into_iter().filter_map(|([base, head], what)| match () {
            () if base != head => Some(format!("{base} → {head} {what}")),
            () => (head > 0 && matches!(what, "registers" | "instructions")).then(|| format!("{head} {what}")),
        });
        let mix: Vec<_> = self
            .sass
            .iter()
            .flat_map(|sass| &sass.mix)
            .take(5)
            .map(|(opcode, more)| format!("{opcode} {more:+}"))
            .collect();
        parts.collect::<Vec<_>>().join(", ")
            + &if mix.is_empty() { String::new() } else { format!(" ({})", mix.join(", ")) }
    }

    fn size(&self) -> (u32, u32) {
        let instructions =
            self.sass.as_ref().map_or(0, |sass| sass.mix.iter().map(|(_, more)| more.unsigned_abs()).sum());
        (
            self.base.registers.abs_diff(self.head.registers) + self.base.spill_bytes.abs_diff(self.head.spill_bytes),
            instructions,
        )
    }

    pub fn diff(&self) -> Option<&str> {
        self.sass.as_ref().map(|sass| sass.diff.as_str()).filter(|diff| !diff.is_empty())
    }
}

impl Report {
    /// The changed row that launches a kernel and changed the most.
    fn effect(&self, change: &KernelChange) -> Option<&Timing> {
        let rows = change.rows.as_ref()?;
        let mut timings = self.rows(RowVerdict::Slower).chain(self.rows(RowVerdict::Faster));
        timings.find(|timing| {
            (&timing.case, timing.arch) == (&change.case, change.arch) && rows.contains(&timing.row.name)
        })
    }

    /// Kernels that may explain a slowdown come first, and of those the most changed.
    pub(crate) fn sort_changes(&mut self) {
        let changed = self.rows(RowVerdict::Slower).chain(self.rows(RowVerdict::Faster));
        let mut by_row = HashMap::new();
        let mut by_cell = HashMap::new();
        for (rank, timing) in changed.enumerate() {
            by_row.insert((timing.case.clone(), timing.arch, timing.row.name.clone()), rank);
            by_cell.entry((timing.case.clone(), timing.arch)).or_insert(rank);
        }
        self.changes.sort_by_cached_key(|change| {
            let rank = match &change.rows {
                Some(rows) => {
                    rows.iter().filter_map(|row| by_row.get(&(change.case.clone(), change.arch, row.clone()))).min()
                }
                None => by_cell.get(&(change.case.clone(), change.arch)),
            };
            (rank.copied().unwrap_or(usize::MAX), Reverse(change.size()))
        });
    }

    /// "cub-select on sm_90, launched by select_flagged/i16 (+47.8%)".
    pub fn circumstances(&self, change: &KernelChange) -> String {
        let row =
            self.effect(change).map(|timing| format!(", launched by {} ({})", timing.row.name, timing.change().0));
        format!("{} on {}{}", change.case, Arch::name_or_empty(change.arch), row.unwrap_or_default())
    }

    pub(super) fn changes_as_text(&self) -> Vec<String> {
        let entries = self.changes.iter().take(SHOWN).enumerate().map(|(index, change)| {
            let mut lines = vec![format!("{} in {}", change.instance, self.circumstances(change)), change.summary()];
            let diff = change.diff().filter(|_| index == 0 && self.slowdowns().next().is_some());
            lines.extend(diff.map(|_| EXCERPT.to_owned()));
            lines.extend(diff.into_iter().flat_map(str::lines).map(|line| format!("| {line}")));
            lines.join("\n")
        });
        let rest = self
            .changes
            .len()
            .checked_sub(SHOWN + 1)
            .map(|rest| format!("And {}: see --format json", counted(rest + 1, "more kernel")));
        entries.chain(rest).collect()
    }

    pub(super) fn changes_as_markdown(&self, limit: usize) -> impl Iterator<Item = String> {
        self.changes.iter().take(limit).map(|change| {
            let text = format!(
                "{} in {}: {}",
                code(&change.instance),
                plain(&self.circumstances(change)),
                plain(&change.summary())
            );
            [text]
                .into_iter()
                .chain(change.diff().map(|diff| format!("{EXCERPT}\n\n{}", block("diff", diff))))
                .collect::<Vec<_>>()
                .join("\n\n")
        })
    }
}
