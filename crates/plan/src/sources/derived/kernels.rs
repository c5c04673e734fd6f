//! Gives uses that have reached the change to nvcc. With a GPU, each must compute in a kernel what it does on the host,
//! and each that calls CUDA what it does at base.

use super::{
    confirm,
    jobs::{self, revisions},
};
use crate::{
    cell::Revisions,
    checks::{context::Side, coverage},
    ledger::{Ledger, Missing},
    oracle::{self, Tally},
    runnable::Runnable,
    sources::probes::relevance::chips_named_in,
};
use farm_model::{
    Arch, Built, CaseKind, Check, Depth, Digest, Execute, Executed, Run, Target,
    change::file_in,
    derived::{DERIVED, DerivedUse, Fact, KernelUse, Language, Runs},
    hunt::{Doubt, Question},
};
use farm_probes::uses::programs::{flags_for_kernels, in_kernels, in_one_round, number_in_a_program};
use std::sync::Arc;

/// A compiler tells of an error that several uses share only once each time.
const MOST_COMPILES: usize = 4;

#[derive(Clone)]
pub(crate) struct Program {
    uses: Arc<[KernelUse]>,
    arch: Arch,
}

/// Those that can run come first.
pub(crate) fn programs(run: &Run, uses: &[KernelUse]) -> Vec<Program> {
    let (light, heavy): (Vec<_>, Vec<_>) = uses.iter().cloned().partition(|it| it.definitions.is_empty());
    let mut all = Vec::new();
    if !light.is_empty() {
        let uses: Arc<[_]> = light.into();
        all.extend(arches(run).into_iter().map(|arch| Program { uses: uses.clone(), arch }));
    }
    for own in heavy {
        let arch =
            chips_named_in(&own.definitions).max().and_then(Arch::with_all_features).unwrap_or(oracle::arch_of(run));
        let is_wanted =
            run.options.arches.is_empty() || run.options.arches.iter().any(|it| it.capability() >= arch.capability());
        all.extend(
            is_wanted.then(|| Program { uses: [own].into(), arch: run.fleet.stand_in_for(arch).unwrap_or(arch) }),
        );
    }
    all.sort_by_key(|program| run.fleet.gpu_to_run(program.arch).is_none());
    all
}

pub(crate) fn examine<'a>(
    run: &'a Run,
    program: &Program,
    ledger: &mut Ledger<'a>,
    tally: &mut Tally,
) -> Result<(), Missing<'a>> {
    let Revisions { base: Some(base), head } = revisions(run) else { return Ok(()) };
    // A hunt holds the kernel against the host, whatever an older revision did.
    let is_alone = run.review.hunt.is_some();
    let base = if is_alone { head } else { base };
    let arch = program.arch;
    let gpu = run.fleet.gpu_to_run(arch);
    let mut left: Vec<_> = program.uses.iter().collect();
    for _ in 0..MOST_COMPILES {
        let target = target_for(run, &left, arch);
        let at_base = ledger.ask(run.build(&target, base))?;
        if at_base.code.is_none() {
            let blamed = blamed(&left, at_base);
            left.retain(|it| !blamed.contains(it));
            if blamed.is_empty() || left.is_empty() {
                break;
            }
            continue;
        }
        let at_head = ledger.ask(run.build(&target, head))?;
        let unbuilt = |it: &KernelUse| {
            suspect(it, if it.runs == Runs::OnTheHost { Fact::WellFormed } else { Fact::CompilesInAKernel })
        };
        let mut suspects: Vec<_> = blamed(&left, at_head).into_iter().map(unbuilt).collect();
        let lines = at_head.lines.as_ref().and_then(|blob| ledger.lines(blob)).into_iter().flatten();
        let reach =
            lines.filter_map(|(path, lines)| Some(coverage::at_head(file_in(&run.review.change, path)?, lines)));
        let reach: Vec<_> = reach.collect();
        let programs =
            [Side { source: base, built: at_base }, Side { source: head, built: at_head }].map(Side::program);
        match (gpu, programs) {
            (Some(gpu), [Some(old), Some(new)]) if is_alone || old.fingerprint != new.fingerprint => {
                let job = |program| Execute {
                    target: target.clone(),
                    program,
                    check: Check::Run,
                    gpu: Some(gpu.kind.clone()),
                    round: 0,
                };
                let sides = ledger.ask_all([old, new].map(job))?;
                for (number, &it) in left.iter().enumerate() {
                    if is_alone {
                        suspects.extend(unlike_the_host(it, number, sides[1], tally));
                    } else {
                        suspects.extend(loss(number, sides[0], sides[1]).map(|fact| suspect(it, fact)));
                    }
                }
                let runnable = Runnable::new(run, &target, true, &reach);
                ledger.offer(runnable.map(|it| Runnable { name: "a derived use".into(), ..it }));
                // In a hunt, only a kernel that has computed something gives a result.
                let uses_run = if is_alone { sides[1].results.len() } else { left.len() - suspects.len() };
                tally.count.run += uses_run;
                tally.count.compiled += left.len().saturating_sub(uses_run + suspects.len());
            }
            _ if at_head.code.is_some() => tally.count.compiled += left.len(),
            _ => {}
        }
        tally.reach.extend(reach.into_iter().filter(|_| arch == oracle::arch_of(run)));
        confirm::suspects(run, &suspects, arch, ledger, tally);
        break;
    }
    Ok(())
}

fn loss(number: usize, base: &Executed, head: &Executed) -> Option<Fact> {
    let name = number_in_a_program(number);
    let fails = |side: &Executed| side.findings.iter().any(|it| it.title.contains(&format!("({name})")));
    if base.results.get(&name).is_some_and(|at_base| head.results.get(&name) != Some(at_base)) {
        Some(Fact::ValueWithAGpu)
    } else {
        (fails(head) && !fails(base)).then_some(Fact::SameInAKernel)
    }
}

/// For a use with many sets of inputs. A difference that is in doubt becomes a question.
fn unlike_the_host(kernel: &KernelUse, number: usize, executed: &Executed, tally: &mut Tally) -> Option<DerivedUse> {
    let label = format!("({}, round ", number_in_a_program(number));
    let (round, what) = executed.findings.iter().find_map(|it| it.title.split_once(&label)?.1.split_once(") "))?;
    let round: usize = round.parse().ok()?;
    let failed = in_one_round(kernel, round)?;
    if round < kernel.rounds.sure.len() {
        return Some(suspect(&failed, Fact::SameInAKernel));
    }
    let code = format!("{}  // {what}", failed.code);
    tally.questions.push(Question { subject: failed.subject, doubt: Doubt::InAKernel, code });
    None
}

/// The run's first, and those of the others that the change names.
fn arches(run: &Run) -> Vec<Arch> {
    let wanted = if run.options.arches.is_empty() { &Arch::DEFAULT[..] } else { &run.options.arches };
    let mut all = vec![oracle::arch_of(run)];
    for &chip in run.review.sweep.iter().flat_map(|sweep| &sweep.chips_in_the_change) {
        // Code for a chip that is not asked for may be that of later ones too.
        let next = wanted.iter().copied().filter(|arch| arch.capability() >= chip).min();
        let own = Arch::of_gpu(chip).filter(|_| run.options.arches.is_empty()).or(next);
        all.extend(own.and_then(|arch| run.fleet.stand_in_for(arch)).or(next).filter(|arch| !all.contains(arch)));
    }
    all
}

fn target_for(run: &Run, uses: &[&KernelUse], arch: Arch) -> Target {
    let has_a_gpu = run.fleet.gpu_to_run(arch).is_some();
    let text = in_kernels(uses);
    let name = format!("{DERIVED}:kernels#{:.10}", Digest::of(text.as_bytes()).as_str());
    let mut case = jobs::case(run, name, text, &flags_for_kernels(uses), Check::Run);
    if let (CaseKind::Generated(generated), false) = (&mut case.kind, has_a_gpu) {
        generated.depth = Depth::DeviceCode;
        case.content = Digest::of_value(&(&case.content, generated.depth));
    }
    run.target(&case.into(), arch)
}

/// An error that is traced to none may be the first one's.
fn blamed<'u>(uses: &[&'u KernelUse], built: &Built) -> Vec<&'u KernelUse> {
    let traced: Vec<_> = built.blamed_probes.keys().filter_map(|&number| uses.get(number as usize).copied()).collect();
    if traced.is_empty() && built.code.is_none() { uses[..1].to_vec() } else { traced }
}

fn suspect(kernel: &KernelUse, fact: Fact) -> DerivedUse {
    DerivedUse {
        subject: kernel.subject.clone(),
        fact,
        code: kernel.code.clone(),
        program: in_kernels(&[kernel]),
        fuller_program: None,
        flags: flags_for_kernels(&[kernel]),
        more_headers: Vec::new(),
        language: Language::Cuda,
        taken_from: None,
        through: kernel.through.clone(),
        cause: format!("{fact:?} of {}", kernel.subject),
    }
}
