//! Decides whether an earlier outcome answers a job.

use crate::{Controller, Error, Result};
use farm_core::model::{Build, Built, Digest, Job, Manifest, Outcome, Product, Reads, Source};
use farm_store::{CacheKey, Millis};
use std::{collections::HashMap, sync::Arc};

/// One run's view of the cache. Its many builds share a few trees and read sets.
pub(crate) struct Reuse<'a> {
    controller: &'a Controller,
    manifests: HashMap<Digest, Manifest>,
    read_sets: HashMap<Digest, Arc<Reads>>,
    keys: HashMap<(Digest, Digest), Digest>,
}

/// The key of this very job, which for a build includes its whole tree.
fn exact_key(job: &Job) -> CacheKey {
    let recipe = match job {
        Job::Build(build) => Digest::of_value(&(job.recipe(), &build.source.tree)),
        _ => job.recipe(),
    };
    CacheKey { recipe, tier: job.tier(), build: None }
}

impl<'a> Reuse<'a> {
    pub fn new(controller: &'a Controller) -> Self {
        Self { controller, manifests: HashMap::new(), read_sets: HashMap::new(), keys: HashMap::new() }
    }

    pub async fn recall(&mut self, job: &Job) -> Result<Option<Outcome>> {
        let (store, mut key) = (&self.controller.store, exact_key(job));
        let same = if job.may_be_reused() { store.recall(&key, Millis::now()).await? } else { None };
        let (None, Job::Build(build @ Build { exact: false, .. })) = (&same, job) else { return Ok(same) };
        key.recipe = job.recipe();
        for reads in store.read_sets(&key.recipe, &key.tier).await? {
            let Some(inputs) = self.inputs(&reads, &build.source).await? else { continue };
            key.build = Some((reads, inputs));
            if let Some(outcome) = store.recall(&key, Millis::now()).await? {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    }

    pub async fn remember(&mut self, job: &Job, outcome: &Outcome) -> Result<()> {
        if outcome.reused || !outcome.is_repeatable() || !job.may_be_reused() {
            return Ok(());
        }
        let (store, mut key) = (&self.controller.store, exact_key(job));
        store.remember(&key, outcome, Millis::now()).await?;
        if let (Job::Build(build), Product::Built(Built { reads: Some(reads), .. })) = (job, &outcome.product)
            && let Some(inputs) = self.inputs(reads, &build.source).await?
        {
            (key.recipe, key.build) = (job.recipe(), Some((reads.clone(), inputs)));
            store.remember(&key, outcome, Millis::now()).await?;
        }
        Ok(())
    }

    /// `None` once the blob has been evicted.
    pub async fn read_set(&mut self, blob: &Digest) -> Result<Option<Arc<Reads>>> {
        if !self.read_sets.contains_key(blob) {
            let Some(json) = self.controller.store.blob(blob).await? else { return Ok(None) };
            let reads =
                serde_json::from_slice(&json).map_err(|error| Error::Failed(format!("the blob {blob}: {error}")))?;
            self.read_sets.insert(blob.clone(), reads);
        }
        Ok(self.read_sets.get(blob).cloned())
    }

    /// The key of a read set in a source's tree.
    async fn inputs(&mut self, reads: &Digest, source: &Source) -> Result<Option<Digest>> {
        let pair = (reads.clone(), source.tree.clone());
        if !self.keys.contains_key(&pair) {
            let Some(reads) = self.read_set(reads).await? else { return Ok(None) };
            if !self.manifests.contains_key(&source.tree) {
                let owned = source.clone();
                let manifest = self.controller.with_sources(move |sources| Ok(sources.manifest(&owned)?)).await?;
                self.manifests.insert(source.tree.clone(), manifest);
            }
            self.keys.insert(pair.clone(), reads.key(&self.manifests[&source.tree]));
        }
        Ok(self.keys.get(&pair).cloned())
    }
}
