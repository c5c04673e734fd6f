//! One run: its progress, and then its report.

use super::{
    grid,
    layout::{Page, table, time},
    log,
    problem::{Problem, Shown},
    report, runs,
    site::{Shared, Site},
    view::{Medium, View},
};
use crate::error::Result;
use axum::extract::{Path, State};
use farm_core::model::text::counted;
use farm_store::{JobState, RunId, RunRow, RunState};
use maud::{Markup, html};

/// How many jobs are listed.
const JOBS: usize = 2000;
const SAVED_LOG_BYTES: u64 = 100_000;

pub(super) async fn page(State(site): Shared, Path(id): Path<i64>) -> Shown {
    let row =
        site.store.run(RunId(id)).await?.ok_or(Problem::Missing("There is no such run. Old ones are removed."))?;
    Ok(run_page(&View::load(&site, row, Medium::Dashboard).await?, html! {}))
}

/// A run's page as one file, with the logs of its findings.
pub(crate) async fn saved_page(site: &Site, row: RunRow) -> Result<String> {
    let view = View::load(site, row, Medium::File).await?;
    let mut logs = Vec::new();
    for job in view.saved_jobs() {
        let text = log::read(site, job, None, SAVED_LOG_BYTES).await?.text;
        logs.push(html! { details { summary { (job.label) } pre id={ "log-" (job.id) } { (text) } } });
    }
    Ok(run_page(&view, html! { @if !logs.is_empty() { h2 { "Logs" } @for log in logs { (log) } } }).standalone())
}

fn run_page(view: &View, more: Markup) -> Page {
    let row = &view.row;
    let is_running = row.state == RunState::Running;
    let done = view.jobs.iter().filter(|job| job.state == JobState::Done).count();
    let body = html! {
        p.headline role="status" { (runs::result(row)) }
        p.quiet {
            "Run " (row.id) ", started " (time(row.created)) " UTC. "
            @if let Some(report) = &view.report { (report.coverage().unwrap_or_default()) " Cost: " (report.spending()) "." }
        }
        @if is_running {
            p { label { progress value=(done) max=(view.expected_jobs.max(1)) {} " " (done) " of about " (counted(view.expected_jobs, "job")) } }
        }
        @match &view.report {
            Some(found) => (report::sections(view, found)),
            None => (grid::of_jobs(&view.jobs)),
        }
        (more)
        @if view.medium == Medium::Dashboard && !view.jobs.is_empty() { (job_list(view)) }
    };
    Page::new(&row.title, body).live(is_running)
}

fn job_list(view: &View) -> Markup {
    let rows = html! {
        @for job in view.jobs.iter().take(JOBS) {
            tr {
                td.wide { a href={ "/runs/" (view.row.id) "/jobs/" (job.id) } { (job.label) } }
                td { @if job.state == JobState::Done && job.attempts == 0 { "needed no agent" } @else { (job.state.name()) } }
                td.number data-label="attempts" { (job.attempts) }
            }
        }
    };
    html! {
        h2 { "Jobs" }
        details #jobs {
            summary { (counted(view.jobs.len(), "job")) ", with logs" }
            (table(&["Job", "State", "Attempts "], rows))
            (report::left_out(view.jobs.len(), JOBS, "farmctl logs"))
        }
    }
}
