//! Finds CMake, and whether it can use a toolkit.

use super::Toolkit;
use anyhow::{Context, bail};
use farm_diagnostics::{cmake, program::last_lines};
use farm_model::Arch;
use std::{path::PathBuf, process::Command, sync::OnceLock};

/// Enabling CUDA makes CMake compile and link a program.
const PROJECT: &str = "cmake_minimum_required(VERSION 3.18)\nproject(check CUDA)\n";

/// The program itself. What is on `PATH` may be a script of pip's, which cannot start in a job's environment.
pub(crate) fn find_cmake() -> anyhow::Result<PathBuf> {
    static FOUND: OnceLock<PathBuf> = OnceLock::new();
    if let Some(found) = FOUND.get() {
        return Ok(found.clone());
    }
    let on_path = which::which("cmake").ok().context("this agent has no cmake on its PATH")?;
    let script = tempfile::NamedTempFile::new()?;
    std::fs::write(&script, "message(\"${CMAKE_COMMAND}\")")?;
    let said = Command::new(&on_path).arg("-P").arg(script.path()).output()?.stderr;
    let said = String::from_utf8_lossy(&said);
    let real = Some(PathBuf::from(said.lines().last().unwrap_or_default())).filter(|path| path.is_file());
    let real = real.with_context(|| format!("{} does not work: {}", on_path.display(), last_lines(&said).join(" ")))?;
    Ok(FOUND.get_or_init(|| real).clone())
}

impl Toolkit {
    /// Configures an empty project as a job would. The error says why that fails.
    pub fn try_cmake(&self) -> anyhow::Result<()> {
        let cmake = which::which("cmake").ok().context("not found, so no CMake target can be built: install cmake")?;
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("CMakeLists.txt"), PROJECT)?;
        let mut configure = Command::new(cmake);
        configure.args(["-S", ".", "-B", "build"]).current_dir(&folder).envs(self.variables(Arch::DEFAULT[0]));
        let output = configure.output()?;
        if output.status.success() {
            return Ok(());
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        let cause = cmake::errors(&errors).into_iter().next().map(|error| error.title);
        let cause = cause.unwrap_or_else(|| last_lines(&errors).join(" "));
        bail!("it cannot use CUDA {}: {cause}", self.toolchain.cuda)
    }
}
