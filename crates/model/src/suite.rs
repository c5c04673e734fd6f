//! A suite: a CMake project's own tests and benchmarks, as the configuration names them.

use crate::{
    arch::Arch,
    case_config::{Config, Limits},
    check::Check,
    library::Library,
    sanitizer::Sanitizer,
    text::tidy_path,
};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use std::collections::BTreeMap;
use wildmatch::WildMatch;

/// Stands between a suite's name and that of one of its targets or tests, as in `tests:scan`.
pub const MEMBER_SEPARATOR: char = ':';
/// Stands between several such names or patterns.
pub const OR: char = '|';
/// The farm's own cases start so.
const TAKEN_NAMES: [&str; 3] = ["header", "probe", "sweep"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Suite {
    /// The folder of the top `CMakeLists.txt`. The repository's own when empty.
    pub source: String,
    pub preset: Option<String>,
    /// For CMake. `{tree}` is the revision under test, `{NAME}` a dependency, and `{arch}` such as `90a`.
    pub flags: Vec<String>,
    /// Patterns of targets. All of the project's own when empty.
    pub targets: Vec<String>,
    /// Patterns of targets and tests.
    pub exclude: Vec<String>,
    /// Patterns of CTest's names, and of its labels.
    pub tests: Vec<String>,
    pub labels: Vec<String>,
    /// Patterns of programs that are timed although they do not link nvbench.
    pub benchmarks: Vec<String>,
    /// The values of nvbench's axes that are timed.
    pub axes: BTreeMap<String, Vec<toml::Value>>,
    /// Files and folders that tests read, and that their commands do not name.
    pub data: Vec<String>,
    /// The repository of a suite that is not in the project's own.
    pub repo: Option<String>,
    pub revision: Option<String>,
    /// What such a suite's CMake files call the project.
    pub package: Option<String>,
    /// Those of the farm's GPUs when empty.
    pub arch: Vec<Arch>,
    /// For a test that uses a GPU, and for a benchmark.
    pub checks: Option<Vec<Check>>,
    pub args: Vec<String>,
    pub time_args: Vec<String>,
    pub libraries: Vec<Library>,
    pub tags: Vec<String>,
    #[serde(default = "usual_limits", deserialize_with = "limits")]
    pub limits: Limits,
    pub sanitizer: Sanitizer,
}

/// What CTest allows a test that has no `TIMEOUT`.
pub const CTEST_SECONDS: u32 = 1500;

fn usual_limits() -> Limits {
    Limits { run_seconds: CTEST_SECONDS, ..Limits::default() }
}

fn limits<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Limits, D::Error> {
    let mut given = serde_json::Map::deserialize(deserializer)?;
    given.entry("run_seconds").or_insert(CTEST_SECONDS.into());
    serde_json::from_value(given.into()).map_err(D::Error::custom)
}

/// The name under which a downstream suite's repository is among a run's dependencies.
pub fn downstream_name(suite: &str) -> String {
    format!("suite.{suite}")
}

fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern).matches(name))
}

impl Suite {
    pub(crate) fn checked(mut self, name: &str) -> Result<Self, String> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err("the name may hold only letters, digits, `-` and `_`".into());
        }
        if TAKEN_NAMES.contains(&name.to_lowercase().as_str()) {
            return Err("the name is the farm's own: choose another".into());
        }
        self.source = tidy_path(if self.source.is_empty() { "." } else { &self.source })?;
        for path in &mut self.data {
            *path = tidy_path(path)?;
        }
        if self.repo.is_some() != self.revision.is_some() {
            return Err("`repo` and `revision` go together: pin the revision, so that only the project changes".into());
        }
        if self.sanitizer.suppressions.is_some() {
            return Err("`suppressions` belongs in the project's `sanitizer` table".into());
        }
        if let Some((axis, _)) = self.axes.iter().find(|(_, values)| values.is_empty()) {
            return Err(format!("the axis `{axis}` has no value"));
        }
        self.limits.check()?;
        Ok(self)
    }

    /// The keys that it shares with any case.
    pub fn config(&self, project: &str) -> Config {
        Config {
            project: project.into(),
            target: Some("all".into()),
            description: "The project's own CMake targets and tests".into(),
            tags: self.tags.clone(),
            arch: self.arch.clone(),
            checks: Some(self.checks.clone().unwrap_or(vec![Check::Run, Check::Memcheck, Check::Time])),
            args: self.args.clone(),
            time_args: self.time_args.clone(),
            libraries: self.libraries.clone(),
            limits: self.limits.clone(),
            sanitizer: self.sanitizer.clone(),
            ..Config::default()
        }
    }

    pub fn takes_target(&self, name: &str) -> bool {
        (self.targets.is_empty() || matches_any(&self.targets, name)) && !matches_any(&self.exclude, name)
    }

    pub fn takes_test(&self, name: &str, labels: &[String]) -> bool {
        let has_name = self.tests.is_empty() || matches_any(&self.tests, name);
        let has_label = self.labels.is_empty() || labels.iter().any(|label| matches_any(&self.labels, label));
        has_name && has_label && !matches_any(&self.exclude, name)
    }

    /// Whether only the programs of certain tests are wanted.
    pub fn chooses_by_test(&self) -> bool {
        !self.tests.is_empty() || !self.labels.is_empty()
    }

    pub fn names_benchmark(&self, name: &str) -> bool {
        matches_any(&self.benchmarks, name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_has_ctests_own_time_unless_the_suite_says_otherwise() {
        let seconds = |keys: &str| toml::from_str::<Suite>(keys).unwrap().limits.run_seconds;
        assert_eq!(["", "limits.memory_mib = 9", "limits.run_seconds = 9"].map(seconds), [1500, 1500, 9]);
    }
}
