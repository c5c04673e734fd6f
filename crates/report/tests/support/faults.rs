//! Bisects made-up histories in which one commit brings a fault, which may be flaky.

use crate::histories::{COMMITS, History, commit_of};
use farm_judge::Answer;
use farm_model::{Executed, Finding, Job, Kind, Product};
use rand::{Rng, SeedableRng, rngs::StdRng};
use std::ops::Range;

#[derive(Debug, Default)]
pub struct Tally {
    pub named: u32,
    pub in_range: u32,
    /// A single commit, and the wrong one.
    pub wrong: u32,
    /// A range without the culprit, or no answer.
    pub missed: u32,
    pub compiles: u32,
    pub runs: u32,
}

/// The fault shows in this share of the runs of a bad commit.
pub fn simulate(seeds: Range<u64>, rate: f64) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        let mut random = StdRng::seed_from_u64(seed);
        let culprit = random.random_range(1..=COMMITS);
        let history = History::new(seed, &[culprit], &mut random);
        let finished = history.bisect("host-run", |job| {
            let Job::Execute(job) = job else { panic!("only runs are expected: {job:?}") };
            let is_bad = (commit_of(&job.program) >= culprit) != history.finds_fix;
            let shows = is_bad && random.random_bool(rate);
            let findings = Vec::from_iter(shows.then(|| Finding::new(Kind::Race, "Race", "")));
            Product::Executed(Executed { findings, ..Executed::default() })
        });
        match (finished.bisected.outcome, finished.bisected.candidates.contains(&culprit.to_string())) {
            (Answer::Found, true) => tally.named += 1,
            (Answer::Found, false) => tally.wrong += 1,
            (_, true) => tally.in_range += 1,
            (_, false) => tally.missed += 1,
        }
        tally.compiles += finished.compiles;
        tally.runs += finished.runs;
    }
    tally
}
