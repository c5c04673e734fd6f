//! The part of a report that says what changed in each kernel.

use super::escape::{block, code, plain};
use crate::model::{Arch, KernelChange, Report, RowVerdict, text::counted};
use std::collections::HashMap;

/// How many kernels a terminal shows.
const SHOWN: usize = 6;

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
    /// The largest slowdown or speedup of the program that a kernel is in.
    fn effect(&self, change: &KernelChange) -> Option<f64> {
        let mut timings = self.rows(RowVerdict::Slower).chain(self.rows(RowVerdict::Faster));
        timings
            .find(|timing| (&timing.case, &timing.arch) == (&change.case, &change.arch))
            .map(|timing| timing.row.change)
    }

    /// Kernels that may explain a slowdown come first, and of those the most changed.
    pub(crate) fn sort_changes(&mut self) {
        let mut changes = std::mem::take(&mut self.changes);
        let mut effects = HashMap::new();
        for timing in self.rows(RowVerdict::Slower).chain(self.rows(RowVerdict::Faster)) {
            effects.entry((timing.case.clone(), timing.arch)).or_insert(timing.row.change);
        }
        let rank =
            |change: &KernelChange| effects.get(&(change.case.clone(), change.arch)).map_or(f64::INFINITY, |it| -it);
        changes.sort_by(|a, b| rank(a).total_cmp(&rank(b)).then(b.size().cmp(&a.size())));
        self.changes = changes;
    }

    fn circumstances(&self, change: &KernelChange) -> String {
        let effect = self.effect(change).map(|effect| format!(", whose time changed by up to {:+.1}%", 100.0 * effect));
        format!("{} on {}{}", change.case, Arch::name_or_empty(change.arch), effect.unwrap_or_default())
    }

    pub(super) fn changes_as_text(&self) -> Vec<String> {
        let entries = self.changes.iter().take(SHOWN).enumerate().map(|(index, change)| {
            let mut lines = vec![format!("{} in {}", change.instance, self.circumstances(change)), change.summary()];
            let diff = change.diff().filter(|_| index == 0 && self.effect(change).is_some());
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
            [text].into_iter().chain(change.diff().map(|diff| block("diff", diff))).collect::<Vec<_>>().join("\n\n")
        })
    }
}
