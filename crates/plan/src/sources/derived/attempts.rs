//! Divides the public users of a change among jobs, and a run's time among those.

use super::jobs::derivation;
use crate::{budget, work::Situation};
use farm_model::{
    Run,
    change::is_mostly_of_includes,
    derived::{Attempt, ChangeMap, Configuration, Mode, PublicUser},
};
use std::collections::{BTreeMap, BTreeSet};

const MOST_JOBS: usize = 8;
const SUBJECTS_OF_A_JOB: usize = 6;
const MOST_SWITCHES: usize = 2;
const LEAST_SECONDS: f64 = 30.0;
const MOST_SECONDS: f64 = 480.0;
/// Of the time that is left. The rest is for confirming what a job finds.
const MOST_OF_THE_TIME: f64 = 0.65;

/// Of a run's cores and time. Derived uses have them all, unless headers or entry points need some.
pub(super) fn share(run: &Run, map: &ChangeMap, configurations: &[Configuration]) -> f64 {
    let mut entries = run.review.sweep.iter().flat_map(|sweep| &sweep.entries);
    if is_mostly_of_includes(&run.review.change) {
        0.25
    } else if !configurations.is_empty() {
        0.6
    } else if entries.any(|entry| map.distances.contains_key(entry.subject())) {
        0.5
    } else {
        1.0
    }
}

/// One job for all of these.
pub(crate) fn whole(run: &Run, map: &ChangeMap, subjects: &[PublicUser]) -> Attempt {
    Attempt {
        mode: Mode::Check,
        api: map.api.clone(),
        umbrella: map.umbrella.clone(),
        subjects: subjects.into(),
        configurations: Vec::new(),
        use_of_configurations: run.review.sweep.as_ref().map(|sweep| sweep.configurations.clone()).unwrap_or_default(),
        changed: map.changed.clone(),
        paths: derivation(run).paths.clone(),
        flags: derivation(run).assertions.clone(),
        marks: run.review.marks.clone(),
        shard: 0,
        shards: 1,
        ignored: BTreeSet::new(),
        enough_seconds: None,
    }
}

pub(super) fn of(run: &Run, map: &ChangeMap, configurations: &[Configuration]) -> Vec<Attempt> {
    let derivation = derivation(run);
    let enough_seconds = budget::enough(run).map(|enough| enough.mul_f64(MOST_OF_THE_TIME).as_secs());
    let attempt =
        |subjects: &[PublicUser], shard, shards| Attempt { shard, shards, enough_seconds, ..whole(run, map, subjects) };
    let mut jobs = ((share(run, map, configurations) * f64::from(run.fleet.build_slots)) as usize).clamp(1, MOST_JOBS);
    let mut all = Vec::new();
    let for_configurations = jobs.div_ceil(2).min(configurations.len());
    for job in 0..for_configurations {
        let own: Vec<_> = configurations.iter().skip(job).step_by(for_configurations).cloned().collect();
        let subjects: Vec<_> = own.iter().zip(0..).map(|(it, place)| as_a_subject(it, place, map)).collect();
        all.push(Attempt { configurations: own, ..whole(run, map, &subjects) });
    }
    if map.subjects.is_empty() {
        return all;
    }
    jobs = (jobs - for_configurations).max(1);
    let groups: Vec<_> = map.subjects.chunks(map.subjects.len().div_ceil(jobs).max(SUBJECTS_OF_A_JOB)).collect();
    // The nearest subjects get the jobs that are left over.
    let shards = (jobs + 1 - groups.len()) as u32;
    all.extend((0..shards).map(|shard| attempt(groups[0], shard, shards)));
    all.extend(groups[1..].iter().map(|group| attempt(group, 0, 1)));
    for switch in derivation.switches.iter().take(MOST_SWITCHES) {
        let mut switched = attempt(&map.subjects[..map.subjects.len().min(SUBJECTS_OF_A_JOB)], 0, 1);
        switched.flags.push(switch.clone());
        all.push(switched);
    }
    all
}

/// `place` is among those of its job, the likeliest first.
fn as_a_subject(configuration: &Configuration, place: u32, map: &ChangeMap) -> PublicUser {
    let changed = map.changed.iter().find(|it| it.place.file == configuration.changed_file);
    PublicUser {
        name: configuration.name.clone(),
        header: configuration.headers.first().cloned().unwrap_or_else(|| "cstddef".into()),
        distance: 1 + place.isqrt(),
        members: BTreeMap::new(),
        nearest: BTreeSet::new(),
        through: changed.map_or(&configuration.changed_file, |it| &it.name).clone(),
        is_new: false,
    }
}

pub(super) fn seconds(now: &Situation, attempt: &Attempt, share_of_a_job: f64) -> u32 {
    let left = now.budget.time_left().unwrap_or_default().as_secs_f64();
    let fair = share_of_a_job * left * f64::from(now.run.fleet.build_slots);
    let is_switched = attempt.flags.len() > derivation(now.run).assertions.len();
    let wanted = if is_switched {
        fair / 3.0
    } else {
        fair * (1.0 + 0.3 * derivation(now.run).switches.len().min(MOST_SWITCHES) as f64)
    };
    wanted.clamp(LEAST_SECONDS, MOST_SECONDS).min(MOST_OF_THE_TIME * left) as u32
}
