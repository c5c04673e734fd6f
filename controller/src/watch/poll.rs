//! Asks GitHub what has changed, and leaves an errand for each change.

use super::{Watcher, pulls::COPIES};
use crate::{Controller, Result, signals::Signal};
use farm_core::model::{Command, CommandComment, Task, TaskKind};
use farm_github::Comment;
use farm_store::Millis;
use jiff::{SignedDuration, Timestamp};
use std::sync::Arc;

/// GitHub's lists can lag behind its timestamps, so each poll looks back this far.
const OVERLAP: SignedDuration = SignedDuration::from_mins(5);
/// An older command is no longer meant, and may have been obeyed and forgotten.
const COMMAND_LIFE: SignedDuration = SignedDuration::from_hours(24);

#[derive(Default)]
struct Found {
    errands: Vec<Task>,
    marks: Vec<(String, String)>,
}

impl Controller {
    pub(crate) async fn poll_github(self: Arc<Self>) {
        let config = &self.settings.config;
        while !config.watch.is_empty() {
            for project in config.watch.keys() {
                if let Err(error) = async { self.watcher(project).await?.poll().await }.await {
                    tracing::warn!(%error, project, "cannot poll GitHub");
                    self.metrics.github_failures.inc();
                }
            }
            tokio::time::sleep(config.github.poll()).await;
        }
    }
}

impl Watcher<'_> {
    async fn poll(&self) -> Result<()> {
        let (began, mut found) = (self.began().await?, Found::default());
        self.poll_pulls(began, &mut found).await?;
        self.poll_comments(began, &mut found).await?;
        if self.watch.trust_copies {
            self.poll_copies(&mut found).await?;
        }
        if self.watch.merged {
            found.errands.extend(self.branch_errands().await?);
        }
        self.controller.store.add_errands(&found.errands, &found.marks, "", Millis::now()).await?;
        self.controller.signals.send(Signal::Mail);
        Ok(())
    }

    async fn time_of(&self, mark: &str) -> Result<Option<Timestamp>> {
        Ok(self.controller.store.mark(&self.own(mark)).await?.and_then(|time| time.parse().ok()))
    }

    /// When the project was first watched. Commands from before then were not for this farm.
    async fn began(&self) -> Result<Timestamp> {
        if let Some(began) = self.time_of("began").await? {
            return Ok(began);
        }
        let now = Timestamp::from_second(Timestamp::now().as_second()).expect("it is in range");
        self.controller.store.add_errands(&[], &[(self.own("began"), now.to_string())], "", Millis::now()).await?;
        Ok(now)
    }

    async fn poll_pulls(&self, began: Timestamp, found: &mut Found) -> Result<()> {
        let first = began - SignedDuration::from_hours(24 * i64::from(self.watch.backlog_days));
        let forgotten = Timestamp::now() - self.controller.settings.config.retention();
        let since = self.time_of("pulls").await?.map_or(first, |cursor| first.max(cursor - OVERLAP)).max(forgotten);
        let pulls = self.github.pulls_changed_since(self.repo, since).await?;
        found.marks.extend(pulls.first().map(|newest| (self.own("pulls"), newest.updated_at.to_string())));
        for pull in pulls.iter().rev() {
            if self.is_behind(pull).await? {
                // The last run tells apart a head that comes back within one second.
                let last = self.last_check(pull.number).await?.map(|run| (run.id.0, run.head.is_empty()));
                let state = (&pull.head.sha, pull.updated_at, pull.is_open(), pull.draft, last);
                let key = format!("pull {} {}", pull.number, farm_core::Digest::of_value(&state));
                found.errands.push(self.errand(key, TaskKind::Pull { number: pull.number }));
            }
        }
        Ok(())
    }

    async fn poll_comments(&self, began: Timestamp, found: &mut Found) -> Result<()> {
        let since = self.time_of("comments").await?.map_or(began, |cursor| cursor - OVERLAP);
        let comments =
            self.github.comments_changed_since(self.repo, since.max(Timestamp::now() - COMMAND_LIFE)).await?;
        found.marks.extend(comments.first().map(|newest| (self.own("comments"), newest.updated_at.to_string())));
        let mut commands: Vec<_> = comments.iter().filter(|comment| comment.created_at >= began).collect();
        commands.sort_by_key(|comment| comment.id);
        found.errands.extend(commands.into_iter().filter_map(|comment| self.order(comment, None)));
        Ok(())
    }

    pub(super) fn order(&self, comment: &Comment, issue_body: Option<String>) -> Option<Task> {
        let order = CommandComment {
            number: comment.number().filter(|_| comment.created_at >= Timestamp::now() - COMMAND_LIFE)?,
            comment: comment.id,
            author: comment.author().into(),
            written_unix: comment.created_at.as_second(),
            command: Command::find(&comment.body)?,
            issue_body,
        };
        Some(self.errand(format!("comment {}", comment.id), TaskKind::Obey(order)))
    }

    /// A copy's branch appears without the pull request changing.
    async fn poll_copies(&self, found: &mut Found) -> Result<()> {
        for branch in self.github.branches(self.repo, COPIES).await? {
            let Some(number) = branch.name.rsplit('/').next().and_then(|number| number.parse().ok()) else { continue };
            let waiting = self.controller.store.mark(&self.topic("waiting", number)).await?.unwrap_or_default();
            if waiting.starts_with(&branch.object.sha) {
                found.errands.push(self.errand(format!("copy {number} {waiting}"), TaskKind::Pull { number }));
            }
        }
        Ok(())
    }
}
