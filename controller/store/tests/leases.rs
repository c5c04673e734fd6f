//! Leases and fencing on a real database, under a seeded mix of everything that agents can do.

use farm_core::{
    job::{Executed, Job, Outcome, Product},
    request::Run,
};
use farm_store::{JobState, MAX_ATTEMPTS, Millis, NewJob, RunId, Store};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use std::collections::HashMap;

/// A stored request and job. They also prove that documents of this shape still open.
const RUN: &str = include_str!("data/run.json");
const JOB: &str = include_str!("data/job.json");

async fn store_with_jobs(home: &std::path::Path, count: u32) -> (Store, RunId) {
    let store = Store::open(home).await.unwrap();
    let run = store.create_run("", &serde_json::from_str::<Run>(RUN).unwrap(), Millis(0)).await.unwrap();
    let Job::Execute(job) = serde_json::from_str(JOB).unwrap() else { panic!() };
    let new = |round| NewJob {
        job: Job::Execute(farm_core::job::Execute { round, ..job.clone() }),
        queue: ["even", "odd"][round as usize % 2].into(),
        trees: Default::default(),
        outcome: None,
    };
    store.add_jobs(run, &(0..count).map(new).collect::<Vec<_>>(), Millis(0)).await.unwrap();
    (store, run)
}

fn outcome(mark: i64) -> Outcome {
    Outcome { product: Product::Executed(Executed::default()), log: None, seconds: mark as f64, reused: false }
}

#[tokio::test]
async fn every_job_ends_once_whatever_agents_do() {
    for seed in 0..10 {
        let (home, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(seed));
        let (store, run) = store_with_jobs(home.path(), 12).await;
        let (mut leases, mut accepted, mut now) = (Vec::new(), HashMap::new(), 0);
        while store.jobs(run).await.unwrap().iter().any(|job| job.state != JobState::Done) {
            now += 1;
            let agent = *["even", "odd"].choose(&mut random).unwrap();
            match (random.random_range(0..5), leases.choose(&mut random).cloned()) {
                (0, _) => drop(store.expire_leases(Millis(now)).await.unwrap()),
                (1, Some((_, attempt, _))) => drop(store.end_attempt(agent, attempt, Err("fault")).await.unwrap()),
                (2 | 3, Some((owner, attempt, round))) => {
                    if store.end_attempt(agent, attempt, Ok(&outcome(attempt.0))).await.unwrap() {
                        assert_eq!(agent, owner, "an agent ended another's attempt");
                        assert_eq!(accepted.insert(round, attempt.0), None, "a job was counted twice");
                    }
                }
                _ => {
                    let Some(lease) = store.claim(agent, &[agent.into()], Millis(now), Millis(now + 30)).await.unwrap()
                    else {
                        continue;
                    };
                    let Job::Execute(job) = serde_json::from_str(&lease.job_json).unwrap() else { panic!() };
                    assert_eq!(agent, ["even", "odd"][job.round as usize % 2]);
                    leases.push((agent, lease.attempt, job.round));
                }
            }
        }
        for (round, row) in store.jobs(run).await.unwrap().iter().enumerate() {
            let (_, stored) = store.outcome(row).await.unwrap();
            assert!(i64::from(row.attempts) <= MAX_ATTEMPTS);
            match accepted.get(&(round as u32)) {
                Some(&mark) => assert_eq!(stored, outcome(mark)),
                None => assert!(matches!(stored.product, Product::Fault(_)) && i64::from(row.attempts) == MAX_ATTEMPTS),
            }
        }
    }
}

#[tokio::test]
async fn a_renewed_lease_holds_and_a_cancelled_run_takes_no_result() {
    let home = tempfile::tempdir().unwrap();
    let (store, run) = store_with_jobs(home.path(), 3).await;
    let queues = ["even".to_owned()];
    let attempt = store.claim("a", &queues, Millis(0), Millis(10)).await.unwrap().unwrap().attempt;
    store.renew("a", attempt, Millis(30)).await.unwrap();
    assert_eq!(store.expire_leases(Millis(20)).await.unwrap(), 0);
    assert!(store.stop_run(run, "cancelled", Millis(21)).await.unwrap());
    assert!(!store.end_attempt("a", attempt, Ok(&outcome(1))).await.unwrap());
    assert!(store.claim("a", &queues, Millis(22), Millis(40)).await.unwrap().is_none());
}

#[tokio::test]
async fn the_least_recently_used_blobs_go_but_none_that_a_run_may_need() {
    let home = tempfile::tempdir().unwrap();
    let (store, run) = store_with_jobs(home.path(), 0).await;
    let (hour, mut blobs) = (3_600_000, Vec::new());
    for number in 0..4 {
        blobs.push(store.put_blob(vec![number; 100], Millis(i64::from(number) * hour)).await.unwrap());
    }
    store.touch_blob(&blobs[0], Millis(5 * hour)).await.unwrap();
    let left = async || {
        store.evict(250, Millis(9 * hour)).await.unwrap();
        let mut left = Vec::new();
        for blob in &blobs {
            left.push(store.blob(blob).await.unwrap().is_some());
        }
        left
    };
    assert_eq!(left().await, [true; 4]);
    store.stop_run(run, "cancelled", Millis(hour)).await.unwrap();
    assert_eq!(left().await, [true, false, false, true]);
}
