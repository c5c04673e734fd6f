//! A case: sources, and a `case.toml` that says what to do with them.

use crate::{
    arch::Arch,
    case_config::{Config, Files, Form},
    check::Check,
    digest::Digest,
    other_toolchain::OtherToolchain,
    source::Source,
    suite::{MEMBER_SEPARATOR, OR, Suite},
    text::decoded,
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc};
use wildmatch::WildMatch;

pub const MANIFEST: &str = "case.toml";
/// Among a case's files, its project's suppressions and its own. compute-sanitizer takes only one such file.
pub const SUPPRESSIONS: &str = "all-suppressions.xml";
/// What a case's folder may hold.
pub const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub name: String,
    /// The archive of its files.
    pub files: Digest,
    /// A hash of its files other than the manifest.
    pub content: Digest,
    pub config: Config,
    /// Whether it calls the timing header, or names a result file.
    pub measures: bool,
    /// What reports call the code under test.
    pub algorithm: Option<String>,
    pub kind: CaseKind,
}

/// Where a case's code comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum CaseKind {
    /// Somebody has written its manifest.
    Written,
    /// Nobody has made sure that it has all that it needs. A flag that the compiler asks for is added, and a header
    /// that is not the project's is the farm's to lack.
    Reported,
    Draft {
        draft: Draft,
        is_as_reported: bool,
    },
    /// An empty source, with a header in its flags.
    Header,
    /// The source of probes, which is not among the files.
    Generated(Generated),
    /// A suite, or a part of one. Its name is like `tests` or `tests:scan`.
    Suite(Arc<Suite>),
}

/// A smaller version of a case, whose files replace those of the archive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub files: BTreeMap<String, String>,
    pub depth: Depth,
}

impl Draft {
    pub fn lines(&self) -> usize {
        self.files.values().map(|text| text.lines().count()).sum()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generated {
    pub text: String,
    pub depth: Depth,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toolchain: Option<OtherToolchain>,
    /// The repository's tests, if the text includes one of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<Box<Source>>,
}

/// How much of the compiler a source goes through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Depth {
    Preprocessor,
    /// That of the device pass, which parses host code too.
    FrontEnd,
    /// That of the host pass, with which a whole compile begins. It parses device code too.
    HostFrontEnd,
    /// On through ptxas.
    DeviceCode,
    #[default]
    Whole,
}

impl Depth {
    pub fn is_whole(&self) -> bool {
        *self == Self::Whole
    }

    pub fn is_a_front_end(self) -> bool {
        matches!(self, Self::FrontEnd | Self::HostFrontEnd)
    }

    /// The next, whose build shows all that this one's does.
    pub fn deeper(self) -> Option<Self> {
        match self {
            Self::Preprocessor => Some(Self::FrontEnd),
            Self::FrontEnd => Some(Self::DeviceCode),
            Self::HostFrontEnd | Self::DeviceCode => Some(Self::Whole),
            Self::Whole => None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("case `{case}`: {problem}")]
pub struct BadCase {
    pub case: String,
    pub problem: String,
}

/// One suppression file with the records of several.
pub fn merged_suppressions<'a>(files: impl IntoIterator<Item = &'a [u8]>) -> Result<String, &'static str> {
    let mut merged = "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<ComputeSanitizerOutput>".to_owned();
    for file in files.into_iter().map(decoded) {
        let (_, rest) = file.split_once("<ComputeSanitizerOutput").ok_or("it is not compute-sanitizer's XML")?;
        let records = rest.split_once('>').and_then(|(_, rest)| rest.rsplit_once("</ComputeSanitizerOutput>"));
        merged +=
            records.map(|(records, _)| records).or(rest.starts_with("/>").then_some("")).ok_or("it is cut off")?;
    }
    Ok(merged + "</ComputeSanitizerOutput>\n")
}

impl Case {
    pub fn parse(name: &str, files: &Files, archive: Digest) -> Result<Self, BadCase> {
        let bad = |problem: String| BadCase { case: name.to_owned(), problem };
        let manifest = files.get(MANIFEST).ok_or_else(|| bad(format!("its folder has no {MANIFEST}")))?;
        let config: Config =
            toml::from_str(&decoded(manifest)).map_err(|error| bad(format!("{MANIFEST} is not valid. {error}")))?;
        let mut config = config.checked(files).map_err(|problem| bad(format!("in {MANIFEST}, {problem}")))?;
        let calls_timer = |text: &Vec<u8>| memchr::memmem::find(text, b"farm::measure").is_some();
        let measures = config.results.is_some() || config.units().any(|unit| files.get(unit).is_some_and(calls_timer));
        let algorithm = config.algorithm.take();
        let kind = if std::mem::take(&mut config.as_reported) { CaseKind::Reported } else { CaseKind::Written };
        Ok(Self {
            name: name.to_owned(),
            files: archive,
            content: Self::content_of(files),
            config,
            measures,
            algorithm,
            kind,
        })
    }

    /// `archive` holds `files`, which are only its project's suppressions.
    pub fn for_suite(project: &str, name: &str, suite: &Suite, files: &Files, archive: Digest) -> Self {
        Self {
            name: name.into(),
            files: archive,
            content: Self::content_of(files),
            config: suite.config(project),
            measures: false,
            algorithm: None,
            kind: CaseKind::Suite(Arc::new(suite.clone())),
        }
    }

    /// Its name and its content tell it from every other version.
    pub fn with_draft(&self, draft: Draft) -> Self {
        let content = Digest::of_value(&(&self.files, &draft));
        let name = format!("{}#{:.10}", self.name.split('#').next().unwrap_or_default(), content.as_str());
        let kind = CaseKind::Draft { draft, is_as_reported: self.is_as_reported() };
        Self { name, content, kind, ..self.clone() }
    }

    pub fn is_as_reported(&self) -> bool {
        matches!(self.kind, CaseKind::Reported | CaseKind::Draft { is_as_reported: true, .. })
    }

    pub fn draft(&self) -> Option<&Draft> {
        if let CaseKind::Draft { draft, .. } = &self.kind { Some(draft) } else { None }
    }

    pub fn generated(&self) -> Option<&Generated> {
        if let CaseKind::Generated(generated) = &self.kind { Some(generated) } else { None }
    }

    pub fn suite(&self) -> Option<&Suite> {
        if let CaseKind::Suite(suite) = &self.kind { Some(suite) } else { None }
    }

    pub fn suite_name(&self) -> &str {
        self.name.split_once(MEMBER_SEPARATOR).map_or(&self.name, |(suite, _)| suite)
    }

    /// What its name has after the suite's.
    pub fn member_name(&self) -> Option<&str> {
        self.suite().and(self.name.split_once(MEMBER_SEPARATOR)).map(|(_, member)| member)
    }

    /// Whether this part of a suite takes in a target or test.
    pub fn has_member(&self, name: &str) -> bool {
        let matches = |pattern| pattern == name || WildMatch::new_case_insensitive(pattern).matches(name);
        self.member_name().is_none_or(|patterns| patterns == name || patterns.split(OR).any(matches))
    }

    /// The same suite, narrowed to the targets and tests of that name or pattern.
    pub fn member(&self, name: &str) -> Self {
        Self { name: format!("{}{MEMBER_SEPARATOR}{name}", self.suite_name()), ..self.clone() }
    }

    pub fn content_of(files: &Files) -> Digest {
        let others = files.iter().filter(|(path, _)| *path != MANIFEST);
        Digest::of_value(&others.map(|(path, content)| (path, Digest::of(content))).collect::<Vec<_>>())
    }

    /// What builds it in place of the run's toolchain.
    pub fn other_toolchain(&self) -> Option<&OtherToolchain> {
        self.generated()?.toolchain.as_ref().filter(|other| !other.is_the_runs_own())
    }

    pub fn is_for_nvrtc(&self) -> bool {
        self.other_toolchain().is_some_and(OtherToolchain::is_nvrtc)
    }

    /// What to do after building. `uses_gpu` is `None` when there is no program to run.
    pub fn checks(&self, uses_gpu: Option<bool>) -> Vec<Check> {
        match (&self.config.checks, uses_gpu) {
            (Some(checks), _) => checks.iter().copied().filter(|&check| check != Check::Build).collect(),
            (None, None) => vec![],
            (None, Some(false)) => vec![Check::HostRun],
            // Python and its packages are too large for the slower sanitizers.
            (None, Some(true)) if self.config.form() == Form::Python => vec![Check::Run, Check::Memcheck],
            (None, Some(true)) => {
                [Check::Run].into_iter().chain(Check::SANITIZERS).chain(self.measures.then_some(Check::Time)).collect()
            }
        }
    }

    /// What to build for, given `--arch`. A plain `sm_90` selects the case's own `sm_90a`.
    pub fn arches(&self, wanted: &[Arch]) -> Vec<Arch> {
        let mut arches = match wanted {
            [] => self.config.arch.clone(),
            wanted => wanted.iter().flat_map(|&arch| self.forms_of(arch)).collect(),
        };
        arches.sort();
        arches.dedup();
        arches
    }

    /// None if it cannot be built for that chip. A case for every default architecture can be built for any.
    fn forms_of(&self, wanted: Arch) -> Vec<Arch> {
        let (own, chip) = (&self.config.arch, wanted.capability());
        let mut forms = Arch::forms_for(chip, own);
        if forms.is_empty() && Arch::DEFAULT.iter().all(|arch| own.contains(arch)) {
            forms.extend(Arch::of_gpu(chip));
        }
        if wanted.has_ptx() {
            forms.retain(|form| (form.is_plain() || form.has_ptx()) && self.config.form() == Form::Source);
        }
        if wanted.is_plain() { forms } else { forms.into_iter().map(|_| wanted).collect() }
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
    fn suppression_files_become_one() {
        let file = |record| {
            format!("\u{feff}<?xml version='1.0'?>\r\n<ComputeSanitizerOutput><{record}/></ComputeSanitizerOutput>")
        };
        let files = [file("a"), "<ComputeSanitizerOutput/>".into(), file("b")];
        let merged = merged_suppressions(files.iter().map(String::as_bytes)).unwrap();
        assert!(merged.ends_with("?>\n<ComputeSanitizerOutput><a/><b/></ComputeSanitizerOutput>\n"));
        assert_eq!(merged_suppressions([&files[0].as_bytes()[..55]]), Err("it is cut off"));
    }

    #[test]
    fn errors_name_their_cause() {
        for (manifest, cause) in [
            (format!("{SMALLEST}flag = []"), "unknown field `flag`"),
            (format!("{SMALLEST}arch = [\"sm_91\"]"), "unknown architecture `sm_91`"),
            (format!("{SMALLEST}checks = [\"memchek\"]"), "unknown check `memchek`"),
            (format!("{SMALLEST}checks = []"), "`checks` is empty"),
            (format!("{SMALLEST}flags = ["), "line 3"),
            (format!("{SMALLEST}target = \"tests\""), "only one of"),
            (format!("{SMALLEST}more_sources = [\"b.cu\"]"), "`more_sources` names `b.cu`"),
            (format!("{SMALLEST}filter = \"a\""), "needs `framework`"),
            (format!("{SMALLEST}[expected]\nstate = \"broken\""), "unknown state `broken`"),
            (format!("{SMALLEST}[sanitizer]\nsuppressions = \"s.xml\""), "not in the case's folder"),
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

    #[test]
    fn a_case_is_built_for_the_chips_that_nvidias_rules_allow() {
        for (own, wanted, expected) in [
            ("", "sm_80 sm_103 sm_130 compute_80", "sm_80 compute_80 sm_103 sm_130"),
            ("arch = ['sm_80', 'sm_120']", "sm_75 sm_89 sm_90 sm_121", "sm_89 sm_121"),
            ("arch = ['sm_100f']", "sm_103 sm_110 sm_120 compute_100", "sm_103f"),
            ("arch = ['sm_90a', 'sm_100a']", "sm_103 compute_90", ""),
        ] {
            let wanted: Vec<Arch> = wanted.split(' ').map(|arch| arch.parse().unwrap()).collect();
            let arches = parse(&format!("{SMALLEST}{own}")).unwrap().arches(&wanted);
            assert_eq!(arches.iter().map(Arch::to_string).collect::<Vec<_>>().join(" "), expected, "{own}");
        }
    }
}
