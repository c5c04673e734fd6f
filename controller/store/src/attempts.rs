//! Leases of jobs. Only a running attempt, in the hands of its own agent, can change its job.

use crate::{
    columns::{Json, json, parse},
    error::Result,
    ids::{AttemptId, RunId},
    jobs::Trees,
    statement::{BATCH, Statement},
    store::Store,
    time::Millis,
};
use farm_model::{Digest, Job, Outcome, Queue};
use sqlx::{AnyConnection, FromRow, query, query_as, query_scalar};
use std::collections::{HashMap, HashSet};

pub const MAX_ATTEMPTS: i64 = 3;

#[derive(Debug)]
pub struct Lease {
    pub attempt: AttemptId,
    pub run: RunId,
    pub queue: Queue,
    pub queued: Millis,
    pub job_json: String,
    pub trees: Trees,
    pub trace: String,
}

#[derive(Clone, Debug)]
pub struct Ending {
    pub agent: String,
    pub attempt: AttemptId,
    /// An error is a fault of the farm.
    pub result: std::result::Result<Outcome, String>,
}

/// A job near the front of its queue.
#[derive(FromRow, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    priority: i64,
    turn: i64,
    id: i64,
    queue: String,
}

#[derive(FromRow)]
struct Claimed {
    id: i64,
    attempts: i64,
    run_id: i64,
    queue: String,
    queued_ms: i64,
    spec: String,
    #[sqlx(try_from = "Json<Trees>")]
    trees: Trees,
    trace: String,
}

#[derive(FromRow)]
struct Ended {
    id: i64,
    agent: String,
    job_id: i64,
    number: i64,
}

/// The ids of the jobs that go first. Turns of different queues cannot be compared, so each queue's first job is as
/// good as another's.
fn choose(mut candidates: Vec<Candidate>, count: usize, now: Millis) -> Vec<i64> {
    candidates.sort();
    let mut places = HashMap::<_, i64>::new();
    let mut ranked = Vec::new();
    for job in &candidates {
        let place = *places.entry((job.priority, &job.queue)).and_modify(|place| *place += 1).or_default();
        let lot = Digest::of_value(&(now.0, &job.queue));
        ranked.push(((job.priority, place, lot), job.id));
    }
    ranked.sort();
    ranked.into_iter().take(count).map(|(_, id)| id).collect()
}

impl Store {
    /// Leases a job of the queues to each of the first agents, as far as there are jobs: by priority, and within
    /// one, the queues and their runs in turn.
    pub async fn claim(&self, agents: &[&str], queues: &[Queue], now: Millis, until: Millis) -> Result<Vec<Lease>> {
        let count = agents.len().min(BATCH);
        if count == 0 || queues.is_empty() {
            return Ok(Vec::new());
        }
        let mut tx = self.begin().await?;
        let chosen = choose(self.candidates(&mut tx, queues, count).await?, count, now);
        if chosen.is_empty() {
            return Ok(Vec::new());
        }
        let take = Statement::new("UPDATE jobs SET state = 'leased', attempts = attempts + 1 WHERE id IN ")
            .list(chosen.iter().copied())
            .sql(" RETURNING id, attempts, run_id, queue, queued_ms,")
            .sql(" (SELECT spec FROM specs WHERE job_id = id) AS spec,")
            .sql(" (SELECT trees FROM specs WHERE job_id = id) AS trees,")
            .sql(" (SELECT trace FROM runs WHERE runs.id = run_id) AS trace");
        let mut jobs: Vec<Claimed> = take.frequent(self).fetch(&mut *tx).await?;
        jobs.sort_by_cached_key(|job| chosen.iter().position(|id| *id == job.id));
        let lease =
            Statement::new("INSERT INTO attempts (job_id, number, agent, state, started_ms, lease_until_ms) VALUES ")
                .rows(jobs.iter().zip(agents), |row, (job, agent)| {
                    row.bind(job.id).and(job.attempts).and(*agent).sql(", 'running'").and(now.0).and(until.0)
                })
                .sql(" RETURNING job_id, id");
        let attempts: HashMap<i64, i64> = lease.frequent(self).fetch(&mut *tx).await?.into_iter().collect();
        tx.commit().await?;
        let leases = jobs.into_iter().map(|job| Lease {
            attempt: AttemptId(attempts[&job.id]),
            run: RunId(job.run_id),
            queue: self.queue_named(&job.queue).expect("it was looked for by that name"),
            queued: Millis(job.queued_ms),
            job_json: job.spec,
            trees: job.trees,
            trace: job.trace,
        });
        Ok(leases.collect())
    }

    /// The first `count` jobs of each queue that no other controller is claiming.
    async fn candidates(&self, db: &mut AnyConnection, queues: &[Queue], count: usize) -> Result<Vec<Candidate>> {
        let lock = if self.is_shared() { " FOR UPDATE SKIP LOCKED" } else { "" };
        if self.is_shared() {
            // Its statistics lag behind a queue that has just filled, and it would sort all of that for each claim.
            query("SET LOCAL enable_sort = off").execute(&mut *db).await?;
        }
        let select = Statement::new("").each(queues, " UNION ALL ", |sql, queue| {
            sql.sql("SELECT * FROM (SELECT priority, turn, id, queue FROM jobs WHERE state = 'queued' AND queue = ")
                .bind(self.name_of(queue))
                .sql(" ORDER BY priority, turn, id LIMIT ")
                .bind(count as i64)
                .sql(lock)
                .sql(") head")
        });
        select.frequent(self).fetch(db).await
    }

    pub async fn running_attempts(&self) -> Result<HashSet<AttemptId>> {
        let select = "SELECT id FROM attempts WHERE state = 'running'";
        Ok(query_scalar(select).fetch_all(&self.pool).await?.into_iter().map(AttemptId).collect())
    }

    pub async fn attempts_of(&self, agent: &str) -> Result<Vec<AttemptId>> {
        let select = "SELECT id FROM attempts WHERE agent = $1 AND state = 'running'";
        Ok(query_scalar(select).bind(agent).fetch_all(&self.pool).await?.into_iter().map(AttemptId).collect())
    }

    /// The blobs that an agent's jobs need. Empty if it has no job.
    pub async fn inputs_of(&self, agent: &str) -> Result<HashSet<Digest>> {
        let select =
            "SELECT spec, trees FROM attempts JOIN specs USING (job_id) WHERE agent = $1 AND state = 'running'";
        let mut inputs = HashSet::new();
        for (spec, trees) in query_as::<_, (String, String)>(select).bind(agent).fetch_all(&self.pool).await? {
            inputs.extend(parse::<Job>(&spec)?.inputs().into_iter().cloned());
            inputs.extend(parse::<Trees>(&trees)?.into_values());
        }
        Ok(inputs)
    }

    pub async fn renew(&self, attempts: &[AttemptId], until: Millis) -> Result<()> {
        for batch in attempts.chunks(BATCH) {
            let update = Statement::new("UPDATE attempts SET lease_until_ms = ").bind(until.0);
            let update = update.sql(" WHERE state = 'running' AND id IN ").list(batch.iter().map(|attempt| attempt.0));
            update.execute(&self.pool).await?;
        }
        Ok(())
    }

    /// Gives agents time to find a controller that was away.
    pub async fn extend_leases(&self, until: Millis) -> Result<()> {
        let update = "UPDATE attempts SET lease_until_ms = $1 WHERE state = 'running' AND lease_until_ms < $1";
        query(update).bind(until.0).execute(&self.pool).await?;
        Ok(())
    }

    /// Ends attempts, and returns the run of each that was not stale.
    pub async fn end_attempts(&self, endings: &[Ending]) -> Result<Vec<RunId>> {
        let mut runs = Vec::new();
        for batch in endings.chunks(BATCH) {
            runs.extend(self.end_batch(batch).await?);
        }
        Ok(runs)
    }

    async fn end_batch(&self, endings: &[Ending]) -> Result<Vec<RunId>> {
        // Of two endings for one attempt, the first counts.
        let first: HashMap<_, _> = endings.iter().rev().map(|it| ((it.attempt.0, it.agent.as_str()), it)).collect();
        let mut tx = self.begin().await?;
        let fence = Statement::new("WITH ended (attempt, holder, next, why) AS (VALUES ")
            .rows(first.values(), |row, ending| {
                let row = row.bind(ending.attempt.0).and(&*ending.agent);
                match &ending.result {
                    Ok(_) => row.and("done").and(""),
                    Err(fault) => row.and("failed").and(&**fault),
                }
            })
            .sql(") UPDATE attempts SET state = next, fault = why FROM ended")
            .sql(" WHERE id = attempt AND agent = holder AND state = 'running' RETURNING id, agent, job_id, number");
        let mut jobs = Vec::new();
        for Ended { id, agent, job_id: job, number } in fence.frequent(self).fetch(&mut *tx).await? {
            jobs.push(match &first[&(id, agent.as_str())].result {
                Ok(outcome) => (job, "done", json(outcome)?),
                Err(_) if number < MAX_ATTEMPTS => (job, "queued", String::new()),
                Err(fault) => (job, "done", json(&Outcome::fault(format!("{fault} ({number} attempts)")))?),
            });
        }
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let settle = Statement::new("WITH ended (job, next, product) AS (VALUES ")
            .rows(jobs, |row, (job, state, outcome)| row.bind(job).and(state).and(outcome))
            .sql(") UPDATE jobs SET state = next, outcome = product FROM ended")
            .sql(" WHERE id = job AND state = 'leased' RETURNING run_id");
        let runs: Vec<(i64,)> = settle.frequent(self).fetch(&mut *tx).await?;
        tx.commit().await?;
        Ok(runs.into_iter().map(|(run,)| RunId(run)).collect())
    }

    /// Takes jobs back from agents that fell silent, and returns the run of each.
    pub async fn expire_leases(&self, now: Millis) -> Result<Vec<RunId>> {
        let select =
            "SELECT attempts.id, agent FROM attempts JOIN jobs ON jobs.id = job_id JOIN runs ON runs.id = run_id
                      WHERE attempts.state = 'running' AND lease_until_ms < $1 AND owner = $2";
        let expired: Vec<(i64, String)> = query_as(select).bind(now.0).bind(&*self.owner).fetch_all(&self.pool).await?;
        let silent =
            |(id, agent)| Ending { agent, attempt: AttemptId(id), result: Err("the agent stopped answering".into()) };
        self.end_attempts(&expired.into_iter().map(silent).collect::<Vec<_>>()).await
    }
}
