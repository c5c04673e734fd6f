//! The release workflow and its scripts.

use crate::harness::*;

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_archive_is_where_binstall_looks_for_it() {
    let world = World::new();
    let programs = ["farmctl", "farm-agent", "farm-controller"];
    for program in programs {
        world.write(&format!("kernelfarm-{VERSION}.data/scripts/{program}"), "#!/bin/sh\n");
    }
    let wheel = format!("kernelfarm-{VERSION}-py3-none-manylinux_2_28_aarch64.whl");
    finish(world.command("python3", &format!("-m zipfile --create {wheel} kernelfarm-{VERSION}.data")));
    let packed = finish(world.command(format!("{TOP}/deploy/release/archive"), &wheel));
    assert_eq!(packed.status, 0, "{}", packed.stderr);

    let address = include_str!("../../Cargo.toml").lines().find(|line| line.starts_with("pkg-url")).unwrap();
    let template = address.trim_end_matches('"').rsplit('/').next().unwrap();
    let name = template.replace("{ version }", VERSION).replace("{ target }", "aarch64-unknown-linux-gnu");
    assert_eq!(finish(world.command("tar", &format!("xf {name}"))).status, 0);
    for program in programs {
        assert_eq!(finish(world.command(world.path(program), "")).status, 0);
    }
}

#[test]
fn a_tag_that_is_not_the_version_is_refused() {
    let world = World::new();
    let check =
        |tag| finish(world.command(format!("{TOP}/deploy/release/check"), &format!("{tag} https://a.invalid/b")));
    let right = check(format!("v{VERSION}"));
    assert_eq!(right.stderr, "farmctl/Cargo.toml needs the line: repository = \"https://a.invalid/b\"\n");
    let wrong = check("v99.0.0".into());
    assert_eq!((wrong.status, wrong.stderr.matches("99.0.0").count()), (1, 5));
}

#[test]
#[ignore = "needs actionlint; .ci/run installs it and runs this"]
fn the_release_workflow_passes_actionlint() {
    let world = World::new();
    let [actionlint, shellcheck] =
        ["actionlint", "shellcheck"].map(|name| format!("{TOP}/target/tools/conda/bin/{name}"));
    let workflow = world.command(actionlint, &format!("-shellcheck {shellcheck} {TOP}/.github/workflows/release.yml"));
    let scripts = world.command(&shellcheck, &format!("{TOP}/deploy/release/archive {TOP}/deploy/release/check"));
    for output in [workflow, scripts].map(finish) {
        assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
    }
}
