//! Derived uses of a whole library, a few headers at a time, until the budget ends.

use super::derived::{
    attempts, confirm,
    jobs::{self, WRONG_ANSWER, derivation},
    kernels,
};
use crate::{
    budget::Phase,
    cell::reason_for,
    ledger::{Ledger, Missing},
    oracle::{self, Tally},
    work::{Backlog, Gathered, Opened, Part, Situation, WorkSource},
};
use farm_model::{
    Arch, Detail, Job, Reason, Run,
    derived::{Attempt, DERIVED, Derived, Inquiry, Mode, PublicUser},
    hunt::{Hunted, LibraryPart},
};
use farm_probes::uses::twins;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

const SECONDS_OF_A_SUBJECT: f64 = 2.5;
const SECONDS_OF_A_MEMBER: f64 = 0.6;
const SECONDS_OF_A_JOB: std::ops::RangeInclusive<f64> = 15.0..=150.0;
/// A hunt of a few headers shares so much of its cores' time among them.
const SHARE_OF_THE_BUDGET: f64 = 0.7;
const USES_OF_A_PROGRAM: usize = 80;

pub(super) fn sources(run: &Run) -> Vec<Box<dyn WorkSource>> {
    let Some(hunting) = run.review.hunt.as_ref().filter(|_| run.review.derivation.is_some()) else { return Vec::new() };
    let mut changed = hunting.parts.iter().filter(|part| !part.changed.is_empty());
    let against_base = |part: &LibraryPart| Piece { paths: part.changed.clone(), mode: Mode::HuntAgainstBase };
    let mut pieces = Vec::new();
    // A check of its pull request has held most changes against their base already.
    for parts in hunting.parts.chunks(2) {
        pieces.extend(parts.iter().map(|part| Piece { paths: part.paths.clone(), mode: Mode::HuntAlone }));
        pieces.extend(changed.next().map(against_base));
    }
    pieces.extend(changed.map(against_base));
    let unopened = (0..pieces.len()).collect();
    vec![Box::new(Hunt { arch: oracle::arch_of(run), pieces, unopened, results: BTreeMap::new() })]
}

struct Piece {
    paths: Vec<String>,
    mode: Mode,
}

#[derive(Default)]
struct PieceResult {
    tally: Tally,
    is_done: bool,
    unparsed: Vec<String>,
}

struct Hunt {
    arch: Arch,
    /// By part.
    pieces: Vec<Piece>,
    unopened: VecDeque<Part>,
    results: BTreeMap<Part, PieceResult>,
}

impl Hunt {
    fn examine<'a>(
        &self,
        Piece { paths, mode }: &Piece,
        now: &Situation<'a>,
        ledger: &mut Ledger<'a>,
        result: &mut PieceResult,
    ) -> Result<(), Missing<'a>> {
        let run = now.run;
        let mut flags = derivation(run).assertions.clone();
        flags.extend(twins::FLAGS.into_iter().filter(|_| *mode == Mode::HuntAlone).map(String::from));
        let inquiry = Inquiry::Map { paths: paths.clone(), flags: flags.clone(), mode: *mode };
        let Derived::Map(map) = jobs::ask(run, inquiry, 0, ledger)? else { return Err(WRONG_ANSWER) };
        result.unparsed.extend(map.unparsed.keys().filter(|_| *mode == Mode::HuntAlone).cloned());
        let subjects: Vec<_> = map.subjects.iter().filter(|subject| !subject.is_new).cloned().collect();
        if subjects.is_empty() {
            return Ok(());
        }
        let seconds = self.seconds_for(&subjects, now);
        let attempt = Attempt { mode: *mode, paths: paths.clone(), flags, ..attempts::whole(run, map, &subjects) };
        let Derived::Tried(tried) = jobs::ask(run, Inquiry::Try(attempt.into()), seconds as u32, ledger)? else {
            return Err(WRONG_ANSWER);
        };
        result.tally.count += tried.count;
        result.tally.questions.clone_from(&tried.questions);
        confirm::suspects(run, &tried.suspects, self.arch, ledger, &mut result.tally);
        if *mode == Mode::HuntAlone && run.fleet.gpu_to_run(self.arch).is_some() {
            for uses in tried.for_kernels.chunks(USES_OF_A_PROGRAM) {
                for program in kernels::programs(run, uses).iter().take(1) {
                    // The use has had its other judges, so a lack of time here leaves nothing undone.
                    kernels::examine(run, program, ledger, &mut result.tally).ok();
                }
            }
        }
        Ok(())
    }

    fn seconds_for(&self, subjects: &[PublicUser], now: &Situation) -> f64 {
        let of_subject = |it: &PublicUser| SECONDS_OF_A_SUBJECT + SECONDS_OF_A_MEMBER * it.members.len() as f64;
        let wanted: f64 = subjects.iter().map(of_subject).sum();
        let left = now.budget.time_left().unwrap_or_default().as_secs_f64();
        let unfinished = self.pieces.len() - self.results.len();
        let share = SHARE_OF_THE_BUDGET * left * f64::from(now.run.fleet.build_slots) / unfinished as f64;
        let has_time_for_all = share >= *SECONDS_OF_A_JOB.start();
        let seconds =
            if has_time_for_all { share } else { wanted.clamp(*SECONDS_OF_A_JOB.start(), *SECONDS_OF_A_JOB.end()) };
        seconds.min(left / 2.0)
    }

    fn hunted(&self) -> Hunted {
        let all: BTreeSet<_> = self.pieces.iter().flat_map(|piece| &piece.paths).collect();
        let is_done = |part: &Part| self.results.get(part).is_some_and(|result| result.is_done);
        let undone = (0..self.pieces.len()).filter(|part| !is_done(part));
        let left: BTreeSet<_> = undone.flat_map(|part| &self.pieces[part].paths).collect();
        Hunted {
            headers: all.difference(&left).map(|path| (*path).clone()).collect(),
            of: all.len(),
            unparsed: self.results.values().flat_map(|result| result.unparsed.clone()).collect(),
            questions: self.results.values().flat_map(|result| result.tally.questions.clone()).collect(),
        }
    }
}

impl WorkSource for Hunt {
    fn open_now(&mut self, now: &Situation, _: &[Box<dyn WorkSource>]) -> Vec<Opened> {
        if now.budget.phase() == Phase::Starting {
            return Vec::new();
        } else if now.is_resumed {
            // An earlier planner may have had any of them done.
            return self.unopened.drain(..).map(|part| Opened { part, expected_jobs: 0 }).collect();
        }
        self.results.extend(self.unopened.drain(..).map(|part| (part, PieceResult::default())));
        Vec::new()
    }

    fn open_in_turn(&mut self) -> Option<Opened> {
        Some(Opened { part: self.unopened.pop_front()?, expected_jobs: 2 })
    }

    fn backlog(&self, now: &Situation) -> Backlog {
        Backlog {
            expected_jobs: 0,
            most_jobs: (!self.unopened.is_empty()).then_some(1 + now.run.fleet.build_slots as usize),
        }
    }

    fn plan<'a>(&mut self, part: Part, now: &Situation<'a>, ledger: &mut Ledger<'a>) {
        ledger.allow(now.budget.for_batches());
        let mut result = PieceResult::default();
        let examined = self.examine(&self.pieces[part], now, ledger, &mut result);
        if ledger.wants_more() {
            return;
        }
        match examined.map_err(reason_for) {
            Ok(()) => result.is_done = result.tally.gaps.is_empty(),
            Err(Some(Reason::NoToolchain(why))) => {
                result.tally.gaps.push(Reason::SetUp(format!("a hunt needs clang, which cannot be had: {why}")).into());
                self.results.extend(self.unopened.drain(..).map(|part| (part, PieceResult::default())));
            }
            Err(Some(reason @ Reason::FarmFault(_))) => result.tally.gaps.push(reason.into()),
            Err(_) => {}
        }
        self.results.insert(part, result);
    }

    fn is_finished(&self) -> bool {
        self.results.len() == self.pieces.len()
    }

    fn evidence(&self) -> Gathered {
        let tallies = self.results.values().map(|result| &result.tally);
        Gathered::Cells(Tally::cells(tallies, DERIVED, self.arch, |count| Detail::Hunt(count, self.hunted().into())))
    }

    fn may_give_up(&self, job: &Job) -> bool {
        job.target().case.generated().is_some()
    }
}
