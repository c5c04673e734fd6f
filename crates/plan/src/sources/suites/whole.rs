//! Builds one program of a suite at one revision, as a bisection needs it.

use super::steps::{Steps, TargetSteps, configure_job};
use crate::ledger::{Ledger, Missing};
use farm_model::{Build, Built, CMakeTarget, Code, LinkStep, Step, Test};
use std::{collections::HashMap, sync::Arc};

const UNKNOWN: &str = "the suite has no target or test of that name at this revision";

/// `whole` is for a case like `tests:scan`. Gives the step that failed, or else the link.
pub(crate) fn build<'a>(whole: &Build, ledger: &mut Ledger<'a>) -> Result<&'a Built, Missing<'a>> {
    let configured = ledger.ask(configure_job(whole))?;
    if let Some(missing) = &configured.missing_dependencies {
        return Err(Missing::Fault(missing));
    }
    let Some(steps) = Steps::new(whole, configured) else { return Ok(configured) };
    let name = whole.target.case.member_name().unwrap_or_default();
    let found = steps.configured.targets.iter().find_map(|target| chosen_by(name, target));
    let Chosen { target, test } = found.ok_or(Missing::Fault(UNKNOWN))?;

    let is_part = |it: &&CMakeTarget| it.name == target.name || target.needs.contains(&it.name);
    let parts = steps.configured.targets.iter().filter(is_part);
    let parts: Vec<TargetSteps> = parts.filter_map(|part| steps.target(&part.name)).collect();
    let compile = |part: &TargetSteps| ledger.ask_all(part.target.units.iter().map(|unit| part.compile(unit)));
    let units: Vec<_> = parts.iter().map(compile).collect();
    let units: Vec<Vec<&Built>> = units.into_iter().collect::<Result<_, _>>()?;

    let mut libraries: HashMap<&str, &Code> = HashMap::new();
    let mut last = configured;
    for (part, units) in parts.iter().zip(&units) {
        let needed: Vec<_> =
            part.target.needs.iter().filter_map(|need| libraries.get(need.as_str()).copied()).collect();
        let Some(link) = part.link(units, &needed) else {
            return Ok(units.iter().find(|unit| unit.code.is_none()).expect("a unit has failed"));
        };
        let test = test.filter(|_| part.target.name == target.name).cloned();
        last = ledger.ask(part.job(Step::Link(LinkStep { test, ..link })))?;
        let Some(code) = &last.code else { break };
        libraries.insert(&part.target.name, code);
    }
    Ok(last)
}

struct Chosen<'p> {
    target: &'p CMakeTarget,
    test: Option<&'p Arc<Test>>,
}

/// A target's own name stands for its first test.
fn chosen_by<'p>(name: &str, target: &'p CMakeTarget) -> Option<Chosen<'p>> {
    let named = target.tests.iter().find(|test| test.name.eq_ignore_ascii_case(name));
    let is_meant = named.is_some() || target.name.eq_ignore_ascii_case(name);
    is_meant.then(|| Chosen { target, test: named.or(target.tests.first()) })
}
