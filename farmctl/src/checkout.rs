//! The git checkout in which a command is typed, and what it says of flags that were left out.

use anyhow::{Context, bail};
use farm_controller::Config;
use farm_model::{Project, project::PROJECT_FILE, text::decoded};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

/// In the order in which they stand for the branch that changes are merged into.
const MAIN_BRANCHES: [&str; 7] =
    ["upstream/HEAD", "upstream/main", "origin/HEAD", "origin/main", "origin/master", "main", "master"];

pub struct Checkout {
    pub top: PathBuf,
}

impl Checkout {
    /// `None` for a folder that is in none.
    pub fn around(folder: &Path) -> Option<Self> {
        Some(Self { top: git(folder, &["rev-parse", "--show-toplevel"])?.into() })
    }

    /// Without one, what has been committed is taken as given.
    pub fn main_branch(&self) -> &'static str {
        let exists = |name: &&str| git(&self.top, &["rev-parse", "--verify", "--quiet", name]).is_some();
        MAIN_BRANCHES.into_iter().find(exists).unwrap_or("HEAD")
    }

    /// The files that git knows of, or would add.
    pub fn files(&self) -> Vec<String> {
        let listing = git(&self.top, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
        listing.unwrap_or_default().split_terminator('\0').map(String::from).collect()
    }

    pub fn project_file(&self) -> anyhow::Result<Option<String>> {
        let path = self.top.join(PROJECT_FILE);
        let read = || {
            std::fs::read(&path)
                .map(|bytes| decoded(&bytes).into_owned())
                .with_context(|| format!("cannot read {}", path.display()))
        };
        path.exists().then(read).transpose()
    }

    /// The one in its own file, or else the configured one whose folders it has.
    pub fn project_name(&self, config: &Config) -> anyhow::Result<String> {
        if let Some(text) = self.project_file()? {
            let project = Project::from_file(text.as_bytes(), "").map_err(anyhow::Error::msg).context(PROJECT_FILE)?;
            return Ok(project.name);
        }
        let present = |project: &Project| project.folders().iter().filter(|it| self.top.join(it).is_dir()).count();
        // An older revision may lack a few.
        let is_here = |project: &&Project| project.python.is_none() && 2 * present(project) > project.folders().len();
        // Many libraries have only `include`, so one with more folders says more.
        let mut found: Vec<_> = config.projects().filter(is_here).collect();
        let most = found.iter().map(|project| present(project)).max();
        found.retain(|project| Some(present(project)) == most);
        let is_its_repo = |project: &&&Project| {
            project.repo.as_ref().is_some_and(|it| Path::new(it).canonicalize().is_ok_and(|it| it == self.top))
        };
        match (found.iter().find(is_its_repo), &found[..]) {
            (Some(project), _) => Ok(project.name.clone()),
            (None, [project]) if most > Some(1) => Ok(project.name.clone()),
            _ => {
                bail!("{} has no {PROJECT_FILE}: write one with `farmctl init`, or pass --project", self.top.display())
            }
        }
    }
}

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").arg("-C").arg(folder).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}
