//! Holds the findings against what each case says is known of it.

use crate::judgement::{Judgement, Remark};
use farm_model::{Cell, Check, Checked, Evidence, Expectation, Expected, Reason, Run, Status};
use std::collections::{HashMap, HashSet};

pub(crate) fn apply(run: &Run, has_base: bool, cells: &[Cell], judgement: &mut Judgement) {
    let cases =
        || run.cases.iter().filter_map(|selected| Some((&selected.case, selected.case.config.expected.as_ref()?)));
    let expectations: HashMap<_, _> = cases().map(|(case, expected)| (&case.name, expected)).collect();
    let mut showing = HashSet::new();
    for found in judgement.findings.iter_mut().filter(|found| found.status != Status::Fixed) {
        let Some(expected) = expectations.get(&found.case).filter(|it| it.describes(&found.finding)) else { continue };
        showing.insert(found.case.clone());
        // Against a base, the base says what is new.
        if !has_base && expected.is_to_fail() {
            found.status = Status::Existing;
        }
    }
    let mut passed_on: HashMap<_, Vec<_>> = HashMap::new();
    for cell in cells {
        if expectations.get(&cell.case).is_some_and(|expected| passes_where_it_failed(cell, expected)) {
            passed_on.entry(&cell.case).or_default().extend(cell.arch);
        }
    }
    for (case, expected) in cases() {
        let case = case.clone();
        judgement.remarks.push(match (expected.state, showing.contains(&case.name)) {
            (Expectation::Fails | Expectation::Intended, false)
                if let Some(mut arches) = passed_on.remove(&case.name) =>
            {
                arches.sort();
                Remark::PassesNow { case, arches }
            }
            (Expectation::Intended, true) => Remark::FailsAsIntended(case),
            (Expectation::Fixed, true) => Remark::FailsDespiteItsFix(case),
            (Expectation::Unconfirmed, true) => Remark::ConfirmsItsReport(case),
            _ => continue,
        });
    }
}

/// Failing in another way, or not running, is no sign of a fix.
fn passes_where_it_failed(cell: &Cell, expected: &Expected) -> bool {
    let passes = |checked: &Checked| {
        let ran = match checked.proof.as_ref().map_err(|gap| &gap.reason) {
            Ok(Evidence::SameTree(_)) => false,
            Ok(Evidence::SameProgram(_)) => checked.check == Check::Build,
            Ok(_) | Err(Reason::NothingToBuild) => true,
            Err(_) => false,
        };
        ran && checked.left_out.is_empty() && checked.findings.iter().all(|(status, _)| *status == Status::Fixed)
    };
    let capability = cell.arch.map(|arch| arch.capability());
    let failed_here =
        expected.arch.is_empty() || expected.arch.iter().any(|arch| Some(arch.capability()) == capability);
    failed_here && cell.checks.iter().all(passes)
}
