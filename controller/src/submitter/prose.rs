//! Tells a change that only people will read.

use crate::error::Result;
use farm_model::{
    Case, Source,
    file_kinds::{is_cmake, is_prose},
    project::PROJECT_FILE,
    text::{file_name, is_within},
};
use farm_sources::Sources;
use memchr::memmem;
use std::collections::BTreeSet;

/// Whether all changed files are prose that no build and no test can come upon.
pub(super) fn is_all_that_differs(
    sources: &Sources,
    cases: &[&Case],
    changed: &BTreeSet<String>,
    head: &Source,
) -> Result<bool> {
    // Nothing is known of what a command reads, or a suite from another repository.
    let is_unknown = |case: &&Case| case.suite().map_or(case.config.is_in_tree(), |suite| suite.repo.is_some());
    let data: Vec<_> = cases.iter().filter_map(|case| case.suite()).flat_map(|suite| &suite.data).collect();
    let is_more = |path: &String| !is_prose(path) || data.iter().any(|folder| is_within(path, folder));
    if cases.iter().any(is_unknown) || changed.iter().any(is_more) {
        return Ok(false);
    }
    let signs: BTreeSet<_> = changed.iter().flat_map(|path| ways_to_name(path)).collect();
    let may_find_one = |(path, content): (&String, &Vec<u8>)| {
        let has = |sign: &str| memmem::find(content, sign.as_bytes()).is_some();
        is_cmake(path) && has("GLOB") || signs.iter().any(|sign| has(sign))
    };
    Ok(!sources.contents(head, |path| !is_prose(path) && path != PROJECT_FILE)?.iter().any(may_find_one))
}

/// Its folders, the stem of its name and its extension.
fn ways_to_name(path: &str) -> Vec<&str> {
    let name = file_name(path);
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(0));
    path.split('/').rev().skip(1).chain([stem, extension]).filter(|sign| !sign.is_empty()).collect()
}
