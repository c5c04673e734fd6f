//! Runs the tools of a build, and tells a fault of the revision from one of the machine.

use crate::workspace::{Workspace, abnormal_end};
use anyhow::bail;
use farm_diagnostics::{cmake, compiler, machine::killed_tool, program::last_lines};
use farm_model::{Code, Finding, Kind, LineTable, Reads};
use farm_sandbox::{End, Finished, Spec};

/// The statuses that a shell gives for a child ended by SIGKILL and by SIGTERM.
const KILLED: [i32; 2] = [137, 143];
const UNFIT_TOOLCHAIN: [&str; 5] = [
    "cannot find CUDA installation",
    "unsupported GNU version",
    "unsupported clang version",
    "Unsupported gpu architecture",
    "is not defined for option 'gpu-architecture'",
];

/// What a way of building gives.
pub(super) struct Made {
    pub findings: Vec<Finding>,
    pub code: Option<Code>,
    pub reads: Reads,
    /// Empty where the build does not tell.
    pub lines: LineTable,
    /// As in `Built`.
    pub built_for_others: Option<String>,
}

impl Made {
    /// For a build that failed before it could tell what it read.
    pub fn failed(findings: Vec<Finding>) -> Self {
        Self { findings, code: None, reads: Reads::everything(), lines: LineTable::new(), built_for_others: None }
    }
}

pub(super) enum Compiled {
    Succeeded { log: String },
    Failed(Vec<Finding>),
}

/// Runs a compiler or linker. `kind` is for a failure whose output names no error.
pub(super) async fn compile(workspace: &mut Workspace<'_>, spec: &Spec, kind: Kind) -> anyhow::Result<Compiled> {
    let finished = workspace.run(spec).await?;
    judge(workspace, spec, finished, kind)
}

pub(super) fn judge(workspace: &Workspace, spec: &Spec, finished: Finished, kind: Kind) -> anyhow::Result<Compiled> {
    let output = &finished.output;
    let was_killed = match finished.end {
        End::Exited(0) => false,
        End::Exited(status) => KILLED.contains(&status) || killed_tool(output).is_some(),
        End::Signalled(signal) => signal == nix::libc::SIGTERM,
        _ => false,
    };
    if was_killed {
        let said = killed_tool(output).map(|line| format!(" ({})", line.trim())).unwrap_or_default();
        bail!("a tool of the build was killed from outside{said}; is memory short?");
    } else if let Some(finding) = abnormal_end(spec, &finished) {
        return Ok(Compiled::Failed(vec![finding]));
    } else if finished.end == End::Exited(0) {
        return Ok(Compiled::Succeeded { log: finished.output });
    }
    ensure_fit(workspace, output)?;
    let mut findings = compiler::errors(output);
    if findings.is_empty() {
        findings = cmake::errors(output);
    }
    if findings.is_empty() {
        findings.push(Finding::new(kind, "The build failed", "unread").quoting(last_lines(output)));
    }
    Ok(Compiled::Failed(findings))
}

/// Fails if the compiler says that it is not made for this architecture or this machine.
pub(super) fn ensure_fit(workspace: &Workspace, output: &str) -> anyhow::Result<()> {
    if let Some(line) = output.lines().find(|line| UNFIT_TOOLCHAIN.iter().any(|sign| line.contains(sign))) {
        bail!("CUDA {} cannot build this here: {line}", workspace.toolkit.toolchain.cuda);
    }
    Ok(())
}
