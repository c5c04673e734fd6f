//! The finding that is bisected. Only its own signature is bad: a point that fails in another way is skipped.

use super::{belief::Observation, result::Stop, search::Ending};
use farm_model::Finding;

pub(super) struct Wanted {
    pub finding: Finding,
    /// What both ends have besides.
    pub background: Vec<Finding>,
}

impl Wanted {
    /// What the findings of one build or run say of it.
    pub fn observe(&self, findings: &[Finding]) -> Observation {
        let may_hide_it = |other: &Finding| other.kind.cuts_short() || !other.is_in(&self.background);
        if self.finding.is_in(findings) {
            Observation::BAD
        } else if findings.iter().any(may_hide_it) {
            Observation::Broken
        } else {
            Observation::GOOD
        }
    }

    /// As it stands among these findings, since its line and excerpt may differ from those at the bad end.
    pub fn as_among(&self, findings: &[Finding]) -> Finding {
        findings.iter().find(|found| found.signature == self.finding.signature).unwrap_or(&self.finding).clone()
    }
}

/// What `--match` is held against.
pub(super) fn keywords(finding: &Finding) -> String {
    format!("{} {} {}", finding.title, finding.function, finding.file)
}

/// A search for a finding has one interval, and so one step at most.
pub(super) fn only_step(ending: Ending) -> Result<usize, Stop> {
    match ending {
        Ending::Found(steps) => Ok(steps[0]),
        Ending::Stuck { broken: 0 } => Err(Stop::TooFlaky),
        Ending::Stuck { broken } => Err(Stop::HiddenByBroken(broken)),
    }
}
