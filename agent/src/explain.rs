//! Disassembles the kernels that differ between base and head.

use crate::workspace::Workspace;
use anyhow::ensure;
use farm_model::{Explain, Product, SassChange};
use farm_sandbox::End;
use farm_toolchain::sass;

pub(crate) async fn explain(workspace: &mut Workspace<'_>, job: &Explain) -> anyhow::Result<Product> {
    let mut listings = [String::new(), String::new()];
    for (index, side) in ["base", "head"].into_iter().enumerate() {
        workspace.link(side, &job.sides[index].archive).await?;
        let symbols: Vec<_> = job.kernels.iter().map(|pair| pair[index].as_str()).collect();
        for cubin in workspace.files_ending(side, ".cubin")? {
            let command =
                [&workspace.toolkit.tool("cuobjdump"), "-sass", "-fun", &symbols.join(","), &cubin.to_string_lossy()];
            let mut spec = workspace.spec(command.map(String::from).into(), 300);
            spec.limits.output_bytes = 256 << 20;
            let finished = workspace.run(&spec).await?;
            ensure!(finished.end == End::Exited(0), "cuobjdump failed: {:?}", finished.end);
            listings[index] += &finished.output;
        }
    }
    let [base, head] = [0, 1].map(|side| sass::functions(&listings[side]));
    let mut changes = Vec::new();
    for [old, new] in &job.kernels {
        let Some((old, new)) = base.get(&**old).zip(head.get(&**new)) else {
            changes.push(SassChange::default());
            continue;
        };
        let whole_diff = Some(workspace.put(sass::whole_diff(old, new).as_bytes()).await?);
        changes.push(SassChange { whole_diff, ..sass::compare(old, new) });
    }
    Ok(Product::Explained(changes))
}
