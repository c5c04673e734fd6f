//! Jobs, as their run sees them.

use crate::{
    columns::{Json, json, stored_by_name},
    error::Result,
    ids::RunId,
    statement::{BATCH, Statement},
    store::Store,
    time::Millis,
};
use farm_model::{Arch, Digest, Job, Outcome, Queue};
use sqlx::{AnyConnection, FromRow, query_as, query_scalar};
use std::collections::{BTreeMap, HashMap};

/// How many jobs of a run start before the next run's turn. Jobs in a row share the trees that an agent has unpacked.
const TURN: i64 = 8;
/// For an urgent job. It still waits for those of a higher priority.
const BEFORE_ANY_TURN: i64 = -1;

/// The archives that a build unpacks, by folder name.
pub type Trees = BTreeMap<String, Digest>;

/// How many jobs of one run wait in each queue.
pub type Backlog = HashMap<Queue, usize>;

pub struct NewJob {
    pub job: Job,
    pub queue: Queue,
    pub trees: Trees,
    /// Set when the job needs no agent.
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum JobState {
    Queued,
    Leased,
    Done,
    Cancelled,
}

stored_by_name!(JobState);

/// A job as lists show it.
#[derive(Clone, Debug, FromRow)]
pub struct JobRow {
    pub id: i64,
    #[sqlx(try_from = "String")]
    pub key: Digest,
    pub label: String,
    #[sqlx(rename = "case_name")]
    pub case: String,
    #[sqlx(try_from = "String")]
    pub arch: Arch,
    #[sqlx(try_from = "String")]
    pub state: JobState,
    #[sqlx(try_from = "i64")]
    pub attempts: u32,
}

/// A job in full.
#[derive(Debug, FromRow)]
pub struct StoredJob {
    pub id: i64,
    /// With its owner before it.
    pub queue: String,
    #[sqlx(rename = "spec", try_from = "Json<Job>")]
    pub job: Job,
    #[sqlx(try_from = "Json<Trees>")]
    pub trees: Trees,
    /// Absent until it is done.
    #[sqlx(try_from = "Json<Option<Outcome>>")]
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobCounts {
    pub all: u32,
    pub done: u32,
    /// The labels of those that agents hold.
    pub running: Vec<String>,
}

/// A new job with its place.
struct Placed<'a> {
    new: &'a NewJob,
    key: Digest,
    queue_name: String,
    turn: i64,
}

const SELECT_STORED: &str = "SELECT id, queue, outcome, (SELECT spec FROM specs WHERE job_id = id) AS spec,
                                    (SELECT trees FROM specs WHERE job_id = id) AS trees FROM jobs WHERE ";

impl Store {
    /// Adds jobs to a run, behind its `backlog`, and returns their ids by key. One that the run already has is left
    /// as it is, and not returned. `None` if the run has ended.
    pub async fn append_jobs(
        &self,
        run: RunId,
        jobs: &[NewJob],
        backlog: &Backlog,
        now: Millis,
    ) -> Result<Option<HashMap<Digest, i64>>> {
        let mut tx = self.begin().await?;
        // The lock keeps the run from ending meanwhile. On SQLite the transaction has one already.
        let select = if self.is_shared() {
            "SELECT priority FROM runs WHERE id = $1 AND state = 'running' FOR NO KEY UPDATE"
        } else {
            "SELECT priority FROM runs WHERE id = $1 AND state = 'running'"
        };
        let Some(priority): Option<i64> = query_scalar(select).bind(run.0).fetch_optional(&mut *tx).await? else {
            return Ok(None);
        };
        let mut places = HashMap::new();
        let mut rows = Vec::new();
        for new in jobs {
            let queue_name = self.name_of(&new.queue);
            if !places.contains_key(&new.queue) {
                // A run joins after the turn under way, and behind its own jobs.
                let select = "SELECT turn + 1 FROM jobs WHERE state = 'queued' AND queue = $1 AND priority = $2
                              AND turn >= 0 ORDER BY turn LIMIT 1";
                let turn: Option<i64> =
                    query_scalar(select).bind(&queue_name).bind(priority).fetch_optional(&mut *tx).await?;
                let ahead = backlog.get(&new.queue).copied().unwrap_or(0) as i64;
                places.insert(&new.queue, turn.map_or(0, |turn| turn * TURN + ahead));
            }
            let place = places.get_mut(&new.queue).expect("it was just added");
            let turn = if new.job.is_urgent() { BEFORE_ANY_TURN } else { *place / TURN };
            rows.push(Placed { new, key: new.job.key(), queue_name, turn });
            *place += i64::from(new.outcome.is_none());
        }
        let mut ids = HashMap::new();
        for batch in rows.chunks(BATCH) {
            ids.extend(insert(self, &mut tx, run, priority, batch, now).await?);
        }
        tx.commit().await?;
        Ok(Some(ids))
    }

    /// Gives an outcome to those of the jobs that no agent holds, and returns how many they were.
    pub async fn settle_jobs(&self, jobs: &[i64], outcome: &Outcome) -> Result<usize> {
        let mut settled = 0;
        for batch in jobs.chunks(BATCH) {
            let update = Statement::new("UPDATE jobs SET state = 'done', outcome = ").bind(json(outcome)?);
            // A plain test of the state could send the search through the whole queue's index.
            let update = update.sql(" WHERE state || '' = 'queued' AND id IN ").list(batch.iter().copied());
            settled += update.sql(" RETURNING id").fetch::<(i64,)>(&self.pool).await?.len();
        }
        Ok(settled)
    }

    /// Removes jobs with their outcomes, so that they can be added again. Agents lose those that they hold.
    pub async fn remove_jobs(&self, jobs: &[i64]) -> Result<()> {
        let mut tx = self.begin().await?;
        for batch in jobs.chunks(BATCH) {
            Statement::new("DELETE FROM jobs WHERE id IN ").list(batch.iter().copied()).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn jobs(&self, run: RunId) -> Result<Vec<JobRow>> {
        let select = "SELECT id, key, label, case_name, arch, state, attempts FROM jobs WHERE run_id = $1 ORDER BY id";
        Ok(query_as(select).bind(run.0).fetch_all(&self.pool).await?)
    }

    /// This goes through all jobs of the run.
    pub async fn count_jobs(&self, run: RunId) -> Result<JobCounts> {
        let select = "SELECT state, CASE state WHEN 'leased' THEN label ELSE '' END, count(*) FROM jobs
                      WHERE run_id = $1 GROUP BY 1, 2 ORDER BY min(id)";
        let groups: Vec<(String, String, i64)> = query_as(select).bind(run.0).fetch_all(&self.pool).await?;
        let mut counts = JobCounts::default();
        for (state, label, count) in groups {
            counts.all += count as u32;
            if state == JobState::Done.name() {
                counts.done = count as u32;
            } else if state == JobState::Leased.name() {
                counts.running.extend(std::iter::repeat_n(label, count as usize));
            }
        }
        Ok(counts)
    }

    /// The state of each of the jobs that is no longer queued.
    pub async fn started_jobs(&self, jobs: &[i64]) -> Result<BTreeMap<i64, JobState>> {
        #[derive(FromRow)]
        struct Started {
            id: i64,
            #[sqlx(try_from = "String")]
            state: JobState,
        }
        let mut states = BTreeMap::new();
        for batch in jobs.chunks(BATCH) {
            let select = Statement::new("SELECT id, state FROM jobs WHERE state <> 'queued' AND id IN ");
            let rows: Vec<Started> = select.list(batch.iter().copied()).frequent(self).fetch(&self.pool).await?;
            states.extend(rows.into_iter().map(|row| (row.id, row.state)));
        }
        Ok(states)
    }

    /// In the order of their ids, if `jobs` is.
    pub async fn stored_jobs(&self, jobs: &[i64]) -> Result<Vec<StoredJob>> {
        let mut stored = Vec::new();
        for batch in jobs.chunks(BATCH) {
            let select = Statement::new(SELECT_STORED).sql("id IN ").list(batch.iter().copied()).sql(" ORDER BY id");
            stored.extend(select.frequent(self).fetch::<StoredJob>(&self.pool).await?);
        }
        Ok(stored)
    }

    /// Moves an unfinished job that was stored under another name of its queue.
    pub async fn move_to_queue(&self, job: i64, queue: &Queue) -> Result<()> {
        let update = sqlx::query("UPDATE jobs SET queue = $1 WHERE id = $2");
        update.bind(self.name_of(queue)).bind(job).execute(&self.pool).await?;
        Ok(())
    }

    /// The oldest first.
    pub async fn job_ids(&self, run: RunId) -> Result<Vec<i64>> {
        Ok(query_scalar("SELECT id FROM jobs WHERE run_id = $1 ORDER BY id").bind(run.0).fetch_all(&self.pool).await?)
    }

    /// Those of the jobs that are done, by id, and what came of each.
    pub async fn outcomes(&self, jobs: &[i64]) -> Result<BTreeMap<i64, (Job, Outcome)>> {
        let stored = self.stored_jobs(jobs).await?.into_iter();
        Ok(stored.filter_map(|stored| Some((stored.id, (stored.job, stored.outcome?)))).collect())
    }

    /// What the jobs of a run wait for that no connected agent offers, in words.
    pub async fn lacking_agent(&self, run: RunId, seen_since: Millis) -> Result<Option<String>> {
        let select = query_scalar("SELECT DISTINCT queue FROM jobs WHERE run_id = $1 AND state = 'queued'").bind(run.0);
        let names: Vec<String> = select.fetch_all(&self.pool).await?;
        let served: Vec<_> =
            self.agents(seen_since).await?.iter().flat_map(|agent| agent.offer.served_queues()).collect();
        let Some(queue) = names.iter().filter_map(|name| self.queue_named(name)).find(|queue| !served.contains(queue))
        else {
            return Ok(None);
        };
        Ok(Some(farm_report::gaps::awaited_agent(&self.request(run).await?.fleet, &queue)))
    }

    /// How many jobs wait in each queue, counted up to `limit`.
    pub async fn queued_jobs(&self, limit: u32) -> Result<BTreeMap<Queue, u32>> {
        let mut lengths = BTreeMap::new();
        let mut after = String::new();
        // From one queue to the next through the index, so that a long queue is not read whole.
        let next = "SELECT queue FROM jobs WHERE state = 'queued' AND queue > $1 ORDER BY queue LIMIT 1";
        while let Some(name) = query_scalar::<_, String>(next).bind(&after).fetch_optional(&self.pool).await? {
            if let Some(queue) = self.queue_named(&name) {
                let count =
                    "SELECT count(*) FROM (SELECT 1 FROM jobs WHERE state = 'queued' AND queue = $1 LIMIT $2) few";
                let count: i64 = query_scalar(count).bind(&name).bind(i64::from(limit)).fetch_one(&self.pool).await?;
                lengths.insert(queue, count as u32);
            }
            after = name;
        }
        Ok(lengths)
    }

    /// Ends every job that waits in a queue, as a fault of the farm, and returns the run of each.
    pub async fn abandon_queue(&self, queue: &Queue, reason: &str) -> Result<Vec<RunId>> {
        let update =
            "UPDATE jobs SET state = 'done', outcome = $2 WHERE queue = $1 AND state = 'queued' RETURNING run_id";
        let update = query_scalar(update).bind(self.name_of(queue)).bind(json(&Outcome::fault(reason))?);
        Ok(update.fetch_all(&self.pool).await?.into_iter().map(RunId).collect())
    }
}

/// Returns the id of each job that is new, by key.
async fn insert(
    store: &Store,
    db: &mut AnyConnection,
    run: RunId,
    priority: i64,
    jobs: &[Placed<'_>],
    now: Millis,
) -> Result<HashMap<Digest, i64>> {
    let mut outcomes = Vec::new();
    for placed in jobs {
        outcomes.push(placed.new.outcome.as_ref().map(json).transpose()?);
    }
    let insert = Statement::new(
        "INSERT INTO jobs (run_id, key, label, case_name, arch, queue, priority, turn, state, queued_ms, outcome) VALUES ",
    );
    let insert = insert.rows(jobs.iter().zip(outcomes), |row, (placed, outcome)| {
        let job = &placed.new.job;
        let state = if outcome.is_none() { JobState::Queued } else { JobState::Done };
        let row = row.bind(run.0).and(placed.key.as_str()).and(job.label());
        let row = row.and(&*job.target().case.name).and(job.target().arch.to_string());
        let row = row.and(&*placed.queue_name).and(priority).and(placed.turn);
        row.and(state.name()).and(now.0).and(outcome.unwrap_or_default())
    });
    let insert = insert.sql(" ON CONFLICT (run_id, key) DO NOTHING RETURNING key, id");
    let mut added: HashMap<String, i64> = insert.frequent(store).fetch(&mut *db).await?.into_iter().collect();

    let mut ids = HashMap::new();
    let mut specs = Vec::new();
    for placed in jobs {
        if let Some(id) = added.remove(placed.key.as_str()) {
            ids.insert(placed.key.clone(), id);
            specs.push((id, json(&placed.new.trees)?, json(&placed.new.job)?));
        }
    }
    if !specs.is_empty() {
        let insert = Statement::new("INSERT INTO specs (job_id, trees, spec) VALUES ");
        insert
            .rows(specs, |row, (id, trees, spec)| row.bind(id).and(trees).and(spec))
            .frequent(store)
            .execute(db)
            .await?;
    }
    Ok(ids)
}
