//! One test, or one program's discovered tests, as CTest itself has run them.

use super::repeats::Tries;
use farm_model::{Check, Checked, Evidence, Executed, Finding, Gap, Reason, Status};
use std::num::NonZeroUsize;

/// `no_gpu` is why a test that looked for the driver was given none.
pub(crate) fn checked(check: Check, tries: Tries, no_gpu: &Reason) -> Checked {
    let head = tries.head[0];
    let worked_at_base = tries.base.iter().any(|base| base.passed().next().is_some());
    let passed = tries.head.iter().filter_map(|it| NonZeroUsize::new(it.passed().count())).max();
    let proof = match (passed, head.findings.first()) {
        (Some(count), _) => Ok(Evidence::TestsPassed(count)),
        (None, Some(failure)) => Err(Reason::Fails(failure.title.clone()).into()),
        (None, None) => Err(Gap { reason: no_gpu.clone(), worked_at_base }),
    };
    let added = tries.added_tests();
    let base = tries.base.clone();
    let mut checked = tries.into_checked(check, proof);
    checked.notes.extend(added);
    if check == Check::HostRun && !head.stayed_on_host && checked.proof.is_ok() {
        checked.left_out.push(no_gpu.clone().into());
    }
    if let Some(lack) = &head.lack {
        checked.findings.retain(|(status, finding)| *status != Status::New || has_passed(finding, &base));
        let gap = Reason::Lack(lack.clone()).into();
        if checked.proof.is_err() && checked.findings.is_empty() {
            checked.proof = Err(gap);
        } else {
            checked.left_out.push(gap);
        }
    }
    checked
}

/// Whether the test that has this failure passed in one of these tries.
fn has_passed(failure: &Finding, tries: &[&Executed]) -> bool {
    tries.iter().flat_map(|tried| tried.passed()).any(|name| failure.is_of_test(name))
}

/// Whether head has a failure that base does not contradict. Then the way in which it was run may be to blame.
pub(crate) fn is_in_doubt(tries: &Tries) -> bool {
    tries.head[0].findings.iter().any(|failure| !has_passed(failure, &tries.base))
}
