//! Finds which of a commit's files bring a change.

/// A change that needs more files than this is not narrowed further.
const MAX_NEEDED: usize = 8;

/// A set of the indices below `count` that brings the change, and from which, unless files interfere, none can go.
/// The whole set is known to bring it, and the likeliest come first. `brings` tests up to `slots` sets at once.
pub fn smallest<E>(
    count: usize,
    slots: usize,
    mut brings: impl FnMut(Vec<Vec<usize>>) -> Result<Vec<bool>, E>,
) -> Result<Vec<usize>, E> {
    // `needed` together with the first `enough` files brings it. The last file of the shortest such run is needed.
    let (mut needed, mut enough) = (Vec::new(), count);
    while enough > 0 && needed.len() < MAX_NEEDED {
        let mut least = usize::from(needed.is_empty());
        let mut first_guess = Some(least);
        while least < enough {
            let parts = slots.max(1) - usize::from(first_guess.is_some());
            let spread = (1..=parts).map(|part| least + (enough - least) * part / (parts + 1));
            let mut lengths: Vec<_> = first_guess.take().into_iter().chain(spread).collect();
            lengths.dedup();
            let results = brings(
                lengths.iter().map(|&length| (0..length).chain(needed.iter().rev().copied()).collect()).collect(),
            )?;
            for (length, brought) in lengths.into_iter().zip(results) {
                if brought {
                    enough = length;
                    break;
                }
                least = length + 1;
            }
        }
        if enough > 0 {
            enough -= 1;
            needed.push(enough);
        }
    }
    Ok((0..enough).chain(needed.into_iter().rev()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{Rng, SeedableRng, rngs::StdRng};

    #[test]
    fn exactly_the_files_that_are_needed_together_are_found() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..500 {
            let count = random.random_range(1..400);
            let needed: std::collections::BTreeSet<_> =
                (0..random.random_range(1..5)).map(|_| random.random_range(0..count)).collect();
            let brings = |sets: Vec<Vec<usize>>| {
                Ok::<_, ()>(sets.iter().map(|set| needed.iter().all(|file| set.contains(file))).collect())
            };
            assert_eq!(smallest(count, random.random_range(1..17), brings), Ok(Vec::from_iter(needed.clone())));
        }
    }
}
