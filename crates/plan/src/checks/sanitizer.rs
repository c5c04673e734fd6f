//! `memcheck`, `initcheck`, `racecheck` and `synccheck`: compute-sanitizer watched the program to its end.

use super::{
    context::{Context, Start},
    repeats::Tries,
};
use crate::ledger::{Ledger, Missing};
use farm_diagnostics::program::is_fail_line;
use farm_model::{Check, Checked, Evidence, Gap, Kind, Reason};

pub(super) fn examine<'a>(check: Check, cell: &Context, ledger: &mut Ledger<'a>) -> Result<Checked, Missing<'a>> {
    let programs = match cell.start(check) {
        Start::With(programs) => programs,
        Start::Settled(checked) => return Ok(*checked),
    };
    let tries = Tries::execute(check, cell, &programs, ledger)?;
    let proof = proof(&tries);
    Ok(Checked { gpu: programs.gpu, ..tries.into_checked(check, proof) })
}

fn proof(tries: &Tries) -> Result<Evidence, Gap> {
    if tries.head.iter().any(|it| it.capped) {
        return Err(Reason::CutLog.into());
    }
    // A summary covers only what ran, and a program that gave up may have done so before its first kernel.
    let has_passed_tests = tries.head.iter().any(|it| it.passed_tests.as_ref().is_some_and(|tests| !tests.is_empty()));
    let mut findings = tries.head_findings().into_iter();
    let gave_up = findings.find(|it| it.kind == Kind::Failure && !is_fail_line(&it.title) && !has_passed_tests);
    if let Some(finding) = gave_up {
        return Err(Reason::Fails(finding.title).into());
    }
    let summary = tries.head.iter().find_map(|it| it.summary.clone());
    summary.map(Evidence::SanitizerSummary).ok_or(Reason::NoSummary.into())
}
