//! What a bisection searches: commits, releases or toolkits.

use super::{reads::Reads, source::Source, toolchain::Toolchain};
use serde::{Deserialize, Serialize};

/// A longer range is refused.
pub const MAX_POINTS: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bisection {
    /// The oldest first. There are at least two.
    pub points: Vec<Point>,
    /// The good end is the newest, so that the search is for a fix.
    pub finds_fix: bool,
    /// Picks the finding or benchmark row.
    pub pattern: Option<String>,
    /// Narrows the culprit to its files, however few it has.
    pub narrow: bool,
}

/// What `--match` stands for. Without it, everything matches.
pub fn pattern(text: Option<&str>) -> Result<regex::Regex, regex::Error> {
    regex::RegexBuilder::new(text.unwrap_or_default()).case_insensitive(true).build()
}

/// A commit, a release or a toolkit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub source: Source,
    /// Set when toolkits are bisected.
    pub toolchain: Option<Toolchain>,
    /// Set when commits are.
    pub commit: Option<Commit>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub subject: String,
    pub author: String,
    /// What it did to the project's folders.
    pub modified: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl Point {
    pub fn of(source: Source) -> Self {
        Self { source, toolchain: None, commit: None }
    }

    /// A full commit id, or a version.
    pub fn id(&self) -> String {
        match &self.toolchain {
            Some(toolchain) => toolchain.release().into(),
            None => self.source.revision().trim_start_matches("pypi:").into(),
        }
    }

    pub fn label(&self) -> String {
        self.toolchain.as_ref().map_or_else(|| self.source.label(), |toolchain| format!("CUDA {}", toolchain.release()))
    }
}

impl Commit {
    /// The number in "Title (#12)", or in "Merge pull request #12 from".
    pub fn pull_request(&self) -> Option<u64> {
        let merged = self.subject.strip_prefix("Merge pull request #").and_then(|rest| rest.split(' ').next());
        merged.or_else(|| self.subject.rsplit_once("(#")?.1.strip_suffix(')'))?.parse().ok()
    }

    pub fn touches(&self, reads: &Reads) -> bool {
        self.modified.iter().any(|path| reads.reads(path))
            || self.added.iter().chain(&self.removed).any(|path| reads.reads(path) || reads.looks_for(path))
    }
}
