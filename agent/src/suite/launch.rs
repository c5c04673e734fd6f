//! Lays a suite's test out as it would be in the build folder, with only the data that its fingerprint covers.

use super::places::{Places, allow_cmake};
use crate::{loader::LoaderLog, workspace::Workspace};
use farm_model::{
    Check, Digest, Framework, PassRules, Test,
    folders::{BUILD, TEST_REPORT, TREE},
    text::{is_shared_library, words},
};
use farm_sandbox::Spec;
use farm_toolchain::commands::{arguments, report_flags};
use std::{collections::BTreeSet, os::unix::fs::symlink};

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
        command.extend(LoaderLog::default().variables(workspace)?.map(|(name, value)| format!("{name}={value}")));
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
        let framework = test.framework.filter(|&framework| takes_report_flags(framework, test));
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

/// Catch2 refuses a second reporter, and with the farm's it no longer prints what CTest's patterns look for.
fn takes_report_flags(framework: Framework, test: &Test) -> bool {
    let is_a_reporter = |word: &String| ["--reporter", "--out", "-r", "-o"].iter().any(|flag| word.starts_with(flag));
    let PassRules { skip_patterns, pass_patterns, fail_patterns, .. } = &test.rules;
    let has_patterns = [skip_patterns, pass_patterns, fail_patterns].iter().any(|patterns| !patterns.is_empty());
    framework == Framework::Gtest || !has_patterns && !test.command.iter().any(is_a_reporter)
}
