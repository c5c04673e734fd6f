//! The entries with which a commit names the commits of its submodules.

use crate::{error::Result, git::Git};
use std::path::Path;

pub(crate) const GITLINK: &str = "160000";

/// Where a commit has a submodule, and at which of its commits.
pub(crate) struct Gitlink {
    pub path: String,
    pub commit: String,
}

/// In the output of `ls-tree -z` or `ls-files --stage -z`.
pub(crate) fn gitlinks_in(listing: &str) -> Vec<Gitlink> {
    let entries = listing.split('\0').filter_map(|entry| entry.strip_prefix(GITLINK)?.split_once('\t'));
    let commit = |about: &str| about.split_whitespace().find(|word| *word != "commit").unwrap_or_default().to_owned();
    entries.map(|(about, path)| Gitlink { path: path.into(), commit: commit(about) }).collect()
}

/// The submodule that a folder lies in, or is.
pub(crate) fn around(git: &Git, commit: &str, folder: &str) -> Result<Option<Gitlink>> {
    let mut args = vec!["ls-tree", "-z", "--full-tree", commit, "--"];
    args.extend(Path::new(folder).ancestors().filter_map(Path::to_str).filter(|path| !path.is_empty()));
    let links = gitlinks_in(&git.retrying(&args, "")?);
    Ok(links.into_iter().find(|link| Path::new(folder).starts_with(&link.path)))
}
