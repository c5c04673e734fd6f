//! Imports run one way, so that each file can be understood from those below it.

mod graph;

use graph::Graph;
use std::{
    fs,
    path::{Path, PathBuf},
};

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
    assert!(members.contains(&"crates/plan".into()), "{members:?}");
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
