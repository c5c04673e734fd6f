//! The `[sanitizer]` table of a project or a case.

use crate::check::Check;
use serde::{Deserialize, Serialize};

/// What a project or a case adds to compute-sanitizer's command line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sanitizer {
    pub suppressions: Option<String>,
    /// For every tool.
    pub flags: Vec<String>,
    pub memcheck: Vec<String>,
    pub initcheck: Vec<String>,
    pub racecheck: Vec<String>,
    pub synccheck: Vec<String>,
}

impl Sanitizer {
    pub fn flags_for(&self, check: Check) -> Vec<String> {
        let own = Check::SANITIZERS.iter().zip([&self.memcheck, &self.initcheck, &self.racecheck, &self.synccheck]);
        self.flags.iter().chain(own.filter(|(tool, _)| **tool == check).flat_map(|(_, flags)| flags)).cloned().collect()
    }
}
