//! Tries uses of some public names at one revision, and holds each against its twins.

use super::{
    attempt::summary,
    batch::{Bench, Look, Screened},
    driver::Clang,
    for_a_gpu,
    precompiled::{self, Precompiled},
};
use crate::workspace::Workspace;
use farm_model::{
    derived::{Attempt, BASE, Ending, Fact, Tried},
    hunt::Question,
    marks::Marks,
    symbols::is_one_function,
};
use farm_probes::{
    declarations::{Api, Declaration},
    uses::{
        code::Use,
        facts::Round,
        hints::Hints,
        programs::{self, Origin},
        screen,
        search::{Batch, Lesson, Search},
        twins::{self, Mismatch},
    },
};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

/// Of each batch, so many uses are evaluated at compile time, each with the inputs of so many rounds.
const CONSTANT_USES: usize = 4;
const CONSTANT_ROUNDS: usize = 12;
/// A job ends once it has run no use with inputs for so long, or for twice as long while a subject is untried.
const PATIENCE: Duration = Duration::from_secs(8);
/// Further sets of inputs for a use that takes any number.
const ROUNDS_AT_THE_EDGES: u32 = 600;

struct Judge<'j> {
    attempt: &'j Attempt,
    api: &'j Api<'j>,
    tried: Tried,
}

/// A use that its twin disagrees with, or that fails and has none.
struct Odd {
    number: usize,
    twin: Use,
    fact: Fact,
    mismatch: Mismatch,
}

pub(super) async fn attempt(
    workspace: &mut Workspace<'_>,
    mut clang: Clang,
    attempt: &Attempt,
    hints: &Hints,
    seconds: u32,
) -> anyhow::Result<Tried> {
    let deadline = Instant::now() + Duration::from_secs(seconds.into());
    let mut declarations: Vec<Declaration> = serde_json::from_slice(&workspace.get(&attempt.api).await?)?;
    clang.flags.clone_from(&attempt.flags);
    let Precompiled { files, mut failed, .. } =
        precompile(workspace, &mut clang, attempt, screen::headers_for(attempt, &declarations, hints)).await?;
    failed.retain(|header, _| attempt.subjects.iter().any(|it| it.header == *header));
    declarations.retain(|declaration| files.contains(&declaration.span.file));
    let api = Api::new(&declarations);
    let mut judge = Judge { attempt, api: &api, tried: Tried { unparsed: failed, ..Tried::default() } };
    let mut search = Search::new(&api, hints, attempt);
    let mut bench = Bench { workspace, clang: &clang, numbers: &hints.numbers, deadline, marks: Marks::default() };
    bench.prepare(ROUNDS_AT_THE_EDGES).await?;
    let mut last_run_with_inputs = Instant::now();
    while let Some(batch) = tokio::task::block_in_place(|| search.next_batch()) {
        let began = Instant::now();
        let uses = batch.candidates.iter().map(|candidate| &candidate.code).enumerate().collect();
        let mut own = bench.screen(BASE, uses, Look::Run).await?;
        let subject = batch.subject.map(|index| &attempt.subjects[index]);
        let reached = BTreeSet::from_iter(subject.map(|subject| subject.name.clone()));
        let name = subject.map_or("objects for other uses", |subject| &subject.name);
        bench.workspace.note(&summary(name, &batch, &own, &search));
        let mut with_twins = BTreeSet::new();
        if let Some(subject) = subject.filter(|_| !own.facts.is_empty()) {
            let standard = judge.examine(&mut bench, &batch, &mut own).await?;
            for_a_gpu::keep_for_a_hunt(&mut judge.tried.for_kernels, subject, &batch, &own, &standard);
            with_twins.extend(standard.facts.into_keys());
        }
        let seconds = began.elapsed().as_secs_f64();
        search.learn(&batch, Lesson { facts: &own.facts, reached, pioneers: &BTreeSet::new(), seconds });
        search.keep_to_twins(&batch, &with_twins);
        if let Some(index) = batch.subject.filter(|_| judge.tried.suspects.iter().any(|it| it.subject == name)) {
            search.close(index);
        }
        let takes_inputs = |number: &usize| !batch.candidates[*number].code.inputs.is_empty();
        if subject.is_some() && own.facts.iter().any(|(number, facts)| facts.has_ended_well() && takes_inputs(number)) {
            last_run_with_inputs = Instant::now();
        }
        let patience = if search.untried().next().is_some() { 2 * PATIENCE } else { PATIENCE };
        if last_run_with_inputs.elapsed() > patience {
            break;
        }
        if Instant::now() >= deadline {
            judge.tried.ending = Ending::OutOfTime;
            break;
        }
    }
    Ok(judge.tried)
}

/// As plain C++ if that works: for CUDA, clang replaces parts of the standard library with cruder ones.
async fn precompile(
    workspace: &mut Workspace<'_>,
    clang: &mut Clang,
    attempt: &Attempt,
    own: Vec<String>,
) -> anyhow::Result<Precompiled> {
    let headers = [own, twins::STANDARD_HEADERS.map(String::from).into()].concat();
    let may_be_for_cuda = std::mem::replace(&mut clang.is_for_cuda, false);
    let plain = precompiled::make(workspace, clang, BASE, headers.clone()).await?;
    if !may_be_for_cuda || attempt.subjects.iter().all(|it| plain.headers.contains(&it.header)) {
        return Ok(plain);
    }
    clang.is_for_cuda = true;
    precompiled::make(workspace, clang, BASE, headers).await
}

impl Judge<'_> {
    /// Gives what the twins in the standard library have done.
    async fn examine(
        &mut self,
        bench: &mut Bench<'_, '_>,
        batch: &Batch,
        own: &mut Screened,
    ) -> anyhow::Result<Screened> {
        let have_run = own.facts.values().filter(|facts| facts.has_ended_well()).count();
        self.tried.count.run += have_run;
        self.tried.count.compiled += own.facts.len() - have_run;
        self.tried.count.unsupported += batch.candidates.len() - own.facts.len();
        let specified = own.facts.keys().filter(|&&number| batch.candidates[number].has_a_specified_value);
        let twin_of = |&number: &usize| {
            let candidate = &batch.candidates[number];
            Some((number, twins::in_the_standard(&candidate.code, &candidate.name, self.api)?))
        };
        let twins: BTreeMap<_, _> = specified.filter_map(twin_of).collect();
        let mut standard =
            bench.screen(BASE, twins.iter().map(|(&number, twin)| (number, twin)).collect(), Look::RunTwins).await?;
        let mut odd = against_the_standard(batch, own, &twins, &standard);
        if odd.iter().any(|it| it.fact == Fact::AsInTheStandard) {
            bench.keep_steady_rounds(own).await?;
            bench.keep_steady_rounds(&mut standard).await?;
            odd = against_the_standard(batch, own, &twins, &standard);
        }
        odd.extend(against_compile_time(bench, batch, own).await?);
        odd.retain(|it| !twins::starts_from_a_result(&batch.candidates[it.number].code, self.api));
        odd.sort_by_key(|it| batch.candidates[it.number].unusual_choices);
        odd.iter().for_each(|it| self.note(batch, it));
        Ok(standard)
    }

    /// One suspect or one question stands for each public name.
    fn note(&mut self, batch: &Batch, odd: &Odd) {
        let candidate = &batch.candidates[odd.number];
        let name = &candidate.name;
        let origin = Origin { subject: name, through: name, flags: &self.attempt.flags };
        let derived = programs::of_mismatch(&candidate.code, &odd.twin, odd.fact, &odd.mismatch, origin);
        let Tried { suspects, questions, .. } = &mut self.tried;
        match odd.mismatch.doubt {
            _ if suspects.iter().any(|it| is_one_function(&it.subject, name)) => {}
            None => suspects.push(derived),
            Some(_) if questions.iter().any(|it| is_one_function(&it.subject, name)) => {}
            Some(doubt) => questions.push(Question { subject: derived.subject, doubt, code: derived.code }),
        }
    }
}

fn against_the_standard(batch: &Batch, own: &Screened, twins: &BTreeMap<usize, Use>, standard: &Screened) -> Vec<Odd> {
    let mut all = Vec::new();
    for (&number, facts) in &own.facts {
        let candidate = &batch.candidates[number];
        all.extend(match standard.facts.get(&number) {
            Some(of_twin) => twins::mismatch(facts, of_twin, &candidate.code, &candidate.name).map(|mismatch| Odd {
                number,
                twin: twins[&number].clone(),
                fact: Fact::AsInTheStandard,
                mismatch,
            }),
            // A function that is declared and never defined fails at its call here.
            None if candidate.unusual_choices > 0 || own.lacks_symbols => None,
            None => twins::failure(facts, &candidate.code).map(|mismatch| Odd {
                number,
                twin: Use::default(),
                fact: Fact::Sound,
                mismatch,
            }),
        });
    }
    all
}

async fn against_compile_time(bench: &mut Bench<'_, '_>, batch: &Batch, own: &Screened) -> anyhow::Result<Vec<Odd>> {
    let is_fit = |code: &Use| !code.is_a_type && code.arrays.is_empty() && !code.inputs.is_empty();
    let constant = own.facts.iter().filter(|(number, facts)| {
        let candidate = &batch.candidates[**number];
        facts.is_a_constant_expression() && candidate.has_a_specified_value && is_fit(&candidate.code)
    });
    let mut rounds: Vec<(usize, &Round, Use)> = Vec::new();
    for (&number, facts) in constant.take(CONSTANT_USES) {
        let sound: Vec<_> = facts.rounds.values().filter(|round| round.has_ended_well()).collect();
        let sound = twins::evenly_spaced(sound, CONSTANT_ROUNDS);
        let code = &batch.candidates[number].code;
        rounds.extend(sound.map(|round| (number, round, twins::at_compile_time(code, &round.inputs))));
    }
    let constants =
        bench.screen(BASE, rounds.iter().map(|(.., twin)| twin).enumerate().collect(), Look::RunTwins).await?;
    let mut all = Vec::new();
    for (place, (number, round, twin)) in rounds.into_iter().enumerate() {
        let Some(constant) = constants.facts.get(&place).and_then(|facts| facts.rounds.get(&0)) else { continue };
        let candidate = &batch.candidates[number];
        let mismatch = twins::mismatch_of_rounds(round, constant, &candidate.code, &candidate.name);
        let of_the_result = mismatch.filter(|it| matches!(it.symptom, twins::Symptom::Value { place: 0, .. }));
        all.extend(of_the_result.map(|mismatch| Odd { number, twin, fact: Fact::SameAtCompileTime, mismatch }));
    }
    Ok(all)
}
