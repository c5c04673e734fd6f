//! Builds only the device code for an architecture that no GPU will run, and takes the host half from the same case's
//! build for another, its lead. Wherever that could hide something, the cell is built whole after all.

use crate::ledger::{Ledger, Missing};
use farm_model::{Arch, Build, Built, Case, Code, Depth, Digest, Equipment, Reason, Run, Source, Stages, Target};
use farm_toolchain::target::can_stop_early;
use std::sync::Arc;

/// What stands for the whole builds.
pub(crate) struct Joined {
    pub base: Built,
    pub head: Built,
}

/// A build that went through in steps.
#[derive(Clone, Copy)]
struct Half<'a> {
    built: &'a Built,
    code: &'a Code,
    stages: &'a Stages,
}

/// The architecture whose host half `arch` may share. `own` are all that the case is built for.
pub(crate) fn lead_for(run: &Run, case: &Arc<Case>, arch: Arch, own: &[Arch]) -> Option<Arch> {
    let has_gpu = run.fleet.gpu_to_run(arch).is_some();
    // Whether the program is the same decides the verdict there.
    let is_counted_on = run.options.require.iter().any(|required| required.capability() == arch.capability())
        || run.fleet.why_no_gpu(arch.capability()) != Reason::NoGpu;
    let can_share = can_stop_early(&run.target(case, arch));
    let lead = run.lead_among(own)?;
    (can_share && !run.options.no_skip && !has_gpu && !is_counted_on && lead != arch).then_some(lead)
}

/// `None` if the cell needs whole builds.
pub(crate) fn build<'a>(
    run: &Run,
    case: &Arc<Case>,
    arch: Arch,
    lead: Arch,
    [base, head]: [&Source; 2],
    ledger: &mut Ledger<'a>,
) -> Result<Option<Joined>, Missing<'a>> {
    let job = |arch, source: &Source, depth| run.build(&run.target(case, arch), source).as_far_as(depth);
    let both = |arch, depth| [base, head].map(|source| job(arch, source, depth));

    let Some(hosts) = halves(ledger, both(lead, Depth::Whole))? else { return Ok(None) };
    let runs_on_a_core = |host: &Half| {
        let checks = case.checks(host.code.program.is_some().then_some(host.code.uses_gpu));
        checks.iter().any(|check| check.equipment() == Equipment::Core)
    };
    if hosts.iter().any(runs_on_a_core) {
        return Ok(None);
    }
    let Some(devices) = halves(ledger, both(arch, Depth::DeviceCode))? else { return Ok(None) };
    if has_unseen_host_code(hosts, devices) && ledger.ask(job(arch, head, Depth::Whole))?.code.is_none() {
        return Ok(None);
    }
    Ok(Some(Joined { base: join(hosts[0], devices[0]), head: join(hosts[1], devices[1]) }))
}

/// The builds with PTX for a later GPU hold the architecture's own code too. `None` if either has failed.
pub(crate) fn from_stand_in<'a>(
    run: &Run,
    stand_in: &Target,
    sources: [&Source; 2],
    ledger: &mut Ledger<'a>,
) -> Result<Option<Joined>, Missing<'a>> {
    // The stand-in's own cell tells of its compile time.
    let without_its_time = |built: &Built| built.code.is_some().then(|| Built { cpu_seconds: None, ..built.clone() });
    let sides = of_both(ledger, sources.map(|source| run.build(stand_in, source)), without_its_time)?;
    Ok(sides.map(|[base, head]| Joined { base, head }))
}

/// Base and head, unless either has failed.
fn halves<'a>(ledger: &mut Ledger<'a>, jobs: [Build; 2]) -> Result<Option<[Half<'a>; 2]>, Missing<'a>> {
    let half = |built: &'a Built| Some(Half { built, code: built.code.as_ref()?, stages: built.stages.as_deref()? });
    of_both(ledger, jobs, half)
}

/// What `take` gives for base and head. `None` if it gives nothing for either, or the farm has no build.
fn of_both<'a, T>(
    ledger: &mut Ledger<'a>,
    jobs: [Build; 2],
    take: impl Fn(&'a Built) -> Option<T>,
) -> Result<Option<[T; 2]>, Missing<'a>> {
    match ledger.ask_all(jobs) {
        Ok(sides) => Ok(take(sides[0]).zip(take(sides[1])).map(Into::into)),
        Err(Missing::Pending) => Err(Missing::Pending),
        Err(_) => Ok(None),
    }
}

/// Whether the change has altered host code that the lead's host compiler, or this architecture's device compiler,
/// has not seen. That one parses host code too, with this architecture's constants.
fn has_unseen_host_code(hosts: [Half; 2], devices: [Half; 2]) -> bool {
    let change =
        |[base, head]: [Half; 2]| head.stages.host_text.sum_of_lines.wrapping_sub(base.stages.host_text.sum_of_lines);
    let [base, head] = devices.map(|half| half.stages);
    let differs_from_the_leads = change(hosts) != change(devices);
    let is_hidden_from_the_device = base.host_text.host_only_lines != head.host_text.host_only_lines;
    base.reusable.tokens != head.reusable.tokens && (differs_from_the_leads || is_hidden_from_the_device)
}

/// Its program is the lead's, which is run only to see that it asks for a GPU.
fn join(host: Half, device: Half) -> Built {
    let of_host = host.code.beside_kernels.as_ref().map_or(&host.code.fingerprint, |rest| &rest.fingerprint);
    let code = Code {
        fingerprint: Digest::of_value(&(of_host, &device.stages.device_code)),
        program: host.code.program.clone(),
        uses_gpu: host.code.uses_gpu,
        ..device.code.clone()
    };
    Built { code: Some(code), cpu_seconds: None, ..device.built.clone() }
}
