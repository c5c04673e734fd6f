//! All that the bot asks of the controller.

use crate::error::Result;
use farm_github::PullRequest;
use farm_model::{Request, Run, Tier};
use farm_sources::Location;
use farm_store::RunId;
use futures::future::BoxFuture;

/// What the bot has looked up already, and must not change under it.
pub struct Pinned {
    pub location: Location,
    /// The tier of whatever turns out not to be merged.
    pub unmerged: Tier,
    pub pull: Option<PullRequest>,
    /// The case came from an issue.
    pub foreign_case: bool,
}

pub trait Submit: Send + Sync {
    /// Pins down every name in a request. The bot stores the run itself, together with the end of its task.
    fn resolve(&self, request: Request, pinned: Pinned) -> BoxFuture<'_, Result<Run>>;

    /// Starts work on a run that is stored.
    fn start(&self, id: RunId, run: Run);

    /// Fails if the request names cases or tags that are not there.
    fn check_cases(&self, request: Request) -> BoxFuture<'_, Result<()>>;

    fn project_of_case(&self, case: &str) -> Option<&str>;

    /// A run's page, if the pages have a public address.
    fn link(&self, run: RunId) -> Option<String>;
}
