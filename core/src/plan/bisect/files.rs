//! Narrows a large commit to the files that matter, by building its parent with some of them.

use super::{lab::Lab, narrow};
use crate::{
    checks::ledger::{Ledger, Missing},
    model::{Built, Source},
};

/// A commit that changes more files than this is narrowed without being asked.
const LARGE_COMMIT: usize = 30;

impl<'a> Lab<'a> {
    /// The fewest files of a step's commit that, laid over its parent, do what the commit did. Empty if it is
    /// not narrowed. `like_newer` judges such a mixture, and `suspect` is the name of a file to try first.
    pub fn narrow(
        &mut self,
        ledger: &mut Ledger<'a>,
        step: usize,
        suspect: &str,
        mut like_newer: impl FnMut(&mut Self, &mut Ledger<'a>, &Source, &'a Built) -> Result<bool, Missing<'a>>,
    ) -> Result<Vec<String>, Missing<'a>> {
        let [older, newer] = self.in_time(step);
        let is_large = |commit: &&crate::model::Commit| {
            self.bisection.narrow || commit.modified.len() + commit.added.len() > LARGE_COMMIT
        };
        let Some(commit) = self.point(newer).commit.as_ref().filter(is_large) else { return Ok(Vec::new()) };
        let reads =
            [older, newer].map(|index| self.built[&index].and_then(|built| ledger.reads(built.reads.as_ref()?)));
        let is_read = |path: &&String| reads.iter().any(|reads| reads.is_none_or(|reads| reads.reads(path)));
        let mut files: Vec<_> = commit.modified.iter().filter(is_read).collect();
        files.sort_by_key(|path| crate::model::text::file_name(path) != crate::model::text::file_name(suspect));
        // A new file does nothing until another includes it, so every mixture has them all.
        let mixture = |lab: &Self, set: &[usize]| {
            let files = set.iter().map(|&index| files[index]).chain(&commit.added).cloned().collect();
            lab.point(older).source.mixed_with(&lab.point(newer).source, files)
        };
        ledger.progress = format!("narrowing {} to some of its {} files", self.point(newer).label(), files.len());
        let needed = narrow::smallest(files.len(), self.slots(), |sets| {
            let sources: Vec<_> = sets.iter().map(|set| mixture(self, set)).collect();
            let builds: Vec<_> = sources.iter().map(|source| self.ask(ledger, step, source, false)).collect();
            let builds = builds.into_iter().collect::<Result<Vec<_>, _>>()?;
            let judge = |(source, built): (&Source, Option<&'a Built>)| {
                built.map_or(Ok(false), |built| like_newer(self, ledger, source, built))
            };
            sources.iter().zip(builds).map(judge).collect::<Vec<_>>().into_iter().collect()
        })?;
        // The whole set has not been tried yet, and lacks the commit's removals.
        let source = mixture(self, &needed);
        let Some(built) = self.ask(ledger, step, &source, false)?.filter(|_| !needed.is_empty()) else {
            return Ok(Vec::new());
        };
        if !like_newer(self, ledger, &source, built)? {
            return Ok(Vec::new());
        }
        let reads = built.reads.as_ref().and_then(|blob| ledger.reads(blob));
        let added = commit.added.iter().filter(|path| reads.is_some_and(|reads| reads.files.contains(*path)));
        Ok(needed.iter().map(|&index| files[index]).chain(added).cloned().collect())
    }
}
