//! Tells what a file of a repository is for, by its name.

use crate::text::{file_name, is_within};

const SOURCES: [&str; 15] =
    ["c", "cc", "cpp", "cxx", "cu", "h", "hh", "hpp", "hxx", "cuh", "inl", "inc", "ipp", "tpp", "def"];
const PROSE_FOLDERS: [&str; 3] = ["doc", "docs", ".github"];

fn extension(path: &str) -> String {
    file_name(path).rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
}

pub fn is_source(path: &str) -> bool {
    SOURCES.contains(&extension(path).as_str())
}

pub fn is_python(path: &str) -> bool {
    extension(path) == "py"
}

pub fn is_cmake(path: &str) -> bool {
    file_name(path) == "CMakeLists.txt" || extension(path) == "cmake"
}

/// Whether it is written for people, or for GitHub.
pub fn is_prose(path: &str) -> bool {
    let is_in_such_a_folder = PROSE_FOLDERS.iter().any(|folder| is_within(path, folder));
    let is_built = is_source(path) || is_cmake(path) || extension(path) == "in";
    matches!(extension(path).as_str(), "md" | "rst") || is_in_such_a_folder && !is_built
}
