//! Does work again whose blob was damaged or has gone. The jobs that made the blob and those that wait to use it are
//! removed from the run, so that planning asks for them again.

use super::parts::Parts;
use crate::error::Result;
use farm_model::{Digest, Outcome, Product};
use farm_store::{BATCH, Millis, RunId, StoredJob};
use std::collections::HashSet;

/// What one run has repaired. Each thing is tried once, so that a disk which damages all it gets cannot hold it up.
#[derive(Default)]
pub(super) struct Repairs {
    blobs: HashSet<Digest>,
    /// By job key, since a program that is built again may have another digest.
    builds: HashSet<Digest>,
}

fn is_fault(outcome: &Outcome) -> bool {
    matches!(outcome.product, Product::Fault(_))
}

fn inputs(stored: &StoredJob) -> impl Iterator<Item = &Digest> {
    stored.job.inputs().into_iter().chain(stored.trees.values())
}

impl Repairs {
    /// Looks for faults among `finished` that a lost blob explains. True if jobs were removed from the run.
    pub async fn repair(&mut self, parts: &Parts, run: RunId, finished: &[StoredJob]) -> Result<bool> {
        let faulted = finished.iter().filter(|stored| stored.outcome.as_ref().is_some_and(is_fault));
        let suspects: HashSet<_> = faulted.flat_map(inputs).filter(|blob| !self.blobs.contains(blob)).collect();
        let mut lost = HashSet::new();
        for blob in suspects {
            // The store dropped a damaged one when the agent asked for it.
            if !parts.store.touch_blob(blob, Millis::now()).await? {
                lost.insert(blob.clone());
            }
        }
        if lost.is_empty() {
            return Ok(false);
        }
        let mut jobs = Vec::new();
        for ids in parts.store.job_ids(run).await?.chunks(BATCH) {
            let stored = parts.store.stored_jobs(ids).await?;
            jobs.extend(
                stored.into_iter().filter(|stored| lost.iter().any(|blob| made(stored, blob) || needs(stored, blob))),
            );
        }
        let mut removed: Vec<&StoredJob> = Vec::new();
        for blob in &lost {
            let makers: Vec<_> = jobs.iter().filter(|stored| made(stored, blob)).collect();
            let is_tree = jobs.iter().any(|stored| stored.trees.values().any(|tree| tree == blob));
            let can_build_again = makers.iter().any(|maker| !self.builds.contains(&maker.job.key()));
            if is_tree || can_build_again || parts.catalogue.store_again(blob).await? {
                tracing::warn!("the blob {blob} is lost, so its work is done again");
                removed.extend(makers);
                removed.extend(jobs.iter().filter(|stored| needs(stored, blob)));
            }
        }
        parts.store.remove_jobs(&removed.iter().map(|stored| stored.id).collect::<Vec<_>>()).await?;
        let makers = removed.iter().filter(|stored| lost.iter().any(|blob| made(stored, blob)));
        self.builds.extend(makers.map(|maker| maker.job.key()));
        self.blobs.extend(lost);
        Ok(!removed.is_empty())
    }
}

fn made(stored: &StoredJob, blob: &Digest) -> bool {
    stored.outcome.as_ref().is_some_and(|outcome| outcome.blobs().contains(&blob))
}

/// Whether the job has failed for want of the blob, or is yet to.
fn needs(stored: &StoredJob, blob: &Digest) -> bool {
    stored.outcome.as_ref().is_none_or(is_fault) && inputs(stored).any(|input| input == blob)
}
