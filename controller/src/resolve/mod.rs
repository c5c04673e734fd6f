//! Pins down every name in a request, so that what is stored never changes its meaning.

mod bisection;
mod fleet;
mod pull_request;
mod revisions;

use crate::{Controller, Error, Result};
use farm_core::model::{
    FollowUp, Form, Goal, Point, Project, Purpose, Request, Run, Source, Tier, ToolchainChoice, Trust,
    bisection::pattern,
};
use farm_sources::Location;
use revisions::Revisions;
use std::{collections::BTreeMap, sync::Arc};

/// How many releases a survey tries.
const SURVEYED: usize = 3;

/// What the bot has looked up already, and must not change under it.
pub(crate) struct Pinned {
    pub location: Location,
    pub unmerged: Tier,
    pub pull: Option<farm_github::PullRequest>,
    pub foreign_case: bool,
}

impl Controller {
    pub(crate) async fn resolve(&self, mut request: Request, pinned: Option<Pinned>) -> Result<Run> {
        let project = Arc::new(self.settings.config.project(&request.project)?.clone());
        let cases = self.select_cases(&project.name, &request).await?;
        let mut revisions = Revisions::new(project.clone(), self.location(&project, &request));
        revisions.in_tree =
            cases.iter().find(|selected| selected.case.config.is_in_tree()).map(|selected| selected.case.name.clone());
        let (mut purpose, mut pull) = (Purpose { trace: farm_proto::trace::current(), ..Purpose::default() }, None);
        if let Some(pinned) = pinned {
            (revisions.location, revisions.unmerged) = (Ok(pinned.location), pinned.unmerged);
            (pull, purpose.foreign_case) = (pinned.pull, pinned.foreign_case);
        }
        let wish = &mut request.toolchain;
        wish.compiler = wish.compiler.take().or(project.compiler.clone());
        wish.host_compiler = wish.host_compiler.take().or(project.host_compiler.clone());
        request.options.gpu_budget.get_or_insert(self.settings.config.gpu_budget_seconds);
        let (subject, notes) = match request.goal.clone() {
            Goal::Compare { base, head } => {
                self.with_sources(move |sources| revisions.compare(sources, &base, &head)).await?
            }
            Goal::Run { revision } => self.with_sources(move |sources| revisions.alone(sources, &revision)).await?,
            Goal::Bisect(asked) => {
                pattern(asked.pattern.as_deref())
                    .map_err(|error| Error::BadInput(format!("--match is no regular expression: {error}")))?;
                match asked.over_cuda_at.clone() {
                    None => {
                        self.with_sources(move |sources| bisection::over_revisions(revisions, sources, &asked)).await?
                    }
                    Some(revision) => {
                        let toolkits = bisection::toolkits(&asked)?;
                        let source = self.with_sources(move |sources| revisions.fetched(sources, &revision)).await?;
                        request.toolchain.cuda = Some(asked.bad.clone());
                        bisection::over_toolkits(&asked, self.with_each(&toolkits, &source, &request).await?)?
                    }
                }
            }
            Goal::Survey { revision } => {
                self.with_sources(move |sources| revisions.survey(sources, &revision, SURVEYED)).await?
            }
            Goal::PullRequest { .. } if let Some(pull) = pull => {
                self.with_sources(move |sources| pull_request::as_github_has_it(revisions, sources, &pull)).await?
            }
            Goal::PullRequest { number, post } => {
                let (resolved, posting) = self.pull_request(revisions, &request, number, post).await?;
                purpose.follow_up = posting.map_or(FollowUp::Nothing, FollowUp::Post);
                resolved
            }
        };
        let mut dependencies = BTreeMap::new();
        if cases.iter().any(|selected| selected.case.config.form() == Form::CMake) {
            for (name, dependency) in &project.dependencies {
                let (location, revision) = (self.locate(&dependency.repo), dependency.revision.clone());
                let mut revisions =
                    Revisions::new(Arc::new(Project { include: vec![".".into()], ..Project::default() }), location);
                let fetched = self.with_sources(move |sources| revisions.fetched(sources, &revision));
                let source =
                    fetched.await.map_err(|error| Error::BadInput(format!("the dependency {name}: {error}")))?;
                dependencies.insert(name.clone(), source);
            }
        }
        let trust = Trust { unconfined: request.options.trusted, merged: subject.is_merged() && !purpose.foreign_case };
        let fleet = self.fleet(&request.toolchain, &[], trust).await?;
        Ok(Run { project, cases, subject, dependencies, fleet, options: request.options, notes, purpose })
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

    /// A source with each of the toolkits that an agent has. The first and the last must be there.
    async fn with_each(&self, toolkits: &[String], source: &Source, request: &Request) -> Result<Vec<Point>> {
        let mut points = Vec::new();
        for (index, cuda) in toolkits.iter().enumerate() {
            let wish = ToolchainChoice { cuda: Some(cuda.clone()), ..request.toolchain.clone() };
            let trust = Trust { unconfined: request.options.trusted, merged: source.tier == Tier::MERGED };
            match self.fleet(&wish, toolkits, trust).await {
                Ok(fleet) => points.push(Point { toolchain: Some(fleet.toolchain), ..Point::of(source.clone()) }),
                Err(error) if index == 0 || index + 1 == toolkits.len() => return Err(error),
                Err(_) => {}
            }
        }
        Ok(points)
    }
}
