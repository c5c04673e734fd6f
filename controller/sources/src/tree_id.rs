//! Tells whether two commits agree in some folders, without reading those.

use crate::{error::Result, git::Git, gitlinks, objects};
use farm_model::Digest;

/// Names the content of a commit's folders.
pub(crate) struct TreeId {
    pub digest: Digest,
    /// Those that the commit has.
    pub folders: Vec<String>,
}

/// `None` for a commit that has none of the folders.
pub(crate) fn ids(git: &Git, commits: &[&str], folders: &[String]) -> Result<Vec<Option<TreeId>>> {
    let asked = [folders, &[".gitmodules".into()]].concat();
    let mut trees = Vec::new();
    for (commit, ids) in commits.iter().zip(objects::folder_ids(git, commits, &asked)?.chunks(asked.len())) {
        let has_submodules = ids[folders.len()].is_some();
        let mut present = Vec::new();
        for (folder, id) in folders.iter().zip(ids) {
            let link = if id.is_none() && has_submodules { gitlinks::around(git, commit, folder)? } else { None };
            present.extend(id.clone().or(link.map(|link| link.commit)).map(|id| (folder, id)));
        }
        let folders = present.iter().map(|(folder, _)| (*folder).clone()).collect();
        trees.push((!present.is_empty()).then(|| TreeId { digest: Digest::of_value(&present), folders }));
    }
    Ok(trees)
}
