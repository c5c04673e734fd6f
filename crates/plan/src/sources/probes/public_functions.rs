//! Lists a revision's public entry points that the sweep has none for.

use farm_model::{
    Files, Project, Sweep,
    sweep::{PublicFunctions, PublicNames},
};
use farm_toolchain::includes::IncludeGraph;
use regex::Regex;
use std::{collections::BTreeSet, sync::LazyLock};
use wildmatch::WildMatch;

pub fn in_library(sweep: &Sweep, project: &Project, files: &Files) -> Vec<PublicFunctions> {
    let graph = IncludeGraph::new(project, files);
    let covered: BTreeSet<_> = sweep.entries.iter().map(|entry| entry.subject()).collect();
    let family = |public: &PublicNames| {
        let headers = WildMatch::new(&public.headers);
        let depth = |name: &str| name.matches('/').count();
        let is_one = |name: &str| headers.matches(name) && depth(name) == depth(&public.headers);
        let own = files.iter().filter(|(path, _)| graph.name_of(path).is_some_and(is_one));
        let pattern = Regex::new(&public.pattern).expect("it was checked when the sweep was read");
        let declared: BTreeSet<_> =
            own.flat_map(|(_, content)| declared_in(&String::from_utf8_lossy(content), &pattern, public)).collect();
        PublicFunctions {
            title: public.title.clone(),
            declared: declared.len(),
            without_entry_point: declared.into_iter().filter(|name| !covered.contains(name.as_str())).collect(),
        }
    };
    sweep.public.iter().map(family).collect()
}

fn declared_in(header: &str, pattern: &Regex, public: &PublicNames) -> Vec<String> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)/\*.*?\*/|//[^\n]*").unwrap());
    static ACCESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^(?:(private:)|public:|\};)").unwrap());
    let code = COMMENT.replace_all(header, "");
    let access: Vec<_> = ACCESS.captures_iter(&code).collect();
    let mut scope = public.namespace.clone();
    let mut names = Vec::new();
    for found in pattern.captures_iter(&code) {
        if let Some(class) = found.name("class") {
            scope = format!("{}::{}", public.namespace, class.as_str());
        }
        let Some(function) = found.name("function") else { continue };
        let last_access = access.iter().rfind(|access| access.get_match().start() < function.start());
        if last_access.is_none_or(|access| access.get(1).is_none()) {
            names.push(format!("{scope}::{}", function.as_str()));
        }
    }
    names
}
