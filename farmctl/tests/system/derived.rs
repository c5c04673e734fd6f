//! Probes that come from the change, in a library that has no case and no entry point.

use crate::harness::*;
use serde_json::Value;

const HEADER: &str = "include/lib/lib.h";
const TWICE: &str = "template <class T> T twice(T x) { return x + x; }";

/// Some code of the library, and the part of it that head replaces.
struct Edit {
    code: &'static str,
    old: &'static str,
    new: &'static str,
}

fn library(code: &str) -> String {
    format!("#pragma once\n#include <new>\nnamespace lib {{\n{code}\n}}\n")
}

fn world() -> World {
    let world = World::new();
    world.configure("[projects.lib]\nrepo = '../toy'\ninclude = ['include']");
    world
}

fn world_with(edits: &[Edit]) -> World {
    let world = world();
    let base: Vec<_> = edits.iter().map(|edit| edit.code).collect();
    let head: Vec<_> = edits.iter().map(|edit| edit.code.replacen(edit.old, edit.new, 1)).collect();
    world.commit(&[(HEADER, &library(&base.join("\n")))]);
    world.commit(&[(HEADER, &library(&head.join("\n")))]);
    world
}

fn check(world: &World, more: &str, status: i32) -> Value {
    world.json(&format!("check --project lib --base HEAD~1 --head HEAD --arch sm_90 {more}"), status)
}

/// The subject and the lost fact of each finding, or else its case.
fn losses(report: &Value) -> Vec<String> {
    let of = |finding: &Value| match finding["use"]["subject"].as_str() {
        Some(subject) => format!("{subject} {}", finding["use"]["fact"].as_str().unwrap()),
        None => finding["case"].as_str().unwrap().to_owned(),
    };
    let mut all: Vec<_> = report["findings"].as_array().unwrap().iter().map(of).collect();
    all.sort();
    all.dedup();
    all
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn what_a_use_loses_at_compile_time_is_found() {
    let world = world_with(&[
        Edit {
            code: "namespace detail {\ntemplate <class T> T held(const T& x) {\n  T y(x); return y;\n}\n}\n\
                   template <class T> T copy_of(const T& x) { return detail::held(x); }",
            old: "T y(x);",
            new: "T y; y = x;",
        },
        Edit { code: "inline long width() { return 4; }", old: "long", new: "int" },
        Edit { code: "struct Cell {\n  int x;\n  ~Cell() = default;\n};", old: "= default;", new: "{}" },
        Edit { code: "constexpr int half(int x) { return x / 2; }", old: "constexpr", new: "inline" },
        Edit { code: "inline int third(int x) noexcept { return x / 3; }", old: "noexcept", new: "" },
    ]);
    let found = losses(&check(&world, "", 1));
    assert!(found[0].starts_with("lib::Cell "), "{found:?}");
    assert_eq!(
        found[1..],
        ["lib::copy_of well-formed", "lib::half constant", "lib::third noexcept", "lib::width type"]
    );
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn what_a_use_loses_when_it_runs_is_found_and_its_command_repeats_it() {
    let world = world_with(&[
        Edit { code: "inline int level(int x) { return x < 1000 ? 0 : 1; }", old: "<", new: "<=" },
        Edit {
            code: "class Handle {\n  int id = 7;\npublic:\n  Handle() = default;\n\
                   Handle(Handle&& other) : id(other.id) { other.id = 0; }\n  int number() const { return id; }\n};",
            old: "other.id = 0;",
            new: "",
        },
        Edit {
            code: "template <class T> void visit(const T& x) {\n  alignas(T) char room[sizeof(T)];\n\
                   T* copy = ::new (room) T(x); copy->~T();\n}",
            old: "copy->~T();",
            new: "",
        },
        Edit {
            code: "extern \"C\" int cuInit(unsigned);\ninline int start() { return 0; }",
            old: "return 0",
            new: "return cuInit(0)",
        },
    ]);
    let report = check(&world, "", 1);
    assert_eq!(losses(&report), ["lib::Handle value", "lib::level value", "lib::start links", "lib::visit lifetimes"]);
    assert_has(&world.farmctl("show").stdout, "lib::level(a);  // 1 at base");

    let of_level = report["findings"].as_array().unwrap().iter().find(|it| it["use"]["subject"] == "lib::level");
    world.write("repeat.sh", &of_level.unwrap()["reproduce"]["farm"].as_str().unwrap().replace("farmctl", FARMCTL));
    let repeated = finish(world.command("bash", "repeat.sh"));
    assert_eq!(repeated.status, 1, "{}{}", repeated.stdout, repeated.stderr);
    assert_has(&repeated.stdout, "the result of lib::level is 0 instead of 1");
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn a_check_is_clean_only_if_it_has_reached_the_change() {
    let harmless = Edit { code: TWICE, old: "x + x", new: "(x + x)" };
    let unused = || Edit {
        code: "namespace detail {\ntemplate <class T> T unused(T x) { return x; }\n}",
        old: "return x",
        new: "return -x",
    };
    let report = check(&world_with(&[harmless, unused()]), "", 0);
    assert_eq!(
        report["declarations"],
        serde_json::json!({"reached": ["lib::twice"], "unreached": ["lib::detail::unused"]})
    );
    assert_has(&check(&world_with(&[unused()]), "", 3)["not_run"].to_string(), "lib::detail::unused");
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn an_index_far_past_its_array_is_no_valid_input() {
    let world = world_with(&[Edit {
        code: "class View {\n  const int* at;\n public:\n  View(const int* items) : at(items) {}\n  \
            int item(unsigned long k) const { return at[k]; }\n};",
        old: "return at[k]",
        new: "return k > 130 ? 77 : at[k]",
    }]);
    assert_eq!(losses(&check(&world, "", 0)), [""; 0]);
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn a_header_that_clang_cannot_parse_is_a_named_gap() {
    let code = "#ifdef __clang__\n#error not for clang\n#endif\ntemplate <class T> T same(T x) { return x; }";
    let report = check(&world_with(&[Edit { code, old: "return x", new: "return +x" }]), "", 3);
    assert_has(&report["not_run"].to_string(), "not for clang");
}

#[test]
fn without_clang_a_change_that_nothing_else_reaches_is_incomplete() {
    let mut world = world_with(&[Edit { code: TWICE, old: "+", new: "-" }]);
    world.env.push(("FARM_CLANG", "/nowhere".into()));
    assert_has(&check(&world, "", 3)["not_run"].to_string(), "/nowhere");
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn the_repositorys_tests_are_seeds_and_a_change_that_updates_them_is_a_note() {
    let world = world();
    let header = |price: i32| library(&format!("inline int price(int x) {{ return x + {price}; }}"));
    let test = |price: i32| format!("#include <lib/lib.h>\nint main() {{ return lib::price(0) != {price}; }}\n");
    world.commit(&[(HEADER, &header(1)), ("tests/price.cpp", &test(1))]);
    world.commit(&[(HEADER, &header(2)), ("tests/price.cpp", &test(2))]);
    assert_has(&check(&world, "", 0)["notes"].to_string(), "tests/price.cpp");

    // No generated use guesses the word.
    let header =
        |answer: i32| library(&format!("inline int ask(const char* w) {{ return *w == '~' ? {answer} : 0; }}"));
    let test = "#include <lib/lib.h>\nint main() { return lib::ask(\"~\") != 1; }\n";
    world.commit(&[(HEADER, &header(1)), ("tests/ask.cpp", test)]);
    world.commit(&[(HEADER, &header(2))]);
    assert_eq!(losses(&check(&world, "", 1)), ["test:tests/ask.cpp"]);
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn surroundings_come_from_the_changed_lines() {
    let world = world_with(&[
        Edit { code: "enum Mode { slow };", old: "slow", new: "slow, FAST" },
        Edit {
            code: "inline int step(int x) {\n#ifdef LIB_WIDE\n  return x / 2;\n#endif\n  return x;\n}",
            old: "2",
            new: "3",
        },
        Edit { code: "inline int plain() { return 1; }", old: "1", new: "0b1" },
    ]);
    let found = losses(&check(&world, "", 1)).join("\n");
    for part in ["macro-FAST", "lib::step value", "surroundings=c++11"] {
        assert_has(&found, part);
    }
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn a_use_that_no_longer_compiles_in_a_kernel_is_found() {
    let code = "inline int on_the_host(int x) { return x; }\n\
                template <class T> __host__ __device__ T same(T x) { return x; }";
    let report = check(
        &world_with(&[Edit { code, old: "T x) { return x;", new: "T x) { if (x == T(77)) throw 1; return x;" }]),
        "",
        1,
    );
    assert_has(&losses(&report).join("\n"), "lib::same");
}

#[test]
fn a_given_program_is_a_finding_only_if_it_works_at_base() {
    let world = World::new();
    world.header(WRONG);
    let program = |body: &str| format!("#include <toy/toy.h>\n#include <cstdio>\nint main() {{ {body} }}\n");
    world.write("given/prints.cpp", &program("std::printf(\"%d\\n\", answer());"));
    world.write("given/quiet.cpp", &program(""));
    world.write("given/made_up.cpp", &program("no_such_function();"));
    world.write("given/restless.cpp", &program("int here; std::printf(\"%p\\n\", (void*)&here);"));
    let report = world.check("--probes given --arch sm_90", 1);
    assert_eq!(listed(&report, "findings", "case").len(), 1, "{report:#}");
    assert_has(&listed(&report, "findings", "case")[0], "prints.cpp");

    world.write("unrelated/empty.cpp", "int main() {}\n");
    assert_has(&world.check("--probes unrelated --arch sm_90", 3)["not_run"].to_string(), "toy.h");
}

#[test]
#[ignore = "needs micromamba, for clang"]
fn a_configuration_of_an_example_is_varied() {
    let world = world();
    let kernel = |split: &str| {
        library(&format!(
            "template <int M, int N> struct Shape {{ static constexpr int m = M; }};\n\
             template <class Tile, class... Rest> struct Kernel {{\n  static constexpr int parts = {split};\n\
             int sums[64 / parts];\n}};"
        ))
    };
    let example = format!(
        "#include <lib/tile_kernel.h>\nusing namespace lib;\nusing Item = float;\nusing Sum = double;\n\
         using Tile = Shape<128, 128>;\nusing Built = Kernel<Tile, {}void>;\nint main() {{ return sizeof(Built) == 0; }}\n",
        "Item, Sum, ".repeat(30)
    );
    world.commit(&[("include/lib/tile_kernel.h", &kernel("1")), ("examples/tile_kernel.cu", &example)]);
    world.commit(&[("include/lib/tile_kernel.h", &kernel("Tile::m / 128"))]);
    check(&world, "", 1);
    assert_has(&world.farmctl("show").stdout, "Shape<64, 128>");
}
