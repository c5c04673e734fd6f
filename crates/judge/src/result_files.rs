//! `farmctl compare`: evidence from result files that were made elsewhere.

use farm_diagnostics::{comparison::Comparison, samples::Samples};
use farm_model::{
    Cell, Check, Checked, Distinct, Evidence, Finding, Gap, Note, Policy, Reason, Threshold, finding::difference,
    timing::FALSE_ALARM_RATE,
};
use std::num::NonZeroUsize;

/// A cell for the comparison, and one for each row that is missing from it.
/// `pairs` are base and head, one process each, and must not be empty.
pub fn cells(pairs: &[[Samples; 2]], threshold: Threshold) -> Vec<Cell> {
    let [base, head] = &pairs[0];
    let mut comparison = Comparison::new(Policy { threshold, alarm_rate: FALSE_ALARM_RATE }, base, head);
    for [base, head] in &pairs[1..] {
        comparison.add(base, head);
    }
    let rows = comparison.rows();
    let undecided = comparison.open().len();
    let compared = NonZeroUsize::new(rows.iter().filter(|row| row.base_us.is_some()).count());
    // More files can be made, so even a row that is close to the same is waited for.
    let proof = match compared {
        Some(_) if undecided > 0 => Err(Reason::MayBeSlower(undecided).into()),
        Some(count) => Ok(Evidence::DecidedRows(count)),
        None => Err(Reason::NothingCompared.into()),
    };
    let mut checked = Checked { rows, ..Checked::new(Check::Time, proof) };
    checked.findings =
        difference(&failures(pairs.iter().map(|[base, _]| base)), &failures(pairs.iter().map(|[_, head]| head)));
    if head.unverified > 0 {
        checked.notes.push(Note::UnverifiedRows(head.unverified));
    }
    if undecided > 0 {
        let (to_be_the_same, to_have_changed) = comparison.pairs_needed();
        checked.notes.push(Note::TooFewFiles { undecided, pairs: pairs.len(), to_be_the_same, to_have_changed });
    }

    let cell = |name: &str, checked| Cell::new(name, None, vec![checked]);
    let mut cells = vec![cell("", checked)];
    for name in &comparison.lost {
        let gap = Gap { reason: Reason::LostRow, worked_at_base: true };
        cells.push(cell(name, Checked::inconclusive(Check::Time, gap)));
    }
    for (name, reason) in &head.skipped {
        cells.push(cell(name, Checked::inconclusive(Check::Time, Reason::SkippedRow(reason.clone()))));
    }
    cells
}

fn failures<'a>(files: impl Iterator<Item = &'a Samples>) -> Vec<Finding> {
    let mut distinct = Distinct::default();
    files.flat_map(|file| &file.failures).for_each(|failure| distinct.add(failure.clone()));
    distinct.into_findings()
}
