//! Builds a case against a revision.

mod cmake;
mod cubin;
mod dependencies;
mod fingerprint;
mod python;
mod source;

pub(crate) use cmake::LIBRARIES;

use crate::workspace::{Workspace, mishap};
use anyhow::{Context, bail};
use farm_core::{
    Digest, Finding, Kind,
    case::Form,
    commands::TREE,
    job::{Build, Built, Code, Product},
    kernel::over_limits,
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

impl Made {
    /// For a build that failed before it could tell what it read.
    fn failed(findings: Vec<Finding>) -> Self {
        Self { findings, code: None, reads: Reads::everything() }
    }
}

/// `trees` has the archive of the revision, and of each dependency under its name.
pub(crate) async fn build(
    workspace: &mut Workspace<'_>,
    job: &Build,
    trees: &BTreeMap<&str, Digest>,
) -> anyhow::Result<Product> {
    let (archive, config) = (trees.get(TREE).context("the build came without its tree")?, &job.target.case.config);
    let Made { mut findings, code, reads } = match config.form() {
        Form::Source => {
            let tree = workspace.link(TREE, archive).await?;
            source::build(workspace, &tree).await?
        }
        Form::Python => {
            let tree = workspace.link(TREE, archive).await?;
            python::build(workspace, job, &tree, archive).await?
        }
        Form::CMake => {
            workspace.copy(TREE, archive).await?;
            let mut dependencies = BTreeMap::new();
            for (&name, archive) in trees.iter().filter(|(name, _)| **name != TREE) {
                let folder = format!("dependency-{name}");
                workspace.copy(&folder, archive).await?;
                dependencies.insert(name, workspace.path(&folder));
            }
            cmake::build(workspace, &dependencies).await?
        }
        // The tree is the program.
        Form::Command => {
            let (fingerprint, program) = (archive.clone(), Some(archive.clone()));
            Made {
                code: Some(Code { fingerprint, program, uses_gpu: false, cubins: None, kernels: Vec::new() }),
                ..Made::failed(Vec::new())
            }
        }
    };
    findings.extend(code.iter().flat_map(|code| over_limits(&code.kernels, &config.limits)));
    findings.iter_mut().for_each(Finding::relocate);
    Ok(Product::Built(Built { findings, code, reads: Some(workspace.put(&serde_json::to_vec(&reads)?).await?) }))
}

/// Runs a compiler or linker. Gives its output, or the findings of its failure.
async fn compile(
    workspace: &mut Workspace<'_>,
    spec: &Spec,
    kind: Kind,
) -> anyhow::Result<Result<String, Vec<Finding>>> {
    const UNFIT_TOOLCHAIN: [&str; 5] = [
        "cannot find CUDA installation",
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
