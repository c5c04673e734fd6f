//! Shares a job's time among its subjects, and learns from the uses that work.

pub use super::variations::Candidate;
use super::{
    code::Use,
    facts::Facts,
    hints::Hints,
    pool::{Bindings, Observer, Pool, Specimen},
    targets::Target,
    variations::{Explored, NEEDED, Variations, WELCOME, Waiting, Wanted},
    writer::Materials,
};
use crate::{
    change::users::STEP,
    declarations::{Api, Form, Place, template_name},
};
use farm_model::derived::{Attempt, PublicUser, rivals};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// How many uses of one target are tried if it is changed, and if it is not.
const TRIES_OF_THE_CHANGED: usize = 600;
const TRIES_OF_OTHERS: usize = 60;
/// A subject whose working uses have not reached the change after so many batches is dropped.
const BATCHES_TO_REACH: usize = 3;
const USES_WITHOUT_A_TWIN: usize = 4;
const MOST_SUPPORTING_CLASSES: usize = 48;
/// How far a class's other members are taken to be beyond the class.
const UNRELATED_MEMBER: u32 = 6;
/// Is added to the distance of a constant or a trait, which computes nothing.
const WITHOUT_ARGUMENTS_IN_A_HUNT: u32 = 2;
const OTHER_OVERLOAD: u32 = 4;
/// The distance of supporting targets that look at an object.
const OF_OBSERVERS: u32 = 2;
/// Of the subjects' time.
const SHARE_OF_SUPPORT: f64 = 0.15;
const SHARE_OF_SUPPORT_IN_A_HUNT: f64 = 0.05;
/// Variations of a configuration.
const PARSED_BEFORE_A_RUN: usize = 7;
const FIRST_SECONDS_OF_LOOKING: f64 = 15.0;
const FIRST_SECONDS_OF_SUPPORT: f64 = 4.0;
const SUPPORTING_USES_IN_A_BATCH: usize = 40;
/// Loading the headers and linking cost as much as a few uses.
const LEAST_IN_A_BATCH: usize = 12;
const SECONDS_FOR_A_BATCH: f64 = 3.0;
/// Of a use that is built and run on both sides. Most uses of a heavier subject are only parsed.
const SECONDS_OF_A_HEAVY_USE: f64 = 0.2;

pub struct Batch {
    /// `None` for uses that only make or look at objects for others.
    pub subject: Option<usize>,
    pub candidates: Vec<Candidate>,
    pub effort: Effort,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Its uses are built and run at base, and those that work there at head.
    Run,
    /// They are parsed at head, and those that fail there at base.
    Parse,
}

#[derive(Clone, Copy, Default)]
struct Spent {
    seconds: f64,
    uses: usize,
}

/// What came of a batch.
pub struct Lesson<'l> {
    /// By candidate, for those that work.
    pub facts: &'l BTreeMap<usize, Facts>,
    /// The names of changed declarations.
    pub reached: BTreeSet<String>,
    /// The candidates that were the first to run some line of a changed file.
    pub pioneers: &'l BTreeSet<usize>,
    pub seconds: f64,
}

/// The targets of one subject, or the supporting ones.
#[derive(Default)]
struct Group<'a> {
    name: String,
    targets: Vec<Explored<'a>>,
    distance: u32,
    on_running: Spent,
    on_parsing: Spent,
    has_worked: bool,
    /// Counted once the targets that are nearest to the change have had their try.
    working_batches: usize,
    reached: BTreeSet<String>,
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
    variations: Variations,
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

    fn takes_arguments(&self) -> bool {
        self.targets.iter().filter_map(|it| it.target.declaration().function()).any(|it| !it.parameters.is_empty())
    }

    fn has_reached(&self) -> bool {
        !self.reached.is_empty()
    }

    /// The group that is owed most goes next. Each gets a first batch before any gets much more.
    fn debt(&self, all: &[Group]) -> f64 {
        let nearest = all.iter().map(|group| group.distance).min().unwrap_or(0);
        let doubt = match self.has_worked {
            _ if self.has_reached() => rivals(&self.reached, all.iter().map(|group| &group.reached)).sqrt(),
            false => 1.5,
            // Its objects are made, and its changed members come next.
            true if self.working_batches == 0 => 0.2,
            true => 4.0,
        };
        // The way by names is only a guess at what a use has now shown.
        let distance = if self.has_reached() { self.distance.min(nearest + 1) } else { self.distance };
        let first_batch = if self.is_a_configuration() { SECONDS_FOR_A_BATCH } else { 0.05 };
        (self.seconds() + first_batch) * 1.4_f64.powi(distance as i32) * doubt
    }

    fn seconds(&self) -> f64 {
        self.on_running.seconds + self.on_parsing.seconds
    }

    fn spent_on(&self, effort: Effort) -> Spent {
        if effort == Effort::Run { self.on_running } else { self.on_parsing }
    }

    fn is_a_configuration(&self) -> bool {
        self.targets.iter().any(|it| matches!(it.target.declaration().form, Form::Configuration(..)))
    }

    fn is_heavy(&self) -> bool {
        self.is_a_configuration()
            || self.on_running.seconds > 1.0 + SECONDS_OF_A_HEAVY_USE * self.on_running.uses as f64
    }

    /// Only a run gives the objects that members need. `others_are_heavy` stands in until it has had one.
    fn effort(&self, others_are_heavy: bool) -> Effort {
        let is_a_constructor = |it: &Explored| matches!(it.target, Target::Construct { constructor: Some(_), .. });
        let is_only_parsed = match self.on_running.uses {
            // Most of its variations do not compile, and parsing tells that in half the time.
            0 if self.is_a_configuration() => !self.has_reached() || self.on_parsing.uses < PARSED_BEFORE_A_RUN,
            0 => others_are_heavy && !self.has_reached() && self.distance > 0,
            _ => self.is_heavy() && self.on_parsing.seconds < 3.0 * self.on_running.seconds,
        };
        if is_only_parsed && !self.targets.iter().any(is_a_constructor) { Effort::Parse } else { Effort::Run }
    }

    fn batch_size(&self, effort: Effort) -> usize {
        let Spent { seconds, uses } = self.spent_on(effort);
        match uses {
            0 if self.is_a_configuration() && !self.has_worked => 1,
            _ if self.is_a_configuration() => {
                if effort == Effort::Run {
                    2
                } else {
                    6
                }
            }
            0 if self.distance > 2 * STEP && !self.has_reached() => self.targets.len().clamp(2, 8),
            0 => 16,
            _ => ((SECONDS_FOR_A_BATCH * uses as f64 / seconds) as usize).min(3 * uses).clamp(LEAST_IN_A_BATCH, 400),
        }
    }
}

impl<'a> Search<'a> {
    pub fn new(api: &'a Api<'a>, hints: &'a Hints, attempt: &Attempt) -> Self {
        let mut subjects: Vec<_> = attempt.subjects.iter().map(|subject| Group::of(subject, api)).collect();
        for group in subjects.iter_mut().filter(|group| hints.are_for_a_hunt && !group.takes_arguments()) {
            group.distance += WITHOUT_ARGUMENTS_IN_A_HUNT;
        }
        Self {
            api,
            hints,
            pool: Pool::default(),
            subjects,
            support: Group::default(),
            supported: HashSet::new(),
            observed: HashSet::new(),
            variations: Variations::new(attempt),
        }
    }

    /// `None` once nothing new is left to try.
    pub fn next_batch(&mut self) -> Option<Batch> {
        loop {
            let lacks_objects = self.support.targets.iter().any(|it| it.distance == NEEDED && it.is_open(&self.pool));
            if !lacks_objects {
                self.stop_waiting();
            }
            let owed = self.owed_most();
            let of_subjects: f64 = self.subjects.iter().map(Group::seconds).sum();
            let is_owed_too = match self.hints.are_for_a_hunt {
                true => owed.is_some() && self.support.seconds() < SHARE_OF_SUPPORT_IN_A_HUNT * of_subjects,
                false => owed.is_none() || self.support.seconds() < SHARE_OF_SUPPORT * of_subjects,
            };
            let is_urgent = lacks_objects
                && self.support.seconds() < FIRST_SECONDS_OF_SUPPORT + 2.0 * SHARE_OF_SUPPORT * of_subjects;
            let supports = is_urgent || is_owed_too && self.is_open(&self.support);
            let subject = if supports { None } else { Some(owed?) };
            let others_are_heavy = self.subjects.iter().any(Group::is_heavy);
            let mut group = std::mem::take(self.group(subject));
            let effort = if supports { Effort::Run } else { group.effort(others_are_heavy) };
            let size = group.batch_size(effort).min(if supports { SUPPORTING_USES_IN_A_BATCH } else { usize::MAX });
            let mut wanted = Wanted::new();
            let candidates = self.fill(&mut group, size, supports, &mut wanted);
            // A subject's own constructors make its objects.
            wanted.retain(|class, _| *class != group.name);
            *self.group(subject) = group;
            for (class, distance) in wanted {
                self.support_class(&class, distance);
            }
            if !candidates.is_empty() {
                return Some(Batch { subject, candidates, effort });
            }
        }
    }

    fn owed_most(&self) -> Option<usize> {
        let seconds = |reaching: bool| {
            self.subjects.iter().filter(|it| it.has_reached() == reaching).map(Group::seconds).sum::<f64>()
        };
        // Many subjects that may lead to the change must not crowd out a few that do.
        let has_looked_enough = seconds(false) > FIRST_SECONDS_OF_LOOKING + seconds(true);
        let open = self.subjects.iter().enumerate().filter(|(_, group)| self.is_open(group));
        let ranks =
            open.map(|(index, group)| (has_looked_enough && !group.has_reached(), group.debt(&self.subjects), index));
        ranks.min_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1))).map(|(.., index)| index)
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
            self.support.targets.extend(makers.map(|target| Explored::of_a_maker(target, class, distance)));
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

    fn fill(&mut self, group: &mut Group<'a>, size: usize, is_support: bool, wanted: &mut Wanted) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        let materials = Materials { api: self.api, pool: &self.pool, hints: self.hints };
        let limits: Vec<_> = group.targets.iter().map(Explored::limit_for_a_batch).collect();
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
            match self.variations.next_of(materials, explored, is_support, wanted) {
                Some(candidate) => candidates.push(Candidate { target: index, ..candidate }),
                None => explored.stuck_at = Some(self.pool.version),
            }
        }
        candidates
    }

    pub fn learn(&mut self, batch: &Batch, lesson: Lesson) {
        let mut group = std::mem::take(self.group(batch.subject));
        let mut classes = BTreeSet::new();
        for (&index, facts) in lesson.facts {
            let candidate = &batch.candidates[index];
            let explored = &mut group.targets[candidate.target];
            explored.note_working(&candidate.picks, facts.class());
            if lesson.pioneers.contains(&index) {
                explored.vary_next(&candidate.picks);
            }
            classes.insert(facts.class());
            self.collect(candidate, &explored.target, facts);
        }
        let spent = if batch.effort == Effort::Run { &mut group.on_running } else { &mut group.on_parsing };
        spent.seconds += lesson.seconds;
        spent.uses += batch.candidates.len();
        group.reached.extend(lesson.reached);
        group.has_worked |= !lesson.facts.is_empty();
        let has_tried_the_nearest = group
            .targets
            .iter()
            .all(|it| it.distance > 0 || it.tried > 0 || it.waiting == Waiting::NoLonger && !it.is_open(&self.pool));
        group.working_batches += usize::from(!lesson.facts.is_empty() && has_tried_the_nearest);
        let has_failed_to_reach =
            !group.has_reached() && group.distance > 0 && group.working_batches >= BATCHES_TO_REACH;
        // A configuration that does not work as it was written is no place to start from.
        let is_unfit = group.is_a_configuration() && !group.has_worked;
        group.is_closed |= (has_failed_to_reach || is_unfit) && batch.subject.is_some();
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
        let is_a_mere_result = matches!(target, Target::Call(_)) && self.pool.count(&template_name(type_name)) > 0;
        if is_a_mere_result && self.hints.are_for_a_hunt {
            return;
        }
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
        self.subjects[subject].has_reached()
    }

    /// For each subject of which some use has worked, the changed declarations that it has reached.
    pub fn reaching(&self) -> impl Iterator<Item = (String, BTreeSet<String>)> {
        let known = self.subjects.iter().filter(|group| group.has_reached() || group.working_batches > 0);
        known.map(|group| (group.name.clone(), group.reached.clone()))
    }

    /// For a hunt, after `learn`. More uses of a target show little unless something can judge their results.
    pub fn keep_to_twins(&mut self, batch: &Batch, with_twins: &BTreeSet<usize>) {
        let Some(subject) = batch.subject else { return };
        let targets = &mut self.subjects[subject].targets;
        for (number, candidate) in batch.candidates.iter().enumerate() {
            targets[candidate.target].has_a_twin |= with_twins.contains(&number) && !candidate.code.inputs.is_empty();
        }
        targets
            .iter_mut()
            .filter(|it| !it.has_a_twin && it.working.len() >= USES_WITHOUT_A_TWIN)
            .for_each(Explored::end);
    }

    /// No more uses of the subject are tried.
    pub fn close(&mut self, subject: usize) {
        self.subjects[subject].is_closed = true;
    }

    /// The subjects that have had no batch, and could have.
    pub fn untried(&self) -> impl Iterator<Item = usize> {
        (0..self.subjects.len())
            .filter(|&index| self.subjects[index].seconds() == 0.0 && self.is_open(&self.subjects[index]))
    }
}
