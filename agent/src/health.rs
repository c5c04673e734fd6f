//! After a crash or a timeout on a GPU, finds out whether the GPU is to blame. Kubernetes' device plugin does not.

use crate::{
    gpu::Device,
    workspace::{Workspace, abnormal_end},
};
use farm_diagnostics::program::last_lines;
use farm_model::{
    Kind, Product,
    text::{one_line, words},
};
use farm_sandbox::End;

const SECONDS: u32 = 30;

pub(crate) fn is_suspicious(result: &anyhow::Result<Product>) -> bool {
    let findings = match result {
        Ok(Product::Executed(executed)) => vec![&executed.findings],
        Ok(Product::Timed(timed)) => vec![&timed.base.findings, &timed.head.findings],
        Ok(Product::Tested(run)) => run.members.values().map(|member| &member.findings).collect(),
        Ok(_) => Vec::new(),
        Err(_) => return true,
    };
    // A program on a broken GPU mostly reports a failed CUDA call.
    let kinds = [Kind::Crash, Kind::Timeout, Kind::DeviceException, Kind::ApiError, Kind::Failure];
    findings.into_iter().flatten().any(|finding| kinds.contains(&finding.kind))
}

/// Why the GPU failed its canary, if it did. An error means that the canary could not be tried.
pub(crate) async fn examine(workspace: &mut Workspace<'_>, device: &Device) -> anyhow::Result<Option<String>> {
    workspace.start_over()?;
    let program = device.canary.archive.get_or_try_init(|| build(workspace, device)).await?;
    let folder = workspace.read_only_folder()?;
    farm_archive::unpack(program, &folder)?;
    let mut spec = workspace.spec(vec![folder.join("canary").to_string_lossy().into_owned()], SECONDS);
    spec.limits.memory_bytes = 4 << 30;
    let finished = workspace.run_unjudged(&spec).await?;
    let said = last_lines(&finished.output).last().map_or("it failed".into(), |line| one_line(line, 200));
    Ok((finished.end != End::Exited(0)).then(|| abnormal_end(&spec, &finished).map_or(said, |finding| finding.title)))
}

async fn build(workspace: &mut Workspace<'_>, device: &Device) -> anyhow::Result<Vec<u8>> {
    std::fs::write(workspace.path("canary.cu"), device.canary.source)?;
    let mut command = workspace.toolkit.nvcc();
    command.extend(words(&format!("-arch={} canary.cu -o canary", device.gpu.kind.capability)));
    command.extend(workspace.toolkit.library_flags());
    let mut spec = workspace.spec(command, 300);
    spec.limits.memory_bytes = 4 << 30;
    let finished = workspace.run_unjudged(&spec).await?;
    let program = workspace.read("canary").filter(|_| finished.end == End::Exited(0));
    let program =
        program.ok_or_else(|| anyhow::anyhow!("it does not build: {}", last_lines(&finished.output).join(" ")))?;
    let mut archive = farm_archive::Writer::new()?;
    archive.add("canary", &program, true)?;
    Ok(archive.finish()?)
}
