//! The checks of one test of a suite. Nobody has said whether it needs a GPU, so that is found out by trying.

use super::{
    context::{Context, Start},
    repeats::Tries,
    run, sanitizer, time,
};
use crate::ledger::{Ledger, Missing};
use farm_model::{Check, Checked, Evidence, Executed, Finding, Gap, Reason, Status, Test};

pub(crate) const ONLY_UNDER_CTEST: &str = "it passes only under CTest itself, which no sanitizer watches";

pub(crate) type Results<'a> = Vec<(Check, Result<Checked, Missing<'a>>)>;

/// A check, with the runs behind it.
struct Ran<'a> {
    checked: Checked,
    tries: Tries<'a>,
}

pub(crate) fn examine<'a>(test: &Test, cell: &Context, ledger: &mut Ledger<'a>) -> Results<'a> {
    let at_base = cell.base.and_then(|base| base.code());
    let uses_gpu = at_base.into_iter().chain(cell.head.code()).any(|code| code.uses_gpu);
    let checks = test.checks(&cell.target.case, uses_gpu);
    let Some((&first, sanitizers)) = checks.split_first() else { return Vec::new() };
    let has_gpu = uses_gpu && cell.run.fleet.gpu_to_run(cell.target.arch).is_some();
    if test.is_left_to_ctest {
        return if has_gpu && cell.same_program().is_none() {
            only_sanitized(sanitizers, cell, ledger)
        } else {
            Vec::new()
        };
    }
    if let Some(fingerprint) = cell.same_program() {
        return settled(&checks, Ok(Evidence::SameProgram(fingerprint.clone())));
    }
    if first == Check::Time {
        return vec![(first, time::examine(first, cell, ledger))];
    }

    // The first run tells whether there is anything for a sanitizer to watch.
    let first = if has_gpu { Check::Run } else { Check::HostRun };
    let ran = match run(first, cell, ledger) {
        Ok(ran) => ran,
        Err(missing) => return vec![(first, Err(missing))],
    };
    let stayed_on_host = |tries: &[&Executed]| tries.iter().all(|it| it.stayed_on_host);
    let fails_before_asking = stayed_on_host(&ran.tries.head) && ran.checked.has_failed();
    let asks = !stayed_on_host(&ran.tries.base) || !stayed_on_host(&ran.tries.head);
    if uses_gpu && !has_gpu && asks && !fails_before_asking {
        let on_the_host = without_a_gpu(ran).map(|checked| (first, Ok(checked)));
        let why = cell.run.fleet.why_no_gpu(cell.target.arch.capability());
        return on_the_host.into_iter().chain(settled(&checks, Err(why.into()))).collect();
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

/// CTest itself says whether the test passes. If it can do without CTest, the sanitizers watch it too.
fn only_sanitized<'a>(sanitizers: &[Check], cell: &Context, ledger: &mut Ledger<'a>) -> Results<'a> {
    let Some((&first, Start::With(programs))) = sanitizers.first().zip(Some(cell.start(Check::Run))) else {
        return Vec::new();
    };
    match Tries::once(Check::Run, cell, &programs, ledger) {
        Err(missing) => vec![(first, Err(missing))],
        Ok(tries) if tries.head[0].stayed_on_host => Vec::new(),
        Ok(tries) if tries.head[0].went_well() => {
            sanitizers.iter().map(|&check| (check, sanitizer::examine(check, cell, ledger))).collect()
        }
        Ok(_) => settled(sanitizers, Err(Reason::NotRunnable(ONLY_UNDER_CTEST.into()).into())),
    }
}

fn settled<'a>(checks: &[Check], proof: Result<Evidence, Gap>) -> Results<'a> {
    checks.iter().map(|&check| (check, Ok(Checked::new(check, proof.clone())))).collect()
}

fn run<'c, 'a: 'c>(check: Check, cell: &Context<'c>, ledger: &mut Ledger<'a>) -> Result<Ran<'c>, Missing<'a>> {
    let mut checked = run::examine(check, cell, ledger)?;
    let tries = match cell.start(check) {
        Start::With(programs) => Tries::execute(check, cell, &programs, ledger)?,
        Start::Settled(_) => Tries { base: Vec::new(), head: Vec::new(), renames: &cell.run.review.renames },
    };
    checked.notes.extend(tries.added_tests());
    Ok(Ran { checked, tries })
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
    let has_passed =
        |failure: &Finding| tries.base.iter().flat_map(|base| base.passed()).any(|name| failure.is_of_test(name));
    checked.findings.retain(|(status, failure)| *status == Status::New && (passes_at_base || has_passed(failure)));
    checked.left_out.retain(|_| passes_at_base);
    (checked.has_failed() || matches!(checked.proof, Ok(Evidence::TestsPassed(_)))).then_some(checked)
}
