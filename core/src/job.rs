//! The pieces of a run that agents carry out, and what comes back.

use crate::{
    Arch, Case, Check, Digest, Finding, Project, Source,
    fleet::{GpuKind, Need},
    kernel::Kernel,
    sass::SassChange,
    source::Tier,
    timing::{Policy, Row},
    toolchain::Toolchain,
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Build(Build),
    Execute(Execute),
    Time(Time),
    Explain(Explain),
}

/// What is built, and by what.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub project: Arc<Project>,
    pub case: Arc<Case>,
    pub arch: Arch,
    pub toolchain: Toolchain,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub target: Target,
    pub source: Source,
    #[serde(default)]
    pub dependencies: BTreeMap<String, Source>,
    /// Only a build of this very tree may answer it, not one that read the same files.
    #[serde(default)]
    pub exact: bool,
}

/// One run of a program, bare or under a sanitizer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Execute {
    pub target: Target,
    pub program: Program,
    pub check: Check,
    pub gpu: Option<GpuKind>,
    /// Tells repeats apart.
    pub round: u32,
}

/// Pairs of processes, until every row has a verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Time {
    pub target: Target,
    pub base: Option<Program>,
    pub head: Program,
    pub gpu: GpuKind,
    pub policy: Policy,
    /// No pair starts after this many seconds.
    pub budget: Option<u32>,
    /// The one row to measure.
    pub only: Option<String>,
    /// So many processes of head alone, whose times will be compared with others of this run. They are never reused.
    pub quick: Option<u32>,
}

/// Disassembles kernels at base and head, and compares them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explain {
    pub target: Target,
    /// Base and head, whose archives here hold their cubins.
    pub sides: [Program; 2],
    /// Each kernel's symbol on either side.
    pub kernels: Vec<[String; 2]>,
}

/// A built program, and whose it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub archive: Digest,
    pub fingerprint: Digest,
    pub label: String,
    pub tier: Tier,
}

impl Job {
    /// Names the job within its run.
    pub fn key(&self) -> Digest {
        Digest::of_value(self)
    }

    pub fn target(&self) -> &Target {
        match self {
            Job::Build(Build { target, .. })
            | Job::Execute(Execute { target, .. })
            | Job::Time(Time { target, .. })
            | Job::Explain(Explain { target, .. }) => target,
        }
    }

    pub fn need(&self) -> Need<'_> {
        let toolchain = &self.target().toolchain;
        match self {
            Job::Execute(Execute { gpu: Some(kind), .. }) => {
                Need::Gpu { kind, cuda: toolchain.release(), alone: false }
            }
            Job::Time(Time { gpu: kind, .. }) => Need::Gpu { kind, cuda: toolchain.release(), alone: true },
            _ => Need::Core(toolchain),
        }
    }

    pub fn uses_gpu(&self) -> bool {
        matches!(self.need(), Need::Gpu { .. })
    }

    /// Equal for jobs that give the same result. For a build that also takes equal [`crate::reads::Reads::key`]s.
    pub fn recipe(&self) -> Digest {
        let Target { project, case, arch, toolchain } = self.target();
        let inputs = match self {
            Job::Build(job) => {
                serde_json::json!(job.dependencies.values().map(|source| &source.tree).collect::<Vec<_>>())
            }
            Job::Explain(job) => serde_json::json!(job.sides.each_ref().map(|side| &side.fingerprint)),
            Job::Execute(job) => serde_json::json!([job.program.fingerprint, job.check, job.gpu, job.round]),
            Job::Time(job) => {
                serde_json::json!([
                    job.base.as_ref().map(|base| &base.fingerprint),
                    job.head.fingerprint,
                    job.gpu,
                    job.policy,
                    job.only
                ])
            }
        };
        Digest::of_value(&(RECIPE_VERSION, project, &case.files, arch, toolchain, inputs))
    }

    pub fn tier(&self) -> Tier {
        match self {
            Job::Build(job) => job.source.tier.clone(),
            Job::Execute(job) => job.program.tier.clone(),
            Job::Explain(job) => job.sides[0].tier.and(&job.sides[1].tier),
            Job::Time(job) => job.base.as_ref().map_or(Tier::MERGED, |base| base.tier.clone()).and(&job.head.tier),
        }
    }

    /// Such as "memcheck cub-scan sm_90 at 58b54a0d".
    pub fn label(&self) -> String {
        let (action, revision) = match self {
            Job::Build(job) => (Check::Build.to_string(), job.source.label()),
            Job::Execute(job) if job.round > 0 => {
                (format!("{} (repeat {})", job.check, job.round), job.program.label.clone())
            }
            Job::Execute(job) => (job.check.to_string(), job.program.label.clone()),
            Job::Time(job) => (Check::Time.to_string(), job.head.label.clone()),
            Job::Explain(job) => ("disassemble".into(), job.sides[1].label.clone()),
        };
        format!("{action} {} {} at {revision}", self.target().case.name, self.target().arch)
    }

    /// The blobs that an agent needs for it, beside a build's trees.
    pub fn inputs(&self) -> Vec<&Digest> {
        let programs = match self {
            Job::Build(_) => Vec::new(),
            Job::Execute(job) => vec![&job.program],
            Job::Time(job) => job.base.iter().chain([&job.head]).collect(),
            Job::Explain(job) => job.sides.iter().collect(),
        };
        programs.into_iter().map(|program| &program.archive).chain([&self.target().case.files]).collect()
    }

    pub fn may_be_reused(&self) -> bool {
        !matches!(self, Job::Time(Time { quick: Some(_), .. }))
    }
}

/// Raise this when the same job starts to give another outcome, to leave old cache entries behind.
const RECIPE_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub product: Product,
    pub log: Option<Digest>,
    /// Time spent in compilers and programs.
    pub seconds: f64,
    /// Taken from an earlier job, at no cost.
    pub reused: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Product {
    Built(Built),
    Executed(Executed),
    Timed(Timed),
    Explained(Vec<SassChange>),
    /// The run had used up its GPU budget.
    OverBudget,
    /// The farm could not do the job. This is never the revision's fault.
    Fault(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Built {
    pub findings: Vec<Finding>,
    /// Absent when the build failed.
    pub code: Option<Code>,
    /// The blob of its [`crate::reads::Reads`].
    pub reads: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Code {
    pub fingerprint: Digest,
    /// Absent for a source without `main`.
    pub program: Option<Digest>,
    pub uses_gpu: bool,
    pub cubins: Option<Digest>,
    pub kernels: Vec<Kernel>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Executed {
    pub findings: Vec<Finding>,
    /// Why the program declined to test anything.
    pub skipped: Option<String>,
    /// The sanitizer stopped printing, so there may be more faults.
    pub capped: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timed {
    pub rows: Vec<Row>,
    pub base: Executed,
    pub head: Executed,
    /// What could not be measured, and why.
    pub gaps: Vec<String>,
    /// What the reader should know of the rows.
    #[serde(default)]
    pub remarks: Vec<String>,
}

impl Outcome {
    /// For a job that no agent finished.
    pub fn undone(product: Product) -> Self {
        Self { product, log: None, seconds: 0.0, reused: false }
    }

    pub fn fault(reason: impl Into<String>) -> Self {
        Self::undone(Product::Fault(reason.into()))
    }

    /// Whether doing the job again would give the same. A limit that was hit may be the machine's doing.
    pub fn is_repeatable(&self) -> bool {
        let steady = |findings: &[Finding]| !findings.iter().any(|finding| finding.kind.cuts_short());
        match &self.product {
            Product::Built(built) => steady(&built.findings) && built.reads.is_some(),
            Product::Executed(executed) => steady(&executed.findings) && executed.skipped.is_none(),
            Product::Timed(timed) => [&timed.base, &timed.head] == [&Executed::default(); 2] && timed.gaps.is_empty(),
            Product::Explained(_) => true,
            Product::Fault(_) | Product::OverBudget => false,
        }
    }

    /// Every blob that the outcome refers to.
    pub fn blobs(&self) -> Vec<&Digest> {
        let mut blobs: Vec<_> = self.log.iter().collect();
        if let Product::Built(built) = &self.product {
            blobs.extend(&built.reads);
            blobs.extend(built.code.iter().flat_map(|code| code.program.iter().chain(&code.cubins)));
        }
        blobs
    }
}
