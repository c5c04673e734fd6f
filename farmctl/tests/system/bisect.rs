//! `farmctl bisect` on real histories of the toy library.

use crate::{gpu::*, harness::*};
use serde_json::{Value, json};

/// Commits each header with a comment of its own, and between them something that no case reads.
fn history(world: &World, headers: &[&str]) -> Vec<String> {
    let commit = |(index, header): (usize, &&str)| {
        world.commit(&[("include/toy/unread.h", &format!("// {index}\n"))]);
        world.header(&format!("// {index}\n{header}"))
    };
    headers.iter().enumerate().map(commit).collect()
}

fn bisect(world: &World, good: &str, bad: &str, more: &str, status: i32) -> Value {
    world.json(&format!("bisect --project toy --good {good} --bad {bad} --jobs 2 {more}"), status)
}

#[test]
fn a_cause_and_its_fix_are_found_past_commits_that_are_broken_in_other_ways() {
    let world = World::new();
    let commits = history(
        &world,
        &[GOOD, "broken", GOOD, GOOD, WRONG, WRONG, "inline int answer() { __builtin_trap(); }", WRONG, GOOD, GOOD],
    );
    let report = bisect(&world, &commits[0], &commits[7], "--case asks", 0);
    assert_eq!((&report["outcome"], &report["culprit"]), (&json!("found"), &json!(commits[4])));
    assert!(report["confidence"].as_f64().unwrap() > 0.99);
    let text = world.farmctl("show").stdout;
    for part in ["the culprit is ", "by Test", "no sign of it in ", "FAIL: the answer is 41, in "] {
        assert_has(&text, part);
    }
    let again = world.json(
        report["repeat"]
            .as_str()
            .unwrap()
            .strip_prefix("farmctl ")
            .map(|line| format!("{line} --jobs 2"))
            .as_ref()
            .unwrap(),
        0,
    );
    assert_eq!((&again["culprit"], &again["cost"]["compiles"]), (&report["culprit"], &json!(0)));
    assert_eq!(bisect(&world, "HEAD", &commits[4], "--case asks", 0)["culprit"], commits[8]);
}

#[test]
fn where_skips_hide_the_culprit_the_answer_is_a_range() {
    let world = World::new();
    let commits =
        history(&world, &[GOOD, GOOD, "int other = unknown;", "int answer = missing;", "int answer = missing;"]);
    let report = bisect(&world, &commits[0], "HEAD", "--case asks --match missing", 3);
    assert_eq!((&report["outcome"], &report["culprit"]), (&json!("range"), &Value::Null));
    let candidates = report["candidates"].as_array().unwrap();
    assert_eq!((&candidates[0], candidates.last().unwrap()), (&json!(commits[2]), &json!(commits[3])));
}

#[test]
fn ends_that_make_no_sense_give_a_message_and_no_culprit() {
    let world = World::new();
    let commits = history(&world, &[GOOD, &format!("{GOOD}int more;"), WRONG, WRONG]);
    for (good, bad, more, message) in [
        (0, 1, "", "Both ends are good"),
        (2, 3, "", "Both ends are bad"),
        (3, 0, "", "swapped?"),
        (0, 3, "--match race", "matches --match"),
    ] {
        let report = bisect(&world, &commits[good], &commits[bad], &format!("--case asks {more}"), 3);
        assert_eq!((&report["outcome"], &report["culprit"]), (&json!("invalid"), &Value::Null));
        assert_has(report["message"].as_str().unwrap(), message);
    }
    world.git("-C toy checkout -q --orphan stranger");
    world.header(GOOD);
    for (ends, message) in [
        ("main --bad main", "are the same"),
        ("stranger --bad main", "no common history"),
        ("nowhere --bad main", "unknown revision `nowhere`"),
        ("14d --bad main", "no commit 14 days before"),
        ("pypi:1.0 --bad main", "no released package"),
        ("main~1 --bad main --match (", "no regular expression"),
    ] {
        let output = world.farmctl(&format!("bisect --project toy --case asks --good {ends}"));
        assert_eq!((output.status, output.stdout.as_str()), (2, ""));
        assert_has(&output.stderr, message);
    }
}

#[test]
fn a_tag_off_main_and_a_number_of_days_are_ends_too() {
    let mut world = World::new();
    world.git("-C toy checkout -q -b release");
    world.header(&format!("// Released.\n{GOOD}"));
    world.git("-C toy tag v1");
    world.git("-C toy checkout -q main");
    let later = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 20 * 86_400;
    world.env.push(("GIT_COMMITTER_DATE", format!("{later} +0000")));
    let commits = history(&world, &[GOOD, "int broken = ;", "int broken = ;"]);
    let report = bisect(&world, "v1", "main", "--case asks", 0);
    assert_eq!(report["culprit"], commits[1]);
    assert_has(report["notes"][0].as_str().unwrap(), "starts where they part");
    assert_eq!(bisect(&world, "14d", "main", "--case asks", 0)["culprit"], commits[1]);
}

#[test]
fn a_large_commit_is_narrowed_to_the_files_that_bring_the_fault_together() {
    let world = World::new();
    let includes: String = (0..40).map(|part| format!("#include \"part{part}.h\"\n")).collect();
    world.write("toy/include/toy/toy.h", &format!("{includes}inline int answer() {{ return 42 + part7 * part31; }}"));
    for value in [0, 1] {
        (0..40).for_each(|part| {
            world.write(&format!("toy/include/toy/part{part}.h"), &format!("constexpr int part{part} = {value};"))
        });
        world.commit(&[]);
    }
    assert_eq!(
        bisect(&world, "HEAD~1", "HEAD", "--case asks", 0)["files"],
        json!(["include/toy/part31.h", "include/toy/part7.h"])
    );
}

#[test]
fn a_slowdown_in_two_steps_names_each_with_its_share() {
    let (world, _farm) = gpu_world("", "");
    world.case("bench", ON_GPU, "checks = [\"time\"]");
    let headers = [500, 501, 575, 575, 576, 800, 801].map(|microseconds| behaviour("clean", microseconds));
    let commits = history(&world, &headers.each_ref().map(String::as_str));
    let report = bisect(&world, &commits[0], "HEAD", "--case bench", 0);
    assert_eq!(report["candidates"], json!([commits[5], commits[2]]));
    let text = world.farmctl("show --format markdown").stdout;
    for part in
        ["it came in 2 steps", "74% of the slowdown", "25% of the slowdown", "| large | Replay | 576 µs | 800 µs |"]
    {
        assert_has(&text, part);
    }
    assert_has(
        bisect(&world, &commits[0], "HEAD", "--case bench --match small", 3)["message"].as_str().unwrap(),
        "Both ends are good",
    );
}

#[test]
fn releases_and_toolkits_are_bisected() {
    let world = World::new();
    let line = "bisect --project cccl --bad pypi:13.0.85 --good pypi:13.3.5.0.6 --case libcudacxx-aligned-alloc-args";
    assert_eq!(world.json(line, 0)["culprit"], "13.3.5.0.6");
    world.case("picky", "__global__ void kernel() {}\nstatic_assert(__CUDACC_VER_MINOR__ == 0);", "");
    assert_eq!(bisect(&world, "13.0", "13.1", "--over cuda --rev HEAD --case picky", 0)["culprit"], "13.1");
}

#[test]
fn a_bisection_on_a_server_survives_a_restart_and_is_reattached() {
    let mut world = World::new();
    let commits =
        history(&world, &[GOOD, GOOD, GOOD, GOOD, GOOD, "int broken = ;", "int broken = ;", "int broken = ;"]);
    let (controller, agent) = (world.controller(), world.agent("--jobs 1"));
    let run =
        world.farmctl(&format!("bisect --project toy --good {} --bad HEAD --case asks --detach", commits[0])).stdout;
    wait_until(|| agent.stderr().matches("build asks").count() >= 3, || agent.stderr());
    drop(controller);
    let _controller = world.controller();
    assert_eq!(world.json(&format!("show {run}"), 0)["culprit"], commits[5]);
}
