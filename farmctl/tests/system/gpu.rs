//! GPU jobs, on a stand-in that replays what an H100 gave.

use crate::harness::*;
use std::path::{Path, PathBuf};

const RECORDINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/diagnostics/tests/data/sanitizer");

/// Runs the program, then writes the recording that it named.
const SANITIZER: &str = r#"#!/bin/sh
while [ "${1#--}" != "$1" ]; do
  case $1 in --tool) tool=$2 ;; --log-file) log=$2 ;; esac
  shift 2
done
name=$("$@")
cat "$(dirname "$0")/../recordings/$name.$tool.txt" > "$log"
"#;

/// Uses the stand-in for long enough to be seen, and writes the rows that the header defines.
pub const ON_GPU: &str = r#"#include <toy/toy.h>
#include <cstdio>
#include <cstdlib>
#include <unistd.h>
int main() {
  std::fopen(std::getenv("CUDA_VISIBLE_DEVICES"), "r");
  usleep(150000);
  std::puts(RECORDING);
  if (const char* path = std::getenv("FARM_RESULTS")) {
    std::fprintf(std::fopen(path, "w"), "{\"name\": \"large\", \"us\": [%d]}\n{\"name\": \"small\", \"us\": [12]}\n", MICROSECONDS);
  }
}"#;

pub fn behaviour(recording: &str, microseconds: u32) -> String {
    format!("#define RECORDING \"{recording}\"\n#define MICROSECONDS {microseconds}\n")
}

/// The toolkit that agents use here, installed if need be.
pub fn toolkit_root() -> PathBuf {
    static ROOT: std::sync::LazyLock<PathBuf> = std::sync::LazyLock::new(|| {
        let world = World::new();
        world.farmctl("run --project toy --rev HEAD --case asks --arch sm_120");
        let rows = listed(&world.json("doctor", 0), "", "check detail");
        let cuda = rows.iter().find(|row| row.starts_with("cuda ")).unwrap();
        cuda.split_once(" in ").unwrap().1.split(", ").next().unwrap().into()
    });
    ROOT.clone()
}

pub fn replay_agent() -> PathBuf {
    Path::new(FARMCTL).with_file_name("examples/replay-agent")
}

/// Gives the world's agents a copy of the toolkit whose sanitizer replays recordings.
pub fn use_recorded_sanitizer(world: &mut World, toolkit: &Path) {
    let toolkit = toolkit.display();
    let copy = format!(
        "cp -al {toolkit} cuda || cp -aT {toolkit} cuda; rm -f cuda/bin/compute-sanitizer; cp -r {RECORDINGS} cuda/recordings"
    );
    assert_eq!(finish(world.command("sh", &format!("-c '{copy}'"))).status, 0);
    world.write("sanitizer", SANITIZER);
    assert_eq!(finish(world.command("install", "sanitizer cuda/bin/compute-sanitizer")).status, 0);
    world.env.push(("CUDA_HOME", world.path("cuda").display().to_string()));
}

/// A world with a controller and an agent on the stand-in.
pub fn gpu_world(looks: &str, flags: &str) -> (World, [Background; 2]) {
    with_a_gpu(World::new(), "", looks, flags)
}

/// `keys` go to the top of the configuration.
pub fn with_a_gpu(mut world: World, keys: &str, looks: &str, flags: &str) -> (World, [Background; 2]) {
    let toolkit = toolkit_root();
    use_recorded_sanitizer(&mut world, &toolkit);
    world.write("gpu", looks);
    world.write("gpu2", "");
    world.write("home/known.xml", "<ComputeSanitizerOutput/>");
    let sanitizer = "suppressions = 'known.xml'\nflags = ['--check-device-heap', 'yes']";
    world.configure(&format!("{keys}\n[projects.toy.sanitizer]\n{sanitizer}"));
    world.header(&behaviour("clean", 547));
    let controller = world.controller();
    let agent = world.start(replay_agent(), flags);
    agent.wait_for("connected");
    (world, [controller, agent])
}

#[test]
fn a_new_sanitizer_finding_and_a_slowdown_are_reported_once() {
    let (world, _farm) = gpu_world("quiet\nthrottled\n", "");
    world.case("bench", ON_GPU, "checks = [\"run\", \"memcheck\", \"time\"]");
    world.header(&behaviour("oob", 807));
    let report = world.check("--case bench", 1);
    assert_eq!(listed(&report, "findings", "status check kind line"), ["new memcheck invalid-access 5"]);
    assert_eq!(listed(&report, "timings", "name verdict"), ["large slower", "small same"]);
    assert_has(&world.farmctl("show --format markdown").stdout, "| large | Replay | 547 µs | 807 µs | **+47.5%**");
    assert_has(&world.farmctl("logs 1 time").stdout, "[discarded: the GPU was throttled]");
}

#[test]
fn a_case_that_never_touches_the_gpu_or_crashes_under_the_sanitizer_is_not_clean() {
    let (world, _farm) = gpu_world("", "");
    let prints = |recording: &str| format!("#include <cstdio>\nint main() {{ std::puts(\"{recording}\"); }}");
    world.case("idle-run", &prints(""), "checks = [\"run\"]");
    world.case("idle-memcheck", &prints("no-cuda"), "checks = [\"memcheck\"]");
    world.case("idle-time", &ON_GPU.replace("FARM_RESULTS", "NOTHING"), "checks = [\"time\"]");
    world.case("segv", &prints("segv"), "checks = [\"memcheck\"]");
    let report =
        world.json("run --project toy --rev HEAD --case idle-run --case idle-memcheck --case idle-time --case segv", 1);
    let expected = ["idle-memcheck nothing-ran", "idle-run nothing-ran", "idle-time nothing-ran", "segv crash"];
    assert_eq!(listed(&report, "findings", "case kind"), expected);
}

#[test]
fn use_of_the_gpu_that_a_stalled_agent_missed_is_tried_again_and_is_no_finding() {
    use nix::sys::signal::{Signal, kill};
    let (world, _farm) = gpu_world("", "");
    world.case("late", &ON_GPU.replace("int main() {", "int main() { sleep(3);"), "checks = [\"run\"]");
    let run = world.start(FARMCTL, "run --project toy --rev HEAD --case late");
    let watcher = || {
        let stats =
            world.job_processes().into_iter().flat_map(|id| std::fs::read_to_string(format!("/proc/{id}/stat")));
        stats.filter_map(|stat| stat.split_once("(program) ")?.1.split(' ').nth(1)?.parse().ok()).next()
    };
    wait_until(|| watcher().is_some(), || run.stderr());
    let stalled = nix::unistd::Pid::from_raw(watcher().unwrap());
    kill(stalled, Signal::SIGSTOP).unwrap();
    wait_until(|| watcher().is_none(), || run.stderr());
    kill(stalled, Signal::SIGCONT).unwrap();
    let output = run.finish();
    assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
}

#[test]
fn a_sanitizer_that_does_not_work_is_tried_three_times_and_not_blamed_on_the_revision() {
    let (world, _farm) = gpu_world("", "");
    world.case("bench", ON_GPU, "checks = [\"synccheck\"]");
    let report = world.json("run --project toy --rev HEAD --case bench", 3);
    assert_eq!(
        listed(&report, "not_run", "cause reason"),
        ["farm compute-sanitizer ended without a summary (3 attempts)"]
    );
}

#[test]
fn a_shared_or_always_throttled_gpu_gives_no_timing() {
    for (looks, flags, status, cause) in
        [("", "shared", 0, "hardware"), (&*"throttled\n".repeat(99), "", 3, "unfinished")]
    {
        let (world, _farm) = gpu_world(looks, flags);
        world.case("bench", ON_GPU, "checks = [\"time\"]");
        world.header(&behaviour("clean", 807));
        let report = world.check("--case bench", status);
        assert_eq!(listed(&report, "not_run", "check cause"), [format!("time {cause}")]);
        assert_eq!(listed(&report, "timings", "name"), [""; 0]);
    }
}

#[test]
fn a_case_runs_on_a_gpu_that_it_does_not_name() {
    let (world, _farm) = gpu_world("", "sm_103");
    world.case("plain", ON_GPU, "checks = ['run']\narch = ['sm_100']");
    world.case("specific", ON_GPU, "checks = ['run']\narch = ['sm_100a']");
    let report = world.json("run --project toy --rev HEAD --case plain --case specific", 0);
    let mut covered = listed(&report, "covered", "case arch gpu");
    covered.sort();
    assert_eq!(covered, ["plain sm_100 null", "plain sm_103 Replay", "specific sm_100a null"]);
}

#[test]
fn ptx_runs_on_a_later_gpu_and_the_report_says_so() {
    let (world, _farm) = gpu_world("", "");
    let with_kernel = format!("__global__ void kernel(int* to) {{ *to = 1; }}\n{ON_GPU}");
    world.case("old", &with_kernel, "checks = ['run']\narch = ['sm_80']");
    let run = |more: &str, status| world.json(&format!("run --project toy --rev HEAD --case old {more}"), status);
    assert_eq!(listed(&run("", 0), "covered", "arch gpu"), ["sm_80 null"]);
    let report = run("--arch compute_80", 0);
    assert_eq!(listed(&report, "covered", "arch gpu"), ["compute_80 Replay"]);
    assert_has(&report["notes"].to_string(), "The PTX for sm_80 ran on Replay, compiled for sm_90 by its driver");
    run("--arch compute_80 --require sm_80", 3);
}

#[test]
fn code_for_ada_runs_on_a_later_gpu_by_default() {
    let (world, _farm) = gpu_world("", "");
    let source = ON_GPU.replace("int main() {", "__global__ void kernel() {}\nint main() {\n  if (IS_WRONG) return 1;");
    world.case("paths", &source, "checks = ['run']\narch = ['sm_89', 'sm_90']");
    let header = |condition| format!("{}#define IS_WRONG ({condition})\n", behaviour("clean", 547));
    world.header(&header("false"));
    world.header(&header("__CUDA_ARCH_LIST__ == 890"));
    let report = world.check("--case paths", 1);
    assert_eq!(listed(&report, "findings", "status arch"), ["new compute_89"]);
    // The builds for compute_89 serve sm_89 too.
    assert_has(&listed(&report, "covered", "arch").join(" "), "sm_89");
    let jobs = world.json("logs", 0).to_string();
    assert!(jobs.contains("build paths compute_89") && !jobs.contains("paths sm_89"), "{jobs}");
}
