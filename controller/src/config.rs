//! The operator's configuration file.

use crate::error::{Error, Result};
use farm_bot::{Pace, Watch};
use farm_model::{Project, text::decoded};
use farm_store::RunId;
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
    /// Cases that need no files of their own, which are the CMake targets and commands of a tree, and keys that
    /// replace those of a case in a catalogue.
    pub(crate) cases: BTreeMap<String, toml::Table>,
    /// The GPU seconds after which a run starts no more GPU jobs.
    pub(crate) gpu_budget_seconds: u32,
    /// What trees, programs and logs may take on disk.
    pub(crate) cache_mib: u64,
    /// How long an agent may be silent before its jobs go to others.
    lease_seconds: NonZeroU32,
    /// How long jobs wait when no agent that could do them is left.
    agent_wait_seconds: NonZeroU32,
    /// How long runs, logs and unused cache entries are kept.
    retention_days: u16,
    /// Where people reach the pages, for links in comments.
    pub(crate) public_url: Option<url::Url>,
    /// Whether the pages ask for no token.
    pub(crate) public_pages: bool,
    pub(crate) github: Pace,
    pub(crate) watch: BTreeMap<String, Watch>,
}

fn positive(number: u32) -> NonZeroU32 {
    NonZeroU32::new(number).expect("it is not zero")
}

/// The projects as written, so that a file can change some keys of a built-in one.
#[derive(Default, Deserialize)]
struct ProjectTables {
    projects: BTreeMap<String, toml::Table>,
}

/// Whether a table under `cases` changes a case of a catalogue, and defines none.
pub(crate) fn is_override(keys: &toml::Table) -> bool {
    !keys.contains_key("target") && !keys.contains_key("command")
}

impl Default for Config {
    fn default() -> Self {
        Self {
            projects: BTreeMap::new(),
            catalogues: Vec::new(),
            cases: BTreeMap::new(),
            gpu_budget_seconds: 3600,
            cache_mib: 20 << 10,
            lease_seconds: positive(20),
            agent_wait_seconds: positive(600),
            retention_days: 90,
            public_url: None,
            public_pages: false,
            github: Pace::default(),
            watch: BTreeMap::new(),
        }
    }
}

impl Config {
    pub const EXAMPLE: &str = include_str!("config.toml");

    /// Reads `file`, or else `config.toml` in `home` if there is one.
    pub fn load(file: Option<&Path>, home: &Path) -> Result<Self> {
        let usual = home.join("config.toml");
        let built_in = farm_kernels::PROJECTS.as_bytes();
        let Some(path) = file.or(usual.exists().then_some(&usual)) else {
            return Self::parse(built_in, home).map_err(Error::Failed);
        };
        let bad = |problem: String| Error::BadInput(format!("the configuration {}: {problem}", path.display()));
        let text = std::fs::read(path).map_err(|error| bad(error.to_string()))?;
        // Read as it stands first, so that an error has its line.
        toml::from_str::<Self>(&decoded(&text)).map_err(|error| bad(error.to_string()))?;
        let mut merged: toml::Table = toml::from_str(&decoded(&text)).map_err(|error| bad(error.to_string()))?;
        let [own, built_in] = [&text[..], built_in]
            .map(|text| toml::from_str::<ProjectTables>(&decoded(text)).unwrap_or_default().projects);
        let mut projects = built_in;
        for (name, keys) in own {
            projects.entry(name.to_lowercase()).or_default().extend(keys);
        }
        merged.insert("projects".into(), projects.into());
        Self::parse(merged.to_string().as_bytes(), path.parent().unwrap_or(home)).map_err(bad)
    }

    fn parse(text: &[u8], folder: &Path) -> std::result::Result<Self, String> {
        let mut config: Self = toml::from_str(&decoded(text)).map_err(|error| error.to_string())?;
        let folder = std::path::absolute(folder.join(".")).map_err(|error| error.to_string())?;
        config.catalogues.iter_mut().for_each(|catalogue| *catalogue = folder.join(&catalogue));
        for (name, project) in std::mem::take(&mut config.projects) {
            let name = name.to_lowercase();
            let mut project = project.checked(&name).map_err(|problem| format!("in [projects.{name}], {problem}"))?;
            let repos =
                project.repo.iter_mut().chain(project.dependencies.values_mut().map(|dependency| &mut dependency.repo));
            let repos = repos.chain(project.suites.values_mut().flat_map(|suite| &mut suite.repo));
            let folders = repos.filter(|repo| repo.starts_with('.') || folder.join(repo).is_dir());
            for path in folders.chain(&mut project.sanitizer.suppressions) {
                *path = folder.join(&path).to_string_lossy().into_owned();
            }
            config.projects.insert(name, project);
        }
        for (name, mut watch) in std::mem::take(&mut config.watch) {
            let project = config.project(&name).map_err(|error| format!("in [watch.{name}], {error}"))?;
            let repo = Some(&watch.repo).filter(|repo| !repo.is_empty()).or(project.repo.as_ref());
            watch.repo = (repo.filter(|repo| farm_github::is_repo_name(repo)).cloned())
                .ok_or_else(|| format!("in [watch.{name}], `repo` must be OWNER/NAME"))?;
            config.watch.insert(name.to_lowercase(), watch);
        }
        for (name, keys) in &config.cases {
            config.check_case(keys).map_err(|problem| format!("in [cases.{name}], {problem}"))?;
        }
        if config.retention_days < 2 {
            return Err("`retention_days` must be 2 or more, so that no command is obeyed twice".into());
        }
        Ok(config)
    }

    fn check_case(&self, keys: &toml::Table) -> std::result::Result<(), String> {
        let mut whole = keys.clone();
        if is_override(keys) {
            whole.entry("project").or_insert("".into());
        }
        let case: farm_model::Config = whole.try_into().map_err(|error| error.to_string().trim().to_owned())?;
        if keys.contains_key("project") {
            self.project(&case.project).map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// As `OWNER/NAME`.
    pub fn watched_repos(&self) -> std::collections::BTreeSet<&str> {
        self.watch.values().map(|watch| watch.repo.as_str()).collect()
    }

    pub(crate) fn lease(&self) -> Duration {
        Duration::from_secs(self.lease_seconds.get().into())
    }

    pub(crate) fn retention(&self) -> Duration {
        Duration::from_hours(24 * u64::from(self.retention_days))
    }

    pub(crate) fn agent_wait(&self) -> Duration {
        Duration::from_secs(self.agent_wait_seconds.get().into())
    }

    /// A run's page, if the pages have a public address.
    pub(crate) fn link(&self, run: RunId) -> Option<String> {
        self.public_url.as_ref().map(|url| format!("{}/runs/{run}", url.as_str().trim_end_matches('/')))
    }

    pub(crate) fn for_the_bot(&self) -> farm_bot::Settings {
        farm_bot::Settings {
            watches: self.watch.clone(),
            projects: self.projects.clone(),
            pace: self.github.clone(),
            retention: self.retention(),
        }
    }

    pub fn projects(&self) -> impl Iterator<Item = &Project> {
        self.projects.values()
    }

    pub fn project(&self, name: &str) -> Result<&Project> {
        self.projects.get(&name.to_lowercase()).ok_or_else(|| {
            let known = Vec::from_iter(self.projects.keys().cloned()).join(", ");
            Error::BadInput(format!("unknown project `{name}`: use one of {known}, or add yours to the configuration"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_that_no_run_could_choose_is_refused() {
        let problem =
            Config::parse(b"[cases.smoke]\nproject = 'typo'\ncommand = ['true']", Path::new(".")).unwrap_err();
        assert!(problem.starts_with("in [cases.smoke], unknown project `typo`"), "{problem}");
    }

    #[test]
    fn the_example_is_valid_as_it_is_and_with_every_key_switched_on() {
        let home = tempfile::tempdir().unwrap();
        let switched_on: Vec<_> = Config::EXAMPLE
            .lines()
            .map(|line| line.strip_prefix("#").filter(|it| !it.starts_with(' ')).unwrap_or(line))
            .collect();
        let [plain, full] = [Config::EXAMPLE, &switched_on.join("\r\n")].map(|text| {
            std::fs::write(home.path().join("config.toml"), text).unwrap();
            Config::load(None, home.path()).unwrap()
        });
        assert!(plain.watch.is_empty() && full.project("mylib").is_ok());
        let limits = |it: &Config| {
            format!(
                "{:?}",
                (it.gpu_budget_seconds, it.cache_mib, it.lease(), it.agent_wait(), it.retention(), &it.github)
            )
        };
        assert_eq!(limits(&plain), limits(&full), "the example shows the defaults");
        let usual = Watch {
            repo: "NVIDIA/cccl".into(),
            branch: Some("main".into()),
            cuda: Some("13.0".into()),
            ..Watch::default()
        };
        assert_eq!(format!("{:?}", full.watch["cccl"]), format!("{usual:?}"));
    }
}
