//! How much of a change a run looked at.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The lines of each of the tree's files that became code in one build, on the host or on the device.
pub type LineTable = BTreeMap<String, BTreeSet<u32>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileCoverage {
    pub file: String,
    pub state: Looked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Looked {
    Unread,
    /// A compiler saw the file.
    Read,
    /// A changed line became code in a program.
    Exercised,
}

/// A changed file that one cell read, and which of its changed lines became code there.
#[derive(Clone, Debug, PartialEq)]
pub struct CellReach {
    pub file: String,
    /// As numbered at head.
    pub added: Vec<u32>,
    /// As numbered at base.
    pub removed: Vec<u32>,
}

/// The cases that reach a changed file, and each of its changed lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    pub read_by: BTreeSet<String>,
    /// By line at head.
    pub added: BTreeMap<u32, BTreeSet<String>>,
    /// By line at base.
    pub removed: BTreeMap<u32, BTreeSet<String>>,
}

impl Reach {
    pub fn state(&self) -> Looked {
        if !self.added.is_empty() || !self.removed.is_empty() {
            Looked::Exercised
        } else if self.read_by.is_empty() {
            Looked::Unread
        } else {
            Looked::Read
        }
    }
}
