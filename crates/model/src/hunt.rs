//! A search of one revision for bugs, whatever change has brought them.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What a person asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hunt {
    pub revision: String,
    /// The last release when absent.
    pub since: Option<String>,
    /// Files, folders or patterns. The whole library when empty.
    pub only: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hunting {
    /// Those that were hunted longest ago come first.
    pub parts: Vec<LibraryPart>,
}

/// A few headers of one folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LibraryPart {
    pub paths: Vec<String>,
    /// Those of them that differ from the older revision.
    pub changed: Vec<String>,
}

/// For each header, the `merged_ms` of the newest commit at which it was hunted.
pub type HuntedAt = BTreeMap<String, i64>;

/// What a hunt has been through.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hunted {
    pub headers: Vec<String>,
    /// How many it was asked to.
    pub of: usize,
    /// Those of `headers` that clang cannot parse.
    pub unparsed: Vec<String>,
    pub questions: Vec<Question>,
}

/// What may be a bug, or a use that the library never allowed. It changes no verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub subject: String,
    pub doubt: Doubt,
    /// The few lines of a use, or a compiler's error.
    pub code: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    /// It crashes, hangs or has undefined behaviour, and nothing shows that its inputs are allowed.
    Precondition,
    /// It differs from the standard library where that promises little.
    Unspecified,
    /// It may share no more than its name with the standard library's.
    OtherMeaning,
    /// A name or an overload of the older revision has gone.
    Withdrawn,
    /// It gives another result than at the older revision, which may have been the wrong one.
    Changed,
    /// It gives another result in a kernel than on the host, and nothing shows that its inputs are allowed.
    InAKernel,
}
