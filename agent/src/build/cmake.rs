//! Builds a CMake target of the tree under test. What it would download has been fetched for it.

use super::{Made, compile};
use crate::workspace::Workspace;
use anyhow::Context;
use farm_core::{
    Finding, Kind,
    commands::{PROGRAM, TREE, cmake_commands},
    job::Code,
    logs::ptxas,
    reads::Reads,
};
use object::Object;
use std::{collections::BTreeMap, path::PathBuf};

/// Where a program's archive has the shared libraries that were built with it.
pub(crate) const LIBRARIES: &str = "lib";

pub(super) async fn build(
    workspace: &mut Workspace<'_>,
    dependencies: &BTreeMap<&str, PathBuf>,
) -> anyhow::Result<Made> {
    let (target, toolkit) = (workspace.target, workspace.toolkit);
    let cmake = which::which("cmake").ok().context("this agent has no cmake on its PATH")?;
    let mut settings = vec![
        "-DFETCHCONTENT_FULLY_DISCONNECTED=ON".to_owned(),
        format!("-DCUDAToolkit_ROOT={}", toolkit.root.display()),
    ];
    for (name, folder) in dependencies {
        settings.push(format!("-DFETCHCONTENT_SOURCE_DIR_{}={}", name.to_uppercase(), folder.display()));
        settings.push(format!("-DCPM_{name}_SOURCE={}", folder.display()));
    }
    let mut log = String::new();
    for mut command in cmake_commands(target, TREE, settings) {
        command[0] = cmake.to_string_lossy().into_owned();
        let mut spec = workspace.spec(command, target.case.config.limits.build_seconds);
        spec.readable.extend(crate::toolkit::installation_of(&cmake));
        match compile(workspace, &spec, Kind::CompileError).await? {
            Ok(output) => log = output,
            Err(findings) => return Ok(Made::failed(findings)),
        }
    }

    let (name, mut archive, mut uses_gpu) =
        (target.case.config.target.as_deref().unwrap_or_default(), farm_archive::Writer::new()?, None);
    let files = walkdir::WalkDir::new(workspace.path("build"))
        .follow_root_links(false)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let mut libraries = Vec::new();
    for entry in files {
        let file = entry.file_name().to_string_lossy().into_owned();
        let is_library = (file.ends_with(".so") || file.contains(".so.")) && !libraries.contains(&file);
        let wanted = is_library || file == name && uses_gpu.is_none();
        let Some(content) = wanted.then(|| workspace.read(entry.path())).flatten() else { continue };
        let Ok(elf) = object::File::parse(&*content) else { continue };
        if is_library {
            archive.add(&format!("{LIBRARIES}/{file}"), &content, true)?;
            libraries.push(file);
        } else {
            uses_gpu = Some(elf.section_by_name(".nv_fatbin").is_some());
            archive.add(PROGRAM, &content, true)?;
        }
    }
    if uses_gpu.is_none() && target.case.config.framework.is_some() {
        let title = format!("The target {name} built no program of that name");
        return Ok(Made::failed(vec![Finding::new(Kind::NothingRan, &title, "program")]));
    }
    let archive = workspace.put(&archive.finish()?).await?;
    let (program, kernels) = (uses_gpu.map(|_| archive.clone()), ptxas::kernels(&log));
    // CMake can read any file, and puts the job's folder into the program, so nothing here is ever the same.
    let fingerprint = farm_core::Digest::of_value(&(archive, workspace.path("")));
    let code = Code { fingerprint, program, uses_gpu: uses_gpu.unwrap_or_default(), cubins: None, kernels };
    Ok(Made { findings: Vec::new(), code: Some(code), reads: Reads::everything() })
}
