//! Reads the commands that CMake has written for `make`: those of each unit, and each target's link scripts.

use super::{
    file_api::{ModelTarget, TargetKind},
    files,
};
use crate::{
    suite::{
        commands::{self, CompileCommand, LinkCommands},
        places::{CUDA_COMPILER, Places, in_the_job, named_in},
    },
    workspace::Workspace,
};
use anyhow::Context;
use farm_model::{Digest, folders::BUILD};
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};

/// An entry of `compile_commands.json`.
#[derive(Deserialize)]
struct Entry {
    directory: String,
    command: String,
    file: String,
}

pub(super) struct Compile {
    pub source: String,
    pub object: String,
    pub command: CompileCommand,
}

/// Every unit of the project, by the folder of its target.
pub(super) fn compiles(workspace: &Workspace, places: &Places) -> anyhow::Result<HashMap<String, Vec<Compile>>> {
    let json = workspace.read(format!("{BUILD}/compile_commands.json")).unwrap_or(b"[]".into());
    let entries: Vec<Entry> = serde_json::from_slice(&json).context("CMake's compile_commands.json is unreadable")?;
    let mut by_target: HashMap<_, Vec<_>> = HashMap::new();
    for entry in entries {
        let folder = in_the_job(&places.hide(&entry.directory), "").unwrap_or_default();
        let mut words: Vec<_> =
            commands::split(&entry.command, &folder, workspace)?.iter().map(|it| places.hide(it)).collect();
        let Some(at) = words.windows(2).rposition(|pair| pair[0] == "-o") else { continue };
        let object = in_the_job(&words[at + 1], &folder).unwrap_or_default();
        words.drain(at..at + 2);
        words.retain(|word| word != "-c");
        // A precompiled header only saves time: each unit also includes the header that it is made of.
        if object.ends_with(".gch") || object.ends_with(".pch") {
            continue;
        }
        if let Some(at) = words.windows(4).position(|flags| flags[..2] == ["-Xclang", "-include-pch"]) {
            words.drain(at..at + 4);
        }
        let Some(end) = object[folder.len().min(object.len())..].find(".dir/") else { continue };
        let own_folder = object[..folder.len() + end + ".dir".len()].to_owned();
        let is_cuda =
            words.first().is_some_and(|it| it == CUDA_COMPILER) && words.iter().any(|it| it == "cu" || it == "cuda");
        let source = places.hide(&entry.file);
        let source = in_the_job(&source, &folder).unwrap_or(source);
        by_target.entry(own_folder).or_default().push(Compile {
            source,
            object,
            command: CompileCommand { words, is_cuda },
        });
    }
    Ok(by_target)
}

pub(super) fn link_commands(
    workspace: &Workspace,
    places: &Places,
    target: &ModelTarget,
    compiles: &[Compile],
) -> anyhow::Result<LinkCommands> {
    let folder = target.folder();
    let mut lines = Vec::new();
    for script in ["dlink.txt", "link.txt"] {
        let text = workspace.read_text(format!("{}/{script}", target.own_folder())).unwrap_or_default();
        for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(':')) {
            let words = commands::split(line, &folder, workspace)?;
            lines.push(Vec::from_iter(words.iter().map(|word| places.hide(word))));
        }
    }
    let mut inputs = BTreeMap::new();
    for path in lines.iter().flatten().flat_map(|word| named_in(word)).filter(|path| !is_made(path)) {
        inputs.extend(files::content(workspace, places, &path).map(|content| (path, Digest::of(&content))));
    }
    let outputs = outputs(target, compiles, lines.last().map_or(&[], Vec::as_slice));
    Ok(LinkCommands { folder, commands: lines, inputs, outputs, is_program: target.kind == TargetKind::Executable })
}

/// Whether `make` does more at its link than the link scripts do, as for `POST_BUILD` and `PRE_LINK`.
pub(super) fn has_commands_at_its_link(workspace: &Workspace, target: &ModelTarget) -> bool {
    const USUAL: [&str; 4] = ["cmake_echo_color", "cmake_link_script", "cmake_symlink_", "cmake_clean_target"];
    let rules = workspace.read_text(format!("{}/build.make", target.own_folder())).unwrap_or_default();
    let link = rules.split("\n\n").find(|rule| rule.contains("/link.txt --verbose")).unwrap_or_default();
    link.lines().any(|line| line.starts_with('\t') && !USUAL.iter().any(|usual| line.contains(usual)))
}

/// Hardly any such file exists yet, but for those that a tool of the build needed.
fn is_made(path: &str) -> bool {
    path.starts_with(BUILD) && [".a", ".o"].iter().any(|end| path.ends_with(end))
}

/// `last` is the command that makes the target's file, whose name may have a version that its artifact lacks.
fn outputs(target: &ModelTarget, compiles: &[Compile], last: &[String]) -> BTreeMap<String, String> {
    if target.kind == TargetKind::ObjectLibrary {
        return compiles.iter().map(|it| (it.object.clone(), it.object.clone())).collect();
    }
    let artifact = target.artifact().unwrap_or_default();
    let written = last.iter().skip_while(|word| *word != "-o").nth(1);
    let written = written.and_then(|path| in_the_job(path, &target.folder())).unwrap_or(artifact.clone());
    let mut names = vec![if target.kind == TargetKind::SharedLibrary { written.clone() } else { artifact }];
    let soname = last.iter().find_map(|word| word.split_once("-soname,")?.1.split(',').next());
    names.extend(soname.and_then(|name| in_the_job(&format!("../{name}"), &written)));
    names.into_iter().map(|name| (name, written.clone())).collect()
}
