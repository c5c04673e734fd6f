//! What the farm has for a run: the agents that are there, and those that its pools can start.

use crate::{config::Config, error::Result, settings::Role};
use farm_model::{Fleet, NoFleet, Offer, ToolchainChoice, Trust};
use farm_store::{Millis, Pool, Signal, Signals, Store};
use std::{sync::Arc, time::Duration};
use tokio::{sync::watch, time::Instant};

/// Agents that start together with a server, or come back to one, need a moment.
const AGENT_GRACE: Duration = Duration::from_secs(5);

/// What a request needs of agents.
#[derive(Clone, Default)]
pub(crate) struct Wanted {
    pub toolchain: ToolchainChoice,
    /// Those that the run needs besides.
    pub toolkits: Vec<String>,
}

pub(crate) struct Fleets {
    pub config: Arc<Config>,
    pub store: Store,
    pub signals: Signals,
    pub role: Role,
    pub has_pools: bool,
    /// What the first valid request needs, for an embedded agent to install.
    pub wanted: watch::Sender<Option<Wanted>>,
}

impl Fleets {
    pub(super) async fn choose(&self, wanted: Wanted, trust: Trust) -> Result<Fleet> {
        let mut agents = self.signals.subscribe(Signal::Agents);
        let disk_full = self.signals.subscribe(Signal::DiskFull);
        let began = Instant::now();
        self.wanted.send_if_modified(|first| first.is_none() && first.replace(wanted.clone()).is_none());
        loop {
            let pools = if self.has_pools { self.store.pools().await? } else { Vec::new() };
            let is_starting = pools.iter().any(|pool| pool.offer.is_none());
            match Fleet::choose(&self.offers(pools).await?, &wanted.toolchain, trust) {
                // What a new pool has is known once its first pod has said so.
                _ if is_starting && began.elapsed() < self.config.agent_wait() => {}
                // No agent can join then.
                Err(_) if disk_full.is_signalled() => return Err(farm_store::Error::DiskFull.into()),
                // An embedded agent may be installing its toolkit, and its command reports if that fails.
                Err(NoFleet::NoBuilder) if began.elapsed() < AGENT_GRACE || self.role == Role::Embedded => {}
                chosen => return Ok(chosen?),
            }
            agents.wait().await;
        }
    }

    /// Each distinct offer, with the cores of all agents that make it or could.
    async fn offers(&self, pools: Vec<Pool>) -> Result<Vec<Offer>> {
        let mut offers = self.store.offers(Millis::now().before(self.config.lease())).await?;
        for pool in pools {
            let Some(offer) = pool.offer else { continue };
            match offers.iter_mut().find(|(live, _)| *live == offer) {
                Some((_, count)) => *count = pool.size.max(*count),
                None => offers.push((offer, pool.size)),
            }
        }
        Ok(offers.into_iter().map(|(offer, count)| Offer { build_slots: offer.build_slots * count, ..offer }).collect())
    }
}
