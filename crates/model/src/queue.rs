//! The queues through which jobs find agents. A queue stands for all that its jobs need.

use crate::{arch::Capability, digest::Digest, gpu::GpuKind, toolchain::Toolchain};
use serde::Serialize;
use std::{fmt, str::FromStr};

/// How far a job's code is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Trust {
    /// `--trusted`: it may run where there is no sandbox.
    pub unconfined: bool,
    pub merged: bool,
}

impl Trust {
    pub(crate) const LEVELS: [Trust; 4] = [
        Trust { unconfined: true, merged: true },
        Trust { unconfined: true, merged: false },
        Trust { unconfined: false, merged: true },
        Trust { unconfined: false, merged: false },
    ];
}

/// What a job needs of an agent.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum Need<'a> {
    Core(&'a Toolchain),
    Gpu { kind: &'a GpuKind, cuda: &'a str, alone: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Hardware {
    Core,
    Gpu(Capability),
}

/// Written like `sm_90/unmerged/3f9a`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Queue {
    pub hardware: Hardware,
    /// Whether its jobs' code is merged.
    pub merged: bool,
    /// A hash of the need and the trust.
    hash: String,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not the name of a queue")]
pub struct BadQueue(String);

impl Queue {
    pub fn new(need: Need, trust: Trust) -> Self {
        let hardware = match need {
            Need::Core(_) => Hardware::Core,
            Need::Gpu { kind, .. } => Hardware::Gpu(kind.capability),
        };
        let digest = Digest::of_value(&(need, trust));
        Self { hardware, merged: trust.merged, hash: digest.as_str()[..16].into() }
    }
}

impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Hardware::Core => f.write_str("core"),
            Hardware::Gpu(capability) => capability.fmt(f),
        }
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.hardware, if self.merged { "merged" } else { "unmerged" }, self.hash)
    }
}

impl FromStr for Queue {
    type Err = BadQueue;

    fn from_str(name: &str) -> Result<Self, BadQueue> {
        let bad = || BadQueue(name.into());
        let [hardware, tier @ ("merged" | "unmerged"), hash] = name.split('/').collect::<Vec<_>>()[..] else {
            return Err(bad());
        };
        let hardware = match hardware.strip_prefix("sm_") {
            Some(number) => Hardware::Gpu(Capability(number.parse().map_err(|_| bad())?)),
            None if hardware == "core" => Hardware::Core,
            None => return Err(bad()),
        };
        Ok(Self { hardware, merged: tier == "merged", hash: hash.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_its_queue_back() {
        let kind = GpuKind { capability: Capability(90), model: "H100".into(), driver: "580".into() };
        for trust in Trust::LEVELS {
            let queue = Queue::new(Need::Gpu { kind: &kind, cuda: "13.0", alone: true }, trust);
            assert_eq!(queue.to_string().parse::<Queue>().unwrap(), queue);
        }
        assert!("gpu/merged/1".parse::<Queue>().is_err());
    }
}
