//! Plans a survey: the same cases at several revisions, each examined alone.

use super::{Ledger, check};
use crate::{
    Report, Source,
    report::{Cause, Covered, Seen, Showing, State, Verdict},
    request::Run,
};

pub(super) fn report(run: &Run, sources: &[Source], ledger: &mut Ledger) -> Report {
    let reports: Vec<_> = sources.iter().map(|source| check::report(run, None, source, ledger)).collect();
    let cells = sources
        .iter()
        .zip(&reports)
        .flat_map(|(source, report)| report.covered.iter().map(move |covered| cell(source, report, covered)));
    // The details are those of the newest revision with something to show.
    let newest = |verdict| reports.iter().rfind(|report| report.verdict == verdict);
    let shown = newest(Verdict::Regressed).or(newest(Verdict::Incomplete)).or(reports.last());
    Report { survey: cells.collect(), ..shown.cloned().unwrap_or_default() }
}

fn cell(source: &Source, report: &Report, covered: &Covered) -> Seen {
    let arch = covered.arch.to_string();
    let finding = report.findings.iter().find(|found| found.arch == arch);
    let has_gap = |wanted: fn(Cause) -> bool| report.not_run.iter().any(|gap| gap.arch == arch && wanted(gap.cause));
    let showing = match finding {
        Some(found) => Showing::Fails(found.finding.title.clone()),
        None if covered.state == State::Incomplete || has_gap(|cause| cause <= Cause::Unfinished) => {
            Showing::Unfinished
        }
        None if covered.checks.len() == 1 => Showing::Compiles,
        None => Showing::Passes,
    };
    Seen { revision: source.label(), arch, showing }
}
