//! What watching costs in GitHub's quota, and how soon a webhook leads to a job.
#![allow(dead_code, unused_imports, reason = "it uses a part of the tests' harness")]

#[path = "../tests/system/fake_github/mod.rs"]
mod fake_github;
#[path = "../tests/system/harness.rs"]
mod harness;
#[path = "../tests/system/stage.rs"]
mod stage;

use fake_github::MAINTAINER;
use farm_store::Millis;
use harness::*;
use stage::*;

/// An hour's polls, at the default of one a minute.
const POLLS: usize = 60;

fn quota(age_hours: i64) {
    let stage = Stage::new();
    let (head, age) = (stage.push(1, OUTSIDER, WRONG), jiff::SignedDuration::from_hours(age_hours));
    for number in 1..=500 {
        stage.github.hub().change(number, |pull| {
            (pull.author, pull.head, pull.updated) =
                (format!("author-{}", number % 50), Some(head.clone()), pull.updated - age);
        });
    }
    let (stage, mut hours) = (stage.watching("", "post = true"), Vec::new());
    for hour in 1..=2 {
        wait_until(|| stage.polls() >= hour * POLLS, || stage.log());
        hours.push(
            stage.github.hub().calls.iter().filter(|call| call.status != 304).count() - hours.iter().sum::<usize>(),
        );
    }
    println!(
        "500 pull requests, idle for {age_hours} h at the start: counted requests in the first and second hour {hours:?}"
    );
}

fn latency() {
    let stage = Stage::new().watching("poll_seconds = 3600", "merged = false");
    let waits = (1..=30).map(|number| {
        let (head, sent) = (stage.push(number, MAINTAINER, &format!("{GOOD}// {number}\n")), Millis::now());
        stage.webhook("pull_request", pushed(number, &head));
        wait_until(|| stage.agent.as_ref().unwrap().stderr().contains(&format!("at {head:.8}")), || stage.log());
        let wait = Millis::now().since(sent);
        wait_until(|| stage.is_at_rest(), || stage.log());
        wait
    });
    let mut waits: Vec<_> = waits.collect();
    waits.sort();
    println!(
        "from a webhook to its head's build on an agent, a local git fetch included: median {:?}, worst of 30 {:?}",
        waits[15], waits[29]
    );
}

fn main() {
    latency();
    quota(72);
    quota(1);
}
