//! The files of a commit, read straight from git's objects. `git archive` would obey the commit's
//! own attributes, and it needs more of a partial clone than the named folders.

use crate::{
    error::{Error, Result},
    git::Git,
    gitlinks::{self, Gitlink, gitlinks_in},
    objects::{self, Blobs, Wanted},
    repo::Repo,
    submodules::Repos,
};
use farm_model::{Manifest, Overlay, source::DELETED_FILES, text::is_within};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    path::Path,
    rc::Rc,
};

pub(crate) const MAX_TREE_BYTES: u64 = 1 << 30;
const MAX_LINKED_FILES: usize = 1_000_000;
/// Linux allows no longer target.
const MAX_LINK_BYTES: u64 = 4096;

/// Some folders of a commit, with what its submodules hold.
pub(crate) struct Tree<'a> {
    pub repos: &'a dyn Repos,
    pub repo: Repo,
    /// Or the tree of a merge.
    pub commit: String,
    pub folders: &'a [String],
    pub overlay: Option<&'a Overlay>,
    pub is_merged: bool,
}

/// The files that one commit of one repository gives.
struct Part {
    git: Git,
    commit: String,
    folders: Vec<String>,
}

#[derive(Clone)]
struct File {
    id: String,
    executable: bool,
    part: Rc<Part>,
}

/// By path.
type Files = BTreeMap<String, File>;

impl Tree<'_> {
    pub fn manifest(&self) -> Result<Manifest> {
        Ok(self.files()?.into_iter().map(|(path, file)| (path, file.id)).collect())
    }

    /// Only the compressed archive is held in memory.
    pub fn archive(&self, deleted: &[String]) -> Result<Vec<u8>> {
        let mut writer = farm_archive::Writer::new()?;
        if !deleted.is_empty() {
            writer.add(DELETED_FILES, deleted.join("\n").as_bytes(), false)?;
        }
        self.read_each(|path| path != DELETED_FILES, |entry, content| Ok(writer.add_from(entry, content)?))?;
        Ok(writer.finish()?)
    }

    /// The files that the history of these commits has had in the folders, and that this tree lacks.
    pub fn deleted_since(&self, commits: &[&str]) -> Result<Vec<String>> {
        let mut log = [&["log", "--format=", "--name-only", "--no-renames", "-z"], commits, &["--"]].concat();
        log.extend(self.folders.iter().map(String::as_str));
        let listing = self.repo.git.retrying(&log, "")?;
        let present = self.files()?;
        let ever: BTreeSet<_> = listing.split('\0').map(str::trim).filter(|path| !path.is_empty()).collect();
        Ok(ever.into_iter().filter(|path| !present.contains_key(*path)).map(String::from).collect())
    }

    pub fn contents(&self, wanted: impl Fn(&str) -> bool) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut contents: BTreeMap<_, Vec<u8>> = BTreeMap::new();
        self.read_each(wanted, |entry, content| {
            content.read_to_end(contents.entry(entry.path.to_owned()).or_default())?;
            Ok(())
        })?;
        Ok(contents)
    }

    fn read_each(
        &self,
        wanted: impl Fn(&str) -> bool,
        mut visit: impl FnMut(farm_archive::Entry, &mut dyn Read) -> Result<()>,
    ) -> Result<()> {
        let mut files: Vec<_> = self.files()?.into_iter().filter(|(path, _)| wanted(path)).collect();
        files.sort_by(|(_, one), (_, other)| one.part.commit.cmp(&other.part.commit));
        let mut bytes = 0;
        for files in files.chunk_by(|(_, one), (_, other)| Rc::ptr_eq(&one.part, &other.part)) {
            let Part { git, commit, folders } = &*files[0].1.part;
            let offline = git.clone().with("GIT_NO_LAZY_FETCH", "1");
            let listed: Vec<_> = files.iter().map(|(path, file)| Wanted { path, id: &file.id }).collect();
            let blobs = match objects::prefetch(git, &[commit], folders) {
                Ok(()) => Blobs::find(git, &listed)?,
                // The files may not be among those that could not be fetched.
                Err(error) => {
                    Blobs::find(&offline, &listed).map_err(|lack| Error::Failed(format!("{lack}. {error}")))?
                }
            };
            bytes += blobs.total_size();
            if bytes > MAX_TREE_BYTES {
                let limit = MAX_TREE_BYTES >> 20;
                return Err(Error::Unknown(format!(
                    "the folders of commit {:.8} hold more than {limit} MiB",
                    self.commit
                )));
            }
            blobs.read_each(|blob| {
                let (path, file) = &files[blob.index];
                let entry = farm_archive::Entry { path, size: blob.size, executable: file.executable };
                visit(entry, blob.content)
            })?;
        }
        Ok(())
    }

    fn files(&self) -> Result<Files> {
        let mut files = self.files_of(&self.commit)?;
        if let Some(overlay) = self.overlay {
            let others = self.files_of(&overlay.commit)?;
            // A submodule stands for all of its files.
            files.extend(overlay.files.iter().flat_map(|path| copies_of(&others, path, path)));
        }
        Ok(files)
    }

    /// By their paths in this tree.
    fn files_of_submodule(&self, commit: &str, link: &Gitlink) -> Result<Files> {
        let inside = |folder: &String| match Path::new(folder).strip_prefix(&link.path).ok().and_then(Path::to_str) {
            Some(rest) if !rest.is_empty() => Some(rest.to_owned()),
            _ => is_within(&link.path, folder).then(|| ".".into()),
        };
        let folders: Vec<_> = self.folders.iter().filter_map(inside).collect();
        let repo = self.repo.submodule(self.repos, commit, link, self.is_merged)?;
        let tree = Tree { repo, commit: link.commit.clone(), folders: &folders, overlay: None, ..*self };
        Ok(tree.files()?.into_iter().map(|(path, file)| (format!("{}/{path}", link.path), file)).collect())
    }

    /// A link to something else in the folders becomes a copy of it. Other links are left out.
    fn files_of(&self, commit: &str) -> Result<Files> {
        let git = &self.repo.git;
        let part = Rc::new(Part { git: git.clone(), commit: commit.into(), folders: self.folders.into() });
        let mut args = vec!["ls-tree", "-r", "-z", "--full-tree", commit, "--"];
        args.extend(self.folders.iter().map(String::as_str));
        let listing = git.retrying(&args, "")?;
        let mut files = Files::new();
        let mut links = Vec::new();
        for (about, path) in listing.split('\0').filter_map(|entry| entry.split_once('\t')) {
            match about.split(' ').collect::<Vec<_>>()[..] {
                ["120000", _, id] => links.push(Wanted { path, id }),
                [mode, "blob", id] => {
                    files.insert(
                        path.to_owned(),
                        File { id: id.to_owned(), executable: mode == "100755", part: part.clone() },
                    );
                }
                _ => {}
            }
        }
        let mut gitlinks = gitlinks_in(&listing);
        for folder in self.folders.iter().filter(|folder| !files.keys().any(|path| is_within(path, folder))) {
            let link = gitlinks::around(git, commit, folder)?;
            gitlinks.extend(link.filter(|link| gitlinks.iter().all(|known| known.path != link.path)));
        }
        for link in &gitlinks {
            files.extend(self.files_of_submodule(commit, link)?);
        }
        let mut copies = Files::new();
        Blobs::find(git, &links)?.read_each(|blob| {
            let link = links[blob.index].path;
            if let Some(target) = resolve(link, &read_target(blob.content)?) {
                copies.extend(copies_of(&files, &target, link));
            }
            if copies.len() > MAX_LINKED_FILES {
                let problem = format!("the links of commit {commit:.8} stand for more than a million files");
                return Err(Error::Unknown(problem));
            }
            Ok(())
        })?;
        files.extend(copies);
        Ok(files)
    }
}

fn read_target(content: &mut dyn Read) -> Result<String> {
    let mut target = Vec::new();
    content.take(MAX_LINK_BYTES).read_to_end(&mut target)?;
    std::io::copy(content, &mut std::io::sink())?;
    Ok(String::from_utf8_lossy(&target).into_owned())
}

/// The file `target`, or the files in that folder, as they appear through the link.
fn copies_of(files: &Files, target: &str, link: &str) -> Files {
    let similar = files.range(target.to_owned()..).take_while(|(path, _)| path.starts_with(target));
    let inside = similar.filter(|(path, _)| is_within(path, target));
    inside.map(|(path, file)| (format!("{link}{}", &path[target.len()..]), file.clone())).collect()
}

/// `None` for a link that leaves the repository, or leads to its top.
fn resolve(link: &str, target: &str) -> Option<String> {
    let mut parts: Vec<_> = link.split('/').collect();
    parts.pop();
    for part in target.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            parts.pop()?;
        } else {
            parts.push(part);
        }
    }
    (!target.starts_with('/') && !parts.is_empty()).then(|| parts.join("/"))
}
