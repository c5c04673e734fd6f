//! Fits a run's cases to the GPUs at hand.

use farm_model::{Arch, Run, Selected};
use std::sync::Arc;

/// What a suite is compiled for when nothing says.
const WITHOUT_A_GPU: &str = "sm_90";

/// A case is also built for each further GPU that it can be. A suite that names no architecture is built for what was
/// asked for, or else for those GPUs alone.
pub(super) fn choose(run: &mut Run) {
    let of_gpus = run.fleet.arches();
    let mut for_suites = if run.options.arches.is_empty() { of_gpus.clone() } else { run.options.arches.clone() };
    for_suites.retain(|arch| !arch.has_ptx());
    if for_suites.is_empty() {
        for_suites.push(WITHOUT_A_GPU.parse().expect("it is one"));
    }
    for Selected { case, .. } in &mut run.cases {
        let mut further: Vec<Arch> =
            if case.config.arch.is_empty() { for_suites.clone() } else { case.arches(&of_gpus) };
        further.retain(|arch| !case.config.arch.contains(arch));
        if !further.is_empty() {
            Arc::make_mut(case).config.arch.extend(further);
        }
    }
}
