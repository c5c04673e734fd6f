//! Precompiles the headers that the uses of one job need.

use super::driver::Clang;
use crate::{
    build::dependencies::in_tree,
    workspace::{Workspace, abnormal_end},
};
use farm_model::{
    reads::dependency_list,
    text::{one_line, words},
};
use farm_probes::uses::screen;
use farm_sandbox::End;
use std::collections::{BTreeMap, BTreeSet};

/// What the precompiled header and each batch must agree in.
pub(super) const CODE_FLAGS: &str =
    "-fsanitize=address,undefined -fsanitize-trap=undefined -gline-tables-only -gdwarf-4";
const SECONDS: u32 = 300;
/// Each failure costs a parse.
const MOST_TRIES: usize = 4;

#[derive(Default)]
pub(super) struct Precompiled {
    /// Empty if it failed.
    pub headers: Vec<String>,
    /// The first error of each header that was left out.
    pub failed: BTreeMap<String, String>,
    /// The files of the tree that were read.
    pub files: BTreeSet<String>,
}

/// Writes `TREE.pch`.
pub(super) async fn make(
    workspace: &mut Workspace<'_>,
    clang: &Clang,
    tree: &str,
    mut headers: Vec<String>,
) -> anyhow::Result<Precompiled> {
    let mut failed = BTreeMap::new();
    let source = format!("{tree}-headers.cu");
    for _ in 0..MOST_TRIES {
        workspace.replace(&source, screen::prelude(&headers).as_bytes())?;
        let rest = format!(
            "{CODE_FLAGS} -S -Xclang -emit-pch -fpch-instantiate-templates -MD -MF {tree}.d {source} -o {tree}.pch"
        );
        let spec = clang.spec(workspace, [clang.compiler(workspace, tree), words(&rest)].concat(), SECONDS);
        let finished = workspace.run(&spec).await?;
        if finished.end == End::Exited(0) {
            let root = workspace.path(tree).canonicalize()?;
            let read = dependency_list(&workspace.read_text(format!("{tree}.d")).unwrap_or_default());
            return Ok(Precompiled {
                headers,
                failed,
                files: read.iter().filter_map(|path| in_tree(workspace, &root, path)).collect(),
            });
        }
        let mut errors = errors_by_line(&finished.output, &source);
        errors.retain(|line, _| (1..=headers.len()).contains(line));
        if errors.is_empty() {
            let why =
                abnormal_end(&spec, &finished).map_or_else(|| one_line(&finished.output, 200), |finding| finding.title);
            failed.extend(headers.drain(..).map(|header| (header, why.clone())));
        }
        failed.extend(errors.into_iter().rev().map(|(line, error)| (headers.remove(line - 1), error)));
        if headers.is_empty() {
            break;
        }
    }
    Ok(Precompiled { failed, ..Precompiled::default() })
}

/// The first error that came through each line of the source.
fn errors_by_line(output: &str, source: &str) -> BTreeMap<usize, String> {
    let mut errors = BTreeMap::new();
    let mut through = None;
    for text in output.lines() {
        let rest = text.trim_start_matches("In file included from ").strip_prefix(source);
        through = rest.and_then(|rest| rest.split(':').nth(1)?.parse().ok()).or(through);
        if let Some((line, (_, error))) = through.zip(text.split_once(" error: ")) {
            errors.entry(line).or_insert_with(|| one_line(error, 200));
        }
    }
    errors
}
