//! Turns what people call revisions into sources.

use crate::error::{Error, Result};
use farm_model::{
    Project, Source, Subject, Tier,
    source::{Merge, WORKTREE},
};
use farm_sources::{Location, Repo, Sources};
use std::sync::Arc;

pub(super) struct Resolved {
    pub subject: Subject,
    /// What the reader should know about how it was chosen.
    pub notes: Vec<String>,
}

impl Resolved {
    pub fn noting(mut self, note: String) -> Self {
        self.notes.insert(0, note);
        self
    }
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
    /// Head is merged into the tip of its base before the two are compared.
    pub merges: bool,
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
        Self {
            project,
            location,
            official: Vec::new(),
            unmerged: Tier::unmerged("by-hand"),
            in_tree: None,
            merges: false,
            repo: None,
        }
    }

    /// Opens the repository if any of the revisions is in it, and fetches them.
    pub fn prepare(&mut self, sources: &Sources, revisions: &[&str]) -> Result<()> {
        let mut in_git = Vec::new();
        for &revision in revisions.iter().filter(|revision| release_in(revision).is_none()) {
            in_git.extend(Merge::named(revision).map_or(vec![revision], |merge| vec![merge.onto, merge.head]));
        }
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
            None if let Some(merge) = Merge::named(revision) => {
                self.repo().source_of_merge(merge, folders, self.unmerged.clone())?
            }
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
        let mut notes = Vec::new();
        let mut all = match self.repo().last_release()? {
            Some(tag) if self.project.packages.is_empty() => {
                let tagged = self.source(sources, &tag)?;
                notes.push(format!("{} is the last release, {tag}.", tagged.label()));
                vec![tagged]
            }
            _ => sources.recent_releases(&self.project, releases)?,
        };
        all.retain(|release| release.revision() != newest.revision());
        all.push(newest);
        Ok(Resolved { subject: Subject::Survey(all), notes })
    }

    /// The names, if both are releases or tags. They must have been prepared.
    pub fn release_names(&self, names: [String; 2]) -> Option<[String; 2]> {
        let is_release = |name: &String| release_in(name).is_some() || !is_worktree(name) && self.repo().is_tag(name);
        names.iter().all(is_release).then_some(names)
    }

    /// Compares `tip` with what merging `head` into it gives. Both must have been prepared.
    pub fn merged(&self, sources: &Sources, tip: &str, head: &str) -> Result<Resolved> {
        if let Some(other) = [tip, head].into_iter().find(|it| release_in(it).is_some() || is_worktree(it)) {
            return Err(Error::BadInput(format!("--merge needs two commits, and `{other}` is none")));
        }
        let repo = self.repo();
        let (onto, head) = (&repo.commit(tip)?, &repo.commit(head)?);
        let (merged, notes) = match repo.merge_base(head, &[onto]) {
            Some(fork) if fork == *head => {
                return Err(Error::BadInput(format!("{head:.8} is in {onto:.8} already: check it without --merge")));
            }
            Some(fork) if fork == *onto => (head.clone(), Vec::new()),
            _ => {
                (Merge { onto, head }.name(), vec![format!("Head is {head:.8} as it would be merged into {onto:.8}.")])
            }
        };
        let subject = Subject::Check { base: Some(self.source(sources, onto)?), head: self.source(sources, &merged)? };
        Ok(Resolved { subject, notes })
    }

    /// A head that branched off is compared with where it did, so that others' changes are not held
    /// against it. A tag is compared as it is: releases branch off too.
    pub fn compare(&mut self, sources: &Sources, base: &str, head: &str) -> Result<Resolved> {
        self.prepare(sources, &[base, head])?;
        if self.merges {
            return self.merged(sources, base, head);
        }
        let mut base = base.to_owned();
        let mut notes = Vec::new();
        let has_history = |revision: &str| release_in(revision).is_none() && Merge::named(revision).is_none();
        if has_history(&base) && has_history(head) && !is_worktree(&base) && !self.repo().is_tag(&base) {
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
