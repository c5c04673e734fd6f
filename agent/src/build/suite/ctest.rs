//! Asks CTest for a configured project's tests.

use super::file_api::{CodeModel, TargetKind};
use crate::{
    suite::places::{Places, allow_cmake, in_the_job, named_in},
    toolkit::cmake::find_cmake,
    workspace::Workspace,
};
use anyhow::Context;
use farm_diagnostics::program::last_lines;
use farm_model::{PassRules, folders::BUILD, suite::CTEST_SECONDS, text::one_line};
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use walkdir::WalkDir;

const LISTING: &str = "tests.json";

/// The properties that the farm's own way of running a test does justice to.
const MODELLED: [&str; 21] = [
    "ATTACHED_FILES",
    "ATTACHED_FILES_ON_FAIL",
    "COST",
    "DEF_SOURCE_LINE",
    "DISABLED",
    "ENVIRONMENT",
    "ENVIRONMENT_MODIFICATION",
    "FAIL_REGULAR_EXPRESSION",
    "LABELS",
    "MEASUREMENT",
    "PASS_REGULAR_EXPRESSION",
    "PROCESSORS",
    "PROCESSOR_AFFINITY",
    "RESOURCE_GROUPS",
    "RESOURCE_LOCK",
    "RUN_SERIAL",
    "SKIP_REGULAR_EXPRESSION",
    "SKIP_RETURN_CODE",
    "TIMEOUT",
    "WILL_FAIL",
    "WORKING_DIRECTORY",
];

#[derive(Deserialize)]
struct Json {
    tests: Vec<ListedTest>,
}

/// What CTest knows before anything is built.
pub(super) struct Listing {
    pub tests: Vec<ListedTest>,
    /// The programs that will be asked for their tests, by their places in the model.
    pub discovered: BTreeSet<usize>,
    /// Some other script of the project's may add tests after the build.
    pub may_grow: bool,
}

/// Its paths are hidden.
#[derive(Deserialize)]
pub(super) struct ListedTest {
    pub name: String,
    /// Empty if CTest finds no such program.
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

pub(super) async fn list_before_the_build(
    workspace: &mut Workspace<'_>,
    model: &CodeModel,
    places: &Places,
) -> anyhow::Result<Listing> {
    let programs = || model.targets.iter().enumerate().filter(|(_, target)| target.kind == TargetKind::Executable);
    let scripts = WalkDir::new(workspace.path(BUILD)).into_iter().flatten();
    let scripts = scripts.filter(|entry| entry.file_name() == "CTestTestfile.cmake");
    let includes: usize =
        scripts.filter_map(|it| workspace.read_text(it.path())).map(|it| it.matches("\ninclude(").count()).sum();
    // Only an included script leaves a placeholder. With `PRE_TEST` it would ask a stand-in for its tests.
    let mut placeholders = if includes > 0 { list(workspace, places).await? } else { Vec::new() };
    placeholders.retain(|test| test.unbuilt_program().is_some());
    let unbuilt: BTreeSet<_> = placeholders.iter().filter_map(ListedTest::unbuilt_program).collect();
    let discovered: BTreeSet<_> =
        programs().filter(|(_, it)| unbuilt.contains(&*it.name)).map(|(index, _)| index).collect();

    // CTest lists the command of a test only if its program exists.
    let others = programs().filter(|(index, _)| !discovered.contains(index));
    let mut stand_ins: Vec<_> = others.filter_map(|(_, target)| target.artifact()).collect();
    stand_ins.retain(|program| workspace.write(program, b"#!/bin/sh\n").is_ok());
    let mut tests = list(workspace, places).await?;
    stand_ins.iter().try_for_each(|program| workspace.remove(program))?;
    tests.retain(|test| test.unbuilt_program().is_none());
    Ok(Listing { tests, discovered, may_grow: includes > placeholders.len() })
}

/// For a test without a `TIMEOUT`: what `include(CTest)` has written down, if the project changed that, or the suite's.
pub(super) fn usual_seconds(workspace: &Workspace) -> u32 {
    let settings = workspace.read_text(format!("{BUILD}/DartConfiguration.tcl")).unwrap_or_default();
    let own = settings.lines().find_map(|line| line.strip_prefix("TimeOut:")?.trim().parse().ok());
    own.filter(|seconds| ![0, CTEST_SECONDS].contains(seconds))
        .unwrap_or(workspace.target.case.config.limits.run_seconds)
}

/// In the order of their numbers.
pub(super) async fn list(workspace: &mut Workspace<'_>, places: &Places) -> anyhow::Result<Vec<ListedTest>> {
    let ctest = find_cmake()?.with_file_name("ctest");
    let script = format!(r#"cd {BUILD} && "$0" --show-only=json-v1 >../{LISTING}"#);
    let command = ["/bin/sh", "-c", &script, &ctest.to_string_lossy()].map(String::from);
    let mut spec = workspace.spec(command.into(), workspace.target.case.config.limits.build_seconds);
    allow_cmake(&mut spec);
    let finished = workspace.run(&spec).await?;
    let json = places.hide(&workspace.read_text(LISTING).unwrap_or_default());
    // What the project's scripts print comes first.
    let json = json.find("\n{").filter(|_| !json.starts_with('{')).map_or(&*json, |start| &json[start..]);
    let listing = serde_json::from_str::<Json>(json).ok();
    Ok(listing.with_context(|| format!("ctest lists no tests: {}", last_lines(&finished.output).join(" ")))?.tests)
}

impl ListedTest {
    fn property(&self, name: &str) -> &Value {
        self.properties.iter().find(|property| property.name == name).map_or(&Value::Null, |property| &property.value)
    }

    pub fn list(&self, property: &str) -> Vec<String> {
        Vec::deserialize(self.property(property)).unwrap_or_default()
    }

    pub fn is_disabled(&self) -> bool {
        self.property("DISABLED") == true
    }

    /// `gtest_discover_tests` and `catch_discover_tests` list such a test until their program has been built.
    pub fn unbuilt_program(&self) -> Option<&str> {
        Some(self.name.split_once("_NOT_BUILT").filter(|_| self.command.is_empty())?.0)
    }

    /// As reports show it.
    pub fn title(&self) -> String {
        one_line(&self.name, 200)
    }

    pub fn has_only_modelled_properties(&self) -> bool {
        let only_sets = self.list("ENVIRONMENT_MODIFICATION").iter().all(|it| it.contains("=set:"));
        only_sets && self.properties.iter().all(|property| MODELLED.contains(&property.name.as_str()))
    }

    /// Whether CTest runs `other` for its sake, or before it.
    pub fn needs(&self, other: &Self) -> bool {
        let fixtures = self.list("FIXTURES_REQUIRED");
        let serves = |role| !fixtures.is_empty() && other.list(role).iter().any(|fixture| fixtures.contains(fixture));
        serves("FIXTURES_SETUP") || serves("FIXTURES_CLEANUP") || self.list("DEPENDS").contains(&other.name)
    }

    pub fn needs_others(&self) -> bool {
        ["FIXTURES_REQUIRED", "DEPENDS"].iter().any(|property| !self.property(property).is_null())
    }

    /// The files of the job's folder that its command and its variables name.
    pub fn named_files(&self) -> BTreeSet<String> {
        let variables = [self.list("ENVIRONMENT"), self.list("ENVIRONMENT_MODIFICATION")].concat();
        self.command.iter().chain(&variables).flat_map(|word| named_in(word)).collect()
    }

    /// The targets of a test that builds some, usually to see that fail.
    pub fn built_targets(&self) -> impl Iterator<Item = &String> {
        let arguments = self.command.iter().skip_while(|word| *word != "--build");
        let names = arguments.skip_while(|word| !matches!(word.as_str(), "--target" | "-t")).skip(1);
        names.take_while(|word| !word.starts_with('-'))
    }

    pub fn folder(&self) -> String {
        self.property("WORKING_DIRECTORY").as_str().and_then(|path| in_the_job(path, BUILD)).unwrap_or(BUILD.into())
    }

    pub fn env(&self) -> BTreeMap<String, String> {
        let modifications = self.list("ENVIRONMENT_MODIFICATION").into_iter().filter(|it| it.contains("=set:"));
        let settings = self.list("ENVIRONMENT").into_iter().chain(modifications.map(|it| it.replacen("=set:", "=", 1)));
        settings.filter_map(|it| it.split_once('=').map(|(name, value)| (name.into(), value.into()))).collect()
    }

    pub fn seconds(&self) -> Option<u32> {
        self.property("TIMEOUT").as_f64().filter(|&seconds| seconds > 0.0).map(|seconds| seconds.ceil() as u32)
    }

    pub fn rules(&self) -> PassRules {
        PassRules {
            skip_status: self.property("SKIP_RETURN_CODE").as_i64().and_then(|status| status.try_into().ok()),
            skip_patterns: self.list("SKIP_REGULAR_EXPRESSION"),
            pass_patterns: self.list("PASS_REGULAR_EXPRESSION"),
            fail_patterns: self.list("FAIL_REGULAR_EXPRESSION"),
            will_fail: self.property("WILL_FAIL") == true,
        }
    }
}
