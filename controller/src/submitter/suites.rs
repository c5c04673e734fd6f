//! Fits a run's suites to its goal.

use crate::error::{Error, Result};
use farm_model::{Goal, Selected, configured::ctest_command, suite::OR};
use std::sync::Arc;

/// Only a check or a run takes a whole suite. A bisection follows one of its programs.
pub(super) fn keep_those_for(goal: &Goal, cases: &mut Vec<Selected>) -> Result<()> {
    if !matches!(goal, Goal::Bisect(_) | Goal::Survey { .. }) {
        join_parts(cases);
        return Ok(());
    }
    let first = cases.first().map(|selected| selected.case.suite_name().to_owned()).unwrap_or_default();
    cases.retain_mut(|Selected { case, .. }| {
        let Some(name) = case.member_name().filter(|name| !name.contains(['*', '?', OR])).map(String::from) else {
            return case.suite().is_none();
        };
        let config = &mut Arc::make_mut(case).config;
        config.command = ctest_command(&name);
        config.target = Some(name);
        matches!(goal, Goal::Bisect(_))
    });
    if cases.is_empty() {
        return Err(Error::BadInput(format!(
            "name one target or test of the suite, as a report does: --case {first}:NAME"
        )));
    }
    Ok(())
}

/// Parts of one suite are planned and summed up together.
fn join_parts(cases: &mut Vec<Selected>) {
    for part in std::mem::take(cases) {
        let is_the_same_suite =
            |other: &&mut Selected| other.case.suite().is_some() && other.case.suite_name() == part.case.suite_name();
        let Some(first) = part.case.suite().and_then(|_| cases.iter_mut().find(is_the_same_suite)) else {
            cases.push(part);
            continue;
        };
        match (first.case.member_name(), part.case.member_name()) {
            (Some(one), Some(other)) => first.case = part.case.member(&format!("{one}{OR}{other}")).into(),
            (Some(_), None) => *first = part,
            (None, _) => {}
        }
    }
}
