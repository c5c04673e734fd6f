//! The files of a commit, read straight from git's objects. `git archive` would obey the commit's
//! own attributes, and it needs more of a partial clone than the named folders.

use crate::{Error, Result, git::Git};
use farm_core::{Digest, source::Overlay, text::is_within};
use std::collections::{BTreeMap, HashSet};

#[derive(Clone)]
pub(crate) struct File {
    pub id: String,
    executable: bool,
}

/// The digest of a commit's folders, and which of them it has.
type TreeId = (Digest, Vec<String>);

/// `None` for a commit that has none of the folders.
pub(crate) fn ids(git: &Git, commits: &[&str], folders: &[String]) -> Result<Vec<Option<TreeId>>> {
    let name = |commit: &str, folder: &str| format!("{commit}:{}\n", if folder == "." { "" } else { folder });
    let names: String = commits.iter().flat_map(|commit| folders.iter().map(|folder| name(commit, folder))).collect();
    let answers = git.answer(&["cat-file", "--batch-check=%(objectname)"], &names)?;
    let answers: Vec<_> = answers.lines().collect();
    let ids = answers.chunks(folders.len()).map(|ids| {
        let present: Vec<_> = folders.iter().zip(ids).filter(|(_, id)| !id.ends_with(" missing")).collect();
        (!present.is_empty())
            .then(|| (Digest::of_value(&present), present.iter().map(|(folder, _)| (*folder).clone()).collect()))
    });
    Ok(ids.collect())
}

pub(crate) fn mixed_files(
    git: &Git,
    commit: &str,
    folders: &[String],
    overlay: Option<&Overlay>,
) -> Result<BTreeMap<String, File>> {
    let mut own = files(git, commit, folders)?;
    if let Some(overlay) = overlay {
        let mut other = files(git, &overlay.commit, folders)?;
        own.extend(overlay.files.iter().filter_map(|path| other.remove_entry(path)));
    }
    Ok(own)
}

/// A link to something else in the folders becomes a copy of it. Other links and submodules are left out.
fn files(git: &Git, commit: &str, folders: &[String]) -> Result<BTreeMap<String, File>> {
    let args: Vec<_> = ["ls-tree", "-r", "-z", "--full-tree", commit, "--"]
        .into_iter()
        .chain(folders.iter().map(String::as_str))
        .collect();
    let (mut files, mut links) = (BTreeMap::new(), Vec::new());
    for entry in git.text(&args)?.split('\0') {
        let Some((about, path)) = entry.split_once('\t') else { continue };
        match about.split(' ').collect::<Vec<_>>()[..] {
            ["120000", _, id] => links.push((path.to_owned(), id.to_owned())),
            [mode, "blob", id] => {
                drop(files.insert(path.to_owned(), File { id: id.to_owned(), executable: mode == "100755" }))
            }
            _ => {}
        }
    }
    let targets = contents(git, &links.iter().map(|(_, id)| id.as_str()).collect::<Vec<_>>())?;
    let mut copies = Vec::new();
    for ((link, _), target) in links.iter().zip(targets) {
        let Some(target) = resolve(link, &String::from_utf8_lossy(&target)) else { continue };
        let inside = files.range(target.clone()..).take_while(|(path, _)| path.starts_with(&target));
        let inside = inside.filter(|(path, _)| is_within(path, &target));
        copies.extend(inside.map(|(path, file)| (format!("{link}{}", &path[target.len()..]), file.clone())));
        if copies.len() > 1_000_000 {
            return Err(Error::Unknown(format!("the links of commit {commit:.8} stand for more than a million files")));
        }
    }
    files.extend(copies);
    Ok(files)
}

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

pub(crate) fn archive(git: &Git, commit: &str, folders: &[String], overlay: Option<&Overlay>) -> Result<Vec<u8>> {
    prefetch(git, commit, folders)?;
    let files = mixed_files(git, commit, folders, overlay)?;
    let ids: Vec<_> = files.values().map(|file| file.id.as_str()).collect();
    let sizes = git.answer(&["cat-file", "--batch-check=%(objectsize)"], &(ids.join("\n") + "\n"))?;
    if sizes.lines().filter_map(|size| size.parse::<u64>().ok()).sum::<u64>() > MAX_TREE_BYTES {
        return Err(Error::Unknown(format!(
            "the folders of commit {commit:.8} hold more than {} MiB",
            MAX_TREE_BYTES >> 20
        )));
    }
    let mut writer = farm_archive::Writer::new()?;
    for ((path, file), content) in files.iter().zip(contents(git, &ids)?) {
        writer.add(path, &content, file.executable)?;
    }
    Ok(writer.finish()?)
}

const MAX_TREE_BYTES: u64 = 1 << 30;

/// Fetches what a partial clone lacks in one request. Left to itself, git makes one for each file.
fn prefetch(git: &Git, commit: &str, folders: &[String]) -> Result<()> {
    let Ok(promisors) = git.text(&["config", "--name-only", "--get-regexp", r"^remote\..*\.promisor$"]) else {
        return Ok(());
    };
    let remote =
        promisors.lines().next().unwrap_or_default().trim_start_matches("remote.").trim_end_matches(".promisor");
    let trees: String =
        folders.iter().map(|folder| format!("{commit}:{}\n", if folder == "." { "" } else { folder })).collect();
    let trees = git.answer(&["cat-file", "--batch-check=%(objectname)"], &trees)? + "\n";
    let objects = git.answer(&["rev-list", "--objects", "--missing=print", "--stdin"], &trees)?;
    let missing: HashSet<_> = objects.lines().filter_map(|line| line.strip_prefix('?')).collect();
    if !missing.is_empty() {
        let fetch = ["-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head"];
        let fetch = [&fetch[..], &["--recurse-submodules=no", "--filter=blob:none", "--stdin", remote]].concat();
        git.answer(&fetch, &Vec::from_iter(missing).join("\n"))?;
    }
    Ok(())
}

fn contents(git: &Git, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let output = git.bytes(&["cat-file", "--buffer", "--batch=%(objectsize)"], (ids.join("\n") + "\n").as_bytes())?;
    let mut rest = output.as_slice();
    let contents = ids.iter().map(|id| {
        let header = rest.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let size = String::from_utf8_lossy(header).parse::<usize>().ok();
        let found = size.and_then(|size| rest.get(header.len() + 1..)?.split_at_checked(size + 1));
        let (content, tail) = found
            .ok_or_else(|| Error::Unknown(format!("the clone lacks the file {id}: fetch the project's folders")))?;
        rest = tail;
        Ok(content[..content.len() - 1].to_vec())
    });
    contents.collect()
}
