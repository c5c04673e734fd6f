//! GPUs that break, agents that are told to go, and disks that fill.

use crate::{gpu::*, harness::*};

/// Fails as a program does on a GPU that is broken.
const NEEDS_A_SOUND_GPU: &str = r#"#include <cstdio>
#include <cstdlib>
#include <unistd.h>
int main() {
  bool broken = std::fgetc(std::fopen(std::getenv("CUDA_VISIBLE_DEVICES"), "r")) == 'b';
  usleep(150000);
  if (broken) std::abort();
}"#;

#[test]
fn a_gpu_that_fails_its_canary_is_quarantined_and_its_job_is_repeated_on_another() {
    let (world, _farm) = gpu_world("broken", "gpu2");
    world.case("sound", NEEDS_A_SOUND_GPU, "checks = ['run']");
    assert_eq!(world.json("run --project toy --rev HEAD --case sound", 0)["verdict"], "clean");
    assert_eq!(listed(&world.json("logs", 0), "", "attempts"), ["1", "2"]);
    assert_has(&world.farmctl("agents").stdout, "in quarantine: cudaErrorECCUncorrectable");

    // On the sound one, a crash is the program's own.
    world.case("crashes", &NEEDS_A_SOUND_GPU.replace("if (broken)", ""), "checks = ['run']");
    assert_eq!(listed(&world.json("run --project toy --rev HEAD --case crashes", 1), "findings", "kind"), ["crash"]);
    assert_eq!(world.farmctl("agents").stdout.matches("in quarantine").count(), 1);
}

#[test]
fn the_gpus_of_one_host_work_side_by_side() {
    let (world, _farm) = gpu_world("", "gpu2");
    ["a", "b"].iter().for_each(|name| {
        world.case(name, &format!("// {name}\n{}", ON_GPU.replace("usleep(150000)", "sleep(100)")), "checks = ['run']")
    });
    let _run = world.start(FARMCTL, "run --project toy --rev HEAD --case a --case b");
    let on_gpus = || {
        listed(&world.json("logs 1", 0), "", "state label").iter().filter(|job| job.starts_with("leased run")).count()
    };
    _run.wait_for("] run");
    wait_until(|| on_gpus() == 2, || "one GPU stays idle".into());
}

#[test]
fn at_sigterm_an_agent_finishes_its_job_takes_no_other_and_leaves() {
    let mut world = World::new();
    world.case("slow", "#include <unistd.h>\nint main() { sleep(3); }", "");
    let (_controller, agent) = (world.controller(), world.agent("--jobs 1 --ready-file ready"));
    let run = world.start(FARMCTL, "run --project toy --rev HEAD --case slow");
    agent.wait_for("host-run");
    assert!(world.path("ready").exists());
    agent.signal(nix::sys::signal::SIGTERM);
    agent.wait_for("draining");
    let _second = world.start(FARMCTL, "run --project toy --rev HEAD --case asks");
    let (agent, run) = (agent.finish(), run.finish());
    assert_eq!((agent.status, run.status), (0, 0));
    assert!(!agent.stderr.contains("asks") && !world.path("ready").exists());
    assert_eq!(listed(&world.json("logs 1", 0), "", "attempts"), ["1", "1"]);
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk; .ci/run runs this"]
fn a_full_disk_is_the_farms_fault() {
    let world = World::new();
    toolkit_root();
    world.case("large", "char data[1 << 22] = {1};\nint main() { return data[1]; }", "");
    for (folder, size, cause) in
        [("home/agents", "1m", "disk is full"), ("home/blobs", "4k", "No space left on device")]
    {
        let trusted = if *SANDBOXED { "" } else { "--trusted" };
        let script = format!(
            "mkdir -p {folder}; mount -t tmpfs -o size={size} none {folder}; exec {FARMCTL} run -p toy --rev HEAD --case large {trusted}"
        );
        let output = finish(world.command("unshare", &format!("-rm sh -ec '{script}'")));
        let said = output.stdout + &output.stderr;
        assert_eq!(output.status, 3, "{said}");
        assert_has(&said, cause);
    }
}
