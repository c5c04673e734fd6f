//! Runs one check on base and head, and repeats it before believing that they differ.

use super::{Ledger, Missing, ask};
use crate::{
    Finding,
    finding::{Status, difference},
    job::{Execute, Executed, Program},
};

/// How often each side runs when the first tries differ.
const ROUNDS: u32 = 3;

#[derive(Default)]
pub(super) struct Compared {
    pub findings: Vec<(Status, Finding)>,
    /// Seen once at head, but neither again nor at base.
    pub unconfirmed: Vec<Finding>,
    pub skipped: Option<String>,
}

/// `job` is head's first round. Without a base every finding is new.
pub(super) fn compare<'a>(
    ledger: &mut Ledger<'a>,
    job: &Execute,
    base: Option<&Program>,
) -> Result<Compared, Missing<'a>> {
    let mut tries = |rounds: u32| -> Result<(Vec<&'a Executed>, Vec<&'a Executed>), Missing<'a>> {
        let mut side = |program: &Program| -> Vec<_> {
            let round = |round| Execute { program: program.clone(), round, ..job.clone() };
            (0..rounds).map(|number| ask!(ledger, Execute(round(number)) -> Executed)).collect()
        };
        let (base, head) = (base.map(&mut side).unwrap_or_default(), side(&job.program));
        Ok((base.into_iter().collect::<Result<_, _>>()?, head.into_iter().collect::<Result<_, _>>()?))
    };
    let (base_tries, head_tries) = tries(1)?;
    let first = judge(&base_tries, &head_tries);
    if base.is_none() || first.findings.iter().all(|(status, _)| *status == Status::Existing) {
        return Ok(first);
    }
    let (base_tries, head_tries) = tries(ROUNDS)?;
    Ok(judge(&base_tries, &head_tries))
}

pub(super) fn judge(base: &[&Executed], head: &[&Executed]) -> Compared {
    let mut compared = Compared { skipped: head.iter().find_map(|tried| tried.skipped.clone()), ..Compared::default() };
    let saw_everything = compared.skipped.is_none() && !head.iter().any(|tried| tried.capped);
    for (status, finding) in difference(&union(base), &union(head)) {
        let steady =
            |tries: &[&Executed]| 2 * tries.iter().filter(|tried| finding.is_in(&tried.findings)).count() > tries.len();
        match status {
            Status::New if !steady(head) => compared.unconfirmed.push(finding),
            Status::Fixed if !steady(base) || !saw_everything => {}
            _ => compared.findings.push((status, finding)),
        }
    }
    compared
}

fn union(tries: &[&Executed]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for finding in tries.iter().flat_map(|tried| &tried.findings) {
        if !finding.is_in(&findings) {
            findings.push(finding.clone());
        }
    }
    findings
}
