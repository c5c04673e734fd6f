//! What a run found. Its JSON form is part of the fixed interface.

mod bisection;
mod junit;
mod kernels;
pub mod markdown;
mod survey;
mod text;
mod wording;

pub use bisection::{Bisected, Culprit, Outcome, Probe, Sighting};
pub use survey::{Seen, Showing};
pub use wording::{Group, duration};

use crate::{
    Arch, Check, Finding, Source,
    finding::{Kind, Status},
    job::{self, Job, Product, Target},
    kernel::Resources,
    request::Run,
    sass::SassChange,
    timing::{self, Row},
    toolchain::Toolchain,
};
use serde::{Deserialize, Serialize};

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
    /// Where a reproducer fails. The other lists are then about `head` alone.
    pub survey: Vec<Seen>,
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reported {
    pub case: String,
    pub arch: String,
    pub check: Option<Check>,
    pub status: Status,
    #[serde(flatten)]
    pub finding: Finding,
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
    pub arch: String,
    pub gpu: String,
    #[serde(flatten)]
    pub row: Row,
    pub reproduce: Option<Commands>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelChange {
    pub case: String,
    pub arch: String,
    pub kernel: String,
    /// With its template arguments, as far as they fit.
    pub instance: String,
    pub base: Resources,
    pub head: Resources,
    pub sass: Option<SassChange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotRun {
    pub case: String,
    pub arch: String,
    pub check: Check,
    pub reason: String,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The farm failed at it.
    Farm,
    /// It began, and came to no result.
    Unfinished,
    /// The program said that it cannot test anything here.
    Skipped,
    /// A reported finding stands in the way.
    Blocked,
    /// The farm has no fit GPU. This makes a run narrower, not incomplete.
    Hardware,
    NotApplicable,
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
    pub(crate) fn add(&mut self, job: &Job, outcome: &job::Outcome) {
        if outcome.reused {
            self.reused += 1;
        } else if job.uses_gpu() {
            self.gpu_seconds += outcome.seconds;
        } else if matches!(outcome.product, Product::Built(_)) {
            self.compiles += 1;
            self.compile_seconds += outcome.seconds;
        }
    }
}

impl Covered {
    pub(crate) fn new(target: &Target, state: State) -> Self {
        Self { case: target.case.name.clone(), arch: target.arch, state, checks: Vec::new(), gpu: None }
    }
}

impl From<&Source> for Revision {
    fn from(source: &Source) -> Self {
        Self { revision: source.revision(), label: source.label() }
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

    /// Puts the most important first, and gives the verdict.
    pub(crate) fn judged(mut self, run: &Run) -> Self {
        let arch_order = |arch: &str| arch.parse::<Arch>().ok();
        self.findings.sort_by_key(|found| {
            (found.status, found.finding.kind == Kind::Resources, found.case.clone(), arch_order(&found.arch))
        });
        self.not_run.sort_by_key(|gap| (gap.cause, arch_order(&gap.arch), gap.case.clone()));
        self.covered.sort_by_key(|covered| (covered.case.clone(), covered.arch));
        self.sort_timings();
        self.sort_changes();
        let mut incomplete = self.not_run.iter().any(|gap| gap.cause <= Cause::Unfinished) || !self.something_ran();
        for required in &run.options.require {
            let is_required = |arch: Arch| arch.capability() == required.capability();
            let in_gap =
                |gap: &NotRun| gap.cause != Cause::NotApplicable && arch_order(&gap.arch).is_some_and(is_required);
            if self.not_run.iter().any(in_gap) || !self.covered.iter().any(|covered| is_required(covered.arch)) {
                self.notes.push(format!("{required} is required, and not everything ran on it."));
                incomplete = true;
            }
        }
        let regressed = self.findings.iter().any(|found| found.status == Status::New || self.base.is_none());
        self.verdict = match () {
            () if regressed || self.rows(timing::Verdict::Slower).next().is_some() => Verdict::Regressed,
            () if incomplete => Verdict::Incomplete,
            () => Verdict::Clean,
        };
        self
    }

    /// Changed rows first, the largest change on top. The others stay as they were measured.
    pub(crate) fn sort_timings(&mut self) {
        let size =
            |timing: &Timing| if timing.row.verdict <= timing::Verdict::Faster { timing.row.change.abs() } else { 0.0 };
        self.timings.sort_by(|a, b| a.row.verdict.cmp(&b.row.verdict).then(size(b).total_cmp(&size(a))));
    }

    /// Whether any case got further than failing to build or skipping itself.
    fn something_ran(&self) -> bool {
        self.covered.iter().any(|covered| {
            let skipped = |gap: &NotRun| gap.cause == Cause::Skipped && gap.case == covered.case;
            matches!(covered.state, State::Checked | State::Unchanged)
                && (covered.checks.len() > 1 || !self.not_run.iter().any(skipped))
        })
    }

    pub fn rows(&self, verdict: timing::Verdict) -> impl Iterator<Item = &Timing> {
        self.timings.iter().filter(move |timing| timing.row.verdict == verdict)
    }

    pub fn exit_status(&self) -> u8 {
        match self.verdict {
            _ if self.bisection.as_ref().is_some_and(|bisected| bisected.outcome == Outcome::Found) => 0,
            Verdict::Clean => 0,
            Verdict::Regressed => 1,
            Verdict::Incomplete => 3,
        }
    }
}
