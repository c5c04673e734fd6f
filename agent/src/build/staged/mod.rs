//! Builds one CUDA source by nvcc's own steps, and stops at the first whose result an earlier build has had.
//! Equal tokens need no compiler, and equal PTX no ptxas. A job for device code alone leaves out the host's steps.

mod front_end;
mod record;
mod steps;
mod text;

use super::{
    compile::Made,
    dependencies,
    object_file::{self, DeviceCode},
    source,
};
use crate::workspace::Workspace;
use anyhow::Context;
use farm_model::{Build, Code, Depth, Digest, Reads, Reusable, Skipped, Stages};
use farm_toolchain::{
    nvcc_steps::Steps,
    ptx::Ptx,
    target::{can_stop_early, tree_paths_in_flags},
};
use record::{Assembled, Record};
use std::path::Path;
use steps::{FOLDER, Runner, Stop, output_of};
use text::Text;

pub(super) struct Staged {
    pub made: Made,
    /// Absent if the build failed.
    pub stages: Option<Stages>,
    pub failed_within: Depth,
}

impl Staged {
    fn new(made: Made, stages: Option<Stages>) -> Self {
        Self { made, stages, failed_within: Depth::Whole }
    }
}

/// A build whose source has been preprocessed.
struct Compile<'s, 'w> {
    workspace: &'s mut Workspace<'w>,
    job: &'s Build,
    tree: &'s Path,
    steps: Steps,
    runner: Runner,
    text: Text,
}

/// What cannot be done in steps is left to the compiler as a whole.
pub(super) async fn build(workspace: &mut Workspace<'_>, job: &Build, tree: &Path) -> anyhow::Result<Staged> {
    let mut reads = Reads::everything();
    let (made, failed_within) = match in_steps(workspace, job, tree, &mut reads).await {
        Ok(staged) => return Ok(staged),
        Err(Stop::Fault(error)) => return Err(error),
        Err(Stop::Failed { findings, within }) => (Made { reads, ..Made::failed(findings) }, within),
        Err(Stop::LeaveToNvcc) => (source::build(workspace, tree).await?, Depth::Whole),
    };
    Ok(Staged { made, stages: None, failed_within })
}

/// `reads` is set as soon as it is known.
async fn in_steps(workspace: &mut Workspace<'_>, job: &Build, tree: &Path, reads: &mut Reads) -> Result<Staged, Stop> {
    if !can_stop_early(&job.target) || !tree_paths_in_flags(&job.target).is_empty() {
        return Err(Stop::LeaveToNvcc);
    }
    if job.depth().is_a_front_end() {
        let code = front_end::parse(workspace, job, tree, reads).await?;
        return Ok(Staged::new(Made { code: Some(code), reads: reads.clone(), ..Made::failed(Vec::new()) }, None));
    }
    let compile = Compile::begin(workspace, job, tree).await?;
    let foreign_header;
    (*reads, foreign_header) = dependencies::examine_list(compile.workspace, tree, compile.text.files());
    match foreign_header {
        Some(finding) => Err(Stop::Failed { findings: vec![finding], within: Depth::DeviceCode }),
        None => compile.finish(reads.clone()).await,
    }
}

impl<'s, 'w> Compile<'s, 'w> {
    async fn begin(workspace: &'s mut Workspace<'w>, job: &'s Build, tree: &'s Path) -> Result<Self, Stop> {
        let (steps, mut runner) = steps::plan(workspace).await?;
        runner.run(workspace, &steps.preprocess_device).await?;
        runner.run(workspace, &steps.preprocess_host).await?;
        let host = output_of(workspace, &steps.preprocess_host)?;
        let device = output_of(workspace, &steps.preprocess_device)?;
        let text = Text::read(workspace, tree, host, device).await?;
        Ok(Self { workspace, job, tree, steps, runner, text })
    }

    async fn finish(mut self, reads: Reads) -> Result<Staged, Stop> {
        let tokens = self.text.tokens();
        if let Some((earlier, record)) = self.earlier(|earlier| earlier.tokens == tokens).await {
            return Ok(self.take_over(earlier, record, reads));
        }
        let mut parsed = vec![self.text.parsed_for_the_device()];
        if self.job.depth() != Depth::DeviceCode {
            self.runner.run(self.workspace, &self.steps.host_front_end).await?;
            parsed.push(self.text.parsed_for_the_host());
        }
        let ptx = self.make_ptx().await?;
        let (ptxas, skipped) = self.assemble(&ptx).await?;
        let mut device = DeviceCode::examine(self.workspace, FOLDER, &ptxas.log)?;
        // Not from the cubin, which may have the lines of another revision.
        object_file::add_lines(self.workspace, self.tree, ptx.lines, &mut device.lines);
        let device_code = device.fingerprint()?;
        let made = match self.job.depth().is_whole() {
            true => self.with_host_code(device, reads).await?,
            false => self.without_host_code(device, device_code.clone(), reads).await?,
        };
        let Some(code @ Code { cubins: Some(cubins), .. }) = &made.code else {
            return Ok(Staged::new(made, None));
        };
        let record = Record {
            code: code.clone(),
            warnings: made.findings.clone(),
            device_code: device_code.clone(),
            parsed,
            tokens_in_code: self.text.tokens_on(&made.lines),
            cpu_seconds: self.workspace.cpu_seconds,
            ptxas,
        };
        let record = self.workspace.put(&serde_json::to_vec(&record).context("cannot write the record")?).await?;
        let reusable = Reusable { tokens, ptx: ptx.code, record, cubins: cubins.clone() };
        Ok(Staged::new(made, Some(Stages { reusable, device_code, host_text: self.text.of_host(), skipped })))
    }

    async fn earlier(&self, is_equal: impl Fn(&Reusable) -> bool) -> Option<(&'s Reusable, Record)> {
        let earlier = self.job.earlier().iter().find(|earlier| is_equal(earlier))?;
        Some((earlier, Record::of(self.workspace, earlier).await?))
    }

    fn take_over(self, earlier: &Reusable, record: Record, reads: Reads) -> Staged {
        self.workspace.note("[The tokens are those of an earlier build, so nothing is compiled.]");
        self.workspace.note(&record.ptxas.log);
        self.workspace.cpu_seconds = record.cpu_seconds;
        let stages = Stages {
            reusable: earlier.clone(),
            device_code: record.device_code,
            host_text: self.text.of_host(),
            skipped: Skipped::AllButThePreprocessor,
        };
        let lines = self.text.lines_of(&record.tokens_in_code);
        Staged::new(
            Made { findings: record.warnings, code: Some(record.code), reads, lines, built_for_others: None },
            Some(stages),
        )
    }

    async fn make_ptx(&mut self) -> Result<Ptx, Stop> {
        let is_alone = self.job.depth() == Depth::DeviceCode;
        let step = if is_alone { self.steps.device_compiler_alone() } else { self.steps.device_compiler.clone() };
        self.runner.run(self.workspace, &step).await?;
        Ok(Ptx::read(&String::from_utf8_lossy(&output_of(self.workspace, &step)?)))
    }

    /// Leaves the cubin where the next step looks for it.
    async fn assemble(&mut self, ptx: &Ptx) -> Result<(Assembled, Skipped), Stop> {
        if let Some((earlier, record)) = self.earlier(|earlier| earlier.ptx == ptx.code).await
            && let Some((_, cubin)) = self.workspace.files_of(&earlier.cubins).await.unwrap_or_default().pop_first()
        {
            self.workspace.write(&self.steps.ptxas.output, &cubin).context("cannot write the cubin")?;
            self.workspace.note("[The PTX is that of an earlier build, so its cubin is taken.]");
            self.workspace.note(&record.ptxas.log);
            self.workspace.cpu_seconds += record.ptxas.cpu_seconds;
            return Ok((record.ptxas, Skipped::Ptxas));
        }
        let before = self.workspace.cpu_seconds;
        let log = self.runner.run(self.workspace, &self.steps.ptxas).await?;
        Ok((Assembled { log, cpu_seconds: self.workspace.cpu_seconds - before }, Skipped::Nothing))
    }

    async fn with_host_code(&mut self, device: DeviceCode, reads: Reads) -> Result<Made, Stop> {
        self.runner.run(self.workspace, &self.steps.pack).await?;
        self.runner.run(self.workspace, &self.steps.host_compiler).await?;
        let object = object_file::examine(self.workspace, self.tree, FOLDER, device)?;
        Ok(source::finish(self.workspace, self.tree, vec![object], reads).await?)
    }

    async fn without_host_code(&self, device: DeviceCode, fingerprint: Digest, reads: Reads) -> anyhow::Result<Made> {
        let cubins =
            object_file::pack(self.workspace, &Vec::from_iter(device.cubins.iter().map(Vec::as_slice))).await?;
        let code = Code { cubins: Some(cubins), kernels: device.kernels, ..Code::with_only(fingerprint) };
        Ok(Made { findings: device.warnings, code: Some(code), reads, lines: device.lines, built_for_others: None })
    }
}
