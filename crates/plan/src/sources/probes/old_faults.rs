//! For a hunt: the faults of a batch that need no base to tell them, and that an older revision may have too.

use super::{
    confirm::{Answer, Confirmer, EXAMINED, Suspect},
    reference,
    screen::Screen,
    summary::BatchTally,
};
use crate::{
    cell::{Revisions, build},
    checks::{context::Start, repeats::Tries},
    ledger::{Ledger, Missing},
};
use farm_diagnostics::program::ProbeFailure;
use farm_model::{Check, Depth, Finding, timing::FALSE_ALARM_RATE};
use farm_probes::{probe::Probe, probe_case};
use std::sync::Arc;

/// How a probe fails whatever the library allows. With an exception or a status, the library may only be refusing it.
const HARMS: [&str; 7] = [
    "crashes",
    "hangs",
    "writes outside",
    "gives another result than usual",
    "ends in cudaErrorIllegal",
    "ends in cudaErrorMisalignedAddress",
    "ends in cudaErrorLaunchFailure",
];

pub(super) fn examine<'a>(
    head: Screen<'a>,
    probes: &[Probe<'a>],
    ledger: &mut Ledger<'a>,
    tally: &mut BatchTally,
) -> Result<(), Missing<'a>> {
    if probes.is_empty() {
        return Ok(());
    }
    let (run, check) = (head.run, tally.check);
    let revisions = Revisions { base: None, head: head.source };
    let case = Arc::new(probe_case::of_batch(&run.project.name, probes, Depth::Whole));
    let cell = build(run, &case, head.arch, revisions, FALSE_ALARM_RATE, ledger)?;
    let Start::With(programs) = cell.start(check) else { return Ok(()) };
    let executed = Tries::once(check, &cell, &programs, ledger)?.head[0];
    let mut suspects: Vec<_> = executed.findings.iter().flat_map(|it| suspects_of(it, probes, check)).collect();
    if suspects.is_empty() && matches!(check, Check::Run | Check::HostRun) {
        suspects = reference::disagreeing(head, probes, executed, check, ledger)?;
    }
    let earlier_gaps = tally.gaps.len();
    for suspect in suspects.iter().take(EXAMINED) {
        let answer = Confirmer { run, revisions }.insist_on(suspect, ledger, tally);
        if matches!(answer, Answer::Confirmed | Answer::Pending) {
            // It stands for those that showed nothing by themselves.
            tally.gaps.truncate(earlier_gaps);
            break;
        }
    }
    Ok(())
}

/// A sanitizer names no probe.
fn suspects_of<'a>(finding: &Finding, probes: &[Probe<'a>], check: Check) -> Vec<Suspect<'a>> {
    let is_suspect = |probe: &&Probe| match ProbeFailure::in_line(&finding.title) {
        Some(failure) => failure.probe == probe.name() && HARMS.iter().any(|harm| failure.what.starts_with(harm)),
        None => Check::SANITIZERS.contains(&check),
    };
    let suspect =
        |probe: &Probe<'a>| Suspect { probe: probe.clone(), check, title: finding.title.clone(), expected: None };
    probes.iter().filter(is_suspect).map(suspect).collect()
}
