//! Finds a pull request's head, and the commit at which it left its target branch.

use super::revisions::{Resolved, Revisions};
use crate::{
    background::with_sources,
    error::{Error, Result},
};
use farm_bot::Connection;
use farm_github::{PullRequest, is_repo_name};
use farm_model::{Place, Posting, Request, Subject, Thread, Tier, source::is_object_id};
use farm_sources::{Location, Sources};

pub(super) struct FoundPull {
    pub resolved: Resolved,
    /// Set if the report is to be posted.
    pub posting: Option<Posting>,
    pub opened_by: Option<String>,
}

pub(super) struct Asked {
    pub number: u64,
    pub post: bool,
    /// The commit to check, if not the pull request's present head.
    pub head: Option<String>,
    pub comment_name: String,
}

/// For `check --pr`. The bot has read its pull requests already.
pub(super) async fn find(
    connection: &Connection,
    sources: &Sources,
    mut revisions: Revisions,
    request: &Request,
    Asked { number, post, head, comment_name }: Asked,
) -> Result<FoundPull> {
    if let Some(other) = head.as_ref().filter(|head| !is_object_id(head)) {
        return Err(Error::BadInput(format!("with --pr, --head takes a commit's full id, and `{other}` is none")));
    }
    let github = &connection.settings;
    if post && !github.has_credentials() {
        return Err(Error::BadInput(
            "--post needs a token that may write comments: set GITHUB_TOKEN for the controller".into(),
        ));
    }
    let in_clone = matches!(revisions.location.clone().map_err(Error::BadInput)?, Location::Local(_));
    let named = [&request.repo, &revisions.project.repo].into_iter().flatten().find_map(|repo| {
        let name = repo.strip_prefix(&github.server()).or_else(|| repo.strip_prefix("git@github.com:")).unwrap_or(repo);
        Some(name.trim_end_matches('/').trim_end_matches(".git").to_owned()).filter(|name| is_repo_name(name))
    });
    revisions.unmerged = Tier::unmerged(&format!("{}#{number}", named.as_ref().unwrap_or(&revisions.project.name)));
    let configured = github.api_url.is_some() || github.has_credentials();
    let Some(repo) = named.filter(|_| configured || !in_clone) else {
        if post || !in_clone {
            return Err(Error::BadInput("--pr needs to know the repository on GitHub: pass --repo OWNER/NAME".into()));
        }
        let resolved = with_sources(sources, move |sources| from_clone_alone(revisions, sources, number, head)).await?;
        return Ok(FoundPull { resolved, posting: None, opened_by: None });
    };
    let read = async { connection.client().await?.pull_request(&repo, number).await };
    let mut pull = read.await.map_err(|error| match error {
        farm_github::Error::Refused { .. } => Error::BadInput(format!(
            "cannot read pull request {number} of {repo}. {error}. Check the number, --repo and GITHUB_TOKEN"
        )),
        _ => Error::Failed(format!("cannot read pull request {number} of {repo}. {error}")),
    })?;
    if !in_clone {
        revisions.location =
            Ok(Location::parse(&pull.base.repo.clone_url).map(|(Location::Local(url) | Location::Url(url))| {
                Location::Url(if url.starts_with('/') { format!("file://{url}") } else { url })
            })?);
    }
    let slot = format!("check {}", revisions.project.name);
    let place = Place { number, thread: Thread::Report, comment_name, slot, head: Some(pull.head.sha.clone()) };
    let earlier_head = head.filter(|head| !head.eq_ignore_ascii_case(&pull.head.sha));
    let is_posted = post && earlier_head.is_none();
    let posting = is_posted.then_some(Posting { watch: None, repo, place, quiet_when_clean: false, check_run: None });
    let opened_by = Some(pull.author().into());
    let note = earlier_head.map(|head| {
        let newest = std::mem::replace(&mut pull.head.sha, head);
        format!("The pull request has moved on to {newest:.8}, so this report is not posted.")
    });
    let mut resolved = with_sources(sources, move |sources| as_github_has_it(revisions, sources, &pull)).await?;
    resolved.notes.extend(note);
    Ok(FoundPull { resolved, posting, opened_by })
}

pub(super) fn as_github_has_it(mut revisions: Revisions, sources: &Sources, pull: &PullRequest) -> Result<Resolved> {
    let number = pull.number;
    revisions.prepare(sources, &[&format!("refs/pull/{number}/head"), &pull.head.sha])?;
    let repo = revisions.repo();
    let head = repo.find(&pull.head.sha).ok_or_else(|| missing_head(number))?;
    let branch = &pull.base.branch;
    let tips = [
        format!("refs/heads/{branch}"),
        format!("origin/{branch}"),
        format!("upstream/{branch}"),
        pull.base.sha.clone(),
    ];
    let tips: Vec<_> = tips.iter().filter_map(|tip| repo.find(tip)).collect();
    let tips: Vec<_> = tips.iter().map(String::as_str).collect();
    if revisions.merges {
        // A clone may have several copies of the branch, and the one that holds all the others is its tip.
        let newest = tips
            .iter()
            .copied()
            .reduce(|one, other| if repo.merge_base(one, &[other]).as_deref() == Some(one) { other } else { one });
        return revisions.merged(sources, newest.unwrap_or(branch), &head);
    }
    // Once merged, the head is in the branch, and only GitHub remembers where the branch was.
    let base = repo
        .merge_base(&head, &tips)
        .filter(|base| *base != head)
        .or_else(|| repo.merge_base(&head, &[&repo.find(&pull.base.sha)?]));
    against(&revisions, sources, base, &head, Vec::new())
}

fn from_clone_alone(
    mut revisions: Revisions,
    sources: &Sources,
    number: u64,
    head: Option<String>,
) -> Result<Resolved> {
    let name = head.unwrap_or(format!("refs/pull/{number}/head"));
    revisions.prepare(sources, &[&name])?;
    let repo = revisions.repo();
    let head = repo.find(&name).ok_or_else(|| missing_head(number))?;
    if let Some(tip) = repo.mainline().filter(|_| revisions.merges) {
        return revisions.merged(sources, &tip, &head);
    }
    let base = repo.mainline().and_then(|tip| repo.merge_base(&head, &[&tip])).filter(|base| *base != head);
    let note = "Without GITHUB_TOKEN, the pull request is read from the clone and taken to be for its main branch.";
    against(&revisions, sources, base, &head, vec![note.into()])
}

fn against(
    revisions: &Revisions,
    sources: &Sources,
    base: Option<String>,
    head: &str,
    notes: Vec<String>,
) -> Result<Resolved> {
    let base = base.ok_or_else(|| {
        Error::BadInput(
            "cannot tell where the pull request branched off: fetch more history, or use --base and --head".into(),
        )
    })?;
    let subject =
        Subject::Check { base: Some(revisions.source(sources, &base)?), head: revisions.source(sources, head)? };
    Ok(Resolved { subject, notes })
}

fn missing_head(number: u64) -> Error {
    let refspec = format!("+refs/pull/{number}/head:refs/pull/{number}/head");
    Error::BadInput(format!(
        "the repository lacks the head of pull request {number}: run `git fetch origin {refspec}` in it"
    ))
}
