//! What a change adds in order to stop some uses from compiling.

use crate::{
    change::{ChangedFile, Hunk, HunkText},
    finding::Finding,
    symbols::without_template_arguments,
};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
    sync::LazyLock,
};

/// In lines, of one `static_assert` or one declaration's head.
const LONGEST_STATEMENT: usize = 12;

static ASSERTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\w*static_assert\w*\s*\(|^\s*#\s*(?:error|warning)\b").unwrap());
static DEPRECATION: LazyLock<Regex> = LazyLock::new(|| {
    let attribute = r"\[\[\s*(?:gnu::)?_*deprecated|__(?:attribute__|declspec)\s*\(+\s*_*deprecated";
    Regex::new(&format!(r"{attribute}|\b[A-Z_]*DEPRECATED[A-Z_]*\b")).unwrap()
});
static STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""(?:\\.|[^"\\])*""#).unwrap());
static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[A-Za-z_][A-Za-z_0-9]*").unwrap());

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refusals {
    /// Each new `static_assert`, `#error` and `#warning`.
    assertions: Vec<Place>,
    /// The names in the declarations that the change marks as deprecated.
    deprecated: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Place {
    file: String,
    lines: Range<u32>,
}

/// An assertion among some lines.
struct Assertion {
    /// By their places among those lines.
    lines: Range<usize>,
    /// Without strings and white space. Empty for a directive.
    condition: String,
    message: String,
}

fn code(line: &str) -> &str {
    line.split("//").next().unwrap_or_default().trim()
}

/// How many of the lines it takes to come to one of these characters.
fn lines_until(lines: &[String], ends: &[char]) -> usize {
    let has_an_end = |line: &String| STRING.replace_all(code(line), "").contains(ends);
    lines.iter().take(LONGEST_STATEMENT).position(has_an_end).map_or(lines.len().min(LONGEST_STATEMENT), |at| at + 1)
}

fn assertions(lines: &[String]) -> Vec<Assertion> {
    let mut found = Vec::new();
    for (start, line) in lines.iter().enumerate() {
        let Some(opening) = ASSERTION.find(code(line)) else { continue };
        let rest = &code(line)[opening.end()..];
        if opening.as_str().contains('#') {
            found.push(Assertion { lines: start..start + 1, condition: String::new(), message: rest.into() });
            continue;
        }
        let end = start + lines_until(&lines[start..], &[';']);
        let text = String::from_iter([rest].into_iter().chain(lines[start + 1..end].iter().map(|line| code(line))));
        let message = STRING.find_iter(&text).map(|string| string.as_str().trim_matches('"')).collect();
        let without_strings = STRING.replace_all(&text, "");
        let condition = without_strings.split(';').next().unwrap_or_default().replace([' ', ','], "");
        found.push(Assertion { lines: start..end, condition, message });
    }
    found
}

impl Refusals {
    pub fn in_change(change: &[ChangedFile]) -> Self {
        let texts = change.iter().flat_map(|file| &file.hunks).flat_map(|hunk| &hunk.text);
        let removed = texts.flat_map(|text| assertions(&text.removed)).flat_map(|it| [it.condition, it.message]);
        let removed: HashSet<_> = removed.filter(|part| !part.is_empty()).collect();
        let mut refusals = Self::default();
        for file in change {
            for hunk in &file.hunks {
                let Some(text) = &hunk.text else { continue };
                refusals.note_assertions(&file.path, hunk, text, &removed);
                refusals.note_deprecations(text);
            }
        }
        refusals
    }

    /// One that was only moved, reworded or rewritten refuses nothing new.
    fn note_assertions(&mut self, file: &str, hunk: &Hunk, text: &HunkText, removed: &HashSet<String>) {
        let added = assertions(&text.added);
        if added.len() <= assertions(&text.removed).len() {
            return;
        }
        for assertion in added.iter().filter(|it| !removed.contains(&it.condition) && !removed.contains(&it.message)) {
            let [start, end] = [assertion.lines.start, assertion.lines.end].map(|at| hunk.head.start + at as u32);
            self.assertions.push(Place { file: file.into(), lines: start..end });
        }
    }

    fn note_deprecations(&mut self, text: &HunkText) {
        let lines = [&text.added[..], &text.after].concat();
        let is_a_mark = |line: &String| !code(line).starts_with(['#', '*']) && DEPRECATION.is_match(code(line));
        for start in (0..text.added.len()).filter(|&index| is_a_mark(&lines[index])) {
            for line in &lines[start..start + lines_until(&lines[start..], &[';', '{'])] {
                let without_strings = STRING.replace_all(code(line), "");
                let declaration = without_strings.split('{').next().unwrap_or_default();
                self.deprecated.extend(NAME.find_iter(declaration).map(|name| name.as_str().to_owned()));
            }
        }
    }

    /// Whether the change itself has added what stops a use with this error.
    pub fn explain(&self, error: &Finding) -> bool {
        static OF_ASSERTION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("^(?:static assertion failed|static_assert failed|#error|#warning)").unwrap());
        static OF_DEPRECATION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"^(?<what>.*?)["'’][^"'’]*(?:was declared|is) deprecated"#).unwrap());
        if OF_ASSERTION.is_match(&error.title) {
            return self.assertions.iter().any(|place| place.file == error.file && place.lines.contains(&error.line));
        }
        let Some(found) = OF_DEPRECATION.captures(&error.title) else { return false };
        let what = without_template_arguments(&found["what"]);
        let name = NAME.find_iter(what.split(['(', '[', '{']).next().unwrap_or_default()).last();
        name.is_some_and(|name| self.deprecated.contains(name.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    fn explains(base: &str, head: &str, title: &str, line: u32) -> bool {
        let change = [ChangedFile::between("a.h", Some(base.as_bytes()), Some(head.as_bytes()))];
        Refusals::in_change(&change).explain(&Finding::new(Kind::CompileError, title, title).at("a.h", line))
    }

    #[test]
    fn an_assertion_is_on_purpose_only_if_it_is_new() {
        let failed = "static assertion failed with \"wide\"";
        let old = "f();\nstatic_assert(sizeof(T) > 1, \"wide\");\n";
        assert!(explains("f();\n", old, failed, 2));
        assert!(explains("f();\n", "f();\nstatic_assert(\n  sizeof(T) > 1,\n  \"wide\");\n", failed, 3));
        assert!(explains("f();\n", "f();\n#error Too old\n", "#error Too old", 2));
        assert!(!explains(old, &old.replace("wide", "broad"), failed, 2));
        assert!(!explains(old, &old.replace('T', "U"), failed, 2));
        assert!(!explains(old, "static_assert(sizeof(T)  >  1, \"other\");\ng();\nf();\n", failed, 1));
    }

    #[test]
    fn a_deprecation_is_on_purpose_only_if_the_change_marks_that_very_name() {
        let plain = "template <class T>\nvoid map(T);\nvoid other();\n";
        let marked = "template <class T>\nTOY_DEPRECATED(\"Use other\")\nvoid map(T);\nvoid other();\n";
        for title in [
            "function \"toy::map(T) [with T=int]\" was declared deprecated (\"Use other\")",
            "'void toy::map(T) [with T = int]' is deprecated: Use other [-Werror=deprecated-declarations]",
        ] {
            assert!(explains(plain, marked, title, 9), "{title}");
            assert!(!explains(plain, marked, &title.replace("map", "other"), 9), "{title}");
            assert!(!explains(marked, &format!("{marked}int more;\n"), title, 9), "{title}");
        }
        assert!(!explains(plain, marked, "identifier \"map_deprecated\" is undefined", 9));
    }
}
