//! Whose code is compiled, and whose commands are obeyed. Compiling a pull request is running it.

use crate::{
    error::Result,
    watcher::{RunKind, Watcher},
};
use farm_github::PullRequest;

/// CCCL's own bot copies an approved head to this branch, with the pull request's number.
pub(crate) const COPIES: &str = "pull-request/";

pub(crate) async fn may_command(watcher: &Watcher<'_>, login: &str) -> Result<bool> {
    Ok(watcher.watch.allows(login) || watcher.github.may_write(watcher.repo, login).await?)
}

/// Whether this very head is checked without anyone asking.
pub(crate) async fn is_checked_unasked(watcher: &Watcher<'_>, pull: &PullRequest) -> Result<bool> {
    let is_ready = !pull.draft || watcher.watch.drafts;
    Ok(is_copied(watcher, pull).await? || is_ready && is_by_trusted(watcher, pull).await?)
}

/// Whether this very head may be compiled without further approval.
pub(crate) async fn is_approved(watcher: &Watcher<'_>, pull: &PullRequest) -> Result<bool> {
    let was_checked = watcher.last_run(RunKind::Check, pull.number).await?.is_some_and(|run| run.head == pull.head.sha);
    Ok(was_checked || is_copied(watcher, pull).await? || is_by_trusted(watcher, pull).await?)
}

async fn is_by_trusted(watcher: &Watcher<'_>, pull: &PullRequest) -> Result<bool> {
    Ok(watcher.watch.allows(pull.author())
        || watcher.watch.trust_writers && watcher.github.may_write(watcher.repo, pull.author()).await?)
}

async fn is_copied(watcher: &Watcher<'_>, pull: &PullRequest) -> Result<bool> {
    if !watcher.watch.trust_copies {
        return Ok(false);
    }
    let name = format!("refs/heads/{COPIES}{}", pull.number);
    let copies = watcher.github.branches(watcher.repo, COPIES).await?;
    Ok(copies.iter().any(|branch| branch.name == name && branch.object.sha == pull.head.sha))
}
