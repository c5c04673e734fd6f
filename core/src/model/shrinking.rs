//! What a run that shrinks a reproducer is given, and what it tells.

use super::source::Source;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Sources by their names.
pub type Texts = BTreeMap<String, String>;

/// What a case to shrink may hold, with any headers that are inlined.
pub const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shrinking {
    /// The revision that has the fault.
    pub source: Source,
    /// One that must go on passing.
    pub good: Option<Source>,
    /// Picks the finding.
    pub pattern: Option<String>,
    /// The case's own sources.
    pub texts: Texts,
    /// The same as one file.
    pub joined: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shrunk {
    /// The one with the others' includes, or with `main`. Empty if nothing could be shrunk.
    pub source: String,
    pub files: Texts,
    pub lines_before: usize,
    pub lines: usize,
    /// How many smaller versions were tried.
    pub tries: usize,
    /// The budget ended before everything had been tried.
    pub is_cut_short: bool,
    /// Why nothing could be shrunk.
    pub message: String,
}
