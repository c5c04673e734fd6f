//! The controller: turns requests into runs, leases their jobs to agents, and reports.

mod catalogue;
mod config;
mod driver;
mod grpc;
mod outbox;
mod resolve;
mod reuse;
pub mod server;
mod upkeep;
mod web;

pub use config::Config;
pub use farm_github::Settings as GitHubSettings;

use catalogue::Catalogue;
use farm_core::toolchain::Wish;
use farm_github::GitHub;
use farm_proto::Token;
use farm_sources::{GitToken, Sources};
use farm_store::{Millis, RunId, Store};
use std::{path::PathBuf, sync::Arc, time::Duration};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller can mend this.
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Store(#[from] farm_store::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<farm_sources::Error> for Error {
    fn from(error: farm_sources::Error) -> Self {
        match error {
            farm_sources::Error::Unknown(message) => Self::BadInput(message),
            other => Self::Failed(other.to_string()),
        }
    }
}

pub struct Settings {
    pub home: PathBuf,
    pub config: Config,
    pub github: farm_github::Settings,
    pub token: Option<Token>,
    /// Whether callers may name paths on this machine as repositories.
    pub local_repos: bool,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Takes up the runs that an earlier server left.
    Server,
    /// Lives inside one command, and shares the database with other such commands.
    Embedded,
}

pub struct Controller {
    settings: Settings,
    /// Whose runs, agents and queues are this controller's.
    owner: upkeep::Owner,
    store: Store,
    sources: Sources,
    catalogue: Catalogue,
    github: tokio::sync::OnceCell<GitHub>,
    changes: watch::Sender<()>,
    /// The toolchain, and the further toolkits, that the first valid request needs.
    wanted: watch::Sender<Option<(Wish, Vec<String>)>>,
    stopping: CancellationToken,
}

/// How soon a change made by another process is noticed.
const POLL: Duration = Duration::from_millis(500);

impl Controller {
    /// Opens the store and takes up what is unfinished in it.
    pub async fn start(settings: Settings) -> Result<Arc<Self>> {
        let unusable = |error: &dyn std::error::Error| {
            Error::BadInput(format!(
                "cannot keep state in {}: {error}. Set FARM_HOME to another folder",
                settings.home.display()
            ))
        };
        let store = Store::open(&settings.home).await.map_err(|error| unusable(&error))?;
        let git_token = settings.github.token.clone().map(|token| GitToken { server: settings.github.server(), token });
        let controller = Arc::new(Self {
            owner: upkeep::Owner::new(&settings.home, settings.role).map_err(|error| unusable(&error))?,
            sources: Sources::new(settings.home.join("sources"), git_token),
            catalogue: Catalogue::load(&settings.config)?,
            github: Default::default(),
            changes: watch::Sender::new(()),
            wanted: watch::Sender::new(None),
            stopping: CancellationToken::new(),
            store,
            settings,
        });
        controller.recover().await?;
        controller.spawn(controller.clone().keep_up());
        controller.spawn(controller.clone().deliver_comments());
        Ok(controller)
    }

    /// Resolves once a valid request waits for an agent, so that bad input installs no toolkit.
    pub async fn agent_wanted(&self) -> (Wish, Vec<String>) {
        self.wanted
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|wanted| wanted.clone())
            .unwrap_or_default()
    }

    /// Stops all work. Unfinished runs stay in the store.
    pub fn stop(&self) {
        self.stopping.cancel();
        self.owner.release();
    }

    async fn submit(self: &Arc<Self>, request: farm_core::request::Request) -> Result<RunId> {
        self.store.evict(self.settings.config.cache_mib.saturating_mul(1 << 20), Millis::now()).await?;
        let run = self.resolve(request).await?;
        let id = self.store.create_run(&self.owner.name, &run, Millis::now()).await?;
        tracing::info!(run = %id, title = run.title(), "run submitted");
        self.spawn(self.clone().drive(id, run));
        Ok(id)
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }

    /// Wakes whatever waits on the store.
    fn changed(&self) {
        self.changes.send_replace(());
    }

    async fn github(&self) -> std::result::Result<&GitHub, farm_github::Error> {
        self.github.get_or_try_init(|| async { GitHub::new(&self.settings.github) }).await
    }

    /// Calls git or pip off the async threads.
    async fn with_sources<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Sources) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let sources = self.sources.clone();
        tokio::task::spawn_blocking(move || work(&sources)).await.map_err(|error| Error::Failed(error.to_string()))?
    }
}

async fn next_change(changes: &mut watch::Receiver<()>) {
    tokio::time::timeout(POLL, changes.changed()).await.ok();
}
