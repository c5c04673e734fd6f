//! Reads the compiler's dependency list: what the build depends on, and whether it tested the revision at all.
//! With a wrong include path nvcc quietly takes the toolkit's own CCCL, and every revision looks the same.

use crate::workspace::Workspace;
use farm_model::{
    Finding, Kind, Reads,
    folders::{BUILD, CASE},
    reads::dependency_list,
};
use std::path::Path;

/// Without a list, as after a missing header, the build depends on everything.
pub(super) fn examine(workspace: &Workspace, tree: &Path, rule: Option<&str>) -> (Reads, Option<Finding>) {
    let Some(rule) = rule.filter(|rule| !rule.trim().is_empty()) else { return (Reads::everything(), None) };
    examine_list(workspace, tree, dependency_list(rule))
}

pub(super) fn examine_list(workspace: &Workspace, tree: &Path, list: Vec<String>) -> (Reads, Option<Finding>) {
    let (project, mut reads, mut foreign) = (&workspace.target.project, Reads::default(), None);
    let case = workspace.path(CASE).canonicalize().unwrap_or_default();
    let configured = workspace.path(BUILD).canonicalize().ok();
    for listed in list {
        // `#line` can put any name on the list.
        let Some(path) = workspace.path(&listed).canonicalize().ok().filter(|path| path.is_file()) else { continue };
        if let Ok(inside) = path.strip_prefix(tree) {
            reads.files.insert(inside.to_string_lossy().into_owned());
        } else if let Some(inside) = configured.as_ref().and_then(|folder| path.strip_prefix(folder).ok()) {
            reads.configured.insert(inside.to_string_lossy().into_owned());
        } else if !path.starts_with(&case) {
            if project.owns_header(&path.to_string_lossy()) {
                foreign.get_or_insert(listed.clone());
            }
            if !workspace.is_installed(&path) {
                continue;
            }
        }
        reads.note_lookups(&listed, &std::fs::read(path).unwrap_or_default());
    }
    let finding = foreign.map(|path| {
        let header = path.rsplit_once("/include/").map_or(&*path, |(_, header)| header).trim_start_matches("cccl/");
        let title = format!("<{header}> is not in this revision, so the compiler took the toolkit's");
        Finding::new(Kind::ForeignHeader, &title, header)
    });
    (reads, finding)
}

/// The path within the tree of a file that a compiler names.
pub(crate) fn in_tree(workspace: &Workspace, tree: &Path, named: impl AsRef<Path>) -> Option<String> {
    let real = workspace.path("").join(named).canonicalize().ok()?;
    Some(real.strip_prefix(tree).ok()?.to_string_lossy().into_owned())
}
