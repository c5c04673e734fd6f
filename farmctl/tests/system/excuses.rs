//! What turns a failure into a pass needs its proof.

use crate::harness::*;
use serde_json::Value;

const HEADER: &str = "include/toy/detail/toy.h";
const CALL: &str = "$name(p.input<int>(), p.output<int>(), p.count())";

/// Probes `toy::map` and `toy::other` on the host, where the header goes from one body to the next.
fn sweep(code: &str, [base, head]: [&str; 2], status: i32) -> Value {
    let world = World::new();
    world.configure("catalogues = ['../cases']");
    let entry = format!("names = ['toy::map', 'toy::other']\ninclude = ['toy/detail/toy.h']\ncode = '{code}'");
    let sweep = format!("project = 'toy'\n[[entry]]\n{entry}\ntrial = 'host-run'\nexcept = ['surroundings=*']");
    world.write("cases/sweeps/toy.toml", &sweep);
    for body in [base, head] {
        world.commit(&[(HEADER, &format!("#pragma once\n#include <cuda_runtime.h>\nnamespace toy {{\n{body}\n}}\n"))]);
    }
    world.check("--tag sweep --arch sm_90 --budget 1h", status)
}

fn function(name: &str, body: &str) -> String {
    format!("inline void {name}(const int*, int*, long long n) {{ {body} }}\n")
}

#[test]
fn a_crash_at_base_excuses_only_its_own_scenario_and_a_new_function_is_run() {
    let base = function("map", "if (n == 33) __builtin_trap();");
    let head = function("map", "if (n == 33 || n == 4097) __builtin_trap();") + &function("other", "__builtin_trap();");
    let mut titles = listed(&sweep(CALL, [&base, &head], 1), "findings", "status title");
    titles.retain(|title| title.starts_with("new"));
    titles.sort();
    assert_eq!(titles, ["new FAIL: toy::map crashes (4097-items)", "new FAIL: toy::other crashes (usual)"]);
}

#[test]
fn scratch_memory_that_only_head_cannot_get_is_a_finding() {
    let asking =
        |bytes| format!("inline cudaError_t map(void*, size_t& bytes) {{ bytes = {bytes}; return cudaSuccess; }}");
    let report = sweep("p.with_scratch($name)", [&asking("256"), &asking("1ull << 60")], 1);
    assert_eq!(listed(&report, "findings", "title"), ["FAIL: toy::map asks for more memory than there is (usual)"]);
}

#[test]
fn a_word_in_an_error_does_not_make_it_meant() {
    let map = "template <class T> void map(const T* in, T* out, long long n) { if (n) *out = step_deprecated(*in); }";
    let base = format!("template <class T> T step_deprecated(T x) {{ return x; }}\n{map}");
    assert_has(&sweep(CALL, [&base, map], 1)["findings"][0]["title"].to_string(), "step_deprecated");
}

#[test]
fn a_comment_that_moves_a_line_number_makes_another_program() {
    let world = World::new();
    let header = "inline int line() { return std::source_location::current().line(); }\n";
    world.write("line/case.cu", "#include <source_location>\n#include <toy/toy.h>\nint main() { return line() != 1; }");
    world.write("line/case.toml", "project = 'toy'\nsource = 'case.cu'\narch = ['sm_90']\nflags = ['-std=c++20']");
    world.header(header);
    world.header(&format!("// A comment.\n{header}"));
    assert_eq!(listed(&world.check("--case line", 1), "findings", "status title"), ["new Exited with status 1"]);
}

#[test]
fn a_program_that_fails_on_the_host_is_not_excused_by_a_kernel_that_it_never_launches() {
    let world = World::new();
    let kernel = "__global__ void idle() {}\n";
    world.header(&format!("{kernel}{GOOD}"));
    world.header(&format!("{kernel}{WRONG}"));
    world.write("repro.cu", ASKS);
    let report = world.check("--case repro.cu --arch sm_90", 1);
    assert_eq!(listed(&report, "findings", "check title"), ["host-run FAIL: the answer is 41"]);

    world
        .write("launches.cu", "#include <toy/toy.h>\nint main() { idle<<<1, 1>>>(); return cudaDeviceSynchronize(); }");
    assert_has(
        &world.json("run --project toy --rev HEAD --case launches.cu --arch sm_90", 0)["not_run"].to_string(),
        "hardware",
    );
}
