//! Where base and head give different results, asks the entry point's reference which of them is right.

use super::confirm::Confirmer;
use crate::{
    cell::{Revisions, build},
    checks::context::Start,
    ledger::{Ledger, Missing},
};
use farm_model::{Arch, Check, Execute, Executed, ProbeResult, timing::FALSE_ALARM_RATE};
use farm_probes::{probe::Probe, probe_case};
use std::sync::Arc;

/// They give the usual result, or else the probe fails.
const LIKE_THE_USUAL: [&str; 3] = ["unaligned", "busy-stream", "graph"];

/// The hashes of one scenario.
pub(super) struct Change<'a> {
    pub scenario: &'a str,
    pub at_base: &'a str,
    at_head: &'a str,
}

pub(super) enum Judgement<'a> {
    Unchanged,
    Pending,
    /// Wherever the two differ, head agrees with the reference.
    Corrected,
    /// The first change for which there is no reference, or in which head does not agree with it.
    Unexplained(&'a Change<'a>),
}

pub(super) fn changes<'a>(base: &'a Executed, head: &'a Executed, probe: &str) -> Vec<Change<'a>> {
    let results = |side: &'a Executed| side.results.get(probe).into_iter().flatten();
    let change = |old: &'a ProbeResult| {
        let new = results(head).find(|new| new.scenario == old.scenario && new.hash != old.hash)?;
        Some(Change { scenario: &old.scenario, at_base: &old.hash, at_head: &new.hash })
    };
    results(base).filter(|old| !LIKE_THE_USUAL.contains(&&*old.scenario)).filter_map(change).collect()
}

pub(super) fn judge<'a, 'b>(
    confirmer: Confirmer<'a>,
    probe: &Probe<'a>,
    changes: &'b [Change<'b>],
    arch: Arch,
    ledger: &mut Ledger<'a>,
) -> Judgement<'b> {
    if changes.is_empty() {
        return Judgement::Unchanged;
    }
    ledger.go_on_to_confirm();
    let right = match results_on_the_host(confirmer, probe, changes, arch, ledger) {
        Err(Missing::Pending) => return Judgement::Pending,
        results => results.ok().flatten().unwrap_or_default(),
    };
    let is_right = |change: &Change| right.iter().any(|it| it.scenario == change.scenario && it.hash == change.at_head);
    changes.iter().find(|change| !is_right(change)).map_or(Judgement::Corrected, Judgement::Unexplained)
}

/// The reference is built at base. It may use the library, and a change must not be its own judge.
fn results_on_the_host<'a>(
    Confirmer { run, revisions }: Confirmer<'a>,
    probe: &Probe<'a>,
    changes: &[Change],
    arch: Arch,
    ledger: &mut Ledger<'a>,
) -> Result<Option<&'a [ProbeResult]>, Missing<'a>> {
    let (Some(entry), Some(base)) = (probe.entry.on_the_host(), revisions.base) else { return Ok(None) };
    let scenarios: Vec<_> = changes.iter().map(|change| change.scenario).collect();
    let mut case = probe_case::of_reference(&run.project.name, &Probe { entry: &entry, ..probe.clone() }, &scenarios);
    case.config.checks = Some(vec![Check::HostRun]);
    let cell = build(run, &Arc::new(case), arch, Revisions { base: None, head: base }, FALSE_ALARM_RATE, ledger)?;
    let Start::With(programs) = cell.start(Check::HostRun) else { return Ok(None) };
    let job = Execute { target: cell.target, program: programs.head, check: Check::HostRun, gpu: None, round: 0 };
    Ok(ledger.ask(job)?.results.get(&probe.name()).map(Vec::as_slice))
}
