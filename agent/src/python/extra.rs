//! The further packages that a Python case names.

use crate::toolkit::install;
use anyhow::{Context, ensure};
use farm_model::Digest;
use std::{
    path::{Path, PathBuf},
    process::Command,
};

/// Prints the folder in which the interpreter has a package that meets the requirement. It imports none.
const FIND: &str = "import importlib.metadata as m, sys
name, _, version = sys.argv[1].partition('==')
found = m.distribution(name)
if version in ('', found.version.partition('+')[0]): print(found.locate_file(''))";

#[derive(Debug, thiserror::Error)]
#[error("the farm lacks the Python package {package}: {why:#}")]
pub(crate) struct NoPackage {
    package: String,
    why: anyhow::Error,
}

impl NoPackage {
    pub fn not_named(module: &str) -> Self {
        let why = anyhow::anyhow!(
            "name it under `packages` in case.toml, or among the `dependencies` (PEP 723) of a script given with --case"
        );
        Self { package: module.into(), why }
    }
}

/// The folder of each. One that the machine's Python has is taken from there, and any other is installed in `folder`.
pub(super) fn provide(
    packages: &[String],
    folder: &Path,
    tag: &str,
    may_install: bool,
) -> Result<Vec<PathBuf>, NoPackage> {
    let provide = |package: &String| {
        let found = Command::new("python3").args(["-I", "-c", FIND, package]).output().context("cannot run python3")?;
        let own = PathBuf::from(String::from_utf8_lossy(&found.stdout).trim());
        if own.is_dir() {
            return Ok(own);
        }
        let root = folder.join(format!("extra-{:.16}-{tag}", Digest::of(package.as_bytes()).as_str()));
        ensure!(may_install || install::is_complete(&root), "the agent has --no-install");
        install::package(&root, package).map(|()| root)
    };
    packages.iter().map(|package| provide(package).map_err(|why| NoPackage { package: package.clone(), why })).collect()
}
