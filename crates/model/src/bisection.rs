//! What a bisection searches: commits, releases or toolkits.

use crate::{reads::Reads, source::Source, toolchain::Toolchain};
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PointKind {
    Commit,
    Release,
    Toolkit,
}

/// The search numbers the points from the good end, whether that is the oldest or the newest.
/// Step `k` leads from point `k - 1` to point `k`.
impl Bisection {
    pub fn bad_end(&self) -> usize {
        self.points.len() - 1
    }

    /// A point's index in `points`.
    pub fn position(&self, point: usize) -> usize {
        if self.finds_fix { self.bad_end() - point } else { point }
    }

    pub fn point(&self, point: usize) -> &Point {
        &self.points[self.position(point)]
    }

    pub fn older_side(&self, step: usize) -> usize {
        if self.finds_fix { step } else { step - 1 }
    }

    pub fn newer_side(&self, step: usize) -> usize {
        if self.finds_fix { step - 1 } else { step }
    }

    /// The commit, release or toolkit that made a step.
    pub fn made_by(&self, step: usize) -> &Point {
        self.point(self.newer_side(step))
    }

    pub fn point_kind(&self) -> PointKind {
        match self.points.last() {
            Some(point) if point.toolchain.is_some() => PointKind::Toolkit,
            Some(point) if point.commit.is_some() => PointKind::Commit,
            _ => PointKind::Release,
        }
    }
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
        self.modified.iter().any(|path| reads.reads_within(path))
            || self.added.iter().chain(&self.removed).any(|path| reads.reads_within(path) || reads.looks_for(path))
    }
}
