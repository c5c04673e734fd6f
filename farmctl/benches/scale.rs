//! One controller on PostgreSQL, with a thousand agents that answer each job at once. Jobs come from real runs.
#![allow(dead_code, reason = "it uses a part of the tests' harness")]

#[path = "../tests/system/harness.rs"]
mod harness;

use farm_model::{Built, CaseChoice, Code, Digest, Goal, Offer, Options, Outcome, Product, Request, Toolchain};
use farm_proto::{
    AgentKey, Client, Token, to_json,
    v1::{work_request::Message as Say, work_response::Message as Hear, *},
};
use futures::{StreamExt, stream};
use harness::*;
use std::time::{Duration, Instant};
use tokio::sync::{mpsc, watch};

const AGENTS: usize = 1000;
/// Fifty cases on four architectures.
const JOBS_PER_RUN: usize = 200;
/// How many jobs are timed.
const TIMED: usize = 9000;
/// They take seconds, so that one stall of the disk can decide a round.
const ROUNDS: usize = 5;

/// Tells of each job as it starts, and finishes none while `open` is false.
async fn agent(address: String, mut open: watch::Receiver<bool>, starts: mpsc::UnboundedSender<Instant>) {
    let client = Client::new(&address, Token::new(TOKEN).ok(), None).unwrap().as_agent(AgentKey::new("bench"));
    let toolchains = vec![Toolchain { cuda: "13.0.88".into(), host: Default::default(), compiler: None }];
    let offer_json = to_json(&Offer { build_slots: 1, toolchains, sandboxed: true, ..Offer::default() });
    let code = Code::with_only(Digest::of(b""));
    let outcome = to_json(&Outcome::undone(Product::Built(Built { code: Some(code), ..Built::default() })));
    let (sender, outgoing) = mpsc::unbounded_channel();
    let say = |message| drop(sender.send(WorkRequest { message: Some(message) }));
    say(Say::Hello(Hello { offer_json, protocol: farm_proto::PROTOCOL, ..Hello::default() }));
    let incoming = client.agents().work(tokio_stream::wrappers::UnboundedReceiverStream::new(outgoing)).await;
    let (mut incoming, mut beats, mut held) =
        (incoming.unwrap().into_inner(), tokio::time::interval(Duration::from_secs(4)), None);
    loop {
        tokio::select! {
            _ = beats.tick() => say(Say::Heartbeat(Heartbeat { attempts: Vec::from_iter(held) })),
            _ = open.wait_for(|open| *open), if held.is_some() => {
                say(Say::Finished(Finished { attempt: held.take().unwrap(), result: Some(finished::Result::OutcomeJson(outcome.clone())) }));
            }
            next = incoming.message() => match next.ok().flatten().and_then(|next| next.message) {
                Some(Hear::Assignment(assignment)) => held = starts.send(Instant::now()).ok().map(|()| assignment.attempt),
                Some(_) => {}
                None => return,
            },
        }
    }
}

async fn submit(client: &Client, cases: &str, arches: &[&str]) {
    let request = Request {
        project_file: None,
        notes: Vec::new(),
        project: "toy".into(),
        repo: None,
        goal: Goal::Run { revision: "HEAD".into() },
        cases: vec![CaseChoice::Named(cases.into())],
        probes: Vec::new(),
        tags: Vec::new(),
        toolchain: Default::default(),
        options: Options {
            no_skip: true,
            arches: arches.iter().map(|arch| arch.parse().unwrap()).collect(),
            ..Options::default()
        },
    };
    client.runs().submit_run(SubmitRunRequest { request_json: to_json(&request) }).await.unwrap();
}

fn print_waits(waits: &mut [Duration]) {
    waits.sort();
    let (count, [median, p99]) = (waits.len(), [50, 99].map(|percent| waits[waits.len() * percent / 100 - 1]));
    println!("from a run's submission to an idle agent's start, {count} times: median {median:.1?}, p99 {p99:.1?}");
}

/// Returns jobs a second: at first, and up to the last report.
async fn measure(queued: usize, all_waits: &mut Vec<Duration>) -> [f64; 2] {
    let (mut world, database) = (World::new(), farm_testbed::Postgres::start());
    let cases = (0..JOBS_PER_RUN / 4)
        .map(|case| format!("[cases.c{case}]\nproject = 'toy'\ncommand = ['true', '{case}']\nchecks = ['build']\n"));
    world.write(
        "home/config.toml",
        &format!(
            "[projects.toy]\nrepo = '../toy'\ninclude = ['include']\nderive = false\n{}",
            cases.collect::<String>()
        ),
    );
    world.env.push(("FARM_DATABASE_URL", database.url()));
    let controller = world.controller();
    let (address, open, (starts, mut started)) =
        (controller.address("gRPC"), watch::Sender::new(true), mpsc::unbounded_channel());
    let mut agents = tokio::task::JoinSet::new();
    for _ in 0..AGENTS {
        agents.spawn(agent(address.clone(), open.subscribe(), starts.clone()));
        // All at once would overflow the listener's backlog, and unlike real agents these do not dial again.
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let count = |rows: &str| database.query(&format!("SELECT count(*) FROM {rows}")).parse::<usize>().unwrap();
    wait_until(|| count("agents") == AGENTS, || controller.stderr());
    let (client, mut waits) = (Client::new(&address, Token::new(TOKEN).ok(), None).unwrap(), Vec::new());
    for _ in 0..300 {
        let sent = Instant::now();
        submit(&client, "c0", &["sm_90"]).await;
        waits.push(started.recv().await.unwrap() - sent);
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    print_waits(&mut waits);
    all_waits.extend(waits);

    open.send_replace(false);
    stream::iter(0..(queued + AGENTS) / JOBS_PER_RUN).for_each_concurrent(4, |_| submit(&client, "c*", &[])).await;
    wait_until(|| count("jobs WHERE state = 'queued'") == queued, || controller.stderr());
    assert_eq!(std::iter::from_fn(|| started.try_recv().ok()).count(), AGENTS);
    open.send_replace(true);
    let began = Instant::now();
    for _ in 0..TIMED {
        started.recv().await.unwrap();
    }
    let rate = TIMED as f64 / began.elapsed().as_secs_f64();
    while count("runs WHERE state = 'running'") > 0 {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    let whole = (queued + AGENTS) as f64 / began.elapsed().as_secs_f64();
    let status = std::fs::read_to_string(format!("/proc/{}/status", controller.child.id())).unwrap();
    let peak: u64 = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert_eq!(count("attempts WHERE state <> 'done'"), 0);
    println!(
        "{queued} queued: {rate:.0} jobs a second at first, {whole:.0} up to the last report; the controller's peak is {} MB",
        peak * 1024 / 1_000_000
    );
    [rate, whole]
}

#[tokio::main]
async fn main() {
    let most = nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE).unwrap().1;
    nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE, most, most).unwrap();
    let (mut rounds, mut waits) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        rounds.push((measure(10_000, &mut waits).await, measure(100_000, &mut waits).await));
    }
    print_waits(&mut waits);
    for (index, name) in ["at first", "up to the last report"].into_iter().enumerate() {
        let mut ratios: Vec<_> = rounds.iter().map(|(short, long)| long[index] / short[index]).collect();
        ratios.sort_by(f64::total_cmp);
        println!("ratio {name}: median {:.2} of {ratios:.2?}", ratios[ROUNDS / 2]);
    }
}
