//! Finds where a fault begins, on a line of points from a good end to a bad one.
//!
//! Step `k` leads from point `k - 1` to point `k`. Before the culprit step the fault never shows; from it on, it
//! shows in each try at an unknown rate. The search keeps a posterior over step and rate.

/// How sure the search must be to stop.
const CERTAIN: f64 = 0.998;
/// The rates that a flaky fault may have, with their prior weights.
const RATES: [(f64, f64); 8] =
    [(0.999, 8.0), (0.85, 2.0), (0.6, 2.0), (0.4, 2.0), (0.25, 2.0), (0.15, 2.0), (0.08, 1.0), (0.03, 1.0)];
/// After this many broken points, those between two broken ones are no longer tried.
const MAX_BROKEN: usize = 12;
const MAX_TRIES: u32 = 3000;

/// Prior weights of a step: one that can change the program, one that seems not to, and one that does not.
pub const POSSIBLE: f64 = 1.0;
pub const UNLIKELY: f64 = 1e-7;
pub const RULED_OUT: f64 = 1e-14;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Seen {
    #[default]
    Unbuilt,
    /// It fails in another way, and so says nothing.
    Broken,
    Tried {
        shown: u32,
        tries: u32,
    },
}

/// In seconds.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub compile: f64,
    pub run: f64,
}

pub struct Search<'a> {
    /// For each point, the weight of the step that leads to it.
    pub priors: &'a [f64],
    /// The fault has shown at the last point.
    pub seen: &'a [Seen],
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
    /// No further try can narrow [`Belief::range`].
    Stuck,
}

pub struct Belief {
    /// For each point, the probability that the fault has begun by it.
    begun: Vec<f64>,
    rate: f64,
}

impl Belief {
    fn mass(&self, step: usize) -> f64 {
        self.begun[step] - self.begun[step - 1]
    }

    /// The last point that is all but surely good, and the first that is all but surely bad.
    pub fn range(&self) -> (usize, usize) {
        let tail = (1.0 - CERTAIN) / 2.0;
        let bad = self.begun.partition_point(|&begun| begun < 1.0 - tail);
        (self.begun.partition_point(|&begun| begun <= tail) - 1, bad)
    }

    /// The probability that the culprit lies in [`Self::range`].
    pub fn confidence(&self) -> f64 {
        let (good, bad) = self.range();
        self.begun[bad] - self.begun[good]
    }
}

impl Search<'_> {
    pub fn belief(&self) -> Belief {
        let shows = |seen: &Seen| matches!(seen, Seen::Tried { shown: 1.., .. });
        let first_bad = self.seen.iter().skip(1).position(shows).map_or(self.seen.len() - 1, |index| index + 1);
        let mut logs = vec![Vec::new(); self.seen.len()];
        let rates = if self.flaky.is_some() { &RATES[..] } else { &[(1.0, 1.0)] };
        // A history can be bad, then good again. For a sure fault, whatever follows its first showing is ignored.
        let last = if self.flaky.is_some() { self.seen.len() - 1 } else { first_bad };
        for &(rate, weight) in rates {
            let mut log = f64::ln(weight);
            for step in (1..=last).rev() {
                if let Seen::Tried { shown, tries } = self.seen[step] {
                    let missed = if tries > shown { f64::from(tries - shown) * f64::ln(1.0 - rate) } else { 0.0 };
                    log += f64::from(shown) * f64::ln(rate) + missed;
                }
                logs[step].extend((step <= first_bad).then_some((rate, log)));
            }
        }
        let top = logs.iter().flatten().map(|(_, log)| *log).fold(f64::MIN, f64::max);
        let (mut begun, mut total, mut rate) = (Vec::new(), 0.0, 0.0);
        for (logs, prior) in logs.iter().zip(self.priors) {
            for (own_rate, log) in logs {
                let weight = prior * (log - top).exp();
                (total, rate) = (total + weight, rate + weight * own_rate);
            }
            begun.push(total);
        }
        Belief { begun: begun.into_iter().map(|sum| sum / total).collect(), rate: rate / total }
    }

    pub fn next(&self, belief: &Belief) -> Next {
        let (good, bad) = belief.range();
        // Enough tries to see the fault two times in three.
        let tries = (0.33f64.ln() / (1.0 - belief.rate).ln()).ceil().max(1.0) as u32;
        if bad == good + 1 {
            let unbuilt: Vec<_> = [good, bad].into_iter().filter(|&point| self.seen[point] == Seen::Unbuilt).collect();
            return match () {
                () if [good, bad].iter().any(|&point| self.seen[point] == Seen::Broken) => Next::Stuck,
                () if !unbuilt.is_empty() => Next::Try { points: unbuilt, tries },
                () if self.priors[bad] <= RULED_OUT => Next::Stuck,
                () => Next::Found { step: bad },
            };
        }
        let fresh = self.fresh_points(belief);
        let Some(costs) = self.flaky else {
            return if fresh.is_empty() { Next::Stuck } else { Next::Try { points: fresh, tries } };
        };
        let spent: u32 =
            self.seen.iter().map(|seen| if let Seen::Tried { tries, .. } = seen { *tries } else { 0 }).sum();
        let detection = 1.0 - (1.0 - belief.rate).powi(tries as i32);
        let bits = |point: usize| entropy(belief.begun[point] * detection) - belief.begun[point] * entropy(detection);
        let built = (good + 1..bad).filter(|&point| matches!(self.seen[point], Seen::Tried { .. }));
        let run = f64::from(tries) * costs.run;
        // Points that are built side by side tell less each than the best of them alone.
        let fresh_bits = fresh.iter().map(|&point| bits(point)).fold(0.0, f64::max) * (fresh.len() as f64 + 1.0).log2();
        match built.max_by(|&a, &b| bits(a).total_cmp(&bits(b))) {
            _ if spent >= MAX_TRIES => Next::Stuck,
            // A repeat is weighed against a compile by what each tells in a second.
            Some(point)
                if fresh.is_empty() || bits(point) / run >= fresh_bits / (costs.compile + run * fresh.len() as f64) =>
            {
                Next::Try { points: vec![point], tries }
            }
            _ if fresh.is_empty() => Next::Stuck,
            _ => Next::Try { points: fresh, tries },
        }
    }

    /// The unbuilt points that split the belief most evenly. Points with only unlikely steps between them count as one.
    fn fresh_points(&self, belief: &Belief) -> Vec<usize> {
        let (good, bad) = belief.range();
        let likeliest = self.priors[good + 1..=bad].iter().copied().fold(0.0, f64::max);
        let starts: Vec<_> = (good + 1..=bad).filter(|&step| self.priors[step] >= likeliest).collect();
        let gave_up = self.seen.iter().filter(|seen| **seen == Seen::Broken).count() >= MAX_BROKEN;
        let is_broken = |mut side: Box<dyn Iterator<Item = &Seen> + '_>| {
            side.find(|seen| **seen != Seen::Unbuilt) == Some(&Seen::Broken)
        };
        let doubt = if gave_up { 0.0 } else { 0.02 };
        let (mut candidates, mut total, mut cuts) = (Vec::new(), 0.0, vec![0.0]);
        for (index, &point) in starts.iter().enumerate() {
            // What lies between two broken points is most likely broken too.
            let doubtful =
                is_broken(Box::new(self.seen[..point].iter().rev())) && is_broken(Box::new(self.seen[point..].iter()));
            total += belief.mass(point) * if doubtful { doubt } else { 1.0 };
            let end = starts.get(index + 1).copied().unwrap_or(point);
            cuts.extend(self.seen[point..end].contains(&Seen::Broken).then_some(total));
            let is_unbuilt = |&end: &usize| self.seen[point..end].iter().all(|seen| *seen == Seen::Unbuilt);
            if starts.get(index + 1).is_some_and(is_unbuilt) && !(doubtful && gave_up) {
                // Should it turn out good, as is likelier here, the last of its kind may be the culprit's parent.
                let is_parent_likelier = belief.begun[point] < 0.5;
                candidates.push((if is_parent_likelier { starts[index + 1] - 1 } else { point }, total));
            }
        }
        // One broken point is stepped around. Several may be one long stretch, so the gaps between them are split.
        cuts.truncate(if cuts.len() > 2 { cuts.len() } else { 1 });
        cuts.push(total);
        let gaps = cuts.windows(2).map(|ends| (ends[0], ends[1]));
        let gaps = gaps.filter(|&(from, to)| candidates.iter().any(|(_, at)| (from..=to).contains(at)));
        let mut points = Vec::new();
        for target in spread(gaps.collect(), self.slots.max(1).min(candidates.len())) {
            let distance = |index: &usize| (candidates[*index].1 - target).abs();
            let nearest = (0..candidates.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
            points.extend(nearest.map(|index| candidates.remove(index).0));
        }
        points
    }
}

/// `count` positions that cut the gaps into pieces as even as can be.
fn spread(gaps: Vec<(f64, f64)>, count: usize) -> Vec<f64> {
    let mut pieces = vec![1u32; gaps.len()];
    for _ in 0..count {
        let width = |index: usize| (gaps[index].1 - gaps[index].0) / f64::from(pieces[index]);
        let Some(widest) = (0..gaps.len()).max_by(|&a, &b| width(a).total_cmp(&width(b))) else { break };
        pieces[widest] += 1;
    }
    let cut = |((from, to), pieces): ((f64, f64), u32)| {
        (1..pieces).map(move |part| from + (to - from) * f64::from(part) / f64::from(pieces))
    };
    gaps.into_iter().zip(pieces).flat_map(cut).collect()
}

fn entropy(p: f64) -> f64 {
    [p, 1.0 - p].into_iter().filter(|&p| p > 0.0).map(|p| -p * p.log2()).sum()
}
