//! The agent: takes jobs from a controller, and builds, sanitizes and times them in a sandbox.

mod build;
mod execute;
mod explain;
pub mod gpu;
mod launch;
mod link;
mod python;
mod shelf;
mod time;
pub mod toolkit;
mod workspace;

pub use farm_sandbox::{Support, take_over_if_asked};

use anyhow::{Context, bail};
use farm_core::{
    Digest,
    fleet::Offer,
    job::{Job, Outcome},
};
use farm_proto::{Client, from_json, v1::Assignment};
use gpu::Device;
use shelf::Shelf;
use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, sync::Arc};
use tokio_util::sync::CancellationToken;
use toolkit::Toolkit;
use workspace::Workspace;

/// What one compile is expected to need.
const BUILD_MEMORY: u64 = 2 << 30;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Options {
    /// How many builds run at once [default: what cores and memory allow]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroU32>,
    /// The CUDA toolkit, installed if it is missing [default: the one on this machine, else 13.0]
    #[arg(long, value_name = "VERSION", value_parser = toolkit::version)]
    pub cuda: Vec<String>,
    /// What compiles CUDA: nvcc, clang++ or nvc++ [default: nvcc]
    #[arg(long, value_name = "PROGRAM")]
    pub compiler: Option<String>,
    /// nvcc's host compiler [default: g++]
    #[arg(long, value_name = "PROGRAM")]
    pub host_compiler: Option<String>,
}

pub struct Settings {
    pub home: PathBuf,
    pub options: Options,
    /// Files that no job may read.
    pub secret: Vec<PathBuf>,
    pub gpus: Vec<Device>,
}

pub struct Agent {
    name: String,
    offer: Offer,
    client: Client,
    toolkits: Vec<Toolkit>,
    toolkit_folder: PathBuf,
    gpus: Vec<Device>,
    secret: Vec<PathBuf>,
    shelf: Shelf,
}

impl Agent {
    /// Finds or installs the toolkits, which can take a while.
    pub fn new(settings: Settings, client: Client) -> anyhow::Result<Self> {
        let Settings { home, options, mut secret, mut gpus } = settings;
        farm_sandbox::protect_this_process();
        let toolkits = toolkit::provide(&home, &options)?;
        gpus.retain(|device| {
            let fit = toolkits.iter().any(|toolkit| device.can_run(&toolkit.toolchain));
            if !fit {
                let driver = &device.gpu.kind.driver;
                tracing::warn!("the driver {driver} is too old for this CUDA, so its GPU is not used: try --cuda 12.9");
            }
            fit
        });
        let support = Support::of_this_kernel();
        if support == Support::None {
            tracing::warn!("the sandbox is {}", support.describe());
        }
        let offer = Offer {
            build_slots: options.jobs.map_or_else(build_slots, NonZeroU32::get),
            toolchains: toolkits.iter().map(|toolkit| toolkit.toolchain.clone()).collect(),
            gpus: gpus.iter().map(|device| device.gpu.clone()).collect(),
            sandboxed: support != Support::None,
        };
        let shelf = Shelf::new(&home.join("agents"), client.clone())
            .with_context(|| format!("cannot work in {}: set FARM_HOME to another folder", home.display()))?;
        let host = nix::unistd::gethostname()?.to_string_lossy().into_owned();
        secret
            .extend(["agents", "blobs", "sources", "farm.db", "farm.db-wal", "config.toml"].map(|own| home.join(own)));
        Ok(Self {
            name: format!("{host:.60}-{:06x}", rand::random::<u32>() >> 8),
            offer,
            client,
            toolkits,
            toolkit_folder: toolkit::folder(&home),
            gpus,
            secret,
            shelf,
        })
    }

    /// Works until `stop`. Fails only if the controller refuses this agent.
    pub async fn serve(self, stop: CancellationToken) -> anyhow::Result<()> {
        link::serve(Arc::new(self), stop).await
    }

    /// An error is a fault of the farm. Whatever the revision did wrong is in the outcome.
    async fn carry_out(&self, assignment: &Assignment, stop: CancellationToken) -> anyhow::Result<Outcome> {
        let job: Job = from_json(&assignment.job_json)?;
        tracing::info!(attempt = assignment.attempt, "{}", job.label());
        let wanted = &job.target().toolchain;
        let fits = |toolkit: &&Toolkit| {
            toolkit.toolchain == *wanted || job.uses_gpu() && toolkit.toolchain.is(wanted.release())
        };
        let toolkit =
            self.toolkits.iter().find(fits).with_context(|| format!("this agent has no CUDA {}", wanted.cuda))?;
        let device = assignment.gpu.and_then(|index| self.gpus.get(index as usize));
        let mut workspace = Workspace::new(self, job.target(), toolkit, device, stop).await?;
        let product = match (&job, device) {
            (Job::Build(build), _) => {
                let trees: Result<BTreeMap<_, Digest>, _> = assignment
                    .trees
                    .iter()
                    .map(|(name, archive)| archive.parse().map(|it| (name.as_str(), it)))
                    .collect();
                build::build(&mut workspace, build, &trees?).await?
            }
            (Job::Explain(explain), _) => explain::explain(&mut workspace, explain).await?,
            (_, None) if job.uses_gpu() => bail!("a GPU job came without a GPU"),
            (Job::Execute(execute), _) => execute::execute(&mut workspace, execute).await?,
            (Job::Time(time), _) => time::time(&mut workspace, time).await?,
        };
        workspace.into_outcome(product).await
    }
}

/// One build for each core, as far as memory goes.
pub fn build_slots() -> u32 {
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits = limits.iter().filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok());
    let memory = limits.chain(nix::sys::sysinfo::sysinfo().map(|system| system.ram_total())).min();
    cores.min(memory.map_or(cores, |bytes: u64| bytes / BUILD_MEMORY)).max(1) as u32
}
