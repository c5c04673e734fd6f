//! The search: narrows a line of points down to the steps at which a predicate turns from good to bad.
//! It knows nothing of jobs, of what is looked for, or of words.

use super::{
    belief::{Observation, Span},
    builds::Builds,
    result::Suspects,
    strategy::{Costs, Next, Strategy},
};

/// What is looked for, and how a point is tested for it.
pub(super) trait Predicate {
    /// Why there is no answer, or none yet.
    type Error;

    /// What the tests so far have shown: an interval for each change from good to bad.
    fn observe(&mut self) -> Result<Vec<Interval>, Self::Error>;

    fn test(&mut self, round: &Round) -> Result<(), Self::Error>;

    /// They say how likely each step is.
    fn builds(&self) -> &Builds<'_>;

    /// What a test costs, if a bad point may pass it by chance.
    fn flakiness(&self) -> Option<Costs> {
        None
    }
}

/// A run of points, of which the first is good and the last is bad.
pub(super) struct Interval {
    pub start: usize,
    pub seen: Vec<Observation>,
}

/// Points to test side by side.
#[derive(Default)]
pub(super) struct Round {
    pub points: Vec<usize>,
    /// How often to try each.
    pub tries: u32,
    /// What is left of each interval.
    pub spans: Vec<Span>,
}

pub(super) enum Ending {
    /// A step for each interval.
    Found(Vec<usize>),
    /// No test can tell the suspects apart. So many points among them are broken.
    Stuck { broken: usize },
}

/// Tests up to `slots` points in a round. `suspects` is kept current, since an error may end the search at any time.
pub(super) fn search<P: Predicate>(
    predicate: &mut P,
    slots: usize,
    suspects: &mut Option<Suspects>,
) -> Result<Ending, P::Error> {
    loop {
        let intervals = predicate.observe()?;
        let priors = predicate.builds().priors();
        let odds = predicate.builds().odds();
        let mut round = Round::default();
        let mut found = Vec::new();
        let mut broken = 0;
        let mut confidence = 1.0;
        for Interval { start, seen } in &intervals {
            let strategy = Strategy {
                priors: &priors[*start..start + seen.len()],
                odds: &odds[*start..start + seen.len()],
                seen,
                flaky: predicate.flakiness(),
                slots: slots / intervals.len(),
            };
            let belief = strategy.belief();
            let Span { good, bad } = belief.span();
            round.spans.push(Span { good: start + good, bad: start + bad });
            confidence *= belief.confidence();
            match strategy.next(&belief) {
                Next::Try { points, tries } => {
                    round.points.extend(points.iter().map(|point| start + point));
                    round.tries = round.tries.max(tries);
                }
                Next::Found { step } => found.push(start + step),
                Next::Stuck => broken += seen[good..=bad].iter().filter(|seen| **seen == Observation::Broken).count(),
            }
        }
        *suspects = Some(Suspects::within(&round.spans, &priors, confidence));
        if round.points.is_empty() {
            return Ok(if found.len() == intervals.len() { Ending::Found(found) } else { Ending::Stuck { broken } });
        }
        predicate.test(&round)?;
    }
}
