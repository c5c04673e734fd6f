//! The names and numbers in C++ text, outside its comments and strings.

use farm_model::ChangedFile;
use regex::bytes::Regex;
use std::{
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let skipped = r#"//[^\n]*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|\#[ \t]*include[^\n]*"#;
    Regex::new(&format!(r"(?-u){skipped}|[A-Za-z_]\w*|[0-9][\w.']*")).unwrap()
});

#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub line: u32,
    pub text: &'a str,
}

/// Names and numbers, in their order.
pub fn words(content: &[u8]) -> Vec<Word<'_>> {
    let mut all = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    for found in TOKEN.find_iter(content).filter(|found| !b"/\"#".contains(&found.as_bytes()[0])) {
        line += memchr::memchr_iter(b'\n', &content[counted..found.start()]).count() as u32;
        counted = found.start();
        all.extend(str::from_utf8(found.as_bytes()).ok().map(|text| Word { line, text }));
    }
    all
}

/// Whether the name stands in the text as a whole word, perhaps in a comment.
pub fn mentions(content: &[u8], name: &str) -> bool {
    let is_of_a_name = |at: Option<&u8>| at.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let stands_alone = |at: usize| !is_of_a_name(content[..at].last()) && !is_of_a_name(content.get(at + name.len()));
    memchr::memmem::find_iter(content, name).any(stands_alone)
}

/// The words of a change's removed and added lines.
pub fn in_change<'a>(file: &ChangedFile, base: &'a [u8], head: &'a [u8]) -> [BTreeSet<&'a str>; 2] {
    let on = |content, lines: HashSet<u32>| {
        words(content).iter().filter(|it| lines.contains(&it.line)).map(|it| it.text).collect()
    };
    [on(base, file.removed_lines().collect()), on(head, file.added_lines().collect())]
}

/// The value of a literal such as `0x10u`, `1'000` or `2.5f`.
pub fn number(word: &str) -> Option<f64> {
    let digits =
        word.starts_with(|first: char| first.is_ascii_digit()).then(|| word.to_lowercase().replace('\'', ""))?;
    match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex.trim_end_matches(['u', 'l']), 16).ok().map(|value| value as f64),
        None => digits.trim_end_matches(['u', 'l', 'f']).parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_strings_and_includes_hold_no_words() {
        let text = b"#include <a/b>\r\nint x = 0x1Fu; /* y\n z */ f(\"w\", 1'000.5f); // v";
        let found: Vec<_> = words(text).iter().map(|word| (word.line, word.text, number(word.text))).collect();
        let expected =
            [(2, "int", None), (2, "x", None), (2, "0x1Fu", Some(31.0)), (3, "f", None), (3, "1'000.5f", Some(1000.5))];
        assert_eq!(found, expected);
        assert!(mentions(text, "x") && !mentions(text, "in"));
    }
}
