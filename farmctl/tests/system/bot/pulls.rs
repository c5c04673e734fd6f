//! Pull requests come, change and go.

use crate::{fake_github::*, harness::*, stage::*};
use farm_store::RunState;
use serde_json::json;

const QUIET_MAIN: &str = "merged = false";

#[test]
fn a_members_pull_request_gets_a_comment_only_once_there_is_something_to_say() {
    let stage = Stage::posting(QUIET_MAIN);
    stage.push(1, MAINTAINER, GOOD);
    stage.settle();
    assert_eq!((stage.runs().len(), stage.github.writes()), (1, 0));

    stage.push(1, MAINTAINER, WRONG);
    stage.settle();
    assert_has(&stage.comment(1), "**FAIL: the answer is 41**");
    let head = stage.push(1, MAINTAINER, GOOD);
    stage.settle();
    assert_has(&stage.comment(1), &format!("no regressions** · `{head:.8}`"));
    assert_eq!((stage.runs().len(), stage.github.writes()), (3, 2));
}

#[test]
fn shadow_mode_is_the_default_and_shows_what_it_would_post() {
    let stage = Stage::new().watching("", QUIET_MAIN);
    stage.push(1, MAINTAINER, WRONG);
    stage.settle();
    assert!(stage.order(1, MAINTAINER, "/farm cancel").is_empty());
    let entries = listed(&stage.world.json("outbox", 0), "", "state what");
    assert_eq!(entries, ["shadow reaction to comment 1 of acme/toy", "shadow comment on acme/toy#1"]);
    assert_has(&stage.world.farmctl("outbox 1").stdout, "the answer is 41");
    assert_eq!(stage.github.writes(), 0);
}

#[test]
fn an_outsiders_commit_is_compiled_only_when_that_very_commit_is_approved() {
    let stage = Stage::posting(QUIET_MAIN);
    let first = stage.push(1, OUTSIDER, WRONG);
    assert!(stage.order(1, OUTSIDER, &format!("/farm test {first}")).is_empty());
    assert_eq!(stage.order(1, MAINTAINER, &format!("/farm test {first:.7}")), ["confused"]);
    assert_has(&stage.comment(1), "all 40 digits");
    assert!(stage.runs().is_empty());

    assert_eq!(stage.order(1, MAINTAINER, &format!("/farm test {first}")), ["+1"]);
    assert_has(&stage.comment(1), &format!("failure of asks on sm_90** · `{first:.8}`"));

    let second = stage.push(1, OUTSIDER, &WRONG.replace("41", "7"));
    stage.world.git(&format!("-C toy branch pull-request/1 {first}"));
    assert_eq!(stage.order(1, MAINTAINER, &format!("/farm test {first}")), ["confused"]);
    assert_eq!(stage.runs().len(), 1);

    stage.world.git(&format!("-C toy branch -f pull-request/1 {second}"));
    stage.settle();
    assert_has(&stage.comment(1), "the answer is 7");
    assert!(!stage.comment(1).contains("is not the head"));
}

#[test]
fn the_allow_list_trusts_and_a_draft_waits() {
    let stage =
        Stage::posting("merged = false\ntrust_writers = false\nallow = ['@Outsider']\ncomment_when_clean = true");
    stage.push(1, MAINTAINER, WRONG);
    stage.github.hub().change(2, |pull| pull.draft = true);
    stage.push(2, OUTSIDER, GOOD);
    stage.settle();
    assert!(stage.runs().is_empty());
    stage.github.hub().change(2, |pull| pull.draft = false);
    stage.settle();
    assert_has(&stage.comment(2), "no regressions");
    assert_eq!(stage.runs().len(), 1);
}

#[test]
fn a_force_push_or_closing_ends_the_run_under_way() {
    let stage = Stage::posting(QUIET_MAIN);
    stage.wait_for_slow_job(&stage.push(1, MAINTAINER, SLOW));
    let head = stage.push(1, MAINTAINER, WRONG);
    stage.settle();
    assert_has(&stage.comment(1), &format!("`{head:.8}`"));

    stage.wait_for_slow_job(&stage.push(2, MAINTAINER, SLOW));
    stage.github.hub().change(2, |pull| pull.closed = true);
    stage.settle();
    let ends: Vec<_> = stage.runs().into_iter().map(|run| (run.state, run.summary)).collect();
    let stopped = |why: &str| (RunState::Stopped, format!("the pull request was {why}"));
    assert_eq!(ends, [stopped("pushed to"), (RunState::Done, "failure of asks on sm_90".into()), stopped("closed")]);
    assert_eq!(stage.github.writes(), 1);
    wait_until(|| stage.world.job_processes().is_empty(), || "a job is still running".into());
}

#[test]
fn long_lists_imitations_and_a_deleted_comment_change_nothing() {
    let (stage, imitation) = (Stage::new(), "<!-- kernelfarm -->\nAll is well");
    let head = stage.push(1, MAINTAINER, WRONG);
    for _ in 0..130 {
        stage.say(1, OUTSIDER, imitation);
    }
    for number in 2..140 {
        stage.github.hub().change(number, |pull| (pull.author, pull.head) = (OUTSIDER.into(), Some(head.clone())));
    }
    let stage = stage.watching("", "post = true\nmerged = false");
    stage.settle();
    assert_has(&stage.comment(1), "the answer is 41");

    // Within one poll, more than a page of chatter buries the command.
    stage.push(1, MAINTAINER, &WRONG.replace("41", "7"));
    {
        let mut hub = stage.github.hub();
        hub.add_comment(2, MAINTAINER, "/farm help");
        (0..130).for_each(|_| drop(hub.add_comment(3, OUTSIDER, "Me too")));
    }
    stage.settle();
    assert_has(&stage.comment(1), "the answer is 7");
    assert_has(&stage.comment(2), "`/farm cancel`");

    stage.github.hub().comments.retain(|comment| comment.author != BOT);
    stage.push(1, MAINTAINER, &WRONG.replace("41", "8"));
    stage.settle();
    assert_has(&stage.comment(1), "the answer is 8");
    assert_eq!(stage.github.hub().comments.iter().filter(|comment| comment.body == imitation).count(), 130);
    assert_eq!(stage.runs().len(), 3);
}

#[test]
fn an_app_adds_a_check_run_on_the_line_at_fault_and_blocks_nothing() {
    let stage = Stage::new().with_app().watching("", "post = true\nmerged = false");
    let head = stage.push(1, MAINTAINER, &format!("{GOOD}int broken = missing;\n"));
    stage.settle();
    assert_has(&stage.comment(1), "`toy.h:2`");
    let [check] = &stage.github.hub().check_runs.clone()[..] else { panic!("not one check run") };
    assert_eq!((&check["head_sha"], &check["conclusion"]), (&json!(head), &json!("neutral")));
    assert_eq!(listed(&check["output"], "annotations", "path start_line"), ["include/toy/toy.h 2"]);
    assert_eq!(finish(stage.world.command("grep", "-r token-of-the-app home")).status, 1);
    assert!(!stage.log().contains("token-of"));
}

#[test]
fn idle_pull_requests_cost_no_quota() {
    let stage = Stage::posting("");
    stage.push(1, OUTSIDER, WRONG);
    stage.settle();
    let before = stage.github.hub().calls.len();
    stage.settle();
    assert!(stage.github.hub().calls[before..].iter().all(|call| call.status == 304));
}

/// One case fails at once, and the other goes on until it is stopped or `seconds` have passed.
fn stage_with_a_slow_case(seconds: u32) -> Stage {
    let stage = Stage::new();
    let slow =
        format!("#include <toy/toy.h>\n#include <unistd.h>\nint main() {{ if (answer() != 42) sleep({seconds}); }}");
    stage.world.case("cases/slow", &slow, "");
    stage.watching("", &format!("post = true\n{QUIET_MAIN}"))
}

fn wait_for_a_comment(stage: &Stage) -> String {
    wait_until(|| !stage.github.comments_on(1).is_empty(), || stage.log());
    stage.comment(1)
}

#[test]
fn the_comment_appears_with_the_first_finding_and_is_edited_at_the_end() {
    let stage = stage_with_a_slow_case(15);
    stage.push(1, MAINTAINER, WRONG);
    let early = wait_for_a_comment(&stage);
    assert_has(&early, "**FAIL: the answer is 41**");
    assert_has(&early, "The run goes on");
    assert!(!early.contains("Looked at"), "{early}");
    let shown = stage.world.farmctl("show 1");
    assert_has(&shown.stderr, " s: FAIL: the answer is 41");
    stage.settle();
    assert_has(&stage.comment(1), "Looked at");
    assert!(!stage.comment(1).contains("goes on"));
    assert_eq!(stage.github.writes(), 2);
}

#[test]
fn a_run_that_is_stopped_does_not_say_for_ever_that_it_goes_on() {
    let stage = stage_with_a_slow_case(100);
    stage.push(1, MAINTAINER, WRONG);
    wait_for_a_comment(&stage);
    stage.order(1, MAINTAINER, "/farm cancel");
    assert_has(&stage.comment(1), "stopped before its end");
    assert_has(&stage.comment(1), "the answer is 41");
}
