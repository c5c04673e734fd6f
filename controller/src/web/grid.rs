//! Cases by architectures.

use super::layout::{Mood, marked, table};
use farm_core::model::{Capability, Cause, Check, Covered, NotRun, Report, RowVerdict, State, Status, text::counted};
use farm_store::{JobRow, JobState};
use maud::{Markup, html};
use std::collections::{BTreeMap, BTreeSet, HashMap};

fn grid<'a>(cells: impl Iterator<Item = (&'a str, Capability, Markup)>) -> Markup {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    let mut columns = BTreeSet::new();
    for (case, column, cell) in cells {
        rows.entry(case).or_default().push((column, cell));
        columns.insert(column);
    }
    let headings: Vec<_> = ["Case".into()].into_iter().chain(columns.iter().map(ToString::to_string)).collect();
    let body = html! {
        @for (case, cells) in &rows {
            tr {
                th scope="row" { (case) }
                @for column in &columns { td { @for (_, cell) in cells.iter().filter(|(own, _)| own == column) { div { (cell) } } } }
            }
        }
    };
    html! { @if !rows.is_empty() { h2 { "Cases" } div.grid { (table(&headings, body)) } } }
}

pub(super) fn of_jobs(jobs: &[JobRow]) -> Markup {
    let mut cells = BTreeMap::<_, Vec<_>>::new();
    jobs.iter().for_each(|job| cells.entry((job.case.as_str(), job.arch)).or_default().push(job.state));
    grid(cells.into_iter().map(|((case, arch), states)| {
        let done = states.iter().filter(|state| **state == JobState::Done).count();
        let mark = match states.contains(&JobState::Leased) {
            true => marked(Mood::Busy, &format!("running, {done} of {}", states.len())),
            false => marked(Mood::Quiet, &format!("{done} of {}", states.len())),
        };
        (case, arch.capability(), mark)
    }))
}

/// A report's entries for one case on one architecture.
#[derive(Default)]
struct Entries<'a> {
    findings: Vec<Status>,
    rows: Vec<RowVerdict>,
    gaps: Vec<&'a NotRun>,
}

pub(super) fn of_report(report: &Report) -> Markup {
    let mut cells: HashMap<_, Entries> = HashMap::new();
    for found in &report.findings {
        cells.entry((&found.case, found.arch)).or_default().findings.push(found.status);
    }
    for timing in &report.timings {
        let entries = cells.entry((&timing.case, timing.arch)).or_default();
        match timing.about.excuse {
            Some(_) => entries.findings.push(timing.status()),
            None => entries.rows.push(timing.row.verdict),
        }
    }
    for gap in &report.not_run {
        cells.entry((&gap.case, gap.arch)).or_default().gaps.push(gap);
    }
    grid(report.covered.iter().map(|covered| {
        let entries = cells.remove(&(&covered.case, Some(covered.arch))).unwrap_or_default();
        (covered.case.as_str(), covered.arch.capability(), cell(covered, &entries))
    }))
}

fn cell(covered: &Covered, entries: &Entries) -> Markup {
    let found = |status| entries.findings.iter().filter(|own| **own == status).count();
    let rows = |verdict| entries.rows.iter().filter(|own| **own == verdict).count();
    let counts = [
        (Mood::Bad, found(Status::New), "finding"),
        (Mood::Bad, rows(RowVerdict::Slower), "slowdown"),
        (Mood::Unsure, found(Status::Existing), "known failure"),
        (Mood::Quiet, found(Status::Accepted), "accepted finding"),
        (Mood::Quiet, found(Status::Muted), "muted finding"),
        (Mood::Good, found(Status::Fixed), "fixed finding"),
        (Mood::Good, rows(RowVerdict::Faster), "speedup"),
    ];
    let mut marks: Vec<_> =
        counts.iter().filter(|it| it.1 > 0).map(|&(mood, count, noun)| marked(mood, &counted(count, noun))).collect();
    if covered.state == State::Incomplete || entries.gaps.iter().any(|gap| gap.leaves_the_run_incomplete()) {
        marks.push(marked(Mood::Unsure, "did not finish"));
    }
    let uneventful = match covered.state {
        State::Blocked => marked(Mood::Unsure, "does not build"),
        State::Unchanged => marked(Mood::Quiet, "unchanged"),
        _ if covered.checks.iter().all(|check| *check == Check::Build) => marked(Mood::Quiet, "compiled only"),
        _ if entries.gaps.iter().any(|gap| gap.cause != Cause::NotApplicable) => marked(Mood::Unsure, "partly run"),
        _ => marked(Mood::Good, "passed"),
    };
    html! { @if marks.is_empty() { (uneventful) } @for mark in marks { div { (mark) } } }
}
