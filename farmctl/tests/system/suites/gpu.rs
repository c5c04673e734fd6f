//! A suite's tests and benchmarks on the stand-in for a GPU.

use super::*;
use crate::gpu::{ON_GPU, behaviour, gpu_world};

/// Answers as an nvbench without stopping criteria does: it lists one benchmark, and times the rows that it is asked for.
const NVBENCH: &str = r##"#include <cstdio>
#include <cstdlib>
#include <string>
#include <unistd.h>
double microseconds();
int main(int count, char** given) {
  std::string all, file;
  for (int at = 1; at < count; ++at) {
    all += std::string(given[at]) + " ";
    if (std::string(given[at - 1]) == "--json") file = given[at];
  }
  if (all.find("--help") != all.npos) return !std::puts("--min-time --no-batch");
  if (all.find("--no-batch") == all.npos && !file.empty() || all.find("--stopping") != all.npos) return 1;
  if (all.find("--jsonlist-benches") != all.npos) {
    return !std::puts(R"({"benchmarks": [{"index": 0, "axes": [{"name": "T{ct}", "flags": "", "values": [
      {"input_string": "I8", "description": ""}, {"input_string": "I16", "description": ""}]}]}]})");
  }
  std::fopen(std::getenv("CUDA_VISIBLE_DEVICES"), "r");
  std::fprintf(std::fopen(file.c_str(), "w"), R"({"benchmarks": [{"name": "base", "states": [{"name": "Device=0 %s", "summaries":
    [{"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "%g"}]}]}]}]})",
    all.substr(all.find("--axis ") + 7).c_str(), microseconds() / 1e6);
}"##;

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs this"]
fn only_what_changed_is_sanitized_and_timed() {
    let (world, _farm) = gpu_world("", "");
    let cmake = "add_library(nvbench nvbench.cpp)
        foreach(name uses idle)\n add_executable(${name} ${name}.cpp libcuda.cpp)\n add_test(${name} ${name})\n endforeach()
        foreach(name slower same)\n add_executable(${name} ${name}.cpp)\n target_link_libraries(${name} nvbench)\n endforeach()";
    // Both look as if they called CUDA.
    let calls = "extern \"C\" const char* cudaCall();\nconst char* called = cudaCall();\n";
    world.commit(&[
        ("CMakeLists.txt", &format!("{HOST_ONLY}{cmake}")),
        ("kernelfarm.toml", &format!("{PROJECT}axes = {{ T = ['I16', 'F64'] }}")),
        ("libcuda.cpp", "extern \"C\" const char* cudaCall() { return \"libcuda.so.1\"; }"),
        ("uses.cpp", &format!("{calls}{ON_GPU}")),
        (
            "idle.cpp",
            &format!(
                "{calls}#include <toy/toy.h>\nint main() {{ return MICROSECONDS == 0; }}\nint kept = MICROSECONDS;"
            ),
        ),
        ("nvbench.cpp", NVBENCH),
        ("slower.cpp", "#include <toy/toy.h>\ndouble microseconds() { return MICROSECONDS; }"),
        ("same.cpp", "#include <toy/toy.h>\ndouble microseconds() { return 100; }"),
    ]);
    world.header(&behaviour("oob", 807));
    let report = world.json("check --project own --repo toy --base HEAD~1 --head HEAD", 1);
    assert_eq!(listed(&report, "findings", "status case check kind"), ["new tests:uses memcheck invalid-access"]);
    assert_eq!(listed(&report, "timings", "case name verdict"), ["tests:slower base T{ct}=[I16] slower"]);
    assert_eq!([world.jobs_done("memcheck tests:idle"), world.jobs_done("time tests:same")], [[""; 0]; 2]);
    assert_eq!(world.jobs_done("run tests:idle").len(), 2);
    assert_eq!(listed(&report, "not_run", "case reason"), [""; 0]);
}
