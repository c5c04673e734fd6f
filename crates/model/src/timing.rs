//! Timing verdicts that hold however often they are consulted.
//!
//! One process is one observation: samples within a process share its luck. Each pair of processes
//! answers "is head slower than base by more than the threshold?". A gambler bets on yes with every
//! pair. If the true change is within the threshold the game is at best fair, so by Ville's inequality
//! the stake ever grows `1 / rate` times with probability at most `rate`.

use serde::{Deserialize, Serialize};

/// The share of the stake that is bet on each pair.
const BET: f64 = 0.8;
/// How often a row whose change is at the threshold or beyond may be called "same".
const MISS_RATE: f64 = 0.05;
/// How often a whole run may call any unchanged row slower or faster.
pub const FALSE_ALARM_RATE: f64 = 0.01;
pub const MAX_PAIRS: usize = 40;

/// A change matters when it exceeds both.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Threshold {
    pub relative: f64,
    pub microseconds: f64,
}

impl Default for Threshold {
    fn default() -> Self {
        Self { relative: 0.02, microseconds: 0.5 }
    }
}

impl Threshold {
    pub fn at(self, base: f64) -> f64 {
        (self.relative * base).max(self.microseconds)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub threshold: Threshold,
    /// This job's share of the run's false alarm rate.
    pub alarm_rate: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RowVerdict {
    Slower,
    Faster,
    Undecided,
    Same,
}

/// The median time of one process of each side, in microseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub base: f64,
    pub head: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub verdict: RowVerdict,
    /// The median of head / base - 1 over the pairs.
    pub change: f64,
    /// Holds the true median change 95% of the time. Absent below six pairs.
    pub interval: Option<[f64; 2]>,
    pub base_us: Option<f64>,
    pub head_us: f64,
    pub pairs: usize,
}

impl Policy {
    /// The stake at which one of `rows` rows is called slower, or faster.
    fn alarm_stake(&self, rows: usize) -> f64 {
        2.0 * rows as f64 / self.alarm_rate
    }

    /// The first verdict that the pairs reach, in the order in which they were measured.
    pub fn verdict(&self, pairs: &[Pair], rows: usize) -> RowVerdict {
        let settle = |stake: &mut f64, won: bool| *stake *= if won { 1.0 + BET } else { 1.0 - BET };
        let [mut slower, mut faster, mut not_slower, mut not_faster] = [1.0; 4];
        for pair in pairs {
            let (difference, threshold) = (pair.head - pair.base, self.threshold.at(pair.base));
            settle(&mut slower, difference > threshold);
            settle(&mut faster, difference < -threshold);
            settle(&mut not_slower, difference <= threshold);
            settle(&mut not_faster, difference >= -threshold);
            if slower >= self.alarm_stake(rows) {
                return RowVerdict::Slower;
            } else if faster >= self.alarm_stake(rows) {
                return RowVerdict::Faster;
            } else if not_slower.min(not_faster) >= 1.0 / MISS_RATE {
                return RowVerdict::Same;
            }
        }
        RowVerdict::Undecided
    }

    /// The fewest pairs that can show a row to be the same, and to have changed.
    pub fn pairs_needed(&self, rows: usize) -> (usize, usize) {
        let wins = |stake: f64| stake.log(1.0 + BET).ceil() as usize;
        (wins(1.0 / MISS_RATE), wins(self.alarm_stake(rows)))
    }

    /// `pairs` must not be empty.
    pub fn row(&self, name: &str, pairs: &[Pair], rows: usize) -> Row {
        let mut changes: Vec<_> = pairs.iter().map(|pair| pair.head / pair.base - 1.0).collect();
        changes.sort_by(f64::total_cmp);
        Row {
            name: name.to_owned(),
            verdict: self.verdict(pairs, rows),
            change: median(changes.iter().copied()),
            interval: median_interval(&changes),
            base_us: Some(median(pairs.iter().map(|pair| pair.base))),
            head_us: median(pairs.iter().map(|pair| pair.head)),
            pairs: pairs.len(),
        }
    }
}

impl Row {
    /// A time with nothing to compare it to.
    pub fn alone(name: &str, head_us: f64) -> Self {
        let verdict = RowVerdict::Undecided;
        Self { name: name.to_owned(), verdict, change: 0.0, interval: None, base_us: None, head_us, pairs: 0 }
    }

    /// Whether it was compared, and the pairs did not settle it.
    pub fn is_undecided(&self) -> bool {
        self.verdict == RowVerdict::Undecided && self.base_us.is_some()
    }
}

/// `values` must not be empty.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The narrowest two order statistics that hold the median 95% of the time, whatever the distribution.
fn median_interval(sorted: &[f64]) -> Option<[f64; 2]> {
    let n = sorted.len();
    let (mut log_term, mut tail, mut interval) = (n as f64 * 0.5f64.ln(), 0.0, None);
    for k in 0..n / 2 {
        tail += log_term.exp();
        if tail > 0.025 {
            break;
        }
        interval = Some([sorted[k], sorted[n - 1 - k]]);
        log_term += ((n - k) as f64 / (k + 1) as f64).ln();
    }
    interval
}
