//! Gives a probe to NVRTC, through a small program among the sweep's files.

use super::compile::{Compiled, Made, compile};
use crate::workspace::Workspace;
use anyhow::ensure;
use farm_diagnostics::program::last_lines;
use farm_model::{Code, Digest, Kind, folders::CASE, other_toolchain::cuda_files};
use farm_sandbox::End;
use farm_toolchain::commands::{nvrtc_command, nvrtc_driver_flags, tree_includes};

pub(super) async fn build(workspace: &mut Workspace<'_>) -> anyhow::Result<Made> {
    let (target, toolkit) = (workspace.target, workspace.toolkit);
    let seconds = target.case.config.limits.build_seconds;
    let cuda = toolkit.root.join(cuda_files()).display().to_string();
    let host_compiler = toolkit.host_compiler.display().to_string();
    let mut spec = workspace.spec([vec![host_compiler], nvrtc_driver_flags(CASE, &cuda)].concat(), seconds);
    spec.may_make_executable = true;
    let driver = workspace.run_unjudged(&spec).await?;
    ensure!(driver.end == End::Exited(0), "NVRTC's driver does not build: {}", last_lines(&driver.output).join(" "));

    let spec = workspace.spec(nvrtc_command(target, &tree_includes(target), &cuda), seconds);
    // NVRTC does not tell what it read.
    Ok(match compile(workspace, &spec, Kind::CompileError).await? {
        Compiled::Failed(findings) => Made::failed(findings),
        Compiled::Succeeded { log } => {
            let code = Code::with_only(Digest::of(log.as_bytes()));
            Made { code: Some(code), ..Made::failed(Vec::new()) }
        }
    })
}
