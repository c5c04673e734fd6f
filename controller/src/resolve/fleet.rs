//! What the farm has for a run: the agents that are there, and those that its pools can start.

use crate::{Controller, Result, Role, signals::Signal};
use farm_core::model::{Fleet, NoFleet, Offer, ToolchainChoice, Trust};
use farm_store::Millis;
use std::time::Duration;
use tokio::time::Instant;

/// Agents that start together with a server, or come back to one, need a moment.
const AGENT_GRACE: Duration = Duration::from_secs(5);

impl Controller {
    /// `toolkits` are those that the run needs besides.
    pub(super) async fn fleet(&self, wish: &ToolchainChoice, toolkits: &[String], trust: Trust) -> Result<Fleet> {
        self.wanted
            .send_if_modified(|wanted| wanted.is_none() && wanted.replace((wish.clone(), toolkits.to_vec())).is_none());
        let (config, mut agents, began) =
            (&self.settings.config, self.signals.subscribe(Signal::Agents), Instant::now());
        loop {
            let mut offers = self.store.offers(Millis::now().before(config.lease())).await?;
            let pools = if self.settings.cluster.is_some() { self.store.pools().await? } else { Vec::new() };
            let is_starting = pools.iter().any(|pool| pool.offer.is_none());
            for (offer, size) in pools.into_iter().filter_map(|pool| Some((pool.offer?, pool.size))) {
                match offers.iter_mut().find(|(live, _)| *live == offer) {
                    Some((_, count)) => *count = size.max(*count),
                    None => offers.push((offer, size)),
                }
            }
            let offers =
                offers.into_iter().map(|(offer, count)| Offer { build_slots: offer.build_slots * count, ..offer });
            match Fleet::choose(&offers.collect::<Vec<_>>(), wish, trust) {
                // What a new pool has is known once its first pod has said so.
                _ if is_starting && began.elapsed() < config.agent_wait() => {}
                // An embedded agent may be installing its toolkit, and its command reports if that fails.
                Err(NoFleet::NoBuilder) if began.elapsed() < AGENT_GRACE || self.settings.role == Role::Embedded => {}
                chosen => return Ok(chosen?),
            }
            agents.wait().await;
        }
    }
}
