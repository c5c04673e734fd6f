//! Packs the files that a test may read. It runs with no others, so a change to any other cannot affect it.

use super::files;
use crate::{
    suite::places::{Places, in_the_job, named_in},
    workspace::Workspace,
};
use farm_model::{
    Digest,
    file_kinds::{is_cmake, is_prose, is_source},
    folders::TREE,
    text::file_name,
};
use regex::Regex;
use std::{
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

const MAX_MIB: usize = 256;

/// Where a test's files are.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Wanted {
    /// Taken with all that they hold.
    whole: BTreeSet<String>,
    /// Taken without sources and CMake files.
    named_folders: BTreeSet<String>,
    /// Taken without prose, too.
    working_folder: String,
}

pub(super) struct Packer {
    /// The files of the tree, by their names.
    tree: HashMap<String, Vec<String>>,
    /// `None` for what is too large.
    packed: HashMap<Wanted, Option<Digest>>,
}

impl Wanted {
    /// `declared` is the suite's `data`.
    pub fn new(declared: &[String], working_folder: &str) -> Self {
        Self { whole: declared.iter().cloned().collect(), working_folder: working_folder.into(), ..Self::default() }
    }

    /// Adds what an argument, a variable or a macro's definition names.
    pub fn add_named(&mut self, workspace: &Workspace, word: &str, working_folder: &str) {
        let relative = in_the_job(word.rsplit('=').next().unwrap_or(word), working_folder);
        for path in named_in(word).chain(relative) {
            if workspace.open(&path).is_some() {
                self.whole.insert(path);
            // Scripts are often told where the whole repository is, and read next to nothing of it.
            } else if path.contains('/') && workspace.path(&path).is_dir() {
                self.named_folders.insert(path);
            }
        }
    }
}

/// The strings of a source that could be paths.
pub(super) fn names_in_strings(source: &str) -> Vec<String> {
    static STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""([\w./+-]*[./][\w./+-]*)""#).unwrap());
    let code = source.lines().filter(|line| !line.trim_start().starts_with("#include"));
    code.flat_map(|line| STRING.captures_iter(line)).map(|found| found[1].to_owned()).collect()
}

impl Packer {
    pub fn new(workspace: &Workspace) -> Self {
        let mut tree: HashMap<_, Vec<_>> = HashMap::new();
        for path in files::below(workspace, TREE) {
            tree.entry(file_name(&path).to_owned()).or_default().push(path);
        }
        Self { tree, packed: HashMap::new() }
    }

    /// A program may put a path together, so only the name of the file counts.
    pub fn add_files_like(&self, strings: &BTreeSet<String>, wanted: &mut Wanted) {
        wanted.whole.extend(strings.iter().filter_map(|string| self.tree.get(file_name(string))).flatten().cloned());
    }

    /// `None` if they hold more than [`MAX_MIB`].
    pub async fn pack(
        &mut self,
        workspace: &Workspace<'_>,
        places: &Places,
        wanted: Wanted,
    ) -> anyhow::Result<Option<Digest>> {
        if let Some(known) = self.packed.get(&wanted) {
            return Ok(known.clone());
        }
        let is_data = |path: &String| !is_source(path) && !is_cmake(path) && !path.contains("/.");
        let is_no_prose = |path: &String| !is_prose(path.split_once('/').map_or("", |(_, inside)| inside));
        let mut paths: BTreeSet<_> = wanted.whole.iter().flat_map(|path| files::below(workspace, path)).collect();
        paths.extend(wanted.named_folders.iter().flat_map(|folder| files::below(workspace, folder)).filter(is_data));
        if !wanted.working_folder.is_empty() {
            paths.extend(
                files::below(workspace, &wanted.working_folder).into_iter().filter(is_data).filter(is_no_prose),
            );
        }
        let mut archive = farm_archive::Writer::new()?;
        let mut bytes = 0;
        for path in &paths {
            let Some(content) = files::content(workspace, places, path) else { continue };
            bytes += content.len();
            if bytes > MAX_MIB << 20 {
                self.packed.insert(wanted, None);
                return Ok(None);
            }
            // A tool that was built for the build is no data, and is never the same twice.
            if !(path.starts_with("build/") && content.starts_with(b"\x7fELF")) {
                archive.add(path, &content, content.starts_with(b"#!"))?;
            }
        }
        let digest = Some(workspace.put(&archive.finish()?).await?);
        self.packed.insert(wanted, digest.clone());
        Ok(digest)
    }
}
