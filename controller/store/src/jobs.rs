//! Jobs, as their run sees them.

use crate::{
    Millis, Result, RunId, Store, json, parse,
    statement::{BATCH, Statement},
};
use farm_core::model::{Digest, Job, Outcome};
use sqlx::{AnyConnection, query, query_as, query_scalar};
use std::collections::{BTreeMap, HashMap};

/// How many jobs of a run start before the next run's turn. Jobs in a row share the trees that an agent has unpacked.
const TURN: i64 = 8;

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
    pub case: String,
    pub arch: String,
    pub state: JobState,
    pub attempts: u32,
}

impl Store {
    /// Adds jobs to a run that is still running. One that it already has is left as it is.
    pub async fn add_jobs(&self, run: RunId, jobs: &[NewJob], now: Millis) -> Result<()> {
        let mut tx = self.begin().await?;
        // The row's lock keeps the run from ending meanwhile.
        let lock = "UPDATE runs SET priority = priority WHERE id = $1 AND state = 'running' RETURNING priority";
        let Some(priority): Option<i64> = query_scalar(lock).bind(run.0).fetch_optional(&mut *tx).await? else {
            return Ok(());
        };
        let (mut places, mut rows) = (HashMap::new(), Vec::new());
        for new in jobs {
            let queue = self.queue(&new.queue);
            if !places.contains_key(&queue) {
                // A run joins after the turn under way, and behind its own jobs.
                let select = "SELECT coalesce((SELECT turn + 1 FROM jobs WHERE state = 'queued' AND queue = $1
                                               AND priority = $2 ORDER BY turn LIMIT 1), 0),
                                     (SELECT count(*) FROM jobs WHERE run_id = $3 AND state || queue = 'queued' || $1)";
                let select = query_as(select).bind(&queue).bind(priority).bind(run.0);
                let (turn, ahead): (i64, i64) = select.fetch_one(&mut *tx).await?;
                places.insert(queue.clone(), turn * TURN + ahead);
            }
            let place = places.get_mut(&queue).expect("it was just added");
            rows.push((new, queue, *place / TURN));
            *place += i64::from(new.outcome.is_none());
        }
        for batch in rows.chunks(BATCH) {
            insert(&mut tx, run, priority, batch, now).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Gives an outcome to a job that no agent holds.
    pub async fn settle_queued(&self, run: RunId, key: &Digest, outcome: &Outcome) -> Result<bool> {
        let update = "UPDATE jobs SET state = 'done', outcome = $3 WHERE run_id = $1 AND key = $2 AND state = 'queued'";
        let update = query(update).bind(run.0).bind(key.as_str()).bind(json(outcome)?);
        Ok(update.execute(&self.pool).await?.rows_affected() == 1)
    }

    pub async fn jobs(&self, run: RunId) -> Result<Vec<JobRow>> {
        let select = "SELECT id, key, label, case_name, arch, state, attempts FROM jobs WHERE run_id = $1 ORDER BY id";
        let rows: Vec<(i64, String, String, String, String, String, i64)> =
            query_as(select).bind(run.0).fetch_all(&self.pool).await?;
        let rows = rows.into_iter().map(|(id, key, label, case, arch, state, attempts)| {
            let states = [JobState::Queued, JobState::Leased, JobState::Done];
            let state = states.into_iter().find(|known| known.name() == state).unwrap_or(JobState::Cancelled);
            let (key, attempts) = (serde_json::from_value(key.into())?, attempts as u32);
            Ok(JobRow { id, key, label, case, arch, state, attempts })
        });
        rows.collect()
    }

    pub async fn has_queued_jobs(&self, run: RunId) -> Result<bool> {
        // A plain test of the state could send the search through the whole queue's index.
        let select = "SELECT id FROM jobs WHERE run_id = $1 AND state || '' = 'queued' ORDER BY key LIMIT 1";
        Ok(query(select).bind(run.0).fetch_optional(&self.pool).await?.is_some())
    }

    /// Those of the jobs that are done, by id, and what came of each.
    pub async fn outcomes(&self, jobs: &[i64]) -> Result<BTreeMap<i64, (Job, Outcome)>> {
        let mut outcomes = BTreeMap::new();
        for batch in jobs.chunks(BATCH) {
            let select = Statement::new("SELECT id, (SELECT spec FROM specs WHERE job_id = id), outcome FROM jobs")
                .sql(" WHERE state = 'done' AND id IN ");
            for (id, spec, outcome) in
                select.list(batch.iter().copied()).fetch::<(i64, String, String)>(&self.pool).await?
            {
                outcomes.insert(id, (parse(&spec)?, parse(&outcome)?));
            }
        }
        Ok(outcomes)
    }

    /// How many jobs wait in each queue, counted up to `limit`.
    pub async fn queue_lengths(&self, limit: u32) -> Result<BTreeMap<String, u32>> {
        let (mut lengths, prefix) = (BTreeMap::new(), self.queue(""));
        let mut after = String::new();
        // From one queue to the next through the index, so that a long queue is not read whole.
        let next = "SELECT queue FROM jobs WHERE state = 'queued' AND queue > $1 ORDER BY queue LIMIT 1";
        while let Some(queue) = query_scalar::<_, String>(next).bind(&after).fetch_optional(&self.pool).await? {
            if let Some(own) = queue.strip_prefix(&prefix) {
                let count =
                    "SELECT count(*) FROM (SELECT 1 FROM jobs WHERE state = 'queued' AND queue = $1 LIMIT $2) few";
                let count: i64 = query_scalar(count).bind(&queue).bind(i64::from(limit)).fetch_one(&self.pool).await?;
                lengths.insert(own.to_owned(), count as u32);
            }
            after = queue;
        }
        Ok(lengths)
    }

    /// Ends every job that waits in a queue, as a fault of the farm, and returns the run of each.
    pub async fn abandon_queue(&self, queue: &str, reason: &str) -> Result<Vec<RunId>> {
        let update =
            "UPDATE jobs SET state = 'done', outcome = $2 WHERE queue = $1 AND state = 'queued' RETURNING run_id";
        let update = query_scalar(update).bind(self.queue(queue)).bind(json(&Outcome::fault(reason))?);
        Ok(update.fetch_all(&self.pool).await?.into_iter().map(RunId).collect())
    }
}

/// Each job comes with its queue's full name, and its turn.
async fn insert(
    db: &mut AnyConnection,
    run: RunId,
    priority: i64,
    jobs: &[(&NewJob, String, i64)],
    now: Millis,
) -> Result<()> {
    let (mut rows, mut specs) = (Vec::new(), HashMap::new());
    for (new, queue, turn) in jobs {
        let (key, outcome) = (new.job.key().to_string(), new.outcome.as_ref().map(json).transpose()?);
        specs.entry(key.clone()).or_insert([json(&new.trees)?, json(&new.job)?]);
        rows.push((&new.job, key, queue, *turn, outcome));
    }
    let insert = Statement::new(
        "INSERT INTO jobs (run_id, key, label, case_name, arch, queue, priority, turn, state, queued_ms, outcome) VALUES ",
    );
    let insert = insert.rows(rows, |row, (job, key, queue, turn, outcome)| {
        let (target, state) = (job.target(), if outcome.is_none() { JobState::Queued } else { JobState::Done });
        let row = row.bind(run.0).and(key).and(job.label()).and(&*target.case.name).and(target.arch.to_string());
        row.and(&**queue).and(priority).and(turn).and(state.name()).and(now.0).and(outcome.unwrap_or_default())
    });
    let added: Vec<(i64, String)> =
        insert.sql(" ON CONFLICT (run_id, key) DO NOTHING RETURNING id, key").fetch(&mut *db).await?;
    if added.is_empty() {
        return Ok(());
    }
    let insert = Statement::new("INSERT INTO specs (job_id, trees, spec) VALUES ").rows(added, |row, (job, key)| {
        let [trees, spec] = &specs[&key];
        row.bind(job).and(&**trees).and(&**spec)
    });
    insert.execute(db).await
}
