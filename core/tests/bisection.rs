//! Bisection, by simulation.

#[path = "support/histories.rs"]
mod histories;

use farm_core::plan::bisect::search::{Next, POSSIBLE, Search, Seen};
use rand::{Rng, SeedableRng, rngs::StdRng};

#[test]
fn sure_and_flaky_faults_are_named_or_enclosed() {
    for (rate, count) in [(1.0, 30), (0.3, 12), (0.1, 6)] {
        let tally = histories::simulate(0..count, rate);
        assert_eq!((tally.named + tally.in_range, tally.wrong, tally.missed), (count as u32, 0, 0), "{rate}");
        assert!(
            tally.named > tally.in_range && tally.compiles < 40 * count as u32 && tally.runs > 0,
            "{rate}: {tally:?}"
        );
    }
}

#[test]
fn a_long_broken_stretch_is_not_built_commit_by_commit() {
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..300 {
        let (culprit, start) = (random.random_range(1..400), random.random_range(0..399));
        let broken = start..random.random_range(start..399);
        let truth = |point| {
            if broken.contains(&point) {
                Seen::Broken
            } else {
                Seen::Tried { shown: (point >= culprit).into(), tries: 1 }
            }
        };
        let (mut seen, slots) = (vec![Seen::Unbuilt; 400], random.random_range(1..5));
        (seen[0], seen[399]) = (truth(0), truth(399));
        loop {
            let search = Search { priors: &[POSSIBLE; 400], seen: &seen, flaky: None, slots };
            let (belief, is_hidden) = (search.belief(), broken.contains(&culprit) || broken.contains(&(culprit - 1)));
            match search.next(&belief) {
                Next::Try { points, .. } => points.into_iter().for_each(|point| seen[point] = truth(point)),
                Next::Found { step } => break assert_eq!(step, culprit),
                Next::Stuck => {
                    break assert!(is_hidden && (belief.range().0 + 1..=belief.range().1).contains(&culprit));
                }
            }
        }
        assert!(seen.iter().filter(|seen| **seen != Seen::Unbuilt).count() < 50);
    }
}
