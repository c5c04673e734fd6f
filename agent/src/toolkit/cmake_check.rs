//! Finds out whether CMake can use a toolkit.

use super::Toolkit;
use anyhow::{Context, bail};
use farm_core::{
    model::Arch,
    parse::{cmake, program::last_lines},
};
use std::process::Command;

/// Enabling CUDA makes CMake compile and link a program.
const PROJECT: &str = "cmake_minimum_required(VERSION 3.18)\nproject(check CUDA)\n";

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
