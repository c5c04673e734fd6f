//! GitHub fails, or the controller does, and each pull request still ends with one right comment.

use crate::{fake_github::*, harness::*, stage::*};
use nix::{sys::signal, unistd::Pid};
use serde_json::json;
use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

const POSTING: &str = "post = true\nmerged = false";

/// Pushes a fault that tells the pull request and the push apart, and returns what its comment must say.
fn push_fault(stage: &Stage, number: u64, push: u64) -> String {
    stage.push(number, MAINTAINER, &WRONG.replace("41", &format!("{number}0{push}")));
    format!("the answer is {number}0{push}")
}

#[test]
fn lost_late_and_refused_writes_leave_one_right_comment() {
    let stage = Stage::new().watching("timeout_seconds = 2", POSTING);
    // The write that is 4.8 s late lands after the one that replaces it.
    let mishaps = [Mishap::AnswerLost, Mishap::Late(2.5), Mishap::Late(4.8), Mishap::Refused(502, 0)];
    for (number, mishap) in (1..).zip(mishaps) {
        for push in 0..2 {
            let mut once = Some(mishap);
            stage.github.meddle(move |call| once.take_if(|_| call.is_write()));
            let expected = push_fault(&stage, number, push);
            stage.settle();
            assert_has(&stage.comment(number), &expected);
        }
    }
}

#[test]
fn nothing_is_sent_into_a_rate_limit() {
    let stage = Stage::posting("merged = false");
    for (number, status, at_a_write) in [(1, 403, true), (2, 429, true), (3, 429, false)] {
        let (early, mut refused) = (Arc::new(AtomicU32::new(0)), None::<Instant>);
        let counter = early.clone();
        stage.github.meddle(move |call| {
            // What was already on its way does not count.
            let since = refused.map_or(Duration::ZERO, |at| at.elapsed());
            counter.fetch_add((1.0..3.0).contains(&since.as_secs_f64()).into(), SeqCst);
            let is_due = refused.is_none() && if at_a_write { call.is_write() } else { call.path.contains("/pulls/") };
            is_due.then(|| refused.replace(Instant::now())).map(|_| Mishap::Refused(status, 3))
        });
        let expected = push_fault(&stage, number, 0);
        stage.settle();
        assert_has(&stage.comment(number), &expected);
        assert_eq!(early.load(SeqCst), 0);
    }
    assert_eq!(stage.github.hub().calls.iter().filter(|call| [403, 429].contains(&call.status)).count(), 3);
}

#[test]
fn an_apps_token_that_has_expired_is_replaced() {
    let stage = Stage::new().with_app().watching("timeout_seconds = 3", POSTING);
    stage.github.hub().app_tokens += 1;
    let mut once = Some(Mishap::Refused(401, 0));
    stage.github.meddle(move |call| once.take_if(|_| call.is_write()));
    let expected = push_fault(&stage, 1, 0);
    stage.settle();
    assert_has(&stage.comment(1), &expected);
    assert_eq!(stage.github.hub().check_runs.len(), 1);
}

#[test]
fn repeated_and_reordered_webhooks_do_each_thing_once() {
    let stage = Stage::new().watching("poll_seconds = 3600", POSTING);
    let heads = [&WRONG.replace("41", "7"), WRONG].map(|header| stage.push(1, MAINTAINER, header));
    let comment = stage.github.hub().add_comment(1, MAINTAINER, "/farm test").shown();
    let command = json!({ "action": "created", "comment": comment, "issue": stage.github.hub().issue(1) });
    for _ in 0..2 {
        heads.iter().rev().for_each(|head| stage.webhook("pull_request", pushed(1, head)));
        wait_until(|| stage.is_at_rest(), || stage.log());
        stage.webhook("issue_comment", command.clone());
        wait_until(|| stage.is_at_rest(), || stage.log());
    }
    assert_has(&stage.comment(1), &format!("`{:.8}`", heads[1]));
    assert_eq!(stage.runs().len(), 2);

    assert_eq!(stage.deliver("pull_request", b"{}".into(), "another secret"), 401);
    assert_eq!(stage.deliver("pull_request", vec![b' '; (5 << 20) + 1], WEBHOOK_SECRET), 413);
    assert_eq!(stage.deliver("pull_request", b"payload=%7B".into(), WEBHOOK_SECRET), 400);
    assert_eq!(stage.deliver("ping", b"{}".into(), WEBHOOK_SECRET), 200);
}

/// Each route is fatal twice: before its request takes effect, and after.
#[test]
fn the_controller_is_killed_at_each_step() {
    let mut stage = Stage::new().with_app().watching("timeout_seconds = 1", POSTING);
    let (victim, mut fatal) = (Arc::new(AtomicU32::new(0)), HashSet::new());
    let target = victim.clone();
    stage.github.meddle(move |call| {
        let id = Some(target.load(SeqCst)).filter(|&id| id > 0)?;
        let route: String = call.path.split('/').filter(|part| !part.contains(char::is_numeric)).collect();
        let is_before = [true, false]
            .into_iter()
            .find(|&is_before| fatal.insert((call.method.clone(), route.clone(), is_before)))?;
        target.store(0, SeqCst);
        signal::kill(Pid::from_raw(id as i32), signal::SIGKILL).unwrap();
        is_before.then_some(Mishap::Refused(503, 0))
    });
    let mut deaths = 0;
    for push in 0..2 {
        let (expected, polls) = (push_fault(&stage, 1, push), stage.polls());
        let mut was_killed_in_a_job = false;
        while stage.polls() < polls + 8 || !stage.is_at_rest() {
            let controller = stage.controller.as_mut().unwrap();
            if !was_killed_in_a_job && controller.stderr().contains("run started") {
                was_killed_in_a_job = true;
                controller.signal(signal::SIGKILL);
            }
            // A process that has been waited for may lose its id to another.
            let has_ended = {
                let _no_meddling = stage.github.hub();
                let has_ended = controller.has_ended();
                victim.store(if has_ended { 0 } else { controller.child.id() }, SeqCst);
                has_ended
            };
            if has_ended {
                deaths += 1;
                assert!(deaths < 60, "{}", stage.log());
                stage.controller = Some(stage.world.controller());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        assert_has(&stage.comment(1), &expected);
    }
    assert_eq!((stage.runs().len(), stage.github.hub().check_runs.len()), (2, 2));
    assert!(deaths > 20, "only {deaths} deaths");
}

#[test]
fn a_slow_task_holds_up_no_other_pull_request() {
    let stage = Stage::new().watching("timeout_seconds = 600", POSTING);
    let stalled = Arc::new(AtomicU32::new(0));
    let counter = stalled.clone();
    stage.github.meddle(move |call| {
        call.path.ends_with("/pulls/1").then(|| counter.fetch_add(1, SeqCst)).map(|_| Mishap::Late(600.0))
    });
    push_fault(&stage, 1, 0);
    wait_until(|| stalled.load(SeqCst) > 0, || stage.log());
    let behind_it = stage.say(1, MAINTAINER, "/farm help");
    let expected = push_fault(&stage, 2, 0);
    wait_until(|| !stage.github.comments_on(2).is_empty(), || stage.log());
    assert_has(&stage.comment(2), &expected);
    let hub = stage.github.hub();
    let command = hub.comments.iter().find(|comment| comment.id == behind_it).unwrap();
    assert!(command.reactions.is_empty(), "the tasks of one pull request went side by side");
}
