//! The controller: turns requests into runs, leases their jobs to agents, and reports.

mod catalogue;
mod config;
mod dispatch;
mod driver;
mod grpc;
mod metrics;
mod outbox;
mod resolve;
mod reuse;
pub mod server;
mod signals;
mod trees;
mod upkeep;
mod watch;
mod web;

pub use config::Config;
pub use farm_github::Settings as GitHubSettings;

use catalogue::Catalogue;
use farm_core::model::{Digest, ToolchainChoice};
use farm_github::GitHub;
use farm_kubernetes::Cluster;
use farm_proto::Token;
use farm_sources::Sources;
use farm_store::{Millis, Places, RunId, Store};
use signals::Signals;
use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::sync::{OnceCell, mpsc, watch::Sender};
use tokio_util::sync::CancellationToken;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller can mend this.
    #[error("{0}")]
    BadInput(String),
    #[error(transparent)]
    NoFleet(#[from] farm_core::fleet::NoFleet),
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    GitHub(#[from] farm_github::Error),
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

#[derive(Default)]
pub struct Settings {
    pub home: PathBuf,
    pub config: Config,
    pub places: Places,
    pub github: farm_github::Settings,
    /// For people. Agents may use it too.
    pub token: Option<Token>,
    pub agent_token: Option<Token>,
    /// Opens the pages, and nothing else.
    pub pages_token: Option<Token>,
    pub cluster: Option<Cluster>,
    /// Whether callers may name paths on this machine as repositories.
    pub local_repos: bool,
    pub role: Role,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    /// Watches GitHub, and takes up the runs that an earlier server left.
    Server,
    /// Lives inside one command, and shares the database with other such commands.
    #[default]
    Embedded,
}

pub struct Controller {
    settings: Settings,
    identity: upkeep::Identity,
    store: Store,
    sources: Sources,
    catalogue: Catalogue,
    github: OnceCell<GitHub>,
    signals: Signals,
    dispatcher: mpsc::Sender<dispatch::Event>,
    metrics: metrics::Metrics,
    driving: Mutex<HashSet<RunId>>,
    planning_turn: tokio::sync::Mutex<()>,
    /// The archive of each tree that has been packed.
    archives: Mutex<HashMap<Digest, Digest>>,
    /// The toolchain, and the further toolkits, that the first valid request needs.
    wanted: Sender<Option<(ToolchainChoice, Vec<String>)>>,
    stopping: CancellationToken,
}

/// How soon a change that nobody announced is noticed.
const POLL: Duration = Duration::from_millis(500);

impl Controller {
    /// Opens the store and takes up what is unfinished in it.
    pub async fn start(settings: Settings) -> Result<Arc<Self>> {
        let unusable = |error: &dyn std::error::Error| {
            Error::BadInput(match (&settings.places.database, &settings.places.blobs) {
                (None, None) => {
                    format!(
                        "cannot keep state in {}: {error}. Set FARM_HOME to another folder",
                        settings.home.display()
                    )
                }
                _ => format!("cannot open the store: {error}. Check FARM_DATABASE_URL and FARM_BLOBS_URL"),
            })
        };
        let identity = upkeep::Identity::new(&settings).map_err(|error| unusable(&error))?;
        let store =
            Store::open(&settings.home, &settings.places, &identity.owner).await.map_err(|error| unusable(&error))?;
        let sources = Sources::new(settings.home.join("sources"));
        settings.github.token.iter().for_each(|token| sources.authorize(settings.github.server(), token.clone()));
        let ((dispatcher, events), (signals, announcements)) = (mpsc::channel(4096), Signals::new(store.is_shared()));
        let controller = Arc::new(Self {
            catalogue: Catalogue::load(&settings.config)?,
            github: OnceCell::new(),
            metrics: metrics::Metrics::default(),
            driving: Mutex::default(),
            planning_turn: Default::default(),
            archives: Mutex::default(),
            wanted: Sender::new(None),
            stopping: CancellationToken::new(),
            identity,
            store,
            sources,
            signals,
            dispatcher,
            settings,
        });
        if controller.settings.role == Role::Server {
            controller.check_watches().await?;
        }
        controller.recover().await?;
        controller.spawn(controller.clone().dispatch(events));
        controller.spawn(controller.clone().exchange_news(announcements));
        controller.spawn(controller.clone().keep_up());
        Ok(controller)
    }

    /// Resolves once a valid request waits for an agent, so that bad input installs no toolkit.
    pub async fn agent_wanted(&self) -> (ToolchainChoice, Vec<String>) {
        let mut wanted = self.wanted.subscribe();
        wanted.wait_for(Option::is_some).await.ok().and_then(|wanted| wanted.clone()).unwrap_or_default()
    }

    /// Stops all work. Unfinished runs stay in the store, for whichever controller comes next.
    pub async fn stop(&self) {
        self.stopping.cancel();
        tokio::time::timeout(Duration::from_secs(3), self.step_down()).await.ok();
    }

    #[tracing::instrument(skip_all)]
    async fn submit(self: &Arc<Self>, request: farm_core::request::Request) -> Result<RunId> {
        if self.settings.role == Role::Embedded {
            self.forget_old().await?;
        }
        let run = self.resolve(request, None).await?;
        let id = self.store.create_run(&self.identity.name, &run, Millis::now()).await?;
        tracing::info!(run = %id, title = run.title(), "run submitted");
        self.start_driving(id, run);
        Ok(id)
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }

    async fn github(&self) -> farm_github::Result<&GitHub> {
        let timeout = self.settings.config.github.timeout();
        self.github.get_or_try_init(|| async { GitHub::new(&self.settings.github, timeout) }).await
    }

    /// Calls git or pip off the async threads.
    async fn with_sources<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Sources) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let sources = self.sources.clone();
        tokio::task::spawn_blocking(move || work(&sources)).await.map_err(|error| Error::Failed(error.to_string()))?
    }

    /// A run's page, if the pages have a public address.
    fn link(&self, run: RunId) -> Option<String> {
        self.settings.config.public_url.as_ref().map(|url| format!("{}/runs/{run}", url.as_str().trim_end_matches('/')))
    }
}

/// One second, doubling with each try, up to five minutes.
fn backoff(tries: u32) -> Duration {
    Duration::from_secs((1 << tries.min(9)).min(300))
}
