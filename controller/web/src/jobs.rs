//! A run's jobs, or those of one case.

use crate::{
    layout::{Page, table},
    links::address,
    problem::{Problem, Shown},
    site::Shared,
};
use axum::extract::{Path, Query, State};
use farm_store::{JobFilter, JobState, RunId, RunState};
use maud::html;

const PAGE: usize = 200;

pub(crate) async fn page(State(site): Shared, Path(id): Path<i64>, Query(filter): Query<JobFilter>) -> Shown {
    let run = site.store.run(RunId(id)).await?.ok_or(Problem::NO_SUCH_RUN)?;
    let jobs = site.store.find_jobs(run.id, &filter, PAGE + 1).await?;
    let path = format!("/runs/{id}/jobs");
    let after = |job: &str| address(&path, &[("case", &filter.case), ("words", &filter.words), ("after", job)]);
    let rows = html! {
        @for job in jobs.iter().take(PAGE) {
            tr {
                td.wide { a href={ (path) "/" (job.id) } { (job.label) } }
                td { @if job.state == JobState::Done && job.attempts == 0 { "needed no agent" } @else { (job.state.name()) } }
                td.number data-label="attempts" { (job.attempts) }
            }
        }
    };
    let body = html! {
        p { a href={ "/runs/" (id) } { "Run " (id) } ": " (run.title) }
        form role="search" {
            label { "Case " input name="case" value=(filter.case); }
            label { "Words " input type="search" name="words" value=(filter.words) placeholder="memcheck sm_90"; }
            button { "Find" }
        }
        @if jobs.is_empty() {
            p { "No job matches. The jobs of a suite and of a sweep are named after the whole of it. " a href=(path) { "Show all jobs" } }
        } @else {
            (table(&["Job", "State", "Attempts "], rows))
        }
        p.onward {
            @if filter.after > 0 { a href=(after("")) { "First jobs" } }
            @if jobs.len() > PAGE { a href=(after(&jobs[PAGE - 1].id.to_string())) { "Later jobs" } }
        }
    };
    Ok(Page::new("Jobs", body).live(run.state == RunState::Running))
}
