//! Carries one run along: plan, queue what is new, wait, and plan again. All it holds in memory can be
//! read back from the store, so a restart only has to start it anew.

use crate::{Controller, Error, POLL, Result, reuse::Reuse, signals::Signal};
use farm_core::{
    checks::ledger::Known,
    model::{Built, Digest, Job, Outcome, Product, Report, Run, State, Subject},
    plan::{self, Step},
    render::consequences::consequences,
};
use farm_store::{JobRow, JobState, Millis, NewJob, RunId, RunState, Trees};
use std::{collections::HashSet, sync::Arc, time::Duration};
use tracing::Instrument;

/// How often a pass may fail in a row before the run is given up. A database that is away is waited for.
const TRIES: u32 = 5;
/// Runs with jobs in the queue plan in turns, so that more of them take no larger share of a busy controller.
const TURN: Duration = Duration::from_millis(20);
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(10);

struct Driver<'a> {
    controller: &'a Controller,
    id: RunId,
    run: &'a Run,
    known: Known,
    reuse: Reuse<'a>,
    gpu_seconds: f64,
    planned: bool,
}

impl Controller {
    pub(crate) fn start_driving(self: &Arc<Self>, id: RunId, run: Run) {
        if self.driving.lock().expect("nothing panics while it is held").insert(id) {
            let (controller, span) = (self.clone(), tracing::info_span!(parent: None, "run", run = %id));
            farm_proto::trace::follow(&span, &run.purpose.trace);
            self.spawn(async move {
                controller.drive(id, &run).instrument(span).await;
                controller.driving.lock().expect("nothing panics while it is held").remove(&id);
            });
        }
    }

    async fn wait_for_turn(&self, id: RunId) {
        let is_alone = self.driving.lock().expect("nothing panics while it is held").len() == 1;
        // The pass that follows meets a failing store too, and reports it.
        let has_backlog = || async { self.store.has_queued_jobs(id).await.unwrap_or(false) };
        if !is_alone && has_backlog().await {
            let _turn = self.planning_turn.lock().await;
            // Once the queue has emptied, the line must not hold up the reports.
            if has_backlog().await {
                tokio::time::sleep(TURN).await;
            }
        }
    }

    async fn drive(&self, id: RunId, run: &Run) {
        let (known, reuse) = (Known::default(), Reuse::new(self));
        let mut driver = Driver { controller: self, id, run, known, reuse, gpu_seconds: 0.0, planned: false };
        let (mut outcomes, mut failures) = (self.signals.subscribe(Signal::Outcome(id.0)), 0);
        // On SQLite, another process has no way to announce that it has cancelled the run.
        let patience = if self.store.is_shared() { self.settings.config.lease() } else { POLL };
        loop {
            match driver.advance().await {
                Ok(RunState::Running) => {
                    failures = 0;
                    outcomes.wait_up_to(patience).await;
                    tokio::time::timeout(LONGEST_WAIT_FOR_TURN, self.wait_for_turn(id)).await.ok();
                }
                Ok(_) => return,
                Err(error) => {
                    tracing::warn!(%error, "cannot advance the run");
                    failures += u32::from(!matches!(&error, Error::Store(error) if error.is_outage()));
                    if failures >= TRIES {
                        driver.finish(&plan::failed(run, &error.to_string())).await.ok();
                    }
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

impl Driver<'_> {
    async fn take_in(&mut self, jobs: &[JobRow]) -> Result<()> {
        let is_new = |row: &&JobRow| row.state == JobState::Done && !self.known.outcomes.contains_key(&row.key);
        let new: Vec<_> = jobs.iter().filter(is_new).collect();
        let outcomes = self.controller.store.outcomes(&new.iter().map(|row| row.id).collect::<Vec<_>>()).await?;
        for (row, (job, outcome)) in new.into_iter().zip(outcomes.into_values()) {
            self.reuse.remember(&job, &outcome).await?;
            if let (Subject::Bisect(_), Product::Built(Built { reads: Some(blob), .. })) =
                (&self.run.subject, &outcome.product)
            {
                self.known.reads.extend(self.reuse.read_set(blob).await?.map(|reads| (blob.clone(), reads)));
            }
            self.gpu_seconds += if job.uses_gpu() && !outcome.reused { outcome.seconds } else { 0.0 };
            self.controller.metrics.finished(&job, &outcome);
            self.known.outcomes.insert(row.key.clone(), outcome);
            self.planned = false;
        }
        Ok(())
    }

    async fn finish(&self, report: &Report) -> Result<()> {
        let controller = self.controller;
        let mut then = consequences(self.id.0, self.run, report, controller.link(self.id).as_deref());
        if let (Subject::Check { head, .. }, true) = (&self.run.subject, self.run.is_merged()) {
            let head = head.clone();
            then.on_main = controller.with_sources(move |sources| Ok(sources.on_main(&head))).await?;
        }
        if controller.store.finish_run(self.id, self.run, report, &then, Millis::now()).await? {
            tracing::info!(headline = report.headline(), "run finished");
            let unchanged = report.covered.iter().filter(|covered| covered.state == State::Unchanged);
            controller.metrics.unchanged.inc_by(unchanged.count() as u64);
            controller.signals.send(Signal::Outcome(self.id.0));
            controller.signals.send(Signal::Mail);
        }
        Ok(())
    }

    /// A run that another controller has taken over counts as stopped.
    async fn advance(&mut self) -> Result<RunState> {
        let Controller { store, signals, identity, .. } = self.controller;
        let row = store.run(self.id).await?.filter(|row| row.driver == identity.name);
        let (state, jobs) = (row.as_ref().map_or(RunState::Stopped, |row| row.state), store.jobs(self.id).await?);
        self.take_in(&jobs).await?;
        if state != RunState::Running || self.planned {
            return Ok(state);
        }
        match plan::next(self.run, &self.known) {
            Step::Done(report) => self.finish(&report).await.map(|()| RunState::Done),
            Step::Jobs(wanted, progress) => {
                if row.is_some_and(|row| row.summary != progress) {
                    store.set_progress(self.id, &progress).await?;
                }
                let queued: HashSet<_> = jobs.iter().map(|row| &row.key).collect();
                let (under_way, new): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|(key, _)| queued.contains(key));
                for (key, _) in under_way.iter().filter(|(_, job)| self.is_over_budget(job)) {
                    if store.settle_queued(self.id, key, &Outcome::undone(Product::OverBudget)).await? {
                        signals.send_here(Signal::Outcome(self.id.0));
                    }
                }
                let jobs = |keyed: Vec<(Digest, Job)>| keyed.into_iter().map(|(_, job)| job).collect();
                self.queue(jobs(under_way), jobs(new)).await?;
                self.planned = true;
                Ok(RunState::Running)
            }
        }
    }

    fn is_over_budget(&self, job: &Job) -> bool {
        job.uses_gpu() && self.run.options.gpu_budget.is_some_and(|budget| self.gpu_seconds >= budget.into())
    }

    async fn queue(&mut self, under_way: Vec<Job>, new: Vec<Job>) -> Result<()> {
        if new.is_empty() {
            return Ok(());
        }
        let (controller, options) = (self.controller, &self.run.options);
        let mut building: Vec<_> =
            under_way.iter().filter(|job| matches!(job, Job::Build(_))).map(Job::recipe).collect();
        let mut jobs = Vec::new();
        for job in new {
            let outcome = if options.no_skip { None } else { self.reuse.recall(&job).await? };
            let outcome = outcome.filter(|outcome| self.run.fleet.stands_by(outcome));
            let outcome = outcome.or(self.is_over_budget(&job).then(|| Outcome::undone(Product::OverBudget)));
            if outcome.is_none() && matches!(job, Job::Build(_)) && !options.no_skip {
                // The same case is being built at another revision, and may show this build to be
                // needless. Wait for that, unless a core would idle meanwhile.
                if building.contains(&job.recipe()) && building.len() >= self.run.fleet.build_slots as usize {
                    continue;
                }
                building.push(job.recipe());
            }
            let queue = self.run.queue_for(&job).to_string();
            jobs.push(NewJob { job, queue, trees: Trees::new(), outcome });
        }
        controller.attach_trees(&mut jobs).await?;
        if !jobs.is_empty() {
            controller.store.add_jobs(self.id, &jobs, Millis::now()).await?;
            let settled = jobs.iter().any(|new| new.outcome.is_some());
            controller.signals.send_here(if settled {
                Signal::Outcome(self.id.0)
            } else {
                Signal::Progress(self.id.0)
            });
            controller.signals.send(Signal::Queued);
        }
        Ok(())
    }
}
