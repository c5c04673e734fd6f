//! One cause, with every finding and slowdown that it gives across cases, rows and architectures.

use crate::{
    arch::Arch,
    attribution::{Attribution, ChangedLines},
    finding::{Kind, Status},
    report::{Reported, Timing},
    timing::RowVerdict,
};
use std::collections::{BTreeSet, HashMap};

/// It has at least one finding or slower row.
pub struct Fault<'a> {
    pub status: Status,
    /// The gravest first.
    pub findings: Vec<&'a Reported>,
    /// The largest change first.
    pub slower: Vec<&'a Timing>,
}

/// The entry that stands for a fault.
#[derive(Clone, Copy)]
pub enum Lead<'a> {
    Finding(&'a Reported),
    Slowdown(&'a Timing),
}

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    BrokenBuild,
    DeviceFault,
    Failure,
    Slowdown,
    Resources,
}

impl Harm {
    pub fn of(kind: Kind) -> Self {
        match kind {
            _ if kind.stops_the_build() || kind == Kind::ForeignHeader => Harm::BrokenBuild,
            _ if kind.is_on_device() => Harm::DeviceFault,
            Kind::Resources | Kind::PerformanceWarning => Harm::Resources,
            _ => Harm::Failure,
        }
    }
}

impl<'a> Fault<'a> {
    pub fn lead(&self) -> Lead<'a> {
        match (self.findings.first(), self.slower.first()) {
            (Some(found), Some(timing)) if found.finding.kind == Kind::Resources => Lead::Slowdown(timing),
            (Some(found), _) => Lead::Finding(found),
            (None, _) => Lead::Slowdown(self.slower[0]),
        }
    }

    pub fn harm(&self) -> Harm {
        match self.lead() {
            Lead::Finding(found) => Harm::of(found.finding.kind),
            Lead::Slowdown(_) => Harm::Slowdown,
        }
    }

    pub fn about(&self) -> &'a Attribution {
        match self.lead() {
            Lead::Finding(found) => &found.about,
            Lead::Slowdown(timing) => &timing.about,
        }
    }

    /// The algorithm, or else the case.
    pub fn subject(&self) -> &'a str {
        let case = match self.lead() {
            Lead::Finding(found) => &found.case,
            Lead::Slowdown(timing) => &timing.case,
        };
        self.about().algorithm.as_ref().unwrap_or(case)
    }

    pub fn cases(&self) -> BTreeSet<&'a str> {
        let of_findings = self.findings.iter().map(|found| found.case.as_str());
        of_findings.chain(self.slower.iter().map(|timing| timing.case.as_str())).collect()
    }

    /// Where its findings show.
    pub fn arches(&self) -> BTreeSet<Arch> {
        self.findings.iter().filter_map(|found| found.arch).collect()
    }

    /// One finding of each signature.
    pub fn distinct_findings(&self) -> Vec<&'a Reported> {
        let mut seen = BTreeSet::new();
        self.findings.iter().copied().filter(|found| seen.insert(&found.finding.signature)).collect()
    }

    /// Those of the entry that is tied to them most closely.
    pub fn changed_lines(&self) -> Option<&'a ChangedLines> {
        let all = [self.about()].into_iter().chain(self.findings.iter().map(|found| &found.about));
        all.filter_map(|about| about.changed_lines.as_ref()).min_by_key(|lines| lines.relation)
    }
}

impl Timing {
    /// For a slower row, whether it counts.
    pub fn status(&self) -> Status {
        self.about.excuse.as_ref().map_or(Status::New, |excuse| excuse.status())
    }
}

impl<'a> Fault<'a> {
    /// Those of one status, the gravest first.
    pub fn all(findings: &'a [Reported], timings: &'a [Timing], status: Status) -> Vec<Self> {
        let mut faults: Vec<Fault> = Vec::new();
        let mut by_id = HashMap::new();
        // What an earlier release stored has no ids, and is told apart as it was then.
        let mut index_of = |faults: &mut Vec<Fault>, id: &str, case: &str, identity: &str| {
            let key = if id.is_empty() { format!("{case} {identity}") } else { id.to_owned() };
            *by_id.entry(key).or_insert_with(|| {
                faults.push(Fault { status, findings: Vec::new(), slower: Vec::new() });
                faults.len() - 1
            })
        };
        for found in findings.iter().filter(|found| found.status == status) {
            let index = index_of(&mut faults, &found.about.id, &found.case, &found.finding.signature);
            faults[index].findings.push(found);
        }
        for timing in
            timings.iter().filter(|timing| timing.row.verdict == RowVerdict::Slower && timing.status() == status)
        {
            let index = index_of(&mut faults, &timing.about.id, &timing.case, &timing.row.name);
            faults[index].slower.push(timing);
        }
        for fault in &mut faults {
            // A few lines of a derived use say most.
            fault.findings.sort_by_key(|found| (found.about.derived.is_none(), Harm::of(found.finding.kind)));
            fault.slower.sort_by(|a, b| b.row.change.total_cmp(&a.row.change));
        }
        let size = |fault: &Fault| fault.slower.first().map_or(0.0, |timing| timing.row.change);
        faults.sort_by(|a, b| a.harm().cmp(&b.harm()).then(size(b).total_cmp(&size(a))));
        faults
    }
}
