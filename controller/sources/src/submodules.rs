//! Finds the repositories of a commit's submodules.

use crate::{
    error::{Error, Result},
    gitlinks::Gitlink,
    location::Location,
    repo::Repo,
};
use farm_model::text::stays_inside;

/// Opens a clone or a mirror.
pub(crate) trait Repos {
    fn repo_at(&self, location: Location) -> Result<Repo>;
}

/// An entry of `.gitmodules`.
struct Module {
    name: String,
    url: String,
}

impl Repo {
    fn module(&self, commit: &str, path: &str) -> Option<Module> {
        let settings = self.git.text(&["config", "--list", "-z", "--blob", &format!("{commit}:.gitmodules")]).ok()?;
        let settings = || settings.split('\0').filter_map(|it| it.strip_prefix("submodule.")?.split_once('\n'));
        let name = settings().find_map(|(key, value)| key.strip_suffix(".path").filter(|_| value == path))?;
        let (_, url) = settings().find(|(key, _)| key.strip_suffix(".url") == Some(name))?;
        Some(Module { name: name.into(), url: url.into() })
    }

    /// A repository that has the link's commit. `commit` is the one with the link.
    pub(crate) fn submodule(&self, repos: &dyn Repos, commit: &str, link: &Gitlink, is_merged: bool) -> Result<Repo> {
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
            let repo = repos.repo_at(location)?;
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
