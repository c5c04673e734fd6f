//! Mistakes end with status 2 and a message that says what to do.

use crate::harness::*;

#[track_caller]
fn refused(world: &World, line: &str, advice: &str) {
    let output = world.farmctl(line);
    assert_eq!((output.status, output.stdout.as_str()), (2, ""), "{line}: {}", output.stderr);
    assert_has(&output.stderr, advice);
}

#[test]
fn unknown_names_are_refused() {
    let world = World::new();
    let run = "run --project toy --case asks --rev";
    refused(&world, &format!("{run} nowhere"), "unknown revision `nowhere`");
    refused(&world, &format!("{run}=--upload-pack=x"), "unknown revision");
    refused(&world, &format!("{run} pypi:1.0"), "no released package");
    refused(&world, &format!("{run} HEAD --arch sm_91"), "use sm_89, sm_90, sm_100 or sm_120");
    refused(&world, &format!("{run} HEAD --cuda thirteen"), "like 13.0");
    refused(&world, &format!("{run} HEAD --repo ./nowhere"), "neither a folder that exists");
    refused(&world, &format!("{run} HEAD --case missing.cu"), "no such file");
    refused(&world, "run --project tyo --rev HEAD", "use one of cccl");
    refused(&world, "run --project cccl --rev HEAD --case cub-scan-regcont", "Did you mean `cub-scan-regcount`?");
    refused(&world, "run --project cccl --rev pypi:13.0.1", "Use one of ");
    refused(&world, "run --project cccl --rev HEAD --case ./asks", "pass --project toy");
    refused(&world, "show 7", "`farmctl runs` lists them");
    assert_eq!(world.json("runs", 0), serde_json::json!([]));
}

#[test]
fn a_broken_case_or_configuration_is_refused_with_its_line() {
    let world = World::new();
    world.case("typo", ASKS, "flag = []");
    refused(&world, "run --project toy --rev HEAD --case typo", "unknown field `flag`");
    world.case("broken", ASKS, "flags = [");
    refused(&world, "run --project toy --rev HEAD --case broken", "line 4");
    world.write("huge/case.toml", &"#".repeat(17 << 20));
    refused(&world, "run --project toy --rev HEAD --case huge", "limit of 16 MiB");
    world.configure("lease = 3");
    refused(&world, "cases", "line 2");
}

#[test]
fn a_missing_compiler_is_named() {
    let mut world = World::new();
    std::fs::create_dir(world.path("bin")).unwrap();
    std::os::unix::fs::symlink(which::which("git").unwrap(), world.path("bin/git")).unwrap();
    world.env.push(("PATH", world.path("bin").display().to_string()));
    refused(&world, "run --project toy --rev HEAD --case asks", "install g++");
    assert_eq!(world.farmctl("doctor").status, 2);
}

#[test]
fn a_toolkit_that_lacks_the_architecture_is_not_called_broken() {
    let world = World::new();
    // CUDA 13 calls it sm_110.
    world.write("old/case.toml", "project = 'toy'\nsource = 'case.cu'\narch = ['sm_101']");
    world.write("old/case.cu", "int main() {}");
    let output = world.farmctl("run --project toy --rev HEAD --case ./old --arch sm_101");
    assert_eq!(output.status, 3, "{}", output.stderr);
    assert_has(&output.stdout, "cannot build this here");
    assert!(!output.stdout.contains("reinstall"), "{}", output.stdout);
}

#[test]
fn the_cause_of_an_error_is_given_once() {
    let world = World::new();
    std::fs::create_dir_all(world.path("home/farm.db")).unwrap();
    let said = world.farmctl("runs").stderr;
    assert_eq!(said.matches("unable to open database file").count(), 1, "{said}");
}

#[test]
fn credentials_are_asked_for_and_never_repeated() {
    let mut world = World::new();
    let output = world.farmctl("run --project toy --case asks --rev HEAD --repo https://me:hunter2@127.0.0.1/toy.git");
    assert!(output.status == 2 && !output.stderr.contains("hunter2"), "{}", output.stderr);
    refused(&world, "check --project toy --case asks --pr 1 --post", "set GITHUB_TOKEN");
    let _controller = world.controller();
    world.env.push(("FARM_TOKEN", "wrong".into()));
    refused(&world, "runs", "the token is wrong");
    let agent = world.start(env!("CARGO_BIN_EXE_farm-agent"), "").finish();
    assert_eq!(agent.status, 2);
    assert_has(&agent.stderr, "the token is wrong");
}
