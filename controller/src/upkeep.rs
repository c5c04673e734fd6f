//! Who this controller is, whether it leads, and what has died: agents, and other controllers.

use crate::{Controller, POLL, Result, Role, Settings, signals::Signal};
use farm_store::Millis;
use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use tokio::{task::JoinSet, time::Instant};

pub(crate) struct Identity {
    /// Under which it drives runs and leads. A server on SQLite is alone, and keeps its name through a restart.
    pub name: String,
    /// Empty for a server. An embedded controller has its own, and holds a lock for as long as it lives.
    pub owner: String,
    lock: Option<tempfile::NamedTempFile>,
}

fn owners(home: &Path) -> PathBuf {
    home.join("owners")
}

impl Identity {
    pub fn new(settings: &Settings) -> io::Result<Self> {
        if settings.role == Role::Server {
            let host = std::env::var("HOSTNAME").unwrap_or("controller".into());
            let own = settings.places.database.as_ref().map(|_| format!("{host}-{:08x}", rand::random::<u32>()));
            return Ok(Self { name: own.unwrap_or("controller".into()), owner: String::new(), lock: None });
        }
        fs::create_dir_all(owners(&settings.home))?;
        let lock = tempfile::Builder::new().prefix("").rand_bytes(12).tempfile_in(owners(&settings.home))?;
        lock.as_file().lock()?;
        let owner = lock.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name: owner.clone(), owner, lock: Some(lock) })
    }
}

impl Controller {
    pub(crate) async fn recover(self: &Arc<Self>) -> Result<()> {
        for (id, owner) in self.store.foreign_runs().await? {
            let lock = owners(&self.settings.home).join(&owner);
            if !owner.is_empty() && !File::open(&lock).is_ok_and(|file| file.try_lock_shared().is_err()) {
                let reason = "interrupted; the same command goes on from its finished jobs";
                self.store.stop_run(id, reason, Millis::now()).await?;
                fs::remove_file(lock).ok();
            }
        }
        if self.settings.role == Role::Server { self.adopt_runs().await } else { Ok(()) }
    }

    async fn hold(&self, role: &str) -> Result<bool> {
        let now = Millis::now();
        Ok(self.store.hold(role, &self.identity.name, now, now.after(self.settings.config.lease())).await?)
    }

    async fn adopt_runs(self: &Arc<Self>) -> Result<()> {
        self.hold(&self.identity.name).await?;
        for id in self.store.adopt_runs(&self.identity.name, Millis::now()).await? {
            if !self.driving.lock().expect("nothing panics while it is held").contains(&id) {
                tracing::info!(run = %id, "run resumed");
                self.start_driving(id, self.store.request(id).await?);
            }
        }
        Ok(())
    }

    /// Leading only saves work. Two leaders for a moment do nothing twice, because the store sees to that.
    async fn leads(&self) -> bool {
        let lease = self.settings.config.lease();
        let held = async {
            match &self.settings.cluster {
                Some(cluster) => {
                    cluster.hold_lease(&self.identity.name, lease).await.map_err(|error| error.to_string())
                }
                None => self.hold("leader").await.map_err(|error| error.to_string()),
            }
        };
        let held = tokio::time::timeout(lease / 2, held).await.unwrap_or_else(|_| Err("no answer".into()));
        held.inspect_err(|error| tracing::warn!(error, "cannot tell who leads")).unwrap_or(false)
    }

    pub(crate) async fn step_down(&self) {
        if let Some(lock) = &self.identity.lock {
            return drop(fs::remove_file(lock.path()));
        }
        self.store.release_all(&self.identity.name).await.ok();
        if let Some(cluster) = &self.settings.cluster {
            cluster.release_lease(&self.identity.name).await.ok();
        }
    }

    pub(crate) async fn keep_up(self: Arc<Self>) {
        // An embedded agent dies only with its controller, and a laptop that sleeps must not lose its jobs.
        if self.settings.role == Role::Embedded {
            return self.deliver_letters().await;
        }
        self.spawn(self.clone().keep_git_tokens());
        let mut duties = JoinSet::new();
        loop {
            match (self.leads().await, duties.is_empty()) {
                (true, true) => {
                    tracing::info!(name = self.identity.name, "leading");
                    duties.spawn(self.clone().sweep_forever());
                    duties.spawn(self.clone().deliver_letters());
                    duties.spawn(self.clone().run_errands());
                    duties.spawn(self.clone().poll_github());
                    duties.spawn(self.clone().operate_pools());
                }
                (false, false) => {
                    tracing::info!("no longer leading");
                    duties.shutdown().await;
                }
                _ => {}
            }
            self.metrics.leading.set((!duties.is_empty()).into());
            if let Err(error) = self.adopt_runs().await {
                tracing::warn!(%error, "cannot look for runs to take up");
            }
            self.signals.prune();
            tokio::time::sleep(self.settings.config.lease() / 5).await;
        }
    }

    async fn operate_pools(self: Arc<Self>) {
        let Some(cluster) = &self.settings.cluster else { return };
        let mut operator = cluster.operator(&self.store, self.settings.config.agent_wait());
        loop {
            if let Err(error) = operator.reconcile().await {
                tracing::warn!(%error, "cannot reconcile the pools");
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }

    pub(crate) async fn forget_old(&self) -> Result<()> {
        let (config, now) = (&self.settings.config, Millis::now());
        let cutoff = now.before(config.retention());
        self.store.forget_before(cutoff).await?;
        Ok(self.store.evict(config.cache_mib.saturating_mul(1 << 20), cutoff, now).await?)
    }

    async fn sweep_forever(self: Arc<Self>) {
        let (mut unserved, mut last_sweep) = (HashMap::new(), None::<Instant>);
        for round in 0u64.. {
            let lease = self.settings.config.lease();
            let swept = async {
                // While the leader or the database was away, agents could renew nothing.
                if last_sweep.is_none_or(|last| last.elapsed() > lease / 2) {
                    self.store.extend_leases(Millis::now().after(lease)).await?;
                    unserved.clear();
                }
                self.sweep(&mut unserved).await?;
                if round % 120 == 0 { self.forget_old().await } else { Ok(()) }
            };
            last_sweep =
                swept.await.inspect_err(|error| tracing::warn!(%error, "upkeep failed")).ok().map(|()| Instant::now());
            tokio::time::sleep(POLL).await;
        }
    }

    /// `unserved` has, for each queue with jobs and no agent, since when that is so.
    async fn sweep(&self, unserved: &mut HashMap<String, Instant>) -> Result<()> {
        let (config, now) = (&self.settings.config, Millis::now());
        let expired = self.store.expire_leases(now).await?;
        if !expired.is_empty() {
            self.metrics.faults.inc_by(expired.len() as u64);
            self.signals.outcomes(expired);
            self.signals.send(Signal::Queued);
        }
        self.store.forget_agents(now.before(config.agent_wait().max(config.lease()))).await?;
        let offers = self.store.offers(now.before(config.lease())).await?;
        let served: HashSet<_> = offers.iter().flat_map(|(offer, _)| offer.all_queues()).collect();
        let mut waiting = self.store.queue_lengths(1).await?;
        waiting.retain(|queue, _| !served.contains(queue));
        unserved.retain(|queue, _| waiting.contains_key(queue));
        for queue in waiting.into_keys() {
            if unserved.entry(queue.clone()).or_insert_with(Instant::now).elapsed() >= config.agent_wait() {
                let reason = format!("no agent that can do this has connected for {} s", config.agent_wait().as_secs());
                let runs = self.store.abandon_queue(&queue, &reason).await?;
                self.metrics.faults.inc_by(runs.len() as u64);
                self.signals.outcomes(runs);
            }
        }
        Ok(())
    }
}
