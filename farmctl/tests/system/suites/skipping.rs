//! What a change makes a suite compile and run.

use super::*;

const UNITS: usize = 205;
const READERS: usize = 5;
const FIVE: &str = "inline int five() { return 5; }\n";

/// A program for each unit, and a helper that all link. The first few read `five.h`.
fn large_suite() -> World {
    let cmake = format!(
        "add_library(helper STATIC helper.cpp)
        foreach(N RANGE 1 {UNITS})
          set(HEADER toy)
          if(N LESS_EQUAL {READERS})
            set(HEADER five)
          endif()
          configure_file(test.cpp.in test${{N}}.cpp)
          add_executable(test${{N}} test${{N}}.cpp)
          target_link_libraries(test${{N}} helper)
          add_test(test${{N}} test${{N}})
        endforeach()"
    );
    let test = "#include <toy/@HEADER@.h>\nint helped(int);\nint five();\nint main() { return helped(five()); }\n";
    let files = [
        ("test.cpp.in", test),
        ("helper.cpp", "int helped(int value) { return value != 5; }\n"),
        ("include/toy/five.h", FIVE),
        ("include/toy/toy.h", FIVE),
    ];
    World::with_suite(&cmake, &files, "")
}

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs this"]
fn of_two_hundred_units_only_those_that_read_a_change_are_compiled() {
    let world = large_suite();
    world.write("toy/README.md", "Read me\n");
    world.write("toy/docs/picture.svg", "<svg/>");
    world.write("toy/kernelfarm.toml", &format!("# Ours.\n{PROJECT}"));
    world.check_in("toy", "", 0);
    assert_eq!(world.jobs_done(""), [""; 0]);

    // Nothing is cached, so base is compiled too: the five, and the helper once.
    world.write("toy/include/toy/five.h", &format!("// Five.\n{FIVE}"));
    let report = world.check_in("toy", "", 0);
    assert_eq!(listed(&report, "suites", "units affected_units changed_programs"), ["206 5 0"]);
    assert_eq!(report["cost"]["compiles"], 2 * READERS + 1);
    assert_eq!([world.jobs_done("link tests:test"), world.jobs_done("host-run")], [[""; 0]; 2]);

    world.write("toy/include/toy/five.h", &FIVE.replace("5", "6"));
    let report = world.check_in("toy", "", 1);
    assert_eq!(report["cost"]["compiles"], READERS);
    assert!(listed(&report, "findings", "id").array_windows().all(|[one, other]| one == other), "one cause");
    assert_eq!([findings(&report).len(), world.jobs_done("scan").len()], [READERS; 2]);
    assert_has(
        &world.farmctl("show").stdout,
        "Suite tests: 5 of 206 translation units affected, 5 of 205 programs changed.",
    );
}

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs this"]
fn whatever_can_change_a_tests_result_runs_it_again() {
    let cmake = r#"set(LIMIT 1)
        configure_file(limit.h.in limit.h)
        add_custom_command(OUTPUT made.cpp COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/made.txt made.cpp DEPENDS made.txt)
        add_library(loaded SHARED loaded.cpp)
        set_target_properties(loaded PROPERTIES VERSION 1.2 SOVERSION 1)
        add_library(objects OBJECT object.cpp)
        add_executable(all_ones ones.cpp made.cpp)
        target_include_directories(all_ones PRIVATE ${CMAKE_BINARY_DIR})
        target_compile_definitions(all_ones PRIVATE FLAG=1 DATA="${CMAKE_SOURCE_DIR}/data")
        target_link_libraries(all_ones loaded objects)
        add_test(NAME all_ones COMMAND all_ones 1)
        add_executable(bystander bystander.cpp)
        add_test(bystander bystander)"#;
    let ones = r#"#include <cstdio>
#include "limit.h"
#if __has_include(<toy/extra.h>)
#define EXTRA 2
#else
#define EXTRA 1
#endif
int loaded(), object(), made();
int main(int, char** given) {
  int data = std::fgetc(std::fopen(DATA "/one.txt", "r")) - '0';
  return LIMIT * FLAG * EXTRA * loaded() * object() * made() * data * (*given[1] - '0') != 1;
}"#;
    let files = [
        ("ones.cpp", ones),
        ("limit.h.in", "#define LIMIT @LIMIT@\n"),
        ("made.txt", "int made() { return 1; }"),
        ("loaded.cpp", "int loaded() { return 1; }"),
        ("object.cpp", "int object() { return 1; }"),
        ("data/one.txt", "1"),
        ("bystander.cpp", "int main() {}"),
    ];
    let world = World::with_suite(cmake, &files, "");
    let is_found = |what: &str| {
        let report = world.check_in("toy", "", 1);
        assert_eq!(findings(&report), ["new tests:all_ones Exited with status 1"], "{what}");
        assert_eq!(listed(&report, "suites", "programs changed_programs"), ["2 1"], "{what}");
        world.git("-C toy checkout .");
    };
    for (file, old) in [
        ("CMakeLists.txt", "LIMIT 1"),
        ("CMakeLists.txt", "FLAG=1"),
        ("CMakeLists.txt", "all_ones 1"),
        ("made.txt", "1"),
        ("loaded.cpp", "1"),
        ("object.cpp", "1"),
        ("data/one.txt", "1"),
    ] {
        world.edit(&format!("toy/{file}"), old, &old.replace('1', "2"));
        is_found(&format!("{file}: {old}"));
    }
    world.write("toy/include/toy/extra.h", "");
    is_found("a header that is only looked for");
}

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs this"]
fn a_suites_test_is_bisected() {
    let world = World::with_suite("add_executable(asks asks.cpp)\nadd_test(asks asks)", &[("asks.cpp", ASKS)], "");
    let good = world.header(&format!("// One.\n{GOOD}"));
    world.header(&format!("// Two.\n{GOOD}"));
    let culprit = world.header(WRONG);
    world.commit(&[("README.md", "Later\n")]);
    let bisect = |case| world.typed_in("toy", &format!("bisect --good {good} --bad HEAD --case {case}"));
    assert_has(&bisect("tests").stderr, "--case tests:NAME");
    let output = bisect("tests:asks");
    assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
    assert_has(output.stdout.lines().next().unwrap(), &culprit[..8]);
}

#[test]
#[ignore = "needs cmake and clang; .ci/run installs them and runs this"]
fn builds_with_clang_skip_too() {
    let mut world = World::with_tiles();
    let clang = farm_testbed::tools().join("clang/bin");
    // Older releases of CMake try clang with architectures that CUDA 13 has dropped.
    assert_eq!(finish(world.command("ln", &format!("-s {}/cmake .", clang.display()))).status, 0);
    let path = format!("{}:{}:{}", world.path("").display(), std::env::var("PATH").unwrap(), clang.display());
    world.env.push(("PATH", path));
    world.write("tiles/include/tiles/on_device.hpp", "#define OFFSET 0\n");
    let only_on_device =
        "#ifdef __CUDA_ARCH__\n#include <tiles/on_device.hpp>\n#else\n#define OFFSET 0\n#endif\nnamespace tiles {";
    world.edit("tiles/include/tiles/sum.cuh", "namespace tiles {", only_on_device);
    world.edit("tiles/include/tiles/sum.cuh", "values[index]", "values[index + OFFSET]");
    assert_eq!(world.farmctl("init tiles").status, 0);
    world.git("-C tiles add .");
    world.git("-C tiles commit -q -m Offset");
    let affected = |header: &str| {
        world.write("tiles/include/tiles/on_device.hpp", header);
        let report = world.check_in("tiles", "--case tests:sum.int --compiler clang++", 0);
        [listed(&report, "suites", "affected_units changed_programs"), listed(&report, "changes", "kernel")].concat()
    };
    assert_eq!(affected("// None.\n#define OFFSET 0\n"), ["1 0"]);
    assert_eq!(affected("#define OFFSET 1\n"), ["1 1", "tiles::sum_kernel"]);
}
