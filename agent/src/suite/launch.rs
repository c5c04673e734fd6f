//! Lays a suite's test out as it would be in the build folder, with only the data that its fingerprint covers.

use super::places::{Places, allow_cmake};
use crate::workspace::Workspace;
use farm_core::model::{
    Check, Digest, Framework, Test,
    commands::{arguments, report_flags, words},
    folders::{BUILD, TEST_REPORT, TREE},
    text::is_shared_library,
};
use farm_sandbox::Spec;
use std::{collections::BTreeSet, os::unix::fs::symlink};

/// Where the dynamic loader says, for each process, which libraries it looked for.
const LOADER_LOGS: &str = "loader";

pub(crate) async fn launch(
    workspace: &mut Workspace<'_>,
    program: &Digest,
    test: &Test,
    check: Check,
) -> anyhow::Result<Spec> {
    let built = workspace.overlay(program).await?;
    workspace.overlay(&test.data).await?;
    let folder = workspace.make_folder(&test.folder)?;
    // Paths that were compiled into the program are relative to the job's folder.
    for name in [TREE, BUILD].into_iter().filter(|name| folder.join(name).symlink_metadata().is_err()) {
        symlink(workspace.path(name), folder.join(name))?;
    }

    let places = Places::of(workspace);
    let report = workspace.path(TEST_REPORT).to_string_lossy().into_owned();
    // As arguments of `env`, so that a sanitizer does not get the test's variables too.
    let mut command = words("/usr/bin/env -C");
    command.push(folder.to_string_lossy().into_owned());
    for (name, value) in test.env.iter().filter(|(name, _)| !name.starts_with('-') && *name != "CUDA_VISIBLE_DEVICES") {
        command.push(format!("{name}={}", places.show(value)?));
    }
    if workspace.device.is_none() {
        command.extend([
            "LD_DEBUG=files".into(),
            format!("LD_DEBUG_OUTPUT={}/log", workspace.make_folder(LOADER_LOGS)?.display()),
        ]);
    }
    match test.framework.filter(|_| !test.is_direct) {
        // Both frameworks read these variables of Bazel's, which pass through any wrapper.
        Some(Framework::Catch2) => command.extend(["BAZEL_TEST=1".into(), format!("XML_OUTPUT_FILE={report}")]),
        Some(Framework::Gtest) => command.push(format!("XML_OUTPUT_FILE={report}")),
        None => {}
    }
    for word in &test.command {
        command.push(places.show(word)?);
    }
    if test.is_direct {
        command.extend(arguments(workspace.target, check, None));
        let framework = test.framework.filter(|&framework| !has_own_reporter(framework, &test.command));
        command.extend(framework.into_iter().flat_map(|framework| report_flags(framework, &report)));
    }

    let mut spec = workspace.spec(command, test.seconds.unwrap_or(workspace.target.case.config.limits.run_seconds));
    allow_cmake(&mut spec);
    let libraries = built.iter().filter(|file| is_shared_library(file)).map(|file| workspace.path(file));
    let folders: BTreeSet<_> =
        libraries.filter_map(|file| Some(file.parent()?.to_string_lossy().into_owned())).collect();
    for (_, path) in spec.env.iter_mut().filter(|(name, _)| name == "LD_LIBRARY_PATH") {
        *path = folders.iter().chain([&*path]).map(String::as_str).collect::<Vec<_>>().join(":");
    }
    Ok(spec)
}

/// For a test that was given no GPU. CUDA's runtime loads the driver at its first call, and no sooner.
pub(crate) fn looked_for_the_driver(workspace: &Workspace) -> bool {
    let logs = workspace.files_ending(LOADER_LOGS, "").unwrap_or_default();
    logs.iter().filter_map(|log| workspace.read_text(log)).any(|log| log.contains("file=libcuda.so"))
}

/// Catch2 refuses a second one on the same stream. GoogleTest takes the last.
fn has_own_reporter(framework: Framework, command: &[String]) -> bool {
    let is_one = |word: &String| ["--reporter", "--out", "-r", "-o"].iter().any(|flag| word.starts_with(flag));
    framework == Framework::Catch2 && command.iter().any(is_one)
}
