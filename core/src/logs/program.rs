//! Reads why a program failed from what it printed.

use super::Distinct;
use crate::{Finding, Kind, text::without_numbers};

/// One finding for each distinct line that starts with `FAIL`, or else one for the exit status.
pub fn failures(output: &str, status: i32) -> Vec<Finding> {
    let mut distinct = Distinct::default();
    for line in output.lines().map(str::trim).filter(|line| line.starts_with("FAIL")) {
        distinct.add(Finding::new(Kind::Failure, line, &without_numbers(line)));
    }
    let findings = distinct.into_findings();
    if !findings.is_empty() || status == 0 {
        return findings;
    }
    let title = format!("Exited with status {status}");
    vec![Finding::new(Kind::Failure, &title, &title).quoting(last_lines(output))]
}

pub fn last_lines(output: &str) -> Vec<&str> {
    let mut lines: Vec<_> = output.lines().rev().filter(|line| !line.trim().is_empty()).take(6).collect();
    lines.reverse();
    lines
}

/// The line that shows the machine, not the revision, to be at fault. A revision that forges one
/// gains only an incomplete run.
pub fn trouble_with_the_machine(output: &str) -> Option<&str> {
    const SIGNS: [&str; 9] = [
        "No space left on device",
        "Disk quota exceeded",
        "cudaErrorInsufficientDriver",
        "cudaErrorNoDevice",
        "cudaErrorDevicesUnavailable",
        "cudaErrorSystemDriverMismatch",
        "cudaErrorSystemNotReady",
        "cudaErrorOperatingSystem",
        "cudaErrorECCUncorrectable",
    ];
    output.lines().find(|line| SIGNS.iter().any(|sign| line.contains(sign)))
}
