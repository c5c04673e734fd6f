//! Runs: created once, ended once.

use crate::{Millis, Result, RunId, Store, json, parse};
use farm_core::{Report, request::Run};
use sqlx::{query, query_as, query_scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    Running,
    Done,
    Stopped,
}

#[derive(Clone, Debug)]
pub struct RunRow {
    pub id: RunId,
    pub title: String,
    pub state: RunState,
    pub summary: String,
    pub created: Millis,
}

impl Store {
    pub async fn create_run(&self, owner: &str, run: &Run, now: Millis) -> Result<RunId> {
        let insert = "INSERT INTO runs (owner, title, state, request, created_ms) VALUES ($1, $2, 'running', $3, $4) RETURNING id";
        Ok(RunId(
            query_scalar(insert)
                .bind(owner)
                .bind(run.title())
                .bind(json(run)?)
                .bind(now.0)
                .fetch_one(&self.pool)
                .await?,
        ))
    }

    /// The newest runs, from `newest` down.
    pub async fn runs(&self, newest: RunId, limit: u32) -> Result<Vec<RunRow>> {
        let select = "SELECT id, title, state, summary, created_ms FROM runs WHERE id <= $1 ORDER BY id DESC LIMIT $2";
        let rows: Vec<(i64, String, String, String, i64)> =
            query_as(select).bind(newest.0).bind(i64::from(limit)).fetch_all(&self.pool).await?;
        let rows = rows.into_iter().map(|(id, title, state, summary, created)| {
            let state = match state.as_str() {
                "running" => RunState::Running,
                "done" => RunState::Done,
                _ => RunState::Stopped,
            };
            RunRow { id: RunId(id), title, state, summary, created: Millis(created) }
        });
        Ok(rows.collect())
    }

    pub async fn run(&self, id: RunId) -> Result<Option<RunRow>> {
        Ok(self.runs(id, 1).await?.pop().filter(|run| run.id == id))
    }

    pub async fn request(&self, id: RunId) -> Result<Run> {
        parse(
            &query_scalar::<_, String>("SELECT request FROM runs WHERE id = $1")
                .bind(id.0)
                .fetch_one(&self.pool)
                .await?,
        )
    }

    pub async fn report(&self, id: RunId) -> Result<Option<Report>> {
        let select = "SELECT report FROM runs WHERE id = $1 AND report IS NOT NULL";
        let report: Option<String> = query_scalar(select).bind(id.0).fetch_optional(&self.pool).await?;
        report.as_deref().map(parse).transpose()
    }

    /// Every run that has not ended, with its owner.
    pub async fn running_runs(&self) -> Result<Vec<(RunId, String)>> {
        let rows: Vec<(i64, String)> =
            query_as("SELECT id, owner FROM runs WHERE state = 'running'").fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(id, owner)| (RunId(id), owner)).collect())
    }

    /// While a run is running, its summary says how far it has come.
    pub async fn set_progress(&self, id: RunId, progress: &str) -> Result<()> {
        let update = "UPDATE runs SET summary = $2 WHERE id = $1 AND state = 'running' AND summary <> $2";
        query(update).bind(id.0).bind(progress).execute(&self.pool).await?;
        Ok(())
    }

    /// Stores the report, and with it the comment that the run owes. False if the run had ended.
    pub async fn finish_run(&self, id: RunId, run: &Run, report: &Report, now: Millis) -> Result<bool> {
        let mut tx = self.begin().await?;
        let ended = end(&mut tx, id, &report.headline(), Some(json(report)?), now).await?;
        if let Some(pull_request) = run.comment_on.as_ref().filter(|_| ended) {
            query("INSERT INTO outbox (run_id, state, due_ms, pull_request, body) VALUES ($1, 'pending', $2, $3, $4)")
                .bind(id.0)
                .bind(now.0)
                .bind(json(pull_request)?)
                .bind(report.to_markdown())
                .execute(&mut *tx)
                .await?;
        }
        tx.commit().await?;
        Ok(ended)
    }

    /// Ends a run without a report. False if it had ended.
    pub async fn stop_run(&self, id: RunId, reason: &str, now: Millis) -> Result<bool> {
        let mut tx = self.begin().await?;
        let ended = end(&mut tx, id, reason, None, now).await?;
        tx.commit().await?;
        Ok(ended)
    }
}

async fn end(
    db: &mut sqlx::AnyConnection,
    id: RunId,
    summary: &str,
    report: Option<String>,
    now: Millis,
) -> Result<bool> {
    let ended = query(
        "UPDATE runs SET state = $2, summary = $3, report = $4, ended_ms = $5 WHERE id = $1 AND state = 'running'",
    )
    .bind(id.0)
    .bind(if report.is_some() { "done" } else { "stopped" })
    .bind(summary)
    .bind(report)
    .bind(now.0)
    .execute(&mut *db)
    .await?;
    for cancel in [
        "UPDATE attempts SET state = 'cancelled' WHERE state = 'running' AND job_id IN (SELECT id FROM jobs WHERE run_id = $1)",
        "UPDATE jobs SET state = 'cancelled' WHERE run_id = $1 AND state IN ('queued', 'leased')",
    ] {
        query(cancel).bind(id.0).execute(&mut *db).await?;
    }
    Ok(ended.rows_affected() == 1)
}
