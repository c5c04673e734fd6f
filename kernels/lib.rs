//! This folder, built into the programs so that they work anywhere.

use include_dir::{Dir, DirEntry, include_dir};
use std::collections::BTreeMap;

static KERNELS: Dir = include_dir!("$CARGO_MANIFEST_DIR");

pub const PROJECTS: &str = include_str!("projects.toml");

type Files = BTreeMap<String, Vec<u8>>;

/// Each case's files, by its name.
pub fn cases() -> BTreeMap<String, Files> {
    let cases = KERNELS.dirs().filter(|folder| folder.contains(folder.path().join("case.toml")));
    cases.map(|folder| (folder.path().to_string_lossy().into_owned(), files_in(folder, folder))).collect()
}

/// The headers that every case can include.
pub fn headers() -> Files {
    KERNELS.get_dir("include").map(|folder| files_in(folder, folder)).unwrap_or_default()
}

fn files_in(folder: &Dir, root: &Dir) -> Files {
    let files = folder.entries().iter().flat_map(|entry| match entry {
        DirEntry::Dir(inner) => files_in(inner, root),
        DirEntry::File(file) => {
            let path = file.path().strip_prefix(root.path()).unwrap_or(file.path());
            [(path.to_string_lossy().into_owned(), file.contents().to_vec())].into()
        }
    });
    files.collect()
}
