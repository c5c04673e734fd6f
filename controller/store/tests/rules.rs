//! The store's rules, on SQLite and on PostgreSQL.

use farm_model::{
    Action, Digest, Execute, Executed, Job, Offer, OutboxEntry, Outcome, Place, Priority, Product, Queue, Run, Task,
    TaskKind, Thread, Tier, outbox::AfterRun,
};
use farm_report::Report;
use farm_store::*;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use std::collections::{HashMap, HashSet};

/// A stored request and job. They also prove that documents of this shape still open.
const RUN: &str = include_str!("data/run.json");
const JOB: &str = include_str!("data/job.json");
const HOUR: i64 = 3_600_000;

macro_rules! on_both {
    ($($rule:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $rule() {
                let home = tempfile::tempdir().unwrap();
                super::$rule(super::Store::open(home.path(), &Default::default(), "").await.unwrap()).await;
            }
        )*}
        mod postgres {$(
            #[tokio::test]
            #[ignore = "needs PostgreSQL; .ci/run installs it and runs this"]
            async fn $rule() {
                let (home, server) = (tempfile::tempdir().unwrap(), farm_testbed::Postgres::start());
                let places = super::Places { database: Some(server.url()), blobs: None };
                super::$rule(super::Store::open(home.path(), &places, "").await.unwrap()).await;
            }
        )*}
    };
}

on_both!(
    every_job_ends_once_whatever_agents_do,
    a_job_that_is_added_again_stays_as_it_was,
    agents_that_claim_at_once_get_different_jobs,
    a_renewed_lease_holds_and_a_cancelled_run_takes_no_result,
    a_person_goes_first_and_a_large_run_starves_nobody,
    the_least_recently_used_blobs_go_but_none_that_a_run_may_need,
    an_unmerged_outcome_serves_its_own_tier_alone,
    a_run_has_one_driver_and_one_end_and_is_forgotten_in_time,
    a_task_is_done_once,
    an_urgent_job_goes_first_among_those_of_its_priority,
    runs_are_found_by_their_words_and_their_result,
    an_upload_of_many_pieces_becomes_one_blob,
    jobs_are_counted_settled_and_removed,
    an_agent_that_is_cut_off_keeps_its_job_and_its_drain,
);

fn queue_named(name: &str) -> Queue {
    format!("core/merged/{name}").parse().unwrap()
}

fn request(priority: Priority) -> Run {
    serde_json::from_str::<Run>(RUN).unwrap().serving(priority, String::new(), String::new(), Default::default())
}

async fn run_with_jobs(store: &Store, priority: Priority, queues: &[&str], count: u32) -> RunId {
    let run = store.create_run("driver", &request(priority), Millis(0)).await.unwrap();
    let Job::Execute(job) = serde_json::from_str(JOB).unwrap() else { panic!() };
    let new = |round| NewJob {
        job: Job::Execute(Execute { round, ..job.clone() }),
        queue: queue_named(queues[round as usize % queues.len()]),
        trees: Default::default(),
        outcome: None,
    };
    store.append_jobs(run, &(0..count).map(new).collect::<Vec<_>>(), &Backlog::new(), Millis(0)).await.unwrap();
    run
}

fn outcome(mark: i64) -> Outcome {
    Outcome { seconds: mark as f64, ..Outcome::undone(Product::Executed(Executed::default())) }
}

async fn claim(store: &Store, agent: &str, queue: &str, now: i64) -> Option<Lease> {
    store.claim(&[agent], &[queue_named(queue)], Millis(now), Millis(now + 30)).await.unwrap().pop()
}

async fn end(store: &Store, agent: &str, attempt: AttemptId, result: std::result::Result<Outcome, String>) -> bool {
    !store.end_attempts(&[Ending { agent: agent.into(), attempt, result }]).await.unwrap().is_empty()
}

async fn every_job_ends_once_whatever_agents_do(store: Store) {
    for seed in 0..10 {
        let (mut random, run) =
            (StdRng::seed_from_u64(seed), run_with_jobs(&store, Priority::Person, &["even", "odd"], 12).await);
        let (mut leases, mut accepted, mut now) = (Vec::new(), HashMap::new(), 0);
        while store.jobs(run).await.unwrap().iter().any(|job| job.state != JobState::Done) {
            now += 1;
            let agent = *["even", "odd"].choose(&mut random).unwrap();
            match (random.random_range(0..5), leases.choose(&mut random).cloned()) {
                (0, _) => drop(store.expire_leases(Millis(now)).await.unwrap()),
                (1, Some((_, attempt, _))) => drop(end(&store, agent, attempt, Err("fault".into())).await),
                (2 | 3, Some((owner, attempt, round))) => {
                    if end(&store, agent, attempt, Ok(outcome(attempt.0))).await {
                        assert_eq!(agent, owner, "an agent ended another's attempt");
                        assert_eq!(accepted.insert(round, attempt.0), None, "a job was counted twice");
                    }
                }
                _ => {
                    let Some(lease) = claim(&store, agent, agent, now).await else { continue };
                    let Job::Execute(job) = serde_json::from_str(&lease.job_json).unwrap() else { panic!() };
                    assert_eq!(agent, ["even", "odd"][job.round as usize % 2]);
                    leases.push((agent, lease.attempt, job.round));
                }
            }
        }
        for (round, row) in store.jobs(run).await.unwrap().iter().enumerate() {
            let (_, stored) = store.outcomes(&[row.id]).await.unwrap().remove(&row.id).unwrap();
            assert!(i64::from(row.attempts) <= MAX_ATTEMPTS);
            match accepted.get(&(round as u32)) {
                Some(&mark) => assert_eq!(stored, outcome(mark)),
                None => assert!(matches!(stored.product, Product::Fault(_)) && i64::from(row.attempts) == MAX_ATTEMPTS),
            }
        }
    }
}

async fn a_job_that_is_added_again_stays_as_it_was(store: Store) {
    let run = store.create_run("driver", &request(Priority::Person), Millis(0)).await.unwrap();
    let Job::Execute(job) = serde_json::from_str(JOB).unwrap() else { panic!() };
    let new = |(round, folder): &(u32, &str)| NewJob {
        job: Job::Execute(Execute { round: *round, ..job.clone() }),
        queue: queue_named("queue"),
        trees: [(folder.to_string(), Digest::of(folder.as_bytes()))].into(),
        outcome: None,
    };
    for jobs in [&[(0, "a"), (1, "b")][..], &[(1, "late"), (2, "c"), (2, "twice")], &[(0, "late")]] {
        store.append_jobs(run, &Vec::from_iter(jobs.iter().map(new)), &Backlog::new(), Millis(0)).await.unwrap();
    }
    for expected in [(0, "a"), (1, "b"), (2, "c")] {
        let (lease, job) = (claim(&store, expected.1, "queue", 1).await.unwrap(), new(&expected));
        assert_eq!((lease.job_json, &lease.trees), (serde_json::to_string(&job.job).unwrap(), &job.trees));
        let inputs = job.job.inputs().into_iter().chain(job.trees.values()).cloned().collect();
        assert_eq!(store.inputs_of(expected.1).await.unwrap(), inputs);
    }
    assert!(claim(&store, "agent", "queue", 1).await.is_none());
}

async fn agents_that_claim_at_once_get_different_jobs(store: Store) {
    run_with_jobs(&store, Priority::Person, &["q"], 120).await;
    let agents = (0..6).map(|_| store.clone()).map(|store| async move {
        let mut jobs = Vec::new();
        while let leases @ [_, ..] =
            &store.claim(&["a"; 3], &[queue_named("q")], Millis(0), Millis(9)).await.unwrap()[..]
        {
            jobs.extend(leases.iter().map(|lease| lease.job_json.clone()));
        }
        jobs
    });
    let jobs = tokio::task::JoinSet::from_iter(agents).join_all().await.concat();
    assert_eq!((jobs.len(), HashSet::<_>::from_iter(&jobs).len()), (120, 120));
}

async fn a_renewed_lease_holds_and_a_cancelled_run_takes_no_result(store: Store) {
    let run = run_with_jobs(&store, Priority::Person, &["q"], 3).await;
    let attempt = claim(&store, "a", "q", 0).await.unwrap().attempt;
    store.renew(&[attempt], Millis(60)).await.unwrap();
    assert_eq!(store.expire_leases(Millis(40)).await.unwrap(), []);
    assert!(store.stop_run(run, "cancelled", Millis(41)).await.unwrap());
    assert!(!end(&store, "a", attempt, Ok(outcome(1))).await);
    assert!(claim(&store, "a", "q", 42).await.is_none());
}

async fn a_person_goes_first_and_a_large_run_starves_nobody(store: Store) {
    let background = run_with_jobs(&store, Priority::Background, &["q"], 2).await;
    run_with_jobs(&store, Priority::PullRequest, &["q"], 200).await;
    for _ in 0..20 {
        claim(&store, "a", "q", 0).await.unwrap();
    }
    let small = run_with_jobs(&store, Priority::PullRequest, &["q"], 4).await;
    let person = run_with_jobs(&store, Priority::Person, &["q"], 2).await;
    assert_eq!(store.queued_jobs(1000).await.unwrap(), [(queue_named("q"), 188)].into());
    let mut order = Vec::new();
    while let Some(lease) = claim(&store, "a", "q", 0).await {
        order.push(lease.run);
    }
    assert_eq!((&order[..2], &order[186..]), (&[person; 2][..], &[background; 2][..]));
    assert!(order.iter().rposition(|run| *run == small) < Some(24), "{order:?}");
}

async fn the_least_recently_used_blobs_go_but_none_that_a_run_may_need(store: Store) {
    let (run, mut blobs) = (run_with_jobs(&store, Priority::Person, &["q"], 0).await, Vec::new());
    for number in 0..4 {
        blobs.push(store.put_blob(vec![number; 100], Millis(i64::from(number) * HOUR)).await.unwrap());
    }
    store.touch_blob(&blobs[0], Millis(5 * HOUR)).await.unwrap();
    let left = async |cutoff| {
        store.evict(250, Millis(cutoff), Millis(9 * HOUR)).await.unwrap();
        let mut left = Vec::new();
        for blob in &blobs {
            left.push(store.blob(blob).await.unwrap().is_some());
        }
        left
    };
    assert_eq!(left(0).await, [true; 4]);
    store.stop_run(run, "cancelled", Millis(HOUR)).await.unwrap();
    assert_eq!(left(0).await, [true, false, false, true]);
    assert_eq!(left(4 * HOUR).await, [true, false, false, false]);
}

async fn an_unmerged_outcome_serves_its_own_tier_alone(store: Store) {
    let key = |tier| CacheKey { recipe: Digest::of(b"recipe"), tier, build: None };
    let seconds =
        async |tier| store.cached_outcome(&key(tier), |_| true, Millis(0)).await.unwrap().map(|found| found.seconds);
    store.cache_outcome(&key(Tier::unmerged("1")), &outcome(1), Millis(0)).await.unwrap();
    assert_eq!(seconds(Tier::unmerged("1")).await, Some(1.0));
    assert_eq!((seconds(Tier::unmerged("2")).await, seconds(Tier::MERGED).await), (None, None));
    store.cache_outcome(&key(Tier::MERGED), &outcome(2), Millis(0)).await.unwrap();
    assert_eq!(seconds(Tier::unmerged("2")).await, Some(2.0));
}

async fn a_run_has_one_driver_and_one_end_and_is_forgotten_in_time(store: Store) {
    let run = run_with_jobs(&store, Priority::Person, &["q"], 1).await;
    assert!(store.hold("driver", "driver", Millis(0), Millis(10)).await.unwrap());
    assert!(!store.hold("driver", "other", Millis(5), Millis(15)).await.unwrap());
    assert_eq!(store.adopt_runs("other", Millis(5)).await.unwrap(), []);
    assert_eq!(store.adopt_runs("other", Millis(11)).await.unwrap(), [run]);

    let place =
        Place { comment_name: String::new(), number: 1, thread: Thread::Report, slot: "check".into(), head: None };
    let entry = OutboxEntry {
        watch: None,
        repo: "a/b".into(),
        action: Action::Comment { place, body: "Hi".into(), quiet: false },
    };
    let (then, asked) = (AfterRun { outbox: vec![entry], ..Default::default() }, request(Priority::Person));
    for is_first in [true, false] {
        assert_eq!(store.finish_run(run, &asked, &Report::default(), &then, Millis(20)).await.unwrap(), is_first);
    }
    let row = store.next_in_outbox(Millis(20)).await.unwrap().unwrap();
    assert!(
        store.begin_delivery(&row, Millis(90)).await.unwrap() && !store.begin_delivery(&row, Millis(90)).await.unwrap()
    );
    assert!(store.next_in_outbox(Millis(21)).await.unwrap().is_none());

    store.forget_before(Millis(20)).await.unwrap();
    assert_eq!(store.report(run).await.unwrap(), Some(Report::default()));
    store.forget_before(Millis(HOUR)).await.unwrap();
    assert!(store.run(run).await.unwrap().is_none() && store.jobs(run).await.unwrap().is_empty());
    assert_eq!(store.thread(&row).await.unwrap().len(), 1, "what is still owed is kept");
}

async fn a_task_is_done_once(store: Store) {
    let task = [Task { project: "toy".into(), key: "it's".into(), kind: TaskKind::Branch }];
    store.add_tasks(&task, &[Mark { name: "tip".into(), value: "a".into() }], "", Millis(0)).await.unwrap();
    let row = store.due_tasks(Millis(0), 1).await.unwrap().remove(0);
    let effects = Effects { run: Some(request(Priority::Background)), ..Effects::default() };
    for is_first in [true, false] {
        assert_eq!(store.finish_task(&row, &effects, "driver", Millis(1)).await.unwrap().is_some(), is_first);
    }
    store.add_tasks(&task, &[], "", Millis(2)).await.unwrap();
    assert!(store.due_tasks(Millis(3), 1).await.unwrap().is_empty());
    assert_eq!(store.mark("tip").await.unwrap().unwrap(), "a");
}

async fn an_agent_that_is_cut_off_keeps_its_job_and_its_drain(store: Store) {
    run_with_jobs(&store, Priority::Person, &["q"], 1).await;
    store.welcome_agent("a", 1, "pod", &Offer::default(), Millis(0)).await.unwrap();
    assert_eq!(store.offers(Millis(0)).await.unwrap(), [(Offer::default(), 1)]);
    claim(&store, "a", "q", 7).await.unwrap();
    store.advance_agent("a", AgentState::Draining).await.unwrap();
    store.lost_agent("a", 1).await.unwrap();
    store.forget_agents(Millis(HOUR)).await.unwrap();
    assert!(store.agents(Millis(0)).await.unwrap().is_empty());
    let known = store.agents_in_pods().await.unwrap().remove(0);
    assert_eq!((known.running, known.last_job), (1, Millis(7)));
    store.welcome_agent("a", 2, "pod", &Offer::default(), Millis(9)).await.unwrap();
    store.lost_agent("a", 1).await.unwrap();
    assert_eq!(store.agents(Millis(0)).await.unwrap()[0].state, AgentState::Draining);
}

async fn an_upload_of_many_pieces_becomes_one_blob(store: Store) {
    for pieces in [0, 1, 20] {
        let content: Vec<u8> = (0..pieces).flat_map(|piece| vec![piece; 1 << 20]).collect();
        let mut upload = store.begin_upload().unwrap();
        for piece in content.chunks(1 << 20) {
            upload.append(piece).await.unwrap();
        }
        let digest = store.finish_upload(upload, Millis(0)).await.unwrap();
        assert!(store.touch_blob(&digest, Millis(1)).await.unwrap());
        assert!(store.blob(&digest).await.unwrap() == Some(content));
    }
}

async fn jobs_are_counted_settled_and_removed(store: Store) {
    let run = run_with_jobs(&store, Priority::Person, &["q"], 4).await;
    let ids = store.job_ids(run).await.unwrap();
    let lease = claim(&store, "a", "q", 0).await.unwrap();
    assert_eq!(store.settle_jobs(&ids[..2], &outcome(1)).await.unwrap(), 1, "an agent holds the first");
    assert_eq!(store.started_jobs(&ids).await.unwrap(), [(ids[0], JobState::Leased), (ids[1], JobState::Done)].into());
    let running = vec![store.jobs(run).await.unwrap().remove(0).label];
    assert_eq!(store.count_jobs(run).await.unwrap(), JobCounts { all: 4, done: 1, running });

    store.remove_jobs(&ids[..2]).await.unwrap();
    assert_eq!(store.job_ids(run).await.unwrap(), ids[2..]);
    assert!(store.running_attempts().await.unwrap().is_empty());
    assert!(!end(&store, "a", lease.attempt, Ok(outcome(2))).await);
}

#[tokio::test]
async fn a_damaged_blob_is_never_served_and_is_written_again() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path(), &Places::default(), "").await.unwrap();
    let put = async || store.put_blob(b"sound".into(), Millis(0)).await.unwrap();
    let digest = put().await;
    let file = home.path().join("blobs").join(&digest.as_str()[..2]).join(digest.as_str());
    for damaged in ["", "s0und"] {
        std::fs::write(&file, damaged).unwrap();
        assert_eq!(store.blob(&digest).await.unwrap(), None);
        assert!(!store.touch_blob(&digest, Millis(0)).await.unwrap() && !file.exists());
        put().await;

        std::fs::write(&file, damaged).unwrap();
        put().await;
        assert_eq!(std::fs::read(&file).unwrap(), b"sound");

        std::fs::write(&file, damaged).unwrap();
        assert_eq!(store.blob_part(&digest, None, 100).await.unwrap(), None);
        put().await;
    }
    std::fs::write(&file, "").unwrap();
    assert!(!store.touch_blob(&digest, Millis(0)).await.unwrap());
}

async fn an_urgent_job_goes_first_among_those_of_its_priority(store: Store) {
    let person = run_with_jobs(&store, Priority::Person, &["a"], 1).await;
    let run = run_with_jobs(&store, Priority::PullRequest, &["a"], 40).await;
    let Job::Execute(Execute { target, program, .. }) = serde_json::from_str(JOB).unwrap() else { panic!() };
    let urgent = serde_json::json!({ "time": {
        "target": target, "head": program, "is_urgent": true,
        "gpu": { "capability": 90, "model": "H100", "driver": "580" },
        "policy": farm_model::Policy { threshold: Default::default(), alarm_rate: 0.01 },
    } });
    let job = serde_json::from_value(urgent).unwrap();
    let new = NewJob { job, queue: queue_named("a"), trees: Default::default(), outcome: None };
    store.append_jobs(run, &[new], &[(queue_named("a"), 40)].into(), Millis(0)).await.unwrap();
    let leases = store.claim(&["one", "other"], &[queue_named("a")], Millis(1), Millis(HOUR)).await.unwrap();
    assert_eq!(leases[0].run, person);
    assert!(serde_json::from_str::<Job>(&leases[1].job_json).unwrap().is_urgent());
}

async fn runs_are_found_by_their_words_and_their_result(store: Store) {
    let mut runs = Vec::new();
    for label in ["#68 Tune 100% of it", "#6811 Tune_it"] {
        let run = request(Priority::Person).serving(Priority::Person, label.into(), String::new(), Default::default());
        runs.push(store.create_run("driver", &run, Millis(0)).await.unwrap());
    }
    store.stop_run(runs[0], "cancelled", Millis(1)).await.unwrap();
    for (text, result, expected) in [
        ("TUNE", "", vec![runs[1], runs[0]]),
        ("68", "", vec![runs[0]]),
        ("% cancelled", "", vec![runs[0]]),
        ("tune_ \0", "running", vec![runs[1]]),
        ("", "clean", vec![]),
    ] {
        let found = store.find_runs(&RunSearch { text, result }, Paging::DownFrom(RunId(i64::MAX)), 10).await;
        assert_eq!(found.unwrap(), expected, "{text}");
    }
}
