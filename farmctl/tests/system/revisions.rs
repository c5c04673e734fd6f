//! Every kind of repository and revision gives the same answer.

use crate::harness::*;

#[test]
fn bare_shallow_and_partial_clones_and_urls_work_alike() {
    let world = World::new();
    world.git("-C toy config uploadpack.allowFilter true");
    world.commit(&[("README.md", "More\n")]);
    world.header(WRONG);
    let url = format!("file://{}", world.path("toy").display());
    world.git(&format!("clone -q --bare {url} bare.git"));
    world.git(&format!("clone -q --depth 2 {url} shallow"));
    world.git(&format!("clone -q --filter=blob:none --no-checkout {url} partial"));
    for repo in ["bare.git", "shallow", "partial", &url] {
        let report = world.check(&format!("--case asks --repo {repo} --no-skip"), 1);
        assert_eq!(listed(&report, "findings", "status kind"), ["new failure"], "{repo}");
    }
    let output = world.farmctl("run --project toy --case asks --repo shallow --rev HEAD~2");
    assert_eq!(output.status, 2);
    assert_has(&output.stderr, "The clone is shallow");
}

#[test]
fn uncommitted_work_is_checked_and_left_as_it_was() {
    let world = World::new();
    world.write("toy/include/toy/toy.h", "#include \"untracked.h\"\n");
    world.write("toy/include/toy/untracked.h", WRONG);
    let state = || [world.git("-C toy status --porcelain"), world.git("-C toy count-objects")];
    let before = state();
    let line = "check --project toy --repo toy/include --base HEAD --head worktree --case asks";
    assert_eq!(listed(&world.json(line, 1), "findings", "status"), ["new"]);
    assert_eq!(state(), before);
    world.write("toy/include/toy/untracked.h", GOOD);
    assert_eq!(world.json(line, 0)["verdict"], "clean");
}

#[test]
fn a_branch_is_not_blamed_for_what_main_fixed_since() {
    let world = World::new();
    let fork = world.header(WRONG);
    world.git("-C toy checkout -q -b feature");
    world.header(&format!("{WRONG}inline int other() {{ return 1; }}\n"));
    world.git("-C toy checkout -q main");
    world.header(GOOD);
    let report = world.json("check --project toy --base main --head feature --case asks", 0);
    assert_eq!(report["base"]["revision"], fork);
    assert_eq!(listed(&report, "findings", "status"), ["existing"]);
}

#[test]
fn a_mirror_that_is_fetched_again_and_again_keeps_few_packs() {
    let mut world = World::new();
    world.git("-C toy config uploadpack.allowFilter true");
    world.env.push(("GIT_CONFIG_PARAMETERS", "'gc.autoPackLimit=2'".into()));
    let line = format!("--case asks --repo file://{}", world.path("toy").display());
    for (header, status) in [(WRONG, 1), (GOOD, 0)].repeat(3) {
        world.header(&format!("{header}// {}\n", world.git("-C toy rev-parse HEAD")));
        world.check(&line, status);
    }
    let packs = finish(world.command("find", "home/sources/mirrors -name *.pack")).stdout;
    assert!((1..=4).contains(&packs.lines().count()), "{packs}");
}

#[test]
fn what_the_main_branch_of_a_fork_built_does_not_serve_the_project() {
    let world = World::new();
    world.git("clone -q toy fork");
    world.write("fork/include/toy/toy.h", WRONG);
    world.git("-C fork commit -qam Change");
    world.git("-C fork tag v9");
    let compiles = |more: &str| {
        world.json(&format!("run --project toy --rev main --case asks {more}"), 1)["cost"]["compiles"].clone()
    };
    assert_eq!(compiles("--repo fork"), 1);
    assert_eq!(compiles(&format!("--repo file://{}", world.path("fork").display())), 0);
    world.git("-C toy pull -q ../fork main");
    assert_eq!(compiles(""), 1);
}
