//! Imports run one way, so that each file can be understood from those below it.

mod graph;

use graph::Graph;
use std::{
    fs,
    path::{Path, PathBuf},
};

/// Each may import only itself and those before it.
const LAYERS_OF_CORE: [&str; 6] = ["model", "parse", "checks", "plan", "verdict", "render"];

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn members() -> Vec<String> {
    let manifest = fs::read_to_string(workspace().join("Cargo.toml")).unwrap();
    let (_, rest) = manifest.split_once("members = [").unwrap();
    let (list, _) = rest.split_once(']').unwrap();
    list.split('"').skip(1).step_by(2).map(String::from).collect()
}

#[test]
fn no_files_of_a_crate_import_each_other_in_a_circle() {
    let members = members();
    assert!(members.contains(&"core".into()), "{members:?}");
    let mut complaints = Vec::new();
    for member in members {
        // The catalogue's crate has no `src`.
        let folder = workspace().join(&member);
        let src = if folder.join("lib.rs").exists() { folder } else { folder.join("src") };
        for circle in Graph::read(&src, "lib.rs").circles() {
            complaints.push(format!("{member}: {}", circle.join(" -> ")));
        }
    }
    assert!(complaints.is_empty(), "these files import each other:\n{}", complaints.join("\n"));
}

/// `plan` for `plan.rs` and for `plan/bisect/mod.rs`.
fn top_module(file: &str) -> &str {
    file.split(['/', '.']).next().unwrap_or(file)
}

fn layer_of(file: &str) -> Option<usize> {
    LAYERS_OF_CORE.iter().position(|layer| *layer == top_module(file))
}

fn breaches_of_layers(graph: &Graph) -> Vec<String> {
    let mut breaches = Vec::new();
    for (file, imports) in &graph.0 {
        if file == "lib.rs" {
            continue;
        }
        let Some(own) = layer_of(file) else {
            breaches.push(format!("{file} is in no layer"));
            continue;
        };
        for other in imports {
            if layer_of(other).is_none_or(|layer| layer > own) {
                breaches.push(format!("{file} imports {other}"));
            }
        }
    }
    breaches
}

#[test]
fn each_layer_of_core_imports_only_those_before_it() {
    let breaches = breaches_of_layers(&Graph::read(&workspace().join("core/src"), "lib.rs"));
    assert!(breaches.is_empty(), "the layers of core are {LAYERS_OF_CORE:?}, but:\n{}", breaches.join("\n"));
}

#[test]
fn an_import_of_a_later_layer_and_a_file_in_none_are_named() {
    let graph = graph_of(&[
        ("lib.rs", "mod model; mod plan; mod stray;"),
        ("model.rs", "use crate::plan::Plan;"),
        ("plan.rs", "use crate::model::Id;"),
        ("stray.rs", ""),
    ]);
    assert_eq!(breaches_of_layers(&graph), ["model.rs imports plan.rs", "stray.rs is in no layer"]);
}

fn graph_of(files: &[(&str, &str)]) -> Graph {
    let src = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = src.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    Graph::read(src.path(), "lib.rs")
}

/// The circles of a crate in which `a.rs` imports `b/inner.rs`, and that holds `inner`.
fn circles_with(inner: &str) -> Vec<String> {
    let graph = graph_of(&[
        ("lib.rs", "mod a; mod b; pub use a::A;"),
        ("a.rs", "use crate::b::inner::Inner;"),
        ("b/mod.rs", "pub mod inner; fn f() { inner::g() }"),
        ("b/inner.rs", inner),
    ]);
    graph.circles().iter().map(|circle| circle.join(" ")).collect()
}

#[test]
fn every_way_to_import_closes_a_circle() {
    for inner in [
        "use crate::a::A;",
        "pub use crate::{a::{self as other}};",
        "use super::super::a::*;",
        "fn g() -> Vec<crate::a::A> {}",
        "fn g() { println!(\"{}\", Wrapper { field: crate::a::A }) }",
        "mod inline { use super::super::super::a::A; }",
    ] {
        assert_eq!(circles_with(inner), ["a.rs b/inner.rs a.rs"], "{inner}");
    }
    assert_eq!(circles_with("use crate::A;"), ["a.rs b/inner.rs lib.rs a.rs"]);
    assert_eq!(circles_with("use super::f;"), ["b/inner.rs b/mod.rs b/inner.rs"]);
}

#[test]
fn tests_visibility_and_other_crates_close_none() {
    for inner in [
        "#[cfg(test)] mod tests { use crate::a::A; }",
        "pub(in crate::b) fn g() {} pub(super) fn h() {}",
        "use a::A; use self::Kind::*;",
        "/// See [`crate::a::A`].\nfn g() {}",
    ] {
        assert_eq!(circles_with(inner), [""; 0], "{inner}");
    }
}
