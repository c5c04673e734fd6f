//! Bisects the time of one benchmark row, which may have risen in several steps.

use super::{
    belief::{Observation, Span},
    builds::Builds,
    by_kernels,
    culprit::{self, Same},
    files,
    result::{Difference, Probe, Record, Sighting, SlowerStep, Stop},
    search::{Ending, Interval, Predicate, Round, search},
    timing::{self, Slowdown},
};
use crate::ledger::{Ledger, Missing, side_by_side};
use farm_model::{Depth, Program, kernel, timing::FALSE_ALARM_RATE};
use std::collections::BTreeMap;

/// A step with less of the whole slowdown than this is not looked for.
const LEAST_SHARE: f64 = 0.15;
/// How many processes a quick measurement takes, unless the slowdown is obvious.
const PROCESSES: u32 = 5;
/// It is the pairs that bear an answer out.
const CONFIDENCE: f64 = 1.0 - FALSE_ALARM_RATE;

struct IsSlower<'s, 'a> {
    slowdown: &'s Slowdown,
    builds: &'s mut Builds<'a>,
    device_code: Builds<'a>,
    ledger: &'s mut Ledger<'a>,
    /// In microseconds, by point. `None` where the row cannot be timed.
    times: BTreeMap<usize, Option<f64>>,
}

impl IsSlower<'_, '_> {
    /// The smallest rise that is looked for, in microseconds.
    fn least_rise(&self) -> f64 {
        let whole = self.slowdown.rise_us();
        let threshold = self.builds.run.options.threshold.at(self.slowdown.good_us);
        (LEAST_SHARE * whole).max(threshold.min(whole / 2.0))
    }

    /// Neighbours among the timed points, between which the time rises.
    fn jumps(&self, times: &BTreeMap<usize, Option<f64>>) -> Vec<Span> {
        let timed: Vec<_> = times.iter().filter_map(|(&point, &time)| Some((point, time?))).collect();
        let mut jumps = Vec::new();
        for &[(good, before), (bad, after)] in timed.array_windows() {
            if after - before > self.least_rise() {
                jumps.push(Span { good, bad });
            }
        }
        jumps
    }

    /// Times built points only where the time is seen to jump, from the middle outwards, since the GPU is scarce.
    fn time_built_points(&mut self) -> Result<(), Stop> {
        let mut times =
            BTreeMap::from([(0, Some(self.slowdown.good_us)), (self.builds.bad_end(), Some(self.slowdown.bad_us))]);
        loop {
            let mut middles = Vec::new();
            for jump in self.jumps(&times) {
                let is_untimed = |point: &usize| jump.steps().contains(point) && !times.contains_key(point);
                let untimed: Vec<_> = self.builds.points().filter(is_untimed).collect();
                middles.extend(untimed.get(untimed.len() / 2));
            }
            if middles.is_empty() {
                self.times = times;
                return Ok(());
            }
            let time =
                |&point: &usize| measure(self.slowdown, self.builds, self.ledger, point, self.builds.program(point));
            let measured = side_by_side(middles.iter().map(time))?;
            times.extend(middles.into_iter().zip(measured));
        }
    }

    fn interval(&self, jump: Span) -> Interval {
        let mut seen = vec![Observation::GOOD];
        for point in jump.good + 1..jump.bad {
            // Had it given a time, the jump would end there.
            seen.push(if self.times.contains_key(&point) { Observation::Broken } else { Observation::Unbuilt });
        }
        seen.push(Observation::BAD);
        Interval { start: jump.good, seen }
    }

    fn probes(&self) -> Vec<Probe> {
        let probe = |(&point, &microseconds): (&usize, &Option<f64>)| {
            let seen = match microseconds {
                None => Sighting::Skipped,
                Some(time) if time - self.slowdown.good_us > self.least_rise() => Sighting::Bad,
                Some(_) => Sighting::Good,
            };
            Probe { point, seen, microseconds }
        };
        self.times.iter().map(probe).collect()
    }
}

impl Predicate for IsSlower<'_, '_> {
    type Error = Stop;

    fn observe(&mut self) -> Result<Vec<Interval>, Stop> {
        self.time_built_points()?;
        Ok(self.jumps(&self.times).into_iter().map(|jump| self.interval(jump)).collect())
    }

    fn test(&mut self, round: &Round) -> Result<(), Stop> {
        let row = &self.slowdown.row;
        if let [span] = round.spans[..] {
            let points = by_kernels::points_to_build(self.builds, &mut self.device_code, self.ledger, span)?;
            if !points.is_empty() {
                return Ok(self.builds.build(self.ledger, &points)?);
            }
            culprit::confirm_early(self.builds, self.ledger, span, &round.points);
        }
        let slots = self.builds.slots();
        let is_last_round = slots > 2 && round.points.len() < slots;
        if let [jump] = self.jumps(&self.times)[..]
            && is_last_round
        {
            // The GPU would idle, and the step's two programs are often those that enclose it now.
            // The search does not wait for this guess. If it was right, the confirmation asks again.
            timing::in_pairs(self.builds, self.ledger, jump, Some(row)).ok();
        }
        Ok(self.builds.build(self.ledger, &round.points)?)
    }

    fn builds(&self) -> &Builds<'_> {
        self.builds
    }
}

/// The row's time in a program, or `None` if there is no program or it gives none.
fn measure<'a>(
    slowdown: &Slowdown,
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
    point: usize,
    program: Option<Program>,
) -> Result<Option<f64>, Missing<'a>> {
    let Some(program) = program else { return Ok(None) };
    if builds.program(0).as_ref() == Some(&program) {
        return Ok(Some(slowdown.good_us));
    }
    if builds.program(builds.bad_end()).as_ref() == Some(&program) {
        return Ok(Some(slowdown.bad_us));
    }
    let processes = if slowdown.is_obvious(builds.run.options.threshold) { 1 } else { PROCESSES };
    match timing::quickly(builds, ledger, point, program, Some(&slowdown.row), processes) {
        Ok(rows) => Ok(rows.first().map(|row| row.head_us)),
        // The search can do without any one point between the ends.
        Err(Missing::Fault(_)) => Ok(None),
        Err(missing) => Err(missing),
    }
}

pub(super) fn bisect<'a>(
    slowdown: &Slowdown,
    builds: &mut Builds<'a>,
    ledger: &mut Ledger<'a>,
    record: &mut Record,
) -> Result<(), Stop> {
    add_hints(slowdown, builds);
    let slots = builds.slots();
    let device_code = builds.as_far_as(Depth::DeviceCode);
    let mut predicate = IsSlower { slowdown, builds, device_code, ledger, times: BTreeMap::new() };
    let ending = search(&mut predicate, slots, &mut record.suspects);
    record.probes = predicate.probes();
    if let Some(suspects) = &mut record.suspects {
        suspects.confidence = CONFIDENCE;
        // After the first round, so that the GPU does this while the second compiles.
        verify_ends(slowdown, builds, ledger)?;
    }
    let Ending::Found(steps) = ending? else { return Err(Stop::HiddenByUntimed) };

    let slower = confirm(slowdown, builds, ledger, &steps, record)?;
    let Some((largest, SlowerStep { good_us, row, .. })) = slower.first() else {
        culprit::suspect_every_step(builds, CONFIDENCE, record);
        return Err(Stop::NoStepIsSlower);
    };
    let largest = *largest;
    let halfway_us = good_us.midpoint(row.head_us);
    for (step, timed) in slower {
        record.culprits.push(culprit::name(builds, ledger, step, Difference::Slower(timed)));
    }

    files::narrow(builds, ledger, largest, "", record, |builds, ledger, mixture| {
        let program = builds.add_program(&mixture.source, mixture.built);
        Ok(match measure(slowdown, builds, ledger, largest, program)? {
            None => Observation::Broken,
            Some(time) if time > halfway_us => Observation::BAD,
            Some(_) => Observation::GOOD,
        })
    })?;
    Ok(())
}

/// The names of the row, and of the kernels that differ between the ends.
fn add_hints(slowdown: &Slowdown, builds: &mut Builds) {
    builds.hints.add_keywords(&slowdown.row);
    let code_at = |end| builds.built(end)?.code.as_ref();
    let (Some(good), Some(bad)) = (code_at(0), code_at(builds.bad_end())) else { return };
    for (_, changed) in kernel::changed(&good.kernels, &bad.kernels) {
        builds.hints.add_keywords(&changed.name());
    }
}

fn verify_ends<'a>(slowdown: &Slowdown, builds: &Builds<'a>, ledger: &mut Ledger<'a>) -> Result<(), Stop> {
    if slowdown.is_verified {
        return Ok(());
    }
    let rows = timing::in_pairs(builds, ledger, Span { good: 0, bad: builds.bad_end() }, Some(&slowdown.row))?;
    if rows.first().and_then(Slowdown::from_pairs).is_none() {
        return Err(Stop::EndsEquallyFast(slowdown.row.clone()));
    }
    Ok(())
}

/// The steps that real builds and pairs of processes bear out, the largest first.
fn confirm<'a>(
    slowdown: &Slowdown,
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
    steps: &[usize],
    record: &mut Record,
) -> Result<Vec<(usize, SlowerStep)>, Stop> {
    let time = |&step: &usize| timing::in_pairs(builds, ledger, Span::across(step), Some(&slowdown.row));
    // The pairs run while the real builds compile.
    let timed = side_by_side(steps.iter().map(time));
    culprit::confirm(builds, ledger, steps, Same::FindingsAndProgram, record)?;
    let mut slower = Vec::new();
    for (&step, rows) in steps.iter().zip(timed?) {
        let Some(row) = rows.first() else { continue };
        let Some(own) = Slowdown::from_pairs(row) else { continue };
        let share = own.rise_us() / slowdown.rise_us();
        slower.push((step, SlowerStep { row: row.clone(), good_us: own.good_us, gpu: timing::gpu(builds), share }));
    }
    slower.sort_by(|(_, a), (_, b)| b.share.total_cmp(&a.share));
    Ok(slower)
}
