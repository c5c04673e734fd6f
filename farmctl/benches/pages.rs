//! How long each page takes, with 10,000 runs, a million timings and a log of 100 MB in the store.
#![allow(dead_code, reason = "it uses a part of the tests' harness")]

#[path = "../tests/system/harness.rs"]
mod harness;

use farm_core::{
    model::{Execute, Job, OnMain, Outcome, Product, Report, Row, RowVerdict, Timing},
    render::consequences::Consequences,
};
use farm_store::{Millis, NewJob, Places, RunId, Store};
use harness::*;
use std::time::Instant;

const RUNS: i64 = 10_000;
const ROWS: i64 = 100;

/// Copies the world's first run, which is real. The last copy gets a thousand jobs, each with the large log.
async fn fill(world: &World, places: &Places) -> farm_store::Result<(RunId, i64)> {
    let store = Store::open(&world.path("home"), places, "").await?;
    let (run, real, now) = (store.request(RunId(1)).await?, store.report(RunId(1)).await?.unwrap(), Millis::now());
    let mut outcomes = store.outcomes(&Vec::from_iter(1..20)).await?.into_values();
    let job = outcomes.find_map(|(job, _)| if let Job::Execute(job) = job { Some(job) } else { None }).unwrap();
    let log =
        store.put_blob("========= Invalid __global__ read of size 4 bytes\n".repeat(2_000_000).into(), now).await?;
    let mut id = RunId(0);
    for number in 0..RUNS {
        let timing = |row| {
            let verdict = if (number + row) % 50 == 0 { RowVerdict::Slower } else { RowVerdict::Same };
            let row =
                Row { verdict, base_us: Some(100.0), ..Row::alone(&format!("row {row}"), 100.0 + (number % 7) as f64) };
            Timing {
                case: "asks".into(),
                arch: "sm_90".parse().ok(),
                gpu: "H100".into(),
                row,
                about: Default::default(),
                reproduce: None,
            }
        };
        let then = Consequences {
            on_main: Some(OnMain { committed_unix: number, parent: String::new() }),
            ..Default::default()
        };
        id = store.create_run("filler", &run, now).await?;
        let jobs = (0..if number + 1 == RUNS { 1000 } else { 10 }).map(|round| NewJob {
            job: Job::Execute(Execute { round, ..job.clone() }),
            queue: "core/merged/any".parse().unwrap(),
            trees: Default::default(),
            outcome: Some(Outcome { log: Some(log.clone()), ..Outcome::undone(Product::Executed(Default::default())) }),
        });
        store.append_jobs(id, &Vec::from_iter(jobs), &Default::default(), now).await?;
        let report = Report { timings: (0..ROWS).map(timing).collect(), ..real.clone() };
        store.finish_run(id, &run, &report, &then, now).await?;
    }
    Ok((id, store.jobs(id).await?[0].id))
}

fn main() {
    let mut world = World::new();
    world.header(WRONG);
    world.check("--case asks", 1);
    world.json("bisect --project toy --good HEAD~1 --bad HEAD --case asks", 0);
    let (run, job) = tokio::runtime::Runtime::new().unwrap().block_on(fill(&world, &Places::default())).unwrap();
    let controller = world.controller();
    let (home, client) = (controller.address("pages"), http());
    let fixed =
        ["/", "/?from=5000", "/runs/2", "/benchmarks", "/benchmarks/1", "/known", "/agents", "/outbox", "/metrics"];
    for path in fixed.map(String::from).into_iter().chain([format!("/runs/{run}"), format!("/runs/{run}/jobs/{job}")]) {
        let mut bytes = 0;
        let times = (0..10).map(|_| {
            let began = Instant::now();
            let page = client.get(format!("http://{home}{path}")).bearer_auth(TOKEN).send().unwrap();
            bytes = page.error_for_status().unwrap().bytes().unwrap().len();
            began.elapsed()
        });
        println!("{path:28} worst of 10 {:>8.1?}, {} kB", times.max().unwrap(), bytes / 1000);
    }
}
