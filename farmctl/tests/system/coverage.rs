//! How much of a change a check looked at, and the headers that it compiles so that none goes unread.

use crate::harness::*;

const LIBRARY: &str = "#pragma once
template <class T> T never_used(T value) {
  return value + 1;
}
inline int on_host(int value) {
  return value * 3;
}
template <class T> __device__ T on_device(T value) {
  return value * 5;
}
";
const USER: &str = "#include <toy/toy.h>
__global__ void kernel(int* out) { *out = on_device(*out); }
int main(int count, char**) { return on_host(count - 1); }";

#[test]
fn a_changed_file_is_unread_read_or_exercised() {
    let mut world = World::new();
    world.case("user", USER, "checks = ['host-run']\nflags = ['-O2']");
    world.commit(&[("include/toy/toy.h", LIBRARY), ("include/toy/other.h", "int other();\n")]);
    let controller = world.controller();
    let _agent = world.agent("");
    let after = |path: &str, content: &str| {
        world.git("-C toy checkout -q --detach main");
        world.commit(&[(path, content), ("README.md", content)]);
        listed(&world.check("--case user", 0), "coverage", "file state")
    };
    let edited = |from, to| after("include/toy/toy.h", &LIBRARY.replace(from, to));
    assert_eq!(after("include/toy/other.h", "int another();\n"), ["include/toy/other.h unread"]);
    let text = world.farmctl("show").stdout;
    assert_has(&text, "no regressions, 1 changed file unread");
    assert_has(&text, "Looked at: 0 of 1 changed file exercised, 1 unread (other.h).");
    assert_eq!(edited("+ 1", "+ 2"), ["include/toy/toy.h read"]);
    assert_eq!(edited("* 3", "* 7"), ["include/toy/toy.h exercised"]);
    assert_eq!(edited("* 5", "* 7"), ["include/toy/toy.h exercised"]);

    world.json("run --project toy --rev main --case user", 0);
    let page = |path: &str| {
        let request = http().get(format!("http://{}{path}", controller.address("pages"))).bearer_auth(TOKEN);
        request.send().unwrap().text().unwrap()
    };
    let marked = |run: &str| page(run).split("<tr").filter(|row| row.contains("<code>+")).collect::<String>();
    assert!(marked("/runs/4").contains("exercised by user") && marked("/runs/4").contains("return value * 7;"));
    assert!(marked("/runs/2").contains("read</span>") && !marked("/runs/2").contains("exercised"));
    assert_has(&page("/coverage"), "Of 2 files, 1 exercised, 0 only read, 1 unread");
    assert_has(&page("/coverage"), "other.h");
}

#[test]
fn a_syntax_error_is_found_in_a_library_that_has_no_case() {
    let world = World::new();
    world.commit(&[("include/toy/alone.h", "template <class T> T same(T value) { return value; }\n")]);
    world.commit(&[("include/toy/alone.h", "template <class T> T same(T value) { return value }\n")]);
    let report = world.check("", 1);
    assert_eq!(listed(&report, "findings", "case file line"), ["header:toy/alone.h include/toy/alone.h 1"]);
    assert_eq!(listed(&report, "coverage", "state"), ["read"]);
    assert_has(&world.farmctl("show").stdout, "Kernelfarm: broken build of <toy/alone.h> on sm_90a");

    let commands = &report["findings"][0]["reproduce"];
    assert_eq!(world.farmctl(commands["farm"].as_str().unwrap().strip_prefix("farmctl ").unwrap()).status, 1);
    world.write("plain.sh", commands["plain"].as_str().unwrap());
    let path = format!("{}/bin:{}", crate::gpu::toolkit_root().display(), std::env::var("PATH").unwrap());
    let mut script = world.command("sh", "-e plain.sh");
    script.env("PATH", path);
    assert_has(&finish(script).stderr, "expected a \";\"");

    world.commit(&[("README.md", "Only this")]);
    world.check("", 0);
}

#[test]
fn a_header_that_cannot_stand_alone_is_read_through_one_that_includes_it() {
    let world = World::new();
    world.case("cases/asks", ASKS, "");
    world.configure("catalogues = ['../cases']");
    let public = "struct Box { int size; };\n#include \"detail/box.inl\"\n";
    let guarded = format!("{GOOD}#ifdef NEVER\n#include <toy/box.h>\n#endif\n");
    let inner = |body| format!("inline int size(Box box) {{ return {body}; }}\n");
    world.commit(&[
        ("include/toy/toy.h", &guarded),
        ("include/toy/box.h", public),
        ("include/toy/detail/box.inl", &inner("0")),
    ]);
    world.commit(&[("include/toy/detail/box.inl", &inner("box.size"))]);
    let report = world.check("", 0);
    assert_eq!(
        (listed(&report, "coverage", "state"), listed(&report, "findings", "title")),
        (vec!["read".into()], vec![])
    );
    world.commit(&[("include/toy/detail/box.inl", &inner("box.sise"))]);
    assert_eq!(
        listed(&world.check("", 1), "findings", "status case file"),
        ["new header:toy/box.h include/toy/detail/box.inl"]
    );
}

#[test]
fn a_header_that_needs_what_the_farm_lacks_is_unread_and_no_finding() {
    let world = World::new();
    world.case("cases/asks", ASKS, "");
    world.configure("catalogues = ['../cases']");
    world.commit(&[("include/toy/old.h", "#include <windows.h>\n")]);
    world.commit(&[
        ("include/toy/old.h", "#include <windows.h>\nint more;\n"),
        ("include/toy/new.h", "#include <absent_library.h>\n"),
    ]);
    let report = world.check("", 3);
    assert_eq!(listed(&report, "coverage", "state"), ["unread"; 2]);
    assert_eq!(listed(&report, "not_run", "case"), ["", "header:toy/new.h", "header:toy/old.h"]);
    world.commit(&[("include/toy/added.h", "int broken(\n")]);
    assert_eq!(listed(&world.check("", 1), "findings", "case")[0], "header:toy/added.h");
}

#[test]
fn the_total_is_there_from_the_first_job_and_two_tags_give_release_notes() {
    let world = World::new();
    world.case("asks", ASKS, "algorithm = 'The answer'\nchecks = ['host-run']");
    world.git("-C toy tag v1.0");
    world.header(WRONG);
    world.git("-C toy tag v1.1");
    let output = world.farmctl("check --project toy --base v1.0 --head v1.1 --case asks --format markdown");
    assert_has(&output.stderr, "[0/~4] build asks");
    assert_has(
        &output.stdout,
        "## toy `v1.1` compared with `v1.0`\n\n### Broken\n\n- **The answer:** FAIL: the answer is 41 (sm_90)",
    );
    assert!(!output.stdout.contains('/'), "{}", output.stdout);
}
