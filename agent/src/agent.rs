//! An agent's equipment, and how it carries out one job.

use crate::{
    build,
    cache::Cache,
    execute, explain, front_end,
    gpu::{self, Device, Found},
    health,
    settings::{Settings, build_slots},
    time,
    toolkit::{self, Toolkit, others::OtherToolchains},
    workspace::{Machine, Trees, Workspace},
};
use anyhow::{Context, anyhow, bail};
use farm_diagnostics::missing_library::{MissingLibrary, missing_libraries};
use farm_model::{Depth, Digest, Form, Job, Library, Offer, OtherToolchain, Outcome, Product, Target};
use farm_proto::{AgentKey, Client, from_json, v1::Assignment};
use farm_sandbox::Support;
use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, sync::Arc};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub struct Agent {
    pub(crate) name: String,
    pub(crate) offer: watch::Sender<Offer>,
    pub(crate) ready_file: Option<PathBuf>,
    pub(crate) client: Client,
    toolkits: Vec<Toolkit>,
    /// The stamp of each toolkit's files.
    installations: Vec<Digest>,
    gpus: Vec<Device>,
    machine: Machine,
}

impl Agent {
    /// With the GPUs that this machine has, and not those of `settings`.
    pub fn of_this_machine(settings: Settings, client: Client) -> anyhow::Result<Self> {
        let looked = gpu::look();
        let why_no_gpu = looked.as_ref().err().cloned();
        let agent = Self::with_gpus(settings, looked.unwrap_or_default(), client)?;
        why_no_gpu.iter().for_each(|why| tracing::info!("no GPU: {why}"));
        agent.offer.send_modify(|offer| offer.why_no_gpu = why_no_gpu);
        Ok(agent)
    }

    /// Finds or installs the toolkits, which can take a while.
    pub fn new(mut settings: Settings, client: Client) -> anyhow::Result<Self> {
        let found = Found { devices: std::mem::take(&mut settings.gpus), unusable: Vec::new() };
        Self::with_gpus(settings, found, client)
    }

    fn with_gpus(settings: Settings, mut found: Found, client: Client) -> anyhow::Result<Self> {
        let Settings { home, options, duty, mut secret, .. } = settings;
        farm_sandbox::protect_this_process();
        let toolkits = toolkit::provide(&home, &options)?;
        found.set_aside(|device| {
            (!toolkits.iter().any(|toolkit| device.can_run(&toolkit.toolchain))).then(|| device.driver_is_too_old())
        });
        let Found { devices: gpus, unusable } = found;
        unusable.iter().for_each(|gpu| tracing::warn!("a GPU cannot be used: {}", gpu.why));
        let support = Support::of_this_kernel();
        if support == Support::None {
            tracing::warn!("the sandbox is {}", support.describe());
        }
        let installations: Vec<_> = toolkits.iter().map(|toolkit| toolkit.stamp().layout).collect();
        let offer = Offer {
            build_slots: options.jobs.map_or_else(build_slots, NonZeroU32::get),
            toolchains: toolkits.iter().map(|toolkit| toolkit.toolchain.clone()).collect(),
            gpus: gpus.iter().map(|device| device.gpu.clone()).collect(),
            sandboxed: support != Support::None,
            merged_only: duty.merged_only,
            single_use: duty.single_use,
            quarantined: BTreeMap::new(),
            installations: installations.clone(),
            unusable,
            why_no_gpu: None,
            cpu: toolkit::other_cpu().map(String::from),
            libc: toolkit::c_library(),
        };
        let key = AgentKey::new(&nix::unistd::gethostname()?.to_string_lossy());
        let (name, client) = (key.name(), client.as_agent(key));
        let cache = Cache::new(&home.join("agents"), client.clone())
            .with_context(|| format!("cannot work in {}: set FARM_HOME to another folder", home.display()))?;
        secret
            .extend(["agents", "blobs", "sources", "farm.db", "farm.db-wal", "config.toml"].map(|own| home.join(own)));
        let others = Arc::new(OtherToolchains::new(&toolkit::folder(&home), !options.no_install));
        let machine = Machine {
            cache,
            others,
            toolkit_folder: toolkit::folder(&home),
            secret,
            sandboxed: offer.sandboxed,
            may_install: !options.no_install,
        };
        let offer = watch::Sender::new(offer);
        Ok(Self { name, offer, ready_file: duty.ready_file, client, toolkits, installations, gpus, machine })
    }

    /// An error is a fault of the farm. Whatever the revision did wrong is in the outcome.
    pub(crate) async fn carry_out(&self, assignment: &Assignment, stop: CancellationToken) -> anyhow::Result<Outcome> {
        let job: Job = from_json(&assignment.job_json)?;
        tracing::info!("{}", job.label());
        let wanted = &job.target().toolchain;
        let fits = |toolkit: &Toolkit| {
            toolkit.toolchain == *wanted || job.uses_gpu() && toolkit.toolchain.is(wanted.release())
        };
        let which =
            self.toolkits.iter().position(fits).with_context(|| format!("this agent has no CUDA {}", wanted.cuda))?;
        let installation = self.installations[which].clone();
        let provided = stop.run_until_cancelled(self.toolkit_for(&job, &self.toolkits[which], &stop)).await;
        let mut toolkit = match (provided.context("the job was stopped")?, &job) {
            (Ok(toolkit), _) => toolkit,
            (Err(error), Job::Build(_)) => {
                let nothing = build::lacking(format!("{error:#}"));
                return Ok(Outcome { installation: Some(installation), ..Outcome::undone(nothing) });
            }
            (Err(error), _) => return Err(error),
        };
        let device = assignment.gpu.and_then(|index| self.gpus.get(index as usize));
        // The job would fail, and a canary of this toolkit would then condemn a sound GPU.
        if let Some(device) = device.filter(|device| !device.can_run(&toolkit.toolchain)) {
            bail!(device.driver_is_too_old());
        }
        let mut added = job.target().case.config.libraries.clone();
        let (mut workspace, product) = loop {
            let mut workspace = Workspace::new(&self.machine, job.target(), &toolkit, device, stop.clone()).await?;
            let product = produce(&mut workspace, &job, assignment).await;
            let lack = match missing_library(&workspace, &product, &added) {
                None => break (workspace, product),
                Some(MissingLibrary::Other(name)) => anyhow!("the agent's CUDA toolkit lacks {name}: install it there"),
                Some(MissingLibrary::Installable(library)) => {
                    match self.with_libraries(&toolkit, vec![library]).await {
                        Err(error) => error,
                        Ok(fuller) => {
                            drop(workspace);
                            toolkit = fuller;
                            added.push(library);
                            continue;
                        }
                    }
                }
            };
            break (
                workspace,
                if let Job::Build(_) = job { Ok(build::lacking(format!("{lack:#}"))) } else { Err(lack) },
            );
        };
        if let Some((index, device)) = assignment.gpu.zip(device)
            && health::is_suspicious(&product)
            && !stop.is_cancelled()
        {
            match health::examine(&mut workspace, device).await {
                Ok(Some(why)) if !stop.is_cancelled() => {
                    tracing::error!("GPU {index} failed its canary, and gets no more jobs until a restart: {why}");
                    self.offer.send_modify(|offer| drop(offer.quarantined.insert(index, why.clone())));
                    return Err(workspace.with_log(anyhow!("the GPU failed its canary: {why}")));
                }
                Ok(None) => tracing::info!("GPU {index} passed its canary"),
                Ok(Some(_)) => {}
                Err(error) => tracing::warn!("cannot try the canary: {error:#}"),
            }
        }
        let product = product.map_err(|error| workspace.with_log(error))?;
        workspace.into_outcome(product, installation).await
    }

    /// The run's own toolkit, or the one that a probe asks for, with the libraries that the case names.
    async fn toolkit_for(&self, job: &Job, own: &Toolkit, stop: &CancellationToken) -> anyhow::Result<Toolkit> {
        let target = job.target();
        if let (Job::Build(_), Some(asked_for)) = (job, target.case.other_toolchain()) {
            let other = self.other_toolkit(target, asked_for, own, stop).await;
            return other.with_context(|| format!("{asked_for} cannot be had"));
        }
        self.with_libraries(own, target.case.config.libraries.clone()).await
    }

    async fn with_libraries(&self, toolkit: &Toolkit, wanted: Vec<Library>) -> anyhow::Result<Toolkit> {
        let own = toolkit.clone();
        let (folder, may_install) = (self.machine.toolkit_folder.clone(), self.machine.may_install);
        if wanted.is_empty() {
            return Ok(own);
        }
        tokio::task::spawn_blocking(move || own.with_libraries(&wanted, &folder, may_install)).await?
    }

    /// Installs it if need be, and makes sure that it can build for the target's architecture.
    async fn other_toolkit(
        &self,
        target: &Target,
        asked_for: &OtherToolchain,
        own: &Toolkit,
        stop: &CancellationToken,
    ) -> anyhow::Result<Toolkit> {
        let (others, asked_for, own) = (self.machine.others.clone(), asked_for.clone(), own.clone());
        let provided = tokio::task::spawn_blocking(move || others.provide(&asked_for, &own)).await?;
        let toolkit = provided.map_err(anyhow::Error::msg)?;
        let mut workspace = Workspace::new(&self.machine, target, &toolkit, None, stop.clone()).await?;
        build::toolchain_check::ensure_sound(&mut workspace, Depth::Whole).await?;
        Ok(toolkit)
    }
}

/// What the job has failed for want of. That is the farm's lack, and no fault of the revision.
fn missing_library(
    workspace: &Workspace,
    product: &anyhow::Result<Product>,
    added: &[Library],
) -> Option<MissingLibrary> {
    product.as_ref().ok()?.findings().next().filter(|_| workspace.target.case.config.form() != Form::Python)?;
    missing_libraries(workspace.log()).into_iter().find(|missing| match missing {
        MissingLibrary::Installable(library) => !added.contains(library) && !workspace.toolkit.has(*library),
        MissingLibrary::Other(_) => true,
    })
}

async fn produce(workspace: &mut Workspace<'_>, job: &Job, assignment: &Assignment) -> anyhow::Result<Product> {
    let trees = assignment.trees.iter().map(|(name, archive)| archive.parse().map(|it| (name.as_str(), it)));
    let trees: Trees = trees.collect::<Result<_, _>>()?;
    match job {
        Job::Build(build) => build::build(workspace, build, &trees).await,
        Job::Derive(job) => front_end::derive(workspace, job, &trees).await.map(Product::Derived),
        Job::Explain(explain) => explain::explain(workspace, explain).await,
        _ if job.uses_gpu() && workspace.device.is_none() => bail!("a GPU job came without a GPU"),
        Job::Execute(execute) => execute::execute(workspace, execute).await,
        Job::Ctest(ctest) => build::suite::real_ctest::run(workspace, ctest, &trees).await,
        Job::Time(time) => time::time(workspace, time).await,
    }
}
