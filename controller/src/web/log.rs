//! A job's log, a part at a time.

use super::{
    layout::Page,
    problem::{Problem, Shown},
    site::{Shared, Site},
};
use crate::error::Result;
use axum::extract::{Path, Query, State};
use farm_core::model::{Product, text::printable};
use farm_store::{JobRow, JobState, RunId};
use maud::html;

const PART: u64 = 256_000;

pub(super) struct Part {
    pub text: String,
    start: u64,
    size: u64,
}

/// Without a `start`, its end.
pub(super) async fn read(site: &Site, job: &JobRow, start: Option<u64>, limit: u64) -> Result<Part> {
    let remark = |text: String| Ok(Part { text, start: 0, size: 0 });
    let Some((_, outcome)) = site.store.outcomes(&[job.id]).await?.remove(&job.id) else {
        return remark(format!("The job is {}. Its log comes when it ends.", job.state.name()));
    };
    match (outcome.log, outcome.product) {
        (Some(log), _) => match site.store.blob_part(&log, start, limit).await? {
            Some((size, part)) => {
                let text = printable(&String::from_utf8_lossy(&part));
                let start = start.unwrap_or(size.saturating_sub(limit));
                Ok(Part { text, start: start.min(size), size })
            }
            None => remark("The log has been removed, to make room.".into()),
        },
        (None, Product::Fault(fault)) => remark(format!("A fault of the farm: {fault}")),
        (None, _) => remark("The job did not run, and has no log.".into()),
    }
}

#[derive(serde::Deserialize)]
pub(super) struct Position {
    byte: Option<u64>,
}

pub(super) async fn page(State(site): Shared, Path((run, job)): Path<(i64, i64)>, Query(at): Query<Position>) -> Shown {
    let job = site.store.jobs(RunId(run)).await?.into_iter().find(|row| row.id == job);
    let job = job.ok_or(Problem::Missing("There is no such job. Old runs are removed."))?;
    let Part { text, start, size } = read(&site, &job, at.byte, PART).await?;
    let body = html! {
        p {
            a href={ "/runs/" (run) } { "Run " (run) }
            @if size > PART { " · bytes " (start) " to " (size.min(start + PART)) " of " (size) }
            @if start > 0 { " · " a href="?byte=0" { "Start" } " · " a href={ "?byte=" (start.saturating_sub(PART)) } { "Earlier" } }
            @if start + PART < size { " · " a href={ "?byte=" (start + PART) } { "Later" } " · " a href="?" { "End" } }
        }
        pre { (text) }
    };
    Ok(Page::new(job.label, body).live(matches!(job.state, JobState::Queued | JobState::Leased)))
}
