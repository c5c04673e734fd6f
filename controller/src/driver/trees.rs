//! Packs the trees that builds need. Pull requests share their bases, so each is packed once.

use crate::{
    background::with_sources,
    error::{Error, Result},
};
use farm_model::{Digest, Outcome, Source};
use farm_sources::Sources;
use farm_store::{Millis, NewJob, Store};
use std::collections::HashMap;
use tokio::sync::Semaphore;

/// How many trees' archives are remembered.
const REMEMBERED: u64 = 10_000;
/// How many trees are packed at once. Each archive is in memory meanwhile.
const PACKED_AT_ONCE: usize = 8;

pub(crate) struct Trees {
    store: Store,
    sources: Sources,
    /// The archive of each tree that has been packed.
    archives: moka::sync::Cache<Digest, Digest>,
    packing: Semaphore,
}

enum Packed {
    Archive(Digest),
    Unavailable { reason: String },
}

impl Trees {
    pub fn new(store: Store, sources: Sources) -> Self {
        Self { store, sources, archives: moka::sync::Cache::new(REMEMBERED), packing: Semaphore::new(PACKED_AT_ONCE) }
    }

    /// A job whose tree cannot be had ends as a fault of the farm.
    pub(super) async fn attach(&self, jobs: &mut [NewJob]) -> Result<()> {
        let waiting = jobs.iter().filter(|new| new.outcome.is_none());
        let needed: HashMap<_, _> =
            waiting.flat_map(|new| new.job.trees()).map(|(_, source)| (&source.tree, source)).collect();
        // All are of one run.
        let is_for_a_wheel = jobs.first().is_some_and(|new| new.job.target().project.python.is_some());
        let mut packing = Vec::new();
        for source in needed.into_values() {
            packing
                .push(async move { Ok::<_, Error>((source.tree.clone(), self.pack(source, is_for_a_wheel).await?)) });
        }
        let packed: HashMap<_, _> = futures::future::try_join_all(packing).await?.into_iter().collect();
        for new in jobs.iter_mut().filter(|new| new.outcome.is_none()) {
            for (folder, source) in new.job.trees() {
                match &packed[&source.tree] {
                    Packed::Archive(archive) => drop(new.trees.insert(folder.into(), archive.clone())),
                    Packed::Unavailable { reason } => new.outcome = Some(Outcome::fault(reason)),
                }
            }
        }
        Ok(())
    }

    async fn pack(&self, source: &Source, is_for_a_wheel: bool) -> Result<Packed> {
        if let Some(archive) = self.archives.get(&source.tree)
            && self.store.touch_blob(&archive, Millis::now()).await?
        {
            return Ok(Packed::Archive(archive));
        }
        let _slot = self.packing.acquire().await.expect("it is never closed");
        let owned = source.clone();
        let pack = if is_for_a_wheel { Sources::archive_for_a_wheel } else { Sources::archive };
        let archive = match with_sources(&self.sources, move |sources| Ok(pack(sources, &owned)?)).await {
            Ok(content) => self.store.put_blob(content, Millis::now()).await?,
            Err(error) => return Ok(Packed::Unavailable { reason: error.to_string() }),
        };
        self.archives.insert(source.tree.clone(), archive.clone());
        Ok(Packed::Archive(archive))
    }
}
