//! A stretch of first-parent history, with what each commit changed.

use crate::{
    error::{Error, Result},
    gitlinks,
    repo::Repo,
    tree_id,
};
use farm_model::{Authored, Commit, Point, Tier, bisection::MAX_POINTS, text::one_line};
use std::collections::{BTreeMap, HashMap};

const LOG: [&str; 4] = ["log", "--first-parent", "--no-show-signature", "-z"];

impl Repo {
    pub(crate) fn authors(&self, commits: &[&str]) -> Result<BTreeMap<String, Authored>> {
        let log = ["log", "--no-walk", "--no-show-signature", "--format=%H%x00%an%x00%s"];
        let mut all = BTreeMap::new();
        for line in self.git.text(&[&log, commits, &["--"]].concat())?.lines() {
            if let [id, author, subject] = line.splitn(3, '\0').collect::<Vec<_>>()[..] {
                all.insert(id.into(), Authored { subject: one_line(subject, 200), author: one_line(author, 100) });
            }
        }
        Ok(all)
    }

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
        let range = format!("{fork}..{newest}");
        let mut watched = folders.to_vec();
        for folder in folders {
            watched.extend(gitlinks::around(&self.git, newest, folder)?.map(|link| link.path));
        }
        let mut changes = self.changes(&range, &watched)?;
        let listing = self.git.text(&[&LOG[..], &["--reverse", "--format=%H%n%P%n%an%n%s", &range]].concat())?;
        let mut ids = Vec::new();
        let mut commits = Vec::new();
        for entry in listing.split('\0') {
            let [id, parents, author, subject] = entry.splitn(4, '\n').collect::<Vec<_>>()[..] else { continue };
            if ids.is_empty() {
                // The line starts at the parent of its oldest commit.
                ids.push(parents.split(' ').next().filter(|parent| !parent.is_empty()).unwrap_or(fork));
                commits.push(Commit::default());
            }
            let changed = changes.remove(id).unwrap_or_default();
            ids.push(id);
            commits.push(Commit { subject: subject.into(), author: author.into(), ..changed });
        }
        let trees = tree_id::ids(&self.git, &ids, folders)?;
        if trees.last().is_some_and(Option::is_none) {
            return Err(self.lacks_folders(newest, folders));
        }
        let points = ids.into_iter().zip(commits).zip(trees).filter_map(|((id, commit), tree)| {
            Some(Point { commit: Some(commit), ..Point::of(self.source_of(id, tree?, tier.clone())) })
        });
        Ok(points.collect())
    }

    /// What each commit added to, removed from and modified in the folders, by its id.
    fn changes(&self, range: &str, folders: &[String]) -> Result<HashMap<String, Commit>> {
        let mut args = LOG.to_vec();
        args.extend(["--format=%H", "--name-status", "--no-renames", "--diff-merges=first-parent", range, "--"]);
        args.extend(folders.iter().map(String::as_str));
        let listing = self.git.retrying(&args, "")?;
        // A commit's id comes first, and then a letter and a path for each file.
        let mut fields = listing.split('\0').map(str::trim_start);
        let mut changes = HashMap::<String, Commit>::new();
        let mut id = "";
        while let Some(field) = fields.next() {
            if field.len() != 1 {
                id = field;
                continue;
            }
            let commit = changes.entry(id.into()).or_default();
            let paths = match field {
                "A" => &mut commit.added,
                "D" => &mut commit.removed,
                _ => &mut commit.modified,
            };
            paths.extend(fields.next().map(String::from));
        }
        Ok(changes)
    }
}
