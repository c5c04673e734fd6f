//! The version of the documents that a controller and an agent exchange.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Protocol(pub u32);

impl Protocol {
    /// What a side speaks that does not say.
    pub const FIRST: Self = Self(1);
    /// Adds builds of several translation units, builds that link files of the tree, probes and suites.
    pub const SECOND: Self = Self(2);
    pub const CURRENT: Self = Self::SECOND;

    /// What both sides speak, given the number in the other's greeting.
    pub fn shared_with(announced: u32) -> Self {
        Self(announced).clamp(Self::FIRST, Self::CURRENT)
    }

    /// Whoever speaks a protocol speaks all earlier ones.
    pub fn and_earlier(self) -> impl Iterator<Item = Self> {
        (1..=self.min(Self::CURRENT).0).map(Self)
    }
}

impl Default for Protocol {
    fn default() -> Self {
        Self::FIRST
    }
}
