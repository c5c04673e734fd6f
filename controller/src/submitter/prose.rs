//! Tells a change that only people will read.

use crate::error::Result;
use farm_core::model::{
    Case, Source,
    file_kinds::{is_cmake, is_prose},
    project::PROJECT_FILE,
    text::{file_name, is_within},
};
use farm_sources::Sources;
use std::collections::BTreeSet;

/// Whether the two differ only in prose that no CMake file names, and that no suite has as its data.
pub(super) fn is_all_that_differs(sources: &Sources, cases: &[&Case], base: &Source, head: &Source) -> Result<bool> {
    // Nothing is known of what a command reads.
    if cases.iter().any(|case| case.config.is_in_tree() && case.suite.is_none()) {
        return Ok(false);
    }
    let (old, new) = (sources.manifest(base)?, sources.manifest(head)?);
    // One version of the project's file holds for both.
    let differs = |path: &&String| old.get(*path) != new.get(*path) && *path != PROJECT_FILE;
    let changed: BTreeSet<_> = old.keys().chain(new.keys()).filter(differs).collect();
    let data: Vec<_> = cases.iter().flat_map(|case| &case.suite).flat_map(|suite| &suite.data).collect();
    if changed.iter().any(|path| !is_prose(path) || data.iter().any(|folder| is_within(path, folder))) {
        return Ok(false);
    }
    let scripts = sources.contents(head, |path| is_cmake(path) && !path.starts_with("doc"))?;
    let scripts: Vec<_> = scripts.values().map(|script| String::from_utf8_lossy(script)).collect();
    Ok(!changed.iter().any(|path| scripts.iter().any(|script| script.contains(file_name(path)))))
}
