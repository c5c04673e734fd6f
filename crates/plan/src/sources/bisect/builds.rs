//! The builds of one case for one architecture along the points, and what they say of the steps between.

use super::{
    belief::{POSSIBLE, RULED_OUT, UNLIKELY},
    hints::Hints,
};
use crate::{
    checks::{build, context::Side},
    ledger::{Ledger, Missing, side_by_side},
    sources::suites,
};
use farm_model::{
    Arch, Bisection, Build, Built, Depth, Digest, Finding, Gpu, Program, Reads, Run, Selected, Source, Target,
};
use std::collections::{BTreeMap, HashMap, HashSet};

#[derive(Clone)]
pub(super) struct Builds<'a> {
    pub run: &'a Run,
    pub bisection: &'a Bisection,
    pub selected: &'a Selected,
    pub arch: Arch,
    /// How far each point is compiled.
    pub depth: Depth,
    pub hints: Hints,
    /// By point. `None` where the farm failed.
    built: BTreeMap<usize, Option<&'a Built>>,
    /// By fingerprint. The first program of each stands for all, so that they share their runs.
    programs: HashMap<Digest, Program>,
    /// The read sets that `touched` has taken in.
    read_sets: HashSet<&'a Digest>,
    /// For each step, whether it changes a file that any build so far has read.
    touched: Vec<bool>,
}

impl<'a> Builds<'a> {
    pub fn new(run: &'a Run, bisection: &'a Bisection, selected: &'a Selected, arch: Arch) -> Self {
        Self {
            run,
            bisection,
            selected,
            arch,
            depth: Depth::Whole,
            hints: Hints::of_case(&selected.case),
            built: BTreeMap::new(),
            programs: HashMap::new(),
            read_sets: HashSet::new(),
            touched: vec![false; bisection.points.len()],
        }
    }

    /// With what is known so far.
    pub fn as_far_as(&self, depth: Depth) -> Self {
        Self { depth, ..self.clone() }
    }

    pub fn bad_end(&self) -> usize {
        self.bisection.bad_end()
    }

    /// How many points can be built at once.
    pub fn slots(&self) -> usize {
        self.run.fleet.build_slots.max(1) as usize
    }

    pub fn gpu(&self) -> Option<&'a Gpu> {
        self.run.fleet.gpu_to_run(self.arch)
    }

    pub fn source(&self, point: usize) -> &'a Source {
        &self.bisection.point(point).source
    }

    pub fn target(&self, point: usize) -> Target {
        let mut target = self.run.target(&self.selected.case, self.arch);
        if let Some(toolchain) = &self.bisection.point(point).toolchain {
            target.toolchain = toolchain.clone();
        }
        target
    }

    pub fn job(&self, point: usize) -> Build {
        self.job_for(point, self.source(point))
    }

    /// With the toolkit of the point.
    pub fn job_for(&self, point: usize, source: &Source) -> Build {
        self.run.build(&self.target(point), source).as_far_as(self.depth)
    }

    /// Builds points side by side, and learns what each read.
    pub fn build(&mut self, ledger: &mut Ledger<'a>, points: &[usize]) -> Result<(), Missing<'a>> {
        let builds = side_by_side(points.iter().map(|&point| self.ask(ledger, point, self.job(point))))?;
        for (&point, built) in points.iter().zip(builds) {
            self.built.insert(point, built);
            if let Some(built) = built {
                self.add_program(self.source(point), built);
                self.add_reads(ledger, built);
            }
        }
        Ok(())
    }

    /// `None` if the farm failed at a point that the search can do without, which is any but an end.
    pub fn ask(&self, ledger: &mut Ledger<'a>, point: usize, job: Build) -> Result<Option<&'a Built>, Missing<'a>> {
        let built =
            if job.target.case.suite().is_some() { suites::whole::build(&job, ledger) } else { ledger.ask(job) };
        match built {
            Ok(built) => Ok(Some(built)),
            Err(Missing::Fault(_)) if point != 0 && point != self.bad_end() => Ok(None),
            Err(missing) => Err(missing),
        }
    }

    /// Gives the program that stands for this build's.
    pub fn add_program(&mut self, source: &Source, built: &Built) -> Option<Program> {
        let own = Side { source, built }.program()?;
        Some(self.programs.entry(own.fingerprint.clone()).or_insert(own).clone())
    }

    fn add_reads(&mut self, ledger: &Ledger<'a>, built: &'a Built) {
        // One step of a suite does not say what the others read.
        let Some(blob) = built.reads.as_ref().filter(|_| self.selected.case.suite().is_none()) else { return };
        let Some(reads) = ledger.reads(blob) else { return };
        // A build that stopped early may have read anything, which says nothing about the others.
        if *reads == Reads::everything() || !self.read_sets.insert(blob) {
            return;
        }
        for step in 1..=self.bad_end() {
            let commit = self.bisection.made_by(step).commit.as_ref();
            self.touched[step] = self.touched[step] || commit.is_none_or(|commit| commit.touches(reads));
        }
    }

    /// Those whose build has ended, in order.
    pub fn points(&self) -> impl Iterator<Item = usize> {
        self.built.keys().copied()
    }

    pub fn has_ended(&self, point: usize) -> bool {
        self.built.contains_key(&point)
    }

    /// `None` if the point has not been built, or the farm failed at it.
    pub fn built(&self, point: usize) -> Option<&'a Built> {
        *self.built.get(&point)?
    }

    pub fn fingerprint(&self, point: usize) -> Option<&'a Digest> {
        Some(&self.built(point)?.code.as_ref()?.fingerprint)
    }

    /// The fingerprint of its device code alone.
    pub fn kernels(&self, point: usize) -> Option<&'a Digest> {
        Some(&self.built(point)?.stages.as_ref()?.device_code)
    }

    pub fn program(&self, point: usize) -> Option<Program> {
        self.programs.get(self.fingerprint(point)?).cloned()
    }

    pub fn findings(&self, built: &Built) -> Vec<Finding> {
        build::findings(built, &self.selected.case.config.limits)
    }

    /// For each point, the weight of the step that leads to it.
    pub fn priors(&self) -> Vec<f64> {
        let mut priors = vec![0.0];
        priors.extend((1..=self.bad_end()).map(|step| self.prior_from_files(step)));
        // Between two builds with one fingerprint, no step has made a lasting change.
        let compiled: Vec<_> = self.points().filter(|&point| self.fingerprint(point).is_some()).collect();
        for &[from, to] in compiled.array_windows() {
            if self.fingerprint(from) == self.fingerprint(to) {
                priors[from + 1..=to].fill(RULED_OUT);
            }
        }
        priors
    }

    /// For each point, how much the hints speak for the step that leads to it.
    pub fn odds(&self) -> Vec<f64> {
        let possible = (1..=self.bad_end()).filter(|&step| self.prior_from_files(step) >= POSSIBLE);
        let commits = possible.filter_map(|step| Some((step, self.bisection.made_by(step).commit.as_ref()?)));
        self.hints.odds(self.bad_end() + 1, commits)
    }

    fn prior_from_files(&self, step: usize) -> f64 {
        let before = self.bisection.point(step - 1);
        let after = self.bisection.point(step);
        if before.source.tree == after.source.tree && before.toolchain == after.toolchain {
            RULED_OUT
        } else if self.touched[step] || self.read_sets.is_empty() {
            POSSIBLE
        } else {
            UNLIKELY
        }
    }
}
