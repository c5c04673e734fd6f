//! The files of a commit, read straight from git's objects. `git archive` would obey the commit's
//! own attributes, and it needs more of a partial clone than the named folders.

use crate::{
    error::{Error, Result},
    git::Git,
    objects::{self, Blobs, Wanted},
};
use farm_core::model::{Digest, Manifest, Overlay, text::is_within};
use std::{collections::BTreeMap, io::Read};

pub(crate) const MAX_TREE_BYTES: u64 = 1 << 30;
const MAX_LINKED_FILES: usize = 1_000_000;
/// Linux allows no longer target.
const MAX_LINK_BYTES: u64 = 4096;

/// Names the content of a commit's folders.
pub(crate) struct TreeId {
    pub digest: Digest,
    /// Those that the commit has.
    pub folders: Vec<String>,
}

/// `None` for a commit that has none of the folders.
pub(crate) fn ids(git: &Git, commits: &[&str], folders: &[String]) -> Result<Vec<Option<TreeId>>> {
    let of_commit = |ids: &[Option<String>]| {
        let present: Vec<_> = folders.iter().zip(ids).filter_map(|(folder, id)| Some((folder, id.as_ref()?))).collect();
        let folders = present.iter().map(|(folder, _)| (*folder).clone()).collect();
        (!present.is_empty()).then(|| TreeId { digest: Digest::of_value(&present), folders })
    };
    Ok(objects::folder_ids(git, commits, folders)?.chunks(folders.len()).map(of_commit).collect())
}

/// Some folders of a commit.
pub(crate) struct Tree<'a> {
    pub git: Git,
    /// Or the tree of a merge.
    pub commit: String,
    pub folders: &'a [String],
    pub overlay: Option<&'a Overlay>,
}

#[derive(Clone)]
struct File {
    id: String,
    executable: bool,
}

/// By path.
type Files = BTreeMap<String, File>;

impl Tree<'_> {
    pub fn manifest(&self) -> Result<Manifest> {
        Ok(self.files()?.into_iter().map(|(path, file)| (path, file.id)).collect())
    }

    /// Only the compressed archive is held in memory.
    pub fn archive(&self) -> Result<Vec<u8>> {
        let mut writer = farm_archive::Writer::new()?;
        self.read_each(|_| true, |entry, content| Ok(writer.add_from(entry, content)?))?;
        Ok(writer.finish()?)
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
        let mut commits = vec![self.commit.as_str()];
        commits.extend(self.overlay.map(|overlay| overlay.commit.as_str()));
        let offline = self.git.clone().with("GIT_NO_LAZY_FETCH", "1");
        let prefetched = objects::prefetch(&self.git, &commits, self.folders);
        let files: Vec<_> = self.files()?.into_iter().filter(|(path, _)| wanted(path)).collect();
        let listed: Vec<_> = files.iter().map(|(path, file)| Wanted { path, id: &file.id }).collect();
        let blobs = match prefetched {
            Ok(()) => Blobs::find(&self.git, &listed)?,
            // The files may not be among those that could not be fetched.
            Err(error) => Blobs::find(&offline, &listed).map_err(|lack| Error::Failed(format!("{lack}. {error}")))?,
        };
        if blobs.total_size() > MAX_TREE_BYTES {
            let limit = MAX_TREE_BYTES >> 20;
            return Err(Error::Unknown(format!("the folders of commit {:.8} hold more than {limit} MiB", self.commit)));
        }
        blobs.read_each(|blob| {
            let (path, file) = &files[blob.index];
            let entry = farm_archive::Entry { path, size: blob.size, executable: file.executable };
            visit(entry, blob.content)
        })
    }

    fn files(&self) -> Result<Files> {
        let mut files = self.files_of(&self.commit)?;
        if let Some(overlay) = self.overlay {
            let mut others = self.files_of(&overlay.commit)?;
            files.extend(overlay.files.iter().filter_map(|path| others.remove_entry(path)));
        }
        Ok(files)
    }

    /// A link to something else in the folders becomes a copy of it. Other links and submodules are left out.
    fn files_of(&self, commit: &str) -> Result<Files> {
        let mut args = vec!["ls-tree", "-r", "-z", "--full-tree", commit, "--"];
        args.extend(self.folders.iter().map(String::as_str));
        let listing = self.git.retrying(&args, "")?;
        let mut files = Files::new();
        let mut links = Vec::new();
        for (about, path) in listing.split('\0').filter_map(|entry| entry.split_once('\t')) {
            match about.split(' ').collect::<Vec<_>>()[..] {
                ["120000", _, id] => links.push(Wanted { path, id }),
                [mode, "blob", id] => {
                    files.insert(path.to_owned(), File { id: id.to_owned(), executable: mode == "100755" });
                }
                _ => {}
            }
        }
        let mut copies = Files::new();
        Blobs::find(&self.git, &links)?.read_each(|blob| {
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
