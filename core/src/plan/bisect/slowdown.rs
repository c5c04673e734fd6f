//! Bisects the time of one benchmark row. Quick measurements steer the search; only pairs of fresh processes,
//! judged as in any check, verify the ends and name a step.

use super::{
    answer,
    lab::Lab,
    search::{Next, Search, Seen},
};
use crate::{
    checks::ledger::{Ledger, Missing},
    model::{
        Answer, Check, Policy, Program, Report, Row, RowVerdict, Sighting, Time, Timing, timing::FALSE_ALARM_RATE,
    },
    render::{reproduce, wording::duration},
};
use regex::Regex;
use std::collections::BTreeMap;

/// A step with less of the whole slowdown than this is not looked for.
const LEAST_SHARE: f64 = 0.15;

pub(super) struct Slowdown {
    row: String,
    /// At the good and the bad end, in microseconds.
    ends: [f64; 2],
    /// Pairs have shown the ends to differ.
    is_verified: bool,
}

/// Times `head`: against `base` in pairs, or else by so many quick processes.
fn time<'a>(
    lab: &Lab<'a>,
    ledger: &mut Ledger<'a>,
    index: usize,
    sides: (Option<Program>, Program),
    only: Option<&str>,
    quick: Option<u32>,
) -> Result<&'a [Row], Missing<'a>> {
    let (options, gpu) = (&lab.run.options, lab.gpu().ok_or(Missing::Fault("the GPU has gone"))?.kind.clone());
    // Only "slower" counts here, so it gets the half of the rate that a check keeps for "faster".
    let policy = Policy { threshold: options.threshold, alarm_rate: 2.0 * FALSE_ALARM_RATE };
    let job = Time {
        target: lab.target(index),
        base: sides.0,
        head: sides.1,
        gpu,
        policy,
        budget: options.gpu_budget,
        only: only.map(String::from),
        quick,
        round: 0,
    };
    Ok(&ledger.ask(job)?.rows)
}

fn paired<'a>(
    lab: &Lab<'a>,
    ledger: &mut Ledger<'a>,
    [good, bad]: [usize; 2],
    only: Option<&str>,
) -> Result<&'a [Row], Missing<'a>> {
    let Some((good_program, program)) = lab.program(good).zip(lab.program(bad)) else { return Ok(&[]) };
    time(lab, ledger, bad, (Some(good_program), program), only, None)
}

/// The matching row that is slowed the most, and its lab. Otherwise what there is to say about that.
pub(super) fn largest<'a: 'l, 'l>(
    labs: impl Iterator<Item = (usize, &'l Lab<'a>)> + Clone,
    ledger: &mut Ledger<'a>,
    pattern: &Regex,
) -> Result<Result<(usize, Slowdown), Option<String>>, Missing<'a>> {
    let (mut best, mut waiting, mut names) = (None::<(usize, Slowdown)>, Ok(()), Vec::new());
    for is_verified in [false, true] {
        for (index, lab) in
            labs.clone().filter(|(_, lab)| lab.program(0).is_some() && lab.program(0) != lab.program(lab.last()))
        {
            let rows: Result<Vec<_>, _> = if is_verified {
                let slower = |row: &Row| {
                    Some((row.name.clone(), [row.base_us.filter(|_| row.verdict == RowVerdict::Slower)?, row.head_us]))
                };
                paired(lab, ledger, [0, lab.last()], None).map(|rows| rows.iter().filter_map(slower).collect())
            } else {
                let [good, bad] = [0, lab.last()].map(|end| {
                    lab.program(end)
                        .map_or(Ok(&[][..]), |program| time(lab, ledger, end, (None, program), None, Some(1)))
                });
                good.and_then(|good| {
                    names.extend(bad?.iter().map(|row| row.name.clone()));
                    let both = |row: &Row| {
                        Some((row.name.clone(), [good.iter().find(|old| old.name == row.name)?.head_us, row.head_us]))
                    };
                    // One process of each end is believed, for the time being, only of a change far above the noise.
                    Ok(bad?
                        .iter()
                        .filter_map(both)
                        .filter(|(_, [good, bad])| bad - good > 5.0 * lab.run.options.threshold.at(*good))
                        .collect())
                })
            };
            for (row, ends) in rows.inspect_err(|missing| waiting = Err(*missing)).unwrap_or_default() {
                if pattern.is_match(&row)
                    && best.as_ref().is_none_or(|(_, best)| ends[1] / ends[0] > best.ends[1] / best.ends[0])
                {
                    best = Some((index, Slowdown { row, ends, is_verified }));
                }
            }
        }
        waiting?;
        if let Some(best) = best {
            return Ok(Ok(best));
        } else if let Some(name) = names.first().filter(|_| !names.iter().any(|name| pattern.is_match(name))) {
            return Ok(Err(Some(format!("timing, since --match fits no row, such as {name}"))));
        }
    }
    Ok(Err(None))
}

impl Slowdown {
    fn rise(&self) -> f64 {
        self.ends[1] - self.ends[0]
    }

    /// The row's time in a program, or `None` if it does not measure it.
    fn measure<'a>(
        &self,
        lab: &Lab<'a>,
        ledger: &mut Ledger<'a>,
        index: usize,
        program: Option<Program>,
    ) -> Result<Option<f64>, Missing<'a>> {
        let Some(program) = program else { return Ok(None) };
        if let Some(end) = [0, lab.last()].iter().position(|&end| lab.program(end).as_ref() == Some(&program)) {
            return Ok(Some(self.ends[end]));
        }
        let processes = if self.rise() > 5.0 * lab.run.options.threshold.at(self.ends[0]) { 1 } else { 5 };
        match time(lab, ledger, index, (None, program), Some(&self.row), Some(processes)) {
            Err(Missing::Fault(_)) => Ok(None),
            rows => Ok(rows?.first().map(|row| row.head_us)),
        }
    }
}

pub(super) fn bisect<'a>(
    lab: &mut Lab<'a>,
    ledger: &mut Ledger<'a>,
    slowdown: Slowdown,
    report: &mut Report,
) -> Result<(), Missing<'a>> {
    let ([good, bad], row) = (slowdown.ends, &slowdown.row);
    let (name, arch) = (lab.selected.case.name.clone(), lab.target(0).arch);
    answer::bisected(report).looking_for =
        format!("{row} takes {} instead of {} ({name} on {arch})", duration(bad), duration(good));
    let mut rounds = 0;
    let steps = find_steps(lab, ledger, &slowdown, &mut rounds, report);
    // The ends are verified while the second round compiles, and before any answer is given.
    if !slowdown.is_verified && (rounds > 0 || steps.is_ok()) {
        let rows = paired(lab, ledger, [0, lab.last()], Some(row))?;
        if rows.first().is_none_or(|row| row.verdict != RowVerdict::Slower) {
            let bisected = answer::bisected(report);
            bisected.message =
                format!("{row} seemed slower at the bad end, but pairs of processes do not bear that out.");
            (bisected.outcome, bisected.candidates) = (Answer::Invalid, Vec::new());
            return Ok(());
        }
    }
    let Some(steps) = steps? else { return Ok(()) };
    let timed: Vec<_> = steps.iter().map(|&step| paired(lab, ledger, [step - 1, step], Some(row))).collect();
    if !answer::confirmed(lab, ledger, &steps, true, report)? {
        return Ok(());
    }
    let mut named = Vec::new();
    for (step, rows) in steps.into_iter().zip(timed) {
        named.extend(
            rows?
                .first()
                .filter(|row| row.verdict == RowVerdict::Slower)
                .and_then(|row| Some((step, row, row.base_us?))),
        );
    }
    named.sort_by(|a, b| (b.1.head_us - b.2).total_cmp(&(a.1.head_us - a.2)));
    let Some(&(largest, timed, before)) = named.first() else {
        answer::narrowed_to(lab, ledger, &[(0, lab.last())], 1.0 - FALSE_ALARM_RATE, report);
        answer::bisected(report).message =
            "No single step is slower than the one before by more than the threshold.".into();
        return Ok(());
    };
    for &(step, row, before) in &named {
        let reproduce =
            Some(reproduce::at(lab.run, lab.selected, &lab.target(step), Check::Time, &lab.point(step).source));
        let gpu = lab.gpu().map(|gpu| gpu.kind.short_name()).unwrap_or_default();
        report.timings.push(Timing { case: name.clone(), arch: Some(arch), gpu, row: row.clone(), reproduce });
        let evidence = [
            duration(before),
            format!("{}, {:+.1}% over {} pairs", duration(row.head_us), 100.0 * row.change, row.pairs),
        ];
        answer::name(lab, ledger, step, evidence, Some((row.head_us - before) / slowdown.rise()), report);
    }
    answer::bisected(report).files = lab.narrow(ledger, largest, "", |lab, ledger, source, built| {
        let program = lab.program_of(source, built);
        let time = slowdown.measure(lab, ledger, largest, program)?;
        Ok(time.is_some_and(|time| (time > before.midpoint(timed.head_us)) != lab.bisection.finds_fix))
    })?;
    Ok(())
}

/// Every step at which the time jumps. `None` if one of them hides among points that cannot be timed.
fn find_steps<'a>(
    lab: &mut Lab<'a>,
    ledger: &mut Ledger<'a>,
    slowdown: &Slowdown,
    rounds: &mut u32,
    report: &mut Report,
) -> Result<Option<Vec<usize>>, Missing<'a>> {
    let least =
        (LEAST_SHARE * slowdown.rise()).max(lab.run.options.threshold.at(slowdown.ends[0]).min(slowdown.rise() / 2.0));
    loop {
        // Programs are timed only where the time is seen to jump, from the middle outwards.
        let mut measured = BTreeMap::from([(0, Some(slowdown.ends[0])), (lab.last(), Some(slowdown.ends[1]))]);
        let jumps = loop {
            let times: Vec<_> = measured.iter().filter_map(|(&index, time)| Some((index, (*time)?))).collect();
            let jumps: Vec<_> = times
                .array_windows()
                .filter(|[from, to]| to.1 - from.1 > least)
                .map(|[from, to]| (from.0, to.0))
                .collect();
            let middle = |&(from, to): &(usize, usize)| {
                let inside: Vec<_> = lab
                    .built
                    .range(from..to)
                    .map(|(&index, _)| index)
                    .filter(|index| !measured.contains_key(index))
                    .collect();
                inside.get(inside.len() / 2).copied()
            };
            let next: Vec<_> = jumps
                .iter()
                .filter_map(middle)
                .map(|index| Ok((index, slowdown.measure(lab, ledger, index, lab.program(index))?)))
                .collect();
            if next.is_empty() {
                break jumps;
            }
            measured.extend(next.into_iter().collect::<Result<Vec<_>, _>>()?);
        };
        *rounds += 1;
        let judge = |time: f64| if time - slowdown.ends[0] > least { Sighting::Bad } else { Sighting::Good };
        answer::probed(
            lab,
            measured.iter().map(|(&index, time)| (index, time.map_or(Sighting::Skipped, judge), *time)),
            report,
        );
        let (priors, mut ranges, mut points, mut steps) = (lab.priors(), Vec::new(), Vec::new(), Vec::new());
        for &(from, to) in &jumps {
            let mut seen: Vec<_> = (from..=to)
                .map(|index| if measured.contains_key(&index) { Seen::Broken } else { Seen::Unbuilt })
                .collect();
            (seen[0], seen[to - from]) = (Seen::Tried { shown: 0, tries: 1 }, Seen::Tried { shown: 1, tries: 1 });
            let search =
                Search { priors: &priors[from..=to], seen: &seen, flaky: None, slots: lab.slots() / jumps.len() };
            let belief = search.belief();
            ranges.push((from + belief.range().0, from + belief.range().1));
            match search.next(&belief) {
                Next::Try { points: own, .. } => points.extend(own.into_iter().map(|index| from + index)),
                Next::Found { step } => steps.push(from + step),
                Next::Stuck => {}
            }
        }
        answer::narrowed_to(lab, ledger, &ranges, 1.0 - FALSE_ALARM_RATE, report);
        if !points.is_empty() {
            if let [range] = ranges[..] {
                lab.confirm_early(ledger, range, &points, &format!("{} {}", slowdown.row, lab.selected.case.name));
            }
            // In the last round the GPU would idle. The step's two programs are often those that enclose it,
            // and these pairs then confirm it.
            if let ([(from, to)], true) = (&jumps[..], points.len() < lab.slots() && lab.slots() > 2) {
                paired(lab, ledger, [*from, *to], Some(&slowdown.row)).ok();
            }
            lab.build(ledger, &points)?;
        } else if steps.len() < jumps.len() {
            answer::bisected(report).message =
                "They cannot be told apart, because some of them cannot be built or timed.".into();
            return Ok(None);
        } else {
            return Ok(Some(steps));
        }
    }
}
