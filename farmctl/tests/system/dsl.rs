//! Python cases, against NVIDIA's released wheels of the CuTe DSL.

use crate::harness::*;

#[test]
fn a_release_fixes_ceil_div_and_keeps_a_known_failure() {
    let world = World::new();
    let cases = "--case dsl-ceil-div-int64 --case dsl-int64-shape --case dsl-memspace-*";
    let report = world.json(&format!("check --project cute-dsl --base pypi:4.8.1 --head pypi:4.9.0 {cases}"), 0);
    let expected = ["fixed dsl-ceil-div-int64", "existing dsl-int64-shape", "existing dsl-memspace-if"];
    assert_eq!(listed(&report, "findings", "status case"), expected);
}

#[test]
fn a_commits_files_are_laid_over_its_wheel_and_proven_to_be_imported() {
    let world = World::new();
    assert_eq!(world.farmctl("new mine --project cute-dsl").status, 0);
    assert_eq!(world.json("run --project cute-dsl --rev pypi:4.9.0 --case mine", 0)["verdict"], "clean");
    let run =
        || listed(&world.json("run --project cute-dsl --repo toy --rev HEAD --case mine", 1), "findings", "title");
    world.commit(&[("python/CuTeDSL/requirements.txt", "nvidia-cutlass-dsl @ file:///anything\n")]);
    assert_has(&run()[0], "names no version of nvidia-cutlass-dsl");
    world.commit(&[("python/CuTeDSL/requirements.txt", "nvidia-cutlass-dsl==4.9.0\r\n")]);
    assert_eq!(run(), ["The module was not imported from this revision"]);
    world.commit(&[("python/CuTeDSL/cutlass/__init__.py", "raise RuntimeError('from the commit')")]);
    assert_eq!(run(), ["RuntimeError: from the commit"]);
}

#[test]
fn a_script_can_be_run_like_any_program() {
    let world = World::new();
    world.write("runs/case.py", "import sys, cutlass\nprint('FAIL:', sys.argv[1], cutlass.Int64.width)");
    world.write(
        "runs/case.toml",
        "project = 'cute-dsl'\nsource = 'case.py'\narch = ['sm_90a']\nchecks = ['host-run', 'run']\nargs = ['bits']",
    );
    let report = world.json("run --project cute-dsl --rev pypi:4.9.0 --case runs", 1);
    assert_eq!(listed(&report, "findings", "check title"), ["host-run FAIL: bits 64"]);
    assert_eq!(listed(&report, "not_run", "check cause"), ["run hardware"]);
}

#[test]
fn a_file_that_a_commit_deletes_is_not_taken_from_the_wheel() {
    let world = World::new();
    let [requirements, root, module] =
        ["requirements.txt", "cutlass/__init__.py", "cutlass/torch.py"].map(|file| format!("python/CuTeDSL/{file}"));
    world.commit(&[(&requirements, "nvidia-cutlass-dsl==4.9.0\n"), (&root, "\n"), (&module, "\n")]);
    world.git(&format!("-C toy rm -q {module}"));
    world.commit(&[]);
    world.write(
        "finds.py",
        "import cutlass, importlib.util\nassert importlib.util.find_spec('cutlass.torch')\nimport cutlass.torch\n",
    );
    let report = world.json("check --project cute-dsl --repo toy --base HEAD~1 --head HEAD --case finds.py", 1);
    assert_eq!(listed(&report, "findings", "status title"), ["new AssertionError"]);
}
