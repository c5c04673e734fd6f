//! The agent: takes jobs from a controller, and builds, sanitizes and times them in a sandbox.

mod build;
mod execute;
mod explain;
pub mod gpu;
mod health;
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
    job::{Job, Outcome, Product},
};
use farm_proto::{AgentKey, Client, from_json, v1::Assignment};
use gpu::Device;
use shelf::Shelf;
use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, sync::Arc};
use tokio::sync::watch;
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

/// What only an agent of its own process has.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Duty {
    /// Take no code that is unmerged
    #[arg(long)]
    pub merged_only: bool,
    /// Do one job at a time, and leave after the first of unmerged code
    #[arg(long)]
    pub single_use: bool,
    /// Keep this file for as long as the controller is reached, for a readiness probe
    #[arg(long, value_name = "FILE")]
    pub ready_file: Option<PathBuf>,
}

#[derive(Default)]
pub struct Settings {
    pub home: PathBuf,
    pub options: Options,
    pub duty: Duty,
    /// Files that no job may read.
    pub secret: Vec<PathBuf>,
    pub gpus: Vec<Device>,
}

pub struct Agent {
    name: String,
    offer: watch::Sender<Offer>,
    ready_file: Option<PathBuf>,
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
        let Settings { home, options, duty, mut secret, mut gpus } = settings;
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
            merged_only: duty.merged_only,
            single_use: duty.single_use,
            quarantined: BTreeMap::new(),
        };
        let key = AgentKey::new(&nix::unistd::gethostname()?.to_string_lossy());
        let (name, client) = (key.name(), client.as_agent(key));
        let shelf = Shelf::new(&home.join("agents"), client.clone())
            .with_context(|| format!("cannot work in {}: set FARM_HOME to another folder", home.display()))?;
        secret
            .extend(["agents", "blobs", "sources", "farm.db", "farm.db-wal", "config.toml"].map(|own| home.join(own)));
        Ok(Self {
            name,
            offer: watch::Sender::new(offer),
            ready_file: duty.ready_file,
            client,
            toolkits,
            toolkit_folder: toolkit::folder(&home),
            gpus,
            secret,
            shelf,
        })
    }

    /// Works until `stop`, or until its jobs are done after `drain`. Fails only if the controller refuses this agent.
    pub async fn serve(self, stop: CancellationToken, drain: CancellationToken) -> anyhow::Result<()> {
        link::serve(Arc::new(self), stop, drain).await
    }

    /// An error is a fault of the farm. Whatever the revision did wrong is in the outcome.
    async fn carry_out(&self, assignment: &Assignment, stop: CancellationToken) -> anyhow::Result<Outcome> {
        let job: Job = from_json(&assignment.job_json)?;
        tracing::info!("{}", job.label());
        let wanted = &job.target().toolchain;
        let fits = |toolkit: &&Toolkit| {
            toolkit.toolchain == *wanted || job.uses_gpu() && toolkit.toolchain.is(wanted.release())
        };
        let toolkit =
            self.toolkits.iter().find(fits).with_context(|| format!("this agent has no CUDA {}", wanted.cuda))?;
        let device = assignment.gpu.and_then(|index| self.gpus.get(index as usize));
        let mut workspace = Workspace::new(self, job.target(), toolkit, device, stop.clone()).await?;
        let product = produce(&mut workspace, &job, assignment).await;
        if let Some((index, device)) = assignment.gpu.zip(device)
            && health::is_suspicious(&product)
            && !stop.is_cancelled()
        {
            match health::examine(&mut workspace, device).await {
                Ok(Some(why)) if !stop.is_cancelled() => {
                    tracing::error!("GPU {index} failed its canary, and gets no more jobs until a restart: {why}");
                    self.offer.send_modify(|offer| drop(offer.quarantined.insert(index, why.clone())));
                    bail!("the GPU failed its canary: {why}");
                }
                Ok(None) => tracing::info!("GPU {index} passed its canary"),
                Ok(Some(_)) => {}
                Err(error) => tracing::warn!("cannot try the canary: {error:#}"),
            }
        }
        workspace.into_outcome(product?).await
    }
}

async fn produce(workspace: &mut Workspace<'_>, job: &Job, assignment: &Assignment) -> anyhow::Result<Product> {
    match job {
        Job::Build(build) => {
            let trees = assignment.trees.iter().map(|(name, archive)| archive.parse().map(|it| (name.as_str(), it)));
            let trees: Result<BTreeMap<_, Digest>, _> = trees.collect();
            build::build(workspace, build, &trees?).await
        }
        Job::Explain(explain) => explain::explain(workspace, explain).await,
        _ if job.uses_gpu() && workspace.device.is_none() => bail!("a GPU job came without a GPU"),
        Job::Execute(execute) => execute::execute(workspace, execute).await,
        Job::Time(time) => time::time(workspace, time).await,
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
