//! Two changes that are each fine alone, and break when they are merged.

use crate::{harness::*, stage::*};
use serde_json::json;

const NAMES: &str = "include/toy/names.h";

/// Main renames a constant, and the commit that is returned begins to use its old name.
fn clashing_change(world: &World) -> String {
    world.commit(&[(NAMES, "constexpr int old_name = 42;\n")]);
    world.git("-C toy checkout -q --detach");
    let head = world.header("#include <toy/names.h>\ninline int answer() { return old_name; }\n");
    world.git("-C toy checkout -q main");
    world.commit(&[(NAMES, "constexpr int new_name = 42;\n")]);
    head
}

#[test]
fn only_the_merge_shows_the_clash_and_its_commands_repeat_it() {
    let world = World::new();
    let head = clashing_change(&world);
    let objects = world.git("-C toy count-objects");
    let check = format!("check --project toy --base main --head {head} --case asks --arch sm_90");
    world.json(&check, 0);
    let report = world.json(&format!("{check} --merge"), 1);
    assert_has(&listed(&report, "findings", "title")[0], "old_name");
    assert_has(&report["notes"].to_string(), &format!("Head is {head:.8} as it would be merged into"));
    assert_eq!(world.git("-C toy count-objects"), objects);

    let commands = &report["findings"][0]["reproduce"];
    assert_eq!(world.farmctl(commands["farm"].as_str().unwrap().strip_prefix("farmctl ").unwrap()).status, 1);
    assert_has(&crate::sweeps::run_script(&world, commands["plain"].as_str().unwrap()).stderr, "old_name");

    world.git(&format!("-C toy update-ref refs/pull/7/head {head}"));
    world.json("check --project toy --pr 7 --case asks --arch sm_90 --merge", 1);
    let mirrored = format!("{check} --merge --repo file://{}", world.path("toy").display());
    assert_eq!(listed(&world.json(&mirrored, 1), "findings", "id"), listed(&report, "findings", "id"));
}

#[test]
fn what_cannot_be_merged_is_refused_with_the_reason() {
    let world = World::new();
    let head = clashing_change(&world);
    world.header(WRONG);
    for (head, reason) in [
        (head.as_str(), "in include/toy/toy.h: resolve that"),
        ("main~1", "already: check it without --merge"),
        ("worktree", "--merge needs two commits"),
    ] {
        let output = world.farmctl(&format!("check --project toy --base main --head {head} --merge"));
        assert_eq!(output.status, 2, "{}", output.stderr);
        assert_has(&output.stderr, reason);
    }
}

/// Puts the clashing change into the merge queue, and returns the group as a webhook tells of it.
fn enqueue(stage: &Stage) -> serde_json::Value {
    let head = clashing_change(&stage.world);
    let branch = format!("gh-readonly-queue/main/pr-7-{}", stage.world.git("-C toy rev-parse main"));
    stage.world.git("-C toy checkout -q --detach");
    stage.world.git(&format!("-C toy merge -q --no-edit {head}"));
    stage.world.git(&format!("-C toy branch {branch}"));
    stage.world.git("-C toy checkout -q main");
    let head_sha = stage.world.git(&format!("-C toy rev-parse {branch}"));
    json!({ "head_ref": format!("refs/heads/{branch}"), "head_sha": head_sha })
}

#[test]
fn a_merge_queue_gets_one_check_run_and_no_comment_by_poll_or_by_webhook() {
    for pace in ["", "poll_seconds = 3600"] {
        let stage = Stage::new().with_app().watching(pace, "post = true\nmerged = false\nblock_merge = true");
        let group = enqueue(&stage);
        let event = json!({ "action": "checks_requested", "merge_group": group });
        if pace.is_empty() {
            stage.settle();
            assert_eq!(stage.runs().len(), 1);
        }
        stage.webhook("merge_group", event);
        wait_until(|| stage.is_at_rest(), || stage.log());
        let [check] = &stage.github.hub().check_runs.clone()[..] else { panic!("not one check run") };
        assert_eq!((&check["head_sha"], &check["conclusion"]), (&group["head_sha"], &json!("failure")));
        assert_eq!((stage.runs().len(), stage.github.comments_on(7).len()), (1, 0));
    }
}
