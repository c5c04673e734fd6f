//! Reads the files that configuring has left in a job's folder.

use crate::{suite::places::Places, workspace::Workspace};
use farm_model::{file_kinds::is_source, text::file_name};
use walkdir::WalkDir;

/// What CMake writes for itself.
const BOOKKEEPING: [&str; 7] = [
    "Makefile",
    "CMakeCache.txt",
    "cmake_install.cmake",
    "CTestTestfile.cmake",
    "DartConfiguration.tcl",
    "compile_commands.json",
    "CTestCostData.txt",
];

/// The project's files at or below a path, sorted. Links are followed while they stay in the job's folder.
pub(super) fn below(workspace: &Workspace, path: &str) -> Vec<String> {
    let top = workspace.path("");
    let stays = |entry: &walkdir::DirEntry| {
        let is_checked = entry.path_is_symlink() || entry.depth() == 0;
        !is_checked || entry.path().canonicalize().is_ok_and(|real| real.starts_with(&top))
    };
    let entries = WalkDir::new(top.join(path)).follow_links(true).sort_by_file_name().into_iter().filter_entry(stays);
    let files = entries.flatten().filter(|entry| entry.file_type().is_file());
    let paths = files.filter_map(|entry| Some(entry.path().strip_prefix(&top).ok()?.to_str()?.to_owned()));
    paths.filter(|path| !is_bookkeeping(path)).collect()
}

fn is_bookkeeping(path: &str) -> bool {
    let is_in = |folder| path.split('/').any(|part| part == folder);
    // A unity build has its sources among the objects.
    let is_generated_source = is_source(path) && path.contains(".dir/");
    let is_in_cmakes_folders = is_in("CMakeFiles") && !is_generated_source || is_in(".cmake") || is_in("Temporary");
    is_in(".git") || path.starts_with("build/") && (is_in_cmakes_folders || BOOKKEEPING.contains(&file_name(path)))
}

/// The same whichever job wrote it.
pub(super) fn content(workspace: &Workspace, places: &Places, path: &str) -> Option<Vec<u8>> {
    Some(match String::from_utf8(workspace.read(path)?) {
        Ok(text) => places.without_the_jobs_folder(&text).into_bytes(),
        Err(binary) => binary.into_bytes(),
    })
}
