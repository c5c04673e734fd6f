//! Derives probes from a change with clang. Nothing here gives a finding: nvcc and the host's compiler judge.

mod alone;
mod attempt;
mod batch;
pub(crate) mod declarations;
mod driver;
mod for_a_gpu;
mod map;
mod precompiled;

use crate::workspace::{Trees, Workspace};
use anyhow::Context;
use driver::Clang;
use farm_model::{
    Derive,
    derived::{BASE, Derived, Inquiry, Mode, TESTS},
    folders::TREE,
};
use farm_probes::{
    change::{configurations, names::mentions, seeds},
    uses::hints::Hints,
};

pub(crate) async fn derive(workspace: &mut Workspace<'_>, job: &Derive, trees: &Trees<'_>) -> anyhow::Result<Derived> {
    let tree = |name| trees.get(name).with_context(|| format!("the job came without its {name}"));
    if let Inquiry::FindSeeds { names, wanted, .. } = job.inquiry.clone() {
        let tests = workspace.files_of(tree(TESTS)?).await?;
        return workspace.blocking(move || Ok(Derived::Seeds(seeds::find(&tests, &names, &wanted)))).await;
    }
    if let Inquiry::FindConfigurations { files, .. } = job.inquiry.clone() {
        let tests = workspace.files_of(tree(TESTS)?).await?;
        return workspace.blocking(move || Ok(Derived::Configurations(configurations::find(&tests, &files)))).await;
    }
    let mut clang = match Clang::of(workspace).await? {
        Ok(clang) => clang,
        Err(why) => return Ok(Derived::Lack(why)),
    };
    let base = workspace.files_of(tree(BASE)?).await?;
    let head = workspace.files_of(tree(TREE)?).await?;
    clang.is_for_cuda =
        head.values().any(|content| ["__device__", "__global__"].iter().any(|word| mentions(content, word)));
    for name in [BASE, TREE] {
        workspace.link(name, tree(name)?).await?;
    }
    match &job.inquiry {
        Inquiry::Map { paths, flags, mode } => {
            clang.flags.clone_from(flags);
            map::map(workspace, &clang, base, head, paths, *mode).await.map(|map| Derived::Map(map.into()))
        }
        Inquiry::Try(attempt) if attempt.mode == Mode::HuntAlone => {
            let hints = Hints::for_a_hunt(&attempt.paths, &head);
            drop((base, head));
            let tried = alone::attempt(workspace, clang, attempt, &hints, job.seconds).await?;
            Ok(Derived::Tried(tried.into()))
        }
        Inquiry::Try(attempt) => {
            let hints = Hints::of(&attempt.paths, &base, &head);
            drop((base, head));
            attempt::attempt(workspace, clang, attempt, &hints, job.seconds)
                .await
                .map(|tried| Derived::Tried(tried.into()))
        }
        Inquiry::FindSeeds { .. } | Inquiry::FindConfigurations { .. } => unreachable!("it needs no clang"),
    }
}
