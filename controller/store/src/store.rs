//! The handle on the database and the blobs. The other files add the queries.

use crate::error::Result;
use farm_model::Queue;
use object_store::ObjectStore;
use sqlx::{Any, AnyPool, Transaction};
use std::{path::Path, sync::Arc};
use tokio::sync::Semaphore;

#[derive(Clone)]
pub struct Store {
    pub(crate) pool: AnyPool,
    /// The URL, on PostgreSQL.
    pub(crate) postgres: Option<Arc<str>>,
    pub(crate) objects: Arc<dyn ObjectStore>,
    /// Where uploads lie until their digest is known.
    pub(crate) upload_folder: Arc<Path>,
    /// Limits how many uploads are copied to the blobs at once.
    pub(crate) copy_slots: Arc<Semaphore>,
    /// Empty for a server. Runs, agents and outbox entries of other owners are left alone.
    pub(crate) owner: Arc<str>,
}

impl Store {
    /// Whether other controllers may be using it, and tell of their changes.
    pub fn is_shared(&self) -> bool {
        self.postgres.is_some()
    }

    /// On SQLite the transaction holds the write lock from its start, so that it never fails halfway.
    pub(crate) async fn begin(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.pool.begin_with(if self.is_shared() { "BEGIN" } else { "BEGIN IMMEDIATE" }).await?)
    }

    /// A queue's name in the database, which keeps the queues of owners apart.
    pub(crate) fn name_of(&self, queue: &Queue) -> String {
        format!("{}/{queue}", self.owner)
    }

    /// `None` for a queue of another owner.
    pub(crate) fn queue_named(&self, name: &str) -> Option<Queue> {
        name.strip_prefix(&*self.owner)?.strip_prefix('/')?.parse().ok()
    }

    pub async fn ping(&self) -> Result<()> {
        sqlx::query("SELECT 1").execute(&self.pool).await?;
        Ok(())
    }
}
