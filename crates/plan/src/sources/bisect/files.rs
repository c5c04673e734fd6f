//! Narrows a large commit to the files that matter, by building its parent with some of them.

use super::{
    belief::Observation,
    builds::Builds,
    narrow,
    result::{Record, Stage},
};
use crate::ledger::{Ledger, Missing, side_by_side};
use farm_model::{Built, Commit, Reads, Source, text::file_name};

/// A commit that changes more files than this is narrowed without being asked.
const LARGE_COMMIT: usize = 30;

/// A commit's parent with some of the commit's files, as built.
pub(super) struct Mixture<'a> {
    pub source: Source,
    pub built: &'a Built,
}

/// Records the fewest files of the step's commit that, laid over its parent, do what the commit did.
/// `suspect` is a file to try first, or empty.
pub(super) fn narrow<'a>(
    builds: &mut Builds<'a>,
    ledger: &mut Ledger<'a>,
    step: usize,
    suspect: &str,
    record: &mut Record,
    test: impl Fn(&mut Builds<'a>, &mut Ledger<'a>, &Mixture<'a>) -> Result<Observation, Missing<'a>>,
) -> Result<(), Missing<'a>> {
    let bisection = builds.bisection;
    let Some(commit) = &bisection.made_by(step).commit else { return Ok(()) };
    if !bisection.narrow && commit.modified.len() + commit.added.len() <= LARGE_COMMIT {
        return Ok(());
    }
    let mut files = files_read(builds, ledger, step, commit);
    files.sort_by_key(|path| file_name(path) != file_name(suspect));
    record.stage = Stage::Narrowing { step, files: files.len() };

    let paths = |set: &[usize]| set.iter().map(|&index| files[index].clone()).collect::<Vec<_>>();
    let acts_like_commit = |builds: &mut Builds<'a>, ledger: &mut Ledger<'a>, mixture: &Option<Mixture<'a>>| {
        let Some(mixture) = mixture else { return Ok(false) };
        let seen = test(builds, ledger, mixture)?;
        Ok(seen != Observation::Broken && seen.is_bad() != bisection.finds_fix)
    };
    let needed = narrow::smallest(files.len(), builds.slots(), |sets| {
        let mixtures = side_by_side(sets.iter().map(|set| mix(builds, ledger, step, commit, paths(set))))?;
        side_by_side(mixtures.iter().map(|mixture| acts_like_commit(builds, ledger, mixture)))
    })?;

    // That set may not have been tried as a whole, and it lacks the commit's removals.
    let mixture = mix(builds, ledger, step, commit, paths(&needed))?;
    if needed.is_empty() || !acts_like_commit(builds, ledger, &mixture)? {
        return Ok(());
    }
    record.files = paths(&needed);
    if let Some(reads) = mixture.and_then(|mixture| reads_of(ledger, mixture.built)) {
        record.files.extend(commit.added.iter().filter(|path| reads.files.contains(*path)).cloned());
    }
    Ok(())
}

/// The modified files that either side of the step may have read.
fn files_read(builds: &Builds, ledger: &Ledger, step: usize, commit: &Commit) -> Vec<String> {
    let read_sets = [step - 1, step].map(|side| reads_of(ledger, builds.built(side)?));
    let is_read = |path: &&String| read_sets.iter().any(|reads| reads.is_none_or(|reads| reads.reads_within(path)));
    commit.modified.iter().filter(is_read).cloned().collect()
}

fn reads_of<'a>(ledger: &Ledger<'a>, built: &Built) -> Option<&'a Reads> {
    ledger.reads(built.reads.as_ref()?)
}

/// Builds the commit's parent with these of its files. `None` if the farm failed at that.
fn mix<'a>(
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
    step: usize,
    commit: &Commit,
    mut files: Vec<String>,
) -> Result<Option<Mixture<'a>>, Missing<'a>> {
    // A new file does nothing until another includes it, so every mixture has them all.
    files.extend_from_slice(&commit.added);
    let parent = builds.source(builds.bisection.older_side(step));
    let source = parent.mixed_with(&builds.bisection.made_by(step).source, files);
    let built = builds.ask(ledger, step, builds.job_for(step, &source))?;
    Ok(built.map(|built| Mixture { source, built }))
}
