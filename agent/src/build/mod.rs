//! Builds a case against a revision.

mod dependencies;
mod fingerprint;
mod nvcc;

use crate::workspace::{Workspace, mishap};
use anyhow::{Context, bail};
use farm_core::{
    Digest, Finding, Kind,
    commands::TREE,
    job::{Build, Built, Code, Product},
    logs::{compiler, program::last_lines},
    reads::Reads,
};
use farm_sandbox::{End, Spec};
use std::collections::BTreeMap;

/// What a way of building gives.
struct Made {
    findings: Vec<Finding>,
    code: Option<Code>,
    reads: Reads,
}

pub(crate) async fn build(
    workspace: &mut Workspace<'_>,
    _: &Build,
    trees: &BTreeMap<&str, Digest>,
) -> anyhow::Result<Product> {
    let tree = workspace.link(TREE, trees.get(TREE).context("the build came without its tree")?).await?;
    let Made { mut findings, code, reads } = nvcc::build(workspace, &tree).await?;
    findings.iter_mut().for_each(Finding::relocate);
    Ok(Product::Built(Built { findings, code, reads: Some(workspace.put(&serde_json::to_vec(&reads)?).await?) }))
}

/// Runs a compiler or linker. Gives its output, or the findings of its failure.
async fn compile(
    workspace: &mut Workspace<'_>,
    spec: &Spec,
    kind: Kind,
) -> anyhow::Result<Result<String, Vec<Finding>>> {
    const UNFIT_TOOLCHAIN: [&str; 4] = [
        "unsupported GNU version",
        "unsupported clang version",
        "Unsupported gpu architecture",
        "Killed signal terminated",
    ];
    let finished = workspace.run(spec).await?;
    if let Some(finding) = mishap(spec, &finished) {
        return Ok(Err(vec![finding]));
    } else if finished.end == End::Exited(0) {
        return Ok(Ok(finished.output));
    }
    if let Some(line) = finished.output.lines().find(|line| UNFIT_TOOLCHAIN.iter().any(|sign| line.contains(sign))) {
        bail!("CUDA {} cannot build this here: {line}", workspace.toolkit.toolchain.cuda);
    }
    let mut findings = compiler::errors(&finished.output);
    if findings.is_empty() {
        findings.push(Finding::new(kind, "The build failed", "unread").quoting(last_lines(&finished.output)));
    }
    Ok(Err(findings))
}
