//! Examines a suspect by itself, at base and head, as any case is examined.

use super::{screen::Failure, summary::Swept};
use crate::{
    checks::{coverage::file_in, ledger::Ledger},
    model::{Case, Cell, ChangedFile, Check, Checked, Finding, Kind, Note, Probe, Reason, Run, Status},
    plan::cell::{PlannedCell, Revisions},
};
use std::{collections::BTreeSet, sync::Arc};

/// How many suspects of one batch are examined. The others are only counted.
pub(super) const EXAMINED: usize = 3;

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
    /// By itself it fails at base too.
    Unsupported,
    NotShown,
    OverBudget,
}

#[derive(Clone, Copy)]
pub(super) struct Confirmer<'a> {
    pub run: &'a Run,
    pub revisions: Revisions<'a>,
}

impl<'a> Confirmer<'a> {
    /// For probes that compile at base and not at head. One is examined for each distinct error.
    pub fn build_failures(self, failures: Vec<Failure<'a>>, ledger: &mut Ledger<'a>, swept: &mut Swept) {
        let mut seen = BTreeSet::new();
        let mut examined = 0;
        for Failure { probe, error } in failures {
            swept.count.failed += 1;
            if !seen.insert(error.signature.clone()) {
                continue;
            } else if is_deliberate(&error, &self.run.review.change) {
                swept.notes.push(Note::Refused { probe: probe.name(), error });
            } else if examined < EXAMINED {
                examined += 1;
                self.insist_on(
                    &Suspect { probe, check: Check::Build, title: error.title, expected: None },
                    ledger,
                    swept,
                );
            }
        }
    }

    /// What a batch showed is never dropped in silence.
    pub fn insist_on(self, suspect: &Suspect<'a>, ledger: &mut Ledger<'a>, swept: &mut Swept) -> Answer {
        let answer = self.examine(suspect, ledger, swept);
        let seen = format!("{}: {}", suspect.probe.name(), suspect.title);
        match answer {
            Answer::NotShown => swept.gaps.push(Reason::OnlyInABatch(seen).into()),
            Answer::OverBudget => swept.gaps.push(Reason::NoTimeToConfirm(seen).into()),
            Answer::Pending | Answer::Confirmed | Answer::Unsupported => {}
        }
        answer
    }

    pub fn examine(self, suspect: &Suspect<'a>, ledger: &mut Ledger<'a>, swept: &mut Swept) -> Answer {
        let mut case = Case::for_probe(&self.run.project.name, &suspect.probe, suspect.expected.as_deref());
        case.config.checks = Some(vec![suspect.check]);
        ledger.go_on_to_confirm();
        let Some(mut cell) =
            PlannedCell::new(Arc::new(case), swept.arch).examine(self.run, self.revisions, ledger).finished()
        else {
            swept.awaits_a_confirmation = true;
            return Answer::Pending;
        };
        let failed_at_base = findings(&cell).any(|(status, _)| *status == Status::Existing);
        keep_what_is_new(&mut cell);
        if cell.checks.iter().any(|checked| checked.has_failed()) {
            swept.cells.push(cell);
            Answer::Confirmed
        } else if cell.checks.iter().flat_map(Checked::gaps).any(|gap| gap.reason == Reason::OverBudget) {
            Answer::OverBudget
        } else if failed_at_base {
            Answer::Unsupported
        } else {
            Answer::NotShown
        }
    }
}

fn findings(cell: &Cell) -> impl Iterator<Item = &(Status, Finding)> {
    cell.checks.iter().flat_map(|checked| &checked.findings)
}

/// Nobody tunes a kernel for a probe's odd types, so its resources say nothing.
fn keep_what_is_new(cell: &mut Cell) {
    for checked in &mut cell.checks {
        checked.findings.retain(|(status, finding)| *status == Status::New && finding.kind != Kind::Resources);
        checked.notes.clear();
        if checked.check == Check::Build {
            // A probe is one use, so its later errors follow from the first.
            checked.findings.truncate(1);
        }
    }
}

/// The change itself adds the `static_assert`, `#error` or deprecation that stops the build, and did not just move it.
fn is_deliberate(error: &Finding, change: &[ChangedFile]) -> bool {
    let is_a_refusal = ["static assertion failed", "static_assert failed", "#error"];
    if error.title.contains("deprecated") {
        return true;
    } else if !is_a_refusal.iter().any(|start| error.title.starts_with(start)) {
        return false;
    }
    let hunks = file_in(change, &error.file).into_iter().flat_map(|file| &file.hunks);
    let Some(hunk) = hunks.into_iter().find(|hunk| hunk.head.contains(&error.line)) else { return false };
    let Some(line) = hunk.text.as_ref().and_then(|text| text.added.get((error.line - hunk.head.start) as usize)) else {
        return false;
    };
    let message = error.title.split('"').nth(1).filter(|message| !message.is_empty()).unwrap_or(line.trim());
    let mut removed = change.iter().flat_map(|file| &file.hunks).flat_map(|hunk| &hunk.text).flat_map(|it| &it.removed);
    !removed.any(|old| old.contains(message))
}
