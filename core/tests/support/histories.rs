//! Made-up histories, bisected by the real planner with a farm that only rolls dice.

use farm_core::{
    checks::ledger::Known,
    model::{
        Answer, Bisection, Built, Case, Code, Commit, Digest, Executed, Finding, Fleet, Job, Kind, Options, Origin,
        Outcome, Point, Product, Project, Reads, Report, Run, Selected, Source, Subject, Tier, Toolchain,
    },
    plan::{Step, next},
};
use rand::{Rng, SeedableRng, rngs::StdRng};
use std::sync::Arc;

const COMMITS: usize = 256;

#[derive(Debug, Default)]
pub struct Tally {
    pub named: u32,
    pub in_range: u32,
    /// A single commit, and the wrong one.
    pub wrong: u32,
    /// A range without the culprit, or no answer.
    pub missed: u32,
    pub compiles: u32,
    pub runs: u32,
}

/// What a commit does to the header that the case reads.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Nothing,
    Comment,
    Code,
}

fn run(changes: &[Change], slots: u32, finds_fix: bool) -> Run {
    let point = |(index, change): (usize, &Change)| {
        let origin =
            Origin::Commit { repo: "/repo".into(), commit: index.to_string(), folders: vec![], uncommitted: false };
        let source = Source { tree: Digest::of_value(&index), origin, tier: Tier::MERGED, overlay: None };
        let modified = vec![if *change == Change::Nothing { "other.h" } else { "read.h" }.into()];
        Point { commit: Some(Commit { modified, ..Commit::default() }), ..Point::of(source) }
    };
    let manifest = b"project = 'p'\nsource = 'a.cu'\narch = ['sm_90']\nchecks = ['host-run']";
    let files = [("case.toml".into(), manifest.to_vec()), ("a.cu".into(), vec![])].into();
    let toolchain = Toolchain { cuda: "13.0.88".into(), host: Default::default(), compiler: None };
    let points = changes.iter().enumerate().map(point).collect();
    Run {
        project: Arc::new(Project::default()),
        cases: vec![Selected { case: Arc::new(Case::parse("case", &files, Digest::of(b"")).unwrap()), path: None }],
        subject: Subject::Bisect(Bisection { points, finds_fix, pattern: None, narrow: false }),
        dependencies: Default::default(),
        fleet: Fleet {
            toolchain,
            build_slots: slots,
            gpus: vec![],
            protocol: Default::default(),
            installations: Default::default(),
        },
        options: Options::default(),
        notes: vec![],
        purpose: Default::default(),
    }
}

fn drive(run: &Run, mut farm: impl FnMut(&Job) -> Product) -> (Report, Known) {
    let mut known = Known::default();
    known.reads.insert(Digest::of(b"reads"), Arc::new(Reads { files: ["read.h".into()].into(), ..Reads::default() }));
    loop {
        let jobs = match next(run, &known) {
            Step::Done(report) => return (*report, known),
            Step::Jobs(jobs, _) => jobs,
        };
        for (key, job) in jobs {
            let seconds = if matches!(job, Job::Build(_)) { 10.0 } else { 1.0 };
            known.outcomes.insert(key, Outcome { seconds, ..Outcome::undone(farm(&job)) });
        }
    }
}

/// A fault that shows at `rate`, among commits of which a tenth do not build. Odd seeds look for a fix.
pub fn simulate(seeds: std::ops::Range<u64>, rate: f64) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        let (mut random, finds_fix) = (StdRng::seed_from_u64(seed), seed % 2 == 1);
        let culprit = random.random_range(1..=COMMITS);
        let kinds = [Change::Nothing, Change::Comment, Change::Code];
        let mut changes: Vec<_> = (0..=COMMITS).map(|_| kinds[random.random_range(0..3)]).collect();
        changes[culprit] = Change::Code;
        let broken: Vec<_> = (0..=COMMITS).map(|index| index % COMMITS != 0 && random.random_bool(0.1)).collect();
        // Breaking the build, and mending it, touches what the case reads.
        for index in (1..=COMMITS).filter(|&index| broken[index] != broken[index - 1]) {
            changes[index] = if changes[index] == Change::Code { Change::Code } else { Change::Comment };
        }
        let (report, known) = drive(&run(&changes, [1, 2, 16][seed as usize % 3], finds_fix), |job| match job {
            Job::Build(build) => {
                let index: usize = build.source.revision().parse().unwrap();
                let program = Digest::of_value(&changes[..=index].iter().rposition(|change| *change == Change::Code));
                let code = Code {
                    fingerprint: program.clone(),
                    program: Some(program),
                    uses_gpu: false,
                    cubins: None,
                    kernels: vec![],
                };
                let findings = Vec::from_iter(broken[index].then(|| Finding::new(Kind::CompileError, "Broken", "")));
                Product::Built(Built {
                    findings,
                    code: (!broken[index]).then_some(code),
                    reads: Some(Digest::of(b"reads")),
                })
            }
            Job::Execute(job) => {
                let is_bad = (job.program.label.parse::<usize>().unwrap() >= culprit) != finds_fix;
                let findings =
                    Vec::from_iter((is_bad && random.random_bool(rate)).then(|| Finding::new(Kind::Race, "Race", "")));
                Product::Executed(Executed { findings, ..Executed::default() })
            }
            _ => unreachable!(),
        });
        let bisected = report.bisection.unwrap();
        *match (bisected.outcome, bisected.candidates.contains(&culprit.to_string())) {
            (Answer::Found, true) => &mut tally.named,
            (Answer::Found, false) => &mut tally.wrong,
            (_, true) => &mut tally.in_range,
            (_, false) => &mut tally.missed,
        } += 1;
        tally.compiles += report.cost.compiles;
        tally.runs += known.outcomes.len() as u32 - report.cost.compiles;
    }
    tally
}
