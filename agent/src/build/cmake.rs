//! Builds a CMake target of the tree under test. What it would download has been fetched for it.

use super::{
    architectures,
    compile::{Compiled, Made, compile},
    dependencies::in_tree,
    libraries::{Libraries, has_device_code},
};
use crate::{suite::places::allow_cmake, toolkit::cmake::find_cmake, workspace::Workspace};
use farm_diagnostics::ptxas;
use farm_model::{Code, Digest, Finding, Kind, Reads, folders::TREE, reads::dependency_list, text::is_shared_library};
use farm_toolchain::commands::{cmake_commands, dependency_settings};
use std::{collections::BTreeMap, path::PathBuf};

pub(super) async fn build(
    workspace: &mut Workspace<'_>,
    dependencies: &BTreeMap<&str, PathBuf>,
) -> anyhow::Result<Made> {
    let (target, toolkit) = (workspace.target, workspace.toolkit);
    let cmake = find_cmake()?;
    let mut settings = vec![
        "-DFETCHCONTENT_FULLY_DISCONNECTED=ON".to_owned(),
        format!("-DCUDAToolkit_ROOT={}", toolkit.root.display()),
    ];
    for (name, folder) in dependencies {
        settings.extend(dependency_settings(name, &folder.to_string_lossy()));
    }
    let mut log = String::new();
    for mut command in cmake_commands(target, TREE, settings) {
        command[0] = cmake.to_string_lossy().into_owned();
        let mut spec = workspace.spec(command, target.case.config.limits.build_seconds);
        allow_cmake(&mut spec);
        match compile(workspace, &spec, Kind::CompileError).await? {
            Compiled::Succeeded { log: output } => log = output,
            Compiled::Failed(findings) => return Ok(Made::failed(findings)),
        }
    }

    let name = target.case.config.target.as_deref().unwrap_or_default();
    let mut program = None;
    let mut program_path = PathBuf::new();
    let mut libraries = Libraries::default();
    // CMake can read any file. The compiler's lists tell which sources were really built.
    let mut reads = Reads::everything();
    let tree = workspace.path(TREE).canonicalize()?;
    let files = walkdir::WalkDir::new(workspace.path("build")).follow_root_links(false).sort_by_file_name();
    for entry in files.into_iter().flatten() {
        let file = entry.file_name().to_string_lossy();
        let elf = || workspace.read(entry.path()).filter(|content| object::File::parse(&**content).is_ok());
        if file.ends_with(".o.d") {
            let listed = dependency_list(&workspace.read_text(entry.path()).unwrap_or_default());
            reads.files.extend(listed.iter().filter_map(|named| in_tree(workspace, &tree, named)));
        } else if file == name && program.is_none() {
            program = elf();
            program_path = entry.path().into();
        } else if is_shared_library(&file)
            && let Some(content) = elf()
        {
            libraries.add(&file, content);
        }
    }
    if program.is_none() && target.case.config.framework.is_some() {
        let title = format!("The target {name} built no program of that name");
        return Ok(Made::failed(vec![Finding::new(Kind::NothingRan, &title, "program")]));
    }
    let has_kernels = program.as_deref().is_some_and(has_device_code);
    let built_for_others = if has_kernels { architectures::others_in(workspace, &program_path).await? } else { None };
    let archive = libraries.pack_with(program.as_deref(), workspace).await?;
    let code = Code {
        // CMake can read any file, and puts the job's folder into the program, so nothing here is ever the same.
        fingerprint: Digest::of_value(&(&archive, workspace.path(""))),
        uses_gpu: program.as_ref().is_some_and(|it| has_device_code(it) || libraries.bring_device_code(it)),
        program: program.map(|_| archive),
        cubins: None,
        kernels: ptxas::kernels(&log),
        test: None,
        beside_kernels: None,
    };
    Ok(Made { code: Some(code), reads, built_for_others, ..Made::failed(Vec::new()) })
}
