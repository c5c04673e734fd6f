//! Hunts, and the list of bugs that they keep.

use crate::{fake_github::*, harness::*, stage::*};
use farm_store::Millis;
use serde_json::Value;

const HEADER: &str = "include/toy/copy.h";
const COPIES: &str =
    "#pragma once\nnamespace toy {\ntemplate <class T> T copy_of(const T& x) {\n  T y(x);\n  return y;\n}\n}\n";
const DERIVING: &str = "[projects.lib]\nrepo = '../toy'\ninclude = ['include']";

/// It no longer takes a type without a default constructor.
fn assigns() -> String {
    COPIES.replace("T y(x);", "T y; y = x;")
}

fn hunt(world: &World, more: &str, status: i32) -> Value {
    let trusted = if *SANDBOXED { "" } else { "--trusted" };
    world.json(&format!("hunt --project lib --rev main --arch sm_90 {trusted} {more}"), status)
}

fn bugs(world: &World, fields: &str) -> Vec<String> {
    listed(&world.json("bugs --all", 0), "bugs", fields)
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn a_regression_is_one_open_bug_with_its_culprit_until_its_fix() {
    let stage = Stage::new();
    let world = &stage.world;
    world.configure(DERIVING);
    world.commit(&[(HEADER, COPIES)]);
    world.git("-C toy tag v1.0");
    world.commit(&[("README.md", "Before")]);
    let culprit = world.commit(&[(HEADER, &assigns())]);
    world.commit(&[("README.md", "After")]);

    // Each command starts a controller of its own.
    let report = hunt(world, "", 1);
    assert_eq!(listed(&report, "findings", "culprit"), [&*culprit]);
    let open = [format!("open {culprit} null")];
    assert_eq!(bugs(world, "state culprit fix"), open);
    let id = bugs(world, "id").remove(0);
    let issue = world.farmctl(&format!("bugs {id}")).stdout;
    for part in ["toy::copy_of", &format!("It came with `{culprit}`"), "Paste this into an empty folder"] {
        assert_has(&issue, part);
    }

    world.commit(&[("README.md", "Later")]);
    world.json("run --project toy --rev main --case asks", 0);
    world.git("-C toy checkout -q -b side");
    world.commit(&[(HEADER, COPIES)]);
    let of_the_branch = world.json("check --project lib --base main --head side --arch sm_90", 0);
    assert_has(&of_the_branch["news"].to_string(), &format!("Bug {id} is fixed by this change"));
    stage.store(async |store| {
        store.forget_before(Millis(i64::MAX)).await?;
        store.evict(0, Millis(i64::MAX), Millis::now()).await
    });
    assert_eq!((stage.runs().len(), bugs(world, "state culprit fix")), (0, open.to_vec()));

    world.git("-C toy checkout -q main");
    let fix = world.commit(&[(HEADER, COPIES), ("README.md", "Fixed")]);
    world.commit(&[("README.md", "Last")]);
    hunt(world, "", 0);
    assert_eq!(bugs(world, "id state fix"), [format!("{id} fixed {fix}")]);
    assert_has(&world.farmctl("bugs").stderr, "No open bug is known");
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn without_a_base_the_standard_library_and_the_compiler_judge() {
    let world = World::new();
    world.configure(DERIVING);
    let header = "#pragma once\nnamespace toy {\n\
        inline double copysign(double x, double y) { return (x < 0) == (y < 0) ? x : -x; }\n\
        inline double fabs(double x) { return __builtin_fabs(x); }\n\
        constexpr int doubled(int x) { return __builtin_is_constant_evaluated() ? x + 1 : x / 2; }\n\
        inline int ilogb(float x) { return __builtin_isnormal(x) || !(x < 1 && x > 0) ? __builtin_ilogbf(x) : -127; }\n\
        inline int share(int whole, int parts) { return whole / parts; }\n}\n";
    world.commit(&[("include/toy/numbers.h", header)]);
    let report = hunt(&world, "--only numbers.h", 1);
    let findings = report["findings"].as_array().unwrap();
    let mut subjects: Vec<_> = findings.iter().map(|found| found["use"]["subject"].as_str().unwrap()).collect();
    subjects.sort();
    assert_eq!(subjects, ["toy::copysign", "toy::doubled", "toy::ilogb"]);
    assert_eq!(listed(&report["hunt"], "questions", "subject doubt"), ["toy::share precondition"]);
    assert_eq!(bugs(&world, "state culprit"), ["open null"; 3]);

    let output = world.farmctl("hunt --project lib --rev main --only absent.h");
    assert_eq!(output.status, 2);
    assert_has(&output.stderr, "the library has no such file or folder");
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn an_idle_farm_hunts_in_silence_and_tells_the_pull_request_that_fixes_a_bug() {
    let mut stage = Stage::new();
    stage.world.commit(&[(HEADER, COPIES)]);
    stage.world.git("-C toy tag v1.0");
    let culprit = stage.world.commit(&[(HEADER, &assigns())]);
    let watch = "[watch.lib]\nrepo = 'acme/toy'\npost = true\narch = ['sm_90']\ndrift_days = 0\nidle_minutes = 0";
    stage.world.configure(&format!("[github]\npoll_seconds = 1\n{watch}\n{DERIVING}"));
    require_sandbox();
    stage.controller = Some(stage.world.controller());
    stage.agent = Some(stage.world.agent("--jobs 2"));
    wait_until(|| bugs(&stage.world, "culprit") == [&*culprit], || stage.log());
    stage.settle();
    assert_eq!(stage.github.writes(), 0);

    stage.world.git("-C toy checkout -q --detach main");
    let head = stage.world.commit(&[(HEADER, COPIES)]);
    stage.world.git("-C toy checkout -q main");
    stage.move_head(1, MAINTAINER, &head);
    stage.settle();
    assert_has(&stage.comment(1), "is fixed by this change");
    assert_eq!(bugs(&stage.world, "state"), ["open"]);
}
