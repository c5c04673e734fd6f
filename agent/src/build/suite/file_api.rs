//! Reads a configured project's targets through CMake's file API.

use crate::{suite::places::in_the_job, workspace::Workspace};
use anyhow::Context;
use farm_model::{configured::JOB, folders::BUILD};
use serde::{Deserialize, de::DeserializeOwned};
use std::collections::{BTreeSet, HashMap};

const API: &str = "build/.cmake/api/v1";

pub(super) struct CodeModel {
    pub targets: Vec<ModelTarget>,
    by_id: HashMap<String, usize>,
}

#[derive(Deserialize)]
pub(super) struct ModelTarget {
    pub name: String,
    id: String,
    #[serde(rename = "type")]
    pub kind: TargetKind,
    paths: Paths,
    #[serde(default)]
    artifacts: Vec<Artifact>,
    #[serde(default)]
    dependencies: Vec<Reference>,
    #[serde(default)]
    sources: Vec<ModelSource>,
    #[serde(default)]
    link: Link,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum TargetKind {
    Executable,
    StaticLibrary,
    SharedLibrary,
    ModuleLibrary,
    ObjectLibrary,
    /// A custom target, or an interface library with generated files.
    #[serde(other)]
    Utility,
}

/// Each is relative if it lies within the top folder of its kind.
#[derive(Deserialize)]
struct Paths {
    source: String,
    build: String,
}

#[derive(Deserialize)]
struct Artifact {
    path: String,
}

#[derive(Deserialize)]
struct Reference {
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ModelSource {
    path: String,
    #[serde(default)]
    is_generated: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Link {
    command_fragments: Vec<Fragment>,
}

#[derive(Deserialize)]
struct Fragment {
    fragment: String,
}

/// Before configuring.
pub(super) fn ask(workspace: &Workspace) -> std::io::Result<()> {
    workspace.write(&format!("{API}/query/codemodel-v2"), b"")
}

fn reply<T: DeserializeOwned>(workspace: &Workspace, file: &str) -> anyhow::Result<T> {
    let json = workspace.read_text(format!("{API}/reply/{file}")).context("CMake's file API gave no reply")?;
    // Hiding the job's folder in the text hides it in every path at once.
    let json = json.replace(workspace.path("").to_string_lossy().trim_end_matches('/'), JOB);
    serde_json::from_str(&json).with_context(|| format!("CMake's file API wrote an unreadable {file}"))
}

impl CodeModel {
    pub fn read(workspace: &Workspace) -> anyhow::Result<Self> {
        let replies = workspace.files_ending(&format!("{API}/reply"), ".json").unwrap_or_default();
        let mut names = replies.iter().rev().filter_map(|path| path.file_name()?.to_str());
        let index = names.find(|name| name.starts_with("index-")).context("CMake's file API gave no index")?;
        let index: serde_json::Value = reply(workspace, index)?;
        let file_of = |object: &serde_json::Value| object["jsonFile"].as_str().unwrap_or_default().to_owned();
        let model: serde_json::Value = reply(workspace, &file_of(&index["reply"]["codemodel-v2"]))?;
        let listed = model["configurations"][0]["targets"].as_array().into_iter().flatten();
        let targets: Vec<ModelTarget> = listed.map(|it| reply(workspace, &file_of(it))).collect::<Result<_, _>>()?;
        let by_id = targets.iter().enumerate().map(|(index, target)| (target.id.clone(), index)).collect();
        Ok(Self { targets, by_id })
    }

    /// The targets that must be built before this one, by their places in [`Self::targets`].
    pub fn prerequisites(&self, index: usize) -> BTreeSet<usize> {
        self.reachable(index, |_| true)
    }

    /// Those of them that go into it or are loaded by it. An archive takes only the objects of others.
    pub fn libraries(&self, index: usize) -> BTreeSet<usize> {
        match self.targets[index].kind {
            TargetKind::ObjectLibrary => BTreeSet::new(),
            TargetKind::StaticLibrary => {
                let mut libraries = self.reachable(index, ModelTarget::is_library);
                libraries.retain(|&other| self.targets[other].kind == TargetKind::ObjectLibrary);
                libraries
            }
            _ => self.reachable(index, ModelTarget::is_library),
        }
    }

    fn reachable(&self, start: usize, is_followed: impl Fn(&ModelTarget) -> bool) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        let mut unvisited = vec![start];
        while let Some(index) = unvisited.pop() {
            let next = self.targets[index].dependencies.iter().filter_map(|it| self.by_id.get(&it.id).copied());
            unvisited.extend(next.filter(|&it| it != start && is_followed(&self.targets[it]) && reached.insert(it)));
        }
        reached
    }
}

impl ModelTarget {
    pub fn is_library(&self) -> bool {
        !matches!(self.kind, TargetKind::Executable | TargetKind::Utility)
    }

    /// Whether it is the suite's own, and not a dependency's.
    pub fn is_own(&self) -> bool {
        !self.paths.source.starts_with(['/', '<'])
    }

    /// Where its commands run.
    pub fn folder(&self) -> String {
        in_the_job(&self.paths.build, BUILD).unwrap_or_default()
    }

    /// Where its objects and link scripts are.
    pub fn own_folder(&self) -> String {
        format!("{}/CMakeFiles/{}.dir", self.folder(), self.name)
    }

    pub fn artifact(&self) -> Option<String> {
        in_the_job(&self.artifacts.first()?.path, BUILD)
    }

    /// Whether a custom command makes one of its sources. CMake lists such a command as a source too.
    pub fn has_custom_commands(&self) -> bool {
        self.sources.iter().any(|source| source.is_generated && source.path.ends_with(".rule"))
    }

    /// Whether its link names a library whose name starts so.
    pub fn links(&self, name: &str) -> bool {
        let names = self.link.command_fragments.iter().map(|it| it.fragment.rsplit('/').next().unwrap_or_default());
        names.filter_map(|it| it.strip_prefix("lib").or(it.strip_prefix("-l"))).any(|it| it.starts_with(name))
    }
}
