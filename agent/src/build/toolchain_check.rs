//! Finds out whether the toolchain can build anything at all.

use super::compile::ensure_fit;
use crate::workspace::Workspace;
use anyhow::ensure;
use farm_diagnostics::program::last_lines;
use farm_model::{Depth, Dialect, text::words};
use farm_sandbox::{End, Spec};
use farm_toolchain::nvcc_steps::Steps;

const SOURCE: &str = "__global__ void kernel(int* out) { *out = 1; }\nint main() { kernel<<<1, 1>>>(nullptr); }\n";
/// Among the toolkits, with an empty file for each state of a toolchain that has passed.
const PASSED: &str = ".passed";
const SECONDS: u32 = 300;

/// Fails if the toolchain is broken. After a build that went no further than a front end, only that one is tried.
/// It empties the job's folder.
pub(crate) async fn ensure_sound(workspace: &mut Workspace<'_>, depth: Depth) -> anyhow::Result<()> {
    let toolkit = workspace.toolkit;
    // Another compiler may have been chosen just because nvcc does not work here.
    if toolkit.toolchain.dialect() != Dialect::Nvcc || workspace.target.case.is_for_nvrtc() {
        return Ok(());
    }
    let capability = workspace.target.arch.capability();
    let of_the_whole = workspace.toolkits().join(PASSED).join(format!("{}-{capability}", toolkit.stamp().state));
    let mut marker = of_the_whole.clone();
    if depth.is_a_front_end() {
        marker.add_extension(format!("{depth:?}"));
    }
    if of_the_whole.exists() || marker.exists() {
        return Ok(());
    }
    workspace.start_over()?;
    std::fs::write(workspace.path("check.cu"), SOURCE)?;
    let command = [toolkit.nvcc(), words(&format!("-arch={capability} check.cu"))].concat();
    let whole = workspace.spec([command.clone(), toolkit.library_flags().into()].concat(), SECONDS);
    let mut spec = front_end(workspace, command, depth).await?.unwrap_or(whole);
    spec.limits.memory_bytes = 4 << 30;
    let finished = workspace.run_unjudged(&spec).await?;
    ensure_fit(workspace, &finished.output)?;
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

async fn front_end(workspace: &mut Workspace<'_>, command: Vec<String>, depth: Depth) -> anyhow::Result<Option<Spec>> {
    if !depth.is_a_front_end() {
        return Ok(None);
    }
    let listing = workspace.spec([command, words("-c --keep --dryrun")].concat(), SECONDS);
    let Some(steps) = Steps::read(&workspace.run_unlogged(&listing).await?.output) else { return Ok(None) };
    let Some(front_end) = steps.front_end(depth, workspace.toolkit.can_stop_after_parsing()) else { return Ok(None) };
    let script = format!("{} && {}", front_end.preprocessor.line, front_end.parser.line);
    let mut spec = workspace.spec(vec!["/bin/sh".into(), "-c".into(), script], SECONDS);
    spec.env.extend(steps.env);
    Ok(Some(spec))
}
