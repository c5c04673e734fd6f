//! The files that a run leaves beside what it prints.

use crate::farm::Farm;
use anyhow::Context;
use farm_core::Report;
use farm_proto::v1::RenderRunRequest;
use std::{fs::File, io::Write, path::PathBuf};

#[derive(clap::Args)]
pub struct Save {
    /// Also save the run as one HTML file, with the logs of its findings
    #[arg(long, value_name = "FILE", value_parser = writable)]
    html: Option<PathBuf>,
    /// Also save the results as JUnit XML
    #[arg(long, value_name = "FILE", value_parser = writable)]
    junit: Option<PathBuf>,
}

/// Said before the run, not after it.
fn writable(text: &str) -> Result<PathBuf, &'static str> {
    let path = std::path::absolute(text).map_err(|_| "name a file")?;
    let fits = path.parent().is_some_and(|folder| folder.is_dir()) && !path.is_dir();
    fits.then_some(path).ok_or("name a file in a folder that exists")
}

impl Save {
    pub fn is_wanted(&self) -> bool {
        self.html.is_some() || self.junit.is_some()
    }

    pub async fn write(&self, farm: &Farm, run: i64, report: &Report) -> anyhow::Result<()> {
        let failed = |path: &PathBuf| format!("cannot write {}; `farmctl show {run}` can try again", path.display());
        if let Some(path) = &self.junit {
            std::fs::write(path, report.to_junit()).with_context(|| failed(path))?;
        }
        if let Some(path) = &self.html {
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
}
