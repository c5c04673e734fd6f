//! `/farm` in comments.

use crate::{fake_github::*, harness::*, stage::*};

fn open_issue(stage: &Stage, number: u64, program: &str) {
    stage.github.hub().change(number, |issue| issue.body = format!("It fails.\r\n\r\n```cpp\r\n{program}\r\n```\r\n"));
}

#[test]
fn someone_who_is_not_permitted_can_make_the_farm_do_nothing() {
    let stage = Stage::posting("merged = false");
    let head = stage.push(1, MAINTAINER, SLOW);
    open_issue(&stage, 2, ASKS);
    stage.wait_for_slow_job(&head);
    for command in ["test", &format!("test {head}"), "bisect", "bisect main~1 main asks", "cancel", "help", "what"] {
        stage.say(1, OUTSIDER, &format!("/farm {command}"));
    }
    stage.say(2, OUTSIDER, "/farm repro");
    wait_until(|| stage.log().matches("not permitted").count() == 8, || stage.log());
    assert_eq!(listed(&stage.world.json("runs", 0), "", "state"), ["running"]);
    assert_eq!(stage.github.writes(), 0);

    assert_eq!(stage.order(1, MAINTAINER, "/farm cancel"), ["+1"]);
    assert_eq!(listed(&stage.world.json("runs", 0), "", "state summary"), ["stopped cancelled"]);
}

#[test]
fn help_and_mistakes_are_answered_in_the_one_comment() {
    let stage = Stage::posting("merged = false");
    stage.push(1, MAINTAINER, GOOD);
    stage.settle();
    assert_eq!(stage.order(1, MAINTAINER, "/farm help"), ["+1"]);
    assert_has(&stage.comment(1), "| `/farm repro` |");
    for (command, answer) in
        [("tset", "`/farm tset` is no command"), ("repro", "is for issues"), ("bisect", "anything to bisect")]
    {
        assert_eq!(stage.order(1, MAINTAINER, &format!("/farm {command}")), ["confused"]);
        assert_has(&stage.comment(1), answer);
    }
    stage.order(1, MAINTAINER, "/farm bisect v9 main asks");
    assert_has(&stage.comment(1), "nothing ran");
    assert_eq!(stage.order(1, MAINTAINER, "Thanks!\r\n/Farm test"), ["+1"]);
    assert!(stage.comment(1).starts_with("<!-- kernelfarm -->\n**Kernelfarm: no regressions**"));
}

#[test]
fn bisect_finds_the_commit_within_a_pull_request_or_between_named_ends() {
    let stage = Stage::posting("merged = false");
    let culprit = stage.push(1, OUTSIDER, WRONG);
    stage.world.git(&format!("-C toy checkout -q --detach {culprit}"));
    let head = stage.world.header(&format!("{WRONG}// Tidy.\n"));
    stage.world.git("-C toy checkout -q main");
    stage.move_head(1, MAINTAINER, &head);
    stage.settle();
    assert_eq!(stage.order(1, MAINTAINER, "/farm bisect"), ["+1"]);
    assert_has(&stage.comment(1), &format!("the culprit is {culprit:.8}"));
    assert_has(&stage.comment(1), "failure of asks on sm_90");

    open_issue(&stage, 2, "");
    stage.order(2, MAINTAINER, &format!("/farm bisect main {head} asks"));
    assert_has(&stage.comment(2), "only merged commits");
    let merged = stage.world.header(&WRONG.replace("41", "7"));
    stage.world.commit(&[]);
    stage.order(2, MAINTAINER, "/farm bisect main~2 main asks");
    assert_has(&stage.comment(2), &format!("the culprit is {merged:.8}"));
}

#[test]
fn repro_tells_where_the_issues_code_fails_as_it_stood_when_approved() {
    let stage = Stage::new();
    stage.world.git("-C toy tag v1.0");
    let head = stage.world.header(&format!("{GOOD}#if __CUDA_ARCH__ == 1200\n#error not here\n#endif\n"));
    let stage = stage.watching("", "post = true\nmerged = false\narch = ['sm_90', 'sm_120']");
    open_issue(&stage, 1, ASKS);
    assert_eq!(stage.order(1, MAINTAINER, "/farm repro"), ["+1"]);
    assert_has(&stage.comment(1), "| Revision | sm_90 | sm_120 |");
    assert_has(&stage.comment(1), "| passes | passes |");
    assert_has(&stage.comment(1), &format!("| {head:.8} | passes | **fails:** "));

    open_issue(&stage, 2, ASKS);
    {
        let mut hub = stage.github.hub();
        hub.add_comment(2, MAINTAINER, "/farm repro");
        hub.change(2, |issue| issue.updated += jiff::SignedDuration::from_secs(5));
    }
    stage.settle();
    assert_has(&stage.comment(2), "the issue has changed");
    assert_eq!(stage.runs().len(), 2, "the first issue's table and its bisection");
}

#[test]
fn test_repeats_the_work_of_a_head_that_has_been_checked() {
    let stage = Stage::posting("merged = false");
    stage.push(1, MAINTAINER, WRONG);
    stage.settle();
    assert_eq!(stage.order(1, MAINTAINER, "/farm test"), ["+1"]);
    let [first, second] = [1, 2].map(|run| stage.world.json(&format!("show {run}"), 1)["cost"].clone());
    assert_eq!([&first["compiles"], &second["compiles"]], [2, 2]);
    assert_eq!(second["reused"], first["reused"]);
}
