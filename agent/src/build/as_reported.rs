//! Builds code that came without a `case.toml`, whose reporter may have left out a flag or had a library.

use super::compile::Made;
use crate::workspace::Workspace;
use farm_model::{Finding, folders::CASE};
use std::path::Path;

/// What a compiler says, and the flag that it asks for.
const HINTS: [(&str, &str); 7] = [
    ("extended-lambda", "--extended-lambda"),
    ("expt-relaxed-constexpr", "--expt-relaxed-constexpr"),
    ("separate compilation mode", "-rdc=true"),
    ("-rdc=true", "-rdc=true"),
    ("-std=c++20", "-std=c++20"),
    ("-std=c++2a", "-std=c++20"),
    ("requires C++20", "-std=c++20"),
];

/// An error in the library's own headers may be the very fault, and so is never mended.
fn is_in_the_case(finding: &Finding) -> bool {
    finding.file.starts_with(&format!("{CASE}/"))
}

/// One that the compiler asks for, and that it has not been given.
pub(super) fn missing_flag(made: &Made, given: &[String]) -> Option<&'static str> {
    let own = made.findings.iter().filter(|finding| made.code.is_none() && is_in_the_case(finding));
    let asked_for =
        own.flat_map(|it| HINTS.into_iter().filter(|(sign, _)| it.title.contains(sign) || it.excerpt.contains(sign)));
    asked_for.map(|(_, flag)| flag).find(|flag| !given.iter().any(|own| own == flag))
}

/// Why the build failed, if that is for want of a header or a library that is not the project's.
pub(super) fn lack(made: &Made, workspace: &Workspace, tree: &Path) -> Option<String> {
    let project = &workspace.target.project;
    let is_the_projects = |header: &str| {
        let top = header.split('/').next().unwrap_or_default();
        project.owns_header(&format!("/include/{header}"))
            || project.include.iter().any(|it| tree.join(it).join(top).is_dir())
    };
    made.findings.iter().find_map(|finding| {
        if let Some(library) = finding.title.strip_prefix("cannot find -l") {
            return Some(format!("the agent lacks the library {library}: install it there"));
        }
        let header = finding.title.strip_suffix(": No such file or directory")?;
        let advice = "put it beside the case, or install its library on the agent";
        (is_in_the_case(finding) && !is_the_projects(header))
            .then(|| format!("the farm lacks the header {header}: {advice}"))
    })
}
