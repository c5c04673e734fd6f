//! Checks each merged commit, bisects what is new, and tells the pull request that brought it.

use super::Watcher;
use crate::{Error, Result};
use farm_core::{
    model::{Action, Bisect, CaseChoice, FollowUp, Goal, Place, Priority, Request, Suspect, Task, TaskKind, Thread},
    render::bot as wording,
};
use farm_sources::{Location, Repo};
use farm_store::{Effects, Millis, RunId};

/// After a long absence, older commits than these are checked as one.
const ONE_BY_ONE: usize = 50;

impl Watcher<'_> {
    pub(super) async fn branch(&self) -> Result<String> {
        match &self.watch.branch {
            Some(branch) => Ok(branch.clone()),
            None => Ok(self.github.repository(self.repo).await?.default_branch),
        }
    }

    /// The branch, and its newest commit.
    pub(super) async fn tip(&self) -> Result<(String, String)> {
        let branch = self.branch().await?;
        let mut similar = self.github.branches(self.repo, &branch).await?.into_iter();
        let found = similar.find(|other| other.name.strip_prefix("refs/heads/") == Some(&branch));
        let found = found.ok_or_else(|| Error::BadInput(format!("{} has no branch {branch}", self.repo)))?;
        Ok((branch, found.object.sha))
    }

    pub(super) async fn branch_errands(&self) -> Result<Vec<Task>> {
        let (known, (_, tip)) = (self.controller.store.mark(&self.own("tip")).await?, self.tip().await?);
        let moved =
            (known.as_ref() != Some(&tip)).then(|| self.errand(format!("branch {known:?} {tip}"), TaskKind::Branch));
        let period = Millis::now().0.checked_div(86_400_000 * i64::from(self.watch.drift_days));
        Ok(moved
            .into_iter()
            .chain(period.map(|period| self.errand(format!("drift {period}"), TaskKind::Drift)))
            .collect())
    }

    async fn with_mirror<T: Send + 'static>(
        &self,
        revision: String,
        work: impl FnOnce(&Repo) -> farm_sources::Result<T> + Send + 'static,
    ) -> Result<T> {
        let location = Location::Url(self.clone_url().await?);
        let work = move |sources: &farm_sources::Sources| {
            let repo = sources.open(location)?;
            repo.update(&[&revision])?;
            Ok(work(&repo)?)
        };
        self.controller.with_sources(work).await
    }

    pub(super) async fn last_release(&self) -> Result<Option<String>> {
        self.with_mirror("HEAD".into(), Repo::last_release).await
    }

    pub(super) async fn follow_branch(&self) -> Result<Effects> {
        let (known, (branch, tip)) = (self.controller.store.mark(&self.own("tip")).await?, self.tip().await?);
        let marks = vec![(self.own("tip"), tip.clone())];
        let Some(known) = known.filter(|known| *known != tip) else {
            return Ok(Effects { marks, ..Effects::default() });
        };
        // If the branch was rewritten and the known commit is gone, only the tip is new.
        let steps = move |repo: &Repo| repo.steps(&repo.find(&known).unwrap_or(format!("{tip}~1")), &tip);
        let mut steps = self.with_mirror(format!("refs/heads/{branch}"), steps).await?;
        if let Some(oldest) = steps.len().checked_sub(ONE_BY_ONE) {
            steps[oldest][0] = steps[0][0].clone();
            steps.drain(..oldest);
        }
        let errands = steps
            .into_iter()
            .map(|[base, head]| self.errand(format!("merged {head}"), TaskKind::Merged { base, head }));
        Ok(Effects { errands: errands.collect(), marks, ..Effects::default() })
    }

    async fn in_background(&self, request: Request, label: &str, sequel: FollowUp) -> Result<Effects> {
        let run = self.controller.resolve(request, Some(self.pinned(self.branch().await?).await?)).await?;
        Ok(Effects {
            run: Some(run.serving(Priority::Background, label.into(), String::new(), sequel)),
            ..Effects::default()
        })
    }

    pub(super) async fn check_merged(&self, base: &str, head: &str) -> Result<Effects> {
        let request = self.request(Goal::Compare { base: base.into(), head: head.into() });
        self.in_background(request, "merged", FollowUp::Investigate).await
    }

    /// Steps that are each too small to see add up against a release.
    pub(super) async fn check_drift(&self) -> Result<Effects> {
        let Some(release) = self.last_release().await? else { return Ok(Effects::default()) };
        let request = self.request(Goal::Compare { base: release.clone(), head: self.tip().await?.1 });
        self.in_background(request, &format!("drift since {release}"), FollowUp::Investigate).await
    }

    pub(super) fn bisection_of(&self, good: &str, bad: &str, suspect: &Suspect) -> Request {
        let pattern = Some(suspect.pattern.clone()).filter(|pattern| !pattern.is_empty());
        let goal =
            Goal::Bisect(Bisect { good: good.into(), bad: bad.into(), pattern, narrow: false, over_cuda_at: None });
        let mut request =
            Request { cases: vec![CaseChoice::Named(suspect.case.clone())], tags: Vec::new(), ..self.request(goal) };
        request.options.arches = suspect.arch.into_iter().collect();
        request
    }

    pub(super) async fn investigate(&self, good: &str, bad: &str, suspect: &Suspect) -> Result<Effects> {
        self.in_background(self.bisection_of(good, bad, suspect), &suspect.case, FollowUp::Blame).await
    }

    /// GitHub says which pull request it was: a commit's subject may name another.
    pub(super) async fn blame(&self, run: i64) -> Result<Effects> {
        let report = self.controller.store.report(RunId(run)).await?.unwrap_or_default();
        let Some(culprit) = report.bisection.as_ref().and_then(|bisected| bisected.culprit.as_ref()) else {
            return Ok(Effects::default());
        };
        let Some(pull) = self.github.merged_by(self.repo, culprit).await? else {
            tracing::warn!(culprit, run, "a regression came without a pull request, so nobody is told");
            return Ok(Effects::default());
        };
        let place = Place {
            number: pull.number,
            thread: Thread::Regression,
            slot: format!("{} {culprit}", self.project),
            head: None,
        };
        let body = wording::regression(&report, &self.branch().await?, self.controller.link(RunId(run)).as_deref());
        Ok(Effects { letters: vec![self.letter(Action::Comment { place, body, quiet: false })], ..Effects::default() })
    }
}
