//! What agents have to offer, and the queues through which jobs find them.

use crate::{
    Capability, Digest,
    toolchain::{Toolchain, Wish},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// GPUs that are equal in this give equal results.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GpuKind {
    pub capability: Capability,
    pub model: String,
    pub driver: String,
}

impl GpuKind {
    /// `H100` for "NVIDIA H100 80GB HBM3".
    pub fn short_name(&self) -> String {
        let words = self.model.split_whitespace().filter(|word| !matches!(*word, "NVIDIA" | "GeForce"));
        words.take_while(|word| !word.ends_with("GB")).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gpu {
    pub kind: GpuKind,
    /// Shared or sliced, and so unfit for timing.
    pub shared: bool,
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({}{})", self.kind.short_name(), self.kind.capability, if self.shared { ", shared" } else { "" })
    }
}

/// What one agent has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    pub build_slots: u32,
    pub toolchains: Vec<Toolchain>,
    pub gpus: Vec<Gpu>,
    pub sandboxed: bool,
    /// It takes no code that is unmerged.
    pub merged_only: bool,
    /// It does one job at a time, and none after one of unmerged code.
    pub single_use: bool,
    /// GPUs that failed their canary, by index, with the reason.
    pub quarantined: BTreeMap<u32, String>,
}

/// How far a job's code is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Trust {
    /// `--trusted`: it may run where there is no sandbox.
    pub unconfined: bool,
    pub merged: bool,
}

/// What a job needs of an agent.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum Need<'a> {
    Core(&'a Toolchain),
    Gpu { kind: &'a GpuKind, cuda: &'a str, alone: bool },
}

impl Need<'_> {
    /// Such as `sm_90/unmerged/3f9a`: the hardware, the trust, and a hash of all that is needed.
    pub fn queue(self, trust: Trust) -> String {
        let hardware = match self {
            Need::Core(_) => CORE.to_owned(),
            Need::Gpu { kind, .. } => kind.capability.to_string(),
        };
        let tier = if trust.merged { "merged" } else { "unmerged" };
        format!("{hardware}/{tier}/{:.16}", Digest::of_value(&(self, trust)).as_str())
    }
}

const CORE: &str = "core";

/// `core`, or a compute capability such as `sm_90`.
pub fn hardware_of(queue: &str) -> &str {
    queue.rsplit('/').nth(2).unwrap_or(CORE)
}

pub fn is_for_cores(queue: &str) -> bool {
    hardware_of(queue) == CORE
}

pub fn is_for_unmerged_code(queue: &str) -> bool {
    queue.rsplit('/').nth(1) == Some("unmerged")
}

impl Offer {
    /// The queues that a core (`None`) or one of the GPUs can serve.
    pub fn queues(&self, gpu: Option<&Gpu>) -> Vec<String> {
        let mut needs = Vec::new();
        for toolchain in &self.toolchains {
            let Some(Gpu { kind, shared }) = gpu else {
                needs.extend((self.build_slots > 0).then_some(Need::Core(toolchain)));
                continue;
            };
            let need = |alone| Need::Gpu { kind, cuda: toolchain.release(), alone };
            needs.push(need(false));
            needs.extend((!shared).then(|| need(true)));
        }
        let levels = [true, false].map(|unconfined| [true, false].map(|merged| Trust { unconfined, merged }));
        let taken = || levels.iter().flatten().filter(|trust| self.takes(**trust));
        needs.iter().flat_map(|need| taken().map(|&trust| need.queue(trust))).collect()
    }

    fn takes(&self, trust: Trust) -> bool {
        (self.sandboxed || trust.unconfined) && (trust.merged || !self.merged_only)
    }

    /// With their indexes.
    pub fn healthy_gpus(&self) -> impl Iterator<Item = (u32, &Gpu)> {
        (0..).zip(&self.gpus).filter(|(index, _)| !self.quarantined.contains_key(index))
    }

    pub fn described_gpus(&self) -> Vec<String> {
        let described = (0..).zip(&self.gpus).map(|(index, gpu)| match self.quarantined.get(&index) {
            Some(why) => format!("{gpu} in quarantine: {why}"),
            None => gpu.to_string(),
        });
        described.collect()
    }

    pub fn all_queues(&self) -> Vec<String> {
        self.healthy_gpus().map(|(_, gpu)| Some(gpu)).chain([None]).flat_map(|gpu| self.queues(gpu)).collect()
    }
}

/// The farm as it was when a run began. Keeping it makes the run a function of its outcomes alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fleet {
    pub toolchain: Toolchain,
    pub build_slots: u32,
    pub gpus: Vec<Gpu>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoFleet {
    #[error("no agent that can build is connected: start one with `farm-agent --controller URL`")]
    NoBuilder,
    #[error("no agent has this toolchain: start one with `farm-agent {0}`, or see `farmctl agents`")]
    NoToolkit(String),
    #[error(
        "no agent can sandbox jobs (see `farmctl doctor`). If you trust this code as you would your own, \
         pass --trusted"
    )]
    NoSandbox,
    #[error("every agent takes merged code only: start one without --merged-only, or add an untrusted pool")]
    MergedOnly,
}

impl Fleet {
    /// Picks the toolchain with the most cores behind it, and the GPUs that can run its programs.
    pub fn choose(offers: &[Offer], wish: &Wish, trust: Trust) -> Result<Self, NoFleet> {
        let eligible: Vec<_> = offers.iter().filter(|offer| offer.takes(trust)).collect();
        let slots = |toolchain: &Toolchain| -> u32 {
            eligible.iter().filter(|offer| offer.toolchains.contains(toolchain)).map(|offer| offer.build_slots).sum()
        };
        let builders = eligible.iter().filter(|offer| offer.build_slots > 0);
        let matching = builders.flat_map(|offer| &offer.toolchains).filter(|toolchain| wish.is_met_by(toolchain));
        let mut distinct = Vec::new();
        for toolchain in matching {
            distinct.extend((!distinct.contains(&toolchain)).then_some(toolchain));
        }
        // Reversed, so that among equals an agent's first toolkit wins.
        let Some(toolchain) = distinct.into_iter().rev().max_by_key(|toolchain| slots(toolchain)) else {
            return Err(match () {
                () if eligible.is_empty() && offers.iter().any(|offer| offer.sandboxed) => NoFleet::MergedOnly,
                () if eligible.is_empty() && !offers.is_empty() => NoFleet::NoSandbox,
                () if eligible.iter().any(|offer| offer.build_slots > 0) => NoFleet::NoToolkit(wish.flags().join(" ")),
                () => NoFleet::NoBuilder,
            });
        };
        let runners = eligible.iter().filter(|offer| offer.toolchains.iter().any(|t| t.is(toolchain.release())));
        let mut gpus: Vec<_> = runners.flat_map(|offer| offer.healthy_gpus().map(|(_, gpu)| gpu.clone())).collect();
        gpus.sort();
        gpus.dedup();
        Ok(Self { toolchain: toolchain.clone(), build_slots: slots(toolchain), gpus })
    }

    /// The GPU for an architecture; one that is fit for timing, if there is one.
    pub fn gpu_for(&self, capability: Capability) -> Option<&Gpu> {
        self.gpus.iter().filter(|gpu| gpu.kind.capability == capability).min_by_key(|gpu| gpu.shared)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRANGER: Trust = Trust { unconfined: false, merged: false };
    const OWN: Trust = Trust { unconfined: true, merged: false };

    fn cuda(version: &str) -> Wish {
        Wish { cuda: Some(version.into()), ..Wish::default() }
    }

    fn offer(cuda: &str, gpu: Option<(u32, bool)>, sandboxed: bool) -> Offer {
        let gpu = gpu.map(|(number, shared)| Gpu {
            kind: GpuKind {
                capability: Capability(number),
                model: "NVIDIA H100 80GB HBM3".into(),
                driver: "580".into(),
            },
            shared,
        });
        let toolchains = vec![Toolchain { cuda: cuda.into(), host: Default::default(), compiler: None }];
        Offer { build_slots: 2, toolchains, gpus: gpu.into_iter().collect(), sandboxed, ..Offer::default() }
    }

    #[test]
    fn gpus_count_only_with_the_chosen_toolkit() {
        let offers = [offer("13.0.88", Some((100, false)), true), offer("12.9.86", Some((90, false)), true)];
        let fleet = Fleet::choose(&offers, &cuda("13.0"), STRANGER).unwrap();
        assert_eq!(fleet.gpu_for(Capability(100)).unwrap().kind.short_name(), "H100");
        assert_eq!((fleet.gpu_for(Capability(90)), fleet.gpu_for(Capability(120))), (None, None));
        assert!(matches!(Fleet::choose(&offers, &cuda("13.1"), STRANGER), Err(NoFleet::NoToolkit(_))));
    }

    #[test]
    fn an_agent_without_a_sandbox_gets_only_trusted_work() {
        let bare = [offer("13.0.88", None, false)];
        assert!(matches!(Fleet::choose(&bare, &Wish::default(), STRANGER), Err(NoFleet::NoSandbox)));
        let fleet = Fleet::choose(&bare, &Wish::default(), OWN).unwrap();
        let serves = |trust| bare[0].all_queues().contains(&Need::Core(&fleet.toolchain).queue(trust));
        assert!(serves(OWN) && !serves(STRANGER));
    }

    #[test]
    fn an_agent_for_merged_code_gets_no_other() {
        let picky = [Offer { merged_only: true, ..offer("13.0.88", Some((90, false)), true) }];
        assert!(matches!(Fleet::choose(&picky, &Wish::default(), STRANGER), Err(NoFleet::MergedOnly)));
        assert!(!picky[0].all_queues().iter().any(|queue| is_for_unmerged_code(queue)));
    }

    #[test]
    fn a_shared_gpu_serves_no_timing_queue() {
        let shared = offer("13.0.88", Some((90, true)), true);
        let need = |alone| Need::Gpu { kind: &shared.gpus[0].kind, cuda: "13.0", alone }.queue(STRANGER);
        assert!(shared.all_queues().contains(&need(false)));
        assert!(!shared.all_queues().contains(&need(true)));
    }
}
