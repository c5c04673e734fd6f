//! A bisection's part of the report.

use farm_judge::Answer;
use farm_plan::sources::bisect::result::Sighting;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bisected {
    pub outcome: Answer,
    /// A full commit id, or a version. Of several steps, the largest.
    pub culprit: Option<String>,
    /// For a range, the oldest first.
    pub candidates: Vec<String>,
    pub confidence: f64,
    pub finds_fix: bool,
    pub looking_for: String,
    /// Why there is no culprit.
    pub message: String,
    pub steps: Vec<Culprit>,
    /// The culprit's files that suffice, if it was narrowed.
    pub files: Vec<String>,
    /// "commit", "release" or "toolkit", and how many of those were searched and probed.
    pub over: String,
    pub searched: usize,
    pub probed: usize,
    /// The oldest first.
    #[serde(default)]
    pub probes: Vec<TriedPoint>,
    pub repeat: String,
}

/// A point that was tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TriedPoint {
    /// From 0 for the oldest point to `searched` for the newest.
    pub position: usize,
    pub label: String,
    /// Of a commit.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    pub seen: Sighting,
    /// For a slowdown.
    pub microseconds: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    pub id: String,
    pub label: String,
    pub parent: String,
    pub pull_request: Option<u64>,
    pub subject: String,
    pub author: String,
    /// The evidence at the parent, and here.
    pub before: String,
    pub after: String,
    /// Of the whole slowdown.
    pub share: Option<f64>,
}
