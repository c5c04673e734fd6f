//! Runs the link commands of one target of a suite.

use super::unit::OBJECT;
use crate::{
    build::compile::{Compiled, Made, compile},
    suite::{
        commands::{self, LinkCommands},
        places::{Places, allow_cmake},
    },
    workspace::{Trees, Workspace, folder_of_tree},
};
use anyhow::Context;
use farm_model::{
    Code, Files, Kind, LinkStep, Reads,
    folders::BUILD,
    text::{is_shared_library, words},
};
use memchr::memmem;

pub(in crate::build) async fn build(
    workspace: &mut Workspace<'_>,
    step: &LinkStep,
    trees: &Trees<'_>,
) -> anyhow::Result<Made> {
    let configured = workspace.link("configured", &step.files.archive).await?;
    let link: LinkCommands = commands::read(&configured, &step.commands)?;
    // What goes into the link is written before any command of the revision runs.
    let mut shared_libraries = Files::new();
    for archive in &step.libraries {
        for (path, content) in workspace.files_of(archive).await? {
            workspace.write(&path, &content)?;
            shared_libraries.extend(is_shared_library(&path).then_some((path, content)));
        }
    }
    for (path, archive) in &step.objects {
        workspace.write(path, workspace.files_of(archive).await?.get(OBJECT).context("an object file is missing")?)?;
    }
    for path in link.inputs.keys() {
        if let Some(inside) = path.strip_prefix(&format!("{BUILD}/")) {
            workspace.write(path, &std::fs::read(configured.join(inside))?)?;
        }
    }
    for path in link.outputs.values() {
        workspace.make_folder(path.rsplit_once('/').map_or("", |(folder, _)| folder))?;
    }
    let folder = workspace.make_folder(&link.folder)?;
    for (&name, archive) in trees {
        let name = folder_of_tree(name);
        // It is there if a target is written into the sources.
        if !workspace.path(&name).exists() {
            workspace.link(&name, archive).await?;
        }
    }

    let places = Places::of(workspace);
    for line in &link.commands {
        let mut command = words("/usr/bin/env -C");
        command.push(folder.to_string_lossy().into_owned());
        command.extend(line.iter().map(|word| places.show(word)).collect::<Result<Vec<_>, _>>()?);
        let mut spec = workspace.spec(command, workspace.target.case.config.limits.build_seconds);
        allow_cmake(&mut spec);
        if let Compiled::Failed(findings) = compile(workspace, &spec, Kind::LinkError).await? {
            return Ok(Made::failed(findings));
        }
    }

    let mut files = if link.is_program { shared_libraries } else { Files::new() };
    for (name, written) in &link.outputs {
        files.insert(name.clone(), workspace.read(written).with_context(|| format!("the link wrote no {written}"))?);
    }
    let mut archive = farm_archive::Writer::new()?;
    for (path, content) in &files {
        archive.add(path, content, true)?;
    }
    // A program takes from an archive only what it uses.
    let loads_cuda = files.values().any(|content| memmem::find(content, b"libcuda").is_some());
    let mut code = Code {
        program: Some(workspace.put(&archive.finish()?).await?),
        uses_gpu: step.calls_cuda && (loads_cuda || !link.is_program),
        ..Code::with_only(step.fingerprint.clone())
    };
    if let Some(test) = &step.test {
        code = code.run_as(test);
    }
    // The digest of its commands covers the files that they name.
    Ok(Made { code: Some(code), reads: Reads::default(), ..Made::failed(Vec::new()) })
}
