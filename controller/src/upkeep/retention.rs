//! Keeps the store within its limits of age and size.

use crate::{config::Config, error::Result};
use farm_store::{Millis, Store};
use std::time::Duration;

#[derive(Clone)]
pub(crate) struct Retention {
    store: Store,
    max_age: Duration,
    max_blob_bytes: u64,
}

impl Retention {
    pub fn new(store: Store, config: &Config) -> Self {
        Self { store, max_age: config.retention(), max_blob_bytes: config.cache_mib.saturating_mul(1 << 20) }
    }

    pub async fn forget_old(&self) -> Result<()> {
        let now = Millis::now();
        let cutoff = now.before(self.max_age);
        self.store.forget_before(cutoff).await?;
        Ok(self.store.evict(self.max_blob_bytes, cutoff, now).await?)
    }
}
