//! Dependencies, presets, downstream code, libraries, and what is said when a suite cannot be configured.

use super::*;

/// What CPM does with its shorthand.
const CPM: &str = r#"include(FetchContent)
function(CPMAddPackage shorthand)
  string(REGEX MATCH "/(.*)@(.*)" whole ${shorthand})
  set(name ${CMAKE_MATCH_1})
  FetchContent_Declare(${name} GIT_REPOSITORY https://example.invalid/${name} GIT_TAG v${CMAKE_MATCH_2})
  FetchContent_MakeAvailable(${name})
endfunction()"#;

fn repository(world: &World, name: &str, files: &[(&str, &str)]) {
    files.iter().for_each(|(file, text)| world.write(&format!("{name}/{file}"), text));
    for line in ["init -q", "add .", "commit -q -m Start", "tag v1"] {
        world.git(&format!("-C {name} {line}"));
    }
}

fn why_not_run(report: &Value) -> String {
    listed(report, "not_run", "reason").join("\n")
}

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs this"]
fn each_download_is_named_with_its_entry_and_each_failure_with_its_cause() {
    let cmake = r#"include(cpm.cmake)
        CPMAddPackage("gh:acme/Helper@1")
        FetchContent_Declare(other GIT_REPOSITORY https://example.invalid/other.git GIT_TAG 0123abc)
        FetchContent_MakeAvailable(other)
        if(NOT WANTED)
          message(FATAL_ERROR "Use the preset, please")
        endif()
        add_executable(asks asks.cpp)
        target_link_libraries(asks helper)
        add_test(asks asks)"#;
    let presets = r#"{ "version": 3, "configurePresets": [{ "name": "ci", "generator": "Ninja", "cacheVariables": { "WANTED": true } }] }"#;
    let world = World::with_suite(cmake, &[("cpm.cmake", CPM), ("asks.cpp", ASKS), ("CMakePresets.json", presets)], "");
    world.write("toy/include/toy/toy.h", WRONG);
    let reason = why_not_run(&world.check_in("toy", "--case tests", 3));
    assert_has(&reason, r#"Helper = { repo = "acme/Helper", revision = "v1" }"#);
    assert_has(&reason, r#"other = { repo = "https://example.invalid/other.git", revision = "0123abc" }"#);

    repository(&world, "helper", &[("CMakeLists.txt", "add_library(helper helper.cpp)"), ("helper.cpp", "")]);
    repository(&world, "other", &[("README", "")]);
    let entry = |name: &str| format!("{name} = {{ repo = {:?}, revision = 'v1' }}\n", world.path(&name.to_lowercase()));
    let describe = |keys: &str| {
        world.write(
            "toy/kernelfarm.toml",
            &format!("{PROJECT}{keys}\n[dependencies]\n{}{}", entry("Helper"), entry("other")),
        );
    };
    describe("");
    let reason = why_not_run(&world.check_in("toy", "--case tests", 3));
    assert_eq!(reason, "CMake cannot configure it: Use the preset, please (CMakeLists.txt:10)");
    describe("preset = 'ci'\ntargets = ['typo']");
    assert_has(&why_not_run(&world.check_in("toy", "--case tests", 3)), "no target matches");
    describe("preset = 'ci'");
    assert_eq!(findings(&world.check_in("toy", "", 1)), ["new tests:asks FAIL: the answer is 41"]);

    world.edit("toy/CMakeLists.txt", "asks.cpp", "gone.cpp");
    assert_eq!(findings(&world.check_in("toy", "--case tests", 1))[0], "new tests Cannot find source file: gone.cpp");
}

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs this"]
fn a_suite_in_another_repository_is_built_against_the_revision() {
    let world = World::new();
    world
        .commit(&[("CMakeLists.txt", "add_library(toy INTERFACE)\ntarget_include_directories(toy INTERFACE include)")]);
    let cmake = "cmake_minimum_required(VERSION 3.18)\nproject(user CXX)\nenable_testing()\ninclude(FetchContent)
        FetchContent_Declare(Toy GIT_REPOSITORY https://example.invalid/toy)\nFetchContent_MakeAvailable(Toy)
        add_executable(asks asks.cpp)\ntarget_link_libraries(asks toy)\nadd_test(asks asks)";
    repository(&world, "user", &[("CMakeLists.txt", cmake), ("asks.cpp", ASKS)]);
    world.configure("[projects.toy.suites.user]\nrepo = '../user'\nrevision = 'v1'\npackage = 'Toy'");
    world.header(WRONG);
    let report = world.check("", 1);
    assert_eq!(findings(&report), ["new user:asks FAIL: the answer is 41"]);
    world.write("repeat.sh", report["findings"][0]["reproduce"]["plain"].as_str().unwrap());
    assert_has(&finish(world.command("sh", "-e repeat.sh")).stdout, "the answer is 41");
}

#[test]
#[ignore = "downloads NVRTC; .ci/run runs this"]
fn a_case_of_several_files_gets_its_library_and_keeps_its_flags_apart() {
    let world = World::new();
    let main = "#include <nvrtc.h>\n#include <toy/toy.h>\n__device__ int twice(int);\n__global__ void kernel(int* out) { *out = twice(ONE); }
        extern \"C\" int alias();\nextern \"C\" int real() { return answer(); }
        int main() { int major, minor; return nvrtcVersion(&major, &minor) != NVRTC_SUCCESS || alias() != 42; }";
    let keys = "more_sources = ['twice.cu']\nflags = ['-rdc=true']\ncompile_flags = ['-DONE=1', '-x', 'cu']
        link_flags = ['-Xlinker', '--defsym=alias=real']\nlibraries = ['NVRTC']\nchecks = ['host-run']";
    world.case("several", main, keys);
    world.write("several/twice.cu", "__device__ int twice(int value) { return 2 * value; }");
    world.header(WRONG);
    assert_eq!(findings(&world.check("--case several", 1)), ["new several Exited with status 1"]);
}

#[test]
fn a_file_that_a_partial_clone_lacks_is_named() {
    let world = World::new();
    world.git("-C toy config uploadpack.allowFilter true");
    world.git(&format!("clone -q --bare --filter=blob:none file://{} partial", world.path("toy").display()));
    std::fs::rename(world.path("toy"), world.path("gone")).unwrap();
    let output = world.farmctl("run --project toy --repo partial --rev HEAD --case asks");
    assert_has(&(output.stdout + &output.stderr), "the clone lacks include/toy/toy.h");
}
