//! Two controllers on PostgreSQL and S3, and twenty agents, while parts of the farm die at random.

use crate::{fake_github::*, harness::*, stage::*};
use farm_testbed::{Postgres, S3, free_port};
use nix::sys::signal::{SIGCONT, SIGSTOP};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use std::{thread::sleep, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};

const PULLS: u64 = 26;
const CASES: usize = 20;

#[derive(Clone, Copy, Debug)]
enum Blow {
    KillAgent,
    PauseAgent,
    CutConnections,
    KillLeader,
    CrashDatabase,
}

/// Spreads connections over the controllers, as a Service does. Returns its address, and what cuts them all.
fn balance(stage: &Stage, ports: [u16; 2]) -> (String, watch::Sender<()>) {
    let (listener, cut) =
        (stage.github.runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap(), watch::Sender::new(()));
    let (address, cuts) = (listener.local_addr().unwrap().to_string(), cut.clone());
    stage.github.runtime.spawn(async move {
        for port in ports.into_iter().cycle() {
            let (mut agent, mut cut) = (listener.accept().await.unwrap().0, cuts.subscribe());
            tokio::spawn(async move {
                let Ok(mut controller) = TcpStream::connect(("127.0.0.1", port)).await else { return };
                [&agent, &controller].iter().for_each(|stream| drop(stream.set_nodelay(true)));
                tokio::select! { _ = tokio::io::copy_bidirectional(&mut agent, &mut controller) => {}, _ = cut.changed() => {} }
            });
        }
    });
    (address, cut)
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; .ci/run installs them and runs this"]
fn no_job_is_lost_or_counted_twice_and_no_comment_is_doubled() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut stage, mut database, s3, mut random) =
        (Stage::new(), Postgres::start(), S3::start(), StdRng::seed_from_u64(seed));
    crate::gpu::toolkit_root();
    let cases = (0..CASES).map(|case| {
        format!("[cases.c{case}]\nproject = 'toy'\narch = ['sm_90']\ncommand = ['sh', 'test.sh', '{case}']\n")
    });
    let watch = format!("post = true\nmerged = false\ncases = ['c*']\n{}", cases.collect::<String>());
    stage.configure("timeout_seconds = 5", &watch);
    stage
        .world
        .commit(&[("test.sh", "sleep 0.5; if [ -e number ]; then echo \"FAIL: in pull $(cat number)\"; exit 1; fi")]);
    let ports = [free_port(), free_port()];
    let (address, cut) = balance(&stage, ports);
    stage.world.env.extend([
        ("FARM_DATABASE_URL", database.url()),
        ("FARM_TOKEN", TOKEN.into()),
        ("FARM_SERVER", address),
    ]);
    stage.world.env.extend(s3.variables());
    let controller = |index: usize| {
        let line = format!(
            "--grpc 127.0.0.1:{} --http 127.0.0.1:0 --home home{index} --config home/config.toml",
            ports[index]
        );
        stage.world.start_with(CONTROLLER, &line, &[("HOSTNAME", &index.to_string())])
    };
    let agent = || stage.world.start(AGENT, "--jobs 1");
    let (mut controllers, mut agents) = ([0, 1].map(|index| Some(controller(index))), [(); 20].map(|()| agent()));
    agents.iter().for_each(|agent| agent.wait_for("connected"));
    (1..=PULLS).for_each(|number| drop(stage.push(number, MAINTAINER, GOOD)));

    let mut blows = [
        &[Blow::KillAgent; 12][..],
        &[Blow::PauseAgent; 4],
        &[Blow::CutConnections; 4],
        &[Blow::KillLeader; 3],
        &[Blow::CrashDatabase],
    ]
    .concat();
    blows.shuffle(&mut random);
    for (index, blow) in blows.iter().enumerate() {
        let is_due = || {
            sleep(Duration::from_millis(300));
            let done: usize = database.query("SELECT count(*) FROM attempts WHERE state = 'done'").parse().unwrap();
            done >= 2000 * (index + 1) / (blows.len() + 1)
        };
        wait_until(is_due, || controllers.iter().flatten().map(Background::stderr).collect());
        let victim = &mut agents[random.random_range(0..20)];
        match blow {
            Blow::KillAgent => *victim = agent(),
            Blow::PauseAgent => {
                victim.signal(SIGSTOP);
                sleep(Duration::from_secs(6));
                victim.signal(SIGCONT);
            }
            Blow::CutConnections => cut.send_replace(()),
            Blow::KillLeader => {
                let leader =
                    usize::from(database.query("SELECT holder FROM leases WHERE name = 'leader'").starts_with('1'));
                controllers[leader] = None;
                controllers[leader] = Some(controller(leader));
            }
            Blow::CrashDatabase => database.crash(|| sleep(Duration::from_secs(6))),
        }
    }
    stage.controller = controllers[0].take();
    stage.settle();

    for number in 1..=PULLS {
        let comment = stage.comment(number);
        assert_has(&comment, &format!("**Kernelfarm: failure of c0 on sm_90, {} more findings**", CASES - 1));
        assert_has(&comment, &format!("FAIL: in pull {number}**"));
    }
    assert_eq!(stage.runs().len(), PULLS as usize);
    // Each comment is written with the first finding, unless its run has ended by then, and again at the end.
    assert!(stage.github.writes() <= 2 * PULLS as usize, "{} writes", stage.github.writes());
    let count = |rows: &str| database.query(&format!("SELECT count(*) FROM {rows}")).parse::<usize>().unwrap();
    let results = "(SELECT count(*) FROM attempts WHERE job_id = jobs.id AND attempts.state = 'done')";
    assert_eq!(count(&format!("jobs WHERE state <> 'done' OR attempts > 0 AND {results} <> 1")), 0);
    let (jobs, failed) = (count("jobs WHERE attempts > 0"), count("attempts WHERE state = 'failed'"));
    println!("seed {seed}: {jobs} jobs, {failed} attempts failed and were repeated");
    assert!(jobs >= 2000 && failed >= 5);
    assert_has(&stage.world.farmctl("logs 1 host-run c19").stdout, "FAIL: in pull");
    assert!(
        s3.folder.path().join("data/farm/blobs").exists()
            && stage.world.path("home0/blobs").read_dir().unwrap().count() == 0
    );
}
