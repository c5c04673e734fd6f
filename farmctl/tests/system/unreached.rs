//! A check is clean only with evidence about the change itself.

use crate::{fake_github::MAINTAINER, harness::*, stage::Stage};

const NEEDS_TOY: &str = "inline int twice() { return 2 * answer(); }\n";

/// With `asks` in its catalogue, so that a check need not name it.
fn world() -> World {
    let world = World::new();
    world.configure("catalogues = ['../cases']");
    world.case("cases/asks", ASKS, "host_only = true");
    world
}

#[test]
fn a_changed_source_that_no_build_read_leaves_a_check_incomplete_unless_it_is_narrowed_or_the_file_unchecked() {
    let world = world();
    world.commit(&[("include/toy/extra.h", NEEDS_TOY)]);
    world.commit(&[("include/toy/extra.h", &format!("{NEEDS_TOY}this is no C++\n"))]);
    assert_has(&world.check("--arch sm_90", 3)["not_run"].to_string(), "include/toy/extra.h");
    world.check("--arch sm_90 --case asks", 0);

    let config = std::fs::read_to_string(world.path("home/config.toml")).unwrap();
    world.write("home/config.toml", &format!("{config}unchecked = ['include/toy/ex*']\n"));
    assert_has(&world.check("--arch sm_90", 0)["notes"].to_string(), "leaves out 1 changed file");
}

#[test]
fn changed_sources_that_the_project_does_not_cover_are_named() {
    let world = world();
    world.commit(&[("tools/convert.py", "print(1)\n"), ("test/scan.cu", "int main() {}\n"), ("notes.txt", "Hello\n")]);
    assert_eq!(world.check("--arch sm_90", 0)["outside"], serde_json::json!(["test/scan.cu", "tools/convert.py"]));
    assert_has(&world.farmctl("show").stdout, "tools/convert.py");

    world.write("toy/untracked.cpp", "");
    let report = world.json("check --project toy --base HEAD --head worktree --arch sm_90", 0);
    assert_eq!(report["outside"], serde_json::json!(["untracked.cpp"]));
}

#[test]
fn a_sweep_that_its_budget_cuts_before_the_change_is_not_clean() {
    let world = world();
    let names: Vec<_> = (0..2000).map(|number| format!("f{number}")).collect();
    let entry = format!("names = {names:?}\ninclude = ['toy/detail/all.h']\ncode = '$name(1)'\nbatch_size = 4");
    world.write("cases/sweeps/toy.toml", &format!("project = 'toy'\n[[entry]]\n{entry}\nexcept = ['surroundings=*']"));
    let header = |last: &str| {
        let functions = names.iter().map(|name| format!("template <class T> T {name}(T x) {{ return x; }}\n"));
        format!("{}template <class T> T unprobed(T x) {{ return {last}; }}\n", String::from_iter(functions))
    };
    world.commit(&[("include/toy/detail/all.h", &header("x"))]);
    world.commit(&[("include/toy/detail/all.h", &header("x.value"))]);
    let report = world.check("--tag sweep --arch sm_90 --budget 5s", 3);
    assert_has(&report["not_run"].to_string(), "all.h:2001");
}

#[test]
fn thin_evidence_alone_starts_no_comment_and_shows_in_one_that_is_there() {
    let stage = Stage::posting("merged = false");
    let push = |header: &str| {
        stage.world.git("-C toy checkout -q --detach main");
        let head =
            stage.world.commit(&[("include/toy/toy.h", header), ("include/toy/win.h", "#include <windows.h>\n")]);
        stage.world.git("-C toy checkout -q main");
        stage.move_head(1, MAINTAINER, &head);
        stage.settle();
    };
    push(GOOD);
    assert_eq!(stage.world.farmctl("show").status, 3);
    assert_eq!(stage.github.comments_on(1).len(), 0);
    push(WRONG);
    push(&format!("{GOOD}\n"));
    assert_has(&stage.comment(1), "incomplete");
}
