//! Asks CTest for a configured project's tests.

use super::file_api::{CodeModel, TargetKind};
use crate::{
    suite::places::{Places, allow_cmake, in_the_job},
    toolkit::cmake::find_cmake,
    workspace::Workspace,
};
use anyhow::Context;
use farm_core::{
    model::{PassRules, folders::BUILD},
    parse::program::last_lines,
};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

const LISTING: &str = "tests.json";

#[derive(Deserialize)]
struct Listing {
    tests: Vec<ListedTest>,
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

pub(super) async fn list(
    workspace: &mut Workspace<'_>,
    model: &CodeModel,
    places: &Places,
) -> anyhow::Result<Vec<ListedTest>> {
    // CTest lists the command of a test only if its program exists.
    let programs = model.targets.iter().filter(|target| target.kind == TargetKind::Executable);
    let mut stand_ins: Vec<_> = programs.filter_map(|target| target.artifact()).collect();
    stand_ins.retain(|program| workspace.write(program, b"#!/bin/sh\n").is_ok());
    let ctest = find_cmake()?.with_file_name("ctest");
    let script = format!(r#"cd {BUILD} && "$0" --show-only=json-v1 >../{LISTING}"#);
    let command = ["/bin/sh", "-c", &script, &ctest.to_string_lossy()].map(String::from);
    let mut spec = workspace.spec(command.into(), workspace.target.case.config.limits.build_seconds);
    allow_cmake(&mut spec);
    let finished = workspace.run(&spec).await?;
    stand_ins.iter().try_for_each(|program| workspace.remove(program))?;

    let json = places.hide(&workspace.read_text(LISTING).unwrap_or_default());
    // What the project's scripts print comes first.
    let json = json.find("\n{").filter(|_| !json.starts_with('{')).map_or(&*json, |start| &json[start..]);
    let listing = serde_json::from_str::<Listing>(json).ok();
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

    /// What `gtest_discover_tests` and `catch_discover_tests` list until their program has been built.
    pub fn is_a_stand_in(&self) -> bool {
        self.command.is_empty() && self.name.contains("_NOT_BUILT")
    }

    /// The target of a test that builds one, usually to see it fail.
    pub fn built_target(&self) -> Option<&String> {
        let arguments = self.command.iter().skip_while(|word| *word != "--build");
        arguments.skip_while(|word| *word != "--target").nth(1)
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
        self.property("TIMEOUT")
            .as_f64()
            .filter(|&seconds| seconds > 0.0)
            .map(|seconds| seconds.ceil().min(3600.0) as u32)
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
