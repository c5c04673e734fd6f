//! `time`: pairs of processes have decided the benchmark's rows.

use super::{
    context::{Context, Programs, Side, Start},
    repeats::{ROUNDS, Tries},
};
use crate::ledger::{Ledger, Missing};
use farm_model::{
    Check, Checked, Evidence, Gap, Limits, Note, Reason, Renames, Row, RowVerdict, Threshold, Time, Timed, kernel,
    symbols::symbol_id,
};
use std::{collections::HashSet, num::NonZeroUsize};

/// A slowdown is large from this many times the threshold: 10%, unless that is changed.
const LARGE: f64 = 5.0;

pub(super) fn examine<'a>(check: Check, cell: &Context, ledger: &mut Ledger<'a>) -> Result<Checked, Missing<'a>> {
    let Programs { base, head, gpu } = match cell.start(check) {
        Start::With(programs) => *programs,
        Start::Settled(checked) => return Ok(*checked),
    };
    let gpu = gpu.expect("timing starts only with a GPU");
    let job = |round| Time {
        target: cell.target.clone(),
        base: base.clone(),
        head: head.clone(),
        gpu: gpu.clone(),
        policy: cell.policy,
        budget: cell.run.options.gpu_budget,
        only: None,
        same_kernels: same_kernels(cell).unwrap_or_default(),
        is_urgent: has_heavier_kernels(cell),
        quick: None,
        round,
    };
    let mut rounds = vec![ledger.ask(job(0))?];
    if tries(&rounds, &cell.run.review.renames).differ() {
        let seen = rounds[0].head.findings.first();
        rounds = ledger.ask_all((0..ROUNDS).map(job)).map_err(|missing| missing.after_seeing(seen))?;
    }
    // A process that fails ends its round, so the rows are best taken from one in which none did.
    let timed = rounds.iter().find(|timed| timed.base.went_well() && timed.head.went_well()).unwrap_or(&rounds[0]);
    let mut gaps = gaps(timed, cell.policy.threshold);
    let proof = match evidence(&timed.rows) {
        Some(evidence) => Ok(evidence),
        None if !gaps.is_empty() => Err(gaps.remove(0)),
        None => Err(match timed.head.findings.first() {
            Some(finding) => Reason::Fails(finding.title.clone()).into(),
            None => Reason::NothingCompared.into(),
        }),
    };
    let mut checked = tries(&rounds, &cell.run.review.renames).into_checked(check, proof);
    checked.left_out.extend(gaps);
    checked.rows = timed.rows.clone();
    checked.launches = timed.launches.clone();
    checked.notes = timed.remarks.iter().cloned().map(Note::Remark).collect();
    Ok(Checked { gpu: Some(gpu), ..checked })
}

/// Spills and a lower occupancy are the commonest causes of a slowdown, and are known before any timing.
fn has_heavier_kernels(cell: &Context) -> bool {
    let Some((base, head)) = cell.base.and_then(Side::code).zip(cell.head.code()) else { return false };
    let pairs = kernel::changed(&base.kernels, &head.kernels);
    !kernel::regressions(&pairs, cell.target.arch.capability(), &Limits::default()).is_empty()
}

/// `None` unless kernels are all that differs between the two programs.
fn same_kernels(cell: &Context) -> Option<Vec<String>> {
    let base = cell.base.filter(|_| !cell.run.options.no_skip)?.code()?;
    let head = cell.head.code()?;
    let rest = head.beside_kernels.as_ref().filter(|rest| !rest.hides_launches)?;
    if base.beside_kernels.as_ref() != Some(rest) {
        return None;
    }
    let at_base: HashSet<_> = base.kernels.iter().flat_map(|kernel| &kernel.fingerprint).collect();
    let same = head.kernels.iter().filter(|kernel| kernel.fingerprint.as_ref().is_some_and(|it| at_base.contains(it)));
    Some(same.map(|kernel| symbol_id(&kernel.symbol)).collect())
}

fn tries<'a>(rounds: &[&'a Timed], renames: &'a Renames) -> Tries<'a> {
    Tries {
        base: rounds.iter().map(|it| &it.base).collect(),
        head: rounds.iter().map(|it| &it.head).collect(),
        renames,
    }
}

fn evidence(rows: &[Row]) -> Option<Evidence> {
    if rows.iter().all(|row| row.base_us.is_none()) {
        return NonZeroUsize::new(rows.len()).map(Evidence::MeasuredRows);
    }
    NonZeroUsize::new(rows.iter().filter(|row| row.verdict != RowVerdict::Undecided).count()).map(Evidence::DecidedRows)
}

fn gaps(timed: &Timed, threshold: Threshold) -> Vec<Gap> {
    let undecided = timed.rows.iter().filter(|row| row.is_undecided());
    let (doubtful, harmless): (Vec<_>, Vec<_>) = undecided.partition(|row| may_be_much_slower(row, threshold));
    let mut reasons: Vec<_> = timed.gaps.iter().cloned().map(Reason::GivenUp).collect();
    reasons.extend((!doubtful.is_empty()).then_some(Reason::MayBeSlower(doubtful.len())));
    reasons.extend((!harmless.is_empty()).then_some(Reason::Undecided(harmless.len())));
    reasons.into_iter().map(Gap::from).collect()
}

/// Too few pairs give no interval, and so allow anything.
fn may_be_much_slower(row: &Row, threshold: Threshold) -> bool {
    row.interval.zip(row.base_us).is_none_or(|([_, high], base_us)| high * base_us > LARGE * threshold.at(base_us))
}
