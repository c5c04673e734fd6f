//! Gives the pages what they need of the controller.

use crate::{
    background::with_sources, cache::Cache, catalogue::Catalogue, config::Config, error::Result, metrics::Metrics,
    submitter::public_functions_at,
};
use farm_bot::Connection;
use farm_model::{Job, Looked, Product, Project, Subject, text::is_within};
use farm_proto::Token;
use farm_sources::Sources;
use farm_store::{RunId, Store};
use farm_web::{Farm, Reached, Site};
use futures::{TryFutureExt, future::BoxFuture};
use std::{collections::BTreeSet, sync::Arc};

pub(crate) struct ForPages {
    pub config: Arc<Config>,
    pub store: Store,
    pub sources: Sources,
    pub catalogue: Arc<Catalogue>,
    pub metrics: Arc<Metrics>,
    pub github: Arc<Connection>,
}

impl ForPages {
    pub fn into_site(self, tokens: Vec<Token>) -> Site {
        Site {
            store: self.store.clone(),
            projects: self
                .config
                .projects
                .values()
                .map(|project| (project.name.clone(), self.upstream(project)))
                .collect(),
            cases: self.catalogue.cases().cloned().collect(),
            lease: self.config.lease(),
            is_public: self.config.public_pages,
            host: self.config.public_url.as_ref().and_then(|url| url.host_str()).map(String::from),
            tokens,
            farm: Box::new(self),
        }
    }

    fn upstream(&self, project: &Project) -> Option<String> {
        let repo = self.config.watch.get(&project.name).map(|watch| &watch.repo).or(project.repo.as_ref())?;
        farm_github::is_repo_name(repo).then(|| format!("{}{repo}", self.github.settings.server()))
    }

    async fn reach_of(&self, project: &Project, id: RunId) -> Result<Reached> {
        let mut reached = Reached::default();
        let Subject::Check { head, .. } = self.store.request(id).await?.subject else { return Ok(reached) };
        if let Some(packed) = self.catalogue.sweeps.of(project)? {
            let (project, head) = (project.clone(), head.clone());
            let take = move |sources: &_| public_functions_at(sources, &project, &packed.sweep, &head);
            reached.entry_points = with_sources(&self.sources, take).await?;
        }
        let cache = Cache::new(self.store.clone(), self.sources.clone());
        let manifest = cache.manifest(&head).await?;
        let own = manifest.keys().filter(|path| project.folders().iter().any(|folder| is_within(path, folder)));
        reached.files = own.map(|path| (path.clone(), Looked::Unread)).collect();
        let mut read_sets = BTreeSet::new();
        let mut line_tables = BTreeSet::new();
        for (job, outcome) in self.store.outcomes(&self.store.job_ids(id).await?).await?.into_values() {
            let (Job::Build(build), Product::Built(built)) = (job, outcome.product) else { continue };
            let case = &build.target.case;
            if build.source.tree == head.tree && built.code.is_some() && !case.is_for_a_header() {
                reached.has_probes |= case.generated().is_some();
                reached.cases.extend(case.generated().is_none().then(|| case.name.clone()));
                read_sets.extend(built.reads);
                line_tables.extend(built.lines);
            }
        }
        let mut raise = |path: &String, state: Looked| {
            if let Some(known) = reached.files.get_mut(path) {
                *known = state.max(*known);
            }
        };
        for blob in read_sets {
            cache
                .read_set(&blob)
                .await?
                .iter()
                .flat_map(|reads| &reads.files)
                .for_each(|path| raise(path, Looked::Read));
        }
        for blob in line_tables {
            cache.line_table(&blob).await?.iter().flatten().for_each(|(path, _)| raise(path, Looked::Exercised));
        }
        Ok(reached)
    }
}

impl Farm for ForPages {
    fn metrics(&self) -> BoxFuture<'_, std::result::Result<String, farm_web::Error>> {
        Box::pin(self.metrics.text(&self.store, self.config.lease(), self.github.quota()).err_into())
    }

    fn reached_by<'a>(
        &'a self,
        project: &'a str,
        run: RunId,
    ) -> BoxFuture<'a, std::result::Result<Reached, farm_web::Error>> {
        Box::pin(self.reach_of(&self.config.projects[project], run).err_into())
    }
}
