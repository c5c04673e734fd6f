//! The checks of one test of a suite. Nobody has said whether it needs a GPU, so that is found out by trying.

use super::{
    context::{Context, Start},
    ledger::{Ledger, Missing},
    repeats::Tries,
    run, sanitizer, time,
};
use crate::model::{Check, Checked, Evidence, Executed, Gap, Note, Reason, Status, Test};
use std::collections::HashSet;

const WITHOUT_FIXTURE: &str = "it fails without its fixture, and the farm runs each test by itself";

pub(crate) type Results<'a> = Vec<(Check, Result<Checked, Missing<'a>>)>;

/// A check, with the runs behind it.
struct Ran<'a> {
    checked: Checked,
    tries: Tries<'a>,
}

pub(crate) fn examine<'a>(test: &Test, cell: &Context, ledger: &mut Ledger<'a>) -> Results<'a> {
    let at_base = cell.base.and_then(|base| base.code());
    let uses_gpu = at_base.into_iter().chain(cell.head.code()).any(|code| code.uses_gpu);
    let test_at_base = at_base.and_then(|code| code.test.as_deref());
    let checks = test.checks(&cell.target.case, uses_gpu);
    let Some((&first, sanitizers)) = checks.split_first() else { return Vec::new() };
    if let Some(fingerprint) = cell.same_program() {
        return settled(&checks, Ok(Evidence::SameProgram(fingerprint.clone())));
    }
    if let Some(obstacle) = &test.obstacle {
        let worked_at_base = test_at_base.is_some_and(|test| test.obstacle.is_none());
        return settled(&checks, Err(Gap { reason: Reason::NotRunnable(obstacle.clone()), worked_at_base }));
    }
    if first == Check::Time {
        return vec![(first, time::examine(first, cell, ledger))];
    }

    // The first run tells whether there is anything for a sanitizer to watch.
    let has_gpu = uses_gpu && cell.run.fleet.gpu_to_run(cell.target.arch).is_some();
    let first = if has_gpu { Check::Run } else { Check::HostRun };
    let ran = match run(first, cell, ledger) {
        Ok(ran) => ran,
        Err(missing) => return vec![(first, Err(missing))],
    };
    let stayed_on_host = |tries: &[&Executed]| tries.iter().all(|it| it.stayed_on_host);
    if uses_gpu && !has_gpu && !(stayed_on_host(&ran.tries.base) && stayed_on_host(&ran.tries.head)) {
        let on_the_host = without_a_gpu(ran).map(|checked| (first, Ok(checked)));
        let why = cell.run.fleet.why_no_gpu(cell.target.arch.capability());
        return on_the_host.into_iter().chain(settled(&checks, Err(why.into()))).collect();
    }
    let passes = |tries: &[&Executed]| tries.iter().any(|it| it.went_well());
    let can_do_without = test_at_base.is_some_and(|test| test.lacks_fixture) && passes(&ran.tries.base);
    if test.lacks_fixture && !can_do_without && !passes(&ran.tries.head) {
        return settled(&checks, Err(Reason::NotRunnable(WITHOUT_FIXTURE.into()).into()));
    }
    if !has_gpu {
        return vec![(first, Ok(ran.checked))];
    }
    if stayed_on_host(&ran.tries.head) {
        return vec![(first, Ok(without_its_gpu(ran)))];
    }
    let sanitized = sanitizers.iter().map(|&check| (check, sanitizer::examine(check, cell, ledger)));
    [(first, Ok(ran.checked))].into_iter().chain(sanitized).collect()
}

fn settled<'a>(checks: &[Check], proof: Result<Evidence, Gap>) -> Results<'a> {
    checks.iter().map(|&check| (check, Ok(Checked::new(check, proof.clone())))).collect()
}

fn run<'a>(check: Check, cell: &Context, ledger: &mut Ledger<'a>) -> Result<Ran<'a>, Missing<'a>> {
    let mut checked = run::examine(check, cell, ledger)?;
    let tries = match cell.start(check) {
        Start::With(programs) => Tries::execute(check, cell, &programs, ledger)?,
        Start::Settled(_) => Tries { base: Vec::new(), head: Vec::new() },
    };
    if let (Some(base), Some(head)) = (tries.base.first().filter(|base| base.went_well()), tries.head.first()) {
        let known: HashSet<_> = passed(base).collect();
        let added: Vec<_> = passed(head).filter(|name| !known.contains(name)).cloned().collect();
        checked.notes.extend((!added.is_empty()).then_some(Note::AddedTests(added)));
    }
    Ok(Ran { checked, tries })
}

fn passed(executed: &Executed) -> impl Iterator<Item = &String> {
    executed.passed_tests.iter().flatten()
}

/// Head was given a GPU, and passed without it.
fn without_its_gpu(Ran { mut checked, tries }: Ran) -> Checked {
    if tries.base.iter().any(|base| base.went_well() && !base.stayed_on_host) {
        checked.left_out.push(Gap { reason: Reason::NoLongerUsesTheGpu, worked_at_base: true });
    }
    Checked { gpu: None, ..checked }
}

/// A program wanted a GPU and was given none. Only those of its tests that pass so have shown anything: one that ends
/// well as a whole may have skipped itself.
fn without_a_gpu(Ran { mut checked, tries }: Ran) -> Option<Checked> {
    let passes_at_base = !tries.base.is_empty() && tries.base.iter().all(|base| base.went_well());
    let passed_at_base: HashSet<_> = tries.base.iter().flat_map(|base| passed(base)).collect();
    let is_of_a_passed_test =
        |signature: &str| passed_at_base.iter().any(|name| signature == format!("Failure:{name}"));
    checked
        .findings
        .retain(|(status, it)| *status == Status::New && (passes_at_base || is_of_a_passed_test(&it.signature)));
    checked.left_out.retain(|_| passes_at_base);
    (checked.has_failed() || matches!(checked.proof, Ok(Evidence::TestsPassed(_)))).then_some(checked)
}
