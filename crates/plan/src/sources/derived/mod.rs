//! Probes that come from the change: uses that clang derives from its declarations, and the repository's own tests
//! that name those.

pub(super) mod attempts;
pub(super) mod confirm;
mod intent;
pub(super) mod jobs;
pub(super) mod kernels;

use crate::{
    budget::Phase,
    cell::reason_for,
    checks::coverage,
    ledger::{Ledger, Missing},
    oracle::{self, Compared, Tally},
    work::{Backlog, Gathered, Opened, Part, Situation, WorkSource},
};
use farm_model::{
    Arch, Detail, Job, Note, Reason, Run,
    change::file_in,
    derived::{
        Attempt, ChangeMap, Configuration, DERIVED, Derived, Ending, Inquiry, PublicUser, Reached, Reaching, Seed,
        Tried,
    },
};
use jobs::{WRONG_ANSWER, derivation};
use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

/// A job ends soon after its first suspect. So often another goes on with the declarations that are not settled.
const MOST_RESTARTS: usize = 4;
const NAMES_FOR_SEEDS: usize = 12;
const SEEDS_FOR_A_CORE: isize = 4;
const COST_OF_A_CUDA_SEED: isize = 6;
/// Tests are compiled until so many in a row have not worked at base.
const MOST_UNSUPPORTED_SEEDS: usize = 4;

pub(super) fn sources(run: &Run) -> Vec<Box<dyn WorkSource>> {
    let source = Derivations {
        arch: oracle::arch_of(run),
        pieces: vec![Piece::Map],
        due: vec![0],
        in_turn: VecDeque::new(),
        share_of_an_attempt: 0.0,
        unsupported_seeds: 0,
        tallies: BTreeMap::new(),
        reached: Reached::default(),
        reaching: BTreeMap::new(),
    };
    Vec::from_iter(run.review.derives_from_its_change().then(|| Box::new(source) as _))
}

#[derive(Clone)]
enum Piece {
    Map,
    Try { attempt: Arc<Attempt>, restarts: usize },
    Kernels(kernels::Program),
    FindSeeds(Inquiry),
    Seed(Seed),
}

struct Derivations {
    arch: Arch,
    /// By part.
    pieces: Vec<Piece>,
    due: Vec<Part>,
    in_turn: VecDeque<Part>,
    share_of_an_attempt: f64,
    unsupported_seeds: usize,
    /// Of the parts that have finished.
    tallies: BTreeMap<Part, Tally>,
    reached: Reached,
    reaching: Reaching,
}

/// The repository's own CI runs its tests too, so they get a small part of the time.
fn affordable<'s>(seeds: &'s [Seed], run: &Run) -> impl Iterator<Item = &'s Seed> {
    let mut left = SEEDS_FOR_A_CORE * run.fleet.build_slots as isize;
    seeds.iter().take_while(move |seed| {
        left -= if seed.path.ends_with(".cu") { COST_OF_A_CUDA_SEED } else { 1 };
        left >= 0
    })
}

impl Derivations {
    /// Gives the pieces that follow from it, once the ledger wants no more.
    fn examine<'a>(
        &mut self,
        piece: &Piece,
        now: &Situation<'a>,
        ledger: &mut Ledger<'a>,
        tally: &mut Tally,
    ) -> Result<Vec<Piece>, Missing<'a>> {
        let run = now.run;
        match piece {
            Piece::Map => {
                let map = jobs::map_of(run, ledger);
                let configurations = jobs::configurations(run, ledger)?;
                Ok(self.take_map(run, map?, configurations))
            }
            Piece::Try { attempt, restarts } => {
                let seconds = attempts::seconds(now, attempt, self.share_of_an_attempt);
                let Derived::Tried(tried) = jobs::ask(run, Inquiry::Try(attempt.clone()), seconds, ledger)? else {
                    return Err(WRONG_ANSWER);
                };
                self.take_reach(run, tried, tally);
                let settled = confirm::suspects(run, &tried.suspects, self.arch, ledger, tally);
                if tried.ending != Ending::AtItsSuspects {
                    let programs = kernels::programs(run, &tried.for_kernels).into_iter().rev();
                    return Ok(programs.map(Piece::Kernels).collect());
                }
                let mut rest = (**attempt).clone();
                rest.ignored.extend(tried.suspects.iter().map(|it| it.cause.clone()));
                rest.subjects.retain(|it| !settled.contains(&it.through) && !tried.broken_headers.contains(&it.header));
                rest.configurations.retain(|own| rest.subjects.iter().any(|it| it.name == own.name));
                rest.subjects.sort_by_key(|it| tried.reaching.contains_key(&it.name));
                let goes_on = !rest.subjects.is_empty() && *restarts < MOST_RESTARTS;
                Ok(Vec::from_iter(goes_on.then(|| Piece::Try { attempt: rest.into(), restarts: restarts + 1 })))
            }
            Piece::Kernels(program) => kernels::examine(run, program, ledger, tally).map(|()| Vec::new()),
            Piece::FindSeeds(inquiry) => match jobs::ask(run, inquiry.clone(), 0, ledger) {
                Ok(Derived::Seeds(seeds)) => Ok(affordable(seeds, run).cloned().map(Piece::Seed).collect()),
                // A clone need not hold the tests, and the check does not rest on them.
                _ => Ok(Vec::new()),
            },
            Piece::Seed(seed) => self.try_seed(run, seed, ledger, tally).map(|()| Vec::new()),
        }
    }

    fn take_map(&mut self, run: &Run, map: &ChangeMap, configurations: &[Configuration]) -> Vec<Piece> {
        self.reached.changed = Some(map.changed.clone());
        self.reached.unparsed.clone_from(&map.unparsed);
        let attempts = attempts::of(run, map, configurations);
        self.share_of_an_attempt = attempts::share(run, map, configurations) / attempts.len().max(1) as f64;
        let mut pieces: Vec<_> =
            attempts.into_iter().map(|attempt| Piece::Try { attempt: attempt.into(), restarts: 0 }).collect();
        let old = map.subjects.iter().filter(|subject| !subject.is_new);
        let nearest_member = |it: &PublicUser| {
            it.members.iter().min_by_key(|(_, distance)| **distance).map(|(name, _)| format!("{}::{name}", it.name))
        };
        let names: Vec<_> =
            old.flat_map(|it| nearest_member(it).into_iter().chain([it.name.clone()])).take(NAMES_FOR_SEEDS).collect();
        let tests = derivation(run).tests.as_ref().filter(|_| !names.is_empty());
        pieces.extend(tests.map(|tests| {
            Piece::FindSeeds(Inquiry::FindSeeds { tests: tests.base.clone().into(), names, wanted: Vec::new() })
        }));
        pieces
    }

    fn take_reach(&mut self, run: &Run, tried: &Tried, tally: &mut Tally) {
        self.reached.reached.extend(tried.reached.iter().cloned());
        for (name, reaches) in &tried.reaching {
            self.reaching.entry(name.clone()).or_default().extend(reaches.iter().cloned());
        }
        self.reached.lines.merge(tried.lines_run.clone());
        self.reached.untried.extend(tried.untried.iter().cloned());
        self.reached.uncompiled.extend(tried.unparsed.clone());
        tally.count += tried.count;
        let reach = tried
            .lines
            .iter()
            .filter_map(|(path, lines)| Some(coverage::at_head(file_in(&run.review.change, path)?, lines)));
        tally.reach.extend(reach);
    }

    fn try_seed<'a>(
        &mut self,
        run: &'a Run,
        seed: &Seed,
        ledger: &mut Ledger<'a>,
        tally: &mut Tally,
    ) -> Result<(), Missing<'a>> {
        let Some(tests) = &derivation(run).tests else { return Ok(()) };
        let compared = oracle::compare(
            run,
            jobs::case_of_seed(run, seed, &tests.base).into(),
            self.arch,
            jobs::revisions(run),
            ledger,
        );
        match &compared {
            Compared::Pending => {}
            Compared::Unsupported => self.unsupported_seeds += 1,
            Compared::Same(_) | Compared::Broken(_) | Compared::Unfinished(_) => self.unsupported_seeds = 0,
        }
        if let Compared::Broken(cell) = &compared {
            ledger.go_on_to_confirm();
            let refused =
                cell.checks.iter().flat_map(|it| &it.findings).find(|(_, error)| run.review.refusals.explain(error));
            if intent::is_updated(run, seed, ledger)? {
                tally.notes.push(Note::Intended { subject: String::new(), test: seed.path.clone() });
                return Ok(());
            } else if let Some((_, error)) = refused {
                tally.notes.push(Note::Refused { probe: seed.path.clone(), error: error.clone() });
                return Ok(());
            }
        }
        tally.add(compared);
        Ok(())
    }

    /// Takes the parts that have not begun off the list.
    fn leave_out(&mut self, is_left_out: impl Fn(&Piece) -> bool) {
        for part in std::mem::take(&mut self.in_turn) {
            if !is_left_out(&self.pieces[part]) {
                self.in_turn.push_back(part);
                continue;
            }
            self.note_as_untried(&self.pieces[part].clone());
            self.tallies.insert(part, Tally::default());
        }
    }

    fn note_as_untried(&mut self, piece: &Piece) {
        if let Piece::Try { attempt, restarts: 0 } = piece
            && attempt.shard == 0
        {
            self.reached.untried.extend(attempt.subjects.iter().map(|subject| subject.through.clone()));
        }
    }
}

impl WorkSource for Derivations {
    fn open_now(&mut self, now: &Situation, _: &[Box<dyn WorkSource>]) -> Vec<Opened> {
        if now.budget.phase() > Phase::Starting && now.is_resumed {
            // An earlier planner may have had any of them done.
            self.due.extend(self.in_turn.drain(..));
        } else if now.budget.phase() > Phase::Starting {
            self.leave_out(|_| true);
        } else if self.unsupported_seeds >= MOST_UNSUPPORTED_SEEDS || now.budget.has_had_enough() && !now.is_resumed {
            self.leave_out(|piece| matches!(piece, Piece::Seed(_)));
        }
        self.due.drain(..).map(|part| Opened { part, expected_jobs: 1 }).collect()
    }

    fn open_in_turn(&mut self) -> Option<Opened> {
        Some(Opened { part: self.in_turn.pop_front()?, expected_jobs: 2 })
    }

    fn backlog(&self, now: &Situation) -> Backlog {
        let most_jobs = (!self.in_turn.is_empty()).then_some(1 + now.run.fleet.build_slots as usize);
        Backlog { expected_jobs: 2 * self.in_turn.len(), most_jobs }
    }

    fn plan<'a>(&mut self, part: Part, now: &Situation<'a>, ledger: &mut Ledger<'a>) {
        ledger.allow(now.budget.for_batches());
        let piece = self.pieces[part].clone();
        let mut tally = Tally::default();
        let examined = self.examine(&piece, now, ledger, &mut tally);
        if ledger.wants_more() {
            return;
        }
        match examined.map_err(reason_for) {
            Ok(next) => {
                for piece in next {
                    // The first attempts are what the run is for, and do not wait for a turn.
                    let is_urgent = matches!(&piece, Piece::Try { attempt, restarts: 0 } if attempt.flags == derivation(now.run).assertions);
                    match piece {
                        _ if is_urgent => self.due.push(self.pieces.len()),
                        Piece::Seed(_) => self.in_turn.push_back(self.pieces.len()),
                        _ => self.in_turn.push_front(self.pieces.len()),
                    }
                    self.pieces.push(piece);
                }
            }
            Err(Some(Reason::NoToolchain(why))) => {
                tally.gaps.push(Reason::NoToolchain(format!("clang cannot be had: {why}")).into())
            }
            Err(Some(reason @ Reason::FarmFault(_))) => tally.gaps.push(reason.into()),
            Err(_) => self.note_as_untried(&piece),
        }
        self.tallies.insert(part, tally);
    }

    fn is_finished(&self) -> bool {
        self.tallies.len() == self.pieces.len()
    }

    fn evidence(&self) -> Gathered {
        let detail = |count| Detail::DerivedProbes(count, self.reached.clone().into());
        Gathered::Cells(Tally::cells(self.tallies.values(), DERIVED, self.arch, detail))
    }

    fn reaching(&self) -> Option<&Reaching> {
        Some(&self.reaching)
    }

    fn has_reached_all(&self) -> bool {
        self.reached.is_complete()
    }

    fn may_give_up(&self, job: &Job) -> bool {
        job.target().case.generated().is_some()
    }
}
