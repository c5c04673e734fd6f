//! `farmctl shrink` and `farmctl guard`.

use super::{Padding, padding};
use crate::harness::*;
use std::fs;

const SHRINK: &str = "shrink --project toy --rev HEAD --arch sm_90 --trusted --output small.cpp";
const TAKES_ANY: &str = "template <class T> int halve(T value) { return value / 2; }\nint unused();\n";
const REFUSES_LONG: &str =
    "template <class T> int halve(T) { static_assert(sizeof(T) == 4, \"too wide\"); return 0; }\nint unused();\n";

/// With `big.cpp`, which does `fault` among much else, and a last commit that refuses `halve` of a `long`.
fn world_with_fault(fault: &str) -> World {
    let world = World::new();
    world.header(TAKES_ANY);
    world.header(REFUSES_LONG);
    let Padding { definitions, calls } = padding(6);
    let main = format!("int main() {{\n  int total = 0;\n{calls}  {fault}\n  return 0;\n}}\n");
    world.write("big.cpp", &format!("// My solver\r\n#include <toy/toy.h>\r\n#include <cstdio>\n{definitions}{main}"));
    world
}

/// Without the comment that has its command.
fn result(world: &World) -> String {
    fs::read_to_string(world.path("small.cpp")).unwrap().split_once('\n').unwrap().1.into()
}

#[test]
fn a_compile_error_shrinks_and_becomes_a_guard_and_an_issue() {
    let world = world_with_fault("halve(8L);");
    let report = world.json(&format!("{SHRINK} --case big.cpp --good HEAD~1"), 0);
    assert_eq!(result(&world), "#include <toy/toy.h>\n\nint main() {\n  halve(8L);\n}\n");
    let printed = report["findings"][0]["reproduce"]["farm"].as_str().unwrap();
    assert_has(&world.farmctl(printed.strip_prefix("farmctl ").unwrap()).stdout, "too wide");

    let culprit = world.git("-C toy rev-parse HEAD");
    assert_has(&world.farmctl("guard --case small.cpp --output kept").stderr, "it is no bisection");
    world.commit(&[]);
    world.json("bisect --project toy --good HEAD~2 --bad HEAD --case small.cpp", 0);
    let output = world.farmctl("guard --case small.cpp --output kept");
    assert_eq!(output.status, 0, "{}", output.stderr);
    let issue = fs::read_to_string(world.path("kept/issue.md")).unwrap();
    for part in [&culprit, "halve(8L);", "too wide", "## How to reproduce"] {
        assert_has(&issue, part);
    }
    assert_has(&world.farmctl("guard --case small.cpp --output kept").stderr, "kept");
    assert_has(&world.farmctl("run --project toy --rev HEAD --case kept").stdout, "1 known failure");
}

#[test]
fn inlined_headers_shrink_too() {
    let world = world_with_fault("halve(8L);");
    world.json(&format!("{SHRINK} --case big.cpp --inline"), 0);
    let small = result(&world);
    assert!(small.contains("too wide") && !small.contains("#include") && !small.contains("unused"), "{small}");
}

#[test]
fn a_crash_shrinks() {
    let world = world_with_fault("*(volatile int*)nullptr = 1;");
    world.json(&format!("{SHRINK} --case big.cpp"), 0);
    assert_eq!(result(&world), "int main() {\n  *(volatile int*)nullptr = 1;\n}\n");
}

#[test]
fn a_wrong_result_is_kept_wrong_by_the_good_revision() {
    let world = world_with_fault("if (halve(8) != 4) std::puts(\"FAIL: no half\");");
    let without_good = world.farmctl(&format!("{SHRINK} --case big.cpp"));
    assert_eq!(without_good.status, 3);
    assert_has(&without_good.stdout, "with --good");
    assert!(!world.path("small.cpp").exists());
    world.json(&format!("{SHRINK} --case big.cpp --good HEAD~1"), 0);
    assert_has(&result(&world), "int main() {\n  if (halve(8) != 4) std::puts(\"FAIL: no half\");\n}");
}

#[test]
fn the_budget_ends_it_with_the_best_so_far() {
    // Each step is needed, and takes a try to find that out.
    let steps = "  total += 1;\n".repeat(2000);
    let world = world_with_fault(&format!("total = 0;\n{steps}  if (total == 2000) *(volatile int*)nullptr = 1;"));
    let report = world.json(&format!("{SHRINK} --case big.cpp --jobs 1 --budget 15s"), 0);
    assert_eq!(report["shrunk"]["is_cut_short"], true);
    assert_has(&result(&world), &steps);
    assert!(!result(&world).contains("My solver"));
}

#[test]
fn code_without_a_fault_is_left_alone() {
    let world = world_with_fault("halve(8);");
    let output = world.farmctl(&format!("{SHRINK} --case big.cpp"));
    assert_eq!(output.status, 3);
    assert_has(&output.stdout, "shows no fault");
}
