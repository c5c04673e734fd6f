//! Whether a pool's agents have what the pool is for.

use crate::pool::{PoolSpec, Trust};
use farm_model::{Offer, UnusableGpu, fleet::NO_SANDBOX};

#[derive(Debug, PartialEq)]
pub(crate) struct Trouble {
    /// For the pool's condition.
    pub reason: &'static str,
    pub why: String,
}

pub(crate) fn trouble_of(pool: &PoolSpec, offer: &Offer) -> Option<Trouble> {
    let no_sandbox = !offer.sandboxed && pool.trust == Trust::Untrusted;
    let no_gpu = why_it_lacks_its_gpu(pool, offer).map(|why| Trouble { reason: "NoUsableGpu", why });
    no_gpu.or(no_sandbox.then(|| Trouble { reason: "NoSandbox", why: NO_SANDBOX.into() }))
}

/// The offer as runs are to see it: a GPU that the pool should have, and lacks, leaves them incomplete.
pub(crate) fn with_its_missing_gpu(pool: &PoolSpec, mut offer: Offer) -> Offer {
    if let Some(why) = why_it_lacks_its_gpu(pool, &offer) {
        offer.unusable = vec![UnusableGpu { capability: pool.capability(), why }];
    }
    offer
}

fn why_it_lacks_its_gpu(pool: &PoolSpec, offer: &Offer) -> Option<String> {
    let wanted = pool.capability()?;
    if offer.gpus.iter().any(|gpu| gpu.kind.capability == wanted) {
        return None;
    }
    let other = offer.gpus.first().map(|gpu| format!("the pool's node has {gpu}, and no {wanted}"));
    let known = offer.unusable.first().map(|gpu| gpu.why.clone()).or(other).or(offer.why_no_gpu.clone());
    Some(known.unwrap_or("the pool's agent has found none".into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use farm_model::{Capability, Gpu, GpuKind};

    #[test]
    fn a_pool_says_what_its_agent_lacks() {
        let builders = PoolSpec::default();
        let hopper = PoolSpec { compute_capability: Some("9.0".into()), ..PoolSpec::default() };
        let with = |number| {
            let kind = GpuKind { capability: Capability(number), model: "NVIDIA L4".into(), driver: "580".into() };
            Offer { sandboxed: true, gpus: vec![Gpu { kind, shared: false }], ..Offer::default() }
        };
        let no_driver = Offer { sandboxed: true, why_no_gpu: Some("no driver".into()), ..Offer::default() };
        let why = |pool, offer: &Offer| trouble_of(pool, offer).map(|trouble| trouble.why);
        assert_eq!([why(&hopper, &with(90)), why(&builders, &no_driver)], [None, None]);
        assert_eq!(why(&hopper, &with(89)).unwrap(), "the pool's node has L4 (sm_89), and no sm_90");
        assert_eq!(why(&hopper, &with_its_missing_gpu(&hopper, no_driver)).unwrap(), "no driver");
        assert_eq!(why(&builders, &Offer::default()).unwrap(), NO_SANDBOX);
    }
}
