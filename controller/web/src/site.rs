//! What the pages are made from.

use crate::error::Result;
use axum::extract::State;
use farm_model::{Case, Looked, sweep::PublicFunctions};
use farm_proto::Token;
use farm_store::{RunId, Store};
use futures::future::BoxFuture;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

pub(crate) type Shared = State<Arc<Site>>;

pub struct Site {
    pub store: Store,
    pub farm: Box<dyn Farm>,
    /// By name, each with the address of its repository on GitHub, if it is there.
    pub projects: BTreeMap<String, Option<String>>,
    pub cases: Vec<Case>,
    /// After this long an agent that has not been heard from is gone.
    pub lease: Duration,
    pub is_public: bool,
    /// The name in `public_url`.
    pub host: Option<String>,
    /// Each of them opens the pages.
    pub tokens: Vec<Token>,
}

/// What the pages need beyond the store.
pub trait Farm: Send + Sync {
    /// In Prometheus's format.
    fn metrics(&self) -> BoxFuture<'_, Result<String>>;

    fn reached_by<'a>(&'a self, project: &'a str, run: RunId) -> BoxFuture<'a, Result<Reached>>;
}

/// What one run's builds of its head reached.
#[derive(Default)]
pub struct Reached {
    pub cases: BTreeSet<String>,
    /// Every file of the library.
    pub files: BTreeMap<String, Looked>,
    pub has_probes: bool,
    pub entry_points: Vec<PublicFunctions>,
}

impl Site {
    /// A page of the project's repository, if that is on GitHub.
    pub(crate) fn upstream(&self, project: &str, page: &str) -> Option<String> {
        Some(format!("{}/{page}", self.projects.get(project)?.as_ref()?))
    }
}
