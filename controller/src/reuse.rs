//! Decides whether an earlier outcome answers a job.

use crate::{Controller, Error, Result};
use farm_core::{
    Digest, Source,
    job::{Job, Outcome, Product},
    reads::Reads,
    source::Manifest,
};
use farm_store::{CacheKey, Millis};
use std::{collections::HashMap, sync::Arc};

/// One run's view of the cache. Its many builds share a few trees and read sets.
pub(crate) struct Reuse<'a> {
    controller: &'a Controller,
    manifests: HashMap<Digest, Manifest>,
    read_sets: HashMap<Digest, Arc<Reads>>,
    keys: HashMap<(Digest, Digest), Digest>,
}

impl<'a> Reuse<'a> {
    pub fn new(controller: &'a Controller) -> Self {
        Self { controller, manifests: HashMap::new(), read_sets: HashMap::new(), keys: HashMap::new() }
    }

    pub async fn recall(&mut self, job: &Job) -> Result<Option<Outcome>> {
        let (store, mut key) =
            (&self.controller.store, CacheKey { recipe: job.recipe(), tier: job.tier(), build: None });
        let Job::Build(build) = job else { return Ok(store.recall(&key, Millis::now()).await?) };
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
        if outcome.reused || !outcome.is_repeatable() {
            return Ok(());
        }
        let mut key = CacheKey { recipe: job.recipe(), tier: job.tier(), build: None };
        if let (Job::Build(build), Product::Built(built)) = (job, &outcome.product) {
            let Some(reads) = &built.reads else { return Ok(()) };
            let Some(inputs) = self.inputs(reads, &build.source).await? else { return Ok(()) };
            key.build = Some((reads.clone(), inputs));
        }
        Ok(self.controller.store.remember(&key, outcome, Millis::now()).await?)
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
