//! One case on one architecture, along the points from the good end to the bad one.

use crate::{
    Arch, Digest, Source,
    bisect::{
        Bisection, Point, narrow,
        search::{POSSIBLE, RULED_OUT, UNLIKELY},
    },
    fleet::Gpu,
    job::{Build, Built, Program, Target},
    plan::{Ledger, Missing, ask, check::program},
    reads::Reads,
    request::{Run, Selected},
};
use std::collections::{BTreeMap, HashMap, HashSet};

/// A commit that changes more files than this is narrowed without being asked.
const LARGE_COMMIT: usize = 30;

pub(super) struct Lab<'a> {
    pub run: &'a Run,
    pub bisection: &'a Bisection,
    pub selected: &'a Selected,
    arch: Arch,
    /// `None` where the farm failed.
    pub built: BTreeMap<usize, Option<&'a Built>>,
    /// The first program of each fingerprint stands for all, so that they share their runs.
    programs: HashMap<Digest, Program>,
    read_sets: HashSet<&'a Digest>,
    /// For each step, whether it changes a file that any build so far has read.
    touched: Vec<bool>,
}

impl<'a> Lab<'a> {
    pub fn new(run: &'a Run, bisection: &'a Bisection, selected: &'a Selected, arch: Arch) -> Self {
        let touched = vec![false; bisection.points.len()];
        Self {
            run,
            bisection,
            selected,
            arch,
            built: BTreeMap::new(),
            programs: HashMap::new(),
            read_sets: HashSet::new(),
            touched,
        }
    }

    /// The bad end.
    pub fn last(&self) -> usize {
        self.bisection.points.len() - 1
    }

    pub fn slots(&self) -> usize {
        self.run.fleet.build_slots.max(1) as usize
    }

    pub fn point(&self, index: usize) -> &'a Point {
        &self.bisection.points[if self.bisection.finds_fix { self.last() - index } else { index }]
    }

    /// The older and the newer point of a step. The newer one is what made it.
    pub fn in_time(&self, step: usize) -> [usize; 2] {
        if self.bisection.finds_fix { [step, step - 1] } else { [step - 1, step] }
    }

    pub fn target(&self, index: usize) -> Target {
        let mut target = self.run.target(&self.selected.case, self.arch);
        target.toolchain = self.point(index).toolchain.clone().unwrap_or(target.toolchain);
        target
    }

    pub fn gpu(&self) -> Option<&'a Gpu> {
        self.run.fleet.gpu_for(self.arch.capability())
    }

    fn ask(
        &self,
        ledger: &mut Ledger<'a>,
        index: usize,
        source: &Source,
        exact: bool,
    ) -> Result<Option<&'a Built>, Missing<'a>> {
        match ask!(ledger, Build(Build { exact, ..self.run.build(&self.target(index), source) }) -> Built) {
            Err(Missing::Fault(reason)) if index == 0 || index == self.last() => Err(Missing::Fault(reason)),
            Err(Missing::Fault(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Builds points side by side, and learns what each read.
    pub fn build(&mut self, ledger: &mut Ledger<'a>, points: &[usize]) -> Result<(), Missing<'a>> {
        let builds: Vec<_> =
            points.iter().map(|&index| self.ask(ledger, index, &self.point(index).source, false)).collect();
        for (&index, built) in points.iter().zip(builds.into_iter().collect::<Result<Vec<_>, _>>()?) {
            self.built.insert(index, built);
            let Some(built) = built else { continue };
            self.program_of(&self.point(index).source, built);
            let reads = built.reads.as_ref().and_then(|blob| Some((blob, ledger.reads(blob)?)));
            // A build that stopped early may have read anything, which says nothing about the others.
            if let Some((_, reads)) =
                reads.filter(|(blob, reads)| **reads != Reads::everything() && self.read_sets.insert(blob))
            {
                for step in 1..=self.last() {
                    let commit = &self.point(self.in_time(step)[1]).commit;
                    self.touched[step] =
                        self.touched[step] || commit.as_ref().is_none_or(|commit| commit.touches(reads));
                }
            }
        }
        Ok(())
    }

    /// Builds both sides of a step from their own files, whatever the cache infers, and says whether the results stand.
    /// If the programs were run, they must come out the same.
    pub fn confirm(&self, ledger: &mut Ledger<'a>, step: usize, were_run: bool) -> Result<bool, Missing<'a>> {
        let essence = |built: &Built| {
            let signatures: Vec<_> = built.findings.iter().map(|finding| finding.signature.clone()).collect();
            (signatures, built.code.as_ref().map(|code| were_run.then(|| code.fingerprint.clone())))
        };
        let [good, bad] = [step - 1, step].map(|index| {
            let source = &self.point(index).source;
            if ledger.was_compiled(self.run.build(&self.target(index), source)) {
                return Ok(true);
            }
            Ok(self.ask(ledger, index, source, true)?.map(essence) == self.built[&index].map(essence))
        });
        Ok(good? & bad?)
    }

    pub fn program_of(&mut self, source: &Source, built: &Built) -> Option<Program> {
        let own = program(source, built.code.as_ref()?)?;
        Some(self.programs.entry(own.fingerprint.clone()).or_insert(own).clone())
    }

    pub fn program(&self, index: usize) -> Option<Program> {
        self.programs.get(&self.built.get(&index).copied()??.code.as_ref()?.fingerprint).cloned()
    }

    /// For each point, the weight of the step that leads to it.
    pub fn priors(&self) -> Vec<f64> {
        let prior = |step: usize| match [step - 1, step].map(|index| self.point(index)) {
            [one, other] if (&one.source.tree, &one.toolchain) == (&other.source.tree, &other.toolchain) => RULED_OUT,
            _ if self.touched[step] || self.read_sets.is_empty() => POSSIBLE,
            _ => UNLIKELY,
        };
        let mut priors: Vec<_> = [0.0].into_iter().chain((1..=self.last()).map(prior)).collect();
        let programs: Vec<_> = self
            .built
            .iter()
            .filter_map(|(&index, built)| Some((index, &(*built)?.code.as_ref()?.fingerprint)))
            .collect();
        for [(from, one), (to, other)] in programs.array_windows() {
            if one == other {
                priors[from + 1..=*to].fill(RULED_OUT);
            }
        }
        priors
    }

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
        let is_large = |commit: &&crate::bisect::Commit| {
            self.bisection.narrow || commit.modified.len() + commit.added.len() > LARGE_COMMIT
        };
        let Some(commit) = self.point(newer).commit.as_ref().filter(is_large) else { return Ok(Vec::new()) };
        let reads =
            [older, newer].map(|index| self.built[&index].and_then(|built| ledger.reads(built.reads.as_ref()?)));
        let is_read = |path: &&String| reads.iter().any(|reads| reads.is_none_or(|reads| reads.reads(path)));
        let mut files: Vec<_> = commit.modified.iter().filter(is_read).collect();
        files.sort_by_key(|path| crate::text::file_name(path) != crate::text::file_name(suspect));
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
