//! Outcomes that serve later jobs. A job sees those of merged code, and those of its own tier.

use crate::{Millis, Result, Store, json, parse};
use farm_core::model::{Digest, Outcome, Tier};
use sqlx::{query, query_as, query_scalar};

/// How many different sets of read files are tried for one build.
const READ_SETS: i64 = 64;

pub struct CacheKey {
    pub recipe: Digest,
    pub tier: Tier,
    /// For a build: the blob of what it read, and the key of those files in its tree.
    pub build: Option<(Digest, Digest)>,
}

impl CacheKey {
    fn reads_and_inputs(&self) -> (&str, &str) {
        self.build.as_ref().map_or(("", ""), |(reads, inputs)| (reads.as_str(), inputs.as_str()))
    }
}

impl Store {
    pub async fn remember(&self, key: &CacheKey, outcome: &Outcome, now: Millis) -> Result<()> {
        let (reads, inputs) = key.reads_and_inputs();
        query(
            "INSERT INTO cache (recipe, inputs, tier, reads, used_ms, outcome) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (recipe, inputs, tier) DO UPDATE SET reads = $4, used_ms = $5, outcome = $6",
        )
        .bind(key.recipe.as_str())
        .bind(inputs)
        .bind(key.tier.as_str())
        .bind(reads)
        .bind(now.0)
        .bind(json(outcome)?)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// The blobs of what earlier builds of a recipe read, the most recently used first.
    pub async fn read_sets(&self, recipe: &Digest, tier: &Tier) -> Result<Vec<Digest>> {
        let select = "SELECT reads FROM cache WHERE recipe = $1 AND tier IN ('', $2) GROUP BY reads ORDER BY max(used_ms) DESC LIMIT $3";
        let rows: Vec<String> = query_scalar(select)
            .bind(recipe.as_str())
            .bind(tier.as_str())
            .bind(READ_SETS)
            .fetch_all(&self.pool)
            .await?;
        Ok(rows.into_iter().filter_map(|reads| reads.try_into().ok()).collect())
    }

    /// An earlier outcome, if all its blobs are still there.
    pub async fn recall(&self, key: &CacheKey, now: Millis) -> Result<Option<Outcome>> {
        let (reads, inputs) = key.reads_and_inputs();
        let touch =
            "UPDATE cache SET used_ms = $5 WHERE recipe = $1 AND inputs = $2 AND tier IN ('', $3) AND reads = $4
                     RETURNING tier, outcome";
        let touch =
            query_as(touch).bind(key.recipe.as_str()).bind(inputs).bind(key.tier.as_str()).bind(reads).bind(now.0);
        let rows: Vec<(String, String)> = touch.fetch_all(&self.pool).await?;
        let Some((_, outcome)) = rows.into_iter().min() else { return Ok(None) };
        let outcome: Outcome = parse(&outcome)?;
        for blob in outcome.blobs() {
            if !self.touch_blob(blob, now).await? {
                return Ok(None);
            }
        }
        Ok(Some(Outcome { reused: true, ..outcome }))
    }
}
