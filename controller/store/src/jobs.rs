//! Jobs, as their run sees them.

use crate::{Millis, Result, RunId, Store, json, parse};
use farm_core::{
    Digest,
    job::{Job, Outcome},
};
use sqlx::{query, query_as, query_scalar};
use std::collections::BTreeMap;

/// The archives that a build unpacks, by folder name.
pub type Trees = BTreeMap<String, Digest>;

pub struct NewJob {
    pub job: Job,
    pub queue: String,
    pub trees: Trees,
    /// Set when the job needs no agent.
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    Queued,
    Leased,
    Done,
    Cancelled,
}

impl JobState {
    pub fn name(self) -> &'static str {
        ["queued", "leased", "done", "cancelled"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct JobRow {
    pub id: i64,
    pub key: Digest,
    pub label: String,
    pub state: JobState,
    pub attempts: u32,
}

impl Store {
    /// Adds jobs to a run that is still running. One that it already has is left as it is.
    pub async fn add_jobs(&self, run: RunId, jobs: &[NewJob], now: Millis) -> Result<()> {
        let mut tx = self.begin().await?;
        for new in jobs {
            query(
                "INSERT INTO jobs (run_id, key, label, queue, state, queued_ms, trees, spec, outcome)
                 SELECT id, $2, $3, $4, $5, $6, $7, $8, $9 FROM runs WHERE id = $1 AND state = 'running'
                 ON CONFLICT (run_id, key) DO NOTHING",
            )
            .bind(run.0)
            .bind(new.job.key().to_string())
            .bind(new.job.label())
            .bind(&new.queue)
            .bind(if new.outcome.is_some() { JobState::Done } else { JobState::Queued }.name())
            .bind(now.0)
            .bind(json(&new.trees)?)
            .bind(json(&new.job)?)
            .bind(new.outcome.as_ref().map(json).transpose()?)
            .execute(&mut *tx)
            .await?;
        }
        Ok(tx.commit().await?)
    }

    /// Gives an outcome to a job that no agent holds.
    pub async fn settle_queued(&self, run: RunId, key: &Digest, outcome: &Outcome) -> Result<bool> {
        let update = "UPDATE jobs SET state = 'done', outcome = $3 WHERE run_id = $1 AND key = $2 AND state = 'queued'";
        Ok(query(update).bind(run.0).bind(key.as_str()).bind(json(outcome)?).execute(&self.pool).await?.rows_affected()
            == 1)
    }

    pub async fn jobs(&self, run: RunId) -> Result<Vec<JobRow>> {
        let select = "SELECT id, key, label, state, attempts FROM jobs WHERE run_id = $1 ORDER BY id";
        let rows: Vec<(i64, String, String, String, i64)> = query_as(select).bind(run.0).fetch_all(&self.pool).await?;
        let rows = rows.into_iter().map(|(id, key, label, state, attempts)| {
            let states = [JobState::Queued, JobState::Leased, JobState::Done];
            let state = states.into_iter().find(|known| known.name() == state).unwrap_or(JobState::Cancelled);
            Ok(JobRow { id, key: serde_json::from_value(key.into())?, label, state, attempts: attempts as u32 })
        });
        rows.collect()
    }

    /// A job that is done, and what came of it.
    pub async fn outcome(&self, job: &JobRow) -> Result<(Job, Outcome)> {
        let select = "SELECT spec, outcome FROM jobs WHERE id = $1 AND state = 'done'";
        let (spec, outcome): (String, String) = query_as(select).bind(job.id).fetch_one(&self.pool).await?;
        Ok((parse(&spec)?, parse(&outcome)?))
    }

    pub async fn waiting_queues(&self) -> Result<Vec<String>> {
        Ok(query_scalar("SELECT DISTINCT queue FROM jobs WHERE state = 'queued'").fetch_all(&self.pool).await?)
    }

    /// Ends every job that waits in a queue, as a fault of the farm.
    pub async fn abandon_queue(&self, queue: &str, reason: &str) -> Result<()> {
        let update = "UPDATE jobs SET state = 'done', outcome = $2 WHERE queue = $1 AND state = 'queued'";
        query(update).bind(queue).bind(json(&Outcome::fault(reason))?).execute(&self.pool).await?;
        Ok(())
    }
}
