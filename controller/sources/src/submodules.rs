//! Finds the repositories of a commit's submodules.

use crate::{
    error::{Error, Result},
    git::Git,
    location::Location,
    repo::Repo,
    sources::Sources,
};
use farm_core::model::text::stays_inside;
use std::path::Path;

pub(crate) const GITLINK: &str = "160000";

/// Where a commit has a submodule, and at which of its commits.
pub(crate) struct Gitlink {
    pub path: String,
    pub commit: String,
}

/// In the output of `ls-tree -z` or `ls-files --stage -z`.
pub(crate) fn gitlinks_in(listing: &str) -> Vec<Gitlink> {
    let entries = listing.split('\0').filter_map(|entry| entry.strip_prefix(GITLINK)?.split_once('\t'));
    let commit = |about: &str| about.split_whitespace().find(|word| *word != "commit").unwrap_or_default().to_owned();
    entries.map(|(about, path)| Gitlink { path: path.into(), commit: commit(about) }).collect()
}

/// The submodule that a folder lies in, or is.
pub(crate) fn around(git: &Git, commit: &str, folder: &str) -> Result<Option<Gitlink>> {
    let mut args = vec!["ls-tree", "-z", "--full-tree", commit, "--"];
    args.extend(Path::new(folder).ancestors().filter_map(Path::to_str).filter(|path| !path.is_empty()));
    let links = gitlinks_in(&git.retrying(&args, "")?);
    Ok(links.into_iter().find(|link| Path::new(folder).starts_with(&link.path)))
}

/// An entry of `.gitmodules`.
struct Module {
    name: String,
    url: String,
}

impl Repo {
    /// The submodule's checkout within this one.
    pub(crate) fn checkout_of(&self, path: &str) -> Option<Repo> {
        let folder = self.git.folder.join(path);
        (!self.is_bare && folder.join(".git").exists()).then(|| self.neighbour(&folder, false))
    }

    fn neighbour(&self, folder: &Path, is_bare: bool) -> Repo {
        let location = Location::Local(folder.to_string_lossy().into_owned());
        let git = Git::new(folder.into()).with("GIT_ALTERNATE_OBJECT_DIRECTORIES", &self.snapshots);
        // The folder in which git keeps a submodule may name a checkout that has gone.
        let git = if is_bare { git.with("GIT_WORK_TREE", folder) } else { git };
        Repo { git, location, is_bare, snapshots: self.snapshots.clone() }
    }

    fn module(&self, commit: &str, path: &str) -> Option<Module> {
        let settings = self.git.text(&["config", "--list", "-z", "--blob", &format!("{commit}:.gitmodules")]).ok()?;
        let settings = || settings.split('\0').filter_map(|it| it.strip_prefix("submodule.")?.split_once('\n'));
        let name = settings().find_map(|(key, value)| key.strip_suffix(".path").filter(|_| value == path))?;
        let (_, url) = settings().find(|(key, _)| key.strip_suffix(".url") == Some(name))?;
        Some(Module { name: name.into(), url: url.into() })
    }

    /// A repository that has the link's commit. `commit` is the one with the link.
    pub(crate) fn submodule(&self, sources: &Sources, commit: &str, link: &Gitlink, is_merged: bool) -> Result<Repo> {
        let has_it = |repo: &Repo| {
            repo.git.clone().with("GIT_NO_LAZY_FETCH", "1").text(&["cat-file", "-e", &link.commit]).is_ok()
        };
        let lack = |why: String| Error::Submodule { path: link.path.clone(), why };
        if let Some(checkout) = self.checkout_of(&link.path).filter(has_it) {
            return Ok(checkout);
        }
        let own = self.module(commit, &link.path).filter(|module| stays_inside(&module.name));
        let kept = own.as_ref().map(|module| self.git.folder.join(".git/modules").join(&module.name));
        if let Some(kept) = kept.filter(|it| it.is_dir()).map(|folder| self.neighbour(&folder, true)).filter(has_it) {
            return Ok(kept);
        }
        // A pull request could else name any repository that the farm's credentials open, and print what it holds.
        let trusted = if is_merged { own } else { self.mainline().and_then(|tip| self.module(&tip, &link.path)) };
        let Module { url, .. } =
            trusted.ok_or_else(|| lack("the main branch's .gitmodules does not name it".into()))?;
        let fetch = || {
            let location = Location::parse(&self.resolve(&url))?;
            if location.is_local() && !self.location.is_local() {
                return Err(Error::Unknown(format!("{url} is a path on the controller's machine")));
            }
            let repo = sources.open(location)?;
            repo.update(&[&link.commit])?;
            repo.commit(&link.commit).map(|_| repo)
        };
        fetch().map_err(|error| lack(error.to_string()))
    }

    /// A relative URL starts at the repository's own.
    fn resolve(&self, url: &str) -> String {
        if !url.starts_with('.') {
            return url.into();
        }
        let mut resolved = self.git.text(&["config", "remote.origin.url"]).unwrap_or_else(|_| self.name().into());
        for part in url.split('/').filter(|part| !matches!(*part, "" | ".")) {
            match part {
                ".." => resolved.truncate(resolved.trim_end_matches('/').rfind('/').unwrap_or(0)),
                name => resolved += &format!("/{name}"),
            }
        }
        resolved
    }
}
