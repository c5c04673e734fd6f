//! Replays a week of a repository's pushes to pull requests through the real planner and the store's real queues, on a
//! made-up clock, and says how long authors wait with each of several fleets.
//!
//! Arguments: a clone with `refs/pull`, the week's first day, and fleets such as `32x1` for 32 cores and one GPU.
#![allow(dead_code, reason = "it uses a part of the tests' harness")]

#[path = "../../crates/report/tests/support/farm.rs"]
mod made_up;

use farm_model::{derived::Derived, *};
use farm_plan::Planner;
use farm_store::{Backlog, Ending, Lease, Millis, NewJob, Places, RunId, Store, Trees};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use std::{
    collections::{BTreeMap, HashMap},
    num::NonZeroUsize,
    process::Command,
    sync::Arc,
};

const FOLDERS: [&str; 3] = ["cub/cub", "thrust/thrust", "libcudacxx/include"];
const CASES: usize = 25;
/// Commits to one pull request that are closer together are one push.
const ONE_PUSH_SECONDS: i64 = 300;
const FAR_AHEAD: Millis = Millis(i64::MAX);

/// For each of ten consecutive commits, the share of the cells that read a changed file.
const SHARES_READ: [f64; 10] = [0.95, 0.77, 0.23, 0.77, 0.59, 0.77, 0.95, 0.23, 0.0, 0.77];
/// Three pushes in ten are taken to change as many of their programs as 58b54a0d did, and the others none.
const CHANGES_PROGRAMS: f64 = 0.3;
const SHARE_CHANGED: f64 = 14.0 / 25.0;
/// The means of a check of 58b54a0d, on 16 cores and an H100.
const WHOLE_SECONDS: f64 = 14.9;
const DEVICE_CODE_SECONDS: f64 = 7.6;
const RUN_SECONDS: f64 = 1.0;
const TIMING_SECONDS: f64 = 10.8;
/// A sweep takes as many cores as the cases do, so these wait as if they took twice as long.
const WITH_A_SWEEP: f64 = 2.0;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Unread,
    SameProgram,
    Changed,
}

struct Push {
    at: i64,
    pull_request: String,
    /// Of each case.
    fates: Vec<Fate>,
}

struct UnderWay {
    run: Arc<Run>,
    planner: Planner,
    push: usize,
    backlog: Backlog,
}

struct Simulation<'a> {
    pushes: &'a [Push],
    store: Store,
    template: Run,
    runs: HashMap<RunId, UnderWay>,
    /// By the millisecond at which each ends, and its attempt.
    leases: BTreeMap<(i64, i64), Lease>,
    idle: HashMap<Hardware, usize>,
    waits: Vec<f64>,
}

fn git(repo: &str, args: &[&str]) -> String {
    let output = Command::new("git").args(["-C", repo]).args(args).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

/// Those that change a header. A commit that was pushed over is gone, so there were more.
fn pushes_of_week(repo: &str, first_day: &str) -> Vec<Push> {
    let start = format!("{first_day}T00:00:00Z").parse::<jiff::Timestamp>().unwrap().as_second();
    let week = [format!("--since=@{start}"), format!("--until=@{}", start + 7 * 24 * 3600)];
    let log = ["log", "--source", "--format=%S %ct %H", &week[0], &week[1], "--glob=refs/pull/*/head", "--not", "HEAD"];
    let mut commits = BTreeMap::new();
    for line in git(repo, &log).lines() {
        let [name, at, commit] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        commits.entry((name.to_owned(), at.parse::<i64>().unwrap())).or_insert(commit.to_owned());
    }
    let mut random = StdRng::seed_from_u64(1);
    let mut pushes = Vec::new();
    for ((name, at), commit) in &commits {
        let is_followed = commits.range((name.clone(), at + 1)..(name.clone(), at + ONE_PUSH_SECONDS)).next().is_some();
        let range = format!("HEAD...{commit}");
        if is_followed
            || git(repo, &[&["diff", "--name-only", "--no-renames", &range, "--"], &FOLDERS[..]].concat()).is_empty()
        {
            continue;
        }
        let fates = fates(&mut random);
        pushes.push(Push { at: 1000 * at, pull_request: name.clone(), fates });
    }
    pushes.sort_by_key(|push| push.at);
    pushes
}

fn fates(random: &mut StdRng) -> Vec<Fate> {
    let read = *SHARES_READ.choose(random).unwrap();
    let changed = if random.random_bool(CHANGES_PROGRAMS) { SHARE_CHANGED } else { 0.0 };
    let fate = |_| match random.random_bool(read) {
        false => Fate::Unread,
        true if random.random_bool(changed) => Fate::Changed,
        true => Fate::SameProgram,
    };
    (0..CASES).map(fate).collect()
}

impl Push {
    /// Main is watched, so nothing at base is left to do.
    fn fate_of(&self, job: &Job) -> Fate {
        let case: usize = job.target().case.name["case".len()..].parse().unwrap();
        if job.label().ends_with("base") { Fate::Unread } else { self.fates[case] }
    }

    fn outcome(&self, job: &Job) -> Outcome {
        let fate = self.fate_of(job);
        let (product, seconds) = match job {
            Job::Build(build) => {
                let seconds = if build.depth().is_whole() { WHOLE_SECONDS } else { DEVICE_CODE_SECONDS };
                (built(if fate == Fate::Changed { "changed" } else { "same" }), WITH_A_SWEEP * seconds)
            }
            Job::Execute(_) => {
                (Product::Executed(Executed { summary: Some("0".into()), ..Executed::default() }), RUN_SECONDS)
            }
            Job::Time(_) => (Product::Timed(Timed::default()), TIMING_SECONDS),
            Job::Explain(_) => (Product::Explained(Vec::new()), 0.0),
            Job::Derive(_) => (Product::Derived(Derived::Lack("it is not simulated".into())), 0.0),
            Job::Ctest(_) => (Product::Tested(Default::default()), 0.0),
        };
        Outcome { seconds, reused: fate == Fate::Unread, ..Outcome::undone(product) }
    }
}

fn built(program: &str) -> Product {
    let Product::Built(built) = made_up::built(program) else { unreachable!() };
    let hash = Digest::of(program.as_bytes());
    let reusable = Reusable { tokens: hash.clone(), ptx: hash.clone(), record: hash.clone(), cubins: hash.clone() };
    let host_text = HostText { sum_of_lines: 0, host_only_lines: Digest::of(b"") };
    let stages = Stages { reusable, device_code: hash, host_text, skipped: Skipped::Nothing };
    Product::Built(Built { stages: Some(stages.into()), ..built })
}

impl Simulation<'_> {
    async fn run(&mut self) {
        let mut next = 0;
        while next < self.pushes.len() || !self.leases.is_empty() {
            let arrives = self.pushes.get(next).map_or(i64::MAX, |push| push.at);
            let now = match self.leases.first_entry().filter(|lease| lease.key().0 <= arrives) {
                Some(ending) => {
                    let ((now, _), lease) = ending.remove_entry();
                    self.end(lease, Millis(now)).await;
                    now
                }
                None => {
                    self.submit(next).await;
                    next += 1;
                    arrives
                }
            };
            self.hand_out(Millis(now)).await;
        }
    }

    async fn submit(&mut self, index: usize) {
        let push = &self.pushes[index];
        // The store ends the run of the push before. Its author has stopped waiting for it.
        self.runs.retain(|_, earlier| self.pushes[earlier.push].pull_request != push.pull_request);
        let topic = push.pull_request.clone();
        let run =
            Arc::new(self.template.clone().serving(Priority::PullRequest, String::new(), topic, FollowUp::Nothing));
        let id = self.store.create_run("week", &run, Millis(push.at)).await.unwrap();
        self.runs
            .insert(id, UnderWay { planner: Planner::new(run.clone()), run, push: index, backlog: Backlog::new() });
        self.advance(id, Millis(push.at)).await;
    }

    async fn advance(&mut self, id: RunId, now: Millis) {
        let under_way = self.runs.get_mut(&id).unwrap();
        let push = &self.pushes[under_way.push];
        let mut queued = Vec::new();
        while let jobs @ [_, ..] = &under_way.planner.new_jobs()[..] {
            for job in jobs {
                match push.outcome(job) {
                    cached if cached.reused => under_way.planner.record(job, cached),
                    _ => queued.push(NewJob {
                        queue: under_way.run.queue_for(job),
                        job: job.clone(),
                        trees: Trees::new(),
                        outcome: None,
                    }),
                }
            }
        }
        if !queued.is_empty() {
            self.store.append_jobs(id, &queued, &under_way.backlog, now).await.unwrap();
            queued.into_iter().for_each(|new| *under_way.backlog.entry(new.queue).or_default() += 1);
        } else if under_way.planner.results().is_some() {
            self.waits.push((now.0 - push.at) as f64 / 60_000.0);
            self.store.stop_run(id, "done", now).await.unwrap();
            self.runs.remove(&id);
        }
    }

    async fn hand_out(&mut self, now: Millis) {
        for (hardware, idle) in &mut self.idle {
            let waiting = self.runs.values().flat_map(|run| &run.backlog).filter(|(_, count)| **count > 0);
            let mut queues: Vec<_> =
                waiting.map(|(queue, _)| queue.clone()).filter(|it| it.hardware == *hardware).collect();
            queues.sort();
            queues.dedup();
            for lease in self.store.claim(&vec!["agent"; *idle], &queues, now, FAR_AHEAD).await.unwrap() {
                let under_way = self.runs.get_mut(&lease.run).unwrap();
                *under_way.backlog.get_mut(&lease.queue).unwrap() -= 1;
                *idle -= 1;
                let seconds =
                    self.pushes[under_way.push].outcome(&serde_json::from_str(&lease.job_json).unwrap()).seconds;
                self.leases.insert((now.0 + (1000.0 * seconds) as i64, lease.attempt.0), lease);
            }
        }
    }

    async fn end(&mut self, lease: Lease, now: Millis) {
        *self.idle.get_mut(&lease.queue.hardware).unwrap() += 1;
        let Some(under_way) = self.runs.get_mut(&lease.run) else { return };
        let job = serde_json::from_str(&lease.job_json).unwrap();
        let outcome = self.pushes[under_way.push].outcome(&job);
        let ending = Ending { agent: "agent".into(), attempt: lease.attempt, result: Ok(outcome.clone()) };
        self.store.end_attempts(&[ending]).await.unwrap();
        under_way.planner.record(&job, outcome);
        self.advance(lease.run, now).await;
    }
}

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [repo, first_day, fleets @ ..] = &arguments[..] else {
        return println!("usage: cargo bench --bench week -- CLONE FIRST_DAY CORESxGPUS...");
    };
    let pushes = pushes_of_week(repo, first_day);
    println!("{} pushes change a header", pushes.len());
    for fleet in fleets {
        let sizes: Vec<_> = fleet.split('x').map(|size| size.parse::<NonZeroUsize>().unwrap().get()).collect();
        let mut template =
            made_up::run(CASES, "checks = ['run', 'memcheck', 'initcheck', 'racecheck', 'synccheck', 'time']");
        template.fleet.build_slots = sizes[0] as u32;
        let home = tempfile::tempdir().unwrap();
        let mut simulation = Simulation {
            pushes: &pushes,
            store: Store::open(home.path(), &Places::default(), "").await.unwrap(),
            template,
            runs: HashMap::new(),
            leases: BTreeMap::new(),
            idle: [(Hardware::Core, sizes[0]), (Hardware::Gpu(Capability(90)), sizes[1])].into(),
            waits: Vec::new(),
        };
        simulation.run().await;
        let waits = &mut simulation.waits;
        waits.sort_by(f64::total_cmp);
        let [median, p95] = [50, 95].map(|percent| waits[waits.len() * percent / 100]);
        println!(
            "{fleet}: of {} answers, the median takes {median:.1} minutes and the 95th percentile {p95:.1}",
            waits.len()
        );
    }
}
