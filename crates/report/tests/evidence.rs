//! No outcome, and no mix of outcomes, gives `clean` without something that proves it.

#[path = "support/farm.rs"]
mod farm;

use farm::{built, drive, run};
use farm_model::{Built, Check, Executed, Finding, Job, Kind, Outcome, Product, Row, RowVerdict, Timed, Verdict};
use farm_report::Report;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

fn failing(kind: Kind, title: &str) -> Executed {
    Executed::failing(vec![Finding::new(kind, title, title)])
}

fn passing() -> Executed {
    Executed { summary: Some("ERROR SUMMARY: 0 errors".into()), ..Executed::default() }
}

fn passing_tests(names: &[&str]) -> Executed {
    Executed { passed_tests: Some(names.iter().map(|name| name.to_string()).collect()), ..passing() }
}

/// A row of 100 µs at base, whose change may be up to `high`.
fn row(verdict: RowVerdict, high: f64) -> Row {
    Row {
        verdict,
        base_us: Some(100.0),
        interval: Some([0.0, high]),
        pairs: 40,
        ..Row::alone(&format!("{verdict:?}"), 101.0)
    }
}

fn timed(rows: Vec<Row>) -> Timed {
    Timed { rows, ..Timed::default() }
}

fn broken() -> Product {
    Product::Built(Built { findings: vec![Finding::new(Kind::CompileError, "Broken", "")], ..Built::default() })
}

fn is_head(job: &Job) -> bool {
    job.label().ends_with("at head")
}

/// The report of one case with one check, whose two programs differ.
fn checked(check: &str, farm: impl Fn(&Job) -> Product) -> Report {
    let farm = |job: &Job| if let Job::Build(build) = job { built(&build.source.label()) } else { farm(job) };
    drive(&run(1, &format!("arch = ['sm_90']\nchecks = ['{check}']")), 0, farm).0
}

fn compared(check: &str, base: Executed, head: Executed) -> Report {
    checked(check, |job| Product::Executed(if is_head(job) { head.clone() } else { base.clone() }))
}

#[test]
fn a_sanitizer_that_stopped_printing_or_gave_no_summary_proves_nothing() {
    let cut = Executed { capped: true, summary: passing().summary, ..failing(Kind::Race, "Known race") };
    assert_eq!(compared("racecheck", cut.clone(), cut).verdict, Verdict::Incomplete);
    assert_eq!(compared("racecheck", passing(), Executed::default()).verdict, Verdict::Incomplete);
    assert_eq!(compared("racecheck", passing(), passing()).verdict, Verdict::Clean);
}

#[test]
fn a_test_that_disappears_is_named() {
    let report = compared("run", passing_tests(&["kept", "lost"]), passing_tests(&["kept", "added"]));
    assert_eq!(report.verdict, Verdict::Incomplete);
    assert_eq!(report.not_run[0].reason, "1 test passed at base and did not run at head: lost");
}

#[test]
fn a_row_that_disappears_or_may_be_much_slower_is_incomplete_and_a_close_one_is_counted() {
    let report = |timed: Timed| checked("time", |_| Product::Timed(timed.clone()));
    let same = row(RowVerdict::Same, 0.01);
    let lost = Timed { gaps: vec!["head no longer measures large".into()], ..timed(vec![same.clone()]) };
    assert_eq!(report(lost).verdict, Verdict::Incomplete);
    assert_eq!(report(timed(vec![same.clone(), row(RowVerdict::Undecided, 0.3)])).verdict, Verdict::Incomplete);

    let close = timed(vec![same, row(RowVerdict::Undecided, 0.03)]);
    assert_eq!(report(close.clone()).headline(), "no regressions, 1 undecided timing");
    assert!(!Outcome::undone(Product::Timed(close)).is_repeatable());
}

#[test]
fn a_timing_process_that_crashed_is_believed_only_when_it_does_so_again() {
    let crashing_in = |rounds: &[u32]| {
        checked("time", |job| match job {
            Job::Time(job) if rounds.contains(&job.round) => {
                Product::Timed(Timed { head: failing(Kind::Crash, "Crashed"), ..Timed::default() })
            }
            _ => Product::Timed(timed(vec![row(RowVerdict::Same, 0.01)])),
        })
    };
    let once = crashing_in(&[0]);
    assert_eq!((once.verdict, once.findings.len()), (Verdict::Incomplete, 0));
    assert_eq!(crashing_in(&[0, 2]).verdict, Verdict::Regressed);
}

/// One of the things that a job can give. `luck` is how often all goes well.
fn any_product(job: &Job, random: &mut StdRng, luck: f64) -> Product {
    let goes_well = random.random_bool(luck);
    let bad_runs = [
        Executed::default(),
        Executed { skipped: Some("no".into()), ..Executed::default() },
        Executed { capped: true, ..passing() },
        Executed { wants_gpu: Some("no GPU".into()), ..failing(Kind::Failure, "Exited with status 1") },
        failing(Kind::Failure, "Exited with status 1"),
        failing(Kind::Timeout, "Still running"),
        failing(Kind::NothingRan, "Ended without using the GPU"),
    ];
    let bad_run = bad_runs.choose(random).unwrap().clone();
    let bad_timings = [
        timed(vec![]),
        timed(vec![row(RowVerdict::Undecided, 0.03)]),
        timed(vec![row(RowVerdict::Undecided, 0.5)]),
        Timed { base: bad_run.clone(), head: bad_run.clone(), ..Timed::default() },
    ];
    match job {
        Job::Build(_) if goes_well => built(["one", "two", "three"].choose(random).unwrap()),
        Job::Time(_) if goes_well => Product::Timed(timed(vec![row(RowVerdict::Same, 0.01)])),
        _ if goes_well => Product::Executed(passing()),
        _ if random.random_bool(0.1) => {
            [Product::OverBudget, Product::Fault("full".into())].choose(random).unwrap().clone()
        }
        Job::Build(_) => [broken(), Product::Built(Built::default())].choose(random).unwrap().clone(),
        Job::Time(_) => Product::Timed(bad_timings.choose(random).unwrap().clone()),
        _ => Product::Executed(bad_run),
    }
}

/// Judged from the outcomes alone, without the planner's own rules.
fn proves(job: &Job, product: &Product, done: &[(Job, Product)]) -> bool {
    let same_cell = |other: &Job| other.target() == job.target();
    match (job, product) {
        _ if !is_head(job) => false,
        (Job::Build(_), Product::Built(Built { code: Some(code), .. })) => done.iter().any(|(other, product)| {
            let has_same_code = matches!(product, Product::Built(it) if it.code.as_ref() == Some(code));
            same_cell(other) && !is_head(other) && has_same_code
        }),
        (Job::Execute(job), Product::Executed(it)) if job.check == Check::Run => it.went_well(),
        (Job::Execute(_), Product::Executed(it)) => it.summary.is_some() && !it.capped,
        (_, Product::Timed(it)) => it.rows.iter().any(|row| row.verdict == RowVerdict::Same),
        _ => false,
    }
}

#[test]
fn no_mix_of_outcomes_is_clean_without_evidence() {
    let mut verdicts = Vec::new();
    for seed in 0..1000u64 {
        let mut random = StdRng::seed_from_u64(seed);
        let checks = ["'run'", "'memcheck'", "'time'", "'run', 'memcheck', 'time'"].choose(&mut random).unwrap();
        let run = run(random.random_range(1..=3), &format!("arch = ['sm_90']\nchecks = [{checks}]"));
        let luck = [0.0, 0.5, 0.9][seed as usize % 3];
        let steady = random.random_bool(0.5);
        let (report, done) = drive(&run, seed, |job| {
            // A steady farm gives the same for both sides and every repeat, as for a case that has long been broken.
            let what = if steady { job.label().split(' ').next().unwrap().to_owned() } else { job.label() };
            let own = what.bytes().fold(seed, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
            match job {
                Job::Build(build) if steady && seed % 2 == 0 => built(&build.source.label()),
                _ => any_product(job, &mut StdRng::seed_from_u64(own), luck),
            }
        });
        if report.verdict == Verdict::Clean {
            assert!(done.iter().any(|(job, product)| proves(job, product, &done)), "seed {seed}: {}", report.to_text());
            let is_lost = |product: &Product| matches!(product, Product::Fault(_) | Product::OverBudget);
            assert!(!done.iter().any(|(_, product)| is_lost(product)), "seed {seed}");
        }
        verdicts.push(report.verdict);
    }
    for verdict in [Verdict::Clean, Verdict::Incomplete, Verdict::Regressed] {
        assert!(verdicts.iter().filter(|&&other| other == verdict).count() > 30, "too few are {verdict:?}");
    }
}
