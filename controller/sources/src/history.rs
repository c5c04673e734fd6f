//! A stretch of first-parent history, with what each commit changed.

use crate::{Error, Location, Repo, Result, Sources, tree};
use farm_core::{
    Source,
    bisect::{Commit, MAX_POINTS, Point},
    source::{OnMain, Origin, Tier},
};
use std::collections::HashMap;

impl Sources {
    /// `None` for whatever is not a commit of its repository's mainline.
    pub fn on_main(&self, source: &Source) -> Option<OnMain> {
        let Origin::Commit { repo, commit, uncommitted: false, .. } = &source.origin else { return None };
        let repo = self.open(Location::parse(repo).ok()?).ok().filter(|repo| repo.is_on_mainline(commit))?;
        let facts = repo.git.text(&["log", "-1", "--no-show-signature", "--format=%ct %P", commit]).ok()?;
        let mut facts = facts.split(' ');
        Some(OnMain { committed_unix: facts.next()?.parse().ok()?, parent: facts.next().unwrap_or_default().into() })
    }
}

impl Repo {
    /// How many first-parent commits `to` is ahead of `from`.
    pub fn distance(&self, from: &str, to: &str) -> Result<usize> {
        Ok(self.git.text(&["rev-list", "--count", "--first-parent", &format!("{from}..{to}")])?.parse().unwrap_or(0))
    }

    /// The newest first-parent ancestor that is so many days older than `commit`.
    pub fn days_before(&self, commit: &str, days: u32) -> Result<String> {
        let time: i64 =
            self.git.text(&["log", "-1", "--no-show-signature", "--format=%ct", commit])?.parse().unwrap_or(0);
        let until = format!("--min-age={}", (time - 86_400 * i64::from(days)).max(0));
        let found = self.git.text(&["rev-list", "-1", "--first-parent", &until, commit])?;
        let missing = || {
            Error::Unknown(format!(
                "this clone has no commit {days} days before {commit:.8}: fetch more, or name a later --good"
            ))
        };
        Some(found).filter(|found| !found.is_empty()).ok_or_else(missing)
    }

    /// The first-parent commits from `fork`, or where the line passes it, to `newest`. Those that have none of
    /// `folders` are left out.
    pub fn history(&self, fork: &str, newest: &str, folders: &[String], tier: &Tier) -> Result<Vec<Point>> {
        if self.distance(fork, newest)? > MAX_POINTS {
            return Err(Error::Unknown(format!(
                "more than {MAX_POINTS} commits lie between the two ends: choose closer ones"
            )));
        }
        let (range, log) = (format!("{fork}..{newest}"), ["log", "--first-parent", "--no-show-signature", "-z"]);
        let changes = ["--format=%H", "--name-status", "--no-renames", "--diff-merges=first-parent", &range, "--"];
        let changes =
            self.git.text(&[&log[..], &changes, &folders.iter().map(String::as_str).collect::<Vec<_>>()].concat())?;
        let (mut changed, mut fields, mut id) =
            (HashMap::<_, Commit>::new(), changes.split('\0').map(str::trim_start), "");
        while let Some(field) = fields.next() {
            if field.len() != 1 {
                id = field;
                continue;
            }
            let commit = changed.entry(id).or_default();
            let paths = match field {
                "A" => &mut commit.added,
                "D" => &mut commit.removed,
                _ => &mut commit.modified,
            };
            paths.extend(fields.next().map(String::from));
        }

        let listing = self.git.text(&[&log[..], &["--reverse", "--format=%H%n%P%n%an%n%s", &range]].concat())?;
        let mut commits = Vec::new();
        for entry in listing.split('\0') {
            let [id, parents, author, subject] = entry.splitn(4, '\n').collect::<Vec<_>>()[..] else { continue };
            if commits.is_empty() {
                commits.push((
                    parents.split(' ').next().filter(|parent| !parent.is_empty()).unwrap_or(fork),
                    Commit::default(),
                ));
            }
            commits.push((
                id,
                Commit { subject: subject.into(), author: author.into(), ..changed.remove(id).unwrap_or_default() },
            ));
        }
        let trees = tree::ids(&self.git, &commits.iter().map(|(id, _)| *id).collect::<Vec<_>>(), folders)?;
        if trees.last().is_some_and(Option::is_none) {
            self.source(newest, folders, tier.clone())?;
        }
        let points = commits.into_iter().zip(trees).filter_map(|((id, commit), tree)| {
            let (tree, folders) = tree?;
            let origin = Origin::Commit { repo: self.name().into(), commit: id.into(), folders, uncommitted: false };
            Some(Point {
                commit: Some(commit),
                ..Point::of(Source { origin, tree, tier: tier.clone(), overlay: None })
            })
        });
        Ok(points.collect())
    }
}
