//! Reads git's objects in batches, and fetches those that a partial clone lacks.

use crate::{
    error::{Error, Result},
    git::Git,
};
use farm_model::{source::is_object_id, text::counted};
use std::{
    collections::{BTreeSet, HashMap},
    io::Read,
};

fn one_per_line<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    names.into_iter().map(|name| format!("{}\n", name.as_ref())).collect()
}

/// The id of each folder in each commit, in that order. `None` where the commit lacks the folder.
pub(crate) fn folder_ids(git: &Git, commits: &[&str], folders: &[String]) -> Result<Vec<Option<String>>> {
    let name = |commit: &str, folder: &str| format!("{commit}:{}", if folder == "." { "" } else { folder });
    let names = commits.iter().flat_map(|commit| folders.iter().map(|folder| name(commit, folder)));
    let answers = git.retrying(&["cat-file", "--batch-check=%(objectname)"], &one_per_line(names))?;
    Ok(answers.lines().map(|answer| is_object_id(answer).then(|| answer.to_owned())).collect())
}

/// Fetches what a partial clone lacks of the folders in one request. Left to itself, git makes one for each file.
pub(crate) fn prefetch(git: &Git, commits: &[&str], folders: &[String]) -> Result<()> {
    // It fails if no key matches, as in a full clone.
    let Ok(promisors) = git.text(&["config", "--name-only", "--get-regexp", r"^remote\..*\.promisor$"]) else {
        return Ok(());
    };
    let key = promisors.lines().next().unwrap_or_default();
    let remote = key.trim_start_matches("remote.").trim_end_matches(".promisor");
    let trees = one_per_line(folder_ids(git, commits, folders)?.into_iter().flatten());
    let objects = git.answer(&["rev-list", "--objects", "--missing=print", "--stdin"], &trees)?;
    let missing: BTreeSet<_> = objects.lines().filter_map(|line| line.strip_prefix('?')).collect();
    if !missing.is_empty() {
        let fetch = ["-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head"];
        let fetch = [&fetch[..], &["--recurse-submodules=no", "--filter=blob:none", "--stdin", remote]].concat();
        git.retrying(&fetch, &one_per_line(missing))?;
    }
    Ok(())
}

pub(crate) struct Wanted<'a> {
    pub path: &'a str,
    pub id: &'a str,
}

/// Files that are all in the clone.
pub(crate) struct Blobs<'a> {
    git: &'a Git,
    ids: String,
    sizes: Vec<u64>,
}

/// One of them, while it is read.
pub(crate) struct Blob<'a> {
    /// Its place among the ids.
    pub index: usize,
    pub size: u64,
    pub content: &'a mut dyn Read,
}

/// Lists every object of the clone, since an older git fails when it is asked for one that it lacks.
fn sizes_at_hand(git: &Git, files: &[Wanted]) -> Result<Vec<Option<u64>>> {
    let list = ["cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname) %(objectsize)"];
    let listing = git.text(&list)?;
    let sizes: HashMap<_, _> = listing.lines().filter_map(|line| line.split_once(' ')).collect();
    Ok(files.iter().map(|file| sizes.get(file.id)?.parse().ok()).collect())
}

impl<'a> Blobs<'a> {
    /// Asking for their sizes makes git fetch any that it lacks.
    pub fn find(git: &'a Git, files: &[Wanted]) -> Result<Self> {
        let mut blobs = Self { git, ids: one_per_line(files.iter().map(|file| file.id)), sizes: Vec::new() };
        if files.is_empty() {
            return Ok(blobs);
        }
        let ask = ["cat-file", "--batch-check=%(objectsize)"];
        let sizes: Vec<_> = match git.retrying(&ask, &blobs.ids) {
            Ok(answers) => answers.lines().map(|answer| answer.parse::<u64>().ok()).collect(),
            // Git gives up at the first file that it cannot fetch, and names only its id.
            Err(error) => sizes_at_hand(git, files).map_err(|_| error)?,
        };
        let mut lacking = files.iter().zip(&sizes).filter(|(_, size)| size.is_none());
        if let Some((first, _)) = lacking.next() {
            let more = Some(lacking.count())
                .filter(|&count| count > 0)
                .map(|count| format!(" and {}", counted(count, "more file")));
            let advice = "fetch them, or name the folders that are needed under `tree`";
            return Err(Error::Unknown(format!(
                "the clone lacks {}{}: {advice}",
                first.path,
                more.unwrap_or_default()
            )));
        }
        blobs.sizes = sizes.into_iter().flatten().collect();
        Ok(blobs)
    }

    pub fn total_size(&self) -> u64 {
        self.sizes.iter().sum()
    }

    /// Streams them in order, so that none is held in memory. `visit` must read each to its end.
    pub fn read_each(&self, mut visit: impl FnMut(Blob) -> Result<()>) -> Result<()> {
        if self.sizes.is_empty() {
            return Ok(());
        }
        self.git.stream(&["cat-file", "--buffer", "--batch=%(objectsize)"], &self.ids, |output| {
            for (index, &size) in self.sizes.iter().enumerate() {
                // Each comes as a line with its size, its content and a line break.
                let mut header = String::new();
                output.read_line(&mut header)?;
                let mut content = Read::take(&mut *output, size);
                if header.trim_end() == size.to_string() {
                    visit(Blob { index, size, content: &mut content })?;
                }
                if content.limit() > 0 || output.skip_until(b'\n')? != 1 {
                    return Err(Error::Failed("git cat-file stopped in the middle of a file".into()));
                }
            }
            Ok(())
        })
    }
}
