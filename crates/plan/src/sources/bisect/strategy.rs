//! Which points to test next, given the belief.

use super::belief::{Belief, Observation, RULED_OUT, Span};
use std::cmp::Ordering;

/// After this many broken points, those between two broken ones are no longer tried.
const MAX_BROKEN: usize = 12;
/// Until then, a step between two broken points has this much of its weight.
const BETWEEN_BROKEN: f64 = 0.02;
/// A flaky fault is given up after this many tries in all.
const MAX_TRIES: u32 = 3000;
/// A point is tried so often in a round that a bad one passes with this probability at most.
const MAY_PASS: f64 = 0.33;
const CAPPING_PASSES: usize = 10;

/// In seconds.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub compile: f64,
    pub run: f64,
}

pub struct Strategy<'a> {
    /// For each point, the weight of the step that leads to it.
    pub priors: &'a [f64],
    /// For each point, how much the hints speak for that step. They choose points, and do not enter the belief.
    pub odds: &'a [f64],
    /// The fault has shown at the last point.
    pub seen: &'a [Observation],
    /// `None` for a fault that always shows.
    pub flaky: Option<Costs>,
    /// How many points can be built at once.
    pub slots: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    Try {
        points: Vec<usize>,
        tries: u32,
    },
    Found {
        step: usize,
    },
    /// No further try can narrow [`Belief::span`].
    Stuck,
}

/// The likely steps laid end to end, each as long as it is probable.
struct Scale {
    candidates: Vec<Candidate>,
    /// Where broken points lie on it.
    broken: Vec<f64>,
    length: f64,
}

/// An unbuilt point, and where it lies on the scale.
struct Candidate {
    point: usize,
    at: f64,
}

/// A part of the scale.
struct Stretch {
    from: f64,
    to: f64,
}

impl Strategy<'_> {
    pub fn belief(&self) -> Belief {
        match self.flaky {
            Some(_) => Belief::of_flaky_fault(self.priors, self.seen),
            None => Belief::of_sure_fault(self.priors, self.seen),
        }
    }

    pub fn next(&self, belief: &Belief) -> Next {
        let Span { good, bad } = belief.span();
        let tries = (MAY_PASS.ln() / (1.0 - belief.rate).ln()).ceil().max(1.0) as u32;
        if bad == good + 1 {
            return self.at_last_step(bad, tries);
        }
        let mut points = self.new_points(belief);
        if let Some(costs) = self.flaky {
            if self.seen.iter().map(|seen| seen.tries()).sum::<u32>() >= MAX_TRIES {
                return Next::Stuck;
            }
            if let Some(point) = self.better_repeat(belief, &points, tries, costs) {
                points = vec![point];
            }
        }
        if points.is_empty() { Next::Stuck } else { Next::Try { points, tries } }
    }

    /// A step is named only once both of its sides have been tried.
    fn at_last_step(&self, step: usize, tries: u32) -> Next {
        let sides = [step - 1, step];
        let unbuilt: Vec<_> = sides.into_iter().filter(|&side| self.seen[side] == Observation::Unbuilt).collect();
        if sides.iter().any(|&side| self.seen[side] == Observation::Broken) {
            Next::Stuck
        } else if !unbuilt.is_empty() {
            Next::Try { points: unbuilt, tries }
        } else if self.priors[step] <= RULED_OUT {
            Next::Stuck
        } else {
            Next::Found { step }
        }
    }

    /// The built point to run again, if that tells more in a second than compiling and running `new_points`.
    fn better_repeat(&self, belief: &Belief, new_points: &[usize], tries: u32, costs: Costs) -> Option<usize> {
        let Span { good, bad } = belief.span();
        let detection = 1.0 - (1.0 - belief.rate).powi(tries as i32);
        let bits = |point: usize| entropy(belief.begun[point] * detection) - belief.begun[point] * entropy(detection);
        let built = (good + 1..bad).filter(|&point| matches!(self.seen[point], Observation::Tried { .. }));
        let repeat = built.max_by(|&a, &b| bits(a).total_cmp(&bits(b)))?;
        if new_points.is_empty() {
            return Some(repeat);
        }
        let count = new_points.len() as f64;
        // Points that are built side by side tell less each than the best of them alone.
        let new_bits = new_points.iter().map(|&point| bits(point)).fold(0.0, f64::max) * (count + 1.0).log2();
        let run_seconds = f64::from(tries) * costs.run;
        let new_seconds = costs.compile + run_seconds * count;
        (bits(repeat) / run_seconds >= new_bits / new_seconds).then_some(repeat)
    }

    /// The unbuilt points that split the belief most evenly.
    fn new_points(&self, belief: &Belief) -> Vec<usize> {
        let mut scale = self.scale(belief);
        let count = self.slots.max(1).min(scale.candidates.len());
        let mut points = Vec::new();
        for cut in even_cuts(&scale.stretches(), count) {
            points.extend(scale.take_nearest(cut));
        }
        points
    }

    /// Points with only unlikely steps between them are alike, and give one candidate.
    fn scale(&self, belief: &Belief) -> Scale {
        let steps = belief.span().steps();
        let highest = self.priors[steps.clone()].iter().copied().fold(0.0, f64::max);
        let likely: Vec<_> = steps.filter(|&step| self.priors[step] >= highest).collect();
        let built: Vec<_> = (0..self.seen.len()).filter(|&point| self.seen[point] != Observation::Unbuilt).collect();
        let gave_up = built.iter().filter(|&&point| self.seen[point] == Observation::Broken).count() >= MAX_BROKEN;
        let length_of = |&step: &usize| {
            // What lies between two broken points is most likely broken too.
            let share = match self.is_between_broken(step, &built) {
                false => 1.0,
                true if gave_up => 0.0,
                true => BETWEEN_BROKEN,
            };
            belief.in_step(step) * self.odds[step] * share
        };
        let lengths = capped(likely.iter().map(length_of).collect(), self.slots + 1);
        let mut scale = Scale { candidates: Vec::new(), broken: Vec::new(), length: 0.0 };
        for (index, &step) in likely.iter().enumerate() {
            scale.length += lengths[index];
            let is_given_up = gave_up && self.is_between_broken(step, &built);
            let Some(&next_step) = likely.get(index + 1) else { break };
            let alike = &self.seen[step..next_step];
            if alike.contains(&Observation::Broken) {
                scale.broken.push(scale.length);
            } else if alike.iter().all(|seen| *seen == Observation::Unbuilt) && !is_given_up {
                scale.candidates.push(Candidate { point: self.side_of(step, next_step, belief), at: scale.length });
            }
        }
        scale
    }

    /// Of the points between two steps, the one beside the likelier culprit, which must be built in the end anyway.
    fn side_of(&self, step: usize, next_step: usize, belief: &Belief) -> usize {
        let next_is_likelier = match self.odds[next_step].total_cmp(&self.odds[step]) {
            Ordering::Equal => belief.begun[step] < 0.5,
            order => order == Ordering::Greater,
        };
        if next_is_likelier { next_step - 1 } else { step }
    }

    /// Whether the nearest of the `built` points on either side of the step are both broken.
    fn is_between_broken(&self, step: usize, built: &[usize]) -> bool {
        let (before, after) = built.split_at(built.partition_point(|&point| point < step));
        let is_broken = |point: &usize| self.seen[*point] == Observation::Broken;
        before.last().is_some_and(is_broken) && after.first().is_some_and(is_broken)
    }
}

impl Scale {
    /// The parts to be cut. One broken point is stepped around. Several may be one long run, so they part the scale.
    fn stretches(&self) -> Vec<Stretch> {
        let mut bounds = vec![0.0];
        if self.broken.len() > 1 {
            bounds.extend(&self.broken);
        }
        bounds.push(self.length);
        let mut stretches = Vec::new();
        for &[from, to] in bounds.array_windows() {
            if self.candidates.iter().any(|candidate| (from..=to).contains(&candidate.at)) {
                stretches.push(Stretch { from, to });
            }
        }
        stretches
    }

    fn take_nearest(&mut self, at: f64) -> Option<usize> {
        let distance = |index: usize| (self.candidates[index].at - at).abs();
        let nearest = (0..self.candidates.len()).min_by(|&a, &b| distance(a).total_cmp(&distance(b)))?;
        Some(self.candidates.remove(nearest).point)
    }
}

/// Two cuts set a step apart, so none needs to be longer than two of the pieces.
fn capped(mut lengths: Vec<f64>, pieces: usize) -> Vec<f64> {
    // Each pass shortens the whole, and with it the pieces.
    for _ in 0..CAPPING_PASSES {
        let longest = 2.0 * lengths.iter().sum::<f64>() / pieces as f64;
        lengths.iter_mut().for_each(|length| *length = length.min(longest));
    }
    lengths
}

/// `count` positions that cut the stretches into pieces as even as can be.
fn even_cuts(stretches: &[Stretch], count: usize) -> Vec<f64> {
    let mut pieces = vec![1u32; stretches.len()];
    for _ in 0..count {
        let width = |index: usize| (stretches[index].to - stretches[index].from) / f64::from(pieces[index]);
        let Some(widest) = (0..stretches.len()).max_by(|&a, &b| width(a).total_cmp(&width(b))) else { break };
        pieces[widest] += 1;
    }
    let mut cuts = Vec::new();
    for (Stretch { from, to }, pieces) in stretches.iter().zip(pieces) {
        cuts.extend((1..pieces).map(|piece| from + (to - from) * f64::from(piece) / f64::from(pieces)));
    }
    cuts
}

/// Of a coin with this bias, in bits.
fn entropy(p: f64) -> f64 {
    [p, 1.0 - p].into_iter().filter(|&p| p > 0.0).map(|p| -p * p.log2()).sum()
}
