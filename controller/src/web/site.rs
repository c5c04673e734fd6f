//! What the pages are made from.

use crate::{catalogue::Catalogue, config::Config, metrics::Metrics};
use axum::extract::State;
use farm_bot::Connection;
use farm_proto::Token;
use farm_sources::Sources;
use farm_store::Store;
use std::sync::Arc;

pub(super) type Shared = State<Arc<Site>>;

pub(crate) struct Site {
    pub config: Arc<Config>,
    pub store: Store,
    pub sources: Sources,
    pub catalogue: Arc<Catalogue>,
    pub metrics: Arc<Metrics>,
    pub github: Arc<Connection>,
    /// Each of them opens the pages.
    pub tokens: Vec<Token>,
}

impl Site {
    /// A page of the project's repository, if that is on GitHub.
    pub(super) fn upstream(&self, project: &str, page: &str) -> Option<String> {
        let watched = self.config.watch.get(project).map(|watch| &watch.repo);
        let repo = watched.or(self.config.projects.get(project)?.repo.as_ref())?;
        farm_github::is_repo_name(repo).then(|| format!("{}{repo}/{page}", self.github.settings.server()))
    }
}
