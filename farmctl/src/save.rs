//! The files that a run leaves beside what it prints.

use crate::{args::Save, farm::Farm};
use anyhow::Context;
use farm_core::model::Report;
use farm_proto::v1::RenderRunRequest;
use std::{fs::File, io::Write, path::PathBuf};

pub async fn write(save: &Save, farm: &Farm, run: i64, report: &Report) -> anyhow::Result<()> {
    let failed = |path: &PathBuf| format!("cannot write {}; `farmctl show {run}` can try again", path.display());
    if let Some(path) = &save.junit {
        std::fs::write(path, report.to_junit()).with_context(|| failed(path))?;
    }
    if let Some(path) = &save.html {
        let page =
            farm.client.runs().render_run(RenderRunRequest { run }).await.map_err(|status| farm.explain(status))?;
        std::fs::write(path, page.into_inner().html).with_context(|| failed(path))?;
    }
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()).map(PathBuf::from) {
        let summary = File::options().append(true).create(true).open(&path);
        if let Err(error) = summary.and_then(|mut file| writeln!(file, "{}", report.to_markdown())) {
            tracing::warn!("cannot add to GITHUB_STEP_SUMMARY {}: {error}", path.display());
        }
    }
    Ok(())
}
