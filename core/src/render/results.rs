//! Lays a run's results out as its report.

use super::{bisection_report, expectations, gaps, reproduce, survey};
use crate::{
    model::{
        Arch, Cause, Cell, Check, Checked, Commands, Cost, Covered, Evidence, Kind, NotRun, Note, Options, Reason,
        Report, Reported, RowVerdict, Run, Selected, Source, State, Status, Subject, Timing, Verdict, text::counted,
    },
    plan::planner::Results,
    verdict,
};
use std::collections::{HashMap, HashSet};

pub fn report(run: &Run, results: Results, cost: Cost) -> Report {
    let report = match (results, &run.subject) {
        (Results::Check(cells), Subject::Check { base, head }) => of_check(run, base.as_ref(), head, &cells),
        (Results::Survey(revisions), Subject::Survey(sources)) => {
            let alone = |(source, cells): (_, &Vec<Cell>)| of_check(run, None, source, cells);
            survey::report(&sources.iter().zip(&revisions).map(alone).collect::<Vec<_>>())
        }
        (Results::Bisection(result), Subject::Bisect(bisection)) => bisection_report::report(run, bisection, &result),
        _ => unreachable!("a planner's results are of its run's kind"),
    };
    Report { cost, ..report }
}

/// The report of logs or result files that were made elsewhere.
pub fn report_of_files(cells: &[Cell]) -> Report {
    let mut report = Report { verdict: verdict::of(cells, &[]), ..Report::default() };
    for cell in cells {
        add_cell(&mut report, cell, &Options::default(), |_| None);
    }
    sort_timings(&mut report);
    report
}

/// The report of a run that the farm could not carry on.
pub fn report_of_failure(run: &Run, reason: &str) -> Report {
    let cell = |selected: &Selected| Cell {
        case: selected.case.name.clone(),
        arch: None,
        checks: vec![Checked::inconclusive(Check::Build, Reason::FarmFault(reason.into()))],
    };
    let head = run.subject.sources().last().map(|source| (*source).into());
    let cells: Vec<_> = run.cases.iter().map(cell).collect();
    Report { project: run.project.name.clone(), head, ..report_of_files(&cells) }
}

/// What a pair of commands must bring about again.
enum ToRepeat {
    AtHead(Check),
    AtBase(Check),
    /// A slowdown or a rise in resources exists only between two revisions.
    Difference(Check),
}

fn of_check(run: &Run, base: Option<&Source>, head: &Source, cells: &[Cell]) -> Report {
    let mut report = Report { verdict: verdict::of(cells, &run.options.require), ..Report::about(run, base, head) };
    if !run.options.no_skip && base.is_some_and(|base| base.tree == head.tree) {
        report
            .notes
            .push(format!("The two revisions are the same in every file that {} cases read.", run.project.name));
    }
    let cases: HashMap<_, _> = run.cases.iter().map(|selected| (&selected.case.name, selected)).collect();
    for cell in cells {
        let selected = cases[&cell.case];
        let commands = |what: ToRepeat| -> Option<Commands> {
            let target = run.target(&selected.case, cell.arch?);
            Some(match what {
                ToRepeat::AtHead(check) => reproduce::at(run, selected, &target, check, head),
                ToRepeat::AtBase(check) => reproduce::at(run, selected, &target, check, base?),
                ToRepeat::Difference(check) => reproduce::between(run, selected, &target, check, base, head),
            })
        };
        add_cell(&mut report, cell, &run.options, commands);
        report.covered.extend(covered(cell));
    }
    expectations::apply(run, cells, &mut report);
    for required in run.options.require.iter().filter(|&&arch| !verdict::ran_fully_on(cells, arch)) {
        report.notes.push(format!("{required} is required, and not everything ran on it."));
    }
    if report.verdict == Verdict::Incomplete && !cells.iter().any(verdict::proves_something) {
        report.notes.push("No check came to a result, so nothing is known of this revision.".into());
    }
    sort(&mut report);
    report
}

fn add_cell(report: &mut Report, cell: &Cell, options: &Options, commands: impl Fn(ToRepeat) -> Option<Commands>) {
    let Cell { case, arch, .. } = cell;
    let mut listed = HashSet::new();
    for checked in &cell.checks {
        let check = checked.check;
        for (status, finding) in checked.findings.iter().filter(|(_, finding)| listed.insert(&finding.signature)) {
            let what = match status {
                Status::Fixed => ToRepeat::AtBase(check),
                _ if finding.kind == Kind::Resources => ToRepeat::Difference(check),
                _ => ToRepeat::AtHead(check),
            };
            report.findings.push(Reported {
                case: case.clone(),
                arch: *arch,
                check: arch.map(|_| check),
                status: *status,
                finding: finding.clone(),
                reproduce: commands(what),
            });
        }
        for row in &checked.rows {
            let has_changed = matches!(row.verdict, RowVerdict::Slower | RowVerdict::Faster);
            report.timings.push(Timing {
                case: case.clone(),
                arch: *arch,
                gpu: checked.gpu.as_ref().map(|gpu| gpu.short_name()).unwrap_or_default(),
                row: row.clone(),
                reproduce: has_changed.then(|| commands(ToRepeat::Difference(check))).flatten(),
            });
        }
        for gap in checked.gaps().filter(|gap| gap.reason != Reason::NothingToBuild) {
            report.not_run.push(NotRun {
                case: case.clone(),
                arch: *arch,
                check,
                reason: gaps::describe(&gap.reason, check, options),
                cause: gap.reason.cause(),
                worked_at_base: gap.worked_at_base,
            });
        }
        report.changes.extend(checked.kernels.iter().cloned());
        report.notes.extend(checked.notes.iter().map(|note| describe(note, cell)));
    }
}

fn describe(note: &Note, cell: &Cell) -> String {
    let case = &cell.case;
    let arch = Arch::name_or_empty(cell.arch);
    match note {
        Note::CompileTime { base_seconds, head_seconds } => format!(
            "{case} for {arch} compiled in {head_seconds:.0} s, against {base_seconds:.0} s at base, which load alone \
             can cause."
        ),
        Note::Remark(remark) => format!("{case} on {arch}: {remark}."),
        Note::CutLog => format!("{case} counts more errors than it shows, so there may be other faults."),
        Note::UnverifiedRows(rows) => format!("The profiler did not verify the results of {}.", counted(*rows, "row")),
        Note::TooFewFiles { undecided, pairs, to_be_the_same, to_have_changed } => format!(
            "{} undecided after {} of files. One file is one observation: it takes at least {to_be_the_same} pairs to \
             show that a row is the same, and {to_have_changed} to show that it changed. Run base and head in turn, \
             once for each file.",
            counted(*undecided, "row"),
            counted(*pairs, "pair"),
        ),
    }
}

/// `None` for a case that is not for the cell's architecture.
fn covered(cell: &Cell) -> Option<Covered> {
    let build = cell.checks.first()?;
    let state = match build.proof.as_ref().map_err(|gap| &gap.reason) {
        Err(Reason::OtherArchitecture) => return None,
        Ok(Evidence::SameProgram(_) | Evidence::SameTree(_)) => State::Unchanged,
        Ok(_) | Err(Reason::NothingToBuild) => State::Checked,
        Err(_) if build.has_failed() && cell.checks.len() == 1 => State::Checked,
        Err(Reason::DoesNotBuild | Reason::CutShort(_)) => State::Blocked,
        Err(_) => State::Incomplete,
    };
    let carried_out: Vec<_> = cell.checks.iter().filter(|checked| was_carried_out(checked)).collect();
    Some(Covered {
        case: cell.case.clone(),
        arch: cell.arch?,
        state,
        checks: carried_out.iter().map(|checked| checked.check).collect(),
        gpu: carried_out.iter().find_map(|checked| Some(checked.gpu.as_ref()?.short_name())),
    })
}

/// Whether a compiler or the program was at work for it, whatever came of that.
fn was_carried_out(checked: &Checked) -> bool {
    match checked.proof.as_ref().map_err(|gap| &gap.reason) {
        Ok(Evidence::SameTree(_)) => false,
        Ok(Evidence::SameProgram(_)) | Err(Reason::DoesNotBuild) => checked.check == Check::Build,
        Ok(_) => true,
        Err(Reason::OverBudget | Reason::NoMain) => false,
        Err(reason) => !matches!(reason.cause(), Cause::Farm | Cause::Skipped | Cause::Hardware),
    }
}

/// Puts the most important first.
fn sort(report: &mut Report) {
    report.findings.sort_by_cached_key(|found| {
        (found.status, found.finding.kind == Kind::Resources, found.case.clone(), found.arch)
    });
    report.not_run.sort_by_cached_key(|gap| (gap.cause, gap.arch, gap.case.clone()));
    report.covered.sort_by_cached_key(|covered| (covered.case.clone(), covered.arch));
    sort_timings(report);
    report.sort_changes();
}

/// Changed rows first, the largest change on top. The others stay as they were measured.
fn sort_timings(report: &mut Report) {
    let size = |timing: &Timing| if timing.row.verdict <= RowVerdict::Faster { timing.row.change.abs() } else { 0.0 };
    report.timings.sort_by(|a, b| a.row.verdict.cmp(&b.row.verdict).then(size(b).total_cmp(&size(a))));
}
