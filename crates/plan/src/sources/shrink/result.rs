//! What shrinking has come to.

use farm_model::{Check, Finding, Target};

/// The smallest version so far that shows the fault.
#[derive(Clone)]
pub struct Smallest {
    /// Its case has the files as a draft.
    pub target: Target,
    pub check: Check,
    pub finding: Finding,
    pub tries: usize,
    pub is_cut_short: bool,
}

pub type ShrinkResult = Result<Smallest, NoSymptom>;

#[derive(Clone, Debug)]
pub enum NoSymptom {
    Waiting,
    CutShort(String),
    OverBudget,
    /// With whether a check was left out for want of a GPU.
    NoFinding {
        lacks_gpu: bool,
    },
    /// The title of a finding that it has instead.
    NothingMatches(String),
    /// The title of a wrong result. Without a good revision, any program that prints it would do.
    NeedsGoodRevision(String),
    GoodRevisionFails(String),
    /// The title of a finding that goes when comments and blank lines do.
    DependsOnItsLayout(String),
}
