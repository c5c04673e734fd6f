//! Packs the trees that builds need. Pull requests share their bases, so each is packed once.

use crate::{Controller, Result};
use farm_core::model::{Digest, Job, Outcome, Source, folders::TREE};
use farm_store::{Millis, NewJob};
use std::collections::HashMap;

/// How many trees' archives are remembered.
const REMEMBERED: usize = 10_000;

impl Controller {
    /// A job whose tree cannot be had ends as a fault of the farm.
    pub(crate) async fn attach_trees(&self, jobs: &mut [NewJob]) -> Result<()> {
        let needed: HashMap<_, _> = jobs.iter().flat_map(trees_of).map(|(_, source)| (&source.tree, source)).collect();
        let packed =
            needed.into_values().map(async |source| Result::Ok((source.tree.clone(), self.archive_of(source).await?)));
        let packed: Vec<_> = packed.collect();
        let archives: HashMap<_, _> = futures::future::try_join_all(packed).await?.into_iter().collect();
        for new in jobs {
            let trees = trees_of(new)
                .into_iter()
                .map(|(name, source)| archives[&source.tree].clone().map(|archive| (name, archive)));
            match trees.collect() {
                Ok(trees) => new.trees = trees,
                Err(reason) => new.outcome = Some(Outcome::fault(reason)),
            }
        }
        Ok(())
    }

    /// The archive, or why there is none.
    async fn archive_of(&self, source: &Source) -> Result<std::result::Result<Digest, String>> {
        let archives = || self.archives.lock().expect("nothing panics while it is held");
        let (known, owned) = (archives().get(&source.tree).cloned(), source.clone());
        if let Some(archive) = known
            && self.store.touch_blob(&archive, Millis::now()).await?
        {
            return Ok(Ok(archive));
        }
        let archive = match self.with_sources(move |sources| Ok(sources.archive(&owned)?)).await {
            Ok(content) => self.store.put_blob(content, Millis::now()).await?,
            Err(error) => return Ok(Err(error.to_string())),
        };
        let mut archives = archives();
        if archives.len() >= REMEMBERED {
            archives.clear();
        }
        archives.insert(source.tree.clone(), archive.clone());
        Ok(Ok(archive))
    }
}

/// What an agent must unpack for the job, by folder name.
fn trees_of(new: &NewJob) -> Vec<(String, &Source)> {
    match &new.job {
        Job::Build(build) if new.outcome.is_none() => {
            let dependencies = build.dependencies.iter().map(|(name, source)| (name.clone(), source));
            dependencies.chain([(TREE.to_owned(), &build.source)]).collect()
        }
        _ => Vec::new(),
    }
}
