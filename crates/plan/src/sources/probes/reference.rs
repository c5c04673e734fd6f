//! Asks an entry point's reference which result is right.

use super::{
    confirm::{Confirmer, Suspect},
    screen::Screen,
};
use crate::{
    cell::{Revisions, build},
    checks::context::Start,
    ledger::{Ledger, Missing},
};
use farm_model::{Arch, Check, Depth, Execute, Executed, ProbeResult, timing::FALSE_ALARM_RATE};
use farm_probes::{probe::Probe, probe_case};
use std::{collections::BTreeSet, sync::Arc};

const MOST_COMPILES: usize = 2;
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
    let at_base = Screen { run, source: base, arch, depth: Depth::Whole };
    let executed = run_references(at_base, vec![Probe { entry: &entry, ..probe.clone() }], &scenarios, ledger)?;
    Ok(executed.and_then(|it| it.results.get(&probe.name())).map(Vec::as_slice))
}

/// For a hunt: the probes of one entry point that have given another result than its reference.
pub(super) fn disagreeing<'a>(
    head: Screen<'a>,
    probes: &[Probe<'a>],
    executed: &Executed,
    check: Check,
    ledger: &mut Ledger<'a>,
) -> Result<Vec<Suspect<'a>>, Missing<'a>> {
    let Some(entry) = probes[0].entry.on_the_host() else { return Ok(Vec::new()) };
    let is_small = |scenario: &&str| scenario.ends_with("-items");
    let scenarios = executed.results.values().flatten().map(|it| it.scenario.as_str()).filter(is_small);
    let scenarios = Vec::from_iter(BTreeSet::from_iter(scenarios));
    let references = probes.iter().map(|probe| Probe { entry: &entry, ..probe.clone() }).collect();
    let Some(right) = run_references(head, references, &scenarios, ledger)? else { return Ok(Vec::new()) };
    let suspect = |probe: &Probe<'a>| {
        let change = changes(right, executed, &probe.name()).into_iter().next()?;
        let expected = Some(format!("{}:{}:reference", change.scenario, change.at_base));
        Some(Suspect { probe: probe.clone(), check, title: "differs from its reference".into(), expected })
    };
    Ok(probes.iter().filter_map(suspect).collect())
}

/// Those that do not build are left out. `None` if none is left.
fn run_references<'a>(
    Screen { run, source, arch, .. }: Screen<'a>,
    mut references: Vec<Probe>,
    scenarios: &[&str],
    ledger: &mut Ledger<'a>,
) -> Result<Option<&'a Executed>, Missing<'a>> {
    for _ in 0..MOST_COMPILES {
        let mut case = probe_case::of_references(&run.project.name, &references, scenarios);
        case.config.checks = Some(vec![Check::HostRun]);
        let cell = build(run, &Arc::new(case), arch, Revisions { base: None, head: source }, FALSE_ALARM_RATE, ledger)?;
        if let Start::With(programs) = cell.start(Check::HostRun) {
            let job =
                Execute { target: cell.target, program: programs.head, check: Check::HostRun, gpu: None, round: 0 };
            return ledger.ask(job).map(Some);
        }
        let blamed = &cell.head.built.blamed_probes;
        references =
            (0..).zip(references).filter(|(number, _)| !blamed.contains_key(number)).map(|(_, it)| it).collect();
        if blamed.is_empty() || references.is_empty() {
            break;
        }
    }
    Ok(None)
}
