//! Runs base and head, and repeats both before believing that they differ.

use super::context::{Context, Programs, Side};
use crate::ledger::{Ledger, Missing};
use farm_model::{
    Check, Checked, Evidence, Execute, Executed, Finding, Gap, Kind, Note, Program, Reason, Renames, Skipped, Status,
    finding::difference_after, text::one_line,
};
use std::collections::BTreeSet;

/// How often each side runs when the first tries differ.
pub(crate) const ROUNDS: u32 = 3;

/// What each side showed each time that it ran.
pub(crate) struct Tries<'a> {
    /// Empty without a base, and then every finding is new.
    pub base: Vec<&'a Executed>,
    pub head: Vec<&'a Executed>,
    pub renames: &'a Renames,
}

impl<'a> Tries<'a> {
    pub fn execute<'l: 'a>(
        check: Check,
        cell: &Context<'a>,
        programs: &Programs,
        ledger: &mut Ledger<'l>,
    ) -> Result<Self, Missing<'l>> {
        let tries = Self::of(check, cell, programs, ledger)?;
        let may_name_lines = !tries.head_findings().is_empty() && (check.is_sanitizer() || tries.differ());
        if !may_name_lines || cell.head.built.skipped() == Skipped::Nothing {
            return Ok(tries);
        }
        // Its program has the line numbers of an earlier build. Those are better than no finding.
        let built = match ledger.ask(cell.run.build(&cell.target, cell.head.source).repeated()) {
            Err(Missing::OverBudget) => return Ok(tries),
            built => built?,
        };
        let Some(head) = Side { built, ..cell.head }.program() else { return Ok(tries) };
        match Self::of(check, cell, &Programs { base: programs.base.clone(), head, gpu: programs.gpu.clone() }, ledger)
        {
            Err(Missing::OverBudget | Missing::OverBudgetAfter(_)) => Ok(tries),
            again => again,
        }
    }

    /// One try of each side.
    pub fn once<'l: 'a>(
        check: Check,
        cell: &Context<'a>,
        programs: &Programs,
        ledger: &mut Ledger<'l>,
    ) -> Result<Self, Missing<'l>> {
        Self::ask(1, check, cell, programs, ledger)
    }

    fn of<'l: 'a>(
        check: Check,
        cell: &Context<'a>,
        programs: &Programs,
        ledger: &mut Ledger<'l>,
    ) -> Result<Self, Missing<'l>> {
        let first = Self::once(check, cell, programs, ledger)?;
        if cell.base.is_some() && first.differ() { Self::ask(ROUNDS, check, cell, programs, ledger) } else { Ok(first) }
    }

    fn ask<'l: 'a>(
        rounds: u32,
        check: Check,
        cell: &Context<'a>,
        programs: &Programs,
        ledger: &mut Ledger<'l>,
    ) -> Result<Self, Missing<'l>> {
        let job = |program: &Program, round| Execute {
            target: cell.target.clone(),
            program: program.clone(),
            check,
            gpu: programs.gpu.clone(),
            round,
        };
        let base = ledger.ask_all(programs.base.iter().flat_map(|base| (0..rounds).map(|round| job(base, round))));
        let head = ledger.ask_all((0..rounds).map(|round| job(&programs.head, round)));
        let seen = ledger.ask(job(&programs.head, 0)).ok().and_then(|first| first.findings.first());
        let [base, head] = [base, head].map(|side| side.map_err(|missing| missing.after_seeing(seen)));
        Ok(Self { base: base?, head: head?, renames: &cell.run.review.renames })
    }

    fn difference(&self) -> Vec<(Status, Finding)> {
        difference_after(self.renames, &union(&self.base), &union(&self.head))
    }

    /// The tests of a framework that pass at head, and that a sound base did not have.
    pub fn added_tests(&self) -> Option<Note> {
        let known: BTreeSet<_> = self.base.first().filter(|base| base.went_well())?.passed().collect();
        let added: Vec<_> = self.head.first()?.passed().filter(|name| !known.contains(name)).cloned().collect();
        (!added.is_empty()).then_some(Note::AddedTests(added))
    }

    pub fn differ(&self) -> bool {
        self.difference().iter().any(|(status, _)| *status != Status::Existing) || self.other_output().is_some()
    }

    /// Set if base has printed the same each time, and head mostly something else.
    pub fn other_output(&self) -> Option<Finding> {
        let at_base = self
            .base
            .first()?
            .printed
            .as_ref()
            .filter(|first| self.base.iter().all(|it| it.printed.as_ref() == Some(first)))?;
        let others: Vec<_> =
            self.head.iter().flat_map(|it| &it.printed).filter(|printed| *printed != at_base).collect();
        let at_head = others.first().filter(|_| 2 * others.len() > self.head.len())?;
        let same_lines = at_base.lines().zip(at_head.lines()).take_while(|(old, new)| old == new).count();
        let [old, new] = [at_base, at_head].map(|text| {
            text.lines().nth(same_lines).map_or("nothing".into(), |line| format!("\"{}\"", one_line(line, 80)))
        });
        Some(Finding::new(Kind::Failure, &format!("Prints {new} instead of {old}"), "output"))
    }

    /// The check, with the findings that held up. `proof` counts unless head skipped itself or was cut short.
    pub fn into_checked(self, check: Check, proof: Result<Evidence, Gap>) -> Checked {
        let mut checked = Checked::new(check, self.obstacle().map_or(proof, Err));
        let head_saw_everything = !self.head.iter().any(|it| it.capped || it.skipped.is_some());
        for (status, finding) in self.difference() {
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
