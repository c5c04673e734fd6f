//! Runs a program once, bare or under compute-sanitizer.

use crate::workspace::{Workspace, mishap};
use anyhow::{Context, bail};
use farm_core::{
    Check, Finding, Kind,
    commands::{PROGRAM, SKIP_STATUS, sanitizer_flags},
    job::{Execute, Executed, Product},
    logs::{
        program::{failures, last_lines},
        sanitizer::{SanitizerLog, never_used_the_gpu},
    },
    text::one_line,
};
use farm_sandbox::{End, Finished, Spec};
use std::io::{BufRead, BufReader};

const SANITIZER_LOG: &str = "sanitizer.log";
const SANITIZER_SLOWDOWN: u32 = 5;

pub(crate) async fn execute(workspace: &mut Workspace<'_>, job: &Execute) -> anyhow::Result<Product> {
    workspace.link("built", &job.program.archive).await?;
    let config = &job.target.case.config;
    let command = [format!("built/{PROGRAM}")].into_iter().chain(config.args.iter().cloned()).collect();
    let mut executed = if job.check.is_sanitizer() {
        sanitize(workspace, job.check, command).await?
    } else {
        let spec = workspace.spec(command, config.limits.run_seconds);
        judge(&spec, &workspace.run(&spec).await?)
    };
    executed.findings.iter_mut().for_each(Finding::relocate);
    Ok(Product::Executed(executed))
}

/// What a program's end and output say about it.
pub(crate) fn judge(spec: &Spec, finished: &Finished) -> Executed {
    let mut executed = Executed::default();
    match (mishap(spec, finished), finished.end) {
        (None, End::Exited(SKIP_STATUS)) => {
            executed.skipped = Some(one_line(last_lines(&finished.output).last().unwrap_or(&"it gave no reason"), 200));
        }
        (None, End::Exited(status)) => {
            executed.findings = failures(&finished.output, status);
            if executed.findings.is_empty() && !spec.devices.is_empty() && !finished.opened_device {
                executed.findings.push(never_used_the_gpu());
            }
        }
        (mishap, _) => executed.findings.extend(mishap),
    }
    executed
}

async fn sanitize(workspace: &mut Workspace<'_>, check: Check, program: Vec<String>) -> anyhow::Result<Executed> {
    let mut command = vec![workspace.toolkit.tool("compute-sanitizer")];
    command.extend(sanitizer_flags(check));
    command.extend(["--log-file", SANITIZER_LOG, "--print-limit", "10000", "--strip-paths", "no"].map(String::from));
    if check != Check::Memcheck {
        // Host stacks are most of a log's bytes, and say nothing about these tools' faults.
        command.extend(["--show-backtrace", "device"].map(String::from));
    }
    let inner = farm_sandbox::inner()?;
    command.extend(inner.iter().cloned().chain(program));
    let seconds = workspace.target.case.config.limits.run_seconds.saturating_mul(SANITIZER_SLOWDOWN);
    let mut spec = Spec { may_connect: true, ..workspace.spec(command, seconds) };
    spec.readable.push(inner[0].clone().into());
    let finished = workspace.run(&spec).await?;

    let (mut log, mut kept) = (SanitizerLog::default(), String::new());
    let file = workspace.open(SANITIZER_LOG);
    let file =
        file.with_context(|| format!("compute-sanitizer wrote no log: {}", last_lines(&finished.output).join(" ")))?;
    for line in BufReader::new(file).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        log.line(&line);
        if kept.len() < 1 << 20 || line.contains("SUMMARY") {
            kept.extend([&line, "\n"]);
        }
    }
    workspace.note(&kept);
    let summary = log.finish();
    let mut executed = judge(&spec, &finished);
    if mishap(&spec, &finished).is_some() || executed.skipped.is_some() {
        return Ok(executed);
    }
    let has = |wanted: fn(Kind) -> bool| summary.findings.iter().any(|finding| wanted(finding.kind));
    match &summary.tool_error {
        Some(error) if !has(|kind| kind == Kind::Crash) => bail!("compute-sanitizer failed: {error}"),
        _ if has(|kind| kind == Kind::NothingRan) && finished.opened_device && !has(|kind| kind == Kind::Crash) => {
            bail!("compute-sanitizer did not attach to the program")
        }
        _ if summary.ended == 0 => bail!("compute-sanitizer ended without a summary"),
        _ => {}
    }
    // After a device fault or a crash, the program's own complaints are echoes.
    if has(|kind| kind.cuts_short() || kind.kills_the_kernel()) {
        executed.findings.clear();
    }
    executed.findings.retain(|finding| finding.kind != Kind::NothingRan);
    let gave_up = !executed.findings.is_empty();
    let crashed = has(|kind| kind == Kind::Crash);
    let is_echo = |kind| gave_up && kind == Kind::Leak || crashed && kind == Kind::NothingRan;
    executed.findings.extend(summary.findings.into_iter().filter(|finding| !is_echo(finding.kind)));
    Ok(Executed { capped: summary.capped, ..executed })
}
