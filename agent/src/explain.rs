//! Disassembles the kernels that differ between base and head.

use crate::workspace::Workspace;
use anyhow::ensure;
use farm_core::{
    job::{Explain, Product},
    sass,
};
use farm_sandbox::End;

pub(crate) const CUBIN: &str = "kernels.cubin";

pub(crate) async fn explain(workspace: &mut Workspace<'_>, job: &Explain) -> anyhow::Result<Product> {
    let mut listings = Vec::new();
    for (index, side) in ["base", "head"].into_iter().enumerate() {
        workspace.link(side, &job.sides[index].archive).await?;
        let symbols: Vec<_> = job.kernels.iter().map(|pair| pair[index].as_str()).collect();
        let command =
            [&workspace.toolkit.tool("cuobjdump"), "-sass", "-fun", &symbols.join(","), &format!("{side}/{CUBIN}")];
        let mut spec = workspace.spec(command.map(String::from).into(), 300);
        spec.limits.output_bytes = 256 << 20;
        let finished = workspace.run(&spec).await?;
        ensure!(finished.end == End::Exited(0), "cuobjdump failed: {:?}", finished.end);
        listings.push(finished.output);
    }
    let [base, head] = [0, 1].map(|side| sass::functions(&listings[side]));
    let compare = |[old, new]: &[String; 2]| Some(sass::compare(base.get(&**old)?, head.get(&**new)?));
    Ok(Product::Explained(job.kernels.iter().map(|pair| compare(pair).unwrap_or_default()).collect()))
}
