//! The first release's search, which has no clues.

use crate::plan::bisect::{
    belief::{Belief, Observation},
    strategy::{Costs, Next, Strategy},
};

/// A [`Strategy`] for which all steps have the same odds.
pub struct Search<'a> {
    pub priors: &'a [f64],
    pub seen: &'a [Observation],
    pub flaky: Option<Costs>,
    pub slots: usize,
}

impl Search<'_> {
    pub fn belief(&self) -> Belief {
        self.with_odds(&self.even_odds()).belief()
    }

    pub fn next(&self, belief: &Belief) -> Next {
        self.with_odds(&self.even_odds()).next(belief)
    }

    fn even_odds(&self) -> Vec<f64> {
        vec![1.0; self.priors.len()]
    }

    fn with_odds<'s>(&'s self, odds: &'s [f64]) -> Strategy<'s> {
        Strategy { priors: self.priors, odds, seen: self.seen, flaky: self.flaky, slots: self.slots }
    }
}
