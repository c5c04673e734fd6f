//! Notices what has died: agents, and earlier controllers.

use crate::{Controller, POLL, Result, Role};
use farm_store::Millis;
use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};
use tokio::time::Instant;

/// A server has the empty name. An embedded controller has its own, and holds a lock for as long as it lives.
pub(crate) struct Owner {
    pub name: String,
    lock: Option<tempfile::NamedTempFile>,
}

fn owners(home: &Path) -> PathBuf {
    home.join("owners")
}

impl Owner {
    pub fn new(home: &Path, role: Role) -> io::Result<Self> {
        if role == Role::Server {
            return Ok(Self { name: String::new(), lock: None });
        }
        fs::create_dir_all(owners(home))?;
        let lock = tempfile::Builder::new().prefix("").rand_bytes(12).tempfile_in(owners(home))?;
        lock.as_file().lock()?;
        Ok(Self { name: lock.path().file_name().unwrap_or_default().to_string_lossy().into_owned(), lock: Some(lock) })
    }

    pub fn queue(&self, queue: &str) -> String {
        format!("{}/{queue}", self.name)
    }

    pub fn release(&self) {
        self.lock.iter().for_each(|lock| drop(fs::remove_file(lock.path())));
    }
}

impl Controller {
    pub(crate) async fn recover(self: &Arc<Self>) -> Result<()> {
        if self.settings.role == Role::Server {
            self.store.extend_leases(Millis::now().after(self.settings.config.lease())).await?;
        }
        for (id, owner) in self.store.running_runs().await? {
            let lock = owners(&self.settings.home).join(&owner);
            if owner == self.owner.name {
                tracing::info!(run = %id, "run resumed");
                self.spawn(self.clone().drive(id, self.store.request(id).await?));
            } else if !owner.is_empty() && !File::open(&lock).is_ok_and(|file| file.try_lock_shared().is_err()) {
                let reason = "interrupted; the same command goes on from its finished jobs";
                self.store.stop_run(id, reason, Millis::now()).await?;
                fs::remove_file(lock).ok();
            }
        }
        Ok(())
    }

    pub(crate) async fn keep_up(self: Arc<Self>) {
        let mut unserved = HashMap::new();
        loop {
            tokio::time::sleep(POLL).await;
            if let Err(error) = self.sweep(&mut unserved).await {
                tracing::warn!(%error, "upkeep failed");
            }
        }
    }

    /// `unserved` has, for each queue with jobs and no agent, since when that is so.
    async fn sweep(&self, unserved: &mut HashMap<String, Instant>) -> Result<()> {
        let (config, now) = (&self.settings.config, Millis::now());
        // An embedded agent dies only with its controller, and a laptop that sleeps must not lose its jobs.
        if self.settings.role == Role::Embedded {
            return Ok(());
        }
        if self.store.expire_leases(now).await? > 0 {
            self.changed();
        }
        self.store.forget_agents(now.before(config.agent_wait())).await?;
        let agents = self.store.agents(&self.owner.name, now.before(config.lease())).await?;
        let served: HashSet<_> =
            agents.iter().flat_map(|agent| agent.offer.all_queues()).map(|queue| self.owner.queue(&queue)).collect();
        let mut waiting = self.store.waiting_queues().await?;
        waiting.retain(|queue| queue.starts_with(&self.owner.queue("")) && !served.contains(queue));
        unserved.retain(|queue, _| waiting.contains(queue));
        for queue in waiting {
            if unserved.entry(queue.clone()).or_insert_with(Instant::now).elapsed() >= config.agent_wait() {
                let reason = format!("no agent that can do this has connected for {} s", config.agent_wait().as_secs());
                self.store.abandon_queue(&queue, &reason).await?;
                self.changed();
            }
        }
        Ok(())
    }
}
