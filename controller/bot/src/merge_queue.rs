//! Checks what a merge queue is about to merge. Only someone with write access can put a commit there.

use crate::{
    error::Result,
    watcher::{RunKind, Watcher},
};
use farm_model::{FollowUp, Goal, Priority, Task, TaskKind};
use farm_store::Effects;

/// GitHub merges each pull request of a queue, on top of those ahead of it, in a branch `PREFIX/TARGET/pr-N-COMMIT`.
const PREFIX: &str = "gh-readonly-queue/";

struct Entry<'a> {
    /// The branch that it is to be merged into.
    target: &'a str,
    number: u64,
}

fn entry_of(branch: &str) -> Option<Entry<'_>> {
    let (target, own) = branch.strip_prefix(PREFIX)?.rsplit_once('/')?;
    Some(Entry { target, number: own.strip_prefix("pr-")?.split('-').next()?.parse().ok()? })
}

/// A queue hears only check runs, and only an App can make one.
fn can_answer(watcher: &Watcher) -> bool {
    watcher.bot.github.settings.is_app()
}

/// A poll and a webhook give the same task for one commit.
pub(crate) fn task_for(watcher: &Watcher, reference: &str, head: &str) -> Option<Task> {
    let branch = reference.strip_prefix("refs/heads/").filter(|branch| entry_of(branch).is_some())?;
    let kind = TaskKind::Queued { branch: branch.into(), head: head.into() };
    can_answer(watcher).then(|| watcher.task(format!("queued {head}"), kind))
}

pub(crate) async fn poll(watcher: &Watcher<'_>) -> Result<Vec<Task>> {
    let branches = if can_answer(watcher) { watcher.github.branches(watcher.repo, PREFIX).await? } else { Vec::new() };
    Ok(branches.iter().filter_map(|branch| task_for(watcher, &branch.name, &branch.object.sha)).collect())
}

pub(crate) async fn check(watcher: &Watcher<'_>, branch: &str, head: &str) -> Result<Effects> {
    let is_still_queued = watcher.github.branches(watcher.repo, branch).await?.iter().any(|it| it.object.sha == head);
    let Some(Entry { target, number }) = entry_of(branch).filter(|_| is_still_queued) else {
        return Ok(Effects::default());
    };
    let request = watcher.request(Goal::Compare { base: format!("refs/heads/{target}"), head: head.into() });
    // Its commit holds other pull requests too, so it shares no results with the pull request's own runs.
    let pinned = watcher.pinned(format!("queue {head}")).await?;
    let run = watcher.bot.submitter.resolve(request, pinned).await?;
    let follow_up = FollowUp::AnswerTheQueue { repo: watcher.repo.into(), enforcement: watcher.watch.enforcement() };
    let label = format!("#{number} in the merge queue");
    let run = run.serving(Priority::PullRequest, label, watcher.topic(RunKind::Queue, number), follow_up);
    Ok(Effects { run: Some(run), ..Effects::default() })
}
