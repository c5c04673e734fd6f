//! Finds where the kernels change by compiling device code alone, in half the time of whole builds. That only says
//! which points to build whole: a slowdown may as well come from host code.

use super::{
    belief::{Observation, POSSIBLE, Span},
    builds::Builds,
    search::{Ending, Interval, Predicate, Round, search},
};
use crate::ledger::{Ledger, Missing};
use farm_model::Digest;

struct HasKernels<'s, 'a> {
    span: Span,
    good: &'a Digest,
    bad: &'a Digest,
    device_code: &'s mut Builds<'a>,
    ledger: &'s mut Ledger<'a>,
}

enum Interruption<'a> {
    /// These points have the kernels of neither side, so only a timing can place them.
    OtherKernels(Vec<usize>),
    Missing(Missing<'a>),
}

impl<'a> Predicate for HasKernels<'_, 'a> {
    type Error = Interruption<'a>;

    fn observe(&mut self) -> Result<Vec<Interval>, Self::Error> {
        let mut seen = vec![Observation::GOOD];
        let mut others = Vec::new();
        for point in self.span.good + 1..self.span.bad {
            match self.device_code.kernels(point) {
                _ if !self.device_code.has_ended(point) => seen.push(Observation::Unbuilt),
                None => seen.push(Observation::Broken),
                Some(kernels) if kernels == self.good => seen.push(Observation::GOOD),
                Some(kernels) if kernels == self.bad => seen.push(Observation::BAD),
                Some(_) => others.push(point),
            }
        }
        if !others.is_empty() {
            return Err(Interruption::OtherKernels(others));
        }
        seen.push(Observation::BAD);
        Ok(vec![Interval { start: self.span.good, seen }])
    }

    fn test(&mut self, round: &Round) -> Result<(), Self::Error> {
        self.device_code.build(self.ledger, &round.points).map_err(Interruption::Missing)
    }

    fn builds(&self) -> &Builds<'_> {
        self.device_code
    }
}

/// The points of the span that are best built whole next. None, where this way is unlikely to save time.
/// `device_code` keeps the shorter builds from one call to the next.
pub(super) fn points_to_build<'a>(
    whole: &Builds<'a>,
    device_code: &mut Builds<'a>,
    ledger: &mut Ledger<'a>,
    span: Span,
) -> Result<Vec<usize>, Missing<'a>> {
    let (Some(good), Some(bad)) = (whole.kernels(span.good), whole.kernels(span.bad)) else { return Ok(Vec::new()) };
    if good == bad || !kernels_seldom_change(whole) || !needs_three_rounds(whole, span) {
        return Ok(Vec::new());
    }
    let mut predicate = HasKernels { span, good, bad, device_code, ledger };
    let mut points = match search(&mut predicate, whole.slots(), &mut None) {
        Ok(Ending::Found(steps)) => steps.iter().flat_map(|&step| [step - 1, step]).collect(),
        Ok(Ending::Stuck { .. }) => Vec::new(),
        Err(Interruption::OtherKernels(points)) => points,
        Err(Interruption::Missing(missing)) => return Err(missing),
    };
    points.retain(|&point| !whole.has_ended(point));
    Ok(points)
}

fn kernels_seldom_change(whole: &Builds) -> bool {
    let kernels: Vec<_> = whole.points().filter_map(|point| whole.kernels(point)).collect();
    kernels.array_windows().any(|[one, next]| one == next)
}

/// The whole builds at the end take as long as two rounds of device code have saved.
fn needs_three_rounds(whole: &Builds, span: Span) -> bool {
    let priors = whole.priors();
    span.steps().filter(|&step| priors[step] >= POSSIBLE).count() > (whole.slots() + 1).pow(2)
}
