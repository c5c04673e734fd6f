//! Runs base and head, and repeats both before believing that they differ.

use super::{
    context::{Context, Programs, Side},
    ledger::{Ledger, Missing},
};
use crate::model::{
    Check, Checked, Evidence, Execute, Executed, Finding, Gap, Program, Reason, Skipped, Status, finding::difference,
};
use std::collections::BTreeSet;

/// How often each side runs when the first tries differ.
pub(super) const ROUNDS: u32 = 3;

/// What each side showed each time that it ran.
pub(super) struct Tries<'a> {
    /// Empty without a base, and then every finding is new.
    pub base: Vec<&'a Executed>,
    pub head: Vec<&'a Executed>,
}

impl<'a> Tries<'a> {
    pub fn execute(
        check: Check,
        cell: &Context,
        programs: &Programs,
        ledger: &mut Ledger<'a>,
    ) -> Result<Self, Missing<'a>> {
        let tries = Self::of(check, cell, programs, ledger)?;
        let may_name_lines = !tries.head_findings().is_empty() && (check.is_sanitizer() || tries.differ());
        if !may_name_lines || cell.head.built.skipped() == Skipped::Nothing {
            return Ok(tries);
        }
        // Its program has the line numbers of an earlier build.
        let built = ledger.ask(cell.run.build(&cell.target, cell.head.source).repeated())?;
        let Some(head) = Side { built, ..cell.head }.program() else { return Ok(tries) };
        Self::of(check, cell, &Programs { base: programs.base.clone(), head, gpu: programs.gpu.clone() }, ledger)
    }

    fn of(check: Check, cell: &Context, programs: &Programs, ledger: &mut Ledger<'a>) -> Result<Self, Missing<'a>> {
        let job = |program: &Program, round| Execute {
            target: cell.target.clone(),
            program: program.clone(),
            check,
            gpu: programs.gpu.clone(),
            round,
        };
        let mut run = |rounds: u32| {
            let base = ledger.ask_all(programs.base.iter().flat_map(|base| (0..rounds).map(|round| job(base, round))));
            let head = ledger.ask_all((0..rounds).map(|round| job(&programs.head, round)));
            Ok(Self { base: base?, head: head? })
        };
        let first = run(1)?;
        if programs.base.is_some() && first.differ() { run(ROUNDS) } else { Ok(first) }
    }

    pub fn differ(&self) -> bool {
        difference(&union(&self.base), &union(&self.head)).iter().any(|(status, _)| *status != Status::Existing)
    }

    /// The check, with the findings that held up. `proof` counts unless head skipped itself or was cut short.
    pub fn into_checked(self, check: Check, proof: Result<Evidence, Gap>) -> Checked {
        let mut checked = Checked::new(check, self.obstacle().map_or(proof, Err));
        let head_saw_everything = !self.head.iter().any(|it| it.capped || it.skipped.is_some());
        for (status, finding) in difference(&union(&self.base), &union(&self.head)) {
            match status {
                _ if self.is_for_want_of_a_gpu(status) => {}
                Status::New if !is_steady(&finding, &self.head) => {
                    checked.left_out.push(Reason::Unconfirmed(finding.title).into());
                }
                // Base may have had it too, in the part of its log that was cut.
                Status::New if self.base.iter().any(|it| it.capped) => checked.proof = Err(Reason::CutLog.into()),
                Status::Fixed if !is_steady(&finding, &self.base) || !head_saw_everything => {}
                _ => checked.findings.push((status, finding)),
            }
        }
        if checked.proof.is_ok() && !checked.has_failed() {
            checked.left_out.extend(self.lost_tests());
        }
        checked
    }

    /// Why head did not come to the end of the check, if it did not.
    fn obstacle(&self) -> Option<Gap> {
        let worked_at_base = self.base.iter().any(|it| it.went_well());
        if let Some(reason) = self.head.iter().find_map(|it| it.skipped.clone()) {
            let base_ran = self.base.iter().any(|it| it.skipped.is_none() && it.wants_gpu.is_none());
            return Some(Gap { reason: Reason::Skipped(reason), worked_at_base: base_ran });
        }
        if let Some(line) = self.head.iter().find_map(|it| it.wants_gpu.clone()) {
            return Some(Gap { reason: Reason::WantsGpu(line), worked_at_base });
        }
        let mut at_head = union(&self.head).into_iter();
        let cut_short = at_head.find(|finding| finding.kind.cuts_short() && is_steady(finding, &self.head));
        cut_short.map(|finding| Reason::CutShort(finding.title).into())
    }

    /// A program that misses a GPU fails by the farm's lack. Only a difference between two such runs can count.
    fn is_for_want_of_a_gpu(&self, status: Status) -> bool {
        let wants_gpu = |tries: &[&Executed]| tries.iter().any(|it| it.wants_gpu.is_some());
        match (wants_gpu(&self.base), wants_gpu(&self.head)) {
            (true, true) => status == Status::Existing,
            (true, false) => status == Status::Fixed,
            (false, head_wants_one) => head_wants_one,
        }
    }

    /// Tests that passed in every try of base, and in none of head.
    fn lost_tests(&self) -> Option<Gap> {
        let passed = |it: &&'a Executed| it.passed_tests.as_ref().map(BTreeSet::from_iter);
        let mut lost = self.base.iter().filter_map(passed).reduce(|one, other| &one & &other)?;
        for at_head in self.head.iter().map(passed) {
            lost = &lost - &at_head?;
        }
        let names: Vec<String> = lost.into_iter().cloned().collect();
        (!names.is_empty()).then_some(Gap { reason: Reason::LostTests(names), worked_at_base: true })
    }

    pub fn head_findings(&self) -> Vec<Finding> {
        union(&self.head)
    }
}

fn is_steady(finding: &Finding, tries: &[&Executed]) -> bool {
    2 * tries.iter().filter(|tried| finding.is_in(&tried.findings)).count() > tries.len()
}

fn union(tries: &[&Executed]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for finding in tries.iter().flat_map(|tried| &tried.findings) {
        if !finding.is_in(&findings) {
            findings.push(finding.clone());
        }
    }
    findings
}
