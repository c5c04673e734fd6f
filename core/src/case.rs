//! A case: sources, and a `case.toml` that says what to do with them.

use crate::{Arch, Digest, project::tidy_path};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt};

pub const MANIFEST: &str = "case.toml";
/// What a case's folder may hold.
pub const MAX_BYTES: u64 = 16 << 20;

/// A case's files, by path within its folder.
pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub enum Check {
    Build,
    HostRun,
    Run,
    Memcheck,
    Initcheck,
    Racecheck,
    Synccheck,
    Time,
}

impl Check {
    pub const SANITIZERS: [Check; 4] = [Check::Memcheck, Check::Initcheck, Check::Racecheck, Check::Synccheck];
    const NAMES: [(Check, &str); 8] = [
        (Check::Build, "build"),
        (Check::HostRun, "host-run"),
        (Check::Run, "run"),
        (Check::Memcheck, "memcheck"),
        (Check::Initcheck, "initcheck"),
        (Check::Racecheck, "racecheck"),
        (Check::Synccheck, "synccheck"),
        (Check::Time, "time"),
    ];

    pub fn needs_gpu(self) -> bool {
        !matches!(self, Check::Build | Check::HostRun)
    }

    pub fn is_sanitizer(self) -> bool {
        Self::SANITIZERS.contains(&self)
    }
}

impl From<Check> for &'static str {
    fn from(check: Check) -> Self {
        Check::NAMES[check as usize].1
    }
}

impl TryFrom<String> for Check {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase().replace('_', "-");
        let known = Check::NAMES.iter().find(|(_, known)| *known == name).map(|(check, _)| *check);
        known.ok_or_else(|| format!("unknown check `{text}`: use {}", Check::NAMES.map(|(_, name)| name).join(", ")))
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str((*self).into())
    }
}

/// What `case.toml` holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub project: String,
    #[serde(default)]
    pub source: String,
    #[serde(default)]
    pub description: String,
    pub upstream: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default = "default_arches")]
    pub arch: Vec<Arch>,
    /// When absent, the built program decides: see [`Case::checks`].
    pub checks: Option<Vec<Check>>,
    /// The program's arguments for every check but `time`.
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub time_args: Vec<String>,
    #[serde(default)]
    pub limits: Limits,
}

fn default_arches() -> Vec<Arch> {
    Arch::DEFAULT.into()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub build_seconds: u32,
    /// For one process. A sanitizer gets five times as long.
    pub run_seconds: u32,
    pub memory_mib: u32,
    pub output_mib: u32,
    /// The most registers that any kernel may use.
    pub registers: Option<u32>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { build_seconds: 1200, run_seconds: 60, memory_mib: 16_384, output_mib: 16, registers: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    /// The archive of its files.
    pub files: Digest,
    pub config: Config,
    /// Whether its source calls the timing header.
    pub measures: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("case `{case}`: {problem}")]
pub struct BadCase {
    pub case: String,
    pub problem: String,
}

impl Case {
    pub fn parse(name: &str, files: &Files, archive: Digest) -> Result<Self, BadCase> {
        let bad = |problem: String| BadCase { case: name.to_owned(), problem };
        let manifest = files.get(MANIFEST).ok_or_else(|| bad(format!("its folder has no {MANIFEST}")))?;
        let config: Config =
            toml::from_slice(manifest).map_err(|error| bad(format!("{MANIFEST} is not valid. {error}")))?;
        let config = config.checked(files).map_err(|problem| bad(format!("in {MANIFEST}, {problem}")))?;
        let calls_timer = |text: &Vec<u8>| memchr::memmem::find(text, b"farm::measure").is_some();
        let measures = files.get(&config.source).is_some_and(calls_timer);
        Ok(Self { name: name.to_owned(), files: archive, config, measures })
    }

    /// What to do after building. `uses_gpu` is `None` when there is no program to run.
    pub fn checks(&self, uses_gpu: Option<bool>) -> Vec<Check> {
        match (&self.config.checks, uses_gpu) {
            (Some(checks), _) => checks.iter().copied().filter(|&check| check != Check::Build).collect(),
            (None, None) => vec![],
            (None, Some(false)) => vec![Check::HostRun],
            (None, Some(true)) => {
                [Check::Run].into_iter().chain(Check::SANITIZERS).chain(self.measures.then_some(Check::Time)).collect()
            }
        }
    }

    /// What to build for, given `--arch`. A plain `sm_90` selects the case's own `sm_90a`.
    pub fn arches(&self, wanted: &[Arch]) -> Vec<Arch> {
        let mut arches = Vec::new();
        for &own in &self.config.arch {
            let same_chip = wanted.iter().filter(|arch| arch.capability() == own.capability());
            arches.extend(same_chip.map(|&arch| if arch.is_plain() { own } else { arch }));
            arches.extend(wanted.is_empty().then_some(own));
        }
        arches.sort();
        arches.dedup();
        arches
    }
}

impl Config {
    /// The manifest of a source file that came without one.
    pub fn for_bare_file(project: &str, source: &str, wanted: &[Arch]) -> String {
        let arch = if wanted.is_empty() { default_arches() } else { wanted.to_vec() };
        let config = Self { project: project.into(), source: source.into(), arch, ..Self::default() };
        toml::to_string(&config).expect("a configuration is a table")
    }

    fn checked(mut self, files: &Files) -> Result<Self, String> {
        self.project = self.project.trim().to_lowercase();
        if self.source.is_empty() {
            return Err("`source` must name the file to build, such as source = \"repro.cu\"".into());
        }
        self.source = tidy_path(&self.source)?;
        if !files.contains_key(&self.source) {
            let hint = crate::text::suggestion(&self.source, files.keys().map(String::as_str));
            return Err(format!("`source` names `{}`, which is not in the case's folder.{hint}", self.source));
        }
        if self.arch.is_empty() {
            return Err("`arch` is empty: name an architecture, or leave the key out".into());
        }
        if let Some(checks) = &mut self.checks {
            if checks.is_empty() {
                return Err("`checks` is empty: name a check such as \"build\", or leave the key out".into());
            }
            checks.sort();
            checks.dedup();
        }
        let limits = &self.limits;
        if [limits.build_seconds, limits.run_seconds, limits.memory_mib, limits.output_mib].contains(&0) {
            return Err("limits on time, memory and output must be above zero".into());
        }
        if limits.output_mib > 256 {
            return Err("`output_mib` may be 256 at most".into());
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(manifest: &str) -> Result<Case, BadCase> {
        let files = [(MANIFEST.into(), manifest.into()), ("repro.cu".into(), vec![])].into();
        Case::parse("demo", &files, Digest::of(b""))
    }

    const SMALLEST: &str = "project = \"cccl\"\nsource = \"repro.cu\"\n";

    #[test]
    fn a_manifest_from_windows_equals_a_clean_one() {
        let clean = format!("{SMALLEST}arch = [\"sm_90\"]\nchecks = [\"host-run\"]\n");
        let saved = "\u{feff}# Title\r\n\r\nproject = \"CCCL\"\r\nsource = \"./repro.cu\"\r\n\
                     arch = [\"SM_90\"]\r\nchecks = [\"Host_Run\"]\r\n";
        assert_eq!(parse(saved).unwrap(), parse(&clean).unwrap());
    }

    #[test]
    fn errors_name_their_cause() {
        for (manifest, cause) in [
            (format!("{SMALLEST}flag = []"), "unknown field `flag`"),
            (format!("{SMALLEST}arch = [\"sm_91\"]"), "unknown architecture `sm_91`"),
            (format!("{SMALLEST}checks = [\"memchek\"]"), "unknown check `memchek`"),
            (format!("{SMALLEST}checks = []"), "`checks` is empty"),
            (format!("{SMALLEST}flags = ["), "line 3"),
            (SMALLEST.replace("repro.cu", "repro2.cu"), "Did you mean `repro.cu`?"),
            (SMALLEST.replace("repro.cu", "../repro.cu"), "stay inside"),
        ] {
            let message = parse(&manifest).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn an_architecture_filter_respects_the_cases_own_form() {
        let case = parse(&format!("{SMALLEST}arch = [\"sm_90a\", \"sm_100\"]")).unwrap();
        let select = |wanted: &[&str]| {
            let wanted: Vec<Arch> = wanted.iter().map(|arch| arch.parse().unwrap()).collect();
            case.arches(&wanted).iter().map(Arch::to_string).collect::<Vec<_>>()
        };
        assert_eq!(select(&[]), ["sm_90a", "sm_100"]);
        assert_eq!(select(&["sm_90", "sm_89"]), ["sm_90a"]);
        assert_eq!(select(&["sm_100f"]), ["sm_100f"]);
    }
}
