//! What a run found. Its JSON form is part of the fixed interface.

use super::{
    arch::Arch,
    attribution::Attribution,
    bisected::{Answer, Bisected},
    check::Check,
    configured::SuiteCount,
    coverage::{FileCoverage, Reach},
    finding::{Finding, Status},
    gap::Cause,
    job::Job,
    kernel::{Resources, SassChange},
    outcome::{Outcome, Product},
    run::Run,
    shrinking::Shrunk,
    source::Source,
    stages::Skipped,
    sweep::ProbeCount,
    timing::{Row, RowVerdict},
    toolchain::Toolchain,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub verdict: Verdict,
    #[serde(flatten)]
    pub bisection: Option<Bisected>,
    pub project: String,
    pub base: Option<Revision>,
    pub head: Option<Revision>,
    pub toolchain: Option<Toolchain>,
    pub findings: Vec<Reported>,
    pub timings: Vec<Timing>,
    pub changes: Vec<KernelChange>,
    /// Known failures that have stopped failing.
    pub news: Vec<String>,
    pub not_run: Vec<NotRun>,
    pub covered: Vec<Covered>,
    /// One entry for each changed file of the library.
    pub coverage: Vec<FileCoverage>,
    /// The changed sources that the project does not cover.
    pub outside: Vec<String>,
    /// By changed file, for those that were read.
    pub reach: BTreeMap<String, Reach>,
    /// What became of its probes, if the run had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<ProbeCount>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suites: Vec<SuiteReport>,
    /// Where a reproducer fails. The other lists are then about `head` alone.
    pub survey: Vec<SurveyCell>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shrunk: Option<Shrunk>,
    pub notes: Vec<String>,
    pub cost: Cost,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Clean,
    Regressed,
    #[default]
    Incomplete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub revision: String,
    pub label: String,
    /// The tag or release, as the user named it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reported {
    pub case: String,
    #[serde(with = "super::arch::or_empty")]
    pub arch: Option<Arch>,
    pub check: Option<Check>,
    pub status: Status,
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(flatten)]
    pub about: Attribution,
    pub reproduce: Option<Commands>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commands {
    /// One `farmctl` command.
    pub farm: String,
    /// A script that needs no farm.
    pub plain: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub case: String,
    #[serde(with = "super::arch::or_empty")]
    pub arch: Option<Arch>,
    pub gpu: String,
    #[serde(flatten)]
    pub row: Row,
    #[serde(flatten)]
    pub about: Attribution,
    pub reproduce: Option<Commands>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelChange {
    pub case: String,
    #[serde(with = "super::arch::or_empty")]
    pub arch: Option<Arch>,
    pub kernel: String,
    /// With its template arguments, as far as they fit.
    pub instance: String,
    pub base: Resources,
    pub head: Resources,
    pub sass: Option<SassChange>,
    /// Of its symbol at head.
    #[serde(default)]
    pub symbol_id: String,
    /// The timed rows that launch it. Absent if the benchmark does not tell.
    #[serde(default)]
    pub rows: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotRun {
    pub case: String,
    #[serde(with = "super::arch::or_empty")]
    pub arch: Option<Arch>,
    pub check: Check,
    pub reason: String,
    pub cause: Cause,
    /// Head lost what base had, so the run is incomplete whatever the cause.
    #[serde(default)]
    pub worked_at_base: bool,
    /// It only says that too little was tried.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub thin_evidence: bool,
}

impl NotRun {
    pub fn leaves_the_run_incomplete(&self) -> bool {
        self.worked_at_base || self.cause.leaves_the_run_incomplete()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SuiteReport {
    pub name: String,
    pub arch: Arch,
    #[serde(flatten)]
    pub count: SuiteCount,
}

/// What was done for one case on one architecture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Covered {
    pub case: String,
    pub arch: Arch,
    pub state: State,
    pub checks: Vec<Check>,
    pub gpu: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Checked,
    /// Base and head are the same program.
    Unchanged,
    /// It does not build, and so its other checks did not run.
    Blocked,
    Incomplete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub compiles: u32,
    pub compile_seconds: f64,
    pub gpu_seconds: f64,
    /// Jobs that the cache answered.
    pub reused: u32,
}

impl Cost {
    pub(crate) fn add(&mut self, job: &Job, outcome: &Outcome) {
        if outcome.reused {
            self.reused += 1;
        } else if job.uses_gpu() {
            self.gpu_seconds += outcome.seconds;
        } else if let Product::Built(built) = &outcome.product {
            let was_only_preprocessed = built.skipped() == Skipped::AllButThePreprocessor;
            self.compiles += u32::from(matches!(job, Job::Build(build) if build.compiles()) && !was_only_preprocessed);
            self.reused += u32::from(was_only_preprocessed);
            self.compile_seconds += outcome.seconds;
        }
    }
}

/// What one revision shows on one architecture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SurveyCell {
    pub revision: String,
    pub arch: Arch,
    pub showing: Showing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Showing {
    /// With the finding's title.
    Fails(String),
    Passes,
    Compiles,
    Unfinished,
}

impl From<&Source> for Revision {
    fn from(source: &Source) -> Self {
        Self { revision: source.revision(), label: source.label(), name: None }
    }
}

impl Report {
    pub(crate) fn about(run: &Run, base: Option<&Source>, head: &Source) -> Self {
        Self {
            project: run.project.name.clone(),
            base: base.map(Revision::from),
            head: Some(head.into()),
            toolchain: Some(run.fleet.toolchain.clone()),
            notes: run.notes.clone(),
            ..Self::default()
        }
    }

    pub fn rows(&self, verdict: RowVerdict) -> impl Iterator<Item = &Timing> {
        self.timings.iter().filter(move |timing| timing.row.verdict == verdict)
    }

    /// Whether nothing is amiss, but perhaps that too little was tried.
    pub fn has_nothing_to_tell(&self) -> bool {
        let mut gaps = self.not_run.iter().filter(|gap| gap.leaves_the_run_incomplete());
        self.verdict != Verdict::Regressed && gaps.all(|gap| gap.thin_evidence)
    }

    pub fn exit_status(&self) -> u8 {
        match self.verdict {
            _ if self.bisection.as_ref().is_some_and(|bisected| bisected.outcome == Answer::Found) => 0,
            _ if self.shrunk.as_ref().is_some_and(|shrunk| !shrunk.files.is_empty()) => 0,
            Verdict::Clean => 0,
            Verdict::Regressed => 1,
            Verdict::Incomplete => 3,
        }
    }
}
