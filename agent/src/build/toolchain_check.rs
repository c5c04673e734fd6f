//! Finds out whether the toolchain can build anything at all.

use crate::workspace::Workspace;
use anyhow::ensure;
use farm_core::{
    model::{Dialect, commands::words},
    parse::program::last_lines,
};
use farm_sandbox::End;

const SOURCE: &str = "__global__ void kernel(int* out) { *out = 1; }\nint main() { kernel<<<1, 1>>>(nullptr); }\n";
/// Among the toolkits, with an empty file for each state of a toolchain that has passed.
const PASSED: &str = ".passed";

/// Fails if the toolchain is broken. It empties the job's folder.
pub(crate) async fn ensure_sound(workspace: &mut Workspace<'_>) -> anyhow::Result<()> {
    let toolkit = workspace.toolkit;
    // Another compiler may have been chosen just because nvcc does not work here.
    if toolkit.toolchain.dialect() != Dialect::Nvcc || workspace.target.case.is_for_nvrtc() {
        return Ok(());
    }
    let capability = workspace.target.arch.capability();
    let marker = workspace.toolkits().join(PASSED).join(format!("{}-{capability}", toolkit.stamp().state));
    if marker.exists() {
        return Ok(());
    }
    workspace.start_over()?;
    std::fs::write(workspace.path("check.cu"), SOURCE)?;
    let flags = words(&format!("-arch={capability} check.cu -o check"));
    let mut spec = workspace.spec([toolkit.nvcc(), flags, toolkit.library_flags().into()].concat(), 300);
    spec.limits.memory_bytes = 4 << 30;
    let finished = workspace.run_unjudged(&spec).await?;
    ensure!(
        finished.end == End::Exited(0),
        "the toolkit in {} cannot build a program of two lines; reinstall it, or set CUDA_HOME: {}",
        toolkit.root.display(),
        last_lines(&finished.output).join(" ")
    );
    if let Err(error) =
        std::fs::create_dir_all(workspace.toolkits().join(PASSED)).and_then(|()| std::fs::write(marker, ""))
    {
        // The folder may be read-only. The check is then made after every failed build.
        tracing::debug!("cannot note that the toolkit works: {error}");
    }
    Ok(())
}
