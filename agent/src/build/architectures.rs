//! Looks at what a CMake project has really built for. It may set its own architectures, whatever it was told.

use crate::workspace::Workspace;
use regex::Regex;
use std::{collections::BTreeSet, path::Path, sync::LazyLock};

/// Those that an object file or a program holds code for, if the job's own is not among them.
pub(super) async fn others_in(workspace: &mut Workspace<'_>, file: &Path) -> anyhow::Result<Option<String>> {
    static LISTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^(?:ELF|PTX) file .*\b(sm_[0-9]+)[a-z]?\.(?:cubin|ptx)$").unwrap());
    let command = vec![
        workspace.toolkit.tool("cuobjdump"),
        "--list-elf".into(),
        "--list-ptx".into(),
        file.to_string_lossy().into_owned(),
    ];
    let listing = workspace.run_unjudged(&workspace.spec(command, 60)).await?.output;
    let found: BTreeSet<_> = LISTED.captures_iter(&listing).map(|line| line[1].to_owned()).collect();
    let is_there = found.contains(&format!("sm_{}", workspace.target.arch.capability().0));
    Ok((!found.is_empty() && !is_there).then(|| Vec::from_iter(found).join(", ")))
}
