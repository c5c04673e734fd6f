//! Forgets what is old.

use crate::{error::Result, store::Store, time::Millis};
use sqlx::query;

impl Store {
    /// Deletes the runs that ended before `cutoff`, a few at a time, with whatever else is as old.
    pub async fn forget_before(&self, cutoff: Millis) -> Result<()> {
        for delete in [
            "DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE ended_ms < $1 LIMIT 200)",
            "DELETE FROM outbox WHERE state IN ('posted', 'silent', 'shadow', 'dropped') AND due_ms < $1",
            "DELETE FROM tasks WHERE state = 'done' AND created_ms < $1",
            "DELETE FROM cache WHERE used_ms < $1",
            "DELETE FROM leases WHERE until_ms < $1",
        ] {
            query(delete).bind(cutoff.0).execute(&self.pool).await?;
        }
        Ok(())
    }
}
