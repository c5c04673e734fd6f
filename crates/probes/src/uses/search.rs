//! Chooses which uses to try next, and learns from those that work.

use super::{
    choices::{self, Chooser, Picks, Question},
    code::Use,
    facts::Facts,
    hints::Hints,
    pool::{Bindings, Observer, Pool, Specimen},
    targets::Target,
    writer::{Lacks, Materials, Writer},
};
use crate::{
    change::users::STEP,
    declarations::{Api, Place, template_name},
};
use farm_model::derived::{Attempt, PublicUser};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet, VecDeque},
    sync::Arc,
};

/// How many uses of one target are tried: until one works, if it is changed, if it is not, and if it only makes objects.
const TRIES_TO_MEND: usize = 120;
const TRIES_OF_THE_CHANGED: usize = 600;
const TRIES_OF_OTHERS: usize = 60;
const TRIES_OF_MAKERS: usize = 24;
const FIRST_GUESSES: usize = 4;
const FIRST_VARIATIONS: usize = 11;
/// So many working uses of a target have each of their choices varied. After that, choices are varied by chance.
const VARIED_IN_FULL: usize = 2;
/// A subject whose working uses have not reached the change after so many batches is dropped.
const BATCHES_TO_REACH: usize = 3;
const MOST_SUPPORTING_CLASSES: usize = 48;
/// How far a class's other members are taken to be beyond the class.
const UNRELATED_MEMBER: u32 = 6;
const OTHER_OVERLOAD: u32 = 4;
/// The distances of supporting targets: those that make an object which a use waits for, those that look at one, and
/// those that make one for variety.
const NEEDED: u32 = 0;
const OF_OBSERVERS: u32 = 2;
const WELCOME: u32 = 3;
/// Of the subjects' time.
const SHARE_OF_SUPPORT: f64 = 0.2;
const FIRST_SECONDS_OF_SUPPORT: f64 = 4.0;
const SUPPORTING_USES_IN_A_BATCH: usize = 40;
/// Loading the headers and linking cost as much as a few uses.
const LEAST_IN_A_BATCH: usize = 12;
const SECONDS_FOR_A_BATCH: f64 = 3.0;

pub struct Candidate {
    pub code: Use,
    /// The public name that it uses.
    pub name: String,
    /// The qualified name of what it uses, where that has no code that could show it to be reached.
    pub declaration: Option<String>,
    pub has_a_specified_value: bool,
    pub unusual_choices: usize,
    target: usize,
    picks: Picks,
    element: String,
    bindings: Bindings,
    receiver: Option<(Arc<Specimen>, String)>,
}

pub struct Batch {
    /// `None` for uses that only make or look at objects for others.
    pub subject: Option<usize>,
    pub candidates: Vec<Candidate>,
}

/// What came of a batch.
pub struct Lesson<'l> {
    /// By candidate, for those that work.
    pub facts: &'l BTreeMap<usize, Facts>,
    pub has_reached: bool,
    pub seconds: f64,
}

/// The classes of which objects are wanted, each with the distance of its makers.
type Wanted = BTreeMap<String, u32>;

#[derive(PartialEq)]
enum Waiting {
    NotYet,
    ForAnObject,
    NoLonger,
}

struct Explored<'a> {
    target: Target<'a>,
    distance: u32,
    most_tries: usize,
    tried: usize,
    queue: VecDeque<Picks>,
    working: Vec<Picks>,
    varied: usize,
    /// The version of the pool for which it lacked an object, or had nothing new to try.
    stuck_at: Option<usize>,
    waiting: Waiting,
    /// The class of what it returns.
    result: String,
    /// The class for whose objects it is tried.
    makes: String,
}

/// The targets of one subject, or the supporting ones.
#[derive(Default)]
struct Group<'a> {
    name: String,
    targets: Vec<Explored<'a>>,
    distance: u32,
    seconds: f64,
    tried: usize,
    has_worked: bool,
    /// Counted once the targets that are nearest to the change have had their try.
    working_batches: usize,
    has_reached: bool,
    is_closed: bool,
}

pub struct Search<'a> {
    api: &'a Api<'a>,
    hints: &'a Hints,
    pool: Pool,
    subjects: Vec<Group<'a>>,
    support: Group<'a>,
    supported: HashSet<String>,
    observed: HashSet<String>,
    /// Each with whether it was only for support, and so not tried at head.
    written: HashSet<(bool, Use)>,
    random: StdRng,
    targets_varied: usize,
    shard: u32,
    shards: u32,
}

impl<'a> Explored<'a> {
    fn new(target: Target<'a>, distance: u32, most_tries: usize) -> Self {
        let queue = VecDeque::from([Picks::new()]);
        Self {
            target,
            distance,
            most_tries,
            tried: 0,
            queue,
            working: Vec::new(),
            varied: 0,
            stuck_at: None,
            waiting: Waiting::NotYet,
            result: String::new(),
            makes: String::new(),
        }
    }

    /// How urgent an object is that it lacks.
    fn need(&self, is_support: bool) -> u32 {
        let is_urgent = if is_support { self.distance == NEEDED } else { self.distance <= STEP };
        if is_urgent { NEEDED } else { WELCOME }
    }

    fn is_open(&self, pool: &Pool) -> bool {
        let most = if self.working.is_empty() { self.most_tries.min(TRIES_TO_MEND) } else { self.most_tries };
        self.tried < most && self.stuck_at != Some(pool.version)
    }
}

impl<'a> Group<'a> {
    fn of(subject: &PublicUser, api: &Api<'a>) -> Self {
        let nearest = subject.members.values().min().copied().filter(|nearest| *nearest <= subject.distance);
        let all = Target::all_of(api, &subject.name);
        let is_nearest = |target: &Target| subject.nearest.contains(&target.declaration().signature());
        let with_a_nearest: HashSet<_> =
            all.iter().filter(|it| is_nearest(it)).map(|it| it.member_name().to_owned()).collect();
        let explored = |target: Target<'a>| {
            let makes_objects = matches!(target, Target::Construct { .. });
            let own = subject.members.get(target.member_name()).copied();
            let distance = own
                .unwrap_or(subject.distance + if nearest.is_some() { UNRELATED_MEMBER } else { 0 })
                .saturating_sub(subject.distance);
            let is_another_overload = !is_nearest(&target) && with_a_nearest.contains(target.member_name());
            let distance = distance + if is_another_overload { OTHER_OVERLOAD } else { 0 };
            let most_tries = match distance {
                0..=2 => TRIES_OF_THE_CHANGED,
                _ if makes_objects => 2 * TRIES_OF_OTHERS,
                _ => TRIES_OF_OTHERS / 4,
            };
            Explored::new(target, if makes_objects { distance.min(2) } else { distance }, most_tries)
        };
        let is_of_its_side = |target: &Target| match subject.is_new {
            true => target.declaration().is_new || matches!(target, Target::Construct { .. }),
            false => !target.declaration().is_new,
        };
        let targets = all.into_iter().filter(is_of_its_side).map(explored).collect();
        Self { name: subject.name.clone(), targets, distance: subject.distance, ..Self::default() }
    }

    /// The group that is owed most goes next. Each gets a first batch before any gets much more.
    fn debt(&self, nearest: u32) -> f64 {
        let doubt = match (self.has_reached, self.has_worked) {
            (true, _) => 1.0,
            (false, false) => 1.5,
            // Its objects are made, and its changed members come next.
            (false, true) if self.working_batches == 0 => 0.2,
            (false, true) => 4.0,
        };
        // The way by names is only a guess at what a use has now shown.
        let distance = if self.has_reached { self.distance.min(nearest + STEP) } else { self.distance };
        (self.seconds + 0.05) * 1.4_f64.powi(distance as i32) * doubt
    }

    fn batch_size(&self) -> usize {
        let usual = SECONDS_FOR_A_BATCH * self.tried as f64 / self.seconds;
        let first = if self.distance > 2 * STEP { self.targets.len().clamp(2, 8) } else { 16 };
        if self.tried == 0 { first } else { (usual as usize).min(3 * self.tried).clamp(LEAST_IN_A_BATCH, 400) }
    }
}

impl<'a> Search<'a> {
    pub fn new(api: &'a Api<'a>, hints: &'a Hints, attempt: &Attempt) -> Self {
        Self {
            api,
            hints,
            pool: Pool::default(),
            subjects: attempt.subjects.iter().map(|subject| Group::of(subject, api)).collect(),
            support: Group::default(),
            supported: HashSet::new(),
            observed: HashSet::new(),
            written: HashSet::new(),
            random: StdRng::seed_from_u64(u64::from(attempt.shard) + 1000 * attempt.ignored.len() as u64),
            targets_varied: 0,
            shard: attempt.shard,
            shards: attempt.shards.max(1),
        }
    }

    /// `None` once nothing new is left to try.
    pub fn next_batch(&mut self) -> Option<Batch> {
        loop {
            let lacks_objects = self.support.targets.iter().any(|it| it.distance == NEEDED && it.is_open(&self.pool));
            if !lacks_objects {
                self.stop_waiting();
            }
            let owed = (0..self.subjects.len()).filter(|&it| self.is_open(&self.subjects[it]));
            let nearest = self.subjects.iter().map(|group| group.distance).min().unwrap_or(0);
            let owed = owed.min_by(|&a, &b| self.subjects[a].debt(nearest).total_cmp(&self.subjects[b].debt(nearest)));
            let of_subjects: f64 = self.subjects.iter().map(|group| group.seconds).sum();
            let is_owed_too = owed.is_none() || self.support.seconds < SHARE_OF_SUPPORT * of_subjects;
            let is_urgent =
                lacks_objects && self.support.seconds < FIRST_SECONDS_OF_SUPPORT + 2.0 * SHARE_OF_SUPPORT * of_subjects;
            let supports = is_urgent || is_owed_too && self.is_open(&self.support);
            let subject = if supports { None } else { Some(owed?) };
            let mut group = std::mem::take(self.group(subject));
            let mut wanted = Wanted::new();
            let candidates = self.fill(&mut group, subject.is_none(), &mut wanted);
            // A subject's own constructors make its objects.
            wanted.retain(|class, _| *class != group.name);
            *self.group(subject) = group;
            for (class, distance) in wanted {
                self.support_class(&class, distance);
            }
            if !candidates.is_empty() {
                return Some(Batch { subject, candidates });
            }
        }
    }

    /// Lets the targets try other ways that wait for an object which has not come.
    fn stop_waiting(&mut self) {
        let all = self.subjects.iter_mut().chain([&mut self.support]).flat_map(|group| &mut group.targets);
        for explored in all.filter(|it| it.waiting == Waiting::ForAnObject) {
            explored.waiting = Waiting::NoLonger;
            explored.stuck_at = None;
        }
    }

    fn group(&mut self, subject: Option<usize>) -> &mut Group<'a> {
        subject.map_or(&mut self.support, |index| &mut self.subjects[index])
    }

    fn is_open(&self, group: &Group) -> bool {
        !group.is_closed && group.targets.iter().any(|target| target.is_open(&self.pool))
    }

    fn support_class(&mut self, class: &str, distance: u32) {
        let distance = if self.pool.count(class) > 0 { WELCOME } else { distance };
        let has_room = self.supported.len() < MOST_SUPPORTING_CLASSES || distance == NEEDED;
        if has_room && self.supported.insert(class.into()) {
            let makers = Target::makers_of(self.api, class).into_iter().filter(|it| !it.declaration().is_new);
            let explored =
                |target| Explored { makes: class.into(), ..Explored::new(target, distance, TRIES_OF_MAKERS) };
            self.support.targets.extend(makers.map(explored));
        }
        for maker in self.support.targets.iter_mut().filter(|it| it.makes == class) {
            maker.distance = maker.distance.min(distance);
        }
    }

    /// For a class that has objects now.
    fn look_for_observers(&mut self, class: &str) {
        for maker in self.support.targets.iter_mut().filter(|it| it.makes == class && it.distance == NEEDED) {
            maker.distance = OF_OBSERVERS;
        }
        if self.observed.len() < MOST_SUPPORTING_CLASSES && self.observed.insert(class.into()) {
            let observers = Target::observers_of(self.api, class).into_iter();
            self.support.targets.extend(observers.map(|it| Explored::new(it, OF_OBSERVERS, 1)));
        }
    }

    fn fill(&mut self, group: &mut Group<'a>, is_support: bool, wanted: &mut Wanted) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        let size = if is_support { group.batch_size().min(SUPPORTING_USES_IN_A_BATCH) } else { group.batch_size() };
        // Most guesses at a use that works are in vain once one does, so they start with a few.
        let limits: Vec<_> = group
            .targets
            .iter()
            .map(|it| if it.working.is_empty() { 3 * it.tried + FIRST_GUESSES } else { usize::MAX })
            .collect();
        while candidates.len() < size {
            let has_room = |index: &usize| group.targets[*index].tried < limits[*index];
            let open =
                (0..group.targets.len()).filter(|&index| group.targets[index].is_open(&self.pool)).filter(has_room);
            // Among hundreds of overloads, the nearest still get every other use.
            let nearest = open.clone().map(|it| group.targets[it].distance).min().filter(|_| candidates.len() % 2 == 0);
            let open = open.filter(|&it| nearest.is_none_or(|nearest| group.targets[it].distance == nearest));
            let Some(index) = open.min_by_key(|&it| (group.targets[it].tried + 1) << group.targets[it].distance.min(8))
            else {
                break;
            };
            let explored = &mut group.targets[index];
            match self.next_of(explored, is_support, wanted) {
                Some(candidate) => candidates.push(Candidate { target: index, ..candidate }),
                None => explored.stuck_at = Some(self.pool.version),
            }
        }
        group.tried += candidates.len();
        candidates
    }

    /// `None` if it lacks an object, or has nothing new.
    fn next_of(&mut self, explored: &mut Explored<'a>, is_support: bool, wanted: &mut Wanted) -> Option<Candidate> {
        let mut misses = 0;
        while misses < 20 {
            let queued = explored.queue.pop_front().or_else(|| self.refill(explored, is_support));
            misses += usize::from(queued.is_none());
            let picks = queued.unwrap_or_else(|| self.by_chance(explored));
            match self.write(explored, &picks, wanted) {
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
    fn refill(&mut self, explored: &mut Explored<'a>, is_support: bool) -> Option<Picks> {
        let centre = match explored.working.get(explored.varied.saturating_sub(1)) {
            _ if explored.varied == 0 && explored.working.is_empty() => Picks::new(),
            Some(working) if explored.varied <= VARIED_IN_FULL => working.clone(),
            _ => return None,
        };
        explored.varied = explored.varied.max(usize::from(!explored.working.is_empty())) + 1;
        let mut neighbours = choices::neighbours(&centre, &self.questions(explored, &centre));
        // Many targets lead to one change, and time may allow each only a few uses. These then differ.
        if !is_support && !explored.working.is_empty() && self.shards == 1 {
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

    fn questions(&self, explored: &Explored<'a>, picks: &Picks) -> Vec<Question> {
        let mut writer = Writer::new(self.materials(), Chooser::new(picks));
        // What was asked before an object was missed can still be chosen otherwise.
        writer.write(&explored.target).ok();
        let mut asked = writer.choose.asked;
        asked.retain(|question| !question.is_a_repair || explored.working.is_empty());
        // Many a function takes only real numbers, or only objects.
        asked.sort_by_key(|question| question.name != "element");
        asked
    }

    fn by_chance(&mut self, explored: &Explored<'a>) -> Picks {
        let mut picks = explored.working.choose(&mut self.random).cloned().unwrap_or_default();
        for _ in 0..self.random.random_range(1..=3) + usize::from(explored.working.is_empty()) {
            let Some(question) = self.questions(explored, &picks).choose(&mut self.random).cloned() else { break };
            // Early options are the likelier ones.
            let option =
                self.random.random_range(0..question.options).min(self.random.random_range(0..2 * question.options));
            picks = choices::with(picks, &question.name, option);
        }
        picks
    }

    fn materials(&self) -> Materials<'_> {
        Materials { api: self.api, pool: &self.pool, hints: self.hints }
    }

    fn write(&self, explored: &Explored<'a>, picks: &Picks, wanted: &mut Wanted) -> Result<Candidate, Lacks> {
        let mut writer = Writer::new(self.materials(), Chooser::new(picks));
        let written = writer.write(&explored.target);
        for class in std::mem::take(&mut writer.wanted) {
            wanted.entry(class).or_insert(WELCOME);
        }
        written?;
        if !picks.contains_key("unobserved") {
            writer.code.observed.extend(self.pool.observations("result", &explored.result));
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

    pub fn learn(&mut self, batch: &Batch, lesson: Lesson) {
        let mut group = std::mem::take(self.group(batch.subject));
        let mut classes = BTreeSet::new();
        for (&index, facts) in lesson.facts {
            let candidate = &batch.candidates[index];
            let explored = &mut group.targets[candidate.target];
            if explored.working.is_empty() {
                // The mending is over. The use is tried again once it is known how to look at its result.
                explored.queue.clear();
                explored.queue.push_back(candidate.picks.clone());
                explored.varied = explored.varied.min(1);
                explored.result = facts.class();
            }
            explored.working.push(candidate.picks.clone());
            explored.stuck_at = None;
            classes.insert(facts.class());
            self.collect(candidate, &explored.target, facts);
        }
        group.seconds += lesson.seconds;
        group.has_reached |= lesson.has_reached;
        group.has_worked |= !lesson.facts.is_empty();
        let has_tried_the_nearest = group
            .targets
            .iter()
            .all(|it| it.distance > 0 || it.tried > 0 || it.waiting == Waiting::NoLonger && !it.is_open(&self.pool));
        group.working_batches += usize::from(!lesson.facts.is_empty() && has_tried_the_nearest);
        let has_failed_to_reach = !group.has_reached && group.distance > 0 && group.working_batches >= BATCHES_TO_REACH;
        group.is_closed |= has_failed_to_reach && batch.subject.is_some();
        *self.group(batch.subject) = group;
        classes.retain(|class| self.pool.count(class) > 0);
        classes.iter().for_each(|class| self.look_for_observers(class));
    }

    /// Keeps the object that a use has made or altered, or the way in which it has looked at one.
    fn collect(&mut self, candidate: &Candidate, target: &Target, facts: &Facts) {
        let is_on_the_device = candidate.code.place == Place::Device && matches!(target, Target::Construct { .. });
        if !is_on_the_device && !facts.has_ended_well() || candidate.code.is_a_type {
            return;
        }
        if let Some((suffix, (receiver, _))) = target.observer().zip(candidate.receiver.as_ref()) {
            self.pool.add_observer(&receiver.class, Observer { suffix, class: facts.class() });
        }
        let mut code = Use { observed: Vec::new(), ..candidate.code.clone() };
        let alters =
            matches!(target, Target::Member { member, .. } if member.function().is_some_and(|it| !it.is_const));
        let specimen = |code, type_name: &str, bindings: &Bindings| Specimen {
            code,
            class: template_name(type_name),
            type_name: type_name.into(),
            element: candidate.element.clone(),
            bindings: bindings.clone(),
            origin: target.signature(),
        };
        let type_name = if is_on_the_device {
            candidate.code.subject.split(['(', '{']).next().unwrap_or_default()
        } else {
            &facts.type_name
        };
        let is_a_constant = matches!(target, Target::Object { call: None, .. });
        let is_of_the_library = self.api.named(&template_name(type_name)).iter().any(|it| it.class().is_some());
        if is_of_the_library && (!type_name.ends_with(['&', '*']) || is_a_constant) {
            let variable = format!("${}", code.variables);
            code.setup.push(format!("auto {variable} = {};", code.subject));
            let bindings =
                if matches!(target, Target::Construct { .. }) { candidate.bindings.clone() } else { Bindings::new() };
            let code = Use { subject: variable, variables: code.variables + 1, ..code };
            self.pool.add(specimen(
                code,
                type_name.trim_start_matches("const ").trim_end_matches(['&', ' ']),
                &bindings,
            ));
        } else if let Some((receiver, variable)) =
            candidate.receiver.as_ref().filter(|_| alters && !code.subject.contains("std::move"))
        {
            code.setup.push(format!("{};", code.subject));
            self.pool.add(specimen(Use { subject: variable.clone(), ..code }, &receiver.type_name, &receiver.bindings));
        }
    }

    /// Whether the candidate is the usual use of a target of which none works.
    pub fn is_unsolved(&self, batch: &Batch, candidate: &Candidate) -> bool {
        let group = batch.subject.map_or(&self.support, |index| &self.subjects[index]);
        group.targets[candidate.target].working.is_empty() && candidate.picks.is_empty()
    }

    pub fn has_reached(&self, subject: usize) -> bool {
        self.subjects[subject].has_reached
    }

    /// For each subject of which some use has worked, whether any has reached the change.
    pub fn reaching(&self) -> impl Iterator<Item = (usize, bool)> {
        let known =
            self.subjects.iter().enumerate().filter(|(_, group)| group.has_reached || group.working_batches > 0);
        known.map(|(index, group)| (index, group.has_reached))
    }

    /// No more uses of the subject are tried.
    pub fn close(&mut self, subject: usize) {
        self.subjects[subject].is_closed = true;
    }

    /// The subjects that have had no batch, and could have.
    pub fn untried(&self) -> impl Iterator<Item = usize> {
        (0..self.subjects.len()).filter(|&index| self.subjects[index].tried == 0 && self.is_open(&self.subjects[index]))
    }
}
