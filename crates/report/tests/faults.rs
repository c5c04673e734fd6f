//! Only harm counts, one cause is one finding, and what is meant stays out of the verdict.

#[path = "support/farm.rs"]
mod farm;

use farm::{built, drive, run};
use farm_model::{
    Built, ChangedFile, Executed, Finding, Job, Kernel, Kind, Mute, Product, Resources, Row, RowVerdict, Run, Status,
    Timed, Verdict, symbols::symbol_id,
};
use farm_report::Report;

const TIMED: &str = "algorithm = 'DeviceSelect'\narch = ['sm_90', 'sm_120']\nchecks = ['time']";
const SWEEP: &str = "_Z5sweepv";
const SORT: &str = "_Z4sortv";

fn is_head(job: &Job) -> bool {
    job.label().ends_with("at head")
}

/// Both kernels use `at_head` at head, and 40 registers at base.
fn with_kernels(job: &Job, at_head: Resources) -> Product {
    let uses = if is_head(job) { at_head } else { Resources { registers: 40, ..Resources::default() } };
    let kernel = |symbol: &str| Kernel {
        symbol: symbol.into(),
        key: symbol.into(),
        code: job.label(),
        fingerprint: None,
        threads: Some(256),
        uses,
    };
    let Product::Built(mut built) = built(&job.label()) else { unreachable!() };
    built.code.as_mut().unwrap().kernels = vec![kernel(SWEEP), kernel(SORT)];
    Product::Built(built)
}

/// `rows` are each row's name, its kernel and its change.
fn timed(run: &Run, at_head: Resources, rows: &[(&str, &str, f64)]) -> Report {
    let row = |&(name, _, change): &(&str, &str, f64)| Row {
        verdict: if change > 0.02 { RowVerdict::Slower } else { RowVerdict::Same },
        change,
        interval: Some([change - 0.002, change + 0.002]),
        base_us: Some(500.0),
        ..Row::alone(name, 500.0 * (1.0 + change))
    };
    let launches = || rows.iter().map(|(name, kernel, _)| (name.to_string(), vec![symbol_id(kernel)])).collect();
    let farm = |job: &Job| match job {
        Job::Build(_) => with_kernels(job, at_head),
        _ => Product::Timed(Timed { rows: rows.iter().map(row).collect(), launches: launches(), ..Timed::default() }),
    };
    drive(run, 0, farm).0
}

const MORE_REGISTERS: Resources = Resources { registers: 56, spill_bytes: 0, stack_bytes: 0, shared_bytes: 0 };

#[test]
fn more_registers_are_a_note_unless_the_project_is_strict() {
    let mut run = run(1, TIMED);
    let report = timed(&run, MORE_REGISTERS, &[("a", SWEEP, 0.0)]);
    assert_eq!((report.verdict, report.findings.len()), (Verdict::Clean, 0));
    assert!(report.notes.iter().any(|note| note.starts_with("sweep in case0 on sm_90: More registers (40 → 56)")));
    run.review.rules.strict_resources = true;
    assert_eq!(timed(&run, MORE_REGISTERS, &[("a", SWEEP, 0.0)]).verdict, Verdict::Regressed);
}

#[test]
fn a_first_spill_is_a_finding_only_where_nothing_could_be_timed() {
    let spills = Resources { spill_bytes: 8, ..MORE_REGISTERS };
    let report = timed(&run(1, TIMED), spills, &[("a", SWEEP, 0.0)]);
    let arches: Vec<_> = report.findings.iter().map(|found| found.arch.unwrap().to_string()).collect();
    assert_eq!(arches, ["sm_120", "sm_120"]);
    assert_eq!(report.headline(), "new register spill in DeviceSelect on sm_120, 1 more finding");

    let slower = timed(&run(1, TIMED), spills, &[("a", SWEEP, 0.2)]);
    assert_eq!((slower.headline().as_str(), slower.findings.len()), ("DeviceSelect is 20% slower on H100", 2));
}

#[test]
fn rows_of_one_kernel_are_one_finding_across_cases_and_other_rows_are_another() {
    let report = timed(&run(3, TIMED), MORE_REGISTERS, &[("a", SWEEP, 0.15), ("b", SWEEP, 0.48), ("c", SORT, 0.0)]);
    assert_eq!(report.headline(), "DeviceSelect is up to 48% slower on H100");
    let comment = report.to_markdown();
    assert!(
        comment.contains("Also 5 rows of case0, case1 and case2, +15 to +48%. sweep went from 40 to 56 registers."),
        "{comment}"
    );
    let sort = report.changes.iter().find(|change| change.kernel == "sort" && change.rows.is_some()).unwrap();
    assert_eq!(report.circumstances(sort), format!("{} on sm_90", sort.case));

    let two = timed(&run(3, TIMED), MORE_REGISTERS, &[("a", SWEEP, 0.15), ("c", SORT, 6.0)]);
    assert_eq!(two.headline(), "DeviceSelect is up to 7.0 times slower on H100, 1 more finding");
    assert_eq!(two.faults(Status::New)[1].about().id, report.faults(Status::New)[0].about().id);
}

fn broken_by(run: &Run, errors: &[(&str, &str)]) -> Report {
    let error = |&(title, file): &(&str, &str)| Finding::new(Kind::CompileError, title, title).at(file, 1);
    let broken = Built { findings: errors.iter().map(error).collect(), ..Built::default() };
    drive(run, 0, |job| if is_head(job) { Product::Built(broken.clone()) } else { built("base") }).0
}

#[test]
fn the_errors_of_one_mistake_are_one_broken_build() {
    let mut run = run(2, TIMED);
    run.review.change = ["a.h", "b.h"].map(|path| ChangedFile::between(path, Some(b"old"), Some(b"new"))).into();
    let report = broken_by(&run, &[("expected a ;", "a.h"), ("undefined x", "user.h")]);
    assert_eq!(report.headline(), "broken build of DeviceSelect on sm_90 and sm_120");
    assert!(report.to_text().contains("It passes through the change at a.h:1"));
    assert_eq!(broken_by(&run, &[("expected a ;", "a.h"), ("undefined y", "b.h")]).faults(Status::New).len(), 2);
}

#[test]
fn the_same_exit_status_in_two_cases_is_not_one_cause() {
    let exited = Executed::failing(vec![Finding::new(Kind::Failure, "Exited with status 1", "1")]);
    let (report, _) = drive(&run(2, "arch = ['sm_90']\nchecks = ['run']"), 0, |job| match job {
        Job::Build(_) => built(&job.label()),
        _ => Product::Executed(if is_head(job) { exited.clone() } else { Executed::default() }),
    });
    assert_eq!(report.headline(), "failure of case0 on sm_90, 1 more finding");
}

fn accept(run: &mut Run, report: &Report) {
    let id = &report.faults(Status::New)[0].about().id;
    let acceptance = farm_judge::excuses::acceptance(run, &report.acceptable(), id, "ada", "it buys accuracy").unwrap();
    run.review.rules.acceptances.push(acceptance);
}

#[test]
fn an_accepted_slowdown_stays_accepted_while_it_is_no_worse() {
    let mut run = run(1, TIMED);
    let first = timed(&run, MORE_REGISTERS, &[("a", SWEEP, 0.30)]);
    accept(&mut run, &first);
    let verdict = |rows: &[(&str, &str, f64)]| timed(&run, MORE_REGISTERS, rows).verdict;
    assert_eq!(verdict(&[("a", SWEEP, 0.31), ("borderline", SWEEP, 0.03)]), Verdict::Clean);
    assert_eq!(verdict(&[("a", SWEEP, 0.36)]), Verdict::Regressed);
    assert_eq!(verdict(&[("a", SWEEP, 0.30), ("b", SWEEP, 0.25)]), Verdict::Regressed);
    assert_eq!(verdict(&[("a", SWEEP, 0.30), ("other", SORT, 0.05)]), Verdict::Regressed);

    let comment = timed(&run, MORE_REGISTERS, &[("a", SWEEP, 0.30)]).to_markdown();
    let (visible, folded) = comment.split_once("<details><summary>1 accepted finding").unwrap();
    assert!(
        visible.contains("no regressions, 1 accepted finding") && folded.contains("Accepted by ada: it buys accuracy"),
        "{comment}"
    );
}

#[test]
fn an_accepted_or_muted_broken_build_is_clean_and_listed() {
    let errors = [("deprecated is gone", "a.h")];
    let mut accepted = run(1, TIMED);
    let first = broken_by(&accepted, &errors);
    accept(&mut accepted, &first);
    let mut muted = run(1, TIMED);
    muted.review.rules.mutes.push(Mute {
        pattern: "DEPRECATED".into(),
        reason: "later".into(),
        until: "2099-01-01".into(),
    });
    for (run, status) in [(&accepted, Status::Accepted), (&muted, Status::Muted)] {
        let report = broken_by(run, &errors);
        assert_eq!((report.verdict, report.faults(status).len()), (Verdict::Clean, 1));
        assert_eq!(broken_by(run, &[errors[0], ("another error", "a.h")]).verdict, Verdict::Regressed);
    }
}

#[test]
fn a_longer_compile_is_noted_only_if_a_repeat_shows_it_too() {
    let notes = |repeat_seconds: f64| {
        let farm = |job: &Job| {
            let Product::Built(built) = built("same") else { unreachable!() };
            let at_head = if job.label().contains("repeat") { repeat_seconds } else { 40.0 };
            Product::Built(Built { cpu_seconds: Some(if is_head(job) { at_head } else { 20.0 }), ..built })
        };
        drive(&run(1, "arch = ['sm_90']"), 0, farm).0.notes
    };
    assert_eq!(notes(21.0), [""; 0]);
    assert!(notes(39.0)[0].starts_with("case0 for sm_90 takes 39 CPU seconds to compile, against 20"));
}

#[test]
fn two_releases_give_release_notes() {
    let mut run = run(1, TIMED);
    run.review.release_names = Some(["v3.1.0".into(), "v3.2.0".into()]);
    let notes = timed(&run, MORE_REGISTERS, &[("a", SWEEP, 0.15), ("b", SWEEP, 0.48)]).to_markdown();
    assert!(notes.contains("`v3.2.0` compared with `v3.1.0`\n\n### Slower\n\n- **DeviceSelect:** up to 48% slower on H100 (`b` and 1 more row)"), "{notes}");
    let notes = broken_by(&run, &[("cannot open \"/home/ada/farm/x.h\"", "/home/ada/y.h")]).to_markdown();
    assert!(notes.contains("### Broken") && !notes.contains("/home") && !notes.contains("/repo"), "{notes}");
}
