//! The two ways in which a bisection times a program. Quick measurements steer the search. Only pairs of fresh
//! processes, judged as in any check, verify the ends and name a step.

use super::{belief::Span, builds::Builds};
use crate::ledger::{Ledger, Missing};
use farm_model::{GpuKind, Policy, Program, Row, RowVerdict, Threshold, Time, timing::FALSE_ALARM_RATE};

/// From this many times the threshold, a change is far above the noise, and one process can show it.
const OBVIOUS: f64 = 5.0;

/// A benchmark row's times at the two ends.
pub(super) struct Slowdown {
    pub row: String,
    pub good_us: f64,
    pub bad_us: f64,
    /// Pairs have shown the ends to differ.
    pub is_verified: bool,
}

impl Slowdown {
    pub fn rise_us(&self) -> f64 {
        self.bad_us - self.good_us
    }

    pub fn ratio(&self) -> f64 {
        self.bad_us / self.good_us
    }

    pub fn is_obvious(&self, threshold: Threshold) -> bool {
        self.rise_us() > OBVIOUS * threshold.at(self.good_us)
    }

    /// `None` unless the pairs called the row slower.
    pub fn from_pairs(row: &Row) -> Option<Self> {
        let good_us = row.base_us.filter(|_| row.verdict == RowVerdict::Slower)?;
        Some(Self { row: row.name.clone(), good_us, bad_us: row.head_us, is_verified: true })
    }
}

pub(super) fn gpu(builds: &Builds) -> GpuKind {
    builds.gpu().expect("only a case with a GPU is timed").kind.clone()
}

/// Times a program alone, by so many processes. `only` names the one row to measure.
pub(super) fn quickly<'a>(
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
    point: usize,
    program: Program,
    only: Option<&str>,
    processes: u32,
) -> Result<&'a [Row], Missing<'a>> {
    Ok(&ledger.ask(Time { quick: Some(processes), ..job(builds, point, program, only) })?.rows)
}

/// Times the span's bad point against its good one. There are no rows unless both have a program.
pub(super) fn in_pairs<'a>(
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
    span: Span,
    only: Option<&str>,
) -> Result<&'a [Row], Missing<'a>> {
    let (Some(good), Some(bad)) = (builds.program(span.good), builds.program(span.bad)) else { return Ok(&[]) };
    Ok(&ledger.ask(Time { base: Some(good), ..job(builds, span.bad, bad, only) })?.rows)
}

fn job(builds: &Builds, point: usize, program: Program, only: Option<&str>) -> Time {
    let options = &builds.run.options;
    Time {
        target: builds.target(point),
        base: None,
        head: program,
        gpu: gpu(builds),
        // Only "slower" counts here, so it gets the half of the rate that a check keeps for "faster".
        policy: Policy { threshold: options.threshold, alarm_rate: 2.0 * FALSE_ALARM_RATE },
        budget: options.gpu_budget,
        only: only.map(String::from),
        same_kernels: Vec::new(),
        is_urgent: false,
        quick: None,
        round: 0,
    }
}

/// Every row of one process at each end.
pub(super) struct QuickTimes<'a> {
    good: &'a [Row],
    pub bad: &'a [Row],
}

impl<'a> QuickTimes<'a> {
    pub fn of(builds: &Builds<'a>, ledger: &mut Ledger<'a>) -> Result<Self, Missing<'a>> {
        let [good, bad] = [0, builds.bad_end()].map(|end| match builds.program(end) {
            Some(program) => quickly(builds, ledger, end, program, None, 1),
            None => Ok(&[][..]),
        });
        Ok(Self { good: good?, bad: bad? })
    }

    /// One process of each end is believed, for the time being, only of a change far above the noise.
    pub fn obvious_slowdowns(&self, builds: &Builds) -> Vec<Slowdown> {
        let mut slowdowns = Vec::new();
        for bad in self.bad {
            let Some(good) = self.good.iter().find(|good| good.name == bad.name) else { continue };
            let row = bad.name.clone();
            slowdowns.push(Slowdown { row, good_us: good.head_us, bad_us: bad.head_us, is_verified: false });
        }
        slowdowns.retain(|slowdown| slowdown.is_obvious(builds.run.options.threshold));
        slowdowns
    }
}

/// The rows that pairs of processes call slower at the bad end.
pub(super) fn verified_slowdowns<'a>(
    builds: &Builds<'a>,
    ledger: &mut Ledger<'a>,
) -> Result<Vec<Slowdown>, Missing<'a>> {
    let rows = in_pairs(builds, ledger, Span { good: 0, bad: builds.bad_end() }, None)?;
    Ok(rows.iter().filter_map(Slowdown::from_pairs).collect())
}
