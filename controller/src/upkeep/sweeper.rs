//! Takes jobs back from agents that have died, and ends those that no agent is left for.

use super::retention::Retention;
use crate::{config::Config, error::Result};
use farm_model::Queue;
use farm_store::{Millis, POLL, Signal, Signals, Store};
use prometheus_client::metrics::counter::Counter;
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};
use tokio::time::Instant;

/// What is old is forgotten once in so many sweeps.
const SWEEPS_PER_FORGETTING: u64 = 120;

#[derive(Clone)]
pub(crate) struct Sweeper {
    pub config: Arc<Config>,
    pub store: Store,
    pub signals: Signals,
    pub retention: Retention,
    pub faults: Counter,
}

impl Sweeper {
    pub(super) async fn sweep_forever(self) {
        let lease = self.config.lease();
        let mut unserved_since = HashMap::new();
        let mut last_sweep = None::<Instant>;
        for round in 0u64.. {
            let swept = async {
                // While the leader or the database was away, agents could renew nothing.
                if last_sweep.is_none_or(|last| last.elapsed() > lease / 2) {
                    self.store.extend_leases(Millis::now().after(lease)).await?;
                    unserved_since.clear();
                }
                self.expire_agents().await?;
                self.abandon_unserved(&mut unserved_since).await?;
                if round % SWEEPS_PER_FORGETTING == 0 { self.retention.forget_old().await } else { Ok(()) }
            };
            last_sweep = match swept.await {
                Ok(()) => Some(Instant::now()),
                Err(error) => {
                    tracing::warn!(%error, "upkeep failed");
                    None
                }
            };
            tokio::time::sleep(POLL).await;
        }
    }

    async fn expire_agents(&self) -> Result<()> {
        let now = Millis::now();
        let expired = self.store.expire_leases(now).await?;
        if !expired.is_empty() {
            self.faults.inc_by(expired.len() as u64);
            self.signals.outcomes(expired);
            self.signals.send(Signal::Queued);
        }
        Ok(self.store.forget_agents(now.before(self.config.agent_wait().max(self.config.lease()))).await?)
    }

    /// `unserved_since` has each queue with jobs and no agent.
    async fn abandon_unserved(&self, unserved_since: &mut HashMap<Queue, Instant>) -> Result<()> {
        let patience = self.config.agent_wait();
        let offers = self.store.offers(Millis::now().before(self.config.lease())).await?;
        let served: HashSet<_> = offers.iter().flat_map(|(offer, _)| offer.served_queues()).collect();
        let mut waiting = self.store.queued_jobs(1).await?;
        waiting.retain(|queue, _| !served.contains(queue));
        unserved_since.retain(|queue, _| waiting.contains_key(queue));
        for queue in waiting.into_keys() {
            if unserved_since.entry(queue.clone()).or_insert_with(Instant::now).elapsed() >= patience {
                let reason = format!("no agent that can do this has connected for {} s", patience.as_secs());
                let runs = self.store.abandon_queue(&queue, &reason).await?;
                self.faults.inc_by(runs.len() as u64);
                self.signals.outcomes(runs);
            }
        }
        Ok(())
    }
}
