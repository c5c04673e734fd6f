//! Tells apart the controllers that share a store.

use crate::{
    error::Result,
    settings::{Role, Settings},
};
use farm_store::{Millis, Store};
use std::{
    fs::{self, File},
    io,
    path::PathBuf,
};

pub(crate) struct Identity {
    /// Under which it drives runs and leads. A server on SQLite is alone, and keeps its name through a restart.
    pub name: String,
    /// Empty for a server. An embedded controller has its own, and holds a lock for as long as it lives.
    pub owner: String,
    pub(super) lock: Option<tempfile::NamedTempFile>,
    /// The folder of the locks.
    locks: PathBuf,
}

impl Identity {
    pub fn new(settings: &Settings) -> io::Result<Self> {
        let locks = settings.home.join("owners");
        if settings.role == Role::Server {
            let host = std::env::var("HOSTNAME").unwrap_or("controller".into());
            let own = settings.places.database.as_ref().map(|_| format!("{host}-{:08x}", rand::random::<u32>()));
            return Ok(Self { name: own.unwrap_or("controller".into()), owner: String::new(), lock: None, locks });
        }
        fs::create_dir_all(&locks)?;
        let lock = tempfile::Builder::new().prefix("").rand_bytes(12).tempfile_in(&locks)?;
        lock.as_file().lock()?;
        let owner = lock.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name: owner.clone(), owner, lock: Some(lock), locks })
    }

    /// Stops the runs of embedded controllers that have died.
    pub async fn stop_orphaned_runs(&self, store: &Store) -> Result<()> {
        for (id, owner) in store.foreign_runs().await? {
            let lock = self.locks.join(&owner);
            if !owner.is_empty() && !File::open(&lock).is_ok_and(|file| file.try_lock_shared().is_err()) {
                let reason = "interrupted; the same command goes on from its finished jobs";
                store.stop_run(id, reason, Millis::now()).await?;
                // It may be gone already, and one that nobody holds does no harm.
                fs::remove_file(lock).ok();
            }
        }
        Ok(())
    }
}
