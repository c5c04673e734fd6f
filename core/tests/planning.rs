//! The planner, driven by a made-up farm: what it asks for, and what it concludes.

use farm_core::{
    Arch, Capability, Case, Digest, Finding, Kind, Project, Report, Source,
    finding::Status,
    fleet::{Fleet, Gpu, GpuKind},
    job::{Built, Code, Executed, Job, Outcome, Product},
    plan::{Known, Step, next},
    report::{Cause, Verdict},
    request::{Options, Run, Selected, Subject},
    source::{Origin, Tier},
    toolchain::Toolchain,
};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use std::sync::Arc;

fn source(name: &str) -> Source {
    let origin = Origin::Commit { repo: "/repo".into(), commit: name.into(), folders: vec![], uncommitted: false };
    Source { origin, tree: Digest::of(name.as_bytes()), tier: Tier::MERGED, overlay: None }
}

fn run(cases: usize) -> Run {
    let case = |number| {
        let manifest = b"project = 'p'\nsource = 'a.cu'\narch = ['sm_90', 'sm_120']\nchecks = ['run', 'memcheck']";
        let files = [("case.toml".into(), manifest.to_vec()), ("a.cu".into(), vec![])].into();
        Selected { case: Arc::new(Case::parse(&format!("case{number}"), &files, Digest::of(b"")).unwrap()), path: None }
    };
    let kind = GpuKind { capability: Capability(90), model: "H100".into(), driver: "580".into() };
    let toolchain = Toolchain { cuda: "13.0.88".into(), host: Default::default(), compiler: None };
    Run {
        project: Arc::new(Project::default()),
        cases: (0..cases).map(case).collect(),
        subject: Subject::Check { base: Some(source("base")), head: source("head") },
        fleet: Fleet { toolchain, build_slots: 2, gpus: vec![Gpu { kind, shared: false }] },
        options: Options::default(),
        dependencies: Default::default(),
        notes: vec![],
        purpose: Default::default(),
    }
}

fn built(program: &str) -> Product {
    let digest = Digest::of(program.as_bytes());
    let code =
        Code { fingerprint: digest.clone(), program: Some(digest), uses_gpu: true, cubins: None, kernels: vec![] };
    Product::Built(Built { code: Some(code), ..Built::default() })
}

fn executed(races: bool) -> Product {
    let findings = races.then(|| Finding::new(Kind::Race, "Race", "race")).into_iter().collect();
    Product::Executed(Executed { findings, ..Executed::default() })
}

/// Finishes one wanted job at a time, chosen by `seed`.
fn drive(run: &Run, seed: u64, farm: impl Fn(&Job) -> Product) -> (Report, Known) {
    let (mut known, mut random) = (Known::default(), StdRng::seed_from_u64(seed));
    loop {
        match next(run, &known) {
            Step::Done(report) => return (*report, known),
            Step::Jobs(jobs, _) => {
                let (key, job) = jobs.choose(&mut random).unwrap();
                let outcome = Outcome { product: farm(job), log: None, seconds: 1.0, reused: false };
                assert!(known.outcomes.insert(key.clone(), outcome).is_none(), "a finished job was asked for again");
            }
        }
    }
}

/// A farm in which the race shows in these rounds of base and of head.
fn racing(base: &[u32], head: &[u32]) -> Report {
    let farm = |job: &Job| match job {
        Job::Build(build) => built(&build.source.label()),
        Job::Execute(job) => executed(if job.program.label == "base" { base } else { head }.contains(&job.round)),
        _ => unreachable!(),
    };
    drive(&run(1), 0, farm).0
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
    let (report, known) = drive(&run(3), 0, |_| built("same"));
    assert_eq!((report.verdict, report.cost.gpu_seconds, known.outcomes.len()), (Verdict::Clean, 0.0, 12));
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
        let (report, known) = drive(&run(2), 1, farm);
        assert_eq!(drive(&run(2), 2, farm).0, report);
        let faulted = known.outcomes.values().any(|outcome| matches!(outcome.product, Product::Fault(_)));
        assert!(!faulted || report.verdict != Verdict::Clean);
        assert_eq!(faulted, report.not_run.iter().any(|gap| gap.cause == Cause::Farm));
        let sm_120: Arch = "sm_120".parse().unwrap();
        assert!(report.covered.iter().all(|covered| covered.arch != sm_120 || covered.gpu.is_none()));
    }
}
