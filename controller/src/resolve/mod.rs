//! Pins down every name in a request, so that what is stored never changes its meaning.

mod pull_request;
mod revisions;

use crate::{Controller, Error, Result, Role, next_change};
use farm_core::{
    Project,
    case::Form,
    fleet::{Fleet, NoFleet},
    request::{Goal, Request, Run},
};
use farm_sources::Location;
use farm_store::Millis;
use revisions::Revisions;
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::time::Instant;

/// Agents that start together with a server, or come back to one, need a moment.
const AGENT_GRACE: Duration = Duration::from_secs(5);

impl Controller {
    pub(crate) async fn resolve(&self, mut request: Request) -> Result<Run> {
        let project = Arc::new(self.settings.config.project(&request.project)?.clone());
        let cases = self.select_cases(&project.name, &request).await?;
        let mut revisions = Revisions::new(project.clone(), self.location(&project, &request));
        revisions.in_tree =
            cases.iter().find(|selected| selected.case.config.is_in_tree()).map(|selected| selected.case.name.clone());
        let mut comment_on = None;
        let (subject, notes) = match request.goal.clone() {
            Goal::Compare { base, head } => {
                self.with_sources(move |sources| revisions.compare(sources, &base, &head)).await?
            }
            Goal::Run { revision } => self.with_sources(move |sources| revisions.alone(sources, &revision)).await?,
            Goal::PullRequest { number, post } => {
                let (resolved, to) = self.pull_request(revisions, &request, number, post).await?;
                comment_on = to;
                resolved
            }
        };
        let mut dependencies = BTreeMap::new();
        if cases.iter().any(|selected| selected.case.config.form() == Form::CMake) {
            for (name, dependency) in &project.dependencies {
                let (location, revision) = (self.locate(&dependency.repo), dependency.revision.clone());
                let mut revisions =
                    Revisions::new(Arc::new(Project { include: vec![".".into()], ..Project::default() }), location);
                let fetched = self.with_sources(move |sources| {
                    revisions.prepare(sources, &[&revision])?;
                    revisions.source(sources, &revision)
                });
                let source =
                    fetched.await.map_err(|error| Error::BadInput(format!("the dependency {name}: {error}")))?;
                dependencies.insert(name.clone(), source);
            }
        }
        let wish = &mut request.toolchain;
        wish.compiler = wish.compiler.take().or(project.compiler.clone());
        wish.host_compiler = wish.host_compiler.take().or(project.host_compiler.clone());
        request.options.gpu_budget.get_or_insert(self.settings.config.gpu_budget_seconds);
        let fleet = self.fleet(&request).await?;
        Ok(Run { project, cases, subject, dependencies, fleet, options: request.options, notes, comment_on })
    }

    fn locate(&self, repo: &str) -> std::result::Result<Location, String> {
        if farm_github::is_repo_name(repo) {
            return Ok(Location::Url(format!(
                "{}{}.git",
                self.settings.github.server(),
                repo.trim_end_matches(".git")
            )));
        }
        Location::parse(repo).map_err(|error| error.to_string())
    }

    /// An error here counts only if a revision needs the repository.
    fn location(&self, project: &Project, request: &Request) -> std::result::Result<Location, String> {
        let Some(repo) = request.repo.as_ref().or(project.repo.as_ref()) else {
            return Err(format!("the project {} names no repository: pass --repo", project.name));
        };
        let location = self.locate(repo)?;
        if location.is_local() && request.repo.is_some() && !self.settings.local_repos {
            return Err(
                "this controller reads no paths, since it serves other machines: pass --repo URL or OWNER/NAME".into(),
            );
        }
        Ok(location)
    }

    async fn fleet(&self, request: &Request) -> Result<Fleet> {
        self.wish.send_replace(Some(request.toolchain.clone()));
        let (mut changes, deadline) = (self.changes.subscribe(), Instant::now() + AGENT_GRACE);
        loop {
            let agents =
                self.store.agents(&self.owner.name, Millis::now().before(self.settings.config.lease())).await?;
            let offers: Vec<_> = agents.into_iter().map(|agent| agent.offer).collect();
            match Fleet::choose(&offers, &request.toolchain, request.options.trusted) {
                // An embedded agent may be installing its toolkit, and its command reports if that fails.
                Err(NoFleet::NoBuilder) if Instant::now() < deadline || self.settings.role == Role::Embedded => {}
                chosen => return chosen.map_err(|error| Error::BadInput(error.to_string())),
            }
            next_change(&mut changes).await;
        }
    }
}
