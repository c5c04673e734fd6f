//! Bisects what a build shows by itself: a compile error, an exceeded limit or a rise in a kernel's resources.

use super::{
    belief::Observation,
    builds::Builds,
    culprit::{self, Same},
    files,
    result::{Difference, Probe, Record, Stop},
    search::{Interval, Predicate, Round, search},
    wanted::{Wanted, only_step},
};
use crate::ledger::Ledger;
use farm_model::{Built, Finding, kernel};

pub(super) enum BuildFailure {
    Error(Wanted),
    /// Over the good end.
    RiseInResources(Wanted),
}

impl BuildFailure {
    pub fn wanted(&self) -> &Wanted {
        let (Self::Error(wanted) | Self::RiseInResources(wanted)) = self;
        wanted
    }

    fn observe(&self, builds: &Builds, built: &Built) -> Observation {
        let mut findings = builds.findings(built);
        if let Self::RiseInResources(_) = self {
            findings.extend(rises(builds, built));
        }
        match self.wanted().observe(&findings) {
            Observation::BAD => Observation::BAD,
            // A build that went through has shown all its faults, whatever else is wrong with it.
            _ if built.code.is_some() => Observation::GOOD,
            // One that did not has no kernels to compare.
            _ if matches!(self, Self::RiseInResources(_)) => Observation::Broken,
            seen => seen,
        }
    }
}

/// The kernels of a build that need more than they did at the good end.
pub(super) fn rises(builds: &Builds, built: &Built) -> Vec<Finding> {
    let good = builds.built(0).and_then(|good| good.code.as_ref());
    let (Some(good), Some(code)) = (good, &built.code) else { return Vec::new() };
    let pairs = kernel::changed(&good.kernels, &code.kernels);
    kernel::regressions(&pairs, builds.arch.capability(), &builds.selected.case.config.limits)
}

struct ShowsInBuild<'s, 'a> {
    failure: &'s BuildFailure,
    builds: &'s mut Builds<'a>,
    ledger: &'s mut Ledger<'a>,
    seen: Vec<Observation>,
}

impl Predicate for ShowsInBuild<'_, '_> {
    type Error = Stop;

    fn observe(&mut self) -> Result<Vec<Interval>, Stop> {
        for point in self.builds.points() {
            if self.seen[point] == Observation::Unbuilt {
                let built = self.builds.built(point);
                self.seen[point] = built.map_or(Observation::Broken, |built| self.failure.observe(self.builds, built));
            }
        }
        Ok(vec![Interval { start: 0, seen: self.seen.clone() }])
    }

    fn test(&mut self, round: &Round) -> Result<(), Stop> {
        culprit::confirm_early(self.builds, self.ledger, round.spans[0], &round.points);
        Ok(self.builds.build(self.ledger, &round.points)?)
    }

    fn builds(&self) -> &Builds<'_> {
        self.builds
    }
}

pub(super) fn bisect<'a>(
    failure: &BuildFailure,
    builds: &mut Builds<'a>,
    ledger: &mut Ledger<'a>,
    record: &mut Record,
) -> Result<(), Stop> {
    builds.hints.add_finding(&failure.wanted().finding);
    let slots = builds.slots();
    let seen = vec![Observation::Unbuilt; builds.bad_end() + 1];
    let mut predicate = ShowsInBuild { failure, builds, ledger, seen };
    let ending = search(&mut predicate, slots, &mut record.suspects);
    let seen = predicate.seen;
    record.good_end_is_broken = seen[0] == Observation::Broken;
    record.probes = builds.points().filter_map(|point| Probe::of(point, seen[point])).collect();
    let step = only_step(ending?)?;

    culprit::confirm(builds, ledger, &[step], Same::Findings, record)?;
    let findings = builds.built(step).map(|built| builds.findings(built)).unwrap_or_default();
    let finding = failure.wanted().as_among(&findings);
    let suspect = finding.file.clone();
    record.culprits.push(culprit::name(builds, ledger, step, Difference::InBuild(finding)));

    files::narrow(builds, ledger, step, &suspect, record, |builds, _, mixture| {
        Ok(failure.observe(builds, mixture.built))
    })?;
    Ok(())
}
