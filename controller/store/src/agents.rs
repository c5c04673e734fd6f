//! Which agents are there.

use crate::{Millis, Result, Store, json, parse};
use farm_core::fleet::Offer;
use sqlx::{query, query_as};

#[derive(Clone, Debug)]
pub struct AgentRow {
    pub name: String,
    pub offer: Offer,
    pub running: u32,
}

impl Store {
    pub async fn saw_agent(&self, owner: &str, name: &str, offer: &Offer, now: Millis) -> Result<()> {
        let upsert = "INSERT INTO agents (name, owner, offer, seen_ms) VALUES ($1, $2, $3, $4)
                      ON CONFLICT (name) DO UPDATE SET offer = $3, seen_ms = $4";
        query(upsert).bind(name).bind(owner).bind(json(offer)?).bind(now.0).execute(&self.pool).await?;
        Ok(())
    }

    /// Forgets an agent whose stream ended, unless it has been seen on a newer one.
    pub async fn lost_agent(&self, name: &str, last_seen: Millis) -> Result<()> {
        query("DELETE FROM agents WHERE name = $1 AND seen_ms <= $2")
            .bind(name)
            .bind(last_seen.0)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn forget_agents(&self, silent_since: Millis) -> Result<()> {
        query("DELETE FROM agents WHERE seen_ms < $1").bind(silent_since.0).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn agents(&self, owner: &str, seen_since: Millis) -> Result<Vec<AgentRow>> {
        let select = "SELECT name, offer, (SELECT count(*) FROM attempts WHERE agent = name AND state = 'running')
                      FROM agents WHERE owner = $1 AND seen_ms >= $2 ORDER BY name";
        let rows: Vec<(String, String, i64)> =
            query_as(select).bind(owner).bind(seen_since.0).fetch_all(&self.pool).await?;
        rows.into_iter()
            .map(|(name, offer, running)| Ok(AgentRow { name, offer: parse(&offer)?, running: running as u32 }))
            .collect()
    }
}
