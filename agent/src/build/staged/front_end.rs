//! Takes a source through one of nvcc's two front ends and no further. They show most compile errors.

use super::{
    record::Record,
    steps::{self, Stop, output_of},
    text::Parsed,
};
use crate::{build::dependencies, workspace::Workspace};
use farm_model::{Build, Code, Reads};
use farm_toolchain::preprocessed::Preprocessed;
use std::path::Path;

/// `reads` is set as soon as it is known.
pub(super) async fn parse(
    workspace: &mut Workspace<'_>,
    job: &Build,
    tree: &Path,
    reads: &mut Reads,
) -> Result<Code, Stop> {
    let (steps, mut runner) = steps::plan(workspace).await?;
    let front_end =
        steps.front_end(job.depth(), workspace.toolkit.can_stop_after_parsing()).ok_or(Stop::LeaveToNvcc)?;
    runner.run(workspace, &front_end.preprocessor).await?;
    let text = output_of(workspace, &front_end.preprocessor)?;
    let text = workspace.blocking(move || Ok(Preprocessed::read(&text))).await?;
    let foreign_header;
    (*reads, foreign_header) = dependencies::examine_list(workspace, tree, text.files);
    if let Some(finding) = foreign_header {
        return Err(Stop::Failed { findings: vec![finding], within: job.depth() });
    }
    let parsed = Parsed { front_end: job.depth(), tokens: text.tokens };
    if has_passed_before(workspace, job, &parsed).await {
        workspace.note("[The tokens are those of an earlier build, so they are not parsed again.]");
    } else {
        runner.run(workspace, &front_end.parser).await?;
    }
    Ok(Code::with_only(parsed.tokens))
}

async fn has_passed_before(workspace: &Workspace<'_>, job: &Build, parsed: &Parsed) -> bool {
    for earlier in job.earlier() {
        if Record::of(workspace, earlier).await.is_some_and(|record| record.parsed.contains(parsed)) {
            return true;
        }
    }
    false
}
