//! Puts the cases of a check in the order of what they are likely to show, going by their builds at base.

use crate::{cache::Cache, error::Result};
use farm_model::{Built, Case, Job, Product, Run, Subject};
use farm_plan::sources::cases::order::{self, AtBase};
use std::sync::Arc;

pub(super) async fn likeliest_first(run: &mut Run, cache: &Cache) -> Result<()> {
    if run.cases.len() < 2 || run.review.change.is_empty() {
        return Ok(());
    }
    let mut ranked = Vec::new();
    for selected in &run.cases {
        let built = cached_at_base(run, &selected.case, cache).await?.unwrap_or_default();
        let reads = if let Some(blob) = &built.reads { cache.read_set(blob).await? } else { None };
        let lines = if let Some(blob) = &built.lines { cache.line_table(blob).await? } else { None };
        let lines = lines.unwrap_or_default();
        let at_base = reads.as_ref().map(|reads| AtBase { reads, lines: &lines, cpu_seconds: built.cpu_seconds });
        ranked.push((order::rank(&selected.case, &run.review.change, at_base), selected.clone()));
    }
    ranked.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    run.cases = ranked.into_iter().map(|(_, selected)| selected).collect();
    Ok(())
}

async fn cached_at_base(run: &Run, case: &Arc<Case>, cache: &Cache) -> Result<Option<Built>> {
    let Subject::Check { base: Some(base), .. } = &run.subject else { return Ok(None) };
    let Some(arch) = run.lead_among(&case.arches(&run.options.arches)) else { return Ok(None) };
    let outcome = cache.for_run(run).get(&Job::Build(run.build(&run.target(case, arch), base))).await?;
    Ok(outcome.and_then(|outcome| if let Product::Built(built) = outcome.product { Some(built) } else { None }))
}
