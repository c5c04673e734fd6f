//! Merges two commits without a checkout.

use crate::{
    error::{Error, Result},
    git::Git,
    location::Location,
    repo::Repo,
};
use farm_model::{
    Source, Tier,
    source::{Merge, is_object_id},
};

/// The files that a merge gives.
pub(crate) struct Merged {
    /// It can read them.
    pub git: Git,
    pub tree: String,
}

impl Repo {
    pub fn source_of_merge(&self, merge: Merge, folders: &[String], tier: Tier) -> Result<Source> {
        let merged = self.merge(merge)?;
        Ok(self.source_of(&merge.name(), self.tree_id(&merged.git, &merged.tree, folders)?, tier))
    }

    /// It gives the same tree each time, so nothing has to be kept of it.
    pub(crate) fn merge(&self, Merge { onto, head }: Merge) -> Result<Merged> {
        let git = match self.location {
            Location::Local(_) => self.git_writing_elsewhere()?,
            Location::Url(_) => self.git.clone(),
        };
        let commits = [self.commit(onto)?, self.commit(head)?];
        let mut listing = String::new();
        // A conflict ends git with status 1, after it has listed the files.
        let ended = git.stream(
            &["merge-tree", "--write-tree", "--name-only", "--no-messages", &commits[0], &commits[1]],
            "",
            |output| Ok(output.read_to_string(&mut listing)?),
        );
        let mut lines = listing.lines();
        let tree = lines.next().filter(|line| is_object_id(line));
        match (ended, tree) {
            (Ok(_), Some(tree)) => Ok(Merged { git, tree: tree.into() }),
            (Err(_), Some(_)) => Err(Error::Unknown(format!(
                "{head:.8} conflicts with {onto:.8} in {}: resolve that, or check it without --merge",
                lines.take(5).collect::<Vec<_>>().join(", ")
            ))),
            (ended, None) => Err(Error::Unknown(format!(
                "cannot merge {head:.8} into {onto:.8}, which takes git 2.38 and their common history. {}",
                ended.err().map(|error| error.to_string()).unwrap_or_default()
            ))),
        }
    }
}
