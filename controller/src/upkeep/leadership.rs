//! The leases that a server holds: one on its own name, which keeps its runs its own, and perhaps the leader's.

use super::{identity::Identity, sweeper::Sweeper};
use crate::{driver::Drivers, error::Result};
use farm_bot::{Bot, Outbox};
use farm_kubernetes::Cluster;
use farm_store::{Millis, Signals, Store};
use prometheus_client::metrics::gauge::Gauge;
use std::{sync::Arc, time::Duration};
use tokio::task::JoinSet;

pub(crate) struct Leadership {
    pub identity: Identity,
    pub store: Store,
    pub signals: Signals,
    pub cluster: Option<Arc<Cluster>>,
    pub drivers: Drivers,
    pub leading: Gauge,
    pub lease: Duration,
}

/// What only the leader does.
pub(crate) struct Duties {
    pub sweeper: Sweeper,
    pub outbox: Arc<Outbox>,
    pub bot: Arc<Bot>,
}

impl Leadership {
    pub async fn lead_when_chosen(self: Arc<Self>, duties: Duties) {
        let mut under_way = JoinSet::new();
        loop {
            let leads = self.leads().await;
            if leads && under_way.is_empty() {
                tracing::info!(name = self.identity.name, "leading");
                under_way = self.take_up(&duties);
            } else if !leads && !under_way.is_empty() {
                tracing::info!("no longer leading");
                under_way.shutdown().await;
            }
            self.leading.set(leads.into());
            if let Err(error) = self.adopt_runs().await {
                tracing::warn!(%error, "cannot look for runs to take up");
            }
            self.signals.prune();
            tokio::time::sleep(self.lease / 5).await;
        }
    }

    fn take_up(&self, duties: &Duties) -> JoinSet<()> {
        let mut under_way = JoinSet::new();
        under_way.spawn(duties.sweeper.clone().sweep_forever());
        under_way.spawn(duties.outbox.clone().deliver_forever());
        under_way.spawn(farm_bot::run_tasks(duties.bot.clone()));
        under_way.spawn(farm_bot::poll_forever(duties.bot.clone(), duties.outbox.failures.clone()));
        if let Some(cluster) = self.cluster.clone() {
            under_way.spawn(operate_pools(cluster, self.store.clone(), duties.sweeper.config.agent_wait()));
        }
        under_way
    }

    /// Takes up the runs of this controller's name, and those of controllers that have died.
    pub async fn adopt_runs(&self) -> Result<()> {
        self.hold(&self.identity.name).await?;
        for id in self.store.adopt_runs(&self.identity.name, Millis::now()).await? {
            if !self.drivers.is_driving(id) {
                tracing::info!(run = %id, "run resumed");
                self.drivers.start(id, self.store.request(id).await?);
            }
        }
        Ok(())
    }

    async fn hold(&self, role: &str) -> Result<bool> {
        let now = Millis::now();
        Ok(self.store.hold(role, &self.identity.name, now, now.after(self.lease)).await?)
    }

    /// Leading only saves work. Two leaders for a moment do nothing twice, because the store sees to that.
    async fn leads(&self) -> bool {
        let lease = self.lease;
        let held = async {
            match &self.cluster {
                Some(cluster) => {
                    cluster.hold_lease(&self.identity.name, lease).await.map_err(|error| error.to_string())
                }
                None => self.hold("leader").await.map_err(|error| error.to_string()),
            }
        };
        let held = tokio::time::timeout(lease / 2, held).await.unwrap_or_else(|_| Err("no answer".into()));
        held.inspect_err(|error| tracing::warn!(error, "cannot tell who leads")).unwrap_or(false)
    }

    /// This only saves the next controller a wait, so it may fail.
    pub async fn step_down(&self) {
        if let Some(lock) = &self.identity.lock {
            // A lock that nobody holds does no harm.
            std::fs::remove_file(lock.path()).ok();
            return;
        }
        if let Err(error) = self.store.release_all(&self.identity.name).await {
            tracing::warn!(%error, "cannot give up the leases");
        }
        if let Some(cluster) = &self.cluster
            && let Err(error) = cluster.release_lease(&self.identity.name).await
        {
            tracing::warn!(%error, "cannot give up the leader's lease");
        }
    }
}

async fn operate_pools(cluster: Arc<Cluster>, store: Store, agent_wait: Duration) {
    let mut operator = cluster.operator(&store, agent_wait);
    loop {
        if let Err(error) = operator.reconcile().await {
            tracing::warn!(%error, "cannot reconcile the pools");
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}
