//! One case on one architecture, along the points from the good end to the bad one.

use super::search::{POSSIBLE, RULED_OUT, UNLIKELY};
use crate::{
    checks::{
        build,
        context::Side,
        ledger::{Ledger, Missing},
    },
    model::{
        Arch, Bisection, Build, Built, Digest, Finding, Gpu, Job, Point, Program, Reads, Run, Selected, Source, Target,
    },
};
use std::collections::{BTreeMap, HashMap, HashSet};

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

    pub fn findings(&self, built: &Built) -> Vec<Finding> {
        build::findings(built, &self.selected.case.config.limits)
    }

    pub fn gpu(&self) -> Option<&'a Gpu> {
        self.run.fleet.gpu_for(self.arch.capability())
    }

    pub fn ask(
        &self,
        ledger: &mut Ledger<'a>,
        index: usize,
        source: &Source,
        exact: bool,
    ) -> Result<Option<&'a Built>, Missing<'a>> {
        match ledger.ask(Build { exact, ..self.run.build(&self.target(index), source) }) {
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

    /// Gives the cores that `points` leave idle to the builds that would confirm a likely step in `range`: a large
    /// one with files named after the `symptom`. A wrong guess costs those builds, and changes no answer.
    pub fn confirm_early(&self, ledger: &mut Ledger<'a>, range: (usize, usize), points: &[usize], symptom: &str) {
        let symptom = symptom.to_lowercase();
        let is_named = |path: &&String| {
            let name = crate::model::text::file_name(path).to_lowercase();
            name.split(|c: char| !c.is_alphanumeric()).any(|word| word.len() > 3 && symptom.contains(word))
        };
        let score = |step: usize| {
            let files = self.point(self.in_time(step)[1]).commit.as_ref().map_or(&[][..], |commit| &commit.modified);
            (files.iter().filter(is_named).count(), files.len())
        };
        let mut steps: Vec<_> =
            (range.0 + 1..=range.1).filter(|&step| self.touched[step] && score(step).0 > 0).collect();
        steps.sort_by_key(|&step| std::cmp::Reverse(score(step)));
        let sides = steps
            .into_iter()
            .flat_map(|step| [step - 1, step])
            .filter(|side| !points.contains(side) && !self.built.contains_key(side));
        for side in sides.take(self.slots().saturating_sub(points.len())) {
            self.ask(ledger, side, &self.point(side).source, true).ok();
        }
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
            if ledger.seconds(&Job::Build(self.run.build(&self.target(index), source))).is_some() {
                return Ok(true);
            }
            Ok(self.ask(ledger, index, source, true)?.map(essence) == self.built[&index].map(essence))
        });
        Ok(good? & bad?)
    }

    pub fn program_of(&mut self, source: &Source, built: &Built) -> Option<Program> {
        let own = Side { source, built }.program()?;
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
}
