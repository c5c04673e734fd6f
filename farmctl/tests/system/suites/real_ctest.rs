//! What the farm leaves to CTest itself, and what it takes from CMake as it is.

use super::*;

#[test]
#[ignore = "needs cmake and GoogleTest; .ci/run installs them and runs this"]
fn tests_that_are_discovered_after_the_build_keep_their_properties() {
    let cmake = "find_package(GTest REQUIRED)\ninclude(GoogleTest)\nforeach(mode POST_BUILD PRE_TEST)
        add_executable(at_${mode} google.cpp)\ntarget_link_libraries(at_${mode} GTest::gtest_main)
        gtest_discover_tests(at_${mode} DISCOVERY_MODE ${mode} TEST_PREFIX ${mode}. PROPERTIES ENVIRONMENT ASK=1)
        endforeach()";
    let google = "#include <gtest/gtest.h>\n#include <toy/toy.h>
        TEST(Toy, Answers) { if (getenv(\"ASK\")) EXPECT_EQ(answer(), 42); }";
    let world = World::with_suite(cmake, &[("google.cpp", google)], "flags = ['-DCMAKE_BUILD_TYPE=']");
    world.write("toy/include/toy/toy.h", WRONG);
    let expected = ["POST_BUILD", "PRE_TEST"].map(|it| format!("new tests:at_{it} The test {it}.Toy.Answers fails"));
    assert_eq!(findings(&world.check_in("toy", "", 1)), expected);
}

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs this"]
fn a_test_has_the_time_that_ctest_gives_it() {
    let cmake = "add_executable(slow slow.cpp)\nadd_test(slow slow)";
    let world = World::with_suite(cmake, &[("slow.cpp", "int main() {}")], "");
    world.write("toy/slow.cpp", "#include <unistd.h>\nint main() { sleep(2); }");
    world.check_in("toy", "", 0);

    world.edit(
        "toy/CMakeLists.txt",
        "enable_testing()",
        "set(DART_TESTING_TIMEOUT 1 CACHE STRING \"\")\ninclude(CTest)",
    );
    assert_eq!(findings(&world.check_in("toy", "", 1)), ["new tests:slow Still running after 1 s"]);
}

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs this"]
fn a_precompiled_header_and_one_that_cmake_writes_into_the_tree_are_there() {
    let world = World::with_suite("add_executable(asks asks.cpp)\nadd_test(asks asks)", &[("asks.cpp", ASKS)], "");
    let more = "target_precompile_headers(asks PRIVATE <vector>)\nconfigure_file(value.in ${CMAKE_SOURCE_DIR}/value.h)";
    world.edit("toy/CMakeLists.txt", "add_test", &format!("{more}\nadd_test"));
    world.write("toy/value.in", "#define VALUE 0\n");
    world.write("toy/asks.cpp", "#include \"value.h\"\nint main() { return std::vector<int>(VALUE).size(); }");
    world.check_in("toy", "", 0);

    world.commit(&[]);
    world.write("toy/value.in", "#define VALUE 2\n");
    assert_eq!(findings(&world.check_in("toy", "", 1)), ["new tests:asks Exited with status 2"]);
}

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs this"]
fn a_project_that_builds_for_another_architecture_is_not_clean() {
    let cmake = "enable_language(CUDA)\nadd_executable(kernel kernel.cu)\nset_property(TARGET kernel PROPERTY CUDA_ARCHITECTURES 80-real)";
    let source = "#include <toy/toy.h>\n__global__ void idle() {}\nint main() { idle<<<1, answer()>>>(); }";
    let world = World::with_suite(cmake, &[("kernel.cu", source)], "");
    world.write("toy/include/toy/toy.h", WRONG);
    assert_has(&world.check_in("toy", "--arch sm_90", 3)["not_run"].to_string(), "sm_80");
}

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs this"]
fn a_suite_that_builds_on_neither_side_is_not_clean() {
    let cmake = "add_executable(asks asks.cpp)\nadd_test(asks asks)\nadd_executable(broken broken.cpp)";
    let world = World::with_suite(cmake, &[("asks.cpp", ASKS), ("broken.cpp", "#include <toy/toy.h>\nno C++")], "");
    world.write("toy/include/toy/toy.h", &format!("{GOOD}inline void more() {{}}\n"));
    assert_eq!(world.check_in("toy", "", 3)["verdict"], "incomplete");
    world.check_in("toy", "--case tests", 0);
}
