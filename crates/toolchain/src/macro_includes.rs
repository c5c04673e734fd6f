//! What an `#include` of a macro may stand for, going by the library's text.

use farm_model::Files;
use regex::bytes::Regex;
use std::sync::LazyLock;

static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m-u)^[ \t]*#[ \t]*include[ \t]+(?<macro>\w+)(?<arguments>\(.*)?").unwrap());
static DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)#[ \t]*define[ \t]+(?<macro>\w+)[ \t](?<text>.*)").unwrap());
/// One in capitals alone would be another macro.
static FILE_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u)[/<"](?<name>[\w.+-]*[a-z][\w.+-]*)[>"]"#).unwrap());
static ONLY_ARGUMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)^\((?<name>[\w+-]+\.\w+)\)").unwrap());

pub(crate) struct MacroInclude<'a> {
    pub includer: &'a str,
    /// Without their folders. `None` if it may stand for any file.
    pub file_names: Option<Vec<String>>,
}

pub(crate) fn in_library(files: &Files) -> Vec<MacroInclude<'_>> {
    let definitions: Vec<_> = files.values().flat_map(|content| DEFINITION.captures_iter(content)).collect();
    let mut all = Vec::new();
    for (includer, content) in files {
        for directive in INCLUDE.captures_iter(content) {
            let own = definitions.iter().filter(|definition| definition["macro"] == directive["macro"]);
            let file_names: Option<Vec<_>> = match directive.name("arguments") {
                Some(arguments) => name_in(arguments.as_bytes(), &ONLY_ARGUMENT).map(|name| vec![name]),
                None => own.map(|definition| name_in(&definition["text"], &FILE_NAME)).collect(),
            };
            all.push(MacroInclude { includer, file_names: file_names.filter(|names| !names.is_empty()) });
        }
    }
    all
}

fn name_in(text: &[u8], pattern: &Regex) -> Option<String> {
    Some(String::from_utf8_lossy(&pattern.captures(text)?["name"]).into_owned())
}
