//! `check --pr N --post`, from GitHub and back to it.

use crate::{fake_github::*, harness::*};
use serde_json::json;

const POST: &str = "check --project toy --repo acme/toy --pr 1 --post --case asks";

fn open_pull_request() -> (World, FakeGitHub) {
    let (mut world, github) = (World::new(), FakeGitHub::start());
    world.env.extend([("GITHUB_API_URL", github.url.clone()), ("GITHUB_TOKEN", GITHUB_TOKEN.into())]);
    push(&world, &github, WRONG);
    (world, github)
}

/// Leaves the commit in no branch, as one from a fork is.
fn push(world: &World, github: &FakeGitHub, header: &str) -> String {
    world.git("-C toy checkout -q --detach");
    let head = world.header(header);
    world.git(&format!("-C toy update-ref refs/pull/1/head {head}"));
    world.git("-C toy checkout -q main");
    let repo = json!({ "clone_url": format!("file://{}", world.path("toy").display()) });
    let base = json!({ "ref": "main", "sha": world.git("-C toy rev-parse main"), "repo": repo });
    github.hub.lock().unwrap().pull = json!({ "head": { "sha": head }, "base": base });
    head
}

#[test]
fn a_pull_request_gets_one_comment_and_a_second_push_edits_it() {
    let (world, github) = open_pull_request();
    let imitation = ("someone".to_owned(), "<!-- kernelfarm -->\nAll is well".to_owned());
    github.hub.lock().unwrap().comments = vec![imitation.clone(); 130];
    let output = world.farmctl(POST);
    assert_eq!(output.status, 1, "{}", output.stderr);
    let [first] = &github.comments_of(BOT)[..] else { panic!("not one comment") };
    assert_has(first, "**Kernelfarm: 1 new finding**");
    assert_has(first, "the answer is 41");

    let head = push(&world, &github, &format!("// Mended.\n{GOOD}"));
    assert_eq!(world.farmctl(POST).status, 0);
    let [second] = &github.comments_of(BOT)[..] else { panic!("not one comment") };
    assert_has(second, &format!("**Kernelfarm: no regressions** · `{head:.8}`"));
    assert_eq!(github.comments_of("someone"), vec![imitation.1; 130]);
    assert_eq!(finish(world.command("grep", &format!("-r {GITHUB_TOKEN} home"))).status, 1);
}

#[test]
fn a_write_whose_answer_is_lost_is_not_made_twice() {
    let (world, github) = open_pull_request();
    github.hub.lock().unwrap().lost_answers = 1;
    assert_has(&world.farmctl(POST).stderr, "Posted: ");
    assert_eq!(github.comments_of(BOT).len(), 1);
}

#[test]
fn a_report_that_cannot_be_posted_is_still_printed() {
    let (world, github) = open_pull_request();
    github.hub.lock().unwrap().read_only = true;
    let output = world.farmctl(POST);
    assert_eq!(output.status, 3);
    assert_has(&output.stdout, "1 new finding");
    assert_has(&output.stderr, "May GITHUB_TOKEN write to pull requests?");
    assert_eq!(world.farmctl(&POST.replace("--pr 1", "--pr 2")).status, 2);
}
