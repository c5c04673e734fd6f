//! Weighs the checks of one cell together: what one fault is to each, and which changes in a kernel do harm.

use farm_model::{Checked, Evidence, Note, Rules, Status, kernel::is_first_spill};
use std::collections::HashMap;

/// Whose the kernels of a cell are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kernels {
    /// The library's own, or those of a use that somebody has chosen as typical.
    InUse,
    /// A project's tests have thousands that nobody runs for speed, and some spill after any change.
    OfTests,
}

pub(crate) fn weigh(checks: &mut [Checked], rules: &Rules, kernels: Kernels) {
    reconcile(checks);
    tie_kernels_to_rows(checks);
    let was_timed = checks.iter().any(|checked| matches!(checked.proof, Ok(Evidence::DecidedRows(_))));
    let spills_count = kernels == Kernels::InUse && !was_timed;
    for checked in checks {
        for note in std::mem::take(&mut checked.notes) {
            match note {
                Note::Resources(finding) if rules.strict_resources || is_first_spill(&finding) && spills_count => {
                    checked.findings.push((Status::New, finding));
                }
                note => checked.notes.push(note),
            }
        }
    }
}

fn tie_kernels_to_rows(checks: &mut [Checked]) {
    let Some(launches) = checks.iter().map(|checked| checked.launches.clone()).find(|it| !it.is_empty()) else {
        return;
    };
    for change in checks.iter_mut().flat_map(|checked| &mut checked.kernels) {
        let rows = launches.iter().filter(|(_, kernels)| kernels.contains(&change.symbol_id));
        change.rows = Some(rows.map(|(row, _)| row.clone()).collect());
    }
}

/// Several checks may see one fault. If they disagree about it, it is neither new nor gone.
fn reconcile(checks: &mut [Checked]) {
    let mut agreed: HashMap<String, Status> = HashMap::new();
    for (status, finding) in checks.iter().flat_map(|checked| &checked.findings) {
        let known = agreed.entry(finding.signature.clone()).or_insert(*status);
        if known != status {
            *known = Status::Existing;
        }
    }
    for (status, finding) in checks.iter_mut().flat_map(|checked| &mut checked.findings) {
        *status = agreed[&finding.signature];
    }
}
