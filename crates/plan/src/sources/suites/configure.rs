//! Configures base and head, and tells a fault of the change from one of the set-up.

use super::steps::{Sides, Steps, configure_job};
use crate::{
    cell::Revisions,
    ledger::{Ledger, Missing},
};
use farm_model::{Built, Check, Checked, Gap, Reason, Run, Source, Target, finding::difference};

pub(super) enum Configuration {
    Ready(Box<Sides<Steps>>),
    /// Nothing can be built, and this says why.
    Failed(Box<Checked>),
}

struct Attempt<'a> {
    built: &'a Built,
    steps: Option<Steps>,
}

pub(super) fn configure<'a>(
    run: &Run,
    target: &Target,
    revisions: Revisions,
    ledger: &mut Ledger<'a>,
) -> Result<Configuration, Missing<'a>> {
    let mut attempt = |source: &Source| {
        let whole = run.build(target, source);
        let built = ledger.ask(configure_job(&whole))?;
        Ok(Attempt { built, steps: Steps::new(&whole, built) })
    };
    let base = revisions.base.map(&mut attempt).transpose();
    let head = attempt(revisions.head);
    let seen = head.as_ref().ok().and_then(|head| head.built.findings.first());
    let base = base.map_err(|missing: Missing| missing.after_seeing(seen))?;
    let head = head?;

    let not_set_up =
        |why: String| Ok(Configuration::Failed(Checked::inconclusive(Check::Build, Reason::SetUp(why)).into()));
    if let Some(missing) = base.iter().chain([&head]).find_map(|it| it.built.missing_dependencies.clone()) {
        return not_set_up(missing);
    }
    match (base, head.steps) {
        (Some(Attempt { steps: Some(_), .. }), None) if !head.built.findings.is_empty() => {
            let mut checked =
                Checked::inconclusive(Check::Build, Gap { reason: Reason::DoesNotBuild, worked_at_base: true });
            checked.findings = difference(&[], &head.built.findings);
            Ok(Configuration::Failed(checked.into()))
        }
        (_, None) => not_set_up(format!("CMake cannot configure it: {}", cause(head.built))),
        (Some(Attempt { steps: None, built }), Some(_)) => {
            not_set_up(format!("CMake cannot configure the base, so nothing is compared: {}", cause(built)))
        }
        (base, head) => Ok(Configuration::Ready(Sides { base: base.and_then(|base| base.steps), head }.into())),
    }
}

fn cause(built: &Built) -> String {
    match built.findings.first() {
        Some(finding) if finding.line > 0 => format!("{} ({}:{})", finding.title, finding.file, finding.line),
        Some(finding) if finding.signature.ends_with(":unread") => finding.excerpt.clone(),
        Some(finding) => finding.title.clone(),
        None => "its targets need each other".into(),
    }
}
