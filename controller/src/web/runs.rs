//! The recent runs.

use super::{
    layout::{Mood, Page, marked, table, time},
    problem::Shown,
    site::Shared,
};
use axum::extract::{Query, State};
use farm_core::model::Verdict;
use farm_store::{RunId, RunRow, RunState};
use maud::{Markup, html};

const PAGE: usize = 50;

/// Where a list of the newest things starts.
#[derive(serde::Deserialize)]
pub(super) struct From {
    pub from: Option<i64>,
}

pub(super) async fn page(State(site): Shared, Query(From { from }): Query<From>) -> Shown {
    let runs = site.store.runs(RunId(from.unwrap_or(i64::MAX)), PAGE as u32 + 1).await?;
    let rows = html! {
        @for run in runs.iter().take(PAGE) {
            tr {
                td.number { (run.id) }
                td.wide { a href={ "/runs/" (run.id) } { (run.title) } }
                td.wide { (result(run)) }
                td.short { (time(run.created)) }
            }
        }
    };
    let body = html! {
        @if runs.is_empty() {
            p { "There are no runs yet. Start one with " code { "farmctl check --server" } "." }
        } @else {
            (table(&["Run ", "What", "Result", "Started (UTC)"], rows))
        }
        @if let Some(older) = runs.get(PAGE) { p { a href={ "/?from=" (older.id) } { "Older runs" } } }
    };
    Ok(Page::new("Runs", body).live(from.is_none()))
}

pub(super) fn result(run: &RunRow) -> Markup {
    match (run.state, run.verdict) {
        (RunState::Running, _) if run.summary.is_empty() => marked(Mood::Busy, "running"),
        (RunState::Running, _) => marked(Mood::Busy, &run.summary),
        (_, Some(Verdict::Clean)) => marked(Mood::Good, &run.summary),
        (_, Some(Verdict::Regressed)) => marked(Mood::Bad, &run.summary),
        (_, Some(Verdict::Incomplete)) => marked(Mood::Unsure, &run.summary),
        (_, None) => marked(Mood::Quiet, &run.summary),
    }
}
