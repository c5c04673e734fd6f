//! What the first release offered under other names. Programs written against it use these; the farm does not.

use crate::{
    cache::CacheKey,
    error::Result,
    history::TimingRow,
    ids::RunId,
    jobs::{Backlog, JobState, NewJob},
    outbox::{Delivery, OutboxRow},
    store::Store,
    tasks::{Effects, Mark, TaskRow},
    time::Millis,
};
use farm_core::model::{Digest, Outcome, Task};
use std::collections::BTreeMap;

#[doc(hidden)]
pub type ErrandRow = TaskRow;
#[doc(hidden)]
pub type LetterRow = OutboxRow;
#[doc(hidden)]
pub type Timed = TimingRow;

#[doc(hidden)]
impl Store {
    pub async fn add_jobs(&self, run: RunId, jobs: &[NewJob], now: Millis) -> Result<()> {
        let select = "SELECT queue, count(*) FROM jobs WHERE run_id = $1 AND state = 'queued' GROUP BY queue";
        let rows: Vec<(String, i64)> = sqlx::query_as(select).bind(run.0).fetch_all(&self.pool).await?;
        let backlog: Backlog =
            rows.into_iter().filter_map(|(name, count)| Some((self.queue_named(&name)?, count as usize))).collect();
        self.append_jobs(run, jobs, &backlog, now).await?;
        Ok(())
    }

    pub async fn settle_queued(&self, run: RunId, key: &Digest, outcome: &Outcome) -> Result<bool> {
        let ids: Vec<_> = self.jobs(run).await?.iter().filter(|job| job.key == *key).map(|job| job.id).collect();
        Ok(self.settle_jobs(&ids, outcome).await? == 1)
    }

    pub async fn has_queued_jobs(&self, run: RunId) -> Result<bool> {
        Ok(self.jobs(run).await?.iter().any(|job| job.state == JobState::Queued))
    }

    pub async fn queue_lengths(&self, limit: u32) -> Result<BTreeMap<String, u32>> {
        Ok(self.queued_jobs(limit).await?.into_iter().map(|(queue, length)| (queue.to_string(), length)).collect())
    }

    pub async fn remember(&self, key: &CacheKey, outcome: &Outcome, now: Millis) -> Result<()> {
        self.cache_outcome(key, outcome, now).await
    }

    pub async fn recall(&self, key: &CacheKey, now: Millis) -> Result<Option<Outcome>> {
        self.cached_outcome(key, |_| true, now).await
    }

    pub async fn add_errands(
        &self,
        tasks: &[Task],
        marks: &[(String, String)],
        trace: &str,
        now: Millis,
    ) -> Result<()> {
        let marks: Vec<_> = marks.iter().cloned().map(|(name, value)| Mark { name, value }).collect();
        self.add_tasks(tasks, &marks, trace, now).await
    }

    pub async fn next_errand(&self, now: Millis) -> Result<Option<TaskRow>> {
        Ok(self.due_tasks(now, 1).await?.pop())
    }

    pub async fn postpone_errand(&self, id: i64, due: Millis) -> Result<()> {
        self.postpone_task(id, due).await
    }

    pub async fn finish_errand(
        &self,
        row: &TaskRow,
        effects: &Effects,
        driver: &str,
        now: Millis,
    ) -> Result<Option<RunId>> {
        self.finish_task(row, effects, driver, now).await
    }

    pub async fn next_letter(&self, now: Millis) -> Result<Option<OutboxRow>> {
        self.next_in_outbox(now).await
    }

    pub async fn letters(&self, newest: i64, limit: u32) -> Result<Vec<OutboxRow>> {
        self.outbox(newest, limit).await
    }

    pub async fn letters_of(&self, run: RunId) -> Result<Vec<OutboxRow>> {
        self.outbox_of(run).await
    }

    pub async fn begin_letter(&self, row: &OutboxRow, due_again: Millis) -> Result<bool> {
        self.begin_delivery(row, due_again).await
    }

    pub async fn tried_letter(&self, id: i64, delivery: Delivery, result: &str, due: Millis) -> Result<()> {
        self.end_delivery(id, delivery, result, due).await
    }
}
