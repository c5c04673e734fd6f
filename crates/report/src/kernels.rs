//! The part of a report that says what changed in each kernel.

use crate::{
    escape::{block, code, plain},
    report::Report,
    wording::change_in,
};
use farm_model::{Arch, KernelChange, RowVerdict, Timing, text::counted};

/// How many kernels a terminal shows.
const SHOWN: usize = 6;
/// Stands above a kernel's diff.
pub const EXCERPT: &str = "Its SASS, from the start of the largest difference (- base, + head):";

/// "56 → 64 registers, 1200 → 1350 instructions (LDG.E +12, BAR -2)".
pub fn summary(change: &KernelChange) -> String {
    let (base, head) = (change.base, change.head);
    let instructions = change.sass.as_ref().map_or([0, 0], |sass| sass.instructions);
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
    let mix: Vec<_> = change
        .sass
        .iter()
        .flat_map(|sass| &sass.mix)
        .take(5)
        .map(|(opcode, more)| format!("{opcode} {more:+}"))
        .collect();
    parts.collect::<Vec<_>>().join(", ")
        + &if mix.is_empty() { String::new() } else { format!(" ({})", mix.join(", ")) }
}

pub fn diff(change: &KernelChange) -> Option<&str> {
    change.sass.as_ref().map(|sass| sass.diff.as_str()).filter(|diff| !diff.is_empty())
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

    /// "cub-select on sm_90, launched by select_flagged/i16 (+47.8%)".
    pub fn circumstances(&self, change: &KernelChange) -> String {
        let row =
            self.effect(change).map(|timing| format!(", launched by {} ({})", timing.row.name, change_in(timing).0));
        format!("{} on {}{}", change.case, Arch::name_or_empty(change.arch), row.unwrap_or_default())
    }

    pub(crate) fn changes_as_text(&self) -> Vec<String> {
        let entries = self.changes.iter().take(SHOWN).enumerate().map(|(index, change)| {
            let mut lines = vec![format!("{} in {}", change.instance, self.circumstances(change)), summary(change)];
            let diff = diff(change).filter(|_| index == 0 && self.slowdowns().next().is_some());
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

    pub(crate) fn changes_as_markdown(&self, limit: usize) -> impl Iterator<Item = String> {
        self.changes.iter().take(limit).map(|change| {
            let text = format!(
                "{} in {}: {}",
                code(&change.instance),
                plain(&self.circumstances(change)),
                plain(&summary(change))
            );
            [text]
                .into_iter()
                .chain(diff(change).map(|diff| format!("{EXCERPT}\n\n{}", block("diff", diff))))
                .collect::<Vec<_>>()
                .join("\n\n")
        })
    }
}
