//! What a person asks for, and the same once every name in it is pinned down.

use crate::{
    Arch, Case, Digest, Project, Source,
    bot::{Priority, Purpose, Sequel},
    case::Form,
    fleet::{Fleet, Trust},
    job::{Build, Job, Target},
    source::Tier,
    timing::Threshold,
    toolchain::Wish,
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc};

/// The revision that stands for the uncommitted state of a local checkout.
pub const WORKTREE: &str = "worktree";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub project: String,
    pub repo: Option<String>,
    pub goal: Goal,
    /// Every case of the project when this and `tags` are empty.
    #[serde(default)]
    pub cases: Vec<CaseChoice>,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(flatten)]
    pub toolchain: Wish,
    #[serde(default)]
    pub options: Options,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Compare {
        base: String,
        head: String,
    },
    PullRequest {
        number: u64,
        post: bool,
    },
    Run {
        revision: String,
    },
    Bisect(Bisect),
    /// The project's latest releases, and this revision.
    Survey {
        revision: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bisect {
    pub good: String,
    pub bad: String,
    pub pattern: Option<String>,
    #[serde(default)]
    pub narrow: bool,
    /// With this revision, the ends are CUDA toolkits.
    pub over_cuda_at: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseChoice {
    /// A name from the catalogue, which may hold `*`.
    Named(String),
    /// The user's own case, uploaded as an archive. `path` is where they have it.
    Uploaded { name: String, path: String, files: Digest },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub arches: Vec<Arch>,
    /// Architectures whose missing GPU makes the run incomplete.
    pub require: Vec<Arch>,
    /// The code may run on agents that have no sandbox.
    pub trusted: bool,
    /// Build and measure everything, whatever is cached or unchanged.
    pub no_skip: bool,
    pub threshold: Threshold,
    /// No GPU job starts once the run has used this many seconds. The controller's own when absent.
    pub gpu_budget: Option<u32>,
}

impl Options {
    pub fn budget_spent(&self) -> String {
        let seconds = crate::text::counted(self.gpu_budget.unwrap_or_default(), "GPU second");
        format!("the run hit its budget of {seconds}; raise it with --gpu-budget")
    }
}

/// A request with nothing left to look up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub project: Arc<Project>,
    pub cases: Vec<Selected>,
    pub subject: Subject,
    /// The project's dependencies, if a case needs them.
    #[serde(default)]
    pub dependencies: BTreeMap<String, Source>,
    pub fleet: Fleet,
    pub options: Options,
    /// What the reader should know about how the request was understood.
    pub notes: Vec<String>,
    #[serde(default)]
    pub purpose: Purpose,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selected {
    pub case: Arc<Case>,
    /// Where the user has the case, when it is not from the catalogue.
    pub path: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "a run has one")]
pub enum Subject {
    /// Without a base, head is examined alone.
    Check {
        base: Option<Source>,
        head: Source,
    },
    Bisect(crate::bisect::Bisection),
    Survey(Vec<Source>),
}

impl Subject {
    /// The oldest first.
    pub fn sources(&self) -> Vec<&Source> {
        match self {
            Subject::Check { base, head } => base.iter().chain([head]).collect(),
            Subject::Bisect(bisection) => bisection.points.iter().map(|point| &point.source).collect(),
            Subject::Survey(sources) => sources.iter().collect(),
        }
    }

    pub fn is_merged(&self) -> bool {
        self.sources().iter().all(|source| source.tier == Tier::MERGED)
    }
}

impl Run {
    pub fn serving(self, priority: Priority, label: String, topic: String, sequel: Sequel) -> Self {
        Self { purpose: Purpose { priority, label, topic, sequel, ..self.purpose }, ..self }
    }

    pub fn is_merged(&self) -> bool {
        self.subject.is_merged() && !self.purpose.foreign_case
    }

    pub fn trust_in(&self, job: &Job) -> Trust {
        Trust { unconfined: self.options.trusted, merged: job.tier() == Tier::MERGED && !self.purpose.foreign_case }
    }

    pub fn target(&self, case: &Arc<Case>, arch: Arch) -> Target {
        Target { project: self.project.clone(), case: case.clone(), arch, toolchain: self.fleet.toolchain.clone() }
    }

    pub fn build(&self, target: &Target, source: &Source) -> Build {
        let needed = target.case.config.form() == Form::CMake;
        let dependencies = if needed { self.dependencies.clone() } else { BTreeMap::new() };
        Build { target: target.clone(), source: source.clone(), dependencies, exact: false }
    }

    pub fn title(&self) -> String {
        let project = &self.project.name;
        let what = match &self.subject {
            Subject::Check { base: Some(base), head } => {
                format!("check {project} {} against {}", head.label(), base.label())
            }
            Subject::Bisect(bisection) => {
                let label = |point: Option<&crate::bisect::Point>| point.map(|point| point.label()).unwrap_or_default();
                format!("bisect {project} {} to {}", label(bisection.points.first()), label(bisection.points.last()))
            }
            Subject::Check { base: None, head } => format!("run {project} {}", head.label()),
            Subject::Survey(sources) => format!("survey {project} at {} revisions", sources.len()),
        };
        if self.purpose.label.is_empty() { what } else { format!("{what}: {}", self.purpose.label) }
    }
}
