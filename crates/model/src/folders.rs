//! Folder and file names within a job's folder. They are relative so that no path ends up in a program.

pub const TREE: &str = "tree";
pub const CASE: &str = "case";
pub const PROGRAM: &str = "program";
pub const TEST_REPORT: &str = "tests.xml";
/// CMake's build folder.
pub const BUILD: &str = "build";

pub fn dependency(name: &str) -> String {
    format!("dependency-{name}")
}
