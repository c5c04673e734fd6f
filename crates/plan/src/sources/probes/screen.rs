//! Finds which probes of a batch compile at one revision. A batch that fails is split.

use crate::ledger::{Ledger, Missing};
use farm_model::{Arch, Built, Case, Depth, Finding, Kind, Run, Source};
use farm_probes::{probe::Probe, probe_case};
use std::sync::Arc;

/// How often a batch is made smaller. A compiler tells of an error that many probes share only once each time.
const DEEPEST_SPLIT: usize = 9;

#[derive(Clone, Copy)]
pub(super) struct Screen<'a> {
    pub run: &'a Run,
    pub source: &'a Source,
    pub arch: Arch,
    pub depth: Depth,
}

#[derive(Clone)]
pub(super) struct Failure<'a> {
    pub probe: Probe<'a>,
    pub error: Finding,
}

#[derive(Default)]
pub(super) struct Screened<'a> {
    pub passed: Vec<Probe<'a>>,
    /// By the build that showed them. A group stays as it is while later builds come in.
    pub failed: Vec<Vec<Failure<'a>>>,
    /// The builds of those that passed.
    pub builds: Vec<&'a Built>,
    /// Why some have no result, and how many.
    pub open: Vec<(Missing<'a>, usize)>,
}

impl<'a> Screen<'a> {
    pub fn compile(self, probes: &[Probe<'a>], ledger: &mut Ledger<'a>) -> Screened<'a> {
        let mut screened = Screened::default();
        self.sort_out(probes, DEEPEST_SPLIT, ledger, &mut screened);
        screened
    }

    pub fn build(self, case: Case, ledger: &mut Ledger<'a>) -> Result<&'a Built, Missing<'a>> {
        ledger.ask(self.run.build(&self.run.target(&Arc::new(case), self.arch), self.source))
    }

    fn sort_out(self, probes: &[Probe<'a>], splits: usize, ledger: &mut Ledger<'a>, screened: &mut Screened<'a>) {
        if probes.is_empty() {
            return;
        }
        let outcome = match splits {
            0 => Err(Missing::OverBudget),
            _ => self.try_together(probes, ledger),
        };
        match outcome {
            Err(missing) => screened.open.push((missing, probes.len())),
            Ok(Together::Pass(built)) => {
                screened.passed.extend_from_slice(probes);
                screened.builds.push(built);
            }
            Ok(Together::Fail { blamed, others }) => {
                screened.failed.push(blamed);
                self.sort_out(&others, splits - 1, ledger, screened);
            }
            Ok(Together::FailUntraced) => {
                let (first, second) = probes.split_at(probes.len() / 2);
                self.sort_out(first, splits - 1, ledger, screened);
                self.sort_out(second, splits - 1, ledger, screened);
            }
        }
    }

    fn try_together(self, probes: &[Probe<'a>], ledger: &mut Ledger<'a>) -> Result<Together<'a>, Missing<'a>> {
        let project = &self.run.project.name;
        let built = self.build(probe_case::of_batch(project, probes, self.depth), ledger)?;
        let Some(error) = self.error_of(built) else { return Ok(Together::Pass(built)) };
        let mut blamed = Vec::new();
        let mut others = Vec::new();
        for (number, probe) in (0..).zip(probes.iter().cloned()) {
            match built.blamed_probes.get(&number) {
                Some(error) => blamed.push(Failure { probe, error: error.clone() }),
                None => others.push(probe),
            }
        }
        // A fault of a header itself is traced to no probe, or to the first that includes it.
        let is_traced_to_uses = built.blamed_probes.keys().any(|&number| number > 0);
        let least_depth = if probes[0].toolchain().is_some() { self.depth } else { Depth::FrontEnd };
        let shared_error = match probes {
            [_] => Some(error),
            _ if is_traced_to_uses => None,
            _ => self.error_of(self.build(probe_case::of_shared_includes(project, probes, least_depth), ledger)?),
        };
        Ok(match shared_error {
            Some(error) => {
                let blamed =
                    probes.iter().map(|probe| Failure { probe: probe.clone(), error: error.clone() }).collect();
                Together::Fail { blamed, others: Vec::new() }
            }
            None if blamed.is_empty() => Together::FailUntraced,
            None => Together::Fail { blamed, others },
        })
    }

    /// A program with a warning of ptxas can still be run.
    fn error_of(self, built: &Built) -> Option<Finding> {
        let has_passed = built.code.is_some() && (built.findings.is_empty() || self.depth == Depth::Whole);
        let unread = || Finding::new(Kind::CompileError, "The build failed", "unread");
        (!has_passed).then(|| built.findings.first().cloned().unwrap_or_else(unread))
    }
}

enum Together<'a> {
    Pass(&'a Built),
    /// The others have shown nothing yet.
    Fail {
        blamed: Vec<Failure<'a>>,
        others: Vec<Probe<'a>>,
    },
    FailUntraced,
}

impl Screened<'_> {
    pub fn has_passed(&self, probe: &Probe) -> bool {
        let name = probe.name();
        self.passed.iter().any(|passed| passed.name() == name)
    }
}
