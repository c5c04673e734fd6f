//! Reads the errors of nvcc, ptxas, host compilers and linkers.

use farm_model::{
    Distinct, Finding, Kind,
    folders::TREE,
    symbols::{short_symbol, without_template_arguments, without_versions},
    text::without_numbers,
};
use regex::{Captures, Regex};
use std::{borrow::Cow, collections::BTreeSet, sync::LazyLock};

/// Each pattern gives a `message`, and may give a `file` and a `line`.
static PATTERNS: LazyLock<Vec<(Kind, Regex)>> = LazyLock::new(|| {
    [
        (Kind::PtxasError, r"ptxas (?:\S+, line [0-9]+; )?(?:error|fatal) *: (?<message>.+)"),
        (Kind::LinkError, r"nvlink (?:error|fatal) *: (?<message>.+?)(?: in '[^']*')?(?: \(target: \w+\))?$"),
        (Kind::LinkError, r"(?<message>(?:undefined reference to|multiple definition of) `[^']+'|undefined symbol: .+)"),
        (Kind::LinkError, r"\bld(?:\.\w+)?: (?<message>cannot find [^\s:]+)"),
        (Kind::CompileError, r"nvcc (?:error|fatal) *: (?<message>.+)"),
        // nvcc's front end, and nvc++.
        (Kind::CompileError, r"(?<file>[^ \t(]+)\((?<line>[0-9]+)\): (?:catastrophic |internal )?[eE]rror(?: #[0-9A-Z-]+)?: (?<message>.+)"),
        (Kind::CompileError, r#""(?<file>[^"]+)", line (?<line>[0-9]+): (?:catastrophic )?error(?: #[0-9A-Z-]+)?: (?<message>.+)"#),
        // MSVC's compiler and linker.
        (Kind::CompileError, r"(?<file>(?:[A-Za-z]:)?[^\s:>][^:>]*?)\((?<line>[0-9]+)(?:,[0-9]+)?\) ?: (?:fatal )?error (?<message>[CD][0-9]{4}: .+?)(?: \[[^\]]*\.vcxproj\])?$"),
        (Kind::LinkError, r": (?:fatal )?error (?<message>LNK[0-9]{4}: .+?)(?: \[[^\]]*\.vcxproj\])?$"),
        (Kind::CompileError, r": (?:Command line |fatal )?error (?<message>[CD][0-9]{4} ?: .+)"),
        (Kind::LinkError, r"(?<message>relocation truncated to fit: \S+|relocation \S+ against .* can not be used.*)"),
        (Kind::LinkError, r"\b(?:ld(?:\.\w+)?|lld|mold|fatbinary) ?(?:: )?(?:error|fatal) *: (?<message>.+)"),
        // g++ and clang.
        (Kind::CompileError, r"(?<file>[^ \t:]+):(?<line>[0-9]+):(?:[0-9]+:)? (?:fatal |internal compiler )?error: (?<message>.+)"),
        (Kind::CompileError, r"\b(?:cc1plus|g\+\+|gcc|c\+\+|clang(?:\+\+)?)(?:-[0-9]+)?: (?:fatal |internal compiler )?error: (?<message>.+)"),
        (Kind::CompileError, r"(?<message>LLVM ERROR: .+|Internal Compiler Error.*)"),
    ]
    .map(|(kind, pattern)| (kind, Regex::new(pattern).unwrap()))
    .into()
});

/// The first errors tell the most.
const MAX_PLACES: usize = 200;
/// Lines that only say that an earlier error ended the build.
const ECHOES: [&str; 3] = ["Ptx assembly aborted", "ld returned", "linker command failed"];

/// The error in a line, if it has one.
pub fn error_in(line: &str) -> Option<Finding> {
    static HINT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("rror|fatal|undefined |multiple def|cannot find|relocation |LLVM ERROR").unwrap());
    if !HINT.is_match(line) {
        return None;
    }
    let (kind, found) =
        PATTERNS.iter().find_map(|(kind, pattern)| Some((*kind, pattern.captures(line.trim_end())?)))?;
    let message = readable(&found["message"]);
    if ECHOES.iter().any(|echo| message.contains(echo)) {
        return None;
    }
    // What the compiler guesses depends on which other names there are.
    let without_the_guess = message.split("; did you mean").next().unwrap_or_default();
    let field = |name| found.name(name).map_or("", |field| field.as_str());
    let finding = Finding::new(kind, &message, &without_numbers(without_the_guess));
    Some(finding.at(field("file"), field("line").parse().unwrap_or(0)).quoting([&*abridged(line)]))
}

/// Every distinct error in a compiler's output, each with the lines that explain it.
pub fn errors(log: &str) -> Vec<Finding> {
    let mut distinct = Distinct::default();
    let lines: Vec<_> = log.lines().collect();
    for (index, line) in lines.iter().enumerate() {
        if let Some(finding) = error_in(line) {
            let context =
                lines[index + 1..].iter().take(5).take_while(|line| line.starts_with(' ') && finding.line > 0);
            distinct.add(finding.clone().quoting([finding.excerpt.as_str()].into_iter().chain(context.copied())));
        }
    }
    distinct.into_findings()
}

/// The files of the tree that are named with a line from the first error on, as in the trace of an instantiation.
pub fn files_in_errors(log: &str) -> BTreeSet<String> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        let path = format!(r"\b{TREE}/([\w./+-]+)");
        Regex::new(&format!(r"line [0-9]+ of {path}|{path}[(:][0-9]")).unwrap()
    });
    let lines = log.lines().skip_while(|line| error_in(line).is_none());
    let places = lines.flat_map(|line| PLACE.captures_iter(line)).take(MAX_PLACES);
    let paths = places.map(|place| place.extract()).map(|(_, [path])| path);
    paths.map(String::from).collect()
}

/// A mangled name can fill an excerpt before the line says what is wrong.
fn abridged(line: &str) -> Cow<'_, str> {
    static LONG_SYMBOL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(_Z[0-9A-Za-z_]{60})[0-9A-Za-z_]+").unwrap());
    LONG_SYMBOL.replace_all(line, "${1}…")
}

/// The message without what differs between two releases that have the same fault.
fn readable(message: &str) -> String {
    static SYMBOL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"_Z[0-9A-Za-z_]+").unwrap());
    let named = SYMBOL.replace_all(message, |symbol: &Captures| short_symbol(&symbol[0]));
    without_template_arguments(&without_versions(&named)).trim_end_matches([':', ' ']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tools_errors_are_read() {
        for (line, kind, place, title) in [
            (
                "a/l.cu(2): error: identifier \"y\" is undefined",
                Kind::CompileError,
                "l.cu:2",
                "identifier \"y\" is undefined",
            ),
            ("l.cu:1:10: fatal error: no.h: No such file", Kind::CompileError, "l.cu:1", "no.h: No such file"),
            ("\"l.cu\", line 4: error: expected a \";\"", Kind::CompileError, "l.cu:4", "expected a \";\""),
            (
                "ptxas fatal   : Unresolved extern function '_Z1gv'",
                Kind::PtxasError,
                "",
                "Unresolved extern function 'g'",
            ),
            ("ptxas /t/x.ptx, line 9; error   : Unknown symbol", Kind::PtxasError, "", "Unknown symbol"),
            (
                "nvlink error   : Undefined reference to '_Z1gv' in '/t/1.o'",
                Kind::LinkError,
                "",
                "Undefined reference to 'g'",
            ),
            (
                "/usr/bin/ld: cannot find -lcublas: No such file or directory",
                Kind::LinkError,
                "",
                "cannot find -lcublas",
            ),
            ("x.cpp:(.text+0x33): undefined reference to `f()'", Kind::LinkError, "", "undefined reference to `f()'"),
        ] {
            let finding = error_in(line).expect(line);
            assert_eq!((finding.kind, finding.place().as_str(), finding.title.as_str()), (kind, place, title));
        }
    }

    #[test]
    fn an_excerpt_keeps_its_caret_in_place_and_the_end_of_a_long_line() {
        let pointed = "l.cu(2): error: identifier \"y\" is undefined\n  int x = y;\n          ^";
        let found = errors(&format!("{pointed}\nptxas error   : '_Z300{}v' uses too much", "k".repeat(300)));
        assert_eq!(found[0].excerpt, pointed);
        assert!(found[1].excerpt.ends_with("kk…' uses too much"), "{}", found[1].excerpt);
    }

    #[test]
    fn the_files_of_an_instantiation_are_found() {
        let log = "tree/warned.h(1): warning: unused\ntree/a/b.cuh(146): error: no conversion\n\
                   instantiation of \"f<T>()\" at line 742 of tree/a/util.cuh\n\
                   instantiation of \"g()\" at line 10 of case/repro.cu\n\
                   /job/tree/std/span:3:5: note: declared here\n$ nvcc -Itree/a";
        assert_eq!(Vec::from_iter(files_in_errors(log)), ["a/b.cuh", "a/util.cuh", "std/span"]);
    }

    #[test]
    fn warnings_and_echoes_are_no_errors() {
        let log = "l.cu(2): warning #177-D: variable \"error\" is unused\ncollect2: error: ld returned 1 exit status\n\
                   ptxas fatal   : Ptx assembly aborted due to errors\n1 error detected in the compilation of \"l.cu\".";
        assert_eq!(errors(log), []);
    }

    #[test]
    fn a_signature_survives_a_release() {
        let signature = |line: &str| error_in(line).unwrap().signature;
        assert_eq!(
            signature("a.cuh(349): error: no instance of \"cub::_V_300400_SM_1000::detail::f<int, 3>\" matches"),
            signature("b/a.cuh(12): error: no instance of \"cub::CUB_200800_900_NS::detail::f<int, P<4>>\" matches"),
        );
    }
}
