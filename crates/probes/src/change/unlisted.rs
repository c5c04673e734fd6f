//! The declarations that libclang does not list, from their text.

use crate::declarations::{Declaration, Form};
use farm_model::{derived::Span, text::decoded};
use regex::Regex;
use std::{collections::HashMap, sync::LazyLock};

/// The macros of these files, and their partial specializations of the `known` variable templates.
pub fn declarations<'a>(
    files: impl Iterator<Item = (&'a String, &'a Vec<u8>)>,
    known: &[Declaration],
) -> Vec<Declaration> {
    let variables = known.iter().filter(|it| matches!(it.form, Form::Variable { .. }) && !it.template.is_empty());
    let variables: HashMap<_, _> = variables.map(|it| (it.name.as_str(), it)).collect();
    let mut all = Vec::new();
    for (path, content) in files {
        let text = decoded(content);
        all.extend(macros(path, &text));
        all.extend(specializations(path, &text, &variables));
    }
    all
}

fn specializations(path: &str, text: &str, variables: &HashMap<&str, &Declaration>) -> Vec<Declaration> {
    static SPECIALIZED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"template *<[^;{}]*?\sconstexpr\s+[[:word:]: ]+\s([[:word:]]+)<[^;]*;").unwrap());
    let line_at = |offset: usize| 1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() as u32;
    let specialized = |found: regex::Captures| {
        let whole = found.get_match();
        let primary = *variables.get(&found[1])?;
        let span = Span { file: path.into(), first: line_at(whole.start()), last: line_at(whole.end()) };
        Some(Declaration { span, ..primary.clone() })
    };
    SPECIALIZED.captures_iter(text).filter_map(specialized).collect()
}

fn macros(path: &str, text: &str) -> Vec<Declaration> {
    static DEFINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\s*#\s*define\s+(\w+)(?:\(|\s+\S)").unwrap());
    let lines: Vec<_> = text.lines().collect();
    let defined = |(index, line): (usize, &&str)| {
        let name = DEFINE.captures(line)?[1].to_owned();
        let more = lines[index..].iter().take_while(|line| line.trim_end().ends_with('\\')).count();
        let span = Span { file: path.into(), first: index as u32 + 1, last: (index + more) as u32 + 1 };
        Some(Declaration { name, span, form: Form::Macro, ..Declaration::default() })
    };
    lines.iter().enumerate().filter(|(_, line)| line.contains("define")).filter_map(defined).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::declarations::TemplateParameter;

    #[test]
    fn macros_and_specializations_are_found_with_all_their_lines() {
        let text = "#define A(x) \\\n  x\ntemplate <class T> constexpr bool v = false;\n\
                    template <class T>\ninline constexpr bool v<T*> =\n  true;\n";
        let form = Form::Variable { spelling: String::new(), class: String::new() };
        let template = TemplateParameter::list_in("template <class T>");
        let known = [Declaration { name: "v".into(), form, template, ..Declaration::default() }];
        let found = declarations([(&"a.h".to_owned(), &text.into())].into_iter(), &known);
        let found: Vec<_> = found.iter().map(|it| (it.name.as_str(), it.span.first, it.span.last)).collect();
        assert_eq!(found, [("A", 1, 2), ("v", 4, 6)]);
    }
}
