//! The GPUs that agents have.

use crate::arch::Capability;
use serde::{Deserialize, Serialize};

/// GPUs that are equal in this give equal results.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GpuKind {
    pub capability: Capability,
    pub model: String,
    pub driver: String,
}

impl GpuKind {
    /// `H100` for "NVIDIA H100 80GB HBM3".
    pub fn short_name(&self) -> String {
        let words = self.model.split_whitespace().filter(|word| !matches!(*word, "NVIDIA" | "GeForce"));
        words.take_while(|word| !word.ends_with("GB")).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gpu {
    pub kind: GpuKind,
    /// Shared or sliced, and so unfit for timing.
    pub shared: bool,
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({}{})", self.kind.short_name(), self.kind.capability, if self.shared { ", shared" } else { "" })
    }
}

/// A GPU that should take jobs, and cannot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UnusableGpu {
    /// Absent if it does not even tell that.
    pub capability: Option<Capability>,
    pub why: String,
}
