//! What a bisection has come to, as plain data. Points and steps are numbered from the good end.

use super::belief::{Observation, RULED_OUT, Span};
use crate::{ledger::Missing, progress::Progress};
use farm_model::{Arch, Bisection, Check, Depth, Finding, GpuKind, KernelChange, Row, Selected, Target};
use serde::{Deserialize, Serialize};

#[derive(Clone)]
pub struct BisectionResult {
    /// `None` unless the ends gave something to look for.
    pub record: Option<Record>,
    /// `None` if it came to its end, with a culprit.
    pub stop: Option<Stop>,
}

/// Why there is no culprit.
#[derive(Clone, Debug)]
pub enum Stop {
    // The farm has not answered.
    Waiting,
    FarmFault(String),
    OverBudget,

    // The ends give nothing to look for. A string is a finding's title.
    NoCaseForArchitectures,
    NothingMatches(String),
    OnlyGoodEndHas(String),
    BothEndsHave(String),
    BothEndsGood(Option<Untried>),
    NothingCouldRun(Untried),
    /// More runs showed the fault in the good end's program too.
    GoodEndIsFlaky,
    /// Pairs of processes did not bear out the quick measurements of this row.
    EndsEquallyFast(String),

    // The culprit is among the suspects.
    TooFlaky,
    /// So many points among them fail in another way.
    HiddenByBroken(usize),
    HiddenByUntimed,
    NoStepIsSlower,
    /// Real builds of these steps differ from what the cache inferred.
    Unconfirmed(Vec<usize>),
}

/// What could not be looked at, at the ends.
#[derive(Clone, Debug)]
pub enum Untried {
    NoGpu { check: Check, arch: Arch },
    NoRowMatches { example: String },
}

/// What the search for one symptom has established.
#[derive(Clone)]
pub struct Record {
    pub selected: Selected,
    /// At the good end.
    pub target: Target,
    pub symptom: Symptom,
    pub stage: Stage,
    /// The good end fails in another way, so the fault may be older.
    pub good_end_is_broken: bool,
    pub points_built: usize,
    pub probes: Vec<Probe>,
    /// `None` before the first round.
    pub suspects: Option<Suspects>,
    /// The largest first.
    pub culprits: Vec<CulpritStep>,
    /// The first culprit's files that suffice, if it was narrowed.
    pub files: Vec<String>,
}

#[derive(Clone)]
pub enum Symptom {
    Finding { title: String },
    Slowdown { row: String, good_us: f64, bad_us: f64 },
}

#[derive(Clone)]
pub enum Stage {
    Searching,
    Confirming { steps: Vec<usize> },
    Narrowing { step: usize, files: usize },
}

/// A point that was tested.
#[derive(Clone)]
pub struct Probe {
    pub point: usize,
    pub seen: Sighting,
    /// For a slowdown.
    pub microseconds: Option<f64>,
}

/// A step whose two sides were really built, and differ.
#[derive(Clone)]
pub struct CulpritStep {
    /// How far its sides were compiled.
    pub depth: Depth,
    pub step: usize,
    /// At its bad side.
    pub target: Target,
    pub difference: Difference,
    pub kernels: Vec<KernelChange>,
}

/// How the bad side of a step differs from its good side.
#[derive(Clone)]
pub enum Difference {
    InBuild(Finding),
    InRun { check: Check, finding: Finding, good: Observation, bad: Observation },
    Slower(SlowerStep),
}

#[derive(Clone)]
pub struct SlowerStep {
    /// The bad side, timed in pairs against the good side.
    pub row: Row,
    pub good_us: f64,
    pub gpu: GpuKind,
    /// Of the whole slowdown.
    pub share: f64,
}

impl BisectionResult {
    pub(crate) fn progress(&self, bisection: &Bisection) -> Progress {
        let over = bisection.point_kind();
        let searched = bisection.bad_end();
        let Some(Record { suspects: Some(suspects), stage, .. }) = &self.record else {
            return Progress::VerifyingEnds { over, searched };
        };
        let label = |&step: &usize| bisection.made_by(step).label();
        match stage {
            Stage::Searching => Progress::Searching { over, searched, left: suspects.likely },
            Stage::Confirming { steps } => Progress::Confirming { labels: steps.iter().map(label).collect() },
            Stage::Narrowing { step, files } => Progress::Narrowing { label: label(step), files: *files },
        }
    }
}

impl Difference {
    pub fn check(&self) -> Check {
        match self {
            Self::InBuild(_) => Check::Build,
            Self::InRun { check, .. } => *check,
            Self::Slower(_) => Check::Time,
        }
    }
}

impl Record {
    pub(super) fn new(selected: Selected, target: Target, symptom: Symptom) -> Self {
        Self {
            selected,
            target,
            symptom,
            stage: Stage::Searching,
            good_end_is_broken: false,
            points_built: 0,
            probes: Vec::new(),
            suspects: None,
            culprits: Vec::new(),
            files: Vec::new(),
        }
    }
}

impl Probe {
    /// `None` for a point that has not been tested.
    pub(super) fn of(point: usize, observation: Observation) -> Option<Self> {
        let seen = match observation {
            Observation::Unbuilt => return None,
            Observation::Broken => Sighting::Skipped,
            Observation::Tried { shown: 0, .. } => Sighting::Good,
            Observation::Tried { .. } => Sighting::Bad,
        };
        Some(Self { point, seen, microseconds: None })
    }
}

impl From<Missing<'_>> for Stop {
    fn from(missing: Missing) -> Self {
        match missing {
            Missing::Pending => Self::Waiting,
            Missing::Fault(reason) | Missing::NoToolchain(reason) => Self::FarmFault(reason.into()),
            Missing::OverBudget | Missing::OverBudgetAfter(_) => Self::OverBudget,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sighting {
    Good,
    Bad,
    Skipped,
}

/// The steps that have not been cleared.
#[derive(Clone, Debug)]
pub struct Suspects {
    pub steps: Vec<usize>,
    /// How many of them have the highest prior.
    pub likely: usize,
    /// The probability that the culprits are among them.
    pub confidence: f64,
}

impl Suspects {
    pub(super) fn within(spans: &[Span], priors: &[f64], confidence: f64) -> Self {
        let mut steps: Vec<_> = spans.iter().flat_map(|span| span.steps()).collect();
        // Steps that are ruled out stay only where nothing else is left.
        if steps.iter().any(|&step| priors[step] > RULED_OUT) {
            steps.retain(|&step| priors[step] > RULED_OUT);
        }
        let highest = steps.iter().map(|&step| priors[step]).fold(0.0, f64::max);
        let likely = steps.iter().filter(|&&step| priors[step] >= highest).count();
        Self { steps, likely, confidence }
    }
}
