//! What controllers that share a database agree on, and tell each other.

use crate::{error::Result, store::Store, time::Millis};
use sqlx::{postgres::PgListener, query};

/// What other controllers announce.
pub struct News(PgListener);

impl Store {
    /// Takes or renews a role. False if another has it.
    pub async fn hold(&self, role: &str, holder: &str, now: Millis, until: Millis) -> Result<bool> {
        let upsert = "INSERT INTO leases (name, holder, until_ms) VALUES ($1, $2, $4)
                      ON CONFLICT (name) DO UPDATE SET holder = $2, until_ms = $4
                      WHERE leases.holder = $2 OR leases.until_ms <= $3";
        let upsert = query(upsert).bind(role).bind(holder).bind(now.0).bind(until.0);
        Ok(upsert.execute(&self.pool).await?.rows_affected() == 1)
    }

    pub async fn release_all(&self, holder: &str) -> Result<()> {
        query("DELETE FROM leases WHERE holder = $1").bind(holder).execute(&self.pool).await?;
        Ok(())
    }

    /// At most 8,000 bytes. It may be lost.
    pub async fn announce(&self, message: &str) -> Result<()> {
        query("SELECT 1 FROM pg_notify('farm', $1)").bind(message).execute(&self.pool).await?;
        Ok(())
    }

    /// `None` on SQLite.
    pub async fn listen(&self) -> Result<Option<News>> {
        let Some(url) = &self.postgres else { return Ok(None) };
        let mut listener = PgListener::connect(url).await?;
        listener.listen("farm").await?;
        Ok(Some(News(listener)))
    }
}

impl News {
    /// `None` once the connection is lost.
    pub async fn next(&mut self) -> Option<String> {
        // Whatever the error, the caller connects again.
        self.0.try_recv().await.ok().flatten().map(|message| message.payload().to_owned())
    }
}
