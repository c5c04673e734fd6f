//! CTest's properties, the frameworks, and tests that come and go.

use super::*;

/// Prints its argument, the variable SAID and the file `here.txt`, and ends with the header's answer less 42.
const ECHO: &str = r#"#include <toy/toy.h>
#include <cstdlib>
#include <fstream>
#include <iostream>
int main(int count, char** given) {
  std::cout << given[count - 1] << (std::getenv("SAID") ? std::getenv("SAID") : "") << answer();
  std::cout << std::ifstream("here.txt").rdbuf() << std::endl;
  return std::abs(answer() - 42);
}"#;

#[test]
#[ignore = "needs cmake; .ci/run installs it and runs this"]
fn a_test_runs_and_is_judged_as_ctest_would() {
    let cmake = r#"add_executable(echo echo.cpp)
        foreach(name plain skips surroundings inverted off fixed needy slow)
          add_test(NAME ${name} COMMAND echo "a b;")
        endforeach()
        add_test(NAME wrapped COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:echo> -P ${CMAKE_SOURCE_DIR}/wrap.cmake)
        add_test(NAME script COMMAND true)
        add_executable(refused EXCLUDE_FROM_ALL refused.cpp)
        add_test(NAME refused COMMAND ${CMAKE_COMMAND} --build . --target refused)
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)
        set_tests_properties(surroundings PROPERTIES ENVIRONMENT SAID=said WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/folder
                             PASS_REGULAR_EXPRESSION "a b.said4.here")
        set_tests_properties(inverted refused PROPERTIES WILL_FAIL ON)
        set_tests_properties(off PROPERTIES DISABLED ON)
        set_tests_properties(fixed needy PROPERTIES FIXTURES_REQUIRED database)
        set_tests_properties(needy PROPERTIES PASS_REGULAR_EXPRESSION database)
        set_tests_properties(slow PROPERTIES LABELS "nightly;large")"#;
    let wrap = "execute_process(COMMAND ${PROGRAM} COMMAND_ERROR_IS_FATAL ANY)";
    let files = [("echo.cpp", ECHO), ("folder/here.txt", "here"), ("wrap.cmake", wrap), ("refused.cpp", "#error")];
    let world = World::with_suite(cmake, &files, "exclude = ['slow']");
    world.write("toy/include/toy/toy.h", WRONG);
    let report = world.check_in("toy", "", 1);
    let expected = [
        "new tests:fixed The test fixed fails",
        "new tests:plain Exited with status 1",
        "new tests:wrapped The test wrapped fails",
        "fixed tests:inverted It passes, and is meant to fail",
        "existing tests:needy The test needy fails",
    ];
    assert_eq!(findings(&report), expected);
    assert_eq!(
        listed(&report, "not_run", "case cause worked_at_base"),
        ["tests:skips skipped true", "tests:needy blocked false"]
    );
    assert_eq!(listed(&report, "suites", "other_tests"), [r#"["script","refused"]"#]);

    assert_eq!(findings(&world.check_in("toy", "--case tests:wrap* --case tests:PLAIN", 1)), expected[1..3]);
    assert_has(&world.check_in("toy", "--case tests:ecko", 3)["not_run"].to_string(), "Did you mean `echo`?");
    world.write("toy/kernelfarm.toml", &format!("\u{feff}{}labels = ['Nightly']\r\n", PROJECT.replace('\n', "\r\n")));
    assert_eq!(findings(&world.check_in("toy", "", 1)), ["new tests:echo Exited with status 1"]);
}

#[test]
#[ignore = "needs cmake and GoogleTest; .ci/run installs them and runs this"]
fn added_and_removed_tests_are_named_and_a_vanished_one_is_not_excused() {
    let cmake = "find_package(GTest REQUIRED)\ninclude(GoogleTest)\nadd_executable(google google.cpp)
        target_link_libraries(google GTest::gtest_main)\ngtest_discover_tests(google)
        add_executable(old main.cpp)\nadd_test(old old)";
    let google = "#include <gtest/gtest.h>\n#include <toy/toy.h>\nTEST(Toy, Answers) { EXPECT_EQ(answer(), 42); }
        TEST(Toy, Before) {}\n#ifndef HIDE\nTEST(Toy, Hidden) {}\n#endif\n";
    let world = World::with_suite(
        cmake,
        &[("google.cpp", google), ("main.cpp", "int main() {}")],
        "flags = ['-DCMAKE_BUILD_TYPE=']",
    );
    world.edit("toy/google.cpp", "Before", "After");
    world.edit("toy/CMakeLists.txt", "add_test(old old)", "add_test(young old)");
    let report = world.check_in("toy", "", 0);
    assert_eq!(
        listed(&report, "suites", "added_tests removed_tests"),
        [r#"["Toy.After","young"] ["Toy.Before","old"]"#]
    );
    assert_has(&report["notes"].to_string(), "The change removes 2 tests: Toy.Before, old.");

    world.git("-C toy checkout .");
    world.write("toy/include/toy/toy.h", &format!("#define HIDE\n{GOOD}"));
    assert_has(
        &world.check_in("toy", "", 3)["not_run"].to_string(),
        "passed at base and did not run at head: Toy.Hidden",
    );
    world.write("toy/include/toy/toy.h", WRONG);
    assert_eq!(findings(&world.check_in("toy", "", 1)), ["new tests:google The test Toy.Answers fails"]);
}
