//! A made-up farm with one H100, whose jobs give whatever a test says.

use farm_judge::judge;
use farm_model::{
    Built, Capability, Case, Code, Digest, Fleet, Gpu, GpuKind, Job, Options, Origin, Outcome, Product, Project, Run,
    Selected, Source, Subject, Tier, Toolchain,
};
use farm_plan::Planner;
use farm_report::Report;
use rand::{Rng, SeedableRng, rngs::StdRng};
use std::{collections::HashSet, sync::Arc};

fn source(name: &str) -> Source {
    let origin = Origin::Commit { repo: "/repo".into(), commit: name.into(), folders: vec![], uncommitted: false };
    Source { origin, tree: Digest::of(name.as_bytes()), tier: Tier::MERGED, overlay: None }
}

/// Compares `head` with `base`, by so many cases with these further keys.
pub fn run(cases: usize, keys: &str) -> Run {
    let case = |number| {
        let manifest = format!("project = 'p'\nsource = 'a.cu'\n{keys}");
        let files = [("case.toml".into(), manifest.into_bytes()), ("a.cu".into(), vec![])].into();
        Selected { case: Arc::new(Case::parse(&format!("case{number}"), &files, Digest::of(b"")).unwrap()), path: None }
    };
    let kind = GpuKind { capability: Capability(90), model: "H100".into(), driver: "580".into() };
    let fleet = Fleet {
        unusable: Default::default(),
        toolchain: Toolchain { cuda: "13.0.88".into(), host: Default::default(), compiler: None },
        build_slots: 2,
        gpus: vec![Gpu { kind, shared: false }],
        installations: Default::default(),
    };
    Run {
        project: Arc::new(Project::default()),
        cases: (0..cases).map(case).collect(),
        subject: Subject::Check { base: Some(source("base")), head: source("head") },
        fleet,
        options: Options::default(),
        dependencies: Default::default(),
        notes: vec![],
        purpose: Default::default(),
        review: Default::default(),
    }
}

pub fn built(program: &str) -> Product {
    let digest = Digest::of(program.as_bytes());
    let code = Code { program: Some(digest.clone()), uses_gpu: true, ..Code::with_only(digest) };
    Product::Built(Built { code: Some(code), ..Built::default() })
}

/// Finishes one job at a time, chosen by `seed`. Gives the report, and each job with what it gave.
pub fn drive(run: &Run, seed: u64, farm: impl Fn(&Job) -> Product) -> (Report, Vec<(Job, Product)>) {
    let mut random = StdRng::seed_from_u64(seed);
    let mut planner = Planner::new(Arc::new(run.clone()));
    let mut queue = planner.new_jobs();
    let mut keys = HashSet::new();
    let mut done = Vec::new();
    while !queue.is_empty() {
        assert!(planner.results().is_none(), "there are results while jobs wait");
        let job = queue.swap_remove(random.random_range(0..queue.len()));
        assert!(keys.insert(job.key()), "a finished job was asked for again");
        let product = farm(&job);
        let installation = Some(Digest::of(b"toolkit"));
        planner.record(&job, Outcome { seconds: 1.0, installation, ..Outcome::undone(product.clone()) });
        done.push((job, product));
        queue.extend(planner.new_jobs());
    }
    (Report::of(run, judge(run, planner.results().unwrap()), planner.cost()), done)
}
