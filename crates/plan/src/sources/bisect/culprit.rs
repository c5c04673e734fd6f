//! Confirms a step by real builds. The search may have had its sides from the cache, inferred from other revisions.

use super::{
    belief::Span,
    builds::Builds,
    hints::NO_HINT,
    result::{CulpritStep, Difference, Record, Stage, Stop, Suspects},
};
use crate::{
    checks::{build, context::Side},
    ledger::{Ledger, Missing, side_by_side},
};
use farm_model::{Build, Built, Depth, Job, KernelChange, kernel};

/// What a real build must have in common with the one that the search used.
#[derive(Clone, Copy)]
pub(super) enum Same {
    Findings,
    /// For a search that ran the programs.
    FindingsAndProgram,
}

pub(super) fn confirm<'a>(
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
    steps: &[usize],
    same: Same,
    record: &mut Record,
) -> Result<(), Stop> {
    record.stage = Stage::Confirming { steps: steps.to_vec() };
    let sides = steps.iter().flat_map(|&step| [step - 1, step]);
    let borne_out = side_by_side(sides.map(|side| is_borne_out(builds, ledger, side, same)));
    for &step in steps {
        // Only asked for here, so that the disassembly is ready when the step is named.
        kernel_changes(builds, ledger, step);
    }
    if borne_out?.contains(&false) {
        suspect_every_step(builds, 1.0, record);
        return Err(Stop::Unconfirmed(steps.to_vec()));
    }
    Ok(())
}

/// For a search whose result has not held up.
pub(super) fn suspect_every_step(builds: &Builds, confidence: f64, record: &mut Record) {
    let whole = Span { good: 0, bad: builds.bad_end() };
    record.suspects = Some(Suspects::within(&[whole], &builds.priors(), confidence));
    record.stage = Stage::Searching;
}

fn is_borne_out<'a>(
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
    point: usize,
    same: Same,
) -> Result<bool, Missing<'a>> {
    let was_compiled_in_this_run = ledger.seconds(&Job::Build(builds.job(point))).is_some();
    if was_compiled_in_this_run {
        return Ok(true);
    }
    Ok(match (real_build(builds, ledger, point)?, builds.built(point)) {
        (Some(real), Some(used)) => agree(real, used, builds.depth, same),
        (real, used) => real.is_none() && used.is_none(),
    })
}

/// A build from the point's own files, whatever the cache infers.
fn real_build<'a>(
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
    point: usize,
) -> Result<Option<&'a Built>, Missing<'a>> {
    builds.ask(ledger, point, Build { exact: true, ..builds.job(point) })
}

fn agree(one: &Built, other: &Built, depth: Depth, same: Same) -> bool {
    // The cache may have answered a shorter build with one that went further, and so has warnings too.
    let has_no_errors = |built: &Built| !depth.is_whole() && built.code.is_some();
    if has_no_errors(one) && has_no_errors(other) {
        return true;
    }
    let signatures = |built: &Built| built.findings.iter().map(|it| it.signature.clone()).collect::<Vec<_>>();
    let fingerprint = |built: &Built| built.code.as_ref().map(|code| code.fingerprint.clone());
    let code_agrees = match same {
        Same::Findings => one.code.is_some() == other.code.is_some(),
        Same::FindingsAndProgram => fingerprint(one) == fingerprint(other),
    };
    code_agrees && signatures(one) == signatures(other)
}

/// Gives the cores that `probes` leave idle to the builds that would confirm the steps of the span at which the hints
/// point. A wrong guess costs those builds, and changes no answer.
pub(super) fn confirm_early<'a>(builds: &Builds<'a>, ledger: &mut Ledger<'a>, span: Span, probes: &[usize]) {
    let odds = builds.odds();
    let mut steps: Vec<_> = span.steps().filter(|&step| odds[step] > NO_HINT).collect();
    steps.sort_by(|&a, &b| odds[b].total_cmp(&odds[a]));

    let idle_cores = builds.slots().saturating_sub(probes.len());
    let sides = steps.into_iter().flat_map(|step| [step - 1, step]);
    for side in sides.filter(|side| !probes.contains(side) && !builds.has_ended(*side)).take(idle_cores) {
        // The search does not wait for a guess. If it was right, `confirm` asks again.
        real_build(builds, ledger, side).ok();
    }
}

/// Describes a confirmed step.
pub(super) fn name<'a>(
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
    step: usize,
    difference: Difference,
) -> CulpritStep {
    CulpritStep {
        step,
        depth: builds.depth,
        target: builds.target(step),
        difference,
        kernels: kernel_changes(builds, ledger, step),
    }
}

fn kernel_changes<'a>(builds: &Builds<'a>, ledger: &mut Ledger<'a>, step: usize) -> Vec<KernelChange> {
    let side = |point| Some(Side { source: builds.source(point), built: builds.built(point)? });
    let Some(older) = side(builds.bisection.older_side(step)) else { return Vec::new() };
    let Some(newer) = side(builds.bisection.newer_side(step)) else { return Vec::new() };
    let (Some(old), Some(new)) = (older.code(), newer.code()) else { return Vec::new() };
    build::kernel_changes(ledger, &builds.target(step), [older, newer], &kernel::changed(&old.kernels, &new.kernels))
}
