//! Reproducers without a `case.toml`, built and run as their reporters did.

use super::world_with;
use crate::harness::*;
use serde_json::Value;

const WITH_CCCL: &str = "run --project cccl --rev pypi:13.0.85";

fn run(report: &str, case: &str, status: i32) -> Value {
    world_with(report).json(&format!("{WITH_CCCL} --arch sm_90 --case {case}"), status)
}

#[test]
fn the_flags_of_the_first_comment_are_used() {
    for report in ["cxx20-flag", "extended-lambda"] {
        assert_eq!(run(report, "repro.cu", 0)["notes"], Value::Array(Vec::new()), "{report}");
    }
}

#[test]
fn flags_can_follow_two_dashes_and_one_that_the_compiler_asks_for_is_added() {
    let without_comment = |report: &str| {
        let world = world_with(report);
        let source = std::fs::read_to_string(world.path("repro.cu")).unwrap();
        world.write("repro.cu", source.split_once('\n').unwrap().1);
        world
    };
    let line = format!("{WITH_CCCL} --arch sm_90 --case repro.cu");
    let output = without_comment("cxx20-flag").farmctl(&format!("{line} --trusted -- -std=c++20"));
    assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
    assert_has(&without_comment("extended-lambda").json(&line, 0)["notes"].to_string(), "--extended-lambda");
}

#[test]
fn x_cu_is_left_out_of_the_link() {
    assert_eq!(run("flag-x-cu", "case.toml", 0)["verdict"], "clean");
}

#[test]
fn a_flag_that_stops_at_the_object_file_is_left_out_of_the_link() {
    let world = World::new();
    for flag in ["--compile", "--device-c"] {
        let keys = format!("checks = ['host-run']\nflags = ['{flag}']");
        world.case("exits", "__global__ void kernel() {}\nint main() { return 5; }", &keys);
        let report = world.json("run --project toy --rev HEAD --case exits", 1);
        assert_eq!(listed(&report, "findings", "title"), ["Exited with status 5"], "{flag}");
    }
}

#[test]
fn host_code_is_built_by_the_host_compiler() {
    assert_eq!(run("host-only-repro", "repro.cpp", 0)["verdict"], "clean");
}

#[test]
fn several_files_are_compiled_apart_and_linked() {
    let world = World::new();
    world.write(
        "main.cu",
        "// nvcc -dc main.cu op.cu\n__device__ int op();\n__global__ void k(int* to) { *to = op(); }\nint main() {}",
    );
    world.write("op.cu", "__device__ int op() { return 1; }");
    world.write("unrelated.cu", "#error not part of it");
    let output = world.farmctl("run --project toy --rev HEAD --arch sm_90 --case main.cu");
    assert_has(&output.stdout, "no findings");
}

#[test]
fn a_failed_assertion_is_named_with_its_place() {
    let found = listed(&run("host-assert", "repro.cu", 1), "findings", "title file line");
    assert_eq!(found.len(), 1, "{found:?}");
    assert_has(&found[0], "parts[0] + parts[1] == 4");
    assert_has(&found[0], "repro.cu 6");
}

#[test]
fn serialized_wgmma_is_reported() {
    let output = world_with("wgmma-serialized-kernel").farmctl(&format!("{WITH_CCCL} --arch sm_90a --case repro.cu"));
    assert_has(&output.stdout, "serialized");
    assert_has(&output.stdout, "tile_bump");
}

#[test]
fn a_library_that_may_not_be_installed_is_the_farms_lack() {
    let mut world = world_with("cublas-missing");
    world.env.push(("FARM_NO_INSTALL", "true".into()));
    // cuFFT, since another test may have installed cuBLAS.
    world.write("fft.cu", "// nvcc fft.cu -lcufft\n#include <cufft.h>\nint main() {}");
    world.write("other.cu", "#include <nccl_of_mine.h>\nint main() {}");
    for (case, lack) in [("fft.cu", "cufft"), ("other.cu", "nccl_of_mine.h")] {
        let report = world.json(&format!("{WITH_CCCL} --arch sm_90 --case {case}"), 3);
        assert_eq!(listed(&report, "findings", "title"), [""; 0]);
        assert_has(&report["not_run"].to_string(), lack);
    }
}

#[test]
#[ignore = "downloads cuBLAS"]
fn cublas_is_installed_for_the_code_that_needs_it() {
    let world = world_with("cublas-missing");
    let output = world.farmctl(&format!("{WITH_CCCL} --arch sm_90 --case repro.cu --format json"));
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(listed(&report, "findings", "title"), [""; 0]);
    assert_eq!(report["cost"]["compiles"], 1);
    assert!(listed(&report, "not_run", "cause").iter().all(|cause| cause == "hardware"), "{report:#}");
}

#[test]
fn a_script_that_needs_a_gpu_or_a_package_is_not_run() {
    for (report, command, lack) in [
        ("dsl-needs-gpu", "check --base pypi:4.5.2 --head pypi:4.9.0", "GPU"),
        ("dsl-needs-torch", "run --rev pypi:4.9.0", "torch"),
    ] {
        let report = world_with(report).json(&format!("{command} --project cute-dsl --case repro.py --arch sm_90a"), 3);
        assert_eq!(listed(&report, "findings", "title"), [""; 0]);
        assert_has(&report["not_run"].to_string(), lack);
    }
}

#[test]
fn a_script_gets_the_packages_that_it_names() {
    let world = World::new();
    let script = "# /// script\n# dependencies = ['tabulate==0.9.0']\n# ///\nimport cutlass, tabulate\n";
    world.write("repro.py", &format!("{script}raise ValueError(tabulate.__version__)"));
    let report = world.json("run --project cute-dsl --rev pypi:4.9.0 --case repro.py", 1);
    assert_eq!(listed(&report, "findings", "title"), ["ValueError: 0.9.0"]);
}
