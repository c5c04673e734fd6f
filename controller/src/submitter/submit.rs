//! Takes requests from people and from the bot.

use super::resolve::Resolver;
use crate::{driver::Drivers, error::Result, upkeep::Retention};
use farm_bot::Pinned;
use farm_model::{Request, Run};
use farm_store::{Millis, RunId, Store};
use futures::{FutureExt, future::BoxFuture};

pub(crate) struct Submitter {
    pub resolver: Resolver,
    pub store: Store,
    pub drivers: Drivers,
    /// Set where no leader forgets what is old, so that each submission does.
    pub retention: Option<Retention>,
}

impl Submitter {
    #[tracing::instrument(skip_all)]
    pub async fn submit(&self, request: Request) -> Result<RunId> {
        if let Some(retention) = &self.retention {
            retention.forget_old().await?;
        }
        let run = self.resolver.resolve(request, None).await?;
        let id = self.store.create_run(self.drivers.name(), &run, Millis::now()).await?;
        tracing::info!(run = %id, title = run.title(), "run submitted");
        self.drivers.start(id, run);
        Ok(id)
    }
}

impl farm_bot::Submit for Submitter {
    fn resolve(&self, request: Request, pinned: Pinned) -> BoxFuture<'_, farm_bot::Result<Run>> {
        async move { Ok(self.resolver.resolve(request, Some(pinned)).await?) }.boxed()
    }

    fn start(&self, id: RunId, run: Run) {
        self.drivers.start(id, run);
    }

    fn check_cases(&self, request: Request) -> BoxFuture<'_, farm_bot::Result<()>> {
        async move {
            // A repository's own suites are known only once a revision is.
            let project = self.resolver.config.project(&request.project)?;
            if !project.is_described_by_its_repository() {
                self.resolver.catalogue.select(project, &request).await?;
            }
            Ok(())
        }
        .boxed()
    }

    fn project_of_case(&self, name: &str) -> Option<&str> {
        let case = self.resolver.catalogue.cases().find(|case| case.name.eq_ignore_ascii_case(name))?;
        Some(&case.config.project)
    }

    fn link(&self, run: RunId) -> Option<String> {
        self.resolver.config.link(run)
    }
}
