//! Bisection: by simulation, and on short histories for each kind of answer.

#[path = "support/farm.rs"]
mod farm;
#[path = "support/faults.rs"]
mod faults;
#[path = "support/histories.rs"]
mod histories;
#[path = "support/slowdowns.rs"]
mod slowdowns;

use farm_judge::{Answer, judge};
use farm_model::{
    Bisection, Build, Built, Commit, Depth, Digest, Executed, Finding, HostText, Job, Kernel, Kind, Origin, Outcome,
    Point, Product, Program, Resources, Reusable, Row, RowVerdict, Run, Skipped, Source, Stages, Subject, Tier, Timed,
};
use farm_plan::{
    Planner,
    sources::bisect::{
        belief::{Observation, POSSIBLE},
        strategy::{Next, Strategy},
    },
};
use farm_report::{Bisected, Report, describe_progress};
use histories::commit_of;
use rand::{Rng, SeedableRng, rngs::StdRng};
use slowdowns::Shape;
use std::sync::Arc;

#[test]
fn sure_and_flaky_faults_are_named_or_enclosed() {
    for (rate, count) in [(1.0, 30), (0.3, 12), (0.1, 6)] {
        let tally = faults::simulate(0..count, rate);
        assert_eq!((tally.named + tally.in_range, tally.wrong, tally.missed), (count as u32, 0, 0), "{rate}");
        assert!(
            tally.named > tally.in_range && tally.compiles < 40 * count as u32 && tally.runs > 0,
            "{rate}: {tally:?}"
        );
    }
}

#[test]
fn the_steps_of_a_slowdown_are_named_or_enclosed() {
    for drifts in [false, true] {
        let tally = slowdowns::simulate(0..12, Shape { steps: 1, drifts });
        assert_eq!((tally.named + tally.in_range, tally.wrong, tally.missed), (12, 0, 0), "{tally:?}");
        assert!(tally.named > tally.in_range, "{tally:?}");
        assert!(tally.compiles < 40 * 12 && tally.timing_jobs < 30 * 12, "{tally:?}");
    }
    let tally = slowdowns::simulate(0..12, Shape { steps: 2, drifts: false });
    assert_eq!(tally.wrong, 0, "{tally:?}");
    // Noise can hide a second step that is hardly above the threshold.
    assert!(tally.named > 0 && tally.named + tally.in_range >= 11, "{tally:?}");
}

#[test]
fn no_commit_is_blamed_for_a_drift_or_for_noise() {
    let drift = slowdowns::simulate(0..12, Shape { steps: 0, drifts: true });
    assert_eq!((drift.in_range, drift.wrong), (12, 0), "{drift:?}");
    let noise = slowdowns::simulate(0..30, Shape { steps: 0, drifts: false });
    assert_eq!((noise.nothing_to_bisect, noise.wrong), (30, 0), "{noise:?}");
}

#[test]
fn a_long_broken_stretch_is_not_built_commit_by_commit() {
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..300 {
        let (culprit, start) = (random.random_range(1..400), random.random_range(0..399));
        let broken = start..random.random_range(start..399);
        let truth = |point| {
            if broken.contains(&point) {
                Observation::Broken
            } else {
                Observation::Tried { shown: (point >= culprit).into(), tries: 1 }
            }
        };
        let (mut seen, slots) = (vec![Observation::Unbuilt; 400], random.random_range(1..5));
        (seen[0], seen[399]) = (truth(0), truth(399));
        // Hints that point anywhere.
        let mut odds = [1.0; 400];
        (0..random.random_range(0..4)).for_each(|_| odds[random.random_range(0..400)] += 400.0);
        loop {
            let strategy = Strategy { priors: &[POSSIBLE; 400], odds: &odds, seen: &seen, flaky: None, slots };
            let (belief, is_hidden) = (strategy.belief(), broken.contains(&culprit) || broken.contains(&(culprit - 1)));
            match strategy.next(&belief) {
                Next::Try { points, .. } => points.into_iter().for_each(|point| seen[point] = truth(point)),
                Next::Found { step } => break assert_eq!(step, culprit),
                Next::Stuck => {
                    break assert!(is_hidden && (belief.range().0 + 1..=belief.range().1).contains(&culprit));
                }
            }
        }
        assert!(seen.iter().filter(|seen| **seen != Observation::Unbuilt).count() < 50);
    }
}

/// Bisects the commits 0 to 8, each of which changes `a.h`, `b.h` and `c.h`, and narrows the culprit to its files.
fn short_history(checks: &str) -> Run {
    history(8, checks, |_| ["a.h", "b.h", "c.h"].map(String::from).to_vec())
}

fn history(last: usize, checks: &str, modified_by: impl Fn(usize) -> Vec<String>) -> Run {
    let point = |commit: usize| {
        let origin =
            Origin::Commit { repo: "/repo".into(), commit: commit.to_string(), folders: vec![], uncommitted: false };
        let source = Source { tree: Digest::of_value(&commit), origin, tier: Tier::MERGED, overlay: None };
        Point { commit: Some(Commit { modified: modified_by(commit), ..Commit::default() }), ..Point::of(source) }
    };
    let bisection =
        Bisection { points: (0..=last).map(point).collect(), finds_fix: false, pattern: None, narrow: true };
    Run { subject: Subject::Bisect(bisection), ..farm::run(1, &format!("arch = ['sm_90']\nchecks = [{checks}]")) }
}

/// The commit that a build has its `b.h` from. No other file matters.
fn version(build: &Build) -> usize {
    match &build.source.overlay {
        Some(overlay) if overlay.files.contains(&"b.h".into()) => overlay.commit.parse().unwrap(),
        _ => build.source.revision().parse().unwrap(),
    }
}

fn program(build: &Build) -> Product {
    farm::built(&version(build).to_string())
}

fn with_kernels(build: &Build, are_new: bool) -> Product {
    let Product::Built(built) = program(build) else { unreachable!() };
    let any = || Digest::of(b"");
    let stages = Stages {
        reusable: Reusable { tokens: any(), ptx: any(), record: any(), cubins: any() },
        device_code: Digest::of_value(&are_new),
        host_text: HostText { sum_of_lines: 0, host_only_lines: any() },
        skipped: Skipped::Nothing,
    };
    Product::Built(Built { stages: Some(Box::new(stages)), ..built })
}

fn compile_error(title: &str) -> Product {
    Product::Built(Built { findings: vec![Finding::new(Kind::CompileError, title, title)], ..Built::default() })
}

fn bisect(run: &Run, farm: impl Fn(&Job) -> Product) -> Bisected {
    farm::drive(run, 1, farm).0.bisection.unwrap()
}

/// Bisects a case that is only built.
fn bisect_builds(farm: impl Fn(&Build) -> Product) -> Bisected {
    bisect(&short_history("'build'"), |job| if let Job::Build(build) = job { farm(build) } else { panic!("{job:?}") })
}

#[test]
fn a_compile_error_is_followed_past_other_failures_and_narrowed_to_its_file() {
    let bisected = bisect_builds(|build| match version(build) {
        3 => Product::Fault("the agent was lost".into()),
        4 => compile_error("Another"),
        6.. => compile_error("Wanted"),
        _ => program(build),
    });
    assert_eq!((bisected.outcome, bisected.culprit.as_deref()), (Answer::Found, Some("6")));
    assert_eq!((&*bisected.steps[0].before, &*bisected.steps[0].after), ("it builds without the fault", "Wanted"));
    assert_eq!(bisected.files, ["b.h"]);
}

/// Without those that narrow the culprit to its files.
fn builds_among(done: &[(Job, Product)], depth: Depth) -> usize {
    let counts = |build: &Build| build.depth() == depth && build.source.overlay.is_none();
    done.iter().filter(|(job, _)| matches!(job, Job::Build(build) if counts(build))).count()
}

#[test]
fn a_true_clue_saves_builds_and_a_false_one_changes_no_answer() {
    let run = history(300, "'build'", |commit| vec![format!("{commit}.h")]);
    let builds_if_it_shows_in = |file: &str| {
        let (report, done) = farm::drive(&run, 1, |job| match job {
            Job::Build(build) if version(build) >= 123 => {
                let findings = vec![Finding::new(Kind::CompileError, "Wanted", "").at(file, 1)];
                Product::Built(Built { findings, failed_within: Depth::HostFrontEnd, ..Built::default() })
            }
            Job::Build(build) => program(build),
            _ => panic!("{job:?}"),
        });
        assert_eq!(report.bisection.unwrap().culprit.as_deref(), Some("123"), "{file}");
        builds_among(&done, Depth::HostFrontEnd)
    };
    let without_a_clue = builds_if_it_shows_in("a.cu");
    assert!(builds_if_it_shows_in("123.h") <= without_a_clue / 2);
    for file in ["1.h", "122.h", "250.h"] {
        assert!(builds_if_it_shows_in(file) <= without_a_clue + 3, "{file}");
    }
}

#[test]
fn commits_with_equal_kernels_are_grouped_without_their_host_code() {
    let run = history(700, "'time'", |_| Vec::new());
    let whole_builds = |kernels_change: usize, culprit: usize| {
        let microseconds = |program: &Program| if commit_of(program) >= culprit { 150.0 } else { 100.0 };
        let (report, done) = farm::drive(&run, 1, |job| match job {
            Job::Build(build) => with_kernels(build, version(build) >= kernels_change),
            Job::Time(job) => {
                let base_us = job.base.as_ref().map(microseconds);
                let head_us = microseconds(&job.head);
                let verdict = if base_us == Some(head_us) { RowVerdict::Same } else { RowVerdict::Slower };
                let row = Row { verdict, base_us, ..Row::alone("row", head_us) };
                Product::Timed(Timed { rows: vec![row], ..Timed::default() })
            }
            _ => panic!("{job:?}"),
        });
        assert_eq!(report.bisection.unwrap().culprit, Some(culprit.to_string()));
        builds_among(&done, Depth::Whole)
    };
    assert_eq!(whole_builds(300, 300), 6);
    // The host code is at fault, before or after the kernels change, or without that.
    for kernels_change in [290, 310, 701] {
        assert!(whole_builds(kernels_change, 300) > 6);
    }
}

#[test]
fn a_rise_in_resources_is_followed_in_a_case_with_nothing_to_run() {
    let bisected = bisect_builds(|build| {
        let Product::Built(mut built) = program(build) else { unreachable!() };
        let uses = Resources { spill_bytes: if version(build) >= 3 { 16 } else { 0 }, ..Resources::default() };
        built.code.as_mut().unwrap().kernels = vec![Kernel { symbol: "kernel".into(), uses, ..Kernel::default() }];
        Product::Built(built)
    });
    assert_eq!(bisected.culprit.as_deref(), Some("3"));
    assert_eq!(bisected.looking_for, "Now spills 16 bytes (case0 on sm_90)");
}

#[test]
fn commits_that_fail_in_another_way_leave_a_range() {
    let bisected = bisect_builds(|build| match version(build) {
        4 => compile_error("Another"),
        5.. => compile_error("Wanted"),
        _ => program(build),
    });
    assert_eq!((bisected.outcome, bisected.candidates), (Answer::Range, vec!["4".to_owned(), "5".to_owned()]));
    assert!(bisected.message.contains("1 of those tried failed in another way"), "{}", bisected.message);
}

#[test]
fn ends_that_give_nothing_to_look_for_say_why() {
    for (failing, message) in [(9..9, "Both ends are good"), (0..9, "Both ends are bad"), (0..4, "Are they swapped?")] {
        let bisected =
            bisect_builds(
                |build| if failing.contains(&version(build)) { compile_error("Old") } else { program(build) },
            );
        assert_eq!((bisected.outcome, bisected.confidence), (Answer::Invalid, 0.0));
        assert!(bisected.message.contains(message), "{}", bisected.message);
    }
}

#[test]
fn a_search_that_is_cut_short_gives_the_range_that_it_has_reached() {
    let bisected = bisect(&short_history("'host-run'"), |job| match job {
        Job::Build(build) => program(build),
        Job::Execute(job) => match commit_of(&job.program) {
            0 => Product::Executed(Executed::default()),
            8 => Product::Executed(Executed::failing(vec![Finding::new(Kind::Race, "Race", "")])),
            _ => Product::OverBudget,
        },
        _ => panic!("{job:?}"),
    });
    assert_eq!((bisected.outcome, bisected.candidates.len()), (Answer::Range, 8));
    assert!(bisected.message.contains("cut short by this: the run hit its budget"), "{}", bisected.message);
}

#[test]
fn a_slowdown_counts_only_as_far_as_pairs_bear_it_out() {
    let with_pairs = |verdict| {
        bisect(&short_history("'time'"), |job| match job {
            Job::Build(build) => program(build),
            Job::Time(job) => {
                let is_slow =
                    (5..=8).any(|version: u32| job.head.fingerprint == Digest::of(version.to_string().as_bytes()));
                let mut row = Row::alone("row", if is_slow { 150.0 } else { 100.0 });
                if job.base.is_some() {
                    row = Row { verdict, base_us: Some(100.0), ..row };
                }
                Product::Timed(Timed { rows: vec![row], ..Timed::default() })
            }
            _ => panic!("{job:?}"),
        })
    };
    let slower = with_pairs(RowVerdict::Slower);
    assert_eq!((slower.culprit.as_deref(), slower.steps[0].share), (Some("5"), Some(1.0)));
    assert_eq!(slower.files, ["b.h"]);
    let same = with_pairs(RowVerdict::Same);
    assert_eq!((same.outcome, same.candidates.len()), (Answer::Invalid, 0));
    assert!(same.message.contains("do not bear that out"), "{}", same.message);
}

#[test]
fn a_step_is_not_named_when_a_real_build_contradicts_the_cache() {
    let run = Arc::new(short_history("'build'"));
    let mut planner = Planner::new(run.clone());
    let mut progress = Vec::new();
    while planner.results().is_none() {
        for job in planner.new_jobs() {
            let Job::Build(build) = &job else { panic!("{job:?}") };
            let product = if version(build) >= 5 && !build.exact { compile_error("Wanted") } else { program(build) };
            planner.record(&job, Outcome { reused: !build.exact, ..Outcome::undone(product) });
        }
        progress.push(describe_progress(&planner.progress().unwrap()));
    }
    progress.dedup();
    assert_eq!(progress[..2], ["verifying both ends of 8 commits", "8 of 8 commits left"]);
    assert_eq!(progress[progress.len() - 2..], ["confirming 5", "8 of 8 commits left"]);
    let bisected = Report::of(&run, judge(&run, planner.results().unwrap()), planner.cost()).bisection.unwrap();
    assert_eq!((bisected.outcome, bisected.candidates.len()), (Answer::Range, 8));
    assert_eq!(bisected.message, "Real builds did not bear out 5: try again with --no-skip.");
}
