//! Holds a report against what each case says is known of it.

use crate::{
    Report,
    case::Expectation,
    finding::Status,
    report::{Covered, State},
    request::Run,
};

pub(super) fn apply(run: &Run, report: &mut Report) {
    for case in run.cases.iter().map(|selected| &selected.case) {
        let (name, Some(expected)) = (&case.name, &case.config.expected) else { continue };
        let link = case.config.upstream.as_ref().map(|link| format!(" ({link})")).unwrap_or_default();
        let mut shows = false;
        for found in report.findings.iter_mut().filter(|found| found.case == *name && found.status != Status::Fixed) {
            if expected.describes(&found.finding) {
                shows = true;
                // Against a base, the base says what is new.
                if report.base.is_none() && expected.is_to_fail() {
                    found.status = Status::Existing;
                }
            }
        }
        // Failing in another way, or not running, is no sign of a fix.
        let passed = |covered: &&Covered| {
            let is_here = |case: &str, arch: &str| case == name && arch == covered.arch.to_string();
            let all_ran = case.checks(Some(true)).iter().all(|check| covered.checks.contains(check));
            covered.case == *name
                && (expected.arch.is_empty()
                    || expected.arch.iter().any(|arch| arch.capability() == covered.arch.capability()))
                && (covered.state == State::Checked || covered.state == State::Unchanged && all_ran)
                && !report.not_run.iter().any(|gap| is_here(&gap.case, &gap.arch))
                && !report
                    .findings
                    .iter()
                    .any(|found| is_here(&found.case, &found.arch) && found.status != Status::Fixed)
        };
        let passed: Vec<_> = report.covered.iter().filter(passed).map(|covered| covered.arch.to_string()).collect();
        let at = expected.revision.as_ref().map(|revision| format!(" at {revision}")).unwrap_or_default();
        match (expected.state, shows) {
            (Expectation::Fails | Expectation::Intended, false) if !passed.is_empty() => {
                report.news.push(format!("{name} is known to fail{link}, and passes on {}.", passed.join(" ")));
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
