//! The jobs of a run that are in the store and have no outcome yet.

use farm_model::{Hardware, Job, Queue};
use farm_store::{Backlog, JobState, Result, Store};
use std::collections::{BTreeSet, HashMap};

/// How many jobs of a queue are looked at in one go.
const CHUNK: usize = 32;

#[derive(Default)]
pub(super) struct Outstanding(HashMap<Queue, InQueue>);

#[derive(Default)]
struct InQueue {
    ids: BTreeSet<i64>,
    /// They do not start in the order of their ids.
    urgent: BTreeSet<i64>,
    /// How many of `ids` agents held at the last look.
    leased: usize,
}

impl Outstanding {
    pub fn add(&mut self, queue: Queue, job: &Job, id: i64) {
        let jobs = self.0.entry(queue).or_default();
        if job.is_urgent() {
            jobs.urgent.insert(id)
        } else {
            jobs.ids.insert(id)
        };
    }

    pub fn backlog(&self) -> Backlog {
        self.0.iter().map(|(queue, jobs)| (queue.clone(), jobs.ids.len() - jobs.leased)).collect()
    }

    pub fn gpu_jobs(&self) -> Vec<i64> {
        let on_gpus = self.0.iter().filter(|(queue, _)| queue.hardware != Hardware::Core);
        on_gpus.flat_map(|(_, jobs)| jobs.ids.iter().chain(&jobs.urgent)).copied().collect()
    }

    /// The job that each queue will start last.
    pub fn last_jobs(&self) -> Vec<i64> {
        self.0.values().filter_map(|jobs| jobs.ids.last()).copied().collect()
    }

    /// Removes the jobs that are done, and returns them in the order in which they were added.
    pub async fn take_done(&mut self, store: &Store) -> Result<Vec<i64>> {
        let mut done = Vec::new();
        for jobs in self.0.values_mut() {
            done.extend(jobs.take_done(store).await?);
        }
        done.sort_unstable();
        Ok(done)
    }
}

impl InQueue {
    /// A queue starts a run's jobs in the order of their ids, so the search stops at a chunk in which none has
    /// started. A job that got ahead is found once those before it have started.
    async fn take_done(&mut self, store: &Store) -> Result<Vec<i64>> {
        let mut done = Vec::new();
        let mut leased = 0;
        let mut next = i64::MIN;
        let mut size = CHUNK;
        loop {
            let chunk: Vec<_> = self.ids.range(next..).take(size).copied().collect();
            let started = store.started_jobs(&chunk).await?;
            let Some(last) = chunk.last().filter(|_| !started.is_empty()) else { break };
            for (&id, state) in &started {
                match state {
                    JobState::Done => done.push(id),
                    JobState::Leased => leased += 1,
                    JobState::Queued | JobState::Cancelled => {}
                }
            }
            next = last + 1;
            size = if started.len() == chunk.len() { 2 * size } else { CHUNK };
        }
        let urgent = store.started_jobs(&Vec::from_iter(self.urgent.iter().copied())).await?;
        done.extend(urgent.into_iter().filter(|(_, state)| *state == JobState::Done).map(|(id, _)| id));
        for id in &done {
            self.ids.remove(id);
            self.urgent.remove(id);
        }
        self.leased = leased;
        Ok(done)
    }
}
