//! Cases by architectures.

use super::layout::{Mood, marked, table};
use farm_core::{
    Arch, Capability, Check, Report,
    finding::Status,
    report::{Cause, Covered, State},
    text::counted,
    timing::Verdict,
};
use farm_store::{JobRow, JobState};
use maud::{Markup, html};
use std::collections::{BTreeMap, BTreeSet};

fn grid<'a>(cells: impl Iterator<Item = (&'a str, Capability, Markup)>) -> Markup {
    let (mut rows, mut columns) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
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
    jobs.iter().for_each(|job| cells.entry((job.case.as_str(), job.arch.as_str())).or_default().push(job.state));
    grid(cells.into_iter().filter_map(|((case, arch), states)| {
        let done = states.iter().filter(|state| **state == JobState::Done).count();
        let (mood, doing) =
            if states.contains(&JobState::Leased) { (Mood::Busy, "running, ") } else { (Mood::Quiet, "") };
        Some((
            case,
            arch.parse::<Arch>().ok()?.capability(),
            marked(mood, &format!("{doing}{done} of {}", states.len())),
        ))
    }))
}

pub(super) fn of_report(report: &Report) -> Markup {
    grid(report.covered.iter().map(|covered| (covered.case.as_str(), covered.arch.capability(), cell(report, covered))))
}

fn cell(report: &Report, covered: &Covered) -> Markup {
    let own_arch = covered.arch.to_string();
    let is_own = |case: &str, arch: &str| case == covered.case && arch == own_arch;
    let found = |status| report.findings.iter().filter(|it| it.status == status && is_own(&it.case, &it.arch)).count();
    let rows = |verdict| report.rows(verdict).filter(|it| is_own(&it.case, &it.arch)).count();
    let has_gap =
        |wanted: fn(Cause) -> bool| report.not_run.iter().any(|gap| wanted(gap.cause) && is_own(&gap.case, &gap.arch));
    let counts = [
        (Mood::Bad, found(Status::New), "finding"),
        (Mood::Bad, rows(Verdict::Slower), "slowdown"),
        (Mood::Unsure, found(Status::Existing), "known failure"),
        (Mood::Good, found(Status::Fixed), "fixed finding"),
        (Mood::Good, rows(Verdict::Faster), "speedup"),
    ];
    let mut marks: Vec<_> =
        counts.iter().filter(|it| it.1 > 0).map(|&(mood, count, noun)| marked(mood, &counted(count, noun))).collect();
    if covered.state == State::Incomplete || has_gap(|cause| cause <= Cause::Unfinished) {
        marks.push(marked(Mood::Unsure, "did not finish"));
    }
    let uneventful = match covered.state {
        State::Unchanged => marked(Mood::Quiet, "unchanged"),
        _ if covered.checks.iter().all(|check| *check == Check::Build) => marked(Mood::Quiet, "compiled only"),
        _ if has_gap(|cause| cause != Cause::NotApplicable) => marked(Mood::Unsure, "partly run"),
        _ => marked(Mood::Good, "passed"),
    };
    html! { @if marks.is_empty() { (uneventful) } @for mark in marks { div { (mark) } } }
}
