//! Keeps one check going for the head of each pull request that is trusted, and none for any other.

use crate::{
    error::Result,
    submit::Pinned,
    trust,
    watcher::{RunKind, Watcher},
};
use farm_github::PullRequest;
use farm_model::{FollowUp, Goal, Posting, Priority, Run, text::one_line};
use farm_store::{Effects, Millis, RunState, Signal};

/// The mark of a pull request that waits for approval. It holds the head, and since when.
pub(crate) fn waiting_mark(number: u64) -> String {
    format!("waiting {number}")
}

pub(crate) async fn is_behind(watcher: &Watcher<'_>, pull: &PullRequest) -> Result<bool> {
    let last = watcher.last_run(RunKind::Check, pull.number).await?;
    Ok(match pull.is_open() {
        true => last.is_none_or(|run| run.head != pull.head.sha),
        false => last.is_some_and(|run| run.state == RunState::Running),
    })
}

/// Reads the pull request afresh, so that it does not matter which news came when.
pub(crate) async fn follow(watcher: &Watcher<'_>, number: u64) -> Result<Effects> {
    let pull = watcher.github.pull_request(watcher.repo, number).await?;
    let mut effects = Effects::default();
    if !is_behind(watcher, &pull).await? {
        return Ok(effects);
    }
    if let Some(old) = watcher.last_run(RunKind::Check, number).await? {
        let reason = if pull.is_open() { "the pull request was pushed to" } else { "the pull request was closed" };
        watcher.bot.store.outdate_run(old.id, reason, Millis::now()).await?;
        watcher.bot.signals.send(Signal::Outcome(old.id.0));
    }
    let mut waiting = String::new();
    if pull.is_open() {
        if trust::is_checked_unasked(watcher, &pull).await? {
            effects.run = Some(check(watcher, pull, Priority::PullRequest).await?);
        } else {
            waiting = format!("{} {}", pull.head.sha, Millis::now().0);
        }
    }
    effects.marks.push(watcher.mark(&waiting_mark(number), waiting));
    Ok(effects)
}

pub(crate) async fn check(watcher: &Watcher<'_>, pull: PullRequest, priority: Priority) -> Result<Run> {
    let number = pull.number;
    let label = format!("#{number} {}", one_line(&pull.title, 200));
    let posting = Posting {
        quiet_when_clean: !watcher.watch.comment_when_clean && priority != Priority::Person,
        check_run: watcher.bot.github.settings.is_app().then(|| watcher.watch.enforcement()),
        ..watcher.posting(RunKind::Check, number, Some(pull.head.sha.clone()))
    };
    let mut request =
        watcher.request(Goal::PullRequest { number, post: false, head: None, comment_name: String::new() });
    // Whoever asks for a result that is there already doubts it.
    let last = watcher.last_run(RunKind::Check, number).await?;
    request.options.fresh = last.is_some_and(|run| run.head == pull.head.sha && run.state == RunState::Done);
    let pinned = Pinned { pull: Some(pull), ..watcher.pinned(number).await? };
    let run = watcher.bot.submitter.resolve(request, pinned).await?;
    Ok(run.serving(priority, label, watcher.topic(RunKind::Check, number), FollowUp::Post(posting)))
}
