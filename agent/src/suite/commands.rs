//! The commands of a suite's steps. They travel among its configured files, each under its digest.

use crate::workspace::Workspace;
use anyhow::Context;
use farm_model::Digest;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, path::Path};

const FOLDER: &str = ".commands";

/// Without its output.
#[derive(Serialize, Deserialize)]
pub(crate) struct CompileCommand {
    pub words: Vec<String>,
    pub is_cuda: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LinkCommands {
    /// Where they run.
    pub folder: String,
    /// None for a library that is only its objects.
    pub commands: Vec<Vec<String>>,
    /// The files that they name and no target makes, such as a version script, with their content's digest.
    pub inputs: BTreeMap<String, Digest>,
    /// Each file that others need, and the file that the commands make of it.
    pub outputs: BTreeMap<String, String>,
    pub is_program: bool,
}

/// Adds a command to the configured files, and gives its digest.
pub(crate) fn keep(command: &impl Serialize, files: &mut BTreeMap<String, Vec<u8>>) -> anyhow::Result<Digest> {
    let json = serde_json::to_vec(command)?;
    let digest = Digest::of(&json);
    files.insert(format!("{FOLDER}/{digest}"), json);
    Ok(digest)
}

pub(crate) fn is_a_command(path: &str) -> bool {
    Path::new(path).starts_with(FOLDER)
}

/// `configured` is where the configured files have been unpacked.
pub(crate) fn read<T: DeserializeOwned>(configured: &Path, digest: &Digest) -> anyhow::Result<T> {
    let json = std::fs::read(configured.join(FOLDER).join(digest.as_str()));
    Ok(serde_json::from_slice(&json.context("the configured files lack the step's command")?)?)
}

/// The words of a command line, with those of its response files put in. It runs in `folder`.
pub(crate) fn split(line: &str, folder: &str, workspace: &Workspace) -> anyhow::Result<Vec<String>> {
    let words_of =
        |line: &str| shlex::split(line).with_context(|| format!("CMake wrote a command that is cut off: {line}"));
    let mut words = Vec::new();
    let mut rest = words_of(line)?.into_iter().peekable();
    while let Some(word) = rest.next() {
        let file = if word == "--options-file" { rest.peek().map(String::as_str) } else { word.strip_prefix('@') };
        match file.and_then(|file| workspace.read_text(Path::new(folder).join(file))) {
            Some(text) => {
                words.extend(words_of(&text)?);
                rest.next_if(|_| word == "--options-file");
            }
            None => words.push(word),
        }
    }
    Ok(words)
}
