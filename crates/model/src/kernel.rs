//! What a kernel takes of a GPU, and which changes in that are faults.

use crate::{
    arch::Capability,
    case_config::Limits,
    digest::Digest,
    finding::{Distinct, Finding, Kind},
    symbols::short_symbol,
};
use serde::{Deserialize, Serialize};

/// Assumed for a kernel without launch bounds.
const USUAL_THREADS: u32 = 256;
const FIRST_SPILL: &str = "new spills";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kernel {
    /// The linker's name.
    pub symbol: String,
    /// The same with versions masked.
    pub key: String,
    /// A hash of its instructions.
    pub code: String,
    /// A hash of all that is its own in the cubin: instructions, constants and attributes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Digest>,
    /// From its launch bounds.
    pub threads: Option<u32>,
    #[serde(flatten)]
    pub uses: Resources,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    pub registers: u32,
    pub spill_bytes: u32,
    pub stack_bytes: u32,
    pub shared_bytes: u32,
}

impl Kernel {
    pub fn name(&self) -> String {
        short_symbol(&self.symbol)
    }

    /// How many of its blocks one multiprocessor would hold with `registers` for each thread.
    fn resident_blocks(&self, registers: u32, capability: Capability) -> u32 {
        let (max_warps, max_blocks, shared_kib) = match capability.0 {
            75 => (32, 16, 64),
            80 => (64, 32, 164),
            90 | 100 | 103 => (64, 32, 228),
            86 => (48, 16, 100),
            87 => (48, 16, 164),
            110 => (48, 24, 228),
            _ => (48, 24, 100),
        };
        // Each of four schedulers has 16,384 registers, and hands them out eight a thread at a time.
        let warps = (4 * (16_384 / 32 / registers.clamp(1, 256).next_multiple_of(8))).min(max_warps);
        let by_shared = shared_kib * 1024 / self.uses.shared_bytes.saturating_add(1024);
        (warps / self.threads.unwrap_or(USUAL_THREADS).max(1).div_ceil(32)).min(max_blocks).min(by_shared)
    }

    fn fault(&self, what: &str, title: &str) -> Finding {
        let name = self.name();
        Finding::new(Kind::Resources, title, &format!("{what} of {name}")).in_function(&name)
    }
}

/// Where kernels exceed the limits that their case sets.
pub fn over_limits(kernels: &[Kernel], limits: &Limits) -> Vec<Finding> {
    let mut distinct = Distinct::default();
    for kernel in kernels {
        for (used, limit, what) in [
            (kernel.uses.registers, limits.registers, "registers"),
            (kernel.uses.spill_bytes, limits.spill_bytes, "bytes of spills"),
            (kernel.uses.stack_bytes, limits.stack_bytes, "bytes of stack"),
            (kernel.uses.shared_bytes, limits.shared_bytes, "bytes of shared memory"),
        ] {
            if let Some(limit) = limit.filter(|&limit| used > limit) {
                distinct.add(kernel.fault(what, &format!("{used} {what}, over the limit of {limit}")));
            }
        }
    }
    distinct.into_findings()
}

/// The kernels that differ, as base and head. A retuning renames a kernel, since its policy is a
/// template argument; it is then paired with the most similar one of its name.
pub fn changed<'a>(base: &'a [Kernel], head: &'a [Kernel]) -> Vec<(&'a Kernel, &'a Kernel)> {
    let is_in = |kernel: &Kernel, others: &[Kernel]| others.iter().any(|other| other.key == kernel.key);
    let mut gone: Vec<_> = base.iter().filter(|old| !is_in(old, head)).map(|old| (old.name(), old)).collect();
    let mut pairs = Vec::new();
    for new in head {
        let old = base.iter().find(|old| old.key == new.key).or_else(|| {
            let name = new.name();
            let likeness =
                |old: &Kernel| (old.code == new.code, (strsim::sorensen_dice(&old.key, &new.key) * 1e6) as u32);
            let namesakes = (0..gone.len()).rev().filter(|&index| gone[index].0 == name);
            namesakes.max_by_key(|&index| likeness(gone[index].1)).map(|index| gone.remove(index).1)
        });
        pairs.extend(old.filter(|old| (&old.code, old.uses) != (&new.code, new.uses)).map(|old| (old, new)));
    }
    pairs
}

/// New spills, new use of the stack, and more registers where they cost occupancy. A case's own limit
/// on a resource replaces the rule for it.
pub fn regressions(pairs: &[(&Kernel, &Kernel)], capability: Capability, limits: &Limits) -> Vec<Finding> {
    let mut distinct = Distinct::default();
    for (old, new) in pairs {
        let (was, is) = (old.uses, new.uses);
        if was.spill_bytes == 0 && is.spill_bytes > 0 {
            if limits.spill_bytes.is_none() {
                distinct.add(new.fault(FIRST_SPILL, &format!("Now spills {} bytes", is.spill_bytes)));
            }
        } else if was.stack_bytes == 0 && is.stack_bytes > 0 && limits.stack_bytes.is_none() {
            distinct.add(new.fault("new stack", &format!("Now uses {} bytes of stack", is.stack_bytes)));
        }
        let [before, after] = [was, is].map(|uses| new.resident_blocks(uses.registers, capability));
        // Whoever changes the block size has chosen the occupancy anew.
        if after < before && old.threads == new.threads && limits.registers.is_none() {
            let title = format!(
                "More registers ({} → {}) lower the occupancy ({before} → {after} blocks)",
                was.registers, is.registers
            );
            distinct.add(new.fault("occupancy", &title));
        }
    }
    distinct.into_findings()
}

/// Whether one of [`regressions`] is about a kernel that did not spill before.
pub fn is_first_spill(finding: &Finding) -> bool {
    finding.signature.split_once(':').is_some_and(|(_, identity)| identity.starts_with(FIRST_SPILL))
}

/// How two disassemblies of a kernel differ.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SassChange {
    /// At base and at head.
    pub instructions: [u32; 2],
    /// How many more of each opcode head has, the largest change first.
    pub mix: Vec<(String, i32)>,
    /// The start of the largest difference.
    pub diff: String,
    /// The blob with all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole_diff: Option<Digest>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(symbol: &str, registers: u32, spill_bytes: u32) -> Kernel {
        let uses = Resources { registers, spill_bytes, stack_bytes: spill_bytes, shared_bytes: 0 };
        Kernel {
            symbol: symbol.into(),
            key: symbol.into(),
            code: format!("{uses:?}"),
            fingerprint: None,
            threads: Some(256),
            uses,
        }
    }

    fn titles(base: Kernel, head: Kernel, limits: &Limits) -> Vec<String> {
        regressions(&changed(&[base], &[head]), Capability(90), limits).into_iter().map(|found| found.title).collect()
    }

    #[test]
    fn only_a_rise_that_costs_a_block_and_a_first_spill_are_findings() {
        let (none, k) = (&Limits::default(), "_Z1kv");
        assert_eq!(titles(kernel(k, 16, 0), kernel(k, 32, 0), none), [""; 0]);
        assert_eq!(titles(kernel(k, 49, 8), kernel(k, 64, 16), none), [""; 0]);
        assert!(titles(kernel(k, 64, 0), kernel(k, 65, 0), none)[0].ends_with("(4 → 3 blocks)"));
        assert_eq!(titles(kernel(k, 64, 0), kernel(k, 64, 8), none), ["Now spills 8 bytes"]);
        let own = Limits { registers: Some(80), spill_bytes: Some(8), ..Limits::default() };
        assert_eq!(titles(kernel(k, 64, 0), kernel(k, 65, 8), &own), [""; 0]);
    }

    #[test]
    fn retuned_kernels_are_paired_by_their_other_arguments() {
        let base = [kernel("_Z4scanI4Old1sssEvv", 32, 0), kernel("_Z4scanI4Old1nnnEvv", 90, 0)];
        let head =
            [kernel("_Z4scanI4New2nnnEvv", 91, 0), kernel("_Z4scanI4New2sssEvv", 31, 0), kernel("_Z5otherv", 99, 8)];
        let registers: Vec<_> =
            changed(&base, &head).iter().map(|(old, new)| (old.uses.registers, new.uses.registers)).collect();
        assert_eq!(registers, [(90, 91), (32, 31)]);
    }
}
