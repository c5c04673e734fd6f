//! Packs the files that a test may read. It runs with no others, so a change to any other cannot affect it.

use super::files;
use crate::{
    suite::places::{Places, in_the_job, named_in},
    workspace::Workspace,
};
use farm_core::model::{
    Digest,
    file_kinds::{is_cmake, is_prose, is_source},
};
use std::collections::{BTreeSet, HashMap};

pub(super) const MAX_MIB: usize = 256;

/// Where a test's files are.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Wanted {
    /// Taken with all that they hold.
    whole: BTreeSet<String>,
    /// Taken without sources, CMake files and prose.
    folders: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Packer {
    /// `None` for what is too large.
    packed: HashMap<Wanted, Option<Digest>>,
}

impl Wanted {
    /// `declared` is the suite's `data`.
    pub fn new(declared: &[String], working_folder: &str) -> Self {
        Self { whole: declared.iter().cloned().collect(), folders: [working_folder.to_owned()].into() }
    }

    /// Adds what an argument, a variable or a macro's definition names.
    pub fn add_named(&mut self, workspace: &Workspace, word: &str, working_folder: &str) {
        let relative = in_the_job(word.rsplit('=').next().unwrap_or(word), working_folder);
        for path in named_in(word).chain(relative) {
            if workspace.open(&path).is_some() {
                self.whole.insert(path);
            // Scripts are often told where the whole repository is, and read next to nothing of it.
            } else if path.contains('/') && workspace.path(&path).is_dir() {
                self.folders.insert(path);
            }
        }
    }
}

impl Packer {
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
        let is_data = |path: &String| {
            let in_its_tree = path.split_once('/').map_or("", |(_, inside)| inside);
            !is_source(path) && !is_cmake(path) && !is_prose(in_its_tree) && !path.contains("/.")
        };
        let mut paths: BTreeSet<_> = wanted.whole.iter().flat_map(|path| files::below(workspace, path)).collect();
        let folders = wanted.folders.iter().filter(|folder| !folder.is_empty());
        paths.extend(folders.flat_map(|folder| files::below(workspace, folder)).filter(is_data));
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
