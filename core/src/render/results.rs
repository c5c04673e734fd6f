//! Lays a run's results out as its report.

use super::{bisection_report, expectations, gaps, notes, reproduce, shrunk, survey};
use crate::{
    checks::{attribution::attribute, coverage, excuses, unreached},
    model::{
        Acceptance, Attribution, Case, Cause, Cell, Check, Checked, Commands, Cost, Covered, Evidence, Kind, NotRun,
        Note, Options, Reason, Report, Reported, RowVerdict, Run, Selected, Source, State, Status, Subject,
        SuiteReport, Timing, Verdict, header::HEADER_CASE, probe_case::PROBE_CASE,
    },
    plan::planner::Results,
    verdict,
};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

pub fn report(run: &Run, results: Results, cost: Cost) -> Report {
    let report = match (results, &run.subject) {
        (Results::Check { cells, read_outside }, Subject::Check { base, head }) => {
            let outside = run.review.outside.iter().filter(|path| !read_outside.contains(*path)).cloned().collect();
            Report { outside, ..of_check(run, base.as_ref(), head, cells) }
        }
        (Results::Survey(revisions), Subject::Survey(sources)) => {
            let alone = |(source, cells)| of_check(run, None, source, cells);
            survey::report(&sources.iter().zip(revisions).map(alone).collect::<Vec<_>>())
        }
        (Results::Bisection(result), Subject::Bisect(bisection)) => {
            let mut report = bisection_report::report(run, bisection, &result);
            attribute(&mut report, &[], &[]);
            report
        }
        (Results::Shrunk(result), Subject::Shrink(shrinking)) => shrunk::report(run, shrinking, &result),
        _ => unreachable!("a planner's results are of its run's kind"),
    };
    Report { cost, ..report }
}

/// The report of logs or result files that were made elsewhere.
pub fn report_of_files(cells: &[Cell]) -> Report {
    let mut report = Report { verdict: verdict::of(cells, &[]), ..Report::default() };
    for cell in cells {
        add_cell(&mut report, cell, &Options::default(), None, |_| None);
    }
    sort_timings(&mut report);
    attribute(&mut report, cells, &[]);
    report
}

/// The report of a run that the farm could not carry on.
pub fn report_of_failure(run: &Run, reason: &str) -> Report {
    let failed = Checked::inconclusive(Check::Build, Reason::FarmFault(reason.into()));
    let cell = |name: &str| Cell::new(name, None, vec![failed.clone()]);
    let head = run.subject.sources().last().map(|source| (*source).into());
    let mut cells: Vec<_> = run.cases.iter().map(|selected| cell(&selected.case.name)).collect();
    cells.extend(run.cases.is_empty().then(|| cell("")));
    Report { project: run.project.name.clone(), head, ..report_of_files(&cells) }
}

/// What a pair of commands must bring about again.
enum ToRepeat {
    AtHead(Check),
    AtBase(Check),
    /// A slowdown or a rise in resources exists only between two revisions.
    Difference(Check),
}

fn of_check(run: &Run, base: Option<&Source>, head: &Source, mut cells: Vec<Cell>) -> Report {
    let mut report = Report::about(run, base, head);
    for (revision, name) in
        [&mut report.base, &mut report.head].into_iter().flatten().zip(run.review.release_names.iter().flatten())
    {
        revision.name = Some(name.clone());
    }
    if !run.options.no_skip && base.is_some_and(|base| base.tree == head.tree) {
        report
            .notes
            .push(format!("The two revisions are the same in every file that {} cases read.", run.project.name));
    }
    let cases: HashMap<_, _> = run.cases.iter().map(|selected| (&selected.case.name, selected)).collect();
    for cell in &cells {
        let of_a_suite = cell.member.clone().map(|case| Selected { case, path: None });
        let selected = of_a_suite.or_else(|| cases.get(&cell.case).copied().cloned()).or_else(|| made_case(run, cell));
        let selected = selected.map(|selected| with_added_flags(selected, cell));
        let commands = |what: ToRepeat| -> Option<Commands> {
            let selected = selected.as_ref()?;
            let target = run.target(&selected.case, cell.arch?);
            Some(match what {
                ToRepeat::AtHead(check) => reproduce::at(run, selected, &target, check, head),
                ToRepeat::AtBase(check) => reproduce::at(run, selected, &target, check, base?),
                ToRepeat::Difference(check) => reproduce::between(run, selected, &target, check, base, head),
            })
        };
        let algorithm = selected.as_ref().and_then(|selected| selected.case.algorithm.as_deref());
        add_cell(&mut report, cell, &run.options, algorithm, commands);
        report.covered.extend(covered(cell));
        if let Some(probes) = cell.probes {
            *report.sweep.get_or_insert_default() += probes;
        }
        if let (Some(count), Some(arch)) = (&cell.suite, cell.arch) {
            report.suites.push(SuiteReport { name: cell.case.clone(), arch, count: (**count).clone() });
        }
    }
    report.notes.extend(report.notes_on_tests());
    report
        .notes
        .extend(report.covered.iter().filter_map(|covered| notes::on_ptx(covered, &run.fleet)).collect::<Vec<_>>());
    let mut said = HashSet::new();
    report.notes.retain(|note| said.insert(note.clone()));
    report.notes.extend(notes::on_resources(&cells));
    report.notes.extend(notes::on_refusals(&cells));
    report.notes.extend(notes::on_corrections(&cells));
    expectations::apply(run, &cells, &mut report);
    coverage::sum_up(&run.review.change, &cells, &mut report);
    if let Some(cell) = unreached::cell(&run.review, &report) {
        add_cell(&mut report, &cell, &run.options, None, |_| None);
        cells.push(cell);
    }
    sort(&mut report);
    attribute(&mut report, &cells, &run.review.change);
    for (id, Acceptance { by, reason, .. }) in excuses::apply(run, &mut report, &mut cells) {
        report.notes.push(format!("Finding {id} is worse than when {by} accepted it ({reason}), so it counts again."));
    }

    report.verdict = verdict::of(&cells, &run.options.require);
    for required in run.options.require.iter().filter(|&&arch| !verdict::ran_fully_on(&cells, arch)) {
        report.notes.push(format!("{required} is required, and not everything ran on it."));
    }
    if report.verdict == Verdict::Incomplete && !cells.iter().any(verdict::proves_something) {
        report.notes.push("No check came to a result, so nothing is known of this revision.".into());
    }
    report
}

fn with_added_flags(mut selected: Selected, cell: &Cell) -> Selected {
    for note in cell.checks.iter().flat_map(|checked| &checked.notes) {
        if let Note::AddedFlags(flags) = note {
            Arc::make_mut(&mut selected.case).config.flags.extend_from_slice(flags);
        }
    }
    selected
}

/// The case of a header or a probe, which the run made for itself.
fn made_case(run: &Run, cell: &Cell) -> Option<Selected> {
    let project = &run.project.name;
    let case = match cell.case.strip_prefix(PROBE_CASE) {
        Some(name) => run.review.sweep.as_ref()?.case_named(project, name, &[cell.arch?]).ok()?,
        None => {
            let name = cell.case.strip_prefix(HEADER_CASE)?;
            Case::for_header(project, name, vec![cell.arch?], run.review.headers.first()?.files.clone())
        }
    };
    Some(Selected { case: case.into(), path: None })
}

fn add_cell(
    report: &mut Report,
    cell: &Cell,
    options: &Options,
    algorithm: Option<&str>,
    commands: impl Fn(ToRepeat) -> Option<Commands>,
) {
    let about = Attribution { algorithm: algorithm.map(String::from), ..Attribution::default() };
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
                about: about.clone(),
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
                about: about.clone(),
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
                thin_evidence: gap.is_thin_evidence(),
            });
        }
        report.changes.extend(checked.kernels.iter().cloned());
        report.notes.extend(checked.notes.iter().filter_map(|note| notes::describe(note, cell)));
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
        Err(
            Reason::DoesNotBuild | Reason::BuildsOnNeitherSide | Reason::LibraryDoesNotBuild(_) | Reason::CutShort(_),
        ) => State::Blocked,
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
        Err(Reason::OverBudget | Reason::NoMain | Reason::SetUp(_)) => false,
        Err(reason) => !matches!(reason.cause(), Cause::Farm | Cause::Skipped | Cause::Hardware | Cause::Toolchain),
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
