//! Where a fault begins, as a probability.
//!
//! Before the culprit step the fault never shows. From that step on, it shows in each try at an unknown rate.
//! The belief is the posterior over step and rate.

use std::ops::RangeInclusive;

/// Prior weights of a step: one that can change the program, one that seems not to, and one that does not.
pub const POSSIBLE: f64 = 1.0;
pub const UNLIKELY: f64 = 1e-7;
pub const RULED_OUT: f64 = 1e-14;

/// How sure the search must be to stop.
const CERTAIN: f64 = 0.998;

/// How often a fault may show, and the prior weight of that.
struct Rate {
    rate: f64,
    weight: f64,
}

const ALWAYS: [Rate; 1] = [Rate { rate: 1.0, weight: 1.0 }];
const FLAKY: [Rate; 8] = [
    Rate { rate: 0.999, weight: 8.0 },
    Rate { rate: 0.85, weight: 2.0 },
    Rate { rate: 0.6, weight: 2.0 },
    Rate { rate: 0.4, weight: 2.0 },
    Rate { rate: 0.25, weight: 2.0 },
    Rate { rate: 0.15, weight: 2.0 },
    Rate { rate: 0.08, weight: 1.0 },
    Rate { rate: 0.03, weight: 1.0 },
];

/// A predicate's answer for one point.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Observation {
    #[default]
    Unbuilt,
    /// It fails in another way, and so says nothing.
    Broken,
    /// The fault has shown in so many of the tries.
    Tried { shown: u32, tries: u32 },
}

impl Observation {
    pub(super) const GOOD: Self = Self::Tried { shown: 0, tries: 1 };
    pub(super) const BAD: Self = Self::Tried { shown: 1, tries: 1 };

    pub(super) fn is_bad(self) -> bool {
        matches!(self, Self::Tried { shown: 1.., .. })
    }

    pub(super) fn tries(self) -> u32 {
        if let Self::Tried { tries, .. } = self { tries } else { 0 }
    }

    /// The logarithm of its probability at a bad point.
    fn log_likelihood(self, rate: f64) -> f64 {
        let Self::Tried { shown, tries } = self else { return 0.0 };
        let missed = if tries > shown { f64::from(tries - shown) * f64::ln(1.0 - rate) } else { 0.0 };
        f64::from(shown) * f64::ln(rate) + missed
    }
}

/// From a good point to a bad one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Span {
    pub good: usize,
    pub bad: usize,
}

impl Span {
    pub fn across(step: usize) -> Self {
        Self { good: step - 1, bad: step }
    }

    pub fn steps(self) -> RangeInclusive<usize> {
        self.good + 1..=self.bad
    }
}

pub struct Belief {
    /// For each point, the probability that the fault has begun by it.
    pub(super) begun: Vec<f64>,
    /// How often the fault is expected to show.
    pub(super) rate: f64,
}

impl Belief {
    /// For a fault that shows in every try.
    pub(super) fn of_sure_fault(priors: &[f64], seen: &[Observation]) -> Self {
        // A history can be bad, then good again. Whatever follows the first bad point is ignored.
        Self::posterior(priors, seen, &ALWAYS, first_bad(seen))
    }

    pub(super) fn of_flaky_fault(priors: &[f64], seen: &[Observation]) -> Self {
        Self::posterior(priors, seen, &FLAKY, seen.len() - 1)
    }

    /// Takes in the observations up to the point `last`.
    fn posterior(priors: &[f64], seen: &[Observation], rates: &[Rate], last: usize) -> Self {
        let first_bad = first_bad(seen);
        // For each rate and step, the logarithm of how well the two explain the observations.
        let mut fits = Vec::new();
        for Rate { rate, weight } in rates {
            let mut fit = vec![f64::NEG_INFINITY; seen.len()];
            let mut log = weight.ln();
            for step in (1..=last).rev() {
                log += seen[step].log_likelihood(*rate);
                if step <= first_bad {
                    fit[step] = log;
                }
            }
            fits.push(fit);
        }
        // Weights are taken relative to the best fit, so that they do not underflow.
        let best = fits.iter().flatten().copied().fold(f64::MIN, f64::max);
        let mut sums = Vec::new();
        let mut total = 0.0;
        let mut weighted_rate = 0.0;
        for (step, prior) in priors.iter().enumerate() {
            for (fit, Rate { rate, .. }) in fits.iter().zip(rates) {
                let weight = prior * (fit[step] - best).exp();
                total += weight;
                weighted_rate += weight * rate;
            }
            sums.push(total);
        }
        Self { begun: sums.iter().map(|sum| sum / total).collect(), rate: weighted_rate / total }
    }

    /// The probability that this step is the culprit.
    pub(super) fn in_step(&self, step: usize) -> f64 {
        self.begun[step] - self.begun[step - 1]
    }

    pub(super) fn span(&self) -> Span {
        let tail = (1.0 - CERTAIN) / 2.0;
        Span {
            good: self.begun.partition_point(|&begun| begun <= tail) - 1,
            bad: self.begun.partition_point(|&begun| begun < 1.0 - tail),
        }
    }

    /// The last point that is all but surely good, and the first that is all but surely bad.
    pub fn range(&self) -> (usize, usize) {
        let Span { good, bad } = self.span();
        (good, bad)
    }

    /// The probability that the culprit lies in [`Self::range`].
    pub fn confidence(&self) -> f64 {
        let Span { good, bad } = self.span();
        self.begun[bad] - self.begun[good]
    }
}

/// The last point counts as bad, and the first as good.
fn first_bad(seen: &[Observation]) -> usize {
    (1..seen.len()).find(|&point| seen[point].is_bad()).unwrap_or(seen.len() - 1)
}
