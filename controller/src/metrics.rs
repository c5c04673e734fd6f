//! What Prometheus is told. Counters are this controller's own; gauges describe the whole farm.

use crate::error::Result;
use farm_model::{Hardware, Job, Outcome};
use farm_store::{Millis, Store};
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};
use std::{sync::atomic::AtomicU64, time::Duration};

type By<M> = Family<[(&'static str, String); 1], M>;

pub(crate) struct Metrics {
    queue_wait: By<Histogram>,
    gpu_seconds: Counter<f64, AtomicU64>,
    build_seconds: Counter<f64, AtomicU64>,
    jobs: By<Counter>,
    pub unchanged: Counter,
    pub faults: Counter,
    pub github_failures: Counter,
    pub leading: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            queue_wait: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.01, 4.0, 10))),
            gpu_seconds: Counter::default(),
            build_seconds: Counter::default(),
            jobs: Family::default(),
            unchanged: Counter::default(),
            faults: Counter::default(),
            github_failures: Counter::default(),
            leading: Gauge::default(),
        }
    }
}

impl Metrics {
    pub fn waited(&self, hardware: Hardware, wait: Duration) {
        self.queue_wait.get_or_create(&[("hardware", hardware.to_string())]).observe(wait.as_secs_f64());
    }

    pub fn finished(&self, job: &Job, outcome: &Outcome) {
        self.jobs.get_or_create(&[("by", if outcome.reused { "cache" } else { "agent" }.into())]).inc();
        if !outcome.reused {
            if job.uses_gpu() { &self.gpu_seconds } else { &self.build_seconds }.inc_by(outcome.seconds);
        }
    }

    /// In Prometheus' text format. Agents count if they were heard of within `lease`.
    pub async fn text(&self, store: &Store, lease: Duration, github_quota: Option<u32>) -> Result<String> {
        let mut all = Registry::with_prefix("farm");
        all.register_with_unit("queue_wait", "From queued to started", Unit::Seconds, self.queue_wait.clone());
        all.register_with_unit("gpu", "Time in programs on GPUs", Unit::Seconds, self.gpu_seconds.clone());
        all.register_with_unit(
            "build",
            "Time in compilers and host programs",
            Unit::Seconds,
            self.build_seconds.clone(),
        );
        all.register("jobs", "Jobs done, by an agent or skipped by the cache", self.jobs.clone());
        all.register(
            "targets_unchanged",
            "Targets whose checks were skipped as the same program",
            self.unchanged.clone(),
        );
        all.register("faults", "Attempts that failed by a fault of the farm", self.faults.clone());
        all.register("github_failures", "Polls and writes that failed", self.github_failures.clone());
        all.register("leader", "Whether this controller leads", self.leading.clone());

        let queued = By::<Gauge>::default();
        queued.get_or_create(&[("hardware", Hardware::Core.to_string())]).set(0);
        for (queue, length) in store.queued_jobs(1_000_000).await? {
            queued.get_or_create(&[("hardware", queue.hardware.to_string())]).inc_by(length.into());
        }
        all.register("jobs_queued", "Jobs that wait for an agent", queued);
        let offers = store.offers(Millis::now().before(lease)).await?;
        let mut gauge = |name: &str, help: &str, value: u32| {
            let gauge = Gauge::<i64>::default();
            gauge.set(value.into());
            all.register(name, help, gauge);
        };
        gauge("agents", "Agents that take jobs", offers.iter().map(|(_, count)| count).sum());
        let quarantined = offers.iter().map(|(offer, count)| offer.quarantined.len() as u32 * count);
        gauge("gpus_quarantined", "GPUs that failed their canary", quarantined.sum());
        if let Some(quota) = github_quota {
            gauge("github_quota_remaining", "Requests left in GitHub's hour", quota);
        }
        let mut text = String::new();
        prometheus_client::encoding::prometheus_text::encode(&mut text, &all).expect("a string takes any text");
        Ok(text)
    }
}
