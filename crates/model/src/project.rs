//! A library under watch, described by configuration alone.

use crate::{
    rules::Mute,
    sanitizer::Sanitizer,
    suite::Suite,
    text::{decoded, is_within, tidy_path},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use wildmatch::WildMatch;

/// At the top of a repository, the keys of its project.
pub const PROJECT_FILE: &str = "kernelfarm.toml";

/// Folders and namespaces that libraries keep to themselves.
const PRIVATE_PARTS: [&str; 7] = ["bits", "detail", "details", "impl", "internal", "priv", "private"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    /// Taken from the name of the project's table.
    pub name: String,
    /// Where `--repo` points by default.
    pub repo: Option<String>,
    /// Include folders in the repository.
    pub include: Vec<String>,
    /// The folders that the farm reads; `include` when empty.
    pub folders: Vec<String>,
    /// What the project's `#include` paths start with. Such a header from anywhere else is a finding.
    pub headers: Vec<String>,
    pub flags: Vec<String>,
    /// What some headers need besides, by their names in an `#include`. `*` matches anything.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub header_flags: BTreeMap<String, Vec<String>>,
    /// The CUDA compiler, if not nvcc, and nvcc's host compiler, if not g++.
    pub compiler: Option<String>,
    pub host_compiler: Option<String>,
    /// The folders that CMake and command cases need; the whole repository when empty.
    pub tree: Vec<String>,
    pub cmake_flags: Vec<String>,
    pub sanitizer: Sanitizer,
    /// What the project's CMake files would download, by the name that they use for it.
    pub dependencies: BTreeMap<String, Dependency>,
    pub python: Option<Python>,
    pub packages: Vec<Package>,
    /// These two go into a run's `Rules`.
    #[serde(skip_serializing)]
    pub strict_resources: bool,
    #[serde(skip_serializing)]
    pub mute: Vec<Mute>,
    /// Files and folders of the library that a check need not come to. `*` matches anything.
    #[serde(skip_serializing)]
    pub unchecked: Vec<String>,
    /// Files, folders and qualified names that are not for users, although nothing in their names says so.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub private: Vec<String>,
    /// Whether a check derives probes from the change. It does unless this is false.
    #[serde(skip_serializing)]
    pub derive: Option<bool>,
    /// Whether a check traces which changed lines run. It does unless this is false.
    #[serde(skip_serializing)]
    pub line_coverage: Option<bool>,
    /// Each goes into a run as a case.
    #[serde(skip_serializing)]
    pub suites: BTreeMap<String, Suite>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dependency {
    pub repo: String,
    pub revision: String,
}

/// A Python package whose wheel is part binary, so that a commit is tested by laying its files over one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Python {
    /// What is imported.
    pub module: String,
    /// Folders of the repository, and where each lies within the module.
    pub layout: BTreeMap<String, String>,
    /// Commits, by their first eight digits, whose requirements name the wrong wheel, and the right one.
    pub wheels: BTreeMap<String, String>,
    /// `{arch}` stands for the architecture.
    pub env: BTreeMap<String, String>,
    /// The extra of the package that is for a toolkit, by that toolkit's major version.
    pub variants: BTreeMap<String, String>,
    /// More variables for compiling without a GPU, by the start of the wheel's version.
    pub build_env: BTreeMap<String, BTreeMap<String, String>>,
}

/// The project as released on PyPI.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub name: String,
    /// The package serves versions that start with this.
    #[serde(default)]
    pub versions: String,
    /// Folders of the wheel, and where each lies in the repository.
    #[serde(default)]
    pub layout: BTreeMap<String, String>,
    /// For a Python package: the file of the repository that names the wheel. A release is that file alone.
    pub requirements: Option<String>,
}

impl Project {
    /// Its flags, and what these of its headers need besides.
    pub fn flags_for(&self, headers: &[&str]) -> Vec<String> {
        let mut flags = self.flags.clone();
        for (pattern, needed) in &self.header_flags {
            let pattern = WildMatch::new(pattern);
            if headers.iter().any(|name| pattern.matches(name)) {
                flags.extend(needed.iter().cloned());
            }
        }
        flags
    }

    /// Reads a [`PROJECT_FILE`]. `name` replaces the file's own unless it is empty.
    pub fn from_file(text: &[u8], name: &str) -> Result<Self, String> {
        let project: Self = toml::from_str(&decoded(text)).map_err(|error| error.to_string().trim().to_owned())?;
        // These name files and programs of the farm's machines, or say which code counts as merged.
        let of_the_operator = [
            ("repo", project.repo.is_some()),
            ("compiler", project.compiler.is_some()),
            ("host_compiler", project.host_compiler.is_some()),
            ("sanitizer.suppressions", project.sanitizer.suppressions.is_some()),
            ("tree", !project.tree.is_empty()),
            ("packages", !project.packages.is_empty()),
            ("python", project.python.is_some()),
        ];
        if let Some((key, _)) = of_the_operator.iter().find(|(_, is_set)| *is_set) {
            return Err(format!("`{key}` can be set only in the farm's own configuration"));
        }
        let name = if name.is_empty() { &project.name } else { name }.trim().to_lowercase();
        if name.is_empty() {
            return Err("`name` must say what the project is called".into());
        }
        project.checked(&name)
    }

    /// Whether the configuration leaves its description to its [`PROJECT_FILE`].
    pub fn is_described_by_its_repository(&self) -> bool {
        self.repo.is_some() && self.folders().is_empty()
    }

    pub fn folders(&self) -> &[String] {
        if self.folders.is_empty() { &self.include } else { &self.folders }
    }

    pub fn has_in_its_folders(&self, path: &str) -> bool {
        self.folders().iter().any(|folder| is_within(path, folder))
    }

    pub fn leaves_unchecked(&self, path: &str) -> bool {
        self.unchecked.iter().any(|pattern| is_within(path, pattern) || WildMatch::new(pattern).matches(path))
    }

    /// Whether a path of the repository, or a qualified name, is for the library's users.
    pub fn is_public(&self, name: &str) -> bool {
        let is_hidden = |part: &str| {
            part.starts_with('_')
                || PRIVATE_PARTS.contains(&part)
                || part.ends_with("_detail")
                || part.ends_with("_impl")
        };
        !name.split(['/', ':']).any(is_hidden) && !self.lists_as_private(name)
    }

    pub fn derives_probes(&self) -> bool {
        self.derive != Some(false) && self.python.is_none()
    }

    pub fn lists_as_private(&self, name: &str) -> bool {
        self.private.iter().any(|pattern| is_within(name, pattern) || WildMatch::new(pattern).matches(name))
    }

    pub fn package_for(&self, version: &str) -> Option<&Package> {
        self.packages.iter().find(|package| version.starts_with(&package.versions))
    }

    /// Whether a header outside the tree under test is a copy of one of the project's own.
    pub fn owns_header(&self, path: &str) -> bool {
        let Some((_, included)) = path.rsplit_once("/include/") else { return false };
        let included = included.strip_prefix("cccl/").unwrap_or(included);
        self.headers.iter().any(|prefix| is_within(included, prefix))
    }

    /// Tidies paths as people type them, and refuses those that leave the repository.
    pub fn checked(mut self, name: &str) -> Result<Self, String> {
        self.name = name.to_owned();
        let paths = [&mut self.include, &mut self.folders, &mut self.headers, &mut self.tree, &mut self.unchecked];
        for folder in paths.into_iter().flatten() {
            *folder = tidy_path(folder)?;
        }
        if self.folders().is_empty() && self.repo.is_none() {
            return Err("`include` must name at least one folder of the repository".into());
        }
        let is_plain = |name: &String| name.starts_with(char::is_alphanumeric) && !name.contains(['/', ' ', '=']);
        if let Some(name) = self
            .dependencies
            .keys()
            .chain(self.packages.iter().map(|package| &package.name))
            .find(|name| !is_plain(name))
        {
            return Err(format!("`{name}` is no name of a package"));
        }
        self.mute.iter().try_for_each(Mute::check)?;
        for (name, suite) in std::mem::take(&mut self.suites) {
            let suite = suite.checked(&name).map_err(|problem| format!("in the suite `{name}`, {problem}"))?;
            self.suites.insert(name, suite);
        }
        if self.is_described_by_its_repository() && !self.suites.is_empty() {
            return Err(format!("without `include` the project is read from its {PROJECT_FILE}: put its suites there"));
        }
        if self.python.is_some() && self.packages.first().is_none_or(|package| package.requirements.is_none()) {
            return Err("`python` needs a package with `requirements`".into());
        }
        Ok(self)
    }

    /// The folders to read when a case is the tree's own code.
    pub fn folders_with_tree(&self) -> Vec<String> {
        if self.tree.is_empty() { vec![".".into()] } else { [self.folders(), &self.tree].concat() }
    }
}

impl Package {
    /// Where a file of the wheel lies in the repository.
    pub fn repository_path(&self, path: &str) -> Option<String> {
        let (from, to) = self.layout.iter().find(|(from, _)| is_within(path, from))?;
        Some(format!("{to}{}", &path[from.len()..]))
    }

    /// The folder of the wheel that stands for an include folder of the repository.
    pub fn wheel_include(&self, include: &str) -> Option<&str> {
        let (from, to) = self.layout.iter().find(|(_, to)| is_within(to, include))?;
        from.strip_suffix(&to[include.len()..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_toolkits_copy_of_a_header_is_recognised() {
        let cccl = Project { headers: vec!["cub".into(), "cuda".into()], ..Project::default() };
        assert!(cccl.owns_header("/usr/local/cuda/include/cccl/cub/cub.cuh"));
        assert!(cccl.owns_header("/usr/local/cuda-12.9/include/cuda/std/array"));
        assert!(!cccl.owns_header("/usr/local/cuda/include/cuda_runtime.h"));
    }

    #[test]
    fn a_wheel_is_laid_out_like_the_repository() {
        let layout = [("nvidia/cccl/cub".to_owned(), "cub/cub".to_owned())].into();
        let package = Package { name: "p".into(), versions: String::new(), layout, requirements: None };
        assert_eq!(package.repository_path("nvidia/cccl/cub/a.cuh").unwrap(), "cub/cub/a.cuh");
        assert_eq!(package.repository_path("nvidia/cccl/cubic.h"), None);
        assert_eq!(package.wheel_include("cub"), Some("nvidia/cccl"));
    }
}
