//! Chooses the working uses that nvcc is to build for a GPU.

use super::batch::Screened;
use farm_model::derived::{KernelUse, PublicUser, Runs};
use farm_probes::{
    declarations::Place,
    uses::{
        programs::{self, Origin},
        search::{Batch, Candidate},
        twins,
    },
};

const MOST_FOR_KERNELS: usize = 32;
const MOST_FOR_A_HUNT: usize = 160;
/// As many as `farm::Inputs` holds.
const MOST_INPUTS: usize = 16;
const FOR_KERNELS_OF_A_NAME: usize = 4;
/// Each that calls CUDA needs a process of its own.
const MOST_THAT_CALL_CUDA: usize = 8;
/// A use that takes clang longer would take nvcc too long as a kernel.
const SECONDS_OF_A_LIGHT_USE: f64 = 0.08;

/// `seconds` are those that the batch has taken.
pub(super) fn keep(kept: &mut Vec<KernelUse>, subject: &PublicUser, batch: &Batch, at_base: &Screened, seconds: f64) {
    let is_light = seconds < 1.0 + SECONDS_OF_A_LIGHT_USE * batch.candidates.len() as f64;
    for (&number, facts) in at_base.facts.iter().filter(|_| !subject.is_new) {
        let candidate = &batch.candidates[number];
        let of_its_name = kept.iter().filter(|it: &&KernelUse| it.subject == candidate.name).count();
        if kept.len() >= MOST_FOR_KERNELS || of_its_name >= FOR_KERNELS_OF_A_NAME || candidate.code.is_a_type {
            continue;
        }
        let calls_cuda = facts.wants_a_gpu() || candidate.code.place == Place::Launch;
        let has_room = kept.iter().filter(|it| it.runs == Runs::OnTheHost).count() < MOST_THAT_CALL_CUDA;
        let runs = match candidate.code.place {
            Place::Device if is_light => Runs::InAKernel,
            _ if candidate.code.on_a_gpu.is_some() && of_its_name == 0 && has_room => Runs::OnTheHost,
            _ if !candidate.has_a_specified_value || !candidate.code.definitions.is_empty() => continue,
            _ if calls_cuda && has_room => Runs::OnTheHost,
            Place::Anywhere if is_light && facts.has_ended_well() => Runs::InAKernelAndOnTheHost,
            _ => continue,
        };
        let origin = Origin { subject: &candidate.name, through: &subject.through, flags: &[] };
        kept.push(programs::for_a_gpu(&candidate.code, runs, facts.ordinary_inputs(of_its_name), origin));
    }
}

/// A hunt takes those that compute with numbers, each with many inputs.
pub(super) fn keep_for_a_hunt(
    kept: &mut Vec<KernelUse>,
    subject: &PublicUser,
    batch: &Batch,
    own: &Screened,
    standard: &Screened,
) {
    for (&number, facts) in &own.facts {
        let Candidate { code, name, has_a_specified_value, .. } = &batch.candidates[number];
        let computes = code.inputs.iter().any(|it| !it.is_small) && code.inputs.len() <= MOST_INPUTS;
        let is_fit =
            code.place == Place::Anywhere && !code.is_a_type && *has_a_specified_value && facts.has_ended_well();
        let has_room = kept.len() < MOST_FOR_A_HUNT
            && kept.iter().filter(|it| it.subject == *name).count() < FOR_KERNELS_OF_A_NAME;
        if computes && is_fit && has_room {
            let origin = Origin { subject: name, through: &subject.through, flags: &[] };
            let rounds = twins::rounds_for_a_kernel(facts, standard.facts.get(&number), code);
            kept.push(programs::for_many_inputs(code, rounds, origin));
        }
    }
}
