//! A fault of the farm is never a finding, and never comes back from the cache.

use crate::{gpu::toolkit_root, harness::*};
use std::fs;

const KERNEL: &str = "#include <toy/toy.h>\n__global__ void kernel(int* out) { *out = SIZE; }";

/// With a case `kernel` that is only compiled, and a harmless change to it.
fn kernel_world() -> World {
    let world = World::new();
    world.case("kernel", KERNEL, "");
    world.header("#define SIZE 1\n");
    world.header("#define SIZE 2\n");
    world
}

/// Gives the world a toolkit of its own, whose files may be removed but not edited.
fn copy_toolkit(world: &mut World, name: &str) {
    let root = toolkit_root().display().to_string();
    let copy = format!("-c 'cp -al {root} {name} || cp -aT {root} {name}'");
    assert_eq!(finish(world.command("sh", &copy)).status, 0);
    world.env.push(("CUDA_HOME", world.path(name).display().to_string()));
}

#[track_caller]
fn assert_blames_the_farm(report: &serde_json::Value, cause: &str) {
    assert_eq!(listed(report, "findings", "title"), [""; 0]);
    let gaps = listed(report, "not_run", "cause reason");
    assert!(gaps.len() == 1 && gaps[0].starts_with("farm ") && gaps[0].contains(cause), "{gaps:?}");
}

#[test]
fn a_killed_compiler_is_the_farms_fault_and_is_not_remembered() {
    let mut world = kernel_world();
    copy_toolkit(&mut world, "cuda");
    for tool in ["nvvm/bin/cicc", "bin/ptxas", "bin/cudafe++"] {
        let (path, name) = (format!("cuda/{tool}"), tool.rsplit('/').next().unwrap());
        fs::rename(world.path(&path), world.path(&format!("{path}.real"))).unwrap();
        let victim = world.path("cuda/victim").display().to_string();
        let real = world.path(&format!("{path}.real")).display().to_string();
        world.write("wrapper", &format!("#!/bin/sh\ngrep -qsF '{name}' {victim} && kill -9 $$\nexec {real} \"$@\"\n"));
        assert_eq!(finish(world.command("install", &format!("wrapper {path}"))).status, 0);
    }
    world.json("run --project toy --rev HEAD~1 --case kernel", 0);
    for victim in ["cicc", "ptxas", "cudafe++"] {
        world.write("cuda/victim", victim);
        assert_blames_the_farm(&world.check("--case kernel", 3), "killed from outside");
    }
    world.write("cuda/victim", "");
    assert_eq!(world.check("--case kernel", 0)["cost"]["compiles"], 1);
}

#[test]
fn what_a_broken_toolkit_gave_does_not_outlive_it() {
    let mut world = kernel_world();
    world.case("half", "#include <cuda_fp16.h>\n__global__ void kernel() {}", "");
    copy_toolkit(&mut world, "broken");
    let remove = |header: &str| fs::remove_file(world.path("broken/include").join(header)).unwrap();
    // With only this header gone, the toolkit still builds other programs.
    remove("cuda_fp16.h");
    world.json("run --project toy --rev HEAD --case half", 1);
    remove("cuda_runtime.h");
    assert_blames_the_farm(&world.check("--case kernel", 3), "cannot build a program of two lines");
    world.json("bisect --project toy --good HEAD~1 --bad HEAD --case kernel", 3);
    let jobs = world.json("logs", 0);
    assert_has(jobs[0]["label"].as_str().unwrap(), "parse kernel");
    assert_has(jobs[0]["fault"].as_str().unwrap(), "cannot build a program of two lines");

    world.env.pop();
    world.json("run --project toy --rev HEAD --case half", 0);
    world.check("--case kernel", 0);
}

#[test]
fn a_broken_ptxas_is_the_farms_fault_in_a_job_that_was_only_to_parse() {
    let mut world = kernel_world();
    // With a second chip nvcc cannot be run in steps, so it goes on past the front end.
    world.case("kernel", KERNEL, "flags = ['-gencode=arch=compute_80,code=sm_80']");
    copy_toolkit(&mut world, "broken");
    fs::remove_file(world.path("broken/bin/ptxas")).unwrap();
    world.write("wrapper", "#!/bin/sh\necho 'ptxas fatal   : Internal error' >&2\nexit 1\n");
    assert_eq!(finish(world.command("install", "wrapper broken/bin/ptxas")).status, 0);
    world.json("bisect --project toy --good HEAD~1 --bad HEAD --case kernel", 3);
    let jobs = world.json("logs", 0);
    assert_has(jobs[0]["label"].as_str().unwrap(), "parse kernel");
    assert_has(jobs[0]["fault"].as_str().unwrap(), "cannot build a program of two lines");
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk; .ci/run runs it"]
fn a_nearly_full_disk_is_the_farms_fault_and_is_not_remembered() {
    let world = kernel_world();
    world.json("run --project toy --rev HEAD~1 --case kernel", 0);
    for kib in [100, 400, 800, 1500] {
        let check =
            format!("{FARMCTL} check --project toy --base HEAD~1 --head HEAD --case kernel --trusted --format json");
        let line = format!("-Urm sh -c 'mount -t tmpfs -o size={kib}k none home/agents && exec {check}'");
        let output = finish(world.command("unshare", &line));
        assert_eq!(output.status, 3, "{kib} KiB: {}{}", output.stdout, output.stderr);
        assert_blames_the_farm(&serde_json::from_str(&output.stdout).unwrap(), "disk is full");
    }
    world.check("--case kernel", 0);
}

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs it"]
fn cmake_works_with_a_toolkit_as_the_wheels_have_it_and_doctor_names_what_one_lacks() {
    let mut world = World::new();
    copy_toolkit(&mut world, "wheels");
    if world.path("wheels/lib64").is_symlink() {
        std::fs::remove_file(world.path("wheels/lib64")).unwrap();
    }
    world.configure("[cases.built]\nproject = 'toy'\narch = ['sm_90']\ntarget = 'built'");
    let cmake = "cmake_minimum_required(VERSION 3.18)\nproject(toy CUDA)\nadd_executable(built built.cu)";
    world.commit(&[("CMakeLists.txt", cmake), ("built.cu", "int main() {}")]);
    world.json("run --project toy --rev HEAD --case built", 0);
    assert_has(&world.farmctl("doctor").stdout, "works with CUDA");

    assert_eq!(finish(world.command("find", "wheels -name libcudadevrt.a -delete")).status, 0);
    assert_has(&world.farmctl("doctor").stdout, "cannot find -lcudadevrt");
}
