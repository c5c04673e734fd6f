//! Keeps one check going for the head of each pull request that is trusted, and none for any other.

use super::Watcher;
use crate::{Result, resolve::Pinned, signals::Signal};
use farm_core::model::{Enforcement, FollowUp, Goal, Posting, Priority, Run, text::one_line};
use farm_github::PullRequest;
use farm_store::{Effects, Millis, RunRow, RunState};

/// CCCL's own bot copies an approved head to this branch, with the pull request's number.
pub(super) const COPIES: &str = "pull-request/";

impl Watcher<'_> {
    pub(super) async fn last_check(&self, number: u64) -> Result<Option<RunRow>> {
        Ok(self.controller.store.latest_on(&self.topic("check", number)).await?)
    }

    pub(super) async fn is_behind(&self, pull: &PullRequest) -> Result<bool> {
        let last = self.last_check(pull.number).await?;
        Ok(match pull.is_open() {
            true => last.is_none_or(|run| run.head != pull.head.sha),
            false => last.is_some_and(|run| run.state == RunState::Running),
        })
    }

    /// Reads the pull request afresh, so that it does not matter which news came when.
    pub(super) async fn follow_pull(&self, number: u64) -> Result<Effects> {
        let (store, pull) = (&self.controller.store, self.github.pull_request(self.repo, number).await?);
        if !self.is_behind(&pull).await? {
            return Ok(Effects::default());
        }
        if let Some(old) = self.last_check(number).await? {
            let reason = if pull.is_open() { "the pull request was pushed to" } else { "the pull request was closed" };
            store.outdate_run(old.id, reason, Millis::now()).await?;
            self.controller.signals.send(Signal::Outcome(old.id.0));
        }
        let wanted = pull.is_open()
            && (self.is_copied(&pull).await?
                || (!pull.draft || self.watch.drafts) && self.is_by_trusted(&pull).await?);
        let waiting =
            if pull.is_open() && !wanted { format!("{} {}", pull.head.sha, Millis::now().0) } else { String::new() };
        let run = if wanted { Some(self.check(pull, Priority::PullRequest).await?) } else { None };
        Ok(Effects { run, marks: vec![(self.topic("waiting", number), waiting)], ..Effects::default() })
    }

    async fn is_by_trusted(&self, pull: &PullRequest) -> Result<bool> {
        Ok(self.watch.allows(pull.author())
            || self.watch.trust_writers && self.github.may_write(self.repo, pull.author()).await?)
    }

    async fn is_copied(&self, pull: &PullRequest) -> Result<bool> {
        let name = format!("refs/heads/{COPIES}{}", pull.number);
        let copies = if self.watch.trust_copies { self.github.branches(self.repo, COPIES).await? } else { Vec::new() };
        Ok(copies.iter().any(|branch| branch.name == name && branch.object.sha == pull.head.sha))
    }

    /// Whether this very head may be compiled without further approval.
    pub(super) async fn is_approved(&self, pull: &PullRequest) -> Result<bool> {
        let was_checked = self.last_check(pull.number).await?.is_some_and(|run| run.head == pull.head.sha);
        Ok(was_checked || self.is_copied(pull).await? || self.is_by_trusted(pull).await?)
    }

    pub(super) async fn check(&self, pull: PullRequest, priority: Priority) -> Result<Run> {
        let enforcement = if self.watch.block_merge { Enforcement::Blocking } else { Enforcement::Advisory };
        let (number, label) = (pull.number, format!("#{} {}", pull.number, one_line(&pull.title, 200)));
        let posting = Posting {
            quiet_when_clean: !self.watch.comment_when_clean && priority != Priority::Person,
            check_run: self.controller.settings.github.is_app().then_some(enforcement),
            ..self.posting("check", number, Some(pull.head.sha.clone()))
        };
        let pinned = Pinned { pull: Some(pull), ..self.pinned(number).await? };
        let run =
            self.controller.resolve(self.request(Goal::PullRequest { number, post: false }), Some(pinned)).await?;
        Ok(run.serving(priority, label, self.topic("check", number), FollowUp::Post(posting)))
    }
}
