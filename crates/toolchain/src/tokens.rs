//! Splits C++ text into tokens, so that two texts can be compared whatever their comments and white space.
//!
//! It errs on one side only: it may take several tokens for one, and so tell apart texts that mean the same.

use memchr::{memchr, memmem};
use regex::bytes::Regex;
use std::{collections::BTreeMap, sync::LazyLock};

/// Stands for a backslash at the end of a line. It is no ASCII, and no part of any UTF-8.
const JOINT_MARK: u8 = 0xff;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Piece {
    Space,
    Newline,
    Comment,
    Token,
}

/// The piece that starts at `start`, and where it ends.
pub(crate) fn piece_at(text: &[u8], start: usize) -> (Piece, usize) {
    match &text[start..] {
        [b'\n', ..] => (Piece::Newline, start + 1),
        [byte, ..] if byte.is_ascii_whitespace() => (Piece::Space, start + 1),
        [b'/', b'/', ..] => (Piece::Comment, end_of_line(text, start)),
        [b'/', b'*', rest @ ..] => (Piece::Comment, memmem::find(rest, b"*/").map_or(text.len(), |at| start + at + 4)),
        rest if starts_a_word(rest) => (Piece::Token, end_of_word(text, start)),
        [byte, ..] if stands_alone(*byte) => (Piece::Token, start + 1),
        _ => (Piece::Token, end_of_operators(text, start)),
    }
}

pub(crate) fn end_of_line(text: &[u8], start: usize) -> usize {
    memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length)
}

fn is_of_a_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$') || !byte.is_ascii()
}

fn stands_alone(byte: u8) -> bool {
    matches!(byte, b'(' | b')' | b'[' | b']' | b'{' | b'}' | b',' | b';')
}

fn starts_a_number(text: &[u8]) -> bool {
    matches!(text, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..])
}

fn starts_a_word(text: &[u8]) -> bool {
    is_of_a_name(text[0]) || matches!(text[0], b'"' | b'\'') || starts_a_number(text)
}

fn end_of_operators(text: &[u8], start: usize) -> usize {
    let ends_them = |rest: &[u8]| {
        let starts_a_comment = matches!(rest, [b'/', b'/' | b'*', ..]);
        rest[0].is_ascii_whitespace() || stands_alone(rest[0]) || starts_a_word(rest) || starts_a_comment
    };
    (start + 1..text.len()).find(|&at| ends_them(&text[at..])).unwrap_or(text.len())
}

/// A name, a number or a literal, with its prefix and its suffix.
fn end_of_word(text: &[u8], start: usize) -> usize {
    let is_a_number = starts_a_number(&text[start..]);
    let mut at = start;
    loop {
        at = match &text[at..] {
            [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..] if is_a_number => at + 2,
            [b'.', ..] if is_a_number => at + 1,
            [b'\'', next, ..] if is_a_number && is_of_a_name(*next) => at + 1,
            [b'"', ..] if matches!(&text[start..at], b"R" | b"LR" | b"uR" | b"UR" | b"u8R") => end_of_raw(text, at),
            [b'"' | b'\'', ..] => end_of_quoted(text, at),
            [byte, ..] if is_of_a_name(*byte) => at + 1,
            _ => return at,
        };
    }
}

/// A quote that its line does not close ends with the line.
fn end_of_quoted(text: &[u8], quote: usize) -> usize {
    let mut at = quote + 1;
    loop {
        at += match &text[at..] {
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', _, ..] => 2,
            [] | [b'\n', ..] => return at,
            [byte, ..] if *byte == text[quote] => return at + 1,
            _ => 1,
        };
    }
}

fn end_of_raw(text: &[u8], quote: usize) -> usize {
    let rest = &text[quote + 1..];
    let delimiter = &rest[..memchr(b'(', rest).unwrap_or(rest.len())];
    let closing = [b")", delimiter, b"\""].concat();
    memmem::find(rest, &closing).map_or(text.len(), |at| quote + 1 + at + closing.len())
}

/// Whether two versions of a source file differ in nothing but comments, indentation and blank lines.
pub fn differ_only_in_comments(base: &[u8], head: &[u8]) -> bool {
    without_comments(base) == without_comments(head)
}

/// The numbers of the lines that hold more than comments and white space, each with the column where that starts.
pub fn lines_with_code(source: &[u8]) -> BTreeMap<u32, usize> {
    let mut lines = BTreeMap::new();
    let mut number = 1;
    let mut line_start = 0;
    let mut start = 0;
    while start < source.len() {
        let (piece, end) = piece_at(source, start);
        let breaks = memchr::memchr_iter(b'\n', &source[start..end]).count() as u32;
        for own in (number..=number + breaks).filter(|_| piece == Piece::Token) {
            lines.entry(own).or_insert(start - line_start);
        }
        number += breaks;
        line_start = memchr::memrchr(b'\n', &source[start..end]).map_or(line_start, |at| start + at + 1);
        start = end;
    }
    lines
}

/// White space within a line stays as one space, since a macro can tell whether there is any.
fn without_comments(source: &[u8]) -> Vec<u8> {
    static JOINT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\[ \t]*\r?\n").unwrap());
    // A compiler joins those lines first. The mark keeps a joint in a raw string or a comment from going unseen.
    let text = &*JOINT.replace_all(source, &[JOINT_MARK][..]);
    let mut kept = Vec::with_capacity(text.len());
    let mut is_after_space = false;
    let mut start = 0;
    while start < text.len() {
        let (piece, end) = piece_at(text, start);
        let is_in_a_line = kept.last().is_some_and(|last| *last != b'\n');
        // It may be a part of a header's name, as in `<a//b>`.
        let is_glued = start > 0 && !text[start - 1].is_ascii_whitespace();
        match piece {
            Piece::Newline => kept.extend(is_in_a_line.then_some(b'\n')),
            Piece::Space => {}
            Piece::Comment if !is_glued && is_harmless(&text[start..end]) => {}
            Piece::Comment | Piece::Token => {
                kept.extend((is_in_a_line && is_after_space).then_some(b' '));
                kept.extend(&text[start..end]);
            }
        }
        is_after_space = matches!(piece, Piece::Space | Piece::Comment);
        start = end;
    }
    kept
}

/// Compilers warn of the others: one within another, one over joined lines, and some characters beyond ASCII.
fn is_harmless(comment: &[u8]) -> bool {
    let inside = &comment[2..];
    let is_well_closed = comment[1] == b'/' || inside.ends_with(b"*/") && memmem::find(inside, b"/*").is_none();
    is_well_closed && inside.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_comments_indentation_and_blank_lines_are_passed_over() {
        let are_alike = |base: &str, head: &str| differ_only_in_comments(base.as_bytes(), head.as_bytes());
        assert!(are_alike(
            "int a; // Old.\nint b;\n",
            "/** New,\r\n  it's so. */\r\n\r\n  int  a;\r\nint b; // \"\r\n"
        ));
        assert!(are_alike("int a = 1'000; // Old.\n", "int a = 1'000; // New.\n"));
        for (base, head) in [
            ("f(\"a // b\");", "f(\"a // c\");"),
            ("R\"x(\n // a )\"\n)x\"", "R\"x(\n // b )\"\n)x\""),
            ("// A\nint a;", "// A \\\nint a;"),
            ("#define F(x)", "#define F (x)"),
            ("#define F /*\n*/ 1", "#define F\n1"),
            ("#define F \\\n\n1", "#define F \\\n1"),
            ("#include <a//b>", "#include <a//c>"),
            ("/* a */", "/* /* a */"),
            ("int a; /* a */", "int a; /* a"),
        ] {
            assert!(!are_alike(base, head), "{base:?}");
        }
    }
}
