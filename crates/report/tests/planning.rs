//! The planner, driven by a made-up farm: what it asks for, and what it concludes.

#[path = "support/farm.rs"]
mod farm;

use farm::{built, drive, run};
use farm_model::{Arch, Cause, Executed, Finding, Job, Kind, Product, Status, Verdict};
use farm_report::Report;
use rand::{Rng, SeedableRng, rngs::StdRng};

const ON_GPU: &str = "arch = ['sm_90', 'sm_120']\nchecks = ['run', 'memcheck']";

fn executed(races: bool) -> Product {
    let findings = races.then(|| Finding::new(Kind::Race, "Race", "race")).into_iter().collect();
    Product::Executed(Executed { summary: Some("ERROR SUMMARY".into()), ..Executed::failing(findings) })
}

/// A farm in which the race shows in these rounds of base and of head.
fn racing(base: &[u32], head: &[u32]) -> Report {
    let farm = |job: &Job| match job {
        Job::Build(build) => built(&build.source.label()),
        Job::Execute(job) => executed(if job.program.label == "base" { base } else { head }.contains(&job.round)),
        _ => unreachable!(),
    };
    drive(&run(1, ON_GPU), 0, farm).0
}

#[test]
fn a_flaky_fault_is_new_only_when_it_repeats_and_base_never_has_it() {
    let statuses = |report: &Report| report.findings.iter().map(|found| found.status).collect::<Vec<_>>();
    assert_eq!(statuses(&racing(&[], &[0, 2])), [Status::New]);
    assert_eq!(statuses(&racing(&[2], &[0, 1, 2])), [Status::Existing]);
    assert_eq!(statuses(&racing(&[0], &[])), []);
    let once = racing(&[], &[0]);
    assert_eq!((statuses(&once), once.verdict), (vec![], Verdict::Incomplete));
}

#[test]
fn equal_programs_use_no_gpu() {
    let (report, done) = drive(&run(3, ON_GPU), 0, |_| built("same"));
    assert_eq!((report.verdict, report.cost.gpu_seconds, done.len()), (Verdict::Clean, 0.0, 12));
}

#[test]
fn the_order_of_outcomes_changes_nothing_and_a_fault_is_never_clean() {
    for seed in 0..40 {
        let farm = |job: &Job| {
            let luck = u64::from_str_radix(&job.key().as_str()[..8], 16).unwrap();
            let mut random = StdRng::seed_from_u64(seed ^ luck);
            match job {
                _ if random.random_bool(0.04) => Product::Fault("disk full".into()),
                Job::Build(_) => built(if random.random() { "one" } else { "other" }),
                _ => executed(random.random_bool(0.1)),
            }
        };
        let (report, done) = drive(&run(2, ON_GPU), 1, farm);
        assert_eq!(drive(&run(2, ON_GPU), 2, farm).0, report);
        let faulted = done.iter().any(|(_, product)| matches!(product, Product::Fault(_)));
        assert!(!faulted || report.verdict != Verdict::Clean);
        assert_eq!(faulted, report.not_run.iter().any(|gap| gap.cause == Cause::Farm));
        let sm_120: Arch = "sm_120".parse().unwrap();
        assert!(report.covered.iter().all(|covered| covered.arch != sm_120 || covered.gpu.is_none()));
    }
}

#[test]
fn what_is_done_with_a_build_is_no_part_of_its_recipe() {
    let recipe = |keys: &str| drive(&run(1, keys), 0, |_| Product::OverBudget).1[0].0.recipe();
    let plain = recipe("arch = ['sm_90']");
    for keys in ["checks = ['memcheck']", "[limits]\nregisters = 32", "[expected]\nstate = 'fails'", "tags = ['a']"] {
        assert_eq!(recipe(&format!("arch = ['sm_90']\n{keys}")), plain, "{keys}");
    }
    assert_ne!(recipe("arch = ['sm_90']\nflags = ['-DOTHER']"), plain);
}
