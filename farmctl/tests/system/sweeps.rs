//! Sweeps of a library with planted faults, and of released packages.

use crate::harness::*;
use serde_json::Value;
use std::collections::BTreeSet;

const LIBRARY: &str = "#pragma once
#include <cstddef>
namespace toy {
template <class T, class Op> void map(const T* in, T* out, long long n, Op op) {
  for (long long i = 0; i < n; ++i) out[i] = op(in[i]);
}
template <class Op> __global__ __launch_bounds__(128) void apply(int* item, Op op) { *item = op(*item); }
inline std::size_t twice(std::size_t width) { return 2 * width; }
}
";
const MAP: &str = "project = 'toy'
kinds.T = ['int', 'char']

[[public]]
title = 'Functions'
headers = 'toy/*.h'
namespace = 'toy'
pattern = '(?:void|size_t) (?<function>\\w+)\\('

[[entry]]
names = ['toy::map']
include = ['toy/detail/toy.h']
code = '$name(p.input<$T>(), p.output<$T>(), p.count(), $transform)'
trial = 'host-run'
except = ['surroundings=*', 'transform=lambda', 'functor=*-registers']
";
const APPLY: &str = "project = 'toy'
[[entry]]
names = ['toy::apply']
include = ['toy/detail/toy.h']
code = '$name<<<1, 128>>>(p.input<int>(), $functor(farm::Next<int>{}))'
trial = 'ptxas'
except = ['surroundings=*']
";

/// A public header would be probed in all surroundings in every test.
const HEADER: &str = "include/toy/detail/toy.h";

fn world_with(entry_points: &str) -> World {
    let world = World::new();
    world.configure("catalogues = ['../cases']");
    world.write("cases/sweeps/toy.toml", entry_points);
    world.git("-C toy rm -q include/toy/toy.h");
    world.commit(&[(HEADER, LIBRARY)]);
    world
}

/// Sweeps a commit that makes one replacement. The budget is so large that a slow machine cuts nothing.
fn sweep_after(world: &World, from: &str, to: &str, status: i32) -> Value {
    assert!(LIBRARY.contains(from));
    world.commit(&[(HEADER, &LIBRARY.replace(from, to))]);
    world.check("--tag sweep --arch sm_90 --budget 1h", status)
}

pub fn run_script(world: &World, script: &str) -> Output {
    assert_eq!(world.farmctl("cases --export kernels").status, 0);
    world.write("plain.sh", script);
    let toolkit = crate::gpu::toolkit_root();
    let mut command = world.command("sh", "-e plain.sh");
    command.env("PATH", format!("{}/bin:{}", toolkit.display(), std::env::var("PATH").unwrap()));
    command.env("LIBRARY_PATH", toolkit.join("lib"));
    finish(command)
}

#[test]
fn a_use_that_stops_compiling_is_found_repeated_and_bisected() {
    let world = world_with(MAP);
    let good = world.git("-C toy rev-parse HEAD");
    let report = sweep_after(&world, "long long n, Op op", "long long n, const Op& op", 1);
    assert_eq!(
        listed(&report, "findings", "case file line")[0],
        "probe:toy::map,functor=non-const include/toy/detail/toy.h 5"
    );
    assert_eq!(BTreeSet::from_iter(listed(&report, "findings", "id")).len(), 1);
    assert_has(&world.farmctl("show").stdout, "Kernelfarm: broken build of toy::map on sm_90");

    let culprit = world.git("-C toy rev-parse HEAD");
    let commands = &report["findings"][0]["reproduce"];
    assert_eq!(world.farmctl(commands["farm"].as_str().unwrap().strip_prefix("farmctl ").unwrap()).status, 1);
    assert_has(&run_script(&world, commands["plain"].as_str().unwrap()).stderr, "farm::NonConst");
    world.commit(&[("include/toy/later.h", "int later();\n")]);
    let search = format!("bisect --project toy --good {good} --bad HEAD --arch sm_90");
    let bisected = world.json(&format!("{search} --case probe:toy::map,functor=non-const"), 0);
    assert_has(&bisected["culprit"].to_string(), &culprit);
    assert_has(&world.farmctl(&format!("{search} --tag sweep")).stderr, "name one probe");
}

#[test]
fn a_wrong_result_at_one_size_is_found_with_the_base_as_oracle() {
    let world = world_with(&MAP.replace("$transform", "farm::Next<$T>{}"));
    let report = sweep_after(&world, "i < n;", "i < n - (n % 4096 == 1 && n > 1 && sizeof(T) == 1);", 1);
    let title = "FAIL: toy::map,T=char gives another result than before (4097-items)";
    assert_eq!(listed(&report, "findings", "title"), [title]);
    let script = run_script(&world, report["findings"][0]["reproduce"]["plain"].as_str().unwrap());
    assert_has(&script.stdout, title);
}

#[test]
fn a_result_that_the_change_puts_right_is_a_note_and_one_that_it_gets_wrong_in_a_new_way_a_finding() {
    let reference =
        "reference.name = '[](auto in, auto out, auto n, auto op) { std::transform(in, in + n, out, op); }'";
    let world = world_with(&format!("{}{reference}", MAP.replace("$transform", "farm::Next<$T>{}")));
    let short_by = |items: u32| format!("i < n - {items} * (n == 4097 && sizeof(T) == 1);");
    world.commit(&[(HEADER, &LIBRARY.replace("i < n;", &short_by(1)))]);
    let report = sweep_after(&world, "i < n;", &short_by(2), 1);
    assert_has(&listed(&report, "findings", "title")[0], "toy::map,T=char gives another result");
    let report = sweep_after(&world, "i < n;", &short_by(0), 0);
    assert_has(&report["notes"].to_string(), "The change corrects the result of toy::map,T=char (4097-items):");
}

#[test]
fn a_write_past_the_end_and_a_crash_are_found_with_their_scenarios() {
    let world = world_with(&MAP.replace("$transform", "farm::Next<$T>{}"));
    let faults = "if (sizeof(T) == 1 && n == 33) out[n] = 0;
        if (sizeof(T) == 4 && (std::size_t)in % 16) __builtin_trap();
        for (";
    let report = sweep_after(&world, "for (", faults, 1);
    let expected = ["FAIL: toy::map crashes (unaligned)", "FAIL: toy::map,T=char writes outside a buffer (33-items)"];
    assert_eq!(listed(&report, "findings", "title"), expected);
}

#[test]
fn a_hunt_finds_the_faults_of_entry_points_that_the_older_revision_has_too() {
    let reference =
        "reference.name = '[](auto in, auto out, auto n, auto op) { std::transform(in, in + n, out, op); }'";
    let world = world_with(&format!("{}{reference}", MAP.replace("$transform", "farm::Next<$T>{}")));
    world.write("cases/sweeps/apply.toml", APPLY);
    let faulty = LIBRARY.replace("i < n;", "i < n - (n == 4097 && sizeof(T) == 1);").replace("(128)", "(512)");
    world.commit(&[(HEADER, &faulty)]);
    world.commit(&[(HEADER, &faulty.replace("2 * width", "width + width"))]);
    let trusted = if *SANDBOXED { "" } else { "--trusted" };
    let report = world.json(&format!("hunt --project toy --rev main --since main~1 --arch sm_90 {trusted}"), 1);
    let mut titles = listed(&report, "findings", "title");
    titles.sort();
    assert_eq!(BTreeSet::from_iter(listed(&report, "findings", "id")).len(), 2, "{titles:?}");
    assert_has(&titles[0], "max regcount");
    assert_eq!(titles[titles.len() - 1], "FAIL: toy::map,T=char gives another result than its reference (4097-items)");
}

#[test]
fn a_harmless_change_is_clean_and_one_that_refuses_a_type_on_purpose_is_a_note() {
    let world = world_with(MAP);
    let report = sweep_after(&world, "long long i = 0; i < n; ++i", "long long i = n - 1; i >= 0; --i", 0);
    assert_eq!([&report["sweep"]["run"], &report["sweep"]["cut"], &report["sweep"]["failed"]], [3, 0, 0]);
    assert_eq!(listed(&report, "coverage", "state"), ["exercised"]);

    let report = sweep_after(&world, "  for (", "  static_assert(sizeof(T) > 1, \"bytes are no items\");\n  for (", 0);
    assert_has(&report["notes"].to_string(), "The change refuses toy::map,T=char on purpose, at toy.h:5");
}

#[test]
fn a_header_is_tried_after_common_macros() {
    let world = world_with(APPLY);
    world.header("inline int halved(int width) { return width / 2; }\n");
    world.header("inline int halved(int B0) { return B0 / 2; }\n");
    let report = world.check("--tag sweep --arch sm_90 --budget 1h", 1);
    assert_eq!(listed(&report, "findings", "case")[0], "probe:toy/toy.h,surroundings=posix-macros");
}

#[test]
fn a_header_is_compiled_with_the_flags_that_the_project_says_it_needs() {
    let mut verdicts = Vec::new();
    for pattern in ["toy/other*", "toy/detail/*"] {
        let world = world_with(APPLY);
        let config = std::fs::read_to_string(world.path("home/config.toml")).unwrap();
        let table = format!("[projects.toy.header_flags]\n'{pattern}' = ['--expt-relaxed-constexpr']");
        world.write("home/config.toml", &format!("{config}\n{table}\n"));
        let needs_it = "constexpr int one() { return 1; }\n__device__ inline int more(int x) { return x + one(); }";
        world.commit(&[(HEADER, &format!("{LIBRARY}{needs_it}\n"))]);
        let output =
            world.farmctl("check --project toy --base HEAD~1 --head HEAD --tag sweep --arch sm_90 --budget 1h");
        verdicts.push(output.status);
    }
    assert_eq!(verdicts, [1, 0]);
}

#[test]
fn a_change_that_only_a_macro_includes_is_found_under_the_flags_that_lead_there() {
    let outer =
        "#pragma once\n#ifndef END\n#define END plain\n#endif\n#define PART <toy/detail/END/part.h>\n#include PART\n";
    let world = world_with(&format!(
        "{}[kinds.surroundings]\nother-end.flags = ['-DEND=other']",
        APPLY.replace(
            "'surroundings=*'",
            "'surroundings=c*', 'surroundings=h*', 'surroundings=w*', 'surroundings=p*', 'surroundings=u*', 'functor=*'"
        )
    ));
    let part = "include/toy/detail/other/part.h";
    let library = format!("{outer}{LIBRARY}");
    world.commit(&[(HEADER, &library), ("include/toy/detail/plain/part.h", "int part();\n"), (part, "int part();\n")]);
    world.commit(&[(part, "int part();\nint toy;\n")]);
    let report = world.check("--tag sweep --arch sm_90 --budget 1h", 1);
    assert_eq!(listed(&report, "findings", "case"), ["probe:toy::apply,surroundings=other-end"]);
}

/// Sweeps a change that adds lines to the header, in the usual surroundings and those whose names start with `other-`.
fn sweep_with_toolchains(toolchains: &str, added: &str, flags: &str, status: i32) -> (World, Value) {
    let others = "except = ['surroundings=c*', 'surroundings=w*', 'surroundings=p*', 'surroundings=u*', 'functor=*']";
    let entry_points = APPLY.replace("except = ['surroundings=*']", others).replace("trial = 'ptxas'", "");
    let world = world_with(&format!("{entry_points}[kinds.surroundings]\n{toolchains}"));
    world.commit(&[(HEADER, &format!("{LIBRARY}{added}\n"))]);
    let report = world.check(&format!("--tag sweep --arch sm_90 --budget 1h {flags}"), status);
    (world, report)
}

#[test]
fn a_new_warning_of_the_host_compiler_is_a_finding() {
    let (_, report) = sweep_with_toolchains("", "inline int first(int kept, int dropped) { return kept; }", "", 1);
    assert_eq!(listed(&report, "findings", "case"), ["probe:toy::apply,surroundings=host-warnings"]);
}

#[test]
fn a_toolchain_that_cannot_be_had_is_listed_as_not_run() {
    let (_, report) = sweep_with_toolchains("other-gcc.toolchain = { gcc = '6' }", "int more();", "--no-install", 0);
    assert_eq!(report["sweep"]["without_toolchain"], 1);
    let gap = "toolchain GCC 6 cannot be had: the agent was started with --no-install";
    assert_eq!(listed(&report, "not_run", "cause reason"), [gap]);
}

#[test]
#[ignore = "installs GCC 7 from conda-forge; .ci/run runs it"]
fn what_only_an_old_compiler_refuses_is_found_with_the_commands_that_install_it() {
    let (world, report) = sweep_with_toolchains("other-gcc.toolchain = { gcc = '7' }", "#include <charconv>", "", 1);
    assert_eq!(listed(&report, "findings", "case"), ["probe:toy::apply,surroundings=other-gcc"]);
    let script = run_script(&world, report["findings"][0]["reproduce"]["plain"].as_str().unwrap());
    assert_has(&script.stderr, "charconv: No such file");
}

#[test]
#[ignore = "installs NVRTC from conda-forge; .ci/run runs it"]
fn a_header_that_nvrtc_no_longer_takes_is_found() {
    let world =
        world_with(&format!("{APPLY}[kinds.surroundings]\nnvrtc.toolchain = {{ compiler = 'NVRTC', cuda = '13.0' }}"));
    world.header("__device__ inline int one() { return 1; }\n");
    world.header("#include <cstdio>\n__device__ inline int one() { return 1; }\n");
    let report = world.check("--case probe:toy/toy.h,surroundings=nvrtc --arch sm_90", 1);
    assert_has(&listed(&report, "findings", "status title")[0], "cstdio");
    let script = run_script(&world, report["findings"][0]["reproduce"]["plain"].as_str().unwrap());
    assert_has(&script.stderr, "cstdio");
}

#[test]
fn launch_bounds_that_leave_a_functor_too_few_registers_are_found_by_ptxas() {
    let report = sweep_after(&world_with(APPLY), "(128)", "(512)", 1);
    assert_eq!(listed(&report, "findings", "case kind"), ["probe:toy::apply,functor=many-registers ptxas-error"]);
}

#[test]
fn a_new_performance_warning_of_ptxas_is_a_finding_in_a_check_and_in_triage() {
    let world = World::new();
    let kernel = r#"#include <toy/toy.h>
__global__ BOUNDS void kernel() { asm volatile("setmaxnreg.dec.sync.aligned.u32 40;"); }"#;
    world.case("warps", kernel, "arch = ['sm_90a']\nchecks = ['build']");
    world.header("#define BOUNDS __launch_bounds__(384, 1)\n");
    world.header("#define BOUNDS\n");
    let report = world.check("--case warps", 1);
    assert_eq!(listed(&report, "findings", "status kind"), ["new performance-warning"]);
    world.write("build.log", &world.farmctl("logs 1 build").stdout);
    assert_eq!(listed(&world.json("triage build.log", 1), "findings", "title"), listed(&report, "findings", "title"));
}

#[test]
fn functions_without_an_entry_point_are_listed_by_the_command_and_on_the_dashboard() {
    let mut world = world_with(&format!("\u{feff}# Saved on Windows\n\n{MAP}").replace('\n', "\r\n"));
    world.header(LIBRARY);
    let controller = world.controller();
    let _agent = world.agent("");
    let listing = world.farmctl("entry-points --project toy --rev main").stdout;
    assert_eq!(listing, "Functions: 1 of 3 have an entry point.\n- toy::apply\n- toy::twice\n");
    world.json("run --project toy --rev main --case asks --arch sm_90", 1);
    let page = http().get(format!("http://{}/coverage", controller.address("pages"))).bearer_auth(TOKEN);
    assert_has(&page.send().unwrap().text().unwrap(), "<code>toy::twice</code> has none");
}

#[test]
fn mistakes_in_entry_points_and_their_names_are_explained() {
    let refusal = |entry_points: &str, flags: &str| {
        let output = world_with(entry_points).farmctl(&format!("run --project toy --rev HEAD {flags}"));
        assert_eq!(output.status, 2, "{}", output.stderr);
        output.stderr
    };
    let sweep = "--tag sweep";
    assert_has(
        &refusal(&MAP.replace("$transform", "$transfrom"), sweep),
        "no kind for `$transfrom`. Did you mean `transform`?",
    );
    assert_has(&refusal(&MAP.replace("host-run", "walk"), sweep), "unknown trial `walk`");
    assert_has(&refusal(&MAP.replace("names", "name"), sweep), "toy.toml");
    assert_has(&refusal(&MAP.replace("project = 'toy'", "project = 'cccl'"), sweep), "toy has no entry points");
    let with_toolchain =
        |keys: &str| refusal(&format!("{MAP}[kinds.surroundings]\nother.toolchain = {{ {keys} }}"), sweep);
    assert_has(&with_toolchain("gcc = '../7'"), "`../7` is no version");
    assert_has(&with_toolchain("clang = '14'"), "`clang` needs `gcc` too");
    assert_has(&refusal(&format!("{MAP}reference.include = ['a.h']"), sweep), "needs either `name` or `code`");
    assert_has(&refusal(MAP, "--case probe:toy::mop"), "Did you mean `toy::map`?");
    assert_has(&refusal(MAP, "--case probe:toy::map,T=chair"), "Did you mean `T=char`?");
    assert_has(&refusal(MAP, "--tag sweep --budget 5"), "such as 90s, 5m or 1h");
}

#[test]
fn the_built_in_entry_points_cover_a_release_of_cccl_and_run_against_it() {
    let world = World::new();
    for family in world.json("entry-points --project cccl --rev pypi:13.0.85", 0).as_array().unwrap() {
        let missing = family["without_entry_point"].as_array().unwrap().len() as u64;
        assert!(20 * missing < family["declared"].as_u64().unwrap(), "{family}");
    }
    let probe = "--case probe:thrust::unique,exec=cpp --arch sm_90";
    let report = world.json(&format!("run --project cccl --rev pypi:13.0.85 {probe}"), 0);
    assert_eq!(listed(&report, "covered", "checks"), [r#"["build","host-run"]"#]);
}

/// The built-in project under the name `dsl`, with only its first entry points. All of them take minutes.
fn world_with_a_part_of_the_dsl() -> World {
    let world = World::new();
    let projects = include_str!("../../../kernels/projects.toml");
    let dsl = &projects[projects.find("[projects.cute-dsl]").unwrap()..];
    world.configure(&format!("catalogues = ['../cases']\n{}", dsl.replace("projects.cute-dsl", "projects.dsl")));
    let entry_points = include_str!("../../../kernels/cute-dsl/sweeps/functions.toml");
    let first: Vec<_> = entry_points.split("[[entry]]").take(3).collect();
    world.write("cases/sweeps/dsl.toml", &first.join("[[entry]]").replace("\"cute-dsl\"", "\"dsl\""));
    world
}

#[test]
fn a_sweep_of_two_releases_of_the_dsl_finds_ceil_div_with_a_wide_divisor() {
    let sweep = "check --project dsl --base pypi:4.9.0 --head pypi:4.8.1 --tag sweep --budget 1h";
    let findings = listed(&world_with_a_part_of_the_dsl().json(sweep, 1), "findings", "case title");
    let is_it = |finding: &String| finding.starts_with("probe:cute.ceil_div,n2=int64 'cute.make_tile' op");
    assert!(findings.iter().any(is_it), "{findings:?}");
}
