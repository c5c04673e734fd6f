//! Finds the programs that tests need.

use std::path::{Path, PathBuf};

/// Where `.ci/tools` installs what the tests need.
pub fn tools() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("it lies in `crates`").with_file_name("target/tools")
}

pub fn tool(name: &str) -> PathBuf {
    let installed = Some(tools().join("conda/bin").join(name)).filter(|path| path.exists());
    installed.or(which::which(name).ok()).unwrap_or_else(|| panic!("there is no {name}: run .ci/tools"))
}
