//! `check --pr N --post`, from GitHub and back to it.

use crate::{fake_github::*, harness::*, stage::*};

const POST: &str = "check --project toy --repo acme/toy --pr 1 --post --case asks";

fn open_pull_request() -> Stage {
    let stage = Stage::new();
    stage.push(1, OUTSIDER, WRONG);
    stage
}

#[test]
fn a_pull_request_gets_one_comment_and_a_second_push_edits_it() {
    let stage = open_pull_request();
    let output = stage.world.farmctl(POST);
    assert_eq!(output.status, 1, "{}", output.stderr);
    assert_has(&stage.comment(1), "**Kernelfarm: failure of asks on sm_90**");
    assert_has(&stage.comment(1), "the answer is 41");

    let head = stage.push(1, OUTSIDER, &format!("// Mended.\n{GOOD}"));
    assert_eq!(stage.world.farmctl(POST).status, 0);
    assert_has(&stage.comment(1), &format!("**Kernelfarm: no regressions, no changed line exercised** · `{head:.8}`"));
    assert_eq!(finish(stage.world.command("grep", &format!("-r {GITHUB_TOKEN} home"))).status, 1);
}

#[test]
fn a_write_whose_answer_is_lost_is_not_made_twice() {
    let stage = open_pull_request();
    stage.github.meddle(|call| call.is_write().then_some(Mishap::AnswerLost));
    assert_has(&stage.world.farmctl(POST).stderr, "Posted: ");
    assert_has(&stage.comment(1), "failure of asks on sm_90");
}

#[test]
fn a_report_that_cannot_be_posted_is_still_printed() {
    let stage = open_pull_request();
    stage.github.meddle(|call| call.is_write().then_some(Mishap::Refused(403, 0)));
    let output = stage.world.farmctl(POST);
    assert_eq!(output.status, 3);
    assert_has(&output.stdout, "failure of asks on sm_90");
    assert_has(&output.stderr, "May GITHUB_TOKEN write to pull requests?");
    assert_eq!(stage.world.farmctl(&POST.replace("--pr 1", "--pr 2")).status, 2);
}
