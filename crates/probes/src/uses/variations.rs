//! Chooses the next use of one target: other guesses until a use works, and then variations of that.

use super::{
    choices::{self, Chooser, Picks, Question, Weight},
    code::Use,
    pool::{Bindings, Pool, Specimen},
    targets::Target,
    writer::{Lacks, Materials, Writer},
};
use crate::{change::users::STEP, declarations::Form};
use farm_model::derived::Attempt;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    sync::Arc,
};

/// How many uses of one target are tried until one works, and if it only makes objects.
const TRIES_TO_MEND: usize = 120;
const TRIES_OF_MAKERS: usize = 24;
const FIRST_GUESSES: usize = 4;
const FIRST_VARIATIONS: usize = 11;
/// So many working uses of a target have each of their choices varied. After that, choices are varied by chance.
const VARIED_IN_FULL: usize = 2;
/// The distances of supporting targets: those that make an object which a use waits for, and one for variety.
pub(super) const NEEDED: u32 = 0;
pub(super) const WELCOME: u32 = 3;

pub struct Candidate {
    pub code: Use,
    /// The public name that it uses.
    pub name: String,
    /// The qualified name of what it uses, where that has no code that could show it to be reached.
    pub declaration: Option<String>,
    pub has_a_specified_value: bool,
    pub unusual_choices: usize,
    pub(super) target: usize,
    pub(super) picks: Picks,
    pub(super) element: String,
    pub(super) bindings: Bindings,
    pub(super) receiver: Option<(Arc<Specimen>, String)>,
}

/// The classes of which objects are wanted, each with the distance of its makers.
pub(super) type Wanted = BTreeMap<String, u32>;

#[derive(PartialEq)]
pub(super) enum Waiting {
    NotYet,
    ForAnObject,
    NoLonger,
}

pub(super) struct Explored<'a> {
    pub target: Target<'a>,
    pub distance: u32,
    most_tries: usize,
    pub tried: usize,
    queue: VecDeque<Picks>,
    pub working: Vec<Picks>,
    varied: usize,
    /// They are varied before any others.
    pioneers: Vec<Picks>,
    /// The version of the pool for which it lacked an object, or had nothing new to try.
    pub stuck_at: Option<usize>,
    pub waiting: Waiting,
    /// The class of what it returns.
    result: String,
    /// The class for whose objects it is tried.
    pub makes: String,
    /// In the standard library.
    pub has_a_twin: bool,
}

pub(super) struct Variations {
    /// Each with whether it was only for support, and so not tried at head.
    written: HashSet<(bool, Use)>,
    random: StdRng,
    targets_varied: usize,
    shard: u32,
    shards: u32,
}

impl<'a> Explored<'a> {
    pub fn new(target: Target<'a>, distance: u32, most_tries: usize) -> Self {
        let queue = VecDeque::from([Picks::new()]);
        Self {
            target,
            distance,
            most_tries,
            tried: 0,
            queue,
            working: Vec::new(),
            varied: 0,
            pioneers: Vec::new(),
            stuck_at: None,
            waiting: Waiting::NotYet,
            result: String::new(),
            makes: String::new(),
            has_a_twin: false,
        }
    }

    pub fn of_a_maker(target: Target<'a>, class: &str, distance: u32) -> Self {
        Self { makes: class.into(), ..Self::new(target, distance, TRIES_OF_MAKERS) }
    }

    /// `class` is that of what the use has given.
    pub fn note_working(&mut self, picks: &Picks, class: String) {
        if self.working.is_empty() {
            // The mending is over. The use is tried again once it is known how to look at its result.
            self.queue = VecDeque::from([picks.clone()]);
            self.varied = self.varied.min(1);
            self.result = class;
        }
        self.working.push(picks.clone());
        self.stuck_at = None;
    }

    /// For a working use that has come to new code.
    pub fn vary_next(&mut self, picks: &Picks) {
        if !picks.is_empty() {
            self.pioneers.push(picks.clone());
        }
    }

    /// Most guesses at a use that works are in vain once one does, so they start with a few.
    pub fn limit_for_a_batch(&self) -> usize {
        if self.working.is_empty() { 3 * self.tried + FIRST_GUESSES } else { usize::MAX }
    }

    /// How urgent an object is that it lacks.
    fn need(&self, is_support: bool) -> u32 {
        let is_urgent = if is_support { self.distance == NEEDED } else { self.distance <= STEP };
        if is_urgent { NEEDED } else { WELCOME }
    }

    pub fn end(&mut self) {
        self.most_tries = 0;
    }

    pub fn is_open(&self, pool: &Pool) -> bool {
        let most = if self.working.is_empty() { self.most_tries.min(TRIES_TO_MEND) } else { self.most_tries };
        self.tried < most && self.stuck_at != Some(pool.version)
    }
}

impl Variations {
    pub fn new(attempt: &Attempt) -> Self {
        Self {
            written: HashSet::new(),
            random: StdRng::seed_from_u64(u64::from(attempt.shard) + 1000 * attempt.ignored.len() as u64),
            targets_varied: 0,
            shard: attempt.shard,
            shards: attempt.shards.max(1),
        }
    }

    /// `None` if it lacks an object, or has nothing new.
    pub fn next_of(
        &mut self,
        materials: Materials,
        explored: &mut Explored,
        is_support: bool,
        wanted: &mut Wanted,
    ) -> Option<Candidate> {
        for pioneer in std::mem::take(&mut explored.pioneers) {
            let neighbours = choices::neighbours(&pioneer, &questions(materials, explored, &pioneer));
            neighbours.into_iter().take(FIRST_VARIATIONS).for_each(|picks| explored.queue.push_front(picks));
        }
        let mut misses = 0;
        while misses < 20 {
            let queued = explored.queue.pop_front().or_else(|| self.refill(materials, explored, is_support));
            misses += usize::from(queued.is_none());
            let picks = queued.unwrap_or_else(|| self.by_chance(materials, explored));
            match write(materials, explored, &picks, wanted) {
                Ok(candidate) if self.written.insert((is_support, candidate.code.clone())) => {
                    explored.tried += 1;
                    return Some(candidate);
                }
                Err(Lacks(classes)) if picks.is_empty() && explored.waiting != Waiting::NoLonger => {
                    wanted.extend(classes.into_iter().map(|class| (class, explored.need(is_support))));
                    explored.waiting = Waiting::ForAnObject;
                    break;
                }
                _ => {}
            }
        }
        if explored.tried == 0 {
            // It starts anew when the pool has more.
            explored.queue = VecDeque::from([Picks::new()]);
            explored.varied = 0;
        }
        None
    }

    /// Queues the neighbours of the usual choices until a use works, and then those of the first that do.
    fn refill(&mut self, materials: Materials, explored: &mut Explored, is_support: bool) -> Option<Picks> {
        let centre = match explored.working.get(explored.varied.saturating_sub(1)) {
            _ if explored.varied == 0 && explored.working.is_empty() => Picks::new(),
            Some(working) if explored.varied <= VARIED_IN_FULL => working.clone(),
            _ => return None,
        };
        explored.varied = explored.varied.max(usize::from(!explored.working.is_empty())) + 1;
        let mut neighbours = choices::neighbours(&centre, &questions(materials, explored, &centre));
        // Many targets lead to one change, and time may allow each only a few uses. These then differ.
        let is_in_order = matches!(explored.target.declaration().form, Form::Configuration(..));
        if !is_support && !is_in_order && !explored.working.is_empty() && self.shards == 1 {
            self.targets_varied += 1;
            let start = (self.targets_varied - 1) * FIRST_VARIATIONS % neighbours.len().max(1);
            neighbours.rotate_left(start);
        }
        let makes_objects = is_support || matches!(explored.target, Target::Construct { .. });
        let is_shared_out = !explored.working.is_empty() && !makes_objects;
        let own = (0..).zip(neighbours).filter(|(place, _)| !is_shared_out || place % self.shards == self.shard);
        explored.queue.extend(own.map(|(_, picks)| picks));
        explored.queue.pop_front()
    }

    fn by_chance(&mut self, materials: Materials, explored: &Explored) -> Picks {
        let mut picks = explored.working.choose(&mut self.random).cloned().unwrap_or_default();
        for _ in 0..self.random.random_range(1..=3) + usize::from(explored.working.is_empty()) {
            let Some(question) = questions(materials, explored, &picks).choose(&mut self.random).cloned() else {
                break;
            };
            // Early options are the likelier ones.
            let option =
                self.random.random_range(0..question.options).min(self.random.random_range(0..2 * question.options));
            picks = choices::with(picks, &question.name, option);
        }
        picks
    }
}

fn questions(materials: Materials, explored: &Explored, picks: &Picks) -> Vec<Question> {
    let mut writer = Writer::new(materials, Chooser::new(picks));
    // What was asked before an object was missed can still be chosen otherwise.
    writer.write(&explored.target).ok();
    let mut asked = writer.choose.asked;
    asked.retain(|question| question.weight != Weight::Repair || explored.working.is_empty());
    // Many a function takes only real numbers, or only objects.
    asked.sort_by_key(|question| question.name != "element");
    asked
}

fn write(materials: Materials, explored: &Explored, picks: &Picks, wanted: &mut Wanted) -> Result<Candidate, Lacks> {
    let mut writer = Writer::new(materials, Chooser::new(picks));
    let written = writer.write(&explored.target);
    for class in std::mem::take(&mut writer.wanted) {
        wanted.entry(class).or_insert(WELCOME);
    }
    written?;
    if !picks.contains_key("unobserved") {
        writer.code.observed.extend(materials.pool.observations("result", &explored.result));
    }
    if explored.target.observer().is_some() {
        writer.code.observed.clear();
    }
    let declaration = explored.target.declaration();
    Ok(Candidate {
        name: explored.target.name(),
        declaration: declaration.function().is_none().then(|| declaration.qualified()),
        has_a_specified_value: explored.target.has_a_specified_value(),
        unusual_choices: picks.len(),
        target: 0,
        picks: picks.clone(),
        element: writer.element.unwrap_or_else(|| "int".into()),
        bindings: writer.bindings,
        receiver: writer.receiver,
        code: writer.code,
    })
}
