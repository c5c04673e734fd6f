//! Carries one batch to its result.

use super::{
    affected::is_affected,
    batches::{Batch, Stage},
    confirm::Confirmer,
    programs,
    screen::Screen,
    summary::BatchTally,
};
use crate::{cell::Revisions, checks::coverage, ledger::Ledger};
use farm_model::{Check, Equipment, Reason, Run, Sweep, sweep::Trial};
use farm_probes::probe::Probe;

/// The result holds once the ledger wants no job.
pub(crate) fn examine<'a>(
    run: &'a Run,
    sweep: &'a Sweep,
    batch: &Batch,
    revisions: Revisions<'a>,
    ledger: &mut Ledger<'a>,
) -> BatchTally {
    let check = batch.stage.check();
    let mut tally = BatchTally::new(batch.arch, check);
    let (absent, probes): (Vec<_>, Vec<_>) = batch.probes(sweep).into_iter().partition(Probe::is_absent);
    tally.count.unsupported = absent.len();
    if probes.is_empty() || lack(run, batch).is_some() {
        return left_out(run, sweep, batch);
    }
    let head = Screen { run, source: revisions.head, arch: batch.arch, depth: batch.stage.depth() };
    let confirmer = Confirmer { run, revisions };
    match is_affected(head, &probes, revisions, ledger) {
        Err(missing) => tally.leave_open(missing, probes.len()),
        Ok(false) => tally.count.unaffected = probes.len(),
        Ok(true) if let Stage::Program(_) = batch.stage => {
            programs::examine(head, confirmer, &probes, ledger, &mut tally)
        }
        Ok(true) => compile(head, confirmer, &probes, ledger, &mut tally),
    }
    tally
}

/// For a batch that is not tried.
pub(super) fn left_out(run: &Run, sweep: &Sweep, batch: &Batch) -> BatchTally {
    let mut tally = BatchTally::new(batch.arch, batch.stage.check());
    let mut probes = batch.probes(sweep);
    probes.retain(|probe| tally.check != Check::Time || probe.trial() == Trial::Time);
    let present = probes.iter().filter(|probe| !probe.is_absent()).count();
    tally.count.unsupported = probes.len() - present;
    match lack(run, batch) {
        Some(reason) if present > 0 => {
            tally.count.without_gpu = present;
            tally.gaps.push(reason.into());
        }
        _ => tally.count.cut = present,
    }
    tally
}

pub(super) fn unrelated(batch: &Batch) -> BatchTally {
    let mut tally = BatchTally::new(batch.arch, batch.stage.check());
    tally.count.unrelated = batch.entries().count();
    tally
}

fn lack(run: &Run, batch: &Batch) -> Option<Reason> {
    match (batch.stage.check().equipment(), run.fleet.gpu_to_run(batch.arch)) {
        (Equipment::Gpu | Equipment::WholeGpu, None) => Some(run.fleet.why_no_gpu(batch.arch.capability())),
        (Equipment::WholeGpu, Some(gpu)) if gpu.shared => Some(Reason::SharedGpu),
        _ => None,
    }
}

/// Head goes first, and base compiles only what failed there. That halves the work.
fn compile<'a>(
    head: Screen<'a>,
    confirmer: Confirmer<'a>,
    probes: &[Probe<'a>],
    ledger: &mut Ledger<'a>,
    tally: &mut BatchTally,
) {
    let at_head = head.compile(probes, ledger);
    tally.count.compiled = at_head.passed.len();
    at_head.open.iter().for_each(|&(missing, count)| tally.leave_open(missing, count));
    for built in &at_head.builds {
        tally.reach.extend(coverage::read_by(built, &head.run.review.change, ledger));
    }
    confirmer.compare_failures(head, at_head.failed, ledger, tally);
}
