//! Builds that stop early or share a host half, rows that are not timed, and that none of it changes a verdict.

use crate::{gpu::*, harness::*};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::Value;

const LIBRARY: &str = r#"#pragma once
#include <cstdio>
inline int here(int line = __builtin_LINE()) { return line; }
namespace toy {
constexpr int arch = __CUDA_ARCH_LIST__;
template <class T> __device__ T scaled(T value) {
  return value * 3;
}
template <int kind> __global__ void kernel(int* out) {
  *out = kind == 0 ? scaled(*out) : *out + 7;
}
inline int answer() {
  int result = 42;
#ifndef __CUDA_ARCH__
  result += 0;
#endif
  if (result != 42) std::printf("FAIL: wrong at line %d\n", here());
  return result;
}
#ifdef _MSC_VER
int for_another_compiler;
#endif
}
"#;

/// Uses the stand-in for a GPU, and says that each of two rows launches a kernel of its own.
const USE: &str = r#"#include <toy/toy.h>
#include <cstdlib>
#include <unistd.h>
int main(int count, char**) {
  if (count > 9) toy::kernel<0><<<1, 1>>>(nullptr), toy::kernel<1><<<1, 1>>>(nullptr);
  std::fopen(std::getenv("CUDA_VISIBLE_DEVICES"), "r");
  usleep(150000);
  if (const char* path = std::getenv("FARM_RESULTS")) {
    FILE* rows = std::fopen(path, "w");
    for (int kind : {0, 1})
      std::fprintf(rows, "{\"name\": \"row %d\", \"us\": [50], \"kernels\": [\"_ZN3toy6kernelILi%dEEEvPi\"]}\n", kind, kind);
  }
  return toy::answer() != 42;
}"#;

/// What is replaced, and by what.
type Edit = (&'static str, &'static str);

const HARMLESS: [Edit; 7] = [
    ("namespace toy {", "// A comment.\n\nnamespace toy {"),
    ("int for_another_compiler;", "int for_another_compiler; broken"),
    ("inline int answer() {", "inline int\n  answer( )  {"),
    ("inline int here", "static_assert(sizeof(int) == 4);\ninline int here"),
    ("* 3;", "* 3 + 1;"),
    ("result += 0;", "result += 0; result *= 1;"),
    ("  *out =", "#if __CUDA_ARCH__ == 1200\n  __threadfence();\n#endif\n  *out ="),
];
const HARMFUL: [Edit; 8] = [
    ("int result = 42;", "int result = 41;"),
    ("  return value", "  undeclared;\n  return value"),
    ("  *out =", "#if __CUDA_ARCH__ == 1200\n  undeclared;\n#endif\n  *out ="),
    ("  *out =", "#if __CUDA_ARCH__ == 1200\n  asm(\"no.such.instruction;\");\n#endif\n  *out ="),
    ("  return result;", "  static_assert(arch != 1200);\n  return result;"),
    ("result += 0;", "result += 0; static_assert(arch != 1200);"),
    ("result += 0;", "result += 0;\n#if __CUDA_ARCH_LIST__ == 1200\n#error Not for this one.\n#endif\n"),
    (
        "  return result;",
        "#if __CUDA_ARCH_LIST__ == 1200\n  void undefined();\n  undefined();\n#endif\n  return result;",
    ),
];

/// With a GPU for sm_90, and none for sm_120.
fn library_world(checks: &str) -> (World, [Background; 2]) {
    let (world, farm) = gpu_world("", "");
    world.header(LIBRARY);
    world.write("use/case.cu", USE);
    let keys = format!("project = 'toy'\nsource = 'case.cu'\narch = ['sm_90', 'sm_120']\nchecks = [{checks}]");
    world.write("use/case.toml", &keys);
    (world, farm)
}

fn edited(text: &str, (old, new): Edit) -> String {
    text.replacen(old, new, 1)
}

fn check(world: &World, base: &str, more: &str) -> Value {
    let output =
        world.farmctl(&format!("check --project toy --base {base} --head HEAD --case use --format json {more}"));
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON: {}", output.stderr))
}

/// The builds that the last run made itself, and the steps of each.
fn steps(world: &World, label: &str) -> Vec<String> {
    let run = world.json("runs", 0)[0]["run"].clone();
    let log = world.farmctl(&format!("logs {run} '{label}'")).stdout;
    let names = log.lines().filter_map(|line| line.strip_prefix('[')?.split_once(": Exited(0)"));
    names.map(|(name, _)| name.to_owned()).collect()
}

#[test]
fn whatever_is_skipped_the_verdict_and_the_new_findings_are_those_of_no_skip() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = StdRng::seed_from_u64(seed);
    let (world, _farm) = library_world("'run'");
    let mut edits: Vec<_> = HARMLESS.into_iter().chain(HARMFUL).collect();
    edits.shuffle(&mut random);
    let mut merged = LIBRARY.to_owned();
    let mut base = world.git("-C toy rev-parse HEAD");
    for edit in edits {
        let mut text = edited(&merged, edit);
        if random.random_bool(0.4) {
            text = edited(&text, HARMLESS[random.random_range(0..HARMLESS.len())]);
        }
        let head = world.header(&text);
        let [skipping, whole] = ["", "--no-skip"].map(|flag| {
            let report = check(&world, &base, flag);
            (report["verdict"].clone(), listed(&report, "findings", "status arch kind title file line"))
        });
        assert_eq!(skipping, whole, "seed {seed}:\n{text}");
        assert_eq!(whole.0 == "regressed", HARMFUL.contains(&edit), "seed {seed}: {whole:?}\n{text}");
        if whole.0 == "clean" {
            (merged, base) = (text, head);
        }
    }
}

#[test]
fn a_build_stops_at_the_first_step_that_gives_the_same() {
    let (world, _farm) = library_world("'run'");
    // Where a program can read a line number, a moved line makes another program.
    let library = edited(LIBRARY, ("__builtin_LINE()", "0"));
    let base = world.header(&library);
    let steps_after = |edit: Edit| {
        let head = world.header(&edited(&library, edit));
        check(&world, &base, "");
        ["build use sm_90", "build the device code of use sm_120"]
            .map(|job| steps(&world, &format!("{job} at {head:.8}"))[2..].join(", "))
    };
    let all = "cudafe++, cicc, ptxas, fatbinary, host compiler";
    assert_eq!(steps_after(HARMLESS[4]), [all, "cicc, ptxas"]);
    for edit in &HARMLESS[..3] {
        assert_eq!(steps_after(*edit), ["", ""]);
    }
    assert_eq!(steps_after(HARMLESS[3]), [&all.replace("ptxas, ", ""), "cicc"]);
}

#[test]
fn lines_that_have_moved_keep_their_findings_and_their_coverage() {
    let (world, _farm) = library_world("'run'");
    let base = world.git("-C toy rev-parse HEAD");
    let wrong = edited(LIBRARY, HARMFUL[0]);
    for (text, line) in
        [(wrong.clone(), 17), (edited(&wrong, ("inline int answer", "// Two\n// more.\ninline int answer")), 19)]
    {
        world.header(&text);
        assert_eq!(listed(&check(&world, &base, ""), "findings", "title"), [format!("FAIL: wrong at line {line}")]);
    }
    let coverage = |text: &str| {
        world.header(text);
        listed(&check(&world, &base, ""), "coverage", "state")
    };
    // The comment stands where a line of code stood.
    assert_eq!(coverage(&edited(LIBRARY, ("  *out =", "  // A comment.\n  *out ="))), ["read"]);
    let changed = edited(LIBRARY, HARMLESS[4]);
    assert_eq!(coverage(&changed), ["exercised"]);
    assert_eq!(coverage(&format!("\n\n\n{changed}")), ["exercised"]);
}

#[test]
fn a_row_is_not_timed_because_its_neighbour_changed() {
    let (world, _farm) = library_world("'time'");
    let base = world.git("-C toy rev-parse HEAD");
    let rows = |edit: Edit, more| {
        world.header(&edited(LIBRARY, edit));
        let report = check(&world, &base, &format!("--arch sm_90 {more}"));
        (listed(&report, "timings", "name"), report["notes"].to_string())
    };
    let (timed, notes) = rows(HARMLESS[4], "");
    assert_eq!(timed, ["row 0"]);
    assert_has(&notes, "1 row not timed");
    assert_eq!(rows(HARMLESS[4], "--no-skip").0, ["row 0", "row 1"]);
    assert_eq!(rows(("* 3;\n}", "* 5;\n}\nint on_the_host = 1;"), "").0, ["row 0", "row 1"]);
}

#[test]
fn an_error_of_the_front_end_is_bisected_without_the_rest_of_the_compiler() {
    let world = World::new();
    world.case("use", &USE.replace("#include <cstdlib>", "#include <cstdlib> // __global__"), "");
    let in_hosts_pass = ("result += 0;", "undeclared;");
    let in_devices_pass = ("  *out =", "#ifdef __CUDA_ARCH__\n  undeclared;\n#endif\n  *out =");
    let in_ptx = ("  *out =", "  asm(\"no.such.instruction;\");\n  *out =");
    for (edit, job, tools) in [
        (in_hosts_pass, "parse", "host preprocessor, cudafe++"),
        (in_devices_pass, "parse", "device preprocessor, cicc"),
        (in_ptx, "build the device code of", "device preprocessor, host preprocessor, cicc, ptxas"),
    ] {
        let text = |index: usize| {
            format!("{}int version_{index};", if index < 4 { LIBRARY.into() } else { edited(LIBRARY, edit) })
        };
        let commits: Vec<_> = (0..7).map(|index| world.header(&text(index))).collect();
        let report =
            world.json(&format!("bisect --project toy --good {} --bad HEAD --case use --jobs 2", commits[0]), 0);
        assert_eq!(report["culprit"], commits[4]);
        assert_eq!(steps(&world, &format!("{job} use sm_90 at {:.8}", commits[3])).join(", "), tools);
    }
}

#[test]
fn a_case_with_a_device_link_is_bisected_by_whole_builds_however_it_says_so() {
    let world = World::new();
    world.header(&edited(LIBRARY, HARMFUL[1]));
    for keys in ["flags = ['-dc']", "compile_flags = ['--relocatable-device-code', 'true']"] {
        world.case("use", "#include <toy/toy.h>\n__global__ void kernel() {}", keys);
        world.json("bisect --project toy --good HEAD~1 --bad HEAD --case use --jobs 2", 0);
        let labels = world.json("logs", 0).to_string();
        assert!(labels.contains("build use") && !labels.contains("parse use"), "{keys}: {labels}");
    }
}

#[test]
fn where_each_commit_was_checked_a_bisection_only_preprocesses_the_culprits_parent() {
    let world = World::new();
    world.case("use", &USE.replace("#include <cstdlib>", "#include <cstdlib> // __global__"), "");
    let good = world.header(LIBRARY);
    let parent = world.commit(&[("include/toy/unread.h", "int unread;")]);
    let culprit = world.header(&edited(LIBRARY, ("result += 0;", "undeclared;")));
    world.json(&format!("run --project toy --rev {good} --case use"), 0);
    world.json(&format!("run --project toy --rev {culprit} --case use"), 1);
    let report = world.json(&format!("bisect --project toy --good {good} --bad HEAD --case use --jobs 2"), 0);
    assert_eq!(report["culprit"], culprit);
    let jobs = world.json("logs", 0);
    let [started] = &jobs.as_array().unwrap().iter().filter(|job| job["attempts"] != 0).collect::<Vec<_>>()[..] else {
        panic!("{jobs}")
    };
    assert_eq!(started["label"], format!("parse use sm_90 at {parent:.8}"));
    assert_eq!(steps(&world, &started["job"].to_string()), ["host preprocessor"]);
}
