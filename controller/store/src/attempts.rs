//! Leases. Only a running attempt, in the hands of its own agent, can change its job.

use crate::{AttemptId, Millis, Result, Store, Trees, json, parse};
use farm_core::job::Outcome;
use sqlx::{AnyConnection, query, query_as, query_scalar};

pub const MAX_ATTEMPTS: i64 = 3;

#[derive(Debug)]
pub struct Lease {
    pub attempt: AttemptId,
    pub job_json: String,
    pub trees: Trees,
}

impl Store {
    /// Leases the oldest job of any of the queues.
    pub async fn claim(&self, agent: &str, queues: &[String], now: Millis, until: Millis) -> Result<Option<Lease>> {
        loop {
            let mut oldest: Option<i64> = None;
            for queue in queues {
                let first = "SELECT id FROM jobs WHERE queue = $1 AND state = 'queued' ORDER BY id LIMIT 1";
                let first = query_scalar(first).bind(queue).fetch_optional(&self.pool).await?;
                oldest = oldest.into_iter().chain(first).min();
            }
            let Some(job) = oldest else { return Ok(None) };
            let mut tx = self.begin().await?;
            let take = "UPDATE jobs SET state = 'leased', attempts = attempts + 1 WHERE id = $1 AND state = 'queued' RETURNING spec, trees";
            let taken: Option<(String, String)> = query_as(take).bind(job).fetch_optional(&mut *tx).await?;
            let Some((job_json, trees)) = taken else { continue };
            let lease = "INSERT INTO attempts (job_id, agent, state, started_ms, lease_until_ms)
                         VALUES ($1, $2, 'running', $3, $4) RETURNING id";
            let attempt =
                query_scalar(lease).bind(job).bind(agent).bind(now.0).bind(until.0).fetch_one(&mut *tx).await?;
            tx.commit().await?;
            return Ok(Some(Lease { attempt: AttemptId(attempt), job_json, trees: parse(&trees)? }));
        }
    }

    pub async fn running_attempts(&self, agent: &str) -> Result<Vec<AttemptId>> {
        let select = "SELECT id FROM attempts WHERE agent = $1 AND state = 'running'";
        Ok(query_scalar(select).bind(agent).fetch_all(&self.pool).await?.into_iter().map(AttemptId).collect())
    }

    pub async fn renew(&self, agent: &str, attempt: AttemptId, until: Millis) -> Result<()> {
        let update = "UPDATE attempts SET lease_until_ms = $3 WHERE id = $1 AND agent = $2 AND state = 'running'";
        query(update).bind(attempt.0).bind(agent).bind(until.0).execute(&self.pool).await?;
        Ok(())
    }

    /// Gives agents time to find a controller that was away.
    pub async fn extend_leases(&self, until: Millis) -> Result<()> {
        let update = "UPDATE attempts SET lease_until_ms = $1 WHERE state = 'running' AND lease_until_ms < $1";
        query(update).bind(until.0).execute(&self.pool).await?;
        Ok(())
    }

    /// Ends an attempt with an outcome, or with a fault of the farm. False if it was stale.
    pub async fn end_attempt(
        &self,
        agent: &str,
        attempt: AttemptId,
        result: std::result::Result<&Outcome, &str>,
    ) -> Result<bool> {
        let mut tx = self.begin().await?;
        let ended = end(&mut tx, agent, attempt, result).await?;
        tx.commit().await?;
        Ok(ended)
    }

    /// Takes jobs back from agents that fell silent. Returns how many.
    pub async fn expire_leases(&self, now: Millis) -> Result<usize> {
        let mut tx = self.begin().await?;
        let select = "SELECT id, agent FROM attempts WHERE state = 'running' AND lease_until_ms < $1";
        let expired: Vec<(i64, String)> = query_as(select).bind(now.0).fetch_all(&mut *tx).await?;
        for (attempt, agent) in &expired {
            end(&mut tx, agent, AttemptId(*attempt), Err("the agent stopped answering")).await?;
        }
        tx.commit().await?;
        Ok(expired.len())
    }
}

async fn end(
    db: &mut AnyConnection,
    agent: &str,
    attempt: AttemptId,
    result: std::result::Result<&Outcome, &str>,
) -> Result<bool> {
    let fence = "UPDATE attempts SET state = $3, fault = $4 WHERE id = $1 AND agent = $2 AND state = 'running' RETURNING job_id";
    let state = if result.is_ok() { "done" } else { "failed" };
    let job =
        query_scalar(fence).bind(attempt.0).bind(agent).bind(state).bind(result.err()).fetch_optional(&mut *db).await?;
    let Some(job): Option<i64> = job else { return Ok(false) };
    let attempts: i64 = query_scalar("SELECT attempts FROM jobs WHERE id = $1").bind(job).fetch_one(&mut *db).await?;
    let outcome = match result {
        Ok(outcome) => Some(json(outcome)?),
        Err(fault) if attempts >= MAX_ATTEMPTS => {
            Some(json(&Outcome::fault(format!("{fault} ({attempts} attempts)")))?)
        }
        Err(_) => None,
    };
    let state = if outcome.is_some() { "done" } else { "queued" };
    query("UPDATE jobs SET state = $2, outcome = $3 WHERE id = $1")
        .bind(job)
        .bind(state)
        .bind(outcome)
        .execute(db)
        .await?;
    Ok(true)
}
