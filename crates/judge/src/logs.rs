//! `farmctl triage`: evidence from logs that were made elsewhere.

use farm_diagnostics::triage::Triaged;
use farm_model::{Cell, Check, Checked, Evidence, Note, Reason, Status};
use std::collections::{HashMap, hash_map::Entry};

/// A cell for each log. A fault that several logs show belongs to the first, which counts them all.
pub fn cells(logs: impl IntoIterator<Item = (String, Triaged)>) -> Vec<Cell> {
    struct FirstSeen {
        log: usize,
        finding: usize,
    }
    let mut first_seen: HashMap<String, FirstSeen> = HashMap::new();
    let mut cells: Vec<Cell> = Vec::new();
    for (name, triaged) in logs {
        let proof = triaged.doubt.map_or(Ok(Evidence::WholeLog), |doubt| Err(Reason::GivenUp(doubt).into()));
        let mut checked = Checked::new(Check::Run, proof);
        if triaged.capped {
            checked.notes.push(Note::CutLog);
        }
        let log = cells.len();
        cells.push(Cell::new(&name, None, vec![checked]));
        for finding in triaged.findings {
            match first_seen.entry(finding.signature.clone()) {
                Entry::Occupied(first) => {
                    let (_, known) = &mut cells[first.get().log].checks[0].findings[first.get().finding];
                    known.count = known.count.saturating_add(finding.count);
                }
                Entry::Vacant(first) => {
                    let findings = &mut cells[log].checks[0].findings;
                    first.insert(FirstSeen { log, finding: findings.len() });
                    findings.push((Status::New, finding));
                }
            }
        }
    }
    cells
}
