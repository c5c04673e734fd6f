//! A repository: the user's own clone, which is only read, or the farm's mirror of a URL.

use crate::{Error, Result, Sources, git::Git};
use farm_core::{
    Digest, Source,
    request::WORKTREE,
    source::{Origin, Tier},
};
use std::{fs, path::Path};

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// An absolute path.
    Local(String),
    Url(String),
}

impl Location {
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Local(path) | Self::Url(path) if path.starts_with('/') || path.starts_with("file:"))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let host = text.split_once("://").map(|(scheme, rest)| (scheme, rest.split('/').next().unwrap_or_default()));
        match host {
            _ if text.starts_with('/') => Ok(Self::Local(text.to_owned())),
            // The URL is stored, and printed in reports.
            Some(("http" | "https", host)) if host.contains('@') => Err(Error::Unknown(
                "--repo must not hold credentials: set GITHUB_TOKEN, or use a git credential helper".into(),
            )),
            Some(("http" | "https" | "ssh" | "git" | "file", _)) => Ok(Self::Url(text.to_owned())),
            None if text.starts_with("git@") => Ok(Self::Url(text.to_owned())),
            _ => Err(Error::Unknown(format!(
                "--repo `{text}` is neither a folder that exists, a git URL nor OWNER/NAME"
            ))),
        }
    }
}

pub struct Repo {
    pub(crate) git: Git,
    location: Location,
    is_bare: bool,
    snapshots: std::path::PathBuf,
}

impl Sources {
    /// Opens a clone, or a mirror, which the first call creates.
    pub fn open(&self, location: Location) -> Result<Repo> {
        let (location, git, is_bare) = match location {
            Location::Local(path) => {
                let (top, is_bare) = self.clone_around(&path)?;
                (Location::Local(top.clone()), self.reopen(&top, false), is_bare)
            }
            Location::Url(url) => {
                let git = self.reopen(&url, false);
                self.mirror(&url, &git.folder)?;
                (Location::Url(url), git, true)
            }
        };
        Ok(Repo { git, location, is_bare, snapshots: self.folder.join("snapshots") })
    }

    /// The top of the clone that holds a path, and whether it is bare.
    fn clone_around(&self, path: &str) -> Result<(String, bool)> {
        let clones = || self.clones.lock().expect("nothing panics while it is held");
        let real = |path: &Path| path.canonicalize().map(|path| path.to_string_lossy().into_owned());
        if let Ok(top) = real(Path::new(path))
            && let Some(&is_bare) = clones().get(&top)
        {
            return Ok((top, is_bare));
        }
        let facts = Git::new(path.into(), None).text(&["rev-parse", "--is-bare-repository", "--show-cdup"]);
        let facts = facts.map_err(|error| {
            Error::Unknown(format!(
                "{path} is not a git repository that can be read: name a clone with --repo ({error})"
            ))
        })?;
        let top = real(&Path::new(path).join(facts.lines().nth(1).unwrap_or_default()))?;
        let is_bare = facts.starts_with("true");
        clones().insert(top.clone(), is_bare);
        Ok((top, is_bare))
    }

    /// The repository, with the commit in it. The run may have begun on another controller, with a mirror of its own.
    pub(crate) fn holding(&self, repo: &str, commit: &str, uncommitted: bool) -> Result<Git> {
        if !repo.starts_with('/') {
            self.open(Location::Url(repo.into()))?.update(&[commit])?;
        }
        Ok(self.reopen(repo, uncommitted))
    }

    fn reopen(&self, repo: &str, uncommitted: bool) -> Git {
        if !repo.starts_with('/') {
            let name = format!("{}.git", &Digest::of(repo.as_bytes()).as_str()[..16]);
            return self.git_for(repo, self.folder.join("mirrors").join(name));
        }
        let git = Git::new(repo.into(), None);
        if uncommitted { git.with("GIT_ALTERNATE_OBJECT_DIRECTORIES", self.folder.join("snapshots")) } else { git }
    }

    /// File contents come later, and only for the folders that a project names.
    fn mirror(&self, url: &str, folder: &Path) -> Result<()> {
        let lock = (!folder.exists()).then(|| lock(folder)).transpose()?;
        if lock.is_some() && !folder.exists() {
            let scratch = tempfile::tempdir_in(self.folder.join("mirrors"))?;
            self.git_for(url, scratch.path().into())
                .text(&["clone", "--quiet", "--bare", "--filter=blob:none", "--", url, "mirror"])
                .map_err(|error| {
                    Error::Unknown(format!("cannot clone {url}; without a network, name a clone with --repo. {error}"))
                })?;
            fs::rename(scratch.path().join("mirror"), folder)?;
        }
        Ok(())
    }
}

fn lock(mirror: &Path) -> Result<fs::File> {
    fs::create_dir_all(mirror.parent().unwrap_or(mirror))?;
    let file = fs::File::create(mirror.with_extension("lock"))?;
    file.lock()?;
    Ok(file)
}

impl Repo {
    pub(crate) fn name(&self) -> &str {
        let (Location::Local(name) | Location::Url(name)) = &self.location;
        name
    }

    /// Updates refs of a mirror. The user's own clone is left alone.
    fn fetch(&self, refspecs: &[&str]) -> Result<()> {
        if let Location::Url(_) = self.location {
            let _lock = lock(&self.git.folder)?;
            self.git.text(&[&["fetch", "--quiet", "--prune", "--end-of-options", "origin"], refspecs].concat())?;
            // Each fetch leaves a pack, and thousands would slow git down. A run may still need an unreachable commit.
            self.git.text(&["-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "--prune=never"]).ok();
        }
        Ok(())
    }

    /// Brings a mirror up to date, unless every revision is a commit id that it has.
    pub fn update(&self, revisions: &[&str]) -> Result<()> {
        let settled =
            |revision: &&str| is_commit_id(revision.trim_end_matches(['^', '~'])) && self.find(revision).is_some();
        if revisions.iter().all(settled) {
            return Ok(());
        }
        self.fetch(&["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"])?;
        for revision in revisions {
            let name = revision.split(['^', '~']).next().unwrap_or_default();
            let pull = name.trim_start_matches("refs/").strip_prefix("pull/").filter(|rest| !rest.contains([':', '*']));
            let refspec = pull.map(|rest| format!("+refs/pull/{rest}:refs/pull/{rest}"));
            if let Some(refspec) =
                refspec.or_else(|| (is_commit_id(name) && self.find(name).is_none()).then(|| name.to_owned()))
            {
                // What is still missing is reported by name when it is resolved.
                self.fetch(&[&refspec]).ok();
            }
        }
        Ok(())
    }

    pub fn find(&self, revision: &str) -> Option<String> {
        let git = self.git.clone().with("GIT_NO_LAZY_FETCH", "1");
        git.text(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]).ok()
    }

    pub fn commit(&self, revision: &str) -> Result<String> {
        self.find(revision).ok_or_else(|| {
            let shallow = self.git.text(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true");
            let advice = if shallow {
                "The clone is shallow: fetch more of it"
            } else {
                "Fetch it, or name a commit, branch or tag"
            };
            Error::Unknown(format!(
                "unknown revision `{revision}` in {}. {advice}. A released package is pypi:VERSION",
                self.name()
            ))
        })
    }

    /// Where `commit` left the newest of `others`.
    pub fn merge_base(&self, commit: &str, others: &[&str]) -> Option<String> {
        self.git.text(&[&["merge-base", commit], others].concat()).ok()
    }

    pub fn is_tag(&self, revision: &str) -> bool {
        let name = self.git.text(&["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", revision]);
        name.is_ok_and(|name| name.starts_with("refs/tags/"))
    }

    /// The highest tag such as `v3.1.0`.
    pub fn last_release(&self) -> Result<Option<String>> {
        let tags = self.git.text(&["tag", "--list", "--sort=-version:refname", "v[0-9]*"])?;
        Ok(tags.lines().find(|tag| tag[1..].chars().all(|c| c.is_ascii_digit() || c == '.')).map(String::from))
    }

    /// The first-parent commits after `from` up to `to`, the oldest first, each behind its parent.
    pub fn steps(&self, from: &str, to: &str) -> Result<Vec<[String; 2]>> {
        let listing =
            self.git.text(&["rev-list", "--first-parent", "--reverse", "--parents", &format!("{from}..{to}")])?;
        let step = |line: &str| {
            let mut ids = line.split(' ').map(String::from);
            ids.next().zip(ids.next()).map(|(commit, parent)| [parent, commit])
        };
        Ok(listing.lines().filter_map(step).collect())
    }

    /// The tip of the branch that pull requests merge into.
    pub fn mainline(&self) -> Option<String> {
        let names =
            ["upstream/HEAD", "upstream/main", "origin/HEAD", "origin/main", "refs/heads/main", "refs/heads/master"];
        let names: String = self
            .is_bare
            .then_some("HEAD")
            .into_iter()
            .chain(names)
            .map(|name| format!("{name}^{{commit}}\n"))
            .collect();
        let answers = self.git.answer(&["cat-file", "--batch-check=%(objectname)"], &names).ok()?;
        answers.lines().find(|answer| is_commit_id(answer)).map(String::from)
    }

    pub(crate) fn is_on_mainline(&self, commit: &str) -> bool {
        self.mainline()
            .is_some_and(|tip| tip == commit || self.git.text(&["merge-base", "--is-ancestor", commit, &tip]).is_ok())
    }

    /// `Tier::MERGED` for a commit that is on the mainline or tagged, or else `otherwise`.
    pub fn tier(&self, commit: &str, otherwise: &Tier) -> Tier {
        let tagged = || self.git.text(&["tag", "--points-at", commit]).is_ok_and(|tags| !tags.is_empty());
        if self.is_on_mainline(commit) || tagged() { Tier::MERGED } else { otherwise.clone() }
    }

    pub fn source(&self, commit: &str, folders: &[String], tier: Tier) -> Result<Source> {
        self.source_in(&self.git, commit, folders, tier, false)
    }

    fn source_in(&self, git: &Git, commit: &str, folders: &[String], tier: Tier, uncommitted: bool) -> Result<Source> {
        let Some((tree, folders)) = crate::tree::ids(git, &[commit], folders)?.pop().flatten() else {
            let (folders, name) = (folders.join(", "), self.name());
            return Err(Error::Unknown(format!(
                "commit {commit:.8} of {name} has none of the folders {folders}: check --project and --repo"
            )));
        };
        Ok(Source {
            origin: Origin::Commit { repo: self.name().into(), commit: commit.into(), folders, uncommitted },
            tree,
            tier,
            overlay: None,
        })
    }

    /// The checkout as it is now, untracked files included. Its objects go to the farm's own folder.
    pub fn snapshot(&self, folders: &[String], tier: Tier) -> Result<Source> {
        if !self.git.text(&["rev-parse", "--is-inside-work-tree"]).is_ok_and(|answer| answer == "true") {
            return Err(Error::Unknown(format!("`{WORKTREE}` needs a local checkout, and {} is none", self.name())));
        }
        fs::create_dir_all(&self.snapshots)?;
        let path_of = |name| self.git.text(&["rev-parse", "--path-format=absolute", "--git-path", name]);
        let scratch = tempfile::tempdir()?;
        let index = scratch.path().join("index");
        let git = (self.git.clone().with("GIT_INDEX_FILE", &index))
            .with("GIT_OBJECT_DIRECTORY", &self.snapshots)
            .with("GIT_ALTERNATE_OBJECT_DIRECTORIES", path_of("objects")?);
        // An index without timestamps makes git read every file, so no quick edit is missed.
        git.text(&["read-tree", "HEAD"])?;
        let present = folders.iter().map(String::as_str).filter(|folder| self.git.folder.join(folder).exists());
        let paths = present.collect::<Vec<_>>().join("\n");
        if !paths.is_empty() {
            git.answer(&["add", "--all", "--pathspec-from-file=-"], &paths)?;
        }
        self.source_in(&git, &git.text(&["write-tree", "--missing-ok"])?, folders, tier, true)
    }
}

fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
