//! The names that a change replaces by others. An old fault that speaks of a new name is still the old fault.

use crate::change::ChangedFile;
use regex::Regex;
use serde::{Deserialize, Serialize};
use similar::{DiffTag, TextDiff};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
    time::Duration,
};

/// A release has more, which then excuse nothing.
const MOST_NAMES: usize = 10_000;
/// A longer hunk is a rewrite.
const LONGEST_HUNK: usize = 200;

/// What each old name has become.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Renames(BTreeMap<String, BTreeSet<String>>);

fn tokens(text: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u:\w+)|\S").unwrap());
    TOKEN.find_iter(text).map(|token| token.as_str()).collect()
}

fn is_a_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

impl Renames {
    pub fn in_change<'a>(change: impl IntoIterator<Item = &'a ChangedFile>) -> Self {
        let mut renames = Self::default();
        for text in change.into_iter().flat_map(|file| &file.hunks).flat_map(|hunk| &hunk.text) {
            let lengths = [text.removed.len(), text.added.len()];
            if lengths.iter().all(|length| (1..=LONGEST_HUNK).contains(length)) && renames.0.len() < MOST_NAMES {
                renames.note(&tokens(&text.removed.join("\n")), &tokens(&text.added.join("\n")));
            }
        }
        renames
    }

    fn note(&mut self, old: &[&str], new: &[&str]) {
        let diff = TextDiff::configure().timeout(Duration::from_millis(50)).diff_slices(old, new);
        for edit in diff.ops().iter().filter(|edit| edit.tag() == DiffTag::Replace) {
            if let ([old], [new]) = (&old[edit.old_range()], &new[edit.new_range()])
                && is_a_name(old)
                && is_a_name(new)
            {
                self.0.entry((*old).into()).or_default().insert((*new).into());
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the two texts differ in nothing but renamed names.
    pub fn explain(&self, at_base: &str, at_head: &str) -> bool {
        if self.is_empty() {
            return false;
        }
        let [old, new] = [at_base, at_head].map(tokens);
        let matches = |(old, new): (&&str, &&str)| old == new || self.0.get(*old).is_some_and(|all| all.contains(*new));
        old.len() == new.len() && old.iter().zip(&new).all(matches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_the_change_replaces_explains_a_difference() {
        let base = b"int half(int n) { assert(n % 2 == 0); return n / 2; }";
        let head = b"int halved(int count) { assert(count % 2 == 0); log(); return count / 2; }";
        let renames = Renames::in_change([&ChangedFile::between("a.h", Some(base), Some(head))]);
        assert!(renames.explain("in half: n % 2 == 0", "in halved: count % 2 == 0"));
        assert!(!renames.explain("n % 2 == 0", "size % 2 == 0"));
        assert!(!renames.explain("n % 2 == 0", "count % 2 != 0"));
    }
}
