//! Made-up histories, bisected by the real planner with a farm that only rolls dice.

use farm_judge::judge;
use farm_model::{
    Bisection, Build, Built, Capability, Case, Code, Commit, Digest, Finding, Fleet, Gpu, GpuKind, Job, Kind, Options,
    Origin, Outcome, Point, Product, Program, Project, Reads, Run, Selected, Source, Subject, Tier, Toolchain,
};
use farm_plan::Planner;
use farm_report::{Bisected, Report};
use rand::{Rng, rngs::StdRng};
use std::sync::Arc;

/// Commits are named by their numbers, from 0 for the oldest end to this for the newest.
pub const COMMITS: usize = 256;

/// What a commit does to the header that the case reads.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Nothing,
    Comment,
    Code,
}

pub struct History {
    changes: Vec<Change>,
    broken: Vec<bool>,
    /// The good end is the newest.
    pub finds_fix: bool,
    slots: u32,
}

pub struct Finished {
    pub bisected: Bisected,
    pub compiles: u32,
    /// Jobs other than builds.
    pub runs: u32,
}

impl History {
    /// A third of the commits change code, among them the `culprits`, and a tenth do not build.
    /// The seed says how many cores the farm has, and an odd one looks for a fix.
    pub fn new(seed: u64, culprits: &[usize], random: &mut StdRng) -> Self {
        let kinds = [Change::Nothing, Change::Comment, Change::Code];
        let mut changes: Vec<_> = (0..=COMMITS).map(|_| kinds[random.random_range(0..3)]).collect();
        for &culprit in culprits {
            changes[culprit] = Change::Code;
        }
        let broken: Vec<_> = (0..=COMMITS).map(|index| index % COMMITS != 0 && random.random_bool(0.1)).collect();
        // Breaking the build, and mending it, touches what the case reads.
        for index in 1..=COMMITS {
            if broken[index] != broken[index - 1] && changes[index] == Change::Nothing {
                changes[index] = Change::Comment;
            }
        }
        Self { changes, broken, finds_fix: seed % 2 == 1, slots: [1, 2, 16][seed as usize % 3] }
    }

    pub fn changes_code(&self, commit: usize) -> bool {
        self.changes[commit] == Change::Code
    }

    /// Bisects a case with this one check. `farm` answers every job but the builds.
    pub fn bisect(&self, check: &str, mut farm: impl FnMut(&Job) -> Product) -> Finished {
        let run = Arc::new(self.run(check));
        let mut planner = Planner::new(run.clone());
        let reads = Reads { files: ["read.h".into()].into(), ..Reads::default() };
        planner.record_reads(Digest::of(b"reads"), Arc::new(reads));
        let mut runs = 0;
        loop {
            let jobs = planner.new_jobs();
            if jobs.is_empty() {
                break;
            }
            for job in jobs {
                let outcome = if let Job::Build(build) = &job {
                    Outcome { seconds: 10.0, ..Outcome::undone(Product::Built(self.build(build))) }
                } else {
                    runs += 1;
                    Outcome { seconds: 1.0, ..Outcome::undone(farm(&job)) }
                };
                planner.record(&job, outcome);
            }
        }
        let report = Report::of(&run, judge(&run, planner.results().unwrap()), planner.cost());
        Finished { bisected: report.bisection.unwrap(), compiles: report.cost.compiles, runs }
    }

    fn build(&self, build: &Build) -> Built {
        let commit: usize = build.source.revision().parse().unwrap();
        let reads = Some(Digest::of(b"reads"));
        if self.broken[commit] {
            return Built { findings: vec![Finding::new(Kind::CompileError, "Broken", "")], reads, ..Built::default() };
        }
        let program = Digest::of_value(&(0..=commit).rfind(|&older| self.changes_code(older)));
        let code = Code {
            test: None,
            beside_kernels: None,
            fingerprint: program.clone(),
            program: Some(program),
            uses_gpu: true,
            cubins: None,
            kernels: vec![],
        };
        Built { code: Some(code), reads, ..Built::default() }
    }

    fn point(&self, commit: usize) -> Point {
        let origin =
            Origin::Commit { repo: "/repo".into(), commit: commit.to_string(), folders: vec![], uncommitted: false };
        let source = Source { tree: Digest::of_value(&commit), origin, tier: Tier::MERGED, overlay: None };
        let modified = vec![if self.changes[commit] == Change::Nothing { "other.h" } else { "read.h" }.into()];
        Point { commit: Some(Commit { modified, ..Commit::default() }), ..Point::of(source) }
    }

    fn run(&self, check: &str) -> Run {
        let manifest = format!("project = 'p'\nsource = 'a.cu'\narch = ['sm_90']\nchecks = ['{check}']");
        let files = [("case.toml".into(), manifest.into_bytes()), ("a.cu".into(), vec![])].into();
        let case = Arc::new(Case::parse("case", &files, Digest::of(b"")).unwrap());
        let points = (0..=COMMITS).map(|commit| self.point(commit)).collect();
        let kind = GpuKind { capability: Capability(90), model: "H100".into(), driver: "580".into() };
        Run {
            project: Arc::new(Project::default()),
            cases: vec![Selected { case, path: None }],
            subject: Subject::Bisect(Bisection { points, finds_fix: self.finds_fix, pattern: None, narrow: false }),
            dependencies: Default::default(),
            fleet: Fleet {
                unusable: Default::default(),
                toolchain: Toolchain { cuda: "13.0.88".into(), host: Default::default(), compiler: None },
                build_slots: self.slots,
                gpus: vec![Gpu { kind, shared: false }],
                installations: Default::default(),
            },
            options: Options::default(),
            notes: vec![],
            purpose: Default::default(),
            review: Default::default(),
        }
    }
}

/// A commit that was built to this program.
pub fn commit_of(program: &Program) -> usize {
    program.label.parse().unwrap()
}
