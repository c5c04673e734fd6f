//! The controller's CPU time for each job of one large check, with skipping on. It must not grow with the run.
//! The controller is a process of its own, on SQLite, so the agents' time is not counted. Arguments replace the sizes.
#![allow(dead_code, unused_imports, reason = "it uses a part of the tests' harness")]

#[path = "../tests/system/harness.rs"]
mod harness;

use farm_model::{Built, Code, Digest, Job, Offer, Outcome, Product, Reads, Toolchain};
use farm_proto::{
    AgentKey, Client, Token, from_json, to_json,
    v1::{work_request::Message as Say, work_response::Message as Hear, *},
};
use harness::*;
use nix::unistd::{SysconfVar, sysconf};
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

const BUILDS: [usize; 3] = [1000, 4000, 16_000];
const LARGEST_RATIO: f64 = 1.5;
/// Base and head, on four architectures.
const BUILDS_PER_CASE: usize = 8;
const AGENTS: usize = 4;
const CORES: u32 = 4;
/// Each case reads a few of them, and every other case the one that head changes.
const HEADERS: usize = 200;
const CHANGED: &str = "include/toy/toy.h";

fn header(number: usize) -> String {
    format!("include/toy/{}.h", number % HEADERS)
}

/// Uploads a read set, as a real build does.
async fn build(client: &Client, assignment: &Assignment) -> Outcome {
    let Job::Build(build) = from_json(&assignment.job_json).unwrap() else { panic!("the cases are only built") };
    let number: usize = build.target.case.name[1..].parse().unwrap();
    let mut reads = Reads { files: (number..number + 20).map(header).collect(), ..Reads::default() };
    reads.names.insert(format!("{number}.h"));
    reads.files.extend(number.is_multiple_of(2).then(|| CHANGED.into()));
    let reads = Some(client.put(to_json(&reads).as_bytes()).await.unwrap());
    let fingerprint = Digest::of_value(&(number, &build.source.tree));
    let code = Some(Code::with_only(fingerprint));
    let product = Product::Built(Built { code, reads, ..Built::default() });
    // The cache stands by no outcome of an unknown toolkit.
    Outcome { installation: Some(Digest::of(b"toolkit")), ..Outcome::undone(product) }
}

/// Answers each build at once.
async fn agent(address: String) {
    let client = Client::new(&address, Token::new(TOKEN).ok(), None).unwrap().as_agent(AgentKey::new("bench"));
    let toolchains = vec![Toolchain { cuda: "13.0.88".into(), host: Default::default(), compiler: None }];
    let offer_json = to_json(&Offer { build_slots: CORES, toolchains, sandboxed: true, ..Offer::default() });
    let (sender, outgoing) = mpsc::unbounded_channel();
    let say = |message| sender.send(WorkRequest { message: Some(message) }).unwrap();
    say(Say::Hello(Hello { offer_json, protocol: farm_proto::PROTOCOL, ..Hello::default() }));
    let mut incoming = client.agents().work(UnboundedReceiverStream::new(outgoing)).await.unwrap().into_inner();
    let mut beats = tokio::time::interval(Duration::from_secs(4));
    loop {
        tokio::select! {
            _ = beats.tick() => say(Say::Heartbeat(Heartbeat::default())),
            next = incoming.message() => {
                if let Some(Hear::Assignment(assignment)) = next.unwrap().unwrap().message {
                    let result = Some(finished::Result::OutcomeJson(to_json(&build(&client, &assignment).await)));
                    say(Say::Finished(Finished { attempt: assignment.attempt, result }));
                }
            }
        }
    }
}

/// User and system time of all its threads.
fn cpu_seconds(process: &Background) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.child.id())).unwrap();
    let after_name = stat.rsplit_once(") ").unwrap().1;
    let ticks: f64 = after_name.split(' ').skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    ticks / sysconf(SysconfVar::CLK_TCK).unwrap().unwrap() as f64
}

/// Returns the controller's milliseconds for each job, from the submission to the report.
fn measure(builds: usize) -> f64 {
    let mut world = World::new();
    world.write(
        "home/config.toml",
        "catalogues = ['../cases']\n[projects.toy]\nrepo = '../toy'\ninclude = ['include']\nderive = false",
    );
    for number in 0..builds / BUILDS_PER_CASE {
        world.write(&format!("cases/c{number}/a.cu"), &format!("// Case {number}."));
        world.write(&format!("cases/c{number}/case.toml"), "project = 'toy'\nsource = 'a.cu'\nchecks = ['build']");
    }
    (0..HEADERS).for_each(|number| world.write(&format!("toy/{}", header(number)), ""));
    world.header(GOOD);
    world.header(WRONG);
    let controller = world.controller();
    let agents = tokio::runtime::Runtime::new().unwrap();
    for _ in 0..AGENTS {
        agents.spawn(agent(controller.address("gRPC")));
    }
    wait_until(|| controller.stderr().matches("agent connected").count() == AGENTS, || controller.stderr());

    let began = Instant::now();
    let before = cpu_seconds(&controller);
    let cost = world.check("--case c*", 0)["cost"].take();
    let per_job = 1000.0 * (cpu_seconds(&controller) - before) / builds as f64;
    let [compiled, skipped] = ["compiles", "reused"].map(|count| cost[count].as_u64().unwrap() as usize);
    assert!(compiled + skipped == builds && skipped > builds / 5, "{cost}");
    println!(
        "{builds} builds, {skipped} of them skipped, in {:.1?}: {per_job:.2} ms of the controller's CPU for each",
        began.elapsed()
    );
    per_job
}

fn main() {
    // Cargo passes `--bench` too.
    let asked: Vec<usize> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    let times: Vec<_> = if asked.is_empty() { BUILDS.into() } else { asked }.into_iter().map(measure).collect();
    let ratio = times.iter().copied().fold(0.0, f64::max) / times[0];
    println!("the dearest job against one of the smallest run: {ratio:.2} times");
    assert!(ratio <= LARGEST_RATIO, "the limit is {LARGEST_RATIO}");
}
