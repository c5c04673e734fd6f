//! Outcomes that serve later jobs. A job sees those of merged code, and those of its own tier.

use crate::{
    columns::{json, parse},
    error::Result,
    store::Store,
    time::Millis,
};
use farm_model::{Digest, Outcome, Tier};
use sqlx::{query, query_as, query_scalar};
use std::collections::HashSet;

/// How many different sets of read files are tried for one build.
const READ_SETS: i64 = 64;

pub struct CacheKey {
    pub recipe: Digest,
    pub tier: Tier,
    /// For a build that serves every tree in which it would read the same.
    pub build: Option<BuildInputs>,
}

pub struct BuildInputs {
    /// The blob of what the build read.
    pub reads: Digest,
    /// The key of those files in a tree.
    pub key: Digest,
}

#[derive(sqlx::FromRow)]
struct Row {
    recipe: String,
    inputs: String,
    tier: String,
    reads: String,
    used_ms: i64,
    outcome: String,
}

impl CacheKey {
    fn reads(&self) -> &str {
        self.build.as_ref().map_or("", |build| build.reads.as_str())
    }

    fn inputs(&self) -> &str {
        self.build.as_ref().map_or("", |build| build.key.as_str())
    }
}

impl Store {
    pub async fn cache_outcome(&self, key: &CacheKey, outcome: &Outcome, now: Millis) -> Result<()> {
        self.put_row(&Row {
            recipe: key.recipe.to_string(),
            inputs: key.inputs().into(),
            tier: key.tier.as_str().into(),
            reads: key.reads().into(),
            used_ms: now.0,
            outcome: json(outcome)?,
        })
        .await
    }

    async fn put_row(&self, row: &Row) -> Result<()> {
        query(
            "INSERT INTO cache (recipe, inputs, tier, reads, used_ms, outcome) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (recipe, inputs, tier) DO UPDATE SET reads = $4, used_ms = $5, outcome = $6",
        )
        .bind(&row.recipe)
        .bind(&row.inputs)
        .bind(&row.tier)
        .bind(&row.reads)
        .bind(row.used_ms)
        .bind(&row.outcome)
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
        // An entry without a read set has an empty text there.
        Ok(rows.into_iter().filter_map(|reads| reads.try_into().ok()).collect())
    }

    /// An earlier outcome that `may_serve`, and whose blobs are all still there. That of merged code goes first.
    pub async fn cached_outcome(
        &self,
        key: &CacheKey,
        may_serve: impl Fn(&Outcome) -> bool,
        now: Millis,
    ) -> Result<Option<Outcome>> {
        let touch =
            "UPDATE cache SET used_ms = $5 WHERE recipe = $1 AND inputs = $2 AND tier IN ('', $3) AND reads = $4
                     RETURNING tier, outcome";
        let touch = query_as(touch).bind(key.recipe.as_str()).bind(key.inputs()).bind(key.tier.as_str());
        let mut rows: Vec<(String, String)> = touch.bind(key.reads()).bind(now.0).fetch_all(&self.pool).await?;
        rows.sort();
        for (_tier, outcome) in rows {
            let outcome: Outcome = parse(&outcome)?;
            if may_serve(&outcome) && self.touch_blobs_of(&outcome, now).await? {
                return Ok(Some(Outcome { reused: true, ..outcome }));
            }
        }
        Ok(None)
    }

    /// Up to `count` builds of a recipe that `may_serve`, whatever they read, the most recently used first.
    pub async fn recent_builds(
        &self,
        key: &CacheKey,
        count: u32,
        may_serve: impl Fn(&Outcome) -> bool,
        now: Millis,
    ) -> Result<Vec<Outcome>> {
        let select = "SELECT outcome FROM cache WHERE recipe = $1 AND tier IN ('', $2) ORDER BY used_ms DESC LIMIT $3";
        let select = query_scalar(select).bind(key.recipe.as_str()).bind(key.tier.as_str()).bind(i64::from(count));
        let rows: Vec<String> = select.fetch_all(&self.pool).await?;
        let mut builds = Vec::new();
        for row in rows {
            let outcome: Outcome = parse(&row)?;
            if may_serve(&outcome) && self.touch_blobs_of(&outcome, now).await? {
                builds.push(outcome);
            }
        }
        Ok(builds)
    }

    /// The most recently used outcomes, with their blobs, for as long as those fit into `max_bytes`. Gives their number.
    pub async fn copy_cache_to(&self, other: &Store, max_bytes: u64) -> Result<usize> {
        let select = "SELECT recipe, inputs, tier, reads, used_ms, outcome FROM cache ORDER BY used_ms DESC";
        let rows: Vec<Row> = query_as(select).fetch_all(&self.pool).await?;
        let mut copied = HashSet::new();
        let mut bytes = 0;
        for (count, row) in rows.iter().enumerate() {
            for digest in parse::<Outcome>(&row.outcome)?.blobs().into_iter().filter(|&it| copied.insert(it.clone())) {
                let Some(content) = self.blob(digest).await? else { continue };
                bytes += content.len() as u64;
                if bytes > max_bytes {
                    return Ok(count);
                }
                other.put_blob(content, Millis(row.used_ms)).await?;
            }
            other.put_row(row).await?;
        }
        Ok(rows.len())
    }

    async fn touch_blobs_of(&self, outcome: &Outcome, now: Millis) -> Result<bool> {
        for blob in outcome.blobs() {
            if !self.touch_blob(blob, now).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
