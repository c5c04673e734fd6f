//! The operator's configuration file.

use crate::{Error, Result};
use farm_core::Project;
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    num::NonZeroU32,
    path::{Path, PathBuf},
    time::Duration,
};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub(crate) projects: BTreeMap<String, Project>,
    /// Folders of further cases, relative to the file.
    pub(crate) catalogues: Vec<PathBuf>,
    /// How long an agent may be silent before its jobs go to others.
    lease_seconds: NonZeroU32,
    /// How long jobs wait when no agent that could do them is left.
    agent_wait_seconds: NonZeroU32,
}

impl Default for Config {
    fn default() -> Self {
        let seconds = |seconds| NonZeroU32::new(seconds).expect("it is not zero");
        Self {
            projects: BTreeMap::new(),
            catalogues: Vec::new(),
            lease_seconds: seconds(20),
            agent_wait_seconds: seconds(600),
        }
    }
}

impl Config {
    /// Reads `file`, or else `config.toml` in `home` if there is one.
    pub fn load(file: Option<&Path>, home: &Path) -> Result<Self> {
        let usual = home.join("config.toml");
        let mut config = match file.or(usual.exists().then_some(&usual)) {
            None => Self::default(),
            Some(path) => {
                let bad = |problem: String| Error::BadInput(format!("the configuration {}: {problem}", path.display()));
                let text = std::fs::read(path).map_err(|error| bad(error.to_string()))?;
                Self::parse(&text, path.parent().unwrap_or(home)).map_err(bad)?
            }
        };
        let built_in = Self::parse(farm_kernels::PROJECTS.as_bytes(), home).map_err(Error::Failed)?;
        for (name, project) in built_in.projects {
            config.projects.entry(name).or_insert(project);
        }
        Ok(config)
    }

    fn parse(text: &[u8], folder: &Path) -> std::result::Result<Self, String> {
        let mut config: Self = toml::from_slice(text).map_err(|error| error.to_string())?;
        let folder = std::path::absolute(folder.join(".")).map_err(|error| error.to_string())?;
        config.catalogues.iter_mut().for_each(|catalogue| *catalogue = folder.join(&catalogue));
        for (name, project) in std::mem::take(&mut config.projects) {
            let name = name.to_lowercase();
            let mut project = project.checked(&name).map_err(|problem| format!("in [projects.{name}], {problem}"))?;
            if let Some(repo) = project.repo.as_mut().filter(|repo| repo.starts_with('.') || folder.join(repo).is_dir())
            {
                *repo = folder.join(&repo).to_string_lossy().into_owned();
            }
            config.projects.insert(name, project);
        }
        Ok(config)
    }

    pub(crate) fn lease(&self) -> Duration {
        Duration::from_secs(self.lease_seconds.get().into())
    }

    pub(crate) fn agent_wait(&self) -> Duration {
        Duration::from_secs(self.agent_wait_seconds.get().into())
    }

    pub(crate) fn project(&self, name: &str) -> Result<&Project> {
        self.projects.get(&name.to_lowercase()).ok_or_else(|| {
            let known = Vec::from_iter(self.projects.keys().cloned()).join(", ");
            Error::BadInput(format!("unknown project `{name}`: use one of {known}, or add yours to the configuration"))
        })
    }
}
