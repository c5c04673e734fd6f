//! What a run that shrinks a reproducer is given.

use crate::source::Source;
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
