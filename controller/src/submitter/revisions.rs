//! Turns what people call revisions into sources.

use crate::error::{Error, Result};
use farm_core::model::{Project, Source, Subject, Tier, source::WORKTREE};
use farm_sources::{Location, Repo, Sources};
use std::sync::Arc;

pub(super) struct Resolved {
    pub subject: Subject,
    /// What the reader should know about how it was chosen.
    pub notes: Vec<String>,
}

pub(super) struct Revisions {
    pub project: Arc<Project>,
    pub location: std::result::Result<Location, String>,
    /// The repositories whose main branch and tags count as merged. A fork is none of them.
    pub official: Vec<Location>,
    /// The tier of whatever turns out not to be merged.
    pub unmerged: Tier,
    /// A selected case that needs more of the tree than its headers.
    pub in_tree: Option<String>,
    repo: Option<Repo>,
}

pub(super) fn release_in(revision: &str) -> Option<&str> {
    revision
        .split_once(':')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("pypi"))
        .map(|(_, version)| version.trim())
}

fn is_worktree(revision: &str) -> bool {
    revision == "." || revision.eq_ignore_ascii_case(WORKTREE)
}

impl Revisions {
    pub fn new(project: Arc<Project>, location: std::result::Result<Location, String>) -> Self {
        Self { project, location, official: Vec::new(), unmerged: Tier::unmerged("by-hand"), in_tree: None, repo: None }
    }

    /// Opens the repository if any of the revisions is in it, and fetches them.
    pub fn prepare(&mut self, sources: &Sources, revisions: &[&str]) -> Result<()> {
        let in_git: Vec<_> = revisions.iter().copied().filter(|revision| release_in(revision).is_none()).collect();
        if !in_git.is_empty() {
            let repo = sources.open(self.location.clone().map_err(Error::BadInput)?)?;
            repo.update(&in_git)?;
            self.repo = Some(repo);
        }
        Ok(())
    }

    pub fn repo(&self) -> &Repo {
        self.repo.as_ref().expect("`prepare` saw a git revision")
    }

    pub fn tier(&self, commit: &str) -> Tier {
        self.repo().tier_in_project(commit, &self.official, &self.unmerged)
    }

    pub fn folders(&self) -> Vec<String> {
        if self.in_tree.is_some() { self.project.folders_with_tree() } else { self.project.folders().to_vec() }
    }

    pub fn source(&self, sources: &Sources, revision: &str) -> Result<Source> {
        let folders = &self.folders();
        Ok(match release_in(revision) {
            Some(_) if let Some(case) = &self.in_tree => {
                let advice = "name commits, or choose other cases with --case or --tag";
                return Err(Error::BadInput(format!(
                    "the case `{case}` needs the repository's files, which a release lacks: {advice}"
                )));
            }
            Some(version) => sources.release(&self.project, version)?,
            None if is_worktree(revision) => self.repo().snapshot(folders, self.unmerged.clone())?,
            None => {
                let repo = self.repo();
                let commit = repo.commit(revision)?;
                // Starting git is most of the time between a submission and its first job.
                let (source, tier) = std::thread::scope(|scope| {
                    let tier = scope.spawn(|| self.tier(&commit));
                    (repo.source(&commit, folders, self.unmerged.clone()), tier.join().expect("it does not panic"))
                });
                Source { tier, ..source? }
            }
        })
    }

    pub fn fetched(&mut self, sources: &Sources, revision: &str) -> Result<Source> {
        self.prepare(sources, &[revision])?;
        self.source(sources, revision)
    }

    pub fn alone(&mut self, sources: &Sources, revision: &str) -> Result<Resolved> {
        Ok(Resolved {
            subject: Subject::Check { base: None, head: self.fetched(sources, revision)? },
            notes: Vec::new(),
        })
    }

    pub fn survey(&mut self, sources: &Sources, revision: &str, releases: usize) -> Result<Resolved> {
        let newest = self.fetched(sources, revision)?;
        let mut all = match self.repo().last_release()? {
            Some(tag) if self.project.packages.is_empty() => vec![self.source(sources, &tag)?],
            _ => sources.recent_releases(&self.project, releases)?,
        };
        all.retain(|release| release.revision() != newest.revision());
        all.push(newest);
        Ok(Resolved { subject: Subject::Survey(all), notes: Vec::new() })
    }

    /// The names, if both are releases or tags. They must have been prepared.
    pub fn release_names(&self, names: [String; 2]) -> Option<[String; 2]> {
        let is_release = |name: &String| release_in(name).is_some() || !is_worktree(name) && self.repo().is_tag(name);
        names.iter().all(is_release).then_some(names)
    }

    /// A head that branched off is compared with where it did, so that others' changes are not held
    /// against it. A tag is compared as it is: releases branch off too.
    pub fn compare(&mut self, sources: &Sources, base: &str, head: &str) -> Result<Resolved> {
        self.prepare(sources, &[base, head])?;
        let mut base = base.to_owned();
        let mut notes = Vec::new();
        if release_in(&base).or(release_in(head)).is_none() && !is_worktree(&base) && !self.repo().is_tag(&base) {
            let repo = self.repo();
            let from = repo.commit(&base)?;
            let to = repo.commit(if is_worktree(head) { "HEAD" } else { head })?;
            match repo.merge_base(&to, &[&from]) {
                Some(fork) if fork != from && (fork != to || is_worktree(head)) => {
                    notes.push(format!("Compared with {fork:.8}, where {head} branched off {base}."));
                    base = fork;
                }
                Some(_) => {}
                None => notes.push(format!(
                    "{base} and {head} have no common history in this clone, and are compared as they are."
                )),
            }
        }
        let subject = Subject::Check { base: Some(self.source(sources, &base)?), head: self.source(sources, head)? };
        Ok(Resolved { subject, notes })
    }
}
