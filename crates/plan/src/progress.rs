//! How far a search has come, where counting its jobs does not say.

use farm_model::PointKind;

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    VerifyingEnds { over: PointKind, searched: usize },
    Searching { over: PointKind, searched: usize, left: usize },
    Confirming { labels: Vec<String> },
    Narrowing { label: String, files: usize },
    Shrinking { lines: usize },
}
