//! Examines a suspect by itself, at base and head, as any case is examined.

use super::{
    screen::{Failure, Screen},
    summary::BatchTally,
};
use crate::{
    cell::{PlannedCell, Revisions},
    ledger::{Ledger, Missing},
};
use farm_model::{Cell, Check, Checked, Finding, Gap, Kind, Note, Reason, Run, Status, text::file_name};
use farm_probes::{probe::Probe, probe_case};
use std::{collections::BTreeMap, sync::Arc};

/// Once so many suspects of one batch stand, the others are only counted.
pub(super) const EXAMINED: usize = 3;

/// How ptxas says that a use asks for more than a GPU has, or for what its architecture lacks.
const LIMITS_OF_PTXAS: [&str; 4] = ["too much", "exceed", "requires", "not supported"];

pub(super) struct Suspect<'a> {
    pub probe: Probe<'a>,
    pub check: Check,
    /// What the batch showed.
    pub title: String,
    /// A scenario, and what base gave for it.
    pub expected: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    Pending,
    Confirmed,
    /// By itself it does not build at base either, or fails there in the same way.
    Unsupported,
    NotShown,
    OverBudget,
}

/// Probes that go wrong in the same way are taken to have one cause, and the first that stands is there for them all.
#[derive(Default)]
pub(super) struct Answers(pub BTreeMap<String, Answer>);

impl Answers {
    /// Whether a probe that goes wrong in this way is to be examined.
    pub fn is_open(&self, way: &str) -> bool {
        let stands = |answer: &&Answer| **answer != Answer::Unsupported;
        self.0.get(way).filter(stands).is_none() && self.0.values().filter(stands).count() < EXAMINED
    }
}

#[derive(Clone, Copy)]
pub(super) struct Confirmer<'a> {
    pub run: &'a Run,
    pub revisions: Revisions<'a>,
}

impl<'a> Confirmer<'a> {
    /// For probes that do not compile at head. Base compiles only those.
    pub fn compare_failures(
        self,
        head: Screen<'a>,
        failed: Vec<Vec<Failure<'a>>>,
        ledger: &mut Ledger<'a>,
        tally: &mut BatchTally,
    ) {
        ledger.go_on_to_confirm();
        let mut regressions = Vec::new();
        for mut failures in failed {
            let Some(source) = self.revisions.base else {
                tally.count.unsupported += failures.len();
                self.old_build_failures(&failures, ledger, tally);
                continue;
            };
            let probes: Vec<_> = failures.iter().map(|failure| failure.probe.clone()).collect();
            let at_base = Screen { source, ..head }.compile(&probes, ledger);
            for &(missing, count) in &at_base.open {
                tally.leave_open(missing, count);
            }
            if at_base.open.iter().any(|(missing, _)| matches!(missing, Missing::OverBudget)) {
                tally.gaps.push(Reason::SeenAtHead(failures[0].error.title.clone()).into());
            }
            tally.count.unsupported += at_base.failed.iter().map(Vec::len).sum::<usize>();
            self.old_build_failures(&at_base.failed.concat(), ledger, tally);
            failures.retain(|failure| at_base.has_passed(&failure.probe));
            regressions.extend(failures);
        }
        self.build_failures(regressions, ledger, tally);
    }

    /// In a hunt, code that the front end has accepted and ptxas refuses needs no base, unless it is merely too large.
    fn old_build_failures(self, failures: &[Failure<'a>], ledger: &mut Ledger<'a>, tally: &mut BatchTally) {
        let is_the_librarys = |error: &Finding| {
            error.kind == Kind::PtxasError && !LIMITS_OF_PTXAS.iter().any(|sign| error.title.contains(sign))
        };
        let first = failures.iter().find(|failure| self.run.review.hunt.is_some() && is_the_librarys(&failure.error));
        if let Some(Failure { probe, error }) = first.cloned() {
            let alone = Self { revisions: Revisions { base: None, ..self.revisions }, ..self };
            alone.insist_on(&Suspect { probe, check: Check::Build, title: error.title, expected: None }, ledger, tally);
        }
    }

    /// For probes that compile at base and not at head. One is examined for each distinct error.
    pub fn build_failures(self, failures: Vec<Failure<'a>>, ledger: &mut Ledger<'a>, tally: &mut BatchTally) {
        let mut answers = Answers::default();
        for Failure { probe, error } in failures {
            tally.count.failed += 1;
            if self.is_refused(&probe.name(), &error) {
                tally.notes.push(Note::Refused { probe: probe.name(), error });
            } else if answers.is_open(&error.signature) {
                let suspect = Suspect { probe, check: Check::Build, title: error.title, expected: None };
                answers.0.insert(error.signature, self.insist_on(&suspect, ledger, tally));
            }
        }
    }

    /// Since an older release all assertions may be new, and one that was meant for another algorithm refuses nothing.
    fn is_refused(self, probe: &str, error: &Finding) -> bool {
        let review = &self.run.review;
        review.refusals.explain(error) && (review.hunt.is_none() || is_named_after(&error.file, probe))
    }

    /// What a batch showed is never dropped in silence.
    pub fn insist_on(self, suspect: &Suspect<'a>, ledger: &mut Ledger<'a>, tally: &mut BatchTally) -> Answer {
        let answer = self.examine(suspect, ledger, tally);
        let seen = format!("{}: {}", suspect.probe.name(), suspect.title);
        match answer {
            Answer::NotShown => tally.gaps.push(Reason::OnlyInABatch(seen).into()),
            Answer::OverBudget => tally.gaps.push(Reason::NoTimeToConfirm(seen).into()),
            Answer::Pending | Answer::Confirmed | Answer::Unsupported => {}
        }
        answer
    }

    pub fn examine(self, suspect: &Suspect<'a>, ledger: &mut Ledger<'a>, tally: &mut BatchTally) -> Answer {
        let mut case = probe_case::of_probe(&self.run.project.name, &suspect.probe, suspect.expected.as_deref());
        case.config.checks = Some(vec![suspect.check]);
        ledger.go_on_to_confirm();
        let Some(mut cell) =
            PlannedCell::new(Arc::new(case), tally.arch).examine(self.run, self.revisions, ledger).finished()
        else {
            tally.awaits_a_confirmation = true;
            return Answer::Pending;
        };
        let is_unsupported = fails_alike_at_base(&cell, suspect);
        keep_what_is_new(&mut cell);
        let is_cut = |gap: &Gap| matches!(gap.reason, Reason::OverBudget | Reason::SeenAtHead(_));
        if is_unsupported && suspect.check == Check::Build && self.revisions.base.is_some() {
            Answer::Unsupported
        } else if cell.checks.iter().any(|checked| checked.has_failed()) {
            tally.cells.push(cell);
            Answer::Confirmed
        } else if cell.checks.iter().flat_map(Checked::gaps).any(is_cut) {
            Answer::OverBudget
        } else if is_unsupported {
            Answer::Unsupported
        } else {
            Answer::NotShown
        }
    }
}

fn fails_alike_at_base(cell: &Cell, suspect: &Suspect) -> bool {
    let builds_on_neither_side = cell.checks[0].proof == Err(Reason::DoesNotBuild.into());
    let mut findings = cell.checks.iter().flat_map(|checked| &checked.findings);
    builds_on_neither_side || findings.any(|(status, it)| *status == Status::Existing && it.title == suspect.title)
}

/// Nobody tunes a kernel for a probe's odd types, so its resources say nothing.
fn keep_what_is_new(cell: &mut Cell) {
    for checked in &mut cell.checks {
        checked.findings.retain(|(status, finding)| *status == Status::New && finding.kind != Kind::Resources);
        checked.notes.clear();
        // A probe is one use, so its later errors and scenarios follow from the first.
        checked.findings.truncate(1);
    }
}

/// As `dispatch_reduce.cuh` is after `cub::DeviceReduce::Min,type=int`.
fn is_named_after(file: &str, probe: &str) -> bool {
    let subject = probe.split(',').next().unwrap_or_default().to_lowercase();
    let stem = file_name(file).split('.').next().unwrap_or_default();
    stem.rsplit('_').next().is_some_and(|last_word| subject.contains(last_word))
}

#[cfg(test)]
mod tests {
    use super::is_named_after;

    #[test]
    fn a_header_is_named_after_its_own_algorithm() {
        assert!(is_named_after("cub/device/dispatch_reduce.cuh", "cub::DeviceReduce::Min,type=int"));
        assert!(!is_named_after("cub/device/device_transform.cuh", "thrust::fill,out=transform"));
    }
}
