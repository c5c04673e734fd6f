//! The checks of one test of a suite. Nobody has said whether it needs a GPU, so that is found out by trying.

use super::{
    context::{Context, Start},
    ledger::{Ledger, Missing},
    repeats::Tries,
    run, sanitizer, time,
};
use crate::model::{Check, Checked, Evidence, Executed, Gap, Note, Reason, Status, Test};
use std::collections::HashSet;

pub(crate) type Results<'a> = Vec<(Check, Result<Checked, Missing<'a>>)>;

/// A check, with the runs behind it.
struct Ran<'a> {
    checked: Checked,
    tries: Tries<'a>,
}

pub(crate) fn examine<'a>(test: &Test, cell: &Context, ledger: &mut Ledger<'a>) -> Results<'a> {
    let codes = cell.base.iter().chain([&cell.head]).filter_map(|side| side.code());
    let uses_gpu = codes.clone().any(|code| code.uses_gpu);
    let checks = test.checks(&cell.target.case, uses_gpu);
    let settle = |proof: Result<Evidence, Gap>| -> Results<'a> {
        checks.iter().map(|&it| (it, Ok(Checked::new(it, proof.clone())))).collect()
    };
    if let Some(fingerprint) = cell.same_program() {
        return settle(Ok(Evidence::SameProgram(fingerprint.clone())));
    }
    if let Some(obstacle) = &test.obstacle {
        let worked_at_base = codes.flat_map(|code| &code.test).any(|test| test.obstacle.is_none());
        return settle(Err(Gap { reason: Reason::NotRunnable(obstacle.clone()), worked_at_base }));
    }
    if checks.first() != Some(&Check::Run) {
        let examine = |&check: &Check| match check {
            Check::Time => (check, time::examine(check, cell, ledger)),
            _ => (check, run(check, cell, ledger).map(|ran| ran.checked)),
        };
        return checks.iter().map(examine).collect();
    }
    // The first run tells whether there is anything for a sanitizer to watch.
    let has_gpu = cell.run.fleet.gpu_for(cell.target.arch.capability()).is_some();
    let first = if has_gpu { Check::Run } else { Check::HostRun };
    let ran = match run(first, cell, ledger) {
        Ok(ran) => ran,
        Err(missing) => return vec![(first, Err(missing))],
    };
    if ran.tries.head.iter().all(|it| it.stayed_on_host)
        && (has_gpu || ran.tries.base.iter().all(|it| it.stayed_on_host))
    {
        return vec![(first, Ok(on_the_host(ran)))];
    }
    if has_gpu {
        let sanitized = checks[1..].iter().map(|&check| (check, sanitizer::examine(check, cell, ledger)));
        return [(first, Ok(ran.checked))].into_iter().chain(sanitized).collect();
    }
    let on_the_host = without_a_gpu(ran).map(|checked| (first, Ok(checked)));
    on_the_host.into_iter().chain(settle(Err(Reason::NoGpu.into()))).collect()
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

/// Head has done without a GPU.
fn on_the_host(Ran { mut checked, tries }: Ran) -> Checked {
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
