//! What a build depended on, so that a revision which changes none of it needs no compile.

use crate::{
    digest::Digest,
    source::Manifest,
    text::{file_name, is_within},
};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, sync::LazyLock};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reads {
    /// Files of the tree that the compiler read.
    pub files: BTreeSet<String>,
    /// Folders of the tree in which any change counts.
    pub folders: BTreeSet<String>,
    /// File names that the preprocessor may have looked for. Adding or removing a file of such a
    /// name can shadow a header or turn a `__has_include`.
    pub names: BTreeSet<String>,
    /// Files of a suite's build folder that the compiler read.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub configured: BTreeSet<String>,
}

impl Reads {
    pub fn everything() -> Self {
        Self { folders: [".".into()].into(), ..Self::default() }
    }

    pub fn merge(&mut self, other: Reads) {
        self.files.extend(other.files);
        self.folders.extend(other.folders);
        self.names.extend(other.names);
        self.configured.extend(other.configured);
    }

    /// Notes the names that a file which was read, inside the tree or not, may have looked for.
    pub fn note_lookups(&mut self, path: &str, content: &[u8]) {
        static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m-u)^[ \t]*#(?:\\\r?\n|.)*").unwrap());
        static HEADER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?-u)[<"/][\w.+-]+[>"]"#).unwrap());
        self.names.insert(file_name(path).to_owned());
        for directive in DIRECTIVE.find_iter(content) {
            for header in HEADER.find_iter(directive.as_bytes()) {
                self.names.insert(String::from_utf8_lossy(&header.as_bytes()[1..header.len() - 1]).into_owned());
            }
        }
    }

    /// Whether a change to the file's content can change the build.
    pub fn reads(&self, path: &str) -> bool {
        self.files.contains(path) || self.folders.iter().any(|folder| is_within(path, folder))
    }

    /// The same for a path that may be a submodule's, which git names in place of its files.
    pub fn reads_within(&self, path: &str) -> bool {
        let first_below = self.files.range(format!("{path}/")..).next();
        self.reads(path) || first_below.into_iter().chain(&self.folders).any(|read| is_within(read, path))
    }

    /// The same for a file of a suite's build folder.
    pub fn reads_configured(&self, path: &str) -> bool {
        self.configured.contains(path) || self.folders.contains(".")
    }

    /// Whether the file's mere presence can change the build.
    pub fn looks_for(&self, path: &str) -> bool {
        self.names.contains(file_name(path))
    }

    /// Equal for two trees that this build cannot tell apart.
    pub fn key(&self, manifest: &Manifest) -> Digest {
        self.key_of(manifest, |path| self.reads(path))
    }

    /// The same for two build folders.
    pub fn key_of_configured(&self, manifest: &Manifest) -> Digest {
        self.key_of(manifest, |path| self.reads_configured(path))
    }

    fn key_of(&self, manifest: &Manifest, is_read: impl Fn(&str) -> bool) -> Digest {
        let mut hasher = blake3::Hasher::new();
        for (path, id) in manifest {
            let content = match () {
                () if is_read(path) => id.as_str(),
                () if self.looks_for(path) => "",
                () => continue,
            };
            hasher.update(path.as_bytes()).update(b"\0").update(content.as_bytes()).update(b"\0");
        }
        hasher.finalize().into()
    }
}

/// The prerequisites in a Makefile rule, as `-MD` writes it.
pub fn dependency_list(rule: &str) -> Vec<String> {
    let joined = rule.replace("\\\n", " ").replace("\\ ", "\0");
    let prerequisites =
        joined.lines().filter_map(|line| line.split_once(':')).flat_map(|(_, rest)| rest.split_whitespace());
    prerequisites.map(|path| path.replace('\0', " ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_read_or_looked_for_changes_the_key() {
        let mut reads = Reads { files: ["inc/a.h".into()].into(), ..Reads::default() };
        reads.note_lookups("inc/a.h", b"#if defined(X) && \\\n  HAS_INCLUDE(<opt/extra.h>)\n#include <vector>\n");
        let key = |extra: &[(&str, &str)]| {
            let files = [("inc/a.h", "1"), ("inc/unread.h", "1")].iter().chain(extra);
            reads.key(&files.map(|(path, id)| (path.to_string(), id.to_string())).collect())
        };
        assert_eq!(key(&[]), key(&[("inc/unread.h", "2"), ("inc/other.h", "1")]));
        for change in [("inc/a.h", "2"), ("first/a.h", "1"), ("inc/opt/extra.h", "1"), ("inc/vector", "1")] {
            assert_ne!(key(&[]), key(&[change]), "{change:?}");
        }
    }

    #[test]
    fn dependency_lists_keep_spaces_in_paths() {
        assert_eq!(dependency_list("p.o : a.cu \\\n    /my\\ dir/b.h\n"), ["a.cu", "/my dir/b.h"]);
    }
}
