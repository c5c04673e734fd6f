//! Holds a report against what each case says is known of it.

use crate::model::{Case, Cell, Check, Checked, Evidence, Expectation, Expected, Reason, Report, Run, Status};
use std::collections::{HashMap, HashSet};

pub(super) fn apply(run: &Run, cells: &[Cell], report: &mut Report) {
    let cases =
        || run.cases.iter().filter_map(|selected| Some((&selected.case, selected.case.config.expected.as_ref()?)));
    let expectations: HashMap<_, _> = cases().map(|(case, expected)| (&case.name, expected)).collect();
    let mut showing = HashSet::new();
    for found in report.findings.iter_mut().filter(|found| found.status != Status::Fixed) {
        let Some(expected) = expectations.get(&found.case).filter(|it| it.describes(&found.finding)) else { continue };
        showing.insert(found.case.clone());
        // Against a base, the base says what is new.
        if report.base.is_none() && expected.is_to_fail() {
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
        let Case { name, config, .. } = &**case;
        let link = config.upstream.as_ref().map(|link| format!(" ({link})")).unwrap_or_default();
        let at = expected.revision.as_ref().map(|revision| format!(" at {revision}")).unwrap_or_default();
        match (expected.state, showing.contains(name)) {
            (Expectation::Fails | Expectation::Intended, false) if let Some(arches) = passed_on.get_mut(name) => {
                arches.sort();
                let arches: Vec<_> = arches.iter().map(ToString::to_string).collect();
                report.news.push(format!("{name} is known to fail{link}, and passes on {}.", arches.join(" ")));
            }
            (Expectation::Intended, true) => report.notes.push(format!("{name} fails as upstream intends{link}.")),
            (Expectation::Fixed, true) => report.notes.push(format!("{name} shows a fault that has a fix{at}{link}.")),
            (Expectation::Unconfirmed, true) => {
                report.notes.push(format!("{name} confirms a report that it had never shown{link}."))
            }
            _ => {}
        }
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
