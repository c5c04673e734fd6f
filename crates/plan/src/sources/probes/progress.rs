//! Which batches of a sweep wait for their turn, and what came of the others.

use super::{
    batches::{self, Batch},
    examine::{examine, left_out, unrelated},
    relevance,
    summary::{self, BatchTally},
};
use crate::{
    budget::Phase,
    cell::Revisions,
    ledger::{Allowance, Ledger},
    sources::derived::jobs::map_of,
    work::{Backlog, Gathered, Manner, Opened, Part, Situation, WorkSource},
};
use farm_model::{
    Check, Job, Run, Sweep,
    change::is_mostly_of_includes,
    derived::{ChangeMap, Reaching},
    sweep::SWEEP,
};
use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

/// Batches that wait for a GPU leave their cores to others, so without a limit they would pile up.
const LEAST_OPEN_FOR_GPUS: usize = 4;
/// One at work and one waiting keep a GPU busy, and leave a new program only a short wait for its first run.
const FOLLOW_UPS_AT_ONCE: usize = 2;

/// A part of a library that is not for C++11, say, shows that with its first headers. Its others then go last.
const UNSUPPORTED_UNTIL_HOPELESS: usize = 2;
/// Is added to that of a batch's entry points, of which the nearest have about 1.
const RELEVANCE_OF_CHANGED_VALUES: f64 = 0.8;

/// A cell of a case takes about as much compiling as this many batches, so the cases and the sweep get equal shares.
const BATCHES_IN_A_TURN: usize = 2;

pub(crate) fn sources(run: &Run) -> Vec<Box<dyn WorkSource>> {
    let Some(sweep) = &run.review.sweep else { return Vec::new() };
    let batches = batches::of(run, sweep);
    let cores = run.fleet.build_slots as usize;
    let gpus = run.fleet.gpus.len().max(1);
    let map = if run.review.derives_from_its_change() { Map::Unasked } else { Map::Lacking };
    vec![Box::new(Batches { map, unopened: (0..batches.len()).collect(), batches, cores, gpus, ..Batches::default() })]
}

/// The part that waits for the map of the change.
const MAP: Part = Part::MAX;

#[derive(Default, PartialEq)]
enum Map {
    Unasked,
    /// Until it is there, only headers are tried.
    Awaited,
    Known(Arc<ChangeMap>),
    #[default]
    Lacking,
}

/// Each batch is a part.
#[derive(Default)]
struct Batches {
    map: Map,
    /// What derived uses had shown when the batches were last put in order.
    reaching: Reaching,
    /// The most promising first.
    batches: Vec<Batch>,
    unopened: VecDeque<Part>,
    /// The batches that time or sanitize a program which has been built and run. They need no core, so they take
    /// whatever time the GPUs have left.
    follow_ups: BTreeSet<Part>,
    open_follow_ups: BTreeSet<Part>,
    open_for_gpus: BTreeSet<Part>,
    confirming: BTreeSet<Part>,
    /// They get no new job, and are planned only for what an earlier planner may have had done.
    too_late: BTreeSet<Part>,
    /// By setting, how many headers have not compiled in it at base, as long as none has.
    unsupported: BTreeMap<String, Option<usize>>,
    cores: usize,
    gpus: usize,
    finished: BTreeMap<Part, BatchTally>,
}

fn sweep_of(run: &Run) -> &Sweep {
    run.review.sweep.as_ref().expect("only a sweep has batches")
}

impl Batches {
    fn end(&mut self, now: &Situation) -> Vec<Part> {
        let rest: Vec<_> = self.unopened.drain(..).chain(std::mem::take(&mut self.follow_ups)).collect();
        if now.is_resumed {
            self.too_late.extend(&rest);
            return rest;
        }
        for part in rest {
            self.finished.insert(part, left_out(now.run, sweep_of(now.run), &self.batches[part]));
        }
        Vec::new()
    }

    /// An `#include` is no declaration, so only headers can come to a change of those.
    fn is_done(&self, now: &Situation, earlier: &[Box<dyn WorkSource>]) -> bool {
        let has_headers_left = || self.unopened.iter().any(|&part| self.batches[part].is_of_headers);
        now.budget.has_had_enough()
            && matches!(self.map, Map::Known(_))
            && earlier.iter().any(|source| source.has_reached_all())
            && !(is_mostly_of_includes(&now.run.review.change) && has_headers_left())
    }

    fn awaits_the_map(&self) -> bool {
        matches!(self.map, Map::Unasked | Map::Awaited)
    }

    fn order(&mut self, run: &Run) {
        let sweep = sweep_of(run);
        let of_entries = match &self.map {
            Map::Known(map) => relevance::by_declarations(sweep, map, &self.reaching),
            Map::Lacking => sweep.entries.iter().map(|entry| Some(entry.relevance)).collect(),
            Map::Unasked | Map::Awaited => return,
        };
        let mut by_worth = Vec::new();
        for part in std::mem::take(&mut self.unopened) {
            let batch = &self.batches[part];
            let relevance = batch.entries().filter_map(|entry| of_entries[entry]).reduce(f64::max);
            let of_its_values = batch.has_changed_values.then_some(RELEVANCE_OF_CHANGED_VALUES);
            match relevance.into_iter().chain(of_its_values).reduce(|one, other| one + other) {
                Some(relevance) => by_worth.push((relevance * batch.worth, part)),
                None => drop(self.finished.insert(part, unrelated(batch))),
            }
        }
        by_worth.sort_by(|(one, _), (other, _)| other.total_cmp(one));
        self.unopened = self.in_shares(by_worth.into_iter().map(|(_, part)| part), self.share_of_headers(run));
    }

    fn share_of_headers(&self, run: &Run) -> f64 {
        match &self.map {
            Map::Known(map) if !map.changes_directives => 0.15,
            _ if is_mostly_of_includes(&run.review.change) => 0.85,
            Map::Known(_) => 0.3,
            _ => 0.15,
        }
    }

    /// Headers and entry points find different faults, so each kind has its share, whatever the other is worth.
    fn in_shares(&self, parts: impl Iterator<Item = Part>, share_of_headers: f64) -> VecDeque<Part> {
        let mut of_headers = 0.0;
        let mut of_others = 0.0;
        let mut by_start = Vec::new();
        for part in parts {
            let batch = &self.batches[part];
            let spent = if batch.is_of_headers { &mut of_headers } else { &mut of_others };
            by_start.push((*spent, part));
            *spent += batch.cost() / if batch.is_of_headers { share_of_headers } else { 1.0 - share_of_headers };
        }
        by_start.sort_by(|(one, _), (other, _)| f64::total_cmp(one, other));
        by_start.into_iter().map(|(_, part)| part).collect()
    }

    fn is_hopeless(&self, part: Part) -> bool {
        let count = self.batches[part].setting.as_ref().and_then(|setting| *self.unsupported.get(setting)?);
        count.is_some_and(|count| count >= UNSUPPORTED_UNTIL_HOPELESS)
    }

    fn open_follow_ups(&mut self) -> Vec<Part> {
        let room = (FOLLOW_UPS_AT_ONCE * self.gpus).saturating_sub(self.open_follow_ups.len());
        let parts: Vec<_> = std::iter::from_fn(|| self.follow_ups.pop_first()).take(room).collect();
        self.open_follow_ups.extend(&parts);
        parts
    }

    fn finish(&mut self, part: Part, tally: BatchTally) {
        if let Some(setting) = &self.batches[part].setting {
            let count = self.unsupported.entry(setting.clone()).or_insert(Some(0));
            *count = count.filter(|_| tally.count.compiled == 0).map(|count| count + tally.count.unsupported);
        }
        self.confirming.remove(&part);
        self.open_follow_ups.remove(&part);
        if self.open_for_gpus.remove(&part) {
            let follows = |other: &Part| self.batches[*other].shares_its_program_with(&self.batches[part]);
            self.follow_ups.extend(self.unopened.iter().copied().filter(follows));
            self.unopened.retain(|other| !self.follow_ups.contains(other));
        }
        self.finished.insert(part, tally);
    }
}

impl WorkSource for Batches {
    fn open_now(&mut self, now: &Situation, earlier: &[Box<dyn WorkSource>]) -> Vec<Opened> {
        if let Some(reaching) = earlier.iter().find_map(|source| source.reaching()).filter(|it| **it != self.reaching) {
            self.reaching.clone_from(reaching);
            self.order(now.run);
        }
        let ends = now.budget.phase() > Phase::Starting || self.is_done(now, earlier);
        let mut parts = if ends { self.end(now) } else { self.open_follow_ups() };
        if self.map == Map::Unasked {
            self.map = Map::Awaited;
            parts.push(MAP);
        }
        parts.into_iter().map(|part| Opened { part, expected_jobs: 0 }).collect()
    }

    fn open_in_turn(&mut self) -> Option<Opened> {
        let gpus_have_room = self.open_for_gpus.len() < LEAST_OPEN_FOR_GPUS.max(self.cores / 2);
        let open = self.batches.len() - self.unopened.len() - self.finished.len() - self.follow_ups.len();
        let may_open = |&part: &Part| match self.batches[part].stage.check() {
            // Half the cores stay free for what the map will point to.
            _ if self.awaits_the_map() => self.batches[part].is_of_headers && open < self.cores.div_ceil(2),
            Check::Run => gpus_have_room,
            check => !check.needs_gpu(),
        };
        let hopeful = self.unopened.iter().position(|part| may_open(part) && !self.is_hopeless(*part));
        let part = self.unopened.remove(hopeful.or_else(|| self.unopened.iter().position(may_open))?)?;
        if self.batches[part].stage.check().needs_gpu() {
            self.open_for_gpus.insert(part);
        }
        Some(Opened { part, expected_jobs: 0 })
    }

    fn backlog(&self, now: &Situation) -> Backlog {
        let unopened = self.unopened.len() + self.follow_ups.len();
        // It goes on at its pace until its time is up, or its batches are.
        let by_time = now.budget.time_left().map_or(0.0, |left| left.div_duration_f64(now.budget.elapsed));
        // Each step of a batch waits in the queue anew, so that is kept short. Cores are kept free for a suspect.
        let most_jobs = 1 + if self.confirming.is_empty() { self.cores + self.cores / 4 } else { self.cores / 2 };
        Backlog {
            expected_jobs: unopened.min((by_time * now.finished_jobs as f64) as usize),
            most_jobs: (unopened > 0).then_some(most_jobs),
        }
    }

    fn plan<'a>(&mut self, part: Part, now: &Situation<'a>, ledger: &mut Ledger<'a>) {
        ledger.allow(if self.too_late.contains(&part) { Allowance::None } else { now.budget.for_batches() });
        if part == MAP {
            self.map = match map_of(now.run, ledger) {
                Ok(map) => Map::Known(map.clone()),
                Err(_) if ledger.wants_more() => Map::Awaited,
                Err(_) => Map::Lacking,
            };
            self.order(now.run);
            return;
        }
        let tally = examine(now.run, sweep_of(now.run), &self.batches[part], Revisions::of(now.run), ledger);
        if !ledger.wants_more() {
            self.finish(part, tally);
        } else if tally.awaits_a_confirmation {
            self.confirming.insert(part);
        }
    }

    fn is_finished(&self) -> bool {
        self.finished.len() == self.batches.len() && !self.awaits_the_map()
    }

    fn evidence(&self) -> Gathered {
        Gathered::Cells(summary::cells(SWEEP, self.finished.values()))
    }

    fn manner(&self) -> Manner {
        Manner { parts_in_a_turn: BATCHES_IN_A_TURN, ..Manner::default() }
    }

    fn may_give_up(&self, job: &Job) -> bool {
        job.target().case.generated().is_some()
    }
}
